"""The PM4 packets that the lowering is made of. Both consoles use the gfx7 layouts."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TypeAlias

from preddbg.d3d11x.operations import Counting, Words
from preddbg.pm4.chips import Generation
from preddbg.pm4.encode import encode
from preddbg.pm4.enums import Compare, Engine, Event, PredicateOp
from preddbg.pm4.forms import FormField, form_of
from preddbg.pm4.opcodes import Op

Packet: TypeAlias = Sequence[int | None]  # None is an unknown dword

MAX_DMA_BYTES = (1 << 21) - 4
MAX_WRITE_DWORDS = 0x3F00
_MEMORY_SOURCE, _MEMORY_DESTINATION, _FILL = 1, 5, 2
_POLL_INTERVAL = 10
_SIXTEEN_BYTE_STRIDE = 2
_COHER_UNIT_BYTES = 256


@lru_cache(maxsize=4096)
def _packet(op: Op, /, *, data: tuple[int, ...] = (), **fields: int) -> tuple[int, ...]:
    return encode(op, Generation.GFX7, predicated=False, data=data, **fields)


def _with_counts(op: Op, position: int, counts: Words, **fields: int) -> Packet:
    """Build a packet with plain 32-bit counts, any of them unknown, from one dword on."""
    packet: list[int | None] = list(_packet(op, data=(), **fields))
    packet[position : position + len(counts)] = counts
    return packet


def _with_address(op: Op, address: int, /, **fields: int) -> Packet:
    """Build a packet that comes at thousands of addresses. Setting one field is quicker than encoding all."""
    packet = _packet(op, data=(), address=0, **fields)
    return _address_field(op, len(packet)).changed(packet, address)


@cache
def _address_field(op: Op, size_dwords: int) -> FormField:
    return form_of(op.name, Generation.GFX7, size_dwords).address


def with_predicate_bit(packet: Packet) -> Packet:
    return [(packet[0] or 0) | 1, *packet[1:]]


def marker(line: int) -> Packet:
    return _packet(Op.NOP, data=(line,))


def call(address: int, size_dwords: int) -> Packet:
    return _packet(Op.INDIRECT_BUFFER, address=address, size_dwords=size_dwords)


def predication(
    op: PredicateOp, address: int = 0, *, action: bool = False, wait: bool = True, continued: bool = False
) -> Packet:
    return _with_address(
        Op.SET_PREDICATION, address, op=op, action=action, hint=not wait, continued=continued
    )


def count_control(counting: Counting) -> Packet:
    # A counter with neither kind of slice enabled sees no samples.
    enabled = counting.depth_pass & (counting.even | counting.odd)
    value = (
        counting.exact << 1
        | counting.sample_rate << 4
        | enabled << 8
        | counting.even << 24
        | counting.odd << 28
    )
    return _packet(Op.SET_CONTEXT_REG, register=Generation.GFX7.count_control_register, data=(value,))


def event(number: int) -> Packet:
    return _packet(Op.EVENT_WRITE, event=number)


def dump(number: int, address: int) -> Packet:
    return _with_address(Op.EVENT_WRITE, address, event=number)


def select_counter(counter: int, db_mask: int) -> Packet:
    return _packet(
        Op.EVENT_WRITE,
        event=Event.PIXEL_PIPE_STAT_CONTROL,
        counter_id=counter,
        stride=_SIXTEEN_BYTE_STRIDE,
        db_mask=db_mask,
    )


def pfp_sync_me() -> Packet:
    return _packet(Op.PFP_SYNC_ME)


def flush_caches(address: int = 0, size_bytes: int | None = None, *, on_compute: bool) -> Packet:
    units = 0xFFFFFFFF if size_bytes is None else -(-size_bytes // _COHER_UNIT_BYTES)
    base = address // _COHER_UNIT_BYTES
    op = Op.ACQUIRE_MEM if on_compute else Op.SURFACE_SYNC
    return _packet(
        op, tc=1, tcl1=1, coher_size=units, coher_base=base, poll_interval=_POLL_INTERVAL, engine=on_compute
    )


def fence(address: int, value: int, *, on_compute: bool, writes_back: bool = False) -> Packet:
    op = Op.RELEASE_MEM if on_compute else Op.EVENT_WRITE_EOP
    return _packet(
        op, event=Event.BOTTOM_OF_PIPE_TS, tc=writes_back, address=address, data_sel=1, value=value
    )


def run_next_if(address: int, size_dwords: int) -> Packet:
    return _packet(Op.COND_EXEC, address=address, exec_count=size_dwords)


def wait_for(address: int, value: int, engine: Engine) -> Packet:
    return _packet(
        Op.WAIT_REG_MEM,
        function=Compare.EQUAL,
        space=_MEMORY_SOURCE,
        engine=engine,
        address=address,
        reference=value,
        mask=0xFFFFFFFF,
        poll_interval=_POLL_INTERVAL,
    )


def copy_word(source: int, destination: int) -> Packet:
    return _packet(
        Op.COPY_DATA,
        src_sel=_MEMORY_SOURCE,
        dst_sel=_MEMORY_DESTINATION,
        wr_confirm=1,
        source=source,
        destination=destination,
    )


def write(address: int, words: Sequence[int | None], engine: Engine) -> Packet:
    fields = {"dst_sel": _MEMORY_DESTINATION, "wr_confirm": 1, "engine": engine, "address": address}
    packet = encode(Op.WRITE_DATA, Generation.GFX7, predicated=False, data=[0] * len(words), **fields)
    return [*packet[: -len(words)], *words]


def dma(
    destination: int,
    size_bytes: int,
    source: int,
    *,
    fill: bool,
    engine: Engine,
    sync: bool = True,
) -> Packet:
    """Copy from an address, or with `fill` repeat the word `source`."""
    origin = {"src_sel": _FILL, "fill_value": source} if fill else {"source": source}
    return _packet(
        Op.DMA_DATA,
        engine=engine,
        cp_sync=sync,
        destination=destination,
        size_bytes=size_bytes,
        data=(),
        **origin,
    )


def instances(count: int | None) -> Packet:
    return _with_counts(Op.NUM_INSTANCES, 1, (count,))


def draw(count: int | None, indexed: bool) -> Packet:
    if indexed:
        return _with_counts(Op.DRAW_INDEX_OFFSET_2, 3, (count,), max_indices=0xFFFFFFFF)
    return _with_counts(Op.DRAW_INDEX_AUTO, 1, (count,))


def draw_auto() -> Packet:
    return _packet(Op.DRAW_INDEX_AUTO, use_opaque=1)


def dispatch(groups: Words) -> Packet:
    return _with_counts(Op.DISPATCH_DIRECT, 1, groups)


def arguments_base(address: int) -> Packet:
    return _packet(Op.SET_BASE, index=1, address=address)


def indirect(op: Op, offset_bytes: int | None) -> Packet:
    return _with_counts(op, 1, (offset_bytes,))
