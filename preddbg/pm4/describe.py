"""Say in a few plain words what a packet does. Only the packet is read, so nothing here is a verdict."""

from collections.abc import Callable

from preddbg.plain_text import counted
from preddbg.pm4.chips import Generation
from preddbg.pm4.decode import Packet, RegisterWrite
from preddbg.pm4.enums import Compare, Event, PredicateOp, sampled_stream
from preddbg.pm4.fields import Tail
from preddbg.pm4.markers import MarkerKind, read_marker
from preddbg.pm4.opcodes import is_known
from preddbg.pm4.registers import register_name


class _UnknownFieldError(Exception):
    """The sentence needs a field whose dword is not in the capture."""


class _Words:
    """A packet's fields as parts of a sentence."""

    def __init__(self, packet: Packet, name_address: Callable[[int], str], is_end: bool | None) -> None:
        self.packet = packet
        self.is_end = is_end
        self._name_address = name_address

    def __getitem__(self, name: str) -> int:
        value = self.packet.get(name)
        if value is None:
            raise _UnknownFieldError
        return value

    def has(self, name: str) -> bool:
        return name in self.packet.values

    def at(self, name: str = "address") -> str:
        return self._name_address(self[name])

    def place(self, address: str, register: str = "", selector: str = "") -> str:
        """Name the address, or else the register, or else whatever the selector picks."""
        if self.has(address):
            return self.at(address)
        if self.has(register):
            return register_name(self[register], self.packet.generation)
        return self.label(selector)

    def label(self, name: str) -> str:
        if self.packet.get(name) is None:
            raise _UnknownFieldError
        return self.packet.label(name)

    def count(self, name: str, one: str, many: str = "") -> str:
        return counted(self[name], one, many)


def describe(packet: Packet, name_address: Callable[[int], str], *, is_end: bool | None = None) -> str:
    """Summarise a packet, or return "" if its name says it all.

    `name_address` words each address. `is_end` tells whether a counter dump ends its query, if that is known.
    """
    if len(packet.dwords) < packet.size_dwords:
        return f"cut off after {len(packet.dwords)} of {packet.size_dwords} dwords"
    if packet.opcode is not None and not is_known(packet.opcode, packet.generation):
        return f"not a {packet.generation.label} opcode; {counted(packet.size_dwords, 'dword')} stepped over"
    if packet.size_dwords < packet.layout.size_dwords:
        return f"too short: {packet.size_dwords} dwords, not {packet.layout.size_dwords}"
    if packet.register_writes:
        return _registers(packet)
    if packet.layout.tail in (Tail.REGISTERS, Tail.PAIRS, Tail.PACKED_PAIRS):
        return "unknown registers" if None in packet.dwords else "no registers"
    sentence = _SENTENCES.get(packet.name, "")
    try:
        return sentence if isinstance(sentence, str) else sentence(_Words(packet, name_address, is_end))
    except _UnknownFieldError:
        return f"{packet.dwords.count(None)} of {packet.size_dwords} dwords not captured"


def _number(value: int) -> str:
    return str(value) if value < 1024 else f"{value:#x}"


def _registers(packet: Packet) -> str:
    writes = packet.register_writes
    counting = [write for write in writes if write.address == packet.generation.count_control_register]
    if counting:
        first = "DB_COUNT_CONTROL" + _counting(counting[-1], packet.generation)
    else:
        first = register_name(writes[0].address, packet.generation)
    return first if len(writes) == 1 else f"{first} (+{len(writes) - 1} more)"


def _counting(write: RegisterWrite, generation: Generation) -> str:
    """gfx6 counts unless bit 0 is set. Later chips need a bit of ZPASS_ENABLE; gfx11 has no bit 0."""
    disable = 0 if generation >= Generation.GFX11 else 1
    enable = 0 if generation is Generation.GFX6 else 0xF00
    if write.value is None or ~write.mask & (disable | enable):
        return ""
    is_on = not write.value & disable and (not enable or write.value & enable)
    return ": counting on" if is_on else ": counting off"


def _nop(words: _Words) -> str:
    marker = read_marker(words.packet.data)
    if marker is None:
        return "padding"
    match marker.kind:
        case MarkerKind.COMMENT:
            return marker.text
        case MarkerKind.PUSH:
            return f"begin “{marker.text}”"
        case MarkerKind.SET:
            return f"marker “{marker.text}”"
        case MarkerKind.POP:
            return "end of marker"
        case MarkerKind.TRACE_POINT:
            return f"trace point {marker.trace_id}"
        case MarkerKind.BINARY:
            return "driver data"
        case MarkerKind.FLIP:
            return "flip"


