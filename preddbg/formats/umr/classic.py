"""umr's classic text (-R), in which every dword has a line."""

import re
from collections.abc import Sequence
from itertools import pairwise

from preddbg.capture.memory import ADDRESS_MASK
from preddbg.capture.model import Queue
from preddbg.formats.builder import CaptureBuilder
from preddbg.formats.dump import Dump
from preddbg.formats.ring import (
    USUAL_RING_DWORDS,
    IbPool,
    add_jobs,
    add_uncalled,
    is_ring_size,
    place_ring,
    ring_queue,
)
from preddbg.formats.ring_jobs import Span, in_fence_order, jobs, with_overdue_fence
from preddbg.formats.walk import dwords_of, first_packet
from preddbg.formats.words import Words
from preddbg.plain_text import counted
from preddbg.pm4.chip_table import known_chip

_RING_LINE = re.compile(
    r"\s*+(\w{1,30})\.([\w.]{1,30}?)\.ring\[ *(\d{1,6})\] +== +0x([0-9a-f]{8})", re.IGNORECASE
)
_POINTER = re.compile(r"\s*+\w{1,30}\.[\w.]{1,30}?\.(rptr|wptr) == (\d{1,9})")
_IB = re.compile(
    r"\s*+Dumping IB at (?:\(\w+\) )?VMID:(\d{1,4}) 0x([0-9a-f]{1,16}) of (\d{1,7}) words", re.IGNORECASE
)
_IB_LINE = re.compile(
    r"\s*+IB\[(\d{1,4})@0x([0-9a-f]{1,16}) \+ 0x([0-9a-f]{1,8}) *\] += +0x([0-9a-f]{8})", re.IGNORECASE
)
_FIRST_WORDS = re.compile(
    r"(?<![\w.])\w{1,30}\.[\w.]{1,30}?\.(?:ring\[|rptr ==)|Dumping IB at |(?<!from )IB\[\d+@"
)
_SIGNS = (r"\.ring\[\s*\d+\]\s+==\s+0[xX]", r"Dumping\sIB\sat\s", r"IB\[\d+@\w+\s\+\s\w+\s*\]\s+=\s+0[xX]")
_SOME_DWORD = re.compile(r"\] +==? +0[xX]\w{8}")


def detects(dump: Dump) -> bool:
    return any(re.search(sign, dump.text) for sign in _SIGNS)


def read(dumps: Sequence[Dump], builder: CaptureBuilder) -> None:
    for dump in dumps:
        _read(builder.quote(dump, _FIRST_WORDS), builder)


def _read(dump: Dump, builder: CaptureBuilder) -> None:
    listed: dict[int, tuple[int, int]] = {}  # the value and line, by index in the ring
    pointers: dict[str, int] = {}
    sizes: dict[Words, int | None] = {}
    ib, ring_name = None, "gfx"
    for number, line in dump.lines():
        if match := _IB_LINE.match(line):
            place = int(match[1]) & 0xF, _address(match[2])
            index = int(match[3], 16) // 4
            if ib is None or (ib.vmid, ib.address) != place or ib.differs(index, int(match[4], 16)):
                ib = builder.new_words(place[1], place[0])
                sizes[ib] = None
            builder.grow(ib, index)
            if index == len(ib):
                ib.append(0, 0)
            ib.put(index, int(match[4], 16), number)
        elif match := _RING_LINE.match(line):
            if not listed and known_chip(match[1]):
                builder.device.name = match[1]
            index, value = int(match[3]), int(match[4], 16)
            if (listed and match[2] != ring_name) or listed.setdefault(index, (value, number))[0] != value:
                raise dump.error("a second listing of a ring starts here. Open each alone", number)
            ring_name = match[2]
        elif match := _IB.match(line):
            ib = builder.new_words(_address(match[2]), int(match[1]) & 0xF)
            sizes[ib] = int(match[3])
        elif match := _POINTER.match(line):
            pointers[match[1]] = int(match[2])
        elif _SOME_DWORD.search(line):
            builder.leave_out(dump, number)
        if match:
            dump.excerpt.keep(number, match[0])
    queue = ring_queue(ring_name)
    if queue is None:
        raise dump.error(f"the ring {ring_name} does not run PM4")
    ibs = [ib for ib in sizes if len(ib)]
    for ib in ibs:
        builder.grow(ib, sizes[ib] or 0)
    pool = IbPool(ibs)
    before = len(builder.submits)
    builder.read.append(
        f"umr classic text: {counted(len(listed), 'ring dword')} and {counted(len(ibs), 'IB')}."
    )
    if listed:
        _add_ring(builder, listed, pointers, pool, queue)
    add_uncalled(builder, pool, queue if listed else None, frozenset(ib for ib in ibs if sizes[ib] is None))
    if len(builder.submits) == before:
        raise dump.error("this umr text holds no packets")


def _address(digits: str) -> int:
    return int(digits, 16) & ADDRESS_MASK & ~3


def _add_ring(
    builder: CaptureBuilder,
    listed: dict[int, tuple[int, int]],
    pointers: dict[str, int],
    pool: IbPool,
    queue: Queue,
) -> None:
    highest = max(listed)
    wraps = any(before >= 255 and after == 0 for before, after in pairwise(listed))
    size = 1 << max(highest, *pointers.values(), 255).bit_length()
    is_whole = len(listed) >= size
    if not is_whole and not wraps and size <= USUAL_RING_DWORDS:
        size = USUAL_RING_DWORDS
        builder.guessed.append(f"The ring's size is not stated. It is taken to be {size:,} dwords.")
    if not is_ring_size(size):
        pointers, size = {}, 1 << highest.bit_length()
    words = builder.new_words()
    builder.grow(words, size)
    for index, (value, line) in listed.items():
        words.put(index, value, line)
    # Excerpts come in any order, so the listing starts after the longest stretch that it leaves out.
    indices = sorted(listed)
    last, first = max(pairwise([indices[-1] - size, *indices]), key=lambda pair: pair[1] - pair[0])
    rptr, wptr = pointers.get("rptr"), pointers.get("wptr")
    ring = place_ring(builder, words.region(0), rptr, wptr)
    start = wptr if is_whole and wptr is not None else first
    end = start + (size if is_whole else (last - first) % size + 1)
    read = None if rptr is None or rptr == wptr else start + (rptr - start) % size
    values = dwords_of(ring.data)
    if first_packet(values, start, end) is None and read is not None:
        start = read
    ordered = in_fence_order(values, size) if is_whole and wptr is None else None
    spans = with_overdue_fence(
        values, ordered or jobs(values, Span(start, end), read), builder.overdue_fences
    )
    add_jobs(builder, ring, spans, pool, queue, read=read, size_stated=False)
