"""The options of every command that reads a file, and opening a file with them."""

import functools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from preddbg.analysis.run import Analysis
from preddbg.capture.inputs import EditRecord
from preddbg.capture.memory import ADDRESS_MASK, Moment
from preddbg.capture.model import Capture
from preddbg.cli.progress import terminal_progress
from preddbg.d3d11x.settings import has_switch
from preddbg.debugger.edits import samples_edit, switch_edit, word_edit
from preddbg.debugger.lookup import dword_aligned
from preddbg.emulator.run import emulate
from preddbg.errors import PreddbgError
from preddbg.formats.load import ReadOptions, read_files, read_memory
from preddbg.formats.options import FORMAT_NAMES
from preddbg.numerals import parse_counts, parse_hex, parse_number
from preddbg.pm4.chip_table import find_chip
from preddbg.progress import Progress, part

if TYPE_CHECKING:
    from preddbg.debugger.debugger import Debugger

FILE = click.Path(path_type=Path)
files_argument = click.argument("files", metavar="FILE...", nargs=-1, required=True, type=FILE)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@dataclass(frozen=True, slots=True)
class Opening:
    read: ReadOptions
    memory: tuple[tuple[int, Path, Moment], ...]
    samples: tuple[tuple[range, str], ...]  # work numbers, and their counts as typed
    words: tuple[tuple[str, int], ...]
    switches: tuple[tuple[str, str], ...] = ()

    def capture(self, paths: Sequence[Path], progress: Progress) -> Capture:
        """Read the files, with the memory attached and the what-ifs as edits."""
        capture = _switched(read_files(paths, self.read, progress), self.switches, part(progress, 1, 1))
        regions = [
            region for address, path, moment in self.memory for region in read_memory(path, address, moment)
        ]
        capture = replace(capture, attached=(*capture.attached, *regions))
        for place, value in self.words:
            with _blamed_on("--word", capture):
                capture = _edited(capture, word_edit(capture, place, value))
        if self.samples:
            trace = emulate(capture, progress)  # work is numbered by a run
            for numbers, text in self.samples:
                with _blamed_on(f"--samples {numbers[0]}", capture):
                    counts = parse_counts(text, trace.chip.db_count)
                    capture = _edited(capture, *(samples_edit(trace, number, counts) for number in numbers))
        return capture

    def debugger(self, paths: Sequence[Path], progress: Progress) -> "Debugger":
        from preddbg.debugger.debugger import Debugger
        from preddbg.debugger.document import stamps_of

        stamps = stamps_of(paths)  # first, since a file can change while it is read
        capture = self.capture(paths, part(progress, 0, 0.5))
        debugger = Debugger.from_capture(capture, paths, self.read, progress=part(progress, 0.5, 1))
        debugger.document.stamps = stamps
        return debugger

    def say_how_memory_was_read(self, capture: Capture) -> None:
        for note in capture.memory_notes[-len(self.memory) :] if self.memory else ():
            click.echo(f"preddbg: {note}", err=True)

    def analysis(self, paths: Sequence[Path]) -> Analysis:
        """Read and run the files, showing progress on a terminal."""
        kept = click.get_current_context().ensure_object(dict)  # see `main`
        kept.pop("run", None)
        with terminal_progress("Reading") as progress:
            capture = self.capture(paths, progress)
        self.say_how_memory_was_read(capture)
        with terminal_progress("Running") as progress:
            analysis = Analysis(emulate(capture, progress))
        kept["run"] = analysis
        return analysis


def _edited(capture: Capture, *records: EditRecord) -> Capture:
    return replace(capture, saved=replace(capture.saved, edits=capture.saved.edits.with_record(*records)))


def _switched(capture: Capture, settings: Sequence[tuple[str, str]], progress: Progress) -> Capture:
    """Set a script's switches. One may come up only once another is set, so it waits for that."""
    while settings:
        from preddbg.debugger.rerun import with_switches

        known = [each for each in settings if has_switch(capture.script.settable, each[0])] or settings[:1]
        with _blamed_on("--set", capture):
            records = [switch_edit(capture, name, value) for name, value in known]
        capture = with_switches(capture, records, progress)
        settings = [each for each in settings if each not in known]
    return capture


