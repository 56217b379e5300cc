"""Type-3 opcodes and the generations that have them (AMD PAL, Mesa's sid.h and Linux amdgpu)."""

import re
from enum import IntEnum
from functools import cache

from preddbg.pm4.chips import Generation
from preddbg.pm4.fields import ALL, Span, since, until

_G = Generation
_USES: list[tuple[str, int, Span]] = []  # every line of Op, the aliases included


class Op(IntEnum):
    """An opcode, with the generations that have it if not all do.

    A number that generations use differently has aliases, so take names from `opcode_name`. A packet's second
    number has a generation as a suffix, which is no part of its name.
    """

    def __new__(cls, number: int, on: Span = ALL) -> "Op":
        member = int.__new__(cls, number)
        member._value_ = number
        return member

    def __init__(self, number: int, on: Span = ALL) -> None:
        _USES.append((re.sub(r"_GFX\d+$", "", self._name_), number, on))

    NOP = 0x10
    SET_BASE = 0x11
    CLEAR_STATE = 0x12, until(_G.GFX11)
    INDEX_BUFFER_SIZE = 0x13
    DISPATCH_DIRECT = 0x15
    DISPATCH_INDIRECT = 0x16
    INDIRECT_BUFFER_END = 0x17, since(_G.GFX9)
    INDIRECT_BUFFER_CNST_END = 0x19, since(_G.GFX9)
    ALLOC_GDS = 0x1B, until(_G.GFX6)
    WRITE_GDS_RAM = 0x1C, until(_G.GFX6)
    ATOMIC_GDS = 0x1D, until(_G.GFX11)
    ATOMIC_MEM = 0x1E
    OCCLUSION_QUERY = 0x1F
    SET_PREDICATION = 0x20
    REG_RMW = 0x21
    COND_EXEC = 0x22
    PRED_EXEC = 0x23
    DRAW_INDIRECT = 0x24
    DRAW_INDEX_INDIRECT = 0x25
    INDEX_BASE = 0x26
    DRAW_INDEX_2 = 0x27
    CONTEXT_CONTROL = 0x28
    INDEX_TYPE = 0x2A
    DRAW_INDIRECT_MULTI = 0x2C
    DRAW_INDEX_AUTO = 0x2D
    DRAW_INDEX_IMMD = 0x2E, until(_G.GFX6)
    NUM_INSTANCES = 0x2F
    DRAW_INDEX_MULTI_AUTO = 0x30
    INDIRECT_BUFFER_CONST_GFX6 = 0x31, until(_G.GFX6)
    INDIRECT_BUFFER_GFX6 = 0x32, until(_G.GFX6)
    INDIRECT_BUFFER_PRIV = 0x32, since(_G.GFX9)
    INDIRECT_BUFFER_CONST = 0x33
    STRMOUT_BUFFER_UPDATE = 0x34, until(_G.GFX11)
    DRAW_INDEX_OFFSET_2 = 0x35
    DRAW_PREAMBLE = 0x36, since(_G.GFX7)
    WRITE_DATA = 0x37
    DRAW_INDEX_INDIRECT_MULTI = 0x38
    MEM_SEMAPHORE = 0x39
    MPEG_INDEX = 0x3A, until(_G.GFX6)
    DRAW_INDEX_MULTI_INST = 0x3A, since(_G.GFX9)
    COPY_DW = 0x3B, until(_G.GFX7)
    WAIT_REG_MEM = 0x3C
    MEM_WRITE = 0x3D, until(_G.GFX6)
    PERF_COUNTER_WINDOW = 0x3D, since(_G.GFX11)
    INDIRECT_BUFFER = 0x3F
    COPY_DATA = 0x40
    CP_DMA = 0x41, until(_G.GFX6)
    PFP_SYNC_ME = 0x42
    SURFACE_SYNC = 0x43, until(_G.GFX8)
    ME_INITIALIZE = 0x44
    COND_WRITE = 0x45
    EVENT_WRITE = 0x46
    EVENT_WRITE_EOP = 0x47, until(_G.GFX8)
    EVENT_WRITE_EOS = 0x48, until(_G.GFX8)
    RELEASE_MEM = 0x49, since(_G.GFX7)
    PREAMBLE_CNTL = 0x4A
    DISPATCH_MESH_INDIRECT_MULTI = 0x4C, since(_G.GFX10_3)
    DISPATCH_TASKMESH_GFX = 0x4D, since(_G.GFX10_3)
    DISPATCH_MESH_DIRECT = 0x4E, since(_G.GFX11)
    DMA_DATA = 0x50, since(_G.GFX7)
    CONTEXT_REG_RMW = 0x51
    GFX_CNTX_UPDATE = 0x52, since(_G.GFX9)
    BLK_CNTX_UPDATE = 0x53, since(_G.GFX9)
    PERFMON_CONTROL = 0x54, since(_G.GFX10_3)
    INCR_UPDT_STATE = 0x55, since(_G.GFX9)
    ONE_REG_WRITE = 0x57, until(_G.GFX6)
    ACQUIRE_MEM = 0x58, since(_G.GFX7)
    REWIND = 0x59, since(_G.GFX7)
    INTERRUPT = 0x5A, since(_G.GFX9)
    GEN_PDEPTE = 0x5B, since(_G.GFX9)
    INDIRECT_BUFFER_PASID = 0x5C, since(_G.GFX9)
    PRIME_UTCL2 = 0x5D, since(_G.GFX9)
    LOAD_UCONFIG_REG = 0x5E, since(_G.GFX7)
    LOAD_SH_REG = 0x5F
    LOAD_CONFIG_REG = 0x60
    LOAD_CONTEXT_REG = 0x61
    LOAD_COMPUTE_STATE = 0x62, since(_G.GFX9)
    LOAD_SH_REG_INDEX = 0x63, since(_G.GFX8)
    LOAD_UCONFIG_REG_INDEX = 0x64, since(_G.GFX10)
    SET_CONFIG_REG = 0x68
    SET_CONTEXT_REG = 0x69
    SET_CONTEXT_REG_INDEX = 0x6A, since(_G.GFX9)
    SET_VGPR_REG_DI_MULTI = 0x71, since(_G.GFX9)
    SET_SH_REG_DI = 0x72, since(_G.GFX9)
    SET_CONTEXT_REG_INDIRECT = 0x73
    SET_SH_REG_DI_MULTI = 0x74, since(_G.GFX9)
    GFX_PIPE_LOCK = 0x75, since(_G.GFX9)
    SET_SH_REG = 0x76
    SET_SH_REG_OFFSET = 0x77
    SET_QUEUE_REG = 0x78, since(_G.GFX7)
    SET_UCONFIG_REG = 0x79, since(_G.GFX7)
    ME_WRITE = 0x7A, until(_G.GFX6)
    SET_UCONFIG_REG_INDEX = 0x7A, since(_G.GFX9)
    FORWARD_HEADER = 0x7C, since(_G.GFX9)
    SCRATCH_RAM_WRITE = 0x7D
    SCRATCH_RAM_READ = 0x7E
    LOAD_CONST_RAM = 0x80
    WRITE_CONST_RAM = 0x81
    WRITE_CONST_RAM_OFFSET = 0x82, until(_G.GFX6)
    DUMP_CONST_RAM = 0x83
    INCREMENT_CE_COUNTER = 0x84
    INCREMENT_DE_COUNTER = 0x85
    WAIT_ON_CE_COUNTER = 0x86
    WAIT_ON_DE_COUNTER = 0x87, until(_G.GFX6)
    WAIT_ON_DE_COUNTER_DIFF = 0x88
    SET_CE_DE_COUNTERS = 0x89, until(_G.GFX6)
    WAIT_ON_AVAIL_BUFFER = 0x8A, until(_G.GFX6)
    SWITCH_BUFFER = 0x8B
    DISPATCH_DRAW_PREAMBLE = 0x8C, since(_G.GFX9)
    DISPATCH_DRAW = 0x8D, since(_G.GFX9)
    GET_LOD_STATS = 0x8E, since(_G.GFX9)
    DRAW_MULTI_PREAMBLE = 0x8F, since(_G.GFX9)
    FRAME_CONTROL = 0x90, since(_G.GFX8)
    INDEX_ATTRIBUTES_INDIRECT = 0x91, since(_G.GFX7)
    WAIT_FOR_WRITE_CONFIRM = 0x92, since(_G.GFX10_3)
    WAIT_REG_MEM64 = 0x93, since(_G.GFX9)
    COND_PREEMPT = 0x94, since(_G.GFX9)
    HDP_FLUSH = 0x95, since(_G.GFX9)
    INVALIDATE_TLBS = 0x98, since(_G.GFX9)
    AQL_PACKET = 0x99, since(_G.GFX9)
    DMA_DATA_FILL_MULTI = 0x9A, since(_G.GFX9)
    SET_SH_REG_INDEX = 0x9B, since(_G.GFX7)
    DRAW_INDIRECT_COUNT_MULTI = 0x9C, since(_G.GFX9)
    DRAW_INDEX_INDIRECT_COUNT_MULTI = 0x9D, since(_G.GFX7)  # before gfx9, only on the PS4
    DUMP_CONST_RAM_OFFSET = 0x9E, since(_G.GFX8)
    LOAD_CONTEXT_REG_INDEX = 0x9F, since(_G.GFX8)
    SET_RESOURCES = 0xA0, since(_G.GFX7)
    MAP_PROCESS = 0xA1, since(_G.GFX7)
    MAP_QUEUES = 0xA2, since(_G.GFX7)
    UNMAP_QUEUES = 0xA3, since(_G.GFX7)
    QUERY_STATUS = 0xA4, since(_G.GFX7)
    RUN_LIST = 0xA5, since(_G.GFX7)
    MAP_PROCESS_VM = 0xA6, since(_G.GFX9)
    DISPATCH_DIRECT_INTERLEAVED = 0xA7, since(_G.GFX12)
    DISPATCH_INDIRECT_INTERLEAVED = 0xA8, since(_G.GFX12)
    DISPATCH_TASK_STATE_INIT = 0xA9, since(_G.GFX10_3)
    DISPATCH_TASKMESH_DIRECT_ACE = 0xAA, since(_G.GFX10_3)
    CONTEXT_PUSH = 0xAB, since(_G.GFX10_3)
    CONTEXT_POP = 0xAC, since(_G.GFX10_3)
    DISPATCH_TASKMESH_INDIRECT_MULTI_ACE = 0xAD, since(_G.GFX10_3)
    EXECUTE_INDIRECT = 0xAE, since(_G.GFX9)
    BUILD_UNTYPED_SRD = 0xAF, since(_G.GFX9)
    EVENT_WRITE_ZPASS = 0xB1, since(_G.GFX11)
    TIMESTAMP = 0xB2, since(_G.GFX11)
    EXECUTE_INDIRECT_V2 = 0xB4, since(_G.GFX10_3)
    MARKER = 0xB7, since(_G.GFX11)
    SET_CONTEXT_REG_PAIRS = 0xB8, since(_G.GFX11)
    SET_CONTEXT_REG_PAIRS_PACKED = 0xB9, (_G.GFX11, _G.GFX11)
    SET_SH_REG_PAIRS = 0xBA, since(_G.GFX11)
    SET_SH_REG_PAIRS_PACKED = 0xBB, (_G.GFX11, _G.GFX11)
    SET_SH_REG_PAIRS_PACKED_GFX12 = 0xBC, since(_G.GFX12)
    SET_SH_REG_PAIRS_PACKED_N = 0xBD, since(_G.GFX11)
    SET_UCONFIG_REG_PAIRS = 0xBE, since(_G.GFX12)
    LOAD_BUFFER_FILLED_SIZES = 0xC0, since(_G.GFX12)
    SET_BUFFER_FILLED_SIZE = 0xC1, since(_G.GFX12)
    SAVE_BUFFER_FILLED_SIZES = 0xC2, since(_G.GFX12)
    STREAMOUT_STATS_QUERY = 0xC3, since(_G.GFX12)
    PROTECTED_FENCE_SIGNAL = 0xD0, since(_G.GFX11)
    FENCE_WAIT_MULTI = 0xD1, since(_G.GFX11)
    RUN_CLEANER_SHADER = 0xD2, since(_G.GFX9)
    RUN_CLEANER_SHADER_GFX9 = 0xD7, (_G.GFX9, _G.GFX9)
    UPDATE_DB_SUMMARIZER_TIMEOUT = 0xEF, since(_G.GFX12)
    SET_Q_PREEMPTION_MODE = 0xF0, (_G.GFX11, _G.GFX11)
    DRAW_MULTI_PREAMBLE_GFX103 = 0xFE, since(_G.GFX10_3)
    AQL_PACKET_GFX103 = 0xFF, since(_G.GFX10_3)


