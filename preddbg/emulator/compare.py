"""The CP's tests on words that may be unknown or raced."""

import operator
from collections.abc import Callable, Sequence
from itertools import product

from preddbg.pm4.enums import Compare
from preddbg.pm4.forms import Form
from preddbg.trace.decisions import Comparison, Word
from preddbg.trace.truth import FALSE, TRUE, UNSURE, Truth
from preddbg.trace.verdicts import NO_ASSUMPTIONS, Assumption

DWORD = 0xFFFF_FFFF

_OPERATORS: dict[Compare, Callable[[int, int], bool]] = {
    Compare.LESS: operator.lt,
    Compare.LESS_EQUAL: operator.le,
    Compare.EQUAL: operator.eq,
    Compare.NOT_EQUAL: operator.ne,
    Compare.GREATER_EQUAL: operator.ge,
    Compare.GREATER: operator.gt,
}


def make_test(words: tuple[Word, ...], form: Form, packet: Sequence[int]) -> Comparison | None:
    """The test of a wait, a COND_WRITE or a conditional IB. None if its function is undefined."""
    function = form.function.read(packet)
    if function > Compare.GREATER:
        return None
    return Comparison(words, Compare(function), form.reference.read(packet), form.mask.read(packet))


def nonzero_test(word: Word) -> Comparison:
    return Comparison((word,), Compare.NOT_EQUAL, 0, DWORD)


def nonzero(word: Word) -> Truth:
    if word.value is not None and word.race is None:
        return TRUE if word.value else FALSE
    if word.is_nonzero and word.value is None:
        return Truth(True, True, word.race if any(not other for other in word.others) else None)
    return truth_of(nonzero_test(word))


def passes(test: Comparison, dwords: Sequence[int | None]) -> bool | None:
    value = 0
    for index, dword in enumerate(dwords):
        if dword is None and test.mask >> 32 * index & DWORD:
            return None
        value |= (dword or 0) << 32 * index
    return _OPERATORS[test.function](value & test.mask, test.reference)


def truth_of(test: Comparison | None) -> Truth:
    if test is not None and test.function is Compare.ALWAYS:
        return TRUE
    if test is None or not test.words:
        return UNSURE
    value = passes(test, [word.value for word in test.words])
    race = next((word.race for word in test.words if word.race), None)
    if race and value is not None:
        options = product(*({word.value, *word.others} for word in test.words))
        race = race if any(passes(test, option) is not value for option in options) else None
    return Truth(value, passes(test, [word.lean for word in test.words]), race)


def assumptions_of(test: Comparison | None) -> frozenset[Assumption]:
    return NO_ASSUMPTIONS.union(*(word.assumes for word in test.words)) if test else NO_ASSUMPTIONS
