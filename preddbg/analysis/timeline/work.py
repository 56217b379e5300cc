"""The Draws lane: a dot for work that has room, and stacked bars where it is crowded."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from preddbg.analysis.timeline.axis import Axis, View
from preddbg.analysis.timeline.labels import Tone
from preddbg.trace.trace import Trace

BAR_PIXELS = 6
DOT_PIXELS = 7
STACK = (Tone.DRAWN, Tone.SKIPPED, Tone.UNKNOWN, Tone.RACE, Tone.UNREACHED)  # from the foot of a bar


class Dot(NamedTuple):
    x: float
    tone: Tone
    room_pixels: float  # to the nearest other work


@dataclass(frozen=True, slots=True)
class Bars:
    """The bars of a view, as columns."""

    lefts: NDArray[np.float64]  # in pixels
    counts: NDArray[np.int64]  # a row for each tone of STACK

    def tops(self, height_pixels: int) -> NDArray[np.int64]:
        """How far up each part of each bar reaches. One skipped draw among thousands still shows."""
        totals, present = self.counts.sum(axis=0), self.counts > 0
        least = present * min(2, max(height_pixels // len(STACK), 1))
        # Against a high bar, but not the highest, so that one multi-draw does not flatten the rest.
        full = max(float(np.percentile(totals, 95)), 2) if len(totals) else 1
        heights = np.minimum(0.2 + 0.8 * totals / full, 1) * height_pixels
        spare = np.maximum(heights - least.sum(axis=0), 0)
        return np.asarray(np.cumsum(least + spare * self.counts / totals, axis=0).round(), np.int64)


class WorkLane:
    """Where each draw and dispatch lies, by its verdict."""

    def __init__(self, trace: Trace, axis: Axis) -> None:
        steps = trace.work.step_column
        self.tones = np.where(trace.work_races, Tone.RACE, trace.work_verdicts)
        # The elements of a multi-draw share their step.
        firsts = np.flatnonzero(np.diff(steps.astype(np.int64), prepend=-1))
        sizes = np.diff(firsts, append=len(steps))
        elements = np.arange(len(steps)) - np.repeat(firsts, sizes)
        self.positions = axis.positions[steps] + (elements + 0.5) / np.repeat(sizes, sizes)
        self._by_tone = [self.positions[self.tones == tone] for tone in STACK]

    def __len__(self) -> int:
        return len(self.positions)

    def shapes(self, view: View) -> tuple[list[Dot], Bars]:
        edges = view.grid(BAR_PIXELS)
        firsts, counts = self.positions.searchsorted(edges), self._counts(edges)
        totals = np.diff(firsts)
        lone = firsts[:-1][totals == 1]
        here, last = self.positions[lone], len(self) - 1
        before = np.where(lone > 0, here - self.positions[lone - 1], np.inf)
        behind = np.where(lone < last, self.positions[np.minimum(lone + 1, last)] - here, np.inf)
        rooms = np.minimum(before, behind) * view.scale
        is_dot = rooms >= DOT_PIXELS
        columns = ((here - view.low) * view.scale, self.tones[lone], rooms)
        dots = [
            Dot(x, Tone(tone), room)
            for x, tone, room in zip(*(each[is_dot].tolist() for each in columns), strict=True)
            if 0 <= x <= view.width_pixels
        ]
        is_bar = totals > 0
        is_bar[np.flatnonzero(totals == 1)[is_dot]] = False
        return dots, Bars((edges[:-1][is_bar] - view.low) * view.scale, counts[:, is_bar])

    def bars(self, view: View, pitch_pixels: int) -> Bars:
        """Bars alone, however much room there is."""
        edges = view.grid(pitch_pixels)
        counts = self._counts(edges)
        is_bar = counts.any(axis=0)
        return Bars((edges[:-1][is_bar] - view.low) * view.scale, counts[:, is_bar])

    def near(self, view: View, x: float) -> range:
        """The work in the bar at a point, or else the nearest if it is within reach."""
        edges, position = view.grid(BAR_PIXELS), view.position(x)
        bar = min(max(int(edges.searchsorted(position, "right")), 1), len(edges) - 1)
        first, past = self.positions.searchsorted(edges[bar - 1 : bar + 1]).tolist()
        if past - first > 1:
            return range(first, past)
        nearest = self.nearest(range(max(first - 1, 0), min(past + 1, len(self))), position)
        reach = max(DOT_PIXELS / view.scale, 0.5)
        is_near = nearest is not None and abs(self.positions[nearest] - position) <= reach
        return range(nearest, nearest + 1) if nearest is not None and is_near else range(0)

    def nearest(self, among: range, position: float) -> int | None:
        distances = np.abs(self.positions[among.start : among.stop] - position)
        return among[int(distances.argmin())] if among else None

    def _counts(self, edges: NDArray[np.float64]) -> NDArray[np.int64]:
        return np.diff([each.searchsorted(edges) for each in self._by_tone])
