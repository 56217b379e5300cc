"""Hex text as a command stream."""

import re
from collections.abc import Sequence
from dataclasses import replace

from preddbg.capture.memory import ADDRESS_MASK
from preddbg.formats.builder import CaptureBuilder
from preddbg.formats.dump import Dump
from preddbg.formats.hex.c_array import read_arrays
from preddbg.formats.hex.labels import without_logger
from preddbg.formats.hex.rows import read_rows
from preddbg.formats.hex.runs import HexText, Run
from preddbg.formats.refusals import why_not_pm4
from preddbg.formats.ring_file import add_ring_file, is_ring_file
from preddbg.formats.streams import Stream, add_streams, addresses_in
from preddbg.formats.walk import dwords_of, first_packet, walks
from preddbg.plain_text import counted

_DWORDS = re.compile(
    r"\b(?:(?:0x[0-9a-f]{1,8}|[0-9a-f]{8})\b[ \t,]*+){2}|\d[,;](?:0x)?[0-9a-f]{8}\b", re.IGNORECASE
)


def detects(dump: Dump) -> bool:
    return bool(dump.text)


def read(dumps: Sequence[Dump], builder: CaptureBuilder) -> None:
    streams = [stream for dump in dumps for stream in _streams(builder.quote(dump), builder)]
    if streams:
        add_streams(builder, streams)


def read_hex(dump: Dump, builder: CaptureBuilder) -> HexText | None:
    dump = without_logger(dump)
    text = read_arrays(dump, builder) or read_rows(dump, builder)
    if text is None and (line := first_line_with_dwords(dump)):
        cause = (
            "this line holds dwords with a label, line number or column that is not understood. Remove that"
        )
        raise dump.error(cause, dump.lines_before + line)
    return text


def first_line_with_dwords(dump: Dump) -> int | None:
    dwords = _DWORDS.search(dump.text, 0, 1 << 20)
    return dump.text.count("\n", 0, dwords.start()) + 1 if dwords else None


def starts_packets(run: Run) -> bool:
    words = dwords_of(bytes(run.data[: 1 << 20]))
    return walks(words, 0, len(words))


def _first_packet(run: Run) -> int | None:
    return first_packet(dwords_of(bytes(run.data)))


def _streams(dump: Dump, builder: CaptureBuilder) -> list[Stream]:
    text = read_hex(dump, builder)
    if text is None or not text.runs:
        raise dump.error("this text holds no hex dwords, no dump of a known kind and no D3D11.X calls")
    runs = _in_packet_order(text, builder)
    builder.read.append(f"{counted(sum(len(run.data) // 4 for run in runs), 'dword')}, read as {text.form}.")
    if text.ignored_lines:
        builder.read.append(f"Passed over: {counted(text.ignored_lines, 'line')} with no dwords.")
    if len(runs) == 1 and is_ring_file(bytes(runs[0].data)):
        add_ring_file(builder, dump, runs[0].region())
        return []
    first_address = runs[0].address
    base = builder.take_base()
    if base is None and text.has_memory_addresses and first_address is not None:
        builder.guessed.append(
            f"The rows start at {first_address:#x}, which may be a CPU address. "
            "If it is the GPU's, give it as the base address."
        )
    streams = []
    for number, run in enumerate(runs):
        start = 0 if dump.is_forced and number == 0 and len(run.data) >= 4 else _first_packet(run)
        if start is None:
            size = counted(len(run.data), "byte")
            line = max(run.lines[0] - dump.lines_before, 1)
            builder.missing.append(f"Left out: {size} of hex that hold no packets, from line {line:,}.")
            continue
        if spare := len(run.data) % 4:
            builder.missing.append(f"Left out: {counted(spare, 'byte')} after the last whole dword.")
        address = base if number == 0 else None
        if base is not None and run.address is not None and first_address is not None:
            address = (base + run.address - first_address) & ADDRESS_MASK & ~3
        printed = run.address if text.has_memory_addresses else None
        known = printed if address is None else address
        maybe_at = addresses_in(dump.name) if number == 0 else ()
        stream = Stream(
            run.region(), dump.name, address, size_stated=False, after_gap=number > 0, start=start
        )
        streams.append(replace(stream, maybe_at=maybe_at if known is None else (known & ADDRESS_MASK,)))
    if not streams:
        raise dump.error(why_not_pm4(bytes(runs[0].data)), runs[0].lines[0])
    return streams


def _in_packet_order(text: HexText, builder: CaptureBuilder) -> list[Run]:
    """Where groups may be numbers or bytes, choose the reading that walks as packets."""
    if not text.doubtful_width_bytes or starts_packets(text.runs[0]):
        return text.runs
    swapped = [run.swapped(text.doubtful_width_bytes) for run in text.runs]
    is_packets = starts_packets(swapped[0]) or (
        _first_packet(text.runs[0]) is None and _first_packet(swapped[0]) == 0
    )
    if not is_packets:
        return text.runs
    builder.guessed.append("The groups are taken as bytes in memory order, since only that gives packets.")
    return swapped
