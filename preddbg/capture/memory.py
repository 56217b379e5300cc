"""Captured memory: runs of dwords at an address, any of which can be unknown."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

ADDRESS_MASK = (1 << 48) - 1

# A buffer whose GPU address is not known (a ring, a paste) is laid out from here up, below twice
# this value. No packet can name such an address, and none is shown to the user.
UNPLACED = 1 << 48
INSERTED = UNPLACED + (1 << 47)  # and from here, the packets that a what-if inserts


def is_placed(address: int) -> bool:
    return address < UNPLACED


class Moment(StrEnum):
    BEFORE = "before"  # the contents when its submit starts
    AFTER = "after"  # dumped after the whole run: the value of each byte's last write
    AFTER_SUBMIT = "after_submit"  # the same for the submit that lists it: dumped when that had finished


@dataclass(frozen=True, slots=True)
class Region:
    address: int  # a multiple of 4
    data: bytes  # little-endian, a whole number of dwords
    vmid: int | None = None  # None: seen from every address space
    moment: Moment = Moment.BEFORE
    unknown: tuple[tuple[int, int], ...] = ()  # sorted, disjoint (first, past the last) dword indices
    lines: bytes = b""  # a little-endian uint32 per dword: its line in the source text, 0 for none
    declared: bool = False  # stated by the user, as in a script, and not read from a machine
    note: str = ""  # on the first region of an attached file: a sentence that says how it was read

    @property
    def size_dwords(self) -> int:
        return len(self.data) // 4

    @property
    def end(self) -> int:
        return self.address + len(self.data)


def region_of(address: int, dwords: Sequence[int | None]) -> Region:
    """Starting contents. A dword that is None or negative is unknown."""
    values = [-1 if each is None else each for each in dwords]
    unknown = tuple((at, at + 1) for at, value in enumerate(values) if value < 0)
    data = struct.pack(f"<{len(values)}I", *(max(value, 0) for value in values))
    return Region(address, data, unknown=unknown)
