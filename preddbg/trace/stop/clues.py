"""Place a capture's clues among the steps of its run."""

from collections.abc import Iterator

import numpy as np

from preddbg.capture.clues import Clue, ClueKind
from preddbg.capture.model import Level, PacketAddress
from preddbg.pm4.markers import MarkerKind, read_marker
from preddbg.pm4.opcodes import FENCE_OPS, Op
from preddbg.trace.columns import Column
from preddbg.trace.stops import Mark, Says, Sign
from preddbg.trace.trace import Trace

_BLAME_A_SUBMIT = (ClueKind.FENCE_TIMEOUT, ClueKind.LISTED_IBS, ClueKind.RESET, ClueKind.OVERDUE)
_RECORDED = (ClueKind.RESET, ClueKind.OVERDUE)
_MAX_CLUES = 64  # of one kind on one queue


def clue_marks(trace: Trace, queue: int) -> Iterator[Mark]:
    capture = trace.capture
    stated = capture.stopped_at
    if stated and not capture.clues and trace.turns.queues[stated.submit] == queue:
        yield from _stated(trace, stated)
    clues = [clue for clue in capture.clues if trace.turns.queues[clue.submit] == queue]
    # The submits behind a hung one are overdue as well.
    first_hung = min((clue.submit for clue in clues if clue.kind in _RECORDED), default=None)
    for kind in ClueKind:
        of_kind = [each for each in clues if each.kind is kind]
        for clue in of_kind[:_MAX_CLUES] if kind in _RECORDED else of_kind[-_MAX_CLUES:]:
            own = np.flatnonzero(trace.steps.submit_column == clue.submit)
            if len(own) and (kind not in _RECORDED or clue.submit == first_hung):
                yield from _marks(trace, clue, own)


def _marks(trace: Trace, clue: Clue, own: Column) -> Iterator[Mark]:
    """`own` holds the steps of the clue's submit."""
    kind, first, last = clue.kind, int(own[0]), int(own[-1])
    runs = [] if clue.address is None else trace.steps.find(clue.submit, clue.address).tolist()
    if kind in _BLAME_A_SUBMIT:
        yield Mark(kind, Says.DONE, first, first)
        steps = trace.steps
        fences = own[np.isin(steps.opcode_column[own], FENCE_OPS) & (steps.level_column[own] == Level.RING)]
        end = int(fences[-1]) if len(fences) else last + 1
        yield Mark(kind, Says.NOT_DONE, min(end, last), end)
    elif kind is ClueKind.HANG_REPORT:
        yield Mark(kind, Says.REACHED, first, 0)
    elif kind is ClueKind.TRACE_REACHED and runs:
        yield Mark(kind, Says.REACHED, runs[0], runs[0] + 1)
    elif kind is ClueKind.TRACE_MISSED and runs:
        yield Mark(kind, Says.NOT_REACHED, runs[-1], runs[-1])
    elif kind is ClueKind.IB_REGISTERS and clue.address is not None:
        yield from _fetched_up_to(trace, clue.submit, clue.address, first)
    elif kind in (ClueKind.RING_REGISTER, ClueKind.READ_POINTER):
        yield Mark(kind, Says.REACHED, first, first)
        if kind is ClueKind.RING_REGISTER:
            yield Mark(kind, Says.NOT_REACHED, last, last + 1)


def _fetched_up_to(trace: Trace, submit: int, address: int, first: int) -> Iterator[Mark]:
    """The CP fetches well ahead of what it runs, so this shows only what it had not come to."""
    steps, kind = trace.steps, ClueKind.IB_REGISTERS
    yield Mark(kind, Says.REACHED, first, first)
    for visit in reversed(steps.visits):
        if visit.submit == submit and 0 <= address - visit.address < 4 * visit.size_dwords:
            inside = range(visit.first_step, visit.last_step + 1)
            unfetched = (at for at in inside if steps.visit(at) is visit and steps.address(at) >= address)
            boundary = next(unfetched, inside.stop)
            yield Mark(kind, Says.NOT_REACHED, min(boundary, visit.last_step), boundary)
            return


def _stated(trace: Trace, stated: PacketAddress) -> Iterator[Mark]:
    """`stopped_at` alone. In a ring it is the read pointer, which a healthy ring has too."""
    steps = trace.steps
    runs = steps.find(stated.submit, stated.address).tolist()
    if not runs or steps.visit(runs[-1]).level is Level.RING:
        return
    if trace_point_at(trace, runs[0]) is None:
        yield Mark(Sign.STOPPED_AT, Says.REACHED, runs[0], runs[0])
        yield Mark(Sign.STOPPED_AT, Says.NOT_REACHED, runs[-1], runs[-1] + 1)
        return
    yield Mark(ClueKind.TRACE_REACHED, Says.REACHED, runs[0], runs[0] + 1)
    # An IB2 numbers its own points, so only one at this level or above is sure to have been missed.
    later = (steps.opcode_column == Op.NOP) & (steps.submit_column == stated.submit)
    later &= steps.level_column <= steps.visit(runs[-1]).level
    for step in np.flatnonzero(later).tolist():
        if step > runs[-1] and trace_point_at(trace, step) is not None:
            yield Mark(ClueKind.TRACE_MISSED, Says.NOT_REACHED, step, step)
            return


def trace_point_at(trace: Trace, step: int) -> int | None:
    """The number of Mesa's trace point at this step, if it is one."""
    marker = read_marker(trace.steps.dwords(step)[1:]) if trace.steps.opcode_column[step] == Op.NOP else None
    return marker.trace_id if marker and marker.kind is MarkerKind.TRACE_POINT else None
