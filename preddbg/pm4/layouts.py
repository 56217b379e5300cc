"""One row per packet form, shared by the decoder and the encoder. The layouts are AMD PAL's and Mesa's."""

from collections.abc import Container, Mapping
from enum import IntEnum
from functools import partial

from preddbg.pm4.chips import Generation
from preddbg.pm4.enums import (
    CONFIG_BASE,
    CONTEXT_BASE,
    SH_BASE,
    UCONFIG_BASE,
    Compare,
    Engine,
    Event,
    PredicateOp,
)
from preddbg.pm4.fields import ALL, Bits, Layout, Span, Style, Tail, since, until

_G = Generation
_hex = partial(Bits, style=Style.HEX)
_address = partial(Bits, high=47, style=Style.ADDRESS)
_register = partial(Bits, high=17, style=Style.REGISTER)
_sh_register = partial(Bits, high=15, style=Style.REGISTER, base=SH_BASE)


def _flag(name: str, dword: int, bit: int, labels: Mapping[int, str] | None = None, on: Span = ALL) -> Bits:
    return Bits(name, dword, bit, bit, labels or {}, on=on)


def _names(enum: type[IntEnum]) -> dict[int, str]:
    return {member.value: member.name for member in enum}


def _all_but(*values: int) -> Container[int]:
    return frozenset(range(64)) - set(values)


COMPARISONS = dict(zip(map(int, Compare), ("always", "<", "<=", "==", "!=", ">=", ">"), strict=True))
_ENGINES = _names(Engine)
_SPACES = {0: "register", 1: "memory"}
_DESTINATIONS = {0: "register", 1: "memory, synchronous", 2: "L2", 3: "GDS", 5: "memory"}
_SOURCES = {
    0: "register",
    1: "memory",
    2: "L2",
    3: "GDS",
    4: "perf counter",
    5: "immediate",
    6: "atomic result",
    9: "clock",
}
_DMA_SOURCES = {0: "address", 1: "GDS", 2: "fill value", 3: "address via L2"}
_DMA_DESTINATIONS = {0: "address", 1: "GDS", 2: "nowhere", 3: "address via L2"}
_DATA_SELECTS = {0: "none", 1: "32-bit", 2: "64-bit", 3: "clock"}
_ATOMICS = {
    op + wide + quiet: name + width + returns
    for op, name in {0x07: "swap", 0x08: "compare-swap", 0x0F: "add", 0x10: "subtract"}.items()
    for wide, width in {0: " 32-bit", 0x20: " 64-bit"}.items()
    for quiet, returns in {0: "", 0x40: ", no return"}.items()
}


def _predication(dword: int) -> tuple[Bits, ...]:
    return (
        _flag(
            "action",
            dword,
            8,
            {0: "draw if not visible, overflow or zero", 1: "draw if visible, no overflow or non-zero"},
        ),
        _flag("hint", dword, 12, {0: "wait", 1: "draw if pending"}),
        Bits("op", dword, 18, 16, _names(PredicateOp)),
        _flag("continued", dword, 31),
    )


def _wait(value_dwords: int) -> Layout:
    high = 32 * value_dwords - 1
    return Layout(
        5 + 2 * value_dwords,
        (
            Bits("function", 1, 2, 0, COMPARISONS),
            Bits("space", 1, 5, 4, _SPACES),
            Bits("operation", 1, 7, 6, {0: "wait", 1: "write, then wait", 3: "preemptable wait"}),
            Bits("engine", 1, 9, 8, _ENGINES),
            _address("address", 2, when=("space", _all_but(0))),
            _register("register", 2, when=("space", {0})),
            _register("wait_register", 3, when=("operation", {1})),
            _hex("reference", 4, high),
            _hex("mask", 4 + value_dwords, high),
            Bits("poll_interval", 4 + 2 * value_dwords),
        ),
    )


def _dma(source: int, destination: int, command: int, control: int) -> tuple[Bits, ...]:
    return (
        Bits("dst_sel", control, 21, 20, _DMA_DESTINATIONS),
        Bits("src_sel", control, 30, 29, _DMA_SOURCES),
        _flag("cp_sync", control, 31),
        _address("source", source, when=("src_sel", {0, 3})),
        _hex("source_offset", source, when=("src_sel", {1})),
        _hex("fill_value", source, when=("src_sel", {2})),
        _address("destination", destination, when=("dst_sel", {0, 3})),
        _hex("destination_offset", destination, when=("dst_sel", {1})),
        Bits("size_bytes", command, 20, on=until(_G.GFX8)),
        Bits("size_bytes", command, 25, on=since(_G.GFX9)),
        _flag("no_wr_confirm", command, 21, on=until(_G.GFX8)),
        _flag("source_is_register", command, 26),
        _flag("destination_is_register", command, 27),
        _flag("source_no_increment", command, 28),
        _flag("destination_no_increment", command, 29),
        _flag("raw_wait", command, 30),
        _flag("no_wr_confirm", command, 31, on=since(_G.GFX9)),
    )


