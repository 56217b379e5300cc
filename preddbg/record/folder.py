"""The journal's folder, from the recorder's side: making it, keeping it small, saving it and removing it."""

import os
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from shlex import quote
from typing import BinaryIO

from preddbg.capture.model import Capture
from preddbg.errors import PreddbgError
from preddbg.formats.native import write_pdcap
from preddbg.progress import Progress, part, unwatched
from preddbg.record.assembly import MAX_KEPT_BYTES, NothingRecordedError, assemble
from preddbg.record.journal import (
    LOCK_NAME,
    WAIT_MS,
    Entry,
    Listing,
    Name,
    first_hung,
    has_finished,
    list_journal,
)

SUFFIX = ".journal"
_SETTLED_NS = 2 * WAIT_MS * 1_000_000


def require_linux() -> None:
    if sys.platform != "linux":
        raise PreddbgError(
            "recording needs Linux and its amdgpu driver. Elsewhere, an engine or emulator can write a "
            "capture itself: see docs/capture-format.md"
        )


class JournalFolder:
    """A journal on disk. It lies beside the output, and not in RAM, so that it outlasts a lock-up."""

    def __init__(self, path: Path, last: int) -> None:
        self.path = path.absolute()
        self.submit_count = 0  # with those that have been deleted
        self.size_bytes = 0
        self.why_stopped = ""
        self._last = last
        self._lock: BinaryIO | None = None
        self._deleted_count = 0
        self._sizes: dict[Name, int] = {}  # of finished submits, which no longer change

    @property
    def advice(self) -> str:
        return f"Save it with `preddbg record --finish {quote(str(self.path))}`"

    def create(self) -> None:
        """Make the folder, and let the hook write to it until `close`."""
        try:
            if self.path.is_dir():
                self.require_closed()
                if list_journal(self.path).submits:
                    cause = f"an earlier recording was not saved. {self.advice}, or delete that folder"
                    raise PreddbgError(cause)
                self.remove()
            self.path.mkdir(mode=0o700)
            self._lock = open(self.path / LOCK_NAME, "xb", opener=_open_privately)  # noqa: SIM115
            _take_lock(self._lock)
        except OSError as error:
            cause = f"a recording cannot be written here: {error.strerror}"
            raise PreddbgError(cause, file=str(self.path)) from error

    def close(self) -> None:
        if self._lock:
            self._lock.close()
            self._lock = None

    def require_closed(self) -> None:
        try:
            with (self.path / LOCK_NAME).open("rb") as lock:
                _take_lock(lock, shared=True)
        except BlockingIOError:
            raise PreddbgError("another recording is being written here", file=str(self.path)) from None
        except OSError:
            pass  # there is no lock

    def trim(self) -> None:
        """Delete the submits that are too old to keep, and count what is left."""
        with suppress(OSError):  # saving will say what is wrong
            listing = list_journal(self.path)
            hung = first_hung(listing)
            kept_count = total_bytes = 0
            for name, entries in reversed(listing.submits.items()):
                is_sent = Entry.SENT in entries
                has_room = kept_count < self._last and total_bytes < MAX_KEPT_BYTES
                if is_sent and (has_room or name == hung):
                    kept_count += 1
                    total_bytes += self._size_of(name, entries)
                elif not has_room:
                    self._delete(name, entries)
                    self._deleted_count += is_sent
            self.submit_count = self._deleted_count + kept_count
            self.size_bytes = total_bytes
            self.why_stopped = listing.why_stopped

    def _size_of(self, name: Name, entries: set[Entry]) -> int:
        size_bytes = self._sizes.get(name)
        if size_bytes is None:
            size_bytes = sum((self.path / name.file(entry)).stat().st_size for entry in entries)
            if has_finished(entries):
                self._sizes[name] = size_bytes
        return size_bytes

    def _delete(self, name: Name, entries: set[Entry]) -> None:
        self._sizes.pop(name, None)
        for entry in entries:
            (self.path / name.file(entry)).unlink(missing_ok=True)

    def save(self, output: Path, progress: Progress = unwatched) -> Capture:
        """Write what the journal holds now as a capture that only the user can read."""
        try:
            listing = list_journal(self.path)
            if self._lock:
                listing = _without_latest(listing)
            capture = assemble(self.path, listing, self._last, part(progress, 0, 0.6))
        except OSError as error:
            raise PreddbgError(f"cannot be read: {error.strerror}", file=str(self.path)) from error
        usual_mask = os.umask(0o077)
        try:
            write_pdcap(capture, output, part(progress, 0.6, 1))
        finally:
            os.umask(usual_mask)
        with suppress(OSError):  # it has the mode of any file that it replaced
            output.chmod(0o600)
        return replace(capture, name=output.name)

    def finish(self, output: Path, progress: Progress = unwatched) -> Capture:
        """Save the capture and remove the journal, which stays if it holds anything that was not saved."""
        self.close()
        try:
            capture = self.save(output, progress)
        except NothingRecordedError:
            if not list_journal(self.path).submits:
                self.remove()
            raise
        except PreddbgError as error:
            if not self.path.is_dir():
                raise
            cause = f"{error.cause}. The journal is kept. {self.advice}, with -o for another place"
            raise PreddbgError(cause, file=error.file) from error
        self.remove()
        return capture

    def remove(self) -> None:
        """Delete the journal's own files, and the folder if that empties it."""
        self.close()
        with suppress(OSError):
            for file in list_journal(self.path).files:
                (self.path / file).unlink(missing_ok=True)
            self.path.rmdir()


def _open_privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _take_lock(file: BinaryIO, shared: bool = False) -> None:
    import fcntl  # which Windows lacks

    fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)


def _without_latest(listing: Listing) -> Listing:
    """Leave out what a running program has only just sent, which would be taken for unfinished."""
    recent_ns = time.monotonic_ns() - _SETTLED_NS
    submits = dict(listing.submits)
    for name, entries in reversed(listing.submits.items()):
        if name.sent_ns < recent_ns or entries != {Entry.SENT}:
            break
        del submits[name]
    return replace(listing, submits=submits)
