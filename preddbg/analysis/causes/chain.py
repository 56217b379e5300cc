"""The chain of causes: from a verdict down to the bytes that were read and whoever wrote them."""

from preddbg.analysis.causes import wording
from preddbg.analysis.causes.evidence import chain_of
from preddbg.analysis.causes.explanation import Reason, Role
from preddbg.analysis.causes.query_chain import QueryReasons
from preddbg.analysis.causes.sentence import Sentences
from preddbg.analysis.causes.skipped import Deeper, Links, skipped_writes
from preddbg.analysis.causes.stop import evidence
from preddbg.analysis.causes.wording import Outcomes, number
from preddbg.analysis.naming.text import Text, listing, say
from preddbg.analysis.run import Analysis
from preddbg.capture.memory import Region
from preddbg.plain_text import counted, printable
from preddbg.pm4.enums import PredicateOp
from preddbg.trace.counters import CounterDump
from preddbg.trace.decisions import Cause, Comparison, Copy, Decision, Hazard, Origin, Predicate, Word, Write
from preddbg.trace.engines import Need, Writer
from preddbg.trace.locations import step_of
from preddbg.trace.verdicts import DRAWN, SKIPPED, UNKNOWN

MAX_REASONS = 400
_MAX_DEPTH = 12
_MAX_LINKS = 24

# Drivers say when to draw, and Direct3D says when to skip. By operation, for action 0 and action 1.
_POLARITIES: dict[int, tuple[str, str]] = {
    PredicateOp.ZPASS: (
        "draw if not visible (Direct3D: skip if visible)",
        "draw if visible (Direct3D: skip if invisible)",
    ),
    PredicateOp.PRIMCOUNT: (
        "draw if it overflowed, skip if not",
        "draw if nothing overflowed, skip if it did",
    ),
    **dict.fromkeys(
        (PredicateOp.BOOL64, PredicateOp.BOOL32),
        (
            "draw if zero (Vulkan: inverted; Direct3D: skip if not zero)",
            "draw if not zero (Direct3D: skip if zero)",
        ),
    ),
}
_SOURCES = {
    Origin.EDITED: "a what-if sets it to",
    Origin.ASSUMED: "not captured, and assumed to be",
    Origin.AFTER_RUN: "the memory dumped after the run has",
    Origin.AFTER_SUBMIT: "the memory dumped at the end of the submit has",
}


