"""The options of every command that reads a file, and opening a file with them."""

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from preddbg.analysis.run import Analysis
from preddbg.capture.inputs import DrawInput, EditRecord, Edits, WordEdit
from preddbg.capture.memory import ADDRESS_MASK, Moment
from preddbg.capture.model import Capture
from preddbg.capture.source import WorkKind
from preddbg.cli.progress import terminal_progress
from preddbg.debugger.lookup import work_index
from preddbg.emulator.run import emulate
from preddbg.errors import PreddbgError
from preddbg.formats.load import FORMAT_NAMES, ReadOptions, read_files, read_memory
from preddbg.pm4.chip_table import find_chip
from preddbg.progress import Progress, part
from preddbg.trace.trace import Trace

if TYPE_CHECKING:
    from preddbg.debugger.debugger import Debugger

FILE = click.Path(path_type=Path)
files_argument = click.argument("files", metavar="FILE...", nargs=-1, required=True, type=FILE)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@dataclass(frozen=True, slots=True)
class Opening:
    read: ReadOptions
    memory: tuple[tuple[int, Path, Moment], ...]
    samples: tuple[tuple[int, tuple[int, ...]], ...]  # a work number, and a total or a count per DB
    words: tuple[tuple[str, int], ...]

    def capture(self, paths: Sequence[Path], progress: Progress) -> Capture:
        """Read the files, with the memory attached and the what-ifs as edits."""
        capture = read_files(paths, self.read, progress)
        regions = [
            region for address, path, moment in self.memory for region in read_memory(path, address, moment)
        ]
        capture = replace(capture, attached=(*capture.attached, *regions))
        words = (_word_edit(capture, place, value) for place, value in self.words)
        capture = _edited(capture, *words)
        if not self.samples:
            return capture
        # Work is numbered by a run, and an edit is keyed by its packet.
        trace = emulate(capture, progress)
        draws = (_samples_edit(trace, number, counts) for number, counts in self.samples)
        return _edited(capture, *draws)

    def debugger(self, paths: Sequence[Path], progress: Progress) -> "Debugger":
        from preddbg.debugger.debugger import Debugger

        capture = self.capture(paths, part(progress, 0, 0.5))
        return Debugger(emulate(capture, part(progress, 0.5, 1)), paths, self.read)

    def analysis(self, paths: Sequence[Path]) -> Analysis:
        """Read and run the files, showing progress on a terminal."""
        with terminal_progress("Reading") as progress:
            capture = self.capture(paths, progress)
        with terminal_progress("Running") as progress:
            return Analysis(emulate(capture, progress))


def _edited(capture: Capture, *records: EditRecord) -> Capture:
    return replace(capture, saved=replace(capture.saved, edits=Edits((*capture.saved.edits, *records))))


def _word_edit(capture: Capture, place: str, value: int) -> WordEdit:
    """`place` is an address, or a script's buffer with an offset."""
    name, _, offset = (part.strip() for part in place.partition("+"))
    symbol = next((symbol for symbol in capture.symbols if symbol.name == name), None)
    try:
        address = _address(place if symbol is None else f"{symbol.address + _number(offset or '0', 32):x}")
    except click.BadParameter as error:
        raise PreddbgError(f"--word: {error.message}", file=capture.name) from None
    return WordEdit(address, value)


def _samples_edit(trace: Trace, number: int, counts: tuple[int, ...]) -> DrawInput:
    index, chip, name = work_index(trace, number), trace.chip, trace.capture.name
    if (kind := trace.work.kind(index)) is not WorkKind.DRAW:
        raise PreddbgError(f"--samples {number}: that is a {kind}, and only draws pass samples", file=name)
    per_db = counts if len(counts) > 1 else None
    if per_db and (
        len(per_db) != chip.db_count
        or any(per_db[db] for db in range(chip.db_count) if db not in chip.enabled_dbs)
    ):
        cause = f"give one total, or {chip.db_count} counts with 0 for each disabled DB"
        raise PreddbgError(f"--samples {number}: {cause}", file=name)
    submit, packet, run = trace.input_key(trace.work.steps[index])
    return DrawInput(submit, packet, trace.work.elements[index], run, sum(counts), per_db)


def _number(text: str, bits: int) -> int:
    if not re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}|[0-9]{1,20}", text := text.strip()):
        raise click.BadParameter(f"{text!r} is not a whole number; write it in decimal, or in hex with 0x")
    value = int(text, 16 if text[:2].lower() == "0x" else 10)
    if value >> bits:
        raise click.BadParameter(f"{text} does not fit in {bits} bits")
    return value


def _address(text: str) -> int:
    """Addresses are hex, as every dump prints them, with or without 0x."""
    found = re.fullmatch(r"(?:0[xX])?([0-9a-fA-F]{1,16})", re.sub("[`_]", "", text.strip()))
    if not found:
        raise click.BadParameter(f"{text!r} is not an address in hex")
    address = int(found[1], 16) & ADDRESS_MASK
    if address % 4:
        raise click.BadParameter(f"the address {text} is not a multiple of 4")
    return address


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
    _pairs(
        "--memory",
        "ADDRESS=FILE",
        lambda at, file: (_address(at), Path(file).expanduser(), Moment.AFTER),
        "Memory dumped after the run, binary or hex.",
    ),
    _pairs(
        "--memory-before",
        "ADDRESS=FILE",
        lambda at, file: (_address(at), Path(file).expanduser(), Moment.BEFORE),
        "Starting contents of memory.",
    ),
    _pairs(
        "--samples",
        "NUMBER=COUNT",
        lambda number, counts: (
            _number(number, 32),
            tuple(_number(count, 56) for count in counts.split(",")),
        ),
        "What if this draw passes so many samples, in total or per DB with commas?",
    ),
    _pairs(
        "--word",
        "ADDRESS=VALUE",
        lambda at, value: (at, _number(value, 32)),
        "What if reads find this 32-bit word, unless a packet has written it? pBuffer+4 is an address too.",
    ),
)


def opening_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the reading options, as one `opening` argument."""

    @functools.wraps(function)
    def command(*, chip: str | None, format_name: str | None, base: int | None, **arguments: Any) -> Any:
        read = ReadOptions(None if chip is None else find_chip(chip), format_name, base)
        memory = arguments.pop("memory_before") + arguments.pop("memory")
        opening = Opening(read, memory, arguments.pop("samples"), arguments.pop("word"))
        return function(opening=opening, **arguments)

    for option in reversed(_OPTIONS):
        command = option(command)
    return command
