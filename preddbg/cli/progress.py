"""Progress on standard error, when that is a terminal and the job is slow enough to need it."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from preddbg.progress import Progress, unwatched

_QUIET_SECONDS = 0.5
_REFRESH_SECONDS = 0.1


@contextmanager
def terminal_progress(label: str) -> Iterator[Progress]:
    due = time.monotonic() + _QUIET_SECONDS
    shown = ""

    def show(fraction: float) -> None:
        nonlocal due, shown
        if time.monotonic() >= due:
            due, shown = time.monotonic() + _REFRESH_SECONDS, f"{label} {fraction:4.0%}"
            print(f"\r{shown}", end="", file=sys.stderr, flush=True)

    try:
        yield show if sys.stderr.isatty() else unwatched
    finally:
        if shown:
            print(f"\r{' ' * len(shown)}\r", end="", file=sys.stderr, flush=True)
