"""Reads that nothing orders after their write, and gfx9's rule for timestamps."""

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from preddbg.analysis.causes.awaited import on_its_queue
from preddbg.analysis.causes.evidence import hops, unfenced
from preddbg.analysis.naming.text import Text, listing, say
from preddbg.analysis.rules.cures import Cure
from preddbg.analysis.rules.report import NOTE, WARNING, Entry, Report, Severity
from preddbg.capture.model import Queue
from preddbg.pm4.chips import Generation
from preddbg.pm4.enums import Event
from preddbg.pm4.opcodes import Op
from preddbg.trace.columns import ABSENT, Column, Mask
from preddbg.trace.decisions import Cause, Decision, Hazard, Origin, Predicate, Word, Write
from preddbg.trace.engines import ME, PFP, SHADERS, Need, Reader, Writer
from preddbg.trace.locations import step_of
from preddbg.trace.steps import Filler
from preddbg.trace.sync import any_between
from preddbg.trace.verdicts import UNKNOWN

_BARRIERS = (
    Op.EVENT_WRITE,
    Op.WAIT_REG_MEM,
    Op.WAIT_REG_MEM64,
    Op.PFP_SYNC_ME,
    Op.SURFACE_SYNC,
    Op.ACQUIRE_MEM,
)
_TIMESTAMP_INDEX = 5
_SCRATCH = 0x7FFF_FFFF_0000  # stands in for the driver's own scratch memory
_WAIT_FIRST = " It has to come ahead of any cache write-back and PFP sync."
_COPY = Reader(through_l2=True)  # asks the least that a copy can need
_SCRIPT_CALLS = {
    Need.DISPATCH_WAIT: "GpuSendPipelinedEvent(CS_PARTIAL_FLUSH)",
    Need.DRAW_WAIT: "GpuSendPipelinedEvent(PS_PARTIAL_FLUSH)",
    Need.WRITE_BACK: "FlushGpuCaches",
    Need.PFP_SYNC: "GpuSendPipelinedEvent(PFP_SYNC_ME)",
}


def check_reads(report: Report) -> None:
    dispatches = report.trace.memory.suspects.dispatches
    # A barrier that may or may not run is missing data, and so no fault.
    barriers = report.columns.packets(*_BARRIERS)
    doubtful = barriers[report.trace.step_verdicts[barriers] == UNKNOWN].tolist()
    said: set[tuple[int, int]] = set()
    for decision, words in _reads(report):
        if any(unfenced(report.trace.memory, word) for word in words):
            continue  # SYNC-FENCE has the right advice
        hazards = [each.hazard for word in words if word.hazard for each in hops(word) if each.hazard]
        for hazard in hazards:
            if (pair := (hazard.write.step, hazard.read_step)) not in said:
                said.add(pair)
                is_excused = report.trace.memory.sync.excuse(hazard.missing)
                severity = NOTE if is_excused or any_between(doubtful, *pair) else WARNING
                _hazard(report, severity, decision, hazard, _read_location(words, hazard))
        if dispatches and not hazards and decision.cause is Cause.PREDICATE:
            _undeclared(report, decision.step, hops(words[0])[-1])


def _reads(report: Report) -> Iterator[tuple[Decision, tuple[Word, ...]]]:
    for decision in report.trace.decisions:
        evidence = decision.evidence
        is_plain = isinstance(evidence, Predicate) and evidence.is_plain
        if (
            evidence
            and not is_plain
            and evidence.words
            and decision.cause in (Cause.PREDICATE, Cause.COND_EXEC)
        ):
            yield decision, evidence.words


def _read_location(words: tuple[Word, ...], hazard: Hazard) -> int:
    read = (each for word in words for each in hops(word) if each.write is hazard.write)
    return next((word.location for word in read), hazard.write.location)


