"""Faults in which packets have the predicate bit."""

from bisect import bisect_right

import numpy as np

from preddbg.analysis.naming.text import say
from preddbg.analysis.rules.report import NOTE, WARNING, Report
from preddbg.analysis.rules.skippable import UNPREDICATED, horizons, predicate_keys, skippable
from preddbg.analysis.rules.survey import first_after
from preddbg.pm4.markers import MESA_TRACE_POINT
from preddbg.pm4.opcodes import Op
from preddbg.pm4.registers import event_name
from preddbg.trace.columns import NEVER, Column, Mask
from preddbg.trace.decisions import Cause
from preddbg.trace.engines import Writer
from preddbg.trace.verdicts import DRAWN, SKIPPED

_WRITES = (Op.WRITE_DATA, Op.COPY_DATA, Op.DMA_DATA, Op.CP_DMA, Op.ATOMIC_MEM)
_CACHE_SYNCS = (Op.ACQUIRE_MEM, Op.SURFACE_SYNC)
_FENCES = (Op.EVENT_WRITE_EOP, Op.EVENT_WRITE_EOS, Op.RELEASE_MEM)
# The operation that a packet stands for is its event's number, or one of these.
_NOT_A_SYNC, _CACHE_SYNC, _FENCE = -1, 64, 65
_PAGE_BYTES = 4096


def check_unset(report: Report) -> None:
    survey, trace, names = report.survey, report.trace, report.names
    governed = survey.predicated_steps
    ends = [*trace.predicate_steps[1:], NEVER]
    for start in () if report.is_script else dict.fromkeys(trace.submit_starts):  # scripts have PRED-LEFT-ON
        state = trace.predicate(start)
        if state.cause not in (Cause.NEVER_SET, Cause.CARRIED) or start >= len(trace.steps):
            continue
        end = ends[bisect_right(trace.predicate_steps, start) - 1]
        steps = governed[governed.searchsorted(start) : governed.searchsorted(end)]
        steps = steps[report.columns.may_run[steps] | (report.columns.decision_indices[steps] == state.index)]
        if not len(steps) or not survey.is_complete(start) or not survey.is_graphics(start):
            continue
        if add := report.entry("PRED-UNSET", WARNING, steps[0]):
            while state.cause is Cause.CARRIED:
                state = state.parts[0]
            add(
                names.actor(add.step),
                " has the predicate bit, and no SET_PREDICATION comes before it in this submit. ",
                "It depends on predication state left by earlier work",
                say(", last set at ", names.step(state.step)) if state.step >= 0 else "",
                f". In all, {len(steps):,} packets do." if len(steps) > 1 else ".",
                fix="Set or clear the predicate at the start of the submit, or leave the bit off.",
                cure=report.cures.insert(add.step, report.cures.packet(Op.SET_PREDICATION)),
                related=[state.step],
            )


def check_ungated(report: Report) -> None:
    survey, trace, names = report.survey, report.trace, report.names
    is_false = (trace.decision_verdicts == SKIPPED) & ~trace.decision_races
    # A script's predicable calls always get the bit.
    if report.is_script or not is_false.any():
        return
    acts = np.zeros(len(trace.steps), np.bool_)
    acts[survey.work_steps] = True
    writes = np.array(
        [write.step for write in trace.memory.journal.writes if write.writer is not Writer.CPU], np.int64
    )
    acts[writes[report.columns.has_opcode(writes, _WRITES)]] = True
    steps = np.flatnonzero(acts & ~report.columns.has_predicate_bit & (trace.step_verdicts == DRAWN))
    steps = steps[is_false[survey.states(steps)]]
    steps = steps[trace.decision_causes[survey.states(steps)] != Cause.CARRIED.value]
    for add in report.entries(
        "PRED-UNGATED", NOTE, steps[_is_inside(report, steps) & ~_is_routine(report, steps)]
    ):
        state = trace.predicate(add.step)
        add(
            names.actor(add.step),
            " runs although the predicate from ",
            names.step(state.step),
            " is false: its predicate bit is clear.",
            fix="If it should be skipped with the rest, set bit 0 of its header.",
            cure=report.cures.set_fields(add.step, predicate=1),
            related=[state.step],
        )


