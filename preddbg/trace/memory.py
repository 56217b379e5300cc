"""What a read finds at a tick, where that came from, and what else it could have found."""

from __future__ import annotations

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from enum import Enum

from msgspec import Struct
from msgspec.structs import replace

from preddbg.capture.memory import Region
from preddbg.capture.source import Rival
from preddbg.pm4.chips import Generation
from preddbg.trace.counters import CounterDump
from preddbg.trace.intervals import IntervalMap
from preddbg.trace.journal import BulkCopy, Copy, Journal, Write, Writer
from preddbg.trace.locations import address_of, location_of, vmid_of
from preddbg.trace.sync import Hazard, Reader, Sync, any_between
from preddbg.trace.verdicts import DRAWN, NO_ASSUMPTIONS, SKIPPED, UNKNOWN, Assumption, Race

# How far a read looks back through uncertain writes and long copies before it answers "unknown".
MAX_LOOK_BACK = 24

PFP = Reader(on_pfp=True)
ME = Reader()
POLL = Reader(can_race=False)  # a wait reads until it is content; a panel shows the in-order value
SLOT = Reader(can_race=False, doubts_dispatches=False)
FETCH = Reader(can_race=False, doubts_dispatches=False, doubts_gaps=False)

_NO_VALUES: frozenset[int | None] = frozenset()
_DRAW_ASSUMPTION = frozenset({Assumption.DRAWS_WRITE_NOTHING})


class Origin(Enum):
    ABSENT = "not captured"
    CAPTURED = "captured"
    AFTER_RUN = "dumped after the run"
    DECLARED = "declared"
    WRITTEN = "written"
    EDITED = "what-if"
    ASSUMED = "assumed"


# Looked up once, since that is slow enough to show.
_CPU = Writer.CPU
_ABSENT, _CAPTURED, _DECLARED, _WRITTEN = Origin.ABSENT, Origin.CAPTURED, Origin.DECLARED, Origin.WRITTEN


class Counter(Struct, frozen=True):
    """Marks a word as part of a dumped counter, whose value is a position and not a number."""

    dump: CounterDump
    offset_bytes: int


class Word(Struct, frozen=True):
    location: int
    tick: int  # of the read
    value: int | None
    lean: int | None  # the value, or what it is if the suspects left it alone
    origin: Origin
    write: Write | None = None  # the last write here, which may itself be uncertain
    source: Word | None = None  # what that write copied
    assumes: frozenset[Assumption] = NO_ASSUMPTIONS
    doubted: range | None = None  # the steps in which suspects may have changed it: see Memory.suspects
    counter: Counter | None = None
    hazard: Hazard | None = None  # of this read, or of a copy on the way
    race: Race | None = None
    others: frozenset[int | None] = _NO_VALUES  # what a race could give instead; None is any value


def dword_in(region: Region, offset_bytes: int) -> int | None:
    if region.unknown:
        index = offset_bytes >> 2
        hole = bisect_right(region.unknown, index, key=lambda span: span[0]) - 1
        if hole >= 0 and index < region.unknown[hole][1]:
            return None
    return int.from_bytes(region.data[offset_bytes : offset_bytes + 4], "little")


