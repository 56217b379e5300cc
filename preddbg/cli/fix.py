"""`preddbg fix`: apply the mechanical fixes as edits, and say what that proved."""

from pathlib import Path

import click

from preddbg.analysis.rules.findings import Severity, find, grouped
from preddbg.analysis.rules.table import RULES
from preddbg.analysis.run import Analysis
from preddbg.capture.model import Capture
from preddbg.cli.options import FILE, Opening, files_argument, opening_options
from preddbg.cli.output import print_wrapped
from preddbg.cli.progress import terminal_progress
from preddbg.debugger.disk import SCRIPT_SUFFIXES, SUFFIX, check_destination, check_takes_script, save_capture
from preddbg.debugger.fixing import Checked, Fix, fix_all
from preddbg.debugger.script_file import write_script
from preddbg.emulator.run import emulate
from preddbg.errors import PreddbgError
from preddbg.plain_text import printable

_MOST_LISTED = 20


@click.command("fix")
@files_argument
@click.option(
    "-o",
    "--output",
    metavar="OUT.pdcap",
    type=FILE,
    required=True,
    help="The file to write. For a script, a name such as OUT.cpp takes the text alone.",
)
@click.option(
    "--finding", "ids", metavar="ID", multiple=True, help="Fix only findings with this id. Repeats."
)
@opening_options
def command(files: tuple[Path, ...], output: Path, ids: tuple[str, ...], opening: Opening) -> int:
    """Apply the fixes that running again bears out.

    They are saved as what-if edits, or for a script made in its text. The input is left alone. The status is
    0 if no error or warning is left.
    """
    ids = tuple(each.upper() for each in ids)
    if unknown := [each for each in ids if each not in RULES]:
        raise PreddbgError(f"no finding has the id {printable(unknown[0])}. `preddbg check` shows the ids")
    if output.exists() and any(output.samefile(each) for each in files if each.exists()):
        raise PreddbgError("is the input, which `fix` never changes. Give -o another name", file=str(output))
    with terminal_progress("Fixing") as progress:
        capture = opening.capture(files, progress)
        _check_output(capture, output)
        analysis = Analysis(emulate(capture, progress))
        unedited = None if capture.saved.edits else analysis.trace
        fix = fix_all(Checked(analysis, find(analysis, progress)), ids, unedited, progress)
    if _takes_text(capture, output):
        write_script(fix.after.text, output, files[0] if files[0].suffix.lower() != SUFFIX else None)
    else:
        save_capture(fix.capture(capture.saved), output)
    _print(fix, ids)
    return int(any(each.severity is not Severity.NOTE for each in fix.after.findings))


def _takes_text(capture: Capture, output: Path) -> bool:
    return capture.is_script and output.suffix.lower() in SCRIPT_SUFFIXES


def _check_output(capture: Capture, output: Path) -> None:
    if capture.source and capture.source.draft is not None:
        raise PreddbgError(
            "holds a text of its script that has not run. Open it and mend that first", file=capture.name
        )
    if _takes_text(capture, output):
        check_takes_script(output, None)
    else:
        check_destination(output)


def _print(fix: Fix, ids: tuple[str, ...]) -> None:
    if fix.diff:
        print(
            "\n".join("\t".join(map(printable, line.split("\t"))) for line in fix.diff.split("\n")),
            end="\n\n",
        )
    if fix.cleared:
        _print_some("Edit", [str(each) for each in fix.edits])
        _print_some("Result", [fix.proved])
        _print_some("Changed", [each.title for each in fix.flipped[:_MOST_LISTED]], total=len(fix.flipped))
    else:
        _print_some("Result", ["Nothing was changed."])
    for group in grouped(fix.after.findings):
        first = group.findings[0]
        repeats = f" ({group.total:,} times)" if group.total > 1 else ""
        if group.severity is not Severity.NOTE:
            _print_some("Left", [f"{first.severity} {first.id}{repeats}: {first.fix}"])
        elif first.cure and first.id not in ids:
            _print_some(
                "Left",
                [f"note {first.id}{repeats} may be what you meant. To try its fix, add --finding {first.id}"],
            )


def _print_some(heading: str, lines: list[str], total: int = 0) -> None:
    for line in lines[:_MOST_LISTED]:
        print_wrapped(f"{heading:<9}", printable(line))
    if (more := max(total, len(lines)) - _MOST_LISTED) > 0:
        print_wrapped(f"{heading:<9}", f"and {more:,} more")
