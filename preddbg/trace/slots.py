"""Query slots: what a predicate makes of the counters in memory at a tick.

An occlusion slot has a begin and an end counter for each DB, and is visible if any DB's two differ. A
stream-out slot has such a pair for the primitives needed and one for those written, and has overflowed if
they gained unlike amounts. A counter in memory (a Cell) can be known in two ways:

- as a number, if the memory was captured;
- as a position, if a packet dumped it. The number is then not known, since the counters run on from some
  unknown start, but the draws before the dump are.

So a pair's difference comes from two numbers, or from the draws between two positions. For example:

    dump to 0x1000    the begin
    draw 1            120 samples, as stated
    draw 2            not stated
    dump to 0x1008    the end

End minus begin is 120 plus an unknown amount, so the query is visible, though not `exact`. Without draw 1 it
would be unknown. With memory dumped after the run, both cells are numbers as well, and those decide it.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from preddbg.pm4.chips import Chip, Generation
from preddbg.trace.cells import Cell, Pair, as_dumped_later, as_listed_later, read_cell
from preddbg.trace.counters import CounterDump, DumpKind, Span, span_between
from preddbg.trace.decisions import Origin, QueryResult
from preddbg.trace.engines import Writer
from preddbg.trace.locations import step_of
from preddbg.trace.memory import Memory
from preddbg.trace.sync import any_between
from preddbg.trace.truth import FALSE, UNSURE, Truth
from preddbg.trace.verdicts import NO_ASSUMPTIONS, Assumption
from preddbg.trace.work import WorkList

DB_STRIDE_BYTES = 16
END_OFFSET_BYTES = 8
STREAMOUT_END_OFFSET_BYTES = 16
NEEDED, WRITTEN = 0, 1
_SHARED = frozenset({Assumption.SHARED_OVER_DBS})


class Slots:
    """Reads query slots from a run's memory. The emulator and the DB memory panel share it."""

    def __init__(self, memory: Memory, chip: Chip, work: WorkList, *, has_edits: bool) -> None:
        self._memory = memory
        self._chip = chip
        self._work = work
        self._has_edits = has_edits
        self.enabled_dbs = chip.enabled_dbs
        # With a guessed DB count, only the first DB's write is certain enough to lie over other data.
        self.journaled_dbs = self.enabled_dbs[:1] if chip.dbs_guessed else self.enabled_dbs
        self._dword_offsets = [DB_STRIDE_BYTES * db + half for db in self.journaled_dbs for half in (0, 4)]
        self._has_every_db = len(self.enabled_dbs) == chip.db_count and not (
            chip.dbs_guessed or chip.mask_guessed
        )
        self._shaders_may_count = any(chip.may_be(each) for each in Generation if each >= Generation.GFX11)

    def occlusion(self, location: int, tick: int) -> QueryResult:
        begin = self._whole_dump(location, tick)
        end = begin and self._whole_dump(location + END_OFFSET_BYTES, tick)
        if begin and end and _same_counter(begin, end):
            result = counted_result(location, tick, begin, end)
            if result.truth.value is not None or not self._memory.snapshots.is_listed_later(location, tick):
                return result
        every_pair = self.occlusion_pairs(location, tick)
        pairs = [pair for pair in every_pair if pair.enabled]
        is_whole_query = all(pair.counted for pair in pairs) and len(set(map(_steps_of, pairs))) == 1
        truth = FALSE
        assumes = NO_ASSUMPTIONS
        for pair in pairs:
            differs, more = _differs(pair, is_whole_query=is_whole_query)
            truth |= differs
            assumes |= more
        if any(not pair.enabled and pair.lane in self.enabled_dbs for pair in every_pair):
            assumes |= {Assumption.SILENT_DBS_ARE_DISABLED}
        if self._chip.dbs_guessed and not all(pair.counted for pair in pairs):
            truth |= UNSURE  # a DB beyond the guess may have seen samples
            if truth.value and not any(pair.difference for pair in pairs if pair.counted or not pair.lane):
                assumes |= {Assumption.DBS_AS_GUESSED}
        known = sum(abs(pair.difference or 0) for pair in pairs)
        return _result(location, tick, pairs, truth=truth, known=known, assumes=assumes)

    def _whole_dump(self, location: int, tick: int) -> CounterDump | None:
        """The usual case, found quickly: one certain dump wrote every DB, and nothing else bears on it."""
        memory = self._memory
        if memory.has_snapshots or memory.edits or not self._dword_offsets:
            return None
        locations = [location + offset for offset in self._dword_offsets]
        index, *others = set(memory.journal.latest_each(locations, memory.journal.count_before(tick)))
        if index < 0 or others:
            return None
        write = memory.journal.writes[index]
        dump = write.content
        if not isinstance(dump, CounterDump) or not write.decision.runs_for_certain or write.decision.assumes:
            return None
        shape = dump.kind, dump.location, dump.lanes, dump.stride_bytes
        if shape != (DumpKind.OCCLUSION, location, self.enabled_dbs, DB_STRIDE_BYTES):
            return None
        suspects = memory.suspects.gaps, memory.suspects.dispatches, memory.suspects.unknown_packets
        return None if any(any_between(steps, dump.step, step_of(tick)) for steps in suspects) else dump

    def pairs(self, kind: DumpKind, location: int, tick: int) -> list[Pair]:
        return (self.occlusion_pairs if kind is DumpKind.OCCLUSION else self.streamout_pairs)(location, tick)

    def occlusion_pairs(self, location: int, tick: int) -> list[Pair]:
        """A pair for each DB, disabled ones included."""
        pairs = [
            Pair(db, db in self.enabled_dbs, *cells) for db, cells in self._occlusion_cells(location, tick)
        ]
        if self._chip.mask_guessed and any(pair.begin.valid and pair.end.valid for pair in pairs):
            pairs = [replace(pair, enabled=False) if _wrote_nothing(pair) else pair for pair in pairs]
        return [self._subtract(pair, DumpKind.OCCLUSION) if pair.enabled else pair for pair in pairs]

    def _occlusion_cells(self, location: int, tick: int) -> Iterator[tuple[int, tuple[Cell, Cell]]]:
        first: tuple[Cell, Cell] | None = None
        begins, ends = self._half(location, tick), self._half(location + END_OFFSET_BYTES, tick)
        for db, (begin, end) in enumerate(zip(begins, ends, strict=True)):
            if first and self._chip.dbs_guessed:
                if begin.dump or end.dump:
                    return  # the next slot starts here, so the guess is too high
                begin, end = self._like(first[0], begin, db, tick), self._like(first[1], end, db, tick)
            elif db in self.journaled_dbs:
                first = begin, end
            yield db, (begin, end)

    def _half(self, location: int, tick: int) -> Iterator[Cell]:
        """Each DB's begin, or each one's end. One read serves all the cells of one dump."""
        memory, suspects = self._memory, self._memory.suspects
        has_exceptions = (
            memory.has_snapshots or memory.edits or memory.snapshots.is_listed_later(location, tick)
        )
        are_alike = not (
            has_exceptions or suspects.unknown_packets or suspects.handed_to_dispatches.last_steps
        )
        starts = range(location, location + DB_STRIDE_BYTES * self._chip.db_count, DB_STRIDE_BYTES)
        journal, dwords = memory.journal, [start + half for start in starts for half in (0, 4)]
        indices = journal.latest_each(dwords, journal.count_before(tick))
        cell = None
        for start, low, high in zip(starts, indices[::2], indices[1::2], strict=True):
            write = journal.writes[low] if are_alike and low == high >= 0 else None
            is_one_write = write is not None and write.decision.runs_for_certain
            if is_one_write and cell and cell.write is write and _has_db_lanes(cell.dump):
                cell = replace(cell, location=start, lane=cell.lane + 1)
            else:
                cell = self.cell(start, tick, is_one_write=is_one_write)
            yield cell

    def _like(self, first: Cell, cell: Cell, db: int, tick: int) -> Cell:
        """A guessed DB's cell. The journal lacks its dumps, which come whenever the first DB's do."""
        if first.write and isinstance(first.write.content, CounterDump):
            dumped = replace(first, location=cell.location, count=None, origin=Origin.WRITTEN, lane=db)
            return as_dumped_later(self._memory, dumped, tick, like=first) or dumped
        if cell.origin is Origin.AFTER_RUN and not as_dumped_later(self._memory, cell, tick, like=first):
            return Cell(cell.location, valid=None, count=None, origin=Origin.ABSENT, write=None)
        return cell

    def streamout(self, location: int, tick: int) -> QueryResult:
        pairs = needed, written = self.streamout_pairs(location, tick)
        assumes = NO_ASSUMPTIONS.union(*(cell.assumes for cell in _cells(pairs)))
        span = _span_of(needed)
        if span and written.counted and _steps_of(needed) == _steps_of(written):
            truth, lost = span.nonzero, span.known
            assumes |= span.assumes
        elif needed.exact and written.exact:
            lost = (needed.difference or 0) - (written.difference or 0)
            truth = Truth(lost != 0, lost != 0)
        else:
            truth, lost = UNSURE, 0
        result = _result(location, tick, pairs, truth=_as_read(truth, pairs), known=lost, assumes=assumes)
        return replace(result, by_shaders=self._is_added_to(needed.end, tick))

    def streamout_pairs(self, location: int, tick: int) -> list[Pair]:
        pairs = []
        for lane in (NEEDED, WRITTEN):
            begin = self.cell(location + 8 * lane, tick)
            end = self.cell(begin.location + STREAMOUT_END_OFFSET_BYTES, tick)
            if self._is_added_to(end, tick):
                end = as_dumped_later(self._memory, end, tick) or replace(end, doubted=True)
            pairs.append(self._subtract(Pair(lane, True, begin, end), DumpKind.STREAMOUT))
        return pairs

    def _is_added_to(self, end: Cell, tick: int) -> bool:
        """Whether draws may have added to an end counter themselves, as radeonsi's do from gfx11 on."""
        write = end.write
        if not self._shaders_may_count or (write and write.writer is not Writer.CPU) or end.valid is False:
            return False
        # A count of 0 may have been copied while the draws of earlier submits were still to run.
        return any_between(self._work.steps, write.step if write and end.count else 0, step_of(tick))

    def cell(self, location: int, tick: int, *, is_one_write: bool = False) -> Cell:
        cell = read_cell(self._memory, location, tick, is_one_write=is_one_write)
        if (
            cell.dump is None
            or cell.count is not None
            or not self._memory.snapshots.is_listed_later(location, tick)
        ):
            return cell
        listed = as_listed_later(self._memory, cell, tick)
        # Drivers mark disabled DBs with a valid zero, and radeonsi puts some of those marks on the wrong DBs.
        may_be_a_mark = listed is not None and not listed.count and not self._has_every_db
        return cell if listed is None or may_be_a_mark else listed

    def count_of(self, cell: Cell) -> int | None:
        """The known part of a dumped counter, as if it had started from zero."""
        if cell.dump is None:
            return None
        totals = cell.dump.totals
        if cell.dump.kind is DumpKind.OCCLUSION:
            return totals.of_db(cell.lane, self.enabled_dbs)
        return totals.written + (totals.known if cell.lane == NEEDED else 0)

    def _subtract(self, pair: Pair, kind: DumpKind) -> Pair:
        """Fill in a pair's difference, from its numbers or from its positions."""
        begin, end = pair.begin, pair.end
        counted = self._counted(pair, kind)
        if not begin.valid or not end.valid or begin.count is None or end.count is None:
            return counted or pair
        if counted and self._beats_numbers(counted):
            return counted
        return replace(pair, difference=end.count - begin.count, exact=True)

    def _beats_numbers(self, counted: Pair) -> bool:
        """Whether the draws decide a query, and that is worth more than numbers from the machine.

        It is where the user has stated counts or what-ifs, and where the numbers may lack some of the DBs.
        """
        span, begin, end = _span_of(counted), counted.begin.dump, counted.end.dump
        if span is None or span.nonzero.value is None or begin is None or end is None:
            return False
        return self._has_edits or self._chip.dbs_guessed or begin.totals.stated != end.totals.stated

    def _counted(self, pair: Pair, kind: DumpKind) -> Pair | None:
        """A pair's difference by the draws, if both its cells are positions that can be compared."""
        begin, end = pair.begin.dump, pair.end.dump
        if begin is None or end is None or begin.kind is not kind or end.kind is not kind:
            return None
        difference = (self.count_of(pair.end) or 0) - (self.count_of(pair.begin) or 0)
        is_occlusion = kind is DumpKind.OCCLUSION
        if _same_counter(begin, end) and pair.begin.lane == pair.end.lane:
            if not is_occlusion and pair.begin.lane != pair.lane:
                return None  # another slot's "needed" lies where this one has "written"
            exact = begin.totals.unknown == end.totals.unknown
            shared = is_occlusion and begin.totals.shared != end.totals.shared
            return replace(pair, difference=difference, exact=exact, shared=shared, counted=True)
        # Different counters can be compared only as numbers, which needs each to have started from zero.
        both = (begin.totals, end.totals)
        if all(totals.resets and not totals.unknown and totals.race is None for totals in both):
            shared = any(totals.shared for totals in both)
            return replace(pair, difference=difference, exact=True, shared=shared, counted=True)
        return None


