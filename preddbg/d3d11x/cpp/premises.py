"""Keep what a run takes for granted, and which of its calls rest on each."""

from collections.abc import Callable
from dataclasses import replace

from preddbg.capture.script import Premise
from preddbg.d3d11x.places import Lines

NOT_NULL = "Taken not to be null"
CHECK_PASSES = "Error checks taken to pass"
PASSED_OVER = "Passed over, as it makes no GPU call"
RUNS_ONCE = "Macros taken to run their block once"


class Premises:
    """Most premises hold for every later call. One that only decides whether some draws are made is local."""

    def __init__(self, lines: Lines, next_order: Callable[[], int]) -> None:
        self.all: list[Premise] = []
        self.local: tuple[int, ...] = ()  # those that govern the running code
        self.are_local = False  # what new ones are
        self.uses = 0  # how often any has been leaned on
        self._lines = lines
        self._next_order = next_order
        self._indices: dict[tuple[str, str], int] = {}

    def line(self, offset: int) -> int:
        return self._lines.line(offset)

    def add(self, topic: str, subject: str, offset: int) -> None:
        self.uses += 1
        index = self._indices.setdefault((topic, subject), len(self.all))
        if index == len(self.all):
            self.all.append(Premise(topic, subject, self.line(offset)))
        if self.all[index].from_order is not None:
            return
        if not self.are_local:
            self.all[index] = replace(self.all[index], from_order=self._next_order())
        elif index not in self.local:
            self.local += (index,)

    def add_line(self, topic: str, offset: int) -> None:
        self.add(topic, f"line {self.line(offset)}", offset)
