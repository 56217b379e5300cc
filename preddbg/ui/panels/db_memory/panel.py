"""The panel: the picture in a scrolling view, and the choice of what it shows."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QMenu, QVBoxLayout

from preddbg.analysis.slots.cells import CellView, PairView
from preddbg.analysis.slots.focus import Focus, Subject, Tie, focus_at, focus_of, subjects_near, with_link
from preddbg.analysis.slots.heat import compare
from preddbg.analysis.slots.view import SlotView, draw_shares, neighbour, slot_view, subject_name
from preddbg.trace.counters import DumpKind
from preddbg.ui.panels.db_memory.area import PictureView
from preddbg.ui.panels.db_memory.ink import Spot
from preddbg.ui.panels.db_memory.popups import Popup, SamplesPopup, WriterPopup
from preddbg.ui.panels.panel import Panel
from preddbg.ui.session import Session

_MAX_OFFERED = 24
_NEIGHBOURS = {Qt.Key.Key_P: -1, Qt.Key.Key_N: 1}


class DbMemoryPanel(Panel):
    own_keys = (
        ("Move between cells", "Left, Right, Up, Down"),
        ("Who wrote this cell, or edit it", "Enter"),
        ("Pin the next or the previous query or word", "N, P"),
        ("Compare other queries with this one, or stop", "C"),
        ("Follow the cursor", "F"),
    )

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.view: SlotView | None = None
        self.popup: Popup | None = None
        self._pinned: Focus | None = None
        self._picked: Focus | None = None  # a chain, with the link that the user chose
        self._compared: tuple[DumpKind, int] | None = None  # the use of a slot that the user chose
        self.area = PictureView(session)
        self.area.activated.connect(self._activate)
        self.area.compare_requested.connect(self._compare_with)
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
        view = self.view = slot_view(self.session.analysis, focus, step) if focus else None
        compared = None
        if view and view.use is not None and (kind := view.focus.subject.kind):
            chosen = self._compared[1] if self._compared and self._compared[0] is kind else None
            compared = compare(self.session.analysis, kind, view.use, chosen)
        self.area.show_view(view, compared)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, view = Qt.Key(event.key()), self.view
        if key == Qt.Key.Key_F:
            self.pin(None)
        elif key == Qt.Key.Key_C and view and view.use is not None:
            self._compare_with(view.use)
        elif key in _NEIGHBOURS and view:
            if (step := neighbour(self.session.analysis, view, _NEIGHBOURS[key])) is not None:
                self._pin_step(step)
        else:
            super().keyPressEvent(event)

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

    def _compare_with(self, use: int) -> None:
        """Or, if that use was chosen already, go back to the query that the markers suggest."""
        if self.view and (kind := self.view.focus.subject.kind):
            self._compared = None if self._compared == (kind, use) else (kind, use)
            self.session.say(
                "Other queries are compared with this one" if self._compared else "Comparison ended"
            )
            self.cursor_moved()

    def drop_trace(self) -> None:
        self.area.heat.drop()
        self._compared = None
        if self._pinned:  # its steps may be others in the new run
            self._pinned = Focus(self._pinned.subject, Tie.PICKED)

    def _forget(self) -> None:
        self._pinned = self._picked = self.view = None
        self.area.show_view(None)
        self._name_picker()

    def _name_picker(self) -> None:
        self.area.picker.setText("Pinned ▾" if self._pinned else "Follows cursor ▾")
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
