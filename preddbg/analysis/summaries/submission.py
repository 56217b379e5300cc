"""How work reaches the GPU: places in a real ring, and what a script's lists and hazards cost."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from preddbg.analysis.run import Analysis, kept
from preddbg.capture.model import Level
from preddbg.plain_text import counted, printable
from preddbg.trace.trace import Trace


@dataclass(frozen=True, slots=True)
class RingMark:
    """A point of a real ring, placed among the steps."""

    position: int  # it lies just before this step
    name: str  # "read", "write" or "wrap"


@dataclass(frozen=True, slots=True)
class RingList:
    """A command list that is called from the ring, and not from IB1."""

    step: int  # of the ring's call
    because: str  # "uses SetPredicationBuffer"


@dataclass(frozen=True, slots=True)
class Cost:
    """What can be counted, over a script's run or a part of it."""

    lists: tuple[RingList, ...] = ()
    extra_ring_calls: int = 0
    splits: int = 0  # of IB1
    waits: int = 0
    flushes: int = 0

    def __str__(self) -> str:
        parts = (
            (self.extra_ring_calls, "extra ring call", ""),
            (self.splits, "IB1 split", ""),
            (self.waits, "inserted wait", ""),
            (self.flushes, "inserted flush", "inserted flushes"),
        )
        return ", ".join(counted(*part) for part in parts if part[0])


def script_cost(analysis: Analysis, steps: range | None = None) -> Cost:
    """Count the lists that run from the ring and the synchronisation that hazard tracking inserts."""
    bounds = (0, len(analysis.trace.steps)) if steps is None else (steps.start, steps.stop)
    lists, columns = _costly_steps(analysis)
    first, past = (bisect_left(lists, bound, key=lambda each: each.step) for bound in bounds)
    calls, waits, flushes = (int(np.diff(each.searchsorted(bounds))[0]) for each in columns)
    splits = calls - (past - first)
    return Cost(lists[first:past], extra_ring_calls=calls, splits=splits, waits=waits, flushes=flushes)


@kept(1)
def _costly_steps(analysis: Analysis) -> tuple[tuple[RingList, ...], tuple[NDArray[np.intp], ...]]:
    """The lists, and the step of each extra ring call, of each inserted wait and of each inserted flush."""
    trace = analysis.trace
    calls = [
        call
        for call in trace.capture.calls
        if call.ring_because or call.inserted_waits + call.inserted_flushes
    ]
    if not calls:
        return (), tuple(np.zeros((3, 0), np.intp))
    ring_steps = np.flatnonzero(trace.steps.level_column == Level.RING)
    extra_steps = np.setdiff1d(ring_steps, trace.submit_starts)
    lists = []
    # The piece of IB1 before a list ends inside the call that executes the list.
    for step in extra_steps.tolist():
        if (call := analysis.names.call(step - 1)) and call.ring_because:
            lists.append(RingList(step, printable(call.ring_because)))
    by_address = {call.address: call for call in calls}
    steps = np.flatnonzero(np.isin(trace.steps.address_column, list(by_address)))
    runs = [by_address[address] for address in trace.steps.address_column[steps].tolist()]
    waits = steps.repeat([call.inserted_waits for call in runs])
    return tuple(lists), (extra_steps, waits, steps.repeat([call.inserted_flushes for call in runs]))


def ring_index(trace: Trace, step: int) -> int | None:
    """The dword of the real ring at which this step's packet lies, or the call that led to it."""
    ring, steps = trace.capture.ring, trace.steps
    visit = steps.visit(step)
    while visit.entry_step is not None:
        step = visit.entry_step
        visit = steps.visit(step)
    if ring is None or not 0 <= steps.address(step) - ring.address < 8 * ring.size_dwords:
        return None
    return (steps.address(step) - ring.address) // 4 % ring.size_dwords


def ring_marks(trace: Trace) -> list[RingMark]:
    """Where the run passes a real ring's pointers and its end."""
    ring = trace.capture.ring
    if ring is None:
        return []
    offsets = trace.steps.address_column - ring.address
    steps = np.flatnonzero((offsets >= 0) & (offsets < 8 * ring.size_dwords))
    if not len(steps):
        return []
    indices = offsets[steps] // 4 % ring.size_dwords
    # Jobs that are not in ring order go back too, but not over the end.
    marks = [
        RingMark(int(steps[at + 1]), "wrap")
        for at in np.flatnonzero(np.diff(indices) < 0)
        if indices[at] + trace.steps.size_dwords(int(steps[at])) - ring.size_dwords == indices[at + 1]
    ]
    for name, pointer in (("read", ring.read_pointer), ("write", ring.write_pointer)):
        if pointer is None:
            continue
        past = (pointer - indices) % ring.size_dwords
        step = int(steps[past.argmin()])
        is_ahead = (
            step == steps[-1] and pointer == (indices[-1] + trace.steps.size_dwords(step)) % ring.size_dwords
        )
        is_ahead = is_ahead or (name == "write" and step == steps[0] and ring.read_pointer == pointer)
        if is_ahead:
            called = trace.steps.visit(int(steps[-1])).last_step
            marks.append(RingMark(called + 1, name))
        elif past.min() < trace.steps.size_dwords(step):
            marks.append(RingMark(step, name))
    return sorted(marks, key=lambda mark: mark.position)
