"""Every use of a run's query slots, in run order, and what each DB counted in it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from preddbg.analysis.run import Analysis, kept
from preddbg.analysis.slots.cells import is_foreign
from preddbg.trace.columns import NEVER, Column
from preddbg.trace.counters import DumpKind
from preddbg.trace.locations import after, during
from preddbg.trace.queries import slot_bytes
from preddbg.trace.trace import Trace

_BEGIN, _END, _READ = range(3)
_MOST_KEPT = 4096  # uses whose counts are remembered


@dataclass(frozen=True, slots=True)
class Counts:
    """End minus begin in one use of a slot. The sets hold lanes, which for occlusion are DBs."""

    amounts: tuple[int, ...]  # by lane: the part that is known
    unknown: frozenset[int]
    assumed: frozenset[int]  # a share of a declared total
    foreign: frozenset[int]  # another query's counters lie there
    is_valid: bool  # no enabled lane has a clear valid bit

    @property
    def even_amounts(self) -> list[int]:
        """For drawing: the slot's own assumed shares are all alike, wherever the remainder went."""
        own = self.assumed - self.foreign
        share = max((self.amounts[lane] for lane in own), default=0)
        return [share if lane in own else amount for lane, amount in enumerate(self.amounts)]


class Uses:
    """A use runs from one begin of a slot to the next. Slots that are only read have one use each.

    The columns come from numpy at once. Counts are read from memory, so only when asked for.
    """

    def __init__(self, trace: Trace, kind: DumpKind) -> None:
        self._trace = trace
        self.kind = kind
        self._counts: dict[int, Counts] = {}
        steps, slots, roles = _packets_by_slot(trace, kind)
        is_first = (roles == _BEGIN) | (np.diff(slots, prepend=-1) != 0)
        firsts = np.flatnonzero(is_first)
        owners = np.cumsum(is_first) - 1
        last_dumps = np.maximum.reduceat(np.where(roles == _READ, -1, steps), firsts)
        reads = np.minimum.reduceat(np.where(steps > last_dumps[owners], steps, NEVER), firsts)
        has_end = np.logical_or.reduceat(roles == _END, firsts)
        order = steps[firsts].argsort()
        self.first_steps: Column = steps[firsts][order]
        self.locations: Column = slots[firsts][order]
        self.is_read = (reads != NEVER)[order]
        # The first read after the last dump, or else that dump.
        self.shown_steps: Column = np.where(reads != NEVER, reads, last_dumps)[order]
        self.lacks_end = ((roles[firsts] == _BEGIN) & ~has_end)[order]
        self._packets = steps, slots, order.argsort()[owners]

    def __len__(self) -> int:
        return len(self.first_steps)

    def index_at(self, location: int, step: int) -> int | None:
        """The use that a slot is in after a step, or else its first."""
        steps, slots, owners = self._packets
        first, end = slots.searchsorted([location, location + 1]).tolist()
        if first == end:
            return None
        return int(owners[first + max(int(steps[first:end].searchsorted(step, "right")) - 1, 0)])

    def indices_of_packets(self, wanted: Column) -> list[int]:
        """The uses that the packets at these steps begin, end or read."""
        steps, owners = self._by_step
        rows = steps.searchsorted(wanted).clip(max=len(steps) - 1)
        return list(owners[rows[steps[rows] == wanted]].tolist()) if len(steps) else []

    def slot_around(self, location: int) -> int | None:
        """The last slot that starts at or before a location, if it reaches that far."""
        slots = self._packets[1]
        row = int(slots.searchsorted(location, "right")) - 1
        is_inside = row >= 0 and location - int(slots[row]) < slot_bytes(self.kind, self._trace.chip)
        return int(slots[row]) if is_inside else None

    def unread(self, indices: range) -> list[int]:
        """Those whose counts have yet to be read from memory."""
        return [index for index in indices if index not in self._counts]

    def counts(self, index: int) -> Counts:
        if index not in self._counts:
            if len(self._counts) == _MOST_KEPT:
                del self._counts[next(iter(self._counts))]
            self._counts[index] = self._read(index)
        return self._counts[index]

    @cached_property
    def _by_step(self) -> tuple[Column, Column]:
        steps, _, owners = self._packets
        order = steps.argsort()
        return steps[order], owners[order]

    def _read(self, index: int) -> Counts:
        slot, step = int(self.locations[index]), int(self.shown_steps[index])
        pairs = self._trace.slot_pairs(self.kind, slot, during(step) if self.is_read[index] else after(step))
        enabled = [pair for pair in pairs if pair.enabled]
        doubted = {pair.lane for pair in enabled if pair.begin.doubted or pair.end.doubted}
        return Counts(
            tuple(0 if pair.lane in doubted else abs(pair.difference or 0) for pair in pairs),
            unknown=frozenset(doubted | {pair.lane for pair in enabled if not pair.exact}),
            assumed=frozenset(pair.lane for pair in enabled if pair.shared),
            foreign=frozenset(pair.lane for pair in enabled if any(is_foreign(slot, self.kind, pair))),
            is_valid=not any(False in (pair.begin.valid, pair.end.valid) for pair in enabled),
        )


@kept(2)
def uses_of(analysis: Analysis, kind: DumpKind) -> Uses:
    return Uses(analysis.trace, kind)


def _packets_by_slot(trace: Trace, kind: DumpKind) -> tuple[Column, Column, Column]:
    """The step, slot and role of each dump and read that may run, sorted by slot and then by step."""
    queries = trace.queries
    dumps, reads = queries.dump_packets(kind), queries.read_packets(kind)
    places, firsts, which = np.unique(dumps.locations, return_index=True, return_inverse=True)
    dumped = np.array([queries.slot_at(kind, each) for each in places.tolist()], np.int64)[which]
    is_dummy = np.array([queries.is_dummy(step) for step in dumps.steps[firsts].tolist()], np.bool_)[which]
    counts = trace.columns.may_run[dumps.steps] & ~is_dummy
    steps = np.append(dumps.steps[counts], reads.steps)
    slots = np.append(dumped[counts], reads.locations)
    halves = np.where(dumped == dumps.locations, _BEGIN, _END)[counts]
    roles = np.append(halves, np.full(len(reads.steps), _READ))
    order = np.lexsort((steps, slots))
    return steps[order], slots[order], roles[order]
