"""The first dword of a packet."""

from preddbg.pm4.opcodes import Op

ONE_DWORD_NOP = 0xFFFF1000
TYPE2_FILLER = 0x80000000
MAX_PACKET_DWORDS = 0x3FFF + 2


def packet_type(header: int) -> int:
    return header >> 30


def opcode_of(header: int) -> int | None:
    """Return the opcode of a type-3 packet, and None for the other types."""
    return header >> 8 & 0xFF if header >> 30 == 3 else None


def size_dwords(header: int) -> int:
    """Return a packet's length with its header. Type 1 is undefined and counts as one dword."""
    # The low byte of a one-dword NOP holds flags, as in any type-3 header.
    if header >> 30 in (1, 2) or header & ~0xFF == ONE_DWORD_NOP:
        return 1
    return (header >> 16 & 0x3FFF) + 2


def is_predicated(header: int) -> bool:
    return header >> 30 == 3 and bool(header & 1)


def is_padding(header: int) -> bool:
    """Tell whether this is a one-dword filler. A longer NOP may carry a marker."""
    return header >> 30 == 2 or header & ~0xFF == ONE_DWORD_NOP


def make_header(opcode: int, size_dwords: int, *, predicated: bool = False, compute: bool = False) -> int:
    """Build the header of a type-3 packet that is `size_dwords` long, header included."""
    shortest, longest = (1, MAX_PACKET_DWORDS - 1) if opcode == Op.NOP else (2, MAX_PACKET_DWORDS)
    if not shortest <= size_dwords <= longest:
        raise ValueError(f"a packet with opcode {opcode:#x} cannot be {size_dwords} dwords long")
    return 3 << 30 | (size_dwords - 2 & 0x3FFF) << 16 | opcode << 8 | compute << 1 | predicated
