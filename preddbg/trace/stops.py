"""A Stop, and the Marks that it rests on."""

from bisect import bisect_left
from dataclasses import dataclass
from enum import Enum, auto

from preddbg.capture.clues import ClueKind
from preddbg.trace.verdicts import Assumption


class Sign(Enum):
    """Evidence that is no Clue."""

    STOPPED_AT = auto()  # the capture's key of that name
    FENCE = auto()  # in memory that was dumped after the run


class Says(Enum):
    """The CP runs ahead of the work that it launches, so to reach a packet is not to finish all before it."""

    DONE = auto()
    REACHED = auto()
    NOT_DONE = auto()
    NOT_REACHED = auto()


@dataclass(frozen=True, slots=True)
class Mark:
    """One piece of evidence, placed among the steps."""

    source: ClueKind | Sign
    says: Says
    step: int  # the packet that it is about
    boundary: int  # a pass speaks for the steps before this one, and a miss for those from it on
    location: int | None = None  # of a fence
    written: int = 0  # by the fence's packet
    dumped: int = 0

    @property
    def is_pass(self) -> bool:
        return self.says in (Says.DONE, Says.REACHED)

    def contradicts(self, other: "Mark") -> bool:
        if self.is_pass == other.is_pass:
            return False
        passed, missed = (self, other) if self.is_pass else (other, self)
        is_only_ahead = passed.says is Says.REACHED and missed.says is Says.NOT_DONE
        return passed.boundary > missed.boundary and not is_only_ahead


@dataclass(frozen=True, slots=True, eq=False)
class Stop:
    """How far one queue got. Of the steps named here, only those on that queue count."""

    queue: int  # as `Turns` numbers them
    step: int  # the likeliest place: a wait that cannot end, or else the first suspect
    submit: int  # of that step
    window: range  # after the last step known to be done, and before the first known not to be
    last_done: int | None
    first_not_done: int | None  # None if the evidence sets no such limit, or the capture ends there
    unreached_from: int | None  # later than that where the CP is known to have run on
    last_submit: int  # that was started
    behind: frozenset[int]  # the submits that never started
    suspects: tuple[int, ...]  # the work in the window that may run, by index
    obstacles: tuple[int, ...]  # the waits, gaps and missing IBs in the window
    passed: Mark | None  # what starts the window
    missed: Mark | None  # what ends it
    marks: tuple[Mark, ...]  # all that is believed, the most trusted first
    overruled: tuple[Mark, ...]  # by those
    hang_step: int | None  # a packet on this queue that the model says never ends
    passed_hang_step: int | None = None  # one of which it said so too, but which the GPU got past

    @property
    def furthest(self) -> int:
        """The CP is known to have got past every step before this one."""
        return max((mark.boundary for mark in self.marks if mark.is_pass), default=0)

    @property
    def assumes(self) -> frozenset[Assumption]:
        """What it takes to say that the rest never ran."""
        source = self.missed.source if self.missed else None
        return frozenset(assumption for each, assumption in _ASSUMED if each is source)

    def suspects_work(self, index: int) -> bool:
        position = bisect_left(self.suspects, index)
        return index in self.suspects[position : position + 1]


_ASSUMED = (
    (Sign.FENCE, Assumption.DUMPED_AFTER_RUN),
    (ClueKind.IB_REGISTERS, Assumption.BUFSZ_IS_LEFT_TO_FETCH),
    (ClueKind.OVERDUE, Assumption.OVERDUE_NEVER_FINISHES),
)
