"""`preddbg [FILE...]`: the window."""

from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

import click

from preddbg.cli import SUBCOMMANDS
from preddbg.cli.display import require_display
from preddbg.cli.options import FILE, Opening, opening_options
from preddbg.errors import PreddbgError


@click.command("window")
@click.argument("files", metavar="[FILE]...", nargs=-1, type=FILE)
@opening_options
def command(files: tuple[Path, ...], opening: Opening) -> int:
    """Open the window."""
    for path in files:
        if not path.exists():
            meant = get_close_matches(str(path), SUBCOMMANDS, n=1)
            hint = f". Did you mean `preddbg {meant[0]}`, with its options after it?" if meant else ""
            raise PreddbgError(f"no such file{hint}", file=str(path))
    require_display()
    from preddbg.ui.app import run_window

    opening = replace(opening, read=replace(opening.read, drafts=True))
    return run_window(files, lambda progress: opening.debugger(files, progress))
