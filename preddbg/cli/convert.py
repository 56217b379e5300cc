"""`preddbg convert`: save any input as a .pdcap."""

from pathlib import Path

import click

from preddbg.cli.options import FILE, Opening, files_argument, opening_options
from preddbg.cli.progress import terminal_progress
from preddbg.debugger.disk import save_capture


@click.command("convert")
@files_argument
@click.option("-o", "--output", metavar="OUT.pdcap", type=FILE, required=True, help="The file to write.")
@opening_options
def command(files: tuple[Path, ...], output: Path, opening: Opening) -> None:
    """Save any input as a .pdcap, with the options applied."""
    with terminal_progress("Reading") as progress:
        capture = opening.capture(files, progress)
    save_capture(capture, output)
    opening.say_how_memory_was_read(capture)