def _is_inside(report: Report, steps: Column) -> Mask:
    """Whether conditional rendering is still meant to be on. radeonsi ends it by leaving the bit off.

    It is on if a CLEAR ends it later, if work of the same kind has the bit later, or if nothing has the bit,
    so that the predicate would be of no use.
    """
    trace, survey = report.trace, report.survey
    changes = np.frombuffer(trace.predicate_steps, np.uint32).astype(np.int64)
    starts = changes[np.searchsorted(changes, steps, "right") - 1]
    ends = first_after(changes, steps)
    next_causes = trace.decision_causes[survey.states(ends)]
    is_inside = next_causes == Cause.CLEARED.value
    is_inside |= first_after(survey.predicated_steps, starts) >= ends
    for is_such in (survey.is_draw, ~survey.is_draw):
        work = survey.work_steps[is_such]
        gated = work[report.columns.has_predicate_bit[work]]
        is_inside |= np.isin(steps, work) & (first_after(gated, steps) < ends)
    return np.asarray(is_inside)


def _is_routine(report: Report, steps: Column) -> Mask:
    """Whether a write is one that Mesa's drivers make whatever the predicate."""
    trace, columns = report.trace, report.columns
    # Vulkan and OpenGL do not predicate copies and fills.
    is_mesa = trace.capture.driver.startswith(("Mesa", "RADV", "radeonsi"))
    is_routine = columns.has_opcode(steps, (Op.DMA_DATA, Op.CP_DMA)) & is_mesa
    # For hang reports they keep a page, to which they write each trace point's number and what is bound.
    writes = columns.packets(Op.WRITE_DATA)
    markers = np.minimum(writes + 1, len(trace.steps) - 1)
    is_traced = columns.has_opcode(markers, [Op.NOP]) & (columns.dwords(markers, 1) >> 16 == MESA_TRACE_POINT)
    pages = columns.field(writes[is_traced], "address") // _PAGE_BYTES
    is_write = columns.has_opcode(steps, [Op.WRITE_DATA])
    return np.asarray(
        is_routine | (is_write & np.isin(columns.field(steps, "address") // _PAGE_BYTES, pages))
    )


def check_syncs(report: Report) -> None:
    survey, trace, names = report.survey, report.trace, report.names
    opcodes = (*_CACHE_SYNCS, *_FENCES, Op.EVENT_WRITE)
    gated = skippable(report, opcodes)
    operations = _operations(report, gated)
    gated, operations = gated[operations != _NOT_A_SYNC], operations[operations != _NOT_A_SYNC]
    if not len(gated):
        return
    work = report.columns.running(survey.work_steps)
    users = first_after(
        work[predicate_keys(report)[report.columns.decision_indices[work]] == UNPREDICATED], gated
    )
    repeats = np.setdiff1d(report.columns.running(report.columns.packets(*opcodes)), gated)
    repeated, limits = _operations(report, repeats), horizons(report, gated)
    for operation in np.unique(operations):
        same = operations == operation
        limits[same] = np.minimum(limits[same], first_after(repeats[repeated == operation], gated[same]))
    for add in report.entries("PRED-ON-SYNC", WARNING, gated[users < limits]):
        index = gated.searchsorted(add.step)
        user, operation = users.item(index), operations.item(index)
        name = names.packet_name(add.step)
        is_skipped = not trace.decision(add.step).may_run
        add(
            event_name(operation, trace.chip.generation) if operation < _CACHE_SYNC else name,
            f" {'was' if is_skipped else 'can be'} skipped by the predicate from ",
            names.step(trace.predicate(add.step).step),
            "; ",
            names.actor(user),
            " comes later and runs without it." if is_skipped else " comes later and runs either way.",
            fix="Clear the predicate bit on flushes, waits and fences.",
            cure=report.cures.set_fields(add.step, predicate=0),
            related=[user, trace.predicate(add.step).step],
        )


def _operations(report: Report, steps: Column) -> Column:
    generation = report.trace.chip.generation
    operations = np.where(report.columns.has_opcode(steps, _FENCES), _FENCE, _CACHE_SYNC)
    is_event = report.columns.has_opcode(steps, [Op.EVENT_WRITE])
    if is_event.any():
        named = ((event, event_name(event, generation)) for event in range(64))
        flushes = [event for event, name in named if "FLUSH" in name and "THREAD_TRACE" not in name]
        events = report.columns.field(steps[is_event], "event")
        operations[is_event] = np.where(np.isin(events, flushes), events, _NOT_A_SYNC)
    return operations
