"""The docks that hold the panels, and their default layout."""

from typing import TypeVar

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QApplication, QDockWidget, QHBoxLayout, QMainWindow, QTabWidget, QWidget

from preddbg.ui.filling import Filling
from preddbg.ui.heights import Heights
from preddbg.ui.layouts import default_layout
from preddbg.ui.linked_text import plain_label
from preddbg.ui.panels.diff import DiffPanel
from preddbg.ui.panels.panel import Panel
from preddbg.ui.panels.registry import PANELS, PanelEntry, Place
from preddbg.ui.panels.what_if import WhatIfPanel
from preddbg.ui.session import Session
from preddbg.ui.tasks import later
from preddbg.ui.theme import ui_font

Wanted = TypeVar("Wanted", bound=Panel)


class Dock(QDockWidget):
    """Holds one panel, under its title and its heading."""

    reappeared = Signal(object)  # with the dock itself, once `reveal` has shown it after it was hidden

    def __init__(self, entry: PanelEntry, session: Session) -> None:
        super().__init__(entry.title)
        self.entry = entry
        self.panel = entry.make(session)
        self._title = plain_label(entry.title)
        self._title.setFont(ui_font(bold=True))
        self._heading = QWidget()
        self._heading.setAutoFillBackground(True)
        layout = QHBoxLayout(self._heading)
        layout.setContentsMargins(10, 0, 10, 0)
        self._title.setContentsMargins(0, 6, 0, 5)
        layout.addWidget(self._title, 0, Qt.AlignmentFlag.AlignTop)
        if self.panel.heading:
            layout.addWidget(self.panel.heading, 1)
        self._no_heading = QWidget(self)
        QHBoxLayout(self._no_heading).setContentsMargins(0, 0, 0, 0)
        self.setObjectName(entry.title)
        self.setWidget(self.panel)
        self.setTitleBarWidget(self._heading)
        self.panel.reveal_requested.connect(self.reveal)
        self.panel.badge_changed.connect(self._set_badge)
        self.visibilityChanged.connect(self.panel.set_in_view)
        self.topLevelChanged.connect(self._floated)

    def reveal(self) -> None:
        was_hidden = self.isHidden()
        self.show()
        self.raise_()
        if was_hidden:
            self.reappeared.emit(self)

    def take_focus(self) -> None:
        self.panel.reveal()
        self.activateWindow()
        widgets: list[QWidget] = list(self.panel.findChildren(QWidget))
        tab = Qt.FocusPolicy.TabFocus
        inner = (each for each in widgets if each.isVisible() and each.focusPolicy() & tab)
        (self.panel.focusProxy() or next(inner, self.panel)).setFocus()

    def show_heading(self, shown: bool) -> None:
        self._title.setVisible(shown or not self.panel.heading)
        wanted: QWidget | None = self._heading if shown or self.panel.heading else self._no_heading
        if self.isFloating() and not self.panel.heading:
            wanted = None  # Qt's own title bar, with its frame and its buttons to dock and close
        if self.titleBarWidget() is not wanted:
            self.setTitleBarWidget(wanted)  # type: ignore[arg-type]
            if wanted:
                wanted.show()

    def _floated(self, is_floating: bool) -> None:
        if is_floating:
            self.panel.set_in_view(True)

    def _set_badge(self, badge: str) -> None:
        self.setWindowTitle(f"{self.entry.title} ({badge})" if badge else self.entry.title)
        self._title.setText(self.windowTitle())


