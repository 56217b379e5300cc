"""`preddbg info`: the format, the chip, what is known and missing, and totals."""

from pathlib import Path

import click
import numpy as np

from preddbg.analysis.summaries.coverage import coverage
from preddbg.cli.options import Opening, files_argument, json_option, opening_options
from preddbg.cli.output import print_json, print_wrapped, warn_if_partial
from preddbg.plain_text import counted, printable
from preddbg.pm4.chip_table import chip_title
from preddbg.trace.verdicts import Verdict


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
        endings = {"races": races, "unfinished": unfinished}
        print_json({"format": capture.format, **chip, **counts, **totals, **endings, **notes})
        return
    work = ", ".join(f"{count:,} {label}" for label, count in totals.items() if count or label != "unreached")
    rows = [
        ("File", capture.name),
        ("About", capture.about),
        ("Format", capture.format),
        ("Driver", capture.driver),
        ("Chip", chip_title(trace.chip)),
        ("Packets", f"{trace.packet_count:,} in {counted(len(capture.submits), 'submit')}"),
        ("Work", work + (f"; {races:,} in a race" if races else "")),
        *(("Read", sentence) for sentence in report.read),
        *(("Guessed", sentence) for sentence in report.guessed),
        *(("Missing", sentence) for sentence in report.missing),
    ]
    for heading, text in rows:
        if text:
            print_wrapped(f"{heading:<9}", printable(text))
