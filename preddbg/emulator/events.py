"""EVENT_WRITE: counter dumps and shader waits. OCCLUSION_QUERY sums a slot."""

from msgspec.structs import replace

from preddbg.emulator.machine import Dwords, Machine, StatControl
from preddbg.emulator.queries import read_slot
from preddbg.emulator.transfers import computed
from preddbg.pm4.chips import Chip, Generation
from preddbg.pm4.enums import Event, sampled_stream
from preddbg.pm4.forms import Form
from preddbg.trace.counters import CounterDump, DumpKind
from preddbg.trace.decisions import Decision
from preddbg.trace.engines import ME, Writer
from preddbg.trace.incidents import IncidentKind
from preddbg.trace.slots import NEEDED, WRITTEN

_ZPASS_DONE = StatControl()
_SHADER_WAITS: dict[int, Writer] = {
    Event.CS_PARTIAL_FLUSH: Writer.DISPATCH,
    Event.VS_PARTIAL_FLUSH: Writer.DRAW,
    Event.PS_PARTIAL_FLUSH: Writer.DRAW,
}


def event_write(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    event = form.event.read(packet)
    # The length comes first, since PAL's stream-out sample on gfx11 has the event type of a wait.
    if form.has("address") and _event_with_body(m, form, packet, ran):
        return
    if event in _SHADER_WAITS and ran.runs_for_certain:
        m.sync.waits[_SHADER_WAITS[event]].add(m.step, m.step)
    elif event == Event.PIXEL_PIPE_STAT_RESET and ran.may_run:
        m.tallies.reset_occlusion(ran.runs_for_certain)


def _event_with_body(m: Machine, form: Form, packet: Dwords, ran: Decision) -> bool:
    """Run an event that has a use for its last two dwords. Return False for any other."""
    event, location = form.event.read(packet), m.space | form.address.read(packet)
    if event == Event.ZPASS_DONE and not _has_zpass_done(m.chip):
        m.note(IncidentKind.WRONG_EVENT, location)
        _write_roughly(m, location, _ZPASS_DONE, ran)
    elif event == Event.ZPASS_DONE:
        _dump_occlusion(m, location, _ZPASS_DONE, ran)
    elif event == Event.PIXEL_PIPE_STAT_DUMP:
        _dump_occlusion(m, location, m.stat_control, ran)
    elif event == Event.PIXEL_PIPE_STAT_CONTROL:
        stride_bytes = 4 << form.stride.read(packet)
        _control(m, StatControl(form.counter_id.read(packet), stride_bytes, form.db_mask.read(packet)), ran)
    elif (stream := sampled_stream(event, form.index.read(packet), m.chip.generation)) is not None:
        _dump_streamout(m, location, stream, ran)
    elif event == Event.SAMPLE_PIPELINESTAT:
        counters = 14 if m.chip.generation >= Generation.GFX11 else 11  # gfx11 adds three for mesh shaders
        m.write(location & ~3, 2 * counters, Writer.COUNTERS, (None,), ran)
    else:
        return False
    return True


def _has_zpass_done(chip: Chip) -> bool:
    """From gfx11 on, its number is WAIT_SYNC."""
    return chip.generation < Generation.GFX11 or chip.may_be(Generation.GFX10_3)


def _control(m: Machine, control: StatControl, ran: Decision) -> None:
    if ran.runs_for_certain:
        m.stat_control = control
    elif ran.may_run and control != m.stat_control:
        m.stat_control = StatControl(-1, control.stride_bytes, control.db_mask | m.stat_control.db_mask)


def event_write_zpass(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    _dump_occlusion(m, m.space | form.address.read(packet), m.stat_control, ran)


def streamout_stats_query(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    _dump_streamout(m, m.space | form.address.read(packet), form.stream.read(packet), ran)


def _dump_occlusion(m: Machine, location: int, control: StatControl, ran: Decision) -> None:
    m.trace.slot_log.dumps.extend((m.step, location, False))
    if m.on_compute_queue:
        m.hang_compute_queue(ran)
        return
    dbs, journaled = _writing_dbs(m, control)
    if dbs and 0 <= control.counter < 4 and control.stride_bytes >= 8 and not location & 7:
        totals = m.tallies.totals(DumpKind.OCCLUSION, control.counter)
        dump = CounterDump(
            m.step, location, DumpKind.OCCLUSION, control.counter, totals, dbs, control.stride_bytes
        )
        _store(m, dump, journaled, ran)
    else:  # screen extents, half-width counters or a misaligned address
        _write_roughly(m, location, control, ran)


def _writing_dbs(m: Machine, control: StatControl) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The DBs that a dump asks, and those among them whose write is sure enough to go in the journal."""
    slots = m.trace.slots
    if control.db_mask & m.chip.db_mask == m.chip.db_mask:
        return slots.enabled_dbs, slots.journaled_dbs
    dbs = tuple(db for db in slots.enabled_dbs if control.db_mask >> db & 1)
    return dbs, tuple(db for db in slots.journaled_dbs if db in dbs)


def _write_roughly(m: Machine, location: int, control: StatControl, ran: Decision) -> None:
    """Make unknown the places where a dump's counters would be."""
    dbs, journaled = _writing_dbs(m, control)
    if dbs:
        start, stride = location & ~3, control.stride_bytes
        only = sorted({start + stride * db + half for db in journaled for half in (0, 4)})
        m.write(start, (stride * dbs[-1] + 8) // 4, Writer.COUNTERS, (None,), ran, only=only)


def _dump_streamout(m: Machine, location: int, stream: int, ran: Decision) -> None:
    m.trace.slot_log.dumps.extend((m.step, location, True))
    if location & 7:
        m.write(location & ~3, 4, Writer.COUNTERS, (None,), ran)
        return
    totals, lanes = m.tallies.totals(DumpKind.STREAMOUT, stream), (NEEDED, WRITTEN)
    _store(m, CounterDump(m.step, location, DumpKind.STREAMOUT, stream, totals, lanes, 8), lanes, ran)


def _store(m: Machine, dump: CounterDump, journaled: tuple[int, ...], ran: Decision) -> None:
    if ran.may_run:
        m.trace.dumps.append(dump)
    location, stride = dump.location, dump.stride_bytes
    only = [location + stride * lane + half for lane in journaled for half in (0, 4)]
    m.write(location, (stride * dump.lanes[-1] + 8) // 4, Writer.COUNTERS, dump, ran, only=only)


def occlusion_query(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    """Wait for a slot, then add its samples to a 64-bit destination."""
    result = read_slot(m, m.location(form.address.read(packet)), DumpKind.OCCLUSION)
    if result.ready is False and ran.may_run:
        m.note(IncidentKind.WAIT_FAILS, result.location)
        m.hang(ran, assumes=result.assumes)
    if result.end and ran.runs_for_certain:
        m.sync.waits[Writer.COUNTERS].add(m.step, result.end.step)
    destination = m.location(form.destination.read(packet))
    old = m.read(destination, ME), m.read(destination + 4, ME)
    samples = result.known if result.exact and (result.counted or not m.chip.dbs_guessed) else None
    content = computed(
        old, lambda value: None if samples is None else value + samples, result.assumes, result.truth.race
    )
    if samples is None and result.truth.value and None not in (word.value for word in old):
        # Some samples are added, however many. Only a multiple of 2^32 would leave the low dword at zero.
        low, high = content.words
        content = replace(content, words=(replace(low, is_nonzero=True), high))
    m.write(destination, 2, Writer.ME, content, ran)
