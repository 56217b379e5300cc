"""How the commands print: JSON that streams, and text that wraps and is coloured on a terminal."""

import json
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping

import click
import numpy as np
from numpy.typing import NDArray

from preddbg.trace.decisions import Decision
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import Verdict

_RUNAWAY_ROWS = 10_000
_COLOURS = {
    Verdict.DRAWN: "green",
    Verdict.SKIPPED: "red",
    Verdict.UNKNOWN: "yellow",
    Verdict.UNREACHED: "magenta",
}


def print_json(document: Mapping[str, object]) -> None:
    print(json.dumps(document))


def print_json_rows(key: str, rows: Iterable[Mapping[str, object]]) -> None:
    """Print `{key: [rows]}` a row to a line, without holding a million of them."""
    write, separator = sys.stdout.write, "\n"
    write(f'{{"{key}": [')
    for row in rows:
        write(separator + json.dumps(row))
        separator = ",\n"
    write("\n]}\n")


def coloured(text: str, decision: Decision) -> str:
    if not sys.stdout.isatty():
        return text
    return click.style(text, fg="yellow" if decision.race else _COLOURS[decision.verdict])


def print_wrapped(head: str, text: str, indent: int | None = None) -> None:
    """Print text after a heading. It wraps on a terminal, and stays one line in a pipe, for grep."""
    if not sys.stdout.isatty():
        print(head + text)
        return
    margin = len(click.unstyle(head)) if indent is None else indent
    width = max(shutil.get_terminal_size().columns - 1, margin + 30)
    lines = textwrap.wrap(
        text,
        width,
        initial_indent=" " * len(click.unstyle(head)),
        subsequent_indent=" " * margin,
        break_on_hyphens=False,
    )
    click.echo(head + "\n".join(lines).lstrip())


def warn_if_partial(trace: Trace) -> None:
    if trace.capture.source and trace.capture.source.draft is not None:
        click.echo("preddbg: the script's latest text has not run; this is its last good run", err=True)
    if trace.is_cut_short:
        click.echo(f"preddbg: the run met its limit, and stopped after step {len(trace.steps) - 1}", err=True)


def listed(trace: Trace, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """A run that met its limit is a few packets over and over, which nobody wants millions of."""
    if not trace.is_cut_short or len(rows) <= _RUNAWAY_ROWS:
        return rows
    click.echo(
        f"preddbg: only the first {_RUNAWAY_ROWS:,} rows are listed; --where can pick others", err=True
    )
    return rows[:_RUNAWAY_ROWS]
