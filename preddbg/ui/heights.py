"""Keeps the panels that are sized to their content at that height, until the user sizes them."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtWidgets import QApplication, QDockWidget, QMainWindow

from preddbg.ui.panels.panel import Panel
from preddbg.ui.tasks import later

_REST_MILLISECONDS = 700


class Heights(QObject):
    """A panel grows at once, but shrinks only after a rest, so that stepping does not shake the window."""

    def __init__(self, workspace: QMainWindow, panels: Sequence[tuple[QDockWidget, Panel]]) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._panels = panels
        self._before_drag: list[int] = []
        self._asked: dict[str, int] = {}  # the height that each panel last asked for
        self._timer = later(self, self.fit, _REST_MILLISECONDS)
        self.sized_by_hand: set[str] = set()  # the docks' names
        for _, panel in panels:
            panel.content_resized.connect(self._grow)
        workspace.installEventFilter(self)

    def fit(self) -> None:
        """Give each such panel the height that it wants, larger or smaller."""
        self._asked.clear()
        if QApplication.mouseButtons():
            self._timer.start()
            return
        for dock, panel, wanted in self._wanting():
            self._resize(dock, panel, wanted)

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
        for dock, panel, wanted in self._wanting():
            if wanted < panel.height():
                self._timer.start()
            elif wanted != self._asked.get(dock.objectName()):
                self._resize(dock, panel, wanted)

    def _wanting(self) -> list[tuple[QDockWidget, Panel, int]]:
        return [
            (dock, panel, wanted)
            for dock, panel in self._panels
            if (wanted := panel.wanted_height()) is not None and wanted != panel.height()
            if dock.objectName() not in self.sized_by_hand and not dock.isFloating()
            if not panel.visibleRegion().isEmpty()
        ]

    def _resize(self, dock: QDockWidget, panel: Panel, wanted: int) -> None:
        """Qt counts a dock's tabs in the height that it is given, so a first try shows what they take."""
        self._asked[dock.objectName()] = wanted
        height = dock.height()
        for _ in range(2):
            if panel.height() != wanted:
                height += wanted - panel.height()
                self._workspace.resizeDocks([dock], [height], Qt.Orientation.Vertical)
                for each in (self._workspace, dock):
                    if layout := each.layout():
                        layout.activate()
