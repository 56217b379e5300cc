"""The debugfs file amdgpu_ring_<name>: three pointers, then the ring."""

import re
from collections.abc import Sequence

from preddbg.capture.memory import Region
from preddbg.formats.builder import CaptureBuilder
from preddbg.formats.dump import Dump
from preddbg.formats.ring import IbPool, add_pending, is_ring_size, ring_queue
from preddbg.formats.walk import dwords_of
from preddbg.plain_text import counted

_HEADER_BYTES = 12


def is_ring_file(data: bytes) -> bool:
    words = dwords_of(data)
    return len(data) % 4 == 0 and is_ring_size(len(words) - 3) and max(words[:3]) < len(words) - 3


def detects(dump: Dump) -> bool:
    return is_ring_file(dump.data)


def read(dumps: Sequence[Dump], builder: CaptureBuilder) -> None:
    for dump in dumps:
        add_ring_file(builder, dump, Region(0, dump.data))


def add_ring_file(builder: CaptureBuilder, dump: Dump, file: Region) -> None:
    if not is_ring_file(file.data):
        raise dump.error("is no amdgpu ring file, which is three pointers and then a power of two of dwords")
    rptr, wptr = dwords_of(file.data)[:2]
    once = Region(0, file.data[_HEADER_BYTES:], lines=file.lines[_HEADER_BYTES:])
    name = re.search(r"amdgpu_ring_(\w+)", dump.name)
    before = len(builder.submits)
    builder.read.append(f"An amdgpu ring of {counted(once.size_dwords, 'dword')}.")
    add_pending(
        builder, once, rptr=rptr, wptr=wptr, queue=ring_queue(name[1]) if name else None, ibs=IbPool()
    )
    if len(builder.submits) == before:
        raise dump.error("this ring holds no PM4 packets. Only the gfx, comp and kiq rings run PM4")
