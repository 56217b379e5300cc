"""Phrases that the sentence and the chain share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from preddbg.analysis.naming.names import Names
from preddbg.analysis.naming.text import Link, Piece, Target, Text, listing, say
from preddbg.analysis.run import Analysis
from preddbg.plain_text import counted
from preddbg.pm4.enums import Compare, PredicateOp
from preddbg.pm4.header import opcode_of
from preddbg.pm4.opcodes import is_known
from preddbg.trace.barren import Barren, Lack
from preddbg.trace.decisions import Comparison, Decision, Hazard, Predicate, Word, Write
from preddbg.trace.steps import Filler
from preddbg.trace.suspects import Suspected
from preddbg.trace.verdicts import DRAWN, UNKNOWN

MAX_NAMED = 6
SHORTEST_RUN = 3
_MOST_SORTED_INTO_RUNS = 64

_COMPARISONS = {
    Compare.ALWAYS: "anything",
    Compare.LESS: "less than {}",
    Compare.LESS_EQUAL: "at most {}",
    Compare.EQUAL: "{}",
    Compare.NOT_EQUAL: "other than {}",
    Compare.GREATER_EQUAL: "at least {}",
    Compare.GREATER: "more than {}",
}


@dataclass(frozen=True, slots=True)
class Outcomes:
    """The words for what becomes of the packet if a condition lets things run, and if not."""

    runs: str = "drawn"
    skips: str = "skipped"

    def of(self, runs: bool) -> str:
        return self.runs if runs else self.skips


def number(value: int) -> str:
    """Small values are counts, and large ones bit patterns."""
    if value < 0x10000:
        return f"{value:,}"
    return f"{value:#x}" if value < 2**32 else f"{value:#018x}"


def value_of(words: Sequence[Word]) -> int | None:
    values = [word.value for word in words]
    return None if None in values else sum((value or 0) << 32 * index for index, value in enumerate(values))


def comparison(test: Comparison) -> str:
    """What a test looks for, to follow "is"."""
    everything = (1 << 32 * len(test.words)) - 1
    mask = "" if test.mask & everything == everything else f" under the mask {test.mask:#x}"
    return _COMPARISONS[test.function].format(number(test.reference)) + mask


def condition_words(op: int) -> tuple[str, str]:
    """A predicate's raw condition when it is false, and when it is true."""
    if op == PredicateOp.ZPASS:
        return "not visible", "visible"
    if op == PredicateOp.PRIMCOUNT:
        return "there is no overflow", "there is an overflow"
    return "it is zero", "it is not zero"


def runs_if(predicate: Predicate) -> bool:
    """The value of the raw condition at which predicated packets run."""
    return predicate.action != (predicate.op == PredicateOp.PRIMCOUNT)


def runs_of(indices: Iterable[int]) -> list[range]:
    """Split rising indices into runs of consecutive ones. Fewer than three are left as single ones."""
    runs: list[range] = []
    for _, group in groupby(enumerate(indices), lambda pair: pair[1] - pair[0]):
        members = [index for _, index in group]
        if len(members) >= SHORTEST_RUN:
            runs.append(range(members[0], members[-1] + 1))
        else:
            runs += [range(index, index + 1) for index in members]
    return runs


def some_work(names: Names, indices: Sequence[int], conjunction: str) -> Text:
    """As in "draw 3, 4 or 7" or "draws 3–9 and 12", for work of one kind in run order."""
    runs = runs_of(indices)
    if len(runs) > MAX_NAMED:
        return _scattered(names, range(indices[0], indices[-1] + 1), len(indices), conjunction)
    has_range = len(runs) < len(indices)
    is_plural = has_range or (conjunction == "and" and len(indices) > 1)
    links = [names.work_run(run) if len(run) > 1 else names.work(run[0], plural=is_plural) for run in runs]
    numbers = [replace(link, words=link.words.partition(" ")[2]) for link in links[1:]]
    return say(
        "any of " if has_range and conjunction == "or" else "", listing([links[0], *numbers], conjunction)
    )


