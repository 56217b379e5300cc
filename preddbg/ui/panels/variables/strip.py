"""The strip that shows the verdict of each turn of a loop."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QHelpEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QToolTip, QWidget

from preddbg.trace.verdicts import Verdict
from preddbg.ui.linked_text import plain_tip
from preddbg.ui.theme import RACE_SHAPE, Look, colours, mono_font, verdict_look

RACE = len(Verdict)  # an outcome is a Verdict, or this
_LEAST_BAR_PIXELS = 3
_WIDEST_BAR_PIXELS = 44
_MARKER_PIXELS = 6


def outcome_look(outcome: int) -> Look:
    return Look(RACE_SHAPE, "raced", colours().race) if outcome == RACE else verdict_look(Verdict(outcome))


@dataclass(frozen=True, slots=True)
class TurnOutcomes:
    """A loop's turns. A place is an index into them."""

    counts: NDArray[np.int64]  # a row for each place, and a column for each outcome
    label: Callable[[int], str]  # the loop's variable at a place
    name: str


class TurnStrip(QWidget):
    """A bar for each turn, or for each few where they are many. Click or drag to go to one."""

    chosen = Signal(int)  # a place

    def __init__(self) -> None:
        super().__init__()
        self.turns: TurnOutcomes | None = None
        self.place = 0
        self.setFont(mono_font(0.8))
        self.setMinimumHeight(self.fontMetrics().height() + _MARKER_PIXELS + 12)
        self.setMaximumHeight(self.fontMetrics().height() + _MARKER_PIXELS + 44)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAccessibleName("The verdict of each turn")

    def show_turns(self, turns: TurnOutcomes | None, place: int = 0) -> None:
        self.turns = turns
        self.place = place
        self.update()

    def x_of(self, place: float) -> float:
        """The left edge of a place."""
        count = len(self.turns.counts) if self.turns else 1
        return place * min(self.width() / count, _WIDEST_BAR_PIXELS)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.turns:
            with QPainter(self) as painter:
                bottom = self.height() - self.fontMetrics().height() - 1
                self._paint_bars(painter, self.turns, bottom)
                self._paint_labels(painter, self.turns, bottom)
                self._paint_marker(painter, bottom)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.turns and event.buttons() & Qt.MouseButton.LeftButton:
            self.chosen.emit(self._place_at(self.turns, event.position().x()))

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and self.turns:
            place = self._place_at(self.turns, event.x())
            looks = [str(outcome_look(each)) for each in np.flatnonzero(self.turns.counts[place]).tolist()]
            tip = f"{self.turns.name} = {self.turns.label(place)}: {', '.join(looks) or 'no work here'}"
            QToolTip.showText(event.globalPos(), plain_tip(tip), self)
            return True
        return super().event(event)

    def _place_at(self, turns: TurnOutcomes, x: float) -> int:
        return min(max(int(x / self.x_of(1)), 0), len(turns.counts) - 1)

    def _paint_bars(self, painter: QPainter, turns: TurnOutcomes, bottom: int) -> None:
        per_bar = int(np.ceil(_LEAST_BAR_PIXELS / self.x_of(1)))
        starts = np.arange(0, len(turns.counts), per_bar)
        for start, counts in zip(
            starts.tolist(), np.add.reduceat(turns.counts, starts).tolist(), strict=True
        ):
            left, right = (
                round(self.x_of(min(each, len(turns.counts)))) for each in (start, start + per_bar)
            )
            bar = QRectF(left, _MARKER_PIXELS, max(right - left - 1, 1), bottom - _MARKER_PIXELS)
            painter.fillRect(bar, colours().raised)
            total = sum(counts)
            for outcome in np.flatnonzero(counts).tolist():
                # However few they are among the rest, they show.
                height = max((bottom - _MARKER_PIXELS) * counts[outcome] / total, 2)
                top = max(bar.bottom() - height, _MARKER_PIXELS)
                painter.fillRect(QRectF(bar.left(), top, bar.width(), height), outcome_look(outcome).colour)
                bar.setBottom(top)
            if total and bar.width() >= 14 and max(counts) == total:
                painter.setPen(colours().panel)
                box = QRectF(left, _MARKER_PIXELS, bar.width(), bottom - _MARKER_PIXELS)
                painter.drawText(box, Qt.AlignmentFlag.AlignCenter, outcome_look(counts.index(total)).shape)

    def _paint_labels(self, painter: QPainter, turns: TurnOutcomes, bottom: int) -> None:
        metrics, count = self.fontMetrics(), len(turns.counts)
        room = metrics.horizontalAdvance(turns.label(count - 1)) * 2 + 10
        spacings = (factor * 10**power for power in range(7) for factor in (1, 2, 5))
        spacing = next(each for each in spacings if self.x_of(each) >= room or each >= count)
        painter.setPen(colours().muted)
        for place in range(0, count, spacing):
            label = turns.label(place)
            left = max(self.x_of(place + 0.5) - metrics.horizontalAdvance(label) / 2, 0)
            if left + metrics.horizontalAdvance(label) <= self.width():
                painter.drawText(QPointF(left, bottom + metrics.ascent() + 1), label)

    def _paint_marker(self, painter: QPainter, bottom: int) -> None:
        x, size = self.x_of(self.place + 0.5), _MARKER_PIXELS
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colours().text)
        painter.drawPolygon([QPointF(x - size, 0), QPointF(x + size, 0), QPointF(x, size + 1)])
        if self.x_of(1) < 14:
            painter.drawRect(QRectF(x - 1, size, 2, bottom - size + 1))
