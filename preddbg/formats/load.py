"""Open files and pastes of any supported format as a Capture.

The readers of dumps are imported on first use, since a saved capture needs none of them.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from zipfile import ZipFile

from preddbg.capture.inputs import ChipEdit
from preddbg.capture.memory import Moment, Region
from preddbg.capture.model import Capture
from preddbg.errors import PreddbgError
from preddbg.formats.atomic import real_path
from preddbg.formats.native import read_native
from preddbg.formats.native.manifest import MANIFEST_NAME
from preddbg.formats.options import FORMAT_NAMES, NATIVE, ReadOptions
from preddbg.formats.unpack import ARCHIVE_ERRORS
from preddbg.plain_text import printable
from preddbg.pm4.chip_table import named_over
from preddbg.pm4.chips import Chip
from preddbg.progress import Progress, unwatched

__all__ = ["DEFAULTS", "ReadOptions", "read_files", "read_memory", "read_text"]

DEFAULTS = ReadOptions()


def read_files(
    paths: Sequence[Path], options: ReadOptions = DEFAULTS, progress: Progress | None = None
) -> Capture:
    """Read the files as one frame. `progress` gets 0 to 1, and may raise to cancel."""
    _check(options)
    if not paths:
        raise PreddbgError("no file was given")
    progress = _rising(progress or unwatched)
    progress(0)
    native = [path for path in paths if options.format == NATIVE or (not options.format and _is_native(path))]
    if native and len(paths) > 1:
        raise PreddbgError("a capture is opened alone, not with other files", file=native[0].name)
    if native:
        capture = read_native(native[0], progress)
        capture = _on_chip(capture, options.chip, progress) if options.chip else capture
    else:
        from preddbg.formats.detection import read_dump_files

        name = printable(real_path(paths[0]).name)
        name += f" and {len(paths) - 1} more" if len(paths) > 1 else ""
        with _blamed_on(name):
            capture = read_dump_files(paths, name, options, progress)
    progress(1)
    return capture


def read_text(
    text: str, name: str, options: ReadOptions = DEFAULTS, progress: Progress = unwatched
) -> Capture:
    """Read a paste."""
    from preddbg.formats.detection import read_paste

    _check(options)
    with _blamed_on(name):
        return read_paste(text, name, options, _rising(progress))


def read_memory(
    path: Path, address: int | None, moment: Moment, progress: Progress = unwatched
) -> tuple[Region, ...]:
    """Read a memory dump, binary or hex, that starts at `address`. None takes a debugger's addresses."""
    from preddbg.formats.memory_dump import memory_regions

    with _blamed_on(path.name):
        return memory_regions(path, address, moment, _rising(progress))


def _on_chip(capture: Capture, chip: Chip, progress: Progress) -> Capture:
    """A saved capture on another chip. A script's packets depend on the chip, so it is lowered again."""
    edits = capture.saved.edits
    capture = replace(capture, saved=replace(capture.saved, edits=edits.without(*edits.of(ChipEdit))))
    if capture.source is None or not capture.source.is_script:
        return replace(capture, chip=named_over(chip, capture.chip))
    from preddbg.d3d11x.script import compile_script

    lowered = compile_script(capture.source.text, capture.name, chip, progress, switches=edits.switches)
    moved = [call.address for call in lowered.calls] != [call.address for call in capture.calls]
    if capture.saved.edits != capture.saved.edits.on_lowering and (
        moved or lowered.symbols != capture.symbols
    ):
        cause = "its what-if edits belong to another chip's packets. Change the chip in the window instead"
        raise PreddbgError(cause, file=capture.name)
    return replace(lowered, attached=capture.attached, saved=capture.saved, foreign=capture.foreign)


def _check(options: ReadOptions) -> None:
    if options.format not in (None, *FORMAT_NAMES):
        raise PreddbgError(f"unknown format {options.format!r}. Known formats: {', '.join(FORMAT_NAMES)}")
    if options.base is not None and options.base % 4:
        raise PreddbgError(f"the base address {options.base:#x} is not a multiple of 4")


def _rising(progress: Progress) -> Progress:
    """Keep the progress from falling where a reader goes over a text twice."""
    highest = 0.0

    def report(fraction: float) -> None:
        nonlocal highest
        highest = max(highest, fraction)
        progress(highest)

    return report


@contextmanager
def _blamed_on(name: str) -> Iterator[None]:
    try:
        yield
    except PreddbgError as error:
        error.file = error.file or name
        raise
    except MemoryError:
        raise PreddbgError("there is not enough free memory to read it", file=name) from None


def _is_native(path: Path) -> bool:
    # Whatever goes wrong here is reported when the file is read.
    with suppress(*ARCHIVE_ERRORS):
        if path.is_dir():
            return (path / MANIFEST_NAME).exists()
        if path.suffix.lower() == ".pdcap" or path.name == MANIFEST_NAME:
            return True
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(1 << 16)
                if start.startswith(b"PK"):
                    return any(
                        PureWindowsPath(name).name == MANIFEST_NAME for name in ZipFile(file).namelist()
                    )
                return path.suffix.lower() == ".json" and b'"format"' in start
    return False
