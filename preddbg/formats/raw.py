"""Little-endian dwords with no header."""

from collections.abc import Sequence

from preddbg.capture.memory import Region
from preddbg.formats.builder import CaptureBuilder
from preddbg.formats.dump import Dump
from preddbg.formats.refusals import why_not_pm4
from preddbg.formats.streams import Stream, add_streams, addresses_in
from preddbg.formats.walk import dwords_of, first_packet
from preddbg.plain_text import counted


def detects(dump: Dump) -> bool:
    return bool(dump.data)


def read(dumps: Sequence[Dump], builder: CaptureBuilder) -> None:
    streams = [stream_of(dump, builder) for dump in dumps]
    size_dwords = sum(stream.region.size_dwords for stream in streams)
    builder.read.append(f"Raw binary: {counted(size_dwords, 'dword')} in {counted(len(streams), 'file')}.")
    before = len(builder.submits)
    add_streams(builder, streams)
    if len(builder.submits) > before and len(builder.submits[-1].buffers) > 1:
        builder.guessed.append("The files are taken to run one straight after the other, in the order given.")


def stream_of(dump: Dump, builder: CaptureBuilder) -> Stream:
    words = dwords_of(dump.data)
    start = 0 if dump.is_forced and words else first_packet(words)
    if start is None:
        raise dump.error(why_not_pm4(dump.data))
    spare = len(dump.data) % 4
    if spare:
        builder.missing.append(
            f"Left out: {counted(spare, 'byte')} after the last whole dword of {dump.name}."
        )
    region = Region(0, dump.data[: len(dump.data) - spare])
    return Stream(region, dump.name, size_stated=not spare, start=start, maybe_at=addresses_in(dump.name))
