"""Count a script's work against the limits, and report progress on the way."""

from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.limits import MAX_EVALUATIONS, MAX_ITERATIONS
from preddbg.d3d11x.places import LimitError
from preddbg.progress import Progress

_STEPS_PER_REPORT = 500


class Budget:
    """The steps and turns that a run has taken."""

    def __init__(self, progress: Progress) -> None:
        self.steps = 0
        self.turns = 0  # of loops, and calls of the script's functions
        self.node: Node | None = None  # the statement that is running
        self._progress = progress
        self._next_report = 0

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps < self._next_report:
            return
        self._next_report = self.steps + _STEPS_PER_REPORT
        if self.steps > MAX_EVALUATIONS:
            raise LimitError(
                f"The script takes more than {MAX_EVALUATIONS:,} steps. Shorten its loops and its arrays.",
                self.node.offset if self.node else 0,
            )
        self._progress(self.steps / MAX_EVALUATIONS)

    def turn(self, node: Node) -> None:
        self.turns += 1
        if self.turns > MAX_ITERATIONS:
            raise LimitError(
                f"Loops and functions run more than {MAX_ITERATIONS:,} times in all. "
                "Check that this ends, or lower its count.",
                node.offset,
            )
