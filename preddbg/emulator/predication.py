"""SET_PREDICATION: reads memory once, and latches whether predicated packets run."""

from msgspec.structs import replace

from preddbg.emulator.compare import nonzero
from preddbg.emulator.machine import Dwords, Machine, Predication
from preddbg.emulator.queries import has_landed, read_slot, stale_result
from preddbg.pm4.enums import PredicateOp
from preddbg.pm4.forms import FieldSet, Form
from preddbg.pm4.header import opcode_of
from preddbg.pm4.opcodes import Op
from preddbg.trace.decisions import ALWAYS, Cause, Decision, Flaw, Origin, Predicate, Word
from preddbg.trace.engines import PFP, Reader, Use, Writer
from preddbg.trace.incidents import IncidentKind
from preddbg.trace.queries import kind_read_by
from preddbg.trace.truth import FALSE, TRUE, UNSURE, Truth
from preddbg.trace.verdicts import DRAWN, NO_ASSUMPTIONS, SKIPPED, Assumption, Race

# Looking a member up on its class is slow enough to show in the profile.
CLEAR, ZPASS, PRIMCOUNT, BOOL64, BOOL32 = map(int, PredicateOp)
_CLEARED = Cause.CLEARED
_PREDICATE = Cause.PREDICATE

_FIELDS = FieldSet("op", "action", "hint", "continued", "address")
_ALIGNMENTS_BYTES = {ZPASS: 16, PRIMCOUNT: 16, BOOL64: 4, BOOL32: 4}
_SCRATCH_READER = Reader(on_pfp=True, use=Use.PRIVATE)
_SCRATCH_IS_ZERO = frozenset({Assumption.SCRATCH_IS_ZERO})

Found = tuple[Predicate, frozenset[Assumption]]


