"""What the emulator notes of reads, counter dumps and register writes as it runs.

These are plain integers, since a run can make millions. `accesses`, `queries` and `registers` index them when
someone asks. Skipped packets are noted too: a step's decision tells whether it ran.
"""

from array import array
from collections.abc import Sequence

from preddbg.trace.steps import UNKNOWN_DWORD

ALL_BITS = 0xFFFF_FFFF
MAX_REGISTER_WRITES = 30_000_000


class ReadLog:
    """Reads of memory. Nearly all are of one dword, and those have columns of their own."""

    def __init__(self) -> None:
        self.dword_steps = array("I")
        self.dword_locations = array("Q")  # unsigned, which appends twice as fast
        self.ranges = array("q")  # three to a read: step, location, size in bytes

    def add_range(self, step: int, location: int, size_bytes: int) -> None:
        self.ranges.extend((step, location, size_bytes))


class SlotLog:
    """Packets that name a query slot. Three integers to each: step, location, and 1 for stream-out."""

    def __init__(self) -> None:
        self.dumps = array("q")  # misaligned ones too
        self.reads = array("q")


class RegisterLog:
    """Writes to consecutive registers by any packet but SET_*_REG, which is read in bulk from the steps."""

    def __init__(self) -> None:
        self.runs = array("q")  # five to a write: step, first register, count, mask, decision index
        self.values = array("q")  # those of each run in turn; UNKNOWN_DWORD where unknown

    def add(
        self, step: int, register: int, values: Sequence[int | None], *, mask: int, decision_index: int
    ) -> None:
        if len(self.values) <= MAX_REGISTER_WRITES:  # past that, registers are not followed
            self.runs.extend((step, register, len(values), mask, decision_index))
            self.values.extend([UNKNOWN_DWORD if value is None else value for value in values])
