"""What the parts of a Debugger share: the trace, the cursor and what is saved, with who listens to them."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import Enum, auto
from itertools import chain
from typing import TypeVar

from preddbg.analysis.comparison.changes import Changes
from preddbg.analysis.rules.findings import Finding, find
from preddbg.analysis.run import Analysis
from preddbg.capture.model import Capture
from preddbg.capture.saved import Saved
from preddbg.debugger.places import Cursor, Places, clamped
from preddbg.debugger.slices import in_slices
from preddbg.errors import PreddbgError
from preddbg.progress import Progress, unwatched
from preddbg.trace.trace import Trace

MAX_HISTORY = 50

Result = TypeVar("Result")


class Event(Enum):
    TRACE = auto()  # the capture ran again: read everything anew, the cursor and what is saved included
    CURSOR = auto()
    SAVED = auto()  # breakpoints, bookmarks, notes, muted findings, the file or the dirty flag


Listener = Callable[[Event], None]


class State:
    """The run that is shown, with the cursor and the user's work in it. Slow changes go through `start`."""

    def __init__(self, trace: Trace) -> None:
        self.analysis = Analysis(trace)
        self.places = Places(trace)
        self.saved = replace(trace.capture.saved, cursor=None)
        self.unedited = None if self.saved.edits else trace
        self.flipped: Changes | None = None  # from the unedited run, once it is known
        self.cursor = Cursor(0)
        self.behind: deque[Cursor] = deque(maxlen=MAX_HISTORY)
        self.ahead: deque[Cursor] = deque(maxlen=MAX_HISTORY)
        self.listeners: list[Listener] = []
        self._held: list[Iterator[float]] | None = None
        self._findings: tuple[Finding, ...] | None = None

    @property
    def trace(self) -> Trace:
        return self.analysis.trace

    @property
    def capture(self) -> Capture:
        return replace(self.trace.capture, saved=self.saved)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.check(unwatched)

    @property
    def is_checked(self) -> bool:
        return self._findings is not None

    def check(self, progress: Progress) -> tuple[Finding, ...]:
        """Look for the findings, once for each run."""
        if self._findings is None:
            self._findings = find(self.analysis, progress)
        return self._findings

    def notify(self, event: Event) -> None:
        for listener in tuple(self.listeners):
            listener(event)

    def move(self, cursor: Cursor, *, jump: bool) -> None:
        """Move the cursor. Only a jump is recorded for going back."""
        if cursor == self.cursor:
            return
        if jump:
            self.behind.append(self.cursor)
            self.ahead.clear()
        self.cursor = cursor
        self.notify(Event.CURSOR)

    def keep(self, saved: Saved) -> None:
        if saved != self.saved:
            self.saved = saved
            self.notify(Event.SAVED)

    def swap(
        self, analysis: Analysis, unedited: Trace, saved: Saved, follow: Callable[[Cursor, Places], Cursor]
    ) -> None:
        """Take a new run. `follow` finds a cursor of the old run among the places of the new one."""
        trace = analysis.trace
        places = Places(trace)
        moved = {
            cursor: clamped(trace, follow(cursor, places))
            for cursor in {self.cursor, *self.behind, *self.ahead}
        }
        self.cursor = moved[self.cursor]
        self.behind, self.ahead = (
            deque([moved[cursor] for cursor in history], MAX_HISTORY) for history in (self.behind, self.ahead)
        )
        self.analysis = analysis
        self.places, self.unedited, self.saved = places, unedited, saved
        self._findings = self.flipped = None

    def start(self, work: Callable[[Progress], Result], finish: Callable[[Result], object]) -> None:
        """Make a slow change: now, or inside `sliced` as its iterator is used.

        `work` must leave what is shown as it is, since it can be cancelled. `finish` gets its result.
        """
        if self._held is None:
            finish(work(unwatched))
        else:
            self._held.append(self._unless_outdated(in_slices(work, finish), self.trace))

    def sliced(self, action: Callable[[], object]) -> Iterator[float]:
        held: list[Iterator[float]] = []
        self._held = held
        try:
            action()
        finally:
            self._held = None
        return chain(*held)

    def _unless_outdated(self, slices: Iterator[float], trace: Trace) -> Iterator[float]:
        while self.trace is trace:
            fraction = next(slices, None)
            if fraction is None:
                return
            yield fraction
        raise PreddbgError("the capture has changed since this change was asked for, so it was not made")
