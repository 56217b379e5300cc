"""Fences, waits and cache flushes: what orders a write before a read, and what can hang."""

from bisect import bisect_right
from itertools import product, takewhile

from preddbg.capture.model import Level
from preddbg.emulator.compare import DWORD, assumptions_of, make_test, passes, truth_of
from preddbg.emulator.machine import Dwords, Machine
from preddbg.emulator.transfers import UNKNOWN_CONTENT, values_in
from preddbg.pm4.enums import Compare, Engine, Event
from preddbg.pm4.forms import Form
from preddbg.trace.counters import CounterDump, DumpKind
from preddbg.trace.decisions import Comparison, Decision, Word
from preddbg.trace.engines import POLL, Reader, Use, Writer
from preddbg.trace.incidents import IncidentKind
from preddbg.trace.sync import SLOW_WRITERS, WriteBack, any_between
from preddbg.trace.verdicts import Assumption

_RACING_POLL = Reader(use=Use.AWAITED)
_MOST_DBS = 24
_PWS_STAGE_PFP, _PWS_STAGE_ME = 4, 5
_PWS_COUNTERS = {0: Writer.END_OF_PIPE, 1: Writer.PS_DONE, 2: Writer.CS_DONE}
_EOS_GDS, _EOS_DATA = 1, 2  # EVENT_WRITE_EOS's commands
_MEMORY_SPACE = 1
_RELEASE_TO_L2 = 1
_EVENT_WRITERS: dict[int, Writer] = {Event.CS_DONE: Writer.CS_DONE, Event.PS_DONE: Writer.PS_DONE}

# What is known to have finished once a write of each kind has been seen.
_FINISHED_BEFORE = {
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


def wait_reg_mem(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    """Both widths."""
    if not ran.may_run:
        return
    if form.space.read(packet) == _MEMORY_SPACE:
        location = m.location(form.address.read(packet))
        words = tuple(m.read(location + 4 * index, POLL) for index in range(len(form.reference.dwords)))
        if test := make_test(words, form, packet):
            _wait_for(m, test, ran)
    if form.engine.read(packet) == Engine.PFP and ran.runs_for_certain:
        m.sync.pfp_syncs.append(m.step)


def _wait_for(m: Machine, test: Comparison, ran: Decision) -> None:
    truth = truth_of(test)
    fails = truth.value is False and truth.race is None
    if fails and (dump := _dump_that_may_cover(m, test.words[0])):
        _finished(m, dump.step, Writer.COUNTERS)
    elif fails and m.frames[-1].level is not Level.RING:  # the ring waits for what we cannot see
        m.note(IncidentKind.WAIT_FAILS, test.words[0].location, evidence=test)
        if not _may_end(m, test):
            assumes = assumptions_of(test)
            m.hang(ran, test, assumes | {Assumption.NO_OUTSIDE_WRITE})
    elif ran.runs_for_certain:
        _learn_from(m, test)


def _may_end(m: Machine, test: Comparison) -> bool:
    """Whether a wait that fails in order could end all the same."""
    write = test.words[0].write
    if any_between(m.suspects.unknown_packets, write.step if write else 0, m.step):
        return True  # a console's own packet may make the write
    # The poll may come before a slow write has replaced a value that passes.
    options = ({word.value, *m.read(word.location, _RACING_POLL).others} for word in test.words)
    return any(passes(test, option) for option in product(*options))


def _dump_that_may_cover(m: Machine, word: Word) -> CounterDump | None:
    """With a guessed DB count, a dump may have written further than the model has recorded."""
    if not m.chip.dbs_guessed:
        return None
    since_step = word.write.step if word.write else 0
    for dump in takewhile(lambda dump: dump.step >= since_step, reversed(m.trace.dumps)):
        db, within = divmod(word.location - dump.location, dump.stride_bytes)
        if dump.kind is DumpKind.OCCLUSION and 0 <= db < _MOST_DBS and within < 8:
            return dump
    return None


def _learn_from(m: Machine, test: Comparison) -> None:
    """A wait that only a late write can end shows that the work before that write has finished."""
    write = test.words[0].write
    if write is None or test.function is Compare.ALWAYS or write.writer not in _FINISHED_BEFORE:
        return
    before = [m.memory.read(word.location, write.tick, POLL) for word in test.words]
    # An earlier dump has left its valid bit set, which is all that a wait on a counter looks for.
    stale = before[0].counter is not None and before[0].counter.dump.step >= m.trace.submit_starts[-1]
    if not stale and not passes(test, [word.value for word in before]):
        _finished(m, write.step, write.writer)


def _finished(m: Machine, step: int, writer: Writer) -> None:
    for earlier in _FINISHED_BEFORE[writer]:
        m.sync.waits[earlier].add(m.step, step)
    flushes = bisect_right(m.flushing_steps, step)
    if flushes and writer in (Writer.END_OF_PIPE, Writer.CS_DONE, Writer.PS_DONE):
        m.sync.write_backs.append(WriteBack(m.step, m.flushing_steps[flushes - 1]))


def pfp_sync_me(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    if m.on_mec:
        m.hang_compute_queue(ran)
    elif ran.runs_for_certain:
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
        _finished(m, m.awaitable_events[writer][-1 - events_back], writer)
    if stage == _PWS_STAGE_PFP:
        m.sync.pfp_syncs.append(m.step)
