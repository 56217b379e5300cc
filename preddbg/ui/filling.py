"""Fills the panels with a long run one at a time, so that showing it makes no stall."""

from collections.abc import Callable, Sequence
from time import monotonic

from PySide6.QtCore import QCoreApplication, QEvent, QObject
from PySide6.QtWidgets import QWidget

from preddbg.ui.panels.panel import Panel
from preddbg.ui.session import LONG_STEPS, Session
from preddbg.ui.tasks import PATIENCE_SECONDS

_POINTING = (QEvent.Type.ToolTip, QEvent.Type.ContextMenu, QEvent.Type.Shortcut, QEvent.Type.Drop)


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
        if event.isInputEvent() or event.type() in _POINTING:
            self._finish()
        return False

    def _start(self) -> None:
        if len(self._session.trace.steps) < LONG_STEPS:
            self._finish()
            return
        self._held = list(self._panels())
        for panel in self._held:
            panel.hold()
        self._workspace.setUpdatesEnabled(False)
        _application().installEventFilter(self)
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
        _application().removeEventFilter(self)
        while self._held:
            self._held.pop(0).release()
        self._workspace.setUpdatesEnabled(True)


def _application() -> QCoreApplication:
    application = QCoreApplication.instance()
    assert application is not None
    return application
