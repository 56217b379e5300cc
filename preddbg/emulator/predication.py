"""SET_PREDICATION: reads memory once, and latches whether predicated packets run."""

from msgspec.structs import replace

from preddbg.capture.model import Queue
from preddbg.emulator.compare import nonzero
from preddbg.emulator.machine import Dwords, Machine, Predication
from preddbg.pm4.enums import PredicateOp
from preddbg.pm4.forms import Form
from preddbg.pm4.header import opcode_of
from preddbg.pm4.opcodes import Op
from preddbg.trace.counters import CounterDump
from preddbg.trace.decisions import FALSE, UNSURE, Cause, Decision, Flaw, Predicate, Truth
from preddbg.trace.incidents import IncidentKind
from preddbg.trace.journal import Writer
from preddbg.trace.locations import during
from preddbg.trace.memory import ME, PFP, SLOT, Origin, Word
from preddbg.trace.slots import QueryResult
from preddbg.trace.sync import Reader, any_between
from preddbg.trace.verdicts import DRAWN, NO_ASSUMPTIONS, Assumption, Race

CLEAR, ZPASS, PRIMCOUNT, BOOL64, BOOL32 = map(int, PredicateOp)
_COPY_DATA, _CLEARED, _PREDICATE, _COMPUTE = Op.COPY_DATA, Cause.CLEARED, Cause.PREDICATE, Queue.COMPUTE
_SCRATCH_READER = Reader(on_pfp=True, doubts_dispatches=False, doubts_gaps=False)
_SCRATCH_ASSUMPTION = frozenset({Assumption.SCRATCH_IS_ZERO})