# What makes each operation skip, for action 0 and action 1.
_SKIPS_IF: dict[int, tuple[str, str]] = {
    PredicateOp.ZPASS: ("is visible", "is not visible"),
    PredicateOp.PRIMCOUNT: ("did not overflow", "overflowed"),
    PredicateOp.BOOL64: ("is not zero (64-bit)", "is zero (64-bit)"),
    PredicateOp.BOOL32: ("is not zero (32-bit)", "is zero (32-bit)"),
}


def _predication(words: _Words) -> str:
    op = words["op"]
    if op == PredicateOp.CLEAR:
        return "off"
    if op not in _SKIPS_IF:
        return f"undefined operation {op}"
    condition = _SKIPS_IF[op][words["action"]]
    wait = ("; wait", "; no wait")[words["hint"]] if op == PredicateOp.ZPASS else ""
    if words["continued"]:
        # The raw conditions are ORed and the action is applied afterwards, so one sense needs all links.
        any_link_skips = (op == PredicateOp.ZPASS) != bool(words["action"])
        return f"continued: {'or' if any_link_skips else 'and'} {words.at()} {condition}{wait}"
    return f"skip if {words.at()} {condition}{wait}"


def _test(words: _Words, subject: str, bits: int = 32) -> str:
    if words["function"] > Compare.GREATER:
        return f"{subject} passes undefined test {words['function']}"
    if words["function"] == Compare.ALWAYS:
        return "true"
    if words["mask"] != (1 << bits) - 1:
        subject = f"({subject} & {words['mask']:#x})"
    return f"{subject} {words.label('function')} {_number(words['reference'])}"


def _indirect_buffer(words: _Words) -> str:
    if words.has("mode"):
        otherwise = f", else to {words.at('fail_address')}" if words["mode"] == 2 else ""
        test = _test(words, words.at("compare_address"), 64)
        return f"if {test} go to {words.at('pass_address')}{otherwise}"
    return f"{'chain to' if words['chain'] else 'call'} {words.at()} ({words.count('size_dwords', 'dword')})"


def _wait(words: _Words) -> str:
    subject = words.place("address", "register", "space")
    if words.has("wait_register"):
        return f"write {subject}, then wait on {words.label('wait_register')}"
    bits = 64 if words.packet.name == "WAIT_REG_MEM64" else 32
    return f"{words.label('engine')} waits until {_test(words, subject, bits)}"


def _cond_write(words: _Words) -> str:
    test = _test(words, words.place("poll_address", "poll_register", "poll_space"))
    return f"if {test}: {_number(words['value'])} → {words.place('address', 'register', 'write_space')}"


_EVENT_WORDS: dict[int, str] = {
    Event.CS_PARTIAL_FLUSH: "wait for compute shaders",
    Event.VS_PARTIAL_FLUSH: "wait for vertex shaders",
    Event.PS_PARTIAL_FLUSH: "wait for pixel shaders",
    Event.PIXEL_PIPE_STAT_RESET: "reset the counters",
}


def _event(words: _Words) -> str:
    event, name = words["event"], words.label("event")
    if words.has("counter_id"):
        dbs = f"DBs {words['db_mask']:#x}, {words.label('stride')} apart"
        return f"select counter {words['counter_id']} of {dbs}"
    if not words.has("address"):
        return _EVENT_WORDS.get(event, name)
    if name in ("ZPASS_DONE", "PIXEL_PIPE_STAT_DUMP"):
        return _counts(words)
    if (stream := sampled_stream(event, words["index"], words.packet.generation)) is not None:
        return f"stream {stream} statistics → {words.at()}"
    return f"{'pipeline statistics' if event == Event.SAMPLE_PIPELINESTAT else name} → {words.at()}"


def _counts(words: _Words) -> str:
    # With no run to go by, take the slot to be aligned to 16 bytes,
    # with each DB's begin count at +0 and its end count at +8.
    is_end = words["address"] & 8 if words.is_end is None else words.is_end
    return f"{'end' if is_end else 'begin'} counts → {words.at()}"


def _release(words: _Words) -> str:
    select = words["data_sel"]
    if select == 0:
        return words.label("event")
    if select in (1, 2):
        what = _number(words["value"] & (1 << 32 * select) - 1)
    else:
        what = "clock" if select == 3 else "data"
    return f"when the work is done: {what} → {words.at()}"


