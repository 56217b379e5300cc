"""The one sentence: why a packet runs or not, or exactly what would decide it."""

from bisect import bisect_left

from preddbg.analysis.causes import wording
from preddbg.analysis.causes.evidence import (
    Chain,
    chain_of,
    deciding,
    original,
)
from preddbg.analysis.causes.query_clauses import QueryClauses
from preddbg.analysis.causes.stop import where_it_stopped
from preddbg.analysis.causes.word_clauses import WordClauses
from preddbg.analysis.causes.wording import Outcomes, number
from preddbg.analysis.naming.text import Text, joined, listing, say
from preddbg.analysis.run import Analysis
from preddbg.plain_text import printable
from preddbg.pm4.enums import PredicateOp
from preddbg.trace.decisions import Cause, Comparison, Decision, Flaw, Predicate
from preddbg.trace.incidents import IncidentKind
from preddbg.trace.steps import Entry
from preddbg.trace.verdicts import DRAWN, SKIPPED, UNKNOWN

_MAX_DEPTH = 6
_FATES = {
    "call": {DRAWN: "ran", SKIPPED: "was skipped"},
    "jump": {DRAWN: "is taken", SKIPPED: "is not taken"},
}
_HANGS = {
    IncidentKind.IB_DEPTH: "calls an IB from IB2, and there is no third level",
    IncidentKind.IB_LOOP: "chains back into a buffer that it came from, for ever",
    IncidentKind.WRONG_QUEUE: "cannot run on a compute queue",
    IncidentKind.WAIT_FAILS: "waits for query results that nothing writes",
}
_UNDEFINED = {
    IncidentKind.WRONG_LAYOUT: "does not have this chip's layout, so what it skips is not defined",
    IncidentKind.INDIRECT_DRAW_IN_IB2: "is an indirect draw in an IB2, which is reported to hang this chip",
    IncidentKind.IB2_ON_COMPUTE: "calls an IB2, which a compute queue does not have",
    IncidentKind.GENERATED_IB: "leads to an IB that a dispatch may have written since it was captured",
}
_NEWER_CHIP = "is on a chip that is newer than any whose packets the model knows"


