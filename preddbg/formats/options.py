"""What the user can say about how files are read."""

from dataclasses import dataclass

from preddbg.formats.readers import READERS
from preddbg.pm4.chips import Chip

NATIVE = "capture"
SCRIPT = "script"
FORMAT_NAMES = (NATIVE, SCRIPT, *(reader.name for reader in READERS))


@dataclass(frozen=True, slots=True)
class ReadOptions:
    chip: Chip | None = None  # replaces the capture's chip
    format: str | None = None  # one of FORMAT_NAMES; None detects it
    base: int | None = None  # the GPU address of the first buffer that has none
    drafts: bool = False  # a script with an error is read as an empty one, with its text as the draft
    keep_log: bool = False  # keep the text around a dump too, which may be private