def _hazard(report: Report, severity: Severity, decision: Decision, hazard: Hazard, location: int) -> None:
    survey, names, write, step = report.survey, report.names, hazard.write, hazard.read_step
    if hazard.missing == (Need.QUEUE_WAIT,):
        _unordered_queues(report, hazard, location)
        return
    if hazard.later_write:
        _unordered_writes(report, severity, hazard, hazard.later_write, location)
        return
    if write.writer in SHADERS or (report.is_script and step != decision.step):
        # Whether L2 has to be written back depends on the generation.
        severity = report.on_this_chip(severity) if hazard.missing == (Need.WRITE_BACK,) else severity
        if add := report.entry("SYNC-SHADER", severity, step):
            _too_soon(report, add, decision.step, write.step, write.writer, location, hazard.missing)
        return
    # No driver sets a predicate on a compute queue, so that shows the queue where the capture does not.
    sets_predicate = decision.cause is Cause.PREDICATE and survey.submit(step).queue is Queue.GFX
    if (sets_predicate or survey.is_graphics(step)) and (add := report.entry("SYNC-PFP", severity, step)):
        add(
            "The prefetch parser" if Need.PFP_SYNC in hazard.missing else names.actor(step),
            " can read ",
            names.memory(location),
            " before ",
            names.actor(write.step),
            " has written it. The result may be the old value.",
            fix=_remedy(report, step, hazard.missing),
            cure=_ordering(report, write.step, step, hazard.missing, write=write),
            related=[write.step, decision.step],
        )


def _unordered_queues(report: Report, hazard: Hazard, location: int) -> None:
    if add := report.entry("SYNC-QUEUE", WARNING, hazard.read_step):
        add(
            "This reads ",
            report.names.memory(location),
            ", and nothing orders it against the write by ",
            on_its_queue(report.analysis, hazard.write.step, hazard.read_step),
            ". It may find the value from before that write or from after.",
            fix="Have the queue that goes first write a label once it has finished, "
            "and the other wait for that. Add PFP_SYNC_ME if the wait is on ME.",
            related=[hazard.write.step],
        )


def _unordered_writes(
    report: Report, severity: Severity, hazard: Hazard, later: Write, location: int
) -> None:
    names = report.names
    if add := report.entry("SYNC-WRITES", severity, later.step):
        add(
            "This can write ",
            names.memory(location),
            " before ",
            names.actor(hazard.write.step),
            " does, so the read at ",
            names.step(hazard.read_step),
            " may find the earlier of the two values.",
            fix=_remedy(report, later.step, hazard.missing, before="this write"),
            cure=_ordering(report, hazard.write.step, later.step, hazard.missing, write=hazard.write),
            related=[hazard.write.step, hazard.read_step],
        )


def _undeclared(report: Report, step: int, word: Word) -> None:
    memory = report.trace.memory
    read_step = step_of(word.tick)
    index = bisect_left(memory.suspects.dispatches, read_step) - 1
    if index < 0 or word.origin is Origin.EDITED or not memory.suspects.dispatches_reach(word.location):
        return
    dispatch = memory.suspects.dispatches[index]
    if word.write and word.write.step > dispatch:
        return
    on_pfp = report.survey.submit(step).queue is Queue.GFX
    own_reader = PFP if on_pfp else ME
    reader = own_reader if read_step == step else _COPY
    missing = memory.sync.missing(Writer.DISPATCH, word.location, dispatch, read_step, reader)
    if missing and not memory.sync.excuse(missing) and (add := report.entry("SYNC-SHADER", NOTE, read_step)):
        _too_soon(report, add, step, dispatch, Writer.DISPATCH, word.location, missing)


