"""Turn one packet's dwords into named fields. Short, unknown and partly missing packets decode too."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from preddbg.pm4.chips import Generation
from preddbg.pm4.fields import Bits, Layout, Style, Tail
from preddbg.pm4.header import is_predicated, opcode_of, packet_type, size_dwords
from preddbg.pm4.layouts import layout_for
from preddbg.pm4.opcodes import opcode_name
from preddbg.pm4.registers import event_name, register_at, register_name

UNKNOWN_TEXT = "unknown"

_NO_LAYOUT = Layout(1)


@dataclass(frozen=True, slots=True)
class Field:
    dword: int  # the index of its first dword, where the header is 0
    name: str
    value: int | None  # None if a dword that it needs is unknown or cut off
    text: str
    is_address: bool = False
    nested: bool = False  # a bit field of the register that is listed before it


@dataclass(frozen=True, slots=True)
class RegisterWrite:
    dword: int  # the index of the value
    address: int  # in bytes
    value: int | None
    mask: int = 0xFFFFFFFF  # the bits that change


@dataclass(frozen=True)
class Packet:
    name: str  # the opcode's, or else UNKNOWN_<hex opcode>, TYPE0, TYPE1, TYPE2, or UNKNOWN with no header
    opcode: int | None  # None unless it is a type-3 packet
    predicated: bool
    size_dwords: int  # as the header states it; `dwords` is shorter if the packet is cut off
    dwords: tuple[int | None, ...]
    generation: Generation
    layout: Layout
    values: dict[str, int | None]  # each field that this packet has, by name

    def get(self, name: str) -> int | None:
        """Return a field's value, or None if it is unknown or this packet lacks it.

        An address comes joined and cut to 48 bits, and a register as its byte address.
        """
        return self.values.get(name)

    @property
    def data(self) -> tuple[int | None, ...]:
        """The dwords after the fixed part: register values, written data or a NOP's payload."""
        return self.dwords[self.layout.size_dwords :]

    @cached_property
    def register_writes(self) -> tuple[RegisterWrite, ...]:
        """The writes whose register is known and whose value lies in the packet."""
        return tuple(write for write in _register_writes(self) if write.dword < len(self.dwords))

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        """Every field in dword order. A dword that no field covers is listed as it is."""
        fields = [*_header_fields(self)]
        covered = {0}
        for bits in self.bits():
            fields.append(_field(bits, self.values[bits.name], self.generation))
            covered.update(bits.dwords)
        for write in self.register_writes:
            fields.extend(_register_fields(write, self.generation))
            covered.add(write.dword)
        fields.extend(_plain_field(self, index) for index in range(len(self.dwords)) if index not in covered)
        return tuple(sorted(fields, key=lambda field: field.dword))

    def label(self, name: str) -> str:
        """Return the word for a field's value, such as "PFP", or else the text of its number."""
        value = self.get(name)
        if value is None:
            return UNKNOWN_TEXT
        bits = next(bits for bits in self.bits() if bits.name == name)
        return bits.labels.get(value) or _text(bits, value, self.generation)

    def bits(self) -> Iterator[Bits]:
        """Where each field that this packet has lies."""
        return (bits for bits in self.layout.fields if bits.applies(self.generation, self.values))


def decode(dwords: Sequence[int | None], generation: Generation, first_register: int | None = None) -> Packet:
    """Decode the packet that starts at `dwords[0]`, where None is an unknown dword. Never raises.

    `first_register` is the byte address to use for a SET_*_REG whose offset dword is unknown.
    """
    header = dwords[0] if len(dwords) else None
    if header is None:
        return Packet("UNKNOWN", None, False, 1, (None,), generation, _NO_LAYOUT, {})
    header = int(header)  # numpy's integers would overflow when two dwords are joined
    size = size_dwords(header)
    own = tuple(None if dword is None else int(dword) for dword in dwords[:size])
    opcode = opcode_of(header)
    if opcode is None:
        name = f"TYPE{packet_type(header)}"
    else:
        name = opcode_name(opcode, generation) or f"UNKNOWN_{opcode:02X}"
    layout = layout_for(name, generation, size) or _NO_LAYOUT
    values: dict[str, int | None] = {}
    for bits in layout.fields:
        if bits.applies(generation, values):
            values[bits.name] = _read(bits, own)
    if layout.tail is Tail.REGISTERS and values["register"] is None:
        values["register"] = first_register
    return Packet(name, opcode, is_predicated(header), size, own, generation, layout, values)


