"""The Session: the open Debugger as Qt sees it, and the few things that panels ask of the window."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QCoreApplication, QObject, Signal

from preddbg.analysis.filter import match
from preddbg.analysis.naming.names import Names
from preddbg.analysis.naming.text import Link, Target
from preddbg.analysis.rules.findings import Finding
from preddbg.analysis.run import Analysis
from preddbg.capture.memory import Moment
from preddbg.debugger.debugger import Debugger
from preddbg.debugger.rerun import indexing
from preddbg.debugger.state import Event
from preddbg.errors import PreddbgError
from preddbg.progress import Progress
from preddbg.trace.trace import Trace
from preddbg.ui.tasks import PATIENCE_SECONDS, SLICE_SECONDS, Slicer

Opener = Callable[[Progress], Debugger]
Loaded = TypeVar("Loaded")

_QUICK_STEPS = 50_000  # a longer run is shown before its findings are looked for


class _CancelledError(Exception):
    pass


@dataclass(frozen=True, slots=True)
class _Change:
    action: Callable[[], object]
    done: Callable[[], object] | None
    failed: Callable[[PreddbgError], object] | None
    tag: str


def _opened_and_indexed(opener: Opener, progress: Progress) -> Debugger:
    debugger = opener(progress)
    for fraction in indexing(debugger.trace, 1):
        progress(fraction)
    return debugger


class Session(QObject):
    opened = Signal()  # another capture; trace_changed follows
    trace_changed = Signal()
    cursor_moved = Signal()
    saved_changed = Signal()
    filter_changed = Signal()
    findings_changed = Signal()
    theme_changed = Signal()

    memory_requested = Signal(object)  # a location, for the Memory panel to show
    line_requested = Signal(int)  # for the Source panel to show
    attach_requested = Signal(object, object)  # a location and a Moment; either can be None
    said = Signal(str, bool)  # for the status bar: the text, and whether it is a complaint
    refused = Signal(str, str)  # for a message box: what could not be done, and why
    progressed = Signal(str, float)
    idled = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.may_close: Callable[[], bool] = lambda: True  # the window asks about unsaved work here
        self.findings: tuple[Finding, ...] = ()  # the muted ones too; empty until `findings_ready`
        self.findings_ready = False
        self.filter_text = ""
        self.filter_mask: NDArray[np.bool_] | None = None  # by step
        self._debugger: Debugger | None = None
        self._unsubscribe: Callable[[], None] = lambda: None
        self._loading = self._cancelled = False
        self._changes: deque[_Change] = deque()  # the first is running
        self._runner, self._searcher = Slicer(self), Slicer(self)
        self._runner.progressed.connect(self._report_run)

    @property
    def is_open(self) -> bool:
        return self._debugger is not None

    @property
    def is_busy(self) -> bool:
        return self._loading or bool(self._changes)

    @property
    def debugger(self) -> Debugger:
        assert self._debugger is not None, "no capture is open"
        return self._debugger

    @property
    def trace(self) -> Trace:
        return self.debugger.trace

    @property
    def analysis(self) -> Analysis:
        return self.debugger.analysis

    @property
    def names(self) -> Names:
        return self.analysis.names

    @property
    def cursor(self) -> int:
        return self.debugger.step

    @property
    def unmuted_findings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.id not in self.debugger.saved.muted]

    @property
    def flipped_steps(self) -> NDArray[np.intp]:
        """The steps of the work that the what-ifs flipped."""
        what_if = self.debugger.what_if
        if not len(what_if):
            return np.zeros(0, np.intp)
        return self.trace.work.step_column[what_if.flipped.mask()].astype(np.intp)

    def say(self, text: str) -> None:
        self.said.emit(text, False)

    def attempt(self, action: Callable[[], object]) -> bool:
        """Do something that needs no new run. If it is refused, the status bar says why."""
        try:
            action()
        except PreddbgError as error:
            self.said.emit(str(error), True)
            return False
        return True

    def follow(self, link: Link) -> None:
        """Go to a step, work or line. An address is shown in the Memory panel, and the cursor stays."""
        if link.target is Target.MEMORY:
            self.memory_requested.emit(link.value)
            return
        if link.target is not Target.LINE or self.names.line(self.cursor) != link.value:
            self.attempt(lambda: self.debugger.follow(link))
        if link.target is Target.LINE:
            self.line_requested.emit(link.value)

    def set_filter(self, text: str) -> None:
        """Filter the packets, or with no text show them all. A bad filter raises and changes nothing."""
        if text.strip() != self.filter_text:
            self.filter_mask = match(self.analysis, text) if text.strip() else None
            self.filter_text = text.strip()
            self.filter_changed.emit()

    def ask_to_attach(self, location: int | None = None, moment: Moment | None = None) -> None:
        """Ask the user for a memory dump, and attach it. With no location, suggest what the draw lacks."""
        self.attach_requested.emit(location, moment)

    def change(
        self,
        action: Callable[[], object],
        *,
        done: Callable[[], object] | None = None,
        failed: Callable[[PreddbgError], object] | None = None,
        tag: str = "",
    ) -> None:
        """Make one call of the debugger that runs the capture again, with progress and cancel.

        As in `change(lambda: session.debugger.what_if.samples(3, 0))`. Changes are made in turn, but one
        with a `tag` replaces an unfinished one with the same tag. Errors go to `failed`, or the status bar.
        """
        running = self._changes[0] if self._changes else None
        self._changes = deque(each for each in self._changes if not tag or each.tag != tag)
        self._changes.append(_Change(action, done, failed, tag))
        if self._changes[0] is not running:
            self._start_change()

    def cancel(self) -> None:
        """Give up the loading or the changes that are under way."""
        if self.is_busy:
            self._cancelled = True
            self._drop_changes()
            self.say("Cancelled")

    def open(self, opener: Opener, name: str = "") -> bool:
        """Load a capture, ask about unsaved work, and show it. Otherwise the open capture stays as it is."""
        debugger = self.load(partial(_opened_and_indexed, opener), f"Opening {name}".strip())
        if debugger is None or not self.may_close():
            return False
        self.show(debugger)
        return True

    def load(self, read: Callable[[Progress], Loaded], title: str, *, quiet: bool = False) -> Loaded | None:
        """Call a reader while the window stays alive. Return None if it is cancelled or refused."""
        if self._loading:
            self.said.emit("Another file is being read. Wait for it, or press Escape.", True)
            return None
        self._loading, self._cancelled = True, False
        due, is_long = monotonic() + PATIENCE_SECONDS, False

        def progress(fraction: float) -> None:
            nonlocal due, is_long
            if monotonic() > due or (is_long and fraction >= 1):
                self.progressed.emit(title, fraction)
                QCoreApplication.processEvents()
                due, is_long = monotonic() + SLICE_SECONDS, True
            if self._cancelled:
                raise _CancelledError

        try:
            return read(progress)
        except _CancelledError:
            return None
        except PreddbgError as error:
            if quiet:
                self.said.emit(str(error), True)
            else:
                self.refused.emit("This cannot be opened.", str(error))
            return None
        finally:
            self._loading = False
            self.idled.emit()

    def show(self, debugger: Debugger) -> None:
        """Replace the open capture, without asking."""
        self._drop_changes()
        self._unsubscribe()
        self._debugger, self._unsubscribe = debugger, debugger.subscribe(self._on_event)
        self.filter_text, self.filter_mask = "", None
        self.findings, self.findings_ready = (), False
        self.opened.emit()
        self._on_event(Event.TRACE)

    def _on_event(self, event: Event) -> None:
        if event is Event.CURSOR:
            self.cursor_moved.emit()
        elif event is Event.SAVED:
            self.saved_changed.emit()
        else:
            self.findings, self.findings_ready = (), False
            lost = self._filter_again()
            self.trace_changed.emit()
            if lost:
                self.filter_changed.emit()
                self.said.emit(f"The filter is off: {lost.cause}", True)
            self.findings_changed.emit()
            self._searcher.start(
                self.debugger.sliced(self.debugger.check),
                self._found,
                at_once=len(self.trace.steps) < _QUICK_STEPS,
            )

    def _filter_again(self) -> PreddbgError | None:
        """Match the new run. A filter can name a buffer that a script no longer has."""
        try:
            self.filter_mask = match(self.analysis, self.filter_text) if self.filter_text else None
        except PreddbgError as error:
            self.filter_text, self.filter_mask = "", None
            return error
        return None

    def _found(self, error: PreddbgError | None) -> None:
        self.findings = () if error else self.debugger.findings(include_muted=True)
        self.findings_ready = True
        self.findings_changed.emit()

    def _start_change(self) -> None:
        change = self._changes[0]

        def task() -> Iterator[float]:
            try:
                yield from self.debugger.sliced(change.action)
            except PreddbgError:
                raise
            except Exception:
                self._drop_changes()
                raise

        self._runner.start(task(), lambda error: self._end_change(change, error))

    def _end_change(self, change: _Change, error: PreddbgError | None) -> None:
        if self._changes and self._changes[0] is change:
            self._changes.popleft()
            if self._changes:
                self._start_change()
        if not self.is_busy:
            self.idled.emit()
        if error is None:
            if change.done:
                change.done()
        elif change.failed:
            change.failed(error)
        else:
            self.said.emit(str(error), True)

    def _drop_changes(self) -> None:
        self._changes.clear()
        self._runner.cancel()
        self.idled.emit()

    def _report_run(self, fraction: float) -> None:
        self.progressed.emit("Running again", fraction)
