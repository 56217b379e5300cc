"""The work whose outcome differs between two runs, and why."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import overload

import numpy as np
from numpy.typing import NDArray

from preddbg.analysis.causes.why import sentence_for, verdict_words
from preddbg.analysis.comparison.matching import match_work
from preddbg.analysis.run import Analysis
from preddbg.trace.trace import Trace

_NONE = -1


@dataclass(frozen=True, slots=True)
class Change:
    """One piece of work in both runs, or in only one."""

    before: int | None  # an index into the first trace's work
    after: int | None
    runs: tuple[Analysis, Analysis] = field(repr=False, compare=False)

    @property
    def title(self) -> str:
        """As in "Draw 4 (was 3): was drawn, now skipped"."""
        old, new = self.runs
        if self.before is None:
            assert self.after is not None
            return f"{_name(new, self.after)}: added, {_outcome(new, self.after)}"
        if self.after is None:
            return f"{_name(old, self.before)}: removed, was {_outcome(old, self.before)}"
        renumbered = "" if self.before == self.after else f" (was {self.before + 1})"
        was, now = _outcome(old, self.before), _outcome(new, self.after)
        return f"{_name(new, self.after)}{renumbered}: was {was}, now {now}"

    @property
    def why_before(self) -> str:
        return "" if self.before is None else str(sentence_for(self.runs[0], self.before))

    @property
    def why_after(self) -> str:
        return "" if self.after is None else str(sentence_for(self.runs[1], self.after))


class Changes(Sequence[Change]):
    """In run order. Each Change is made when it is asked for."""

    def __init__(self, before: Analysis, after: Analysis, pairs: NDArray[np.intp]) -> None:
        self._runs, self._pairs = (before, after), pairs

    def __len__(self) -> int:
        return len(self._pairs)

    @overload
    def __getitem__(self, index: int) -> Change: ...
    @overload
    def __getitem__(self, index: slice) -> "Changes": ...
    def __getitem__(self, index: int | slice) -> "Change | Changes":
        if isinstance(index, slice):
            return Changes(*self._runs, self._pairs[index])
        before, after = (None if each == _NONE else each for each in self._pairs[index].tolist())
        return Change(before, after, self._runs)

    def mask(self) -> NDArray[np.bool_]:
        """For each piece of the second trace's work, whether it is here."""
        return np.isin(np.arange(len(self._runs[1].trace.work)), self._pairs[:, 1])


def changes(before: Trace, after: Trace) -> Changes:
    """Work whose verdict differs, that gained or lost a race, or that only one of the runs has."""
    if before is after:
        return Changes(Analysis(before), Analysis(after), np.empty((0, 2), np.intp))
    ones, others = match_work(before, after)
    differs = (before.work_verdicts[ones] != after.work_verdicts[others]) | (
        before.work_races[ones] != after.work_races[others]
    )
    removed = np.setdiff1d(np.arange(len(before.work)), ones, assume_unique=True)
    added = np.setdiff1d(np.arange(len(after.work)), others, assume_unique=True)
    olds = np.r_[removed, ones[differs], np.full(len(added), _NONE)]
    news = np.r_[np.full(len(removed), _NONE), others[differs], added]
    # Removed work goes just after the last pair that came before it.
    positions = np.r_[np.r_[0, others + 1][np.searchsorted(ones, removed)], others[differs], added]
    return Changes(Analysis(before), Analysis(after), np.c_[olds, news][np.argsort(positions, kind="stable")])


def _outcome(analysis: Analysis, index: int) -> str:
    return verdict_words(analysis.trace.work_decision(index))


def _name(analysis: Analysis, index: int) -> str:
    return analysis.names.work(index).words.capitalize()
