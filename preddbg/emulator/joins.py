"""Looks ahead for the buffer where the arms of a conditional IB meet again.

Both arms are listed, taken or not. What they share must be listed once, after them, or a draw that
runs would also show as skipped.
"""

from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest

from preddbg.emulator.frame import Target
from preddbg.emulator.machine import Dwords, Machine
from preddbg.pm4.header import is_predicated, opcode_of, size_dwords
from preddbg.pm4.opcodes import Op
from preddbg.trace.locations import during
from preddbg.trace.steps import UNKNOWN_DWORD

BRANCH_DWORDS = 14
CHAIN_BIT = 1 << 20
_MAX_BUFFERS = 256  # followed along each arm
_MAX_DEPTH = 32


def target_at(m: Machine, packet: Dwords, index: int) -> Target:
    """The IB that three dwords name: address low, address high, size."""
    return Target(m.location(packet[index], packet[index + 1]), packet[index + 2] & 0xFFFFF)


def has_else(packet: Dwords) -> bool:
    return packet[1] & 3 == 2


def find_join(m: Machine, arms: Sequence[Target], here: int, depth: int = 0) -> Target | None:
    """The first buffer that every arm comes to. Where one arm loops back to `here`, it is the other."""
    seen: list[set[Target]] = [set() for _ in arms]
    looping = set()
    for row in zip_longest(*(islice(_spine(m, arm, here, depth), _MAX_BUFFERS) for arm in arms)):
        for index, target in enumerate(row):
            if target is None:
                continue
            seen[index].add(target)
            if _is_start_of(target, here):
                looping.add(index)
            elif all(target in targets for targets in seen):
                return target
    leaving = [arm for index, arm in enumerate(arms) if index not in looping]
    return leaving[0] if len(leaving) == 1 else None


def _is_start_of(target: Target, location: int) -> bool:
    return target.location == location and not target.position


def _spine(m: Machine, start: Target, here: int, depth: int) -> Iterator[Target]:
    """Yield the buffers that an arm has to pass through."""
    target: Target | None = start
    while target is not None:
        yield target
        if _is_start_of(target, here):
            return
        if target not in m.successors:
            m.successors[target] = None  # ends a cycle through the scan below
            m.successors[target] = _successor(m, target, depth) if depth < _MAX_DEPTH else None
        target = m.successors[target]


def _successor(m: Machine, target: Target, depth: int) -> Target | None:
    dwords = m.fetcher.fetch(target.location, target.size_dwords, during(m.step)).dwords
    position, conditional_until = target.position, 0
    while position < len(dwords) and dwords[position] != UNKNOWN_DWORD:
        header, start = dwords[position], position
        position += size_dwords(header)
        packet = dwords[start:position]
        m.fetcher.effort += 4
        if opcode_of(header) == Op.COND_EXEC:
            conditional_until = max(conditional_until, position + (packet[-1] & 0x3FFF))
        if opcode_of(header) != Op.INDIRECT_BUFFER or is_predicated(header) or start < conditional_until:
            continue
        if len(packet) < 4 or UNKNOWN_DWORD in packet:
            return None
        if len(packet) == BRANCH_DWORDS:
            other = target_at(m, packet, 11) if has_else(packet) else target._replace(position=position)
            return find_join(m, (target_at(m, packet, 8), other), target.location, depth + 1)
        if packet[3] & CHAIN_BIT:
            return target_at(m, packet, 1)
    return None
