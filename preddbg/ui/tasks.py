"""Long work, done in slices between the window's events so that it never stalls."""

from collections.abc import Callable, Iterator
from time import monotonic

from PySide6.QtCore import QObject, QTimer, Signal

from preddbg.errors import PreddbgError

PATIENCE_SECONDS = 0.03  # work that ends in this time shows no progress
SLICE_SECONDS = 0.01


def later(parent: QObject, slot: Callable[[], object], milliseconds: int = 0) -> QTimer:
    """Make a timer that calls the slot once, this long after it was last started."""
    timer = QTimer(parent)
    timer.setSingleShot(True)
    timer.setInterval(milliseconds)
    timer.timeout.connect(slot)
    return timer


class Slicer(QObject):
    """Runs one task at a time. A short one is over before `start` returns."""

    progressed = Signal(float)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._job: tuple[Iterator[float], Callable[[PreddbgError | None], None]] | None = None
        self._timer = later(self, self._advance)

    def start(
        self, task: Iterator[float], ended: Callable[[PreddbgError | None], None], *, at_once: bool = True
    ) -> None:
        """Drop any task that is running, and run this one. `ended` gets its error, or None."""
        self._job = task, ended
        if at_once:
            self._advance(is_first=True)
        else:
            self._timer.start()

    def cancel(self) -> None:
        self._job = None

    def _advance(self, *, is_first: bool = False) -> None:
        if (job := self._job) is None:
            return
        (task, ended), deadline = job, monotonic() + (PATIENCE_SECONDS if is_first else SLICE_SECONDS)
        # Cleared first, so that a task that raises is dropped, and one that ends can start another.
        self._job = None
        try:
            for fraction in task:
                # What follows the end of a long task, such as filling the panels, gets a slice of its own.
                if monotonic() > deadline or (fraction >= 1 and not is_first):
                    self._job = job
                    self._timer.start()
                    self.progressed.emit(fraction)
                    return
        except PreddbgError as error:
            ended(error)
        else:
            ended(None)