def _end_of_shader(words: _Words) -> str:
    what = _number(words["value"]) if words["command"] == 2 else words.label("command")
    return f"after {words.label('event')}: {what} → {words.at()}"


def _write_data(words: _Words) -> str:
    data = words.packet.data
    known = [_number(dword) for dword in data[:2] if dword is not None]
    what = ", ".join(known) if data and len(known) == len(data) else counted(len(data), "dword")
    return f"{what} → {words.place('address', 'register', 'dst_sel')}"


def _copy_data(words: _Words) -> str:
    if words.has("value"):
        source = _number(words["value"] & (1 << (64 if words["count_sel"] else 32)) - 1)
    else:
        source = words.place("source", "source_register", "src_sel")
    width = " (64-bit)" if words["count_sel"] else ""
    return f"{source} → {words.place('destination', 'destination_register', 'dst_sel')}{width}"


def _dma(words: _Words) -> str:
    if words["size_bytes"] == 0:
        return "wait for earlier copies" if words["cp_sync"] else "copy nothing"
    size, destination = words.count("size_bytes", "byte"), words.place("destination", selector="dst_sel")
    if words.has("fill_value"):
        return f"fill {size} at {destination} with {_number(words['fill_value'])}"
    source = words.place("source", selector="src_sel")
    if words["dst_sel"] == 2 or (words.has("source") and words["source"] == words.packet.get("destination")):
        return f"prefetch {size} at {source}"
    return f"copy {size}: {source} → {destination}"


_CACHES = {
    "L2": ("tc", "tc_wb", "gl2_inv", "gl2_wb"),
    "L1": ("tcl1", "gl1_inv", "glv_inv"),
    "constant": ("kcache", "glk_inv"),
    "instruction": ("icache", "gli_inv"),
    "CB": ("cb",),
    "DB": ("db",),
}


def _cache_sync(words: _Words) -> str:
    caches = [cache for cache, flags in _CACHES.items() if any(words[f] for f in flags if words.has(f))]
    engine = words.label("stage" if words.has("stage") else "engine")
    return f"sync caches on {engine}: {', '.join(caches)}" if caches else f"sync on {engine}"


def _draw_auto(words: _Words) -> str:
    return (
        "vertices from stream-out"
        if words["use_opaque"]
        else words.count("vertex_count", "vertex", "vertices")
    )


def _indices(words: _Words) -> str:
    return words.count("index_count", "index", "indices")


def _arguments(words: _Words) -> str:
    return (
        f"arguments at {words.at()}" if words.has("address") else f"arguments at base+{words['offset_bytes']}"
    )


def _multi_draw(words: _Words) -> str:
    draws = words.count("count", "draw")
    if words.has("count_indirect") and words["count_indirect"]:
        return f"up to {draws}, count at {words.at('count_address')}"
    return f"{draws}, {_arguments(words)}"


def _groups(words: _Words) -> str:
    return f"{words['x']:,}×{words['y']:,}×{words['z']:,} groups"


def _set_base(words: _Words) -> str:
    return (
        f"{'indirect arguments' if words['index'] == 1 else 'base ' + words.label('index')} at {words.at()}"
    )


def _load_registers(words: _Words) -> str:
    if words.has("data_format") and words["data_format"]:
        what = words.count("count", "register")
    else:
        more = words["count"] - 1 + sum(count or 0 for count in words.packet.data[1::2])
        what = words.label("register") + (f" (+{more} more)" if more > 0 else "")
    return f"load {what} from {words.place('address', selector='index')}"


_STATE_KINDS = {
    "per_context_state": "context",
    "gfx_sh_regs": "graphics shader",
    "cs_sh_regs": "compute shader",
    "global_config": "config",
    "global_uconfig": "uconfig",
    "ce_ram": "CE RAM",
}


def _context_control(words: _Words) -> str:
    """Each half of the packet takes effect only with its own enable bit."""
    halves = []
    for verb in ("load", "shadow"):
        if words[f"{verb}_enables"]:
            kinds = ", ".join(kind for name, kind in _STATE_KINDS.items() if words[f"{verb}_{name}"])
            halves.append(f"{verb} {kinds or 'no'} state")
    return "; ".join(halves) or "change nothing"


def _frame_control(words: _Words) -> str:
    if words["command"] > 1:
        return f"undefined command {words['command']}"
    return f"{words.label('command')} the {'secure (TMZ) ' if words['tmz'] else ''}job"


