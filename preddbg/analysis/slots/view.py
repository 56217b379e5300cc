"""What the DB memory panel and the figures show of a query slot or a predicate word."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from preddbg.analysis.causes import wording
from preddbg.analysis.causes.evidence import counted_draws, hops, is_bracketed
from preddbg.analysis.causes.explanation import Source
from preddbg.analysis.naming.text import Link, Piece, Target, Text, joined, listing, say
from preddbg.analysis.run import Analysis, kept
from preddbg.analysis.slots.cells import ASSUMED, Holds, HopView, PairView, hop_views, pair_view
from preddbg.analysis.slots.focus import Focus, Subject, Tie, evidence_of
from preddbg.plain_text import counted
from preddbg.trace.cells import Cell, Pair
from preddbg.trace.counters import DumpKind, Totals
from preddbg.trace.decisions import Comparison, Origin, Predicate, QueryResult, Word, Write
from preddbg.trace.engines import Writer
from preddbg.trace.locations import after, during
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import SKIPPED

_STATES = {
    DumpKind.OCCLUSION: ("not visible", "visible"),
    DumpKind.STREAMOUT: ("no overflow", "overflow"),
    None: ("zero", "not zero"),
}
_MOMENTS = {
    Tie.WRITTEN: "just written",
    Tie.OPEN: "counting",
    Tie.EARLIER: "used earlier",
    Tie.LATER: "used later",
    Tie.PICKED: "at the cursor",
}
_MAX_EDITABLE_DRAWS = 8


@dataclass(frozen=True, slots=True)
class LinkView:
    """One link of a continued predicate."""

    share: str  # "108 samples"
    holds: bool | None  # whether it alone makes the condition true


@dataclass(frozen=True, slots=True)
class SlotView:
    """A slot or a word at one moment, with all the words that go with it."""

    focus: Focus
    title: Text  # "Query at pBuf · as step 11 read it"
    conclusion: str  # "2 of 8 DBs differ → visible (120 samples)"
    settled: bool  # whether the conclusion is an answer
    pairs: tuple[PairView, ...] = ()
    headings: tuple[Text, ...] = ()  # of the begins and the ends. The first part of each can stand alone
    hops: tuple[HopView, ...] = ()
    links: tuple[LinkView, ...] = ()  # only if there are several
    chain: str = ""  # what the links come to
    warnings: tuple[Text, ...] = ()
    legend: Text = field(default_factory=Text)
    edited: bool = False  # a what-if bears on the differences
    read_step: int | None = None  # the memory is shown as this step found it, and not as at the cursor


@dataclass(frozen=True, slots=True)
class DrawShare:
    """A counted draw's samples, DB by DB."""

    index: int
    per_db: tuple[int, ...] | None  # None if unknown
    assumed: bool  # only the total is stated


def slot_view(analysis: Analysis, focus: Focus, cursor: int) -> SlotView:
    """Show a subject as it is after the cursor's packet, or as the condition in force read it."""
    if focus.step is not None:
        return _live_view(analysis, focus, focus.step)
    if focus.tie is not Tie.READ:
        return _live_view(
            analysis, focus, _same_since(analysis.trace, cursor) if focus.subject.kind else cursor
        )
    view = _view_as_read(analysis, focus)
    step = focus.sources[focus.link].step
    if (write := _rewrite(analysis.trace, view, step, cursor)) is None:
        return view
    names = analysis.names
    who = "A later submit's memory" if write.writer is Writer.CPU else names.actor(write.step)
    text = say(who, " has rewritten it since. This is what ", names.step(step), " read, which still decides.")
    return replace(view, warnings=(text.capitalised(), *view.warnings))


def subject_name(analysis: Analysis, subject: Subject) -> Text:
    kinds = {DumpKind.OCCLUSION: "Query", DumpKind.STREAMOUT: "Stream-out query", None: "Word"}
    kind = "Dummy dump" if subject.workaround else kinds[subject.kind]
    return say(f"{kind} at ", analysis.names.memory(subject.location))


