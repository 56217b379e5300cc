"""`preddbg fix`: apply the mechanical fixes as edits, and say what that proved."""

from dataclasses import replace
from pathlib import Path

import click

from preddbg.analysis.rules.findings import Severity, find, grouped
from preddbg.analysis.rules.table import RULES
from preddbg.analysis.run import Analysis
from preddbg.cli.options import FILE, Opening, files_argument, opening_options
from preddbg.cli.output import print_wrapped
from preddbg.cli.progress import terminal_progress
from preddbg.debugger.disk import save_capture
from preddbg.debugger.fixing import Checked, Fix, fix_all
from preddbg.emulator.run import emulate
from preddbg.errors import PreddbgError
from preddbg.plain_text import printable

_MOST_LISTED = 20


@click.command("fix")
@files_argument
@click.option("-o", "--output", metavar="OUT.pdcap", type=FILE, required=True, help="The file to write.")
@click.option(
    "--finding", "ids", metavar="ID", multiple=True, help="Fix only findings with this id. Repeats."
)
@opening_options
def command(files: tuple[Path, ...], output: Path, ids: tuple[str, ...], opening: Opening) -> int:
    """Apply the fixes that running again bears out.

    They are saved as what-if edits, and the input is left alone. The status is 0 if no error or warning is
    left.
    """
    ids = tuple(each.upper() for each in ids)
    if unknown := [each for each in ids if each not in RULES]:
        raise PreddbgError(f"no finding has the id {printable(unknown[0])}. `preddbg check` shows the ids")
    if output.exists() and any(output.samefile(each) for each in files if each.exists()):
        raise PreddbgError("is the input, which `fix` never changes. Give -o another name", file=str(output))
    with terminal_progress("Fixing") as progress:
        capture = opening.capture(files, progress)
        analysis = Analysis(emulate(capture, progress))
        unedited = None if capture.saved.edits else analysis.trace
        fix = fix_all(Checked(analysis, find(analysis, progress)), ids, unedited, progress)
    save_capture(replace(capture, saved=replace(capture.saved, edits=fix.after.edits)), output)
    _print(fix)
    return int(any(each.severity is not Severity.NOTE for each in fix.after.findings))


def _print(fix: Fix) -> None:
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
        elif first.cure:
            _print_some(
                "Left",
                [f"note {first.id}{repeats} may be what you meant. To try its fix, add --finding {first.id}"],
            )


def _print_some(heading: str, lines: list[str], total: int = 0) -> None:
    for line in lines[:_MOST_LISTED]:
        print_wrapped(f"{heading:<9}", printable(line))
    if (more := max(total, len(lines)) - _MOST_LISTED) > 0:
        print_wrapped(f"{heading:<9}", f"and {more:,} more")
