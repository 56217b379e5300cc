"""Where each kind of step would end if no breakpoint were in the way. None is past the end."""

from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray

from preddbg.analysis.run import Analysis
from preddbg.debugger.places import Cursor, cursor_of, work_at
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import SKIPPED


def opening(trace: Trace) -> Cursor:
    """Where the GPU stopped, or else the first packet."""
    for stop in trace.stops:
        is_on_work = stop.suspects and trace.work.steps[stop.suspects[0]] == stop.step
        return cursor_of(trace, stop.suspects[0]) if is_on_work else Cursor(stop.step)
    stopped = trace.capture.stopped_at
    if stopped and len(runs := trace.steps.find(stopped.submit, stopped.address)):
        return Cursor(int(runs[-1]))
    return first_packet(trace)


def first_packet(trace: Trace) -> Cursor:
    return Cursor(int(np.argmax(trace.steps.is_packet_column)))


def edge(trace: Trace, backwards: bool) -> Cursor:
    return Cursor(0) if backwards else _last_element(trace, len(trace.steps) - 1)


def into(trace: Trace, cursor: Cursor, backwards: bool) -> Cursor | None:
    step, element = cursor
    if backwards:
        return Cursor(step, element - 1) if element else _last_element(trace, step - 1) if step else None
    if element + 1 < len(trace.work.at(step)):
        return Cursor(step, element + 1)
    return Cursor(step + 1) if step + 1 < len(trace.steps) else None


def over(trace: Trace, cursor: Cursor, backwards: bool) -> Cursor | None:
    levels = trace.steps.level_column
    return nearest(levels <= levels[cursor.step], cursor, backwards)


def out(trace: Trace, cursor: Cursor, backwards: bool) -> Cursor | None:
    levels = trace.steps.level_column
    return nearest(levels < levels[cursor.step], cursor, backwards)


def draw(trace: Trace, cursor: Cursor, backwards: bool) -> Cursor | None:
    index = work_at(trace, cursor)
    if index is None:
        index = bisect_left(trace.work.steps, cursor.step) - backwards
    else:
        index += -1 if backwards else 1
    return cursor_of(trace, index) if 0 <= index < len(trace.work) else None


def skipped(trace: Trace, cursor: Cursor, backwards: bool) -> Cursor | None:
    following = draw(trace, cursor, backwards)
    first = None if following is None else work_at(trace, following)
    if first is None:
        return None
    direction = -1 if backwards else 1
    is_skipped = trace.work_verdicts[first::direction] == SKIPPED
    return cursor_of(trace, first + direction * int(is_skipped.argmax())) if is_skipped.any() else None


def call(analysis: Analysis, cursor: Cursor, backwards: bool) -> Cursor | None:
    """The next call of a script. Other captures have no calls, and step over."""
    trace = analysis.trace
    if not trace.capture.is_script:
        return over(trace, cursor, backwards)
    names, direction = analysis.names, -1 if backwards else 1
    step = cursor.step
    while 0 <= step < len(trace.steps) and names.call(step) in (None, names.call(cursor.step)):
        step += direction
    return face_of_call(analysis, step) if 0 <= step < len(trace.steps) else None


def face_of_call(analysis: Analysis, step: int) -> Cursor:
    """The packet that stands for a run of a call: its work, or else its last before another call's."""
    names = analysis.names
    made_by = names.call(step)
    if made_by is None:
        return Cursor(step)
    first = last = step
    while first and names.call(first - 1) is made_by:
        first -= 1
    while last + 1 < len(analysis.trace.steps) and names.call(last + 1) is made_by:
        last += 1
    return Cursor(next((each for each in range(first, last) if analysis.trace.work.at(each)), last))


def nearest(mask: NDArray[np.bool_], cursor: Cursor, backwards: bool) -> Cursor | None:
    """The nearest step past the cursor that is set in a mask."""
    rest = mask[: cursor.step][::-1] if backwards else mask[cursor.step + 1 :]
    if not rest.any():
        return None
    distance = int(np.argmax(rest)) + 1
    return Cursor(cursor.step - distance if backwards else cursor.step + distance)


def _last_element(trace: Trace, step: int) -> Cursor:
    return Cursor(step, max(len(trace.work.at(step)) - 1, 0))
