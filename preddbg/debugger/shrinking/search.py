"""Delta debugging: drop packets and memory in ever smaller pieces, and run again after each cut."""

from collections import deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TypeVar

from preddbg.analysis.rules.findings import Finding
from preddbg.analysis.run import Analysis
from preddbg.capture.memory import Moment
from preddbg.capture.model import Capture, PacketAddress
from preddbg.debugger.shrinking.goals import Goal
from preddbg.debugger.shrinking.layout import LayoutError
from preddbg.debugger.shrinking.memory import Fact, Facts, Listed
from preddbg.debugger.shrinking.rebuild import Rebuilder, Rebuilt
from preddbg.debugger.shrinking.starts import starts
from preddbg.emulator.run import emulate
from preddbg.progress import Progress, part

# Effort is counted in packets run, and not in seconds, so that the result is the same on every machine.
_TRIAL_EFFORT = 100
_FREE_EFFORT = 400_000
_RUNS_OF_THE_START = 12
_USUAL_EFFORT = 10_000  # at which the progress is half
_SMALL_CUTS = (2, 3)  # neighbours that can only go together, such as a query's begin and end

_Item = TypeVar("_Item")


@dataclass(frozen=True, slots=True)
class Shown:
    """A run of a smaller capture that shows the goal."""

    analysis: Analysis
    answer: int | Finding  # the work by its index, or the finding
    place: PacketAddress
    is_strict: bool


def shown_in(
    capture: Capture, goal: Goal, place: PacketAddress, *, strict: bool, progress: Progress
) -> Shown | None:
    """Run a capture, and look for the goal at a packet, its last run first."""
    analysis = Analysis(emulate(capture, progress))
    for step in analysis.trace.steps.find(place.submit, place.address)[::-1].tolist():
        if (answer := goal.shown_by(analysis, step, strict=strict)) is not None:
            return Shown(analysis, answer, place, strict)
    return None


class Search:
    """Finds a capture from which no packet, and no two or three neighbours, can be cut."""

    def __init__(self, analysis: Analysis, goal: Goal, progress: Progress) -> None:
        self._trace = analysis.trace
        self._goal = goal
        self._progress = progress
        self._facts = Facts(self._trace)
        self._rebuilder = Rebuilder(self._trace, goal, self._facts)
        self._strict = True
        self._steps: list[int] = []
        self._forgotten: frozenset[Fact] = frozenset()
        self._best: tuple[Rebuilt, Shown] | None = None
        self._failed: set[tuple[tuple[int, ...], frozenset[Fact]]] = set()
        self._effort = 0
        self._allowed_effort = 0

    @property
    def gave_up(self) -> bool:
        return self._effort > self._allowed_effort

    def run(self) -> Shown | None:
        """None if not even the whole run shows the goal once it is laid out again."""
        if not self._start():
            return None
        self._allowed_effort = self._effort + _FREE_EFFORT + _RUNS_OF_THE_START * len(self._steps)
        self._cut_by_opcode()
        earlier = None
        while self._best is not earlier:
            earlier = self._best
            self._cut_steps()
            self._cut_facts()
        assert self._best is not None
        return self._best[1]

    def _start(self) -> bool:
        for strict in (True, False):
            self._strict = strict
            self._failed.clear()
            for steps in starts(self._trace, self._goal, self._facts):
                if self._try(steps, frozenset()):
                    return True
                # The machine that was dumped ran no what-if, so its later memory may speak against them.
                if self._trace.capture.saved.edits and self._try(steps, self._dumped(steps)):
                    return True
        return False

    def _dumped(self, steps: list[int]) -> frozenset[Fact]:
        submits = sorted({self._trace.steps.visit(step).submit for step in steps})
        facts = self._facts.of(steps, submits)
        return frozenset(
            each for each in facts if isinstance(each, Listed) and each.moment is not Moment.BEFORE
        )

    def _cut_by_opcode(self) -> None:
        """Most of a large start is a few kinds of packet that play no part."""
        named, opcodes = {self._goal.step, *self._goal.named_steps}, self._trace.steps.opcode_column
        if len(self._steps) > _TRIAL_EFFORT:
            kinds = sorted({int(opcodes[step]) for step in self._steps})
            self._cut(
                kinds,
                lambda cut: self._try_without({each for each in self._steps if opcodes[each] in cut} - named),
            )

    def _cut_steps(self) -> None:
        self._cut(self._cuttable(), self._try_without)
        for size in _SMALL_CUTS:
            steps = self._cuttable()
            for first in reversed(range(len(steps) - size + 1)):
                if not self.gave_up and set(cut := steps[first : first + size]).issubset(self._steps):
                    self._try_without(cut)

    def _cut_facts(self) -> None:
        assert self._best is not None
        self._cut(self._best[0].facts, lambda cut: self._try(self._steps, self._forgotten.union(cut)))

    def _cuttable(self) -> list[int]:
        return [step for step in self._steps if step != self._goal.step]

    def _cut(self, items: Sequence[_Item], try_without: Callable[[Sequence[_Item]], bool]) -> None:
        """Try all the items, then halves, then quarters. The later go first, since they read the earlier."""
        waiting = deque([items] if items else [])
        while waiting and not self.gave_up:
            piece = waiting.popleft()
            if not try_without(piece) and len(piece) > 1:
                waiting += (piece[len(piece) // 2 :], piece[: len(piece) // 2])

    def _try_without(self, cut: Collection[int]) -> bool:
        unwanted = set(cut)
        return not unwanted or self._try(
            [step for step in self._steps if step not in unwanted], self._forgotten
        )

    def _try(self, steps: list[int], forgotten: frozenset[Fact]) -> bool:
        """Keep a smaller capture if it still shows the goal."""
        if (key := (tuple(steps), forgotten)) in self._failed:
            return False
        self._effort += _TRIAL_EFFORT + len(steps)
        fraction = self._effort / (self._effort + _USUAL_EFFORT)
        self._progress(fraction)
        found = self._run(steps, forgotten, part(self._progress, fraction, fraction))
        if found is None:
            self._failed.add(key)
            return False
        self._steps = steps
        self._forgotten = forgotten
        self._best = found
        return True

    def _run(
        self, steps: list[int], forgotten: frozenset[Fact], progress: Progress
    ) -> tuple[Rebuilt, Shown] | None:
        try:
            rebuilt = self._rebuilder.build(steps, forgotten, progress)
        except LayoutError:
            return None
        place = rebuilt.place
        shown = place and shown_in(rebuilt.capture, self._goal, place, strict=self._strict, progress=progress)
        if not shown:
            return None
        work = self._trace.work
        has_later_work = any(work.at(step) for step in steps if step > self._goal.step)
        is_in_order = isinstance(shown.answer, Finding) or shown.answer == len(shown.analysis.trace.work) - 1
        return (rebuilt, shown) if is_in_order or has_later_work else None
