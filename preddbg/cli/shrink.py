"""`preddbg shrink`: the fewest packets that still show one verdict or finding."""

from pathlib import Path

import click

from preddbg.analysis.rules.findings import find, finding_named
from preddbg.cli.options import FILE, Opening, files_argument, opening_options, whole_number
from preddbg.cli.output import print_wrapped, warn_if_partial
from preddbg.cli.progress import terminal_progress
from preddbg.debugger.lookup import work_index
from preddbg.debugger.shrinking.reproducer import check_output, shrink
from preddbg.plain_text import counted, printable


@click.command("shrink")
@files_argument
@click.option("--draw", "number", metavar="NUMBER", type=whole_number, help="The work to keep, from `draws`.")
@click.option("--finding", "finding_id", metavar="ID", help="The finding to keep, from `check`.")
@click.option(
    "-o", "--output", metavar="OUT", type=FILE, required=True, help="A .pdcap, or .hex or .txt for text."
)
@opening_options
def command(
    files: tuple[Path, ...], number: int | None, finding_id: str | None, output: Path, opening: Opening
) -> None:
    """Save the fewest packets that still show a verdict or a finding.

    The result holds no source text, names, notes or unrelated memory.
    """
    if (number is None) == (finding_id is None):
        raise click.UsageError("Give either --draw NUMBER or --finding ID.")
    inputs = [*files, *(path for _, path, _ in opening.memory)]
    check_output(output, inputs)
    analysis = opening.analysis(files)
    trace = analysis.trace
    warn_if_partial(trace)
    with terminal_progress("Shrinking") as progress:
        subject = (
            finding_named(trace, find(analysis), finding_id or "")
            if number is None
            else work_index(trace, number)
        )
        reproducer = shrink(analysis, subject, inputs, progress)
    reproducer.save(output)
    packets = counted(reproducer.packet_count, "packet")
    size = counted(reproducer.size_bytes, "byte")
    print(f"{printable(str(output))}: {packets} of {trace.packet_count:,}, in {size}.")
    for sentence in (reproducer.shows, *reproducer.notes):
        print_wrapped("", sentence)
