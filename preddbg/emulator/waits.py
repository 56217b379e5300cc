"""WAIT_REG_MEM: whether a wait ends, what ends it, and what that shows to have finished."""

from itertools import product, takewhile

from msgspec.structs import replace

from preddbg.capture.model import Level
from preddbg.emulator.barriers import FINISHED_BEFORE, note_finished
from preddbg.emulator.compare import assumptions_of, make_test, passes, truth_of
from preddbg.emulator.machine import Dwords, Holdup, Machine
from preddbg.pm4.enums import Compare, Engine
from preddbg.pm4.forms import Form
from preddbg.trace.counters import CounterDump, DumpKind
from preddbg.trace.decisions import Comparison, Decision, Word, Write
from preddbg.trace.engines import POLL, Reader, Use, Writer
from preddbg.trace.incidents import IncidentKind
from preddbg.trace.locations import after, during
from preddbg.trace.side_by_side import possible_writes
from preddbg.trace.sync import any_between
from preddbg.trace.turns import Handover
from preddbg.trace.verdicts import Assumption
from preddbg.trace.waits import Wait, WaitOutcome, is_flipped

_MEMORY_SPACE = 1
_MOST_DBS = 24
_MOST_WRITES = 16  # to the awaited word, that are searched for another queue's
_RACING_POLL = Reader(use=Use.AWAITED)


