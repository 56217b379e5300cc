"""Why a packet runs or not. Every step and every piece of work points at one Decision."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto
from typing import TYPE_CHECKING

from msgspec import Struct

from preddbg.pm4.enums import Compare
from preddbg.trace.verdicts import DRAWN, NO_ASSUMPTIONS, SKIPPED, UNKNOWN, Assumption, Race, Verdict

if TYPE_CHECKING:
    from preddbg.trace.memory import Word
    from preddbg.trace.slots import QueryResult


class Cause(Enum):
    """What a Decision stands for, and so what its `evidence` and `parts` hold."""

    ALWAYS = auto()  # nothing governs the packet
    NEVER_SET = auto()  # no SET_PREDICATION so far, in a capture whose start is shown
    CLEARED = auto()  # SET_PREDICATION with CLEAR
    PREDICATE = auto()  # evidence: Predicate
    UNSEEN = auto()  # packets that we cannot read may have set the predicate; step -1: before the capture
    COND_EXEC = auto()  # evidence: Comparison, or None if the packet is unreadable
    PRED_EXEC = auto()
    BRANCH = auto()  # a conditional IB's pass arm, or a COND_WRITE's write; evidence: Comparison or None
    DRAW_COUNT = auto()  # whether a multi-draw gets as far as this element; evidence: Comparison or None
    DERAILED = auto()  # the CP may have lost the packet boundaries at this step
    HANG = auto()  # evidence: Comparison or Predicate; None where the packet itself hangs (see its Incident)

    CALL = auto()  # inside the IB that this step calls or chains to; parts: (that packet's decision,)
    CARRIED = auto()  # set in an earlier submit; parts: (that decision,)
    NOT = auto()  # the other arm of this step's branch or chain; parts: (the decision to take it,)
    BOTH = auto()  # parts: (outer, inner)
    EITHER = auto()  # this step may not have run; parts: (whether it ran, the state if so, the state if not)


OFF_CAUSES = (Cause.ALWAYS, Cause.NEVER_SET, Cause.CLEARED)


class Truth(Struct, frozen=True, gc=False):
    """A condition in the in-order run."""

    value: bool | None
    lean: bool | None = None  # the value, or what it is if the suspected writers left memory alone
    race: Race | None = None  # set if hardware could find the opposite

    def __or__(self, other: Truth) -> Truth:
        settled = any(side.value and side.race is None for side in (self, other))
        race = None if settled else self.race or other.race
        return Truth(_either(self.value, other.value), _either(self.lean, other.lean), race)


def _either(left: bool | None, right: bool | None) -> bool | None:
    if left or right:
        return True
    return None if left is None or right is None else False


TRUE, FALSE, UNSURE = Truth(True, True), Truth(False, False), Truth(None)


class Comparison(Struct, frozen=True):
    """A comparison of memory: `(words & mask) function reference`. No words means a register."""

    words: tuple[Word, ...]  # low dword first
    function: Compare
    reference: int
    mask: int


class Flaw(Enum):
    """Why a SET_PREDICATION has no defined answer."""

    LAYOUT = auto()
    OPERATION = auto()
    ALIGNMENT = auto()
    FIRMWARE = auto()  # a PRIMCOUNT chain on firmware that gets it wrong


class Predicate(Struct, frozen=True):
    """What one SET_PREDICATION asked for and found."""

    op: int  # a PredicateOp, or an undefined number
    action: bool  # True: draw if visible, non-zero or no overflow
    waits: bool
    continues: bool
    location: int
    condition: Truth  # visible, overflowed or non-zero: ORed over the chain so far
    words: tuple[Word, ...] = ()  # BOOL32 and BOOL64
    query: QueryResult | None = None  # ZPASS and PRIMCOUNT
    previous: Decision | None = None  # the state that this link continues
    pending: bool = False  # no-wait, and this link's result is not known to have landed
    arrived: bool | None = None  # a what-if's answer to that
    stale: QueryResult | None = None  # the earlier result whose valid bits are still in the slot
    flaw: Flaw | None = None


class Decision(Struct, frozen=True, eq=False):
    index: int  # in Trace.decisions
    cause: Cause
    step: int
    verdict: Verdict
    lean: Verdict | None = None  # only when the verdict is unknown
    race: Race | None = None
    assumes: frozenset[Assumption] = NO_ASSUMPTIONS
    evidence: Predicate | Comparison | None = None
    parts: tuple[Decision, ...] = ()

    @property
    def runs_for_certain(self) -> bool:
        return self.verdict is DRAWN and self.race is None

    @property
    def may_run(self) -> bool:
        verdict = self.verdict
        return verdict is DRAWN or verdict is UNKNOWN or (verdict is SKIPPED and self.race is not None)

    @property
    def is_off(self) -> bool:
        """Of a predication state: whether no predicate is in force."""
        return self.cause in OFF_CAUSES

    def conditions(self) -> Iterator[Decision]:
        """Yield, outermost first, each condition that has to hold for the packet to run."""
        waiting = [self]
        while waiting:
            decision = waiting.pop()
            if decision.cause is Cause.BOTH:
                waiting.extend(reversed(decision.parts))
            elif decision.cause is not Cause.ALWAYS:
                yield decision


ALWAYS = Decision(0, Cause.ALWAYS, -1, DRAWN)
