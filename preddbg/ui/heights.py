"""Keeps the panels that are sized to their content at that height, until the user sizes them."""

from collections.abc import Iterator, Sequence

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, Qt
from PySide6.QtWidgets import QApplication, QDockWidget, QMainWindow, QTabBar

from preddbg.ui.panels.panel import Panel
from preddbg.ui.tasks import later

_REST_MILLISECONDS = 700
_PAST_BAR_PIXELS = 12  # further than the bar between two panels


class Heights(QObject):
    """A panel grows at once, but shrinks only after a rest, so that stepping does not shake the window."""

    def __init__(self, workspace: QMainWindow, panels: Sequence[tuple[QDockWidget, Panel]]) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._panels = panels
        self._before_drag: list[int] = []
        # Not at once: a panel may ask while Qt is in the middle of laying it out.
        self._soon = later(self, self._grow, 0)
        self._timer = later(self, self.fit, _REST_MILLISECONDS)
        self.sized_by_hand: set[str] = set()  # the docks' names
        for _, panel in panels:
            panel.content_resized.connect(self._soon.start)
        workspace.installEventFilter(self)

    def fit(self) -> None:
        """Give each such panel the height that it wants, larger or smaller."""
        if QApplication.mouseButtons():
            self._timer.start()
        else:
            self._adjust(may_shrink=True)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The workspace gets the presses on the bars between its panels."""
        kind = event.type()
        if kind == QEvent.Type.MouseButtonPress:
            self._before_drag = [dock.height() for dock, _ in self._panels]
        elif kind == QEvent.Type.MouseButtonRelease:
            heights = zip(self._panels, self._before_drag, strict=False)
            self.sized_by_hand |= {dock.objectName() for (dock, _), was in heights if dock.height() != was}
            self._before_drag = []
        elif kind == QEvent.Type.Resize:
            self._timer.start()
        return False

    def _grow(self) -> None:
        self._adjust(may_shrink=False)

    def _adjust(self, *, may_shrink: bool) -> None:
        for dock, change in self._wanting():
            if change > 0 or may_shrink:
                self._resize(dock, change)
            else:
                self._timer.start()

    def _wanting(self) -> Iterator[tuple[QDockWidget, int]]:
        """Each dock whose height is to change, and by how much. None gets more than the dock under it."""
        for dock, panel in self._panels:
            is_free = dock.objectName() not in self.sized_by_hand and not dock.isFloating()
            is_in_front = dock.isVisible() and dock.x() >= 0  # Qt moves the other tabs off the screen
            if not is_free or not is_in_front or (wanted := panel.wanted_height()) is None:
                continue
            self._settle(dock)
            change = wanted - panel.height()
            if under := self._under(dock):
                change = min(change, (self._place(under).height() - self._place(dock).height()) // 2)
            if change := max(change, panel.minimumSizeHint().height() - panel.height()):
                yield dock, change

    def _resize(self, dock: QDockWidget, change: int) -> None:
        """The dock under it makes up the difference. Otherwise Qt takes it from all over the window."""
        docks, heights = [dock], [self._place(dock).height() + change]
        if under := self._under(dock):
            docks.append(under)
            heights.append(max(self._place(under).height() - change, 1))
        self._workspace.resizeDocks(docks, heights, Qt.Orientation.Vertical)
        self._settle(dock)

    def _under(self, dock: QDockWidget) -> QDockWidget | None:
        point = self._place(dock).bottomLeft() + QPoint(_PAST_BAR_PIXELS, _PAST_BAR_PIXELS)
        docks = (each for each, _ in self._panels if each.isVisible() and not each.isFloating())
        return next((each for each in docks if each.x() >= 0 and self._place(each).contains(point)), None)

    def _settle(self, dock: QDockWidget) -> None:
        """Do now any laying out that is due, so that what is measured is true."""
        for each in (self._workspace, dock):
            if layout := each.layout():
                layout.activate()

    def _place(self, dock: QDockWidget) -> QRect:
        """With its tabs, which Qt counts in a dock's height."""
        place = dock.geometry()
        bars = (
            each.geometry()
            for each in self._workspace.children()
            if isinstance(each, QTabBar) and each.isVisible()
        )
        return place.united(
            next((bar for bar in bars if bar.contains(place.topLeft() - QPoint(0, 2))), place)
        )
