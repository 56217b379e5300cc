"""The chain of causes: from a verdict down to the bytes that were read and whoever wrote them."""

from itertools import islice

from preddbg.analysis.causes import wording
from preddbg.analysis.causes.evidence import (
    Counted,
    blind_spots,
    chain_of,
    counted_draws,
    is_bracketed,
    pairs_of,
    work_between,
)
from preddbg.analysis.causes.sentence import Outcomes, Sentences
from preddbg.analysis.causes.wording import number
from preddbg.analysis.explanation import Reason, Role
from preddbg.analysis.names import names_of
from preddbg.analysis.text import Piece, Text, counted, listing, printable, say
from preddbg.capture.memory import Region
from preddbg.pm4.enums import PredicateOp
from preddbg.trace.counters import Dump, DumpKind
from preddbg.trace.decisions import Cause, Decision, Predicate, Test
from preddbg.trace.journal import Copy, Write, Writer
from preddbg.trace.memory import Origin, Word
from preddbg.trace.slots import Pair, QueryResult
from preddbg.trace.sync import Hazard, Need
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import DRAWN, SKIPPED, UNKNOWN

MAX_REASONS = 400
_MAX_DEPTH = 12
_MAX_DRAWS = 12  # listed for one query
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


class ChainBuilder:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._names = names_of(trace)
        self._sentences = Sentences(trace)
        self._explained: set[int] = set()
        self.reasons: list[Reason] = []

    def add(
        self, role: Role, text: Text, steps: tuple[int, ...], depth: int, location: int | None = None
    ) -> None:
        if len(self.reasons) < MAX_REASONS:
            self.reasons.append(Reason(role, text.capitalised(), steps, location, depth))
        elif len(self.reasons) == MAX_REASONS:
            self.reasons.append(Reason(Role.NOTE, say("The chain goes on. Follow a link above for more.")))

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
                where = "The IB that " if decision.cause is Cause.CALL else "The other arm of "
                self.add(
                    Role.INSIDE,
                    say(where, actor, " leads to" if decision.cause is Cause.CALL else "", _fate(decision)),
                    steps,
                    depth,
                )
                self.decision(decision.parts[0], depth)
            case Cause.EITHER:
                self.add(Role.GOVERNED, say(actor, ", if it ran"), steps, depth)
                for part in decision.parts:
                    self.decision(part, depth + 1)
            case Cause.HANG:
                self.add(Role.HANG, self._sentences.hang(decision), steps, depth)
                self._reads(decision.evidence, depth)
            case Cause.COND_EXEC | Cause.BRANCH | Cause.DRAW_COUNT:
                self.add(Role.GOVERNED, say(actor, ": ", self._names.summary(decision.step)), steps, depth)
                self._reads(decision.evidence, depth)
            case _:
                steps = tuple(part.step for part in decision.parts) or steps
                self.add(Role.GOVERNED, self._sentences.because(decision, Outcomes()), steps, depth)

    def _predicate(self, decision: Decision, depth: int) -> None:
        chain = chain_of(decision)
        last, count = chain.links[-1][1], len(chain.links)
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
            self._reads(
                link,
                depth,
                say(f"Link {index + 1} (", self._names.step(step), "): ") if count > 1 else say(),
                step,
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
            return self._names.summary(step)
        wait = "" if predicate.op != PredicateOp.ZPASS else ", wait" if predicate.waits else ", no wait"
        return f"{PredicateOp(predicate.op).name}{wait}, {polarity}"

    def _reads(
        self,
        evidence: Predicate | Test | None,
        depth: int,
        prefix: Text | None = None,
        step: int | None = None,
    ) -> None:
        if isinstance(evidence, Predicate) and evidence.query is not None:
            self._query(evidence, evidence.query, depth, prefix or say(), step)
        elif evidence is not None and evidence.words:
            words, value = evidence.words, wording.value_of(evidence.words)
            size = "32" if len(words) == 1 else "64"
            found = "not known" if value is None else number(value)
            text = say(prefix or "", self._names.memory(words[0].location), f" ({size} bits) is {found}")
            self.add(Role.READ, text, (words[0].tick >> 1,), depth, words[0].location)
            self.word(words[0], depth)
            upper = words[1] if len(words) > 1 else None
            if (
                upper is not None
                and (upper.write is not words[0].write)
                and (upper.value != 0 or upper.origin is Origin.ASSUMED)
            ):
                self.word(upper, depth)

    # Words

    def word(self, word: Word, depth: int) -> None:
        """Who wrote a word, following copies."""
        names, write = self._names, word.write
        place = names.memory(word.location)
        if word.hazard is not None and word.race is not None and word.hazard.write is write:
            self._hazard(word.hazard, word.location, depth)
        if word.doubted is not None:
            dispatches, gaps = self._trace.memory.suspects(word)
            who = wording.suspects(self._trace, dispatches, gaps, "or")
            steps = (*dispatches[-wording.MAX_NAMED :], *gaps[:2])
            self.add(Role.SUSPECT, say(who, " may have written ", place), steps, depth, word.location)
        self._skipped_writes(word.location, write, word.tick, depth)
        if word.origin in (Origin.EDITED, Origin.ASSUMED, Origin.AFTER_RUN) and not (write and write.edited):
            how = {
                Origin.EDITED: "a what-if sets it to",
                Origin.ASSUMED: "not captured, and assumed to be",
                Origin.AFTER_RUN: "the memory dumped after the run has",
            }
            self.add(
                Role.WRITTEN,
                say(place, f": {how[word.origin]} {number(word.lean or 0)}"),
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
        if write is None or word.lean is None:
            return say("Nothing in this capture wrote ", place, ", and its contents are not known")
        submit = self._trace.steps.visit(min(write.step, len(self._trace.steps) - 1)).submit
        if submit and any(
            earlier.writer is not Writer.CPU
            for earlier in self._trace.memory.journal.history(word.location)
            if earlier.tick < write.tick
        ):
            return say(
                "The CPU: ", place, f" was captured as {number(word.lean)} at the start of submit {submit}"
            )
        how = "declared" if isinstance(write.content, Region) and write.content.declared else "captured"
        return say("Nothing in this capture wrote ", place, f": it was {how} as {number(word.lean)}")

    def _what_it_wrote(self, word: Word, write: Write) -> Text:
        place, content = self._names.memory(word.location), write.content
        maybe = ", if it ran," if write.decision.verdict is UNKNOWN else ""
        if word.source is not None:
            if isinstance(content, Copy) and content.computed:
                return say(
                    f"{maybe} changed ", place, "" if word.lean is None else f" to {number(word.lean)}"
                )
            return say(f"{maybe} copied ", self._names.memory(word.source.location), " to ", place)
        if isinstance(content, Dump):
            return say(f"{maybe} dumped a counter to ", place)
        value = (
            content[write.offset_of(word.location) // 4 % len(content)]
            if isinstance(content, tuple)
            else None
        )
        by_shader = write.writer in (Writer.DISPATCH, Writer.DRAW)
        origin = " (a what-if)" if write.edited else " (declared)" if by_shader else ""
        return say(
            f"{maybe} wrote {'an unknown value' if value is None else number(value)} to ", place, origin
        )

    def _skipped_writes(self, location: int, since: Write | None, tick: int, depth: int) -> None:
        first_tick = since.tick if since else -1
        for write in [
            each for each in self._trace.memory.journal.skipped_at(location) if first_tick < each.tick < tick
        ][-3:]:
            content = write.content
            value = (
                content[write.offset_of(location) // 4 % len(content)] if isinstance(content, tuple) else None
            )
            what = "written " if value is None else f"written {number(value)} to "
            reason = self._sentences.because(write.decision, Outcomes("run"))
            text = say(
                self._names.actor(write.step),
                f" would have {what}",
                self._names.memory(location),
                " but was skipped: ",
                reason,
            )
            self.add(Role.NOT_WRITTEN, text, (write.step,), depth, location)
            self.decision(write.decision, depth + 1)

    def _hazard(self, hazard: Hazard, location: int, depth: int) -> None:
        names = self._names
        text = say(
            "Between ",
            names.actor(hazard.write.step),
            " and the read at ",
            names.step(hazard.read_step),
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

    # Queries

    def _query(
        self, predicate: Predicate, result: QueryResult, depth: int, prefix: Text, step: int | None
    ) -> None:
        names, location = self._names, result.location
        pairs = [pair for pair in pairs_of(self._trace, predicate) if pair.enabled]
        found = (
            _occlusion_summary(result, pairs)
            if predicate.op == PredicateOp.ZPASS
            else _streamout_summary(result, pairs)
        )
        steps = () if step is None else (step,)
        self.add(Role.READ, say(prefix, names.memory(location), ": ", found), steps, depth, location)
        depth += bool(prefix)
        if predicate.pending and predicate.arrived is None and result.ready is not False:
            self.add(
                Role.RACE,
                say(
                    "It does not wait, and nothing shows that the result has landed. A late result always draws"
                ),
                steps,
                depth,
                location,
            )
        if (stale := predicate.stale) is not None:
            earlier = say(" from ", names.step(stale.end.step)) if stale.end else ""
            text = say(
                "The slot still holds the valid bits of an earlier result",
                earlier,
                f" ({_state(predicate.op, stale)}). Zero it before reuse, or wait for the end of the pipe",
            )
            self.add(Role.RACE, text, (stale.end.step,) if stale.end else (), depth, location)
        self._slot_writers(result, pairs, depth)
        if is_bracketed(result):
            self._draws(result, depth)

    def _slot_writers(self, result: QueryResult, pairs: list[Pair], depth: int) -> None:
        pieces: list[Piece] = []
        steps: list[int] = []
        for half, cells in (("begin", [pair.begin for pair in pairs]), ("end", [pair.end for pair in pairs])):
            for write in dict.fromkeys(cell.write for cell in cells):
                if write is not None and write.writer is not Writer.CPU:
                    dump = write.content
                    is_own = isinstance(dump, Dump) and 0 <= dump.location - result.location <= (
                        8 if dump.kind is DumpKind.OCCLUSION else 16
                    )
                    what = (
                        half
                        if is_own
                        else f"{half}, by another query's dump"
                        if isinstance(dump, Dump)
                        else f"{half}, not a counter"
                    )
                    pieces.append(say(self._names.actor(write.step), f" ({what})"))
                    steps.append(write.step)
                elif any(cell.count is not None for cell in cells):
                    pieces.append(f"nothing in this capture ({half}: {cells[0].origin.value})")
                else:
                    pieces.append(f"nothing in this capture ({half})")
        self.add(Role.WRITTEN, listing(pieces), tuple(steps), depth, result.location)
        for cell in [cell for pair in pairs[:1] for cell in (pair.begin, pair.end)]:
            self._skipped_writes(cell.location, cell.write, result.tick, depth)
            if cell.write and not cell.write.decision.runs_for_certain:
                self.decision(cell.write.decision, depth + 1)

    def _draws(self, result: QueryResult, depth: int) -> None:
        draws = list(counted_draws(self._trace, result))
        telling = sorted(draws, key=lambda draw: not (draw.is_open or draw.share.known))[:_MAX_DRAWS]
        for draw in sorted(telling, key=lambda draw: draw.index):
            assert result.begin is not None
            step = self._trace.work.steps[draw.index]
            self.add(
                Role.COUNTED,
                say(self._names.work(draw.index), ": ", self._share(draw, result.begin)),
                (step,),
                depth,
            )
            if not draw.decision.runs_for_certain:
                self.decision(draw.decision, depth + 1)
        if len(draws) > len(telling):
            last = self._names.work(work_between(result)[-1])
            self.add(
                Role.COUNTED,
                say(f"{counted(len(draws) - len(telling), 'more draw')}, up to ", last),
                (),
                depth,
            )
        spots = blind_spots(self._trace, result)
        for step in islice(spots, 3):
            self.add(Role.COUNTED, say("Any draws in ", wording.unseen(self._trace, step)), (step,), depth)
        if not draws and not spots:
            self.add(Role.COUNTED, say("No draw lies between the begin and the end"), (), depth)

    def _share(self, draw: Counted, begin: Dump) -> Text:
        trace, share = self._trace, draw.share
        step = trace.work.steps[draw.index]
        control = trace.count_control(step)
        if begin.kind is DumpKind.STREAMOUT:
            amount = (
                f"{share.written:,} written, {share.written + share.known:,} needed"
                if share.exact
                else "its stream-out counts are not stated"
            )
        elif not (control.passes | control.others) >> begin.counter & 1:
            return say("not counted, since ", self._names.actor(control.step), " turned counting off")
        elif control.others >> begin.counter & 1:
            return say(
                "an unknown amount, since ",
                self._names.actor(control.step),
                " may have it count more than passing samples",
            )
        else:
            amount = counted(share.known, "sample") if share.exact else "its sample count is not stated"
        if share.exact and draw.index in trace.work.inputs:
            amount += " (a what-if)" if draw.index in trace.work.edited else " (declared)"
        if draw.decision.verdict is SKIPPED:
            reason = self._sentences.because(draw.decision, Outcomes())
            return say("adds nothing, being itself skipped: ", reason)
        return say(amount, " if it runs" if draw.decision.verdict is UNKNOWN and share.exact else "")


def _fate(decision: Decision) -> str:
    return {DRAWN: ", which runs", SKIPPED: ", which is skipped"}.get(
        decision.verdict, ", which may be skipped"
    )


def _is_false(link: Predicate) -> bool:
    return link.query.truth.value is False if link.query else not any(word.value != 0 for word in link.words)


def _state(op: int, result: QueryResult) -> str:
    words = ("not visible", "visible") if op == PredicateOp.ZPASS else ("no overflow", "overflow")
    return "not known" if result.truth.value is None else words[result.truth.value]


def _occlusion_summary(result: QueryResult, pairs: list[Pair]) -> Text:
    if result.ready is False:
        lanes = [f"DB{pair.lane}" for pair in pairs if False in (pair.begin.valid, pair.end.valid)]
        return say("no valid result in ", "any DB" if len(lanes) == len(pairs) else listing(lanes))
    if result.truth.value is None:
        return say("whether any DB's end differs from its begin is not known")
    if not result.truth.value:
        return say("every DB's end equals its begin: not visible")
    amount = f"{'' if result.exact else 'at least '}{counted(result.known, 'sample')}"
    differing = [f"DB{pair.lane}" for pair in pairs if pair.difference]
    if any(pair.shared for pair in pairs) or not 0 < len(differing) <= 4:
        return say(f"the ends exceed the begins by {amount}: visible")
    return say(
        listing(differing),
        f" {'differs' if len(differing) == 1 else 'differ'} between begin and end by {amount}: visible",
    )


def _streamout_summary(result: QueryResult, pairs: list[Pair]) -> Text:
    stream = f"stream {result.begin.counter}, " if result.begin else ""
    needed, written = pairs
    if result.ready is False:
        return say("no valid result")
    if needed.exact and written.exact:
        return say(
            f"{stream}{needed.difference:,} needed and {written.difference:,} written: {_state(PredicateOp.PRIMCOUNT, result)}"
        )
    return say(stream, "overflow" if result.truth.value else "whether it overflowed is not known")
