"""The text in the editor: running it as it is typed, and saving it."""

from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QObject, QSignalBlocker, Signal
from PySide6.QtWidgets import QFileDialog, QMainWindow, QMessageBox

from preddbg.capture.saved import Saved
from preddbg.capture.source import Source
from preddbg.debugger.debugger import Debugger
from preddbg.debugger.document import SUFFIX
from preddbg.debugger.rerun import for_chip
from preddbg.debugger.script_file import write_script
from preddbg.errors import PreddbgError
from preddbg.formats.load import ReadOptions
from preddbg.formats.samples import samples
from preddbg.pm4.chips import Chip
from preddbg.ui.dialogs import message_box
from preddbg.ui.files import Files
from preddbg.ui.panels.source.editor import Editor
from preddbg.ui.session import Session
from preddbg.ui.tasks import later

_PAUSE_MILLISECONDS = 350
_SUFFIXES = (".cpp", ".cc", ".cxx", ".c", ".h", ".hpp", ".inl", ".txt")
_Answer = QMessageBox.StandardButton
_EXAMPLE = """\
// Paste your D3D11.X calls over this example, or edit it.
// It runs as you type. Inputs go in comments:
// @buffer pQuery size=256 zeroed

pCtx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, pQuery, 0, 256);
pCtx->DrawIndexed(36, 0, 0);  // @samples 0
pCtx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, pQuery, 8, 256);

pCtx->SetPredicationFromQuery(D3D11_QUERY_OCCLUSION, pQuery, 0,
    D3D11X_SET_PREDICATION_FROM_QUERY_SKIP_IF_INVISIBLE |
    D3D11X_SET_PREDICATION_FROM_QUERY_HINT_WAIT_IF_PENDING);
pCtx->DrawIndexed(9000, 0, 0);
"""


def example_script() -> Debugger:
    return Debugger.from_text(_EXAMPLE, "untitled.cpp", ReadOptions(format="script"))


