"""What the DB memory panel and the figures show of a query slot or a predicate word."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from preddbg.analysis.causes import wording
from preddbg.analysis.causes.evidence import counted_draws, hops, is_bracketed
from preddbg.analysis.causes.explanation import Source
from preddbg.analysis.naming.text import Link, Piece, Target, Text, joined, say
from preddbg.analysis.run import Analysis, kept
from preddbg.analysis.slots.cells import Holds, HopView, PairView, hop_views, pair_view
from preddbg.analysis.slots.faults import Fault, dbs, fault_in
from preddbg.analysis.slots.focus import Focus, Subject, Tie, evidence_of
from preddbg.analysis.slots.overlap import OverlapView, overlap_view
from preddbg.analysis.slots.totals import TotalView, total_views
from preddbg.analysis.slots.uses import uses_of
from preddbg.analysis.slots.words import word_page, word_reads
from preddbg.plain_text import counted
from preddbg.trace.cells import Cell, Pair
from preddbg.trace.counters import DumpKind, Totals
from preddbg.trace.decisions import Comparison, Origin, Predicate, QueryResult, Word, Write
from preddbg.trace.engines import Writer
from preddbg.trace.locations import after, during
from preddbg.trace.queries import slot_bytes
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
    title: Text  # "Slot 3 at pBuf+384 · 128 bytes · as step 11 read it"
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
    brief_title: Text = field(default_factory=Text)  # without the size
    use: int | None = None  # which of the run's queries this is, as an index in Uses
    overlap: OverlapView | None = None
    totals: tuple[TotalView, ...] = ()
    validity: str = ""  # "✓ valid on all 14 enabled DBs"
    total: str = ""  # of the differences, where each is a number
    awaited: int | None = None  # the location of the word in the slot that a wait or a COND_EXEC tests
    fault: Fault | None = None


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
    if subject.kind and (number := analysis.names.slot_number(subject.location)) is not None:
        kind = f"Slot {number}" if subject.kind is DumpKind.OCCLUSION else f"Stream-out slot {number}"
    return say(f"{kind} at ", analysis.names.memory(subject.location))


def neighbour(analysis: Analysis, view: SlotView, direction: int) -> int | None:
    """The step that shows the next query or word, or with -1 the one before. None at either end."""
    if view.focus.subject.kind and view.use is not None:
        steps, index = uses_of(analysis, view.focus.subject.kind).shown_steps, view.use
    elif view.read_step is not None and (page := word_page(analysis, view.read_step)):
        steps, index = word_reads(analysis), page.first + page.current
    else:
        return None
    return int(steps[index + direction]) if 0 <= index + direction < len(steps) else None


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
    if focus.subject.kind:
        return _query_view(analysis, focus, step, read)
    slot = uses_of(analysis, DumpKind.OCCLUSION).slot_around(focus.subject.location)
    if slot is None or not isinstance(read, Comparison) or not analysis.trace.queries.last_dump(slot, step):
        return _word_view(analysis, focus, step, read)
    view = _query_view(analysis, replace(focus, subject=Subject(slot, DumpKind.OCCLUSION)), step, read)
    return _with_awaited(view, focus.subject.location) or _word_view(analysis, focus, step, read)


def _with_awaited(view: SlotView, location: int) -> SlotView | None:
    """A test of a counter's upper half is a test of its valid bit, and is best seen in its slot."""
    for pair in view.pairs:
        for half, cell in (("begin", pair.begin), ("end", pair.end)):
            if cell.location + 4 == location:
                state = {True: "is valid", False: "is not valid", None: "may not be valid"}[cell.valid]
                why = "" if pair.enabled else f": {pair.name} is disabled, and never writes"
                conclusion = f"{pair.name}'s {half} {state}{why}"
                fault = Fault(cell.location, f"{conclusion}.") if cell.valid is False else None
                settled = cell.valid is not None
                return replace(view, conclusion=conclusion, settled=settled, awaited=location, fault=fault)
    return None


def _word_view(analysis: Analysis, focus: Focus, step: int, read: Predicate | Comparison | None) -> SlotView:
    trace, subject = analysis.trace, focus.subject
    locations = range(subject.location, subject.location + 4 * subject.size_dwords, 4)
    words = read.words if read else tuple(trace.memory.read(each, after(step)) for each in locations)
    # A script's author knows the buffer, and not the 64-bit copy of it that the predicate reads.
    if trace.capture.is_script and len(words) == 2 and (copied := hops(words[0])[1:]):
        subject = Subject(copied[0].location, None, 1)
    conclusion, settled = _word_conclusion(words[: subject.size_dwords], read)
    title = say(subject_name(analysis, subject), " · ", _moment(analysis, focus, step))
    path = hop_views(analysis, words, step)
    return SlotView(focus, title, conclusion, settled, hops=path, read_step=step if read else None)


