"""Reads a query slot for a packet: what it holds, whether that has landed, and whether it is stale."""

from bisect import bisect_right

from msgspec.structs import replace

from preddbg.emulator.machine import Machine
from preddbg.emulator.shader_counts import with_shader_counts
from preddbg.trace.counters import CounterDump, DumpKind
from preddbg.trace.decisions import QueryResult
from preddbg.trace.engines import ME, SLOT, Reader, Writer
from preddbg.trace.locations import during
from preddbg.trace.slots import DB_STRIDE_BYTES
from preddbg.trace.sync import any_between
from preddbg.trace.truth import TRUE

_MOST_INNER_DUMPS = 64


def read_slot(m: Machine, location: int, kind: DumpKind) -> QueryResult:
    m.trace.slot_log.reads.extend((m.step, location, kind is DumpKind.STREAMOUT))
    result = _result_at(m, location, kind, m.step)
    if kind is DumpKind.STREAMOUT:
        return with_shader_counts(m, result) if result.by_shaders else result
    if result.ready is False and m.chip.dbs_guessed:
        return replace(result, ready=None)  # the DB that is not valid may be disabled, or not exist
    if result.truth.value is None and result.counted and m.memory.has_snapshots:
        return _proved_from_inside(m, result) or result
    return result


def _result_at(m: Machine, location: int, kind: DumpKind, step: int) -> QueryResult:
    slots = m.trace.slots
    return (slots.occlusion if kind is DumpKind.OCCLUSION else slots.streamout)(location, during(step))


def _proved_from_inside(m: Machine, outer: QueryResult) -> QueryResult | None:
    """A query is visible if the dumped counters of another that lies wholly inside it show samples."""
    begin, end = outer.begin, outer.end
    if begin is None or end is None or outer.overwritten_at or begin.totals.resets != end.totals.resets:
        return None
    if begin.counter != end.counter or outer.doubted:
        return None
    dumps = m.trace.dumps
    first = bisect_right(dumps, begin.step, key=lambda dump: dump.step)
    for dump in dumps[first : first + _MOST_INNER_DUMPS]:
        if dump.step >= end.step:
            break
        if (dump.kind, dump.counter) != (begin.kind, begin.counter) or dump.location % DB_STRIDE_BYTES:
            continue
        if m.memory.snapshots.next_dump(dump.location, outer.tick)[0] is None:
            continue
        inner = m.trace.slots.occlusion(dump.location, outer.tick)
        is_inside = inner.begin is dump and inner.end is not None and dump.step < inner.end.step < end.step
        if is_inside and inner.truth == TRUE and not inner.overwritten_at:
            assumes = outer.assumes | inner.assumes
            return replace(outer, truth=TRUE, known=inner.known, assumes=assumes, proved_by=dump.location)
    return None


def _first_counter(dump: CounterDump) -> int:
    return dump.location + dump.stride_bytes * dump.lanes[0]


def has_landed(m: Machine, dump: CounterDump, reader: Reader) -> bool:
    if dump.step <= m.landed_step:
        return True
    return not m.sync.missing(Writer.COUNTERS, dump.location, dump.step, m.step, reader)


def stale_result(m: Machine, result: QueryResult, kind: DumpKind) -> QueryResult | None:
    """The slot's earlier result, if its valid bits could pass for those of the dump in flight."""
    dumps = [dump for dump in (result.begin, result.end) if dump]
    if not dumps or result.by_shaders:
        return None
    last = max(dumps, key=lambda dump: dump.step)
    old = m.memory.read(_first_counter(last) + 4, during(last.step), SLOT)
    if old.write is None or not (old.counter or (old.value or 0) >> 31) or has_landed(m, last, ME):
        return None
    # Any dispatch may be a fill. Between submits the CPU may have reset the slot, but a script would show it.
    may_be_reset = old.write.step < m.submit_start and not m.trace.capture.is_script
    if may_be_reset or any_between(m.dispatch_steps, old.write.step, last.step):
        return None
    slots = m.trace.slots
    pairs_at = slots.occlusion_pairs if kind is DumpKind.OCCLUSION else slots.streamout_pairs
    if not all(pair.end.valid for pair in pairs_at(result.location, during(last.step)) if pair.enabled):
        return None
    begin = result.begin
    if begin and old.write.step <= begin.step < last.step:
        return _result_at(m, result.location, kind, begin.step)  # from before the query was begun again
    return _result_at(m, result.location, kind, last.step)
