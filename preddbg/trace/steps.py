"""The packets in run order, as columns, and the buffers that they were fetched from."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from functools import cached_property
from typing import TypeVar

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from preddbg.capture.memory import is_placed
from preddbg.capture.model import Level
from preddbg.pm4.header import size_dwords
from preddbg.trace.locations import address_of

UNKNOWN_DWORD = -1

Number = TypeVar("Number", bound=np.generic)


class Filler(IntEnum):
    """Steps that are not packets. They stand in the header column as type 1, which no packet has."""

    IMPLIED_CALL = 0x4000_0000
    GAP = 0x4000_0002
    MISSING_IB = 0x4000_0004
    BAD_HEADER = 0x4000_0006
    UNUSED_TAIL = 0x4000_0008


class Entry(Enum):
    SUBMITTED = auto()  # a ring
    IMPLIED = auto()  # a stand-in for a ring that was not captured
    CALL = auto()
    CHAIN = auto()  # also an arm of a conditional IB


@dataclass(slots=True, eq=False)
class Visit:
    """One run through one buffer."""

    index: int
    submit: int
    level: Level
    location: int
    size_dwords: int
    entry: Entry
    parent: "Visit | None"  # the visit, a level up, that this one returns to
    entry_step: int | None  # the packet that called or chained here
    first_step: int
    last_step: int  # with everything that it called
    name: str = ""
    level_known: bool = True
    size_stated: bool = True
    may_be_generated: bool = False  # a dispatch finished between the capture of its packets and this visit

    @property
    def address(self) -> int:
        return address_of(self.location)


class Segment(Struct, frozen=True):
    """Consecutive steps in one visit, with the buffer's dwords as they were then."""

    first_step: int
    visit: Visit
    dwords: Sequence[int]  # UNKNOWN_DWORD where unknown
    shift_bytes: int = 0  # from where their offsets point to their addresses, once packets are inserted


class Change(Enum):
    """What a what-if did to a packet."""

    CHANGED = "edited"
    DISABLED = "disabled"
    INSERTED = "inserted"


class Edited(Struct, frozen=True):
    """Marks a step whose packet is not as it was captured."""

    change: Change
    captured: tuple[int, ...]  # its dwords without the edit. An inserted packet has none


class Steps:
    """Index the arrays for one step. The numpy columns are for a finished run only."""

    def __init__(self) -> None:
        self.headers = array("I")
        self.offsets_dwords = array("I")  # in the segment's dwords
        self.decision_indices = array("I")
        self.visits: list[Visit] = []
        self.segments: list[Segment] = []
        self.segment_starts: list[int] = []
        self.filler_dwords: dict[int, int] = {}
        self.edited: dict[int, Edited] = {}
        self.widened_counts: dict[int, int] = {}  # of each range that holds inserted packets, with them
        self.inserted: list[int] = []  # the steps among those that are not in the capture

    def __len__(self) -> int:
        return len(self.headers)

    def segment(self, step: int) -> Segment:
        return self.segments[bisect_right(self.segment_starts, step) - 1]

    def visit(self, step: int) -> Visit:
        return self.segment(step).visit

    def stack(self, step: int) -> list[Visit]:
        """The visits that are open at a step, the ring first."""
        visits = [self.visit(step)]
        while visits[0].parent:
            visits.insert(0, visits[0].parent)
        return visits

    def filler(self, step: int) -> Filler | None:
        header = self.headers[step]
        return Filler(header) if header >> 30 == 1 else None

    def is_inserted(self, step: int) -> bool:
        return step in self.edited and self.edited[step].change is Change.INSERTED

    def location(self, step: int) -> int:
        segment = self.segment(step)
        return segment.visit.location + segment.shift_bytes + 4 * self.offsets_dwords[step]

    def address(self, step: int) -> int:
        """The address by which the Capture names this packet, which may be an unplaced one."""
        return address_of(self.location(step))

    def gpu_address(self, step: int) -> int | None:
        address = self.address(step)
        return address if is_placed(address) else None

    def size_dwords(self, step: int) -> int:
        header = self.headers[step]
        return self.filler_dwords.get(step, 0) if header >> 30 == 1 else size_dwords(header)

    def captured_dwords_between(self, step: int, later: int) -> int:
        """What a COND_EXEC would count from the end of one packet to the start of another in its buffer."""
        inserted = self.inserted[bisect_right(self.inserted, step) : bisect_left(self.inserted, later)]
        added = sum(self.size_dwords(each) for each in inserted if self.visit(each) is self.visit(step))
        return self.offsets_dwords[later] - self.offsets_dwords[step] - self.size_dwords(step) - added

    def dwords(self, step: int) -> list[int | None]:
        """The packet as it was fetched. A truncated one is short."""
        start = self.offsets_dwords[step]
        fetched = self.segment(step).dwords[start : start + self.size_dwords(step)]
        return [None if dword == UNKNOWN_DWORD else dword for dword in fetched]

    def find(self, submit: int, address: int) -> NDArray[np.intp]:
        """Each step at which the packet at this address ran in this submit."""
        steps = self.all_at(submit, address)
        # An implied call has the same made-up address as the first packet of a paste.
        packets = steps[self.header_column[steps] != Filler.IMPLIED_CALL]
        return packets if len(packets) else steps

    def all_at(self, submit: int, address: int) -> NDArray[np.intp]:
        """Each step of this submit that has this address, whether or not it is a packet."""
        own = np.flatnonzero(self._segment_submits == submit)
        if not len(own):
            return own
        first, after = self.segment_starts[own[0]], own[-1] + 1
        end = self.segment_starts[after] if after < len(self.segments) else len(self)
        steps = first + np.flatnonzero(self.address_column[first:end] == np.int64(address))
        return np.compress(self.submit_column[steps] == submit, steps)

    @cached_property
    def header_column(self) -> NDArray[np.uint32]:
        return np.frombuffer(self.headers, np.uint32)

    @cached_property
    def is_packet_column(self) -> NDArray[np.bool_]:
        return np.asarray(self.header_column >> 30 != 1)

    @cached_property
    def opcode_column(self) -> NDArray[np.int16]:
        """-1 where the step is not a type-3 packet."""
        opcodes = (self.header_column >> 8 & 0xFF).astype(np.int16)
        opcodes[self.header_column >> 30 != 3] = -1
        return opcodes

    @cached_property
    def level_column(self) -> NDArray[np.uint8]:
        return self._per_step(np.array([segment.visit.level for segment in self.segments], np.uint8))

    @cached_property
    def submit_column(self) -> NDArray[np.int32]:
        return self._per_step(self._segment_submits)

    @cached_property
    def _segment_submits(self) -> NDArray[np.int32]:
        return np.array([segment.visit.submit for segment in self.segments], np.int32)

    @cached_property
    def address_column(self) -> NDArray[np.int64]:
        bases = np.array([each.visit.address + each.shift_bytes for each in self.segments], np.int64)
        return self._per_step(bases) + 4 * np.frombuffer(self.offsets_dwords, np.uint32).astype(np.int64)

    def _per_step(self, per_segment: NDArray[Number]) -> NDArray[Number]:
        return np.repeat(per_segment, np.diff([*self.segment_starts, len(self)]))
