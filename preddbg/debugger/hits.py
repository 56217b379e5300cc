"""Every place in a run at which a breakpoint is hit, as sorted keys that hold a step and an element."""

import numpy as np
from numpy.typing import NDArray

from preddbg.analysis.writes import write_steps
from preddbg.capture.saved import Breakpoint, Trigger
from preddbg.debugger.lookup import steps_on_line
from preddbg.debugger.places import Cursor
from preddbg.debugger.state import State
from preddbg.errors import PreddbgError
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import SKIPPED

Keys = NDArray[np.int64]

_STEP_SHIFT = 32


def key_of(cursor: Cursor) -> int:
    return cursor.step << _STEP_SHIFT | cursor.element


def cursor_at(key: int) -> Cursor:
    return Cursor(*divmod(key, 1 << _STEP_SHIFT))


def find_hits(state: State, point: Breakpoint) -> Keys:
    """The hits that meet the condition, whatever the hit count."""
    return _triggered(state, point)


def _triggered(state: State, point: Breakpoint) -> Keys:
    trace = state.trace
    match point.trigger:
        case Trigger.PACKET:
            cursor = point.place and state.places.cursor(point.place)
            return np.array([key_of(cursor)] if cursor else [], np.int64)
        case Trigger.DRAWS:
            return _work_keys(trace)
        case Trigger.SKIPPED:
            return np.compress(trace.work_verdicts == SKIPPED, _work_keys(trace))
        case Trigger.LINE:
            steps = steps_on_line(trace, point.line)
        case Trigger.MEMORY:
            steps = write_steps(trace, point.address, point.size_bytes)
        case _:
            raise PreddbgError(f"a breakpoint on {point.trigger} is not supported")
    return steps.astype(np.int64) << _STEP_SHIFT


def _work_keys(trace: Trace) -> Keys:
    keys = trace.work.step_column.astype(np.int64) << _STEP_SHIFT
    keys |= np.frombuffer(trace.work.elements, np.uint32)
    return keys
