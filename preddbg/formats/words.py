"""Dwords collected from text, each with the line that it stands on."""

from array import array
from dataclasses import dataclass, field

import numpy as np

from preddbg.capture.memory import Region
from preddbg.capture.source import LabelKind


@dataclass(slots=True, eq=False)
class Words:
    """A dword that stands on no line is unknown. Marks are keyed by the index of a packet's header."""

    address: int | None = None
    vmid: int | None = None
    values: "array[int]" = field(default_factory=lambda: array("I"))
    lines: "array[int]" = field(default_factory=lambda: array("I"))
    labels: list[tuple[int, LabelKind, str]] = field(default_factory=list)
    registers: dict[int, int] = field(default_factory=dict)  # where a SET_*_REG's offset is unknown
    stop: int | None = None  # the last packet that the GPU reached

    def __len__(self) -> int:
        return len(self.values)

    def append(self, value: int, line: int) -> None:
        self.values.append(value)
        self.lines.append(line)

    def put(self, index: int, value: int, line: int) -> None:
        self.values[index] = value
        self.lines[index] = line

    def resize(self, size_dwords: int) -> None:
        """Cut the end off, or add unknown dwords."""
        for column in (self.values, self.lines):
            del column[size_dwords:]
            column.frombytes(bytes(4 * (size_dwords - len(column))))

    def region(self, address: int) -> Region:
        lines = np.asarray(self.lines, "<u4")
        edges = np.flatnonzero(np.diff(lines == 0, prepend=False, append=False)).tolist()
        return Region(
            address,
            np.asarray(self.values, "<u4").tobytes(),
            self.vmid,
            unknown=tuple(zip(edges[::2], edges[1::2], strict=True)),
            lines=lines.tobytes(),
        )
