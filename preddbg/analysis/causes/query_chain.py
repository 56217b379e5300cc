"""The part of a chain that lies under a query: the slot, who wrote it, and the draws that it counted."""

from collections.abc import Iterator
from itertools import groupby

from preddbg.analysis.causes import wording
from preddbg.analysis.causes.evidence import (
    Counted,
    barren_of,
    blind_spots,
    counted_draws,
    draws_of,
    enabled_pairs,
    intruders,
    is_bracketed,
    reset_inside,
    work_between,
)
from preddbg.analysis.causes.explanation import Reason, Role
from preddbg.analysis.causes.sentence import Sentences
from preddbg.analysis.causes.skipped import Deeper, Links, skipped_writes
from preddbg.analysis.causes.wording import Outcomes
from preddbg.analysis.naming.text import Piece, Text, listing, say
from preddbg.analysis.run import Analysis
from preddbg.plain_text import counted
from preddbg.pm4.enums import PredicateOp
from preddbg.trace.barren import Barren
from preddbg.trace.cells import Pair
from preddbg.trace.counters import CounterDump, DumpKind
from preddbg.trace.decisions import Predicate, QueryResult, Write
from preddbg.trace.engines import Writer
from preddbg.trace.queries import END_OFFSETS_BYTES
from preddbg.trace.verdicts import SKIPPED, UNKNOWN

_MAX_DRAWS = 12  # listed for one query


