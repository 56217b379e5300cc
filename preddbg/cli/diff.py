"""`preddbg diff`: the work whose verdict differs between two captures, and why."""

from dataclasses import asdict
from pathlib import Path

import click

from preddbg.analysis.comparison.changes import Change, changes
from preddbg.analysis.comparison.packets import ShownPacket
from preddbg.analysis.summaries.rows import work_row
from preddbg.cli.options import FILE, Opening, json_option, opening_options
from preddbg.cli.output import print_json_rows, print_wrapped, warn_if_partial
from preddbg.cli.progress import terminal_progress
from preddbg.errors import PreddbgError
from preddbg.plain_text import counted

EXIT_CHANGED = 1
MOST_WITH_PACKETS = 1000  # changes, since each takes two chains of causes


@click.command("diff")
@click.argument("before", type=FILE)
@click.argument("after", type=FILE)
@json_option
@opening_options
def command(before: Path, after: Path, as_json: bool, opening: Opening) -> int:
    """Show the work whose verdict or condition differs, and why.

    Work is matched across inserted or removed packets and moved addresses. The options apply to both
    files. The exit status is 1 if anything changed.
    """
    old, new = opening.analysis([before]), opening.analysis([after])
    for trace in (old.trace, new.trace):
        if trace.is_cut_short:
            cause = f"its run met its limit after step {len(trace.steps) - 1}, so it cannot be compared"
            raise PreddbgError(cause, file=trace.capture.name)
    with terminal_progress("Comparing") as progress:
        found = changes(old.trace, new.trace, progress)
    if as_json:
        print_json_rows("changes", (_row(each, at < MOST_WITH_PACKETS) for at, each in enumerate(found)))
    else:
        for at, change in enumerate(found):
            _print(change, at < MOST_WITH_PACKETS)
        print(f"{counted(len(found), 'change')}." if found else "No verdict differs.")
        if len(found) > MOST_WITH_PACKETS:
            print(f"Packets are compared for the first {MOST_WITH_PACKETS:,}.")
    warn_if_partial(old.trace)
    warn_if_partial(new.trace)
    return EXIT_CHANGED if found else 0


def _print(change: Change, with_packets: bool) -> None:
    print(change.title)
    for condition in change.conditions:
        print_wrapped("  Changed ", str(condition))
    for heading, sentence in (("  Before  ", change.why_before), ("  After   ", change.why_after)):
        if sentence:
            print_wrapped(heading, sentence)
    for packet in change.packets if with_packets else ():
        for sign, side in (("-", packet.before), ("+", packet.after)):
            if side:
                print_wrapped(f"        {sign} ", str(side))


def _row(change: Change, with_packets: bool) -> dict[str, object]:
    old, new = change.runs
    packets = (
        {"before": _packet_row(each.before), "after": _packet_row(each.after)}
        for each in (change.packets if with_packets else ())
    )
    return {
        "before": None if change.before is None else work_row(old, change.before),
        "after": None if change.after is None else work_row(new, change.after),
        "conditions": [asdict(each) for each in change.conditions],
        "packets": list(packets) if with_packets else None,
    }


def _packet_row(side: ShownPacket | None) -> dict[str, object] | None:
    return None if side is None else {"step": side.step, "name": side.name, "summary": side.summary}