def set_predication(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    arrived = _arrival(m) if m.stated.packets else None
    if not ran.may_run:
        return
    op, address = form.op.read(packet), form.address.read(packet)
    flaw = _flaw(m, len(packet), op, address)
    if op == CLEAR and flaw is None:
        m.set_predication(Predication(m.logic.make(_CLEARED, DRAWN, None, None, ran.assumes)), ran)
        return
    # PRIMCOUNT needs its valid bits whatever the hint says, and a BOOL has none to wait for.
    waits = op == PRIMCOUNT or (op == ZPASS and not form.hint.read(packet))
    action, continues = bool(form.action.read(packet)), bool(form.continued.read(packet))
    asked = Predicate(op, action, waits, continues, location=m.space | address, condition=UNSURE)
    if flaw is not None:
        m.trace.read_log.add_range(m.step, asked.location, 4)  # it names this dword, whatever it makes of it
        found, assumes = replace(asked, flaw=flaw), NO_ASSUMPTIONS
    elif op >= BOOL64:
        found, assumes = _read_bool(m, asked)
    else:
        found, assumes = _read_query(m, asked, arrived, ran)
    _latch(m, found, assumes | ran.assumes if ran.assumes else assumes, ran)


def _arrival(m: Machine) -> bool | None:
    statements = m.stated.take(m.packet_address)
    return statements.arrived if statements else None


def _flaw(m: Machine, size_dwords: int, op: int, address: int) -> Flaw | None:
    if size_dwords not in m.predication_sizes:
        return Flaw.LAYOUT
    if op > BOOL32 or (op == BOOL32 and m.lacks_bool32):
        return Flaw.OPERATION
    return Flaw.ALIGNMENT if op != CLEAR and address & (15 if op < BOOL64 else 3) else None


def _read_bool(m: Machine, asked: Predicate) -> tuple[Predicate, frozenset[Assumption]]:
    low = m.read(asked.location, m.fetch_reader)
    if asked.op == BOOL32:
        return replace(asked, condition=nonzero(low), words=(low,)), low.assumes
    high = _upper_half(m, low)
    upper = nonzero(high)
    condition = nonzero(low) if upper is FALSE else nonzero(low) | upper
    assumes = low.assumes | high.assumes if high.assumes and not low.value else low.assumes
    return replace(asked, condition=condition, words=(low, high)), assumes


def _upper_half(m: Machine, low: Word) -> Word:
    write = low.write
    # A submit's memory is loaded on an even tick.
    if not (
        write
        and write.size_dwords == 1
        and write.tick & 1
        and opcode_of(m.trace.steps.headers[write.tick >> 1]) == _COPY_DATA
    ):
        return m.read(low.location + 4, m.fetch_reader)
    # Drivers without BOOL32 copy the application's word into a zeroed scratch of their own.
    high = m.read(low.location + 4, _SCRATCH_READER)
    if high.value is not None or high.origin is not Origin.ABSENT:
        return high
    return Word(high.location, high.tick, 0, 0, Origin.ASSUMED, None, None, _SCRATCH_ASSUMPTION)


def _result_at(m: Machine, asked: Predicate, step: int) -> QueryResult:
    slots = m.trace.slots
    return (slots.occlusion if asked.op == ZPASS else slots.streamout)(asked.location, during(step))


def _read_query(
    m: Machine, asked: Predicate, arrived: bool | None, ran: Decision
) -> tuple[Predicate, frozenset[Assumption]]:
    result = m.read_slot(asked.location, is_streamout=asked.op == PRIMCOUNT)
    if result.ready is False and asked.op == ZPASS and m.chip.dbs_guessed:
        result = replace(result, ready=None)  # the DB that is not valid may be disabled, or not exist
    truth, stale = result.truth, _stale_result(m, asked, result)
    if stale is not None and (truth.value is None or stale.truth.value is not truth.value):
        truth = Truth(truth.value, truth.lean, truth.race or Race.STALE)
    dumps = [dump for dump in (result.begin, result.end) if dump]
    # Stale valid bits make a result look ready, so it is never pending.
    pending = (
        not asked.waits
        and stale is None
        and not (result.ready and all(_has_landed(m, dump, PFP) for dump in dumps))
    )
    found = replace(
        asked,
        condition=truth,
        query=result,
        pending=pending,
        arrived=arrived if pending else None,
        stale=stale,
    )
    if asked.waits and result.ready is False:
        found = replace(found, condition=UNSURE)
        m.note(IncidentKind.WAIT_FAILS, asked.location, evidence=found)
        m.hang(ran, found, result.assumes)
    elif asked.waits and stale is None and result.end and ran.runs_for_certain:
        m.landed_step = max(m.landed_step, result.end.step)
    return found, result.assumes


def _has_landed(m: Machine, dump: CounterDump, reader: Reader) -> bool:
    return dump.step <= m.landed_step or not m.sync.missing(
        Writer.COUNTERS, dump.location, dump.step, m.step, reader
    )


def _stale_result(m: Machine, asked: Predicate, result: QueryResult) -> QueryResult | None:
    """The slot's earlier result, if its valid bits could pass for those of the dump in flight."""
    begin, end = result.begin, result.end
    last = begin if begin and (end is None or end.step < begin.step) else end
    if last is None:
        return None
    first_lane = last.location + last.stride_bytes * (last.lanes[0] if last.lanes else 0)
    old = m.memory.read(first_lane + 4, during(last.step), SLOT)
    if old.write is None or not (old.counter or (old.value or 0) >> 31) or _has_landed(m, last, ME):
        return None
    # Any dispatch may be a fill. Between submits the CPU may have reset the slot, but a script would show it.
    may_be_reset = old.write.step < m.trace.submit_starts[-1] and not m.trace.capture.is_script
    if may_be_reset or any_between(m.dispatch_steps, old.write.step, last.step):
        return None
    slots = m.trace.slots
    pairs = (slots.occlusion_pairs if asked.op == ZPASS else slots.streamout_pairs)(
        asked.location, during(last.step)
    )
    if not all(pair.end.valid for pair in pairs if pair.enabled):
        return None
    begun_again = begin is not None and old.write.step <= begin.step < last.step
    return _result_at(m, asked, begin.step if begin and begun_again else last.step)


def _latch(m: Machine, found: Predicate, assumes: frozenset[Assumption], ran: Decision) -> None:
    absent = found.pending and (
        found.arrived is False or (found.query is not None and found.query.ready is False)
    )
    pending = found.pending and found.arrived is None
    if found.continues:
        state = m.predication
        found, assumes = _continue(m, found, state), assumes | state.decision.assumes
        pending, absent = pending or state.pending, absent or state.absent
        if _is_odd_link(found):
            assumes |= {Assumption.ODD_CHAIN}
        if found.op == PRIMCOUNT and not found.action and m.chip.breaks_primcount_chains is None:
            assumes |= {Assumption.FIRMWARE_IS_FIXED}
    if m.queue is _COMPUTE:
        assumes |= {Assumption.COMPUTE_PREDICATES}
    # For PRIMCOUNT the condition is overflow, and action 1 draws when there is none.
    truth, runs_if = found.condition, found.action != (found.op == PRIMCOUNT)
    if found.flaw is not None:
        truth = Truth(None, truth.lean if found.flaw is Flaw.FIRMWARE else None)
    elif absent:
        truth = Truth(runs_if, runs_if)
    elif pending and truth.value is not runs_if:
        truth = Truth(truth.value, truth.lean, Race.NO_WAIT)
    decision = m.logic.when(_PREDICATE, truth, runs_if, assumes, found)
    m.set_predication(Predication(decision, found.condition, pending, absent), ran)


def _continue(m: Machine, found: Predicate, state: Predication) -> Predicate:
    previous = state.decision
    earlier = UNSURE if previous.cause is Cause.UNSEEN else state.condition
    found = replace(found, condition=earlier | found.condition, previous=previous)
    if found.op == PRIMCOUNT and not found.action and not found.flaw and m.chip.breaks_primcount_chains:
        return replace(found, flaw=Flaw.FIRMWARE)
    return found


def _is_odd_link(found: Predicate) -> bool:
    """Whether the chain is of a kind that no driver makes, so that its meaning is a guess."""
    previous = found.previous
    while previous is not None and previous.cause is Cause.CARRIED:
        previous = previous.parts[0]
    if previous is None or previous.cause in (Cause.UNSEEN, Cause.EITHER):
        return False
    earlier = previous.evidence
    return (
        not isinstance(earlier, Predicate)
        or found.op >= BOOL64
        or (earlier.op, earlier.action) != (found.op, found.action)
    )
