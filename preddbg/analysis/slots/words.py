"""The words that a run's buffer predicates read, a page at a time."""

from dataclasses import dataclass

import numpy as np

from preddbg.analysis.causes import wording
from preddbg.analysis.causes.evidence import original
from preddbg.analysis.naming.text import Link, Target
from preddbg.analysis.run import Analysis, kept
from preddbg.pm4.enums import PredicateOp
from preddbg.pm4.opcodes import Op
from preddbg.trace.columns import Column
from preddbg.trace.decisions import Predicate

PAGE_WORDS = 64


@dataclass(frozen=True, slots=True)
class WordTile:
    """What one predicate found."""

    read: Link  # its words say which step read which address
    text: str  # "108" or "?"
    is_nonzero: bool | None
    races: bool


@dataclass(frozen=True, slots=True)
class WordPage:
    """The predicates around the one that is shown, in run order."""

    tiles: tuple[WordTile, ...]
    first: int  # among all that read a word
    current: int  # among the tiles
    total: int


@kept(1)
def word_reads(analysis: Analysis) -> Column:
    """The steps of the predicates that read a word, or may."""
    columns = analysis.trace.columns
    steps = columns.packets(Op.SET_PREDICATION)
    steps = steps[columns.may_run[steps]]
    return steps[np.isin(columns.field(steps, "op"), [PredicateOp.BOOL32, PredicateOp.BOOL64])]


def word_page(analysis: Analysis, step: int) -> WordPage | None:
    """None unless this step is one of several such predicates."""
    steps = word_reads(analysis)
    index = int(steps.searchsorted(step))
    if len(steps) < 2 or index == len(steps) or steps[index] != step:
        return None
    first = index - index % PAGE_WORDS
    return WordPage(_tiles(analysis, first), first, current=index - first, total=len(steps))


@kept(4)
def _tiles(analysis: Analysis, first: int) -> tuple[WordTile, ...]:
    return tuple(_tile(analysis, step) for step in word_reads(analysis)[first : first + PAGE_WORDS].tolist())


def _tile(analysis: Analysis, step: int) -> WordTile:
    names = analysis.names
    found = (each.evidence for each in analysis.trace.made_at(step))
    words = next((each.words for each in found if isinstance(each, Predicate)), ())
    if not words:
        return WordTile(Link(names.step(step).words, Target.SLOT, step), "?", None, races=False)
    value = wording.value_of(words)
    read = Link(
        f"{names.step(step).words} reads {names.address(original(words[0]).location)}", Target.SLOT, step
    )
    is_nonzero = None if value is None else bool(value)
    text = "?" if value is None else wording.number(value)
    return WordTile(read, text, is_nonzero, races=any(word.race for word in words))
