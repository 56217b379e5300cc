"""Follows DB_COUNT_CONTROL, the one register that bears on a verdict."""

from collections.abc import Sequence

from preddbg.emulator.machine import Dwords, Machine
from preddbg.pm4.chips import Generation
from preddbg.pm4.enums import CONTEXT_BASE
from preddbg.trace.counters import CountControl
from preddbg.trace.decisions import Decision
from preddbg.trace.logs import ALL_BITS
from preddbg.trace.steps import UNKNOWN_DWORD

DB_COUNT_CONTROL = 0x28004
_OFFSET = (DB_COUNT_CONTROL - CONTEXT_BASE) // 4


def write(m: Machine, first_register: int, values: Sequence[int | None], ran: Decision) -> None:
    """Write consecutive registers, for any packet but SET_*_REG."""
    m.trace.register_log.add(m.step, first_register, values, mask=ALL_BITS, decision_index=ran.index)
    _follow(m, first_register, values, ran)


def _follow(m: Machine, first_register: int, values: Sequence[int | None], ran: Decision) -> None:
    index = (DB_COUNT_CONTROL - first_register) // 4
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
        new = CountControl(m.step, old.passes & new.passes, others, None, old.known)
    m.trace.count_controls.append(new)


def _parse(m: Machine, value: int) -> CountControl:
    generation, exact = m.chip.generation, bool(value & 2)
    if value & 1 and generation < Generation.GFX11:
        return CountControl(m.step, 0, 0, exact, value=value)
    if generation is Generation.GFX6:
        return CountControl(m.step, 1, 0, exact, value=value)
    passes, others = value >> 8 & 0xF, (value >> 12 | value >> 16 | value >> 20) & 0xF
    on_for_gfx6 = m.chip.generation_guessed and generation < Generation.GFX9 and not value >> 8
    if on_for_gfx6 and exact:
        return CountControl(m.step, 1, 0, exact, known=False)  # how a gfx6 driver turns counting on
    return CountControl(m.step, passes, others, exact, value=value, on_for_gfx6=on_for_gfx6)


def set_context_reg(m: Machine, packet: Dwords, ran: Decision) -> None:
    offset = packet[1]
    if offset == UNKNOWN_DWORD:
        hint = m.stated.register_hints.get((m.submit, m.packet_address))
        if hint is None:
            _set(m, None, ran)
        else:
            _follow(m, hint, packet[2:], ran)
    elif offset & 0xFFFF <= _OFFSET:
        _follow(m, CONTEXT_BASE + 4 * (offset & 0xFFFF), packet[2:], ran)


def set_context_reg_pairs(m: Machine, packet: Dwords, ran: Decision) -> None:
    for offset, value in zip(packet[1::2], packet[2::2], strict=False):
        if offset & 0xFFFF == _OFFSET:
            _set(m, value, ran)


def set_context_reg_pairs_packed(m: Machine, packet: Dwords, ran: Decision) -> None:
    for offsets, first, second in zip(packet[2::3], packet[3::3], packet[4::3], strict=False):
        for offset, value in ((offsets & 0xFFFF, first), (offsets >> 16, second)):
            if offset == _OFFSET:
                _set(m, value, ran)


def context_reg_rmw(m: Machine, packet: Dwords, ran: Decision) -> None:
    register = CONTEXT_BASE + 4 * (packet[1] & 0xFFFF)
    m.trace.register_log.add(m.step, register, packet[3:4], mask=packet[2], decision_index=ran.index)
    if packet[1] & 0xFFFF == _OFFSET:
        old, mask = m.trace.count_controls[-1].value, packet[2]
        _set(m, None if old is None else old & ~mask | packet[3] & mask, ran)


def load_context_reg(m: Machine, packet: Dwords, ran: Decision) -> None:
    """Both forms: an address, then (offset, count) ranges, or for the indexed one a list of pairs."""
    for offset, count in zip(packet[3::2], packet[4::2], strict=False):
        if offset >> 31 or offset & 0xFFFF <= _OFFSET < (offset & 0xFFFF) + (count & 0x3FFF):
            _set(m, None, ran)


def clear_state(m: Machine, packet: Dwords, ran: Decision) -> None:
    """The values that it loads are the kernel's, and are not in the capture."""
    _set(m, None, ran)
