"""The queries of a run: which counter dumps begin and end each use of a slot, and which packets read it.

A dump packet does not say whether it is a begin or an end, so that is told from the addresses. Given dumps to
0x1008 and 0x1010, the second lies one counter after the first, so they are a query in the slot at 0x1008,
though that slot is misaligned. A dump to 0x1008 alone is taken for the end of a query at 0x1000.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from preddbg.pm4.chips import Chip, Generation
from preddbg.pm4.enums import Event, PredicateOp
from preddbg.pm4.opcodes import Op
from preddbg.trace.columns import NEVER, Column, Columns
from preddbg.trace.counters import CounterDump, DumpKind
from preddbg.trace.logs import SlotLog
from preddbg.trace.slots import DB_STRIDE_BYTES, END_OFFSET_BYTES, STREAMOUT_END_OFFSET_BYTES
from preddbg.trace.work import WorkList

END_OFFSETS_BYTES = {DumpKind.OCCLUSION: END_OFFSET_BYTES, DumpKind.STREAMOUT: STREAMOUT_END_OFFSET_BYTES}
_MOST_LOOKED_BACK = 48  # dumps, in the search for an open query


def kind_read_by(op: int) -> DumpKind:
    """The kind of slot that a ZPASS or a PRIMCOUNT predicate reads."""
    return DumpKind.OCCLUSION if op == PredicateOp.ZPASS else DumpKind.STREAMOUT


def slot_bytes(kind: DumpKind, chip: Chip) -> int:
    return DB_STRIDE_BYTES * chip.db_count if kind is DumpKind.OCCLUSION else 2 * STREAMOUT_END_OFFSET_BYTES


@dataclass(frozen=True, slots=True)
class Query:
    """One use of a slot. Its begin or its end may have been skipped: their steps' decisions tell."""

    kind: DumpKind
    location: int  # of the slot
    begin_step: int | None  # None if the capture has none
    end_step: int | None
    work: range = range(0)  # the indices of the work between the two
    readers: tuple[int, ...] = ()  # the steps that read the slot after its last dump, and before the next
    is_dummy: bool = False  # no query, but the dump that gfx9 needs before a timestamp

    @property
    def end_location(self) -> int:
        return self.location + END_OFFSETS_BYTES[self.kind]


class SlotPackets(NamedTuple):
    """Packets that dump to slots, or that read them, in run order."""

    steps: Column
    locations: Column


class Queries:
    """Indexes the dumps and the reads of query slots."""

    def __init__(
        self, log: SlotLog, *, stored: list[CounterDump], columns: Columns, work: WorkList, chip: Chip
    ) -> None:
        """`stored` are the dumps that put counters in memory, or may have."""
        self._dumps = _table(log.dumps)
        self._dumps_by_kind = {kind: _of_kind(self._dumps, kind) for kind in (None, *DumpKind)}
        self._reads = _table(log.reads)
        self._stored = stored
        self._columns = columns
        self._work = work
        self._chip = chip

    def dump_packets(self, kind: DumpKind | None = None) -> SlotPackets:
        """Every packet that asks for a dump, even if it is skipped or misaligned."""
        return self._dumps_by_kind[kind]

    def read_packets(self, kind: DumpKind) -> SlotPackets:
        """The predicates and OCCLUSION_QUERY packets that read a slot, or may."""
        steps, locations = _of_kind(self._reads, kind)
        may_run = self._columns.may_run[steps]
        return SlotPackets(steps[may_run], locations[may_run])

    def dumped_at(self, step: int) -> Query | None:
        """The query that the packet at this step begins or ends."""
        steps, locations, is_streamout = self._dumps
        row = int(steps.searchsorted(step))
        if row == len(steps) or steps[row] != step:
            return None
        kind = DumpKind.STREAMOUT if is_streamout[row] else DumpKind.OCCLUSION
        location = int(locations[row])
        if self.is_dummy(step):
            return Query(kind, location, begin_step=step, end_step=None, is_dummy=True)
        slot = self._slots[kind].slot_at(location)
        begin, end, readers = self._slots[kind].use_at(slot, step)
        work = range(0)
        if begin is not None and end is not None:
            work = range(self._work.at(begin).stop, self._work.at(end).start)
        return Query(kind, slot, begin_step=begin, end_step=end, work=work, readers=readers)

    def query_of(self, dump: CounterDump) -> Query:
        query = self.dumped_at(dump.step)
        assert query is not None, "every dump is logged"
        return query

    def open_at(self, step: int) -> Query | None:
        """The latest query that has begun, and not ended, after this step."""
        count = bisect_right(self._stored, step, key=lambda dump: dump.step)
        ended = set()
        for dump in reversed(self._stored[max(count - _MOST_LOOKED_BACK, 0) : count]):
            slot = self.slot_at(dump.kind, dump.location)
            if slot != dump.location:
                ended.add(slot)
            elif slot not in ended and not self.is_dummy(dump.step):
                return self.query_of(dump)
        return None

    def slot_at(self, kind: DumpKind, location: int) -> int:
        """The slot whose begin or end a dump to this location would be."""
        return self._slots[kind].slot_at(location)

    def is_dummy(self, step: int) -> bool:
        """Whether this is the dump that gfx9 needs just before RELEASE_MEM, and no part of a query."""
        return step in self.dummy_steps

    def next_dump_step(self, kind: DumpKind, location: int, after_step: int) -> int | None:
        """The next packet that asks for a dump to this location, even if it is skipped."""
        step = _first_from(self._slots[kind].dumped.get(location, []), after_step + 1)
        return None if step == NEVER else step

    def last_dump(self, location: int, before_step: int) -> CounterDump | None:
        """The last dump that put counters at this location, or may have."""
        dumps = self.stored_by_location.get(location, [])
        index = bisect_left(dumps, before_step, key=lambda dump: dump.step)
        return dumps[index - 1] if index else None

    @cached_property
    def stored_by_location(self) -> dict[int, list[CounterDump]]:
        found: dict[int, list[CounterDump]] = {}
        for dump in self._stored:
            found.setdefault(dump.location, []).append(dump)
        return found

    @cached_property
    def _slots(self) -> dict[DumpKind, "_SlotIndex"]:
        return {
            kind: _SlotIndex(self.dump_packets(kind), self.read_packets(kind), END_OFFSETS_BYTES[kind])
            for kind in DumpKind
        }

    @cached_property
    def dummy_steps(self) -> set[int]:
        if self._chip.generation is not Generation.GFX9 and not self._chip.generation_guessed:
            return set()
        steps, locations = self.dump_packets(DumpKind.OCCLUSION)
        rows = np.flatnonzero(np.isin(steps + 1, self._columns.packets(Op.RELEASE_MEM)))
        rows = rows[self._columns.field(steps[rows], "event") == Event.ZPASS_DONE]
        candidates = zip(steps[rows].tolist(), locations[rows].tolist(), strict=True)
        return {step for step, location in candidates if self._slots[DumpKind.OCCLUSION].is_lone(location)}


