"""The timeline's widget: zoom, pan, hover and click."""

from math import ceil

from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPaintEngine,
    QPainter,
    QPaintEvent,
    QPixmap,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QToolTip, QWidget

from preddbg.analysis.timeline.axis import kept_inside
from preddbg.analysis.timeline.labels import text_of
from preddbg.analysis.timeline.lanes import Kind
from preddbg.analysis.timeline.link import End, link_at
from preddbg.analysis.timeline.timeline import Timeline
from preddbg.ui.linked_text import plain_tip
from preddbg.ui.panels.levels.cursor import Spot, draw_cursor, place_link
from preddbg.ui.panels.levels.drawing import draw_lanes
from preddbg.ui.panels.levels.hits import Hit, hit_at
from preddbg.ui.panels.levels.rows import Rows
from preddbg.ui.session import Session
from preddbg.ui.theme import colours

_Key = Qt.Key
_ZOOMS: dict[int, float] = {_Key.Key_W: 0.5, _Key.Key_S: 2, _Key.Key_Plus: 0.5, _Key.Key_Minus: 2}
_PANS: dict[int, float] = {_Key.Key_A: -0.2, _Key.Key_D: 0.2, _Key.Key_Left: -0.2, _Key.Key_Right: 0.2}


class TimelineView(QWidget):
    """Shows a Timeline. `span` is the stretch of its axis that is in view."""

    span_changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.timeline: Timeline | None = None
        self.span = (0.0, 1.0)
        self.spot = Spot(0, "", ())
        self._shows_all = True
        self._rows: Rows | None = None
        self._pixels: QPixmap | None = None  # the lanes, which a moving cursor need not draw again
        self._labels: list[QRectF] = []
        self._press: tuple[QPointF, float] | None = None  # where, and the span's start then
        self._is_dragging = False
        self._clicked: Hit | None = None
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        session.badge_lit.connect(self.update)

    @property
    def rows(self) -> Rows:
        assert self.timeline is not None
        self._rows = self._rows or Rows(self.timeline, QRectF(self.rect()), *self.span)
        return self._rows

    def show_timeline(self, timeline: Timeline | None) -> None:
        """The zoom is kept, as over a what-if."""
        self.timeline, self._clicked = timeline, None
        self.spot = Spot(0, "", ())
        if self._shows_all:
            self.fit()
        else:
            self.show_span(*self.span)
        self.redraw()

    def redraw(self) -> None:
        self._rows = self._pixels = None
        self.update()

    def forget_zoom(self) -> None:
        self._shows_all = True

    def show_span(self, low: float, high: float) -> None:
        if self.timeline is not None:
            self.span = low, high = kept_inside(self.timeline.axis, low, high)
            self._shows_all = high - low >= self.timeline.axis.length
            self.redraw()
            self.span_changed.emit()

    def show_steps(self, steps: range) -> None:
        if self.timeline is not None:
            low, high = self.timeline.axis.start(steps.start), self.timeline.axis.start(steps.stop)
            self.show_span(low - (high - low) / 50, high + (high - low) / 50)

    def fit(self) -> None:
        self.show_span(0, self.timeline.axis.length if self.timeline else 1)

    def zoom(self, factor: float, about: float | None = None) -> None:
        """Show more or less, about a position or else the cursor."""
        low, high = self.span
        if about is None:
            about = self.spot.position if low <= self.spot.position <= high else (low + high) / 2
        self.show_span(about - (about - low) * factor, about + (high - about) * factor)

    def pan(self, distance: float) -> None:
        self.show_span(self.span[0] + distance, self.span[1] + distance)

    def show_cursor(self) -> None:
        if self.timeline is None:
            return
        session, (low, high) = self._session, self.span
        work = session.debugger.work_index
        title = f"Step {session.cursor}" if work is None else session.names.work(work).words.capitalize()
        position = self.timeline.axis.middle(*session.debugger.cursor)
        self.spot = Spot(position, title, link_at(session.analysis, session.cursor, work))
        if not low <= position <= high:
            self.pan(position - (low + high) / 2)
        self.update()

    def point_of(self, step: int, kind: Kind) -> QPoint:
        """The middle of a step, on the first lane of a kind."""
        rows = self.rows
        y = (rows.band(kind) or rows.frame).center().y()
        return QPointF(rows.x(rows.timeline.axis.middle(step)), y).toPoint()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self.timeline is not None and painter.paintEngine().type() is QPaintEngine.Type.Raster:
                painter.drawPixmap(0, 0, self._lanes_at(painter.deviceTransform().m11()))
            else:
                painter.fillRect(self.rect(), colours().panel)
                self._labels = draw_lanes(painter, self.rows) if self.timeline else []
            if self.timeline is not None:
                draw_cursor(painter, self.rows, self.spot, labels=self._labels, lit=self._session.lit_badge)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.redraw()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = event.key()
        if key in _ZOOMS:
            self.zoom(_ZOOMS[key])
        elif key in _PANS:
            self.pan(_PANS[key] * (self.span[1] - self.span[0]))
        elif key == _Key.Key_F:
            self.fit()
        elif key in (_Key.Key_Comma, _Key.Key_Period):
            self._session.say(self._session.debugger.step_draw(key == _Key.Key_Comma).reason)
        else:
            event.ignore()

    def wheelEvent(self, event: QWheelEvent) -> None:
        sideways, upward = event.angleDelta().x() / 120, event.angleDelta().y() / 120
        if abs(sideways) > abs(upward) or event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.pan(-(sideways + upward) * (self.span[1] - self.span[0]) / 10)
        elif self.timeline is not None:
            self.zoom(
                0.7**upward, self.rows.view.position(max(event.position().x() - self.rows.frame.left(), 0))
            )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._press, self._is_dragging = (event.position(), self.span[0]), False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.timeline is None:
            return
        if self._press is None:
            end = self._end_at(event.position())
            self._session.light_badge(end.badge if end else 0)
            self.setCursor(Qt.CursorShape.PointingHandCursor if end else Qt.CursorShape.ArrowCursor)
            return
        start, low = self._press
        distance = event.position().x() - start.x()
        self._is_dragging |= abs(distance) >= QApplication.startDragDistance()
        if self._is_dragging:
            self.pan(low - distance / self.rows.view.scale - self.span[0])

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        is_click = self._press is not None and not self._is_dragging
        self._press = None
        if is_click and event.button() is Qt.MouseButton.LeftButton and self.timeline is not None:
            self._click(event.position())

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """The first click may have changed the view, so its hit is the one that counts."""
        if self.timeline is None or event.button() is not Qt.MouseButton.LeftButton:
            return
        hit = self._clicked or hit_at(self.rows, event.position())
        if hit and len(hit.steps) > 1:
            self.show_steps(hit.steps)
        elif hit:
            self.zoom(0.25, self.timeline.axis.middle(hit.step))

    def leaveEvent(self, event: QEvent) -> None:
        self._session.light_badge(0)

    def event(self, event: QEvent) -> bool:
        if not isinstance(event, QHelpEvent) or self.timeline is None:
            return super().event(event)
        end, hit = self._end_at(QPointF(event.pos())), hit_at(self.rows, QPointF(event.pos()))
        lines = hit.lines if hit else ()
        if end:
            lines = (text_of(end.caption[0]) if end.caption else self.spot.title, "Click to go there")
        QToolTip.showText(event.globalPos(), plain_tip(*lines) if lines else "", self)
        return True

    def _lanes_at(self, scale: float) -> QPixmap:
        if self._pixels is None or self._pixels.devicePixelRatio() != scale:
            self._pixels = QPixmap(ceil(self.width() * scale), ceil(self.height() * scale))
            self._pixels.setDevicePixelRatio(scale)
            self._pixels.fill(colours().panel)
            with QPainter(self._pixels) as painter:
                self._labels = draw_lanes(painter, self.rows)
        return self._pixels

    def _end_at(self, point: QPointF) -> End | None:
        return next(
            (each.end for each in place_link(self.rows, self.spot) if each.extent.contains(point)), None
        )

    def _click(self, point: QPointF) -> None:
        end = self._end_at(point)
        hit = self._clicked = Hit(end.step, (), work=end.work) if end else hit_at(self.rows, point)
        if hit is None:
            return
        if hit.is_ruler:
            self.show_steps(hit.steps)
        elif hit.work is not None:
            self._session.debugger.go_to_draw(hit.work + 1)
        else:
            self._session.debugger.go_to_step(hit.step)
        if end:
            self.show_cursor()  # it may have been there already, and out of view
