"""How work reaches the GPU: places in a real ring, and what a script's lists and hazards cost."""

from dataclasses import dataclass

import numpy as np

from preddbg.analysis.run import Analysis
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
    """What can be counted, over the whole run of a script."""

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


def script_cost(analysis: Analysis) -> Cost:
    """Count the lists that run from the ring and the synchronisation that hazard tracking inserts."""
    trace = analysis.trace
    calls = [
        call
        for call in trace.capture.calls
        if call.ring_because or call.inserted_waits + call.inserted_flushes
    ]
    if not calls:
        return Cost()
    addresses = np.sort(trace.steps.address_column)
    starts = [call.address for call in calls]
    runs = (np.searchsorted(addresses, starts, "right") - np.searchsorted(addresses, starts)).tolist()
    ring_steps = np.flatnonzero(trace.steps.level_column == Level.RING).tolist()
    lists = []
    # The piece of IB1 before a list ends inside the call that executes the list.
    extra_steps = sorted(set(ring_steps) - set(trace.submit_starts))
    for step in extra_steps:
        if (call := analysis.names.call(step - 1)) and call.ring_because:
            lists.append(RingList(step, printable(call.ring_because)))
    return Cost(
        tuple(lists),
        extra_ring_calls=len(extra_steps),
        splits=len(extra_steps) - len(lists),
        waits=sum(count * call.inserted_waits for count, call in zip(runs, calls, strict=True)),
        flushes=sum(count * call.inserted_flushes for count, call in zip(runs, calls, strict=True)),
    )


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
