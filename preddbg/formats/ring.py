"""Lay out a kernel ring as one submit per job, each with the IBs that it calls."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import dropwhile

from preddbg.capture.clues import Clue, ClueKind
from preddbg.capture.memory import Region
from preddbg.capture.model import Buffer, Level, PacketAddress, Queue, Ring, Submit
from preddbg.formats.builder import CaptureBuilder
from preddbg.formats.ring_jobs import Span, Timeout, calls_of, jobs, with_overdue_fence, with_timeout
from preddbg.formats.walk import IbCall, calls, dwords_of, is_type3, packets
from preddbg.formats.words import Words
from preddbg.plain_text import counted
from preddbg.pm4.header import TYPE2_FILLER, is_padding, size_dwords

_MAX_RING_DWORDS = 1 << 20
USUAL_RING_DWORDS = 2048
_CLEARED_DWORDS = 8  # fewer zeros may be the body of a packet whose count is too low


class IbPool:
    """The IBs of a dump, handed to the packets that call them."""

    def __init__(self, ibs: Iterable[Words] = ()) -> None:
        self._left = dict.fromkeys(ibs)
        self._by_address: defaultdict[tuple[int | None, int | None], deque[Words]] = defaultdict(deque)
        for ib in self._left:
            self._by_address[ib.vmid, ib.address].append(ib)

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


def place_excerpt(builder: CaptureBuilder, words: Words, start: int) -> Region:
    """Lay out the part of a ring that begins at this dword, where nothing states the ring's size."""
    size = max(USUAL_RING_DWORDS, 1 << max(start, len(words) - 1).bit_length())
    builder.guessed.append(f"The ring's size is not stated. It is taken to be {size:,} dwords.")
    once = builder.new_words()
    builder.grow(once, size)
    for index, (value, line) in enumerate(zip(words.values, words.lines, strict=True), start):
        once.put(index % size, value, line)
    return place_ring(builder, once.region(0), None, None)


def add_pending(
    builder: CaptureBuilder,
    once: Region,
    *,
    rptr: int,
    wptr: int,
    queue: Queue | None,
    ibs: IbPool,
    timeout: Timeout | None = None,
) -> None:
    """Add the jobs from the read pointer to the write pointer, or the history of an idle ring."""
    size = once.size_dwords
    ring = place_ring(builder, once, rptr, wptr)
    words = dwords_of(ring.data)
    # In time order, the ring runs from the write pointer once around.
    end = wptr + size
    read = end - (wptr - rptr) % size
    history = with_overdue_fence(words, jobs(words, Span(wptr, end), read), builder.overdue_fences)
    if timeout and history:
        history = with_timeout(words, history, timeout, read=read)
    # The CP reads ahead, so the job that hung may lie before the read pointer.
    shown = list(dropwhile(lambda job: job.end <= read and not job.clues, history)) or history
    if len(shown) > 1 and shown[0].end <= read and all(map(is_padding, words[shown[0].start : shown[0].end])):
        shown = shown[1:]
    if rptr == wptr:
        builder.read.append(
            f"The ring is idle at dword {rptr:#x}, so work that it has already read is shown."
        )
    else:
        pending = counted((wptr - rptr) % size, "dword")
        builder.read.append(f"The ring has {pending} pending, from dword {rptr:#x} to {wptr:#x}.")
    add_jobs(builder, ring, shown, ibs, queue, read=read if rptr != wptr else None)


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
    # A run that lies wholly in the ring's second copy is placed in its first.
    lap_dwords = ring.size_dwords // 2
    base = ring.address - 4 * lap_dwords if spans and spans[0].start >= lap_dwords else ring.address
    has_owner = any(job.has(ClueKind.LISTED_IBS) for job in spans)
    for number, job in enumerate(spans):
        builder.count_piece()
        index = len(builder.submits)
        if read is not None and job.start <= read < job.end:
            reached = (at for at in packets(words, job.start, job.end) if at + size_dwords(words[at]) > read)
            builder.stopped_at = PacketAddress(index, base + 4 * next(reached, job.start))
        builder.clues += (Clue(kind, index, address) for kind, address in job.clues)
        own_calls = calls_of(words, job) if job.has(ClueKind.LISTED_IBS) or not has_owner else ()
        called = [_place_called(builder, ib) for ib in ibs.take(own_calls)]
        buffer = Buffer(base + 4 * job.start, job.end - job.start, Level.RING, size_stated=size_stated)
        submit = Submit((buffer,), tuple(called), queue or Queue.GFX, queue_known=queue is not None)
        if number == 0:
            submit = replace(submit, memory=(ring, *called))
        builder.submits.append(replace(submit, fragment=number == 0 or not in_time_order))


def _place_called(builder: CaptureBuilder, ib: Words) -> Region:
    """A ring's IBs are read after they were sent, and by then their memory may hold something else."""
    start = _overwritten_from(ib)
    if start is not None and ib.address is not None:
        ib.forget_from(start)
        builder.overwritten.append(PacketAddress(len(builder.submits), ib.address + 4 * start))
        extent = f" from dword {start:,} on" if start else ""
        builder.missing.append(
            f"The IB at {ib.address:#x} was cleared or reused{extent} before it was dumped, "
            "so it is not what ran."
        )
    return builder.place(ib)


def _overwritten_from(ib: Words) -> int | None:
    """Where an IB stops holding packets: at once, or where zeros stand in place of a header."""
    index = 0
    while index < len(ib) and ib.lines[index]:
        header = ib.values[index]
        if not (is_type3(header) or header == TYPE2_FILLER):
            return index if not index or not any(ib.values[index : index + _CLEARED_DWORDS]) else None
        index += size_dwords(header)
    return None


def add_uncalled(
    builder: CaptureBuilder,
    ibs: IbPool,
    queue: Queue | None,
    cut: frozenset[Words] = frozenset(),
    *,
    were_sent: bool = False,
) -> None:
    """Add each IB that no packet in the dump calls as a fragment of its own.

    The `cut` may end anywhere. If they `were_sent` to a ring, they began as packets.
    """
    for ib in ibs.uncalled():
        region = _place_called(builder, ib) if were_sent else builder.place(ib)
        called = [builder.place(each) for each in ibs.take(calls(ib.values), ib.vmid or 0)]
        buffer = Buffer(
            region.address, len(ib), vmid=ib.vmid or 0, level_known=False, size_stated=ib not in cut
        )
        builder.submits.append(
            Submit((buffer,), (region, *called), queue or Queue.GFX, queue is not None, fragment=True)
        )
