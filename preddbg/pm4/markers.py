"""The debug markers that drivers put in NOP packets."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import takewhile

from preddbg.plain_text import printable

MAX_TEXT_BYTES = 1024

_PAL_SIGNATURE = 0x1337F77D
_PAL_STRING = 7
MESA_TRACE_POINT = 0xCAFE
_PS4_FLIPS = range(0x68750776, 0x68750782)


class MarkerKind(StrEnum):
    PUSH = "push"
    POP = "pop"
    SET = "set"
    COMMENT = "comment"  # PAL's string
    BINARY = "binary"  # any other payload of PAL's
    TRACE_POINT = "trace point"
    FLIP = "flip"


# As the shadPS4 emulator reads them. 0x6875000E is a push with a colour after its text.
_PS4_WITH_TEXT = {0x68750001: MarkerKind.PUSH, 0x6875000E: MarkerKind.PUSH, 0x68750003: MarkerKind.SET}
_PS4_POP = 0x68750002


@dataclass(frozen=True, slots=True)
class Marker:
    kind: MarkerKind
    text: str = ""  # on one line, with no control codes
    trace_id: int | None = None


def read_marker(payload: Sequence[int | None]) -> Marker | None:
    """Read the dwords after a NOP's header. Return None if they are no marker."""
    first = payload[0] if len(payload) else None
    if first is None:
        return None
    if first == _PAL_SIGNATURE and len(payload) >= 3:
        is_string = payload[2] == _PAL_STRING
        return Marker(MarkerKind.COMMENT, _text(payload[3:])) if is_string else Marker(MarkerKind.BINARY)
    if first >> 16 == MESA_TRACE_POINT and len(payload) == 1:
        return Marker(MarkerKind.TRACE_POINT, trace_id=first & 0xFFFF)
    if first in _PS4_WITH_TEXT:
        return Marker(_PS4_WITH_TEXT[first], _text(payload[1:]))
    if first == _PS4_POP:
        return Marker(MarkerKind.POP)
    return Marker(MarkerKind.FLIP) if first in _PS4_FLIPS else None


def _text(dwords: Sequence[int | None]) -> str:
    known = list(takewhile(lambda dword: dword is not None, dwords[: MAX_TEXT_BYTES // 4]))
    text = struct.pack(f"<{len(known)}I", *known).partition(b"\0")[0].decode(errors="replace")
    return printable(text).strip()
