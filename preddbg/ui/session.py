"""The Session: the open Debugger as Qt sees it, and the few things that panels ask of the window."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QObject, Signal

from preddbg.analysis.filter import match
from preddbg.analysis.naming.names import Names
from preddbg.analysis.naming.text import Link, Target
from preddbg.analysis.rules.findings import Finding
from preddbg.analysis.run import Analysis
from preddbg.analysis.summaries.predicates import owners, predicate_table
from preddbg.capture.figure import Figure
from preddbg.capture.memory import Moment
from preddbg.debugger.debugger import Debugger
from preddbg.debugger.slices import in_slices
from preddbg.debugger.state import Event
from preddbg.errors import PreddbgError
from preddbg.progress import Progress
from preddbg.trace.trace import Trace
from preddbg.ui.offers import Offers
from preddbg.ui.tasks import Slicer, Turns

Opener = Callable[[Progress], Debugger]
Loaded = TypeVar("Loaded")

_LONG_STEPS = 50_000  # a longer run is shown a panel at a time, and before its findings are looked for
# The same for a capture's first run, which may change the layout too, and for a script, with its many calls.
_LONG_COSTLY_STEPS = 5000


@dataclass(frozen=True, slots=True)
class _Job:
    title: str  # beside the progress bar
    slices: Callable[[], Iterator[float]]  # called when its turn comes
    done: Callable[[], object] | None
    failed: Callable[[PreddbgError], object] | None
    tag: str
    goes_last: bool = False  # jobs that are added later go before it


class Session(QObject):
    """Turns the Debugger's events into signals, and does slow work as jobs, one at a time and in slices."""

    opened = Signal()  # another capture; trace_changed follows
    trace_changed = Signal()
    cursor_moved = Signal()
    saved_changed = Signal()
    filter_changed = Signal()
    focus_changed = Signal()
    findings_changed = Signal()
    figure_changed = Signal()
    theme_changed = Signal()
    badge_lit = Signal()

    open_requested = Signal(object, str, object)  # the arguments of `open`
    memory_requested = Signal(object)  # a location, for the Memory panel to show
    slot_requested = Signal(int)  # a step, whose slot or word DB memory is to stay on
    finding_requested = Signal(object)  # a Finding, for the Findings panel to open
    fix_requested = Signal(object)  # a Finding, whose fix the Findings panel is to apply
    line_requested = Signal(int)  # for the Source panel to show
    attach_requested = Signal(object, object)  # a location and a Moment; either can be None
    said = Signal(str, bool)  # for the status bar: the text, and whether it is a complaint
    refused = Signal(str, str)  # for a message box: what could not be done, and why
    progressed = Signal(str, float)
    idled = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.findings: tuple[Finding, ...] = ()  # the muted ones too; empty until `findings_ready`
        self.findings_ready = False
        self.is_long_run = False
        self.figure_in_editor: Figure | None = None  # while it has changes that are not kept in the capture
        self.filter_text = ""
        self.filter_mask: NDArray[np.bool_] | None = None  # by step
        self.focus_mask: NDArray[np.bool_] | None = None  # by step; see `set_focus`
        self.lit_badge = 0  # the number of the one under the pointer, in the timeline or in the chain
        self._debugger: Debugger | None = None
        self._unsubscribe: Callable[[], None] = lambda: None
        self._running: _Job | None = None
        self._waiting: list[_Job] = []
        self._long_runs: list[Trace] = []
        self._replaced_runs: list[Trace] = []
        self.turns = Turns(self)
        self._runner = Slicer(self.turns)
        self._searcher = Slicer(self.turns)  # looks for findings beside the jobs
        self.offers = Offers(self.turns, lambda: self.debugger)
        self._runner.progressed.connect(self._report)
        self._runner.broke.connect(self._drop_jobs)

    @property
    def is_open(self) -> bool:
        return self._debugger is not None

    @property
    def is_busy(self) -> bool:
        return bool(self._running or self._waiting)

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

    def fix_link(self, finding: Finding) -> Link | None:
        """A link that applies a finding's fix, once that is proved. Asking starts the proof."""
        if self.offers.of(finding) is None:
            return None
        return Link("Try the fix", Target.FIX, self.findings.index(finding))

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
        """Go to a step, work or line. An address is shown in the Memory panel, and the cursor stays.

        A run of work becomes the filter as well.
        """
        if link.target is Target.FIX:
            for finding in self.findings[link.value : link.value + 1]:
                self.fix_requested.emit(finding)
            return
        if link.target is Target.SLOT:
            self.slot_requested.emit(link.value)
            return
        if link.target is Target.MEMORY:
            self.memory_requested.emit(link.value)
            return
        if link.count > 1:
            self.set_filter(f"number >= {link.value + 1} and number <= {link.value + link.count}")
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

    def set_focus(self, mask: NDArray[np.bool_] | None) -> None:
        """Have the timeline dim every step outside a mask, or with None nothing. A new run clears it."""
        self.focus_mask = mask
        self.focus_changed.emit()

    def light_badge(self, number: int) -> None:
        if number != self.lit_badge:
            self.lit_badge = number
            self.badge_lit.emit()

    def set_figure_in_editor(self, figure: Figure | None) -> None:
        if figure != self.figure_in_editor:
            self.figure_in_editor = figure
            self.figure_changed.emit()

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
        title: str = "Running again",
    ) -> None:
        """Make one slow call of the debugger, with progress and cancel.

        As in `change(lambda: session.debugger.what_if.samples(3, 0))`. Jobs are done in turn, but one
        with a `tag` replaces an unfinished one with the same tag. Errors go to `failed`, or the status bar.
        """
        self._add(_Job(title, lambda: self.debugger.sliced(action), done=done, failed=failed, tag=tag))

    def load(
        self,
        read: Callable[[Progress], Loaded],
        title: str,
        *,
        done: Callable[[Loaded], object],
        tag: str,
        refusal: str = "This cannot be opened.",
    ) -> None:
        """Call a reader as a job, and give its result to `done`. An error gets a message box."""
        results: list[Loaded] = []
        self._add(
            _Job(
                title,
                lambda: in_slices(read, results.append),
                done=lambda: done(results.pop()),
                failed=lambda error: self.refused.emit(refusal, str(error)),
                tag=tag,
            )
        )

    def when_idle(self, callback: Callable[[], object], *, tag: str) -> None:
        """Call back once no job is left, which may be now. Cancelling the jobs cancels this too."""
        self._add(_Job("", lambda: iter(()), done=callback, failed=None, tag=tag, goes_last=True))

    def cancel(self) -> None:
        """Give up the jobs that are under way."""
        if self.is_busy:
            self._drop_jobs()
            self.say("Cancelled")

    def open(self, opener: Opener, name: str = "", then: Callable[[], object] = lambda: None) -> None:
        """Have the window load a capture, ask about unsaved work, show it, and call `then`."""
        self.open_requested.emit(opener, name, then)

    def show(self, debugger: Debugger) -> None:
        """Replace the open capture, without asking. `open` asks."""
        self._drop_jobs()
        self._unsubscribe()
        self._debugger, self._unsubscribe = debugger, debugger.subscribe(self._on_event)
        self.filter_text, self.filter_mask = "", None
        self.findings, self.findings_ready = (), False
        self.opened.emit()
        self._on_event(Event.TRACE, is_first=True)

    def _on_event(self, event: Event, *, is_first: bool = False) -> None:
        if event is Event.CURSOR:
            self.cursor_moved.emit()
        elif event is Event.SAVED:
            self.saved_changed.emit()
        else:
            long_steps = _LONG_COSTLY_STEPS if is_first or self.debugger.is_script else _LONG_STEPS
            self.is_long_run = len(self.trace.steps) >= long_steps
            self._hold_runs()
            self.offers.clear()
            self.findings, self.findings_ready = (), False
            self.focus_mask = None
            lost = self._filter_again()
            self.trace_changed.emit()
            if lost:
                self.filter_changed.emit()
                self.said.emit(f"The filter is off: {lost.cause}", True)
            if self.debugger.is_checked:
                self._found(None)
            else:
                self.findings_changed.emit()
            is_quick = not self.is_long_run and not self._long_runs and not self._replaced_runs
            self._searcher.start(
                self._free_and_search,
                self._found,
                at_once=is_quick,
            )

    def _hold_runs(self) -> None:
        """Freeing a long run is a stall, so keep those that are replaced until the new one is shown."""
        runs = dict.fromkeys((self.trace, self.debugger.what_if.unedited))
        self._replaced_runs += self._long_runs
        self._long_runs = [run for run in runs if len(run.steps) >= _LONG_STEPS]

    def _free_and_search(self) -> Iterator[float]:
        """Do what can wait until a new run is shown, one piece to a slice."""
        while self._replaced_runs:
            self._replaced_runs.pop()
            yield 0
        if self._long_runs:
            # For the first filter, and the first look at the Predicates panel.
            for prepare in (attrgetter("markers"), partial(match, text="draw"), owners, predicate_table):
                prepare(self.analysis)
                yield 0
        yield from self.debugger.sliced(self.debugger.check)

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

    def _add(self, job: _Job) -> None:
        if job.tag:
            self._waiting = [each for each in self._waiting if each.tag != job.tag]
            if self._running and self._running.tag == job.tag:
                self._running = None
                self._runner.cancel()
        self._waiting.append(job)
        self._start_next()

    def _start_next(self) -> None:
        if self._running or not self._waiting:
            return
        job = self._running = min(self._waiting, key=lambda each: each.goes_last)
        self._waiting.remove(job)
        self._runner.start(job.slices, partial(self._end, job))

    def _end(self, job: _Job, error: PreddbgError | None) -> None:
        if self._running is job:
            self._running = None
        if not self.is_busy:
            self.idled.emit()
        if error is None:
            if job.done:
                job.done()
        elif job.failed:
            job.failed(error)
        else:
            self.said.emit(str(error), True)
        self._start_next()

    def _drop_jobs(self) -> None:
        self._running = None
        self._waiting.clear()
        self._runner.cancel()
        self.idled.emit()

    def _report(self, fraction: float) -> None:
        if self._running:
            self.progressed.emit(self._running.title, fraction)
