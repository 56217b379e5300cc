"""Breakpoints and watchpoints. The whole run is known, so each is a sorted list of its hits."""

from collections.abc import Iterator
from dataclasses import replace
from weakref import ref

import numpy as np

from preddbg.capture.saved import Breakpoint, Saved, Trigger
from preddbg.debugger.hits import Keys, cursor_at, find_hits, key_of
from preddbg.debugger.lookup import address_named, checked_step, work_index
from preddbg.debugger.places import Cursor, cursor_of, work_at
from preddbg.debugger.state import State
from preddbg.errors import PreddbgError
from preddbg.plain_text import counted, printable
from preddbg.trace.trace import Trace

_TITLES = {
    Trigger.DRAWS: "Every draw and dispatch",
    Trigger.SKIPPED: "Skipped draws and dispatches",
    Trigger.PREDICATE: "A change of predicate",
    Trigger.LEVEL: "A change of level",
}


class Breakpoints:
    """Iterate for the records. They are frozen: change one with `replace`."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._hits: dict[Breakpoint, Keys | PreddbgError] = {}
        self._hits_of: tuple[Trace, tuple[str, ...]] | None = None
        self._gutter: tuple[ref[Trace], Saved, dict[int, Breakpoint]] | None = None

    def __iter__(self) -> Iterator[Breakpoint]:
        return iter(self._state.saved.breakpoints)

    def __len__(self) -> int:
        return len(self._state.saved.breakpoints)

    def add(self, point: Breakpoint) -> Breakpoint:
        """Add any breakpoint. A bad filter or register name raises."""
        self._check(point)
        self._keep(*self, point)
        return point

    def add_step(self, step: int) -> Breakpoint:
        return self.add(self._on(Cursor(checked_step(self._state.trace, step))))

    def add_draw(self, number: int) -> Breakpoint:
        trace = self._state.trace
        return self.add(self._on(cursor_of(trace, work_index(trace, number))))

    def add_filter(self, text: str) -> Breakpoint:
        return self.add(Breakpoint(Trigger.FILTER, text=text))

    def watch_memory(self, address: int | str, size_bytes: int = 4) -> Breakpoint:
        if not 0 < size_bytes <= 1 << 48:
            raise PreddbgError("a watchpoint must cover at least one byte of the 48-bit address space")
        address = address_named(self._state.trace, address)
        return self.add(Breakpoint(Trigger.MEMORY, address=address, size_bytes=size_bytes))

    def watch_register(self, name: str) -> Breakpoint:
        return self.add(Breakpoint(Trigger.REGISTER, text=name.strip().upper()))

    def toggle_step(self, step: int | None = None) -> None:
        """Set or clear the breakpoint in a packet's gutter. With no step, at the cursor."""
        cursor = self._state.cursor if step is None else Cursor(step)
        checked_step(self._state.trace, cursor.step)
        if point := self.at(cursor.step):
            self.remove(point)
        else:
            self.add(self._on(cursor))

    def toggle_draw(self, number: int) -> None:
        trace = self._state.trace
        cursor = cursor_of(trace, work_index(trace, number))
        self._toggle([point for point in self if cursor in self._own_cursors(point)], self._on(cursor))

    def toggle_line(self, line: int) -> None:
        self._toggle([point for point in self if point.line == line], Breakpoint(Trigger.LINE, line=line))

    def toggle(self, trigger: Trigger) -> None:
        """Set or clear one that needs no argument: DRAWS, SKIPPED, PREDICATE, LEVEL or FINDING."""
        self._toggle([point for point in self if point.trigger is trigger], Breakpoint(trigger))

    def has(self, trigger: Trigger) -> bool:
        return any(point.trigger is trigger and point.enabled for point in self)

    def replace(self, old: Breakpoint, new: Breakpoint) -> Breakpoint:
        if (new.text, new.condition) != (old.text, old.condition) or new.hit_count < 0:
            self._check(new)
        self._keep(*(new if point == old else point for point in self))
        return new

    def change(
        self,
        point: Breakpoint,
        *,
        enabled: bool | None = None,
        condition: str | None = None,
        hit_count: int | None = None,
    ) -> Breakpoint:
        """Change what is given, and return the new record."""
        new = replace(
            point,
            enabled=point.enabled if enabled is None else enabled,
            condition=point.condition if condition is None else condition.strip(),
            hit_count=point.hit_count if hit_count is None else hit_count,
        )
        return self.replace(point, new)

    def remove(self, point: Breakpoint) -> None:
        self._keep(*(each for each in self if each != point))

    def clear(self) -> None:
        self._keep()

    def at(self, step: int) -> Breakpoint | None:
        """The breakpoint set on this packet or on its line, enabled or not. Cheap, for a gutter."""
        state = self._state
        if self._gutter is None or self._gutter[0]() is not state.trace or self._gutter[1] is not state.saved:
            marks = {cursor.step: point for point in self for cursor in self._own_cursors(point)}
            self._gutter = ref(state.trace), state.saved, marks
        return self._gutter[2].get(step)

    def on_line(self, line: int) -> Breakpoint | None:
        return next((point for point in self if point.trigger is Trigger.LINE and point.line == line), None)

    def hit_counts(self, point: Breakpoint) -> tuple[int, int]:
        """How many hits that meet the condition lie up to the cursor, and how many in all."""
        keys = self._keys(point)
        return int(np.searchsorted(keys, key_of(self._state.cursor), "right")), len(keys)

    def problem(self, point: Breakpoint) -> str:
        """Why a breakpoint cannot be evaluated, as when its buffer has left the script. Empty if it can."""
        found = self._found(point)
        return found.cause if isinstance(found, PreddbgError) else ""

    def title(self, point: Breakpoint) -> str:
        """As in "Draw 3" or "A write to pQuery+8 (4 bytes)". It leaves out the condition."""
        trace, text = self._state.trace, printable(point.text)
        names = self._state.analysis.names
        match point.trigger:
            case Trigger.PACKET:
                cursor = point.place and self._state.places.cursor(point.place)
                if not cursor:
                    return "A packet that does not run"
                index = work_at(trace, cursor)
                return (
                    names.actor(cursor.step).words if index is None else names.work(index).words.capitalize()
                )
            case Trigger.LINE:
                return f"Line {point.line}"
            case Trigger.FILTER:
                return text
            case Trigger.FINDING:
                return f"The finding {text}" if text else "Any finding"
            case Trigger.MEMORY:
                return f"A write to {names.address(point.address)} ({counted(point.size_bytes, 'byte')})"
            case Trigger.REGISTER:
                return f"A write to {text}"
        return _TITLES[point.trigger]

    def next_hit(self, start: Cursor, backwards: bool) -> tuple[Cursor, Breakpoint] | None:
        """The nearest hit of an enabled breakpoint past a cursor."""
        key, nearest = key_of(start), []
        for point in self:
            keys = self._keys(point) if point.enabled else np.empty(0, np.int64)
            if point.hit_count:
                keys = keys[point.hit_count - 1 : point.hit_count]
            position = np.searchsorted(keys, key) - 1 if backwards else np.searchsorted(keys, key, "right")
            if 0 <= position < len(keys):
                nearest.append((cursor_at(int(keys[position])), point))
        return (max if backwards else min)(nearest, key=lambda hit: hit[0]) if nearest else None

    def _on(self, cursor: Cursor) -> Breakpoint:
        return Breakpoint(Trigger.PACKET, self._state.places.place(cursor))

    def _own_cursors(self, point: Breakpoint) -> list[Cursor]:
        if point.trigger not in (Trigger.PACKET, Trigger.LINE):
            return []
        return [cursor_at(key) for key in self._keys(replace(point, condition="")).tolist()]

    def _toggle(self, present: list[Breakpoint], new: Breakpoint) -> None:
        if present:
            self._keep(*(point for point in self if point not in present))
        else:
            self.add(new)

    def _keep(self, *points: Breakpoint) -> None:
        self._state.keep(replace(self._state.saved, breakpoints=tuple(dict.fromkeys(points))))

    def _check(self, point: Breakpoint) -> None:
        if not (0 <= point.hit_count < 1 << 31 and 0 <= point.line < 1 << 31):
            raise PreddbgError("a hit count or a line must be from 0 to 2,147,483,647")
        if isinstance(found := self._found(point), PreddbgError):
            raise found

    def _keys(self, point: Breakpoint) -> Keys:
        found = self._found(point)
        return np.empty(0, np.int64) if isinstance(found, PreddbgError) else found

    def _found(self, point: Breakpoint) -> Keys | PreddbgError:
        state = self._state
        if self._hits_of != (state.trace, state.saved.muted):
            self._hits_of, self._hits = (state.trace, state.saved.muted), {}
        point = replace(point, enabled=True, hit_count=0)
        if point not in self._hits:
            try:
                self._hits[point] = find_hits(state, point)
            except PreddbgError as error:
                self._hits[point] = error
        return self._hits[point]
