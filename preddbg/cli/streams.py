"""Standard output and error when they are not a terminal: UTF-8, and a plain end if writing fails."""

import errno
import io
import os
import sys
from typing import Any, TextIO

from preddbg.errors import PreddbgError


class ReaderLeft(Exception):
    """The program that read our output has all that it wants, as `head` does.

    It is no OSError, because click turns a broken pipe into status 1, which here means a finding.
    """


class _Sink(io.FileIO):
    """A redirected stream that drops what it cannot write. Standard error has nowhere to say so."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            # What is still buffered goes nowhere. Python would try again at exit, and complain.
            with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self.fileno())
            self.failed(error)
            return len(data)

    def failed(self, error: OSError) -> None:
        pass


class _Output(_Sink):
    """Standard output, whose loss ends the command."""

    def failed(self, error: OSError) -> None:
        # Windows can report a closed pipe as EINVAL.
        if error.errno == errno.EPIPE or (sys.platform == "win32" and error.errno == errno.EINVAL):
            raise ReaderLeft from error
        raise PreddbgError(f"the output cannot be written: {error.strerror or error}") from error


def set_up_streams() -> None:
    sys.stdout = _reopened(sys.stdout, _Output)
    sys.stderr = _reopened(sys.stderr, _Sink)


def _reopened(stream: TextIO | None, kind: type[_Sink]) -> TextIO:
    """The stream is None if it was closed, or if the program has no console."""
    if stream is None:
        unwritable = os.open(os.devnull, os.O_RDONLY)
        return io.TextIOWrapper(io.BufferedWriter(kind(unwritable, "w", closefd=False)), "utf-8", "replace")
    assert isinstance(stream, io.TextIOWrapper)
    if stream.isatty():
        stream.reconfigure(errors="replace")  # its own encoding may lack some characters
        return stream
    # Python would take the locale's encoding, which on Windows has no arrows.
    return io.TextIOWrapper(
        io.BufferedWriter(kind(stream.fileno(), "w", closefd=False)),
        encoding="utf-8",
        errors="replace",
        line_buffering=stream.line_buffering or stream.write_through,
    )
