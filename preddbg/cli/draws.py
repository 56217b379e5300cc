"""`preddbg draws`: a verdict and a sentence for each piece of work."""

from pathlib import Path

import click
import numpy as np

from preddbg.analysis.causes.why import assumptions, reason_for, verdict_words
from preddbg.analysis.run import Analysis
from preddbg.analysis.summaries.predicates import governing_step, owners
from preddbg.analysis.summaries.rows import work_row
from preddbg.cli.options import Opening, files_argument, json_option, opening_options
from preddbg.cli.output import coloured, listed, print_json_rows, print_wrapped, warn_if_partial
from preddbg.cli.where import matching_steps, where_option


@click.command("draws")
@files_argument
@json_option
@where_option
@opening_options
def command(files: tuple[Path, ...], as_json: bool, where: str | None, opening: Opening) -> None:
    """Give each draw and dispatch a verdict, and say why."""
    analysis = opening.analysis(files)
    trace = analysis.trace
    indices = listed(trace, np.flatnonzero(matching_steps(analysis, where)[trace.work.step_column])).tolist()
    if as_json:
        print_json_rows("work", (work_row(analysis, index) for index in indices))
    elif indices:
        _print_table(analysis, indices)
    else:
        print("No work matches." if len(trace.work) else "There is no draw or dispatch.")
    warn_if_partial(trace)


def _print_table(analysis: Analysis, indices: list[int]) -> None:
    trace = analysis.trace
    names = analysis.names
    footnotes: dict[str, int] = {}
    work_width = (
        max(len(kind) for kind in {trace.work.kind(index) for index in indices})
        + 1
        + len(str(indices[-1] + 1))
    )
    place_width = len(f"step {len(trace.steps)}")
    predicate_width = len(f"under step {len(trace.steps)}  ") if owners(analysis).chains else 0
    verdict_width = max(len(verdict_words(trace.work_decision(index))) for index in indices)
    for index in indices:
        decision = trace.work_decision(index)
        marks = "".join(
            f" [{footnotes.setdefault(each, len(footnotes) + 1)}]"
            for each in assumptions(analysis, decision, trace.work.steps[index])
        )
        verdict = coloured(f"{verdict_words(decision):<{verdict_width}}", decision)
        work, place = names.work(index).words, names.place(trace.work.steps[index])
        governing = governing_step(analysis, index)
        predicate = "" if governing is None else f"under {names.step(governing).words}"
        head = f"{work:<{work_width}}  {place:<{place_width}}  {verdict}  {predicate:<{predicate_width}}"
        print_wrapped(head, f"{reason_for(analysis, index)}{marks}")
    if footnotes:
        print("\nAssumes:")
    for sentence, number in footnotes.items():
        print_wrapped(f"  [{number}] ", sentence)
