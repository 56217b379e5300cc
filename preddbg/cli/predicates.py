"""`preddbg predicates`: each predicate, with what it reads, governs, saves and costs."""

from pathlib import Path

import click

from preddbg.analysis.run import Analysis
from preddbg.analysis.summaries.predicate_views import PredicateView, predicate_totals, predicate_view
from preddbg.analysis.summaries.predicates import Show, predicate_table
from preddbg.analysis.summaries.rows import predicate_row
from preddbg.cli.options import Opening, files_argument, json_option, opening_options
from preddbg.cli.output import listed, print_json_rows, warn_if_partial

_HEADINGS = ("Where", "Marker", "Reads", "Value", "Result", "Governs", "Skipped", "Saves", "Costs")
_NUMBERS = ("Value", "Governs", "Skipped")


@click.command("predicates")
@files_argument
@click.option(
    "--show",
    type=click.Choice([show.value for show in Show]),
    default=Show.ALL.value,
    help="Only these. 'unread' lists the queries that no predicate reads, and 'reused' the slots used again.",
)
@json_option
@opening_options
def command(files: tuple[Path, ...], show: str, as_json: bool, opening: Opening) -> None:
    """List the predicates, with what each saves and costs."""
    analysis = opening.analysis(files)
    rows = predicate_table(analysis).rows(Show(show))
    views = (predicate_view(analysis, row) for row in listed(analysis.trace, rows).tolist())
    if as_json:
        print_json_rows("predicates", (predicate_row(analysis, view) for view in views))
    elif len(rows):
        _print_table([_cells(analysis, view) for view in views])
        print(f"\n{predicate_totals(analysis, rows)}.")
    else:
        print("There is no predicate." if show == Show.ALL else "Nothing matches.")
    warn_if_partial(analysis.trace)


def _cells(analysis: Analysis, view: PredicateView) -> tuple[str, ...]:
    reads = f"{view.operation or 'query'} {view.reads}"
    reads += f" and {view.links - 1:,} more" if view.links > 1 else ""
    reads += f" (slot used {view.slot_uses:,} times)" if view.slot_uses > 1 else ""
    work = (f"{view.governed:,}", view.skipped_words) if view.links else ("", "")
    place = analysis.names.place(view.step)
    return place, view.marker, reads, view.value_words, view.result, *work, str(view.saved), view.cost_words


def _print_table(rows: list[tuple[str, ...]]) -> None:
    """A column with nothing in it is left out."""
    columns = []
    for heading, *cells in zip(_HEADINGS, *rows, strict=True):
        if any(cells):
            width, align = max(map(len, (heading, *cells))), str.rjust if heading in _NUMBERS else str.ljust
            columns.append([align(text, width) for text in (heading, *cells)])
    for line in zip(*columns, strict=True):
        print("  ".join(line).rstrip())
