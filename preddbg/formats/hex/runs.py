"""What any hex text becomes: runs of bytes, with the line of each."""

from array import array
from dataclasses import dataclass, field, replace

import numpy as np

from preddbg.capture.memory import Region
from preddbg.formats.walk import byte_swapped
from preddbg.formats.words import Words


@dataclass(slots=True)
class Run:
    """Bytes with no gap among them. Line 0 marks bytes that the text shows as unreadable."""

    address: int | None = None  # as printed: an offset in a file, a CPU address or a GPU address
    data: bytearray = field(default_factory=bytearray)
    lines: "array[int]" = field(default_factory=lambda: array("I"))  # one for each call of `add`
    sizes_bytes: "array[int]" = field(default_factory=lambda: array("I"))

    def add(self, data: bytes, line: int) -> None:
        self.data += data
        self.lines.append(line)
        self.sizes_bytes.append(len(data))

    def swapped(self, width_bytes: int) -> "Run":
        data = byte_swapped(bytes(self.data), width_bytes)
        return replace(self, data=bytearray(data) + self.data[len(data) :])

    def region(self, address: int = 0) -> Region:
        """Give the whole dwords, taking the first byte to lie at `address`."""
        skip = -address % 4
        size_dwords = max(len(self.data) - skip, 0) // 4
        ends = np.cumsum(self.sizes_bytes, dtype=np.int64) - skip
        started_dwords = np.ediff1d(np.clip((np.append(0, ends) + 3) // 4, 0, size_dwords))
        lines = np.repeat(np.asarray(self.lines), started_dwords)
        for index in np.flatnonzero(np.asarray(self.lines) == 0):
            lines[max(ends[index] - self.sizes_bytes[index], 0) // 4 : max(ends[index] + 3, 0) // 4] = 0
        values = self.data[skip : skip + 4 * size_dwords]
        return Words(values=array("I", values), lines=array("I", lines.tobytes())).region(address + skip)


@dataclass(frozen=True, slots=True)
class HexText:
    runs: list[Run]
    form: str  # for people: "a C array"
    doubtful_width_bytes: int = 0  # of groups that may be numbers, as read here, or bytes in memory order
    ignored_lines: int = 0
    has_memory_addresses: bool = False  # and not offsets in a file
