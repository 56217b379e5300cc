"""Dwords and fields of many packets at once, with no Python object per packet. -1 is unknown or absent."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from preddbg.pm4.layouts import LAYOUTS
from preddbg.pm4.opcodes import opcode_name
from preddbg.trace.caches import run_cache
from preddbg.trace.trace import Trace

ABSENT = -1

Steps = NDArray[np.intp]
Values = NDArray[np.int64]


@run_cache(2)
def columns_of(trace: Trace) -> "Columns":
    return Columns(trace)


def opcodes_named(trace: Trace) -> dict[str, int]:
    named = ((opcode_name(opcode, trace.chip.generation), opcode) for opcode in range(256))
    return {name: opcode for name, opcode in named if name}


def opcode_table(opcodes: Iterable[int]) -> NDArray[np.bool_]:
    """Index it with opcodes, to tell which are among these."""
    table = np.zeros(257, np.bool_)  # the last entry is for -1, a step with no opcode
    table[list(opcodes)] = True
    return table


def has_opcode(trace: Trace, opcodes: Iterable[int]) -> NDArray[np.bool_]:
    return opcode_table(opcodes)[trace.steps.opcode_column]


class Columns:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        placed: dict[int, int] = {}  # where each block of memory that packets were fetched from is pooled
        blocks, starts, size = [np.zeros(1, np.uint32)], [], 1
        for segment in trace.steps.segments:
            view = segment.dwords
            if not isinstance(view, memoryview):
                starts.append(0)  # none of the buffer is known
                continue
            dwords = np.asarray(view)
            block = np.frombuffer(memoryview(view.obj), dwords.dtype)
            if block.ctypes.data not in placed:
                placed[block.ctypes.data] = size
                size += len(block)
                blocks.append(block)
            starts.append(
                placed[block.ctypes.data] + (dwords.ctypes.data - block.ctypes.data) // view.itemsize
            )
        self._pool = np.concatenate(blocks)
        self._starts = np.array(starts, np.int64)
        self._lengths = np.array([len(segment.dwords) for segment in trace.steps.segments], np.int64)
        self._first_steps = np.array(trace.steps.segment_starts, np.int64)

    def sizes(self, steps: Steps) -> Values:
        """The length in dwords that the headers of type-0 and type-3 packets state."""
        return (self._trace.steps.header_column[steps] >> 16 & 0x3FFF).astype(np.int64) + 2

    def dwords(self, steps: Steps, index: int | Values) -> Values:
        """One dword of each packet, where the header is 0."""
        segments = np.searchsorted(self._first_steps, steps, "right") - 1
        offsets = np.frombuffer(self._trace.steps.offsets_dwords, np.uint32)[steps].astype(np.int64) + index
        present = (offsets < self._lengths[segments]) & (index < self.sizes(steps))
        found = self._pool[np.where(present, self._starts[segments] + offsets, 0)].astype(np.int64)
        found[~present] = ABSENT
        return found

    def field(self, steps: Steps, *names: str) -> Values:
        """A one-dword field of packets that have a single form, under any of these names."""
        found, opcodes = np.full(len(steps), ABSENT, np.int64), self._trace.steps.opcode_column[steps]
        for packet, opcode in opcodes_named(self._trace).items():
            for bits in (bits for layout in LAYOUTS.get(packet, ()) for bits in layout.fields):
                if bits.name in names and (chosen := opcodes == opcode).any():
                    dwords = self.dwords(steps[chosen], bits.dword)
                    found[chosen] = np.where(dwords < 0, ABSENT, dwords >> bits.low & bits.mask)
        return found

    def vertices(self) -> Values:
        """For each piece of work, its count of vertices or indices. An indirect draw has none."""
        return self.field(self._trace.work.step_column.astype(np.intp), "vertex_count", "index_count")

    def groups(self) -> Values:
        """For each piece of work, its count of thread groups."""
        steps = self._trace.work.step_column.astype(np.intp)
        sides = np.array([self.field(steps, side) for side in "xyz"])
        product = np.clip(sides.astype(np.float64).prod(axis=0), 0, 2.0**62).astype(np.int64)
        return np.where((sides < 0).any(axis=0), ABSENT, product)
