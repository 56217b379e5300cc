"""`preddbg check`: the findings of each file, and an exit status for CI."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

import click

from preddbg.analysis.rules.findings import Finding, Group, Severity, find, grouped, worst
from preddbg.analysis.rules.table import RULES
from preddbg.analysis.run import Analysis
from preddbg.cli.options import Opening, files_argument, json_option, opening_options
from preddbg.cli.output import print_json_rows, print_wrapped
from preddbg.cli.progress import terminal_progress
from preddbg.errors import PreddbgError
from preddbg.plain_text import counted, printable

EXIT_FAULTS = 1
_SHOWN = 3  # places for each rule, without --all
_COLOURS = {Severity.ERROR: "red", Severity.WARNING: "yellow", Severity.NOTE: "cyan"}


def _ids(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> frozenset[str]:
    ids = [each.strip().upper() for value in values for each in value.split(",") if each.strip()]
    for each in ids:
        if each not in RULES:
            close = get_close_matches(each, RULES, 1)
            hint = f"did you mean {close[0]}?" if close else f"the rules are {', '.join(RULES)}"
            raise click.BadParameter(f"there is no rule {each!r}; {hint}")
    return frozenset(ids)


@click.command("check")
@files_argument
@click.option("--ignore", metavar="ID", multiple=True, callback=_ids, help="Leave out this rule. Repeats.")
@click.option(
    "--all", "show_all", is_flag=True, help=f"List more than the first {_SHOWN} places of each rule."
)
@json_option
@opening_options
def command(
    files: tuple[Path, ...], ignore: frozenset[str], show_all: bool, as_json: bool, opening: Opening
) -> int:
    """Look for faults, in each file on its own.

    The exit status is 1 if there is an error or a warning. Notes do not count.
    """
    rows: list[dict[str, object]] = []
    refusals: list[str] = []
    has_faults = False
    for path in files:
        try:
            analysis = opening.analysis([path])
        except PreddbgError as error:
            refusals.append(str(error))
            continue
        findings = [finding for finding in _search(analysis) if finding.id not in ignore]
        has_faults |= any(finding.severity is not Severity.NOTE for finding in findings)
        if as_json:
            rows += (_row(path, analysis, finding) for finding in findings)
        else:
            _print_file(path, analysis, grouped(findings), show_all)
    if as_json and len(refusals) < len(files):
        print_json_rows("findings", rows)
    if refusals:
        raise click.ClickException("\n".join(refusals))
    return EXIT_FAULTS if has_faults else 0


def _search(analysis: Analysis) -> tuple[Finding, ...]:
    with terminal_progress("Checking") as progress:
        return find(analysis, progress)


def _row(path: Path, analysis: Analysis, finding: Finding) -> dict[str, object]:
    address = analysis.trace.steps.gpu_address(finding.step)
    return {
        "id": finding.id,
        "severity": finding.severity,
        "step": finding.step,
        "address": None if address is None else f"{address:#x}",
        "line": analysis.names.line(finding.step),
        "message": f"{finding.message} {finding.fix}",
        "file": click.format_filename(path),
        "level": analysis.trace.steps.visit(finding.step).level.label,
        "related": finding.related,
        "more": finding.more,
        "fixable": bool(finding.cure),
    }


def _print_file(path: Path, analysis: Analysis, groups: Sequence[Group], show_all: bool) -> None:
    totals: Counter[Severity] = Counter()
    for group in groups:
        totals[group.severity] += group.total
    tally = [counted(total, severity) for severity, total in totals.items()]
    if not totals.keys() - {Severity.NOTE}:
        tally.insert(0, "no errors or warnings")
    print(f"{printable(str(path))}: {', '.join(tally)}")
    for group in groups:
        heading = click.style(f"{group.severity} {group.rule.id}", fg=_COLOURS[group.severity], bold=True)
        click.echo(f"\n  {heading}: {group.rule.title}" + (f" ({group.total:,})" if group.total > 1 else ""))
        _print_group(analysis, group, show_all)
    if groups:
        print()


def _print_group(analysis: Analysis, group: Group, show_all: bool) -> None:
    # A loop in a script, or an IB that is called again, gives one place many findings.
    by_place: defaultdict[object, list[Finding]] = defaultdict(list)
    for finding in group.findings:
        call = analysis.names.call(finding.step)
        by_place[call.line if call else analysis.trace.steps.location(finding.step)].append(finding)
    places = sorted(by_place.values(), key=lambda repeats: worst(repeats).is_harmless)
    shown = places[: None if show_all else _SHOWN]
    for repeats, following in zip(shown, [*shown[1:], None], strict=True):
        finding = worst(repeats)
        times = f", {len(repeats):,} times" if len(repeats) > 1 else ""
        print_wrapped(f"    {_place(analysis, finding.step)}{times}: ", str(finding.message), indent=6)
        if following is None or str(worst(following).fix) != str(finding.fix):
            print_wrapped("      Fix: ", str(finding.fix))
    if left := group.total - sum(map(len, shown)):
        print(f"    And {left:,} more." + (" --all lists more." if len(shown) < len(by_place) else ""))
    if any(finding.cure for finding in group.findings):
        named = f" --finding {group.rule.id}" if group.severity is Severity.NOTE else ""
        print(f"    `preddbg fix{named}` can try this fix.")


def _place(analysis: Analysis, step: int) -> str:
    """As in "line 14", or "step 7 (ib1, 0x100020018)"."""
    trace = analysis.trace
    names = analysis.names
    line, address = names.line(step), trace.steps.gpu_address(step)
    if trace.capture.is_script and line:
        return f"line {line}"
    details = [trace.steps.visit(step).level.label, address and f"{address:#x}", line and f"line {line}"]
    return f"step {step} ({', '.join(each for each in details if each)})"