def counted_result(location: int, tick: int, begin: CounterDump, end: CounterDump) -> QueryResult:
    """The result of a slot that holds just these two positions of one counter."""
    span = span_between(begin.totals, end.totals)
    return QueryResult(
        location,
        tick,
        truth=span.nonzero,
        ready=True,
        begin=begin,
        end=end,
        known=span.known,
        exact=not span.unknown,
        counted=True,
        assumes=span.assumes,
    )


def _same_counter(begin: CounterDump, end: CounterDump) -> bool:
    return begin.counter == end.counter and begin.totals.resets == end.totals.resets


def _has_db_lanes(dump: CounterDump | None) -> bool:
    return dump is not None and dump.stride_bytes == DB_STRIDE_BYTES


def _wrote_nothing(pair: Pair) -> bool:
    return pair.begin.valid is False and pair.end.valid is False


def _cells(pairs: list[Pair]) -> list[Cell]:
    return [cell for pair in pairs for cell in (pair.begin, pair.end)]


def _steps_of(pair: Pair) -> tuple[int, int]:
    """Those of the dumps in a pair, or -1."""
    begin, end = pair.begin.dump, pair.end.dump
    return begin.step if begin else -1, end.step if end else -1


def _span_of(pair: Pair) -> Span | None:
    begin, end = pair.begin.dump, pair.end.dump
    if pair.counted and begin and end and _same_counter(begin, end) and pair.begin.lane == pair.end.lane:
        return span_between(begin.totals, end.totals)
    return None


