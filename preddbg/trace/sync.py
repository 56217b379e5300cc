"""The waits and flushes that ran, and whether they order a write before a read."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from enum import Enum

from msgspec import Struct

from preddbg.pm4.chips import Generation
from preddbg.trace.journal import Write, Writer
from preddbg.trace.locations import address_of


class Need(Enum):
    """A step that has to lie between a write and its read, in the order of this list."""

    DISPATCH_WAIT = "a wait for the dispatch (CS_PARTIAL_FLUSH)"
    DRAW_WAIT = "a wait for the draw (PS_PARTIAL_FLUSH)"
    FENCE_WAIT = "a wait for the end-of-pipe write (WAIT_REG_MEM)"
    DMA_WAIT = "a wait for the DMA (cp_sync)"
    WRITE_CONFIRM = "wr_confirm on the write"
    WRITE_BACK = "an L2 write-back (SURFACE_SYNC with TC)"
    PFP_SYNC = "PFP_SYNC_ME"


_WAIT_FOR = {
    Writer.DISPATCH: Need.DISPATCH_WAIT,
    Writer.CS_DONE: Need.FENCE_WAIT,
    Writer.DRAW: Need.DRAW_WAIT,
    Writer.PS_DONE: Need.FENCE_WAIT,
    Writer.END_OF_PIPE: Need.FENCE_WAIT,
    Writer.COUNTERS: Need.FENCE_WAIT,
    Writer.DMA: Need.DMA_WAIT,
    Writer.ME_UNCONFIRMED: Need.WRITE_CONFIRM,
}
_NEED_NOTHING, _ME = (Writer.CPU, Writer.PFP), Writer.ME
SLOW_WRITERS = tuple(_WAIT_FOR)


class Reader(Struct, frozen=True, gc=False):
    """How a word is read."""

    on_pfp: bool = False
    through_l2: bool = False
    is_dma: bool = False  # so it queues behind earlier DMAs
    can_race: bool = True
    doubts_dispatches: bool = True
    doubts_gaps: bool = True


class Hazard(Struct, frozen=True):
    """A read that is not ordered after a write."""

    write: Write
    read_step: int
    missing: tuple[Need, ...]


class WriteBack(Struct, frozen=True, gc=False):
    step: int  # when ME knows it to be done
    issued_step: int
    start: int = 0
    end: int = 1 << 48


class Waits:
    """The steps at which ME learns that everything of one kind on a queue, up to some step, has finished."""

    def __init__(self, queue_changes: Sequence[int]) -> None:
        self._queue_changes = queue_changes
        self._steps: tuple[list[int], list[int]] = [], []  # by queue: see `Sync.queue_changes`
        self._up_to: tuple[list[int], list[int]] = [], []

    def add(self, step: int, up_to_step: int) -> None:
        queue = bisect_right(self._queue_changes, up_to_step) & 1
        if not self._up_to[queue] or up_to_step > self._up_to[queue][-1]:
            self._steps[queue].append(step)
            self._up_to[queue].append(up_to_step)

    def first_for(self, step: int) -> int | None:
        queue = bisect_right(self._queue_changes, step) & 1
        index = bisect_left(self._up_to[queue], step)
        return self._steps[queue][index] if index < len(self._steps[queue]) else None


def any_between(steps: Sequence[int], first: int, end: int) -> bool:
    """Whether a sorted list holds a step with `first <= step < end`."""
    if not steps or steps[-1] < first:
        return False
    return steps[-1] < end or steps[bisect_left(steps, first)] < end


class Sync:
    def __init__(self, generation: Generation) -> None:
        self._cp_bypasses_l2 = generation < Generation.GFX9
        self.queue_changes: list[int] = []  # the steps at which a compute queue takes over, or hands back
        self.waits = {writer: Waits(self.queue_changes) for writer in SLOW_WRITERS}
        self.write_backs: list[WriteBack] = []
        # How many write-backs are known to miss a write, so that each read need not try them again.
        self._searched: dict[tuple[int, int, int], int] = {}
        self.pfp_syncs = array("I")
        # Steps after which everything has landed: a submit's last, or a gap, which may hold any barrier.
        self.settled: list[int] = []

    def missing(
        self, writer: Writer, location: int, write_step: int, read_step: int, reader: Reader
    ) -> tuple[Need, ...]:
        """What else would have to lie between a write and a read of it."""
        if writer in _NEED_NOTHING or any_between(self.settled, write_step, read_step):
            return ()
        needs: tuple[Need, ...] = ()
        ready = write_step
        if writer is not _ME and not _is_in_order(writer, reader):
            finished = self.waits[writer].first_for(write_step)
            if finished is None or finished >= read_step:
                needs = (_WAIT_FOR[writer],)
            else:
                ready = finished
            if writer in (Writer.DISPATCH, Writer.DRAW) and self._cp_bypasses_l2 and not reader.through_l2:
                flushed = self.written_back(location, write_step, ready, read_step)
                if flushed is None:
                    needs += (Need.WRITE_BACK,)
                else:
                    ready = flushed
        if reader.on_pfp and not any_between(self.pfp_syncs, ready, read_step):
            needs += (Need.PFP_SYNC,)
        return needs

    def written_back(self, location: int, write_step: int, first_step: int, end_step: int) -> int | None:
        """The first step in a range by which L2 has given up a finished write."""
        address = address_of(location)
        first = bisect_right(self.write_backs, first_step - 1, key=lambda flush: flush.step)
        search, found = (address, write_step, first), None
        index = self._searched.get(search, first)
        while index < len(self.write_backs) and (flush := self.write_backs[index]).step < end_step:
            if flush.issued_step > write_step and flush.start <= address < flush.end:
                found = flush.step
                break
            index += 1
        if index > first:
            self._searched[search] = index
        return found


def _is_in_order(writer: Writer, reader: Reader) -> bool:
    """Whether the read queues behind the write in one engine."""
    if writer is Writer.DMA:
        return reader.is_dma
    return writer is Writer.ME_UNCONFIRMED and not reader.on_pfp
