"""Lay out a kernel ring as one submit per job, each with the IBs that it calls."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from preddbg.capture.memory import Region
from preddbg.capture.model import Buffer, Level, PacketAddress, Queue, Ring, Submit
from preddbg.formats.builder import CaptureBuilder
from preddbg.formats.walk import IbCall, call_at, calls, dwords_of, first_packet, packets
from preddbg.formats.words import Words
from preddbg.plain_text import counted
from preddbg.pm4.header import is_padding, opcode_of, size_dwords
from preddbg.pm4.opcodes import Op

_MAX_RING_DWORDS = 1 << 20
_JOB_ALIGNMENT = 256  # dwords
FENCES = (Op.EVENT_WRITE_EOP, Op.RELEASE_MEM)


class IbPool:
    """The IBs of a dump, handed to the packets that call them."""

    def __init__(self, ibs: Iterable[Words] = ()) -> None:
        self._left = dict.fromkeys(ibs)
        self._by_address: defaultdict[tuple[int | None, int | None], deque[Words]] = defaultdict(deque)
        for ib in self._left:
            self._by_address[ib.vmid, ib.address].append(ib)

    def holds(self, call: IbCall) -> bool:
        return bool(self._queue(call.address, call.vmid))

    def take(self, first_calls: Iterable[IbCall], vmid: int | None = None) -> Iterator[Words]:
        """Give the IBs that these calls reach. A deeper call inherits the VMID of the first."""
        pending = deque((call.address, call.vmid if vmid is None else vmid) for call in first_calls)
        while pending:
            address, space = pending.popleft()
            if queue := self._queue(address, space):
                ib = queue.popleft()
                del self._left[ib]
                pending.extend((call.address, space) for call in calls(ib.values))
                yield ib

    def uncalled(self) -> Iterator[Words]:
        """Give the IBs that nothing has taken. The caller may take more between two of them."""
        for ib in list(self._left):
            if ib in self._left:
                del self._left[ib]
                self._by_address[ib.vmid, ib.address].remove(ib)
                yield ib

    def _queue(self, address: int, vmid: int) -> deque[Words] | None:
        return self._by_address.get((vmid, address)) or self._by_address.get((None, address))


@dataclass(frozen=True, slots=True)
class Span:
    """Dword indices into a ring's region."""

    start: int
    end: int


def is_ring_size(size: int) -> bool:
    return 256 <= size <= _MAX_RING_DWORDS and size.bit_count() == 1


def ring_queue(name: str) -> Queue | None:
    """Tell the queue from a ring's name, and None if it does not run PM4."""
    if name.startswith("gfx"):
        return Queue.GFX
    return Queue.COMPUTE if name.startswith(("comp", "kiq", "mes_kiq")) else None


def place_ring(builder: CaptureBuilder, once: Region, rptr: int | None, wptr: int | None) -> Region:
    """Lay a ring out twice in a row. The first ring of a frame is the one that is drawn."""
    size = once.size_dwords
    unknown = [*once.unknown, *((start + size, end + size) for start, end in once.unknown)]
    ring = Region(builder.unplaced(2 * size), once.data * 2, unknown=tuple(unknown), lines=once.lines * 2)
    builder.ring = builder.ring or Ring(ring.address, size, rptr, wptr)
    return ring


