"""The half of a Debugger that moves the cursor."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from preddbg.analysis.filter import match
from preddbg.analysis.filter.words import mask_of
from preddbg.analysis.naming.text import Link, Target
from preddbg.analysis.run import Analysis
from preddbg.capture.model import Level
from preddbg.capture.saved import Breakpoint, Trigger
from preddbg.debugger import lookup, stepping
from preddbg.debugger.breakpoints import Breakpoints
from preddbg.debugger.notes import Notes
from preddbg.debugger.places import Cursor, clamped, cursor_of, work_at
from preddbg.debugger.state import State
from preddbg.errors import PreddbgError
from preddbg.plain_text import printable
from preddbg.trace.locations import address_of
from preddbg.trace.trace import Trace


@dataclass(frozen=True, slots=True)
class Stop:
    """Where a step or a run ended, and why."""

    cursor: Cursor
    reason: str = ""  # for a status bar; empty where the cursor simply got to where it was sent
    breakpoint: Breakpoint | None = None


class Navigator:
    def __init__(self, state: State) -> None:
        self._state = state
        state.cursor = stepping.opening(state.trace)
        self.breakpoints = Breakpoints(state)
        self.notes = Notes(state)

    @property
    def trace(self) -> Trace:
        return self._state.trace

    @property
    def analysis(self) -> Analysis:
        return self._state.analysis

    @property
    def cursor(self) -> Cursor:
        return self._state.cursor

    @property
    def step(self) -> int:
        return self.cursor.step

    @property
    def work_index(self) -> int | None:
        """The work at the cursor, as an index into `trace.work`: one less than its number."""
        return work_at(self.trace, self.cursor)

    def step_into(self, backwards: bool = False) -> Stop:
        """Go to the next packet in run order, or the next element of a multi-draw."""
        return self._travel(stepping.into(self.trace, self.cursor, backwards), backwards)

    def step_over(self, backwards: bool = False) -> Stop:
        """Go to the next packet that is no deeper, unless a breakpoint comes first."""
        return self._travel(stepping.over(self.trace, self.cursor, backwards), backwards)

    def step_out(self, backwards: bool = False) -> Stop:
        """Leave this buffer, unless a breakpoint comes first. Backwards, that goes to its call."""
        if self.trace.steps.visit(self.step).level is Level.RING:
            return Stop(self.cursor, "The ring is the outermost level")
        return self._travel(stepping.out(self.trace, self.cursor, backwards), backwards)

    def step_call(self, backwards: bool = False) -> Stop:
        """Go to the next call of a script. In any other capture, step over."""
        return self._travel(stepping.call(self.analysis, self.cursor, backwards), backwards)

    def step_draw(self, backwards: bool = False) -> Stop:
        """Go to the next piece of work, past any breakpoint."""
        target = stepping.draw(self.trace, self.cursor, backwards)
        return self._leap(target, f"No {'earlier' if backwards else 'later'} draw", jump=False)

    def run(self, backwards: bool = False) -> Stop:
        """Go to the next breakpoint, or else to the end."""
        return self._travel(None, backwards, jump=True)

    def run_to(self, step: int) -> Stop:
        """Run to a step, in whichever direction it lies, unless a breakpoint comes first."""
        target = Cursor(lookup.checked_step(self.trace, step))
        return self._travel(target, target < self.cursor, jump=True)

    def find(self, text: str, backwards: bool = False) -> Stop:
        """Go to the next packet that matches a filter, starting over at the end."""
        mask = match(self.analysis, text)
        target = stepping.nearest(mask, self.cursor, backwards)
        if target is not None:
            return self._leap(target, "")
        target = stepping.nearest(mask, Cursor(len(mask) if backwards else -1), backwards)
        stop = self._leap(target, "No packet matches")
        return Stop(target, f"Continued from the {'end' if backwards else 'start'}") if target else stop

    def step_write(self, address: int | str, size_bytes: int = 4, backwards: bool = False) -> Stop:
        """Go to the next packet that writes any of these bytes, or may."""
        start = lookup.address_named(self.trace, address)
        writes = mask_of(self.trace, self.trace.accesses.writes(start, size_bytes))
        otherwise = f"No {'earlier' if backwards else 'later'} write to {self.analysis.names.address(start)}"
        return self._leap(stepping.nearest(writes, self.cursor, backwards), otherwise)

    def step_bookmark(self, backwards: bool = False) -> Stop:
        target = stepping.nearest(mask_of(self.trace, self.notes.bookmarks), self.cursor, backwards)
        return self._leap(target, f"No {'earlier' if backwards else 'later'} bookmark")

    def go_to_step(self, step: int, element: int = 0, *, jump: bool = True) -> None:
        """Move the cursor. Pass `jump=False`, as for an arrow key, to leave the history alone."""
        lookup.checked_step(self.trace, step)
        self._state.move(clamped(self.trace, Cursor(int(step), element)), jump=jump)

    def go_to_draw(self, number: int, *, jump: bool = True) -> None:
        self._state.move(cursor_of(self.trace, lookup.work_index(self.trace, number)), jump=jump)

    def go_to_line(self, line: int) -> None:
        """Go to the next run of what a source line holds, starting over at the end."""
        self._cycle(lookup.steps_on_line(self.analysis, line), f"no packet comes from line {line}")

    def go_to_address(self, address: int | str) -> None:
        """Go to the next run of the packet at an address, or else to the next write there."""
        found = lookup.address_named(self.trace, address)
        steps = lookup.steps_at_address(self.trace, found)
        self._cycle(
            steps if len(steps) else self.trace.accesses.writes(found, 4),
            f"no packet lies at {found:#x} or writes there",
        )

    def follow(self, link: Link) -> None:
        """Go to what a link in an explanation names."""
        match link.target:
            case Target.STEP:
                self.go_to_step(link.value)
            case Target.WORK:
                self.go_to_draw(link.value + 1)
            case Target.LINE:
                self.go_to_line(link.value)
            case Target.MEMORY:
                self.go_to_address(address_of(link.value))

    @property
    def can_go_back(self) -> bool:
        return bool(self._state.behind)

    @property
    def can_go_forward(self) -> bool:
        return bool(self._state.ahead)

    def go_back(self) -> None:
        if self._state.behind:
            self._state.ahead.append(self.cursor)
            self._state.move(self._state.behind.pop(), jump=False)

    def go_forward(self) -> None:
        if self._state.ahead:
            self._state.behind.append(self.cursor)
            self._state.move(self._state.ahead.pop(), jump=False)

    def _travel(self, target: Cursor | None, backwards: bool, *, jump: bool = False) -> Stop:
        """Move towards a target, or with None to the edge of the capture, and stop at breakpoints."""
        end = target or stepping.edge(self.trace, backwards)
        stop = Stop(end, "" if target else "Start of the capture" if backwards else "End of the capture")
        if hit := self.breakpoints.next_hit(self.cursor, backwards):
            cursor, point = hit
            if cursor >= end if backwards else cursor <= end:
                stop = Stop(cursor, self._reason(point), point)
        self._state.move(stop.cursor, jump=jump)
        return stop

    def _reason(self, point: Breakpoint) -> str:
        kind = "Watchpoint" if point.trigger in (Trigger.MEMORY, Trigger.REGISTER) else "Breakpoint"
        condition = f", if {printable(point.condition)}" if point.condition else ""
        count = f", hit {point.hit_count}" if point.hit_count else ""
        return f"{kind}: {self.breakpoints.title(point)}{condition}{count}"

    def _leap(self, target: Cursor | None, otherwise: str, *, jump: bool = True) -> Stop:
        if target is None:
            return Stop(self.cursor, otherwise)
        self._state.move(target, jump=jump)
        return Stop(target)

    def _cycle(self, steps: NDArray[np.intp], otherwise: str) -> None:
        if not len(steps):
            raise PreddbgError(otherwise)
        self.go_to_step(int(steps[np.searchsorted(steps, self.step, "right") % len(steps)]))
