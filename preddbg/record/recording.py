"""Run a program with the hook in it. The command line and the window both drive this."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from preddbg.capture.model import Capture
from preddbg.errors import PreddbgError
from preddbg.formats.limits import MIB
from preddbg.plain_text import counted
from preddbg.progress import Progress, unwatched
from preddbg.record.compiling import hook_library
from preddbg.record.folder import SUFFIX, JournalFolder, require_linux
from preddbg.record.journal import FOLDER_VARIABLE, OPTIONS_VARIABLE, WAIT_MS, Option

DEFAULT_LAST = 300  # a second or two of a game
MAX_LAST = 100_000
POLL_SECONDS = 0.1

# After `stop`: first the submit in flight may finish, then the program may tidy up.
_TERMINATE_SECONDS = WAIT_MS / 1000
_KILL_SECONDS = 5
_ABANDON_SECONDS = 7  # a process that is stuck in the kernel cannot be killed


@dataclass(frozen=True, slots=True)
class Plan:
    """What to record, and how."""

    command: Sequence[str]
    output: Path
    last: int = DEFAULT_LAST
    options: Option = Option(0)  # noqa: RUF009 (a flag is immutable)
    folder: Path | None = None  # to run in
    environment: Mapping[str, str] = field(default_factory=dict)  # on top of ours
    takes_input: bool = True  # whether the program gets our standard input
    is_detached: bool = False  # in a session of its own, with its output in a pipe


class Recording:
    """A running program and its journal. Call `poll` every POLL_SECONDS until it is false, then `finish`."""

    def __init__(self, plan: Plan) -> None:
        require_linux()
        self._plan = plan
        self._output = plan.output
        self._scratch = ExitStack()
        self._stopped_at: float | None = None
        self._signals_sent: set[int] = set()
        if os.path.lexists(plan.output) and not os.access(plan.output, os.W_OK):
            raise PreddbgError("cannot be written", file=str(plan.output))
        library = hook_library()
        self.journal = JournalFolder(plan.output.with_name(plan.output.name + SUFFIX), plan.last)
        self.journal.create()
        self._started_at = time.monotonic()
        try:
            self.process = subprocess.Popen(
                plan.command,
                cwd=plan.folder,
                env=self._environment(library),
                stdin=None if plan.takes_input else subprocess.DEVNULL,
                stdout=subprocess.PIPE if plan.is_detached else None,
                stderr=subprocess.STDOUT if plan.is_detached else None,
                start_new_session=plan.is_detached,
                close_fds=False,  # ours are closed on exec, and it may have been handed others
            )
        except OSError as error:
            self.journal.remove()
            self._scratch.close()
            file = str(error.filename or plan.command[0])
            raise PreddbgError(f"cannot be started: {error.strerror}", file=file) from error

    def _environment(self, library: Path) -> dict[str, str]:
        if re.search(r"[\s:]", str(library)):  # LD_PRELOAD is split at these, and has no way to quote them
            link = Path(self._scratch.enter_context(TemporaryDirectory()), library.name)
            link.symlink_to(library)
            library = link
        environment = {**os.environ, **self._plan.environment}
        environment[FOLDER_VARIABLE] = str(self.journal.path)
        environment[OPTIONS_VARIABLE] = str(int(self._plan.options))
        # The second lets Proton's container see the journal (pressure-vessel-wrap(1)).
        for name, path in ("LD_PRELOAD", library), ("PRESSURE_VESSEL_FILESYSTEMS_RW", self.journal.path):
            environment[name] = ":".join(filter(None, [str(path), environment.get(name)]))
        return environment

    @property
    def status(self) -> str:
        """As in "1,204 submits · 18.2 MB kept · 0:42"."""
        minutes, seconds = divmod(int(time.monotonic() - self._started_at), 60)
        submits = counted(self.journal.submit_count, "submit")
        progress = self.journal.why_stopped or f"{minutes}:{seconds:02}"
        return f"{submits} · {self.journal.size_bytes / MIB:.1f} MB kept · {progress}"

    @property
    def ending(self) -> str:
        """Say how the program ended, or nothing if that was as it should be."""
        code = self.process.returncode
        if code is None:
            return f"The program could not be ended. It is process {self.process.pid}."
        if not code or self._stopped_at is not None:
            return ""
        if code > 0:
            return f"The program ended with status {code}."
        return f"The program was ended by signal {-code} ({signal.strsignal(-code)})."

    def poll(self) -> bool:
        """Keep the journal small, and return whether the program is still worth waiting for."""
        is_running = self.process.poll() is None
        self.journal.trim()
        if not is_running or self._stopped_at is None:
            return is_running
        waited_seconds = time.monotonic() - self._stopped_at
        if waited_seconds >= _TERMINATE_SECONDS:
            self._signal_once(signal.SIGTERM)
        if waited_seconds >= _KILL_SECONDS:
            self._signal_once(signal.SIGKILL)
        return waited_seconds < _ABANDON_SECONDS

    def stop(self, grace_seconds: float = 0) -> None:
        """Record no more, so that shutting down pushes out no submits, and have `poll` end the program.

        A program that has already been asked to end gets `grace_seconds` to do so in its own way.
        """
        if self._stopped_at is None:
            self._stopped_at = time.monotonic() + grace_seconds
            self.journal.close()

    def _signal_once(self, number: int) -> None:
        if number not in self._signals_sent:
            self._signals_sent.add(number)
            send = os.killpg if self._plan.is_detached else os.kill
            with suppress(OSError):
                send(self.process.pid, number)

    def save_now(self, progress: Progress = unwatched) -> tuple[Path, Capture]:
        """Save while the program runs on. The next save takes a new name, so that this one stays."""
        path = self._output
        capture = self.journal.save(path, progress)
        self._output = unused_name(self._plan.output)
        return path, capture

    def finish(self, progress: Progress = unwatched) -> tuple[Path, Capture]:
        """Save what is left, once `poll` is false. Return the file and what it holds."""
        if self.process.stdout:
            self.process.stdout.close()
        self._scratch.close()
        return self._output, self.journal.finish(self._output, progress)


def default_name(program: str) -> Path:
    return Path(f"{Path(program).stem or 'recording'}.pdcap")


def unused_name(path: Path) -> Path:
    """Give the path, or else the first of `frame-2.pdcap`, `frame-3.pdcap` and so on that is free."""
    candidates = (path.with_stem(f"{path.stem}-{number}") if number > 1 else path for number in count(1))
    return next(each for each in candidates if not os.path.lexists(each))
