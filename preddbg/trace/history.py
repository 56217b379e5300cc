"""What one pass of the emulator has recorded that bears on the contents of memory."""

from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property

from preddbg.trace.intervals import IntervalMap
from preddbg.trace.journal import Journal
from preddbg.trace.logs import ReadLog
from preddbg.trace.steps import Steps
from preddbg.trace.suspects import Suspects
from preddbg.trace.sync import Sync


@dataclass(eq=False)
class History:
    """The records of one pass. Step numbers and ticks mean nothing in another pass: see `step_like`."""

    steps: Steps
    journal: Journal
    sync: Sync
    suspects: Suspects
    read_log: ReadLog
    submit_starts: list[int]
    _first_steps: dict[int, dict[int, int]] = field(default_factory=dict)  # by submit, and then by location

    def submit_at(self, step: int) -> int:
        return max(bisect_right(self.submit_starts, step) - 1, 0)

    def steps_of(self, submit: int) -> range:
        """The steps of a submit, as far as it has run."""
        starts = self.submit_starts
        return range(starts[submit], starts[submit + 1] if submit + 1 < len(starts) else len(self.steps))

    def step_like(self, other: "History", step: int) -> int | None:
        """Find here the step of another pass, in which a loop or a generated IB may have gone differently.

        Where the packet cannot be found, give its submit's first step, so that all of that counts as later.
        """
        submit = other.submit_at(step)
        if submit >= len(self.submit_starts):
            return None
        own = self.steps_of(submit)
        if not 0 <= step < len(other.steps):
            return own.start
        location = other.steps.location(step)
        same_place = own.start + step - other.submit_starts[submit]
        if same_place in own and self.steps.location(same_place) == location:
            return same_place
        if submit not in self._first_steps:
            self._first_steps[submit] = {self.steps.location(each): each for each in reversed(own)}
        return self._first_steps[submit].get(location, own.start)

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
