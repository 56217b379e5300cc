"""The part of a Debugger that moves the cursor, and says why it stopped."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from preddbg.capture.saved import Breakpoint, Trigger
from preddbg.debugger import stepping
from preddbg.debugger.breakpoints import Breakpoints
from preddbg.debugger.places import Cursor
from preddbg.debugger.state import State
from preddbg.errors import PreddbgError
from preddbg.plain_text import printable


@dataclass(frozen=True, slots=True)
class Stop:
    """Where a step or a run ended, and why."""

    cursor: Cursor
    reason: str = ""  # for a status bar; empty where the cursor simply got to where it was sent
    breakpoint: Breakpoint | None = None


class Navigator:
    """Moves the cursor in the ways that every step, run and jump comes down to."""

    def __init__(self, state: State, breakpoints: Breakpoints) -> None:
        self._state = state
        self._breakpoints = breakpoints

    def travel(self, target: Cursor | None, backwards: bool, *, jump: bool = False) -> Stop:
        """Move towards a target, or with None to the edge of the capture, and stop at breakpoints."""
        if target is None:
            edge = stepping.edge(self._state.trace, backwards)
            stop = Stop(edge, "Start of the capture" if backwards else "End of the capture")
        else:
            stop = Stop(target)
        if hit := self._breakpoints.next_hit(self._state.cursor, backwards):
            cursor, point = hit
            is_on_the_way = cursor >= stop.cursor if backwards else cursor <= stop.cursor
            if is_on_the_way:
                stop = Stop(cursor, self._reason(point), point)
        self._state.move(stop.cursor, jump=jump)
        return stop

    def leap(self, target: Cursor | None, otherwise: str, *, jump: bool = True) -> Stop:
        """Move to a target past any breakpoint. With None, stay, and give `otherwise` as the reason."""
        if target is None:
            return Stop(self._state.cursor, otherwise)
        self._state.move(target, jump=jump)
        return Stop(target)

    def cycle(self, steps: NDArray[np.intp], otherwise: str) -> None:
        """Move to the next of these steps, starting over at the end. With none, raise `otherwise`."""
        if not len(steps):
            raise PreddbgError(otherwise)
        following = np.searchsorted(steps, self._state.cursor.step, "right") % len(steps)
        self._state.move(Cursor(int(steps[following])), jump=True)

    def retrace(self, *, backwards: bool) -> None:
        """Move back through the jumps that were made, or forward again."""
        state = self._state
        source, sink = (state.behind, state.ahead) if backwards else (state.ahead, state.behind)
        if source:
            sink.append(state.cursor)
            state.move(source.pop(), jump=False)

    def _reason(self, point: Breakpoint) -> str:
        kind = "Watchpoint" if point.trigger in (Trigger.MEMORY, Trigger.REGISTER) else "Breakpoint"
        condition = f", if {printable(point.condition)}" if point.condition else ""
        count = f", hit {point.hit_count}" if point.hit_count else ""
        return f"{kind}: {self._breakpoints.title(point)}{condition}{count}"
