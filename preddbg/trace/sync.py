"""The waits and flushes that ran, and whether they order a write before a read."""

from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from preddbg.pm4.chips import Generation
from preddbg.trace.decisions import Write
from preddbg.trace.engines import SHADERS, Need, Reader, Writer
from preddbg.trace.locations import address_of
from preddbg.trace.turns import Turns
from preddbg.trace.verdicts import NO_ASSUMPTIONS, Assumption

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
SLOW_WRITERS = tuple(_WAIT_FOR)
_NEED_NOTHING = (Writer.CPU, Writer.PFP)
_BEHIND_ALL_WORK = (Writer.COUNTERS, Writer.END_OF_PIPE, Writer.CS_DONE, Writer.PS_DONE)
_ME = Writer.ME  # looked up once, since that is slow enough to show

# What a correct driver leaves out on purpose (RADV's radv_cmd_buffer.c), so that its lack is no race.
_EXCUSED = {
    Generation.GFX6: (Need.DMA_WAIT, Assumption.DMA_IS_IN_ORDER),
    Generation.GFX12: (Need.GL2_WRITE_BACK, Assumption.L2_IS_WRITTEN_BACK),
}


class WriteBack(Struct, frozen=True, gc=False):
    step: int  # when ME knows it to be done
    issued_step: int
    start: int = 0
    end: int = 1 << 48


class Waits:
    """The steps at which ME learns that everything of one kind on a queue, up to some step, has finished."""

    def __init__(self, turns: Turns) -> None:
        self._turns = turns
        self._by_queue: defaultdict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))

    def add(self, step: int, up_to_step: int) -> None:
        steps, up_to = self._by_queue[self._turns.queue_at(up_to_step)]
        if not up_to or up_to_step > up_to[-1]:
            steps.append(step)
            up_to.append(up_to_step)

    def first_for(self, step: int) -> int | None:
        """The first wait that covers this step."""
        steps, up_to = self._by_queue[self._turns.queue_at(step)]
        index = bisect_left(up_to, step)
        return steps[index] if index < len(steps) else None

    def reach_before(self, step: int) -> int:
        """The last step that any wait before this one covers, or -1."""
        reaches = (
            up_to[count - 1]
            for steps, up_to in self._by_queue.values()
            if (count := bisect_left(steps, step))
        )
        return max(reaches, default=-1)


def any_between(steps: Sequence[int], first: int, end: int) -> bool:
    """Whether a sorted list holds a step with `first <= step < end`."""
    if not steps or steps[-1] < first:
        return False
    return steps[-1] < end or steps[bisect_left(steps, first)] < end


def indices_in(steps: Sequence[int], within: range) -> range:
    """The indices of those steps of a sorted list that lie in a range."""
    return range(bisect_left(steps, within.start), bisect_left(steps, within.stop))


class Sync:
    """The waits, flushes and submit ends of a run, each kind as steps in order."""

    def __init__(self, generation: Generation, turns: Turns) -> None:
        self._write_back: Need | None = None
        if generation.cp_bypasses_l2:
            self._write_back = Need.GL2_WRITE_BACK if generation >= Generation.GFX10 else Need.WRITE_BACK
        self._excused = _EXCUSED.get(generation)
        self.turns = turns
        self.waits = {writer: Waits(self.turns) for writer in SLOW_WRITERS}
        self.write_backs: list[WriteBack] = []
        # How many write-backs are known to miss a write, so that each read need not try them again.
        self._searched: dict[tuple[int, int, int], int] = {}
        self.pfp_syncs = array("I")
        # Steps after which everything has landed: a submit's last, or a gap, which may hold any barrier.
        self.settled: list[int] = []
        # The last steps of submits that ended while another was held. They settle only their own queue.
        self.settled_by_queue: defaultdict[int, list[int]] = defaultdict(list)

    def is_settled(self, write_step: int, step: int) -> bool:
        """Whether a write has landed by a later step, with no need of any barrier."""
        if any_between(self.settled, write_step, step):
            return True
        if not self.settled_by_queue:
            return False
        return any_between(self.settled_by_queue.get(self.turns.queue_at(write_step), ()), write_step, step)

    def missing(
        self,
        writer: Writer,
        location: int,
        write_step: int,
        read_step: int,
        reader: Reader,
        *,
        in_l2: bool = False,
    ) -> tuple[Need, ...]:
        """What else would have to lie between a write and a read of it."""
        if (writer in _NEED_NOTHING and not in_l2) or self.is_settled(write_step, read_step):
            return ()
        needs: tuple[Need, ...] = ()
        ready = write_step  # each thing that is needed has to come after the one before
        if writer is not _ME and writer in _WAIT_FOR and not _is_in_order(writer, reader):
            finished = self.waits[writer].first_for(write_step)
            if finished is None or finished >= read_step:
                needs = (_WAIT_FOR[writer],)
            else:
                ready = finished
        if self._write_back and (in_l2 or writer in SHADERS) and not reader.through_l2:
            flushed = self.written_back(location, write_step, ready, read_step)
            if flushed is None:
                needs += (self._write_back,)
            else:
                ready = flushed
        if (
            reader.on_pfp
            and writer not in _NEED_NOTHING
            and not any_between(self.pfp_syncs, ready, read_step)
        ):
            needs += (Need.PFP_SYNC,)
        return needs

    def missing_between(self, earlier: Write, later: Write, location: int) -> tuple[Need, ...]:
        """What else would have to lie between two writes for them to land in order."""
        writers = {earlier.writer, later.writer}
        if len(writers) == 1 or writers <= SHADERS or later.writer in _BEHIND_ALL_WORK:
            return ()
        if earlier.writer is Writer.DMA and self.waits[Writer.DMA].first_for(earlier.step) == later.step:
            return ()  # the later is a DMA too, with cp_sync
        # The later write has to come after the earlier, just as a read by its engine would.
        as_reader = Reader(on_pfp=later.writer is Writer.PFP, through_l2=True)
        return self.missing(earlier.writer, location, earlier.step, later.step, as_reader)

    def excuse(self, missing: tuple[Need, ...]) -> frozenset[Assumption]:
        """The assumption under which a hazard is no race, if drivers for this chip rely on one."""
        if self._excused and missing == self._excused[:1]:
            return frozenset(self._excused[1:])
        return NO_ASSUMPTIONS

    def finished_before(self, writer: Writer, step: int) -> int:
        """The first step whose work of this kind need not have finished by this one."""
        ends = (self.settled, *self.settled_by_queue.values())
        settled = [steps[count - 1] for steps in ends if (count := bisect_left(steps, step))]
        return 1 + max([self.waits[writer].reach_before(step), *settled])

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
