"""Fences, waits and cache flushes: what orders a write before a read, and what can hang."""

from bisect import bisect_right
from itertools import product, takewhile

from preddbg.capture.model import Level
from preddbg.emulator.compare import DWORD, assumptions_of, make_test, passes, truth_of
from preddbg.emulator.machine import Dwords, Machine
from preddbg.emulator.transfers import UNKNOWN_CONTENT, values_of
from preddbg.pm4.enums import Compare, Event
from preddbg.trace.counters import CounterDump, DumpKind
from preddbg.trace.decisions import Comparison, Decision
from preddbg.trace.incidents import IncidentKind
from preddbg.trace.journal import Writer
from preddbg.trace.memory import ME, POLL, Word
from preddbg.trace.sync import SLOW_WRITERS, WriteBack
from preddbg.trace.verdicts import Assumption

_EOP_WRITES_BACK_L2 = 1 << 15 | 1 << 17  # tc_wb, tc
_COHER_WRITES_BACK_L2 = 1 << 18 | 1 << 23  # TC_WB, TC
_MOST_DBS = 24
_PWS_STAGE_PFP, _PWS_STAGE_ME = 4, 5
_EVENT_WRITERS: dict[int, Writer] = {Event.CS_DONE: Writer.CS_DONE, Event.PS_DONE: Writer.PS_DONE}

# What is known to have finished once a write of each kind has been seen.
_FINISHED_BEFORE = {
    Writer.END_OF_PIPE: SLOW_WRITERS,
    Writer.CS_DONE: (Writer.CS_DONE, Writer.DISPATCH),
    Writer.PS_DONE: (Writer.PS_DONE, Writer.DRAW),
    **{writer: (writer,) for writer in (Writer.COUNTERS, Writer.DMA, Writer.ME_UNCONFIRMED)},
}


def event_write_eop(m: Machine, packet: Dwords, ran: Decision) -> None:
    _end_of_pipe(m, packet[1], packet[3] >> 29, m.location(packet[2], packet[3] & 0xFFFF), packet[4:6], ran)


def release_mem(m: Machine, packet: Dwords, ran: Decision) -> None:
    _end_of_pipe(m, packet[1], packet[2] >> 29, m.location(packet[3], packet[4]), packet[5:7], ran)


def event_write_eos(m: Machine, packet: Dwords, ran: Decision) -> None:
    location, command = m.location(packet[2], packet[3] & 0xFFFF), packet[3] >> 29
    writer = _EVENT_WRITERS.get(packet[1] & 0x3F, Writer.END_OF_PIPE)
    if command == 2:
        m.write(location, 1, writer, (packet[4],), ran)
    else:
        m.write(location, packet[4] >> 16 if command == 1 else 1, writer, UNKNOWN_CONTENT, ran)


def _end_of_pipe(
    m: Machine, event: int, data_select: int, location: int, data: Dwords, ran: Decision
) -> None:
    writer = _EVENT_WRITERS.get(event & 0x3F, Writer.END_OF_PIPE)
    if ran.runs_for_certain:
        m.end_of_pipe = m.step, writer
        if event & _EOP_WRITES_BACK_L2:
            m.flushing_steps.append(m.step)
    if data_select in (1, 2):
        m.write(location, data_select, writer, values_of(data[:data_select]), ran)
    elif data_select:
        m.write(location, 2, writer, UNKNOWN_CONTENT, ran)  # a clock


def wait_reg_mem(m: Machine, packet: Dwords, ran: Decision) -> None:
    _wait(m, packet, 1, packet[4], packet[5], ran)


def wait_reg_mem64(m: Machine, packet: Dwords, ran: Decision) -> None:
    _wait(m, packet, 2, packet[5] << 32 | packet[4], packet[7] << 32 | packet[6], ran)


def _wait(m: Machine, packet: Dwords, size_dwords: int, reference: int, mask: int, ran: Decision) -> None:
    control = packet[1]
    if not ran.may_run:
        return
    if control >> 4 & 3 == 1:
        location = m.location(packet[2], packet[3])
        words = tuple(m.read(location + 4 * index, POLL) for index in range(size_dwords))
        test = make_test(words, control & 7, reference, mask)
        truth = truth_of(test)
        fails = truth.value is False and truth.race is None
        if test is None:
            pass
        elif fails and (dump := _dump_that_may_cover(m, words[0])):
            _finished(m, dump.step, Writer.COUNTERS)
        elif fails and m.frames[-1].level is not Level.RING:  # the ring waits for what we cannot see
            m.note(IncidentKind.WAIT_FAILS, location, evidence=test)
            if not _may_end(m, test):
                assumes = assumptions_of(test) - {Assumption.DRAWS_WRITE_NOTHING}
                m.hang(ran, test, assumes | {Assumption.NO_OUTSIDE_WRITE})
        elif ran.runs_for_certain:
            _learn_from(m, test)
    if control >> 8 & 3 == 1 and ran.runs_for_certain:
        m.sync.pfp_syncs.append(m.step)


def _may_end(m: Machine, test: Comparison) -> bool:
    """Whether a wait that fails in order could end all the same."""
    write = test.words[0].write
    if m.unknown_opcode_step >= (write.step if write else 0):
        return True  # a console's own packet may make the write
    # The poll may come before a slow write has replaced a value that passes.
    options = ({word.value, *m.read(word.location, ME).others} for word in test.words)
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
    before = [m.memory.read(word.location, write.tick) for word in test.words]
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


def pfp_sync_me(m: Machine, packet: Dwords, ran: Decision) -> None:
    if m.on_compute_queue:
        m.hang_compute_queue(ran)
    elif ran.runs_for_certain:
        m.sync.pfp_syncs.append(m.step)


def surface_sync(m: Machine, packet: Dwords, ran: Decision) -> None:
    _cache_sync(m, packet[1], packet[2], packet[3], ran)


def acquire_mem(m: Machine, packet: Dwords, ran: Decision) -> None:
    if len(packet) < 8 or not packet[6] >> 31:
        _cache_sync(m, packet[1], packet[3] << 32 | packet[2], packet[5] << 32 | packet[4], ran)
        return
    # gfx11 can wait for a RELEASE_MEM with no fence in memory.
    stage = packet[1] >> 11 & 7
    if ran.runs_for_certain and m.end_of_pipe and stage in (_PWS_STAGE_PFP, _PWS_STAGE_ME):
        _finished(m, *m.end_of_pipe)
        if stage == _PWS_STAGE_PFP:
            m.sync.pfp_syncs.append(m.step)


def _cache_sync(m: Machine, control: int, size: int, base: int, ran: Decision) -> None:
    """`size` and `base` are in units of 256 bytes."""
    if not ran.runs_for_certain:
        return
    if control & _COHER_WRITES_BACK_L2:
        limits = () if size & DWORD == DWORD else (base << 8, base + size << 8)
        m.sync.write_backs.append(WriteBack(m.step, m.step, *limits))
    if not control >> 31:
        m.sync.pfp_syncs.append(m.step)
