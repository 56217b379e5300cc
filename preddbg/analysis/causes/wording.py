"""Phrases that the sentence and the chain share."""

from collections.abc import Sequence
from dataclasses import dataclass

from preddbg.analysis.naming.names import Names
from preddbg.analysis.naming.text import Link, Piece, Target, Text, listing, say
from preddbg.analysis.run import Analysis
from preddbg.plain_text import counted
from preddbg.pm4.enums import Compare, PredicateOp
from preddbg.pm4.header import opcode_of
from preddbg.pm4.opcodes import is_known
from preddbg.trace.decisions import Comparison, Decision, Hazard, Predicate, Word, Write
from preddbg.trace.steps import Filler
from preddbg.trace.suspects import Suspected
from preddbg.trace.verdicts import DRAWN, UNKNOWN

MAX_NAMED = 6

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


def some_work(names: Names, indices: Sequence[int], conjunction: str, total: int | None = None) -> Text:
    """As in "draw 3, 4 or 7", for work of one kind."""
    first = names.work(indices[0])
    if conjunction == "and" and len(indices) == 2:
        return say(first, " and ", names.work(indices[1]))
    if conjunction == "and" and len(indices) > 2:
        first = names.work(indices[0], plural=True)
    pieces: list[Piece] = [first]
    pieces += [Link(str(index + 1), Target.WORK, index) for index in indices[1:MAX_NAMED]]
    if (more := (total or len(indices)) - len(pieces)) > 0:
        pieces.append(f"any of {more:,} more" if conjunction == "or" else f"{more:,} more")
    return listing(pieces, conjunction)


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
    pieces: list[Piece] = []
    for steps in (suspected.dispatches, suspected.draws):
        if steps:
            # The latest are the likeliest writers.
            indices = [analysis.trace.work.at(step)[0] for step in steps[-MAX_NAMED:]]
            pieces.append(some_work(analysis.names, indices, conjunction, len(steps)))
    return listing(pieces + some_unseen(analysis, suspected.unseen), conjunction)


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