class Sentences:
    """Clauses that start in lower case and have no full stop."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._trace = analysis.trace
        self._names = analysis.names
        self._words = WordClauses(analysis)
        self._queries = QueryClauses(analysis)

    def because(self, decision: Decision, outcomes: Outcomes, depth: int = 0) -> Text:
        if depth > _MAX_DEPTH:
            return say("it follows from ", self._names.actor(max(decision.step, 0)))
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
                    wording.unseen(self._analysis, decision.step),
                    " may have set the predicate",
                )
            case Cause.COND_EXEC | Cause.BRANCH | Cause.DRAW_COUNT:
                return self._words.test(decision, outcomes)
            case Cause.MISSING_ARM:
                return say("the arm that it takes is not in the capture, and may come back here")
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
            case Cause.UNDEFINED:
                return say(self._names.actor(decision.step), " ", self._why_undefined(decision.step))
            case Cause.HANG:
                return say("the GPU hangs before it: ", self.hang(decision))
            case Cause.STOPPED:
                return where_it_stopped(self._analysis, self._trace.stops_by_decision[decision.index])
            case Cause.CARRIED:
                return self.because(decision.parts[0], outcomes, depth)
            case Cause.CALL:
                return self._call(decision, outcomes, depth)
            case Cause.NOT:
                inner = self.because(decision.parts[0], Outcomes(outcomes.skips, outcomes.runs), depth + 1)
                went = {DRAWN: "is not", SKIPPED: "is"}.get(decision.verdict, "may be")
                return say("the jump at ", step, f" that leads away from here {went} taken: ", inner)
            case _:
                return self._either(decision, outcomes, depth)

    def _why_undefined(self, step: int) -> str:
        incidents = self._trace.incidents
        first = bisect_left(incidents, step, key=lambda incident: incident.step)
        for incident in incidents[first : first + len(_UNDEFINED)]:
            if incident.step == step and incident.kind in _UNDEFINED:
                return _UNDEFINED[incident.kind]
        if self._trace.work.at(step):
            return "runs draws or dispatches that the GPU generates, and the capture does not show how many"
        return _NEWER_CHIP

    def _call(self, decision: Decision, outcomes: Outcomes, depth: int) -> Text:
        inner, steps = decision.parts[0], self._trace.steps
        if any(each.cause is Cause.NOT and each.step == decision.step for each in deciding(inner)):
            return self.because(inner, outcomes, depth)  # a conditional IB's else arm
        following = steps.visit(min(decision.step + 1, len(steps) - 1))
        kind = "call" if following.entry is Entry.CALL and following.entry_step == decision.step else "jump"
        state = _FATES[kind].get(decision.verdict, "may be skipped" if kind == "call" else "may not be taken")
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
        if new.cause is Cause.UNSEEN:
            return self.because(new, outcomes, depth)
        if new.verdict is UNKNOWN:
            otherwise = "also unknown" if old.verdict is UNKNOWN else outcomes.of(old.verdict is DRAWN)
            if_ran = self.because(new, outcomes, depth + 2)
            return say(actor, f" may not have run, and then it is {otherwise}; if it did, ", if_ran)
        if_new, if_not = (
            outcomes.of(part.verdict is DRAWN) if part.verdict is not UNKNOWN else "unknown"
            for part in (new, old)
        )
        return say(
            f"{if_new} if ",
            actor,
            f" ran, and {if_not} if not; ",
            say("as for that packet, ", self.because(ran, Outcomes("run"), depth + 2))
            if ran.verdict is UNKNOWN
            else "that packet is in a race",
        )

    def hang(self, decision: Decision) -> Text:
        actor, evidence = self._names.actor(decision.step), decision.evidence
        if isinstance(evidence, Comparison):
            value = wording.value_of(evidence.words)
            held = "" if value is None else f"; it is {number(value)} and nothing changes it"
            return say(
                actor,
                " waits for ",
                self._names.memory(evidence.words[0].location),
                f" to be {wording.comparison(evidence)}{held}",
            )
        if isinstance(evidence, Predicate):
            return say(
                actor,
                " waits for ",
                self._queries.missing_counters(evidence),
                ", which nothing writes before then",
            )
        kinds = (each.kind for each in reversed(self._trace.incidents) if each.step == decision.step)
        return say(actor, " ", next((_HANGS[kind] for kind in kinds if kind in _HANGS), "never ends"))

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
        only = "only " if decision.verdict is DRAWN else ""
        rule = f" skips {only}when {skips_when}" + (f" ({flag})" if flag else "")
        subject = self._names.actor(decision.step) if call else "this predicate"
        if last.query is not None:
            fact, rider = self._queries.fact(chain), self._queries.race(decision, chain, outcomes)
        else:
            fact = self._words.fact(chain)
            rider = say(
                self._words.narrow_note(last),
                self._words.skipped_writer(last.words),
                self._words.race(decision, outcomes),
            )
        return say(fact, ", and ", subject, rule, rider)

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
            case Flaw.QUEUE:
                return say("is on a compute queue, which has no such packet")
            case Flaw.GENERATION:
                return say(_NEWER_CHIP)
            case Flaw.FIRMWARE:
                return say("continues a stream-out chain of a kind that this firmware is known to get wrong")
            case _ if predicate.op == PredicateOp.BOOL32:
                return say("uses the 32-bit operation, which this firmware does not have")
            case _:
                return say(f"uses operation {predicate.op}, which does not exist")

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
            return say(self._words.open_words(decision, asks, outcomes), self._words.race(decision, outcomes))
        if hang := self._trace.hangs.get(decision.step):
            return say("the GPU hangs: ", self.hang(hang))
        ways, gaps = self._queries.ways_to_be_true(chain)
        race = self._queries.race(decision, chain, outcomes)
        if lean := self._queries.lean(chain):
            gaps.append(lean)
        return say(
            f"{if_true} if ",
            listing(ways, "or"),
            f", otherwise {if_false}",
            *(say("; ", gap) for gap in gaps),
            race,
        )