class Draft(QObject):
    changed = Signal()  # the text, or what came of it

    def __init__(self, session: Session, editor: Editor) -> None:
        super().__init__(editor)
        self._session, self._editor = session, editor
        window = session.parent()
        assert isinstance(window, QMainWindow)
        self.window = window
        self.problem: PreddbgError | None = None  # why the last text that was tried did not run
        self._ran = self._saved = ""
        self._overwritten: str | None = None  # the debugger takes this to be in the file, and it is not
        self._sent: str | None = None
        self._seen: tuple[Source | None, Chip | None] = None, None
        self._pause = later(self, self._run, _PAUSE_MILLISECONDS)
        editor.edited.connect(self._edited)
        session.opened.connect(self._opened)
        session.idled.connect(self._idled)

    @property
    def has_run(self) -> bool:
        """Whether the run on show is of this very text."""
        return self._editor.text == self._ran

    @property
    def is_pending(self) -> bool:
        return self._pause.isActive() or self._sent is not None

    @property
    def is_unsaved(self) -> bool:
        """Whether there is unsaved text that the debugger does not know of."""
        text = self._editor.text
        return text not in (self._ran, self._saved) or text == self._overwritten

    @property
    def lives_in_a_capture(self) -> bool:
        debugger = self._session.debugger
        return bool(debugger.save_path) or any(path.suffix.lower() == SUFFIX for path in debugger.paths)

    def run_now(self) -> None:
        """Do not wait for a pause in the typing."""
        if self.is_pending:
            self._session.cancel()
            self._pause.stop()
            try:
                self._replace(self._editor.text)
            except PreddbgError as error:
                self._ended(error)
            else:
                self._ended()

    def may_close(self) -> bool:
        """The window asks about text that has run. This asks about text that could not."""
        self.run_now()
        if not self.is_unsaved or not self._editor.text.strip():
            return True
        question = f"Save the text of {self._name()}?"
        box = message_box(self.window, question, "What you typed is otherwise lost.")
        box.setStandardButtons(_Answer.Save | _Answer.Discard | _Answer.Cancel)
        box.setDefaultButton(_Answer.Save)
        answer = box.exec()
        return answer == _Answer.Discard or (answer == _Answer.Save and self.save())

    def save(self) -> bool:
        """Write the text as it stands, even with an error in it."""
        own = self._own_file()
        return self._write(own) if own and not _is_sample(own) else self.save_as()

    def save_as(self) -> bool:
        own, recent = self._own_file(), self._files().recent()
        folder = own.parent if own and not _is_sample(own) else recent[0].parent if recent else Path()
        dialog = QFileDialog(self._editor, "Save script", str(folder), "C++ (*.cpp)")
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix("cpp")
        dialog.selectFile(f"{Path(self._name()).stem}.cpp")
        chosen = dialog.selectedFiles() if dialog.exec() else []
        dialog.deleteLater()
        return bool(chosen) and self._write(Path(chosen[0]).absolute())

    def _write(self, path: Path) -> bool:
        self.run_now()
        session, debugger, own = self._session, self._session.debugger, self._own_file()
        try:
            if _is_sample(path):
                raise PreddbgError("is one of the bundled samples. Choose another folder", file=str(path))
            if path != own:
                debugger.save_text(path)  # makes it the script's file
            write_script(self._editor.text, path, own)
            if path == own:
                self._note_as_on_disk()
        except PreddbgError as error:
            session.refused.emit("Nothing was saved.", str(error))
            return False
        self._saved, self._overwritten = self._editor.text, None if self.has_run else self._ran
        self._files()._opened()  # or it would take this for a change by another program
        self.changed.emit()
        session.saved_changed.emit()
        rest = f". Edits, breakpoints and notes need a {SUFFIX} file" if debugger.dirty else ""
        session.say(f"Saved {path.name}{rest}")
        return True

    def _note_as_on_disk(self) -> None:
        debugger = self._session.debugger
        capture = debugger.trace.capture
        self._sent = self._ran
        debugger.reload(replace(for_chip(capture, capture.chip), saved=Saved(), attached=()))
        self._sent = None

    def _files(self) -> Files:
        files = self.window.findChild(Files)
        assert isinstance(files, Files)
        return files

    def _own_file(self) -> Path | None:
        paths = self._session.debugger.paths
        return paths[0] if len(paths) == 1 and paths[0].suffix.lower() in _SUFFIXES else None

    def _name(self) -> str:
        own = self._own_file()
        return own.name if own else self._session.trace.capture.name

    def _edited(self) -> None:
        if self.has_run and self._sent is None:
            self._pause.stop()
            self.problem = None
        else:
            self._pause.start()
        self.changed.emit()

    def _run(self) -> None:
        text = self._editor.text
        self._session.change(lambda: self._replace(text), done=self._ended, failed=self._ended, tag="script")

    def _replace(self, text: str) -> None:
        # An empty script would run, but cutting the text to paste it back would then drop every breakpoint.
        if not text.strip():
            raise PreddbgError("The script is empty. Type or paste your calls, or undo.")
        self._sent = text
        self._session.debugger.replace_text(text)

    def _ended(self, problem: PreddbgError | None = None) -> None:
        self._sent, self.problem = None, None if self.has_run else problem
        self.changed.emit()

    def _idled(self) -> None:
        """A run that is cancelled never ends."""
        if self._sent is not None and not self._session.is_busy:
            self._ended(PreddbgError("The run was cancelled. Edit the text to run it again."))

    def _opened(self) -> None:
        source = self._session.trace.capture.source
        with QSignalBlocker(self):
            self._editor.setPlainText(source.text if source and source.is_script else "")
        self._seen = source, self._session.debugger.saved.edits.chip
        self._take_as_saved()

    def follow_trace(self) -> None:
        """Find out whether a new run is of typed text, of the file, or of the text that ran before."""
        source, chip = self._session.trace.capture.source, self._session.debugger.saved.edits.chip
        (old_source, old_chip), self._seen = self._seen, (source, chip)
        script = source.text if source and source.is_script else ""
        if self._sent is not None and script == self._sent.removeprefix("\ufeff"):
            self._ran = self._sent
        elif source is not old_source and chip == old_chip:  # read from its file again
            if script != self._editor.text:
                with QSignalBlocker(self):
                    self._editor.replace_all(script)
            self._take_as_saved()
        elif self.problem:
            self._pause.start()  # it may run on this chip

    def _take_as_saved(self) -> None:
        self._pause.stop()
        self._ran = self._saved = self._editor.text
        self._sent = self._overwritten = self.problem = None


def _is_sample(path: Path) -> bool:
    return path.resolve().parent in {sample.path.resolve().parent for sample in samples()}