class QueryReasons:
    """Words what one ZPASS or PRIMCOUNT predicate found in its slot."""

    def __init__(self, analysis: Analysis, predicate: Predicate, result: QueryResult) -> None:
        self._analysis = analysis
        self._trace = analysis.trace
        self._names = analysis.names
        self._predicate = predicate
        self._result = result
        self._pairs = enabled_pairs(analysis.trace, predicate)

    def links(self, depth: int, *, prefix: Text, step: int | None, is_raced: bool) -> Links:
        """`prefix` names this link of a continued predicate, and what follows is then a level deeper."""
        predicate, result = self._predicate, self._result
        summary = _occlusion_summary if predicate.op == PredicateOp.ZPASS else _streamout_summary
        steps = () if step is None else (step,)
        place: Piece = self._names.memory(result.location)
        if self._names.slot_number(result.location) is not None:
            place = say(self._names.slot(result.location, predicate.step), " at ", place)
        text = say(prefix, place, ": ", summary(result, self._pairs))
        yield Reason(Role.READ, text, steps, result.location, depth)
        if prefix:
            depth += 1
        role = Role.RACE if is_raced else Role.NOTE
        if predicate.pending and predicate.arrived is None and result.ready is not False:
            text = say("It does not wait, and the result may not have landed. A late result always draws")
            yield Reason(role, text, steps, result.location, depth)
        if (stale := predicate.stale) is not None:
            earlier = say(" from ", self._names.step(stale.end.step)) if stale.end else ""
            text = say(
                "The slot still holds the valid bits of an earlier result",
                earlier,
                f" ({_state(predicate.op, stale)}). Zero it before reuse, or wait for the end of the pipe",
            )
            yield Reason(role, text, (stale.end.step,) if stale.end else (), result.location, depth)
        if result.by_shaders:
            text = say(
                "The draws' own shaders. On this chip no packet dumps these counters or marks the "
                "query's begin, so these are all the draws that may count"
            )
            yield Reason(Role.WRITTEN, text, (), result.location, depth)
        else:
            yield from self._slot_writers(depth)
        if result.proved_by is not None:
            text = say(
                "The query at ", self._names.memory(result.proved_by), " lies inside it, and saw samples"
            )
            yield Reason(Role.COUNTED, text, (), result.proved_by, depth)
        if result.begin and is_bracketed(result):
            yield from self._draws(result.begin, depth)
        if (reset := reset_inside(self._trace, result)) is not None:
            text = say(
                self._names.actor(reset),
                " reset the counters inside the query: the begin has the count from before that, ",
                "and the end only what came after",
            )
            yield Reason(Role.COUNTED, text, (reset,), depth=depth)
        if dump := result.begin or result.end:
            for query in intruders(self._trace, predicate):
                owner = say(" (in the overlapping query at ", self._names.memory(query.location), ")")
                yield from self._listed(draws_of(self._trace, query, dump.counter), dump, depth, owner)

    def _slot_writers(self, depth: int) -> Links:
        result, pairs = self._result, self._pairs
        pieces: list[Piece] = []
        steps: list[int] = []
        unwritten: dict[str, str] = {}
        for half, cells in (("begin", [pair.begin for pair in pairs]), ("end", [pair.end for pair in pairs])):
            for write in dict.fromkeys(cell.write for cell in cells):
                if write is not None and write.writer is not Writer.CPU:
                    what = half + _how_foreign(write, result.location)
                    pieces.append(say(self._names.actor(write.step), f" ({what})"))
                    steps.append(write.step)
                else:
                    unwritten[half] = cells[0].origin.value
        if len(unwritten) == 2 and not pieces:
            pieces.append(f"nothing in this capture: its contents are {unwritten['end']}")
        else:
            pieces += [f"no packet ({half})" for half in unwritten]
        yield Reason(Role.WRITTEN, listing(pieces), tuple(steps), result.location, depth)
        for cell in (pairs[0].begin, pairs[0].end) if pairs else ():
            yield from skipped_writes(
                self._analysis, cell.location, since=cell.write, tick=result.tick, depth=depth
            )
            if cell.write and not cell.write.decision.runs_for_certain:
                yield Deeper(cell.write.decision, depth + 1)

    def _draws(self, begin: CounterDump, depth: int) -> Links:
        draws = list(counted_draws(self._trace, self._result))
        yield from self._listed(draws, begin, depth, say())
        spots = blind_spots(self._trace, self._result)
        for step in spots[:3]:
            text = say("Any draws in ", wording.unseen(self._analysis, step))
            yield Reason(Role.COUNTED, text, (step,), depth=depth)
        if not draws and not spots:
            yield Reason(Role.COUNTED, say("No draw lies between the begin and the end"), depth=depth)

    def _listed(self, draws: list[Counted], begin: CounterDump, depth: int, owner: Text) -> Links:
        """A row for each draw, or for each run of draws of which the same is to be said."""
        names, steps = self._names, self._trace.work.steps
        runs = list(self._runs(draws))
        telling = sorted(runs, key=lambda run: not (run[0].is_open or run[0].share.known))[:_MAX_DRAWS]
        for run in sorted(telling, key=lambda run: run[0].index):
            draw = run[0]
            who: Piece = names.work(draw.index)
            if len(run) > 1:
                who = say("each of ", names.work_run(range(draw.index, draw.index + len(run))))
            text = say(who, owner, ": ", self._share(draw, begin))
            about = [steps[each.index] for each in run[:_MAX_DRAWS]]
            if barren := self._barren(draw):
                register = f" ({barren.register})" if barren.register else ""
                text = say(text, self._lack_verb(draw), wording.lack(names, barren), register)
                about.append(barren.step)
            yield Reason(Role.COUNTED, text, tuple(dict.fromkeys(about)), depth=depth)
            if not draw.decision.runs_for_certain:
                yield Deeper(draw.decision, depth + 1)
        if more := len(draws) - sum(map(len, telling)):
            text = say(f"{counted(more, 'more draw')}, up to ", names.work(draws[-1].index))
            yield Reason(Role.COUNTED, text, depth=depth)

    def _runs(self, draws: list[Counted]) -> Iterator[list[Counted]]:
        trace = self._trace

        def likeness(draw: Counted) -> object:
            control = trace.count_control(trace.work.steps[draw.index])
            origin = bool(trace.work.inputs[draw.index]), draw.index in trace.work.edited
            return draw.share, draw.decision, origin, control.value, self._barren(draw)

        for _, group in groupby(draws, likeness):
            alike = {draw.index: draw for draw in group}
            for run in wording.runs_of(alike):
                yield [alike[index] for index in run]

    def _barren(self, draw: Counted) -> Barren | None:
        barren = barren_of(self._trace, draw)
        return barren if barren and (barren.is_proved or self._predicate.op == PredicateOp.ZPASS) else None

    def _lack_verb(self, draw: Counted) -> str:
        if draw.share.exact:
            return ", since "
        return (
            ", but it passed nothing: "
            if self._result.truth.value is False
            else ", but it should pass nothing: "
        )

    def _unstated(self, draw: Counted) -> str:
        """What the numbers in the slot tell of a draw that has no stated count."""
        result = self._result
        is_own = draw.index in work_between(result) and result.overwritten_at is None
        if not is_own or result.counted or not result.exact or result.truth.value is None:
            return "its sample count is not stated"
        is_alone = len(work_between(result)) == 1 and not blind_spots(self._trace, result)
        if result.known and not is_alone:
            return f"some or none of the {counted(result.known, 'sample')} that the counters show"
        return f"{counted(result.known, 'sample')}, by the counters"

    def _share(self, draw: Counted, begin: CounterDump) -> Text:
        trace, share = self._trace, draw.share
        step = trace.work.steps[draw.index]
        control = trace.count_control(step)
        if begin.kind is DumpKind.STREAMOUT:
            amount = (
                f"{share.written:,} written, {share.written + share.known:,} needed"
                if share.exact
                else "its stream-out counts are not stated"
            )
        elif control.is_guess and not share.exact:
            return say(
                "whether it is counted after ", self._names.actor(control.step), " depends on the generation"
            )
        elif not (control.counts_passes(begin.counter) or control.counts_others(begin.counter)):
            return say("not counted, since ", self._names.actor(control.step), " turned counting off")
        elif control.counts_others(begin.counter):
            return say(
                "an unknown amount, since ",
                self._names.actor(control.step),
                " may have it count more than passing samples",
            )
        else:
            amount = counted(share.known, "sample") if share.exact else self._unstated(draw)
        if share.exact and trace.work.inputs[draw.index]:
            amount += " (a what-if)" if draw.index in trace.work.edited else " (declared)"
        if draw.decision.verdict is SKIPPED:
            reason = Sentences(self._analysis).because(draw.decision, Outcomes())
            return say("adds nothing, being itself skipped: ", reason)
        return say(amount, " if it runs" if draw.decision.verdict is UNKNOWN and share.exact else "")


def _how_foreign(write: Write, slot: int) -> str:
    """What to add of a write to a slot, unless it is the slot's own begin or end."""
    dump = write.content
    if not isinstance(dump, CounterDump):
        return ", not a counter"
    return "" if 0 <= dump.location - slot <= END_OFFSETS_BYTES[dump.kind] else ", by another query's dump"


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
        return say(f"the ends differ from the begins by {amount}: visible")
    return say(
        listing(differing),
        f" {'differs' if len(differing) == 1 else 'differ'} between begin and end by {amount}: visible",
    )


def _streamout_summary(result: QueryResult, pairs: list[Pair]) -> Text:
    stream = f"stream {result.begin.counter}, " if result.begin else ""
    needed, written = pairs
    if result.ready is False:
        return say("no valid result")
    if needed.exact and written.exact and not (result.by_shaders and (result.counted or needed.end.doubted)):
        counts = f"{needed.difference:,} needed and {written.difference:,} written"
        return say(stream, counts, ": ", _state(PredicateOp.PRIMCOUNT, result))
    if result.truth.value is None:
        return say(stream, "whether it overflowed is not known")
    return say(stream, _state(PredicateOp.PRIMCOUNT, result))
