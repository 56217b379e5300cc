"""The Debugger: one capture, its run and a cursor. Steps count from 0, and work and lines from 1."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from preddbg.analysis.causes.explanation import Explanation
from preddbg.analysis.comparison.changes import Changes, changes
from preddbg.analysis.filter import match
from preddbg.analysis.filter.words import mask_of
from preddbg.analysis.naming.text import Link, Target
from preddbg.analysis.rules.findings import Finding, finding_named
from preddbg.analysis.run import Analysis
from preddbg.analysis.summaries.draw_state import StateChange, state_changes
from preddbg.analysis.summaries.jobs import Job, jobs
from preddbg.analysis.summaries.predicate_views import PredicateView, predicate_view
from preddbg.analysis.summaries.predicates import Show, predicate_table
from preddbg.analysis.totals import Totals, totals
from preddbg.capture.memory import Moment, Region
from preddbg.capture.model import Capture, Level
from preddbg.capture.saved import Saved
from preddbg.capture.script import Script
from preddbg.debugger import lookup, rerun, stepping
from preddbg.debugger.breakpoints import Breakpoints
from preddbg.debugger.document import Document, stamps_of
from preddbg.debugger.fixes import Fixes
from preddbg.debugger.navigator import Navigator, Stop
from preddbg.debugger.notes import Notes
from preddbg.debugger.places import Cursor, Places, clamped, cursor_of, work_at
from preddbg.debugger.rows import PacketView, Rows, StopView, WorkView, packet_view, stop_view, work_view
from preddbg.debugger.shrinking.reproducer import Reproducer, shrink
from preddbg.debugger.state import Listener, State
from preddbg.debugger.what_if import WhatIf
from preddbg.emulator.run import emulate
from preddbg.errors import PreddbgError
from preddbg.formats.load import DEFAULTS, ReadOptions, read_files, read_memory, read_text
from preddbg.formats.streams import addresses_in
from preddbg.pm4.registers import register_name
from preddbg.progress import Progress, part, unwatched
from preddbg.trace.locations import address_of, after, location_of, vmid_of
from preddbg.trace.registers import RegisterValue
from preddbg.trace.trace import Trace

__all__ = ["Debugger", "Stop"]


class Debugger:
    """A capture that has been run to its end, with a cursor on one of its packets.

    Ask it what happened to each packet and draw, and why. Stepping only moves the cursor, so it is as quick
    backwards as forwards. `breakpoints`, `notes` and `what_if` hold the user's work, which `save` keeps.
    Input that cannot be used raises PreddbgError and changes nothing.
    """

    def __init__(
        self, source: Capture | Trace, paths: Sequence[Path] = (), options: ReadOptions = DEFAULTS
    ) -> None:
        """Debug a capture, or a finished run of one. `paths` and `options` are what it was read with."""
        trace = source if isinstance(source, Trace) else emulate(source)
        if not len(trace.steps):
            raise PreddbgError("holds no packets", file=trace.capture.name)
        self._state = state = State(trace)
        saved_at = trace.capture.saved.cursor
        state.cursor = (saved_at and state.places.cursor(saved_at)) or stepping.opening(trace)
        self.breakpoints = Breakpoints(state)
        self.notes = Notes(state)
        self.what_if = WhatIf(state)
        self.document = Document(state, self.what_if, paths=paths, options=options)
        self.fixes = Fixes(state, self.what_if, self.document)
        self._navigator = Navigator(state, self.breakpoints)

    @classmethod
    def open(
        cls, *paths: Path | str, options: ReadOptions = DEFAULTS, progress: Progress = unwatched
    ) -> "Debugger":
        """Open files of any format as one frame. `progress` gets 0 to 1, and may raise to cancel."""
        files = [Path(path) for path in paths]
        stamps = stamps_of(files)  # first, since a file can change while it is read
        capture = read_files(files, options, part(progress, 0, 0.5))
        debugger = cls.from_capture(capture, files, options, progress=part(progress, 0.5, 1))
        debugger.document.stamps = stamps
        return debugger

    @classmethod
    def from_text(
        cls, text: str, name: str = "paste", options: ReadOptions = DEFAULTS, progress: Progress = unwatched
    ) -> "Debugger":
        """Open a script or a dump that is held in a string."""
        capture = read_text(text, name, options, part(progress, 0, 0.5))
        return cls.from_capture(capture, (), options, progress=part(progress, 0.5, 1))

    @classmethod
    def from_capture(
        cls, capture: Capture, paths: Sequence[Path], options: ReadOptions, *, progress: Progress
    ) -> "Debugger":
        """Do what the constructor does, with progress, and make the unedited run too."""
        middle = 0.5 if capture.saved.edits else 1
        debugger = cls(emulate(capture, part(progress, 0, middle)), paths, options)
        rerun.unedited_run(debugger._state, part(progress, middle, 1))
        return debugger

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Call `listener` after each change. Return the function that unsubscribes it."""
        self._state.listeners.append(listener)
        return lambda: self._state.listeners.remove(listener)

    def sliced(self, action: Callable[[], object]) -> Iterator[float]:
        """Hold back the run that one call needs, as in `sliced(lambda: debugger.what_if.samples(3, 0))`.

        Iterate the result to run it: each item is the fraction done. Nothing changes before the iteration
        ends, so to cancel, drop it. Both this call and the iteration can raise PreddbgError.
        """
        return self._state.sliced(action)

    @property
    def trace(self) -> Trace:
        return self._state.trace

    @property
    def script(self) -> Script:
        """A script's switches, and the stack and variables at each of its calls."""
        return self._state.trace.capture.script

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
        return self._navigator.travel(stepping.into(self.trace, self.cursor, backwards), backwards)

    def step_over(self, backwards: bool = False) -> Stop:
        """Go to the next packet that is no deeper, unless a breakpoint comes first."""
        return self._navigator.travel(stepping.over(self.trace, self.cursor, backwards), backwards)

    def step_out(self, backwards: bool = False) -> Stop:
        """Leave this buffer, unless a breakpoint comes first. Backwards, that goes to its call."""
        if self.trace.steps.visit(self.step).level is Level.RING:
            return Stop(self.cursor, "The ring is the outermost level")
        return self._navigator.travel(stepping.out(self.trace, self.cursor, backwards), backwards)

    def step_call(self, backwards: bool = False) -> Stop:
        """Go to the next call of a script. In any other capture, step over."""
        return self._navigator.travel(stepping.call(self.analysis, self.cursor, backwards), backwards)

    def step_draw(self, backwards: bool = False) -> Stop:
        """Go to the next piece of work, past any breakpoint."""
        target = stepping.draw(self.trace, self.cursor, backwards)
        return self._navigator.leap(target, f"No {'earlier' if backwards else 'later'} draw", jump=False)

    def step_skipped(self, backwards: bool = False) -> Stop:
        """Go to the next piece of work that is skipped, past any breakpoint."""
        target = stepping.skipped(self.trace, self.cursor, backwards)
        return self._navigator.leap(
            target, f"No {'earlier' if backwards else 'later'} skipped draw", jump=False
        )

    def run(self, backwards: bool = False) -> Stop:
        """Go to the next breakpoint, or else to the end."""
        return self._navigator.travel(None, backwards, jump=True)

    def run_to(self, step: int) -> Stop:
        """Run to a step, in whichever direction it lies, unless a breakpoint comes first."""
        target = Cursor(lookup.checked_step(self.trace, step))
        return self._navigator.travel(target, target < self.cursor, jump=True)

    def find(self, text: str, backwards: bool = False) -> Stop:
        """Go to the next packet that matches a filter, starting over at the end."""
        mask = match(self.analysis, text)
        target = stepping.nearest(mask, self.cursor, backwards)
        if target is not None:
            return self._navigator.leap(target, "")
        target = stepping.nearest(mask, Cursor(len(mask) if backwards else -1), backwards)
        stop = self._navigator.leap(target, "No packet matches")
        return Stop(target, f"Continued from the {'end' if backwards else 'start'}") if target else stop

    def step_write(self, address: int | str, size_bytes: int = 4, backwards: bool = False) -> Stop:
        """Go to the next packet that writes any of these bytes, or may."""
        start = lookup.address_named(self.trace, address)
        writes = mask_of(self.trace, self.trace.accesses.writes(start, size_bytes))
        otherwise = f"No {'earlier' if backwards else 'later'} write to {self.analysis.names.address(start)}"
        return self._navigator.leap(stepping.nearest(writes, self.cursor, backwards), otherwise)

    def step_bookmark(self, backwards: bool = False) -> Stop:
        target = stepping.nearest(mask_of(self.trace, self.notes.bookmarks), self.cursor, backwards)
        return self._navigator.leap(target, f"No {'earlier' if backwards else 'later'} bookmark")

    def go_to_step(self, step: int, element: int = 0, *, jump: bool = True) -> None:
        """Move the cursor. Pass `jump=False`, as for an arrow key, to leave the history alone."""
        lookup.checked_step(self.trace, step)
        self._state.move(clamped(self.trace, Cursor(int(step), element)), jump=jump)

    def go_to_draw(self, number: int, *, jump: bool = True) -> None:
        self._state.move(cursor_of(self.trace, lookup.work_index(self.trace, number)), jump=jump)

    def go_to_line(self, line: int) -> None:
        """Go to the next run of what a source line holds, starting over at the end."""
        self._navigator.cycle(lookup.steps_on_line(self.analysis, line), f"no packet comes from line {line}")

    def go_to_address(self, address: int | str) -> None:
        """Go to the next run of the packet at an address, or else to the next write there."""
        found = lookup.address_named(self.trace, address)
        steps = lookup.steps_at_address(self.trace, found)
        self._navigator.cycle(
            steps if len(steps) else self.trace.accesses.writes(found, 4),
            f"no packet lies at {found:#x} or writes there",
        )

    def follow(self, link: Link) -> None:
        """Go to what a link in an explanation names."""
        match link.target:
            case Target.STEP | Target.SLOT:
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
        self._navigator.retrace(backwards=True)

    def go_forward(self) -> None:
        self._navigator.retrace(backwards=False)

    @property
    def capture(self) -> Capture:
        """The capture as it would be saved now."""
        return self.document.capture

    @property
    def saved(self) -> Saved:
        return self._state.saved

    @property
    def places(self) -> Places:
        """Finds what is saved in this run."""
        return self._state.places

    def keep(self, saved: Saved) -> None:
        """Replace what is saved with the capture, but for the edits, which `what_if` changes."""
        self._state.keep(replace(saved, edits=self.saved.edits, cursor=None))

    def mute(self, finding_id: str, muted: bool = True) -> None:
        ids = {*self.saved.muted, finding_id} if muted else set(self.saved.muted) - {finding_id}
        self.keep(replace(self.saved, muted=tuple(sorted(ids))))

    @property
    def is_script(self) -> bool:
        return self.trace.capture.is_script

    def packet(self, step: int | None = None) -> PacketView:
        """The packet at a step, or at the cursor."""
        return packet_view(
            self.analysis, lookup.checked_step(self.trace, self.step if step is None else step)
        )

    def packets(self, where: str = "") -> Rows[PacketView]:
        """The packets that match a filter, in run order. Implied calls and gaps are not packets."""
        steps = np.flatnonzero(match(self.analysis, where) & self.trace.steps.is_packet_column)
        return Rows(packet_view, self.analysis, steps.data)

    def draw(self, number: int) -> WorkView:
        return work_view(self.analysis, lookup.work_index(self.trace, number))

    def draws(self, where: str = "") -> Rows[WorkView]:
        """All work whose packet matches a filter: draws, dispatches, and a script's copies and clears."""
        indices = np.flatnonzero(match(self.analysis, where)[self.trace.work.step_column])
        return Rows(work_view, self.analysis, indices.data)

    def predicates(self, show: str = "all") -> Rows[PredicateView]:
        """The predicates in run order, or the rows that `preddbg predicates --show` picks."""
        if show not in list(Show):
            raise PreddbgError(f"{show!r} is not one of {', '.join(Show)}")
        return Rows(predicate_view, self.analysis, predicate_table(self.analysis).rows(Show(show)).data)

    def explain(self, number: int | None = None) -> Explanation:
        """Explain a piece of work, or else whatever is at the cursor."""
        if number is None and self.work_index is not None:
            number = self.work_index + 1
        return self.packet().explain() if number is None else self.draw(number).explain()

    @property
    def is_checked(self) -> bool:
        """Whether the findings have been looked for, so that `findings` answers at once."""
        return self._state.is_checked

    def check(self) -> None:
        """Look for findings now. Only `sliced` needs this, since `findings` looks when it must."""
        self._state.start(self._state.check, lambda _: None)

    def findings(self, *, include_muted: bool = False) -> tuple[Finding, ...]:
        """The faults in the stream, in step order."""
        return tuple(
            each for each in self._state.findings if include_muted or each.id not in self.saved.muted
        )

    @property
    def stopped(self) -> StopView | None:
        """Where the capture shows that the GPU stopped, if it does."""
        return stop_view(self.analysis, self.analysis.stop) if self.analysis.stop else None

    def jobs(self) -> tuple[Job, ...]:
        """The jobs of a kernel ring, in the order in which they run."""
        return jobs(self.analysis)

    def totals(self) -> Totals:
        return totals(self.analysis)

    def registers(self) -> dict[str, RegisterValue]:
        """Each register that has been written up to the cursor, by name."""
        return {register.name: register for register in self.trace.registers.at(self.step)}

    def compare_draws(self, first: int, second: int) -> dict[str, StateChange]:
        """The registers that differ between two pieces of work, by name."""
        states = (self.trace.registers.at(self.draw(number).step) for number in (first, second))
        generation = self.trace.chip.generation
        return {
            register_name(address, generation): change for address, change in state_changes(*states).items()
        }

    def read(self, address: int | str) -> int | None:
        """The 32-bit word at an address after the packet at the cursor, or None if it is not known."""
        vmid, start = vmid_of(self.trace.steps.location(self.step)), lookup.address_named(self.trace, address)
        return self.trace.memory.read(location_of(vmid, start & ~3), after(self.step)).value

    def compare(self, later: "Debugger") -> Changes:
        """The work whose outcome differs in another capture, or that only one of the two has."""
        return changes(self.trace, later.trace)

    def shrink(self, subject: int | str | Finding, progress: Progress = unwatched) -> Reproducer:
        """Cut the run down to the fewest packets that give the same answer for the same reason.

        The subject is a piece of work by its number, a finding, or a finding's id.
        """
        if isinstance(subject, str):
            subject = finding_named(self.trace, self.findings(include_muted=True), subject)
        elif not isinstance(subject, Finding):
            subject = lookup.work_index(self.trace, subject)
        inputs = [*self.paths, *filter(None, (self.save_path, self.script_path))]
        return shrink(self.analysis, subject, inputs, progress)

    def attach(
        self, path: Path | str, address: int | str | None = None, moment: Moment = Moment.AFTER
    ) -> None:
        """Attach a memory dump, binary or hex. With no address, the dump's own addresses are taken."""
        start = None if address is None else lookup.address_named(self.trace, address)
        attached = self.trace.capture.attached
        self.document.change_attached(
            lambda progress: attached + read_memory(Path(path), start, moment, progress)
        )

    def attach_ibs(self, *paths: Path) -> None:
        """Attach files that are each named after the address of a missing IB, as `ib-800000096000.bin` is."""
        missing = set(map(address_of, lookup.missing_ibs(self.trace)))
        starts = {path: missing.intersection(addresses_in(path.name)) for path in paths}
        attached = self.trace.capture.attached

        def regions(progress: Progress) -> Iterator[Region]:
            yield from attached
            for path, found in starts.items():
                if not found:
                    raise PreddbgError("is not named after a missing IB", file=path.name)
                yield from read_memory(path, min(found), Moment.BEFORE, progress)

        self.document.change_attached(regions)

    def attach_regions(self, regions: Iterable[Region]) -> None:
        attached = (*self.trace.capture.attached, *regions)
        self.document.change_attached(lambda _: attached)

    def detach(self, *regions: Region) -> None:
        """Take away some of `capture.attached`."""
        kept = [each for each in self.trace.capture.attached if each not in regions]
        self.document.change_attached(lambda _: kept)

    @property
    def text(self) -> str:
        """A script's text as it is typed and saved. Setting it runs nothing, so it can hold an error."""
        return self.document.text

    @text.setter
    def text(self, text: str) -> None:
        self.document.type_text(text)

    def replace_text(self, text: str) -> None:
        """Run a new text of the script. A bad one raises and changes nothing. Undo of what-ifs is lost."""
        self.document.run_text(text)

    def reload(self) -> None:
        """Read the files again. The cursor and the user's work stay, but for a script's unsaved text."""
        self.document.reload(self.paths)

    @property
    def paths(self) -> tuple[Path, ...]:
        """The files that `reload` reads."""
        return self.document.paths

    @property
    def options(self) -> ReadOptions:
        return self.document.options

    @property
    def save_path(self) -> Path | None:
        """Where `save` writes if it is given no path: the .pdcap that was opened or last saved."""
        return self.document.save_path

    @property
    def script_path(self) -> Path | None:
        """The text file that a script was read from or last saved to."""
        return self.document.script_path

    @property
    def dirty(self) -> bool:
        """Whether closing now would lose something that the user made."""
        return self.document.dirty

    @property
    def text_dirty(self) -> bool:
        """Whether a script's text differs from that in `paths`, so `reload` would lose it."""
        return self.document.text_dirty

    def save(self, path: Path | str | None = None, *, overwrite: bool = False) -> None:
        """Write a .pdcap with all the user's work. It replaces nothing but another .pdcap.

        If the file has changed since it was opened or saved, this raises ConflictError unless `overwrite`.
        """
        self.document.save(None if path is None else Path(path), overwrite=overwrite)

    def save_text(self, path: Path | str, *, overwrite: bool = False) -> None:
        """Write a script's `text` alone, with its file's encoding and line ends. Only over a script."""
        self.document.save_text(Path(path), overwrite=overwrite)