def _initiator(dword: int, source: int = 0) -> tuple[Bits, ...]:
    sources = {0: "index buffer", 1: "immediate", 2: "auto"}
    return Bits("source_select", dword, 1, 0, sources, default=source), _flag("use_opaque", dword, 6)


def _draw_indirect(source: int) -> Layout:
    return Layout(5, (*_ARGUMENTS, *_initiator(4, source)))


def _draw_multi(source: int) -> Layout:
    return Layout(
        10,
        (
            *_ARGUMENTS,
            _sh_register("draw_index_loc", 4),
            _flag("count_indirect", 4, 30),
            _flag("draw_index_enable", 4, 31),
            Bits("count", 5),
            _address("count_address", 6),
            Bits("stride_bytes", 8),
            *_initiator(9, source),
        ),
    )


def _console_draw_multi(source: int) -> Layout:
    """The PS4's form, which has no count in memory (shadPS4's pm4_cmds.h)."""
    return Layout(
        7, (*_ARGUMENTS, Bits("count", 4), Bits("stride_bytes", 5), *_initiator(6, source)), until(_G.GFX7)
    )


def _set_registers(base: int) -> Layout:
    return Layout(
        2, (_register("register", 1, high=15, base=base), Bits("index", 1, 31, 28)), tail=Tail.REGISTERS
    )


def _packed_pairs(base: int) -> Layout:
    return Layout(2, (Bits("count", 1),), tail=Tail.PACKED_PAIRS, base=base)


_ARGUMENTS = (
    Bits("offset_bytes", 1),
    _sh_register("base_vertex_loc", 2),
    _sh_register("start_instance_loc", 3),
)
_GROUPS = (Bits("x", 1), Bits("y", 2), Bits("z", 3))
_dispatch_initiator = partial(_hex, "initiator", default=1)

_CALL = Layout(
    4,
    (
        _address("address", 1),
        Bits("size_dwords", 3, 19),
        _flag("chain", 3, 20),
        _flag("pre_ena", 3, 21, on=since(_G.GFX8)),
        _flag("valid", 3, 23, on=since(_G.GFX7)),
        Bits("vmid", 3, 31, 24, on=until(_G.GFX6)),
        Bits("vmid", 3, 27, 24, on=since(_G.GFX7)),
        Bits("cache_policy", 3, 29, 28, on=since(_G.GFX7)),
        _flag("pre_resume", 3, 30, on=since(_G.GFX8)),
    ),
)
_BRANCH = Layout(
    14,
    (
        Bits("mode", 1, 1, 0, {1: "if", 2: "if/else"}),
        Bits("function", 1, 10, 8, COMPARISONS),
        _address("compare_address", 2),
        _hex("mask", 4, 63),
        _hex("reference", 6, 63),
        _address("pass_address", 8),
        Bits("pass_dwords", 10, 19),
        _address("fail_address", 11),
        Bits("fail_dwords", 13, 19),
    ),
)

_EVENT = (Bits("event", 1, 5, style=Style.EVENT), Bits("index", 1, 11, 8))
_CONTROL = ("event", {Event.PIXEL_PIPE_STAT_CONTROL})
_EVENT_CACHES = (
    _flag("tc_wb", 1, 15, on=(_G.GFX7, _G.GFX9)),
    _flag("tcl1", 1, 16, on=(_G.GFX7, _G.GFX9)),
    _flag("tc", 1, 17, on=(_G.GFX7, _G.GFX9)),
    _flag("gl2_inv", 1, 20, on=since(_G.GFX10)),
    _flag("gl2_wb", 1, 21, on=since(_G.GFX10)),
)
_RELEASE = (
    *_EVENT,
    *_EVENT_CACHES,
    Bits("gcr_order", 1, 23, 22, {0: "parallel", 1: "forward", 2: "reverse"}, on=since(_G.GFX10)),
    _flag("pws_enable", 1, 31, on=since(_G.GFX11)),
    Bits("dst_sel", 2, 17, 16, {0: "memory", 1: "L2"}),
    Bits("int_sel", 2, 26, 24),
    Bits("data_sel", 2, 31, 29, _DATA_SELECTS),
    _address("address", 3),
    _hex("value", 5, 63),
)