def _too_soon(
    report: Report,
    add: Entry,
    user: int,
    write_step: int,
    writer: Writer,
    location: int,
    missing: tuple[Need, ...],
) -> None:
    names, sync = report.names, report.trace.memory.sync
    is_declared = add.severity is WARNING or not any_between(
        report.trace.memory.suspects.dispatches, write_step, write_step + 1
    )
    wait = sync.waits[writer].first_for(write_step) if writer in sync.waits else None
    is_late = wait is not None and wait > add.step and not any_between(sync.settled, add.step, wait)
    finished = wait is not None and wait < add.step
    add(
        names.memory(location),
        " is read at ",
        names.step(add.step),
        ", before the write by " if finished else ", before ",
        names.actor(write_step),
        " is known to have reached it" if finished else " is known to have finished",
        say("; the wait for that comes too late, at ", names.step(wait or 0)) if is_late else "",
        ". The result may be the old value"
        + ("." if is_declared else ", if that dispatch writes this word."),
        fix=say(
            _remedy(report, add.step, missing), _WAIT_FIRST if len(missing) == 1 and not finished else ""
        ),
        cure=_ordering(report, write_step, add.step, missing),
        related=[write_step, user, *([wait] if is_late and wait else [])],
    )


def _ordering(
    report: Report, write_step: int, step: int, missing: tuple[Need, ...], *, write: Write | None = None
) -> Cure:
    return report.source_cures.order(step, missing) or report.cures.order(write_step, step, missing, write)


def _remedy(report: Report, step: int, missing: tuple[Need, ...], before: str = "the read") -> Text:
    call = report.names.call(step)
    if call is None:
        return say(f"Before {before}, add ", listing([need.value for need in missing], "and then"), ".")
    calls = listing(
        [*dict.fromkeys(_SCRIPT_CALLS.get(need, "InsertWaitUntilIdle") for need in missing)], "and then"
    )
    untracked = "NO_HAZARD_TRACKING" in call.flags
    return say("Drop NO_HAZARD_TRACKING, or before" if untracked else "Before", " this call add ", calls, ".")


def check_timestamps(report: Report) -> None:
    survey, trace = report.survey, report.trace
    if trace.chip.generation is not Generation.GFX9:
        return
    steps = report.columns.running(report.columns.packets(Op.RELEASE_MEM))
    if not len(steps):
        return
    steps = steps[~_may_follow_dump(report, steps)]
    is_shader_event = np.isin(report.columns.field(steps, "event"), (Event.CS_DONE, Event.PS_DONE))
    steps = steps[(report.columns.field(steps, "index") == _TIMESTAMP_INDEX) & ~is_shader_event]
    segments = np.searchsorted(trace.steps.segment_starts, steps, "right")
    _, firsts, places = np.unique(segments, return_index=True, return_inverse=True)
    applies = [
        survey.is_ib(trace.steps.visit(step)) and survey.is_graphics(step) for step in steps[firsts].tolist()
    ]
    steps = steps[np.array(applies, np.bool_)[places]]
    for add in report.entries("GFX9-EOP", report.on_this_chip(WARNING), steps):
        add(
            "GFX9 can hang here: no counter dump comes directly before this timestamp event.",
            fix="Put a dummy ZPASS_DONE to scratch memory just before it, as drivers do.",
            cure=report.cures.insert(
                add.step, report.cures.packet(Op.EVENT_WRITE, event=Event.ZPASS_DONE, address=_SCRATCH)
            ),
        )


def _may_follow_dump(report: Report, steps: Column) -> Mask:
    """Look back over packets that send nothing down the pipe. What cannot be seen may be the dump."""
    all_steps = report.trace.steps
    is_real = ~np.isin(all_steps.opcode_column, (Op.NOP, Op.INDIRECT_BUFFER))
    real = np.flatnonzero(is_real & (all_steps.header_column != Filler.IMPLIED_CALL))
    before = np.append(-1, real)[np.searchsorted(real, steps)]
    may_be_dump = ~all_steps.is_packet_column[before]
    is_event = report.columns.has_opcode(before, [Op.EVENT_WRITE]) & (before >= 0)
    events = report.columns.field(before[is_event], "event")
    may_be_dump[is_event] = np.isin(events, (ABSENT, Event.ZPASS_DONE, Event.PIXEL_PIPE_STAT_DUMP))
    submits = all_steps.submit_column[steps]
    is_fragment = np.array([submit.fragment for submit in report.trace.capture.submits])
    is_first = before < np.array(report.trace.submit_starts)[submits]
    return np.where(is_first, is_fragment[submits], may_be_dump)
