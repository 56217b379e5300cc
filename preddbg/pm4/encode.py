"""Build a packet from the field names that the decoder gives."""

from collections.abc import Mapping, Sequence

from preddbg.pm4.chips import Generation
from preddbg.pm4.decode import Packet
from preddbg.pm4.enums import STREAMOUT_EVENTS, Event
from preddbg.pm4.fields import Bits, Layout
from preddbg.pm4.header import make_header
from preddbg.pm4.layouts import LAYOUTS
from preddbg.pm4.opcodes import DISPATCH_OPS, Op, opcode_name

_EVENTS_BY_INDEX = {
    1: (Event.ZPASS_DONE, Event.PIXEL_PIPE_STAT_CONTROL, Event.PIXEL_PIPE_STAT_DUMP),
    2: (Event.SAMPLE_PIPELINESTAT,),
    3: STREAMOUT_EVENTS,
    4: (Event.CS_PARTIAL_FLUSH, Event.VS_PARTIAL_FLUSH, Event.PS_PARTIAL_FLUSH),
    5: (Event.CACHE_FLUSH_AND_INV_TS_EVENT, Event.BOTTOM_OF_PIPE_TS),
    6: (Event.CS_DONE, Event.PS_DONE),
}
_EVENT_INDEX = {int(event): index for index, events in _EVENTS_BY_INDEX.items() for event in events}
HEADER_FIELDS = (Bits("opcode", 0, 15, 8), Bits("predicate", 0, 0, 0), Bits("shader_type", 0, 1, 1))


def encode(
    op: Op, generation: Generation, /, *, predicated: bool = False, data: Sequence[int] = (), **fields: int
) -> tuple[int, ...]:
    """Encode a packet in the generation's shortest form that has all these fields.

    A field that is left out is 0, but for an event's `index` and a draw's or dispatch's initiator, which
    get their usual values. Registers are byte addresses. `data` is what follows the fixed part, or the
    whole body of a packet with no layout. A field that is not there or does not fit raises ValueError.
    """
    name = opcode_name(op, generation) or op.name
    if "event" in fields:
        fields.setdefault("index", _EVENT_INDEX.get(fields["event"], 0))
    for layout in LAYOUTS.get(name, (Layout(1),)):
        values = _values(layout, generation, fields)
        if layout.used_on(generation) and fields.keys() <= values.keys():
            break
    else:
        raise ValueError(f"no form of {name} on {generation.label} has the fields {fields}")
    joined = 0
    for bits in layout.fields:
        if bits.applies(generation, values):
            joined |= bits.raw(values[bits.name]) << 32 * bits.dword + bits.low
    if any(dword >> 32 for dword in data):
        raise ValueError(f"the data of {name} must be 32-bit words")
    header = make_header(
        op, layout.size_dwords + len(data), predicated=predicated, compute=op in DISPATCH_OPS
    )
    return header, *(joined >> 32 * index & 0xFFFFFFFF for index in range(1, layout.size_dwords)), *data


def with_field(packet: Packet, name: str, value: int) -> list[int | None]:
    """A packet's dwords with one field changed. Raise ValueError if it has no such field that fits."""
    fields = [*(HEADER_FIELDS if packet.opcode is not None else ()), *packet.bits()]
    bits = next((each for each in fields if each.name == name), None)
    if bits is None:
        raise ValueError(
            f"{packet.name} has no field {name}. It has {', '.join(each.name for each in fields)}"
        )
    dwords = list(packet.dwords)
    old = dwords[bits.dword : bits.dwords.stop]
    if len(old) < len(bits.dwords) or None in old:
        raise ValueError(f"{name} lies in a dword that is not known, so give the whole dword")
    joined = sum((dword or 0) << 32 * index for index, dword in enumerate(old))
    joined = joined & ~(bits.mask << bits.low) | bits.raw(value) << bits.low
    dwords[bits.dword : bits.dwords.stop] = [joined >> 32 * index & 0xFFFFFFFF for index in range(len(old))]
    return dwords


def _values(layout: Layout, generation: Generation, given: Mapping[str, int]) -> dict[str, int]:
    values: dict[str, int] = {}
    for bits in layout.fields:
        if bits.applies(generation, values):
            values[bits.name] = int(given.get(bits.name, bits.base + bits.default))
    return values
