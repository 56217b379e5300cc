"""What a read finds in memory, where that came from, and what else it could have found.

Memory is never kept as bytes. A read works its answer out from the records of the run, so it can be asked
about any tick, at any time, and gives the same Word. It goes in four stages:

1. Take the last write before the read from the journal. Starting contents are writes by the CPU. If that
   write may not have run, or may not have landed, look at the one under it too.
2. If the word was dumped at the end of a submit since that write, the dump is the later knowledge.
3. Doubt the word if a suspect has run since then. Its value becomes unknown, and the old value its lean.
4. If it is still unknown, use a later dump, unless a write or a suspect lies between the read and that dump.

Between the last two, the writes of a queue that runs side by side can make it a race. No dump is used for a
word that a what-if could have changed: see Divergence.

For example, a word starts as 0, and the memory dumped after the run has 1:

    step 1  DISPATCH_DIRECT, whose writes are not stated
    step 2  CS_PARTIAL_FLUSH and PFP_SYNC_ME
    step 3  SET_PREDICATION, which reads the word

Stage 1 finds the 0. Stage 3 makes it unknown with a lean of 0, because of the dispatch. Stage 4 finds nothing
after step 3 that could write the word, so the read found 1. With another dispatch at step 4 it would stay
unknown, with a lean of 1. Without step 2 it would be 1 in a race with 0.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial
from weakref import proxy

from msgspec.structs import replace

from preddbg.capture.inputs import WordEdit
from preddbg.capture.memory import Region
from preddbg.capture.model import Capture
from preddbg.capture.source import Rival
from preddbg.pm4.enums import PredicateOp
from preddbg.trace.counters import CounterDump
from preddbg.trace.decisions import (
    Copy,
    Counter,
    DeferredCopy,
    Doubt,
    Hazard,
    Origin,
    Predicate,
    Word,
    Write,
)
from preddbg.trace.divergence import Divergence
from preddbg.trace.engines import SHADERS, SHOWN, Need, Reader, Use, Writer
from preddbg.trace.history import Foresight, History
from preddbg.trace.locations import address_of, during, last_step_by, step_of
from preddbg.trace.side_by_side import possible_writes, unordered_dispatch
from preddbg.trace.snapshots import Earlier, Later, Snapshots, dword_in
from preddbg.trace.suspects import Suspected
from preddbg.trace.sync import any_between
from preddbg.trace.verdicts import DRAWN, NO_ASSUMPTIONS, SKIPPED, UNKNOWN, Assumption, Race

# How far a read looks back through uncertain writes and long copies before it answers "unknown".
MAX_LOOK_BACK = 24
_MAX_OVERTAKEN = 3  # earlier writes to a word that are checked for landing over the last
_MAX_GOVERNED = 64  # draws after a read that are checked for obeying the word

_CPU = Writer.CPU  # looked up once, since that is slow enough to show


class Memory:
    """The GPU's memory throughout one run."""

    def __init__(self, capture: Capture, history: History, foresight: Foresight | None) -> None:
        self.history = history
        self.journal = history.journal
        self.sync = history.sync
        self.suspects = history.suspects
        self.snapshots = Snapshots(capture, history, foresight.dumped if foresight else None)
        self.edits = {word.address: word.value for word in capture.saved.edits.of(WordEdit)}
        self.has_snapshots = bool(self.snapshots)
        self._rehearsal = foresight.rehearsal if foresight else None
        self._has_overlaps = self._rehearsal is not None and bool(self._rehearsal.turns.overlaps)
        self.divergence: Divergence | None = None
        if foresight and foresight.dumped is not foresight.rehearsal:
            self.divergence = Divergence(history, foresight.dumped, has_word_edits=bool(self.edits))
        has_rivals = any(call.rivals for call in capture.calls)
        self.allows_short_cuts = not (self.has_snapshots or self.edits or self._has_overlaps or has_rivals)
        self.rivals: dict[int, Sequence[Rival]] = {}  # by the step of the read
        self.look_backs = 0  # the costly reads so far, which count against the limit on a run

    def read(self, location: int, tick: int, reader: Reader = SHOWN, depth: int = MAX_LOOK_BACK) -> Word:
        """Read one dword. Pass `locations.after(step)` for the state that a panel shows."""
        word = self._from_the_past(location, tick, reader, depth)
        if self.rivals and reader.can_race:
            word = self._with_rivals(word, reader, depth)
        if self._has_overlaps and reader.can_race:
            word = self._with_other_queues(word, reader, depth)
        return self._with_later_dump(word, reader) if self.has_snapshots else word

    def rereader(self, reader: Reader) -> Callable[[Predicate], tuple[Word, ...]]:
        """Give what builds the evidence for a BOOL32 or BOOL64 predicate whose words were plain.

        It holds this Memory weakly, since Memory holds the predicates, and a cycle would outlive the run.
        """
        return partial(Memory._words_read, proxy(self), reader)

    def _words_read(self, reader: Reader, predicate: Predicate) -> tuple[Word, ...]:
        offsets_bytes = (0, 4) if predicate.op == PredicateOp.BOOL64 else (0,)
        return tuple(
            self.read(predicate.location + each, during(predicate.step), reader) for each in offsets_bytes
        )

    def stored_value(self, write: Write, location: int) -> int | None:
        """What a write puts in a dword, if that is known."""
        return self._stored(write, location, write.tick + 1, MAX_LOOK_BACK).value

    def suspected(self, *words: Word) -> Suspected:
        """What may have changed any of these words."""
        return self.suspects.behind(word.doubted for word in words if word.doubted)

    def before_submit(self, word: Word) -> int | None:
        """What a word held at the start of the submit that reads it, unless a packet has written it since."""
        start = self.history.turns.submit_starts[self.history.turns.submit_at(last_step_by(word.tick))]
        if word.write and word.write.tick >= during(start):
            return None
        return self._from_the_past(word.location, during(start), SHOWN, MAX_LOOK_BACK).value

    def is_dump_outdated(self, word: Word) -> bool:
        """Whether a later dump would tell an unknown word, were it not for the what-ifs."""
        if self.divergence is None or word.value is not None:
            return False
        return self.snapshots.later(word.location, word.tick) is not None and self.divergence.reaches(word)

    def rivals_of(self, word: Word) -> list[Rival]:
        """A script's writes that no fence orders against this read."""
        address = address_of(word.location)
        rivals = () if word.origin is Origin.EDITED else self.rivals.get(word.step, ())
        return [rival for rival in rivals if 0 <= address - rival.address < rival.size_bytes]

    def _from_the_past(self, location: int, tick: int, reader: Reader, depth: int) -> Word:
        """Stages 1 to 3."""
        index = self.journal.latest(location, self.journal.count_before(tick))
        dumped = self.snapshots.earlier(location, tick) if self.has_snapshots else None
        is_outdated = dumped is None or (index >= 0 and self.journal.writes[index].step >= dumped.step)
        if dumped is None or is_outdated or address_of(location) in self.edits:
            return self._written(location, tick, reader, index, depth)
        then = self._written(location, 2 * dumped.step, reader, index, depth)
        return self._doubted(replace(self._as_dumped(then, dumped), tick=tick), reader, dumped.step)

    def _written(self, location: int, tick: int, reader: Reader, index: int, depth: int) -> Word:
        """The word, by the write with this index in the journal, and those under it where they matter."""
        if self.edits and address_of(location) in self.edits:
            index = self._under_shaders(location, index)
            write = self.journal.writes[index] if index >= 0 else None
            if write is None or write.writer is _CPU or write.is_blank_at(location):
                value = self.edits[address_of(location)]
                return Word(location, tick, value=value, lean=value, origin=Origin.EDITED, write=write)
        if index < 0:
            return self._doubted(Word(location, tick, value=None, lean=None, origin=Origin.ABSENT), reader, 0)
        write = self.journal.writes[index]
        if not depth:
            return Word(location, tick, value=None, lean=None, origin=Origin.WRITTEN, write=write)
        word = self._doubted(self._stored(write, location, tick, depth), reader, write.next_step)
        if write.writer is _CPU:
            return word
        hazard = self._hazard(index, location, tick, reader) if reader.can_race else None
        if hazard and (excuse := self.sync.excuse(hazard.missing)):
            word, hazard = replace(word, hazard=hazard, assumes=word.assumes | excuse), None
        if hazard is None and write.decision.runs_for_certain:
            return word
        self.look_backs += 1
        under = self.journal.latest(location, self.journal.count_before(write.tick))
        older = self._written(location, tick, reader, under, depth - 1)
        if hazard:
            word = replace(_raced(word, older, Race.NO_BARRIER), hazard=hazard)
        if hazard and hazard.later_write and hazard.write is not older.write:
            overtaken = self._stored(hazard.write, location, tick, depth - 1)
            word = _raced(word, overtaken, Race.NO_BARRIER)
        return _if_it_ran(write, word, older)

    def _under_shaders(self, location: int, index: int) -> int:
        """Pass over the stores of shaders, none of which changes a what-if word."""
        while index >= 0 and self.journal.writes[index].writer in SHADERS:
            index = self.journal.latest(location, index)
        return index

    def _hazard(self, index: int, location: int, tick: int, reader: Reader) -> Hazard | None:
        """Why a read may not find this write: it has not landed, or an earlier one lands over it."""
        write, step = self.journal.writes[index], tick >> 1
        if missing := self.sync.missing(write.writer, location, write.step, step, reader, in_l2=write.in_l2):
            return Hazard(write, step, missing)
        for _ in range(_MAX_OVERTAKEN):
            index = self.journal.latest(location, index)
            earlier = self.journal.writes[index] if index >= 0 else None
            if earlier is None or earlier.writer is _CPU or self.sync.is_settled(earlier.step, write.step):
                break
            if missing := self.sync.missing_between(earlier, write, location):
                return Hazard(earlier, step, missing, later_write=write)
        return None

    def _stored(self, write: Write, location: int, tick: int, depth: int) -> Word:
        """The word that a write stores, if it happens."""
        content, offset = write.content, write.offset_of(location)
        if isinstance(content, Region):
            value = dword_in(content, offset)
            return Word(
                location, tick, value=value, lean=value, origin=_origin_in(content, value), write=write
            )
        blank = Word(location, tick, None, None, Origin.WRITTEN, write=write, assumes=write.decision.assumes)
        if isinstance(content, tuple):
            value = write.constant_at(location)
            return replace(blank, value=value, lean=value, origin=_origin_of(write))
        if isinstance(content, CounterDump):
            # A counter's upper dword has the valid bit.
            return replace(blank, counter=Counter(content, offset), is_nonzero=offset % 8 == 4)
        if isinstance(content, DeferredCopy):
            self.look_backs += 1
            copied = self.read(content.source + offset, write.tick, content.reader, depth - 1 >> 1)
        else:
            copied = content.words[offset >> 2]
        # A computed word was made from its source, and so is not one.
        source = copied.source if isinstance(content, Copy) and content.computed else copied
        return replace(
            copied,
            location=location,
            tick=tick,
            origin=Origin.WRITTEN,
            write=write,
            source=source,
            assumes=blank.assumes | copied.assumes if blank.assumes else copied.assumes,
            doubted=None,
        )

    def _as_dumped(self, then: Word, dumped: Earlier) -> Word:
        """Stage 2. The word keeps its writer, so that a query can still be followed to its draws."""
        if then.value == dumped.value:
            return replace(then, assumes=NO_ASSUMPTIONS)
        if self.divergence and (then.value is not None or self.divergence.reaches(then)):
            return then
        found = _from_dump(then, dumped.value, Origin.AFTER_SUBMIT, NO_ASSUMPTIONS)
        return (
            found
            if then.value is None
            else replace(found, source=None, hazard=None, race=None, others=frozenset())
        )

    def _doubted(self, word: Word, reader: Reader, since_step: int) -> Word:
        """Stage 3."""
        if since_step > self.suspects.last_step or (self.edits and address_of(word.location) in self.edits):
            return word
        steps = range(since_step, word.step)
        doubt = self.suspects.doubt(word.location, steps, reader.use, word.step)
        assumes = self.suspects.let_off(word.location, steps, reader.use)
        if doubt and doubt.gaps and word.counter and reader.use is Use.SLOT:
            # Otherwise no query would outlive a gap, and most dumps have gaps.
            assumes |= {Assumption.SLOT_UNTOUCHED}
            doubt = replace(doubt, gaps=range(0)) if doubt.dispatches or doubt.unknown_packets else None
        if doubt is None:
            return replace(word, assumes=word.assumes | assumes) if assumes else word
        return replace(word, value=None, is_nonzero=False, doubted=doubt)

    def _with_rivals(self, word: Word, reader: Reader, depth: int) -> Word:
        for rival in self.rivals_of(word):
            word = _raced(word, replace(word, value=rival.value), Race.NO_BARRIER)
            if rival.writer_submit is not None and rival.writer_submit < len(
                self.history.turns.submit_starts
            ):
                count = self.journal.count_before(
                    during(self.history.turns.submit_starts[rival.writer_submit])
                )
                index = self.journal.latest(word.location, count)
                word = _raced(
                    word, self._written(word.location, word.tick, reader, index, depth), Race.NO_BARRIER
                )
        return word

    def _with_other_queues(self, word: Word, reader: Reader, depth: int) -> Word:
        """Allow for the writes of a queue that runs side by side, listed before the read or after it."""
        future = self._rehearsal
        tick = future.tick_like(self.history, word.tick) if future else None
        if future is None or tick is None or word.origin is Origin.EDITED:
            return word
        step = step_of(tick)
        if reader.use is Use.WORD and (dispatch := unordered_dispatch(future, step)) is not None:
            doubt = Doubt(
                dispatches=range(dispatch, dispatch + 1),
                draws=range(0),
                gaps=range(0),
                unknown_packets=range(0),
            )
            word = replace(word, value=None, is_nonzero=False, doubted=word.doubted or doubt)
        possible = possible_writes(future, word.location, step, reader)
        rivals = [
            write
            for write in possible
            if write and write.writer is not _CPU and future.turns.are_side_by_side(write.step, step)
        ]
        if len(possible) == 1 or not rivals:
            return word
        raced = word
        for write in possible:
            # Another queue may have decided its writes otherwise in this pass, unless they are spelt out.
            is_spelt_out = write is not None and isinstance(write.content, tuple | Region)
            value = self.stored_value(write, word.location) if write and is_spelt_out else None
            raced = _raced(raced, replace(word, value=value), Race.NO_BARRIER)
        return (
            replace(raced, hazard=Hazard(rivals[0], word.step, (Need.QUEUE_WAIT,)))
            if raced.race and not word.race
            else raced
        )

    def _with_later_dump(self, word: Word, reader: Reader) -> Word:
        """Stage 4."""
        if word.value is not None and not self._may_be_refuted(word):
            return word
        later = self.snapshots.later(word.location, word.tick)
        if later is None or (self.divergence and self.divergence.reaches(word)):
            return word
        assumes = later.future.suspects.let_off(word.location, later.steps, reader.use)
        assumes -= {Assumption.DISPATCHES_LEAVE_SLOTS}  # a reset would show in the dump
        if later.origin is Origin.AFTER_RUN:
            assumes |= {Assumption.DUMPED_AFTER_RUN}
        doubt = self._doubt_until(later, word, reader)
        found = _from_dump(word, later.value, later.origin, assumes)
        if word.value is not None:
            # The word has changed. If nothing after the read accounts for that, a draw before it may have.
            return word if doubt else replace(found, value=None)
        if doubt is None:
            return self._if_shader_is_late(found, word, reader)
        if reader.use is Use.SLOT and not doubt.unknown_packets:
            return replace(found, assumes=assumes | {Assumption.SLOT_UNTOUCHED} if doubt.gaps else assumes)
        if self._is_left_alone(word, later, doubt):
            return replace(word, value=later.value, doubted=None, assumes=word.assumes | assumes)
        return replace(found, value=None, doubted=doubt, source=None)

    def _may_be_refuted(self, word: Word) -> bool:
        """Whether starting contents are trusted only by letting something off, and a later dump differs."""
        if word.origin is not Origin.CAPTURED or not word.assumes & _LET_OFF:
            return False
        return self.snapshots.next_dump(word.location, word.tick)[0] not in (None, word.value)

    def _doubt_until(self, later: Later, word: Word, reader: Reader) -> Doubt | None:
        """What may have changed a word between its read and a dump."""
        future, steps = later.future, later.steps
        # A draw that writes a predicate word has a later reader. But it does not write the word that it obeys
        # for the sake of a later submit: Vulkan leaves open what a change under conditional rendering does.
        draws = future.suspects.draws_in(steps)
        obeys = len(draws) <= _MAX_GOVERNED and all(
            future.is_governed_by(each, word.location) for each in draws
        )
        read_step = future.last_read(word.location, steps.stop if obeys else len(future.steps))
        doubt = future.suspects.doubt(word.location, steps, reader.use, read_step)
        return doubt and doubt.moved_by(word.step - steps.start)

    def _is_left_alone(self, word: Word, later: Later, later_doubt: Doubt) -> bool:
        """Whether a word is the same before and after its own submit, with only draws as suspects."""
        only_draws = word.doubted is not None and word.doubted.is_of_draws and later_doubt.is_of_draws
        return only_draws and later.ends_own_submit and self.before_submit(word) == later.value

    def _if_shader_is_late(self, found: Word, before: Word, reader: Reader) -> Word:
        """A dump taken later shows a shader's result even where the read came too soon to see it."""
        if not reader.can_race or before.doubted is None:
            return found
        for writer, steps, doubted in (
            (Writer.DISPATCH, self.suspects.dispatches, before.doubted.dispatches),
            (Writer.DRAW, self.suspects.draws, before.doubted.draws),
        ):
            # Most draws write nothing, so it takes a value that has changed to accuse one.
            is_accused = writer is Writer.DISPATCH or before.lean is not None
            if is_accused and any_between(steps, doubted.start, doubted.stop):
                last = steps[bisect_left(steps, doubted.stop) - 1]
                missing = self.sync.missing(writer, found.location, last, found.step, reader)
                if missing and not self.sync.excuse(missing):
                    return _raced(found, replace(before, value=before.lean), Race.NO_BARRIER)
        return found


