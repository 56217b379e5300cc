"""Draws and dispatches: lists them as work, and makes the stores that are stated for them."""

from collections.abc import Callable

from preddbg.capture.inputs import ShaderWrite
from preddbg.capture.memory import ADDRESS_MASK
from preddbg.capture.model import Level
from preddbg.capture.source import WorkKind
from preddbg.emulator.compare import DWORD, truth_of
from preddbg.emulator.inputs import Statements
from preddbg.emulator.limits import MAX_ELEMENTS, MAX_UNKNOWN_ELEMENTS
from preddbg.emulator.machine import Dwords, Machine
from preddbg.emulator.user_data import settings_before
from preddbg.pm4.chips import Generation
from preddbg.pm4.enums import Compare
from preddbg.pm4.forms import Form
from preddbg.trace.decisions import ALWAYS, Cause, Comparison, Decision
from preddbg.trace.engines import Writer
from preddbg.trace.incidents import IncidentKind
from preddbg.trace.truth import Truth
from preddbg.trace.verdicts import UNKNOWN
from preddbg.trace.work import KINDS

_DRAW, _DISPATCH = KINDS.index(WorkKind.DRAW), KINDS.index(WorkKind.DISPATCH)
_BY_DRAW = Writer.DRAW
_MOST_SETTINGS = 32  # packets before a dispatch that are searched for addresses
_FILL_GROUP_BYTES = 1024  # what one group of RADV's fill shader writes (radv_meta_buffer.c)
_LEAST_FILL_GROUPS = 4  # it makes a smaller fill with a DMA