# From gfx10 on, GCR_CNTL takes over most of coher_cntl, and gfx11 reuses its bits for a wait.
_COHERENCE = (
    _flag("tc_nc", 1, 3, on=(_G.GFX8, _G.GFX9)),
    _flag("tc_wb", 1, 18, on=until(_G.GFX9)),
    _flag("tcl1", 1, 22, on=until(_G.GFX9)),
    _flag("tc", 1, 23, on=until(_G.GFX9)),
    _flag("cb", 1, 25),
    _flag("db", 1, 26),
    _flag("kcache", 1, 27, on=until(_G.GFX9)),
    _flag("icache", 1, 29, on=until(_G.GFX9)),
    _flag("engine", 1, 31, {0: "PFP", 1: "ME"}),
)
_ACQUIRE = (*_COHERENCE, _hex("coher_size", 2, 63), _hex("coher_base", 4, 63), Bits("poll_interval", 6, 15))
_GCR = (
    Bits("gli_inv", 7, 1),
    _flag("glm_wb", 7, 4),
    _flag("glm_inv", 7, 5),
    _flag("glk_inv", 7, 7),
    _flag("glv_inv", 7, 8),
    _flag("gl1_inv", 7, 9),
    _flag("gl2_inv", 7, 14),
    _flag("gl2_wb", 7, 15),
)
_PIXEL_WAIT = (
    _flag("pws_ena", 6, 31, on=since(_G.GFX11)),
    Bits("stage", 1, 13, 11, {4: "PFP", 5: "ME"}, when=("pws_ena", {1})),
    Bits("counter", 1, 15, 14, {0: "timestamps", 1: "PS_DONE", 2: "CS_DONE"}, when=("pws_ena", {1})),
    Bits("events_back", 1, 23, 18, when=("pws_ena", {1})),
)
_SHADOWED = {
    "global_config": 0,
    "per_context_state": 1,
    "global_uconfig": 15,
    "gfx_sh_regs": 16,
    "cs_sh_regs": 24,
    "ce_ram": 28,
    "enables": 31,
}
_LOADED_RANGE = (_register("register", 3, high=15, base=CONTEXT_BASE), Bits("count", 4, 13))
_DISPATCH_DIRECT = Layout(5, (*_GROUPS, _dispatch_initiator(4)))
_DISPATCH_INDIRECT = Layout(3, (Bits("offset_bytes", 1), _dispatch_initiator(2)))

