"""Query slots: the counters in memory at a tick, and what a predicate makes of them."""

from collections import Counter as Tally
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from preddbg.pm4.chips import Chip
from preddbg.trace.counters import VALID, CounterDump, DumpKind, Span, span_between
from preddbg.trace.decisions import FALSE, UNSURE, Truth
from preddbg.trace.journal import Write
from preddbg.trace.memory import SLOT, Memory, Origin
from preddbg.trace.verdicts import NO_ASSUMPTIONS, Assumption, Race

DB_STRIDE_BYTES = 16
END_OFFSET_BYTES = 8
STREAMOUT_END_OFFSET_BYTES = 16
NEEDED, WRITTEN = 0, 1


class Cell(Struct, frozen=True):
    """One 64-bit counter in memory: a position (`dump`), a number (`count`), both or neither."""

    location: int
    valid: bool | None
    count: int | None  # without the valid bit
    origin: Origin
    write: Write | None
    dump: CounterDump | None = None
    lane: int = 0  # which of the dump's counters this is; another DB's, where slots overlap
    doubted: bool = False  # missing packets may have changed it
    race: Race | None = None
    assumes: frozenset[Assumption] = NO_ASSUMPTIONS


class Pair(Struct, frozen=True):
    """A begin and an end counter: one DB's, or for stream-out NEEDED or WRITTEN."""

    lane: int
    enabled: bool
    begin: Cell
    end: Cell
    difference: int | None = None  # the part that is known
    exact: bool = False  # no unknown draw adds to it
    shared: bool = False  # it is this DB's assumed share of a total
    counted: bool = False  # worked out from the draws, and not from numbers in memory


class QueryResult(Struct, frozen=True):
    location: int
    tick: int
    truth: Truth  # visible, or overflowed
    ready: bool | None  # whether every counter that is needed is valid
    begin: CounterDump | None = None  # the first enabled DB's
    end: CounterDump | None = None
    known: int = 0  # samples, or primitives that did not fit
    exact: bool = False
    counted: bool = False  # from the draws between `begin` and `end`, and not from numbers in memory
    assumes: frozenset[Assumption] = NO_ASSUMPTIONS
    overwritten_at: int | None = None  # the step of another query's dump that lies over part of the slot