def _read(bits: Bits, dwords: Sequence[int | None]) -> int | None:
    joined = 0
    for index in reversed(bits.dwords):
        dword = dwords[index] if index < len(dwords) else None
        if dword is None:
            return None
        joined = joined << 32 | dword
    value = joined >> bits.low & bits.mask
    return bits.base + 4 * value if bits.style is Style.REGISTER else value


def _register_writes(packet: Packet) -> Iterator[RegisterWrite]:
    dwords, layout, register = packet.dwords, packet.layout, packet.get("register")
    start = layout.size_dwords
    if layout.tail in (Tail.PAIRS, Tail.PACKED_PAIRS):
        per_group = 1 if layout.tail is Tail.PAIRS else 2
        for index in range(start, len(dwords), per_group + 1):
            if (offsets := dwords[index]) is not None:
                for place, value in enumerate(dwords[index + 1 : index + 1 + per_group]):
                    address = layout.base + 4 * (offsets >> 16 * place & 0xFFFF)
                    yield RegisterWrite(index + 1 + place, address, value)
    elif register is not None and layout.tail in (Tail.REGISTERS, Tail.DATA):
        step = 0 if packet.get("no_increment") else 4
        for place, value in enumerate(packet.data):
            yield RegisterWrite(start + place, register + step * place, value)
    elif register is not None and packet.name == "CONTEXT_REG_RMW":
        mask = packet.get("mask")
        yield (
            RegisterWrite(3, register, None)
            if mask is None
            else RegisterWrite(3, register, packet.get("value"), mask)
        )


def _header_fields(packet: Packet) -> Iterator[Field]:
    header = packet.dwords[0]
    if header is None:
        yield Field(0, "header", None, UNKNOWN_TEXT)
    elif packet.opcode is None:
        yield Field(0, "type", packet_type(header), str(packet_type(header)))
    else:
        compute = header >> 1 & 1
        yield Field(0, "opcode", packet.opcode, f"{packet.opcode:#04x}")
        yield Field(0, "predicate", header & 1, "1 (obeys)" if packet.predicated else "0 (always runs)")
        yield Field(0, "shader_type", compute, "compute" if compute else "graphics")


def _field(bits: Bits, value: int | None, generation: Generation) -> Field:
    text = UNKNOWN_TEXT if value is None else _text(bits, value, generation)
    return Field(bits.dword, bits.name, value, text, is_address=bits.style is Style.ADDRESS)


def _text(bits: Bits, value: int, generation: Generation) -> str:
    match bits.style:
        case Style.REGISTER:
            return register_name(value, generation)
        case Style.EVENT:
            return event_name(value, generation)
        case Style.HEX | Style.ADDRESS:
            return f"{value:#x}"
        case Style.DECIMAL:
            return f"{value} ({bits.labels[value]})" if value in bits.labels else str(value)


def _register_fields(write: RegisterWrite, generation: Generation) -> Iterator[Field]:
    yield Field(write.dword, register_name(write.address, generation), write.value, _dword_text(write.value))
    register = register_at(write.address, generation)
    if register and write.value is not None:
        for part in register.fields:
            if part.extract(write.mask):
                yield Field(
                    write.dword, part.name, part.extract(write.value), part.text(write.value), nested=True
                )


def _plain_field(packet: Packet, index: int) -> Field:
    place = index - packet.layout.size_dwords
    is_data = place >= 0 and packet.layout.tail in (Tail.DATA, Tail.REGISTERS)
    value = packet.dwords[index]
    return Field(index, f"data[{place}]" if is_data else f"dword {index}", value, _dword_text(value))


def _dword_text(value: int | None) -> str:
    return UNKNOWN_TEXT if value is None else f"{value:#010x}"
