"""Faults in where a packet runs: its queue, its level and the memory that its submit has."""

from bisect import bisect_right
from functools import cache
from itertools import accumulate

import numpy as np

from preddbg.analysis.naming.text import Text, joined, say
from preddbg.analysis.rules.report import ERROR, NOTE, WARNING, Report
from preddbg.capture.memory import ADDRESS_MASK
from preddbg.capture.model import Level, Queue
from preddbg.capture.source import LabelKind
from preddbg.plain_text import counted, printable
from preddbg.pm4.chips import Generation
from preddbg.pm4.opcodes import Op
from preddbg.trace.decisions import Flaw
from preddbg.trace.incidents import IncidentKind
from preddbg.trace.locations import address_of
from preddbg.trace.steps import Entry
from preddbg.trace.sync import any_between


def check_queues(report: Report) -> None:
    survey, trace, names = report.survey, report.trace, report.names
    is_compute = np.array(
        [each.queue is Queue.COMPUTE and each.queue_known for each in trace.capture.submits]
    )
    if not is_compute.any():
        return
    on_compute = is_compute[trace.steps.submit_column] & report.columns.may_run
    to_graphics = "Move it to the graphics queue."
    for incident in survey.incidents(IncidentKind.WRONG_QUEUE):
        if add := report.entry("QUEUE-GFX-ONLY", ERROR, incident.step):
            if trace.steps.opcode_column[add.step] == Op.PFP_SYNC_ME:
                add(
                    "PFP_SYNC_ME hangs a compute queue, which has no PFP.",
                    fix="Leave it out on this queue.",
                    cure=report.cures.disable(add.step),
                )
            else:
                add(
                    "A counter dump (ZPASS_DONE) hangs a compute queue, "
                    "which has no depth blocks to answer it.",
                    fix=f"{to_graphics} GFX9's dummy dump before a timestamp is for that queue only.",
                    cure=report.cures.disable(add.step),
                )
    draws = np.unique(survey.work_steps[survey.is_draw])
    for add in report.entries("QUEUE-GFX-ONLY", ERROR, draws[on_compute[draws]]):
        add(names.actor(add.step), " is on a compute queue, which cannot draw.", fix=to_graphics)
    steps = report.columns.packets(Op.SET_PREDICATION)
    if trace.chip.may_be(Generation.GFX6):
        return  # its compute queues have a PFP
    is_console = trace.chip.console
    for add in report.entries("QUEUE-GFX-ONLY", WARNING if is_console else ERROR, steps[on_compute[steps]]):
        add(
            "SET_PREDICATION is on a compute queue, ",
            "where it is not known to work." if is_console else "which has no such packet.",
            fix="Put COND_EXEC before each dispatch, as drivers do.",
        )


def _call_stack(report: Report, step: int) -> tuple[Text, list[int]]:
    """As in "IB2 0x30000, called at step 3 from IB1 0x20000", and the steps of the calls."""
    steps, names = report.trace.steps, report.names
    parts, calls = [], []
    for visit in reversed(steps.stack(step)):
        if visit.entry is Entry.IMPLIED:
            continue
        name = "the ring" if visit.level is Level.RING else f"{visit.level.name} {names.visit(visit)}"
        entered = visit.entry_step
        if entered is None or steps.filler(entered) is not None:
            parts.append(say(name))
        else:
            verb = "chained to" if visit.entry is Entry.CHAIN else "called"
            parts.append(say(name, f", {verb} at ", names.step(entered)))
            calls.append(entered)
    return joined(parts, " from "), calls


