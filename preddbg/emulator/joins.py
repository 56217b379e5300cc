"""Looks ahead for the buffer where the arms of a conditional IB meet again.

Both arms of a conditional IB are listed, taken or not. An arm does not return: it chains on to the code after
the `if`. That code must be listed once, after both arms, or a draw that runs would also show as skipped. So
before the emulator enters either arm, it follows the chains from each to the first buffer that both reach,
which is called the join.

For example, PAL writes `if (c) { A } else { B } C` as four buffers:

    start: ... conditional IB to A, else to B
    A:     ... chain to C
    B:     ... chain to C
    C:     ...

The buffers that the first arm has to pass through, its spine, are A and C. The second's are B and C. So the
join is C, and the run lists start, A, B, C. A conditional IB inside an arm counts as a chain to its own join.
"""

from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from typing import NamedTuple

from preddbg.emulator.frame import Target
from preddbg.emulator.machine import Dwords, Machine
from preddbg.emulator.overlay import range_end
from preddbg.pm4.forms import Form, form_of
from preddbg.pm4.header import is_predicated, opcode_of, size_dwords
from preddbg.pm4.opcodes import Op
from preddbg.trace.locations import during
from preddbg.trace.steps import UNKNOWN_DWORD

_IF_ELSE = 2  # a conditional IB's mode
_MAX_BUFFERS = 256  # followed along each arm
_MAX_DEPTH = 32


class Arms(NamedTuple):
    """Where a conditional IB goes. With no else, a failed test goes on in the same buffer."""

    passed: Target
    failed: Target | None


def is_branch(form: Form) -> bool:
    """Whether an INDIRECT_BUFFER is the conditional kind."""
    return form.has("mode")


def target_of(m: Machine, form: Form, packet: Dwords) -> Target:
    """The IB that a call or a chain names."""
    return Target(m.location(form.address.read(packet)), form.size_dwords.read(packet))


def arms_of(m: Machine, form: Form, packet: Dwords) -> Arms:
    passed = Target(m.location(form.pass_address.read(packet)), form.pass_dwords.read(packet))
    if form.mode.read(packet) != _IF_ELSE:
        return Arms(passed, None)
    return Arms(passed, Target(m.location(form.fail_address.read(packet)), form.fail_dwords.read(packet)))


def find_join(m: Machine, arms: Sequence[Target], here: int, depth: int = 0) -> Target | None:
    """Find where the arms of the conditional IB in the buffer at `here` meet, if they do."""
    seen: list[set[Target]] = [set() for _ in arms]
    looping = set()
    # The spines are followed side by side, so that a near join is found without going to the end of any.
    for row in zip_longest(*(islice(_spine(m, arm, here, depth), _MAX_BUFFERS) for arm in arms)):
        for index, target in enumerate(row):
            if target is None:
                continue
            seen[index].add(target)
            if _is_start_of(target, here):
                looping.add(index)
            elif all(target in targets for targets in seen):
                return target
    # In a loop one arm is the body, which comes back to the test. Every round ends up in the other arm.
    leaving = [arm for index, arm in enumerate(arms) if index not in looping]
    return leaving[0] if len(leaving) == 1 else None


def may_lead_to(m: Machine, arm: Target, other: Target, here: int) -> bool:
    """Tell whether an arm runs into dwords that are not captured, and so may go on to the other arm.

    PAL writes an `if` with no `else` that way: the second arm is the code after it (gfxCmdStream.cpp).
    """
    if find_join(m, (arm, other), here) is not None:
        return False
    *_, last = islice(_spine(m, arm, here, 0), _MAX_BUFFERS)
    dwords = m.fetcher.fetch(last.location, last.size_dwords, during(m.step)).dwords
    return bool(last.size_dwords) and (len(dwords) < last.size_dwords or UNKNOWN_DWORD in dwords[-4:])


def _is_start_of(target: Target, location: int) -> bool:
    return target.location == location and not target.position


def _spine(m: Machine, start: Target, here: int, depth: int) -> Iterator[Target]:
    """Yield the buffers that an arm has to pass through, until it ends or is back at `here`."""
    target: Target | None = start
    while target is not None:
        yield target
        if _is_start_of(target, here):
            return
        if target not in m.successors:
            m.successors[target] = None  # so that a cycle through the scan below ends
            m.successors[target] = _successor(m, target, depth) if depth < _MAX_DEPTH else None
        target = m.successors[target]


def _successor(m: Machine, target: Target, depth: int) -> Target | None:
    """The buffer that is sure to follow this one, or None if it returns or that cannot be told."""
    for packet, end in _unconditional_ib_packets(m, target):
        form = form_of("INDIRECT_BUFFER", m.chip.generation, len(packet))
        if len(packet) < form.layout.size_dwords or UNKNOWN_DWORD in packet:
            return None
        if is_branch(form):
            passed, failed = arms_of(m, form, packet)
            arms = passed, failed or target._replace(position=end)
            return find_join(m, arms, target.location, depth + 1)
        if form.chain.read(packet):
            return target_of(m, form, packet)
    return None


def _unconditional_ib_packets(m: Machine, target: Target) -> Iterator[tuple[Dwords, int]]:
    """Yield each INDIRECT_BUFFER that runs whenever its buffer does, with the position after it."""
    dwords, _, overlay = m.fetcher.fetch(target.location, target.size_dwords, during(m.step))
    position = target.position
    conditional_until = 0
    while position < len(dwords) and dwords[position] != UNKNOWN_DWORD:
        start, header = position, dwords[position]
        position += size_dwords(header)
        packet = dwords[start:position]
        m.fetcher.effort += 4
        if opcode_of(header) == Op.COND_EXEC:
            count = form_of("COND_EXEC", m.chip.generation, len(packet)).exec_count
            end = range_end(overlay, position, count.read(packet)) if count.is_known(packet) else len(dwords)
            conditional_until = max(conditional_until, end)
        elif (
            opcode_of(header) == Op.INDIRECT_BUFFER
            and not is_predicated(header)
            and start >= conditional_until
        ):
            yield packet, position
