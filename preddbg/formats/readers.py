"""The list of dump readers. A new format is one module and one line here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from preddbg.formats import devcoredump, pal, raw, ring_file, shadps4
from preddbg.formats.builder import CaptureBuilder
from preddbg.formats.dump import Dump
from preddbg.formats.hex import reader as hex_text
from preddbg.formats.mesa import reader as mesa
from preddbg.formats.mesa import side_files
from preddbg.formats.umr import classic, stream


@dataclass(frozen=True, slots=True)
class Reader:
    name: str  # as `--format` takes it
    detects: Callable[[Dump], bool]
    read: Callable[[Sequence[Dump], CaptureBuilder], None]  # gets all files of its format together
    is_binary: bool = False
    is_fallback: bool = False  # takes any file that no other reader knows


# In the order of detection, and of reading: bare streams may be IBs that an earlier file calls.
READERS = (
    Reader("devcoredump", devcoredump.detects, devcoredump.read),
    Reader("umr", stream.detects, stream.read),
    Reader("umr-classic", classic.detects, classic.read),
    Reader("mesa", mesa.detects, mesa.read),
    Reader("pal", pal.detects, pal.read),
    Reader("ring", ring_file.detects, ring_file.read, is_binary=True),
    Reader("shadps4", shadps4.detects, shadps4.read, is_binary=True),
    Reader("raw", raw.detects, raw.read, is_binary=True, is_fallback=True),
    Reader("hex", hex_text.detects, hex_text.read, is_fallback=True),
)

# It adds no packets, only facts about those of other files.
SIDE_FILE_READER = Reader("mesa", side_files.detects, side_files.read)
