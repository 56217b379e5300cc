"""Walk dwords by their headers alone, to see whether and where they are PM4."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from preddbg.pm4.chips import Generation
from preddbg.pm4.forms import form_of
from preddbg.pm4.header import MAX_PACKET_DWORDS, TYPE2_FILLER, size_dwords
from preddbg.pm4.opcodes import Op

_OPCODES = frozenset(Op)
_CALL_OPS = (
    Op.INDIRECT_BUFFER,
    Op.INDIRECT_BUFFER_CONST,
    Op.INDIRECT_BUFFER_GFX6,
    Op.INDIRECT_BUFFER_CONST_GFX6,
)
_CALL_HEADERS = frozenset(0xC00200 | op for op in _CALL_OPS)  # without the low byte
_CALL = form_of("INDIRECT_BUFFER", Generation.GFX7, 4)  # these fields are alike on every generation
_SHORT_DWORDS = 256  # nearly all packets are shorter, and nearly all chance headers are longer
_ENOUGH_PACKETS = 3


@dataclass(frozen=True, slots=True)
class IbCall:
    index: int  # of the packet's header
    address: int
    size_dwords: int
    is_chain: bool
    vmid: int


def dwords_of(data: bytes) -> Sequence[int]:
    return memoryview(data)[: len(data) & ~3].cast("I")


def byte_swapped(data: bytes, width_bytes: int = 4) -> bytes:
    return np.frombuffer(data, f"u{width_bytes}", len(data) // width_bytes).byteswap().tobytes()


def is_type3(header: int) -> bool:
    """Tell a type-3 header whose reserved bits are clear."""
    return header & 0xC00000F8 == 0xC0000000


def is_known_header(header: int) -> bool:
    return is_type3(header) and header >> 8 & 0xFF in _OPCODES


def _is_short_type0(header: int) -> bool:
    return 0 < header < 0x00400000


def packets(words: Sequence[int], start: int, end: int) -> Iterator[int]:
    """Give the index of each type-2 and type-3 header, and step over whatever else lies between."""
    while start < end:
        header = words[start]
        if is_type3(header) or header == TYPE2_FILLER:
            yield start
            start += size_dwords(header)
        else:
            start += 1


def walks(words: Sequence[int], start: int, end: int) -> bool:
    """Tell whether packets start here. A stream that goes wrong later, or is cut short, still counts."""
    index, known = start, 0
    for _ in range(_SHORT_DWORDS):
        if index >= end or known == _ENOUGH_PACKETS:
            break
        header = words[index]
        if not (is_type3(header) or header == TYPE2_FILLER or _is_short_type0(header)):
            break
        known += is_known_header(header)
        index += size_dwords(header)
    return known == _ENOUGH_PACKETS or (known > 0 and index == end)


def first_packet(words: Sequence[int], start: int = 0, end: int | None = None) -> int | None:
    """Find the first whole packet of dwords that may begin inside one."""
    end = len(words) if end is None else end
    if start >= end:
        return None
    if is_known_header(words[start]) and size_dwords(words[start]) < _SHORT_DWORDS:
        return start
    for index in range(start, min(end, start + MAX_PACKET_DWORDS)):
        header = words[index]
        # A body dword often looks like a filler or a type-0 header, so those count only at the start.
        candidate = is_known_header(header) or index == start
        if candidate and walks(words, index, end) and _is_convincing(words, start, index, end):
            return index
    return None


def _is_convincing(words: Sequence[int], start: int, index: int, end: int) -> bool:
    if index == start:
        # The tail of a cut packet can walk as a type-0 packet that swallows real ones.
        header = words[index]
        body = words[index + 1 : min(end, index + size_dwords(header))]
        return not _is_short_type0(header) or not any(map(is_known_header, body))
    return size_dwords(words[index]) < _SHORT_DWORDS or words[index] >> 8 & 0xFF == Op.NOP


def call_at(words: Sequence[int], index: int) -> IbCall | None:
    """Decode the packet at `index` if it calls or chains to an IB."""
    if words[index] >> 8 not in _CALL_HEADERS or index + 4 > len(words):
        return None
    packet = words[index : index + 4]
    return IbCall(
        index,
        address=_CALL.address.read(packet) & ~3,
        size_dwords=_CALL.size_dwords.read(packet),
        is_chain=bool(_CALL.chain.read(packet)),
        vmid=_CALL.vmid.read(packet),
    )


def calls(words: Sequence[int]) -> Iterator[IbCall]:
    """Find what looks like an IB call without walking. Data can look like one, so match the address."""
    for start in range(0, len(words), 1 << 20):
        headers = np.asarray(words[start : start + (1 << 20)]) >> 8
        for index in np.flatnonzero((headers >= min(_CALL_HEADERS)) & (headers <= max(_CALL_HEADERS))):
            if call := call_at(words, start + int(index)):
                yield call