class Slots:
    def __init__(self, memory: Memory, chip: Chip, has_edits: bool) -> None:
        self._memory = memory
        self._chip = chip
        self.enabled_dbs = chip.enabled_dbs
        self._has_edits = has_edits
        # With a guessed DB count, only the first DB's write is certain enough to lie over other data.
        self.journaled_dbs = self.enabled_dbs[:1] if chip.dbs_guessed else self.enabled_dbs
        self._dword_offsets = [DB_STRIDE_BYTES * db + half for db in self.journaled_dbs for half in (0, 4)]

    def occlusion(self, location: int, tick: int) -> QueryResult:
        begin, end = self._whole_dump(location, tick), self._whole_dump(location + END_OFFSET_BYTES, tick)
        if begin and end and _same_counter(begin, end):
            span = span_between(begin.totals, end.totals)
            return QueryResult(
                location,
                tick,
                span.nonzero,
                True,
                begin,
                end,
                span.known,
                not span.unknown,
                True,
                span.assumes,
            )
        pairs = [pair for pair in self.occlusion_pairs(location, tick) if pair.enabled]
        sizes = Tally(_steps_of(pair) for pair in pairs if pair.counted)
        truth, assumes = FALSE, NO_ASSUMPTIONS
        for pair in pairs:
            whole = sizes[_steps_of(pair)] == (
                len(pairs) if self._chip.dbs_guessed else len(self.enabled_dbs)
            )
            differs, more = _differs(pair, whole)
            truth, assumes = truth | differs, assumes | more
        if self._chip.dbs_guessed and not all(pair.counted for pair in pairs):
            truth |= UNSURE  # a DB beyond the guess may have seen samples
            if truth.value and not any(pair.difference for pair in pairs if pair.counted or not pair.lane):
                assumes |= {Assumption.DBS_AS_GUESSED}
        known = sum(abs(pair.difference or 0) for pair in pairs)
        return _result(location, tick, pairs, truth, known, assumes)

    def _whole_dump(self, location: int, tick: int) -> CounterDump | None:
        """The usual case, found quickly: one certain dump wrote every DB, and nothing else bears on it."""
        memory = self._memory
        if memory.after_run or memory.edits or not self._dword_offsets:
            return None
        latest, count = memory.journal.latest, memory.journal.count_before(tick)
        found = {latest(location + offset, count) for offset in self._dword_offsets}
        index = found.pop()
        if found or index < 0:
            return None
        write = memory.journal.writes[index]
        dump = write.content
        if not isinstance(dump, CounterDump) or not write.decision.runs_for_certain or write.decision.assumes:
            return None
        usual = (
            dump.location == location
            and dump.lanes == self.enabled_dbs
            and dump.stride_bytes == DB_STRIDE_BYTES
        )
        undisturbed = not memory.gaps or memory.gaps[-1] < dump.step
        return dump if usual and undisturbed and dump.kind is DumpKind.OCCLUSION else None

    def occlusion_pairs(self, location: int, tick: int) -> list[Pair]:
        """A pair for each DB, disabled ones included."""
        pairs = []
        for db, begin, end in self._occlusion_cells(location, tick):
            pair = Pair(db, db in self.enabled_dbs, begin, end)
            pairs.append(self._subtract(pair, DumpKind.OCCLUSION) if pair.enabled else pair)
        return pairs

    def _occlusion_cells(self, location: int, tick: int) -> Iterator[tuple[int, Cell, Cell]]:
        first: tuple[Cell, Cell] | None = None
        for db in range(self._chip.db_count):
            start = location + DB_STRIDE_BYTES * db
            begin, end = self.cell(start, tick), self.cell(start + END_OFFSET_BYTES, tick)
            if first and self._chip.dbs_guessed:
                if begin.dump or end.dump:
                    return  # the next slot starts here, so the guess is too high
                begin, end = self._like(first[0], begin, db, tick), self._like(first[1], end, db, tick)
            elif db in self.journaled_dbs:
                first = begin, end
            yield db, begin, end

    def _like(self, first: Cell, cell: Cell, db: int, tick: int) -> Cell:
        """A guessed DB's cell, which is written whenever the first DB's is."""
        memory = self._memory
        is_final = bool(memory.after_run) and all(memory.is_final(at.location, tick) for at in (first, cell))
        if first.write is None or not isinstance(first.write.content, CounterDump):
            outdated = cell.origin is Origin.AFTER_RUN and not is_final
            return Cell(cell.location, None, None, Origin.ABSENT, None) if outdated else cell
        dumped = replace(first, location=cell.location, count=None, origin=Origin.WRITTEN, lane=db)
        low, high = (memory.dumped_after_run(cell.location + half) for half in (0, 4))
        if not is_final or low is None or high is None:
            return dumped
        assumes = dumped.assumes | {Assumption.DUMPED_AFTER_RUN}
        count = (high << 32 | low) & ~VALID
        return replace(dumped, valid=bool(high >> 31), count=count, origin=Origin.AFTER_RUN, assumes=assumes)

    def streamout(self, location: int, tick: int) -> QueryResult:
        pairs = needed, written = self.streamout_pairs(location, tick)
        truth, lost = UNSURE, 0
        assumes = NO_ASSUMPTIONS.union(*(cell.assumes for cell in _cells(pairs)))
        span = _span_of(needed)
        if span and written.counted and _steps_of(needed) == _steps_of(written):
            truth, lost, assumes = span.nonzero, span.known, assumes | span.assumes
        elif needed.exact and written.exact:
            lost = (needed.difference or 0) - (written.difference or 0)
            truth = Truth(lost != 0, lost != 0)
        return _result(location, tick, pairs, _as_read(truth, pairs), lost, assumes)

    def streamout_pairs(self, location: int, tick: int) -> list[Pair]:
        pairs = []
        for lane in (NEEDED, WRITTEN):
            begin = self.cell(location + 8 * lane, tick)
            end = self.cell(begin.location + STREAMOUT_END_OFFSET_BYTES, tick)
            pairs.append(self._subtract(Pair(lane, True, begin, end), DumpKind.STREAMOUT))
        return pairs

    def cell(self, location: int, tick: int) -> Cell:
        self._memory.look_backs += 2
        low, high = (self._memory.read(location + half, tick, SLOT) for half in (0, 4))
        doubted = low.value != low.lean or high.value != high.lean
        count = None if low.lean is None or high.lean is None else (high.lean << 32 | low.lean) & ~VALID
        valid = None if high.lean is None else bool(high.lean >> 31)
        race, assumes = low.race or high.race, low.assumes | high.assumes
        cell = Cell(location, valid, count, high.origin, high.write, None, 0, doubted, race, assumes)
        if low.counter and high.counter and low.counter.dump is high.counter.dump:
            dump = low.counter.dump
            lane, within = divmod(low.counter.offset_bytes, dump.stride_bytes)
            if within == 0 and high.counter.offset_bytes == low.counter.offset_bytes + 4:
                return replace(cell, valid=True if valid is None else valid, dump=dump, lane=lane)
        return cell

    def count_of(self, cell: Cell) -> int | None:
        """The known part of a dumped counter, as if it had started from zero."""
        if cell.dump is None:
            return None
        totals = cell.dump.totals
        if cell.dump.kind is DumpKind.OCCLUSION:
            return totals.of_db(cell.lane, self.enabled_dbs)
        return totals.written + (totals.known if cell.lane == NEEDED else 0)

    def _subtract(self, pair: Pair, kind: DumpKind) -> Pair:
        begin, end = pair.begin, pair.end
        counted = self._counted(pair, kind)
        if begin.valid and end.valid and begin.count is not None and end.count is not None:
            # Numbers from the machine win, unless the user has stated counts that decide the query.
            span = counted and _span_of(counted)
            stated = begin.dump and end.dump and begin.dump.totals.stated != end.dump.totals.stated
            if not (span and span.nonzero.value is not None and (stated or self._has_edits)):
                return replace(pair, difference=end.count - begin.count, exact=True)
        return counted or pair

    def _counted(self, pair: Pair, kind: DumpKind) -> Pair | None:
        begin, end = pair.begin.dump, pair.end.dump
        if begin is None or end is None or begin.kind is not kind or end.kind is not kind:
            return None
        difference = (self.count_of(pair.end) or 0) - (self.count_of(pair.begin) or 0)
        is_occlusion = kind is DumpKind.OCCLUSION
        if _same_counter(begin, end) and pair.begin.lane == pair.end.lane:
            if not is_occlusion and pair.begin.lane != pair.lane:
                return None
            exact = begin.totals.unknown == end.totals.unknown
            shared = is_occlusion and begin.totals.shared != end.totals.shared
            return replace(pair, difference=difference, exact=exact, shared=shared, counted=True)
        # Different counters can be compared only as numbers, which needs each to have started from zero.
        both = (begin.totals, end.totals)
        if all(totals.resets and not totals.unknown and totals.race is None for totals in both):
            return replace(
                pair,
                difference=difference,
                exact=True,
                shared=any(totals.shared for totals in both),
                counted=True,
            )
        return None


