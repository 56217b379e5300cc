"""`preddbg diff`: the work whose verdict differs between two captures, and why."""

from pathlib import Path

import click

from preddbg.analysis.comparison.changes import changes
from preddbg.analysis.run import Analysis
from preddbg.analysis.summaries.rows import WorkRow, work_row
from preddbg.cli.options import FILE, Opening, json_option, opening_options
from preddbg.cli.output import print_json_rows, print_wrapped, warn_if_partial
from preddbg.errors import PreddbgError
from preddbg.plain_text import counted

EXIT_CHANGED = 1


@click.command("diff")
@click.argument("before", type=FILE)
@click.argument("after", type=FILE)
@json_option
@opening_options
def command(before: Path, after: Path, as_json: bool, opening: Opening) -> int:
    """Show the work whose verdict differs, and why.

    Work is matched across inserted or removed packets and moved addresses. The options apply to both
    files. The exit status is 1 if anything changed.
    """
    old, new = opening.analysis([before]), opening.analysis([after])
    for trace in (old.trace, new.trace):
        if trace.is_cut_short:
            cause = f"its run met its limit after step {len(trace.steps) - 1}, so it cannot be compared"
            raise PreddbgError(cause, file=trace.capture.name)
    found = changes(old.trace, new.trace)
    if as_json:
        rows = ({"before": _row(old, change.before), "after": _row(new, change.after)} for change in found)
        print_json_rows("changes", rows)
    else:
        for change in found:
            print(change.title)
            for heading, sentence in (("  Before  ", change.why_before), ("  After   ", change.why_after)):
                if sentence:
                    print_wrapped(heading, sentence)
        print(f"{counted(len(found), 'change')}." if found else "No verdict differs.")
    warn_if_partial(old.trace)
    warn_if_partial(new.trace)
    return EXIT_CHANGED if found else 0


def _row(analysis: Analysis, index: int | None) -> WorkRow | None:
    return None if index is None else work_row(analysis, index)
