"""The Debugger: one capture, its run and a cursor. Steps count from 0, and work and lines from 1."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from preddbg.analysis.text import Link, Target, printable
from preddbg.analysis.writes import write_steps
from preddbg.capture.memory import Moment, Region
from preddbg.capture.model import Capture, Level
from preddbg.capture.saved import Breakpoint, Saved, Trigger
from preddbg.d3d11x.script import compile_script
from preddbg.debugger import lookup, rerun, stepping
from preddbg.debugger.breakpoints import Breakpoints
from preddbg.debugger.document import Document
from preddbg.debugger.notes import Notes
from preddbg.debugger.places import Cursor, clamped, cursor_of, work_at
from preddbg.debugger.state import Event, Listener, State, Task
from preddbg.debugger.what_if import WhatIf
from preddbg.emulator.run import Run, emulate
from preddbg.errors import PreddbgError
from preddbg.formats.load import DEFAULTS, ReadOptions, read_files, read_memory, read_text
from preddbg.formats.progress import Progress, part, unwatched
from preddbg.trace.places import address_of
from preddbg.trace.trace import Trace


@dataclass(frozen=True, slots=True)
class Stop:
    """Where a step or a run ended, and why."""

    cursor: Cursor
    reason: str = ""  # for a status bar; empty where the cursor simply got to where it was sent
    breakpoint: Breakpoint | None = None


class Debugger:
    def __init__(
        self, source: Capture | Trace, paths: Sequence[Path] = (), options: ReadOptions = DEFAULTS
    ) -> None:
        """Debug a capture, or a finished run of one. `paths` and `options` are what it was read with."""
        trace = source if isinstance(source, Trace) else emulate(source)
        if not len(trace.steps):
            raise PreddbgError("holds no packets", file=trace.capture.name)
        self._state = state = State(trace)
        state.cursor = stepping.opening(trace)
        self._document = Document(state, tuple(paths), options)
        self.breakpoints = Breakpoints(state)
        self.what_if = WhatIf(state)
        self.notes = Notes(state)

    @classmethod
    def open(
        cls, *paths: Path | str, options: ReadOptions = DEFAULTS, progress: Progress = unwatched
    ) -> "Debugger":
        """Open files of any format as one frame. `progress` gets 0 to 1, and may raise to cancel."""
        files = [Path(path) for path in paths]
        run = Run(read_files(files, options, part(progress, 0, 0.5)))
        for fraction in run:
            progress(0.5 + fraction / 2)
        debugger = cls(run.trace, files, options)
        for _ in rerun.unedited_run(debugger._state):
            progress(1)
        return debugger

    @classmethod
    def from_text(cls, text: str, name: str = "paste", options: ReadOptions = DEFAULTS) -> "Debugger":
        """Open a script or a dump that is held in a string."""
        return cls(read_text(text, name, options), options=options)

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Call `listener` after each change. Return the function that unsubscribes it."""
        self._state.listeners.append(listener)
        return lambda: self._state.listeners.remove(listener)

    def sliced(self, action: Callable[[], object]) -> Task:
        """Hold back the run that one call needs, as in `sliced(lambda: debugger.what_if.samples(3, 0))`.

        Iterate the result to run it: each item is the fraction done. Nothing changes before the iteration
        ends, so to cancel, drop it. Both this call and the iteration can raise PreddbgError.
        """
        return self._state.sliced(action)

    @property
    def trace(self) -> Trace:
        return self._state.trace

    @property
    def capture(self) -> Capture:
        """The capture as it would be saved now."""
        return self._state.capture

    @property
    def saved(self) -> Saved:
        return self._state.saved

    def keep(self, saved: Saved) -> None:
        """Replace what is saved with the capture, but for the edits, which `what_if` changes."""
        self._state.keep(replace(saved, edits=self.saved.edits))

    def mute(self, finding_id: str, muted: bool = True) -> None:
        others = [each for each in self.saved.muted if each != finding_id]
        self.keep(replace(self.saved, muted=tuple(sorted(others + [finding_id] * muted))))

    @property
    def is_script(self) -> bool:
        return rerun.is_script(self.trace.capture)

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
        return self._travel(stepping.call(self.trace, self.cursor, backwards), backwards)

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

    def go_to_step(self, step: int, element: int = 0, *, jump: bool = True) -> None:
        """Move the cursor. Pass `jump=False`, as for an arrow key, to leave the history alone."""
        lookup.checked_step(self.trace, step)
        self._state.move(clamped(self.trace, Cursor(int(step), element)), jump=jump)

    def go_to_draw(self, number: int, *, jump: bool = True) -> None:
        self._state.move(cursor_of(self.trace, lookup.work_index(self.trace, number)), jump=jump)

    def go_to_line(self, line: int) -> None:
        """Go to the next run of what a source line holds, starting over at the end."""
        self._cycle(lookup.steps_on_line(self.trace, line), f"no packet comes from line {line}")

    def go_to_address(self, address: int | str) -> None:
        """Go to the next run of the packet at an address, or else to the next write there."""
        found = lookup.address_named(self.trace, address)
        steps = lookup.steps_at_address(self.trace, found)
        self._cycle(
            steps if len(steps) else write_steps(self.trace, found, 4),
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

    def attach(
        self, path: Path | str, address: int | str | None = None, moment: Moment = Moment.AFTER
    ) -> None:
        """Attach a memory dump, binary or hex. With no address, the dump's own addresses are taken."""
        start = None if address is None else lookup.address_named(self.trace, address)
        self.attach_regions(read_memory(Path(path), start, moment))

    def attach_regions(self, regions: Iterable[Region]) -> None:
        self._set_attached((*self.trace.capture.attached, *regions))

    def detach(self, region: Region) -> None:
        self._set_attached(tuple(each for each in self.trace.capture.attached if each != region))

    def replace_text(self, text: str) -> None:
        """Run a new text of the script. A bad one raises and changes nothing. Undo of what-ifs is lost."""
        if not self.is_script:
            raise PreddbgError("only a script's text can be changed")
        old = self.trace.capture
        new = compile_script(text, old.name, self._document.chosen_chip())
        self._take(rerun.with_capture(self._state, rerun.with_attached(new, old)))

    def reload(self, capture: Capture | None = None) -> None:
        """Read the files again, and keep the cursor and the user's work. Or pass what was read from them."""
        new = capture or self._document.read()
        edits = new.saved.edits if self._document.edits_are_the_files(new) else None
        task = rerun.with_capture(self._state, rerun.with_attached(new, self.trace.capture), edits)
        self._take(task, lambda: self._document.note_reloaded(new))

    @property
    def paths(self) -> tuple[Path, ...]:
        """The files that `reload` reads."""
        return self._document.paths

    @property
    def options(self) -> ReadOptions:
        return self._document.options

    @property
    def save_path(self) -> Path | None:
        """Where `save` writes if it is given no path: the .pdcap that was last saved."""
        return self._document.save_path

    @property
    def dirty(self) -> bool:
        """Whether closing now would lose something that the user made."""
        return self._document.dirty

    def save(self, path: Path | str | None = None) -> None:
        """Write a .pdcap with all the user's work. It replaces nothing but another .pdcap."""
        self._document.save(None if path is None else Path(path))

    def save_text(self, path: Path | str) -> None:
        """Write a script's text alone, as C++."""
        self._document.save_text(Path(path))

    def _take(self, run: Task, then: Callable[[], None] = lambda: None) -> None:
        def task() -> Task:
            yield from run
            self.what_if.forget_history()
            then()
            self._state.notify(Event.TRACE)

        self._state.start(task())

    def _set_attached(self, attached: tuple[Region, ...]) -> None:
        def task() -> Task:
            capture = replace(self.trace.capture, attached=attached)
            yield from rerun.with_capture(self._state, capture, self.saved.edits)
            self._state.notify(Event.TRACE)

        self._state.start(task())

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
