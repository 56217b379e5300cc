"""The command line: one file per subcommand. Only `window` and `shot` load Qt."""

import gc
import importlib
import sys
from collections.abc import Callable

import click

from preddbg.cli.streams import ReaderLeft, set_up_streams
from preddbg.errors import PreddbgError
from preddbg.plain_text import printable

# Each is a module here with a click command named `command`. It is imported only when it is used.
SUBCOMMANDS = (
    "info",
    "list",
    "draws",
    "predicates",
    "jobs",
    "why",
    "check",
    "fix",
    "diff",
    "shrink",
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


def _print_refusal(message: str) -> None:
    click.echo(f"preddbg: {message}", err=True)


def run(
    args: list[str] | None = None,
    refuse: Callable[[str], None] = _print_refusal,
    kept: dict[str, object] | None = None,
) -> int:
    """Run a command line and return its exit status.

    `refuse` shows why it could not be done. The command leaves its last run in `kept`.
    """
    try:
        try:
            return preddbg.main(args, prog_name="preddbg", standalone_mode=False, obj=kept) or 0
        finally:
            sys.stdout.flush()
    except (click.Abort, KeyboardInterrupt):
        return EXIT_INTERRUPTED
    except ReaderLeft:
        return 0
    except PreddbgError as error:
        message = str(error)
    except click.ClickException as error:
        message = error.format_message()
    except MemoryError:
        message = "there is not enough memory for this capture"
    except OSError as error:  # such as a name that is too long, or a working folder that is gone
        message = str(PreddbgError(error.strerror or str(error), file=error.filename))
    refuse("\n".join(map(printable, message.split("\n"))))
    return EXIT_UNUSABLE


def relax_collector(*, has_window: bool = True) -> None:
    """A trace is millions of small records with no cycles, which the collector would search many times.

    Rarer searches are longer ones, and in the window each is a stall.
    """
    gc.set_threshold(100_000 if has_window else 1_000_000, 100, 1000)


def main() -> None:
    set_up_streams()
    relax_collector(has_window=not set(sys.argv[1:2]) & set(SUBCOMMANDS))
    # Freeing a run takes time that nobody gains by. A dict that holds itself, once frozen, is never freed.
    kept: dict[str, object] = {}
    kept["itself"] = kept
    status = run(kept=kept)
    gc.freeze()
    sys.exit(status)


def main_window() -> None:
    """Be `preddbg-window`, for shortcuts and file associations. On Windows it has no console."""
    refuse = _show_refusal if sys.stderr is None else _print_refusal
    set_up_streams()
    relax_collector()
    sys.exit(run([_WINDOW, *sys.argv[1:]], refuse))


def _show_refusal(message: str) -> None:
    from preddbg.ui.app import show_refusal

    show_refusal(message)