class _SlotIndex:
    """The dumps and reads of one kind of slot, by location."""

    def __init__(self, dumps: SlotPackets, reads: SlotPackets, end_offset_bytes: int) -> None:
        self.dumped = _steps_by_location(dumps)
        self._read = _steps_by_location(reads)
        self._offset = end_offset_bytes
        self._begins: set[int] = set()
        for location in sorted(self.dumped):
            if not self._is_end(location):
                self._begins.add(location)

    def slot_at(self, location: int) -> int:
        return location - self._offset if self._is_end(location) else location

    def _is_end(self, location: int) -> bool:
        below, above = location - self._offset, location + self._offset
        if location in self._read:
            return False  # a reader names the start of a slot
        if below in self._begins:
            return True
        if above in self.dumped and above not in self._read:
            return False
        return below in self._read or bool(location & self._offset)

    def is_lone(self, location: int) -> bool:
        """Whether no packet makes this location one half of a slot."""
        below, above = location - self._offset, location + self._offset
        is_paired = below in self.dumped or above in self.dumped
        return not (is_paired or below in self._read or location in self._read)

    def use_at(self, slot: int, step: int) -> tuple[int | None, int | None, tuple[int, ...]]:
        """The begin, the end and the readers of the use of a slot that the dump at this step belongs to."""
        begins = self.dumped.get(slot, [])
        ends = self.dumped.get(slot + self._offset, [])
        begun = bisect_right(begins, step)
        begin = begins[begun - 1] if begun else None
        next_begin = _first_from(begins, step + 1)
        end = _first_from(ends, step)
        if end >= next_begin:
            return begin, None, self._readers(slot, step, next_begin)
        return begin, end, self._readers(slot, end, min(next_begin, _first_from(ends, end + 1)))

    def _readers(self, slot: int, first_step: int, end_step: int) -> tuple[int, ...]:
        reads = self._read.get(slot, [])
        return tuple(reads[bisect_left(reads, first_step) : bisect_left(reads, end_step)])


def _first_from(steps: list[int], step: int) -> int:
    index = bisect_left(steps, step)
    return steps[index] if index < len(steps) else NEVER


def _table(log: "array[int]") -> Column:
    """Three rows: step, location, and 1 for stream-out."""
    return np.frombuffer(log, np.int64).reshape(-1, 3).T.copy()


def _of_kind(table: Column, kind: DumpKind | None) -> SlotPackets:
    steps, locations, is_streamout = table
    rows = slice(None) if kind is None else is_streamout == (kind is DumpKind.STREAMOUT)
    return SlotPackets(steps[rows], locations[rows])


def _steps_by_location(packets: SlotPackets) -> dict[int, list[int]]:
    found = defaultdict(list)
    for step, location in zip(packets.steps.tolist(), packets.locations.tolist(), strict=True):
        found[location].append(step)
    return dict(found)
