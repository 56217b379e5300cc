"""Split a kernel ring into jobs, put them in order, and find those that a hang's evidence names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from preddbg.capture.clues import ClueKind
from preddbg.formats.kernel_log import FENCE_MASK
from preddbg.formats.walk import IbCall, call_at, first_packet, packets
from preddbg.pm4.chips import Generation
from preddbg.pm4.forms import form_of
from preddbg.pm4.header import is_padding, opcode_of, size_dwords
from preddbg.pm4.opcodes import FENCE_OPS, Op

_JOB_ALIGNMENT = 256  # dwords


@dataclass(frozen=True, slots=True)
class Span:
    """Dword indices into a ring's region, and what the dump says of the job that lies there."""

    start: int
    end: int
    clues: tuple[tuple[ClueKind, int | None], ...] = ()  # each with its address in an IB, if it has one

    def with_clue(self, kind: ClueKind, address: int | None = None) -> "Span":
        return replace(self, clues=(*self.clues, (kind, address)))

    def has(self, kind: ClueKind) -> bool:
        return any(each is kind for each, _ in self.clues)


@dataclass(frozen=True, slots=True)
class Fetch:
    """An IB that the CP was fetching, as its CP_IB1 registers give it."""

    address: int
    size_dwords: int
    left_dwords: int


@dataclass(frozen=True, slots=True)
class Timeout:
    """What a devcoredump says of the ring that timed out."""

    ibs: frozenset[int] = frozenset()  # the addresses of the hung job's IBs
    read_pointer: int | None = None  # CP_RB_RPTR, in dwords
    fetch: Fetch | None = None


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
        finished, padded = finished or opcode in FENCE_OPS, False
    return [Span(*pair) for pair in pairwise([*starts, span.end])]


def calls_of(words: Sequence[int], job: Span) -> Iterator[IbCall]:
    return filter(None, (call_at(words, index) for index in packets(words, job.start, job.end)))


def fence_of(words: Sequence[int], job: Span) -> int | None:
    """The number that the kernel's fence writes. That is a job's last: the application's comes before it."""
    for index in reversed(list(packets(words, job.start, job.end))):
        opcode, size = opcode_of(words[index]), size_dwords(words[index])
        if opcode in FENCE_OPS and 6 <= size <= job.end - index:
            # The value lies in the same place on every generation.
            form = form_of(Op(opcode).name, Generation.GFX8, size)
            return form.value.read(words[index : index + size]) & FENCE_MASK
    return None


def in_fence_order(words: Sequence[int], ring_dwords: int) -> list[Span] | None:
    """The jobs of a whole ring from the oldest on, or None if their fences do not count up once around."""
    fenced = [(job, fence_of(words, job)) for job in jobs(words, Span(0, ring_dwords))]
    fences = [(job, fence) for job, fence in fenced if fence is not None]
    newest = [
        job
        for (job, fence), (_, following) in pairwise([*fences, *fences[:1]])
        if not 0 < (following - fence) & FENCE_MASK <= ring_dwords
    ]
    if len(newest) != 1:
        return None
    start = newest[0].end % ring_dwords
    return jobs(words, Span(start, start + ring_dwords))


def with_overdue_fence(words: Sequence[int], history: Sequence[Span], fences: Sequence[int]) -> list[Span]:
    """Mark the job whose fence the kernel's log names. Of several timeouts, take the last in this ring."""
    marked = list(history)
    numbers = {fence_of(words, job): number for number, job in enumerate(history)} if fences else {}
    found = next((numbers[fence] for fence in reversed(fences) if fence in numbers), None)
    if found is not None:
        marked[found] = marked[found].with_clue(ClueKind.FENCE_TIMEOUT)
    return marked


def with_timeout(words: Sequence[int], history: Sequence[Span], timeout: Timeout, *, read: int) -> list[Span]:
    """Mark the jobs that a devcoredump names. `read` is the kernel's read pointer, counted as they are."""
    marked = list(history)
    by_pointer = _job_at(history, read)
    marked[by_pointer] = marked[by_pointer].with_clue(ClueKind.READ_POINTER)
    fetching = by_pointer
    if timeout.read_pointer is not None:
        end, ring_dwords = history[-1].end, len(words) // 2
        fetching = _job_at(history, end - (end - timeout.read_pointer) % ring_dwords)
        marked[fetching] = marked[fetching].with_clue(ClueKind.RING_REGISTER)
    # Jobs can use the same IBs. The CP reads ahead, so look back from it first.
    nearest = [*range(fetching, -1, -1), *range(fetching + 1, len(history))]
    for number in nearest:
        if timeout.fetch and (address := _unfetched(words, history[number], timeout.fetch)):
            marked[number] = marked[number].with_clue(ClueKind.IB_REGISTERS, address)
            break
    nearest.sort(key=lambda number: not marked[number].has(ClueKind.FENCE_TIMEOUT))
    called = [timeout.ibs.intersection(call.address for call in calls_of(words, job)) for job in history]
    listed = max(nearest, key=lambda number: len(called[number]))
    if called[listed]:
        marked[listed] = marked[listed].with_clue(ClueKind.LISTED_IBS)
    else:
        marked[fetching] = marked[fetching].with_clue(ClueKind.HANG_REPORT)
    return marked


def _job_at(history: Sequence[Span], index: int) -> int:
    return next((number for number, job in enumerate(history) if job.end > index), len(history) - 1)


def _unfetched(words: Sequence[int], job: Span, fetch: Fetch) -> int | None:
    """The address at which the CP had stopped fetching, if that is in one of this job's IBs."""
    for call in calls_of(words, job):
        is_inside = 0 <= fetch.address - call.address <= 4 * call.size_dwords
        if is_inside and fetch.left_dwords <= fetch.size_dwords == call.size_dwords:
            return call.address + 4 * (call.size_dwords - fetch.left_dwords)
    return None