FENCE_OPS = (Op.EVENT_WRITE_EOP, Op.RELEASE_MEM)
# The packets that barriers are made of.
SYNC_OPS = (
    *(Op.EVENT_WRITE, Op.EVENT_WRITE_EOP, Op.RELEASE_MEM, Op.WAIT_REG_MEM),
    *(Op.PFP_SYNC_ME, Op.SURFACE_SYNC, Op.ACQUIRE_MEM),
)


DRAW_OPS = frozenset(
    {
        Op.DRAW_INDIRECT,
        Op.DRAW_INDEX_INDIRECT,
        Op.DRAW_INDEX_2,
        Op.DRAW_INDIRECT_MULTI,
        Op.DRAW_INDEX_AUTO,
        Op.DRAW_INDEX_IMMD,
        Op.DRAW_INDEX_MULTI_AUTO,
        Op.DRAW_INDEX_OFFSET_2,
        Op.DRAW_INDEX_INDIRECT_MULTI,
        Op.DRAW_INDIRECT_COUNT_MULTI,
        Op.DRAW_INDEX_INDIRECT_COUNT_MULTI,
        Op.DRAW_INDEX_MULTI_INST,  # MPEG_INDEX on gfx6, which draws too
        Op.DISPATCH_DRAW,
        # Mesh shaders rasterize, so they add samples as any draw does.
        Op.DISPATCH_MESH_DIRECT,
        Op.DISPATCH_MESH_INDIRECT_MULTI,
        Op.DISPATCH_TASKMESH_GFX,
    }
)
DISPATCH_OPS = frozenset(
    {
        Op.DISPATCH_DIRECT,
        Op.DISPATCH_INDIRECT,
        Op.DISPATCH_DIRECT_INTERLEAVED,
        Op.DISPATCH_INDIRECT_INTERLEAVED,
        Op.DISPATCH_TASKMESH_DIRECT_ACE,
        Op.DISPATCH_TASKMESH_INDIRECT_MULTI_ACE,
    }
)


def opcode_name(opcode: int, generation: Generation) -> str | None:
    """Name an opcode as this generation uses it, or return None if the generation lacks it."""
    return _names(generation).get(opcode)


def is_known(opcode: int, generation: Generation) -> bool:
    return opcode in _names(generation)


@cache
def _names(generation: Generation) -> dict[int, str]:
    return {number: name for name, number, (first, last) in _USES if first <= generation <= last}
