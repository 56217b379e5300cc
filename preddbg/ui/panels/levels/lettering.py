"""Writes the timeline's labels, each whole or not at all, and keeps lines from striking them through."""

from collections.abc import Iterable
from functools import cache
from math import ceil

from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen

from preddbg.analysis.timeline.labels import Forms, Label, Tone
from preddbg.ui.theme import colours, ui_font

_GAP_PIXELS = 6  # between the parts of a label


def lane_font() -> QFont:
    return ui_font(0.92)


def text_height() -> int:
    return ceil(QFontMetricsF(lane_font()).height())


def colour_of(tone: Tone) -> QColor:
    return QColor(getattr(colours(), "begin" if tone is Tone.QUERY else tone.name.lower()))


class Lettering:
    """`written` is where each label lies so far."""

    def __init__(self, painter: QPainter, written: Iterable[QRectF] = ()) -> None:
        self._painter = painter
        self._metrics = QFontMetricsF(lane_font())
        self._widths: dict[Label, float] = {}
        self._colours = cache(colour_of)
        self.written = list(written)
        painter.setFont(lane_font())

    def width(self, label: Label) -> float:
        if label not in self._widths:
            self._widths[label] = sum(self._width(words.text) + _GAP_PIXELS for words in label) - _GAP_PIXELS
        return self._widths[label]

    def fitting(self, forms: Forms, room_pixels: float) -> Label | None:
        for label in forms:
            # At two pixels a letter, most forms are too long without being measured.
            if 2 * len(label[0].text) <= room_pixels and self.width(label) <= room_pixels:
                return label
        return None

    def write(
        self, forms: Forms, room: QRectF, *, align: float = 0, colour: QColor | None = None
    ) -> QRectF | None:
        """Write the first form that fits, and return where. `align` goes from 0, the left, to 1."""
        label = self.fitting(forms, room.width())
        if label is None:
            return None
        width, height = self.width(label), self._metrics.height()
        x, top = room.left() + align * (room.width() - width), room.center().y() - height / 2
        self.written.append(QRectF(x, top, width, height))
        for text, tone in label:
            self._painter.setPen(colour or self._colours(tone))
            self._painter.drawText(QPointF(x, round(top + self._metrics.ascent())), text)
            x += self._width(text) + _GAP_PIXELS
        return self.written[-1]

    def line_down(self, x: float, top: float, bottom: float, pen: QPen) -> None:
        """Draw a line that passes behind the labels."""
        crossed = [
            (each.top(), each.bottom()) for each in self.written if each.left() - 2 < x < each.right() + 2
        ]
        self._painter.setPen(pen)
        for start, end in _between(crossed, top, bottom):
            self._painter.drawLine(QLineF(x, start, x, end))

    def line_across(self, y: float, left: float, right: float, pen: QPen) -> None:
        crossed = [
            (each.left() - 4, each.right() + 4) for each in self.written if each.top() < y < each.bottom()
        ]
        self._painter.setPen(pen)
        for start, end in _between(crossed, left, right):
            self._painter.drawLine(QLineF(start, y, end, y))

    def _width(self, text: str) -> float:
        return self._metrics.horizontalAdvance(text)


def _between(blocked: list[tuple[float, float]], start: float, end: float) -> Iterable[tuple[float, float]]:
    for low, high in [*sorted(blocked), (end, end)]:
        if min(low, end) > start:
            yield start, min(low, end)
        start = max(start, high)
