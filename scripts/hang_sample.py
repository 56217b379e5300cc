"""The sample of a hang. It is written by hand, in the manner of a RADV hang report with its memory added."""

import struct
from functools import partial
from itertools import accumulate, chain

from preddbg.capture.clues import Clue, ClueKind
from preddbg.capture.inputs import DrawInput, Inputs
from preddbg.capture.memory import Region
from preddbg.capture.model import Buffer, Capture, Submit
from preddbg.capture.source import Symbol
from preddbg.pm4.chip_table import find_chip
from preddbg.pm4.encode import encode
from preddbg.pm4.enums import Compare, Event, PredicateOp
from preddbg.pm4.opcodes import Op

_CHIP = find_chip("bonaire")
_IB, _QUERY, _FENCE = 0x10_0000, 0x20_0000, 0x30_0000
_QUERY_BYTES = 16 * _CHIP.db_count
_COUNTING_ON = 0x1100_0102
_MEMORY = 1  # WAIT_REG_MEM's space
_ABOUT = "A hang, written by hand: a predicate skips the fence that a wait needs. Trace points show where."


def _packet(op: Op, /, *data: int, predicated: bool = False, **fields: int) -> tuple[int, ...]:
    return encode(op, _CHIP.generation, predicated=predicated, data=data, **fields)


def _trace_point(number: int) -> tuple[int, ...]:
    return _packet(Op.NOP, 0xCAFE_0000 | number)


def hang_sample() -> Capture:
    dump = partial(_packet, Op.EVENT_WRITE, event=Event.ZPASS_DONE)
    box, reached, missed = _packet(Op.DRAW_INDEX_AUTO, vertex_count=36), _trace_point(2), _trace_point(3)
    packets = [
        _packet(Op.SET_CONTEXT_REG, _COUNTING_ON, register=_CHIP.generation.count_control_register),
        dump(address=_QUERY),
        box,
        dump(address=_QUERY + 8),
        _trace_point(1),
        _packet(Op.SET_PREDICATION, address=_QUERY, op=PredicateOp.ZPASS, action=1),
        _packet(Op.DRAW_INDEX_AUTO, vertex_count=9000, predicated=True),
        reached,
        _packet(
            Op.EVENT_WRITE_EOP,
            event=Event.BOTTOM_OF_PIPE_TS,
            address=_FENCE,
            data_sel=1,
            value=1,
            predicated=True,
        ),
        _packet(
            Op.WAIT_REG_MEM,
            function=Compare.EQUAL,
            space=_MEMORY,
            address=_FENCE,
            reference=1,
            mask=0xFFFF_FFFF,
        ),
        missed,
        _packet(Op.SET_PREDICATION, op=PredicateOp.CLEAR),
        _packet(Op.DRAW_INDEX_AUTO, vertex_count=3),
        _trace_point(4),
        _packet(Op.DRAW_INDEX_AUTO, vertex_count=600),
    ]
    addresses = dict(zip(packets, accumulate((4 * len(each) for each in packets), initial=_IB), strict=False))
    dwords = list(chain(*packets))
    memory = (
        Region(_IB, struct.pack(f"<{len(dwords)}I", *dwords)),
        Region(_QUERY, bytes(_QUERY_BYTES)),
        Region(_FENCE, bytes(4)),
    )
    return Capture(
        _CHIP,
        (Submit((Buffer(_IB, len(dwords)),), memory),),
        about=_ABOUT,
        inputs=Inputs(complete=True, draws=(DrawInput(0, addresses[box], samples=0),)),
        clues=(
            Clue(ClueKind.TRACE_REACHED, 0, addresses[reached]),
            Clue(ClueKind.TRACE_MISSED, 0, addresses[missed]),
        ),
        symbols=(Symbol("boxQuery", _QUERY, _QUERY_BYTES), Symbol("frameFence", _FENCE, 4)),
    )
