"""Opening, saving and reloading, with the questions that keep unsaved work safe."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QFileSystemWatcher, QMimeData, QObject, QSettings
from PySide6.QtWidgets import QApplication, QFileDialog, QMessageBox, QWidget

from preddbg.capture.saved import Saved
from preddbg.debugger.debugger import Debugger
from preddbg.debugger.document import SUFFIX
from preddbg.errors import PreddbgError
from preddbg.formats.load import ReadOptions, read_files
from preddbg.formats.samples import is_sample
from preddbg.ui.dialogs import message_box
from preddbg.ui.notice import Notice
from preddbg.ui.session import Session
from preddbg.ui.tasks import later

_MOST_RECENT = 10
_SETTLE_MILLISECONDS = 300  # a file is often written in several pieces
_CAPTURE_FILTER, _SCRIPT_FILTER = f"Capture, with all your work (*{SUFFIX})", "Script text alone (*.cpp)"
_EDITABLE = ReadOptions(drafts=True)
_Answer = QMessageBox.StandardButton


def settings() -> QSettings:
    return QSettings(QSettings.defaultFormat(), QSettings.Scope.UserScope, "preddbg", "preddbg")


def local_paths(data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]


class Files(QObject):
    def __init__(self, window: QWidget, session: Session, notice: Notice) -> None:
        super().__init__(window)
        self._window, self._session, self._notice = window, session, notice
        self._stamps: dict[Path, tuple[int, int] | None] = {}
        self._watcher = QFileSystemWatcher(self)
        self._settle = later(self, self._check_disk, _SETTLE_MILLISECONDS)
        self._watcher.fileChanged.connect(self._touched)
        self._watcher.directoryChanged.connect(self._touched)
        session.may_close = self.may_close
        session.opened.connect(self._opened)

    def recent(self) -> list[Path]:
        stored = settings().value("recent", "")
        return [Path(line) for line in str(stored).splitlines()]

    def open(self, *paths: Path) -> None:
        if paths:
            self._session.open(
                lambda progress: Debugger.open(*paths, options=_EDITABLE, progress=progress), paths[0].name
            )

    def choose_files(self) -> None:
        self.open(*map(Path, QFileDialog.getOpenFileNames(self._window, "Open", str(self._folder()))[0]))

    def choose_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self._window, "Open a folder", str(self._folder())):
            self.open(Path(folder))

    def open_data(self, data: QMimeData) -> None:
        """Open what was pasted or dropped: files, or the text of a dump or a script."""
        text = data.text()
        if paths := local_paths(data):
            self.open(*paths)
        elif text.strip():
            self._session.open(
                lambda progress: Debugger.from_text(text, options=_EDITABLE, progress=progress)
            )
        else:
            self._session.said.emit("There is no text or file to open.", True)

    def paste(self) -> None:
        self.open_data(QApplication.clipboard().mimeData() or QMimeData())

    def save(self) -> bool:
        """Save to the .pdcap or the script's own file, and ask for a name where neither will do."""
        debugger = self._session.debugger
        if debugger.save_path:
            return self._write(debugger.save_path)
        own = debugger.script_path
        if own and not is_sample(own) and (debugger.text_dirty or not debugger.dirty):
            return self._write(own)
        return self.save_as()

    def save_as(self) -> bool:
        debugger = self._session.debugger
        filters = [_CAPTURE_FILTER, *([_SCRIPT_FILTER] if debugger.is_script else [])]
        filters = filters[::-1] if self._is_only_text() else filters
        dialog = QFileDialog(self._window, "Save as", str(self._folder()))
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setNameFilters(filters)

        def choose(name: str) -> None:
            dialog.setDefaultSuffix(".cpp" if name == _SCRIPT_FILTER else SUFFIX)

        dialog.filterSelected.connect(choose)
        choose(filters[0])
        dialog.selectFile(f"{Path(debugger.capture.name or 'capture').stem}.{dialog.defaultSuffix()}")
        chosen = dialog.selectedFiles() if dialog.exec() else []
        dialog.deleteLater()
        return bool(chosen) and self._write(Path(chosen[0]))

    def may_close(self) -> bool:
        session = self._session
        if not session.is_open or not session.debugger.dirty:
            return True
        question = f"Save your changes to {session.trace.capture.name}?"
        box = message_box(
            self._window, question, "Edits, breakpoints, notes and new text are otherwise lost."
        )
        box.setStandardButtons(_Answer.Save | _Answer.Discard | _Answer.Cancel)
        box.setDefaultButton(_Answer.Save)
        answer = box.exec()
        while answer == _Answer.Save and session.debugger.dirty:  # a .cpp takes the text and no more
            if not self.save():
                return False
        return answer in (_Answer.Save, _Answer.Discard)

    def reload(self) -> None:
        if self._session.debugger.text_dirty:
            box = message_box(self._window, "Reload the file?", "The text that you typed here will be lost.")
            box.setStandardButtons(_Answer.Discard | _Answer.Cancel)
            box.setDefaultButton(_Answer.Cancel)
            if box.exec() != _Answer.Discard:
                return
        self._reload()

    def _reload(self) -> None:
        session, debugger = self._session, self._session.debugger
        self._watch()
        capture = session.load(
            lambda progress: read_files(debugger.paths, debugger.options, progress), "Reloading", quiet=True
        )
        if capture:
            session.change(
                lambda: debugger.reload(capture), done=lambda: session.say(f"Reloaded {capture.name}")
            )

    def _is_only_text(self) -> bool:
        capture = self._session.debugger.capture
        return self._session.debugger.is_script and capture.saved == Saved() and not capture.attached

    def _write(self, path: Path) -> bool:
        debugger = self._session.debugger
        as_text = debugger.is_script and path.suffix.lower() != SUFFIX
        try:
            (debugger.save_text if as_text else debugger.save)(path)
        except PreddbgError as error:
            self._session.refused.emit("Nothing was saved.", str(error))
            return False
        self._remember(path)
        if path.absolute() in debugger.paths:
            self._watch()
        rest = f". Edits, breakpoints and notes need a {SUFFIX} file" if debugger.dirty else ""
        self._session.say(f"Saved {path.name}{rest}")
        return True

    def _folder(self) -> Path:
        return next((path.parent for path in self.recent()), Path())

    def _remember(self, path: Path) -> None:
        if not is_sample(path):
            paths = dict.fromkeys([path.absolute(), *self.recent()])
            settings().setValue("recent", "\n".join(map(str, list(paths)[:_MOST_RECENT])))

    def _opened(self) -> None:
        if len(paths := self._session.debugger.paths) == 1:
            self._remember(paths[0])
        self._watch()

    def _watch(self) -> None:
        """Note what is on disk now. The folders are watched too, since editors replace a file to save it."""
        paths = self._session.debugger.paths
        self._stamps = _stamps(paths)
        if watched := self._watcher.files() + self._watcher.directories():
            self._watcher.removePaths(watched)
        if present := [
            str(each) for each in {*self._stamps, *(path.parent for path in paths)} if each.exists()
        ]:
            self._watcher.addPaths(present)

    def _touched(self) -> None:
        self._settle.start()

    def _check_disk(self) -> None:
        session = self._session
        stamps = _stamps(session.debugger.paths)
        if stamps == self._stamps or None in stamps.values():
            return
        if session.is_busy or QApplication.activeModalWidget():
            self._settle.start()
        elif session.debugger.text_dirty:
            self._watch()
            self._notice.tell(
                "The file changed on disk, and you have unsaved text here.", "Reload…", self.reload
            )
        else:
            self._reload()


def _stamps(paths: Sequence[Path]) -> dict[Path, tuple[int, int] | None]:
    """The time and size of each file, or of the files in a folder. None for one that is gone."""
    stamps: dict[Path, tuple[int, int] | None] = {}
    for path in paths:
        try:
            for each in (path, *path.iterdir()) if path.is_dir() else (path,):
                status = each.stat()
                stamps[each] = status.st_mtime_ns, status.st_size
        except OSError:
            stamps[path] = None
    return stamps
