"""A map from ranges to numbers, where a later range covers what lay there before."""

from bisect import bisect_left, bisect_right


class IntervalMap:
    def __init__(self) -> None:
        self._starts: list[int] = []
        self._ends: list[int] = []
        self.values: list[int] = []

    def put(self, start: int, end: int, value: int) -> "IntervalMap | None":
        """Return what the range has covered, if anything."""
        first, last = self._overlap(start, end)
        covered = None
        if first < last:
            covered = IntervalMap()
            covered._starts, covered._ends = self._starts[first:last], self._ends[first:last]
            covered.values = self.values[first:last]
        pieces = [(start, end, value)]
        if first < last and self._starts[first] < start:
            pieces.insert(0, (self._starts[first], start, self.values[first]))
        if first < last and self._ends[last - 1] > end:
            pieces.append((end, self._ends[last - 1], self.values[last - 1]))
        self._starts[first:last], self._ends[first:last], self.values[first:last] = zip(*pieces, strict=True)
        return covered

    def get(self, point: int) -> int:
        """The value at a point, or -1."""
        index = bisect_right(self._starts, point) - 1
        return self.values[index] if index >= 0 and point < self._ends[index] else -1

    def within(self, start: int, end: int) -> list[int]:
        first, last = self._overlap(start, end)
        return self.values[first:last]

    def _overlap(self, start: int, end: int) -> tuple[int, int]:
        return bisect_right(self._ends, start), bisect_left(self._starts, end)
