"""`preddbg info`: the format, the chip, what is known and missing, and totals."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click
import numpy as np

from preddbg.analysis.run import Analysis
from preddbg.analysis.summaries.coverage import coverage
from preddbg.capture.script import Switch, SwitchKind
from preddbg.cli.options import Opening, files_argument, json_option, opening_options
from preddbg.cli.output import print_json, print_wrapped, warn_if_partial
from preddbg.plain_text import counted, printable
from preddbg.pm4.chip_table import chip_title
from preddbg.trace.verdicts import Verdict

if TYPE_CHECKING:
    from preddbg.debugger.rows import StopView


@click.command("info")
@files_argument
@json_option
@opening_options
def command(files: tuple[Path, ...], as_json: bool, opening: Opening) -> None:
    """Show what a file holds and lacks, with totals."""
    analysis = opening.analysis(files)
    trace = analysis.trace
    capture, report = trace.capture, coverage(analysis)
    totals = {verdict.label: int(np.count_nonzero(trace.work_verdicts == verdict)) for verdict in Verdict}
    races = int(np.count_nonzero(trace.work_races))
    stopped = _stopped(analysis)
    warn_if_partial(trace)
    if as_json:
        chip = {
            "chip": trace.chip.name,
            "gfx_level": trace.chip.generation.label,
            "db_count": trace.chip.db_count,
        }
        counts = {"submits": len(capture.submits), "packets": trace.packet_count, "work": len(trace.work)}
        notes = {"read": report.read, "guessed": report.guessed, "missing": report.missing}
        unfinished = [number for number, submit in enumerate(capture.submits) if submit.unfinished]
        endings = {"races": races, "unfinished": unfinished, "stopped": stopped and _stop_row(stopped)}
        switches = (
            {"switches": [asdict(each) for each in capture.script.settable]} if capture.is_script else {}
        )
        print_json({"format": capture.format, **chip, **counts, **totals, **endings, **notes, **switches})
        return
    # As in the window, work in a race is counted as that alone.
    sure = np.bincount(trace.work_verdicts[~trace.work_races], minlength=len(Verdict))
    work = ", ".join(
        f"{sure[each]:,} {each.label}" for each in Verdict if sure[each] or each is not Verdict.UNREACHED
    )
    rows = [
        ("File", capture.name),
        ("About", capture.about),
        ("Format", capture.format),
        ("Driver", capture.driver),
        ("Chip", chip_title(trace.chip)),
        ("Packets", f"{trace.packet_count:,} in {counted(len(capture.submits), 'submit')}"),
        ("Work", work + (f", {races:,} in a race" if races else "")),
        ("Stopped", stopped.why if stopped else ""),
        *(("Evidence", sentence) for sentence in (_evidence(stopped) if stopped else ())),
        *(("Read", sentence) for sentence in report.read),
        *(("Switch", _switch_line(each)) for each in capture.script.notable),
        *(("Guessed", sentence) for sentence in report.guessed),
        *(("Missing", sentence) for sentence in report.missing),
    ]
    for heading, text in rows:
        if text:
            print_wrapped(f"{heading:<9}", printable(text))


def _stopped(analysis: Analysis) -> "StopView | None":
    if analysis.stop is None:
        return None
    from preddbg.debugger.rows import stop_view  # loads all that words an explanation

    return stop_view(analysis, analysis.stop)


def _stop_row(stopped: "StopView") -> dict[str, object]:
    return {
        "step": stopped.step,
        "submit": stopped.submit,
        "suspects": stopped.suspects,
        "last_done": stopped.last_done,
        "first_not_done": stopped.first_not_done,
        "why": stopped.why,
        "evidence": _evidence(stopped),
        "assumes": stopped.explanation.assumes,
    }


def _evidence(stopped: "StopView") -> list[str]:
    return [f"{reason.text}".removesuffix(".") + "." for reason in stopped.explanation.chain]


def _switch_line(switch: Switch) -> str:
    others = [each for each in switch.choices if each != switch.value and switch.kind is SwitchKind.CHOICE]
    notes = [f"line {switch.line}", "the default" if switch.given is None else "as set"]
    notes += [f"or {', '.join(others)}"] if others else []
    return f"{switch.name} = {switch.value} ({'; '.join(notes)})"
