"""Bare streams of dwords, with no word on their level, queue or address."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from preddbg.capture.memory import ADDRESS_MASK, Region
from preddbg.capture.model import Buffer, Submit
from preddbg.formats.builder import CaptureBuilder
from preddbg.formats.walk import call_at, calls, dwords_of, first_packet, is_known_header, packets
from preddbg.plain_text import counted


@dataclass(frozen=True, slots=True)
class Stream:
    region: Region  # its address means nothing yet
    name: str = ""
    address: int | None = None
    size_stated: bool = True
    after_gap: bool = False
    start: int = 0  # the index of its first whole packet
    maybe_at: tuple[int, ...] = ()  # addresses that it is taken to have only if a packet calls one


def addresses_in(file_name: str) -> tuple[int, ...]:
    found = re.findall(r"(?<![0-9a-z])(?:0x)?([0-9a-f]{5,16})(?![0-9a-z])", file_name.lower())
    return tuple(int(digits, 16) & ADDRESS_MASK for digits in found)


def add_streams(builder: CaptureBuilder, streams: Sequence[Stream]) -> None:
    """Add streams as one fragment. One that a packet calls by its address is run by that packet."""
    called = _called(builder, streams)
    buffers: list[Buffer] = []
    regions = [replace(streams[number].region, address=address) for number, address in called.items()]
    for number, stream in enumerate(streams):
        if number in called:
            builder.read.append(f"{stream.name} is placed at {called[number]:#x}, where a packet calls it.")
            continue
        if stream.start:
            skipped = counted(stream.start, "dword")
            builder.missing.append(f"Left out: {skipped} before the first whole packet of {stream.name}.")
        own, memory = lay_out(
            builder, replace(stream, after_gap=stream.after_gap and bool(buffers)), stream.start
        )
        buffers += own
        regions += memory
    if buffers:
        builder.submits.append(Submit(tuple(buffers), tuple(regions), queue_known=False, fragment=True))
    else:
        builder.submits[0] = replace(builder.submits[0], memory=(*builder.submits[0].memory, *regions))


def _called(builder: CaptureBuilder, streams: Sequence[Stream]) -> dict[int, int]:
    """Give the address of each stream that something else calls, by its number."""
    if not any(stream.maybe_at for stream in streams) or len(streams) + len(builder.submits) == 1:
        return {}
    regions = [region for submit in builder.submits for region in submit.memory]
    targets = {call.address for region in regions for call in calls(dwords_of(region.data))}
    for stream in streams:
        targets |= {call.address for call in calls(dwords_of(stream.region.data))} - set(stream.maybe_at)
    called = {number: at for number, each in enumerate(streams) for at in each.maybe_at if at in targets}
    if len(called) == len(streams) and not builder.submits:  # they call each other in a circle
        del called[0]
    return called


def lay_out(builder: CaptureBuilder, stream: Stream, start: int | None) -> tuple[list[Buffer], list[Region]]:
    """Give a stream an address, and a buffer from `start`. With None, its first packet is looked for."""
    region = stream.region
    words = dwords_of(region.data)
    start = first_packet(words) if start is None else start
    if start is None:
        return [], []
    builder.count_piece()
    address = builder.take_base() if stream.address is None else stream.address
    if address is None:
        address = builder.unplaced(len(words))
    cuts = _chained_chunks(words, start) if not region.unknown else []
    bounds = [0, *(index for index, _ in cuts), len(words)]
    regions = []
    for first, end, at in zip(bounds, bounds[1:], [address, *(target for _, target in cuts)], strict=False):
        builder.count_piece()
        part = slice(4 * first, 4 * end)
        regions.append(replace(region, address=at, data=region.data[part], lines=region.lines[part]))
    buffer = Buffer(
        address + 4 * start,
        bounds[1] - start,
        name=stream.name,
        level_known=False,
        size_stated=stream.size_stated,
        after_gap=stream.after_gap,
    )
    return [buffer], regions


def _chained_chunks(words: Sequence[int], start: int) -> list[tuple[int, int]]:
    """Find chunks that follow their chain packet directly, as PAL writes them: (index, address).

    The sizes must add up to the end, since what follows a chain in a plain IB is stale memory.
    """
    chain = next((call for call in calls(words) if call.is_chain and call.index >= start), None)
    if chain is None or chain.index + 4 == len(words):
        return []
    heads = (call_at(words, index) for index in packets(words, start, len(words) - 4))
    chain = next((call for call in heads if call and call.is_chain), None)
    cuts = []
    while chain and chain.is_chain and chain.size_dwords:
        first = chain.index + 4
        end = first + chain.size_dwords
        if end > len(words) or not is_known_header(words[first]):
            return []
        cuts.append((first, chain.address))
        if end == len(words):
            return cuts
        chain = call_at(words, end - 4) if chain.size_dwords >= 4 else None
    return []
