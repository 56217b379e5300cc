"""Where steps lie along the timeline. Each is one unit wide, but padding has no width."""

from dataclasses import dataclass
from math import ceil, floor, log10

import numpy as np
from numpy.typing import NDArray

from preddbg.trace.trace import Trace

Numbers = NDArray[np.int64]

_LEAST_UNITS = 4  # in view


class Axis:
    """Turns steps into positions, and back."""

    def __init__(self, trace: Trace) -> None:
        has_width = ~trace.columns.is_padding
        self._work = trace.work
        # Where each step starts, and then where the last one ends.
        self.positions = np.zeros(len(has_width) + 1, np.int64)
        np.cumsum(has_width if has_width.any() else ~has_width, out=self.positions[1:])
        self.length = max(int(self.positions[-1]), 1)

    def start(self, step: int) -> int:
        return int(self.positions[step])

    def middle(self, step: int, element: int = 0) -> float:
        """The elements of a multi-draw share their step's width."""
        share = (element + 0.5) / max(len(self._work.at(step)), 1)
        return self.start(step) + share * (self.start(step + 1) - self.start(step))

    def step_at(self, position: float) -> int:
        unit = min(max(floor(position), 0), self.length - 1)
        return min(int(self.positions.searchsorted(np.int64(unit), "right")), len(self.positions) - 1) - 1

    def steps_in(self, view: "View") -> range:
        """With the padding at either end."""
        first = self.positions.searchsorted(np.int64(view.low))
        past = self.positions.searchsorted(np.int64(ceil(view.high)), "right") - 1
        return range(int(first), int(past))

    def round_steps(self, view: "View", apart_pixels: float) -> list[int]:
        """The steps to number on a ruler: multiples of 1, 2 or 5 times a power of ten that are no padding."""
        least = max(apart_pixels / view.scale, 1)
        power = 10 ** floor(log10(least))
        stride = next(each * power for each in (1, 2, 5, 10) if each * power >= least)
        lines = view.grid(apart_pixels / 2).astype(np.int64)
        steps = np.unique((self.positions.searchsorted(lines, "right") - 1) // stride * stride)
        steps = steps[(steps >= 0) & (steps < len(self.positions) - 1)]
        starts = self.positions[steps]
        is_shown = (self.positions[steps + 1] > starts) & (starts >= view.low) & (starts < view.high)
        return list(steps[is_shown].tolist())


@dataclass(frozen=True, slots=True)
class View:
    """The stretch of the axis that is shown, and how wide it is drawn."""

    low: float
    high: float
    width_pixels: float

    @property
    def scale(self) -> float:
        """Pixels for each unit."""
        return self.width_pixels / (self.high - self.low)

    def x(self, position: float) -> float:
        return (position - self.low) * self.scale

    def position(self, x: float) -> float:
        return self.low + x / self.scale

    def grid(self, pitch_pixels: float) -> NDArray[np.float64]:
        """Positions a pitch apart that cover the view. A pan does not move them, so nothing shimmers."""
        pitch = pitch_pixels / self.scale
        return np.arange(floor(self.low / pitch), ceil(self.high / pitch) + 1, dtype=np.float64) * pitch


def kept_inside(axis: Axis, low: float, high: float) -> tuple[float, float]:
    """The nearest stretch that lies on the axis and is not too short."""
    size = min(max(high - low, _LEAST_UNITS), axis.length)
    low = min(max((low + high - size) / 2, 0), axis.length - size)
    return low, low + size
