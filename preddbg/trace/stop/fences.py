"""What memory that was dumped after the run shows of the fences that the stream writes.

A word counts only if packets that surely run were the last to write it, with values that they spell out, and
nothing unseen could have written it since. Even then it may have been changed before the dump, so a fence is
missing only where the word holds what it plausibly held before.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from preddbg.capture.memory import Moment, Region
from preddbg.pm4.opcodes import Op
from preddbg.trace.decisions import Write
from preddbg.trace.engines import SHADERS, Use, Writer
from preddbg.trace.snapshots import dword_in
from preddbg.trace.stops import Mark, Says, Sign
from preddbg.trace.trace import Trace

WAIT_OPS = (Op.WAIT_REG_MEM, Op.WAIT_REG_MEM64)
_AT_THE_END = (Writer.END_OF_PIPE, Writer.CS_DONE, Writer.PS_DONE)
_MAX_LAG = 256  # how many fences before the capture's first a dumped number may be
_MAX_FENCE_DWORDS = 2


def fence_marks(trace: Trace, queue: int, real: Trace | None) -> list[Mark]:
    """The machine that was dumped ran no what-ifs, so a run with any takes the marks of the `real` one."""
    if not trace.memory.snapshots.has_after_run or trace.capture.is_script:
        return []
    if real is None:
        return _Fences(trace, queue).marks()
    marks = [mark for stop in real.stops if stop.queue == queue for mark in (*stop.marks, *stop.overruled)]
    placed = []
    for mark in (each for each in marks if each.source is Sign.FENCE):
        if (step := trace.memory.history.step_like(real.memory.history, mark.step)) is not None:
            placed.append(replace(mark, step=step, boundary=step + mark.is_pass))
    return placed


class _Fences:
    """The words that one queue writes, held against the dump."""

    def __init__(self, trace: Trace, queue: int) -> None:
        self._submits = trace.capture.submits
        self._snapshots = trace.memory.snapshots
        self._history = trace.memory.history
        self._queue = queue

    def marks(self) -> list[Mark]:
        locations = dict.fromkeys(each.location for each in self._history.journal.writes if _is_fence(each))
        marks = [mark for location in locations for mark in self._marks_at(location)]
        passes = [mark for mark in marks if mark.is_pass]
        furthest = max((mark.step for mark in passes), default=-1)
        finished = max((mark.step for mark in passes if mark.says is Says.DONE), default=-1)
        # Where the GPU got past a missing fence, something else has changed that word.
        missing = [
            mark
            for mark in marks
            if not mark.is_pass and mark.step > finished and self._blocks_at(mark) > furthest
        ]
        first = {mark.says: mark for mark in sorted(missing, key=lambda mark: -mark.step)}
        # A word that may have held the same value since an earlier frame can only speak against a stop.
        proven = [mark for mark in passes if self._has_changed(mark)]
        latest = {mark.says: mark for mark in sorted(proven, key=lambda mark: mark.step)}
        return [*latest.values(), *first.values()]

    def _marks_at(self, location: int) -> Iterator[Mark]:
        dumped, history = self._snapshots.after_run(location), self._history
        if dumped is None:
            return
        writes, before = self._last_writes(location)
        if not writes:
            return
        steps = range(writes[0].next_step, len(history.steps))
        if history.suspects.doubt(location, steps, Use.AWAITED, steps.stop):
            return
        values = [write.constant_at(location) for write in writes]
        landed = [write for write, value in zip(writes, values, strict=True) if value == dumped]
        if landed and before != dumped:
            yield _mark(landed[0], dumped)
        missing = [write for write in writes if not landed or write.tick > landed[-1].tick]
        if missing and self._is_older(missing[0], dumped, was_there=bool(landed) or before == dumped):
            yield _mark(missing[0], dumped)

    def _last_writes(self, location: int) -> tuple[list[Write], int | None]:
        """The fences that end a word's history, in order, and what it held before them."""
        writes: list[Write] = []
        for write in self._history.journal.history(location):
            if not (_is_fence(write) and write.location == location and self._is_watched(write)):
                return writes[::-1], _value_of(write, location)
            writes.append(write)
        return writes[::-1], None

    def _is_watched(self, write: Write) -> bool:
        """Whether a write is on this queue, in a submit that was not seen to finish."""
        return self._history.steps.visit(write.step).submit in self._open_submits

    @cached_property
    def _open_submits(self) -> set[int]:
        found: set[int] = set()
        for index, submit in enumerate(self._submits):
            if self._history.turns.queues[index] == self._queue:
                found.add(index)
                if any(region.moment is Moment.AFTER_SUBMIT for region in submit.memory):
                    found.clear()
        return found

    def _is_older(self, missing: Write, dumped: int, *, was_there: bool) -> bool:
        """Whether the dumped value is one from before this write, rather than the CPU's from after it."""
        written = missing.constant_at(missing.location) or 0
        waits, others = self._readers(missing.location)
        if others:
            return False  # a predicate word or a count, which programs change as they please
        is_awaited = any(step > missing.step and self._reference(step) == written for step in waits)
        if not dumped:
            # The CPU clears labels for their next use, and the display clears those that are awaited as zero.
            return is_awaited and not any(self._reference(step) == 0 for step in waits)
        if missing.writer in _AT_THE_END or is_awaited:
            return was_there or 0 < written - dumped <= _MAX_LAG
        return was_there and dumped < written

    def _blocks_at(self, missed: Mark) -> float:
        """The step that the CP cannot get past without this fence."""
        if missed.says is Says.NOT_REACHED:
            return missed.step
        waits, _ = self._readers(missed.location or 0)
        return next((step for step in waits if step > missed.step), float("inf"))

    def _has_changed(self, passed: Mark) -> bool:
        writes, before = self._last_writes(passed.location or 0)
        return before is not None or len(writes) > 1

    def _readers(self, location: int) -> tuple[list[int], list[int]]:
        """The waits on a word, and the other packets that read it."""
        steps, opcodes = self._reads.get(location, ()), self._history.steps.opcode_column
        return (
            [step for step in steps if opcodes[step] in WAIT_OPS],
            [step for step in steps if opcodes[step] not in WAIT_OPS],
        )

    def _reference(self, step: int) -> int | None:
        """The low dword of what a wait compares with, which lies in the same place in both packets."""
        return next(iter(self._history.steps.dwords(step)[4:]), None)

    @cached_property
    def _reads(self) -> dict[int, Sequence[int]]:
        log, found = self._history.read_log, defaultdict(list)
        for step, location in zip(log.dword_steps, log.dword_locations, strict=True):
            found[location].append(step)
        return dict(found)


def _is_fence(write: Write) -> bool:
    return (
        write.size_dwords <= _MAX_FENCE_DWORDS
        and write.constant_at(write.location) is not None
        and write.writer not in SHADERS
        and write.writer is not Writer.DMA
        and write.decision.runs_for_certain
    )


def _value_of(write: Write, location: int) -> int | None:
    if isinstance(write.content, Region):
        return dword_in(write.content, write.offset_of(location))
    return write.constant_at(location) if write.decision.runs_for_certain else None


def _mark(write: Write, dumped: int) -> Mark:
    written = write.constant_at(write.location) or 0
    if write.writer in _AT_THE_END:
        says = Says.DONE if written == dumped else Says.NOT_DONE
    else:
        says = Says.REACHED if written == dumped else Says.NOT_REACHED
    return Mark(
        Sign.FENCE, says, write.step, write.step + (written == dumped), write.location, written, dumped
    )
