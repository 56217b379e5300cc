"""Dwords and fields of many packets at once, with no Python object for each packet."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from preddbg.pm4.chips import Generation
from preddbg.pm4.forms import Form, form_of
from preddbg.pm4.header import ONE_DWORD_NOP, size_dwords
from preddbg.pm4.opcodes import opcode_name
from preddbg.trace.steps import UNKNOWN_DWORD, Steps
from preddbg.trace.verdicts import DRAWN, SKIPPED, UNKNOWN

ABSENT = UNKNOWN_DWORD  # a value that is unknown, or that the packet does not have
NEVER = 1 << 40  # a step after every other

Column = NDArray[np.int64]
StepColumn = NDArray[np.integer]
Mask = NDArray[np.bool_]


class _Pool(NamedTuple):
    """All the memory that packets were fetched from, as one array, and where each segment lies in it."""

    dwords: NDArray[np.integer]
    first_steps: Column
    starts: Column
    sizes_dwords: Column


class Columns:
    """Reads a finished run in bulk. A method takes a column of steps, and gives one value for each."""

    def __init__(
        self, steps: Steps, generation: Generation, verdicts: NDArray[np.uint8], races: Mask
    ) -> None:
        """`verdicts` and `races` are those of the trace's decisions."""
        self._steps = steps
        self.generation = generation
        # For each decision, as its properties of these names.
        self.decision_may_run: Mask = np.isin(verdicts, (DRAWN, UNKNOWN)) | ((verdicts == SKIPPED) & races)
        self.decision_runs_for_certain: Mask = (verdicts == DRAWN) & ~races

    @cached_property
    def decision_indices(self) -> NDArray[np.uint32]:
        return np.frombuffer(self._steps.decision_indices, np.uint32)

    @cached_property
    def may_run(self) -> Mask:
        """For each step, whether its packet ran or may have."""
        return self.decision_may_run[self.decision_indices]

    @cached_property
    def certain(self) -> Mask:
        """For each step, whether its packet ran for certain."""
        return self.decision_runs_for_certain[self.decision_indices]

    @cached_property
    def has_predicate_bit(self) -> Mask:
        return np.asarray((self._steps.opcode_column >= 0) & (self._steps.header_column & 1 == 1))

    @cached_property
    def is_padding(self) -> Mask:
        """For each step, whether it is a one-dword filler."""
        headers = self._steps.header_column
        return np.asarray((headers >> 30 == 2) | (headers >> 8 == ONE_DWORD_NOP >> 8))

    @cached_property
    def is_type0(self) -> Mask:
        return np.asarray(self._steps.header_column >> 30 == 0)

    @cached_property
    def opcodes(self) -> dict[str, int]:
        """The opcodes that this generation has, by name."""
        named = ((opcode_name(opcode, self.generation), opcode) for opcode in range(256))
        return {name: opcode for name, opcode in named if name}

    def packets(self, *opcodes: int) -> Column:
        """Find the steps that have one of these opcodes."""
        return np.flatnonzero(_opcode_table(opcodes)[self._steps.opcode_column])

    def has_opcode(self, steps: StepColumn, opcodes: Iterable[int]) -> Mask:
        return _opcode_table(opcodes)[self._steps.opcode_column[steps]]

    def running(self, steps: Column) -> Column:
        """Keep the steps that ran or may have."""
        return steps[self.may_run[steps]]

    def sizes_dwords(self, steps: StepColumn) -> Column:
        """The length that the header of a type-0 or type-3 packet states."""
        return (self._steps.header_column[steps] >> 16 & 0x3FFF).astype(np.int64) + 2

    def dwords(self, steps: StepColumn, index: int | Column) -> Column:
        """One dword of each packet, where the header is dword 0."""
        pool = self._pool
        segments = np.searchsorted(pool.first_steps, steps, "right") - 1
        offsets = np.frombuffer(self._steps.offsets_dwords, np.uint32)[steps].astype(np.int64) + index
        present = (offsets < pool.sizes_dwords[segments]) & (index < self.sizes_dwords(steps))
        found = pool.dwords[np.where(present, pool.starts[segments] + offsets, 0)].astype(np.int64)
        found[~present] = ABSENT
        return found

    def field(self, steps: StepColumn, *names: str) -> Column:
        """A field of up to 63 bits, under any of these names. As in a Form, no selector is looked at."""
        found = np.full(len(steps), ABSENT, np.int64)
        for form, rows in self._by_form(steps):
            for name in names:
                if (field := form.fields.get(name)) and field.dwords:
                    dwords = {index: self.dwords(steps[rows], index) for index in field.dwords}
                    is_known = np.all([column != ABSENT for column in dwords.values()], axis=0)
                    found[rows] = np.where(is_known, field.read(dwords), ABSENT)
        return found

    def vertices(self, steps: StepColumn) -> Column:
        """The count of vertices or indices. An indirect draw has none."""
        return self.field(steps, "vertex_count", "index_count")

    def groups(self, steps: StepColumn) -> Column:
        """The count of thread groups. An indirect dispatch has none."""
        sides = np.array([self.field(steps, side) for side in "xyz"])
        product = np.clip(sides.astype(np.float64).prod(axis=0), 0, 2.0**62).astype(np.int64)
        return np.where((sides == ABSENT).any(axis=0), ABSENT, product)

    def _by_form(self, steps: StepColumn) -> Iterator[tuple[Form, Column]]:
        """Group steps by header, which decides the form. Yield each form with its positions in `steps`."""
        headers = self._steps.header_column[steps]
        order = np.argsort(headers, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(headers[order])) + 1) if len(steps) else ():
            opcode = int(self._steps.opcode_column[steps[rows[0]]])
            if opcode >= 0 and (name := opcode_name(opcode, self.generation)):
                yield form_of(name, self.generation, size_dwords(int(headers[rows[0]]))), rows

    @cached_property
    def _pool(self) -> _Pool:
        blocks = [np.zeros(1, np.uint32)]  # what an absent dword reads, before it is masked out
        block_starts: dict[int, int] = {}  # by the block's address in this process
        pooled_dwords = 1
        starts = []
        for segment in self._steps.segments:
            view = segment.dwords
            if not isinstance(view, memoryview):
                starts.append(0)  # none of the buffer is known
                continue
            dwords = np.asarray(view)
            block = np.frombuffer(memoryview(view.obj), dwords.dtype)
            if block.ctypes.data not in block_starts:
                block_starts[block.ctypes.data] = pooled_dwords
                pooled_dwords += len(block)
                blocks.append(block)
            offset_bytes = dwords.ctypes.data - block.ctypes.data
            starts.append(block_starts[block.ctypes.data] + offset_bytes // view.itemsize)
        return _Pool(
            dwords=np.concatenate(blocks),
            first_steps=np.array(self._steps.segment_starts, np.int64),
            starts=np.array(starts, np.int64),
            sizes_dwords=np.array([len(segment.dwords) for segment in self._steps.segments], np.int64),
        )


def distinct(values: Column) -> Column:
    """Sort, and drop repeats. On steps, which come nearly sorted, np.unique takes many times as long."""
    ordered = np.sort(values, kind="stable")
    return ordered[np.flatnonzero(np.diff(ordered, prepend=ordered[:1] - 1))]


def _opcode_table(opcodes: Iterable[int]) -> Mask:
    """Index it with opcodes, to tell which are among these."""
    table = np.zeros(257, np.bool_)  # the last entry is for -1, a step with no opcode
    table[list(opcodes)] = True
    return table
