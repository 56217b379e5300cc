"""The command line: one file per subcommand. Only `window` and `shot` load Qt."""

import gc
import importlib
import io
import os
import sys

import click

from preddbg.errors import PreddbgError
from preddbg.plain_text import printable

# Each is a module here with a click command named `command`. It is imported only when it is used.
SUBCOMMANDS = (
    "info",
    "list",
    "draws",
    "why",
    "check",
    "diff",
    "shot",
    "convert",
    "record",
    "samples",
)
_WINDOW = "window"
EXIT_UNUSABLE = 2
EXIT_INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUBCOMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or args[0] not in (*SUBCOMMANDS, _WINDOW, "-h", "--help", "--version"):
            args = [_WINDOW, *args]
        return super().parse_args(ctx, args)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    subcommand_metavar="[FILE...] | COMMAND [ARGS]...",
)
@click.version_option(package_name="preddbg", message="%(prog)s %(version)s")
def preddbg() -> None:
    """Debug GPU predication on AMD GCN, and learn why a draw was skipped.

    With no command, preddbg opens its window on the files: a capture, a PM4 dump or D3D11.X calls.
    The commands need no display. Each has its own --help.
    """


def run(args: list[str] | None = None) -> int:
    """Run a command line and return its exit status."""
    try:
        status = preddbg.main(args, prog_name="preddbg", standalone_mode=False)
        sys.stdout.flush()
    except (PreddbgError, click.ClickException) as error:
        message = error.format_message() if isinstance(error, click.ClickException) else str(error)
        click.echo("preddbg: " + "\n".join(map(printable, message.split("\n"))), err=True)
        return EXIT_UNUSABLE
    except MemoryError:
        click.echo("preddbg: there is not enough memory for this capture", err=True)
        return EXIT_UNUSABLE
    except (click.Abort, KeyboardInterrupt):
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        # The reader has what it wanted. Python would flush again at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return status or 0


def relax_collector() -> None:
    """A trace is millions of small records with no cycles, which the collector would search many times."""
    gc.set_threshold(100_000, 100, 1000)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a Windows code page lacks some characters
    relax_collector()
    sys.exit(run())
