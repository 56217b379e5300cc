"""The Document: what is on disk, what is shown and what is unsaved. Each reload and save goes through it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from os.path import realpath
from pathlib import Path

from preddbg.capture.memory import Region
from preddbg.capture.model import Capture
from preddbg.capture.saved import Saved
from preddbg.d3d11x.script import compile_script
from preddbg.debugger import disk, rerun
from preddbg.debugger.disk import SUFFIX, Stamp
from preddbg.debugger.lookup import missing_ibs
from preddbg.debugger.rerun import Rerun
from preddbg.debugger.script_file import write_script
from preddbg.debugger.state import Event, State
from preddbg.debugger.what_if import WhatIf
from preddbg.errors import ConflictError, PreddbgError
from preddbg.formats.load import ReadOptions, read_files
from preddbg.formats.samples import is_sample
from preddbg.pm4.chips import Chip
from preddbg.progress import Progress, part


@dataclass(frozen=True, slots=True)
class Work:
    """All that the user can add to a capture, and so could lose. The cursor is no part of it."""

    text: str = ""  # of a script
    saved: Saved = field(default_factory=Saved)
    attached: tuple[Region, ...] = ()


def work_in(capture: Capture) -> Work:
    text = ""
    if capture.source and capture.is_script:
        text = capture.source.text if capture.source.draft is None else capture.source.draft
    return Work(text, replace(capture.saved, cursor=None), capture.attached)


def stamps_of(paths: Iterable[Path]) -> dict[str, Stamp]:
    """By real path, so that two names for one file share a stamp."""
    return {realpath(path): disk.stamp_of(path) for path in paths}


@dataclass(frozen=True, slots=True)
class Origin:
    """What a recovery copy needs to know of the files that its work belongs to."""

    name: str
    paths: tuple[str, ...]
    options: ReadOptions
    save_path: str | None
    stamps: dict[str, Stamp]
    text_in_paths: str
    hides_work: bool
    left_behind: tuple[str, ...]  # as in Foreign


@dataclass(frozen=True, slots=True)
class _Reading:
    """The files as they were read again."""

    paths: tuple[Path, ...]
    stamps: Mapping[str, Stamp]  # from just before
    capture: Capture
    rerun: Rerun | None = None  # None for a script with an error, whose last run stays
    has_own_edits: bool = False  # it ran with the file's what-ifs, not with the user's


class Document:
    """Ties a Debugger's state to its files.

    It compares three versions of the user's work: the one shown, the one in the files that `reload` reads,
    and the one that was last saved. The last two differ once a dump has been saved as a .pdcap. It also
    holds a stamp of each file as it was read or written, so that no save replaces what was never seen.
    """

    def __init__(self, state: State, what_if: WhatIf, paths: Sequence[Path], options: ReadOptions) -> None:
        self._state = state
        self._what_if = what_if
        self.paths = tuple(path.absolute() for path in paths)
        self.options = options
        self.stamps = stamps_of(self.paths)
        self._in_paths = self._last_saved = work_in(state.capture)
        self.text = self._in_paths.text  # as typed, whether or not it has run
        # Saving in place would make a chip that was chosen for one look the file's own.
        self.save_path = None if options.chip else self._only_path(SUFFIX)
        if self.save_path and (is_sample(self.save_path) or not disk.takes_capture(self.save_path)):
            self.save_path = None
        self._hides_work = False  # `paths` hold another's notes or what-ifs, and ours are shown instead
        self._is_recovered = False  # and not saved since
        self._is_chip_chosen: bool | None = None  # None until a new text needs to know

    @property
    def capture(self) -> Capture:
        capture = self._state.capture
        if not capture.source or not capture.is_script:
            return capture
        draft = None if self.text == capture.source.text else self.text
        return replace(capture, source=replace(capture.source, draft=draft))

    @property
    def script_path(self) -> Path | None:
        return self._only_path(*disk.SCRIPT_SUFFIXES, ".txt") if self._state.capture.is_script else None

    @property
    def dirty(self) -> bool:
        shown = work_in(self.capture)
        if self.save_path is None and self.paths and shown != self._last_saved and is_sample(self.paths[0]):
            # Breakpoints are how one looks around a sample.
            shown = replace(shown, saved=replace(shown.saved, breakpoints=self._last_saved.saved.breakpoints))
        return shown != self._last_saved or self._is_recovered

    @property
    def text_dirty(self) -> bool:
        return self.text != self._in_paths.text

    @property
    def changed_on_disk(self) -> bool:
        """Whether `paths` have changed since they were read or written. A file that is gone has not."""
        now = stamps_of(self.paths)
        return all(now.values()) and any(self.stamps.get(name) != stamp for name, stamp in now.items())

    @property
    def origin(self) -> Origin:
        capture = self._state.trace.capture
        return Origin(
            name=capture.name,
            paths=tuple(map(str, self.paths)),
            options=self.options,
            save_path=str(self.save_path) if self.save_path else None,
            stamps=dict(self.stamps),
            text_in_paths=self._in_paths.text,
            hides_work=self._hides_work,
            left_behind=capture.foreign.left_behind,
        )

    def resume(self, origin: Origin) -> None:
        """Take what is shown for recovered work, none of which is known to be saved."""
        self.save_path = Path(origin.save_path) if origin.save_path else None
        self.stamps = dict(origin.stamps)
        self._in_paths = self._last_saved = Work(origin.text_in_paths)
        self._hides_work = origin.hides_work
        self._is_recovered = True

    def type_text(self, text: str) -> None:
        self._require_script()
        self.text = text.removeprefix("\ufeff").encode(errors="replace").decode()
        self._state.notify(Event.SAVED)

    def run_text(self, text: str) -> None:
        self._require_script()
        old = self._state.trace.capture
        typed = self.text

        def work(progress: Progress) -> Rerun:
            chip = self._chosen_chip(part(progress, 0, 0))
            new = compile_script(text, old.name, chip, part(progress, 0, 0.7))
            new = rerun.carried_over(replace(new, foreign=old.foreign), old)
            return rerun.with_input(self._state, new, part(progress, 0.7, 1))

        def finish(result: Rerun) -> None:
            if self.text == typed:  # and not typed over while it ran
                self.text = work_in(result.edited.trace.capture).text
            self._show_input(result)
            self._state.notify(Event.TRACE)

        self._state.start(work, finish)

    def change_attached(self, regions: Callable[[Progress], Iterable[Region]]) -> None:
        """Replace the attached memory with what `regions` gives, which may be slow."""

        def work(progress: Progress) -> Rerun:
            attached = tuple(regions(part(progress, 0, 0.2)))
            capture = replace(self._state.capture, attached=attached)
            return rerun.with_saved(self._state, capture, part(progress, 0.2, 1))

        def finish(result: Rerun) -> None:
            rerun.apply(self._state, result)
            self._state.notify(Event.TRACE)

        self._state.start(work, finish)

    def reload(self, paths: Sequence[Path]) -> None:
        """Read these files in place of `paths`. Text that is typed meanwhile makes it fail."""
        if not paths:
            raise PreddbgError("this capture was not read from a file")
        typed = self.text

        def finish(reading: _Reading) -> None:
            if self.text != typed:
                raise ConflictError("text was typed while the file was read, so it was not reloaded")
            self._show_reading(reading)

        self._state.start(lambda progress: self._read(tuple(map(Path.absolute, paths)), progress), finish)

    def add_ibs(self, paths: Sequence[Path]) -> None:
        """Read more files with `paths`. It fails unless they hold IBs that were missing, and no submit."""
        shown = self._state.trace
        if not self.paths:
            raise PreddbgError("this capture was not read from a file")
        frame = tuple(dict.fromkeys((*self.paths, *map(Path.absolute, paths))))

        def work(progress: Progress) -> _Reading:
            reading = self._read(frame, progress)
            new = reading.rerun.edited.trace if reading.rerun else shown
            is_same_frame = len(new.capture.submits) == len(shown.capture.submits)
            if not is_same_frame or set(missing_ibs(shown)) <= set(missing_ibs(new)):
                raise PreddbgError("holds no IB that this capture lacks", file=paths[0].name)
            return reading

        self._state.start(work, self._show_reading)

    def allow_overwrite(self, path: Path, stamp: Stamp) -> None:
        """Let a save replace the file as it was when it had this stamp, and no later version."""
        self.stamps[realpath(path)] = stamp
        if self._is_in_paths(path):
            self._hides_work = False

    def save(self, path: Path | None, *, overwrite: bool) -> None:
        target = path or self.save_path
        if target is None:
            raise PreddbgError(f"give the name of the {SUFFIX} file to save")
        capture = self.snapshot()

        def refuse_changed() -> None:
            if not overwrite:
                self._refuse_changed(target)

        def work(progress: Progress) -> None:
            def pause(fraction: float) -> None:
                progress(fraction)
                refuse_changed()  # it can change during any pause

            refuse_changed()
            try:
                disk.save_capture(capture, target, pause)
            except PreddbgError:
                refuse_changed()  # the writer words any error as its own
                raise

        def finish(_: None) -> None:
            self.save_path = target.absolute()
            self._last_saved = work_in(capture)
            self._note_written(target, self._last_saved)

        self._state.start(work, finish)

    def save_text(self, path: Path, *, overwrite: bool) -> None:
        if not self._state.capture.is_script:
            raise PreddbgError("only a script is saved as text")
        disk.check_takes_script(path, self.script_path)
        if not overwrite:
            self._refuse_changed(path)
        write_script(self.text, path, self.script_path)
        self.paths = (path.absolute(),)
        self.save_path = None
        self.options = replace(self.options, format="script")
        self._last_saved = replace(self._last_saved, text=self.text)
        self._note_written(path, Work(self.text))

    def snapshot(self) -> Capture:
        """The capture as it is saved: with the text as typed, and with the cursor."""
        state = self._state
        return replace(self.capture, saved=replace(state.saved, cursor=state.places.place(state.cursor)))

    def _read(self, paths: tuple[Path, ...], progress: Progress) -> _Reading:
        state = self._state
        stamps = stamps_of(paths)
        new = read_files(paths, self.options, part(progress, 0, 0.4))
        reading = _Reading(paths, stamps, new)
        if state.capture.is_script and new.source and new.source.draft and not new.source.text:
            return reading
        has_own_edits = new.saved != Saved() and self._may_take_saved
        run = rerun.with_saved if has_own_edits else rerun.with_input
        result = run(state, rerun.carried_over(new, state.trace.capture), part(progress, 0.4, 1))
        return replace(reading, rerun=result, has_own_edits=has_own_edits)

    def _show_reading(self, reading: _Reading) -> None:
        """The work that is saved in a file is shown, unless the user has unsaved work that it would hide."""
        theirs = work_in(reading.capture)
        takes_theirs = reading.has_own_edits and self._may_take_saved
        if reading.rerun:
            self._show_input(reading.rerun)
        if takes_theirs:
            self._state.saved = theirs.saved
        if theirs.saved in (Saved(), self._state.saved):
            self._hides_work = False
        elif theirs.saved != self._in_paths.saved:
            self._hides_work = True
        if self._saves_in_place:
            self._last_saved = theirs
        self._is_chip_chosen = None
        self.paths = reading.paths
        self.stamps.update(reading.stamps)
        self._in_paths = theirs
        self.text = theirs.text
        self._state.notify(Event.TRACE if reading.rerun else Event.SAVED)

    def _show_input(self, result: Rerun) -> None:
        rerun.apply(self._state, result)
        self._what_if.forget_history()

    def _chosen_chip(self, progress: Progress) -> Chip | None:
        """The chip that overrides a script's text. In a .pdcap, only compiling the text tells if one does."""
        capture = self._state.trace.capture
        if self.options.chip or not capture.source:
            return self.options.chip
        if self._is_chip_chosen is None:
            stated = capture.chip
            if not self.script_path:
                with suppress(PreddbgError):  # a saved script may no longer compile
                    stated = compile_script(capture.source.text, capture.name, None, progress).chip
            self._is_chip_chosen = stated != capture.chip
        return capture.chip if self._is_chip_chosen else None

    def _refuse_changed(self, path: Path) -> None:
        name = realpath(path)
        stamp = disk.stamp_of(path)
        is_changed = stamp != self.stamps.get(name, stamp)
        if stamp and (is_changed or (self._hides_work and self._is_in_paths(path))):
            raise ConflictError("has changed on disk since it was opened or saved", file=str(path))

    def _note_written(self, path: Path, work: Work) -> None:
        self._is_recovered = False
        self.stamps.update(stamps_of([path]))
        if self._is_in_paths(path):
            self._in_paths = work
            self._hides_work = False
        self._state.notify(Event.SAVED)

    @property
    def _may_take_saved(self) -> bool:
        is_saved = self._state.saved == self._last_saved.saved and not self._is_recovered
        return is_saved and self._saves_in_place

    @property
    def _saves_in_place(self) -> bool:
        return self.save_path is None or self._is_in_paths(self.save_path)

    def _is_in_paths(self, path: Path) -> bool:
        return realpath(path) in map(realpath, self.paths)

    def _only_path(self, *suffixes: str) -> Path | None:
        return self.paths[0] if len(self.paths) == 1 and self.paths[0].suffix.lower() in suffixes else None

    def _require_script(self) -> None:
        if not self._state.capture.is_script:
            raise PreddbgError("only a script's text can be changed")
