"""What a dump says of how far the GPU got. `trace.stop` weighs these against each other."""

from dataclasses import dataclass
from enum import StrEnum


class ClueKind(StrEnum):
    """Where two clues disagree, the one that comes first here is believed."""

    # These name a submit.
    FENCE_TIMEOUT = "fence_timeout"  # the kernel's log says that its fence is the first not to be signalled
    LISTED_IBS = "listed_ibs"  # a devcoredump lists its IBs as those of the job that timed out
    RESET = "reset"  # the kernel gave up on it
    OVERDUE = "overdue"  # it was still running long after it was sent, and was never seen to finish
    HANG_REPORT = "hang_report"  # its queue hung, in this submit or in another
    # These name a place in a submit.
    TRACE_REACHED = "trace_reached"  # the last of Mesa's trace points that the CP passed
    TRACE_MISSED = "trace_missed"  # the first that it did not
    IB_REGISTERS = "ib_registers"  # the first dword of an IB that the CP had not fetched
    RING_REGISTER = "ring_register"  # the same in the ring, by CP_RB_RPTR
    READ_POINTER = "read_pointer"  # the kernel's copy of that, which can lag by whole jobs


@dataclass(frozen=True, slots=True)
class Clue:
    """One statement of a dump about the GPU's progress."""

    kind: ClueKind
    submit: int
    address: int | None = None
