"""Memory that the user attaches to a capture: binary, or any form of hex text."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from preddbg.capture.memory import ADDRESS_MASK, Moment, Region
from preddbg.errors import PreddbgError
from preddbg.formats.builder import CaptureBuilder
from preddbg.formats.dump import Dump, file_dump
from preddbg.formats.hex.reader import read_hex, starts_packets
from preddbg.formats.hex.runs import HexText, Run
from preddbg.formats.refusals import UNMARKED_UTF16, is_unmarked_utf16, refuse_diff
from preddbg.formats.unpack import unpack
from preddbg.formats.walk import dwords_of
from preddbg.plain_text import counted, printable
from preddbg.progress import Progress, part

_PACKED_SUFFIXES = (".gz", ".xz", ".zip", ".tgz", ".tar")
_SHOWN_DWORDS = 4
_LINES_OF_TEXT = re.compile(rb"[\t\n\r -~]{7,}\n")
_NUMBER = re.compile(r"\b(?:0x[0-9a-f]+|(?=[a-f]*\d)[0-9a-f]{8,17})\b", re.IGNORECASE)


def memory_regions(path: Path, address: int | None, moment: Moment, progress: Progress) -> tuple[Region, ...]:
    # A counter can start with the magic number of gzip, so here the name decides.
    files = unpack([path], part(progress, 0, 0.1), look_inside=path.suffix.lower() in _PACKED_SUFFIXES)
    if len(files) != 1:
        raise PreddbgError(f"holds {len(files)} files, and a memory dump is one", file=path.name)
    data = files[0].data.getvalue()
    dump = replace(file_dump(files[0], part(progress, 0.1, 0.4)), progress=part(progress, 0.4, 1))
    if not data:
        raise dump.error("the file is empty")
    if address is not None and address % 4:
        raise dump.error(f"the address {address:#x} is not a multiple of 4")
    refuse_diff(dump)
    builder = CaptureBuilder()
    text = None if _is_one_word(data) else read_hex(dump, builder)
    if text and builder.left_out:
        cause = "this line holds dwords but is unlike the rest, so it may or may not be data. Remove it"
        raise dump.error(cause, builder.left_out[dump.name][0])
    if text:
        regions = _hex_regions(dump, text, address)
    elif is_unmarked_utf16(data) and _NUMBER.search(data[:4096].replace(b"\0", b"").decode("latin-1")):
        raise dump.error(UNMARKED_UTF16)
    elif (
        dump.text
        and (_NUMBER.search(dump.text) or len(data) % 4 or _LINES_OF_TEXT.fullmatch(data))
        and not _is_one_word(data)
    ):
        raise dump.error("this text is no hex dump of a known form")
    else:
        regions = [Region(_stated(address, dump), data[: len(data) & ~3])]
    regions = [replace(region, moment=moment, lines=b"") for region in regions if region.data]
    if not regions:
        raise dump.error("holds less than one dword")
    if any(region.end > ADDRESS_MASK + 1 for region in regions):
        raise dump.error("at that address the dump runs past the end of the 48-bit address space")
    note = _note(path.name, text.form if text else "binary", regions)
    return (replace(regions[0], note=note), *regions[1:])


def _note(name: str, form: str, regions: list[Region]) -> str:
    """Say how a file was read, so that the user can see a misreading at once."""
    first = regions[0]
    words = [f"{word:08x}" for word in dwords_of(first.data[: 4 * _SHOWN_DWORDS])]
    for start, end in first.unknown:
        words[start:end] = ["????????" for _ in words[start:end]]
    size_dwords = sum(region.size_dwords for region in regions)
    more = " ..." if size_dwords > len(words) else ""
    size = counted(size_dwords, "dword")
    return f"{printable(name)} was read as {form}: {size} at {first.address:#x}, {' '.join(words)}{more}"


def _is_one_word(data: bytes) -> bool:
    """Tell binary that happens to be letters and digits. Memory in hex has spaces, lines or zeros."""
    return len(data) % 4 == 0 and data.isalnum() and b"00" not in data and not data.startswith(b"0x")


def _stated(address: int | None, dump: Dump) -> int:
    if address is None:
        raise dump.error("this dump holds no addresses. Give the address of its first byte")
    return address & ADDRESS_MASK


def _hex_regions(dump: Dump, text: HexText, address: int | None) -> list[Region]:
    runs = _in_likely_order(text)
    first = runs[0].address
    for run in runs[1:]:
        if run.address is None or first is None:
            raise dump.error(
                "what follows this gap has no address. Attach each part alone", run.lines[0] or None
            )
    starts = [(run.address or 0) & ADDRESS_MASK for run in runs]
    # Rows that cover the address that the user gives are at their GPU addresses already.
    covered = address is None or any(
        0 <= (address & ADDRESS_MASK) - start < len(run.data) for start, run in zip(starts, runs, strict=True)
    )
    shift = 0 if text.has_memory_addresses and covered else _stated(address, dump) - starts[0]
    return [run.region((start + shift) & ADDRESS_MASK) for start, run in zip(starts, runs, strict=True)]


def _in_likely_order(text: HexText) -> list[Run]:
    """Where groups may be numbers or bytes, take the reading that gives packets, or else smaller numbers."""
    if not text.doubtful_width_bytes or starts_packets(text.runs[0]):
        return text.runs
    swapped = [run.swapped(text.doubtful_width_bytes) for run in text.runs]
    if starts_packets(swapped[0]):
        return swapped
    # Dwords typed or printed with no address column are numbers.
    if text.doubtful_width_bytes == 4 and text.runs[0].address is None:
        return text.runs
    return min(text.runs, swapped, key=_bit_count)


def _bit_count(runs: list[Run]) -> float:
    """Count the significant bits of the 64-bit words, leaving out a counter's valid bit."""
    data = bytes(runs[0].data[: 1 << 16])
    counters = np.frombuffer(data + bytes(-len(data) % 8), "<u8") & np.uint64((1 << 63) - 1)
    return float(np.log2(counters + 1.0).sum())
