"""The files behind a Debugger: reading them again, saving, and whether anything is unsaved."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from secrets import token_hex
from zipfile import BadZipFile, ZipFile

from preddbg.capture.model import Capture
from preddbg.capture.saved import Saved
from preddbg.d3d11x.script import compile_script
from preddbg.debugger.state import Event, State
from preddbg.errors import PreddbgError
from preddbg.formats.load import ReadOptions, read_files
from preddbg.formats.native import write_pdcap
from preddbg.formats.native.manifest import MANIFEST_NAME
from preddbg.pm4.chips import Chip

SUFFIX = ".pdcap"
_SCRIPT_SUFFIXES = (".cpp", ".cc", ".cxx", ".c", ".h", ".hpp", ".inl")


def save_capture(capture: Capture, path: Path) -> None:
    """Write a .pdcap atomically, and never over a file of another kind."""
    if path.suffix.lower() != SUFFIX:
        raise PreddbgError(f"a capture is saved under a name that ends in {SUFFIX}", file=str(path))
    if not _is_replaceable(path):
        raise PreddbgError("is not a preddbg capture, so it is not overwritten", file=str(path))
    write_pdcap(capture, path)


def _is_replaceable(path: Path) -> bool:
    try:
        if not path.exists() or (path.is_file() and not path.stat().st_size):
            return True
        with ZipFile(path) as archive:
            return any(name.endswith(MANIFEST_NAME) for name in archive.namelist())
    except (OSError, BadZipFile):
        return False


class Document:
    def __init__(self, state: State, paths: tuple[Path, ...], options: ReadOptions) -> None:
        self._state = state
        self.paths = tuple(path.absolute() for path in paths)
        self.options = options
        self.save_path: Path | None = None
        self._on_disk = state.capture
        self._chosen: tuple[Chip | None] | None = None

    @property
    def dirty(self) -> bool:
        now, kept = self._state.capture, self._on_disk
        return self.text_dirty or (now.saved, now.attached) != (kept.saved, kept.attached)

    @property
    def text_dirty(self) -> bool:
        return self._state.trace.capture.source != self._on_disk.source

    def chosen_chip(self) -> Chip | None:
        """The chip that a script was opened with, where that overrides its text."""
        if self._chosen is None:
            capture, chip = self._state.trace.capture, self.options.chip
            if chip is None and capture.source:
                with suppress(PreddbgError):  # a saved script may no longer compile
                    stated = compile_script(capture.source.text, capture.name).chip
                    chip = None if stated == capture.chip else capture.chip
            self._chosen = (chip,)
        return self._chosen[0]

    def read(self) -> Capture:
        if not self.paths:
            raise PreddbgError("this capture was not read from a file")
        return read_files(self.paths, self.options)

    def brings_saved(self, capture: Capture) -> bool:
        """Whether a capture that was read again has work saved in it, and the user has added none."""
        return self._saves_in_place and capture.saved != Saved() and self._state.saved == self._on_disk.saved

    def note_reloaded(self, capture: Capture, take_saved: bool) -> None:
        self._chosen = None
        if take_saved:
            self._state.saved = capture.saved
        if self._saves_in_place:
            self._on_disk = capture

    @property
    def _saves_in_place(self) -> bool:
        return self.save_path in (None, *self.paths)

    def save(self, path: Path | None) -> None:
        path = path or self.save_path
        if path is None:
            raise PreddbgError(f"give the name of the {SUFFIX} file to save")
        capture = self._state.capture
        save_capture(capture, path)
        self.save_path, self._on_disk = path.absolute(), capture
        self._state.notify(Event.SAVED)

    def save_text(self, path: Path) -> None:
        source = self._state.trace.capture.source
        if not source or not source.is_script:
            raise PreddbgError("only a script is saved as text")
        if path.suffix.lower() == SUFFIX:
            raise PreddbgError(f"a script's text is saved as .cpp, not as {SUFFIX}", file=str(path))
        own = path.absolute() in self.paths
        if not own and path.suffix.lower() not in _SCRIPT_SUFFIXES and path.exists():
            raise PreddbgError("is not a C++ file, so it is not overwritten", file=str(path))
        target = path.resolve()
        scratch = target.parent / f".{token_hex(8)}.cpp"
        try:
            try:
                scratch.write_text(source.text, "utf-8", "replace")
                scratch.replace(target)
            finally:
                scratch.unlink(missing_ok=True)
        except OSError as error:
            raise PreddbgError(f"cannot be saved: {error.strerror or error}", file=str(path)) from error
        self.paths, self._on_disk = (path.absolute(),), replace(self._on_disk, source=source)
        self.options = replace(self.options, format="script")
        self._state.notify(Event.SAVED)
