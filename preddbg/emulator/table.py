"""What each packet does. A packet with no row here changes nothing that a verdict depends on."""

from collections.abc import Callable
from dataclasses import dataclass

from preddbg.capture.model import Queue
from preddbg.emulator import barriers, buffers, events, predication, ranges, registers, transfers, waits, work
from preddbg.emulator.machine import Dwords, Machine
from preddbg.pm4.chips import Chip, Generation
from preddbg.pm4.forms import Form, form_of
from preddbg.pm4.opcodes import DISPATCH_OPS, DRAW_OPS, is_known, opcode_name
from preddbg.trace.decisions import Decision
from preddbg.trace.incidents import IncidentKind
from preddbg.trace.steps import UNKNOWN_DWORD

_MOST_UNKNOWN_DWORDS = 32  # that are searched for addresses
_UNKNOWN_REACH_BYTES = 256  # past such an address

Run = Callable[[Machine, Form, Dwords, Decision], None]


@dataclass(frozen=True, slots=True)
class Handler:
    """How to run one kind of packet, and what to allow for if it cannot be read."""

    run: Run  # called for skipped packets too
    unreadable: Callable[[Machine, Decision], None] = Machine.lose_memory  # what may have happened instead
    needs: tuple[str, ...] | None = None  # the fields that have to be there and known; None is every dword

    def can_read(self, form: Form, packet: Dwords) -> bool:
        if self.needs is None:
            return len(packet) >= form.layout.size_dwords and UNKNOWN_DWORD not in packet
        return all(form.fields[name].is_known(packet) for name in self.needs)

    def run_checked(self, m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
        """Run a packet that may be too short, or have unknown dwords."""
        if self.can_read(form, packet):
            self.run(m, form, packet, ran)
            return
        m.note(IncidentKind.UNREADABLE)
        registers.write_unreadable(m, packet, ran)
        if ran.may_run:
            self.unreadable(m, ran)


def _unmodelled_write(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    """A packet that may write memory, at an address that its layout would tell."""
    if ran.may_run:
        m.suspects.add(m.suspects.unknown_packets, m.step)
        m.suspects.in_unknown_packets.add(m.step, packet[1:_MOST_UNKNOWN_DWORDS], _UNKNOWN_REACH_BYTES)
        m.fetcher.effort += 8 * min(len(packet), _MOST_UNKNOWN_DWORDS)


def _unknown_opcode(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    m.note(IncidentKind.UNKNOWN_OPCODE)
    _unmodelled_write(m, form, packet, ran)
    if ran.may_run:
        m.trace.blind_spots.append(m.step)  # it may be a console's own kind of draw


def _constant_engine_packet(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    submit = m.trace.capture.submits[m.submit]
    frame = m.frames[-1]
    is_draw_buffer = submit.queue_known and submit.queue is not Queue.CONSTANT and not frame.harmless
    if is_draw_buffer and frame.level_known and ran.may_run:
        m.note(IncidentKind.CONSTANT_PACKET)


def _dump_const_ram(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    _constant_engine_packet(m, form, packet, ran)
    transfers.dump_const_ram(m, form, packet, ran)


def _other_generations_write(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    """The tables do not list it for this chip, but its firmware may have it all the same."""
    _unknown_opcode(m, form, packet, ran)
    if ran.may_run:
        m.lose_memory(ran)


UNKNOWN_OPCODE = Handler(_unknown_opcode, needs=())
_OTHER_GENERATIONS_WRITE = Handler(_other_generations_write, needs=())
_CALL = Handler(buffers.indirect_buffer, Machine.lose_track)
_MULTI_DRAW = Handler(work.multi_draw, needs=())
_SET_CONTEXT_REG = Handler(registers.set_context_reg, needs=())
_REGISTER_PAIRS = Handler(registers.set_context_reg_pairs, Machine.lose_count_control)
_LOAD_CONTEXT_REG = Handler(registers.load_context_reg, Machine.lose_count_control)
_END_OF_PIPE = Handler(barriers.end_of_pipe, needs=("event", "address", "data_sel"))
_WAIT = Handler(waits.wait_reg_mem, Machine.lose_sync, needs=("function", "address", "reference", "mask"))
_GENERATED_WORK = Handler(work.generated_work, needs=())
_INDIRECT_DRAW = Handler(work.indirect_draw, needs=())
_CONSTANT_ENGINE = Handler(_constant_engine_packet, Machine.lose_sync, needs=())
_UNMODELLED_WRITE = Handler(_unmodelled_write, needs=())
_DMA = Handler(transfers.dma)

# By name, since some numbers mean one packet on gfx6 and another later.
_HANDLERS = {
    "SET_PREDICATION": Handler(predication.set_predication, Machine.lose_predicate),
    "COND_EXEC": Handler(ranges.cond_exec, ranges.derail, needs=("exec_count",)),
    "PRED_EXEC": Handler(ranges.pred_exec, ranges.derail),
    "INDIRECT_BUFFER": _CALL,
    "INDIRECT_BUFFER_PRIV": _CALL,
    "INDIRECT_BUFFER_CONST": Handler(buffers.constant_buffer, Machine.lose_sync),
    "EXECUTE_INDIRECT": _GENERATED_WORK,
    "EXECUTE_INDIRECT_V2": _GENERATED_WORK,
    "DRAW_INDIRECT": _INDIRECT_DRAW,
    "DRAW_INDEX_INDIRECT": _INDIRECT_DRAW,
    "DRAW_INDIRECT_MULTI": _MULTI_DRAW,
    "DRAW_INDEX_INDIRECT_MULTI": _MULTI_DRAW,
    "DRAW_INDIRECT_COUNT_MULTI": _MULTI_DRAW,
    "DRAW_INDEX_INDIRECT_COUNT_MULTI": _MULTI_DRAW,
    "DISPATCH_MESH_INDIRECT_MULTI": _MULTI_DRAW,
    "EVENT_WRITE": Handler(events.event_write),
    "EVENT_WRITE_ZPASS": Handler(events.event_write_zpass),
    "STREAMOUT_STATS_QUERY": Handler(events.streamout_stats_query, needs=("stream", "address")),
    "OCCLUSION_QUERY": Handler(events.occlusion_query),
    "WRITE_DATA": Handler(transfers.write_data, needs=("dst_sel", "address")),
    "COPY_DATA": Handler(transfers.copy_data),
    "DMA_DATA": _DMA,
    "CP_DMA": _DMA,
    "DMA_DATA_FILL_MULTI": Handler(transfers.dma_data_fill_multi),
    "ATOMIC_MEM": Handler(transfers.atomic_mem, needs=("op", "address", "value", "compare")),
    "COND_WRITE": Handler(transfers.cond_write),
    "STRMOUT_BUFFER_UPDATE": Handler(transfers.strmout_buffer_update, needs=("update_memory", "destination")),
    "DUMP_CONST_RAM": Handler(_dump_const_ram),
    "LOAD_CONST_RAM": _CONSTANT_ENGINE,
    "WRITE_CONST_RAM": _CONSTANT_ENGINE,
    "INCREMENT_CE_COUNTER": _CONSTANT_ENGINE,
    "WAIT_ON_DE_COUNTER_DIFF": _CONSTANT_ENGINE,
    "SAVE_BUFFER_FILLED_SIZES": _UNMODELLED_WRITE,
    "PROTECTED_FENCE_SIGNAL": _UNMODELLED_WRITE,
    "GET_LOD_STATS": _UNMODELLED_WRITE,
    "MEM_SEMAPHORE": Handler(transfers.mem_semaphore, needs=("address",)),
    "MEM_WRITE": Handler(transfers.mem_write, needs=("address",)),
    "COPY_DW": Handler(transfers.copy_dw),
    "TIMESTAMP": Handler(transfers.timestamp),
    "EVENT_WRITE_EOP": _END_OF_PIPE,
    "EVENT_WRITE_EOS": Handler(barriers.event_write_eos),
    "RELEASE_MEM": _END_OF_PIPE,
    "WAIT_REG_MEM": _WAIT,
    "WAIT_REG_MEM64": _WAIT,
    "PFP_SYNC_ME": Handler(barriers.pfp_sync_me, needs=()),
    "SURFACE_SYNC": Handler(
        barriers.cache_sync, Machine.lose_sync, needs=("engine", "coher_size", "coher_base")
    ),
    "ACQUIRE_MEM": Handler(barriers.cache_sync, Machine.lose_sync),
    "SET_CONTEXT_REG": _SET_CONTEXT_REG,
    "SET_CONTEXT_REG_INDEX": _SET_CONTEXT_REG,
    "SET_CONTEXT_REG_PAIRS": _REGISTER_PAIRS,
    "SET_CONTEXT_REG_PAIRS_PACKED": _REGISTER_PAIRS,
    "CONTEXT_REG_RMW": Handler(registers.context_reg_rmw, Machine.lose_count_control),
    "LOAD_CONTEXT_REG": _LOAD_CONTEXT_REG,
    "LOAD_CONTEXT_REG_INDEX": _LOAD_CONTEXT_REG,
    "CLEAR_STATE": Handler(registers.clear_state, Machine.lose_count_control),
}


def handler_for(opcode: int, size_dwords: int, chip: Chip) -> tuple[Handler | None, Form]:
    """The handler of a type-3 packet, or None if it needs none, and the form to read it by."""
    generation = _generation_with(opcode, chip)
    name = opcode_name(opcode, generation)
    form = form_of(name or "", generation, size_dwords)
    if name is None:
        handlers = (_HANDLERS.get(opcode_name(opcode, other) or "") for other in Generation)
        writes = any(handler and handler.unreadable is Machine.lose_memory for handler in handlers)
        return _OTHER_GENERATIONS_WRITE if writes else UNKNOWN_OPCODE, form
    if name in _HANDLERS:
        return _HANDLERS[name], form
    if opcode in DRAW_OPS:
        return Handler(work.draw, needs=()), form
    if opcode in DISPATCH_OPS:
        return Handler(work.dispatch, needs=()), form
    return None, form


def _generation_with(opcode: int, chip: Chip) -> Generation:
    """The generation whose tables name this opcode for the chip."""
    if is_known(opcode, chip.generation):
        return chip.generation
    # A guess may be a generation off, and consoles keep packets that desktop parts dropped.
    for other in sorted(Generation, key=lambda other: abs(other - chip.generation)):
        if is_known(opcode, other) and (
            chip.generation_guessed or (chip.console and other < chip.generation)
        ):
            return other
    return chip.generation
