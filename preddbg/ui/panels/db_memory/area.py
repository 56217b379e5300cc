"""The widget that shows a slot's picture and its heat map: scrolling, hovering, clicks and keys."""

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QToolButton, QToolTip

from preddbg.analysis.naming.text import Link, Target
from preddbg.analysis.slots.cells import CellView
from preddbg.analysis.slots.focus import with_link
from preddbg.analysis.slots.heat import Compared, HeatColumn, cell_words
from preddbg.analysis.slots.uses import uses_of
from preddbg.analysis.slots.view import SlotView, subject_name
from preddbg.analysis.slots.words import word_page
from preddbg.plain_text import counted
from preddbg.trace.counters import DumpKind
from preddbg.ui.linked_text import plain_tip
from preddbg.ui.panels.db_memory.heat_scroller import HeatScroller
from preddbg.ui.panels.db_memory.picture import SlotPicture
from preddbg.ui.panels.db_memory.popups import writers_of
from preddbg.ui.session import Session
from preddbg.ui.theme import colours

_NOTHING = "No query slot or predicate word is used here."
_SIDEWAYS = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}
_UP_DOWN = {Qt.Key.Key_Up: -1, Qt.Key.Key_Down: 1}
_LEAST_ROWS_PIXELS = 56  # with less room for the rows, the headings scroll too
_WHEEL_UNITS_A_COLUMN = 15


