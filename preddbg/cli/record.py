"""`preddbg record`: run a program, and save its submits with the memory that their predicates read."""

import os
import select
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from shlex import quote

import click

from preddbg.analysis.rules.findings import find, grouped
from preddbg.analysis.run import Analysis
from preddbg.analysis.summaries.coverage import unfinished_sentence
from preddbg.analysis.totals import totals
from preddbg.capture.model import Capture
from preddbg.cli.options import FILE
from preddbg.cli.progress import terminal_progress
from preddbg.debugger.disk import check_destination
from preddbg.emulator.run import emulate
from preddbg.errors import PreddbgError
from preddbg.plain_text import counted, printable
from preddbg.pm4.chip_table import chip_title
from preddbg.record.folder import SUFFIX, JournalFolder, require_linux
from preddbg.record.journal import Option
from preddbg.record.recording import (
    DEFAULT_LAST,
    MAX_LAST,
    POLL_SECONDS,
    Plan,
    Recording,
    default_name,
    unused_name,
)

_CTRL_C_SECONDS = 3  # the terminal sends it to the program too


@click.command("record", context_settings={"allow_interspersed_args": False})
@click.argument("program", metavar="-- PROGRAM [ARGS]...", nargs=-1)
@click.option(
    "-o",
    "--output",
    metavar="OUT.pdcap",
    type=FILE,
    help="The file to write. By default it is named after the program.",
)
@click.option(
    "--last",
    metavar="N",
    type=click.IntRange(1, MAX_LAST),
    help=f"Keep the last N submits, {DEFAULT_LAST} by default.",
)
@click.option("--sync", is_flag=True, help="Flush each submit to disk first, in case the machine locks up.")
@click.option("--no-wait", is_flag=True, help="Never wait for the GPU. Packets are recorded, but no memory.")
@click.option("--leave-vram", is_flag=True, help="Leave alone the buffers that the CPU is not meant to map.")
@click.option(
    "--pass-input", is_flag=True, help="Give the program the terminal's input. Enter will not save."
)
@click.option("--finish", metavar="JOURNAL", type=FILE, help="Save a journal that was left behind.")
def command(
    *,
    program: tuple[str, ...],
    output: Path | None,
    last: int | None,
    sync: bool,
    no_wait: bool,
    leave_vram: bool,
    pass_input: bool,
    finish: Path | None,
) -> None:
    """Record a Linux program that uses a Radeon (experimental).

    It saves when the program ends, or on Ctrl+C. Enter, or SIGUSR1, saves now and goes on recording.
    """
    require_linux()
    if bool(program) == bool(finish):
        raise click.UsageError("give either a program to run, as in `preddbg record -- ./game`, or --finish")
    if finish:
        _finish_left_over(finish, output, last or MAX_LAST)
        return
    output = output or unused_name(default_name(program[0]))
    check_destination(output)
    chosen = {Option.SYNC: sync, Option.NO_WAIT: no_wait, Option.LEAVE_VRAM: leave_vram}
    plan = Plan(
        program,
        output,
        last=last or DEFAULT_LAST,
        options=Option(sum(option for option, is_on in chosen.items() if is_on)),
        takes_input=pass_input or not os.isatty(0),
    )
    _record(plan)


def _finish_left_over(folder: Path, output: Path | None, last: int) -> None:
    if folder.suffix != SUFFIX or not folder.is_dir():
        raise PreddbgError(
            f"is not a journal, which is a folder whose name ends in {SUFFIX}", file=str(folder)
        )
    output = output or unused_name(folder.with_suffix(""))
    check_destination(output)
    journal = JournalFolder(folder, last)
    journal.require_closed()
    with terminal_progress("Saving") as progress:
        capture = journal.finish(output, progress)
    _sum_up(output, capture)