def draw(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    _work(m, _DRAW, _BY_DRAW, ran, (ran,))


def usual_draws(m: Machine) -> tuple[object, Callable[[int, int, Decision], None]]:
    """Give a handler, and a quicker function of a step, an address and a decision that does the same.

    That holds in a submit with nothing stated but one count for each draw. In any other the handler is None.
    """
    work, counts, suspects = m.trace.work, m.stated.simple, m.suspects
    may_write = not m.inputs_complete

    def add(step: int, address: int, ran: Decision) -> None:
        work.steps.append(step)
        work.elements.append(0)
        work.kind_indices.append(_DRAW)
        work.decision_indices.append(ran.index)
        work.inputs.append(counts.get(address))
        if may_write and (ran is ALWAYS or ran.may_run):
            suspects.add(suspects.draws, step)

    return None if m.stated.packets or m.stated.kinds else draw, add


def indirect_draw(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    _work(m, _DRAW, _BY_DRAW, ran, (_unless_barred(m, ran),))


def _unless_barred(m: Machine, ran: Decision) -> Decision:
    """An indirect draw in an IB2 hangs gfx6 and gfx7 (RADV's radv_cmd_buffer.c)."""
    frame = m.frames[-1]
    is_barred = m.chip.is_radeon and m.chip.generation <= Generation.GFX7
    if is_barred and frame.level is Level.IB2 and frame.level_known and ran.may_run:
        m.note(IncidentKind.INDIRECT_DRAW_IN_IB2)
        return m.logic.undefined(ran)
    return ran


def generated_work(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    """EXECUTE_INDIRECT: any number of draws or dispatches, listed as one draw. It sets no predicate."""
    _work(m, _DRAW, _BY_DRAW, ran, (m.logic.undefined(ran),))
    if ran.may_run:
        m.trace.blind_spots.append(m.step)
        m.lose_memory(ran)


def dispatch(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    if ran.may_run:
        m.dispatch_steps.append(m.step)
    previous_step = m.trace.work.steps[-1] if len(m.trace.work) else -1
    _work(m, _DISPATCH, Writer.DISPATCH, ran, (ran,))
    if m.suspects.last_step == m.step and not m.stated.kinds:
        _note_what_it_is_handed(
            m, form, packet, range(max(previous_step + 1, m.step - _MOST_SETTINGS), m.step)
        )


def _note_what_it_is_handed(m: Machine, form: Form, packet: Dwords, steps: range) -> None:
    """Drivers reset query slots, and generate IBs, with dispatches that get the address in a register."""
    registers: dict[int, int] = {}
    for _, values in settings_before(m, steps):
        registers = values | registers
    groups = form.x.read(packet) if form.has("x") and form.x.is_known(packet) else 0
    reach_bytes = _FILL_GROUP_BYTES * groups if groups >= _LEAST_FILL_GROUPS else 0
    m.suspects.handed_to_dispatches.add(m.step, [registers[each] for each in sorted(registers)], reach_bytes)


def transfer(m: Machine, writer: Writer, ran: Decision) -> None:
    """List a DMA as work if it stands for a script's call."""
    if m.stated.kinds and (kind := m.stated.kinds.get(m.packet_address)):
        _work(m, KINDS.index(kind), writer, ran, (ran,))


def multi_draw(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    ran = _unless_barred(m, ran)
    readable = form.count.is_known(packet) and form.count_indirect.is_known(packet)
    counted = readable and form.count_indirect.read(packet)
    if not readable or (counted and not form.count_address.is_known(packet)):
        m.note(IncidentKind.UNREADABLE)
        elements, more = [m.logic.both(ran, m.logic.make(Cause.DRAW_COUNT, UNKNOWN))], True
    elif counted:
        location = m.location(form.count_address.read(packet))
        elements, more = _counted_elements(m, location, form.count.read(packet), ran)
    else:
        count = form.count.read(packet)
        elements, more = [ran] * min(count, MAX_ELEMENTS), count > MAX_ELEMENTS
    _work(m, _DRAW, Writer.DRAW, ran, tuple(elements))
    m.interrupted = True  # so that the limit on the run is checked
    if more and readable:
        m.note(IncidentKind.ELEMENT_LIMIT)
    if more and ran.may_run:
        m.trace.blind_spots.append(m.step)


def _counted_elements(m: Machine, location: int, most: int, ran: Decision) -> tuple[list[Decision], bool]:
    """A decision for each element that the count in memory may let run, and whether there are yet more."""
    word = m.read(location, m.fetch_reader)
    counts = [most if count is None else min(count, most) for count in (word.value, *word.others)]
    certain = word.value is not None and word.race is None
    listed = min(
        max(counts), MAX_ELEMENTS if certain else max(MAX_UNKNOWN_ELEMENTS, min(word.lean or 0, MAX_ELEMENTS))
    )
    decisions: dict[Truth, Decision] = {}
    elements = []
    for element in range(min(listed, 1) if certain else listed):
        test = Comparison((word,), Compare.GREATER, element, DWORD)
        truth = truth_of(test)
        if truth not in decisions:
            decisions[truth] = m.logic.both(
                ran, m.logic.when(Cause.DRAW_COUNT, truth, assumes=word.assumes, evidence=test)
            )
        elements.append(decisions[truth])
        m.fetcher.effort += 16
    return elements * listed if certain else elements, max(counts) > listed


def _work(m: Machine, kind: int, writer: Writer, ran: Decision, elements: tuple[Decision, ...]) -> None:
    work, stated, step, address = m.trace.work, m.stated, m.step, m.packet_address
    writes_stated = m.inputs_complete
    if stated.kinds and (named := stated.kinds.get(address)):
        kind = KINDS.index(named)
    work.inputs += [None] * len(elements)
    if (counts := stated.simple.get(address)) is not None:
        if elements:
            work.inputs[len(work.steps)] = counts
    elif stated.packets and (statements := stated.take(address)):
        _record_inputs(m, statements, len(elements))
        for write, edited in statements.writes:
            _store(m, write, writer, ran, edited)
        # A what-if about one word says nothing of what else the shader writes.
        writes_stated |= any(not edited or not write.size_bytes for write, edited in statements.writes)
    for element, decision in enumerate(elements):
        work.steps.append(step)
        work.elements.append(element)
        work.kind_indices.append(kind)
        work.decision_indices.append(decision.index)
    if not writes_stated and elements and (ran is ALWAYS or ran.may_run):
        if kind == _DRAW:
            m.suspects.add(m.suspects.draws, step)
        elif kind == _DISPATCH:
            m.suspects.add(m.suspects.dispatches, step)


def _record_inputs(m: Machine, statements: Statements, element_count: int) -> None:
    work = m.trace.work
    first = len(work.steps)
    for element, stated in statements.draws.items():
        if element < element_count:
            work.inputs[first + element] = stated
    for element in statements.edited_elements:
        if element < element_count:
            work.edited.add(first + element)


def _store(m: Machine, write: ShaderWrite, writer: Writer, ran: Decision, edited: bool) -> None:
    if not write.size_bytes:
        return
    address, value = write.address & ADDRESS_MASK, write.value
    location, size_dwords = m.space | address & ~3, (address % 4 + write.size_bytes + 3) // 4
    if value is None or address % 4 or write.size_bytes % 4:
        m.write(location, size_dwords, writer, (None,), ran, edited=edited)
        return
    spelt_out = min(size_dwords, (value.bit_length() + 31) // 32)
    if spelt_out:
        dwords = tuple(value >> 32 * index & DWORD for index in range(spelt_out))
        m.write(location, spelt_out, writer, dwords, ran, edited=edited)
    if size_dwords > spelt_out:
        m.write(location + 4 * spelt_out, size_dwords - spelt_out, writer, (0,), ran, edited=edited)
