"""Where the lanes lie in a rectangle, for drawing them and for finding what a point is on."""

from collections.abc import Iterator, Sequence
from math import ceil

from PySide6.QtCore import QRectF
from PySide6.QtGui import QFontMetricsF

from preddbg.analysis.timeline.axis import View
from preddbg.analysis.timeline.lanes import Kind, Lane
from preddbg.analysis.timeline.timeline import Timeline
from preddbg.ui.panels.levels.lettering import lane_font, text_height

# The pixels that a lane has beside a line of text, when it is tight and when it is at ease.
_SPARE_PIXELS = {
    Kind.DRAWS: (7, 20),
    Kind.MARKERS: (2, 4),
    Kind.FRAMES: (2, 4),
    Kind.SUBMITS: (2, 4),
    Kind.STEPS: (2, 4),
    Kind.LINK: (2, 4),
}
_USUAL_SPARE_PIXELS = (3, 6)
_MOST_TARGETS = 200  # on a lane; with more, they are too small to point at


def height_of(lanes: Sequence[Lane], *, tight: bool = False) -> int:
    return sum(_heights(lanes, tight=tight))


def _heights(lanes: Sequence[Lane], *, tight: bool) -> list[int]:
    text = text_height()
    return [text + _SPARE_PIXELS.get(lane.kind, _USUAL_SPARE_PIXELS)[0 if tight else 1] for lane in lanes]


class Rows:
    """The lanes that fit a rectangle, which holds their names too, over a stretch of the axis."""

    def __init__(self, timeline: Timeline, rect: QRectF, low: float, high: float) -> None:
        self.timeline = timeline
        self.rect = rect
        lanes = timeline.lanes(folded=height_of(timeline.lanes(), tight=True) > rect.height())
        metrics = QFontMetricsF(lane_font())
        names = ["Predicate", *(lane.name for lane in lanes)]
        self.frame = rect.adjusted(ceil(max(map(metrics.horizontalAdvance, names))) + 14, 0, 0, 0)
        self.view = View(low, high, max(self.frame.width(), 1))
        self.bands = dict(self._bands(lanes))

    def band(self, kind: Kind) -> QRectF | None:
        return next((band for lane, band in self.bands.items() if lane.kind is kind), None)

    def lane_at(self, y: float) -> Lane | None:
        return next((lane for lane, band in self.bands.items() if band.top() <= y < band.bottom()), None)

    @property
    def under_ruler(self) -> QRectF:
        ruler = self.band(Kind.STEPS) or QRectF()
        return self.frame.adjusted(0, ruler.bottom() - self.frame.top(), 0, 0)

    def x(self, position: float) -> float:
        return self.frame.left() + self.view.x(position)

    def across(self, band: QRectF, left: float, right: float) -> QRectF:
        """The part of a band between two places, given in pixels from the left of the view."""
        left, right = max(left, 0), min(right, self.view.width_pixels)
        return QRectF(band.left() + left, band.top(), right - left, band.height())

    def step_rect(self, step: int) -> QRectF | None:
        """A step's column, if it is in view."""
        return self._rect(self.frame, self.timeline.axis.start(step), self.timeline.axis.start(step + 1), 4)

    def targets(self) -> Iterator[tuple[int, Kind, QRectF]]:
        """The first step, the kind and the place of each span and draw that is large enough to point at."""
        axis, work = self.timeline.axis, self.timeline.analysis.trace.work
        steps = axis.steps_in(self.view)
        for lane, band in self.bands.items():
            first, past = lane.ends.searchsorted(steps.start, "right"), lane.starts.searchsorted(steps.stop)
            starts, ends = lane.starts[first:past], lane.ends[first:past]
            if lane.kind is Kind.DRAWS:
                shown = slice(work.at(steps.start).start, work.at(steps.stop).start)
                starts = work.step_column[shown].astype(int)
                ends = starts + 1
            least = 16 if lane.kind is Kind.DRAWS else 4
            for start, end in zip(starts, ends, strict=True) if len(starts) <= _MOST_TARGETS else ():
                if rect := self._rect(band.adjusted(0, 1, 0, -1), axis.start(start), axis.start(end), least):
                    yield int(start), lane.kind, rect

    def _rect(self, band: QRectF, low: float, high: float, least_pixels: float) -> QRectF | None:
        if high <= self.view.low or low >= self.view.high:
            return None
        rect = self.across(band, self.view.x(low), self.view.x(high))
        spare = max(least_pixels - rect.width(), 0) / 2
        return rect.adjusted(-spare, 0, spare, 0)

    def _bands(self, lanes: Sequence[Lane]) -> Iterator[tuple[Lane, QRectF]]:
        """Lanes grow to be at ease, and further room goes to the draws. A lane is whole or left out."""
        tight, easy = _heights(lanes, tight=True), _heights(lanes, tight=False)
        ease = min(max((self.rect.height() - sum(tight)) / (sum(easy) - sum(tight)), 0), 1)
        heights = [int(least + ease * (most - least)) for least, most in zip(tight, easy, strict=True)]
        top, surplus = self.rect.top(), max(int(self.rect.height()) - sum(heights), 0)
        for lane, height in zip(lanes, heights, strict=True):
            height += min(surplus, 3 * height) if lane.kind is Kind.DRAWS else 0
            if top + height <= self.rect.bottom():
                yield lane, QRectF(self.frame.left(), top, self.frame.width(), height)
            top += height
