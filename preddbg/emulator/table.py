"""What each packet does. A packet with no row here changes nothing that a verdict depends on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from preddbg.emulator import buffers, events, predication, ranges, registers, transfers, waits, work
from preddbg.emulator.machine import Dwords, Machine
from preddbg.pm4.chips import Generation
from preddbg.pm4.opcodes import DISPATCH_OPS, DRAW_OPS, is_known, opcode_name
from preddbg.trace.decisions import Decision
from preddbg.trace.incidents import IncidentKind


@dataclass(frozen=True, slots=True)
class Handler:
    run: Callable[[Machine, Dwords, Decision], None]  # called for skipped packets too
    min_dwords: int = 1
    unreadable: Callable[[Machine, Decision], None] = Machine.lose_memory  # what may have happened instead
    needs: tuple[int, ...] | None = None  # the dwords that have to be known; None is all


def _hidden_work(m: Machine, packet: Dwords, ran: Decision) -> None:
    m.lose_track(ran)


def _unknown_opcode(m: Machine, packet: Dwords, ran: Decision) -> None:
    m.note(IncidentKind.UNKNOWN_OPCODE)
    if ran.may_run:
        m.trace.blind_spots.append(m.step)  # it may be a console's own kind of draw
        m.unknown_opcode_step = m.step


def _other_generations_write(m: Machine, packet: Dwords, ran: Decision) -> None:
    """The tables do not list it for this chip, but its firmware may have it all the same."""
    _unknown_opcode(m, packet, ran)
    if ran.may_run:
        m.lose_memory(ran)


UNKNOWN_OPCODE = Handler(_unknown_opcode, needs=())
_OTHER_GENERATIONS_WRITE = Handler(_other_generations_write, needs=())
_CALL = Handler(buffers.indirect_buffer, 4, Machine.lose_track)
_MULTI_DRAW = Handler(work.multi_draw, needs=())
_SET_CONTEXT_REG = Handler(registers.set_context_reg, 2, needs=())
_LOAD_CONTEXT_REG = Handler(registers.load_context_reg, 3, Machine.lose_count_control)

# By name, since some numbers mean one packet on gfx6 and another later.
_HANDLERS = {
    "SET_PREDICATION": Handler(predication.set_predication, 3, Machine.lose_predicate),
    "COND_EXEC": Handler(ranges.cond_exec, 4, ranges.derail, needs=(-1,)),
    "PRED_EXEC": Handler(ranges.pred_exec, 2, ranges.derail),
    "INDIRECT_BUFFER": _CALL,
    "INDIRECT_BUFFER_PRIV": _CALL,
    "INDIRECT_BUFFER_CONST": Handler(buffers.constant_buffer, 4, Machine.lose_sync),
    "EXECUTE_INDIRECT": Handler(_hidden_work, needs=()),
    "DRAW_INDIRECT_MULTI": _MULTI_DRAW,
    "DRAW_INDEX_INDIRECT_MULTI": _MULTI_DRAW,
    "EVENT_WRITE": Handler(events.event_write, 2),
    "EVENT_WRITE_ZPASS": Handler(events.event_write_zpass, 3),
    "OCCLUSION_QUERY": Handler(events.occlusion_query, 5),
    "WRITE_DATA": Handler(transfers.write_data, 4, needs=(1, 2, 3)),
    "COPY_DATA": Handler(transfers.copy_data, 6),
    "DMA_DATA": Handler(transfers.dma_data, 7),
    "CP_DMA": Handler(transfers.cp_dma, 6),
    "ATOMIC_MEM": Handler(transfers.atomic_mem, 8),
    "COND_WRITE": Handler(transfers.cond_write, 9),
    "STRMOUT_BUFFER_UPDATE": Handler(transfers.strmout_buffer_update, 4, needs=(1, 2, 3)),
    "DUMP_CONST_RAM": Handler(transfers.dump_const_ram, 5),
    "MEM_SEMAPHORE": Handler(transfers.mem_semaphore, 3, needs=(1, 2)),
    "MEM_WRITE": Handler(transfers.mem_write, 3, needs=(1, 2)),
    "COPY_DW": Handler(transfers.copy_dw, 6),
    "EVENT_WRITE_EOP": Handler(waits.event_write_eop, 6, needs=(1, 2, 3)),
    "EVENT_WRITE_EOS": Handler(waits.event_write_eos, 5),
    "RELEASE_MEM": Handler(waits.release_mem, 7, needs=(1, 2, 3, 4)),
    "WAIT_REG_MEM": Handler(waits.wait_reg_mem, 6, Machine.lose_sync, needs=(1, 2, 3, 4, 5)),
    "WAIT_REG_MEM64": Handler(waits.wait_reg_mem64, 8, Machine.lose_sync, needs=(1, 2, 3, 4, 5, 6, 7)),
    "PFP_SYNC_ME": Handler(waits.pfp_sync_me, needs=()),
    "SURFACE_SYNC": Handler(waits.surface_sync, 4, Machine.lose_sync, needs=(1, 2, 3)),
    "ACQUIRE_MEM": Handler(waits.acquire_mem, 6, Machine.lose_sync),
    "SET_CONTEXT_REG": _SET_CONTEXT_REG,
    "SET_CONTEXT_REG_INDEX": _SET_CONTEXT_REG,
    "SET_CONTEXT_REG_PAIRS": Handler(registers.set_context_reg_pairs, 1, Machine.lose_count_control),
    "SET_CONTEXT_REG_PAIRS_PACKED": Handler(
        registers.set_context_reg_pairs_packed, 1, Machine.lose_count_control
    ),
    "CONTEXT_REG_RMW": Handler(registers.context_reg_rmw, 4, Machine.lose_count_control),
    "LOAD_CONTEXT_REG": _LOAD_CONTEXT_REG,
    "LOAD_CONTEXT_REG_INDEX": _LOAD_CONTEXT_REG,
    "CLEAR_STATE": Handler(registers.clear_state, needs=()),
}


@cache
def handlers_for(generation: Generation, guessed: bool, console: bool) -> tuple[Handler | None, ...]:
    """A handler, or None, for each of the 256 opcodes."""
    return tuple(_handler(opcode, generation, guessed, console) for opcode in range(256))


def _handler(opcode: int, generation: Generation, guessed: bool, console: bool) -> Handler | None:
    if not is_known(opcode, generation) and (guessed or console):
        # The guess may be a generation off, and consoles keep packets that desktop parts dropped.
        nearest = sorted(Generation, key=lambda other: abs(other - generation))
        candidates = [
            other for other in nearest if is_known(opcode, other) and (guessed or other < generation)
        ]
        generation = candidates[0] if candidates else generation
    name = opcode_name(opcode, generation)
    if name is None:
        handlers = (_HANDLERS.get(opcode_name(opcode, other) or "") for other in Generation)
        writes = any(handler and handler.unreadable is Machine.lose_memory for handler in handlers)
        return _OTHER_GENERATIONS_WRITE if writes else UNKNOWN_OPCODE
    if name in _HANDLERS:
        return _HANDLERS[name]
    if opcode in DRAW_OPS:
        return Handler(work.draw, needs=())
    return Handler(work.dispatch, needs=()) if opcode in DISPATCH_OPS else None
