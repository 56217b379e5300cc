"""The graphics item that draws the lanes. Its cost follows the pixels on screen, not the steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QImage, QPainter, QPen, QPixmap

from preddbg.trace.verdicts import Verdict
from preddbg.ui.panels.levels.lanes import DRAWS, IB2, LANE_NAMES, RING, Lane
from preddbg.ui.theme import colours, ui_font

_PIXELS_PER_SPAN = 12  # with less room than this, a lane is drawn as a strip of coloured pixels
_GLYPH_PIXELS = 8
_CENTRED = Qt.AlignmentFlag.AlignCenter
_LEFT = Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignLeft


@dataclass(frozen=True, slots=True)
class Mark:
    """A glyph or a remark on a lane."""

    position: float  # in steps
    lane: int
    text: str
    colour: QColor
    tip: str = ""
    is_remark: bool = False  # its text starts at the position; any other mark is centred on it


class Timeline(pg.GraphicsObject):  # type: ignore[misc]
    """One unit of x is a step, and one unit of y a lane."""

    def __init__(self) -> None:
        super().__init__()
        self.lanes: Sequence[Lane] = ()
        self.marks: Sequence[Mark] = ()
        self._pixels = QPixmap()
        self._drawn_for: tuple[QRectF, QRectF, float] | None = None

    def show_lanes(self, lanes: Sequence[Lane], marks: Sequence[Mark]) -> None:
        self.lanes, self.marks, self._drawn_for = lanes, marks, None
        self.update()

    def boundingRect(self) -> QRectF:
        return QRectF(self.viewRect() or QRectF())

    def viewTransformChanged(self) -> None:
        self.prepareGeometryChange()
        super().viewTransformChanged()

    def paint(self, painter: QPainter, *_: object) -> None:
        view = self.boundingRect()
        frame = self.mapRectToScene(view)
        if frame.width() < 1 or not self.lanes:
            return
        painter.setTransform(self.sceneTransform().inverted()[0], True)
        # A moving cursor repaints the item, so its pixels are kept.
        scale = painter.deviceTransform().m11()
        if self._drawn_for != (view, frame, scale):
            self._drawn_for = view, frame, scale
            self._pixels = QPixmap(ceil(frame.right() * scale), ceil(frame.bottom() * scale))
            self._pixels.setDevicePixelRatio(scale)
            self._pixels.fill(colours().panel)
            with QPainter(self._pixels) as onto_pixels:
                Drawing(onto_pixels, view, frame).draw(self.lanes, self.marks)
        painter.drawPixmap(0, 0, self._pixels)


class Drawing:
    """The steps of `view` in the pixels of `frame`, on any painter."""

    def __init__(self, painter: QPainter, view: QRectF, frame: QRectF) -> None:
        self._painter, self._frame = painter, frame
        self._low, self._high = view.left(), view.right()
        self._scale = frame.width() / view.width()
        self._lane_height = frame.height() / len(LANE_NAMES)
        self._metrics = QFontMetricsF(ui_font(0.92))

    def draw(self, lanes: Sequence[Lane], marks: Sequence[Mark]) -> None:
        painter = self._painter
        for number, lane in enumerate(lanes):
            band = self._band(number)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
            painter.setPen(colours().raised)
            painter.drawLine(QLineF(band.bottomLeft(), band.bottomRight()).translated(0, 2))
            shown = lane.within(self._low, self._high)
            if len(shown) * _PIXELS_PER_SPAN > band.width():
                self._strip(lane, band)
                continue
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(ui_font(1.05, bold=True) if number == DRAWS else ui_font(0.92))
            if number == DRAWS:
                self._glyphs(lane, shown, band)
                continue
            for index in shown:
                self._bar(lane, index, band, hangs=number == IB2)
        self._marks(marks, lanes[RING])

    def _x(self, position: float) -> float:
        return self._frame.left() + (position - self._low) * self._scale

    def _band(self, lane: int) -> QRectF:
        top = round(self._frame.top() + lane * self._lane_height) + 2.5
        return QRectF(self._frame.left(), top, self._frame.width(), round(self._lane_height) - 5)

    def _strip(self, lane: Lane, band: QRectF) -> None:
        width = int(band.width())
        edges = np.linspace(self._low, self._high, width + 1)
        lefts, rights = np.floor(edges[:-1]).astype(np.int64), np.ceil(edges[1:]).astype(np.int64)
        touched = [
            np.searchsorted(starts, rights) > np.searchsorted(ends, lefts, "right")
            for _, starts, ends in lane.by_kind
        ]
        # The kinds that share a pixel share its height, so that none hides another.
        height, total, below = 12, np.maximum(np.sum(touched, axis=0), 1), np.zeros(width, np.int64)
        owner = np.arange(height)[:, None] * total // height
        pixels = np.zeros((height, width), np.uint32)
        for (kind, _, _), mask in zip(lane.by_kind, touched, strict=True):
            pixels[(owner == below) & mask] = colours().tint(lane.looks[kind].colour, 0.8).rgba()
            below += mask
        image = QImage(pixels.data, width, height, QImage.Format.Format_ARGB32)
        self._painter.drawImage(band, image.copy())

    def _bar(self, lane: Lane, index: int, band: QRectF, *, hangs: bool) -> None:
        painter, colour = self._painter, lane.looks[lane.kinds[index]].colour
        left = max(self._x(float(lane.starts[index])), band.left() - 5)
        right = min(self._x(float(lane.ends[index])), band.right() + 5)
        box = QRectF(round(left) + 0.5, band.top(), max(round(right) - round(left) - 2, 2), band.height())
        painter.setPen(QPen(colours().tint(colour, 0.8), 1))
        painter.setBrush(colours().tint(colour, 0.24))
        painter.drawRoundedRect(box, 3, 3)
        if hangs:
            painter.drawLines([QLineF(x, box.top() - 5, x, box.top() + 3) for x in (box.left(), box.right())])
        room = box.intersected(band)
        if room.width() > 12:
            painter.setPen(colours().text)
            label = lane.label(index)
            fitted = self._metrics.elidedText(label, Qt.TextElideMode.ElideRight, room.width() - 7)
            if fitted == label or len(fitted) > 5:
                painter.drawText(room.adjusted(5, 0, 0, 0), _LEFT, fitted)
            else:
                brief = lane.looks[lane.kinds[index]].shape or "call" * label.endswith("call")
                if self._metrics.horizontalAdvance(brief) < room.width():
                    painter.drawText(room, _CENTRED, brief)

    def _glyphs(self, lane: Lane, shown: range, band: QRectF) -> None:
        """Work with no room for its shape gets a tick: a short one if it is drawn, and else a tall one."""
        steps = lane.starts[shown.start : shown.stop]
        # The elements of a multi-draw share their step.
        first, past = (np.searchsorted(lane.starts, steps, side) for side in ("left", "right"))
        positions = steps + (np.array(shown) - first + 0.5) / (past - first)
        gaps = np.diff(positions, prepend=-np.inf, append=np.inf) * self._scale
        for index, position, room in zip(shown, positions, np.minimum(gaps[:-1], gaps[1:]), strict=True):
            look, x = lane.looks[lane.kinds[index]], self._x(float(position))
            if room >= _GLYPH_PIXELS:
                self._painter.setPen(look.colour)
                self._painter.drawText(
                    QRectF(x - 12, band.top() - 2, 24, band.height() + 4), _CENTRED, look.shape
                )
            else:
                inset = band.height() / 4 if lane.kinds[index] == Verdict.DRAWN else 0
                tick = QRectF(round(x) - 1, band.top() + inset, 2, band.height() - 2 * inset)
                self._painter.fillRect(tick, look.colour)

    def _marks(self, marks: Sequence[Mark], ring: Lane) -> None:
        painter, free_from = self._painter, [-1e9] * len(LANE_NAMES)
        painter.setFont(ui_font(0.92))
        for mark in marks:
            x, band = self._x(mark.position), self._band(mark.lane)
            if not band.left() - 1 <= x <= band.right() + 1:
                continue
            painter.setPen(mark.colour)
            if mark.is_remark:
                self._remark(mark, x, band, ring)
            elif x >= free_from[mark.lane]:
                self._tag(mark, x, band)
                free_from[mark.lane] = x + 3

    def _remark(self, mark: Mark, x: float, band: QRectF, ring: Lane) -> None:
        """Write in the room before the ring's next span."""
        following = int(np.searchsorted(ring.starts, np.int64(mark.position)))
        right = self._x(float(ring.starts[following])) if following < len(ring.starts) else band.right()
        room = QRectF(x + 4, band.top(), min(right, band.right()) - x - 8, band.height())
        fitted = self._metrics.elidedText(mark.text, Qt.TextElideMode.ElideRight, room.width())
        self._painter.drawText(room, _LEFT, fitted)

    def _tag(self, mark: Mark, x: float, band: QRectF) -> None:
        painter = self._painter
        if not mark.text:
            painter.fillRect(QRectF(x - 6, band.bottom(), 12, 2.5), mark.colour)
            return
        width = self._metrics.horizontalAdvance(mark.text) + (10 if len(mark.text) > 1 else 2)
        left = min(max(x - width / 2, band.left() + 1), band.right() - width - 1)
        box = QRectF(left, band.top() + 1, width, band.height() - 2)
        if len(mark.text) > 1:
            painter.drawLine(QLineF(x, self._frame.top(), x, box.top()))
            painter.setBrush(colours().panel)
            painter.drawRoundedRect(box, 3, 3)
        painter.drawText(box, _CENTRED, mark.text)
