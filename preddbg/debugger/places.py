"""Cursors, which number the steps of one run, and places, which outlast it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from preddbg.capture.model import Level
from preddbg.capture.place import Place
from preddbg.trace.trace import Trace

_NO_CALLER = -1


class Cursor(NamedTuple):
    step: int
    element: int = 0  # of a multi-draw


def work_at(trace: Trace, cursor: Cursor) -> int | None:
    """The index of the work at a cursor."""
    work = trace.work.at(cursor.step)
    return work[cursor.element] if cursor.element < len(work) else None


def cursor_of(trace: Trace, index: int) -> Cursor:
    return Cursor(trace.work.steps[index], trace.work.elements[index])


def clamped(trace: Trace, cursor: Cursor) -> Cursor:
    step = max(min(cursor.step, len(trace.steps) - 1), 0)
    return Cursor(step, max(min(cursor.element, len(trace.work.at(step)) - 1), 0))


class Places:
    """Turns cursors into places and back, for one trace."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._found: dict[Place, Cursor | None] = {}

    def place(self, cursor: Cursor) -> Place:
        steps = self._trace.steps
        submit, address = steps.visit(cursor.step).submit, steps.address(cursor.step)
        runs = steps.all_at(submit, address)
        callers = self._callers(runs)
        position = int(np.searchsorted(runs, cursor.step))
        caller = int(callers[position])
        run = int(np.count_nonzero(callers[:position] == caller))
        place = Place(submit, address, None if caller == _NO_CALLER else caller, run, cursor.element)
        self._found[place] = cursor
        return place

    def cursor(self, place: Place) -> Cursor | None:
        """Where a place is in this run, or None if the run does not get there."""
        if place not in self._found:
            self._found[place] = self._find(place)
        return self._found[place]

    def _find(self, place: Place) -> Cursor | None:
        runs = self._trace.steps.all_at(place.submit, place.address)
        callers = self._callers(runs)
        same = runs[callers == (_NO_CALLER if place.caller is None else place.caller)]
        # A script's command list changes level when it starts or stops using SetPredicationBuffer.
        changed_level = (
            self._trace.capture.is_script and ((callers == _NO_CALLER) != (place.caller is None)).all()
        )
        runs = runs if changed_level else same
        if place.run >= len(runs):
            return None
        cursor = Cursor(int(runs[place.run]), place.element)
        return cursor if clamped(self._trace, cursor) == cursor else None

    def _callers(self, runs: NDArray[np.intp]) -> NDArray[np.int64]:
        steps = self._trace.steps
        callers = np.full(len(runs), _NO_CALLER, np.int64)
        nested = steps.level_column[runs] == Level.IB2
        if nested.any():
            calls = self._above_ib2[np.searchsorted(self._above_ib2, runs[nested]) - 1]
            callers[nested] = steps.address_column[calls]
        return callers

    @cached_property
    def _above_ib2(self) -> NDArray[np.intp]:
        return np.flatnonzero(self._trace.steps.level_column < Level.IB2)
