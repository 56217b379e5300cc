"""The one sentence: why a packet runs or not, or exactly what would decide it."""

from dataclasses import dataclass

from preddbg.analysis.causes import wording
from preddbg.analysis.causes.evidence import (
    MAX_WORK_SCANNED,
    Chain,
    blind_spots,
    chain_of,
    counted_draws,
    deciding,
    hops,
    is_bracketed,
    original,
    pairs_of,
    words_of,
    work_between,
)
from preddbg.analysis.causes.wording import number
from preddbg.analysis.names import names_of
from preddbg.analysis.text import Piece, Text, counted, joined, listing, printable, say
from preddbg.pm4.enums import PredicateOp
from preddbg.trace.decisions import Cause, Decision, Flaw, Predicate, Test
from preddbg.trace.incidents import Trouble
from preddbg.trace.memory import Origin, Word
from preddbg.trace.slots import DB_STRIDE_BYTES, QueryResult
from preddbg.trace.steps import Entry
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import DRAWN, SKIPPED, UNKNOWN, Race

_MAX_DEPTH = 6
_HANGS = {
    Trouble.IB_DEPTH: "calls an IB from IB2, and there is no third level",
    Trouble.IB_LOOP: "chains back into a buffer that it came from, for ever",
    Trouble.WRONG_QUEUE: "cannot run on a compute queue",
    Trouble.WAIT_FAILS: "waits for query results that nothing writes",
}


@dataclass(frozen=True, slots=True)
class Outcomes:
    """The words for what becomes of the packet if a condition lets things run, and if not."""

    runs: str = "drawn"
    skips: str = "skipped"

    def of(self, runs: bool) -> str:
        return self.runs if runs else self.skips


