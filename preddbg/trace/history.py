"""What one pass of the emulator has recorded that bears on the contents of memory."""

from dataclasses import dataclass, field
from functools import cached_property

from preddbg.trace.intervals import IntervalMap
from preddbg.trace.journal import Journal
from preddbg.trace.logs import ReadLog
from preddbg.trace.steps import Steps
from preddbg.trace.suspects import Suspects
from preddbg.trace.sync import Sync
from preddbg.trace.turns import Turns


@dataclass(eq=False)
class History:
    """The records of one pass. Step numbers and ticks mean nothing in another pass: see `step_like`."""

    steps: Steps
    journal: Journal
    sync: Sync
    suspects: Suspects
    read_log: ReadLog
    turns: Turns
    _first_steps: dict[int, dict[tuple[int, int], int]] = field(default_factory=dict)  # by submit and place

    def end_of(self, submit: int) -> int:
        """The step after a submit's last, as far as it has run."""
        return self.turns.submit_ends.get(submit, len(self.steps))

    def step_like(self, other: "History", step: int) -> int | None:
        """Find here the step of another pass, in which a loop or a generated IB may have gone differently.

        Where the packet cannot be found, give its submit's first step, so that all of that counts as later.
        """
        submit = other.turns.submit_at(step)
        if submit >= len(self.turns.submit_starts):
            return None
        start = self.turns.submit_starts[submit]
        if not 0 <= step < len(other.steps):
            return start
        location = other.steps.location(step)
        same_place = start + step - other.turns.submit_starts[submit]
        if same_place < len(self.steps) and self._place(same_place) == (submit, location):
            return same_place
        if submit not in self._first_steps:
            steps = reversed(range(start, self.end_of(submit)))
            self._first_steps[submit] = {self._place(each): each for each in steps}
        return self._first_steps[submit].get((submit, location), start)

    def _place(self, step: int) -> tuple[int, int]:
        return self.turns.submit_at(step), self.steps.location(step)

    def last_read(self, location: int) -> int:
        """The last step that reads a dword, or -1. For a finished pass only."""
        return max(self._last_dword_reads.get(location, -1), self._last_range_reads.get(location))

    @cached_property
    def _last_dword_reads(self) -> dict[int, int]:
        return dict(zip(self.read_log.dword_locations, self.read_log.dword_steps, strict=True))

    @cached_property
    def _last_range_reads(self) -> IntervalMap:
        found, ranges = IntervalMap(), self.read_log.ranges
        for step, location, size_bytes in zip(ranges[::3], ranges[1::3], ranges[2::3], strict=True):
            found.put(location, location + size_bytes, step)
        return found
