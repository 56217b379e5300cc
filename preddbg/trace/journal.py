"""Every write to memory, in order. Memory at any tick is the last write to each dword before it."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence

from preddbg.capture.memory import Region
from preddbg.trace.decisions import Write
from preddbg.trace.intervals import RangeHistory

SMALL_DWORDS = 32  # a longer write is indexed as a range, so a 64 MB fill costs what a short one does
MAX_UNREACHED = 500
_PAGE_SHIFT = 12


class Journal:
    """The writes of a run, indexed by the dwords that they cover."""

    def __init__(self) -> None:
        self.writes: list[Write] = []
        self.skipped: list[Write] = []  # the writes that skipped packets would have made
        self.unreached: list[Write] = []  # the first MAX_UNREACHED that a hang keeps from being made
        self._ticks: list[int] = []
        self.by_dword: dict[int, list[int]] = {}  # the indices of the short writes to each location
        self._dwords_by_page: dict[int, list[int]] = {}
        self.ranges = RangeHistory()
        self._packet_ranges = RangeHistory()  # those among them that are not the CPU's
        self.last_ranged = -1  # the index of the last write among the ranges
        self.last_packet_ranged = -1
        self._last_found = 0  # by `first_from`

    def add(self, write: Write, locations: Iterable[int]) -> None:
        """Record a write to a few dwords."""
        index, by_dword = len(self.writes), self.by_dword
        self.writes.append(write)
        self._ticks.append(write.tick)
        for location in locations:
            history = by_dword.get(location)
            if history is None:
                by_dword[location] = [index]
                self._dwords_by_page.setdefault(location >> _PAGE_SHIFT, []).append(location)
            else:
                history.append(index)

    def add_range(self, write: Write) -> None:
        index = self.last_ranged = len(self.writes)
        self.add(write, ())
        everywhere = isinstance(write.content, Region) and write.content.vmid is None
        self.ranges.add(write.location, 4 * write.size_dwords, index, everywhere=everywhere)
        if not isinstance(write.content, Region):
            self.last_packet_ranged = index
            self._packet_ranges.add(write.location, 4 * write.size_dwords, index)

    def count_before(self, tick: int) -> int:
        ticks = self._ticks
        return len(ticks) if not ticks or ticks[-1] < tick else bisect_left(ticks, tick)

    def latest(self, location: int, count: int) -> int:
        """The index of the last of the first `count` writes that covers this dword, or -1."""
        found = -1
        history = self.by_dword.get(location)
        if history:
            found = history[-1]
            if found >= count:
                position = bisect_left(history, count)
                found = history[position - 1] if position else -1
        if found > self.last_ranged:
            return found
        ranged = self.ranges.latest(location, count)
        return ranged if ranged > found else found

    def latest_each(self, locations: Sequence[int], count: int) -> list[int]:
        """`latest` for each of some dwords that lie close together, in rising order."""
        histories = list(map(self.by_dword.get, locations))
        lasts = [history[-1] if history else -1 for history in histories]
        if max(lasts) < count and (
            min(lasts) > self.last_ranged
            or min(lasts)
            > max(self.ranges.on_top(locations[0], locations[-1] + 4 - locations[0]), default=-1)
        ):
            return lasts
        return [self.latest(location, count) for location in locations]

    def last_before(self, location: int, tick: int) -> Write | None:
        index = self.latest(location, self.count_before(tick))
        return self.writes[index] if index >= 0 else None

    def written_at(self, step: int) -> Write | None:
        """The first write that the packet at this step makes."""
        index = self.count_before(2 * step + 1)
        return self.writes[index] if index < len(self.writes) and self._ticks[index] == 2 * step + 1 else None

    def first_from(self, location: int, tick: int) -> Write | None:
        """The first write to a dword at this tick or later."""
        first, counts = self.count_before(tick), range(len(self.writes) + 1)
        likely = self._last_found  # neighbouring dwords mostly have the same one
        if not self.latest(location, likely) < first <= likely == self.latest(location, likely + 1):
            count = bisect_left(counts, first, lo=first, key=lambda count: self.latest(location, count))
            if count not in counts:
                return None
            self._last_found = count - 1
        return self.writes[self._last_found]

    def history(self, location: int) -> Iterator[Write]:
        """Yield every write to this dword, the last one first."""
        index = len(self.writes)
        while (index := self.latest(location, index)) >= 0:
            yield self.writes[index]

    def packet_wrote(self, location: int, before_tick: int) -> bool:
        """Whether any packet wrote this dword before a tick."""
        small = self.by_dword.get(location)
        if small and self._ticks[small[0]] < before_tick:
            return True
        return self._packet_ranges.latest(location, self.count_before(before_tick)) >= 0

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
        end = location + 4 * size_dwords
        found = self.ranges.on_top(location, 4 * size_dwords)
        for page in range(location >> _PAGE_SHIFT, (end >> _PAGE_SHIFT) + 1):
            for dword in self._dwords_by_page.get(page, ()):
                if location <= dword < end:
                    found.add(self.by_dword[dword][-1])
        return sorted(found)
