"""Stream-out queries whose slot the draws write themselves, as radeonsi's do from gfx11 on (gfx11_query.c).

No packet dumps these counters. The CPU presets a record of 256 bytes with valid zeros: a slot for each of the
four streams, and a fence at +128. While a query is open, each draw's shaders add to the end counters of the
record that is bound. Any query's begin or end moves on to the next record, and an end also writes the last
one's fence.

A begin leaves no packet, so the stream only brackets the draws that add to a record. They all lie after the
fence of the record before and ahead of its own. Those since the shaders' bindings last changed surely do.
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
from preddbg.trace.sync import any_between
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
    since_step = preset.step if preset else 0
    fence_step = _first_fence(m, fence_location, since_step)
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
    if preset is None and fence_step is None:
        return result  # nothing shows that it is such a slot
    if preset and preset.writer is Writer.CPU and not needed:
        since_step = 0  # it may have been copied while earlier submits were still to run
    first_step = _first_fence(m, fence_location - _RECORD_BYTES, since_step)
    is_start_shown = needed is not None if preset else not m.trace.capture.submits[0].fragment
    steps = range(
        since_step if first_step is None else first_step, m.step if fence_step is None else fence_step
    )
    is_begin_shown = is_start_shown or first_step is not None
    counted = _counted(m, result, steps, has_fence=fence_step is not None, is_begin_shown=is_begin_shown)
    # As for any query, stated counts win over a dump.
    return result if counted.truth.value is None and result.truth.value is not None else counted


def _counts_at(m: Machine, location: int, tick: int) -> tuple[int | None, int | None]:
    """The primitives needed and written, by the numbers in a slot."""

    def difference(begin_location: int) -> int | None:
        begin, end = (
            read_cell(m.memory, begin_location + each, tick).count for each in (0, STREAMOUT_END_OFFSET_BYTES)
        )
        return None if begin is None or end is None else end - begin

    return difference(location + 8 * NEEDED), difference(location + 8 * WRITTEN)


def _first_fence(m: Machine, location: int, since_step: int) -> int | None:
    """A query with no draw writes the last record's fence again, so only the first write tells anything."""
    first = None
    for write in m.memory.journal.history(location):
        if write.step < since_step or write.writer is Writer.CPU:
            break
        m.fetcher.effort += 8
        if write.constant_at(location) == _FENCE_VALUE and write.decision.runs_for_certain:
            first = write.step
    return first


def _was_closed(m: Machine, fence_location: int, preset: Write | None) -> bool:
    """Whether the counters were captured together with a fence that had been written by then."""
    fence = m.memory.read(fence_location, preset.tick + 1, SLOT) if preset else None
    return fence is not None and fence.write is preset and fence.value == _FENCE_VALUE


def _counted(
    m: Machine, result: QueryResult, steps: range, *, has_fence: bool, is_begin_shown: bool
) -> QueryResult:
    trace, stream = m.trace, result.location % _RECORD_BYTES // _SLOT_BYTES
    work = range(bisect_left(trace.work.steps, steps.start), bisect_left(trace.work.steps, steps.stop))
    m.fetcher.effort += 4 * len(work)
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