def wait_reg_mem(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    """Both widths."""
    must_settle, m.must_settle = m.must_settle, False
    if not ran.may_run:
        return
    if form.space.read(packet) == _MEMORY_SPACE:
        location = m.location(form.address.read(packet))
        locations = range(location, location + 4 * len(form.reference.dwords), 4)
        words = tuple(m.memory.read(each, during(m.step), POLL) for each in locations)
        test = make_test(words, form, packet)
        if test and not must_settle and _gives_way(m, test):
            m.holdup = Holdup(test, m.turns.queue_at(m.step), len(m.memory.journal.writes))
            m.interrupted = True
            return
        for each in locations:
            m.log_read(each)
        if test:
            _settle(m, test, ran)
    if form.engine.read(packet) == Engine.PFP and ran.runs_for_certain:
        m.sync.pfp_syncs.append(m.step)


def _gives_way(m: Machine, test: Comparison) -> bool:
    """Whether another queue should run first, since it may be what ends this wait."""
    if not m.has_other_queue or m.frames[-1].level is Level.RING or _is_flip_label(m, test):
        return False
    value = truth_of(test).value
    return value is False or (value is None and (m.submit, test.words[0].location) in m.hints.handovers)


def is_over(m: Machine, holdup: Holdup) -> bool:
    """Whether another queue has since written something that ends a wait, or that may."""
    journal = m.memory.journal
    is_written = any(
        journal.latest(word.location, len(journal.writes)) >= holdup.write_count for word in holdup.test.words
    )
    return is_written and truth_of(_read_again(m, holdup.test)).value is not False


def may_end(m: Machine, holdup: Holdup) -> bool:
    return _judged(m, _read_again(m, holdup.test), holdup.queue).outcome is not WaitOutcome.FAILS


def _read_again(m: Machine, test: Comparison) -> Comparison:
    return replace(
        test, words=tuple(m.memory.read(word.location, after(m.step), POLL) for word in test.words)
    )


def _settle(m: Machine, test: Comparison, ran: Decision) -> None:
    wait = m.trace.waits[m.step] = _judged(m, test, m.turns.queue_at(m.step))
    if wait.outcome is WaitOutcome.FLIP:
        return
    if wait.outcome in (WaitOutcome.PASSES, WaitOutcome.UNKNOWN):
        if ran.runs_for_certain:
            _learn_from(m, test)
    elif dump := _dump_that_may_cover(m, test.words[0]):
        m.trace.waits[m.step] = Wait(test, WaitOutcome.UNKNOWN)
        note_finished(m, dump.step, Writer.COUNTERS)
    elif m.frames[-1].level is Level.RING:  # the ring waits for what we cannot see
        m.trace.waits[m.step] = Wait(test, WaitOutcome.UNKNOWN)
    else:
        m.note(IncidentKind.WAIT_FAILS, test.words[0].location, evidence=test)
        if wait.outcome is WaitOutcome.FAILS:
            m.hang(ran, test, assumptions_of(test) | {Assumption.NO_OUTSIDE_WRITE})
        elif wait.rescuer and m.turns.queue_at(wait.rescuer.step) != m.turns.queue_at(m.step):
            m.turns.overlap(m.submit, m.turns.submit_at(wait.rescuer.step))


def _judged(m: Machine, test: Comparison, queue: int) -> Wait:
    truth = truth_of(test)
    if truth.value:
        return Wait(test, WaitOutcome.PASSES)
    if _is_flip_label(m, test):
        return Wait(test, WaitOutcome.FLIP)
    if truth.value is None or truth.race:
        return Wait(test, WaitOutcome.UNKNOWN)
    if rescuer := _other_queues_write(m, test, queue):
        return Wait(test, WaitOutcome.MAY_FAIL, rescuer)
    write = test.words[0].write
    if any_between(m.suspects.unknown_packets, write.step if write else 0, m.step + 1):
        return Wait(test, WaitOutcome.MAY_FAIL)  # a console's own packet may make the write
    # The poll may come before a slow write has replaced a value that passes, or an earlier write may land
    # last.
    racing = [m.memory.read(word.location, word.tick, _RACING_POLL) for word in test.words]
    if any(passes(test, option) for option in product(*({word.value, *word.others} for word in racing))):
        hazard = racing[0].hazard
        return Wait(test, WaitOutcome.MAY_FAIL, hazard.write if hazard and hazard.later_write else None)
    return Wait(test, WaitOutcome.FAILS)


def _could_pass(m: Machine, test: Comparison, write: Write) -> bool:
    values = (
        m.memory.stored_value(write, word.location) if write.covers(word.location) else None
        for word in test.words
    )
    return passes(test, list(values)) is not False


def _other_queues_write(m: Machine, test: Comparison, queue: int) -> Write | None:
    """A write by another queue that passes the test, and that this queue has not already waited for."""
    if m.turns.queue_count == 1:
        return None
    for _, write in zip(range(_MOST_WRITES), m.memory.journal.history(test.words[0].location), strict=False):
        if write.writer is Writer.CPU:
            break
        is_spent = any(each.write_step == write.step for each in m.turns.handovers[-_MOST_WRITES:])
        if m.turns.queue_at(write.step) != queue and not is_spent and _could_pass(m, test, write):
            return write
    return None


def _is_flip_label(m: Machine, test: Comparison) -> bool:
    """Whether the display ends this wait. A PS4 title sets a buffer's label, flips, and later waits for 0."""
    word = test.words[0]
    if not passes(test, [0] * len(test.words)):
        return False
    return word.location in m.hints.flip_labels or (
        word.write is not None and is_flipped(m.trace.steps, word.write)
    )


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
    """A wait that only one write can end shows that the write, and the work before it, has finished."""
    write = test.words[0].write
    if write is None or write.writer is Writer.CPU or test.function is Compare.ALWAYS:
        return
    if m.turns.queue_at(write.step) != m.turns.queue_at(m.step):
        _note_handover(m, test)
    if write.writer not in FINISHED_BEFORE:
        return
    before = [m.memory.read(word.location, write.tick, POLL) for word in test.words]
    # An earlier dump has left its valid bit set, which is all that a wait on a counter looks for.
    stale = before[0].counter is not None and before[0].counter.dump.step >= m.submit_start
    if not stale and not passes(test, [word.value for word in before]):
        note_finished(m, write.step, write.writer)


def _note_handover(m: Machine, test: Comparison) -> None:
    """If every write that could end the wait is one other queue's, the first of them has happened."""
    possible = possible_writes(m.memory.history, test.words[0].location, m.step)
    # What the word held before any write is taken not to pass, as for a fence.
    passing = [
        write
        for write in possible
        if write and _could_pass(m, test, write) and not _is_absent(m, write, test)
    ]
    queues = {None if write.writer is Writer.CPU else m.turns.queue_at(write.step) for write in passing}
    if len(queues) == 1 and queues.isdisjoint({None, m.turns.queue_at(m.step)}):
        m.turns.handovers.append(Handover(min(write.step for write in passing), m.step))


def _is_absent(m: Machine, write: Write, test: Comparison) -> bool:
    return write.writer is Writer.CPU and m.memory.stored_value(write, test.words[0].location) is None
