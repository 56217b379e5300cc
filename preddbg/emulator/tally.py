"""Sums the draws into the counters. A counter catches up only when it is dumped."""

from itertools import zip_longest

from msgspec.structs import replace

from preddbg.trace.counters import DumpKind, Totals
from preddbg.trace.decisions import Decision
from preddbg.trace.shares import NOTHING, Share
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import DRAWN, SKIPPED, UNKNOWN, Assumption


class Tallies:
    """The four occlusion counters and the four streams' counters, as of each one's last dump."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        # Each counter's last totals, and how many blind spots they allow for.
        self._last = {(kind, counter): (Totals(), 0) for kind in DumpKind for counter in range(4)}

    def reset_occlusion(self, certain: bool) -> None:
        trace = self._trace
        for counter in range(4):
            resets = self._last[DumpKind.OCCLUSION, counter][0].resets + 1
            totals = Totals(len(trace.work), unknown=0 if certain else 1, resets=resets)
            self._last[DumpKind.OCCLUSION, counter] = totals, len(trace.blind_spots)

    def totals(self, kind: DumpKind, counter: int) -> Totals:
        trace = self._trace
        last, blind_spots = self._last[kind, counter]
        totals = summed(trace, last, len(trace.work), kind=kind, counter=counter)
        if len(trace.blind_spots) > blind_spots:
            totals = replace(totals, unknown=totals.unknown + len(trace.blind_spots) - blind_spots)
        self._last[kind, counter] = totals, len(trace.blind_spots)
        return totals


def summed(trace: Trace, totals: Totals, end_work: int, *, kind: DumpKind, counter: int) -> Totals:
    """Add to some totals the draws from where they stop up to an index."""
    for index, share, control in trace.shares(
        range(totals.work, end_work), kind, counter, uncounted_too=False
    ):
        if share is not NOTHING:
            totals = _with_draw(totals, index, share, trace.work_decision(index))
            if share.known and kind is DumpKind.OCCLUSION and not control.known:
                totals = _assuming(totals, index, frozenset({Assumption.COUNTING_IS_ON}))
    return replace(totals, work=end_work)


def _with_draw(totals: Totals, index: int, share: Share, decision: Decision) -> Totals:
    if decision.verdict is DRAWN:
        totals = replace(
            totals,
            stated=totals.stated + share.exact,
            known=totals.known + share.known,
            firm=totals.firm + (0 if decision.race else share.known),
            written=totals.written + share.written,
            per_db=tuple(map(sum, zip_longest(totals.per_db, share.per_db, fillvalue=0)))
            if share.per_db
            else totals.per_db,
        )
    else:
        totals = replace(totals, stated=totals.stated + share.exact)
    if share.exact and not share.known:
        return totals  # it adds nothing whether it runs or not
    if decision.assumes:
        totals = _assuming(totals, index, decision.assumes)
    if decision.race:
        totals = replace(totals, raced_work=index, race=decision.race)
    if decision.verdict is UNKNOWN or (decision.verdict is DRAWN and not share.exact):
        lean = _lean_to_add(share, decision)
        totals = replace(
            totals,
            unknown=totals.unknown + 1,
            leaning_some=totals.leaning_some + (lean is True),
            leaning_none=totals.leaning_none + (lean is False),
        )
    return totals


def _lean_to_add(share: Share, decision: Decision) -> bool | None:
    """Whether a draw that adds an unknown amount is likely to add anything."""
    if decision.lean is SKIPPED or share.lean is False:
        return False
    if DRAWN in (decision.verdict, decision.lean) and (share.known or share.lean):
        return True
    return None


def _assuming(totals: Totals, index: int, assumes: frozenset[Assumption]) -> Totals:
    return replace(totals, assumed_work={**totals.assumed_work, **dict.fromkeys(assumes, index)})
