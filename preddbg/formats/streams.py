"""Bare streams of dwords, with no word on their level, queue or address."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from preddbg.capture.memory import ADDRESS_MASK, Region
from preddbg.capture.model import Buffer, Submit
from preddbg.formats.builder import CaptureBuilder
from preddbg.formats.walk import call_at, calls, dwords_of, first_packet, is_known_header, packets
from preddbg.plain_text import counted
from preddbg.pm4.header import size_dwords

_BRANCH_DWORDS = 14
_BRANCH_HEADER = 0xC00C3F  # INDIRECT_BUFFER of that length, without the low byte
_MAX_WAITING = 64  # targets that no block has matched yet


@dataclass(frozen=True, slots=True)
class _Target:
    address: int
    size_dwords: int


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
    cuts = _following_blocks(words, start, is_cut=not stream.size_stated) if not region.unknown else []
    address = builder.take_base() if stream.address is None else stream.address
    if address is None and cuts and _branch_targets(words, cuts[0][0] - _BRANCH_DWORDS):
        address = (cuts[0][1] - 4 * cuts[0][0]) & ADDRESS_MASK  # the first arm follows its packet in memory
    if address is None:
        address = builder.unplaced(len(words))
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


def _following_blocks(words: Sequence[int], start: int, *, is_cut: bool) -> list[tuple[int, int]]:
    """Find chained chunks and the arms of conditional IBs, which PAL prints back to back: (index, address).

    The sizes must add up to the end, since what follows a chain in a plain IB is stale memory. Only after a
    conditional IB may a text that `is_cut` stop short.
    """
    has_branch = bool(np.any(np.asarray(words) >> 8 == _BRANCH_HEADER))
    if not has_branch and not any(call.is_chain and call.index + 4 < len(words) for call in calls(words)):
        return []
    ends = (index + size_dwords(words[index]) for index in packets(words, start, len(words)))
    first = next((end for end in ends if end <= len(words) and _targets_before(words, end)), len(words))
    blocks: dict[int, int] = {}  # the index, by address
    waiting: list[_Target] = []  # the likeliest last
    next_address = None
    while first < len(words):
        waiting += _targets_before(words, first)
        waiting = [
            each for each in waiting[-_MAX_WAITING:] if each.size_dwords and each.address not in blocks
        ]
        fitting = [
            each
            for each in reversed(waiting)
            if _is_block_end(words, first + each.size_dwords, may_overrun=is_cut and has_branch)
        ]
        if not fitting or not is_known_header(words[first]):
            return []
        target = next((each for each in fitting if each.address == next_address), fitting[0])
        blocks[target.address] = first
        first += target.size_dwords
        next_address = target.address + 4 * target.size_dwords
    return [(index, address) for address, index in blocks.items()]


def _is_block_end(words: Sequence[int], end: int, *, may_overrun: bool) -> bool:
    if end > len(words):
        return may_overrun
    return end == len(words) or bool(_targets_before(words, end))


def _targets_before(words: Sequence[int], end: int) -> list[_Target]:
    """Give where the chain or conditional IB that ends here may lead."""
    chain = call_at(words, end - 4) if end >= 4 else None
    if chain and chain.is_chain:
        return [_Target(chain.address, chain.size_dwords)]
    return _branch_targets(words, end - _BRANCH_DWORDS)


def _branch_targets(words: Sequence[int], index: int) -> list[_Target]:
    """Give the second arm of a conditional IB, then the first."""
    if index < 0 or words[index] >> 8 != _BRANCH_HEADER:
        return []
    arms = (words[index + 11 : index + 14], words[index + 8 : index + 11])
    return [_Target((high << 32 | low & ~3) & ADDRESS_MASK, size & 0xFFFFF) for low, high, size in arms]