def draw_shares(trace: Trace, view: SlotView, cursor: int) -> list[DrawShare]:
    """The draws whose samples make up an occlusion slot's differences, those that add most first."""
    subject, chip = view.focus.subject, trace.chip
    if subject.kind is not DumpKind.OCCLUSION:
        return []
    result = _result(trace, subject, after(cursor) if view.read_step is None else during(view.read_step))
    shares = []
    for draw in sorted(counted_draws(trace, result), key=lambda draw: (not draw.is_open, -draw.share.known)):
        assert result.begin is not None
        control = trace.count_control(trace.work.steps[draw.index])
        if draw.decision.verdict is SKIPPED or not control.counts_passes(result.begin.counter):
            continue
        totals = Totals(known=draw.share.known, per_db=draw.share.per_db or ())
        per_db = tuple(totals.of_db(db, chip.enabled_dbs) for db in range(chip.db_count))
        shares.append(DrawShare(draw.index, per_db if draw.share.exact else None, bool(totals.shared)))
        if len(shares) == _MAX_EDITABLE_DRAWS:
            break
    return shares


def _same_since(trace: Trace, cursor: int) -> int:
    """The first step after which slots look as they do at the cursor, so that their views can be reused."""
    journal, gaps = trace.memory.journal, trace.memory.suspects.gaps
    writes, spots = journal.count_before(after(cursor)), bisect_right(gaps, cursor)
    changed = max(journal.writes[writes - 1].step if writes else -1, gaps[spots - 1] if spots else -1)
    return min(changed + 1, cursor)


@kept(4)
def _live_view(analysis: Analysis, focus: Focus, step: int) -> SlotView:
    return _view(analysis, focus, step)


@kept(4)
def _view_as_read(analysis: Analysis, focus: Focus) -> SlotView:
    trace = analysis.trace
    source = focus.sources[focus.link]
    view = _view(analysis, focus, source.step, evidence_of(trace, source))
    if len(focus.sources) == 1:
        return view
    last = evidence_of(trace, focus.sources[-1])
    chain = f"{len(focus.sources):,} reads"
    if isinstance(last, Predicate) and last.continues:
        state = _state(focus.sources[-1].kind, None if last.flaw else last.condition.value)
        chain = f"{len(focus.sources):,} links, ORed → {state}"
    return replace(
        view,
        links=tuple(_link(trace, each) for each in focus.sources),
        chain=chain,
        conclusion=f"Link {focus.link + 1} · {view.conclusion}",
    )


def _view(
    analysis: Analysis, focus: Focus, step: int, read: Predicate | Comparison | None = None
) -> SlotView:
    trace = analysis.trace
    subject, tick = focus.subject, during(step) if read else after(step)
    moment = _moment(analysis, focus, step)
    read_step = step if read else None
    if subject.kind is None:
        locations = range(subject.location, subject.location + 4 * subject.size_dwords, 4)
        words = read.words if read else tuple(trace.memory.read(each, tick) for each in locations)
        # A script's author knows the buffer, and not the 64-bit copy of it that the predicate reads.
        if trace.capture.is_script and len(words) == 2 and (copied := hops(words[0])[1:]):
            subject = Subject(copied[0].location, None, 1)
        conclusion, settled = _word_conclusion(words[: subject.size_dwords], read)
        title = say(subject_name(analysis, subject), " · ", moment)
        path = hop_views(analysis, words, step)
        return SlotView(focus, title, conclusion, settled, hops=path, read_step=read_step)
    slots = trace.slots
    is_occlusion = subject.kind is DumpKind.OCCLUSION
    pairs = (slots.occlusion_pairs if is_occlusion else slots.streamout_pairs)(subject.location, tick)
    rows = tuple(pair_view(trace, subject, pair, step) for pair in pairs)
    result = read.query if isinstance(read, Predicate) and read.query else _result(trace, subject, tick)
    conclusion, settled = _conclusion(subject, result, rows, read is not None)
    enabled = [pair for pair in pairs if pair.enabled]
    headings = (
        _heading(analysis, "Dump" if subject.workaround else "Begin", [pair.begin for pair in enabled]),
        _heading(analysis, "Unused" if subject.workaround else "End", [pair.end for pair in enabled]),
    )
    edited = _is_edited(trace, result)
    return SlotView(
        focus,
        say(subject_name(analysis, subject), " · ", moment),
        conclusion,
        settled,
        rows,
        headings,
        warnings=tuple(_warnings(analysis, subject, pairs, rows, read)),
        legend=joined(_legend(trace, subject, pairs, rows, edited), " · "),
        edited=edited,
        read_step=read_step,
    )