class Sentences:
    """Clauses that start in lower case and have no full stop."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._names = names_of(trace)

    def because(self, decision: Decision, outcomes: Outcomes, depth: int = 0) -> Text:
        if depth > _MAX_DEPTH:
            return say("it follows from ", self._names.actor(decision.step))
        conditions = deciding(decision)[:3]
        clauses = [self._condition(each, outcomes, depth) for each in conditions]
        return joined(clauses, "; and besides, ")

    def _condition(self, decision: Decision, outcomes: Outcomes, depth: int) -> Text:
        step = self._names.step(max(decision.step, 0))
        match decision.cause:
            case Cause.NEVER_SET:
                return say("it has the predicate bit, but no SET_PREDICATION comes before it")
            case Cause.CLEARED:
                return say("predication was turned off at ", step)
            case Cause.PREDICATE:
                return self._predicate(decision, outcomes)
            case Cause.UNSEEN if decision.step < 0:
                return say("it has the predicate bit, and the predicate was set before this capture starts")
            case Cause.UNSEEN:
                return say(
                    "it has the predicate bit, and ",
                    wording.unseen(self._trace, decision.step),
                    " may have set the predicate",
                )
            case Cause.COND_EXEC | Cause.BRANCH | Cause.DRAW_COUNT:
                return self._test(decision, outcomes)
            case Cause.PRED_EXEC:
                return say(
                    "PRED_EXEC at ",
                    step,
                    " selects " if decision.verdict is DRAWN else " leaves out ",
                    "this GPU",
                )
            case Cause.DERAILED if decision.parts:
                actor = self._names.actor(decision.parts[0].step)
                return say(
                    "the range of ", actor, " ends inside a packet, so a skip would send the CP astray"
                )
            case Cause.DERAILED:
                return say(
                    self._names.actor(decision.step),
                    " is cut short, so what the CP does with it is not defined",
                )
            case Cause.HANG:
                return say("the GPU hangs before it: ", self.hang(decision))
            case Cause.CARRIED:
                return self.because(decision.parts[0], outcomes, depth)
            case Cause.CALL:
                return self._call(decision, outcomes, depth)
            case Cause.NOT:
                inner = self.because(decision.parts[0], Outcomes(outcomes.skips, outcomes.runs), depth + 1)
                went = {DRAWN: "does not go the other way", SKIPPED: "goes the other way"}.get(
                    decision.verdict
                )
                return say("the stream ", went or "may go the other way", " at ", step, ": ", inner)
            case _:
                return self._either(decision, outcomes, depth)

    def _call(self, decision: Decision, outcomes: Outcomes, depth: int) -> Text:
        inner, steps = decision.parts[0], self._trace.steps
        following = steps.visit(min(decision.step + 1, len(steps) - 1))
        kind = "call" if following.entry is Entry.CALL and following.entry_step == decision.step else "jump"
        state = {DRAWN: "ran", SKIPPED: "was skipped"}.get(decision.verdict, "may be skipped")
        return say(
            f"the {kind} at ",
            self._names.step(decision.step),
            f" that leads here {state}: ",
            self.because(inner, outcomes, depth + 1),
        )

    def _either(self, decision: Decision, outcomes: Outcomes, depth: int) -> Text:
        ran, new, old = decision.parts
        actor = self._names.actor(decision.step)
        if decision.verdict is not UNKNOWN and new.verdict is old.verdict:
            return say(
                "whether or not ",
                actor,
                " ran, the answer is the same; if it did, ",
                self.because(new, outcomes, depth + 2),
            )
        if_ran, if_not = (
            outcomes.of(part.verdict is DRAWN) if part.verdict is not UNKNOWN else "unknown"
            for part in (new, old)
        )
        return say(
            f"{if_ran} if ",
            actor,
            f" ran, and {if_not} if not; that packet is ",
            self.because(ran, Outcomes("run"), depth + 2) if ran.verdict is UNKNOWN else "in a race",
        )

    def hang(self, decision: Decision) -> Text:
        actor, evidence = self._names.actor(decision.step), decision.evidence
        if isinstance(evidence, Test):
            value = wording.value_of(evidence.words)
            held = "" if value is None else f"; it is {number(value)} and nothing writes it"
            return say(
                actor,
                " waits for ",
                self._names.memory(evidence.words[0].location),
                f" to be {wording.comparison(evidence)}{held}",
            )
        if isinstance(evidence, Predicate):
            return say(
                actor, " waits for ", self._missing_counters(evidence), ", which nothing writes before then"
            )
        troubles = (each.trouble for each in reversed(self._trace.incidents) if each.step == decision.step)
        return say(
            actor, " ", next((_HANGS[trouble] for trouble in troubles if trouble in _HANGS), "never ends")
        )

    def _missing_counters(self, predicate: Predicate) -> Text:
        pairs = [pair for pair in pairs_of(self._trace, predicate) if pair.enabled]
        halves = [
            half for half in ("begin", "end") if any(getattr(pair, half).valid is False for pair in pairs)
        ]
        return say(
            "the ", listing(halves), " counters of the query at ", self._names.memory(predicate.location)
        )

    # Conditions on words

    def _test(self, decision: Decision, outcomes: Outcomes) -> Text:
        test, actor = decision.evidence, self._names.actor(decision.step)
        if not isinstance(test, Test) or not test.words:
            holds = decision.verdict is not UNKNOWN
            return say(actor, " always passes" if holds else " tests something that is not in the capture")
        place, value = self._names.memory(original(test.words[0]).location), wording.value_of(test.words)
        if decision.verdict is UNKNOWN:
            if decision.cause is Cause.DRAW_COUNT:
                asks = say(f"{outcomes.runs} if the draw count at ", place, " reaches this element")
            elif decision.cause is Cause.COND_EXEC:
                asks = say(f"{outcomes.skips} by ", actor, " if the word at ", place, " is zero")
            else:
                asks = say(
                    f"{outcomes.runs} if ", actor, " finds ", place, f" to be {wording.comparison(test)}"
                )
            return say(self._open_words(decision, asks, outcomes), self._word_race(decision, outcomes))
        held = f" is {number(value)}" if value is not None else " decides it"
        if decision.cause is Cause.DRAW_COUNT:
            fact = say("the draw count at ", place, held)
        elif decision.cause is Cause.COND_EXEC:
            only = "only " if decision.verdict is DRAWN else ""
            fact = say(
                "the word at ", place, held, ", and ", actor, f" skips its range {only}when that is zero"
            )
        else:
            fact = say(
                "the value at ", place, held, ", and ", actor, f" looks for {wording.comparison(test)}"
            )
        return say(fact, self._word_race(decision, outcomes))

    def _open_words(self, decision: Decision, asks: Text, outcomes: Outcomes) -> Text:
        """Why words leave a condition open, with the lean if there is one."""
        words = [word for word in words_of(decision) if word.value is None]
        if decision.lean is None:
            causes = joined({str(cause): cause for cause in map(self._why_unknown, words)}.values(), ", and ")
            return say(asks, "; ", causes) if causes else asks
        dispatches, gaps, place = self._suspects_of(words, 0)
        who = wording.suspects(self._trace, sorted(dispatches), sorted(gaps), "and")
        lean = outcomes.of(decision.lean is DRAWN)
        if place is None or place.lean is None:
            return say(
                f"{lean} going by the memory dumped after the run, but something unseen has changed it"
            )
        name = self._names.memory(place.location)
        return say(
            f"{lean} if ",
            who,
            " left ",
            name,
            f" alone (it held {number(place.lean)}); what they write is not stated"
            if len(dispatches) + len(gaps) > 1
            else f" alone (it held {number(place.lean)}); what it writes is not stated",
        )

    def _suspects_of(self, words: list[Word], depth: int) -> tuple[set[int], set[int], Word | None]:
        """The dispatches and gaps that a lean rests on, and the word nearest to the application."""
        dispatches: set[int] = set()
        gaps: set[int] = set()
        place = None
        for word in reversed(words):
            for hop in hops(word):
                if hop.doubted is not None:
                    some_dispatches, some_gaps = self._trace.memory.suspects(hop)
                    dispatches, gaps, place = dispatches | {*some_dispatches}, gaps | {*some_gaps}, hop
                if hop.write and hop.write.decision.verdict is UNKNOWN and depth < _MAX_DEPTH:
                    inner = [each for part in deciding(hop.write.decision) for each in words_of(part)]
                    more_dispatches, more_gaps, deeper = self._suspects_of(inner[:2], depth + 2)
                    dispatches, gaps, place = dispatches | more_dispatches, gaps | more_gaps, deeper or place
        return dispatches, gaps, place

    def _why_unknown(self, word: Word) -> Text:
        names = self._names
        for hop in hops(word):
            if hop.write and hop.write.decision.verdict is UNKNOWN:
                return say(
                    names.actor(hop.write.step),
                    ", which writes ",
                    names.memory(hop.location),
                    ", may not have run",
                )
        root = hops(word)[-1]
        place = names.memory(root.location)
        if root.write is None or root.origin is Origin.ABSENT:
            source = self._trace.capture.source
            absent = " are not declared" if source and source.is_script else " were not captured"
            if self._trace.memory.dumped_after_run(root.location) is not None:
                absent = " are written again later, so the dump after the run cannot speak for them"
            dispatches, gaps = self._trace.memory.suspects(root)
            who = wording.suspects(self._trace, dispatches, gaps, "or")
            return say(
                "the 4 bytes at ", place, absent, say(", and ", who, " may have written them") if who else ""
            )
        return say(names.actor(root.write.step), " wrote a value to ", place, " that is not known")

    def _word_race(self, decision: Decision, outcomes: Outcomes) -> Text:
        if decision.race is None:
            return say()
        word = next((word for word in words_of(decision) if word.race), None)
        return self._race(
            decision, outcomes, self._how_word_races(word) if word else say("the timing differs")
        )

    def _how_word_races(self, word: Word) -> Text:
        names, hazard = self._names, word.hazard
        if hazard is not None:
            read, writer = names.step(hazard.read_step), names.actor(hazard.write.step)
            return say(
                "the read at ",
                read,
                " overtakes the write by ",
                writer,
                ", since ",
                wording.missing_steps(hazard),
            )
        if word.origin is Origin.AFTER_RUN or original(word).origin is Origin.AFTER_RUN:
            return say("the read overtakes a dispatch that wrote it, since no full barrier lies between them")
        return say(
            "a packet that writes ", names.memory(word.location), " goes the other way in a race of its own"
        )

    def _race(self, decision: Decision, outcomes: Outcomes, how: Text) -> Text:
        if decision.verdict is UNKNOWN:
            return say(". It is also a race: the answer can differ if ", how)
        return say(f". But it is a race: {outcomes.of(decision.verdict is not DRAWN)} instead if ", how)

    # SET_PREDICATION

    def _predicate(self, decision: Decision, outcomes: Outcomes) -> Text:
        chain = chain_of(decision)
        last, call = chain.links[-1][1], self._names.call(decision.step)
        if decision.verdict is UNKNOWN and call and call.unknown_because:
            return say(printable(call.unknown_because))
        if last.flaw is not None:
            return say(self._names.actor(decision.step), " ", self._flaw(last))
        for step, link in chain.links:
            if link.pending and (link.arrived is False or (link.query and link.query.ready is False)):
                place, actor = self._names.memory(link.location), self._names.actor(step)
                return say(
                    "the result at ",
                    place,
                    " is not there yet, and ",
                    actor,
                    " does not wait for it, so it draws",
                )
        if decision.verdict is UNKNOWN:
            return self._open_predicate(decision, chain, outcomes)
        skips_when = wording.condition_words(last.op)[not wording.runs_if(last)]
        flag = next((flag for flag in call.flags if "SKIP" in flag), "") if call else ""
        rule = f" skips {'only ' if decision.verdict is DRAWN else ''}when {skips_when}" + (
            f" ({flag})" if flag else ""
        )
        subject = self._names.actor(decision.step) if call else "this predicate"
        fact = self._query_fact(chain) if last.query else self._word_fact(chain)
        return say(
            fact,
            ", and ",
            subject,
            rule,
            self._narrow_note(last),
            self._predicate_race(decision, chain, outcomes),
        )

    def _flaw(self, predicate: Predicate) -> Text:
        chip = self._trace.chip.generation.label
        match predicate.flaw:
            case Flaw.LAYOUT:
                return say(
                    f"does not have the layout of {chip}, so its address and control word would be misread"
                )
            case Flaw.ALIGNMENT:
                return say(
                    "reads ", self._names.memory(predicate.location), ", which is not aligned as it must be"
                )
            case Flaw.FIRMWARE:
                return say("continues a stream-out chain of a kind that this firmware is known to get wrong")
            case _ if predicate.op == PredicateOp.BOOL32:
                return say("uses the 32-bit operation, which this firmware does not have")
            case _:
                return say(f"uses operation {predicate.op}, which does not exist")

    def _word_fact(self, chain: Chain) -> Text:
        link = next(
            (link for _, link in reversed(chain.links) if any(word.value for word in link.words)),
            chain.links[-1][1],
        )
        if not link.words:
            return say("an earlier link of the chain holds")
        low, value = link.words[0], wording.value_of(link.words)
        if value is not None and value >> 32:
            return say("the 64-bit value at ", self._names.memory(low.location), f" is {number(value)}")
        known = low if low.value or value is not None else link.words[-1]
        source = original(known)
        origin = " (a what-if)" if source.origin is Origin.EDITED else ""
        return say(
            "the word at ", self._names.memory(source.location), f" is {number(known.value or 0)}{origin}"
        )

    def _narrow_note(self, predicate: Predicate) -> str:
        if [bool(word.value) for word in predicate.words] != [False, True] or predicate.words[
            0
        ].value is None:
            return ""
        other = "skipped this" if predicate.action else "let this run"
        return f". Its low half is zero, so a 32-bit predicate would have {other}"

    def _query_fact(self, chain: Chain) -> Text:
        last = chain.links[-1][1]
        results = [link.query for _, link in chain.links if link.query]
        place = self._names.memory(results[0].location)
        subject = (
            say("the query at ", place)
            if len(results) == 1
            else say(f"the chain of {len(results)} queries from ", place)
        )
        total, at_least = (
            sum(abs(result.known) for result in results),
            "" if all(result.exact for result in results) else "at least ",
        )
        if last.op == PredicateOp.PRIMCOUNT:
            lost = f" overflowed by {at_least}{counted(total, 'primitive')}" if total else " overflowed"
            return say(subject, lost if last.condition.value else " had room for every primitive")
        if last.condition.value:
            return say(subject, f" saw {at_least}{counted(total, 'sample')}" if total else " is visible")
        return say(subject, " saw no samples", self._why_empty(results[0]) if len(results) == 1 else "")

    def _why_empty(self, result: QueryResult) -> Text:
        if not result.counted or not is_bracketed(result):
            return say()
        draws = list(counted_draws(self._trace, result))
        if not draws:
            return say(" (it holds no draw)")
        if all(draw.decision.verdict is SKIPPED for draw in draws):
            which = wording.some_work(self._names, [draw.index for draw in draws], "and")
            return say(" (it holds only the skipped ", which, ")")
        controls = (self._trace.count_control(self._trace.work.steps[draw.index]) for draw in draws)
        counter = result.begin.counter if result.begin else 0
        return say(
            "" if any(control.passes >> counter & 1 for control in controls) else " (counting was off)"
        )

    def _open_predicate(self, decision: Decision, chain: Chain, outcomes: Outcomes) -> Text:
        last = chain.links[-1][1]
        if_true, if_false = outcomes.of(wording.runs_if(last)), outcomes.of(not wording.runs_if(last))
        if last.query is None:
            word = next((word for word in last.words if word.value is None), last.words[0])
            asks = say(
                f"{if_false} if the word at ",
                self._names.memory(original(word).location),
                f" is zero, otherwise {if_true}",
            )
            return say(self._open_words(decision, asks, outcomes), self._word_race(decision, outcomes))
        if self._trace.hang and self._trace.hang.step == decision.step:
            return say("the GPU hangs: ", self.hang(self._trace.hang))
        ways, gaps = self._ways_to_be_true(chain)
        race = self._predicate_race(decision, chain, outcomes)
        return say(
            f"{if_true} if ",
            listing(ways, "or"),
            f", otherwise {if_false}",
            *(say("; ", gap) for gap in gaps[:2]),
            race,
        )

    def _ways_to_be_true(self, chain: Chain) -> tuple[list[Piece], list[Text]]:
        """What would make a chain visible or overflowed, and what is missing from its slots."""
        is_occlusion = chain.links[-1][1].op == PredicateOp.ZPASS
        unstated: dict[int, None] = {}
        unsure: dict[int, None] = {}
        spots: set[int] = set()
        ways: list[Piece] = []
        gaps: list[Text] = []
        for _, link in chain.links:
            result = link.query
            if result is None or result.truth.value is not None:
                continue
            if not result.counted or not is_bracketed(result):
                gaps.append(self._slot_gap(link, result))
                continue
            for draw in counted_draws(self._trace, result):
                if draw.is_open:
                    (unsure if draw.share.known else unstated)[draw.index] = None
            spots.update(blind_spots(self._trace, result))
            if len(work_between(result)) > MAX_WORK_SCANNED and len(unstated) < wording.MAX_NAMED:
                ways.append("a later draw in the query adds to it")
        adds = " passes any sample" if is_occlusion else " overflows its stream-out buffer"
        if unstated:
            ways.insert(0, say(wording.some_work(self._names, list(unstated), "or"), adds))
        if unsure:
            ways.append(say(wording.some_work(self._names, list(unsure), "or"), " runs"))
        if spots:
            ways.append(
                say(
                    listing(wording.some_unseen(self._trace, sorted(spots)), "or"), " holds a draw that", adds
                )
            )
        if chain.before is not None:
            ways.append("an earlier link of the chain is " + ("visible" if is_occlusion else "overflowed"))
        if gaps or not ways:
            ways.append(
                "any DB's end counter differs from its begin"
                if is_occlusion
                else "more primitives were needed than written"
            )
        return ways, gaps

    def _slot_gap(self, link: Predicate, result: QueryResult) -> Text:
        """Why a slot's contents decide nothing."""
        chip, place = self._trace.chip, self._names.memory(link.location)
        pairs = [pair for pair in pairs_of(self._trace, link) if pair.enabled]
        cells = [cell for pair in pairs for cell in (pair.begin, pair.end)]
        unsure = next(
            (cell.write for cell in cells if cell.write and cell.write.decision.verdict is UNKNOWN), None
        )
        if unsure is not None:
            return say(
                self._names.actor(unsure.step), ", which writes to the slot at ", place, ", may not have run"
            )
        if any(cell.doubted for cell in cells):
            return say("packets that are missing from the capture may have written the slot at ", place)
        if all(pair.exact for pair in pairs) and chip.dbs_guessed:
            return say(
                f"the {counted(len(pairs), 'DB')} read at ",
                place,
                " saw none, but the DB count is a guess, so name the chip",
            )
        if result.begin and result.end:
            return say(
                "the counters at ",
                place,
                " are not a begin and an end of one query, or were reset in between",
            )
        if result.begin or result.end:
            return say(
                f"this capture writes only the {'begin' if result.begin else 'end'} counters at ", place
            )
        size_bytes = DB_STRIDE_BYTES * chip.db_count if link.op == PredicateOp.ZPASS else 32
        if any(cell.valid is False for cell in cells):
            return say("the counters at ", place, " are not marked valid")
        return say(f"the {size_bytes} bytes at ", place, " were not captured, and nothing here writes them")

    def _predicate_race(self, decision: Decision, chain: Chain, outcomes: Outcomes) -> Text:
        if decision.race is None or chain.links[-1][1].query is None:
            return self._word_race(decision, outcomes)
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
                    else self._race(decision, outcomes, late)
                )
            if decision.race is Race.STALE and link.stale is not None:
                how = say(
                    "the earlier result at ",
                    names.memory(link.location),
                    " is taken as ready, since nothing cleared its valid bits",
                )
                return self._race(decision, outcomes, how)
        results = (link.query for _, link in chain.links if link.query and link.query.truth.race)
        raced = (
            draw for result in results for draw in counted_draws(self._trace, result) if draw.decision.race
        )
        if draw := next(raced, None):
            return self._race(
                decision,
                outcomes,
                say(names.work(draw.index), ", which the query counts, goes the other way in its own race"),
            )
        return self._race(
            decision,
            outcomes,
            say("a write to the query's slot is late, or goes the other way in its own race"),
        )
