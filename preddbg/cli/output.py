"""How the commands print: JSON that streams, and text that wraps and is coloured on a terminal."""

import json
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping

import click

from preddbg.trace.decisions import Decision
from preddbg.trace.incidents import Trouble
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import Verdict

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
    if any(incident.trouble is Trouble.STEP_LIMIT for incident in trace.incidents[-4:]):
        cause = f"the run met its limit after step {len(trace.steps) - 1}; later packets are not listed"
        click.echo(f"preddbg: {cause}", err=True)
