"""The rows of the Draws panel: the work in run order, under the markers that hold any of it."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from preddbg.analysis.naming.markers import MarkerRegion
from preddbg.analysis.run import Analysis


class Outline:
    def __init__(self, analysis: Analysis, mask: NDArray[np.bool_] | None, closed: Collection[int]) -> None:
        """`mask` is a filter's, by step. `closed` holds the indices of the markers that are folded."""
        self._regions = analysis.markers.regions
        steps = analysis.trace.work.step_column.astype(np.intp)
        work = np.arange(len(steps)) if mask is None else np.flatnonzero(mask[steps])
        self.matching = len(work)
        spans = [(region.first_step, region.last_step + 1, region.depth) for region in self._regions]
        firsts, ends, depths = np.array(spans, np.intp).reshape(-1, 3).T
        starts, stops = np.searchsorted(steps[work], firsts), np.searchsorted(steps[work], ends)
        is_listed, is_open = starts < stops, np.ones(len(work), np.bool_)
        for index in closed:
            is_open[starts[index] : stops[index]] = False
            inside = slice(index + 1, np.searchsorted(firsts, ends[index]))
            is_listed[inside] &= depths[inside] <= depths[index]
        markers, work = np.flatnonzero(is_listed), work[is_open]
        row_steps = np.r_[firsts[markers], steps[work]]
        order = np.argsort(row_steps, kind="stable")
        self._steps, self._items = row_steps[order], np.r_[~markers, work][order]

    def __len__(self) -> int:
        return len(self._items)

    def item(self, row: int) -> MarkerRegion | int:
        """A marker, or the index of a piece of work."""
        item = int(self._items[row])
        return self._regions[~item] if item < 0 else item

    def row_of(self, region: MarkerRegion) -> int:
        return int(np.flatnonzero(self._items == ~region.index)[0])

    def row_at(self, step: int, work_index: int | None) -> int:
        """The row of this work, or else the last row that starts at or before the step, or -1."""
        row = int(np.searchsorted(self._steps, step, "right")) - 1
        if work_index is not None and row >= 0 and self._steps[row] == step and self._items[row] >= 0:
            return row - (int(self._items[row]) - work_index)
        return row