def _query_view(analysis: Analysis, focus: Focus, step: int, read: Predicate | Comparison | None) -> SlotView:
    trace, subject = analysis.trace, focus.subject
    assert subject.kind is not None
    tick = during(step) if read else after(step)
    is_occlusion = subject.kind is DumpKind.OCCLUSION
    pairs = trace.slot_pairs(subject.kind, subject.location, tick)
    rows = tuple(pair_view(analysis, subject, pair, step) for pair in pairs)
    result = read.query if isinstance(read, Predicate) and read.query else _result(trace, subject, tick)
    conclusion, settled = _conclusion(subject, result, rows, read is not None)
    enabled = [pair for pair in pairs if pair.enabled]
    headings = (
        _heading(analysis, "Dump" if subject.workaround else "Begin", [pair.begin for pair in enabled]),
        _heading(analysis, "Unused" if subject.workaround else "End", [pair.end for pair in enabled]),
    )
    edited = _is_edited(trace, result)
    is_query = is_occlusion and not subject.workaround
    overlap = overlap_view(analysis, subject.location, pairs, step, is_read=bool(read)) if is_query else None
    size = "" if is_occlusion and trace.chip.dbs_guessed else f"{slot_bytes(subject.kind, trace.chip)} bytes"
    name = subject_name(analysis, subject)
    moment = _moment(analysis, focus, step)
    is_summed = is_query and all(row.exact and not row.assumed for row in rows if row.enabled)
    return SlotView(
        focus,
        joined([name, size, moment], " · "),
        conclusion,
        settled,
        rows,
        headings,
        warnings=tuple(_warnings(analysis, subject, pairs, () if overlap else rows, read)),
        legend=joined(_legend(trace, subject, pairs, result, edited), " · "),
        edited=edited,
        read_step=step if read else None,
        use=uses_of(analysis, subject.kind).index_at(subject.location, step),
        brief_title=say(name, " · ", moment),
        overlap=overlap,
        fault=None if subject.workaround else fault_in(analysis, pairs, rows, read),
        totals=total_views(analysis, pairs) if is_query else (),
        validity="" if subject.workaround else _validity(rows, is_occlusion),
        total=f"{sum(row.amount for row in rows):,}" if is_summed else "",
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
        if not all(row.exact for row in rows):
            counts = "the draws need more than they write" if value else "the draws write all that they need"
        return f"{stream}{counts if stream else counts.capitalize()} → {state}", not race
    if not value:
        return f"No DB differs → {state}", not race
    if result.overwritten_at is not None and (lanes := [row.lane for row in rows if row.amount]):
        return f"{dbs(lanes)} {'differs' if len(lanes) == 1 else 'differ'} → {state}", not race
    if any(row.assumed or not row.exact for row in rows):
        return f"{_samples(result).capitalize()} → {state}", not race
    differing = sum(bool(row.amount) for row in rows)
    verb = "differs" if differing == 1 else "differ"
    return f"{differing} of {counted(len(rows), 'DB')} {verb} → {state} ({_samples(result)})", not race


def _heading(analysis: Analysis, half: str, cells: list[Cell]) -> Text:
    """The packet that wrote every cell, or in a script the line, whatever the turn of its loop."""
    steps = {cell.write.step if cell.write and cell.write.writer is not Writer.CPU else -1 for cell in cells}
    if -1 in steps or len(places := {analysis.names.place(step) for step in steps}) != 1:
        return say(half)
    return say(half, " ", Link(places.pop(), Target.STEP, min(steps)))


def _validity(rows: tuple[PairView, ...], is_occlusion: bool) -> str:
    enabled = [row for row in rows if row.enabled]
    begins = [row.lane for row in enabled if row.begin.valid is False]
    ends = [row.lane for row in enabled if row.end.valid is False]
    if begins or ends:
        lanes = sorted({*begins, *ends})
        halves = " and ".join(half for half, clear in (("begin", begins), ("end", ends)) if clear)
        where = f" on {dbs(lanes)}" if is_occlusion and len(lanes) < len(enabled) else ""
        return f"✗ {halves} not valid{where}"
    if not all(row.begin.valid and row.end.valid for row in enabled):
        return "? not every valid bit is known"
    if not is_occlusion:
        return "✓ all four counters are valid"
    return f"✓ valid on all {counted(len(enabled), 'DB' if len(enabled) == len(rows) else 'enabled DB')}"


def _warnings(
    analysis: Analysis,
    subject: Subject,
    pairs: list[Pair],
    rows: tuple[PairView, ...],
    read: Predicate | Comparison | None,
) -> Iterator[Text]:
    """Pass no `rows` where a picture shows the overlap."""
    names = analysis.names
    foreign = [
        (pair.lane, cell.dump)
        for pair, row in zip(pairs, rows, strict=False)
        for cell, shown in ((pair.begin, row.begin), (pair.end, row.end))
        if shown.holds is Holds.FOREIGN and cell.dump
    ]
    if foreign and not subject.workaround:
        lanes, dump = sorted({lane for lane, _ in foreign}), foreign[0][1]
        where = dbs(lanes) if subject.kind is DumpKind.OCCLUSION else "this slot"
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
    trace: Trace, subject: Subject, pairs: list[Pair], result: QueryResult, edited: bool
) -> Iterator[Piece]:
    """Where the numbers come from."""
    cells = [cell for pair in pairs if pair.enabled and not pair.counted for cell in (pair.begin, pair.end)]
    for origin in (Origin.CAPTURED, Origin.DECLARED, Origin.AFTER_RUN, Origin.AFTER_SUBMIT):
        if any(cell.origin is origin and cell.valid for cell in cells):
            yield f"counters {origin.value}"
    if result.by_shaders:
        yield "shaders add to this slot themselves"
    elif any(cell.doubted for cell in cells):
        yield "? may have changed unseen"
    if edited:
        yield "✎ a what-if sets the counts"
    if subject.kind is DumpKind.OCCLUSION and trace.chip.dbs_guessed:
        yield f"the number of DBs ({len(pairs)}) is a guess"
    elif any(not pair.enabled and pair.lane in trace.chip.enabled_dbs for pair in pairs):
        yield "DBs that wrote nothing are taken as disabled"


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
