"""`preddbg list`: the packets in run order."""

from pathlib import Path

import click
import numpy as np

from preddbg.analysis.causes.why import verdict_words
from preddbg.analysis.naming.packet_edits import change_of, shown_name, shown_summary
from preddbg.analysis.run import Analysis
from preddbg.analysis.summaries.rows import hex_address, packet_row
from preddbg.cli.options import Opening, files_argument, json_option, opening_options
from preddbg.cli.output import coloured, listed, print_json_rows, warn_if_partial
from preddbg.cli.where import matching_steps, where_option
from preddbg.plain_text import printable


@click.command("list")
@files_argument
@json_option
@where_option
@opening_options
def command(files: tuple[Path, ...], as_json: bool, where: str | None, opening: Opening) -> None:
    """List the packets in run order."""
    analysis = opening.analysis(files)
    trace = analysis.trace
    wanted = matching_steps(analysis, where)
    if as_json:
        steps = listed(trace, np.flatnonzero(wanted & trace.steps.is_packet_column))
        print_json_rows("packets", (packet_row(analysis, int(step)) for step in steps))
    else:
        print(f"{'Step':>7}  Level  {'Address':<14}  {'Packet':<27}  What it does")
        for step in listed(trace, np.flatnonzero(wanted)):
            click.echo(_line(analysis, int(step)))
    warn_if_partial(trace)


def _line(analysis: Analysis, step: int) -> str:
    trace = analysis.trace
    names, level, decision = analysis.names, trace.steps.visit(step).level, trace.decision(step)
    name = " " * level + shown_name(names, trace, step)
    address, summary = hex_address(trace, step) or "-", printable(shown_summary(names, trace, step))
    line = f"{step:>7}  {level.label:<5}  {address:<14}  {name:<27}  {summary}"
    if change := change_of(trace, step):
        line += f"  [{change.value}]"
    work = trace.work.at(step)
    verdicts = {verdict_words(each): each for each in map(trace.work_decision, work)}
    if not work and not decision.runs_for_certain:
        verdicts = {verdict_words(decision): decision}
    return (line + "".join(f"  [{coloured(words, each)}]" for words, each in verdicts.items())).rstrip()
