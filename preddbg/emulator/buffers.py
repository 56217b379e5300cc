"""INDIRECT_BUFFER: calls, chains and conditional IBs."""

from preddbg.capture.model import Level
from preddbg.emulator.compare import DWORD, assumptions_of, make_test, truth_of
from preddbg.emulator.frame import Frame, Round, Target
from preddbg.emulator.joins import arms_of, find_join, is_branch, may_lead_to, target_of
from preddbg.emulator.limits import MAX_FORK_DEPTH, MAX_LOOP_ROUNDS
from preddbg.emulator.machine import Dwords, Machine
from preddbg.emulator.ranges import in_ranges
from preddbg.pm4.forms import Form
from preddbg.pm4.header import is_predicated, opcode_of, packet_type, size_dwords
from preddbg.pm4.opcodes import Op
from preddbg.trace.decisions import ALWAYS, Cause, Decision
from preddbg.trace.engines import Writer
from preddbg.trace.incidents import IncidentKind
from preddbg.trace.locations import address_of, during, location_of
from preddbg.trace.steps import UNKNOWN_DWORD, Entry
from preddbg.trace.sync import any_between
from preddbg.trace.verdicts import UNKNOWN

_VMID_COUNT = 16


def indirect_buffer(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    frame = m.frames[-1]
    m.interrupted = True
    if is_branch(form):
        _branch(m, form, packet)
    elif _is_never_filled_in(m, form, packet):
        if ran.may_run:
            m.note(IncidentKind.NULL_CALL, size_dwords=form.size_dwords.read(packet))
        m.lose_track(ran)
    elif not form.chain.read(packet) or frame.level is Level.RING:
        _call(m, form, packet, ran)
    elif (taken := _within_buffer(m, frame, packet[0])) is not ALWAYS:
        _fork(m, frame, [(target_of(m, form, packet), taken), (_rest_of(frame), m.logic.negate(taken))])
    else:
        _note_unreached_packets(m, frame)
        leave(m)
        _chain(m, _frame_for(m, frame, target_of(m, form, packet), frame.scope))


def _is_never_filled_in(m: Machine, form: Form, packet: Dwords) -> bool:
    """Whether a call or a chain goes to address 0, and the capture has no packets there."""
    location, size_dwords, _ = target_of(m, form, packet)
    return not address_of(location) and not m.fetcher.fetch(location, size_dwords, during(m.step)).dwords


def constant_buffer(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    caller = m.frames[-1]
    indirect_buffer(m, form, packet, ran)
    if m.frames and m.frames[-1] is not caller:
        m.frames[-1].harmless = True


def _call(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    frame = m.frames[-1]
    location, size, _ = target_of(m, form, packet)
    if frame.level is Level.RING:  # the only level that picks an address space
        location = location_of(form.vmid.read(packet) % _VMID_COUNT, address_of(location))
    if frame.level is Level.IB2:
        if ran.may_run:
            m.note(IncidentKind.IB_DEPTH, location, size)
        if frame.level_known:
            m.hang(ran)
        else:
            m.lose_track(ran)
        return
    scope = m.logic.through(Cause.CALL, ran)
    if (
        m.on_compute_queue
        and frame.level is Level.IB1
        and frame.level_known
        and not m.chip.console
        and ran.may_run
    ):
        m.note(IncidentKind.IB2_ON_COMPUTE, location, size)
        scope = m.logic.undefined(scope)
    called = Frame(location, size, Level(frame.level + 1), Entry.CALL, frame.visit, m.step, scope)
    called.level_known, called.harmless = frame.level_known, frame.harmless
    _push(m, called, 0)


def _push(m: Machine, frame: Frame, round_number: int) -> None:
    frame.path[frame.location] = Round(round_number, m.forks, len(m.memory.journal.writes))
    if m.suspects.dispatches and not m.trace.capture.is_script:
        _doubt_if_generated(m, frame)
    m.frames.append(frame)


def _doubt_if_generated(m: Machine, frame: Frame) -> None:
    """RADV and PAL write some IBs with a dispatch, wait for it, and call them (RADV's radv_dgc.c)."""
    captured = m.memory.journal.last_before(frame.location, during(m.step))
    steps = range(captured.next_step if captured else 0, m.sync.finished_before(Writer.DISPATCH, m.step))
    frame.may_be_generated = any_between(m.suspects.dispatches, steps.start, steps.stop)
    handed_at = m.suspects.handed_to_dispatches.last_steps.get(frame.location & DWORD)
    if frame.may_be_generated and handed_at is not None and handed_at in steps and frame.scope.may_run:
        m.note(IncidentKind.GENERATED_IB, frame.location, frame.size_dwords, related_step=handed_at)
        m.lose_track(frame.scope)
        frame.scope = m.logic.undefined(frame.scope)


def leave(m: Machine) -> None:
    visit = m.frames.pop().visit
    if visit is not None:
        visit.last_step = m.step


def run_off_end(m: Machine) -> None:
    frame = m.frames[-1]
    leave(m)
    _bypass(m, frame.scope, frame.joins)


def _bypass(m: Machine, arm: Decision, joins: tuple[Frame, ...]) -> None:
    """An arm has ended without coming to these joins, so they run only if it did not."""
    if joins and arm.may_run:
        avoided = m.logic.negate(arm)
        for join in joins:
            join.scope = m.logic.both(join.scope, avoided)


def _within_buffer(m: Machine, frame: Frame, header: int) -> Decision:
    """Whether this packet runs, given that its buffer does."""
    decision = in_ranges(m, frame, ALWAYS)
    return m.logic.both(decision, m.predication.decision) if is_predicated(header) else decision


def _rest_of(frame: Frame) -> Target:
    return Target(frame.location, frame.size_dwords, frame.position)


def _frame_for(m: Machine, origin: Frame, target: Target, scope: Decision) -> Frame:
    frame = Frame(
        target.location, target.size_dwords, origin.level, Entry.CHAIN, origin.parent, m.step, scope
    )
    frame.position, frame.path, frame.joins = target.position, origin.path, origin.joins
    frame.level_known, frame.harmless = origin.level_known, origin.harmless
    if target.position:
        frame.ranges, frame.name, frame.size_stated = list(origin.ranges), origin.name, origin.size_stated
    return frame


def _chain(m: Machine, frame: Frame) -> None:
    """Go on in `frame`, unless it is a join that is already waiting, or a loop that cannot be followed."""
    for index, join in enumerate(frame.joins):
        if (join.location, join.position) == (frame.location, frame.position):
            _bypass(m, frame.scope, frame.joins[index + 1 :])
            return
    if frame.position:
        m.frames.append(frame)
        return
    last = frame.path.get(frame.location)
    if last is None:
        _push(m, frame, 0)
    elif m.hung or not frame.scope.runs_for_certain:
        m.lose_track(m.hung or frame.scope)  # any number of further rounds may have run
    elif last.forks == m.forks or last.writes == len(m.memory.journal.writes):
        m.note(IncidentKind.IB_LOOP, frame.location, frame.size_dwords)  # nothing can make this round differ
        m.hang(frame.scope)
    elif last.number < MAX_LOOP_ROUNDS:
        _push(m, frame, last.number + 1)
    else:
        m.note(IncidentKind.IB_LOOP, frame.location, frame.size_dwords)
        m.stop()


def _branch(m: Machine, form: Form, packet: Dwords) -> None:
    frame = m.frames[-1]
    location = m.location(form.compare_address.read(packet))
    words = m.read(location, m.fetch_reader), m.read(location + 4, m.fetch_reader)
    test = make_test(words, form, packet)
    targets = arms_of(m, form, packet)
    passed = m.logic.when(Cause.BRANCH, truth_of(test), assumes=assumptions_of(test), evidence=test)
    reached = _within_buffer(m, frame, packet[0])
    taken = m.logic.both(reached, passed)
    arms = [(targets.passed, taken)]
    if targets.failed is None:
        arms.append((_rest_of(frame), m.logic.negate(taken)))
    else:
        if may_lead_to(m, targets.passed, targets.failed, frame.location):
            passed = m.logic.both(passed, m.logic.make(Cause.MISSING_ARM, UNKNOWN))
        arms.append((targets.failed, m.logic.both(reached, m.logic.negate(passed))))
        if reached is not ALWAYS:
            arms.append((_rest_of(frame), m.logic.negate(reached)))
    _fork(m, frame, arms)


def _fork(m: Machine, frame: Frame, arms: list[tuple[Target, Decision]]) -> None:
    """List each arm under its own condition, and then what they share."""
    if len(frame.path.maps) > MAX_FORK_DEPTH:
        m.stop()
        return
    m.forks += 1
    leave(m)
    joins = frame.joins
    meeting = find_join(m, [target for target, _ in arms], frame.location)
    if meeting is not None:
        join, waiting = _frame_for(m, frame, meeting, frame.scope), len(m.frames)
        if not any((outer.location, outer.position) == (join.location, join.position) for outer in joins):
            _chain(m, join)
            joins += (join,) if len(m.frames) > waiting else ()
    for target, decision in reversed(arms):
        scope = m.logic.both(
            frame.scope, decision if target.position else m.logic.through(Cause.CALL, decision)
        )
        arm = _frame_for(m, frame, target, scope)
        arm.path, arm.joins = frame.path.new_child(), joins
        _chain(m, arm)


def _note_unreached_packets(m: Machine, frame: Frame) -> None:
    dwords, position = frame.dwords or (), frame.position
    while frame.size_stated and position < len(dwords):
        header = dwords[position]
        if header in (UNKNOWN_DWORD, 0):
            return
        if packet_type(header) != 2 and opcode_of(header) != Op.NOP:
            m.note(IncidentKind.AFTER_CHAIN, frame.location_at(position), len(dwords) - position)
            return
        position += size_dwords(header)
        m.fetcher.effort += 2
