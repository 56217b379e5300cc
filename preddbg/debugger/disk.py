"""Which files a save may replace, and how to tell that a file has changed."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from preddbg.capture.model import Capture
from preddbg.errors import PreddbgError
from preddbg.formats.annotated.directives import END, START
from preddbg.formats.limits import MAX_TEXT_BYTES
from preddbg.formats.load import read_files
from preddbg.formats.native import write_pdcap
from preddbg.formats.native.manifest import MANIFEST_NAME
from preddbg.formats.samples import is_sample
from preddbg.progress import Progress, unwatched

SUFFIX = ".pdcap"
SCRIPT_SUFFIXES = (".cpp", ".cc", ".cxx", ".c", ".h", ".hpp", ".inl")

# The time, size and number of a file, or of each file in a folder. It is empty for one that is gone.
Stamp = tuple[tuple[int, int, int], ...]


def stamp_of(path: Path) -> Stamp:
    """A folder's stamp leaves out the captures that are saved in it, which are no part of its frame."""
    try:
        files = [path]
        if path.is_dir():
            files = sorted(each for each in path.iterdir() if each.suffix.lower() != SUFFIX)
        return tuple((each.st_mtime_ns, each.st_size, each.st_ino) for each in map(os.stat, files))
    except OSError:
        return ()


def save_capture(capture: Capture, path: Path, progress: Progress = unwatched) -> None:
    """Write a .pdcap atomically, and never over a file of another kind."""
    check_destination(path)
    write_pdcap(capture, path, progress)


def check_destination(path: Path) -> None:
    """Raise unless a capture may be saved under this name."""
    _refuse_sample(path)
    if path.suffix.lower() != SUFFIX:
        raise PreddbgError(f"a capture is saved under a name that ends in {SUFFIX}", file=str(path))
    if not takes_capture(path):
        raise PreddbgError("is not a preddbg capture, so it is not overwritten", file=str(path))


def refuse_inputs(path: Path, inputs: Iterable[Path]) -> None:
    """Raise if writing here would replace one of these files, under any of its names."""
    with suppress(OSError):
        if any(each.exists() and path.samefile(each) for each in inputs):
            raise PreddbgError("is the input, so it is not overwritten", file=str(path))


def check_takes_annotated_hex(path: Path) -> None:
    """Raise unless the file is absent, empty or nothing but annotated hex."""
    _refuse_sample(path)
    with suppress(OSError):  # what is wrong with it is reported when it is written
        if path.is_file() and path.stat().st_size:
            text = path.read_bytes().strip() if path.stat().st_size < MAX_TEXT_BYTES else b""
            if not (text.startswith(START.encode()) and text.endswith(END.encode())):
                raise PreddbgError("is not a reproducer, so it is not overwritten", file=str(path))


def takes_capture(path: Path) -> bool:
    """Whether the file is absent, empty or a .pdcap."""
    try:
        if not path.exists() or (path.is_file() and not path.stat().st_size):
            return True
        with ZipFile(path) as archive:
            return any(name.endswith(MANIFEST_NAME) for name in archive.namelist())
    except (OSError, BadZipFile):
        return False


def check_takes_script(path: Path, own_path: Path | None) -> None:
    """Raise unless the file is absent, is the script's own, or holds another script."""
    if path.suffix.lower() == SUFFIX:
        raise PreddbgError(f"a script's text is saved as .cpp, not as {SUFFIX}", file=str(path))
    _refuse_sample(path)
    if path.absolute() != own_path and _is_other_than_script(path):
        raise PreddbgError("is not a script, so it is not overwritten", file=str(path))


def _refuse_sample(path: Path) -> None:
    if is_sample(path):
        raise PreddbgError("is among the bundled samples. Choose another folder", file=str(path))


def _is_other_than_script(path: Path) -> bool:
    if not path.exists():
        return False
    if path.suffix.lower() not in SCRIPT_SUFFIXES:
        return True
    try:
        return not read_files([path]).is_script  # an array of dwords is C++ too
    except PreddbgError:
        return False
