"""The Debugger: one capture, its run and a cursor. Steps count from 0, and work and lines from 1."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from preddbg.analysis.causes.explanation import Explanation
from preddbg.analysis.comparison.changes import Changes, changes
from preddbg.analysis.filter import match
from preddbg.analysis.rules.findings import Finding
from preddbg.analysis.summaries.totals import Totals, totals
from preddbg.capture.memory import Moment, Region
from preddbg.capture.model import Capture
from preddbg.capture.saved import Saved
from preddbg.debugger import lookup, rerun
from preddbg.debugger.document import Document
from preddbg.debugger.navigator import Navigator, Stop
from preddbg.debugger.pausing import pausing
from preddbg.debugger.places import Places
from preddbg.debugger.rows import PacketView, Rows, WorkView, packet_view, work_view
from preddbg.debugger.state import Event, Listener, State, Task
from preddbg.debugger.what_if import WhatIf
from preddbg.emulator.run import emulate
from preddbg.errors import PreddbgError
from preddbg.formats.load import DEFAULTS, ReadOptions, read_files, read_memory, read_text
from preddbg.plain_text import with_line_feeds
from preddbg.progress import Progress, part, unwatched
from preddbg.trace.locations import after, location_of, vmid_of
from preddbg.trace.registers import RegisterValue
from preddbg.trace.trace import Trace

__all__ = ["Debugger", "Stop"]


class Debugger(Navigator):
    def __init__(
        self, source: Capture | Trace, paths: Sequence[Path] = (), options: ReadOptions = DEFAULTS
    ) -> None:
        """Debug a capture, or a finished run of one. `paths` and `options` are what it was read with."""
        trace = source if isinstance(source, Trace) else emulate(source)
        if not len(trace.steps):
            raise PreddbgError("holds no packets", file=trace.capture.name)
        state = State(trace)
        super().__init__(state)
        self._document = Document(state, tuple(paths), options)
        self.what_if = WhatIf(state)

    @classmethod
    def open(
        cls, *paths: Path | str, options: ReadOptions = DEFAULTS, progress: Progress = unwatched
    ) -> "Debugger":
        """Open files of any format as one frame. `progress` gets 0 to 1, and may raise to cancel."""
        files = [Path(path) for path in paths]
        return cls._running(read_files(files, options, part(progress, 0, 0.5)), files, options, progress)

    @classmethod
    def from_text(
        cls, text: str, name: str = "paste", options: ReadOptions = DEFAULTS, progress: Progress = unwatched
    ) -> "Debugger":
        """Open a script or a dump that is held in a string."""
        return cls._running(read_text(text, name, options, part(progress, 0, 0.5)), (), options, progress)

    @classmethod
    def _running(
        cls, capture: Capture, files: Sequence[Path], options: ReadOptions, progress: Progress
    ) -> "Debugger":
        debugger = cls(emulate(capture, part(progress, 0.5, 1)), files, options)
        for _ in rerun.unedited_run(debugger._state):
            progress(1)
        return debugger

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
    def capture(self) -> Capture:
        """The capture as it would be saved now."""
        return self._document.capture

    @property
    def saved(self) -> Saved:
        return self._state.saved

    @property
    def places(self) -> Places:
        """Finds what is saved in this run."""
        return self._state.places

    def keep(self, saved: Saved) -> None:
        """Replace what is saved with the capture, but for the edits, which `what_if` changes."""
        self._state.keep(replace(saved, edits=self.saved.edits))

    def mute(self, finding_id: str, muted: bool = True) -> None:
        others = [each for each in self.saved.muted if each != finding_id]
        self.keep(replace(self.saved, muted=tuple(sorted(others + [finding_id] * muted))))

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

    def explain(self, number: int | None = None) -> Explanation:
        """Explain a piece of work, or else whatever is at the cursor."""
        if number is None and self.work_index is not None:
            number = self.work_index + 1
        return self.packet().explain() if number is None else self.draw(number).explain()

    def check(self) -> None:
        """Look for findings now. Only `sliced` needs this, since `findings` looks when it must."""
        self._state.start(self._state.check())

    def findings(self, *, include_muted: bool = False) -> tuple[Finding, ...]:
        """The faults in the stream, in step order."""
        return tuple(
            each for each in self._state.findings if include_muted or each.id not in self.saved.muted
        )

    def totals(self) -> Totals:
        return totals(self.analysis)

    def registers(self) -> dict[str, RegisterValue]:
        """Each register that has been written up to the cursor, by name."""
        return {register.name: register for register in self.trace.registers.at(self.step)}

    def read(self, address: int | str) -> int | None:
        """The 32-bit word at an address after the packet at the cursor, or None if it is not known."""
        vmid, start = vmid_of(self.trace.steps.location(self.step)), lookup.address_named(self.trace, address)
        return self.trace.memory.read(location_of(vmid, start & ~3), after(self.step)).value

    def compare(self, later: "Debugger") -> Changes:
        """The work whose outcome differs in another capture, or that only one of the two has."""
        return changes(self.trace, later.trace)

    def attach(
        self, path: Path | str, address: int | str | None = None, moment: Moment = Moment.AFTER
    ) -> None:
        """Attach a memory dump, binary or hex. With no address, the dump's own addresses are taken."""
        start = None if address is None else lookup.address_named(self.trace, address)

        def task() -> Task:
            regions = yield from pausing(partial(read_memory, Path(path), start, moment))
            yield from self._attaching((*self.trace.capture.attached, *regions))

        self._state.start(task())

    def attach_regions(self, regions: Iterable[Region]) -> None:
        self._state.start(self._attaching((*self.trace.capture.attached, *regions)))

    def detach(self, region: Region) -> None:
        kept = tuple(each for each in self.trace.capture.attached if each != region)
        self._state.start(self._attaching(kept))

    @property
    def text(self) -> str:
        """A script's text as it is typed and saved. Setting it runs nothing, so it can hold an error."""
        return self._document.text

    @text.setter
    def text(self, text: str) -> None:
        self._require_script()
        text = text.removeprefix("\ufeff").encode(errors="replace").decode()
        self._document.text = with_line_feeds(text)
        self._state.notify(Event.SAVED)

    def replace_text(self, text: str) -> None:
        """Run a new text of the script. A bad one raises and changes nothing. Undo of what-ifs is lost."""
        self._require_script()
        old, typed = self.trace.capture, self.text

        def run() -> Task:
            new = yield from rerun.compiling(text, old.name, (yield from self._document.chosen_chip()))
            yield from rerun.with_capture(
                self._state, rerun.with_attached(replace(new, foreign=old.foreign), old)
            )
            if new.source and self.text is typed:  # and not typed over while it ran
                self._document.text = new.source.text

        self._take(run())

    def reload(self, capture: Capture | None = None) -> None:
        """Read the files again, and keep the cursor and the user's work. Or pass what was read from them."""
        new = capture or self._document.read()
        if self.is_script and new.source and new.source.draft and not new.source.text:
            self._document.note_reloaded(new, take_saved=False)  # it has an error, so the last run stays
            self._state.notify(Event.SAVED)
            return
        theirs = self._document.brings_saved(new)
        edits = new.saved.edits if theirs else None
        task = rerun.with_capture(self._state, rerun.with_attached(new, self.trace.capture), edits)
        self._take(task, lambda: self._document.note_reloaded(new, theirs))

    @property
    def paths(self) -> tuple[Path, ...]:
        """The files that `reload` reads."""
        return self._document.paths

    @property
    def options(self) -> ReadOptions:
        return self._document.options

    @property
    def save_path(self) -> Path | None:
        """Where `save` writes if it is given no path: the .pdcap that was opened or last saved."""
        return self._document.save_path

    @property
    def script_path(self) -> Path | None:
        """The text file that a script was read from or last saved to."""
        return self._document.script_path

    @property
    def dirty(self) -> bool:
        """Whether closing now would lose something that the user made."""
        return self._document.dirty

    @property
    def text_dirty(self) -> bool:
        """Whether a script's text differs from that in `paths`, so `reload` would lose it."""
        return self._document.text_dirty

    def save(self, path: Path | str | None = None) -> None:
        """Write a .pdcap with all the user's work. It replaces nothing but another .pdcap."""
        self._document.save(None if path is None else Path(path))

    def save_text(self, path: Path | str) -> None:
        """Write a script's `text` alone, with its file's encoding and line ends. Only over a script."""
        self._document.save_text(Path(path))

    def _require_script(self) -> None:
        if not self.is_script:
            raise PreddbgError("only a script's text can be changed")

    def _take(self, run: Task, then: Callable[[], None] = lambda: None) -> None:
        def task() -> Task:
            yield from run
            self.what_if.forget_history()
            then()
            self._state.notify(Event.TRACE)

        self._state.start(task())

    def _attaching(self, attached: tuple[Region, ...]) -> Task:
        capture = replace(self.trace.capture, attached=attached)
        yield from rerun.with_capture(self._state, capture, self.saved.edits)
        self._state.notify(Event.TRACE)
