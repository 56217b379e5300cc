"""Sums the draws into the counters. A counter catches up only when it is dumped."""

from itertools import zip_longest

from preddbg.trace.counters import DumpKind, Totals
from preddbg.trace.shares import NOTHING
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import DRAWN, SKIPPED, UNKNOWN, Assumption


class Tallies:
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
        known, firm, stated, written, per_db = last.known, last.firm, last.stated, last.written, last.per_db
        unknown = last.unknown + len(trace.blind_spots) - blind_spots
        leaning_some, leaning_none = last.leaning_some, last.leaning_none
        raced_work, race, assumed_work = last.raced_work, last.race, last.assumed_work
        decisions, indices, is_occlusion = (
            trace.decisions,
            trace.work.decision_indices,
            kind is DumpKind.OCCLUSION,
        )
        since = range(last.work, len(trace.work))
        for index, share, control in trace.shares(since, kind, counter, uncounted_too=False):
            if share is NOTHING:
                if control.on_for_gfx6 and is_occlusion and decisions[indices[index]].may_run:
                    assumed_work = {**assumed_work, Assumption.NOT_GFX6: index}
                continue
            decision = decisions[indices[index]]
            stated += share.exact
            if share.known or not share.exact:
                assumes = decision.assumes
                if share.known and is_occlusion and not control.known:
                    assumes |= {Assumption.COUNTING_IS_ON}
                if assumes:
                    assumed_work = {**assumed_work, **dict.fromkeys(assumes, index)}
                if decision.race:
                    raced_work, race = index, decision.race
                unknown += decision.verdict is UNKNOWN or (decision.verdict is DRAWN and not share.exact)
                if decision.lean is not None:
                    leaning_some += decision.lean is DRAWN and share.known > 0
                    leaning_none += decision.lean is SKIPPED
            if decision.verdict is DRAWN:
                known += share.known
                firm += 0 if decision.race else share.known
                written += share.written
                if share.per_db:
                    per_db = tuple(map(sum, zip_longest(per_db, share.per_db, fillvalue=0)))
        totals = Totals(
            len(trace.work),
            known,
            firm,
            unknown,
            leaning_some,
            leaning_none,
            stated,
            raced_work,
            race,
            assumed_work,
            per_db,
            written,
            last.resets,
        )
        self._last[kind, counter] = totals, len(trace.blind_spots)
        return totals
