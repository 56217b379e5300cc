"""What the parts of a Debugger share: the trace, the cursor and what is saved, with who listens to them."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import Enum, auto
from itertools import chain

from preddbg.analysis.comparison.changes import Changes
from preddbg.analysis.rules.findings import Finding, Search
from preddbg.analysis.run import Analysis
from preddbg.capture.model import Capture
from preddbg.capture.saved import Saved
from preddbg.debugger.places import Cursor, Places, clamped
from preddbg.errors import PreddbgError
from preddbg.trace.trace import Trace

MAX_HISTORY = 50

Task = Iterator[float]  # each item is the fraction done; the change takes effect after the last


class Event(Enum):
    TRACE = auto()  # the capture ran again: read everything anew, the cursor and what is saved included
    CURSOR = auto()
    SAVED = auto()  # breakpoints, bookmarks, notes, muted findings, the file or the dirty flag


Listener = Callable[[Event], None]


class State:
    def __init__(self, trace: Trace) -> None:
        self.analysis = Analysis(trace)
        self.places = Places(trace)
        self.saved = trace.capture.saved
        self.unedited = None if self.saved.edits else trace
        self.flipped: Changes | None = None  # from the unedited run, once it is known
        self.cursor = Cursor(0)
        self.behind: deque[Cursor] = deque(maxlen=MAX_HISTORY)
        self.ahead: deque[Cursor] = deque(maxlen=MAX_HISTORY)
        self.listeners: list[Listener] = []
        self._held: list[Task] | None = None
        self._findings: tuple[Finding, ...] | None = None

    @property
    def trace(self) -> Trace:
        return self.analysis.trace

    @property
    def capture(self) -> Capture:
        return replace(self.trace.capture, saved=self.saved)

    @property
    def findings(self) -> tuple[Finding, ...]:
        deque(self.check(), maxlen=0)
        return self._findings or ()

    def check(self) -> Task:
        if self._findings is None:
            search = Search(self.analysis)
            yield from search
            self._findings = search.findings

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
        self, trace: Trace, unedited: Trace, saved: Saved, follow: Callable[[Cursor, Places], Cursor]
    ) -> None:
        """Take a new run. `follow` finds a cursor of the old run among the places of the new one."""
        places = Places(trace)
        moved = {
            cursor: clamped(trace, follow(cursor, places))
            for cursor in {self.cursor, *self.behind, *self.ahead}
        }
        self.cursor = moved[self.cursor]
        self.behind, self.ahead = (
            deque([moved[cursor] for cursor in history], MAX_HISTORY) for history in (self.behind, self.ahead)
        )
        self.analysis = Analysis(trace)
        self.places, self.unedited, self.saved = places, unedited, saved
        self._findings = self.flipped = None

    def start(self, task: Task) -> None:
        """Run a task now, or hand it to `sliced`."""
        if self._held is None:
            deque(task, maxlen=0)
        else:
            self._held.append(self._guarded(task, self.trace))

    def sliced(self, action: Callable[[], object]) -> Task:
        held: list[Task] = []
        self._held = held
        try:
            action()
        finally:
            self._held = None
        return chain(*held)

    def _guarded(self, task: Task, trace: Trace) -> Task:
        while self.trace is trace:
            fraction = next(task, None)
            if fraction is None:
                return
            yield fraction
        raise PreddbgError("the capture has changed since this change was asked for, so it was not made")