def _record(plan: Plan) -> None:
    with _caught_signals() as caught:
        recording = Recording(plan)
        _follow(recording, caught, reads_enter=not plan.takes_input)
        if signal.SIGINT in caught:
            _say("")  # the terminal has shown ^C
        if recording.ending:
            _say(recording.ending)
        with terminal_progress("Saving") as progress:
            path, capture = recording.finish(progress)
    _sum_up(path, capture)


@contextmanager
def _caught_signals() -> Iterator[set[int]]:
    """Collect the signals that ask to save or stop. One that we were told to ignore stays ignored."""
    caught: set[int] = set()
    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1
    earlier = {
        number: signal.signal(number, lambda number, _frame: caught.add(number))
        for number in numbers
        if signal.getsignal(number) is not signal.SIG_IGN
    }
    try:
        yield caught
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _follow(recording: Recording, caught: set[int], reads_enter: bool) -> None:
    save_now = "Enter" if reads_enter else f"`kill -USR1 {os.getpid()}`"
    _say(f"Recording (experimental). {save_now} saves now, and Ctrl+C saves and stops.")
    with _status_line() as show:
        while recording.poll():
            show(recording.status)
            time.sleep(POLL_SECONDS)
            if caught - {signal.SIGUSR1}:
                recording.stop(_CTRL_C_SECONDS if signal.SIGINT in caught else 0)
            elif caught or (reads_enter and _enter_was_pressed()):
                caught.discard(signal.SIGUSR1)
                _save_now(recording, show)


def _is_in_foreground(fd: int) -> bool:
    try:
        return os.tcgetpgrp(fd) == os.getpgrp()
    except OSError:
        return False


def _enter_was_pressed() -> bool:
    """A background job that read the terminal would be stopped, and the program with it."""
    return _is_in_foreground(0) and bool(select.select([0], [], [], 0)[0]) and b"\n" in os.read(0, 4096)


def _save_now(recording: Recording, show: Callable[[str], None]) -> None:
    show("Saving")
    try:
        path, capture = recording.save_now()
    except PreddbgError as error:
        _say(f"Not saved: {error}")
    else:
        _say(_saved(path, capture))


@contextmanager
def _status_line() -> Iterator[Callable[[str], None]]:
    """Keep the terminal's last row for a status, and let the program's output scroll above it."""

    def send(codes: str) -> None:
        if _is_in_foreground(2) and os.environ.get("TERM") != "dumb":
            with suppress(OSError):
                os.write(2, codes.encode())

    def show(text: str, kept_rows: int = 1) -> None:
        with suppress(OSError):
            columns, rows = os.get_terminal_size(2)
            # Save the cursor, set the rows that scroll, rewrite the last row, and restore the cursor.
            send(f"\x1b7\x1b[1;{rows - kept_rows}r\x1b[{rows};1H\x1b[K{text[: columns - 1]}\x1b8")

    send("\n\x1b[A")  # so that the cursor is not on the last row
    try:
        yield show
    finally:
        show("", kept_rows=0)


def _say(text: str) -> None:
    """Standard output is the program's. A terminal that has closed must not keep us from saving."""
    with suppress(OSError):
        click.echo(printable(text), err=True)


def _saved(path: Path, capture: Capture) -> str:
    return f"Saved {counted(len(capture.submits), 'submit')} of {chip_title(capture.chip)} to {path}"


def _sum_up(path: Path, capture: Capture) -> None:
    _say(_saved(path, capture))
    for sentence in filter(None, (unfinished_sentence(capture), *capture.report.read)):
        _say(sentence)
    with terminal_progress("Checking") as progress:
        analysis = Analysis(emulate(capture, progress))
    _say(f"Work: {totals(analysis)}")
    for sentence in capture.report.missing:
        _say(f"Missing: {sentence}")
    if groups := grouped(find(analysis)):
        worst = groups[0].findings[0]
        _say(f"Worst finding: {worst.severity} {worst.id} at step {worst.step}: {worst.message}")
    else:
        _say("No findings.")
    _say(f"Open it with: preddbg {quote(str(path))}")
