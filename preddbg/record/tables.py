"""Write tables.h, which gives the hook the packet tables and the journal's constants, so C restates none."""

import json
from collections.abc import Iterator
from enum import Enum

from preddbg.pm4.enums import Compare, Event, PredicateOp
from preddbg.pm4.fields import ALL, Bits, Layout, Style
from preddbg.pm4.header import ONE_DWORD_NOP
from preddbg.pm4.layouts import LAYOUTS
from preddbg.pm4.opcodes import Op
from preddbg.record import journal

_ENUMS: dict[str, type[Enum]] = {
    "OP": Op,
    "EVENT": Event,
    "PREDICATE": PredicateOp,
    "COMPARE": Compare,
    "OPTION": journal.Option,
    "ENTRY": journal.Entry,
    "NOTE": journal.Note,
    "SPAN": journal.SpanKind,
}
_CONSTANTS = {
    "ONE_DWORD_NOP": ONE_DWORD_NOP,
    "JOURNAL_VERSION": journal.JOURNAL_VERSION,
    "FOLDER_VARIABLE": journal.FOLDER_VARIABLE,
    "OPTIONS_VARIABLE": journal.OPTIONS_VARIABLE,
    "LOCK_NAME": journal.LOCK_NAME,
    "WAIT_MS": journal.WAIT_MS,
    "MAX_TAKEN_BYTES": journal.MAX_TAKEN_BYTES,
}


def tables_header() -> str:
    members = {
        f"{prefix}_{name}": member.value
        for prefix, enum in _ENUMS.items()
        for name, member in enum.__members__.items()
    }
    lines = [f"#define {name} {json.dumps(value)}" for name, value in (_CONSTANTS | members).items()]
    for packet, layouts in LAYOUTS.items():
        fields = (bits for layout in layouts for bits in layout.fields if bits.style is not Style.REGISTER)
        for field in dict.fromkeys(bits.name for bits in fields):
            lines += _field_reader(packet, field, layouts)
    return "\n".join([*lines, ""])


def _field_reader(packet: str, field: str, layouts: tuple[Layout, ...]) -> Iterator[str]:
    """A function that reads the field from the longest form that fits, or gives 0 if that has none."""
    yield f"static inline uint64_t {packet}_{field}(const struct packet *packet) {{"
    for layout in sorted(layouts, key=lambda layout: -layout.size_dwords):
        yield f"    if (packet->size_dwords >= {layout.size_dwords}) {{"
        for bits in layout.fields:
            if bits.name == field:
                yield f"        if ({' && '.join(_conditions(packet, bits, layout)) or 'true'})"
                yield f"            return bits(packet, {bits.dword}, {bits.high}, {bits.low});"
        yield "        return 0;"
        yield "    }"
    yield "    return 0;"
    yield "}"


def _conditions(packet: str, bits: Bits, layout: Layout) -> Iterator[str]:
    if bits.on != ALL:
        yield f"packet->generation >= {bits.on[0]:d} && packet->generation <= {bits.on[1]:d}"
    if bits.when:
        name, values = bits.when
        selector = next(each for each in layout.fields if each.name == name)
        chosen = (value for value in range(selector.mask + 1) if value in values)
        yield f"({' || '.join(f'{packet}_{name}(packet) == {value}' for value in chosen)})"
