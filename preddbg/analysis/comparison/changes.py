"""The work whose outcome differs between two runs, and why."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import overload

import numpy as np
from numpy.typing import NDArray

from preddbg.analysis.causes.why import sentence_for, verdict_words
from preddbg.analysis.comparison.alignment import Pairs
from preddbg.analysis.comparison.conditions import ConditionChange, ConditionComparer
from preddbg.analysis.comparison.matching import match_work
from preddbg.analysis.comparison.packets import PacketChange, PacketComparer
from preddbg.analysis.naming.text import listing
from preddbg.analysis.run import Analysis
from preddbg.progress import Progress, part, tracked, unwatched
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import UNKNOWN

_NONE = -1


class Comparers:
    """Two runs with their work paired, and what compares that work more closely, made on first use."""

    def __init__(self, before: Trace, after: Trace, pairs: Pairs) -> None:
        self.runs = Analysis(before), Analysis(after)
        self._pairs = pairs

    @cached_property
    def conditions(self) -> ConditionComparer:
        return ConditionComparer(*self.runs, self._pairs)

    @cached_property
    def packets(self) -> PacketComparer:
        return PacketComparer(*self.runs, self._pairs)


@dataclass(frozen=True, slots=True)
class Change:
    """One piece of work in both runs, or in only one."""

    before: int | None  # an index into the first trace's work
    after: int | None
    _comparers: Comparers = field(repr=False, compare=False)

    @property
    def runs(self) -> tuple[Analysis, Analysis]:
        return self._comparers.runs

    @property
    def conditions(self) -> tuple[ConditionChange, ...]:
        """Where both verdicts are unknown, how the conditions that they turn on differ."""
        if self.before is None or self.after is None:
            return ()
        old, new = self.runs
        if not old.trace.work_verdicts[self.before] == new.trace.work_verdicts[self.after] == UNKNOWN:
            return ()
        return self._comparers.conditions.between(self.before, self.after)

    @property
    def changed_aspects(self) -> str:
        """As in "polarity and wait", or empty."""
        return str(listing(list(dict.fromkeys(each.aspect.words for each in self.conditions))))

    @property
    def packets(self) -> tuple[PacketChange, ...]:
        """The packets that differ on the way to the two verdicts. There are none if only inputs differ."""
        if self.before is None or self.after is None:
            return ()
        return self._comparers.packets.between(self.before, self.after)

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
        if aspects := self.changed_aspects:
            return f"{_name(new, self.after)}{renumbered}: unknown in both, but its {aspects} changed"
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

    def __init__(self, comparers: Comparers, pairs: NDArray[np.intp]) -> None:
        self._comparers = comparers
        self._pairs = pairs

    def __len__(self) -> int:
        return len(self._pairs)

    @overload
    def __getitem__(self, index: int) -> Change: ...
    @overload
    def __getitem__(self, index: slice) -> "Changes": ...
    def __getitem__(self, index: int | slice) -> "Change | Changes":
        if isinstance(index, slice):
            return Changes(self._comparers, self._pairs[index])
        before, after = (None if each == _NONE else each for each in self._pairs[index].tolist())
        return Change(before, after, self._comparers)

    def mask(self) -> NDArray[np.bool_]:
        """For each piece of the second trace's work, whether it is here."""
        return np.isin(np.arange(len(self._comparers.runs[1].trace.work)), self._pairs[:, 1])


def changes(before: Trace, after: Trace, progress: Progress = unwatched) -> Changes:
    """Work whose verdict, race or unknown condition differs, or that only one of the runs has."""
    if before is after:
        nothing = np.empty(0, np.intp)
        return Changes(Comparers(before, after, (nothing, nothing)), np.empty((0, 2), np.intp))
    ones, others = match_work(before, after, part(progress, 0, 0.3))
    comparers = Comparers(before, after, (ones, others))
    differs = (before.work_verdicts[ones] != after.work_verdicts[others]) | (
        before.work_races[ones] != after.work_races[others]
    )
    if not _ran_same_packets(before, after):
        unknown = np.flatnonzero(~differs & (before.work_verdicts[ones] == UNKNOWN))
        differs[unknown] = _differ_in_conditions(
            comparers, (ones[unknown], others[unknown]), part(progress, 0.3, 1)
        )
    removed = np.setdiff1d(np.arange(len(before.work)), ones, assume_unique=True)
    added = np.setdiff1d(np.arange(len(after.work)), others, assume_unique=True)
    olds = np.r_[removed, ones[differs], np.full(len(added), _NONE)]
    news = np.r_[np.full(len(removed), _NONE), others[differs], added]
    # Removed work goes just after the last pair that came before it.
    positions = np.r_[np.r_[0, others + 1][np.searchsorted(ones, removed)], others[differs], added]
    return Changes(comparers, np.c_[olds, news][np.argsort(positions, kind="stable")])


def _ran_same_packets(before: Trace, after: Trace) -> bool:
    """If so, a what-if may have settled one of a draw's conditions, but it has changed none."""
    is_edited = before.steps.edited or after.steps.edited
    return before.capture.submits is after.capture.submits and before.chip == after.chip and not is_edited


def _differ_in_conditions(comparers: Comparers, pairs: Pairs, progress: Progress) -> NDArray[np.bool_]:
    """Much work shares a decision, so each pair of decisions is compared once."""
    old, new = (
        np.frombuffer(run.trace.work.decision_indices, np.uint32)[side].astype(np.int64)
        for run, side in zip(comparers.runs, pairs, strict=True)
    )
    _, firsts, places = np.unique(old << 32 | new, return_index=True, return_inverse=True)
    examples = np.c_[pairs][firsts].tolist()
    found = [bool(comparers.conditions.between(*each)) for each in tracked(examples, progress)]
    return np.array(found, np.bool_)[places]


def _outcome(analysis: Analysis, index: int) -> str:
    return verdict_words(analysis.trace.work_decision(index))


def _name(analysis: Analysis, index: int) -> str:
    return analysis.names.work(index).words.capitalize()
