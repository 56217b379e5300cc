"""What became of each wait on memory."""

from enum import Enum, auto

from msgspec import Struct

from preddbg.pm4.header import opcode_of
from preddbg.pm4.markers import MarkerKind, read_marker
from preddbg.pm4.opcodes import Op
from preddbg.trace.decisions import Comparison, Write
from preddbg.trace.engines import Writer
from preddbg.trace.steps import Steps


class WaitOutcome(Enum):
    PASSES = auto()
    UNKNOWN = auto()  # the memory is not known, so the wait is taken to end
    FLIP = auto()  # it waits for a PS4 flip label, which the display clears
    MAY_FAIL = auto()  # it fails in this order, and passes if writes land in another
    FAILS = auto()


class Wait(Struct, frozen=True):
    test: Comparison
    outcome: WaitOutcome
    rescuer: Write | None = None  # for MAY_FAIL, a write that passes, if one is known


def is_flipped(steps: Steps, write: Write) -> bool:
    """Whether the packet after a write is the NOP that asks a PS4 to flip."""
    following = write.step + 1
    if write.writer is Writer.CPU or following >= len(steps) or opcode_of(steps.headers[following]) != Op.NOP:
        return False
    marker = read_marker(steps.dwords(following)[1:])
    return marker is not None and marker.kind is MarkerKind.FLIP
