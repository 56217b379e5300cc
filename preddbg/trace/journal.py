"""Every write to memory, in order. Memory at any tick is the last write to each dword before it."""

from __future__ import annotations

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import TYPE_CHECKING

from msgspec import Struct

from preddbg.capture.memory import Region
from preddbg.trace.counters import CounterDump
from preddbg.trace.decisions import Decision
from preddbg.trace.intervals import IntervalMap
from preddbg.trace.locations import ADDRESS_BITS, address_of

if TYPE_CHECKING:
    from preddbg.trace.memory import Word
    from preddbg.trace.sync import Reader

SMALL_DWORDS = 32  # a longer write is indexed as a range, so a 64 MB fill costs what a short one does
MAX_UNREACHED = 500
_PAGE_SHIFT = 12


class Writer(Enum):
    """Who makes a write, which decides the synchronisation that a read of it needs."""

    CPU = auto()
    PFP = auto()
    ME = auto()  # with wr_confirm, or a DMA with cp_sync
    ME_UNCONFIRMED = auto()
    DMA = auto()  # without cp_sync
    COUNTERS = auto()
    END_OF_PIPE = auto()
    CS_DONE = auto()
    PS_DONE = auto()
    DISPATCH = auto()
    DRAW = auto()


class Copy(Struct, frozen=True):
    """Words that a packet read and then stored, unchanged unless `computed`."""

    words: tuple[Word, ...]
    computed: bool = False


class BulkCopy(Struct, frozen=True):
    """A long copy, whose source is read only where someone asks."""

    source: int
    reader: Reader


# A tuple holds dwords, None where unknown, and repeats to fill the write.
Content = tuple[int | None, ...] | Region | Copy | BulkCopy | CounterDump


class Write(Struct, frozen=True, eq=False):
    tick: int
    location: int
    size_dwords: int
    writer: Writer
    content: Content
    decision: Decision  # whether it happens
    edited: bool = False  # a what-if

    @property
    def step(self) -> int:
        return self.tick >> 1

    def offset_of(self, location: int) -> int:
        """Bytes from the start of the write, in any address space."""
        return (location & ADDRESS_BITS) - (self.location & ADDRESS_BITS)

    def constant_at(self, location: int) -> int | None:
        """The value for this dword, if the packet or an input spells it out."""
        content = self.content
        return content[(self.offset_of(location) >> 2) % len(content)] if isinstance(content, tuple) else None

    def covers(self, location: int) -> bool:
        content = self.content
        everywhere = isinstance(content, Region) and content.vmid is None
        offset = self.offset_of(location) if everywhere else location - self.location
        if isinstance(content, CounterDump):
            lane, within = divmod(offset, content.stride_bytes)
            return within < 8 and lane in content.lanes
        return 0 <= offset < 4 * self.size_dwords


class Journal:
    def __init__(self) -> None:
        self.writes: list[Write] = []
        self.skipped: list[Write] = []  # the writes that skipped packets would have made
        self.unreached: list[Write] = []  # the first MAX_UNREACHED that a hang keeps from being made
        self._ticks = array("q")
        self._by_dword: dict[int, list[int]] = {}
        self._dwords_by_page: dict[int, list[int]] = {}
        self._ranges = IntervalMap()
        self._ranges_everywhere = IntervalMap()  # by address: regions that every address space sees
        self._covered: dict[int, IntervalMap] = {}  # what lay under each range
        self._last_ranged = -1

    def add(self, write: Write, locations: Iterable[int]) -> None:
        """Record a write to a few dwords."""
        index = self._append(write)
        by_dword = self._by_dword
        for location in locations:
            history = by_dword.get(location)
            if history is None:
                by_dword[location] = [index]
                self._dwords_by_page.setdefault(location >> _PAGE_SHIFT, []).append(location)
            else:
                history.append(index)

    def add_range(self, write: Write) -> None:
        index = self._last_ranged = self._append(write)
        everywhere = isinstance(write.content, Region) and write.content.vmid is None
        ranges = self._ranges_everywhere if everywhere else self._ranges
        if covered := ranges.put(write.location, write.location + 4 * write.size_dwords, index):
            self._covered[index] = covered

    def _append(self, write: Write) -> int:
        self.writes.append(write)
        self._ticks.append(write.tick)
        return len(self.writes) - 1

    def count_before(self, tick: int) -> int:
        ticks = self._ticks
        return len(ticks) if not ticks or ticks[-1] < tick else bisect_left(ticks, tick)

    def latest(self, location: int, count: int) -> int:
        """The index of the last of the first `count` writes that covers this dword, or -1."""
        found = -1
        history = self._by_dword.get(location)
        if history:
            found = history[-1]
            if found >= count:
                position = bisect_left(history, count)
                found = history[position - 1] if position else -1
        if found > self._last_ranged:
            return found
        ranged = self._latest_range(self._ranges_everywhere, location & ADDRESS_BITS, count)
        if self._ranges.values:
            ranged = max(ranged, self._latest_range(self._ranges, location, count))
        return ranged if ranged > found else found

    def _latest_range(self, ranges: IntervalMap, point: int, count: int) -> int:
        index = ranges.get(point)
        while index >= count:
            covered = self._covered.get(index)
            index = covered.get(point) if covered else -1
        return index

    def history(self, location: int) -> Iterator[Write]:
        """Yield every write to this dword, the last one first."""
        index = len(self.writes)
        while (index := self.latest(location, index)) >= 0:
            yield self.writes[index]

    def packet_wrote(self, location: int, before_tick: int) -> bool:
        """Whether any packet wrote this dword before a tick. It passes over each write at most once."""
        small = self._by_dword.get(location)
        if small and self._ticks[small[0]] < before_tick:
            return True
        index = self._ranges.get(location)
        while index >= 0:
            if self.writes[index].writer is not Writer.CPU and self._ticks[index] < before_tick:
                return True
            covered = self._covered.get(index)
            index = covered.get(location) if covered else -1
        return False

    def skipped_at(
        self, location: int, since: Write | None, tick: int, most: int | None = None
    ) -> list[Write]:
        """The skipped writes to a dword between a write and a tick, among the `most` latest to anywhere."""
        first, end = (
            bisect_left(self.skipped, each, key=lambda write: write.tick)
            for each in (since.tick + 1 if since else 0, tick)
        )
        first = first if most is None else max(first, end - most)
        return [write for write in self.skipped[first:end] if write.covers(location)]

    def within(self, location: int, size_dwords: int) -> list[int]:
        """The indices, in order, of the writes that may show in this range now."""
        end, address = location + 4 * size_dwords, address_of(location)
        found = {
            *self._ranges.within(location, end),
            *self._ranges_everywhere.within(address, address + 4 * size_dwords),
        }
        for page in range(location >> _PAGE_SHIFT, (end >> _PAGE_SHIFT) + 1):
            for dword in self._dwords_by_page.get(page, ()):
                if location <= dword < end:
                    found.add(self._by_dword[dword][-1])
        return sorted(found)
