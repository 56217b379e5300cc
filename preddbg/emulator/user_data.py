"""Looks back at the shader registers that were set just before a packet.

Shaders get their buffers' addresses this way. The emulator does not follow these registers, since few
captures ever make it ask.
"""

from collections.abc import Iterator

from preddbg.emulator.machine import Machine
from preddbg.pm4.fields import Tail
from preddbg.pm4.forms import form_of
from preddbg.pm4.header import opcode_of
from preddbg.pm4.opcodes import opcode_name
from preddbg.trace.steps import UNKNOWN_DWORD


def settings_before(m: Machine, steps: range) -> Iterator[tuple[int, dict[int, int]]]:
    """Yield each step that sets shader registers, the last first, with its values by byte address."""
    generation = m.chip.generation
    for step in reversed(steps):
        m.fetcher.effort += 2
        name = opcode_name(opcode_of(m.trace.steps.headers[step]) or 0, generation) or ""
        if not name.startswith("SET_SH_REG"):
            continue
        packet = [UNKNOWN_DWORD if dword is None else dword for dword in m.trace.steps.dwords(step)]
        form = form_of(name, generation, len(packet))
        if form.layout.tail in (Tail.PAIRS, Tail.PACKED_PAIRS):
            yield step, dict(form.register_pairs(packet))
        elif form.layout.tail is Tail.REGISTERS and form.register.is_known(packet):
            first = form.register.read(packet)
            yield step, {first + 4 * place: value for place, value in enumerate(form.tail(packet))}
