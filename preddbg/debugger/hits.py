"""Every place in a run at which a breakpoint is hit, as sorted keys that hold a step and an element."""

import numpy as np
from numpy.typing import NDArray

from preddbg.analysis.filter import match
from preddbg.analysis.rules.table import RULES
from preddbg.capture.saved import Breakpoint, Trigger
from preddbg.debugger.lookup import register_address, steps_on_line
from preddbg.debugger.places import Cursor
from preddbg.debugger.state import State
from preddbg.errors import PreddbgError
from preddbg.plain_text import printable
from preddbg.trace.decisions import Cause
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
    keys = _triggered(state, point)
    if point.condition:
        return np.compress(match(state.analysis, point.condition)[keys >> _STEP_SHIFT], keys)
    return keys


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
            steps = steps_on_line(state.analysis, point.line)
        case Trigger.MEMORY:
            steps = trace.accesses.writes(point.address, point.size_bytes)
        case Trigger.REGISTER:
            steps = trace.registers.write_steps(register_address(trace, point.text))
        case Trigger.FILTER:
            if not point.text.strip():
                raise PreddbgError("the filter is empty")
            steps = np.flatnonzero(match(state.analysis, point.text))
        case Trigger.PREDICATE:
            steps = _predicate_changes(trace)
        case Trigger.LEVEL:
            steps = np.flatnonzero(np.diff(trace.steps.level_column)) + 1
        case Trigger.FINDING:
            steps = _finding_steps(state, point.text)
    return steps.astype(np.int64) << _STEP_SHIFT


def _predicate_changes(trace: Trace) -> NDArray[np.intp]:
    """Each packet that sets the predicate or loses track of it, and each that turns it off while it is on."""
    steps, was_off = [], True
    for step, index in zip(trace.predicate_steps, trace.predicate_indices, strict=True):
        decision = trace.decisions[index]
        is_off = decision.is_off
        if decision.step == step and decision.cause is not Cause.CARRIED and not (is_off and was_off):
            steps.append(step)
        was_off = is_off
    return np.unique(np.array(steps, np.intp))


def _finding_steps(state: State, wanted: str) -> NDArray[np.intp]:
    if wanted and wanted not in RULES:
        raise PreddbgError(f"no finding has the id {printable(wanted)}")
    ids = {wanted} if wanted else RULES.keys() - state.saved.muted
    return np.unique(np.array([each.step for each in state.findings if each.id in ids], np.intp))


def _work_keys(trace: Trace) -> Keys:
    keys = trace.work.step_column.astype(np.int64) << _STEP_SHIFT
    keys |= np.frombuffer(trace.work.elements, np.uint32)
    return keys