class Workspace(QMainWindow):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.setWindowFlags(Qt.WindowType.Widget)
        self.setContentsMargins(5, 0, 5, 0)
        options = QMainWindow.DockOption
        self.setDockOptions(options.AllowNestedDocks | options.AllowTabbedDocks | options.GroupedDragging)
        self.setTabPosition(Qt.DockWidgetArea.AllDockWidgetAreas, QTabWidget.TabPosition.North)
        self.is_for_script = False  # scripts have a layout of their own, with a wide Source
        self._default = default_layout(self.size(), is_for_script=False)
        self.filling = Filling(self, session, lambda: self.panels)
        self.docks = [Dock(entry, session) for entry in PANELS]
        self.heights = Heights(self, [(dock, dock.panel) for dock in self.docks])
        self._heading_timer = later(self, self._show_headings, 20)
        for dock in self.docks:
            for signal in (dock.dockLocationChanged, dock.topLevelChanged, dock.visibilityChanged):
                signal.connect(self._layout_changed)
            dock.reappeared.connect(self._make_room)
        self.panel(WhatIfPanel).first_edit_made.connect(self._show_flips)
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._focus_changed)
        self.arrange()

    @property
    def panels(self) -> list[Panel]:
        return [dock.panel for dock in self.docks]

    def panel(self, kind: type[Wanted]) -> Wanted:
        return next(panel for panel in self.panels if isinstance(panel, kind))

    def dock_of(self, kind: type[Panel]) -> Dock:
        return next(dock for dock in self.docks if isinstance(dock.panel, kind))

    def arrange(self) -> None:
        """Put every panel in its default place."""
        area = Qt.DockWidgetArea.TopDockWidgetArea
        for dock in self.docks:
            if dock.isFloating():
                self.addDockWidget(area, dock)  # Qt docks only a panel that has a place to go to
                dock.setFloating(False)
            self.removeDockWidget(dock)
        self._default = default_layout(self.window().size(), is_for_script=self.is_for_script)
        firsts = self._firsts()
        self.addDockWidget(area, firsts[Place.TOP])
        self.addDockWidget(area, firsts[Place.LEFT], Qt.Orientation.Vertical)
        for first, second, orientation in self._default.splits:
            self.splitDockWidget(firsts[first], firsts[second], orientation)
        for dock in self.docks:
            if dock is not firsts[self._place(dock)]:
                self.tabifyDockWidget(firsts[self._place(dock)], dock)
            dock.setVisible(self.is_for_script or not dock.entry.scripts_only)
        for dock in firsts.values():
            dock.raise_()
        for dock in self.docks:
            if self._place(dock) is self._default.closed:
                dock.hide()
        self._show_headings()

    def share_space(self) -> None:
        """Give the panels their default sizes. The workspace must be on screen."""
        firsts, shares = self._firsts(), self._default.shares
        top, docks = firsts[Place.TOP], [firsts[place] for place in shares]
        top_height = top.minimumSizeHint().height()
        widths = [round(share * self.width()) for share, _ in shares.values()]
        heights = [round(share * (self.height() - top_height)) for _, share in shares.values()]
        self.resizeDocks(docks, widths, Qt.Orientation.Horizontal)
        self.resizeDocks([top, *docks], [top_height, *heights], Qt.Orientation.Vertical)
        self.heights.sized_by_hand.clear()
        self.heights.fit()

    def _firsts(self) -> dict[Place, Dock]:
        shown = [dock for dock in self.docks if self.is_for_script or not dock.entry.scripts_only]
        shown.sort(key=lambda dock: self._place(dock) is not dock.entry.place)  # newcomers go last
        return {self._place(dock): dock for dock in reversed(shown)}

    def _place(self, dock: Dock) -> Place:
        return self._default.place(dock.entry)

    def _make_room(self, dock: Dock) -> None:
        """The first panel to open in a closed place gives that place its share."""
        place = self._place(dock)
        is_alone = all(other.isHidden() for other in self.tabifiedDockWidgets(dock))
        if place is self._default.closed and is_alone and not dock.isFloating():
            room = self.height() - self._firsts()[Place.TOP].height()
            self.resizeDocks([dock], [round(self._default.shares[place][1] * room)], Qt.Orientation.Vertical)

    def _show_flips(self) -> None:
        """Diff follows what-ifs too, so someone who is watching it keeps it."""
        if self.dock_of(DiffPanel).panel.visibleRegion().isEmpty():
            self.dock_of(WhatIfPanel).panel.reveal()

    def _focus_changed(self, _old: QWidget | None, new: QWidget | None) -> None:
        """Tab also reaches the panels that lie behind others."""
        for panel in self.panels:
            if new is not None and panel.isAncestorOf(new):
                panel.catch_up()

    def _layout_changed(self) -> None:
        self._heading_timer.start()

    def _show_headings(self) -> None:
        """A tab already names its panel. A title bar is not replaced while it is being dragged."""
        if QApplication.mouseButtons() and any(dock.isFloating() for dock in self.docks):
            self._heading_timer.start()
            return
        for dock in self.docks:
            dock.show_heading(all(other.isHidden() for other in self.tabifiedDockWidgets(dock)))