def add_pending(
    builder: CaptureBuilder, once: Region, rptr: int, wptr: int, queue: Queue | None, ibs: IbPool
) -> None:
    """Add the jobs from the read pointer to the write pointer, or the history of an idle ring."""
    size = once.size_dwords
    ring = place_ring(builder, once, rptr, wptr)
    words = dwords_of(ring.data)
    # In time order, the ring runs from the write pointer once around.
    end = wptr + size
    read = end - (wptr - rptr) % size
    history = jobs(words, Span(wptr, end), read)
    first = next((number for number, job in enumerate(history) if job.end > read), len(history))
    # The CP reads ahead, so the job that hung may lie before the read pointer.
    hung = [
        number for number, job in enumerate(history[: first + 1]) if any(map(ibs.holds, _calls(words, job)))
    ]
    shown = history[hung[-1] if hung else first :] or history
    if len(shown) > 1 and shown[0].end <= read and all(map(is_padding, words[shown[0].start : shown[0].end])):
        shown = shown[1:]
    if rptr == wptr:
        builder.read.append(
            f"The ring is idle at dword {rptr:#x}, so work that it has already read is shown."
        )
    else:
        pending = counted((wptr - rptr) % size, "dword")
        builder.read.append(f"The ring has {pending} pending, from dword {rptr:#x} to {wptr:#x}.")
    if shown and shown[0].start >= size:
        shown, read = [Span(job.start - size, job.end - size) for job in shown], read - size
    add_jobs(builder, ring, shown, ibs, queue, read=read if rptr != wptr else None)


def jobs(words: Sequence[int], span: Span, read: int | None = None) -> list[Span]:
    """Split at the end of the padding that follows each fence. The oldest job may have lost its start."""
    printed = next((index for index in range(span.start, span.end) if words[index]), span.end)
    start = first_packet(words, printed, span.end)
    if start is None:
        return []
    starts = [start]
    finished, padded = True, False
    for index in packets(words, start, span.end):
        opcode = opcode_of(words[index])
        if is_padding(words[index]) or opcode == Op.NOP:
            padded = True
            continue
        if (padded and finished) or (index == read != start and (padded or read % _JOB_ALIGNMENT == 0)):
            starts.append(index)
        if index == starts[-1] or opcode == Op.INDIRECT_BUFFER:
            finished = False
        finished, padded = finished or opcode in FENCES, False
    return [Span(*pair) for pair in pairwise([*starts, span.end])]


def add_jobs(
    builder: CaptureBuilder,
    ring: Region,
    spans: Sequence[Span],
    ibs: IbPool,
    queue: Queue | None,
    *,
    read: int | None = None,
    in_time_order: bool = True,
    size_stated: bool = True,
) -> None:
    """Add a submit for each job. `read` is the index that the CP has read up to."""
    words = dwords_of(ring.data)
    for number, job in enumerate(spans):
        builder.count_piece()
        if read is not None and job.start <= read < job.end:
            reached = (at for at in packets(words, job.start, job.end) if at + size_dwords(words[at]) > read)
            builder.stopped_at = PacketAddress(
                len(builder.submits), ring.address + 4 * next(reached, job.start)
            )
        called = [builder.place(ib) for ib in ibs.take(_calls(words, job))]
        buffer = Buffer(
            ring.address + 4 * job.start, job.end - job.start, Level.RING, size_stated=size_stated
        )
        submit = Submit((buffer,), tuple(called), queue or Queue.GFX, queue_known=queue is not None)
        if number == 0:
            submit = replace(submit, memory=(ring, *called))
        builder.submits.append(replace(submit, fragment=number == 0 or not in_time_order))


def add_uncalled(
    builder: CaptureBuilder, ibs: IbPool, queue: Queue | None, cut: frozenset[Words] = frozenset()
) -> None:
    """Add each IB that no packet in the dump calls as a fragment of its own. The `cut` may end anywhere."""
    for ib in ibs.uncalled():
        region = builder.place(ib)
        called = [builder.place(each) for each in ibs.take(calls(ib.values), ib.vmid or 0)]
        buffer = Buffer(
            region.address, len(ib), vmid=ib.vmid or 0, level_known=False, size_stated=ib not in cut
        )
        builder.submits.append(
            Submit((buffer,), (region, *called), queue or Queue.GFX, queue is not None, fragment=True)
        )


def _calls(words: Sequence[int], job: Span) -> Iterator[IbCall]:
    return filter(None, (call_at(words, index) for index in packets(words, job.start, job.end)))