# By the name that `opcode_name` gives. A name with several forms has a row for each.
# fmt: off
_ROWS: tuple[tuple[str, Layout], ...] = (
    ("TYPE0", Layout(1, (_register("register", 0, high=15),), tail=Tail.REGISTERS)),
    ("NOP", Layout(1, tail=Tail.DATA)),
    # Predication and control flow
    ("SET_PREDICATION", Layout(3, (_address("address", 1, high=39), *_predication(2)), until(_G.GFX8))),
    ("SET_PREDICATION", Layout(4, (*_predication(1), _address("address", 2)), since(_G.GFX9))),
    ("COND_EXEC", Layout(4, (_address("address", 1), Bits("exec_count", 3, 13)), until(_G.GFX6))),
    ("COND_EXEC", Layout(5, (_address("address", 1), Bits("exec_count", 4, 13)), since(_G.GFX7))),
    ("PRED_EXEC", Layout(2, (Bits("exec_count", 1, 13), _hex("device_select", 1, 31, 24)))),
    ("COND_WRITE", Layout(9, (
        Bits("function", 1, 2, 0, COMPARISONS),
        _flag("poll_space", 1, 4, _SPACES),
        Bits("write_space", 1, 9, 8, _SPACES),
        _flag("wr_confirm", 1, 20, on=since(_G.GFX11)),
        _address("poll_address", 2, when=("poll_space", {1})),
        _register("poll_register", 2, when=("poll_space", {0})),
        _hex("reference", 4),
        _hex("mask", 5),
        _address("address", 6, when=("write_space", {1})),
        _register("register", 6, when=("write_space", {0})),
        _hex("value", 8),
    ))),
    ("INDIRECT_BUFFER", _CALL),
    ("INDIRECT_BUFFER", _BRANCH),
    ("INDIRECT_BUFFER_CONST", _CALL),
    ("INDIRECT_BUFFER_PRIV", _CALL),
    ("WAIT_REG_MEM", _wait(1)),
    ("WAIT_REG_MEM64", _wait(2)),
    ("PFP_SYNC_ME", Layout(2)),
    ("FRAME_CONTROL", Layout(2, (_flag("tmz", 1, 0), Bits("command", 1, 31, 28, {0: "begin", 1: "end"})))),
    # Events
    ("EVENT_WRITE", Layout(2, _EVENT)),
    ("EVENT_WRITE", Layout(4, (
        *_EVENT,
        _address("address", 2, when=("event", _all_but(Event.PIXEL_PIPE_STAT_CONTROL))),
        Bits("counter_id", 2, 8, 3, when=_CONTROL),
        Bits("stride", 2, 10, 9, {code: f"{4 << code} bytes" for code in range(4)}, when=_CONTROL),
        _hex("db_mask", 2, 26, 11, on=until(_G.GFX10_3), when=_CONTROL),
        _hex("db_mask", 2, 34, 11, on=since(_G.GFX11), when=_CONTROL),
    ))),
    ("EVENT_WRITE_ZPASS", Layout(3, (_address("address", 1),))),
    ("EVENT_WRITE_EOP", Layout(6, (
        *_EVENT,
        *_EVENT_CACHES,
        _address("address", 2),
        Bits("int_sel", 3, 25, 24),
        Bits("data_sel", 3, 31, 29, _DATA_SELECTS),
        _hex("value", 4, 63),
    ))),
    ("EVENT_WRITE_EOS", Layout(5, (
        *_EVENT,
        _address("address", 2),
        Bits("command", 3, 31, 29, {0: "append count", 1: "GDS", 2: "data"}),
        _hex("value", 4),
        Bits("gds_dwords", 4, 30, 16, when=("command", {1})),
    ))),
    ("RELEASE_MEM", Layout(7, _RELEASE, until(_G.GFX8))),
    ("RELEASE_MEM", Layout(8, (*_RELEASE, _hex("context_id", 7)), since(_G.GFX9))),
    ("OCCLUSION_QUERY", Layout(5, (_address("address", 1), _address("destination", 3)))),
    ("STREAMOUT_STATS_QUERY", Layout(6, (
        _address("control_address", 1), Bits("stream", 3, 1), _address("address", 4),
    ))),
    ("STRMOUT_BUFFER_UPDATE", Layout(6, (
        _flag("update_memory", 1, 0),
        Bits("source_select", 1, 2, 1, {0: "packet", 1: "filled size", 2: "memory", 3: "none"}),
        Bits("buffer", 1, 9, 8),
        _address("destination", 2, when=("update_memory", {1})),
        _hex("offset", 4, when=("source_select", {0})),
        _address("source", 4, when=("source_select", {2})),
    ))),
    ("TIMESTAMP", Layout(6, (
        _flag("enable_bottom", 1, 0),
        _flag("enable_top", 1, 1),
        _address("bottom_address", 2, when=("enable_bottom", {1})),
        _address("top_address", 4, when=("enable_top", {1})),
    ))),
    # Memory and caches
    ("WRITE_DATA", Layout(4, (
        Bits("dst_sel", 1, 11, 8, _DESTINATIONS),
        _flag("no_increment", 1, 16),
        _flag("wr_confirm", 1, 20),
        Bits("engine", 1, 31, 30, _ENGINES),
        _address("address", 2, when=("dst_sel", _all_but(0, 3))),
        _register("register", 2, when=("dst_sel", {0})),
        _hex("gds_offset", 2, when=("dst_sel", {3})),
    ), tail=Tail.DATA)),
    ("COPY_DATA", Layout(6, (
        Bits("src_sel", 1, 3, 0, _SOURCES),
        Bits("dst_sel", 1, 11, 8, _DESTINATIONS),
        _flag("count_sel", 1, 16, {0: "32-bit", 1: "64-bit"}),
        _flag("wr_confirm", 1, 20),
        Bits("engine", 1, 31, 30, _ENGINES),
        _address("source", 2, when=("src_sel", {1, 2})),
        _register("source_register", 2, when=("src_sel", {0, 4})),
        _hex("source_offset", 2, when=("src_sel", {3})),
        _hex("value", 2, 63, when=("src_sel", {5})),
        _address("destination", 4, when=("dst_sel", {1, 2, 5})),
        _register("destination_register", 4, when=("dst_sel", {0, 4})),
        _hex("destination_offset", 4, when=("dst_sel", {3})),
    ))),
    ("DMA_DATA", Layout(7, (_flag("engine", 1, 0, _ENGINES), *_dma(2, 4, command=6, control=1)))),
    ("CP_DMA", Layout(6, (_flag("engine", 2, 27, _ENGINES), *_dma(1, 3, command=5, control=2)))),
    ("DMA_DATA_FILL_MULTI", Layout(7, (
        _flag("engine", 1, 0, _ENGINES),
        _flag("cp_sync", 1, 31),
        Bits("stride_bytes", 2),
        Bits("count", 3),
        _address("destination", 4),
        Bits("size_bytes", 6, 25),
    ))),
    ("COPY_DW", Layout(6, (
        _flag("source_space", 1, 0, _SPACES),
        _flag("destination_space", 1, 1, _SPACES),
        _address("source", 2, when=("source_space", {1})),
        _register("source_register", 2, when=("source_space", {0})),
        _address("destination", 4, when=("destination_space", {1})),
        _register("destination_register", 4, when=("destination_space", {0})),
    ))),
    ("MEM_WRITE", Layout(5, (
        _address("address", 1, high=39), _flag("is_32_bit", 2, 18), _hex("value", 3, 63),
    ))),
    ("MEM_SEMAPHORE", Layout(3, (_address("address", 1, high=39),), until(_G.GFX8))),
    ("MEM_SEMAPHORE", Layout(4, (_address("address", 1),), since(_G.GFX9))),
    ("DUMP_CONST_RAM", Layout(5, (_hex("offset", 1, 15), Bits("count", 2, 14), _address("address", 3)))),
    ("ATOMIC_MEM", Layout(9, (
        Bits("op", 1, 6, 0, _ATOMICS),
        Bits("command", 1, 11, 8, {0: "once", 1: "loop until the compare passes"}),
        Bits("engine", 1, 31, 30, _ENGINES),
        _address("address", 2),
        _hex("value", 4, 63),
        _hex("compare", 6, 63),
        Bits("loop_interval", 8),
    ))),
    ("SURFACE_SYNC", Layout(5, (
        *_COHERENCE, _hex("coher_size", 2), _hex("coher_base", 3), Bits("poll_interval", 4),
    ))),
    ("ACQUIRE_MEM", Layout(7, _ACQUIRE, until(_G.GFX9))),
    ("ACQUIRE_MEM", Layout(8, (*_ACQUIRE, *_PIXEL_WAIT, *_GCR), since(_G.GFX10))),
    # Registers
    ("SET_CONFIG_REG", _set_registers(CONFIG_BASE)),
    ("SET_CONTEXT_REG", _set_registers(CONTEXT_BASE)),
    ("SET_CONTEXT_REG_INDEX", _set_registers(CONTEXT_BASE)),
    ("SET_SH_REG", _set_registers(SH_BASE)),
    ("SET_SH_REG_INDEX", _set_registers(SH_BASE)),
    ("SET_UCONFIG_REG", _set_registers(UCONFIG_BASE)),
    ("SET_UCONFIG_REG_INDEX", _set_registers(UCONFIG_BASE)),
    ("SET_CONTEXT_REG_PAIRS", Layout(1, tail=Tail.PAIRS, base=CONTEXT_BASE)),
    ("SET_SH_REG_PAIRS", Layout(1, tail=Tail.PAIRS, base=SH_BASE)),
    ("SET_UCONFIG_REG_PAIRS", Layout(1, tail=Tail.PAIRS, base=UCONFIG_BASE)),
    ("SET_CONTEXT_REG_PAIRS_PACKED", _packed_pairs(CONTEXT_BASE)),
    ("SET_SH_REG_PAIRS_PACKED", _packed_pairs(SH_BASE)),
    ("SET_SH_REG_PAIRS_PACKED_N", _packed_pairs(SH_BASE)),
    ("CONTEXT_REG_RMW", Layout(4, (
        _register("register", 1, high=15, base=CONTEXT_BASE), _hex("mask", 2), _hex("value", 3),
    ))),
    ("LOAD_CONTEXT_REG", Layout(5, (_address("address", 1), *_LOADED_RANGE), tail=Tail.RANGES)),
    ("LOAD_CONTEXT_REG_INDEX", Layout(5, (
        _flag("index", 1, 0, {0: "address", 1: "offset"}),
        _address("address", 1, when=("index", {0})),
        _flag("data_format", 3, 31, {0: "consecutive values", 1: "offset and value pairs"}),
        *_LOADED_RANGE,
    ))),
    ("CLEAR_STATE", Layout(2, (
        Bits("command", 1, 3, 0, {0: "clear", 1: "push", 2: "pop", 3: "push and clear"}),
    ))),
    ("CONTEXT_CONTROL", Layout(3, (
        *(_flag(f"load_{name}", 1, bit) for name, bit in _SHADOWED.items()),
        *(_flag(f"shadow_{name}", 2, bit) for name, bit in _SHADOWED.items()),
    ))),
    ("SET_BASE", Layout(4, (Bits("index", 1, 3, 0, {1: "indirect arguments"}), _address("address", 2)))),
    # Draws and dispatches
    ("DRAW_INDEX_AUTO", Layout(3, (Bits("vertex_count", 1), *_initiator(2, source=2)))),
    ("DRAW_INDEX_2", Layout(6, (
        Bits("max_indices", 1), _address("index_base", 2), Bits("index_count", 4), *_initiator(5),
    ))),
    ("DRAW_INDEX_OFFSET_2", Layout(5, (
        Bits("max_indices", 1), Bits("first_index", 2), Bits("index_count", 3), *_initiator(4),
    ))),
    ("DRAW_INDEX_IMMD", Layout(3, (Bits("index_count", 1), *_initiator(2, source=1)), tail=Tail.DATA)),
    ("DRAW_INDEX_MULTI_AUTO", Layout(4, (
        Bits("primitive_count", 1),
        *_initiator(2, source=2),
        Bits("index_offset", 3, 15),
        Bits("prim_type", 3, 20, 16),
        Bits("index_count", 3, 31, 21),
    ))),
    ("DRAW_INDIRECT", _draw_indirect(source=2)),
    ("DRAW_INDEX_INDIRECT", _draw_indirect(source=0)),
    ("DRAW_INDIRECT_MULTI", _draw_multi(source=2)),
    ("DRAW_INDEX_INDIRECT_MULTI", _draw_multi(source=0)),
    ("DRAW_INDIRECT_MULTI", _console_draw_multi(source=2)),
    ("DRAW_INDEX_INDIRECT_MULTI", _console_draw_multi(source=0)),
    ("DRAW_INDIRECT_COUNT_MULTI", _draw_multi(source=2)),
    ("DRAW_INDEX_INDIRECT_COUNT_MULTI", _draw_multi(source=0)),
    ("DISPATCH_DIRECT", _DISPATCH_DIRECT),
    ("DISPATCH_DIRECT_INTERLEAVED", _DISPATCH_DIRECT),
    ("DISPATCH_INDIRECT_INTERLEAVED", _DISPATCH_INDIRECT),
    ("DISPATCH_INDIRECT", _DISPATCH_INDIRECT),
    ("DISPATCH_INDIRECT", Layout(4, (_address("address", 1), _dispatch_initiator(3)))),
    ("DISPATCH_MESH_DIRECT", Layout(5, (*_GROUPS, *_initiator(4, source=2)))),
    ("DISPATCH_MESH_INDIRECT_MULTI", Layout(9, (
        Bits("offset_bytes", 1),
        _flag("count_indirect", 3, 30),
        Bits("count", 4),
        _address("count_address", 5),
        Bits("stride_bytes", 7),
        *_initiator(8, source=2),
    ))),
    ("DISPATCH_TASKMESH_GFX", Layout(4)),
    ("DISPATCH_TASKMESH_DIRECT_ACE", Layout(6, _GROUPS)),
    ("DISPATCH_TASKMESH_INDIRECT_MULTI_ACE", Layout(11)),
    ("INDEX_BASE", Layout(3, (_address("address", 1),))),
    ("INDEX_BUFFER_SIZE", Layout(2, (Bits("index_count", 1),))),
    ("INDEX_TYPE", Layout(2, (Bits("index_type", 1, 1, 0, {0: "16-bit", 1: "32-bit", 2: "8-bit"}),))),
    ("NUM_INSTANCES", Layout(2, (Bits("count", 1),))),
)
# fmt: on

LAYOUTS = {name: tuple(layout for each, layout in _ROWS if each == name) for name, _ in _ROWS}


def layout_for(name: str, generation: Generation, size_dwords: int) -> Layout | None:
    """Go by length, since a guessed generation may be wrong, and then by the nearest form in use."""
    return min(
        LAYOUTS.get(name, ()),
        key=lambda each: (
            each.size_dwords != size_dwords,
            not each.used_on(generation),
            abs(each.size_dwords - size_dwords),
        ),
        default=None,
    )
