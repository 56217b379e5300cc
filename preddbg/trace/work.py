"""The draws and dispatches in run order, as columns. Users number them from 1; indices start at 0."""

from array import array
from bisect import bisect_left, bisect_right
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from preddbg.capture.inputs import DrawInput
from preddbg.capture.source import WorkKind

KINDS = tuple(WorkKind)


class WorkList:
    """One entry in each column for each piece of work."""

    def __init__(self) -> None:
        self.steps = array("I")
        self.elements = array("I")
        self.kind_indices = bytearray()  # into KINDS
        self.decision_indices = array("I")
        self.inputs: list[DrawInput | None] = []  # with the edits laid over them
        self.edited: set[int] = set()  # work whose counts or writes are what-ifs

    def __len__(self) -> int:
        return len(self.steps)

    def kind(self, index: int) -> WorkKind:
        return KINDS[self.kind_indices[index]]

    def at(self, step: int) -> range:
        """The indices of the work that one packet does."""
        return range(bisect_left(self.steps, step), bisect_right(self.steps, step))

    @cached_property
    def step_column(self) -> NDArray[np.uint32]:
        return np.frombuffer(self.steps, np.uint32)

    @cached_property
    def kind_column(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.kind_indices, np.uint8)
