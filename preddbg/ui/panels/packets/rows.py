"""Which steps the packet list shows as rows, with runs of padding and state packets folded into one."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from preddbg.pm4.opcodes import opcode_name
from preddbg.trace.trace import Trace

_SHORTEST_FOLD = 3
_STATE_NAME = re.compile(
    r"(SET|LOAD)_\w*REG\w*|CONTEXT_(REG_RMW|CONTROL)|INDEX_(TYPE|BASE|BUFFER_SIZE)|NUM_INSTANCES|SET_BASE"
)
_OTHER, STATE, PADDING = range(3)

Steps = NDArray[np.intp]


@dataclass(frozen=True, slots=True)
class Run:
    """Steps that can be folded together."""

    start: int
    size: int
    kind: int


def fold_kinds(trace: Trace) -> NDArray[np.uint8]:
    """Tell for each step whether it is padding, plain state, or something that is always shown."""
    names = (opcode_name(opcode, trace.chip.generation) or "" for opcode in range(256))
    # The last entry is for opcode -1, which is every step that is not a type-3 packet.
    by_opcode = np.array([*(bool(_STATE_NAME.fullmatch(name)) for name in names), _OTHER], np.uint8)
    kinds = by_opcode[trace.steps.opcode_column]
    kinds[trace.columns.is_type0] = STATE
    kinds[trace.columns.is_padding] = PADDING
    kinds[[control.step for control in trace.count_controls[1:]]] = _OTHER
    kinds[trace.work.step_column] = _OTHER
    return kinds


class Rows:
    """`steps` holds the first step of each row."""

    def __init__(self, steps: Steps, runs: tuple[Steps, Steps, NDArray[np.uint8]] | None = None) -> None:
        self.steps = steps
        self._starts, self._ends, self._kinds = runs or (steps[:0], steps[:0], np.zeros(0, np.uint8))

    def __len__(self) -> int:
        return len(self.steps)

    def row_before(self, step: int) -> int:
        """The last row that starts at or before this step, or -1."""
        return int(np.searchsorted(self.steps, np.intp(step), "right")) - 1

    def row_of(self, step: int) -> int | None:
        """The row that holds this step, or None if the filter leaves it out."""
        row = self.row_before(step)
        return row if row >= 0 and (self.steps[row] == step or self.fold(row)) else None

    def run_at(self, step: int) -> Run | None:
        """The run that holds this step, folded or not."""
        index = int(np.searchsorted(self._starts, np.intp(step), "right")) - 1
        if index < 0 or step >= self._ends[index]:
            return None
        start = int(self._starts[index])
        return Run(start, int(self._ends[index]) - start, int(self._kinds[index]))

    def fold(self, row: int) -> Run | None:
        """The run that this row stands for, if it is folded."""
        step = int(self.steps[row])
        run = self.run_at(step)
        is_open = row + 1 < len(self.steps) and self.steps[row + 1] == step + 1
        return run if run and run.start == step and not is_open else None


def folded_rows(
    trace: Trace, kinds: NDArray[np.uint8], pinned: Collection[int], opened: Collection[int]
) -> Rows:
    """Fold each run that holds no `opened` step. A run ends at a pinned step, or its buffer or verdict."""
    kinds = kinds.copy()
    kinds[list(pinned)] = _OTHER
    count, fates = len(kinds), np.frombuffer(trace.steps.decision_indices, np.uint32)
    is_first = np.ones(count + 1, np.bool_)
    is_first[1:count] = (kinds[1:] != kinds[:-1]) | (kinds[1:] == _OTHER) | (fates[1:] != fates[:-1])
    is_first[trace.steps.segment_starts] = True
    edges = np.flatnonzero(is_first)
    sizes = np.diff(edges)
    is_long = sizes >= _SHORTEST_FOLD
    starts, ends = edges[:-1][is_long], edges[1:][is_long]
    shown = is_first[:count] | np.repeat(~is_long, sizes)
    runs = (starts, ends, kinds[starts])
    for run in filter(None, map(Rows(edges[:0], runs).run_at, opened)):
        shown[run.start : run.start + run.size] = True
    return Rows(np.flatnonzero(shown), runs)