def _streamout_update(words: _Words) -> str:
    actions = [f"save its filled size to {words.at('destination')}"] if words["update_memory"] else []
    if words.has("offset"):
        actions.append(f"start at byte {4 * words['offset']:,}")
    elif words.has("source"):
        actions.append(f"resume from the size at {words.at('source')}")
    elif words["source_select"] == 1:
        actions.append("resume from its filled size")
    return f"stream-out buffer {words['buffer']}: {'; '.join(actions) or 'no change'}"


_CLEAR_STATE_WORDS = {
    0: "reset the context registers",
    1: "save the context registers",
    2: "restore the context registers",
    3: "save and reset the context registers",
}

_SENTENCES: dict[str, str | Callable[[_Words], str]] = {
    "UNKNOWN": "not captured",
    "TYPE1": "not a valid packet header",
    "TYPE2": "padding",
    "NOP": _nop,
    "SET_PREDICATION": _predication,
    "COND_EXEC": lambda w: f"skip {w.count('exec_count', 'dword')} if {w.at()} is zero",
    "PRED_EXEC": lambda w: f"run {w.count('exec_count', 'dword')} only on GPUs {w['device_select']:#x}",
    "COND_WRITE": _cond_write,
    "INDIRECT_BUFFER": _indirect_buffer,
    "INDIRECT_BUFFER_CONST": _indirect_buffer,
    "INDIRECT_BUFFER_PRIV": _indirect_buffer,
    "WAIT_REG_MEM": _wait,
    "WAIT_REG_MEM64": _wait,
    "PFP_SYNC_ME": "PFP waits for ME",
    "EVENT_WRITE": _event,
    "EVENT_WRITE_ZPASS": _counts,
    "EVENT_WRITE_EOP": _release,
    "EVENT_WRITE_EOS": _end_of_shader,
    "RELEASE_MEM": _release,
    "OCCLUSION_QUERY": lambda w: f"add the samples of {w.at()} to {w.at('destination')}",
    "WRITE_DATA": _write_data,
    "COPY_DATA": _copy_data,
    "DMA_DATA": _dma,
    "CP_DMA": _dma,
    "ATOMIC_MEM": lambda w: f"atomic at {w.at()}: {w.label('op')}",
    "SURFACE_SYNC": _cache_sync,
    "ACQUIRE_MEM": _cache_sync,
    "SET_BASE": _set_base,
    "CLEAR_STATE": lambda w: _CLEAR_STATE_WORDS.get(w["command"], ""),
    "FRAME_CONTROL": _frame_control,
    "LOAD_CONTEXT_REG": _load_registers,
    "LOAD_CONTEXT_REG_INDEX": _load_registers,
    "STREAMOUT_STATS_QUERY": lambda w: f"stream {w['stream']} statistics → {w.at()}",
    "CONTEXT_CONTROL": _context_control,
    "STRMOUT_BUFFER_UPDATE": _streamout_update,
    "DRAW_INDEX_AUTO": _draw_auto,
    "DRAW_INDEX_2": _indices,
    "DRAW_INDEX_OFFSET_2": _indices,
    "DRAW_INDEX_IMMD": _indices,
    "DRAW_INDEX_MULTI_AUTO": lambda w: w.count("primitive_count", "primitive"),
    "DRAW_INDIRECT": _arguments,
    "DRAW_INDEX_INDIRECT": _arguments,
    "DRAW_INDIRECT_MULTI": _multi_draw,
    "DRAW_INDEX_INDIRECT_MULTI": _multi_draw,
    "DRAW_INDIRECT_COUNT_MULTI": _multi_draw,
    "DRAW_INDEX_INDIRECT_COUNT_MULTI": _multi_draw,
    "DISPATCH_MESH_INDIRECT_MULTI": _multi_draw,
    "DISPATCH_DIRECT": _groups,
    "DISPATCH_DIRECT_INTERLEAVED": _groups,
    "DISPATCH_INDIRECT_INTERLEAVED": _arguments,
    "DISPATCH_INDIRECT": _arguments,
    "DISPATCH_MESH_DIRECT": _groups,
    "DISPATCH_TASKMESH_DIRECT_ACE": _groups,
    "INDEX_BASE": lambda w: f"indices at {w.at()}",
    "INDEX_BUFFER_SIZE": _indices,
    "INDEX_TYPE": lambda w: f"{w.label('index_type')} indices",
    "NUM_INSTANCES": lambda w: w.count("count", "instance"),
}