class PictureView(QAbstractScrollArea):
    """The table's rows scroll between a fixed head and foot."""

    activated = Signal(object)  # a Spot
    compare_requested = Signal(int)  # an index in Uses

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._view: SlotView | None = None
        self._compared: Compared | None = None
        self._current = 0  # the spot that has the keyboard
        self._by_keys = False
        self.lit_lane: int | None = None  # the DB under the mouse
        self.picture: SlotPicture | None = None
        self.heat = HeatScroller(session, self)
        self.heat.changed.connect(self.viewport().update)
        self.picker = QToolButton(self.viewport())
        self.setFrameShape(QAbstractScrollArea.Shape.NoFrame)
        self.viewport().setMouseTracking(True)

    def show_view(self, view: SlotView | None, compared: Compared | None = None) -> None:
        if (view, compared) != (self._view, self._compared) or self.heat.is_dropped:
            self._view = view
            self._compared = compared
            self.lay_out()

    def lay_out(self) -> None:
        """Room is always left for the scroll bar, so that its coming and going moves nothing."""
        bar, view = self.verticalScrollBar(), self._view
        width, height = self.width() - bar.sizeHint().width() + 6, self.height()
        self.picker.adjustSize()
        self.picture = None
        if view:
            kind = view.focus.subject.kind
            uses = len(uses_of(self._session.analysis, kind)) if kind and view.use is not None else 0
            words = (
                word_page(self._session.analysis, view.read_step) if view.hops and view.read_step else None
            )
            room = self.picker.width()
            self.picture = SlotPicture(
                view,
                width,
                compared=self._compared,
                uses=uses,
                words=words,
                fit_height=height,
                title_room=room,
            )
        is_comparing = self.picture is not None and self.picture.is_comparing
        self.heat.show_beside(self.picture, self._compared if is_comparing else None)
        bar.setRange(0, max(self.picture.height - height, 0) if self.picture else 0)
        bar.setPageStep(height)
        bar.setSingleStep(self.fontMetrics().height())
        self.scrollContentsBy(0, 0)

    def on_screen(self, rect: QRectF) -> QRectF:
        """A rectangle of the picture, in the viewport."""
        shift = next((shift for part, shift in self._parts() if part.contains(rect.center())), None)
        return rect.translated(0, -self.verticalScrollBar().value() if shift is None else shift)

    def shows(self, rect: QRectF) -> bool:
        """Whether a rectangle of the picture is all in view."""
        return any(part.contains(rect) for part, _ in self._parts())

    def scroll_to(self, rect: QRectF) -> None:
        bar, parts = self.verticalScrollBar(), self._parts()
        if not self.shows(rect):
            part = parts[len(parts) // 2][0]
            bar.setValue(
                round(
                    bar.value() + min(rect.top() - 1 - part.top(), max(rect.bottom() + 1 - part.bottom(), 0))
                )
            )

    def _parts(self) -> list[tuple[QRectF, float]]:
        """The parts of the picture that are in view, each with how far down it is moved."""
        bar, width, height = self.verticalScrollBar(), self.width(), self.height()
        top, hidden = bar.value(), bar.maximum()
        rows = self.picture.rows if self.picture else QRectF()
        if not hidden or rows.height() - hidden < _LEAST_ROWS_PIXELS:
            return [(QRectF(0, top, width, height), -top)]
        return [
            (QRectF(0, 0, width, rows.top()), 0),
            (QRectF(0, rows.top() + top, width, rows.height() - hidden), -top),
            (QRectF(0, rows.bottom(), width, height), -hidden),
        ]

    def _in_picture(self, point: QPointF) -> QPointF:
        shifts = (shift for part, shift in self._parts() if part.translated(0, shift).contains(point))
        return point - QPointF(0, next(shifts, 0))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.lay_out()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        right = self.width() - self.verticalScrollBar().sizeHint().width()
        self.picker.move(right - self.picker.width(), 2 + round(self._parts()[0][1]))
        self.viewport().update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            if self.picture is None:
                painter.setPen(colours().muted)
                painter.drawText(self.viewport().rect(), Qt.AlignmentFlag.AlignCenter, _NOTHING)
                return
            for part, shift in self._parts():
                painter.save()
                painter.translate(0, shift)
                painter.setClipRect(part)
                self._paint(
                    painter, self.picture, part.intersected(QRectF(event.rect()).translated(0, -shift))
                )
                painter.restore()

    def _paint(self, painter: QPainter, picture: SlotPicture, visible: QRectF) -> None:
        picture.paint(painter, visible)
        if self.heat.picture:
            self.heat.picture.paint(painter, visible)
        light = QColor(colours().link)
        light.setAlpha(44)
        for rect in self.lit_rects():
            painter.fillRect(rect, light)
        if self._by_keys and self.hasFocus() and self._current < len(picture.spots):
            painter.setPen(colours().link)
            painter.drawRect(picture.spots[self._current].rect.adjusted(-1, -1, 0, 0))

    def lit_rects(self) -> list[QRectF]:
        """The lit DB in the strip, the table and the heat map."""
        if self.picture is None or self.lit_lane is None or self.lit_lane >= len(self.picture.view.pairs):
            return []
        heat = [self.heat.picture.row_rect(self.lit_lane)] if self.heat.picture else []
        return self.picture.lane_rects(self.lit_lane) + heat

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self._light(None)
        if not isinstance(event, QHelpEvent) or event.type() != QEvent.Type.ToolTip:
            return super().viewportEvent(event)
        QToolTip.showText(event.globalPos(), self._tip(self._in_picture(QPointF(event.pos()))), self)
        return True

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = self._in_picture(event.position())
        if self.picture is None:
            return
        if event.buttons() & Qt.MouseButton.LeftButton:
            self.heat.scroll_to_point(point)
        cell = self._heat_cell(point)
        self._light(cell[1] if cell else self.picture.lane_at(point))
        is_live = cell or self.picture.spot_at(point) or self._link(point)
        self.viewport().setCursor(
            Qt.CursorShape.PointingHandCursor if is_live else Qt.CursorShape.ArrowCursor
        )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = self._in_picture(event.position())
        self._by_keys = False
        if self.picture is None or event.button() != Qt.MouseButton.LeftButton:
            return
        cell = self._heat_cell(point)
        if cell and event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.compare_requested.emit(cell[0].index)
        elif cell:
            self.heat.hold_still(cell[0].index)
            self._session.follow(cell[0].slot)
        elif link := self._link(point):
            self._session.follow(link)
        elif spot := self.picture.spot_at(point):
            self.activated.emit(spot)
        else:
            self.heat.scroll_to_point(point)

    def wheelEvent(self, event: QWheelEvent) -> None:
        heat, turn = self.heat.picture, event.angleDelta()
        if heat and not heat.track.isNull() and heat.rect.contains(self._in_picture(event.position())):
            self.heat.scroll_by(-round((turn.x() or turn.y()) / _WHEEL_UNITS_A_COLUMN))
        else:
            super().wheelEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, spots = Qt.Key(event.key()), self.picture.spots if self.picture else []
        enters = key in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space)
        if not spots or not (enters or key in _SIDEWAYS or key in _UP_DOWN):
            super().keyPressEvent(event)
            return
        self._current = min(self._current, len(spots) - 1)
        if enters:
            self.activated.emit(spots[self._current])
            return
        if self._by_keys:
            in_table = self._view and self._view.pairs and not isinstance(spots[self._current].target, int)
            stride = _SIDEWAYS.get(key) or _UP_DOWN[key] * (3 if in_table else 1)
            self._current = max(0, min(self._current + stride, len(spots) - 1))
        self._by_keys = True
        self.scroll_to(spots[self._current].rect)
        self.viewport().update()

    def _light(self, lane: int | None) -> None:
        if lane != self.lit_lane:
            self.lit_lane = lane
            self.viewport().update()

    def _heat_cell(self, point: QPointF) -> tuple[HeatColumn, int] | None:
        return self.heat.picture.cell_at(point) if self.heat.picture else None

    def _link(self, point: QPointF) -> Link | None:
        link = self.picture.link_at(point) if self.picture else None
        return link or (self.heat.picture.ink.canvas.link_at(point) if self.heat.picture else None)

    def _tip(self, point: QPointF) -> str:
        if self.picture is None:
            return ""
        view, spot = self.picture.view, self.picture.spot_at(point)
        kind = view.focus.subject.kind
        if kind and (cell := self._heat_cell(point)):
            return plain_tip(*cell_words(cell[0], kind, cell[1]), "Click to pin it, Shift+click to compare")
        if spot is None:
            link = self._link(point)
            return plain_tip(link.words, "Click to pin it") if link and link.target is Target.SLOT else ""
        target = spot.target
        if isinstance(target, CellView):
            return plain_tip(*(reason.text for reason in writers_of(self._session, view, target)[:4]))
        if isinstance(target, int):
            return plain_tip(subject_name(self._session.analysis, with_link(view.focus, target).subject))
        if not target.enabled or kind is not DumpKind.OCCLUSION:
            return ""
        share = (
            [f"{counted(target.amount, 'sample')}, if the total is shared evenly"] if target.assumed else []
        )
        return plain_tip(*share, f"Click to try another count for {target.name}")
