"""Type-3 opcodes and the generations that have them (AMD PAL, Mesa's sid.h and Linux amdgpu)."""

from enum import IntEnum
from functools import cache

from preddbg.pm4.chips import Generation


class Op(IntEnum):
    """A number that generations use differently has aliases, so take names from `opcode_name`.

    A packet's second number has the generation as a suffix. Members are grouped as `_GROUPS` says.
    """

    # gfx6 to gfx11
    NOP = 0x10
    SET_BASE = 0x11
    CLEAR_STATE = 0x12
    INDEX_BUFFER_SIZE = 0x13
    DISPATCH_DIRECT = 0x15
    DISPATCH_INDIRECT = 0x16
    ATOMIC_GDS = 0x1D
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
    NUM_INSTANCES = 0x2F
    DRAW_INDEX_MULTI_AUTO = 0x30
    INDIRECT_BUFFER_CONST = 0x33
    STRMOUT_BUFFER_UPDATE = 0x34
    DRAW_INDEX_OFFSET_2 = 0x35
    WRITE_DATA = 0x37
    DRAW_INDEX_INDIRECT_MULTI = 0x38
    MEM_SEMAPHORE = 0x39
    WAIT_REG_MEM = 0x3C
    INDIRECT_BUFFER = 0x3F
    COPY_DATA = 0x40
    PFP_SYNC_ME = 0x42
    ME_INITIALIZE = 0x44
    COND_WRITE = 0x45
    EVENT_WRITE = 0x46
    PREAMBLE_CNTL = 0x4A
    CONTEXT_REG_RMW = 0x51
    LOAD_SH_REG = 0x5F
    LOAD_CONFIG_REG = 0x60
    LOAD_CONTEXT_REG = 0x61
    SET_CONFIG_REG = 0x68
    SET_CONTEXT_REG = 0x69
    SET_CONTEXT_REG_INDIRECT = 0x73
    SET_SH_REG = 0x76
    SET_SH_REG_OFFSET = 0x77
    SCRATCH_RAM_WRITE = 0x7D
    SCRATCH_RAM_READ = 0x7E
    LOAD_CONST_RAM = 0x80
    WRITE_CONST_RAM = 0x81
    DUMP_CONST_RAM = 0x83
    INCREMENT_CE_COUNTER = 0x84
    INCREMENT_DE_COUNTER = 0x85
    WAIT_ON_CE_COUNTER = 0x86
    WAIT_ON_DE_COUNTER_DIFF = 0x88
    SWITCH_BUFFER = 0x8B

    # gfx6
    ALLOC_GDS = 0x1B
    WRITE_GDS_RAM = 0x1C
    DRAW_INDEX_IMMD = 0x2E
    INDIRECT_BUFFER_CONST_GFX6 = 0x31
    INDIRECT_BUFFER_GFX6 = 0x32
    MPEG_INDEX = 0x3A
    MEM_WRITE = 0x3D
    CP_DMA = 0x41
    ONE_REG_WRITE = 0x57
    ME_WRITE = 0x7A
    WRITE_CONST_RAM_OFFSET = 0x82
    WAIT_ON_DE_COUNTER = 0x87
    SET_CE_DE_COUNTERS = 0x89
    WAIT_ON_AVAIL_BUFFER = 0x8A

    # gfx6 to gfx7
    COPY_DW = 0x3B

    # gfx6 to gfx8
    SURFACE_SYNC = 0x43
    EVENT_WRITE_EOP = 0x47
    EVENT_WRITE_EOS = 0x48

    # gfx7 to gfx11
    DRAW_PREAMBLE = 0x36
    RELEASE_MEM = 0x49
    DMA_DATA = 0x50
    ACQUIRE_MEM = 0x58
    REWIND = 0x59
    LOAD_UCONFIG_REG = 0x5E
    SET_QUEUE_REG = 0x78
    SET_UCONFIG_REG = 0x79
    INDEX_ATTRIBUTES_INDIRECT = 0x91
    SET_SH_REG_INDEX = 0x9B
    SET_RESOURCES = 0xA0
    MAP_PROCESS = 0xA1
    MAP_QUEUES = 0xA2
    UNMAP_QUEUES = 0xA3
    QUERY_STATUS = 0xA4
    RUN_LIST = 0xA5

    # gfx8 to gfx11
    LOAD_SH_REG_INDEX = 0x63
    DUMP_CONST_RAM_OFFSET = 0x9E
    LOAD_CONTEXT_REG_INDEX = 0x9F

    # gfx9 to gfx11
    INDIRECT_BUFFER_END = 0x17
    INDIRECT_BUFFER_CNST_END = 0x19
    INDIRECT_BUFFER_PRIV = 0x32
    DRAW_INDEX_MULTI_INST = 0x3A
    GFX_CNTX_UPDATE = 0x52
    BLK_CNTX_UPDATE = 0x53
    INCR_UPDT_STATE = 0x55
    INTERRUPT = 0x5A
    GEN_PDEPTE = 0x5B
    INDIRECT_BUFFER_PASID = 0x5C
    PRIME_UTCL2 = 0x5D
    LOAD_COMPUTE_STATE = 0x62
    SET_CONTEXT_REG_INDEX = 0x6A
    SET_VGPR_REG_DI_MULTI = 0x71
    SET_SH_REG_DI = 0x72
    SET_SH_REG_DI_MULTI = 0x74
    GFX_PIPE_LOCK = 0x75
    SET_UCONFIG_REG_INDEX = 0x7A
    FORWARD_HEADER = 0x7C
    DISPATCH_DRAW_PREAMBLE = 0x8C
    DISPATCH_DRAW = 0x8D
    GET_LOD_STATS = 0x8E
    DRAW_MULTI_PREAMBLE = 0x8F
    FRAME_CONTROL = 0x90
    WAIT_REG_MEM64 = 0x93
    COND_PREEMPT = 0x94
    HDP_FLUSH = 0x95
    INVALIDATE_TLBS = 0x98
    AQL_PACKET = 0x99
    DMA_DATA_FILL_MULTI = 0x9A
    DRAW_INDIRECT_COUNT_MULTI = 0x9C
    DRAW_INDEX_INDIRECT_COUNT_MULTI = 0x9D
    MAP_PROCESS_VM = 0xA6
    EXECUTE_INDIRECT = 0xAE
    BUILD_UNTYPED_SRD = 0xAF

    # gfx10 to gfx11
    LOAD_UCONFIG_REG_INDEX = 0x64

    # gfx10.3 to gfx11
    DISPATCH_MESH_INDIRECT_MULTI = 0x4C
    DISPATCH_TASKMESH_GFX = 0x4D
    PERFMON_CONTROL = 0x54
    WAIT_FOR_WRITE_CONFIRM = 0x92
    DISPATCH_TASK_STATE_INIT = 0xA9
    DISPATCH_TASKMESH_DIRECT_ACE = 0xAA
    CONTEXT_PUSH = 0xAB
    CONTEXT_POP = 0xAC
    DISPATCH_TASKMESH_INDIRECT_MULTI_ACE = 0xAD
    DRAW_MULTI_PREAMBLE_GFX103 = 0xFE
    AQL_PACKET_GFX103 = 0xFF

    # gfx11
    DISPATCH_MESH_DIRECT = 0x4E
    EVENT_WRITE_ZPASS = 0xB1
    TIMESTAMP = 0xB2
    MARKER = 0xB7
    SET_CONTEXT_REG_PAIRS = 0xB8
    SET_CONTEXT_REG_PAIRS_PACKED = 0xB9
    SET_SH_REG_PAIRS = 0xBA
    SET_SH_REG_PAIRS_PACKED = 0xBB
    SET_SH_REG_PAIRS_PACKED_N = 0xBD


# The first member of each group in Op, with the first and last generation that has the group.
_GROUPS = {
    "NOP": (Generation.GFX6, Generation.GFX11),
    "ALLOC_GDS": (Generation.GFX6, Generation.GFX6),
    "COPY_DW": (Generation.GFX6, Generation.GFX7),
    "SURFACE_SYNC": (Generation.GFX6, Generation.GFX8),
    "DRAW_PREAMBLE": (Generation.GFX7, Generation.GFX11),
    "LOAD_SH_REG_INDEX": (Generation.GFX8, Generation.GFX11),
    "INDIRECT_BUFFER_END": (Generation.GFX9, Generation.GFX11),
    "LOAD_UCONFIG_REG_INDEX": (Generation.GFX10, Generation.GFX11),
    "DISPATCH_MESH_INDIRECT_MULTI": (Generation.GFX10_3, Generation.GFX11),
    "DISPATCH_MESH_DIRECT": (Generation.GFX11, Generation.GFX11),
}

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
    names = {}
    first, last = _GROUPS["NOP"]
    for name, op in Op.__members__.items():
        first, last = _GROUPS.get(name, (first, last))
        if first <= generation <= last:
            names[op.value] = name.removesuffix("_GFX6").removesuffix("_GFX103")
    return names
