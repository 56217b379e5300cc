"""Fills the panels with a long run one at a time, so that showing it makes no stall."""

from collections.abc import Callable, Sequence
from time import monotonic

from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from preddbg.ui.panels.panel import Panel
from preddbg.ui.session import Session
from preddbg.ui.tasks import PATIENCE_SECONDS


class Filling(QObject):
    """Make it before the panels, since it has to hear of a new run first.

    Nothing is painted until all are filled, and any key or click fills the rest at once. So the user never
    meets a panel that lacks its run.
    """

    def __init__(self, workspace: QWidget, session: Session, panels: Callable[[], Sequence[Panel]]) -> None:
        super().__init__(workspace)
        self._workspace, self._session, self._panels = workspace, session, panels
        self._held: list[Panel] = []
        session.trace_changed.connect(self._start)

    @property
    def is_busy(self) -> bool:
        return not self._workspace.updatesEnabled()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.isInputEvent() or event.type() is QEvent.Type.Drop:
            self._finish()
        return False

    def _start(self) -> None:
        if not self._session.is_long_run:
            self._finish()
            return
        self._held = list(self._panels())
        for panel in self._held:
            panel.hold()
        self._workspace.setUpdatesEnabled(False)
        for window in QGuiApplication.topLevelWindows():  # all input passes through one of those
            window.installEventFilter(self)
        self._session.turns.ask(self._fill_next, goes_first=True)

    def _fill_next(self) -> None:
        if not self._held:
            self._finish()
            return
        deadline = monotonic() + PATIENCE_SECONDS
        while self._held and monotonic() < deadline:
            self._held.pop(0).release()
        self._session.turns.ask(self._fill_next, goes_first=True)

    def _finish(self) -> None:
        if not self.is_busy:
            return
        for window in QGuiApplication.topLevelWindows():
            window.removeEventFilter(self)
        while self._held:
            self._held.pop(0).release()
        self._workspace.setUpdatesEnabled(True)
