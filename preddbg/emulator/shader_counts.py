"""Stream-out queries whose slot the draws write themselves, as radeonsi's do from gfx11 on (gfx11_query.c).

No packet dumps these counters. The CPU presets a record of 256 bytes with valid zeros: a slot for each of the
four streams, and a fence at +128. While a query is open, each draw's shaders add to the end counters of the
record that is bound. A query's begin moves on to the next record. An end writes the fence of the last record
that a draw used.

A begin leaves no packet, so the stream only brackets the draws that add to a record. They lie after the fence
of the record before and ahead of its own. Those since the shaders' bindings last changed surely do.

A fence is written again when a query ends and no record has been used since. That query may have been open
over the draws between the two writes. Mesa unbinds the record at the first, so they probably add nothing, but
no packet shows it.
"""

from bisect import bisect_left

from msgspec.structs import replace

from preddbg.emulator.machine import Machine
from preddbg.emulator.tally import summed
from preddbg.emulator.user_data import settings_before
from preddbg.pm4.registers import register_named
from preddbg.trace.cells import read_cell
from preddbg.trace.counters import CounterDump, DumpKind, Totals
from preddbg.trace.decisions import QueryResult, Write
from preddbg.trace.engines import SLOT, Writer
from preddbg.trace.slots import NEEDED, STREAMOUT_END_OFFSET_BYTES, WRITTEN, counted_result
from preddbg.trace.sync import any_between, indices_in
from preddbg.trace.truth import TRUE, Truth
from preddbg.trace.verdicts import Assumption

_RECORD_BYTES = 256
_SLOT_BYTES = 32
_FENCE_OFFSET_BYTES = 128
_FENCE_VALUE = 0xFFFF_FFFF
_BINDINGS_REGISTER = "SPI_SHADER_USER_DATA_GS_0"
_MOST_STEPS_BACK = 4096


def with_shader_counts(m: Machine, result: QueryResult) -> QueryResult:
    """Improve on what the memory of such a slot says, with the counts that are stated for the draws."""
    offset_bytes = result.location % _RECORD_BYTES
    if offset_bytes >= _FENCE_OFFSET_BYTES or offset_bytes % _SLOT_BYTES:
        return result
    fence_location = result.location - offset_bytes + _FENCE_OFFSET_BYTES
    preset = m.memory.journal.last_before(result.location + STREAMOUT_END_OFFSET_BYTES, result.tick)
    if result.truth.value is None and result.exact:
        if result.truth.lean:
            return replace(result, truth=TRUE, ready=True, exact=False)  # an overflow is never undone
        if _was_closed(m, fence_location, preset):
            return replace(result, truth=Truth(False, False), ready=True, by_shaders=False)
    # A later submit's starting memory lists the slot again, with whatever has been counted by then.
    needed, written = _counts_at(m, result.location, preset.tick + 1) if preset else (None, None)
    if needed is not None and written is not None and needed != written:
        return (
            result if result.truth.value is not None else replace(result, truth=TRUE, ready=True, exact=False)
        )
    counted = _by_stated_counts(m, result, fence_location, preset=preset, needed=needed)
    # As for any query, stated counts win over a dump.
    return result if counted.truth.value is None and result.truth.value is not None else counted


def _by_stated_counts(
    m: Machine, result: QueryResult, fence_location: int, *, preset: Write | None, needed: int | None
) -> QueryResult:
    """`preset` is the last write to the slot, and `needed` the primitives that it showed as counted."""
    since_step = preset.step if preset else 0
    fences = _fences(m, fence_location, since_step)
    if preset is None and not fences:
        return result  # nothing shows that it is such a slot
    if preset and preset.writer is Writer.CPU and not needed:
        since_step = 0  # it may have been copied while earlier submits were still to run
    fences_before = _fences(m, fence_location - _RECORD_BYTES, since_step)
    is_start_shown = needed is not None if preset else not m.trace.capture.submits[0].fragment
    steps = range(fences_before[0] if fences_before else since_step, fences[0] if fences else m.step)
    is_begin_shown = is_start_shown or bool(fences_before)
    counted = _counted(m, result, steps, has_fence=bool(fences), is_begin_shown=is_begin_shown)
    if counted.truth.value and preset and _may_be_closed(m, fence_location, preset.step):
        return _counted(m, result, steps, has_fence=False, is_begin_shown=is_begin_shown)
    if counted.truth.value is False and fences and _may_overflow(m, result, range(fences[0], fences[-1])):
        longest = range(steps.start, fences[-1])
        counted = _counted(m, result, longest, has_fence=False, is_begin_shown=is_begin_shown)
        return replace(counted, truth=Truth(None, False))
    return counted


