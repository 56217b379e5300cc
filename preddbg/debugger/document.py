"""The files behind a Debugger: reading them again, saving, and whether anything is unsaved."""

from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from preddbg.capture.model import Capture
from preddbg.capture.saved import Saved
from preddbg.debugger.rerun import compiling
from preddbg.debugger.script_file import write_script
from preddbg.debugger.state import Event, State
from preddbg.errors import PreddbgError
from preddbg.formats.load import ReadOptions, read_files
from preddbg.formats.native import write_pdcap
from preddbg.formats.native.manifest import MANIFEST_NAME
from preddbg.formats.samples import is_sample
from preddbg.pm4.chips import Chip

SUFFIX = ".pdcap"
_SCRIPT_SUFFIXES = (".cpp", ".cc", ".cxx", ".c", ".h", ".hpp", ".inl")


def save_capture(capture: Capture, path: Path) -> None:
    """Write a .pdcap atomically, and never over a file of another kind."""
    _refuse_sample(path)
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


def _refuse_sample(path: Path) -> None:
    if is_sample(path):
        raise PreddbgError("is among the bundled samples. Choose another folder", file=str(path))


def _is_other_than_script(path: Path) -> bool:
    if not path.exists():
        return False
    if path.suffix.lower() not in _SCRIPT_SUFFIXES:
        return True
    try:
        return not read_files([path]).is_script  # an array of dwords is C++ too
    except PreddbgError:
        return False


def _text_of(capture: Capture) -> str:
    source = capture.source
    if source is None or not source.is_script:
        return ""
    return source.text if source.draft is None else source.draft


class Document:
    def __init__(self, state: State, paths: tuple[Path, ...], options: ReadOptions) -> None:
        self._state = state
        self.paths = tuple(path.absolute() for path in paths)
        self.options = options
        self.text = self._text_in_paths = _text_of(state.capture)  # as typed, whether or not it has run
        # Saving in place would make a chip that was chosen for one look the file's own.
        self.save_path = None if options.chip else self._only_path(SUFFIX)
        if self.save_path and (is_sample(self.save_path) or not _is_replaceable(self.save_path)):
            self.save_path = None
        self._on_disk = state.capture
        self._chosen: tuple[Chip | None] | None = None

    @property
    def capture(self) -> Capture:
        capture = self._state.capture
        if not capture.source or not capture.source.is_script:
            return capture
        draft = None if self.text == capture.source.text else self.text
        return replace(capture, source=replace(capture.source, draft=draft))

    @property
    def script_path(self) -> Path | None:
        return self._only_path(*_SCRIPT_SUFFIXES, ".txt") if self._state.capture.is_script else None

    @property
    def dirty(self) -> bool:
        now, kept = self._state.capture, self._on_disk
        return (self.text, now.saved, now.attached) != (_text_of(kept), kept.saved, kept.attached)

    @property
    def text_dirty(self) -> bool:
        return self.text != self._text_in_paths

    def chosen_chip(self) -> Generator[float, None, Chip | None]:
        """The chip that a script was opened with, where that overrides its text."""
        if self._chosen is None:
            capture, chip = self._state.trace.capture, self.options.chip
            if chip is None and capture.source and not self.script_path:
                with suppress(PreddbgError):  # a saved script may no longer compile
                    stated = (yield from compiling(capture.source.text, capture.name, None)).chip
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
        self.text = self._text_in_paths = _text_of(capture)
        if take_saved:
            self._state.saved = capture.saved
        if self._saves_in_place:
            self._on_disk = capture

    @property
    def _saves_in_place(self) -> bool:
        return self.save_path in (None, *self.paths)

    def _only_path(self, *suffixes: str) -> Path | None:
        return self.paths[0] if len(self.paths) == 1 and self.paths[0].suffix.lower() in suffixes else None

    def save(self, path: Path | None) -> None:
        path = path or self.save_path
        if path is None:
            raise PreddbgError(f"give the name of the {SUFFIX} file to save")
        capture = self.capture
        save_capture(capture, path)
        self.save_path, self._on_disk = path.absolute(), capture
        if self._saves_in_place:
            self._text_in_paths = self.text
        self._state.notify(Event.SAVED)

    def save_text(self, path: Path) -> None:
        if not self._state.capture.is_script:
            raise PreddbgError("only a script is saved as text")
        if path.suffix.lower() == SUFFIX:
            raise PreddbgError(f"a script's text is saved as .cpp, not as {SUFFIX}", file=str(path))
        _refuse_sample(path)
        if path.absolute() != self.script_path and _is_other_than_script(path):
            raise PreddbgError("is not a script, so it is not overwritten", file=str(path))
        write_script(self.text, path, self.script_path)
        self.paths, self.save_path, self._text_in_paths = (path.absolute(),), None, self.text
        self._on_disk = replace(self._on_disk, source=self.capture.source)
        self.options = replace(self.options, format="script")
        self._state.notify(Event.SAVED)