def _result(trace: Trace, subject: Subject, tick: int) -> QueryResult:
    read = trace.slots.occlusion if subject.kind is DumpKind.OCCLUSION else trace.slots.streamout
    return read(subject.location, tick)


def _moment(analysis: Analysis, focus: Focus, step: int) -> Piece:
    if focus.step is not None:
        return say("as ", analysis.names.step(step), " left it")
    if focus.tie is Tie.READ:
        return say("as ", analysis.names.step(step), " read it")
    return _MOMENTS[focus.tie]


def _state(kind: DumpKind | None, value: bool | None) -> str:
    return "unknown" if value is None else _STATES[kind][value]


def _samples(result: QueryResult) -> str:
    return ("" if result.exact else "at least ") + counted(result.known, "sample")


def _link(trace: Trace, source: Source) -> LinkView:
    read = evidence_of(trace, source)
    if not isinstance(read, Predicate) or read.query is None:
        value = wording.value_of(read.words)
        return LinkView("?", None) if value is None else LinkView(wording.number(value), bool(value))
    result = read.query
    if result.truth.value is None or result.ready is False:
        return LinkView("?", None)
    if source.kind is DumpKind.OCCLUSION:
        return LinkView(_samples(result), result.truth.value)
    return LinkView(_state(source.kind, result.truth.value), result.truth.value)


def _word_conclusion(words: tuple[Word, ...], read: Predicate | Comparison | None) -> tuple[str, bool]:
    value, size = wording.value_of(words), f"{32 * len(words)}-bit value"
    race = ", in order; a race" if any(word.race for word in words) else ""
    if isinstance(read, Comparison):
        found = "not known" if value is None else wording.number(value)
        return (
            f"The {size} is {found}{race}; the test passes if it is {wording.comparison(read)}",
            value is not None,
        )
    if value is not None:
        return f"The {size} is {wording.number(value)}{' → not zero' if value else ''}{race}", not race
    if any(word.value for word in words):
        return f"Half of the {size} is known → not zero{race}", not race
    return f"The {size} is not known", False


def _conclusion(
    subject: Subject, result: QueryResult, rows: tuple[PairView, ...], is_read: bool
) -> tuple[str, bool]:
    if subject.workaround:
        return "Not a query: gfx9 needs this dump before a timestamp", False
    rows = tuple(row for row in rows if row.enabled)
    begun, ended = any(row.begin.valid for row in rows), any(row.end.valid for row in rows)
    if not is_read and result.begin and result.end and result.begin.step > result.end.step:
        return "Begun; the ends are left from an earlier dump", False
    if not is_read and begun and not ended:
        return "Begun; no end yet", False
    if result.ready is False and (begun or ended):
        return "No valid result: a valid bit is clear", False
    if result.ready is False:
        return "No result: no counter is valid", False
    value, race = result.truth.value, ", in order; a race" if result.truth.race else ""
    state = _state(subject.kind, value) + race
    if value is None:
        what = "The counts are not known" if begun or ended else "The contents are not known"
        return f"{what} → {state}", False
    if subject.kind is DumpKind.STREAMOUT:
        stream = f"Stream {result.begin.counter}: " if result.begin else ""
        counts = f"{rows[0].difference} needed, {rows[1].difference} written"
        return f"{stream}{counts} → {state}", not race
    if not value:
        return f"No DB differs → {state}", not race
    if any(row.assumed or not row.exact for row in rows):
        return f"{_samples(result).capitalize()} → {state}", not race
    differing = sum(bool(row.amount) for row in rows)
    verb = "differs" if differing == 1 else "differ"
    return f"{differing} of {counted(len(rows), 'DB')} {verb} → {state} ({_samples(result)})", not race


