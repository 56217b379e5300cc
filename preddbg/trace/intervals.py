"""Ranges of memory that lie over each other, a later one covering what was there before."""

from bisect import bisect_left, bisect_right
from collections import defaultdict

from preddbg.trace.locations import ADDRESS_BITS


class IntervalMap:
    """A map from ranges to numbers. It holds only what is not covered."""

    def __init__(self) -> None:
        self._starts: list[int] = []
        self._ends: list[int] = []
        self.values: list[int] = []

    def put(self, start: int, end: int, value: int) -> None:
        first, last = self._overlap(start, end)
        pieces = [(start, end, value)]
        if first < last and self._starts[first] < start:
            pieces.insert(0, (self._starts[first], start, self.values[first]))
        if first < last and self._ends[last - 1] > end:
            pieces.append((end, self._ends[last - 1], self.values[last - 1]))
        self._starts[first:last], self._ends[first:last], self.values[first:last] = zip(*pieces, strict=True)

    def get(self, point: int) -> int:
        """The value at a point, or -1."""
        index = bisect_right(self._starts, point) - 1
        return self.values[index] if index >= 0 and point < self._ends[index] else -1

    def within(self, start: int, end: int) -> list[int]:
        first, last = self._overlap(start, end)
        return self.values[first:last]

    def _overlap(self, start: int, end: int) -> tuple[int, int]:
        return bisect_right(self._ends, start), bisect_left(self._starts, end)


class _Layers:
    """Numbered ranges, the covered ones included.

    Nearly every question is about the top layer. For the rest, each range is cut into aligned blocks whose
    sizes are powers of two. A point lies in one block of each size, so a search takes the same time under any
    number of layers.
    """

    def __init__(self) -> None:
        self.top = IntervalMap()
        self._uncut: list[tuple[int, int, int]] = []
        self._blocks: defaultdict[int, defaultdict[int, list[int]]] = defaultdict(lambda: defaultdict(list))

    def add(self, start: int, end: int, number: int) -> None:
        self.top.put(start, end, number)
        self._uncut.append((start, end, number))

    def covered(self, point: int, below: int) -> int:
        for start, end, number in self._uncut:
            self._cut(start, end, number)
        self._uncut.clear()
        found = -1
        for shift, blocks in self._blocks.items():
            numbers = blocks.get(point >> shift, ())
            if position := bisect_left(numbers, below):
                found = max(found, numbers[position - 1])
        return found

    def _cut(self, start: int, end: int, number: int) -> None:
        while start < end:
            shift = (end - start).bit_length() - 1
            if start:
                shift = min(shift, (start & -start).bit_length() - 1)
            self._blocks[shift][start >> shift].append(number)
            start += 1 << shift


class RangeHistory:
    """Ranges of locations, added with rising numbers. It can tell which was on top at any earlier number."""

    def __init__(self) -> None:
        self._in_one_space = _Layers()
        self._everywhere = _Layers()  # by address: those that every address space sees

    def add(self, location: int, size_bytes: int, number: int, *, everywhere: bool = False) -> None:
        if size_bytes:
            (self._everywhere if everywhere else self._in_one_space).add(
                location, location + size_bytes, number
            )

    def latest(self, location: int, below: int) -> int:
        """The highest number under `below` of a range that holds this location, or -1."""
        found = self._everywhere.top.get(location & ADDRESS_BITS)
        if found >= below:
            found = self._everywhere.covered(location & ADDRESS_BITS, below)
        if not self._in_one_space.top.values:
            return found
        own = self._in_one_space.top.get(location)
        if own >= below:
            own = self._in_one_space.covered(location, below)
        return own if own > found else found

    def on_top(self, location: int, size_bytes: int) -> set[int]:
        """The numbers of the ranges that show anywhere in this one."""
        address = location & ADDRESS_BITS
        return {
            *self._in_one_space.top.within(location, location + size_bytes),
            *self._everywhere.top.within(address, address + size_bytes),
        }
