"""Follows DB_COUNT_CONTROL, the one register that bears on a verdict."""

from collections.abc import Sequence

from msgspec.structs import replace

from preddbg.emulator.machine import Dwords, Machine
from preddbg.pm4.chips import Generation
from preddbg.pm4.decode import decode
from preddbg.pm4.forms import Form
from preddbg.pm4.header import opcode_of
from preddbg.pm4.opcodes import Op
from preddbg.trace.counters import CountControl
from preddbg.trace.decisions import Decision
from preddbg.trace.logs import ALL_BITS
from preddbg.trace.steps import UNKNOWN_DWORD

_ZPASS_INCREMENT_DISABLE, _PERFECT_ZPASS_COUNTS = 1, 2
_CLEAR, _PUSH, _POP, _PUSH_AND_CLEAR = range(4)  # CLEAR_STATE's commands
_WRITERS = (Op.WRITE_DATA, Op.COPY_DATA, Op.COPY_DW, Op.COND_WRITE, Op.CONTEXT_REG_RMW)


def write(m: Machine, first_register: int, values: Sequence[int | None], ran: Decision) -> None:
    """Write consecutive registers, for any packet but SET_*_REG."""
    m.trace.register_log.add(m.step, first_register, values, mask=ALL_BITS, decision_index=ran.index)
    _follow(m, first_register, values, ran)


def write_unreadable(m: Machine, packet: Dwords, ran: Decision) -> None:
    """A packet that lacks some of its dwords may still show which register it writes."""
    if opcode_of(packet[0]) in _WRITERS:
        known = decode([None if dword == UNKNOWN_DWORD else dword for dword in packet], m.chip.generation)
        if (register := known.get("register") or known.get("destination_register")) is not None:
            write(m, register, [None, None] if known.get("count_sel") else [None], ran)


def _follow(m: Machine, first_register: int, values: Sequence[int | None], ran: Decision) -> None:
    index = (m.count_control_register - first_register) // 4
    if 0 <= index < len(values):
        _set(m, values[index], ran)


def _set(m: Machine, value: int | None, ran: Decision) -> None:
    if not ran.may_run:
        return
    if value is None or value == UNKNOWN_DWORD:
        m.lose_count_control(ran)
        return
    new = _parse(m, value)
    if not ran.runs_for_certain:
        old = m.trace.count_controls[-1]
        others = old.others | new.others | old.passes ^ new.passes
        new = CountControl(
            m.step, old.passes & new.passes, others, known=old.known, is_guess=old.is_guess or new.is_guess
        )
    m.trace.count_controls.append(new)


def _parse(m: Machine, value: int) -> CountControl:
    chip = m.chip
    passes, others = _counters(value, chip.generation)
    is_guess = chip.generation_guessed and any(
        _would_differ(value, chip.generation, other) for other in Generation if chip.may_be(other)
    )
    exact = bool(value & _PERFECT_ZPASS_COUNTS)
    return CountControl(m.step, passes, others, exact=exact, value=value, is_guess=is_guess)


def _would_differ(value: int, guess: Generation, other: Generation) -> bool:
    """Whether a write of this value could leave counting otherwise on another generation."""
    is_on = bool(_counters(value, guess)[0])
    if other.count_control_register != guess.count_control_register:
        return not is_on  # there it is another register, and stated samples would be taken to count
    return bool(_counters(value, other)[0]) != is_on


def _counters(value: int, generation: Generation) -> tuple[int, int]:
    """Masks of the counters that add passing samples, and of those that add anything else."""
    if value & _ZPASS_INCREMENT_DISABLE and generation < Generation.GFX11:
        return 0, 0
    if generation is Generation.GFX6:  # one counter, with no enables
        return 1, 0
    zpass, zfail, sfail, dbfail = (value >> shift & 0xF for shift in (8, 12, 16, 20))
    return zpass, zfail | sfail | dbfail


def set_context_reg(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    if form.register.is_known(packet):
        _follow(m, form.register.read(packet), form.tail(packet), ran)
    elif (hint := m.stated.register_hints.get((m.submit, m.packet_address))) is not None:
        _follow(m, hint, form.tail(packet), ran)
    else:
        _set(m, None, ran)


def set_context_reg_pairs(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    for register, value in form.register_pairs(packet):
        if register == m.count_control_register:
            _set(m, value, ran)


def context_reg_rmw(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    register, mask, value = form.register.read(packet), form.mask.read(packet), form.value.read(packet)
    m.trace.register_log.add(m.step, register, (value,), mask=mask, decision_index=ran.index)
    if register == m.count_control_register:
        old = m.trace.count_controls[-1].value
        _set(m, None if old is None else old & ~mask | value & mask, ran)


def load_context_reg(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    """Both forms load ranges from memory. The indexed one can also take the registers' offsets from there."""
    may_load_any = form.has("data_format") and form.data_format.read(packet)
    ranges = form.register_ranges(packet)
    if may_load_any or any(first <= m.count_control_register < first + 4 * count for first, count in ranges):
        _set(m, None, ran)


def clear_state(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    """A clear leaves DB_COUNT_CONTROL at 0 (Linux's clearstate_*.h). A console's values are not known."""
    command = form.command.read(packet)
    if not ran.runs_for_certain and ran.may_run and command != _CLEAR:
        m.pushed_count_controls.clear()  # what a later pop brings back is not known
    elif ran.runs_for_certain and command in (_PUSH, _PUSH_AND_CLEAR):
        m.pushed_count_controls.append(m.trace.count_controls[-1])
    if command in (_CLEAR, _PUSH_AND_CLEAR) and not m.chip.console:
        write(m, m.count_control_register, [0], ran)
    elif command == _POP and ran.runs_for_certain and m.pushed_count_controls:
        restored = replace(m.pushed_count_controls.pop(), step=m.step)
        m.trace.count_controls.append(restored)
        log = m.trace.register_log
        log.add(m.step, m.count_control_register, [restored.value], mask=ALL_BITS, decision_index=ran.index)
    elif command != _PUSH:
        _set(m, None, ran)
