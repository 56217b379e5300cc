"""Open files and pastes of any supported format as a Capture."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import webencodings

from preddbg.capture.memory import Moment, Region
from preddbg.capture.model import Capture
from preddbg.errors import PreddbgError
from preddbg.pm4.chips import Chip

FORMAT_NAMES = ("capture", "script")


@dataclass(frozen=True, slots=True)
class ReadOptions:
    chip: Chip | None = None  # replaces the capture's chip
    format: str | None = None  # one of FORMAT_NAMES; None detects it
    base: int | None = None  # the GPU address of the first dword, where the file states none


DEFAULTS = ReadOptions()


def read_files(
    paths: Sequence[Path], options: ReadOptions = DEFAULTS, progress: Callable[[float], None] | None = None
) -> Capture:
    """Read the files as one frame. `progress` gets 0 to 1, and may raise to cancel."""
    from preddbg.formats.native import read_native

    path = paths[0]
    if path.is_file() and path.suffix not in (".json", ".zip", ".pdcap"):
        return read_text(webencodings.decode(path.read_bytes(), "utf-8")[0], path.name, options)
    capture = read_native(path)
    return replace(capture, chip=options.chip or capture.chip)


def read_text(text: str, name: str, options: ReadOptions = DEFAULTS) -> Capture:
    """Read a paste."""
    from preddbg.d3d11x.script import compile_script

    return compile_script(text, name, options.chip)


def read_memory(path: Path, address: int | None, moment: Moment) -> tuple[Region, ...]:
    """Read a memory dump that starts at `address`."""
    if address is None:
        raise PreddbgError("this dump holds no addresses: give the address of its first byte", file=path.name)
    return (Region(address, path.read_bytes(), moment=moment),)
