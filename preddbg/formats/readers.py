"""The list of dump readers. A new format is one module and one line here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from preddbg.formats.builder import CaptureBuilder
    from preddbg.formats.dump import Dump


@dataclass(frozen=True, slots=True)
class Reader:
    """A module with `detects` and `read`. It is imported on first use, since a capture needs none of them."""

    name: str  # as `--format` takes it
    module_name: str
    is_binary: bool = False
    is_fallback: bool = False  # takes any file that no other reader knows

    def detects(self, dump: Dump) -> bool:
        return bool(self._module().detects(dump))

    def read(self, dumps: Sequence[Dump], builder: CaptureBuilder) -> None:
        """Read all the files of this format together."""
        self._module().read(dumps, builder)

    def _module(self) -> ModuleType:
        return import_module(f"preddbg.formats.{self.module_name}")


# In the order of detection, and of reading: bare streams may be IBs that an earlier file calls.
READERS = (
    Reader("devcoredump", "devcoredump"),
    Reader("umr", "umr.stream"),
    Reader("umr-classic", "umr.classic"),
    Reader("mesa", "mesa.reader"),
    Reader("pal", "pal"),
    Reader("ring", "ring_file", is_binary=True),
    Reader("shadps4", "shadps4", is_binary=True),
    Reader("raw", "raw", is_binary=True, is_fallback=True),
    Reader("hex", "hex.reader", is_fallback=True),
)

# It adds no packets, only facts about those of other files.
SIDE_FILE_READER = Reader("mesa", "mesa.side_files")
