"""The whole run in a strip, with a box around what the timeline shows."""

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPixmap, QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from preddbg.analysis.timeline.axis import View
from preddbg.analysis.timeline.timeline import Timeline
from preddbg.ui.panels.levels.drawing import draw_bars
from preddbg.ui.panels.levels.view import TimelineView
from preddbg.ui.theme import colours

_HANDLE_PIXELS = 4  # also the margin, so that a handle at either end can be taken
_LEAST_BOX_PIXELS = 10
_BAR_PIXELS = 2


class Overview(QWidget):
    """Drag the box to pan and a handle to zoom. A double click shows it all."""

    def __init__(self, view: TimelineView) -> None:
        super().__init__()
        self._view = view
        self._picture: QPixmap | None = None  # of the bars
        self._grip: tuple[int, float] | None = None  # as `_part_at`, and how far into the span it was taken
        self.setMouseTracking(True)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setToolTip(
            "The whole run. Drag the box to pan, or a handle to zoom. Double-click to show it all."
        )
        view.span_changed.connect(self.update)

    def sizeHint(self) -> QSize:
        return QSize(60, self.fontMetrics().height() + 5)

    def redraw(self) -> None:
        self._picture = None
        self.update()

    def box(self) -> QRectF:
        left, right = (self._x(position) for position in self._view.span)
        spare = max(_LEAST_BOX_PIXELS - (right - left), 0) / 2
        return QRectF(left - spare, 0.5, right - left + 2 * spare, self.height() - 1)

    def paintEvent(self, event: QPaintEvent) -> None:
        if (timeline := self._view.timeline) is None:
            return
        c, box = colours(), self.box()
        veil = QColor(c.panel)
        veil.setAlphaF(0.6)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._bars(timeline, painter.deviceTransform().m11()))
            painter.fillRect(QRectF(0, 0, box.left(), self.height()), veil)
            painter.fillRect(QRectF(box.right(), 0, self.width(), self.height()), veil)
            painter.fillRect(QRectF(round(self._x(self._view.spot.position)), 0, 1, self.height()), c.text)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(c.link)
            painter.drawRoundedRect(box, 3, 3)
            painter.setBrush(c.link)
            for x in (box.left(), box.right()):
                painter.drawRoundedRect(QRectF(x - 1, box.height() / 4, 2, box.height() / 2 + 1), 1, 1)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.redraw()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        x, (low, high) = event.position().x(), self._view.span
        part = self._part_at(x)
        if part == 0 and not self.box().left() <= x <= self.box().right():
            self._view.pan(self._position(x) - (low + high) / 2)
        self._grip = part, self._position(x) - self._view.span[part > 0]

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        x, (low, high) = event.position().x(), self._view.span
        if self._grip is None:
            self.setCursor(
                Qt.CursorShape.SizeHorCursor if self._part_at(x) else Qt.CursorShape.OpenHandCursor
            )
            return
        part, offset = self._grip
        position = self._position(x) - offset
        if part < 0:
            self._view.show_span(min(max(position, 0), high - 1), high)
        elif part > 0:
            self._view.show_span(low, max(min(position, self._whole().high), low + 1))
        else:
            self._view.pan(position - low)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._grip = None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._view.fit()

    def _whole(self) -> View:
        timeline = self._view.timeline
        return View(0, timeline.axis.length if timeline else 1, max(self.width() - 2 * _HANDLE_PIXELS, 1))

    def _x(self, position: float) -> float:
        return self._whole().x(position) + _HANDLE_PIXELS

    def _position(self, x: float) -> float:
        return self._whole().position(x - _HANDLE_PIXELS)

    def _part_at(self, x: float) -> int:
        """-1 on the left handle, 1 on the right one, and else 0."""
        box = self.box()
        inside = min(_HANDLE_PIXELS, box.width() / 5)
        if -_HANDLE_PIXELS <= x - box.left() <= inside:
            return -1
        return int(-inside <= x - box.right() <= _HANDLE_PIXELS)

    def _bars(self, timeline: Timeline, scale: float) -> QPixmap:
        if self._picture is None or self._picture.devicePixelRatio() != scale:
            whole, c = self._whole(), colours()
            self._picture = QPixmap(self.size() * scale)
            self._picture.setDevicePixelRatio(scale)
            self._picture.fill(c.panel)
            strip = QRectF(_HANDLE_PIXELS, 0, whole.width_pixels, self.height())
            with QPainter(self._picture) as painter:
                painter.fillRect(strip, c.raised)
                draw_bars(
                    painter, strip.adjusted(0, 3, 0, -2), timeline.work.bars(whole, _BAR_PIXELS), _BAR_PIXELS
                )
                for frame in timeline.frames.boxes(whole)[1:]:
                    painter.fillRect(QRectF(round(strip.left() + frame.left), 0, 1, strip.height()), c.muted)
        return self._picture
