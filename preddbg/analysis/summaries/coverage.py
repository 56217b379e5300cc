"""What was read, what was guessed and what is missing: the reader's report, and what the run adds to it."""

from dataclasses import replace

import numpy as np

from preddbg.analysis.run import Analysis
from preddbg.capture.model import Capture, Report
from preddbg.plain_text import counted
from preddbg.trace.incidents import IncidentKind
from preddbg.trace.verdicts import UNKNOWN

_MAX_NAMED = 3


def coverage(analysis: Analysis) -> Report:
    trace = analysis.trace
    report = trace.capture.report
    guessed, missing = list(report.guessed), list(report.missing)
    if not trace.stops and (unfinished := unfinished_sentence(trace.capture)):
        missing.insert(0, unfinished)
    kinds = {incident.kind for incident in trace.incidents}
    if IncidentKind.RING_COND_EXEC in kinds:
        guessed.append("The kernel's COND_EXEC in the ring is taken to run.")
    absent = {
        incident.location
        for incident in trace.incidents
        if incident.kind is IncidentKind.MISSING_IB and not analysis.names.is_overwritten(incident.step)
    }
    if absent:
        named = ", ".join(
            analysis.names.address(location or 0) for location in sorted(filter(None, absent))[:_MAX_NAMED]
        )
        more = ", ..." if len(absent) > _MAX_NAMED else ""
        missing.append(f"{counted(len(absent), 'IB')} that the stream calls: {named}{more}")
    if unknown := int(np.count_nonzero(trace.work_verdicts == UNKNOWN)):
        missing.append(
            f"Counts or memory that would decide {counted(unknown, 'verdict')}; each one names what it needs."
        )
    if trace.is_cut_short:
        missing.append(f"Everything after step {len(trace.steps) - 1}, where the run met its limit.")
    return replace(
        report,
        read=(*report.read, *trace.capture.memory_notes),
        guessed=tuple(guessed),
        missing=tuple(missing),
    )


def unfinished_sentence(capture: Capture) -> str:
    """Name the submits that were sent and did not finish, if there are any."""
    numbers = [number for number, submit in enumerate(capture.submits) if submit.unfinished]
    if not numbers:
        return ""
    later = f", nor did {counted(len(numbers) - 1, 'later one')}" if len(numbers) > 1 else ""
    return (
        f"Submit {numbers[0]} did not finish{later}. Its verdicts say what the GPU would do if it got there."
    )