class Memory:
    def __init__(
        self,
        generation: Generation,
        after_run: Sequence[Region],
        edits: Mapping[int, int],
        foreseen: Memory | None,
        beyond_dispatches: Sequence[range] = (),
    ) -> None:
        """`foreseen` is from a first run of the same capture: it tells which write is a dword's last."""
        self.journal = Journal()
        self.sync = Sync(generation)
        self.after_run = after_run
        self.edits = edits  # by address
        self.foreseen = foreseen
        self.wants_foresight = False
        self.is_finished = False  # then it can tell that for itself
        self.look_backs = 0  # the costly reads so far, which count against the limit on a run
        # Steps, in order, of what may have written any word without our seeing it.
        self.dispatches = array("I")
        self.gaps = array("I")
        self.draws = array("I")  # assumed not to have
        self.rivals: dict[int, Sequence[Rival]] = {}  # by the step of the read
        self.writes_before_submit: dict[int | None, int] = {}  # the journal's length as each submit starts
        self._beyond_dispatches = IntervalMap()  # by address
        for addresses in beyond_dispatches:
            self._beyond_dispatches.put(addresses.start, addresses.stop, 0)
        self._after_run_map = IntervalMap()
        self._after_run_everywhere = IntervalMap()
        for index, region in enumerate(after_run):
            ranges = self._after_run_everywhere if region.vmid is None else self._after_run_map
            start = location_of(region.vmid or 0, region.address)
            ranges.put(start, start + len(region.data), index)

    def read(self, location: int, tick: int, reader: Reader = POLL, depth: int = MAX_LOOK_BACK) -> Word:
        """Read one dword. Pass `locations.after(step)` for the state that a panel shows."""
        word = self._in_journal(location, tick, reader, self.journal.count_before(tick), depth)
        if self.rivals and reader.can_race:
            word = self._with_rivals(word, reader, depth)
        return self._with_after_run(word, reader) if self.after_run else word

    def rivals_of(self, word: Word) -> list[Rival]:
        """The writes that no fence orders against this read."""
        address = address_of(word.location)
        rivals = () if word.origin is Origin.EDITED else self.rivals.get(word.tick >> 1, ())
        return [rival for rival in rivals if 0 <= address - rival.address < rival.size_bytes]

    def _with_rivals(self, word: Word, reader: Reader, depth: int) -> Word:
        for rival in self.rivals_of(word):
            word = _raced(word, replace(word, value=rival.value), Race.NO_BARRIER)
            if (count := self.writes_before_submit.get(rival.writer_submit)) is not None:
                older = self._in_journal(word.location, word.tick, reader, count, depth)
                word = _raced(word, older, Race.NO_BARRIER)
        return word

    def dispatches_reach(self, location: int) -> bool:
        """Whether a dispatch whose writes are not stated can write this dword."""
        return self._beyond_dispatches.get(address_of(location)) < 0

    def suspects(self, *words: Word) -> tuple[Sequence[int], Sequence[int]]:
        """The steps of the dispatches, and of the gaps, that may have changed any of these words."""
        dispatches, gaps, reached = array("I"), array("I"), 0
        for steps in sorted(filter(None, (word.doubted for word in words)), key=lambda steps: steps.start):
            first, reached = max(steps.start, reached), max(steps.stop, reached)
            dispatches += self.dispatches[
                bisect_left(self.dispatches, first) : bisect_left(self.dispatches, reached)
            ]
            gaps += self.gaps[bisect_left(self.gaps, first) : bisect_left(self.gaps, reached)]
        return dispatches, gaps

    def _in_journal(self, location: int, tick: int, reader: Reader, count: int, depth: int) -> Word:
        index = self.journal.latest(location, count)
        write = self.journal.writes[index] if index >= 0 else None
        if self.edits and (value := self.edits.get(address_of(location))) is not None:
            while write is not None and write.writer in (Writer.DISPATCH, Writer.DRAW):
                index = self.journal.latest(location, index)
                write = self.journal.writes[index] if index >= 0 else None
            if write is None or write.writer is Writer.CPU or _is_blank(write, location):
                return Word(location, tick, value, value, Origin.EDITED, write)
        if write is None:
            return self._doubt(Word(location, tick, None, None, Origin.ABSENT), reader, 0)
        if not depth:
            return Word(location, tick, None, None, Origin.WRITTEN, write)
        word = self._stored(write, location, tick, depth)
        if self.gaps or self.dispatches or self.draws:
            word = self._doubt(word, reader, write.tick + 1 >> 1)
        if write.writer is _CPU:
            return word
        missing = reader.can_race and self.sync.missing(
            write.writer, location, write.tick >> 1, tick >> 1, reader
        )
        if not missing and write.decision.runs_for_certain:
            return word
        self.look_backs += 1
        older = self._in_journal(location, tick, reader, self.journal.count_before(write.tick), depth - 1)
        if missing:
            word = replace(_raced(word, older, Race.NO_BARRIER), hazard=Hazard(write, tick >> 1, missing))
        return _if_it_ran(write, word, older)

    def _stored(self, write: Write, location: int, tick: int, depth: int) -> Word:
        """The word that a write stores, if it happens."""
        content, offset = write.content, write.offset_of(location)
        if isinstance(content, Region):
            value = dword_in(content, offset)
            origin = _ABSENT if value is None else _DECLARED if content.declared else _CAPTURED
            return Word(location, tick, value, value, origin, write)
        assumes = write.decision.assumes
        if isinstance(content, tuple):
            value = content[(offset >> 2) % len(content)]
            by_shader = write.writer is Writer.DISPATCH or write.writer is Writer.DRAW
            origin = Origin.EDITED if write.edited else Origin.DECLARED if by_shader else Origin.WRITTEN
            return Word(location, tick, value, value, origin, write, None, assumes)
        if isinstance(content, CounterDump):
            return Word(
                location,
                tick,
                None,
                None,
                Origin.WRITTEN,
                write,
                None,
                assumes,
                counter=Counter(content, offset),
            )
        if isinstance(content, BulkCopy):
            self.look_backs += 1
            copied = self.read(content.source + offset, write.tick, content.reader, depth - 1 >> 1)
        else:
            copied = content.words[offset >> 2]
        # A computed word was made from its source, and so is not one.
        source = copied.source if isinstance(content, Copy) and content.computed else copied
        return Word(
            location, tick, copied.value, copied.lean, _WRITTEN, write, source,
            assumes | copied.assumes if assumes else copied.assumes,
            None, copied.counter, copied.hazard, copied.race, copied.others,
        )  # fmt: skip

    def _doubt(self, word: Word, reader: Reader, since_step: int) -> Word:
        """Allow for what may have changed the word, unseen, since it was written."""
        step = word.tick >> 1
        if self.edits and address_of(word.location) in self.edits:
            return word
        gap = reader.doubts_gaps and any_between(self.gaps, since_step, step)
        if word.counter is not None:
            return replace(word, assumes=word.assumes | {Assumption.SLOT_UNTOUCHED}) if gap else word
        if reader.doubts_dispatches and any_between(self.draws, since_step, step):
            word = replace(
                word, assumes=word.assumes | _DRAW_ASSUMPTION if word.assumes else _DRAW_ASSUMPTION
            )
        dispatched = reader.doubts_dispatches and any_between(self.dispatches, since_step, step)
        if gap or (dispatched and self.dispatches_reach(word.location)):
            return replace(word, value=None, doubted=range(since_step, step))
        return word

    def dumped_after_run(self, location: int) -> int | None:
        index = max(self._after_run_map.get(location), self._after_run_everywhere.get(address_of(location)))
        if index < 0:
            return None
        region = self.after_run[index]
        return dword_in(region, address_of(location) - region.address)

    def after_run_within(self, location: int, size_dwords: int) -> list[Region]:
        start = address_of(location)
        return [
            region
            for region in self.after_run
            if region.vmid in (None, vmid_of(location))
            and region.address < start + 4 * size_dwords
            and start < region.end
        ]

    def is_final(self, location: int, tick: int) -> bool:
        """Whether no packet and no later submit writes this dword from this tick on."""
        if self.foreseen is None and not self.is_finished:
            self.wants_foresight = True
            return False
        last = next((self.foreseen or self).journal.history(location), None)
        return last is None or last.tick < tick

    def _with_after_run(self, word: Word, reader: Reader) -> Word:
        value = self.dumped_after_run(word.location)
        known = word.value is not None and (word.value == value or word.origin is not Origin.CAPTURED)
        if value is None or known or not self.is_final(word.location, word.tick):
            return word
        future, step, end = self.foreseen or self, word.tick >> 1, 1 << 62
        if word.value is not None and reader.can_race and reader.doubts_dispatches:
            # The two snapshots disagree. The starting one holds, unless an earlier draw is the only suspect.
            later = any(any_between(steps, step, end) for steps in (future.dispatches, future.gaps))
            if later or Assumption.DRAWS_WRITE_NOTHING not in word.assumes:
                return word
        assumes = {Assumption.DUMPED_AFTER_RUN}
        if reader.doubts_dispatches and any_between(future.draws, step, end):
            assumes.add(Assumption.DRAWS_WRITE_NOTHING)
        gap_later = any_between(future.gaps, step, end)
        if gap_later and not reader.doubts_dispatches:
            assumes.add(Assumption.SLOT_UNTOUCHED)
        found = replace(
            word,
            value=value,
            lean=value,
            origin=Origin.AFTER_RUN,
            doubted=None,
            source=None,
            assumes=frozenset(assumes),
        )
        if reader.doubts_dispatches and (gap_later or any_between(future.dispatches, step, end)):
            return replace(found, value=None, doubted=range(step, end))
        if word.value is not None:
            # Something unseen wrote it, before or after this read.
            return replace(found, value=None)
        return self._if_dispatch_is_late(found, word, reader)

    def _if_dispatch_is_late(self, found: Word, before: Word, reader: Reader) -> Word:
        """A dump taken later shows a dispatch's result even where the read came too soon to see it."""
        step = found.tick >> 1
        index = bisect_left(self.dispatches, step) - 1
        if index < 0 or not reader.can_race or (before.write and before.write.step > self.dispatches[index]):
            return found
        if not self.sync.missing(Writer.DISPATCH, found.location, self.dispatches[index], step, reader):
            return found
        return _raced(found, replace(before, value=before.lean), Race.NO_BARRIER)


def _is_blank(write: Write, location: int) -> bool:
    """Whether a packet wrote here but the capture does not say what."""
    return isinstance(write.content, tuple) and write.constant_at(location) is None


def _raced(word: Word, other: Word, race: Race) -> Word:
    """`word`, where hardware could have found `other` instead."""
    others = word.others | other.others | {other.value}
    if word.value is not None:
        others -= {word.value}
    return replace(word, others=others, race=word.race or race) if others else word


def _if_it_ran(write: Write, word: Word, older: Word) -> Word:
    """Choose between a write's word and the one under it."""
    decision = write.decision
    if decision.verdict is UNKNOWN:
        agreed = word.lean if word.lean == older.lean else None
        return replace(
            word,
            value=word.value if word.value == older.value else None,
            lean=word.lean if decision.lean is DRAWN else older.lean if decision.lean is SKIPPED else agreed,
            counter=None,
            assumes=word.assumes | older.assumes,
            race=word.race or older.race,
            others=word.others | older.others,
        )
    if decision.race is None:
        return word
    return (
        _raced(word, older, decision.race)
        if decision.verdict is DRAWN
        else _raced(older, word, decision.race)
    )
