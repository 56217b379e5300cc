"""End-of-pipe events and cache flushes: what orders a write before a read."""

from bisect import bisect_right

from preddbg.emulator.compare import DWORD
from preddbg.emulator.machine import Dwords, Machine
from preddbg.emulator.transfers import UNKNOWN_CONTENT, values_in
from preddbg.pm4.enums import Event
from preddbg.pm4.forms import Form
from preddbg.trace.decisions import ALWAYS, Decision
from preddbg.trace.engines import Writer
from preddbg.trace.sync import SLOW_WRITERS, WriteBack

_PWS_STAGE_PFP, _PWS_STAGE_ME = 4, 5
_PWS_COUNTERS = {0: Writer.END_OF_PIPE, 1: Writer.PS_DONE, 2: Writer.CS_DONE}
_EOS_GDS, _EOS_DATA = 1, 2  # EVENT_WRITE_EOS's commands
_RELEASE_TO_L2 = 1
_EVENT_WRITERS: dict[int, Writer] = {Event.CS_DONE: Writer.CS_DONE, Event.PS_DONE: Writer.PS_DONE}

# What is known to have finished once a write of each kind has been seen.
FINISHED_BEFORE = {
    Writer.END_OF_PIPE: SLOW_WRITERS,
    Writer.CS_DONE: (Writer.CS_DONE, Writer.DISPATCH),
    Writer.PS_DONE: (Writer.PS_DONE, Writer.DRAW),
    **{writer: (writer,) for writer in (Writer.COUNTERS, Writer.DMA, Writer.ME_UNCONFIRMED)},
}


def end_of_pipe(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    """EVENT_WRITE_EOP and RELEASE_MEM: a write that is made once the work before it is done."""
    writer = _EVENT_WRITERS.get(form.event.read(packet), Writer.END_OF_PIPE)
    if ran.runs_for_certain:
        if form.has("pws_enable") and form.pws_enable.read(packet):
            m.awaitable_events[writer].append(m.step)
        if form.tc_wb.read(packet) or form.tc.read(packet) or form.gl2_wb.read(packet):
            m.flushing_steps.append(m.step)
    location, select = m.location(form.address.read(packet)), form.data_sel.read(packet)
    if select in (1, 2):  # the number of dwords
        in_l2 = form.has("dst_sel") and form.dst_sel.read(packet) == _RELEASE_TO_L2
        m.write(location, select, writer, values_in(form.value, packet)[:select], ran, in_l2=in_l2)
    elif select:
        m.write(location, 2, writer, UNKNOWN_CONTENT, ran)  # a clock


def event_write_eos(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    location, command = m.location(form.address.read(packet)), form.command.read(packet)
    writer = _EVENT_WRITERS.get(form.event.read(packet), Writer.END_OF_PIPE)
    if command == _EOS_DATA:
        m.write(location, 1, writer, values_in(form.value, packet), ran)
    elif command == _EOS_GDS:
        m.write(location, form.gds_dwords.read(packet), writer, UNKNOWN_CONTENT, ran)
    else:
        m.write(location, 1, writer, UNKNOWN_CONTENT, ran)


def note_finished(m: Machine, step: int, writer: Writer) -> None:
    """Record that ME has seen the write that was issued at a step."""
    for earlier in FINISHED_BEFORE[writer]:
        m.sync.waits[earlier].add(m.step, step)
    flushes = bisect_right(m.flushing_steps, step)
    if flushes and writer in (Writer.END_OF_PIPE, Writer.CS_DONE, Writer.PS_DONE):
        m.sync.write_backs.append(WriteBack(m.step, m.flushing_steps[flushes - 1]))


def pfp_sync_me(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    if m.on_mec:
        m.hang_compute_queue(ran)
    elif ran is ALWAYS or ran.runs_for_certain:
        m.sync.pfp_syncs.append(m.step)


def cache_sync(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    """SURFACE_SYNC and ACQUIRE_MEM."""
    if not ran.runs_for_certain:
        return
    if form.has("pws_ena") and form.pws_ena.read(packet):
        _pixel_wait(m, form, packet)
    elif not form.engine.read(packet):  # here 0 is PFP
        m.sync.pfp_syncs.append(m.step)
    if form.tc_wb.read(packet) or form.tc.read(packet) or (form.has("gl2_wb") and form.gl2_wb.read(packet)):
        base, size = form.coher_base.read(packet), form.coher_size.read(packet)  # in units of 256 bytes
        limits = () if size & DWORD == DWORD else (base << 8, base + size << 8)
        m.sync.write_backs.append(WriteBack(m.step, m.step, *limits))


def _pixel_wait(m: Machine, form: Form, packet: Dwords) -> None:
    """From gfx11 on, ACQUIRE_MEM can wait for an earlier RELEASE_MEM of one kind, with no fence in memory."""
    stage = form.stage.read(packet)
    if stage not in (_PWS_STAGE_PFP, _PWS_STAGE_ME):
        return  # it holds a later part of the pipeline, and not the command processor
    writer, events_back = _PWS_COUNTERS.get(form.counter.read(packet)), form.events_back.read(packet)
    if writer is not None and events_back < len(m.awaitable_events[writer]):
        note_finished(m, m.awaitable_events[writer][-1 - events_back], writer)
    if stage == _PWS_STAGE_PFP:
        m.sync.pfp_syncs.append(m.step)