def _same_counter(begin: CounterDump, end: CounterDump) -> bool:
    return begin.counter == end.counter and begin.totals.resets == end.totals.resets


def _cells(pairs: list[Pair]) -> list[Cell]:
    return [cell for pair in pairs for cell in (pair.begin, pair.end)]


def _steps_of(pair: Pair) -> tuple[int, ...]:
    return tuple(cell.dump.step for cell in (pair.begin, pair.end) if cell.dump)


def _span_of(pair: Pair) -> Span | None:
    begin, end = pair.begin.dump, pair.end.dump
    if pair.counted and begin and end and _same_counter(begin, end) and pair.begin.lane == pair.end.lane:
        return span_between(begin.totals, end.totals)
    return None


def _differs(pair: Pair, whole: bool) -> tuple[Truth, frozenset[Assumption]]:
    """Whether a DB saw samples. If the slot holds its whole query, it matters only whether any did."""
    assumes = pair.begin.assumes | pair.end.assumes
    span = _span_of(pair)
    if span and whole:
        return _as_read(span.nonzero, [pair]), assumes | span.assumes
    if span:
        assumes |= span.assumes
    if pair.shared:
        assumes |= {Assumption.SHARED_OVER_DBS}
    value = True if pair.difference else False if pair.exact else None
    return _as_read(Truth(value, value, span.nonzero.race if span else None), [pair]), assumes


def _as_read(truth: Truth, pairs: list[Pair]) -> Truth:
    """Allow for doubts and races about the memory itself."""
    cells = _cells(pairs)
    race = truth.race or next((cell.race for cell in cells if cell.race), None)
    return Truth(None if any(cell.doubted for cell in cells) else truth.value, truth.lean, race)


def _result(
    location: int, tick: int, pairs: list[Pair], truth: Truth, known: int, assumes: frozenset[Assumption]
) -> QueryResult:
    states = {_readiness(cell) for cell in _cells(pairs)}
    ready = False if False in states else None if None in states else True
    if ready is None and truth.value is not None:
        assumes |= {Assumption.RESULT_ARRIVES}
    begin, end = (pairs[0].begin.dump, pairs[0].end.dump) if pairs else (None, None)
    exact, counted = all(pair.exact for pair in pairs), all(pair.counted for pair in pairs)
    foreign = (
        cell.dump.step
        for pair in pairs
        for cell in (pair.begin, pair.end)
        if cell.dump and cell.lane != pair.lane
    )
    return QueryResult(
        location, tick, truth, ready, begin, end, known, exact, counted, assumes, max(foreign, default=None)
    )


def _readiness(cell: Cell) -> bool | None:
    if cell.dump is not None:
        return True  # a dump sets the bit, whatever a later snapshot of memory claims
    return None if cell.doubted or (cell.race and not cell.valid) else cell.valid
