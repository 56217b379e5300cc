"""Long work, done in slices between the window's events so that it never stalls."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from time import monotonic

from PySide6.QtCore import QObject, QTimer, Signal

from preddbg.errors import PreddbgError

PATIENCE_SECONDS = 0.03  # work that ends in this time shows no progress
SLICE_SECONDS = 0.02


def later(parent: QObject, slot: Callable[[], object], milliseconds: int = 0) -> QTimer:
    """Make a timer that calls the slot once, this long after it was last started."""
    timer = QTimer(parent)
    timer.setSingleShot(True)
    timer.setInterval(milliseconds)
    timer.timeout.connect(slot)
    return timer


class Turns(QObject):
    """Makes one call in each round of the event loop, so that the slices of several tasks never add up."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._calls: deque[Callable[[], None]] = deque()
        self._timer = later(self, self._call_next)

    def ask(self, call: Callable[[], None], *, goes_first: bool = False) -> None:
        if call not in self._calls:
            self._calls.insert(0 if goes_first else len(self._calls), call)
        self._timer.start()

    def _call_next(self) -> None:
        call = self._calls.popleft()
        if self._calls:
            self._timer.start()
        call()


@dataclass(slots=True)
class _Task:
    begin: Callable[[], Iterator[float]]
    ended: Callable[[PreddbgError | None], object]
    slices: Iterator[float] | None = None


class Slicer(QObject):
    """Runs one task at a time. A short one is over before `start` returns."""

    progressed = Signal(float)
    broke = Signal()  # the task, or what followed it, raised an exception that nobody expects

    def __init__(self, turns: Turns) -> None:
        super().__init__(turns)
        self._turns = turns
        self._task: _Task | None = None

    def start(
        self,
        begin: Callable[[], Iterator[float]],
        ended: Callable[[PreddbgError | None], object],
        *,
        at_once: bool = True,
    ) -> None:
        """Drop any task that is running, and run the slices of `begin`. `ended` gets their error, or None."""
        self._task = _Task(begin, ended)
        if at_once:
            self._advance(is_first=True)
        else:
            self._turns.ask(self._advance)

    def cancel(self) -> None:
        self._task = None

    def _advance(self, *, is_first: bool = False) -> None:
        if (task := self._task) is None:
            return
        self._task = None  # so that a task that raises is dropped, and one that ends can start another
        try:
            self._run_slice(task, is_first)
        except Exception:
            self.broke.emit()
            raise

    def _run_slice(self, task: _Task, is_first: bool) -> None:
        deadline = monotonic() + (PATIENCE_SECONDS if is_first else SLICE_SECONDS)
        try:
            task.slices = task.slices or task.begin()
            for fraction in task.slices:
                # What follows the end of a long task, such as filling the panels, gets a slice of its own.
                if monotonic() > deadline or (fraction >= 1 and not is_first):
                    self._task = task
                    self._turns.ask(self._advance)
                    self.progressed.emit(fraction)
                    return
        except PreddbgError as error:
            task.ended(error)
        else:
            task.ended(None)
