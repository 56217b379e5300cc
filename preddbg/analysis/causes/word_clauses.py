"""Clauses about conditions on words in memory."""

from collections.abc import Iterable

from preddbg.analysis.causes import wording
from preddbg.analysis.causes.awaited import on_its_queue
from preddbg.analysis.causes.evidence import (
    Chain,
    deciding,
    hops,
    original,
    root_of_doubt,
    unfenced,
    words_of,
)
from preddbg.analysis.causes.wording import Outcomes, number
from preddbg.analysis.naming.text import Text, joined, listing, say
from preddbg.analysis.run import Analysis
from preddbg.pm4.enums import Compare
from preddbg.trace.decisions import Cause, Comparison, Decision, Origin, Predicate, Word
from preddbg.trace.engines import Need
from preddbg.trace.locations import step_of
from preddbg.trace.verdicts import DRAWN, UNKNOWN

_MAX_DEPTH = 3
_RECENT_WRITES = 64  # the sentence looks this far for a skipped write, and the chain at them all


class WordClauses:
    """Words the part of a sentence that is about a plain word in memory."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._trace = analysis.trace
        self._names = analysis.names

    def test(self, decision: Decision, outcomes: Outcomes) -> Text:
        test, actor = decision.evidence, self._names.actor(decision.step)
        if not isinstance(test, Comparison) or not test.words or test.function is Compare.ALWAYS:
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
            return say(self.open_words(decision, asks, outcomes), self.race(decision, outcomes))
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
        return say(fact, self.race(decision, outcomes))

    def open_words(self, decision: Decision, asks: Text, outcomes: Outcomes) -> Text:
        """Why words leave a condition open, with the lean if there is one."""
        words = [word for word in words_of(decision) if word.value is None]
        doubted = [] if decision.lean is None else self._doubted(words, 0)
        is_disputed = any(hop.origin.is_dump for word in words for hop in hops(word))
        if decision.lean is None or not (doubted or is_disputed):
            causes = joined(self._causes(words), ", and ")
            return say(asks, "; ", causes) if causes else asks
        lean = outcomes.of(decision.lean is DRAWN)
        if not doubted:
            return say(f"{lean} going by the memory dumped afterwards, but something unseen has changed it")
        suspected = self._trace.memory.suspected(*doubted)
        who = wording.suspects(self._analysis, suspected, "and")
        # A 64-bit value goes by its low dword.
        places = {
            word.location: word
            for word in doubted
            if all(word.location != other.location + 4 for other in doubted)
        }
        held = self._what_was_seen(next(iter(places.values()))) if len(places) == 1 else ""
        writes = "they write" if sum(map(len, suspected)) > 1 else "it writes"
        names = listing([self._names.memory(location) for location in places])
        return say(f"{lean} if ", who, " left ", names, f" alone{held}; what {writes} is not stated")

    def _what_was_seen(self, word: Word) -> str:
        """The values on which a lean rests, in brackets."""
        if word.lean is None:
            return ""
        if not word.is_doubted_later:
            return f" (it held {number(word.lean)})"
        before = self._trace.memory.before_submit(word)
        if word.origin is Origin.AFTER_RUN or before is None:
            moment = "the run" if word.origin is Origin.AFTER_RUN else "this submit"
            return f" (it held {number(word.lean)} after {moment})"
        return (
            f" ({number(before)} before this submit and {number(word.lean)} after; "
            "work on each side of the read could have changed it)"
        )

    def _doubted(self, words: list[Word], depth: int) -> list[Word]:
        """The words that a lean takes to be unchanged."""
        found = []
        for hop in (hop for word in words for hop in hops(word)):
            if hop.doubted is not None:
                found.append(hop)
            if hop.write and hop.write.decision.verdict is UNKNOWN and depth < _MAX_DEPTH:
                inner = [each for part in deciding(hop.write.decision) for each in words_of(part)]
                found += self._doubted(inner[:2], depth + 1)
        return found

    def _causes(self, words: list[Word]) -> Iterable[Text]:
        """Why each word is unknown. The halves of a 64-bit value share a cause where they can."""
        roots = [root_of_doubt(word) for word in words]
        if len(roots) == 2:
            low, high = roots
            as_low = self._why_unknown(high, low.location, 8)
            if high.location == low.location + 4 and as_low == self._why_unknown(low, low.location, 8):
                return [as_low]
        return {str(text): text for text in (self._why_unknown(at, at.location, 4) for at in roots)}.values()

    def _why_unknown(self, root: Word, location: int, size_bytes: int) -> Text:
        names = self._names
        place = names.memory(location)
        if root.write and root.write.decision.verdict is UNKNOWN:
            return say(names.actor(root.write.step), ", which writes ", place, ", may not have run")
        if self._trace.memory.is_dump_outdated(root):
            return say("the what-ifs may have changed ", place, ", so the dump cannot speak for it")
        suspected = self._trace.memory.suspected(root)
        if root.lean is None:
            suspected = suspected._replace(draws=())  # few draws write, so the absence is the cause to name
        who = wording.suspects(self._analysis, suspected, "or")
        if root.lean is not None and who:
            return say(who, " may have changed ", place)
        if root.origin.is_dump:
            return say("the starting contents and the later dump disagree on ", place)
        if root.write is None or root.origin is Origin.ABSENT:
            absent = " are not declared" if self._trace.capture.is_script else " were not captured"
            if self._trace.memory.snapshots.after_run(root.location) is not None:
                absent = " are written again later, so the dump after the run cannot speak for them"
            return say(
                f"the {size_bytes} bytes at ",
                place,
                absent,
                say(", and ", who, " may have written them") if who else "",
            )
        return say(names.actor(root.write.step), " wrote a value to ", place, " that is not known")

    def race(self, decision: Decision, outcomes: Outcomes) -> Text:
        if decision.race is None:
            return say()
        word = next((word for word in words_of(decision) if word.race), None)
        return wording.race(
            decision,
            outcomes,
            self._how_word_races(word) if word else say("an earlier link of the chain is late"),
        )

    def _how_word_races(self, word: Word) -> Text:
        names, hazard = self._names, word.hazard
        if found := unfenced(self._trace.memory, word):
            read = names.step(step_of(found[0].tick))
            return say(
                names.rival(found[1]), " and the read at ", read, " swap places, since no fence orders them"
            )
        if hazard is not None and hazard.missing == (Need.QUEUE_WAIT,):
            rival = on_its_queue(self._analysis, hazard.write.step, hazard.read_step)
            return say(
                rival,
                " and the read at ",
                names.step(hazard.read_step),
                " swap places, since no wait orders them",
            )
        if hazard is not None and hazard.later_write:
            earlier, later = names.actor(hazard.write.step), names.actor(hazard.later_write.step)
            return say(later, " writes it before ", earlier, " does, since ", wording.missing_steps(hazard))
        if hazard is not None:
            read, writer = names.step(hazard.read_step), names.actor(hazard.write.step)
            call = names.call(hazard.read_step)
            untracked = " (NO_HAZARD_TRACKING)" if call and "NO_HAZARD_TRACKING" in call.flags else ""
            missing = say(wording.missing_steps(hazard), untracked)
            return say("the read at ", read, " overtakes the write by ", writer, ", since ", missing)
        if word.origin.is_dump or original(word).origin.is_dump:
            return say("the read overtakes a shader that wrote it, since no full barrier lies between them")
        return say(
            "a packet that writes ", names.memory(word.location), " goes the other way in a race of its own"
        )

    def fact(self, chain: Chain) -> Text:
        link = next(
            (
                link
                for _, link in reversed(chain.links)
                if any(word.value or word.is_nonzero for word in link.words)
            ),
            chain.links[-1][1],
        )
        if not link.words:
            return say("an earlier link of the chain holds")
        low, value = link.words[0], wording.value_of(link.words)
        if not any(word.value for word in link.words) and (
            sure := [word for word in link.words if word.is_nonzero]
        ):
            reason = (
                "is a counter with its valid bit set" if sure[0].counter else "has had samples added to it"
            )
            return say("the value at ", self._names.memory(low.location), f" {reason}, so it is not zero")
        if value is not None and value >> 32:
            return say("the 64-bit value at ", self._names.memory(low.location), f" is {number(value)}")
        known = low if low.value or value is not None else link.words[-1]
        source = original(known)
        origin = " (a what-if)" if source.origin is Origin.EDITED else ""
        return say(
            "the word at ", self._names.memory(source.location), f" is {number(known.value or 0)}{origin}"
        )

    def narrow_note(self, predicate: Predicate) -> str:
        values = [word.value for word in predicate.words]
        if len(values) != 2 or values[0] != 0 or not values[1]:
            return ""
        other = "skipped this" if predicate.action else "let this run"
        return f". Its low half is zero, so a 32-bit predicate would have {other}"

    def skipped_writer(self, words: tuple[Word, ...]) -> Text:
        """A skipped write is so often the bug that it belongs in the sentence."""
        word = original(words[0]) if words else None
        if word is None or word.value is None:
            return say()
        skipped = self._trace.memory.journal.skipped_at(word.location, word.write, word.tick, _RECENT_WRITES)
        if not skipped or skipped[-1].constant_at(word.location) == word.value:
            return say()
        return say(". ", wording.would_have_written(self._names, skipped[-1], word.location).capitalised())
