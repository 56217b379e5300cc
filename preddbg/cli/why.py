"""`preddbg why`: the whole chain of causes behind one verdict."""

from collections.abc import Iterator
from pathlib import Path

import click

from preddbg.analysis.causes.explanation import Decider, Explanation, InputKind, Role
from preddbg.analysis.causes.why import explain_work
from preddbg.analysis.run import Analysis
from preddbg.analysis.summaries.rows import work_row
from preddbg.capture.memory import Moment
from preddbg.cli.options import Opening, files_argument, json_option, opening_options, whole_number
from preddbg.cli.output import coloured, print_json, print_wrapped, warn_if_partial
from preddbg.debugger.lookup import work_index
from preddbg.trace.locations import address_of
from preddbg.trace.verdicts import UNKNOWN

_HEADING_WIDTH = max(len(role.value) for role in Role) + 2


@click.command("why")
@files_argument
@click.argument("number", type=whole_number)
@json_option
@opening_options
def command(files: tuple[Path, ...], number: int, as_json: bool, opening: Opening) -> None:
    """Follow one verdict down to its causes. NUMBER is from `draws`."""
    analysis = opening.analysis(files)
    trace = analysis.trace
    warn_if_partial(trace)
    index = work_index(trace, number)
    explanation, step = explain_work(analysis, index), trace.work.steps[index]
    title = f"{explanation.title} ({analysis.names.place(step)})"
    if as_json:
        whole = "\n".join(
            [f"{title}. {explanation.sentence}", *("".join(line) for line in _lines(analysis, explanation))]
        )
        chain = [
            {
                "role": reason.role.name.lower(),
                "depth": reason.depth,
                "steps": reason.steps,
                "text": str(reason.text),
            }
            for reason in explanation.chain
        ]
        steps = list(dict.fromkeys((step, *explanation.steps)))
        print_json({**work_row(analysis, index), "why": whole, "steps": steps, "chain": chain})
        return
    click.echo(coloured(title, trace.work_decision(index)))
    print_wrapped("", str(explanation.sentence))
    lines = list(_lines(analysis, explanation))
    if lines:
        print()
    for head, text in lines:
        print_wrapped(head, text)


def _lines(analysis: Analysis, explanation: Explanation) -> Iterator[tuple[str, str]]:
    for reason in explanation.chain:
        yield f"{'  ' * (reason.depth + 1)}{reason.role.value:<{_HEADING_WIDTH}}", str(reason.text)
    for sentence in explanation.assumes:
        yield f"  {'Assumes':<{_HEADING_WIDTH}}", sentence
    options = dict.fromkeys(filter(None, (_option(analysis, decider) for decider in explanation.deciders)))
    if explanation.verdict is UNKNOWN and options:
        yield f"  {'To decide':<{_HEADING_WIDTH}}", "  ".join(options)


def _option(analysis: Analysis, decider: Decider) -> str | None:
    address = address_of(decider.location or 0)
    if decider.value is not None:
        return None
    return {
        InputKind.SAMPLES: f"--samples {(decider.work or 0) + 1}=COUNT",
        InputKind.WORD: f"--word {analysis.names.address(address)}=VALUE",
        InputKind.MEMORY: f"--memory{'-before' * (decider.moment is Moment.BEFORE)} {address:#x}=FILE",
    }.get(decider.kind)
