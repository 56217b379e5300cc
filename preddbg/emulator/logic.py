"""Makes Decisions, and combines them in three-valued logic with leans and races."""

from preddbg.trace.decisions import ALWAYS, Cause, Comparison, Decision, Predicate
from preddbg.trace.trace import Trace
from preddbg.trace.truth import Truth
from preddbg.trace.verdicts import (
    DRAWN,
    NO_ASSUMPTIONS,
    SKIPPED,
    UNKNOWN,
    UNREACHED,
    Assumption,
    Race,
    Verdict,
)

_OPPOSITE = {DRAWN: SKIPPED, SKIPPED: DRAWN, UNKNOWN: UNKNOWN, UNREACHED: UNREACHED}


def _likely(decision: Decision) -> Verdict | None:
    return decision.lean if decision.verdict is UNKNOWN else decision.verdict


def _and(first: Verdict | None, second: Verdict | None) -> Verdict:
    if SKIPPED in (first, second):
        return SKIPPED
    return DRAWN if first is DRAWN and second is DRAWN else UNKNOWN


class Logic:
    """Every Decision of a run is made here, which numbers it and adds it to the Trace at the current step."""

    def __init__(self, trace: Trace) -> None:
        self._decisions = trace.decisions
        self._headers = trace.steps.headers
        self._tables_are_borrowed = trace.chip.is_newer

    def make(
        self,
        cause: Cause,
        verdict: Verdict,
        *,
        lean: Verdict | None = None,
        race: Race | None = None,
        assumes: frozenset[Assumption] = NO_ASSUMPTIONS,
        evidence: Predicate | Comparison | None = None,
        parts: tuple[Decision, ...] = (),
    ) -> Decision:
        decisions = self._decisions
        lean = lean if verdict is UNKNOWN else None
        decision = Decision(
            len(decisions), cause, len(self._headers) - 1, verdict, lean, race, assumes, evidence, parts
        )
        decisions.append(decision)
        return decision

    def certain(
        self, cause: Cause, verdict: Verdict, evidence: Predicate | None, assumes: frozenset[Assumption]
    ) -> Decision:
        """`make` for the commonest decisions, which have no lean, race or parts."""
        decisions = self._decisions
        decision = Decision(
            len(decisions), cause, len(self._headers) - 1, verdict, None, None, assumes, evidence
        )
        decisions.append(decision)
        return decision

    def when(
        self,
        cause: Cause,
        truth: Truth,
        *,
        runs_if: bool = True,
        assumes: frozenset[Assumption],
        evidence: Predicate | Comparison | None,
    ) -> Decision:
        """Decide by a condition that was read from memory."""
        verdict = UNKNOWN
        if truth.value is not None:
            verdict = DRAWN if truth.value is runs_if else SKIPPED
        lean = None
        if truth.lean is not None:
            lean = DRAWN if truth.lean is runs_if else SKIPPED
        if self._tables_are_borrowed and cause is not Cause.PREDICATE:  # a predicate has a Flaw to say so
            return self.make(Cause.UNDEFINED, UNKNOWN, lean=lean)
        return self.make(cause, verdict, lean=lean, race=truth.race, assumes=assumes, evidence=evidence)

    def undefined(self, ran: Decision) -> Decision:
        """The decision for a packet that is wrong for its chip, if it gets that far."""
        return self.both(ran, self.make(Cause.UNDEFINED, UNKNOWN))

    def through(
        self, cause: Cause, inner: Decision, assumes: frozenset[Assumption] = NO_ASSUMPTIONS
    ) -> Decision:
        """The same answer, reached by way of the current step."""
        if inner is ALWAYS or inner.verdict is UNREACHED:
            return inner
        return self.make(
            cause,
            inner.verdict,
            lean=inner.lean,
            race=inner.race,
            assumes=inner.assumes | assumes,
            parts=(inner,),
        )

    def negate(self, taken: Decision) -> Decision:
        lean = None if taken.lean is None else _OPPOSITE[taken.lean]
        return self.make(
            Cause.NOT,
            _OPPOSITE[taken.verdict],
            lean=lean,
            race=taken.race,
            assumes=taken.assumes,
            parts=(taken,),
        )

    def both(self, outer: Decision, inner: Decision) -> Decision:
        """The decision for a packet that runs only if both of these let it."""
        if outer is ALWAYS:
            return inner
        if inner is ALWAYS or not outer.may_run:
            return outer
        lean = _and(_likely(outer), _likely(inner))
        return self.make(
            Cause.BOTH,
            _and(outer.verdict, inner.verdict),
            lean=None if lean is UNKNOWN else lean,
            race=(outer.race or inner.race) if inner.may_run else None,  # else it is skipped whoever wins
            assumes=outer.assumes | inner.assumes,
            parts=(outer, inner),
        )

    def either(self, ran: Decision, new: Decision, old: Decision) -> Decision:
        """The state after a packet that may or may not have replaced `old` with `new`."""
        if old.cause is Cause.EITHER and old.parts[0] is ran:
            old = old.parts[2]  # both packets ran, or neither did
        race = new.race or old.race
        assumes = new.assumes | old.assumes
        if new.verdict is old.verdict and new.verdict is not UNKNOWN:
            return self.make(Cause.EITHER, new.verdict, race=race, assumes=assumes, parts=(ran, new, old))
        verdict = {DRAWN: new.verdict, SKIPPED: old.verdict}.get(ran.verdict, UNKNOWN)
        if _likely(ran) is DRAWN:
            lean = _likely(new)
        elif _likely(ran) is SKIPPED:
            lean = _likely(old)
        else:  # either state may hold, so there is a lean only where they agree
            lean = _likely(new) if _likely(new) is _likely(old) else None
        return self.make(
            Cause.EITHER,
            verdict,
            lean=lean,
            race=race or ran.race,
            assumes=assumes | ran.assumes,
            parts=(ran, new, old),
        )
