"""The panel: the picture in a scrolling view, and the choice of what it shows."""

from functools import partial

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QHelpEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QMenu, QToolButton, QToolTip, QVBoxLayout

from preddbg.analysis.slots.cells import CellView, PairView
from preddbg.analysis.slots.focus import Focus, Subject, Tie, focus_at, focus_of, subjects_near, with_link
from preddbg.analysis.slots.view import SlotView, draw_shares, slot_view, subject_name
from preddbg.trace.counters import DumpKind
from preddbg.ui.linked_text import plain_tip
from preddbg.ui.panels.db_memory.picture import SlotPicture, Spot
from preddbg.ui.panels.db_memory.popups import Popup, SamplesPopup, WriterPopup, writers_of
from preddbg.ui.panels.panel import Panel
from preddbg.ui.session import Session
from preddbg.ui.theme import colours, ui_font

_MAX_OFFERED = 24
_NOTHING = "No query slot or predicate word is used here."
_SIDEWAYS = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}
_UP_DOWN = {Qt.Key.Key_Up: -1, Qt.Key.Key_Down: 1}


class PictureView(QAbstractScrollArea):
    activated = Signal(object)  # a Spot

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._view: SlotView | None = None
        self._current = 0  # the spot that has the keyboard
        self._by_keys = False
        self.picture: SlotPicture | None = None
        self.picker = QToolButton(self.viewport())
        self.picker.setFont(ui_font(0.9))
        self.setFrameShape(QAbstractScrollArea.Shape.NoFrame)
        self.viewport().setMouseTracking(True)
        self.verticalScrollBar().setSingleStep(self.fontMetrics().height())

    def show_view(self, view: SlotView | None) -> None:
        if view != self._view:
            self._view = view
            self.lay_out()

    def lay_out(self) -> None:
        """Room is always left for the scroll bar, so that its coming and going moves nothing."""
        bar = self.verticalScrollBar()
        width, height = self.width() - bar.sizeHint().width() + 6, self.height()
        self.picker.adjustSize()
        self.picker.move(width - self.picker.width() - 6, 1 - bar.value())
        view, room = self._view, self.picker.width()
        self.picture = SlotPicture(view, width, fit_height=height, title_room=room) if view else None
        bar.setRange(0, max(self.picture.height - height, 0) if self.picture else 0)
        bar.setPageStep(height)
        self.viewport().update()

    def on_screen(self, rect: QRectF) -> QRectF:
        """A rectangle of the picture, in the viewport."""
        return rect.translated(0, -self.verticalScrollBar().value())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.lay_out()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self.picker.move(self.picker.x(), 1 - self.verticalScrollBar().value())
        self.viewport().update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            if self.picture is None:
                painter.setPen(colours().muted)
                painter.drawText(self.viewport().rect(), Qt.AlignmentFlag.AlignCenter, _NOTHING)
                return
            top = self.verticalScrollBar().value()
            painter.translate(0, -top)
            self.picture.paint(painter, QRectF(event.rect()).translated(0, top))
            if self._by_keys and self.hasFocus() and self._current < len(self.picture.spots):
                painter.setPen(colours().link)
                painter.drawRect(self.picture.spots[self._current].rect.adjusted(-1, -1, 0, 0))

    def viewportEvent(self, event: QEvent) -> bool:
        if not isinstance(event, QHelpEvent) or event.type() != QEvent.Type.ToolTip or not self.picture:
            return super().viewportEvent(event)
        spot = self.picture.spot_at(self._in_picture(QPointF(event.pos())))
        QToolTip.showText(event.globalPos(), self._tip(self.picture.view, spot) if spot else "", self)
        return True

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = self._in_picture(event.position())
        live = self.picture and (self.picture.spot_at(point) or self.picture.link_at(point))
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor if live else Qt.CursorShape.ArrowCursor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point, self._by_keys = self._in_picture(event.position()), False
        if self.picture is None or event.button() != Qt.MouseButton.LeftButton:
            return
        if link := self.picture.link_at(point):
            self._session.follow(link)
        elif spot := self.picture.spot_at(point):
            self.activated.emit(spot)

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
        rect, bar = spots[self._current].rect, self.verticalScrollBar()
        bar.setValue(round(min(max(bar.value(), rect.bottom() + 4 - self.height()), rect.top() - 4)))
        self.viewport().update()

    def _in_picture(self, point: QPointF) -> QPointF:
        return point + QPointF(0, self.verticalScrollBar().value())

    def _tip(self, view: SlotView, spot: Spot) -> str:
        target = spot.target
        if isinstance(target, CellView):
            return plain_tip(*(reason.text for reason in writers_of(self._session, view, target)[:4]))
        if isinstance(target, int):
            return plain_tip(subject_name(self._session.analysis, with_link(view.focus, target).subject))
        editable = target.enabled and view.focus.subject.kind is DumpKind.OCCLUSION
        return plain_tip(f"Click to try another count for {target.name}") if editable else ""


