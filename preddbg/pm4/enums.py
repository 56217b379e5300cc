"""Names for the numbers inside packets (AMD PAL and Mesa)."""

from enum import IntEnum

from preddbg.pm4.chips import Generation
from preddbg.pm4.opcodes import Op

# Byte addresses. A SET_*_REG packet writes at its base + 4 x its offset.
CONFIG_BASE = 0x8000
SH_BASE = 0xB000
CONTEXT_BASE = 0x28000
UCONFIG_BASE = 0x30000

# The packets that write consecutive registers from an offset in DW1. On gfx6, 0x7A is ME_WRITE.
REGISTER_BASES: dict[int, int] = {
    Op.SET_CONFIG_REG: CONFIG_BASE,
    Op.SET_SH_REG: SH_BASE,
    Op.SET_SH_REG_INDEX: SH_BASE,
    Op.SET_CONTEXT_REG: CONTEXT_BASE,
    Op.SET_CONTEXT_REG_INDEX: CONTEXT_BASE,
    Op.SET_UCONFIG_REG: UCONFIG_BASE,
    Op.SET_UCONFIG_REG_INDEX: UCONFIG_BASE,
}


class PredicateOp(IntEnum):
    CLEAR = 0
    ZPASS = 1
    PRIMCOUNT = 2
    BOOL64 = 3
    BOOL32 = 4


class Event(IntEnum):
    """The events that matter to predication. The register tables' VGT_EVENT_TYPE names them all."""

    SAMPLE_STREAMOUTSTATS1 = 0x01
    SAMPLE_STREAMOUTSTATS2 = 0x02
    SAMPLE_STREAMOUTSTATS3 = 0x03
    CS_PARTIAL_FLUSH = 0x07
    VS_PARTIAL_FLUSH = 0x0F
    PS_PARTIAL_FLUSH = 0x10
    CACHE_FLUSH_AND_INV_TS_EVENT = 0x14
    ZPASS_DONE = 0x15  # WAIT_SYNC on gfx11
    SAMPLE_PIPELINESTAT = 0x1E
    SAMPLE_STREAMOUTSTATS = 0x20
    BOTTOM_OF_PIPE_TS = 0x28
    CS_DONE = 0x2F
    PS_DONE = 0x30
    PIXEL_PIPE_STAT_CONTROL = 0x38
    PIXEL_PIPE_STAT_DUMP = 0x39
    PIXEL_PIPE_STAT_RESET = 0x3A


# By stream number.
STREAMOUT_EVENTS = (
    Event.SAMPLE_STREAMOUTSTATS,
    Event.SAMPLE_STREAMOUTSTATS1,
    Event.SAMPLE_STREAMOUTSTATS2,
    Event.SAMPLE_STREAMOUTSTATS3,
)


_FIRST_STREAM_INDEX = 8


def sampled_stream(event: int, index: int, generation: Generation) -> int | None:
    """The stream whose statistics an EVENT_WRITE with an address writes, or None if it is another event.

    On gfx11 PAL names the stream by the index, and sends a wait's event type
    (gfx9StreamoutStatsQueryPool.cpp).
    """
    if generation is Generation.GFX11 and 0 <= index - _FIRST_STREAM_INDEX < len(STREAMOUT_EVENTS):
        return index - _FIRST_STREAM_INDEX
    return STREAMOUT_EVENTS.index(event) if event in STREAMOUT_EVENTS else None


class Compare(IntEnum):
    """The test is `(value & mask) function reference`, assumed unsigned."""

    ALWAYS = 0
    LESS = 1
    LESS_EQUAL = 2
    EQUAL = 3
    NOT_EQUAL = 4
    GREATER_EQUAL = 5
    GREATER = 6


class Engine(IntEnum):
    """SURFACE_SYNC and ACQUIRE_MEM are the reverse: their bit 31 is 0 for PFP and 1 for ME."""

    ME = 0
    PFP = 1
    CE = 2


class Destination(IntEnum):
    """`dst_sel` of WRITE_DATA and COPY_DATA."""

    REGISTER = 0
    MEMORY_SYNCHRONOUS = 1
    L2 = 2
    MEMORY = 5


class CopySource(IntEnum):
    """`src_sel` of COPY_DATA."""

    MEMORY = 1
    L2 = 2
    IMMEDIATE = 5


class DmaPlace(IntEnum):
    """`src_sel` and `dst_sel` of a DMA. Only a source can be a fill value."""

    ADDRESS = 0
    FILL = 2
    ADDRESS_VIA_L2 = 3
