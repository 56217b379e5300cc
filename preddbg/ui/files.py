"""Opening, saving and reloading, with the questions that keep unsaved work safe."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QMimeData, QObject, QSettings
from PySide6.QtWidgets import QApplication, QFileDialog, QMessageBox, QWidget

from preddbg.capture.saved import Saved
from preddbg.debugger.debugger import Debugger
from preddbg.debugger.disk import SUFFIX, stamp_of
from preddbg.debugger.lookup import missing_ibs
from preddbg.debugger.rerun import prepare
from preddbg.errors import ConflictError, PreddbgError
from preddbg.formats.load import ReadOptions
from preddbg.formats.samples import is_sample
from preddbg.plain_text import printable
from preddbg.progress import Progress, part
from preddbg.ui.dialogs import message_box
from preddbg.ui.notice import Notice
from preddbg.ui.session import Opener, Session
from preddbg.ui.watcher import Watcher

Frame = tuple[Path, ...]  # files that are opened together

_MOST_RECENT = 10
_LEAVING = (
    "leaving"  # the tag of jobs that replace or close the capture: the latest wish is the one that counts
)
_CHANGED = "The file changed on disk, and you have unsaved text here."
_CAPTURE_FILTER, _SCRIPT_FILTER = f"Capture, with all your work (*{SUFFIX})", "Script text alone (*.cpp)"
_Answer = QMessageBox.StandardButton


def settings() -> QSettings:
    return QSettings(QSettings.defaultFormat(), QSettings.Scope.UserScope, "preddbg", "preddbg")


def local_paths(data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]


def shown_name(debugger: Debugger) -> str:
    path = debugger.save_path or debugger.script_path
    return printable(path.name if path else debugger.trace.capture.name)


def and_more(name: str, paths: Sequence[Path]) -> str:
    """Name a frame of several files after its first."""
    return f"{name} and {len(paths) - 1:,} more" if paths[1:] else name


def _nothing() -> None:
    """What follows an action that nothing waits for."""


def _opened_and_prepared(opener: Opener, progress: Progress) -> Debugger:
    debugger = opener(progress)
    prepare(debugger.analysis, part(progress, 1, 1))
    return debugger


class Files(QObject):
    """The window's one way to open, reload, save and close. It asks what the Debugger's Document cannot tell.

    These are jobs of the Session, so they can end later, or never. What must follow one is passed as `then`.
    """

    def __init__(self, window: QWidget, session: Session, notice: Notice) -> None:
        super().__init__(window)
        self._window = window
        self._session = session
        self._notice = notice
        self.options = ReadOptions(drafts=True)  # for whatever is opened or pasted next
        self._watcher = Watcher(session)
        self._watcher.changed.connect(self._changed_on_disk)
        session.open_requested.connect(self._load)
        session.opened.connect(lambda: self._remember(session.debugger.paths))

    def recent(self) -> list[Frame]:
        """The frames that were last opened or saved, the latest first."""
        stored = settings().value("recent", "")
        return [tuple(map(Path, line.split("\t"))) for line in str(stored).splitlines()]

    def open(self, *paths: Path) -> None:
        if paths:
            self._session.open(
                lambda progress: Debugger.open(*paths, options=self.options, progress=progress), paths[0].name
            )

    def toggle_keep_log(self) -> None:
        self.options = replace(self.options, keep_log=not self.options.keep_log)
        kept = "the whole log, which is saved with it" if self.options.keep_log else "only its own lines"
        self._session.say(f"The next dump that you open or paste keeps {kept}")

    def choose_files(self) -> None:
        self.open(*map(Path, QFileDialog.getOpenFileNames(self._window, "Open", str(self._folder()))[0]))

    def choose_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self._window, "Open a folder", str(self._folder())):
            self.open(Path(folder))

    def open_data(self, data: QMimeData) -> None:
        """Open what was pasted or dropped: files, or the text of a dump or a script."""
        text = data.text()
        if paths := local_paths(data):
            self._add_or_open(paths)
        elif text.strip():
            self._session.open(
                lambda progress: Debugger.from_text(text, options=self.options, progress=progress)
            )
        else:
            self._session.said.emit("There is no text or file to open.", True)

    def paste(self) -> None:
        self.open_data(QApplication.clipboard().mimeData() or QMimeData())

    def leave(self, then: Callable[[], object]) -> None:
        """Let the changes under way end, ask about unsaved work, and call `then` once it may be dropped."""
        self._session.when_idle(partial(self._ask_to_save, then), tag=_LEAVING)

    def save(self, then: Callable[[], object] = _nothing) -> None:
        """Save to the .pdcap or the script's own file, and ask for a name where neither will do."""
        debugger = self._session.debugger
        own = debugger.script_path
        if debugger.save_path:
            self._write(debugger.save_path, then)
        elif own and not is_sample(own) and (debugger.text_dirty or not debugger.dirty):
            self._write(own, then)
        else:
            self.save_as(then)

    def save_as(self, then: Callable[[], object] = _nothing) -> None:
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
        if chosen:
            self._write(Path(chosen[0]), then)

    def reload(self) -> None:
        if self._session.debugger.text_dirty:
            box = message_box(self._window, "Reload the file?", "The text that you typed here will be lost.")
            box.setStandardButtons(_Answer.Discard | _Answer.Cancel)
            box.setDefaultButton(_Answer.Cancel)
            if box.exec() != _Answer.Discard:
                return
        self._reload()

    def _add_or_open(self, paths: Sequence[Path]) -> None:
        """Add files that hold the open capture's missing IBs to it. Open any others."""
        session = self._session
        if not session.is_open or not missing_ibs(session.trace):
            self.open(*paths)
            return

        def added() -> None:
            self._remember(session.debugger.paths)
            self._watcher.watch()
            self._notice.show_report()
            session.say(f"Added {and_more(paths[0].name, paths)}")

        def attach_or_open(_: PreddbgError) -> None:
            """A paste or a .pdcap is not read with other files, but takes them as memory."""
            session.change(
                lambda: session.debugger.attach_ibs(*paths), done=added, failed=lambda _: self.open(*paths)
            )

        session.change(
            lambda: session.debugger.document.add_ibs(paths),
            done=added,
            failed=attach_or_open,
            title="Opening",
        )

    def _load(self, opener: Opener, name: str, then: Callable[[], object], *, is_again: bool = False) -> None:
        """Read the new capture before any question, so that a file that cannot be opened costs nothing."""
        session = self._session

        def show(debugger: Debugger) -> None:
            was_saved = session.is_open and not session.debugger.dirty
            if was_saved and debugger.document.changed_on_disk and not is_again:
                self._load(opener, name, then, is_again=True)  # the save may have been to these very files
            else:
                session.show(debugger)
                then()

        session.load(
            partial(_opened_and_prepared, opener),
            f"Opening {name}".strip(),
            done=lambda debugger: self.leave(partial(show, debugger)),
            tag=_LEAVING,
        )

    def _ask_to_save(self, then: Callable[[], object]) -> None:
        session = self._session
        if not session.is_open or not session.debugger.dirty:
            then()
            return
        question = f"Save your changes to {shown_name(session.debugger)}?"
        box = message_box(
            self._window, question, "Edits, breakpoints, notes and new text are otherwise lost."
        )
        box.setStandardButtons(_Answer.Save | _Answer.Discard | _Answer.Cancel)
        box.setDefaultButton(_Answer.Save)
        answer = box.exec()
        if answer == _Answer.Save:
            self._save_all(then)
        elif answer == _Answer.Discard:
            then()

    def _save_all(self, then: Callable[[], object]) -> None:
        """A .cpp takes the text and no more, and the user can go on working during a long save."""
        if self._session.debugger.dirty:
            self.save(lambda: self._session.when_idle(partial(self._save_all, then), tag=_LEAVING))
        else:
            then()

    def _write(self, path: Path, then: Callable[[], object]) -> None:
        session = self._session
        debugger = session.debugger
        as_text = debugger.is_script and path.suffix.lower() != SUFFIX
        save = debugger.save_text if as_text else debugger.save

        def done() -> None:
            self._remember([path])
            self._watcher.watch()
            self._notice.withdraw(_CHANGED)
            rest = (
                f". Edits, breakpoints and notes need a {SUFFIX} file" if as_text and debugger.dirty else ""
            )
            session.say(f"Saved {path.name}{rest}")
            then()

        def failed(error: PreddbgError) -> None:
            if isinstance(error, ConflictError):
                self._ask_to_overwrite(path, then)
            else:
                session.refused.emit("Nothing was saved.", str(error))

        session.change(lambda: save(path), done=done, failed=failed, title="Saving")

    def _ask_to_overwrite(self, path: Path, then: Callable[[], object]) -> None:
        stamp = stamp_of(path)
        box = message_box(
            self._window,
            f"{printable(path.name)} has changed on disk.",
            "Overwriting it loses what another window or program saved there. Save as keeps both versions.",
        )
        box.addButton(_Answer.Cancel)
        overwrite = box.addButton("&Overwrite", box.ButtonRole.DestructiveRole)
        save_as = box.addButton("Save &as…", box.ButtonRole.ActionRole)
        box.setDefaultButton(save_as)
        box.exec()
        if box.clickedButton() is save_as:
            self.save_as(then)
        elif box.clickedButton() is overwrite:
            self._session.debugger.document.allow_overwrite(path, stamp)
            self._write(path, then)

    def _changed_on_disk(self) -> None:
        if self._session.debugger.text_dirty:
            self._notice.tell(_CHANGED, "Reload…", self.reload)
        else:
            self._reload()

    def _reload(self) -> None:
        session = self._session
        debugger = session.debugger
        typed = debugger.text

        def reload() -> None:
            if debugger.text != typed:  # while this waited for its turn
                raise ConflictError(_CHANGED)
            debugger.reload()

        def done() -> None:
            self._notice.withdraw(_CHANGED)
            session.say(f"Reloaded {debugger.trace.capture.name}")

        def failed(error: PreddbgError) -> None:
            if isinstance(error, ConflictError):
                self._notice.tell(_CHANGED, "Reload…", self.reload)
            else:
                session.said.emit(str(error), True)

        session.change(reload, done=done, failed=failed, tag="reload", title="Reloading")

    def _is_only_text(self) -> bool:
        capture = self._session.debugger.capture
        return self._session.debugger.is_script and capture.saved == Saved() and not capture.attached

    def _folder(self) -> Path:
        return next((paths[0].parent for paths in self.recent()), Path())

    def _remember(self, paths: Sequence[Path]) -> None:
        if paths and not is_sample(paths[0]):
            frames = dict.fromkeys([tuple(path.absolute() for path in paths), *self.recent()])
            lines = ["\t".join(map(str, frame)) for frame in frames]
            settings().setValue("recent", "\n".join(lines[:_MOST_RECENT]))