def _heading(analysis: Analysis, half: str, cells: list[Cell]) -> Text:
    steps = {cell.write.step if cell.write and cell.write.writer is not Writer.CPU else -1 for cell in cells}
    if len(steps) != 1 or -1 in steps:
        return say(half)
    step = steps.pop()
    return say(half, " (", Link(analysis.names.place(step), Target.STEP, step), ")")


def _dbs(lanes: list[int]) -> Text:
    if len(lanes) > 2 and lanes[-1] - lanes[0] == len(lanes) - 1:
        return say(f"DB{lanes[0]} to DB{lanes[-1]}")
    return listing([f"DB{lane}" for lane in lanes])


def _warnings(
    analysis: Analysis,
    subject: Subject,
    pairs: list[Pair],
    rows: tuple[PairView, ...],
    read: Predicate | Comparison | None,
) -> Iterator[Text]:
    names = analysis.names
    foreign = [
        (pair.lane, cell.dump)
        for pair, row in zip(pairs, rows, strict=True)
        for cell, shown in ((pair.begin, row.begin), (pair.end, row.end))
        if shown.holds is Holds.FOREIGN and cell.dump
    ]
    if foreign and not subject.workaround:
        lanes, dump = sorted({lane for lane, _ in foreign}), foreign[0][1]
        where = _dbs(lanes) if subject.kind is DumpKind.OCCLUSION else "this slot"
        other = names.memory(analysis.trace.queries.query_of(dump).location)
        yield say(
            "Overlap: ", names.actor(dump.step), " put counters of the query at ", other, " in ", where, "."
        )
    if isinstance(read, Predicate) and read.pending and read.arrived is not True:
        if read.arrived is None:
            yield say("The predicate does not wait, so it may read before these counters land.")
        else:
            yield say("A what-if says that these counters had not landed at the read.")
    if isinstance(read, Predicate) and read.stale:
        yield say("Valid bits from the slot's earlier use may be read before these ends land.")


def _legend(
    trace: Trace, subject: Subject, pairs: list[Pair], rows: tuple[PairView, ...], edited: bool
) -> Iterator[Piece]:
    if any(row.assumed or row.begin.assumed or row.end.assumed for row in rows):
        yield f"{ASSUMED} assumed share of a total"
    letters = {cell.letter for row in rows for cell in (row.begin, row.end) if cell.letter}
    if letters:
        yield f"{', '.join(sorted(letters, reverse=True))}: running total, not in the capture"
    for origin in (Origin.CAPTURED, Origin.DECLARED, Origin.AFTER_RUN, Origin.AFTER_SUBMIT):
        if any(
            cell.origin is origin and pair.enabled and not pair.counted
            for pair in pairs
            for cell in (pair.begin, pair.end)
        ):
            yield f"numbers: {origin.value}"
    if edited:
        yield "✎ a what-if sets the counts"
    if subject.kind is DumpKind.OCCLUSION and trace.chip.dbs_guessed:
        yield f"the number of DBs ({len(rows)}) is a guess"


def _is_edited(trace: Trace, result: QueryResult) -> bool:
    if not (result.begin and result.end and is_bracketed(result)):
        return False
    return any(result.begin.totals.work <= index < result.end.totals.work for index in trace.work.edited)


def _rewrite(trace: Trace, view: SlotView, step: int, cursor: int) -> Write | None:
    """The last write to what a step read, from then up to the cursor."""
    journal = trace.memory.journal
    first, end = journal.count_before(during(step)), journal.count_before(after(cursor))
    if first >= end:
        return None
    cells = [cell for pair in view.pairs for cell in (pair.begin, pair.end)]
    cells += [cell for hop in view.hops for cell in hop.cells]
    dwords = (cell.location + half for cell in cells for half in range(0, cell.size_bytes, 4))
    latest = max(journal.latest(location, end) for location in dwords)
    return journal.writes[latest] if latest >= first else None