def set_predication(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    arrived = _arrival(m) if m.stated.packets else None
    if ran is not ALWAYS and not ran.may_run:
        return
    is_well_formed = len(packet) in m.predication_sizes and not m.lacks_predication
    if is_well_formed and form.op.read(packet) == CLEAR:
        m.set_predication(Predication(m.logic.certain(_CLEARED, DRAWN, None, ran.assumes)), ran)
        return
    op, action, hint, continued, address = _FIELDS[form](packet)
    is_well_formed = is_well_formed and op <= m.last_predicate_op
    location = m.space | address
    flaw = _flaw(m, len(packet), op) if not is_well_formed or address % _ALIGNMENTS_BYTES[op] else None
    if (
        flaw is None
        and op >= BOOL64
        and not continued
        and ran is ALWAYS
        and _set_plain_bool(m, op, action, location)
    ):
        return
    asked = Predicate(
        op,
        action=action == 1,
        # PRIMCOUNT needs its valid bits whatever the hint says, and a BOOL has none to wait for.
        waits=op == PRIMCOUNT or (op == ZPASS and not hint),
        continues=continued == 1,
        location=location,
        step=m.step,
        condition=UNSURE,
    )
    if flaw is not None:
        m.trace.read_log.add_range(m.step, location, 4)  # it names this dword, whatever it makes of it
        found, assumes = replace(asked, flaw=flaw), NO_ASSUMPTIONS
    elif op >= BOOL64:
        found, assumes = _read_bool(m, asked)
    else:
        found, assumes = _read_query(m, asked, arrived, ran)
    _latch(m, found, assumes | ran.assumes, ran)


def _arrival(m: Machine) -> bool | None:
    statements = m.stated.take(m.packet_address)
    return statements.arrived if statements else None


def _flaw(m: Machine, size_dwords: int, op: int) -> Flaw:
    """What is wrong with a packet that is known to be faulty."""
    if m.lacks_predication:
        return Flaw.QUEUE
    if size_dwords not in m.predication_sizes:
        return Flaw.LAYOUT
    return Flaw.OPERATION if op > m.last_predicate_op else Flaw.ALIGNMENT


def _set_plain_bool(m: Machine, op: int, action: int, location: int) -> bool:
    """Set the predicate from a word with nothing in doubt, without building its evidence. See PlainReads."""
    reads = m.plain_reads
    value = reads.copied(location, m.fetch_reader)
    if value is None and (value := reads.captured(location)) is None:
        return False
    if m.predication_assumes or m.chip.is_newer or (op == BOOL64 and reads.captured(location + 4) != 0):
        return False
    m.log_read(location)
    if op == BOOL64:
        m.log_read(location + 4)
    condition = TRUE if value else FALSE
    # By position, since keywords take a third longer.
    found = Predicate(op, action == 1, False, False, location, m.step, condition, m.read_again)
    decision = m.logic.certain(
        _PREDICATE, DRAWN if (value != 0) == action else SKIPPED, found, NO_ASSUMPTIONS
    )
    m.set_predication(Predication(decision, condition))
    return True


def _read_bool(m: Machine, asked: Predicate) -> Found:
    low = m.read(asked.location, m.fetch_reader)
    if asked.op == BOOL32:
        return replace(asked, condition=nonzero(low), found=(low,)), low.assumes
    low, high = (
        _scratch_halves(m, low) if _is_scratch(m, low) else (low, m.read(low.location + 4, m.fetch_reader))
    )
    assumes = low.assumes if low.value else low.assumes | high.assumes
    return replace(asked, condition=nonzero(low) | nonzero(high), found=(low, high)), assumes


def _is_scratch(m: Machine, low: Word) -> bool:
    """Drivers without BOOL32 copy the application's word into a zeroed 64-bit scratch of their own."""
    write = low.write
    if write is None or write.writer is Writer.CPU or write.size_dwords != 1:
        return False
    return opcode_of(m.trace.steps.headers[write.step]) == Op.COPY_DATA


def _scratch_halves(m: Machine, low: Word) -> tuple[Word, Word]:
    if low.value is None and m.memory.has_snapshots:
        private = m.memory.read(
            low.location, low.tick, replace(_SCRATCH_READER, on_pfp=m.fetch_reader.on_pfp)
        )
        if private.value is not None and private.origin.is_dump:
            low = replace(private, assumes=private.assumes | {Assumption.SCRATCH_IS_PRIVATE})
    high = m.read(low.location + 4, _SCRATCH_READER)
    if high.origin is Origin.ABSENT:
        high = Word(
            high.location, high.tick, value=0, lean=0, origin=Origin.ASSUMED, assumes=_SCRATCH_IS_ZERO
        )
    return low, high


def _read_query(m: Machine, asked: Predicate, arrived: bool | None, ran: Decision) -> Found:
    kind = kind_read_by(asked.op)
    result = read_slot(m, asked.location, kind)
    truth, stale = result.truth, stale_result(m, result, kind)
    if stale is not None and (truth.value is None or stale.truth.value is not truth.value):
        truth = Truth(truth.value, truth.lean, truth.race or Race.STALE)
    dumps = [dump for dump in (result.begin, result.end) if dump]
    # Stale valid bits make a result look ready, so it is never pending.
    pending = (
        not asked.waits
        and stale is None
        and not (result.ready and all(has_landed(m, dump, PFP) for dump in dumps))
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
    elif asked.waits and stale is None and result.end and not result.by_shaders and ran.runs_for_certain:
        m.landed_step = max(m.landed_step, result.end.step)
    return found, result.assumes


def _latch(m: Machine, found: Predicate, assumes: frozenset[Assumption], ran: Decision) -> None:
    """Turn what a SET_PREDICATION found into the queue's new state."""
    pending = absent = False
    if found.pending:
        pending = found.arrived is None
        absent = found.arrived is False or (found.query is not None and found.query.ready is False)
    if found.continues:
        found = _continued(m, found)
        assumes |= m.predication.decision.assumes | _chain_assumptions(m, found)
        pending = pending or m.predication.pending
        absent = absent or m.predication.absent
    if m.predication_assumes:
        assumes |= m.predication_assumes
    if m.chip.is_newer and found.flaw is None:
        found = replace(found, flaw=Flaw.GENERATION)
    # For PRIMCOUNT the condition is overflow, and action 1 draws when there is none.
    runs_if = found.action != (found.op == PRIMCOUNT)
    truth = found.condition
    if found.flaw is not None:
        truth = Truth(None, truth.lean if found.flaw in (Flaw.FIRMWARE, Flaw.GENERATION) else None)
    elif absent:  # a result that is late draws, whatever the action
        truth = Truth(runs_if, runs_if)
    elif pending and truth.value is not runs_if:
        truth = Truth(truth.value, truth.lean, Race.NO_WAIT)
    decision = m.logic.when(_PREDICATE, truth, runs_if=runs_if, assumes=assumes, evidence=found)
    m.set_predication(Predication(decision, found.condition, pending, absent), ran)


def _continued(m: Machine, found: Predicate) -> Predicate:
    previous = m.predication.decision
    earlier = UNSURE if previous.cause is Cause.UNSEEN else m.predication.condition
    found = replace(found, condition=earlier | found.condition, previous=previous)
    if found.op == PRIMCOUNT and not found.action and not found.flaw and m.chip.breaks_primcount_chains:
        return replace(found, flaw=Flaw.FIRMWARE)
    return found


def _chain_assumptions(m: Machine, found: Predicate) -> frozenset[Assumption]:
    assumes = set()
    if _is_odd_link(found):
        assumes.add(Assumption.ODD_CHAIN)
    if found.op == PRIMCOUNT and not found.action and m.chip.breaks_primcount_chains is None:
        assumes.add(Assumption.FIRMWARE_IS_FIXED)
    return frozenset(assumes)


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