def check_nesting(report: Report) -> None:
    survey, steps = report.survey, report.trace.steps
    for incident in survey.incidents(IncidentKind.IB_DEPTH):
        if steps.visit(incident.step).level_known and (add := report.entry("IB-DEPTH", ERROR, incident.step)):
            stack, calls = _call_stack(report, add.step)
            add(
                "Hang: there is no third level to call into. This is in ",
                stack,
                ".",
                fix="Chain to the buffer, or call it from IB1.",
                related=calls,
            )
    for step in report.columns.running(report.columns.packets(Op.OCCLUSION_QUERY)).tolist():
        visit = steps.visit(step)
        is_nested = visit.level is Level.IB2 and (
            visit.level_known or (visit.parent and survey.is_ib(visit.parent))
        )
        if is_nested and (add := report.entry("IB2-OCCLUSION-QUERY", WARNING, step)):
            stack, calls = _call_stack(report, step)
            add(
                "OCCLUSION_QUERY is reported to hang in a nested IB, and this is in ",
                stack,
                ".",
                fix="Emit it from IB1, after the call returns.",
                related=calls,
            )


def check_targets(report: Report) -> None:
    survey, trace, names = report.survey, report.trace, report.names
    for incident in survey.incidents(IncidentKind.AFTER_CHAIN):
        if add := report.entry("IB-AFTER-CHAIN", WARNING, incident.step):
            add(
                "Never reached: a chain does not return, "
                f"and {counted(incident.size_dwords, 'dword')} follow this one.",
                fix="Put the chain last in its buffer, or clear its chain bit to make it a call.",
            )
    for incident in survey.incidents(IncidentKind.IB_LOOP):
        if add := report.entry("IB-LOOP", WARNING, incident.step):
            add(
                "This chains back to ",
                names.memory(incident.location or 0),
                ", which it came through, so the GPU goes round again. Stepping stops here.",
                fix="Check the chain's address. It may be left over from an earlier use of the buffer.",
            )
    for incident in survey.incidents(IncidentKind.MISSING_IB):
        call = incident.related_step
        step = call if call is not None and trace.steps.filler(call) is None else incident.step
        if not names.is_overwritten(incident.step) and (add := report.entry("IB-MISSING", NOTE, step)):
            matters = any_between(trace.blind_spots, incident.step, incident.step + 1)
            add(
                f"The IB of {counted(incident.size_dwords, 'dword')} at ",
                names.memory(incident.location or 0),
                " was not captured" + ("; predication state is unknown afterwards." if matters else "."),
                fix="Attach a dump of it: Ctrl+M in the window, or --memory ADDRESS=FILE.",
                related=[incident.step],
            )


def check_mappings(report: Report) -> None:
    survey, trace = report.survey, report.trace
    capture = trace.capture
    marks = {
        (each.submit, each.address): each.text
        for each in capture.labels
        if each.kind is LabelKind.BAD_ADDRESS
    }
    if not marks and all(submit.mapped is None for submit in capture.submits):
        return

    @cache
    def buffer_list(submit: int) -> tuple[list[int], list[int]]:
        """The buffers' starts, and the furthest that any up to each reaches."""
        listed = sorted((start & ADDRESS_MASK, size) for start, size in capture.submits[submit].mapped or ())
        return [start for start, _ in listed], list(accumulate((start + size for start, size in listed), max))

    steps, locations = report.queries.dump_packets()
    runs = report.columns.may_run[steps]
    uses = list(zip(steps[runs].tolist(), locations[runs].tolist(), strict=True))
    uses += [
        (decision.step, predicate.location)
        for decision, predicate in survey.predicates
        if predicate.flaw not in (Flaw.LAYOUT, Flaw.OPERATION) and address_of(predicate.location)
    ]
    for step, location in sorted(uses):
        address = address_of(location)
        submit = trace.steps.visit(step).submit
        mark = marks.get((submit, trace.steps.address(step))) if marks else None
        starts, ends = buffer_list(submit)
        index = bisect_right(starts, address) - 1
        is_outside = capture.submits[submit].mapped is not None and (index < 0 or address >= ends[index])
        if (is_outside or mark is not None) and (add := report.entry("MEM-UNMAPPED", ERROR, step)):
            add(
                report.names.memory(location),
                " is in no buffer of this submission."
                if is_outside
                else f" is marked by the driver: {printable(mark or 'invalid')}.",
                fix="Add its buffer to the submission's list, and keep it alive until the GPU has finished.",
            )
