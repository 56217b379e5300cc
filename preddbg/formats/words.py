"""Dwords collected from text, each with the line that it stands on."""

from array import array
from dataclasses import dataclass, field

import numpy as np

from preddbg.capture.clues import ClueKind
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
    omissions: list[int] = field(default_factory=list)  # where whole packets begin that umr cannot print
    clues: list[tuple[int, ClueKind]] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.values)

    def append(self, value: int, line: int) -> None:
        self.values.append(value)
        self.lines.append(line)

    def put(self, index: int, value: int, line: int) -> None:
        self.values[index] = value
        self.lines[index] = line

    def differs(self, index: int, value: int) -> bool:
        """Tell whether another value is known at this index."""
        return index < len(self) and bool(self.lines[index]) and self.values[index] != value

    def drop_start(self, size_dwords: int) -> None:
        """Cut unknown dwords off the start."""
        del self.values[:size_dwords], self.lines[:size_dwords]
        self.address = None if self.address is None else self.address + 4 * size_dwords
        self.registers = {at - size_dwords: register for at, register in self.registers.items()}
        self.omissions = [at - size_dwords for at in self.omissions]

    def forget_from(self, index: int) -> None:
        """Make the rest unknown."""
        size_dwords = len(self)
        self.resize(index)
        self.resize(size_dwords)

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
