"""Tells when the open capture's files have changed on disk."""

from PySide6.QtCore import QFileSystemWatcher, QObject, Signal
from PySide6.QtWidgets import QApplication

from preddbg.debugger.disk import Stamp
from preddbg.debugger.document import stamps_of
from preddbg.ui.session import Session
from preddbg.ui.tasks import later

SETTLE_MILLISECONDS = 300  # a file is often written in several pieces


class Watcher(QObject):
    """Signals each change once, at a moment when no job is running and no dialog is open."""

    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self._told: dict[str, Stamp] = {}
        self._system = QFileSystemWatcher(self)
        self._settle = later(self, self._check, SETTLE_MILLISECONDS)
        self._system.fileChanged.connect(self._touched)
        self._system.directoryChanged.connect(self._touched)
        session.opened.connect(self._opened)

    def watch(self) -> None:
        """Watch the paths that the capture has now, and their folders: editors replace a file to save it."""
        paths = self._session.debugger.paths
        if watched := self._system.files() + self._system.directories():
            self._system.removePaths(watched)
        wanted = {*paths, *(path.parent for path in paths)}
        wanted.update(each for path in paths for each in path.glob("*"))
        if present := [str(each) for each in wanted if each.exists()]:
            self._system.addPaths(present)

    def _opened(self) -> None:
        self._told = {}
        self.watch()
        self._touched()  # the files may have changed while they were read

    def _touched(self) -> None:
        self._settle.start()

    def _check(self) -> None:
        debugger = self._session.debugger
        if self._session.is_busy or QApplication.activeModalWidget():
            self._settle.start()
            return
        self.watch()
        stamps = stamps_of(debugger.paths)
        if debugger.document.changed_on_disk and stamps != self._told:
            self._told = stamps
            self.changed.emit()
