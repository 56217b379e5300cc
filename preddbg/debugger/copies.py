"""A recovery copy: a .pdcap of unsaved work, with one more file that says where the work belongs."""

import json
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import msgspec

from preddbg.capture.model import Capture
from preddbg.debugger.debugger import Debugger
from preddbg.debugger.document import Origin
from preddbg.errors import PreddbgError
from preddbg.formats.native import read_native, write_pdcap
from preddbg.formats.unpack import ARCHIVE_ERRORS
from preddbg.progress import Progress, part

_ORIGIN_NAME = "preddbg-origin.json"


def copy_of(debugger: Debugger) -> Capture:
    """What `write_copy` takes. It does not change as the user goes on."""
    capture = debugger.document.snapshot()
    # msgspec's own encoder refuses the name of a file that is not UTF-8.
    origin = json.dumps(msgspec.to_builtins(debugger.document.origin)).encode()
    foreign = replace(capture.foreign, files=(*capture.foreign.files, (_ORIGIN_NAME, origin)))
    return replace(capture, foreign=foreign)


def write_copy(copy: Capture, path: Path, progress: Progress) -> None:
    """Write it atomically, for its owner's eyes alone."""
    try:
        path.parent.mkdir(mode=0o700, exist_ok=True)
        path.touch(mode=0o600)  # the new file takes the old one's mode
    except OSError as error:
        raise PreddbgError(f"cannot be saved: {error.strerror or error}", file=str(path)) from error
    write_pdcap(copy, path, progress)


def name_in(path: Path) -> str:
    """The name of the capture that a copy is of."""
    try:
        origin = _origin_in(path)
    except PreddbgError:
        return "a capture"
    return Path(origin.save_path or origin.name).name


def open_copy(path: Path, progress: Progress) -> Debugger:
    """Open the work as it was: unsaved, and tied to its own files and not to the copy."""
    origin = _origin_in(path)
    copy = read_native(path, part(progress, 0, 0.5))
    files = tuple(file for file in copy.foreign.files if file[0] != _ORIGIN_NAME)
    foreign = replace(copy.foreign, files=files, left_behind=origin.left_behind)
    capture = replace(copy, name=origin.name, foreign=foreign)
    paths = [Path(each) for each in origin.paths]
    debugger = Debugger.from_capture(capture, paths, origin.options, progress=part(progress, 0.5, 1))
    debugger.document.resume(origin)
    return debugger


def _origin_in(path: Path) -> Origin:
    try:
        with ZipFile(path) as archive:
            return msgspec.convert(json.loads(archive.read(_ORIGIN_NAME)), Origin)
    except (*ARCHIVE_ERRORS, KeyError, ValueError, msgspec.ValidationError) as error:
        raise PreddbgError("is not a whole recovery copy", file=str(path)) from error