class DbMemoryPanel(Panel):
    own_keys = (("Move between cells", "Left, Right, Up, Down"), ("Who wrote this cell, or edit it", "Enter"))

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.view: SlotView | None = None
        self.popup: Popup | None = None
        self._pinned: Focus | None = None
        self._picked: Focus | None = None  # a chain, with the link that the user chose
        self.area = PictureView(session)
        self.area.activated.connect(self._activate)
        self.menu = QMenu(self)
        self.area.picker.clicked.connect(self._offer)
        self.setFocusProxy(self.area)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.area)
        session.slot_requested.connect(self._pin_step)
        session.opened.connect(self._forget)
        self._forget()

    def theme_changed(self) -> None:
        self.area.lay_out()

    def cursor_moved(self) -> None:
        step = self.session.cursor
        focus = self._pinned or focus_at(self.session.analysis, step, self.session.debugger.work_index)
        if focus and self._picked and self._picked.sources == focus.sources:
            focus = self._picked
        self.view = slot_view(self.session.analysis, focus, step) if focus else None
        self.area.show_view(self.view)

    def pin(self, subject: Subject | None) -> None:
        """Stay on a slot, or with None follow the cursor."""
        self._stay_on(Focus(subject, Tie.PICKED) if subject else None)

    def _pin_step(self, step: int) -> None:
        self.reveal()
        self._stay_on(focus_of(self.session.analysis, step))

    def _stay_on(self, focus: Focus | None) -> None:
        self._pinned = focus
        self._picked = None
        self._name_picker()
        self.cursor_moved()

    def drop_trace(self) -> None:
        if self._pinned:  # its steps may be others in the new run
            self._pinned = Focus(self._pinned.subject, Tie.PICKED)

    def _forget(self) -> None:
        self._pinned = self._picked = None
        self._name_picker()

    def _name_picker(self) -> None:
        self.area.picker.setText("Stays here ▾" if self._pinned else "Follows cursor ▾")
        self.area.lay_out()

    def _offer(self) -> None:
        picker = self.area.picker
        shown = [self.view.focus.subject] if self.view else []
        subjects = {*shown, *subjects_near(self.session.analysis, self.session.cursor, _MAX_OFFERED)}
        self.menu.clear()
        for subject in [None, *sorted(subjects, key=lambda each: (each.location, each.size_dwords))]:
            name = str(subject_name(self.session.analysis, subject)) if subject else "Follow the cursor"
            action = self.menu.addAction(name.replace("&", "&&"), partial(self.pin, subject))
            action.setCheckable(True)
            action.setChecked(subject == (self._pinned and self._pinned.subject))
            if subject is None:
                self.menu.addSeparator()
        self.menu.popup(picker.mapToGlobal(picker.rect().bottomLeft()))

    def _activate(self, spot: Spot) -> None:
        view, target = self.view, spot.target
        assert view is not None
        if isinstance(target, int):
            self._picked = with_link(view.focus, target)
            self.cursor_moved()
        elif isinstance(target, CellView):
            self._open(WriterPopup(self.session, self, view, target), spot)
        else:
            self._edit(view, target, spot)

    def _edit(self, view: SlotView, pair: PairView, spot: Spot) -> None:
        if view.focus.subject.kind is not DumpKind.OCCLUSION:
            self.session.say("Stream-out counts are typed in the Predication panel")
        elif not pair.enabled:
            self.session.say(f"{pair.name} is disabled, so it counts nothing")
        elif shares := draw_shares(self.session.trace, view, self.session.cursor):
            self._open(SamplesPopup(self.session, self, pair.lane, shares), spot)
        else:
            self.session.say("No counted draw lies between a begin and an end of this slot")

    def _open(self, popup: Popup, spot: Spot) -> None:
        if self.popup and not self.session.is_busy:  # a run under way still reports to its field
            self.popup.deleteLater()
        self.popup = popup
        popup.open_at(self.area.viewport().mapToGlobal(self.area.on_screen(spot.rect).bottomLeft().toPoint()))
