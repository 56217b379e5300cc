"""Makes Decisions, and combines them in three-valued logic with leans and races."""

from preddbg.trace.decisions import ALWAYS, Cause, Comparison, Decision, Predicate, Truth
from preddbg.trace.trace import Trace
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


class Logic:
    def __init__(self, trace: Trace) -> None:
        self._decisions = trace.decisions
        self._headers = trace.steps.headers

    def make(
        self,
        cause: Cause,
        verdict: Verdict,
        lean: Verdict | None = None,
        race: Race | None = None,
        assumes: frozenset[Assumption] = NO_ASSUMPTIONS,
        evidence: Predicate | Comparison | None = None,
        parts: tuple[Decision, ...] = (),
    ) -> Decision:
        """Record a decision at the current step."""
        decisions = self._decisions
        lean = lean if verdict is UNKNOWN else None
        decision = Decision(
            len(decisions), cause, len(self._headers) - 1, verdict, lean, race, assumes, evidence, parts
        )
        decisions.append(decision)
        return decision

    def when(
        self,
        cause: Cause,
        truth: Truth,
        runs_if: bool,
        assumes: frozenset[Assumption],
        evidence: Predicate | Comparison | None,
    ) -> Decision:
        if truth.value is not None:
            return self.make(
                cause, DRAWN if truth.value is runs_if else SKIPPED, None, truth.race, assumes, evidence
            )
        lean = None if truth.lean is None else DRAWN if truth.lean is runs_if else SKIPPED
        return self.make(cause, UNKNOWN, lean, truth.race, assumes, evidence)

    def through(
        self, cause: Cause, inner: Decision, assumes: frozenset[Assumption] = NO_ASSUMPTIONS
    ) -> Decision:
        """The same answer, reached by way of the current step."""
        if inner is ALWAYS or inner.verdict is UNREACHED:
            return inner
        return self.make(
            cause, inner.verdict, inner.lean, inner.race, inner.assumes | assumes, None, (inner,)
        )

    def negate(self, taken: Decision) -> Decision:
        lean = None if taken.lean is None else _OPPOSITE[taken.lean]
        return self.make(Cause.NOT, _OPPOSITE[taken.verdict], lean, taken.race, taken.assumes, None, (taken,))

    def both(self, outer: Decision, inner: Decision) -> Decision:
        if outer is ALWAYS:
            return inner
        if inner is ALWAYS or not outer.may_run:
            return outer
        verdicts, leans = {outer.verdict, inner.verdict}, {_likely(outer), _likely(inner)}
        verdict = SKIPPED if SKIPPED in verdicts else UNKNOWN if UNKNOWN in verdicts else DRAWN
        lean = SKIPPED if SKIPPED in leans else DRAWN if leans == {DRAWN} else None
        race = (outer.race or inner.race) if inner.may_run else None
        return self.make(Cause.BOTH, verdict, lean, race, outer.assumes | inner.assumes, None, (outer, inner))

    def either(self, ran: Decision, new: Decision, old: Decision) -> Decision:
        """The state after a packet that may or may not have replaced `old` with `new`."""
        if old.cause is Cause.EITHER and old.parts[0] is ran:
            old = old.parts[2]  # both packets ran, or neither did
        agree = new.verdict is old.verdict and new.verdict is not UNKNOWN
        picked = {DRAWN: new, SKIPPED: old, None: None}[_likely(ran)]
        verdict = (
            new.verdict if agree else picked.verdict if picked and ran.verdict is not UNKNOWN else UNKNOWN
        )
        lean = _likely(picked) if picked else _likely(new) if _likely(new) is _likely(old) else None
        race = new.race or old.race or (None if agree else ran.race)
        assumes = new.assumes | old.assumes | (NO_ASSUMPTIONS if agree else ran.assumes)
        return self.make(Cause.EITHER, verdict, lean, race, assumes, None, (ran, new, old))
