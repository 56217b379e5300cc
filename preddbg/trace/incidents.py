"""What the emulator met that was not an ordinary packet. The rules turn these into findings."""

from enum import Enum, auto

from msgspec import Struct

from preddbg.trace.decisions import Comparison, Predicate


class IncidentKind(Enum):
    GAP = auto()  # size_dwords is 0 where the length is not known
    MISSING_IB = auto()  # location, size_dwords; related_step is the call
    BAD_HEADER = auto()  # size_dwords were passed over to find the next packet
    TRUNCATED = auto()  # size_dwords remain in the buffer
    UNKNOWN_OPCODE = auto()
    UNREADABLE = auto()  # the packet is too short, or dwords that say what it does are unknown
    COND_SPLIT = auto()  # the range of the COND_EXEC at `step` ends inside the packet at related_step
    COND_PAST_END = auto()  # size_dwords remain in the buffer
    RING_COND_EXEC = auto()  # taken to run
    AFTER_CHAIN = auto()  # size_dwords that are not padding follow a chain that is always taken
    IB_DEPTH = auto()  # a call with no level below it
    IB_LOOP = auto()  # location is the buffer that the chain returns to
    WRONG_QUEUE = auto()  # a packet that hangs a compute queue
    WRONG_LAYOUT = auto()  # a COND_EXEC of another generation's length
    WRONG_EVENT = auto()  # ZPASS_DONE on a chip where that number is another event; location is the slot
    CONSTANT_PACKET = auto()  # a packet of the constant engine in a draw buffer
    INDIRECT_DRAW_IN_IB2 = auto()  # on a chip that this hangs
    IB2_ON_COMPUTE = auto()
    NULL_CALL = auto()  # a call or a chain to address 0
    TYPE0 = auto()  # the first type-0 header in a buffer, where no driver sends them
    GENERATED_IB = auto()  # a call to memory that the dispatch at related_step was handed
    WAIT_FAILS = auto()  # evidence; the hang is certain only if Trace.hangs has this step
    ELEMENT_LIMIT = auto()  # a multi-draw has more elements than are listed
    STEP_LIMIT = auto()  # the run was cut short here


class Incident(Struct, frozen=True):
    kind: IncidentKind
    step: int
    location: int | None = None
    size_dwords: int = 0
    related_step: int | None = None
    evidence: Predicate | Comparison | None = None
