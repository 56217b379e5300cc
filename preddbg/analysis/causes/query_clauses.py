"""Clauses about occlusion and stream-out queries."""

from itertools import islice

from preddbg.analysis.causes import wording
from preddbg.analysis.causes.evidence import (
    MAX_WORK_SCANNED,
    Chain,
    Counted,
    barren_of,
    blind_spots,
    counted_draws,
    draws_of,
    enabled_pairs,
    intruders,
    is_bracketed,
    pairs_of,
    reset_inside,
    work_between,
)
from preddbg.analysis.causes.wording import Outcomes
from preddbg.analysis.naming.text import Piece, Text, listing, say
from preddbg.analysis.run import Analysis
from preddbg.plain_text import counted
from preddbg.pm4.enums import PredicateOp
from preddbg.trace.cells import Cell
from preddbg.trace.decisions import Decision, Predicate, QueryResult, Word
from preddbg.trace.engines import SLOT
from preddbg.trace.queries import kind_read_by, slot_bytes
from preddbg.trace.verdicts import SKIPPED, UNKNOWN, Race

_MAX_NAMED_GAPS = 2
_MAX_NAMED_DRAWS = 64  # looked at for one sentence, since every draw of a frame may need one


class QueryClauses:
    """Words the part of a sentence that is about a ZPASS or PRIMCOUNT predicate."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._trace = analysis.trace
        self._names = analysis.names

    def missing_counters(self, predicate: Predicate) -> Text:
        pairs = enabled_pairs(self._trace, predicate)
        halves = [
            half for half in ("begin", "end") if any(getattr(pair, half).valid is False for pair in pairs)
        ]
        return say(
            "the ", listing(halves), " counters of the query at ", self._names.memory(predicate.location)
        )

    def fact(self, chain: Chain) -> Text:
        last = chain.links[-1][1]
        read = (link.query for _, link in chain.links if link.query)
        # radeonsi on gfx11 reads each slot twice, which is still one query.
        results = list({(each.location, each.known, each.truth): each for each in read}.values())
        place = self._names.memory(results[0].location)
        subject = (
            say("the query at ", place)
            if len(results) == 1
            else say(f"the chain of {len(results)} queries from ", place)
        )
        holding = [result for result in results if result.truth.value]
        if len(results) > 1 and len(holding) == 1:
            place = self._names.memory(holding[0].location)
            subject = say(f"of {len(results)} chained queries, the one at ", place)
        total = sum(abs(result.known) for result in results)
        at_least = "" if all(result.exact for result in results) else "at least "
        if last.op == PredicateOp.PRIMCOUNT:
            lost = f" overflowed by {at_least}{counted(total, 'primitive')}" if total else " overflowed"
            return say(subject, lost if last.condition.value else " had room for every primitive")
        if overwritten := next((result.overwritten_at for result in results if result.overwritten_at), None):
            state = "visible" if last.condition.value else "not visible"
            actor = self._names.actor(overwritten)
            return say(
                subject,
                f" reads as {state} after ",
                actor,
                " wrote another query's counters over its slot",
                self._intruding_draws(chain),
            )
        if len(results) == 1 and (oddity := self._oddity(last, results[0])):
            return say(subject, " reads as ", "visible" if last.condition.value else "not visible", oddity)
        if last.condition.value:
            return say(subject, f" saw {at_least}{counted(total, 'sample')}" if total else " is visible")
        return say(subject, " saw no samples", self._why_empty(results[0]) if len(results) == 1 else "")

    def _intruding_draws(self, chain: Chain) -> Text:
        """The neighbours' draws whose samples the slot has got, in brackets."""
        passing = {
            draw.index
            for _, link in chain.links
            if link.query and link.query.end and link.query.truth.value
            for query in intruders(self._trace, link)
            for draw in draws_of(self._trace, query, link.query.end.counter)
            if draw.share.known and draw.decision.may_run
        }
        if not passing:
            return say()
        return say(" (that query counts ", wording.some_work(self._names, sorted(passing), "and"), ")")

    def _oddity(self, link: Predicate, result: QueryResult) -> Text:
        """What keeps end minus begin from being a count of the query's samples."""
        if result.begin and result.end and result.end.step < result.begin.step:
            begin, end = (self._names.step(dump.step) for dump in (result.begin, result.end))
            return say(" from a begin (", begin, ") that is newer than its end (", end, ")")
        if (reset := reset_inside(self._trace, result)) is not None:
            return say(
                " after ", self._names.actor(reset), " reset the counters between its begin and its end"
            )
        if result.counted or not result.truth.value or link.query is not result:
            return say()
        fallen = any((pair.difference or 0) < 0 for pair in pairs_of(self._trace, link))
        return say(" with an end counter below its begin" if fallen else "")

    def _why_empty(self, result: QueryResult) -> Text:
        if not is_bracketed(result):
            return say()
        if len(work_between(result)) > _MAX_NAMED_DRAWS:
            return say()  # the chain has the room for this
        draws = list(counted_draws(self._trace, result))
        if lack := self._only_lack(draws, "passed nothing"):
            return say(" (", lack, ")")
        if not result.counted:
            return say()
        if not draws:
            return say(" (it holds no draw)")
        if all(draw.decision.verdict is SKIPPED for draw in draws):
            which = wording.some_work(self._names, [draw.index for draw in draws], "and")
            return say(" (it holds only the skipped ", which, ")")
        controls = (self._trace.count_control(self._trace.work.steps[draw.index]) for draw in draws)
        counter = result.begin.counter if result.begin else 0
        return say(
            "" if any(control.counts_passes(counter) for control in controls) else " (counting was off)"
        )

    def _only_lack(self, draws: list[Counted], verb: str) -> Text:
        """As in "draw 4 passed nothing, since its scissor is empty", if all that may run are so."""
        running = [draw for draw in draws if draw.decision.may_run]
        first = barren_of(self._trace, running[0]) if running else None
        if first is None or not all(barren_of(self._trace, draw) for draw in running):
            return say()
        others = ", and likewise the rest" if len(running) > 1 else ""
        who = self._names.work(running[0].index)
        return say(who, f" {verb}, since ", wording.lack(self._names, first), others)

    def lean(self, chain: Chain) -> Text:
        """Why the queries that are open are likely to have seen nothing, if the state says so."""
        results = [link.query for _, link in chain.links if link.query and link.query.truth.value is None]
        if chain.links[-1][1].op != PredicateOp.ZPASS or any(
            each.truth.lean is not False for each in results
        ):
            return say()
        draws = (draw for result in results for draw in counted_draws(self._trace, result) if draw.is_open)
        return self._only_lack(list(islice(draws, _MAX_NAMED_DRAWS)), "should pass nothing")

    def ways_to_be_true(self, chain: Chain) -> tuple[list[Piece], list[Text]]:
        """What would make a chain visible or overflowed, and what is missing from its slots."""
        is_occlusion = chain.links[-1][1].op == PredicateOp.ZPASS
        unstated: dict[int, None] = {}
        unsure: dict[int, None] = {}
        spots: set[int] = set()
        guessed_controls: set[int] = set()
        odd_controls: set[int] = set()
        ways: list[Piece] = []
        gaps: list[Text] = []
        is_cut_short = False
        for _, link in chain.links:
            result = link.query
            if result is None or result.truth.value is not None:
                continue
            if len(unstated) + len(unsure) >= _MAX_NAMED_DRAWS:
                is_cut_short = True
                break
            if not result.counted or not is_bracketed(result) or result.overwritten_at or result.doubted:
                gaps += [self._slot_gap(link, result)] if len(gaps) < _MAX_NAMED_GAPS else []
                continue
            for draw in counted_draws(self._trace, result):
                if not draw.is_open:
                    continue
                if len(unstated) + len(unsure) >= _MAX_NAMED_DRAWS:
                    is_cut_short = True
                    break
                control = self._trace.count_control(self._trace.work.steps[draw.index])
                if is_occlusion and control.is_guess:
                    guessed_controls.add(control.step)
                    unstated[draw.index] = None
                elif is_occlusion and result.begin and control.counts_others(result.begin.counter):
                    odd_controls.add(control.step)
                else:
                    (unsure if draw.share.known else unstated)[draw.index] = None
            spots.update(blind_spots(self._trace, result))
            is_cut_short |= len(work_between(result)) > MAX_WORK_SCANNED
        adds = " passes any sample" if is_occlusion else " overflows its stream-out buffer"
        if unstated:
            ways.insert(0, say(wording.some_work(self._names, sorted(unstated), "or"), adds))
        if unsure:
            ways.append(say(wording.some_work(self._names, sorted(unsure), "or"), " runs"))
        if is_cut_short:
            ways.append("a later draw that it counts" + adds)
        if guessed_controls:
            actor = self._names.actor(min(guessed_controls))
            gaps.append(
                say("whether ", actor, " leaves counting on depends on the generation, so name the chip")
            )
        if odd_controls:
            actor = self._names.actor(min(odd_controls))
            ways.append(say("the counter moves (", actor, " leaves open what it counts)"))
        if spots:
            ways.append(
                say(
                    listing(wording.some_unseen(self._analysis, sorted(spots)), "or"),
                    " holds a draw that",
                    adds,
                )
            )
        if chain.before is not None:
            ways.append("an earlier link of the chain " + ("is visible" if is_occlusion else "overflowed"))
        if len(gaps) > bool(guessed_controls) or not ways:
            ways.append(
                "any DB's end counter differs from its begin"
                if is_occlusion
                else "more primitives were needed than written"
            )
        return ways, list(dict.fromkeys(gaps))

    def _slot_gap(self, link: Predicate, result: QueryResult) -> Text:
        """Why a slot's contents decide nothing."""
        chip, place = self._trace.chip, self._names.memory(link.location)
        pairs = enabled_pairs(self._trace, link)
        cells = [cell for pair in pairs for cell in (pair.begin, pair.end)]
        unsure = next(
            (cell.write for cell in cells if cell.write and cell.write.decision.verdict is UNKNOWN), None
        )
        if unsure is not None:
            return say(
                self._names.actor(unsure.step), ", which writes to the slot at ", place, ", may not have run"
            )
        memory = self._trace.memory
        if any(memory.is_dump_outdated(memory.read(cell.location, result.tick, SLOT)) for cell in cells):
            return say(
                "the what-ifs may have changed the slot at ", place, ", so the dump cannot speak for it"
            )
        if result.overwritten_at:
            actor = self._names.actor(result.overwritten_at)
            return say(actor, " wrote another query's counters over the slot at ", place)
        if result.by_shaders:
            return say(
                "on this chip the draws add to the slot at ",
                place,
                " themselves, and it was not dumped after",
            )
        if any(cell.doubted for cell in cells) and (words := self._doubted_words(cells, result)):
            who = wording.suspects(self._analysis, self._trace.memory.suspected(*words), "or")
            return say(who, " may have written the slot at ", place)
        if any(cell.doubted for cell in cells):
            return say("packets that are missing from the capture may have written the slot at ", place)
        if all(pair.exact for pair in pairs) and chip.dbs_guessed:
            return say(
                f"the {counted(len(pairs), 'DB')} read at ",
                place,
                " saw none, but the DB count is a guess, so name the chip",
            )
        is_dumped = memory.snapshots.after_run(link.location) is not None
        if is_dumped and not memory.snapshots.is_final(link.location, result.tick):
            return say(
                "the slot at ",
                place,
                " is written again later, so the dump after the run cannot speak for it",
            )
        if any(pair.exact and not pair.counted for pair in pairs) and not all(pair.exact for pair in pairs):
            return say("the memory holds valid counters for only part of the slot at ", place)
        if (reset := reset_inside(self._trace, result)) is not None:
            return say(
                self._names.actor(reset), " reset the counters between the begin and the end at ", place
            )
        if result.begin and result.end:
            return say("the counters at ", place, " are not a begin and an end of one query")
        if result.begin or result.end:
            return say(
                f"this capture writes only the {'begin' if result.begin else 'end'} counters at ", place
            )
        size_bytes = slot_bytes(kind_read_by(link.op), chip)
        if any(cell.valid is False for cell in cells):
            return say("the counters at ", place, " are not marked valid")
        return say(f"the {size_bytes} bytes at ", place, " were not captured, and nothing here writes them")

    def _doubted_words(self, cells: list[Cell], result: QueryResult) -> list[Word]:
        words = (self._trace.memory.read(cell.location, result.tick, SLOT) for cell in cells if cell.doubted)
        return [word for word in words if word.doubted]

    def race(self, decision: Decision, chain: Chain, outcomes: Outcomes) -> Text:
        if decision.race is None:
            return say()
        names = self._names
        for step, link in chain.links:
            if decision.race is Race.NO_WAIT and link.pending and link.arrived is None:
                late = say(
                    "the result has not landed when ",
                    names.actor(step),
                    " reads it, since that does not wait",
                )
                return (
                    say(f". It is also a race: {outcomes.runs} if ", late)
                    if decision.verdict is UNKNOWN
                    else wording.race(decision, outcomes, late)
                )
            if decision.race is Race.STALE and link.stale is not None:
                how = say(
                    "the earlier result at ",
                    names.memory(link.location),
                    " is taken as ready, since nothing cleared its valid bits",
                )
                return wording.race(decision, outcomes, how)
        results = (link.query for _, link in chain.links if link.query and link.query.truth.race)
        raced = (
            draw for result in results for draw in counted_draws(self._trace, result) if draw.decision.race
        )
        if draw := next(raced, None):
            return wording.race(
                decision,
                outcomes,
                say(names.work(draw.index), ", which the query counts, goes the other way in its own race"),
            )
        return wording.race(
            decision,
            outcomes,
            say("a write to the query's slot is late, or goes the other way in its own race"),
        )
