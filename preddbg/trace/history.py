"""What one pass of the emulator has recorded that bears on the contents of memory."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from preddbg.capture.memory import INSERTED
from preddbg.trace.decisions import Decision, Predicate
from preddbg.trace.intervals import IntervalMap
from preddbg.trace.journal import Journal
from preddbg.trace.locations import last_step_by
from preddbg.trace.logs import ReadLog
from preddbg.trace.steps import Steps
from preddbg.trace.suspects import Suspects
from preddbg.trace.sync import Sync
from preddbg.trace.turns import Turns
from preddbg.trace.work import WorkList


@dataclass(eq=False)
class History:
    """The records of one pass. Step numbers and ticks mean nothing in another pass: see `step_like`."""

    steps: Steps
    work: WorkList
    decisions: list[Decision]
    journal: Journal
    sync: Sync
    suspects: Suspects
    read_log: ReadLog
    turns: Turns
    _runs: dict[int, dict[int, list[int]]] = field(default_factory=dict)  # steps, by submit and location

    def end_of(self, submit: int) -> int:
        """The step after a submit's last, as far as it has run."""
        return self.turns.submit_ends.get(submit, len(self.steps))

    def tick_like(self, other: "History", tick: int) -> int | None:
        """Find here the moment of another pass, if this one got that far."""
        their_step = last_step_by(tick)
        step = their_step if other is self else self.step_like(other, their_step)
        return None if step is None else tick + 2 * (step - their_step)

    def step_like(self, other: "History", step: int) -> int | None:
        """Find here the step of another pass, which may have had edits, or a loop that went differently.

        For an inserted packet, give the step that follows its place. Where a packet cannot be found, give its
        submit's first step, so that all of that counts as later.
        """
        submit = other.turns.submit_at(step)
        if submit >= len(self.turns.submit_starts):
            return None
        start = self.turns.submit_starts[submit]
        if not 0 <= step < len(other.steps):
            return start
        captured = step
        while (found := self.same_step(other, captured)) is None and other.steps.address(
            captured
        ) >= INSERTED:
            captured -= 1
        return start if found is None else found + (captured < step)

    def same_step(self, other: "History", step: int) -> int | None:
        """The step here of the packet at another pass's step. Of several runs, the nearest to its place."""
        submit, location = other._place(step)
        if submit >= len(self.turns.submit_starts):
            return None
        their_start, inserted = other.turns.submit_starts[submit], other.steps.inserted
        guess = self.turns.submit_starts[submit] + step - their_start
        if not self.steps.inserted:
            guess -= bisect_left(inserted, step) - bisect_left(inserted, their_start)
        if guess < len(self.steps) and self._place(guess) == (submit, location):
            return guess
        runs = self._runs_in(submit).get(location, [])
        position = bisect_left(runs, guess)
        return min(runs[max(position - 1, 0) : position + 1], key=lambda run: abs(run - guess), default=None)

    def _runs_in(self, submit: int) -> dict[int, list[int]]:
        if submit not in self._runs:
            runs = self._runs[submit] = defaultdict(list)
            for step in range(self.turns.submit_starts[submit], self.end_of(submit)):
                if self.turns.submit_at(step) == submit:
                    runs[self.steps.location(step)].append(step)
        return self._runs[submit]

    def _place(self, step: int) -> tuple[int, int]:
        return self.turns.submit_at(step), self.steps.location(step)

    def last_read(self, location: int, before_step: int) -> int:
        """The last step before another that reads a dword, or -1. For a finished pass only."""
        steps = self._dword_reads.get(location, [])
        count = bisect_left(steps, before_step)
        return max(
            steps[count - 1] if count else -1, min(self._last_range_reads.get(location), before_step - 1)
        )

    def is_governed_by(self, step: int, location: int) -> bool:
        """Whether a packet runs under a predicate on a word, or on the driver's copy of it.

        Only a capture with dumped memory asks. Its predicates keep their words, and so outlive their Memory.
        """
        conditions = self.decisions[self.steps.decision_indices[step]].conditions()
        predicates = (each.evidence for each in conditions if isinstance(each.evidence, Predicate))
        words = (word for predicate in predicates for word in predicate.words[:1])
        return any(location in (word.location, (word.source or word).location) for word in words)

    @cached_property
    def _dword_reads(self) -> dict[int, list[int]]:
        found = defaultdict(list)
        for location, step in zip(self.read_log.dword_locations, self.read_log.dword_steps, strict=True):
            found[location].append(step)
        return found

    @cached_property
    def _last_range_reads(self) -> IntervalMap:
        found, ranges = IntervalMap(), self.read_log.ranges
        for step, location, size_bytes in zip(ranges[::3], ranges[1::3], ranges[2::3], strict=True):
            found.put(location, location + size_bytes, step)
        return found


class Foresight(NamedTuple):
    """The finished passes that a pass may look ahead in. Without what-ifs they are the same one."""

    rehearsal: History | None  # with the same what-ifs: it tells what another queue goes on to write
    dumped: History  # with none, as on the real machine: it tells which write a memory dump shows