class ChainBuilder:
    """Collects `reasons`, from effect to cause. A decision that is met twice is explained once."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._trace = analysis.trace
        self._names = analysis.names
        self._sentences = Sentences(analysis)
        self._explained: set[int] = set()
        self.reasons: list[Reason] = []

    def add(
        self, role: Role, text: Text, steps: tuple[int, ...], depth: int, location: int | None = None
    ) -> None:
        if len(self.reasons) < MAX_REASONS:
            self.reasons.append(Reason(role, text.capitalised(), steps, location, depth))
        elif len(self.reasons) == MAX_REASONS:
            self.reasons.append(Reason(Role.NOTE, say("The chain goes on. Follow a link above for more.")))

    def _extend(self, links: Links) -> None:
        for link in links:
            if isinstance(link, Deeper):
                self.decision(link.decision, link.depth)
            else:
                self.add(link.role, link.text, link.steps, link.depth, link.location)

    def decision(self, decision: Decision, depth: int) -> None:
        for condition in decision.conditions():
            if condition.index in self._explained or len(self.reasons) > MAX_REASONS:
                continue
            self._explained.add(condition.index)
            if depth > _MAX_DEPTH:
                self.add(
                    Role.NOTE,
                    say("The chain goes on at ", self._names.actor(condition.step)),
                    (condition.step,),
                    depth,
                )
            else:
                self._condition(condition, depth)

    def _condition(self, decision: Decision, depth: int) -> None:
        steps: tuple[int, ...] = (decision.step,) if decision.step >= 0 else ()
        actor = self._names.actor(max(decision.step, 0))
        match decision.cause:
            case Cause.PREDICATE:
                self._predicate(decision, depth)
            case Cause.CARRIED:
                self.decision(decision.parts[0], depth)
            case Cause.CALL | Cause.NOT:
                is_call = decision.cause is Cause.CALL
                where = (
                    say("The IB that ", actor, " leads to") if is_call else say("The other arm of ", actor)
                )
                self.add(Role.INSIDE, say(where, _fate(decision)), steps, depth)
                self.decision(decision.parts[0], depth)
            case Cause.EITHER:
                self.add(Role.GOVERNED, say(actor, ", if it ran"), steps, depth)
                for part in decision.parts:
                    self.decision(part, depth + 1)
            case Cause.STOPPED:
                self.reasons += evidence(self._analysis, self._trace.stops_by_decision[decision.index])
            case Cause.HANG:
                self.add(Role.HANG, self._sentences.hang(decision), steps, depth)
                self.reads(decision.evidence, depth)
            case Cause.COND_EXEC | Cause.BRANCH | Cause.DRAW_COUNT:
                self.add(Role.GOVERNED, say(actor, ": ", self._names.summary(decision.step)), steps, depth)
                self.reads(decision.evidence, depth)
            case _:
                steps = tuple(part.step for part in decision.parts) or steps
                self.add(Role.GOVERNED, self._sentences.because(decision, Outcomes()), steps, depth)

    def _predicate(self, decision: Decision, depth: int) -> None:
        chain = chain_of(decision)
        _, last = chain.links[-1]
        if (call := self._names.call(decision.step)) and call.unknown_because and last.words:
            # The word that it reads is only the lowering's way to say so.
            text = say(self._names.actor(decision.step), ": to a state that is not known")
            self.add(Role.GOVERNED, text, (decision.step,), depth)
            return
        count = len(chain.links)
        linked = f", the last of {count} links" if count > 1 else ""
        self.add(
            Role.GOVERNED,
            say(self._names.actor(decision.step), linked, ": ", self._settings(decision.step, last)),
            (decision.step,),
            depth,
            last.location,
        )
        if chain.before is not None:
            self.add(Role.NOTE, say("It continues a chain whose start is not shown"), (), depth)
        # In a long chain the links that hold, or may, are the ones worth reading.
        telling = sorted(range(count), key=lambda index: _is_false(chain.links[index][1]))[:_MAX_LINKS]
        for index in sorted(telling):
            step, link = chain.links[index]
            self.reads(
                link,
                depth,
                prefix=say(f"Link {index + 1} (", self._names.step(step), "): ") if count > 1 else say(),
                step=step,
                is_raced=decision.race is not None,
            )
        if count > _MAX_LINKS:
            self.add(Role.NOTE, say(f"{counted(count - _MAX_LINKS, 'more link')} not listed"), (), depth)

    def _settings(self, step: int, predicate: Predicate) -> str:
        if (call := self._names.call(step)) and call.flags:
            return printable(" | ".join(call.flags))
        if predicate.op not in _POLARITIES:
            return f"operation {predicate.op}"
        polarity = _POLARITIES[predicate.op][predicate.action]
        if call:
            return "skip if the word is zero" if predicate.words else self._names.summary(step)
        if predicate.op == PredicateOp.ZPASS:
            return f"ZPASS, {'wait' if predicate.waits else 'no wait'}, {polarity}"
        return f"{PredicateOp(predicate.op).name}, {polarity}"

    def reads(
        self,
        evidence: Predicate | Comparison | None,
        depth: int,
        *,
        prefix: Text | None = None,
        step: int | None = None,
        is_raced: bool = False,
    ) -> None:
        if isinstance(evidence, Predicate) and evidence.query is not None:
            reasons = QueryReasons(self._analysis, evidence, evidence.query)
            self._extend(reasons.links(depth, prefix=prefix or say(), step=step, is_raced=is_raced))
        elif evidence is not None and evidence.words:
            words = self._as_the_user_sees(evidence.words)
            value = wording.value_of(words)
            size = "32" if len(words) == 1 else "64"
            found = "not known" if value is None else number(value)
            if value is not None and any(word.race for word in words):
                found += ", unless it loses a race"
            text = say(prefix or "", self._names.memory(words[0].location), f" ({size} bits) is {found}")
            steps = tuple(dict.fromkeys(step_of(each[0].tick) for each in (evidence.words, words)))
            self.add(Role.READ, text, steps, depth, words[0].location)
            self.word(words[0], depth)
            upper = words[1] if len(words) > 1 else None
            if (
                upper is not None
                and (upper.write is not words[0].write)
                and (upper.value != 0 or upper.origin is Origin.ASSUMED)
            ):
                self.word(upper, depth)

    def _as_the_user_sees(self, words: tuple[Word, ...]) -> tuple[Word, ...]:
        """The copy to scratch inside a script's SetPredicationBuffer is our reconstruction, not a cause."""
        low, call = words[0], self._names.call(step_of(words[0].tick))
        is_own_copy = call is not None and low.write is not None and self._names.call(low.write.step) is call
        return (low.source,) if is_own_copy and low.source else words

    def word(self, word: Word, depth: int) -> None:
        """Who wrote a word, following copies."""
        names, write = self._names, word.write
        place = names.memory(word.location)
        if word.race is not None and (rivals := self._trace.memory.rivals_of(word)):
            writers = listing(list(dict.fromkeys(map(names.rival, rivals))))
            text = say("No fence orders the read at ", names.step(word.step), " against ", writers)
            self.add(Role.RACE, text, (word.step,), depth, word.location)
        elif word.hazard is not None and word.race is not None and word.hazard.is_about(write):
            self._hazard(word.hazard, word.location, depth)
        if word.doubted is not None:
            suspected = self._trace.memory.suspected(word)
            who = wording.suspects(self._analysis, suspected, "or")
            named = wording.MAX_NAMED
            steps = (*suspected.dispatches[-named:], *suspected.draws[-named:], *suspected.unseen[:2])
            self.add(Role.SUSPECT, say(who, " may have written ", place), steps, depth, word.location)
        self._extend(skipped_writes(self._analysis, word.location, since=write, tick=word.tick, depth=depth))
        if word.origin in _SOURCES and not (write and write.edited):
            self.add(
                Role.WRITTEN,
                say(place, f": {_SOURCES[word.origin]} {number(word.lean or 0)}"),
                (),
                depth,
                word.location,
            )
            if write is None or write.writer is Writer.CPU:
                return
        if write is None or write.writer is Writer.CPU:
            self.add(Role.WRITTEN, self._unwritten(word), (), depth, word.location)
            return
        self.add(
            Role.WRITTEN,
            say(names.actor(write.step), self._what_it_wrote(word, write)),
            (write.step,),
            depth,
            word.location,
        )
        if not write.decision.runs_for_certain:
            self.decision(write.decision, depth + 1)
        if word.source is not None and depth <= _MAX_DEPTH:
            self.word(word.source, depth + 1)

    def _unwritten(self, word: Word) -> Text:
        place, write = self._names.memory(word.location), word.write
        nothing = "No packet wrote " if word.doubted else "Nothing in this capture wrote "
        if write is None or word.lean is None:
            return say(nothing, place, ", and its contents are not known")
        submit = self._trace.steps.visit(min(write.step, len(self._trace.steps) - 1)).submit
        if submit and self._trace.memory.journal.packet_wrote(word.location, write.tick):
            return say(
                "The CPU: ", place, f" was captured as {number(word.lean)} at the start of submit {submit}"
            )
        how = "declared" if isinstance(write.content, Region) and write.content.declared else "captured"
        return say(nothing, place, f": it was {how} as {number(word.lean)}")

    def _what_it_wrote(self, word: Word, write: Write) -> Text:
        place, content = self._names.memory(word.location), write.content
        maybe = ", if it ran," if write.decision.verdict is UNKNOWN else ""
        if word.source is not None:
            if isinstance(content, Copy) and content.computed:
                return say(
                    f"{maybe} changed ", place, "" if word.lean is None else f" to {number(word.lean)}"
                )
            return say(f"{maybe} copied ", self._names.memory(word.source.location), " to ", place)
        if isinstance(content, CounterDump):
            return say(f"{maybe} dumped a counter to ", place)
        value = write.constant_at(word.location)
        by_shader = write.writer in (Writer.DISPATCH, Writer.DRAW)
        origin = " (declared)" if by_shader else ""
        if write.edited:
            origin = " (a what-if)"
        return say(
            f"{maybe} wrote {'an unknown value' if value is None else number(value)} to ", place, origin
        )

    def _hazard(self, hazard: Hazard, location: int, depth: int) -> None:
        names = self._names
        text = say(
            "Between ",
            names.actor(hazard.write.step),
            say(" and the write by ", names.actor(hazard.later_write.step))
            if hazard.later_write
            else say(" and the read at ", names.step(hazard.read_step)),
            ", ",
            wording.missing_steps(hazard),
        )
        steps = [hazard.write.step, hazard.read_step]
        waits = self._trace.memory.sync.waits.get(hazard.write.writer)
        late = (
            waits.first_for(hazard.write.step)
            if waits and hazard.missing[0] in (Need.DISPATCH_WAIT, Need.DRAW_WAIT)
            else None
        )
        if (
            late is not None
            and self._trace.steps.visit(late).submit == self._trace.steps.visit(hazard.read_step).submit
        ):
            text = say(text, ". The wait at ", names.step(late), " comes too late")
            steps.append(late)
        self.add(Role.RACE, text, tuple(steps), depth, location)


def _fate(decision: Decision) -> str:
    fates = {DRAWN: ", which runs", SKIPPED: ", which is skipped"}
    return fates.get(decision.verdict, ", which may be skipped")


def _is_false(link: Predicate) -> bool:
    return link.query.truth.value is False if link.query else not any(word.value != 0 for word in link.words)