def _counts_at(m: Machine, location: int, tick: int) -> tuple[int | None, int | None]:
    """The primitives needed and written, by the numbers in a slot."""

    def difference(begin_location: int) -> int | None:
        begin, end = (
            read_cell(m.memory, begin_location + each, tick).count for each in (0, STREAMOUT_END_OFFSET_BYTES)
        )
        return None if begin is None or end is None else end - begin

    return difference(location + 8 * NEEDED), difference(location + 8 * WRITTEN)


def _fences(m: Machine, location: int, since_step: int) -> list[int]:
    """The steps that have written a fence since the CPU last set it, in order."""
    steps = []
    for write in m.memory.journal.history(location):
        if write.step < since_step or write.writer is Writer.CPU:
            break
        m.fetcher.effort += 8
        if _is_fence(write, location) and write.decision.runs_for_certain:
            steps.append(write.step)
    return steps[::-1]


def _is_fence(write: Write, location: int) -> bool:
    return write.writer is not Writer.CPU and write.constant_at(location) == _FENCE_VALUE


def _may_be_closed(m: Machine, location: int, preset_step: int) -> bool:
    """Whether a fence was written before its record was preset, with no sign since of the buffer's reuse."""
    if _fences(m, location - _RECORD_BYTES, preset_step):
        return False
    for write in m.memory.journal.history(location):
        m.fetcher.effort += 8
        if write.step < preset_step and _is_fence(write, location):
            return True
    return False


def _was_closed(m: Machine, fence_location: int, preset: Write | None) -> bool:
    """Whether the counters were captured together with a fence that had been written by then."""
    fence = m.memory.read(fence_location, preset.tick + 1, SLOT) if preset else None
    return fence is not None and fence.write is preset and fence.value == _FENCE_VALUE


def _stream_of(result: QueryResult) -> int:
    return result.location % _RECORD_BYTES // _SLOT_BYTES


def _work_in(m: Machine, steps: range) -> range:
    work = indices_in(m.trace.work.steps, steps)
    m.fetcher.effort += 4 * len(work)
    return work


def _may_overflow(m: Machine, result: QueryResult, steps: range) -> bool:
    work = _work_in(m, steps)
    lost = summed(m.trace, Totals(work.start), work.stop, kind=DumpKind.STREAMOUT, counter=_stream_of(result))
    return bool(lost.known or lost.unknown)


def _counted(
    m: Machine, result: QueryResult, steps: range, *, has_fence: bool, is_begin_shown: bool
) -> QueryResult:
    trace, stream, work = m.trace, _stream_of(result), _work_in(m, steps)
    sure_from = _bound_since(m, work) if has_fence and work else work.stop
    begin = Totals(work.start)
    unsure = summed(trace, begin, sure_from, kind=DumpKind.STREAMOUT, counter=stream)
    is_blind = not is_begin_shown or any_between(trace.blind_spots, steps.start, steps.stop)
    # What the unsure draws lose is taken off the books, and leaves an unknown amount that leans to an
    # overflow.
    unsure = replace(
        unsure,
        known=0,
        firm=0,
        unknown=unsure.unknown + bool(unsure.known) + is_blind,
        leaning_some=unsure.leaning_some + bool(unsure.known),
    )
    end = summed(trace, unsure, work.stop, kind=DumpKind.STREAMOUT, counter=stream)
    marks = (
        CounterDump(
            step, result.location, DumpKind.STREAMOUT, stream, totals, (NEEDED, WRITTEN), stride_bytes=8
        )
        for step, totals in ((steps.start, begin), (steps.stop, end))
    )
    counted = counted_result(result.location, result.tick, *marks)
    assumes = counted.assumes | result.assumes | {Assumption.SHADERS_COUNT_STREAMOUT}
    return replace(counted, assumes=assumes - {Assumption.RESULT_ARRIVES}, by_shaders=True)


def _bound_since(m: Machine, work: range) -> int:
    """The index from which all of this work ran with the same bindings as its last."""
    register = register_named(_BINDINGS_REGISTER, m.chip.generation)
    work_steps = m.trace.work.steps
    last_step = work_steps[work[-1]]
    steps = range(max(work_steps[work.start], last_step - _MOST_STEPS_BACK), last_step)
    changes = (step for step, values in settings_before(m, steps) if register and register.address in values)
    return max(bisect_left(work_steps, next(changes, steps.start)), work.start)
