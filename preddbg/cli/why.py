"""`preddbg why`: the whole chain of causes behind one verdict."""

from collections.abc import Iterator
from pathlib import Path

import click

from preddbg.analysis.causes.deciders import Needs, needs_of
from preddbg.analysis.causes.explanation import Explanation, InputKind, Role
from preddbg.analysis.causes.why import explain_work
from preddbg.analysis.causes.wording import runs_of
from preddbg.analysis.run import Analysis
from preddbg.analysis.summaries.rows import work_row
from preddbg.capture.memory import Moment
from preddbg.cli.options import Opening, files_argument, json_option, opening_options, whole_number
from preddbg.cli.output import coloured, print_json, print_wrapped, warn_if_partial
from preddbg.debugger.lookup import work_index
from preddbg.trace.decisions import Decision
from preddbg.trace.locations import address_of
from preddbg.trace.verdicts import UNKNOWN

_HEADING_WIDTH = max(len(role.value) for role in Role) + 2
_MOST_SINGLE_OPTIONS = 24
_MOST_HINTS = 3
_DUMP_OPTIONS = {Moment.AFTER: "--memory", Moment.BEFORE: "--memory-before"}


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
    lines = list(_lines(analysis, explanation, trace.work_decision(index)))
    if as_json:
        whole = "\n".join([f"{title}. {explanation.sentence}", *("".join(line) for line in lines)])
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
    if lines:
        print()
    for head, text in lines:
        print_wrapped(head, text)


def _lines(analysis: Analysis, explanation: Explanation, decision: Decision) -> Iterator[tuple[str, str]]:
    for reason in explanation.chain:
        yield f"{'  ' * (reason.depth + 1)}{reason.role.value:<{_HEADING_WIDTH}}", str(reason.text)
    for sentence in explanation.assumes:
        yield f"  {'Assumes':<{_HEADING_WIDTH}}", sentence
    if explanation.verdict is UNKNOWN:
        for heading, options in _ways_to_decide(analysis, needs_of(analysis, decision)):
            yield f"  {heading:<{_HEADING_WIDTH}}", "  ".join(options)


def _ways_to_decide(analysis: Analysis, needs: Needs) -> Iterator[tuple[str, list[str]]]:
    """Yield each set of options that is enough by itself, or if there is none, those that may help."""
    words = [each for each in needs.values if each.kind is InputKind.WORD]
    values = _sample_options([each.work or 0 for each in needs.values if each.kind is InputKind.SAMPLES])
    values += [f"--word {analysis.names.address(address_of(each.location or 0))}=VALUE" for each in words]
    dumps = [f"{_DUMP_OPTIONS[each.moment]} {address_of(each.location or 0):#x}=FILE" for each in needs.dumps]
    others = [each.label for each in needs.values if each.kind not in (InputKind.SAMPLES, InputKind.WORD)]
    ways = [values] if needs.values_decide and not others else []
    ways += [dumps] if needs.dumps_decide else []
    yield from zip(("To decide", "Or"), ways, strict=False)
    if not ways and (values or dumps or others):
        in_window = [f"(in the window: {'; '.join(others[:_MOST_HINTS])})"] if others else []
        yield "Would help", [*values, *dumps[:_MOST_HINTS], *in_window]


def _sample_options(indices: list[int]) -> list[str]:
    """A few draws get an option each, since their counts may differ."""
    indices = sorted(set(indices))
    if len(indices) <= _MOST_SINGLE_OPTIONS:
        return [f"--samples {index + 1}=COUNT" for index in indices]
    numbers = (f"{run.start + 1}-{run.stop}" if len(run) > 1 else run.stop for run in runs_of(indices))
    return [f"--samples {each}=COUNT" for each in numbers]