@contextmanager
def _blamed_on(option: str, capture: Capture) -> Iterator[None]:
    try:
        yield
    except PreddbgError as error:
        raise PreddbgError(f"{option}: {error.cause}", file=capture.name) from None


def whole_number(text: str) -> int:
    """Be the click type of a count or of a step's or draw's number."""
    try:
        return parse_number(text)
    except PreddbgError as error:
        raise click.BadParameter(error.cause) from None


def _numbers(text: str) -> range:
    """One number, or a run such as 3-9."""
    run = re.fullmatch(r"(.+?)[-–](.+)", text)
    first, last = map(whole_number, run.groups() if run else (text, text))
    if last < first:
        raise click.BadParameter(f"{text} runs backwards")
    return range(first, last + 1)


def _address(text: str) -> int:
    try:
        return dword_aligned(parse_hex(text) & ADDRESS_MASK)
    except PreddbgError as error:
        raise click.BadParameter(error.cause) from None


def _file(text: str) -> Path:
    """A shell leaves the ~ after an equals sign as it is. Path.expanduser raises on an unknown user."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def _pairs(
    name: str, metavar: str, parse: Callable[[str, str], object], help_text: str
) -> Callable[[Any], Any]:
    def convert(
        _context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]
    ) -> tuple[object, ...]:
        for value in values:
            if "=" not in value:
                raise click.BadParameter(f"{value!r} is not of the form {metavar}")
        return tuple(parse(*value.split("=", 1)) for value in values)

    return click.option(name, metavar=metavar, multiple=True, callback=convert, help=help_text + " Repeats.")


_OPTIONS = (
    click.option(
        "--chip",
        metavar="NAME",
        help="xbox-one, xbox-one-x, ps4, ps4-pro, a Radeon such as navi21, or a generation such as gfx9.",
    ),
    click.option(
        "--format", "format_name", metavar="NAME", help=f"Skip detection: {', '.join(FORMAT_NAMES)}."
    ),
    click.option(
        "--base",
        metavar="ADDRESS",
        callback=lambda _c, _p, text: None if text is None else _address(text),
        help="The GPU address of a buffer that has none.",
    ),
    click.option(
        "--keep-log", is_flag=True, help="Keep the text around a dump too. It may be private, and is saved."
    ),
    _pairs(
        "--memory",
        "ADDRESS=FILE",
        lambda at, file: (_address(at), _file(file), Moment.AFTER),
        "Memory dumped after the run, binary or hex.",
    ),
    _pairs(
        "--memory-before",
        "ADDRESS=FILE",
        lambda at, file: (_address(at), _file(file), Moment.BEFORE),
        "Starting contents of memory.",
    ),
    _pairs(
        "--samples",
        "NUMBER=COUNT",
        lambda number, counts: (_numbers(number), counts),
        "What if this draw passes so many samples, in total or per DB with commas? 3-9 is a run of draws.",
    ),
    _pairs(
        "--word",
        "ADDRESS=VALUE",
        lambda at, value: (at, whole_number(value)),
        "What if reads find this 32-bit word, unless a packet has written it? pBuffer+4 is an address too.",
    ),
    _pairs(
        "--set",
        "NAME=VALUE",
        lambda name, rest: tuple(f"{name}={rest}".rsplit("=", 1)),  # a name can hold `==`
        "Set a switch of a script, its entry function, or what an unknown call does. `info` lists them.",
    ),
)


def opening_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the reading options, as one `opening` argument."""

    @functools.wraps(function)
    def command(*, chip: str | None, format_name: str | None, base: int | None, **arguments: Any) -> Any:
        read = ReadOptions(
            None if chip is None else find_chip(chip), format_name, base, keep_log=arguments.pop("keep_log")
        )
        memory = arguments.pop("memory_before") + arguments.pop("memory")
        opening = Opening(
            read,
            memory,
            samples=arguments.pop("samples"),
            words=arguments.pop("word"),
            switches=arguments.pop("set"),
        )
        return function(opening=opening, **arguments)

    for option in reversed(_OPTIONS):
        command = option(command)
    return command
