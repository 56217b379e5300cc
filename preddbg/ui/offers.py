"""Proves the cures of the findings that are on show, in slices, so that only proved fixes are offered."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QObject, Signal

from preddbg.analysis.rules.findings import Finding
from preddbg.debugger.debugger import Debugger
from preddbg.debugger.fixing import Fix
from preddbg.debugger.slices import in_slices
from preddbg.errors import PreddbgError
from preddbg.ui.tasks import Slicer, Turns

_MOST_WAITING = 24  # the findings that were asked about last are those on show, and go first


@dataclass(frozen=True, slots=True)
class Offer:
    """What a proved fix would do. A Fix holds a whole run, so it is proved again when it is taken."""

    edits: str
    diff: str


class Offers(QObject):
    """The proofs for one run. `clear` it when there is another."""

    changed = Signal()

    def __init__(self, turns: Turns, debugger: Callable[[], Debugger]) -> None:
        super().__init__(turns)
        self._debugger = debugger
        self._slicer = Slicer(turns)
        self._settled: dict[Finding, Offer | None] = {}
        self._waiting: list[Finding] = []  # the first is being proved

    @property
    def is_proving(self) -> bool:
        return bool(self._waiting)

    def clear(self) -> None:
        self._slicer.cancel()
        self._settled.clear()
        self._waiting.clear()

    def of(self, finding: Finding) -> Offer | None:
        """A finding's fix, if it has been proved. If it has yet to be tried, `changed` follows."""
        if finding.cure and finding not in self._settled and finding not in self._waiting:
            self._waiting.insert(1, finding)
            del self._waiting[_MOST_WAITING:]
            if len(self._waiting) == 1:
                self._start()
        return self._settled.get(finding)

    def _start(self) -> None:
        self._slicer.start(self._slices, self._ended, at_once=False)

    def _slices(self) -> Iterator[float]:
        return in_slices(partial(self._debugger().fixes.prove, self._waiting[0]), self._keep)

    def _keep(self, fix: Fix | None) -> None:
        self._settled[self._waiting[0]] = Offer(". ".join(map(str, fix.edits)), fix.diff) if fix else None

    def _ended(self, _: PreddbgError | None) -> None:
        is_offered = self._settled.setdefault(self._waiting.pop(0), None)
        if self._waiting:
            self._start()
        if is_offered:
            self.changed.emit()