def _differs(pair: Pair, *, is_whole_query: bool) -> tuple[Truth, frozenset[Assumption]]:
    """Whether a DB saw samples. If the slot holds its whole query, it matters only whether any did."""
    span = _span_of(pair)
    assumes = pair.begin.assumes | pair.end.assumes | (span.assumes if span else NO_ASSUMPTIONS)
    if span and is_whole_query:
        return _as_read(span.nonzero, [pair]), assumes
    if pair.shared:
        assumes |= _SHARED
    differs = bool(pair.difference) if pair.difference or pair.exact else None
    return _as_read(Truth(differs, differs, span.nonzero.race if span else None), [pair]), assumes


def _as_read(truth: Truth, pairs: list[Pair]) -> Truth:
    """Allow for doubts and races about the memory itself."""
    value, race = truth.value, truth.race
    for pair in pairs:
        race = race or pair.begin.race or pair.end.race
        if pair.begin.doubted or pair.end.doubted:
            value = None
    return Truth(value, truth.lean, race)


def _result(
    location: int, tick: int, pairs: list[Pair], *, truth: Truth, known: int, assumes: frozenset[Assumption]
) -> QueryResult:
    cells = _cells(pairs)
    ready = _all_ready(cells)
    if ready is None and truth.value is not None:
        assumes |= {Assumption.RESULT_ARRIVES}
    foreign_steps = [
        cell.dump.step
        for pair in pairs
        for cell in (pair.begin, pair.end)
        if cell.dump and cell.lane != pair.lane
    ]
    return QueryResult(
        location,
        tick,
        truth=truth,
        ready=ready,
        begin=pairs[0].begin.dump if pairs else None,
        end=pairs[0].end.dump if pairs else None,
        known=known,
        exact=all(pair.exact for pair in pairs),
        counted=all(pair.counted for pair in pairs),
        assumes=assumes,
        overwritten_at=max(foreign_steps, default=None),
        doubted=any(cell.doubted for cell in cells),
    )


def _all_ready(cells: list[Cell]) -> bool | None:
    states = {
        _is_ready(cell) for cell in cells if cell.dump is None
    }  # a dump sets the bit, whatever is seen later
    if False in states:
        return False
    return None if None in states else True


def _is_ready(cell: Cell) -> bool | None:
    if cell.doubted or (cell.race and not cell.valid):
        return None
    return cell.valid