def _scattered(names: Names, span: range, count: int, conjunction: str) -> Text:
    """As in "57 draws from 3 to 90", for some of the work in a span that has too many to name."""
    if count == len(span):
        return say("any of " if conjunction == "or" else "", names.work_run(span))
    noun = names.work(span[0], plural=True).words.partition(" ")[0]
    first, last = (Link(str(index + 1), Target.WORK, index) for index in (span[0], span[-1]))
    return say("any of " if conjunction == "or" else "", f"{count:,} {noun} from ", first, " to ", last)


def any_work(analysis: Analysis, indices: NDArray[np.intp]) -> list[Piece]:
    """Name work of any kinds, kind by kind."""
    kinds = analysis.trace.work.kind_column[indices]
    return [_many(analysis.names, indices[kinds == kind].data, int, "and") for kind in np.unique(kinds)]


def _many(names: Names, keys: Sequence[int], index_of: Callable[[int], int], conjunction: str) -> Text:
    """As `some_work`, in a time that does not grow with the work. `index_of` turns a key into an index."""
    if len(keys) <= _MOST_SORTED_INTO_RUNS:
        return some_work(names, [index_of(key) for key in keys], conjunction)
    return _scattered(names, range(index_of(keys[0]), index_of(keys[-1]) + 1), len(keys), conjunction)


def lack(names: Names, barren: Barren) -> Text:
    """Why a draw can pass nothing, with the packet that saw to it."""
    if barren.lack is Lack.NO_VERTICES:
        return say(barren.lack.value)
    return say(barren.lack.value, ", as set at ", names.step(barren.step))


def unseen(analysis: Analysis, step: int) -> Text:
    """What lies at a step that the model cannot see into."""
    names = analysis.names
    filler = analysis.trace.steps.filler(step)
    if filler is Filler.MISSING_IB:
        return say(
            "the missing IB at ",
            names.memory(analysis.trace.steps.location(step)),
            " (",
            names.step(step),
            ")",
        )
    if filler is not None:
        return say("the gap at ", names.step(step))
    opcode = opcode_of(analysis.trace.steps.headers[step])
    if opcode is not None and not is_known(opcode, analysis.trace.chip.generation):
        return say("the unknown packet at ", names.step(step))
    return say("the unseen part of ", names.actor(step))


def some_unseen(analysis: Analysis, steps: Sequence[int]) -> list[Piece]:
    pieces: list[Piece] = [unseen(analysis, step) for step in steps[:2]]
    return pieces + ([counted(len(steps) - 2, "more gap")] if len(steps) > 2 else [])


def suspects(analysis: Analysis, suspected: Suspected, conjunction: str) -> Text:
    work = analysis.trace.work
    pieces: list[Piece] = [
        _many(analysis.names, steps, lambda step: work.at(step)[0], conjunction)
        for steps in (suspected.dispatches, suspected.draws)
        if steps
    ]
    pieces += some_unseen(analysis, suspected.unseen)
    # Lists inside a list need a word of their own between them.
    is_nested = any(" and " in str(piece) for piece in pieces)
    return listing(pieces, "as well as" if is_nested and conjunction == "and" else conjunction)


def would_have_written(names: Names, write: Write, location: int) -> Text:
    value = write.constant_at(location)
    what = "" if value is None else f"{number(value)} to "
    return say(
        names.actor(write.step), f" would have written {what}", names.memory(location), " but was skipped"
    )


def missing_steps(hazard: Hazard) -> Text:
    needs = [need.value for need in hazard.missing]
    return say(listing(needs), " is missing" if len(needs) == 1 else " are missing")


def race(decision: Decision, outcomes: Outcomes, how: Text) -> Text:
    """A second sentence, with the other outcome."""
    if decision.verdict is UNKNOWN:
        return say(". It is also a race: the answer can differ if ", how)
    return say(f". But it is a race: {outcomes.of(decision.verdict is not DRAWN)} instead if ", how)
