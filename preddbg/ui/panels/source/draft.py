"""Keeps the editor's text and the debugger's the same, and runs it as it is typed."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Signal

from preddbg.capture.inputs import SwitchEdit
from preddbg.d3d11x.stated_switches import given_settings, written_into
from preddbg.debugger.debugger import Debugger
from preddbg.errors import PreddbgError
from preddbg.formats.load import ReadOptions
from preddbg.ui.panels.source.editor import Editor
from preddbg.ui.session import Session
from preddbg.ui.tasks import later

_PAUSE_MILLISECONDS = 350
_LONG_CALLS = 4000  # a script with more takes longer than the pause to run, so it starts without one
_NO_PAUSE_MILLISECONDS = 1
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
    return Debugger.from_text(_EXAMPLE, "untitled.cpp", ReadOptions(format="script", drafts=True))


class Draft(QObject):
    changed = Signal()  # what came of the text

    def __init__(self, session: Session, editor: Editor) -> None:
        super().__init__(editor)
        self._session, self._editor = session, editor
        self.problem: PreddbgError | None = None  # why the last text that was tried did not run
        self._shown = ""  # the debugger's text when the editor last had it
        self._is_running = self._is_copying = False
        self._pause = later(self, self._paused, _PAUSE_MILLISECONDS)
        editor.edited.connect(self._edited)
        session.opened.connect(self._opened)
        session.saved_changed.connect(self._follow_text)
        session.idled.connect(self._idled)

    @property
    def has_run(self) -> bool:
        """Whether the run on show is of this very text."""
        source = self._session.debugger.capture.source
        return source is None or source.draft is None

    @property
    def is_pending(self) -> bool:
        return self._pause.isActive() or self._is_running

    def run(self, then: Callable[[], object] = lambda: None) -> None:
        """Run the text without waiting for a pause in the typing. `then` follows even an error."""

        def ended(problem: PreddbgError | None = None) -> None:
            self._ended(problem)
            then()

        self._pause.stop()
        self._is_running = True
        self._session.change(self._replace, done=ended, failed=ended, tag="script")

    def write_switches(self) -> None:
        """Move the switches that are set from the what-ifs to the text, as one edit that can be undone."""
        session = self._session

        def drop_what_ifs() -> None:
            what_if, script = session.debugger.what_if, session.trace.capture.script
            stated = [SwitchEdit(each.name, each.default) for each in script.settable]
            what_if.set(what_if.edits.without(*(each for each in stated if each in what_if.edits)))

        settings = given_settings(session.trace.capture.script)
        self._editor.replace_all(written_into(self._editor.text, settings))
        self.run(then=lambda: session.change(drop_what_ifs))

    def follow_trace(self) -> None:
        self._follow_text()
        if not self._is_running:
            self._schedule()  # text with an error may run on another chip

    def _paused(self) -> None:
        shown = self.problem

        def failed(_: PreddbgError) -> None:
            """The user may be in the middle of a word, so find the error again after a real pause."""
            self._pause.start(_PAUSE_MILLISECONDS)
            self._ended(shown)

        if self._pause.interval() == _PAUSE_MILLISECONDS:
            self.run()
        else:
            self._is_running = True
            self._session.change(self._replace, done=lambda: self._ended(None), failed=failed, tag="script")

    def _replace(self) -> None:
        debugger = self._session.debugger
        # An empty script would run, but cutting the text to paste it back would then drop every breakpoint.
        if not debugger.text.strip():
            raise PreddbgError("The script is empty. Type or paste your calls, or undo.")
        debugger.replace_text(debugger.text)

    def _edited(self) -> None:
        if not self._is_copying:
            self._is_copying = True
            self._session.debugger.text = self._editor.text
            self._shown, self._is_copying = self._session.debugger.text, False
            self._schedule()

    def _follow_text(self) -> None:
        """The text changes elsewhere when its file is read again."""
        if not self._is_copying and self._shown != self._session.debugger.text:
            self._copy(self._editor.replace_all)
            self._schedule()

    def _copy(self, put: Callable[[str], None]) -> None:
        self._shown, self._is_copying = self._session.debugger.text, True
        put(self._shown)
        self._is_copying = False

    def _schedule(self) -> None:
        if self.has_run and not self._is_running:
            self._pause.stop()
            self.problem = None
        else:
            is_long = len(self._session.debugger.capture.calls) > _LONG_CALLS
            self._pause.start(_NO_PAUSE_MILLISECONDS if is_long else _PAUSE_MILLISECONDS)
        self.changed.emit()

    def _ended(self, problem: PreddbgError | None) -> None:
        self._is_running, self.problem = False, None if self.has_run else problem
        self.changed.emit()

    def _idled(self) -> None:
        """A run that is cancelled never ends."""
        if self._is_running and not self._session.is_busy:
            self._ended(PreddbgError("The run was cancelled. Edit the text to run it again."))

    def _opened(self) -> None:
        self.problem = None
        self._copy(self._editor.setPlainText)