_LET_OFF = frozenset({Assumption.DRAWS_WRITE_NOTHING, Assumption.UNKNOWN_PACKETS_WRITE_NOTHING})


def _origin_in(region: Region, value: int | None) -> Origin:
    if value is None:
        return Origin.ABSENT
    return Origin.DECLARED if region.declared else Origin.CAPTURED


def _origin_of(write: Write) -> Origin:
    if write.edited:
        return Origin.EDITED
    return Origin.DECLARED if write.writer in SHADERS else Origin.WRITTEN


def _from_dump(word: Word, value: int, origin: Origin, assumes: frozenset[Assumption]) -> Word:
    return replace(word, value=value, lean=value, origin=origin, doubted=None, assumes=assumes)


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
        return _one_of(word, older, _lean_if_it_ran(write, word, older))
    if decision.race is None:
        return word
    if decision.verdict is DRAWN:
        return _raced(word, older, decision.race)
    return _raced(older, word, decision.race)


def _lean_if_it_ran(write: Write, word: Word, older: Word) -> int | None:
    if write.decision.lean is DRAWN:
        return word.lean
    if write.decision.lean is SKIPPED:
        return older.lean
    return word.lean if word.lean == older.lean else None


def _one_of(word: Word, older: Word, lean: int | None) -> Word:
    """Either may be there, so the value is known only if they agree."""
    return replace(
        word,
        value=word.value if word.value == older.value else None,
        lean=lean,
        counter=None,
        is_nonzero=word.is_nonzero and older.is_nonzero,
        assumes=word.assumes | older.assumes,
        race=word.race or older.race,
        others=word.others | older.others,
    )
