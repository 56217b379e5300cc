"""Find the file behind a path, and replace it only with a whole new one."""

import os
import shutil
import stat
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

from preddbg.errors import PreddbgError
from preddbg.progress import Progress, unwatched

_POLL_SECONDS = 0.005


def real_path(path: Path) -> Path:
    """Follow links. Unlike Path.resolve it takes a loop, which is then reported when the file is opened."""
    return Path(os.path.realpath(path))


def write_atomically(
    path: Path, data: bytes, check: Callable[[Path], object] | None = None, *, progress: Progress = unwatched
) -> None:
    """`check` gets the new file before it takes the old one's place, and may raise PreddbgError."""
    target = real_path(path)
    scratch = target.parent / f".{os.urandom(8).hex()}{path.suffix}"
    try:
        with suppress(FileNotFoundError):
            if not stat.S_ISREG(target.stat().st_mode):
                raise PreddbgError("it is a folder, a pipe or a device, not a file")
        try:
            _write_through(scratch, data, progress)
            if check:
                check(scratch)
            progress(1)  # the last chance to cancel
            if target.is_file():
                target.open("r+b").close()  # renaming would replace a read-only file
                shutil.copymode(target, scratch)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise PreddbgError(f"cannot be saved: {error.strerror or error}", file=str(path)) from error
    except PreddbgError as error:
        raise PreddbgError(f"cannot be saved: {error.cause}", file=str(path)) from error


def _write_through(path: Path, data: bytes, progress: Progress) -> None:
    """A busy disk can take seconds to confirm a write, so a thread waits while progress is reported."""

    def write() -> None:
        with path.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        while not wait([writing], _POLL_SECONDS).done:
            progress(0)
        writing.result()
