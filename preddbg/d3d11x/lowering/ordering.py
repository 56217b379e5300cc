"""Find the reads that nothing orders against a write by another queue, or by the CPU.

The emulator runs submits in the order in which they are listed, and follows the barriers within a queue.
What may happen in another order is worked out here, with a vector clock for each queue and for the CPU.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TypeAlias

from preddbg.capture.source import WorkKind
from preddbg.d3d11x.lowering.buffers import dump_bytes, slot_bytes
from preddbg.d3d11x.lowering.steps import Conflict, Step, Timeline
from preddbg.d3d11x.operations import (
    BufferPredicate,
    Context,
    Operation,
    QueryPredicate,
    Release,
    Resource,
    Shade,
    Transfer,
    Wait,
    Words,
    WriteQuery,
)
from preddbg.progress import Progress, tracked

_WHOLE_BYTES = 1 << 40
_CPU = "the CPU"
_Agent: TypeAlias = Context | str | None  # a compute context, _CPU, or None for the graphics queue
_Clock: TypeAlias = dict[_Agent, int]  # the time of each agent's last step that is known to have finished


class _Kind(Enum):
    """All that a predicate can tell about a word."""

    ZERO = auto()
    NONZERO = auto()
    UNKNOWN = auto()


@dataclass(frozen=True, slots=True)
class _Event:
    """One run of a step. Times count the runs in the order in which they are listed."""

    step: Step
    submit: int
    agent: _Agent
    time: int
    clock: _Clock

    def follows(self, other: "_Event") -> bool:
        if other.agent in (self.agent, _CPU):
            return other.time < self.time
        return other.time <= self.clock.get(other.agent, -1)


@dataclass(frozen=True, slots=True)
class _Range:
    resource: Resource
    offset_bytes: int
    size_bytes: int


@dataclass(frozen=True, slots=True)
class _Write:
    event: _Event
    value: int | None
    is_stated: bool = True  # False for work that only may write here

    @property
    def kind(self) -> _Kind:
        if self.value is None:
            return _Kind.UNKNOWN
        return _Kind.NONZERO if self.value else _Kind.ZERO


@dataclass(slots=True)
class _History:
    """The reads and writes of one range. Each read hears of one write of each kind, which is enough."""

    writes: dict[tuple[_Agent, _Kind], list[_Write]] = field(default_factory=lambda: defaultdict(list))
    reads: dict[_Agent, list[tuple[_Event, _Range]]] = field(default_factory=lambda: defaultdict(list))
    told: dict[tuple[_Agent, _Agent, _Kind], int] = field(default_factory=dict)  # reads that have heard
    # Writes that may land after a later one, and each agent's last write that surely replaces the range.
    overtaken: dict[tuple[_Agent, _Kind], _Write] = field(default_factory=dict)
    replaced: dict[_Agent, _Event] = field(default_factory=dict)

    def unordered_with(self, event: _Event) -> Iterator[list[_Write]]:
        """The first and the last earlier write of each agent and kind that may be unfinished."""
        for writes in self.writes.values():
            if not event.follows(writes[-1].event):
                first = bisect_left(writes, True, key=lambda write: not event.follows(write.event))
                yield [writes[first], writes[-1]]

    def read(self, event: _Event, place: _Range) -> None:
        for first, _ in self.unordered_with(event):
            _conflict(event, place, first, is_late=True)
        for write in self.overtaken.values():
            if not any(each.follows(write.event) and event.follows(each) for each in self.replaced.values()):
                _conflict(event, place, write, is_late=False)
        self.reads[event.agent].append((event, place))

    def write(self, write: _Write) -> None:
        event = write.event
        for agent, reads in self.reads.items():
            key = agent, event.agent, write.kind
            first = bisect_left(reads, True, key=lambda read: not event.follows(read[0]))
            for reader, place in reads[max(first, self.told.get(key, 0)) :]:
                _conflict(reader, place, write, is_late=False)
            self.told[key] = len(reads)
        self.writes[event.agent, write.kind].append(write)


def _conflict(reader: _Event, place: _Range, write: _Write, *, is_late: bool) -> None:
    reader.step.conflicts.append(
        Conflict(
            submit=reader.submit,
            resource=place.resource,
            offset_bytes=place.offset_bytes,
            size_bytes=place.size_bytes,
            writer=write.event.step,
            value=write.value,
            is_stated=write.is_stated,
            writer_submit=write.event.submit if is_late else None,
        )
    )


def find_conflicts(timeline: Timeline, db_count: int, progress: Progress) -> None:
    """Give each read its `conflicts`, and each release its `after_gpu`."""
    operations = [step.operation for _, _, step in timeline.executed()]
    has_rivals = any(batch.queue for batch in timeline.batches) or any(map(_is_by_cpu, operations))
    if not has_rivals and not any(isinstance(each, Release) for each in operations):
        return
    memory = _Watched(operations, db_count) if has_rivals else None
    last_reads: dict[Resource, dict[_Agent, int]] = defaultdict(dict)
    for event in tracked(list(_events(timeline)), progress):
        match operation := event.step.operation:
            case BufferPredicate(Resource() as buffer):
                last_reads[buffer][event.agent] = event.time
            case Release(resource):
                reads = last_reads[resource].items()
                event.step.after_gpu = all(time <= event.clock.get(agent, -1) for agent, time in reads)
        if memory:
            memory.access(event, operation)


def _events(timeline: Timeline) -> Iterator[_Event]:
    """Go through the steps as they are listed. A clock is never changed, so events can share one."""
    clocks: dict[_Agent, _Clock] = {each.queue: {} for each in timeline.batches}
    clocks[_CPU] = {}
    fences: dict[Step, _Clock] = {}
    for time, (submit, queue, step) in enumerate(timeline.executed()):
        operation = step.operation
        if isinstance(operation, Wait) and step.awaited:
            # What the CPU has seen finish comes before all that it goes on to issue.
            for agent in clocks if operation.by_cpu else [queue]:
                clocks[agent] = _merged(clocks[agent], fences[step.awaited])
        if step.is_fenced:
            fences[step] = clocks[queue] | {queue: time}
        if _is_by_cpu(operation):
            yield _Event(step, submit, _CPU, time=time, clock=clocks[_CPU])
        else:
            clock = clocks[_CPU if isinstance(operation, Release) else queue]
            yield _Event(step, submit, queue, time=time, clock=clock)


def _is_by_cpu(operation: Operation) -> bool:
    return isinstance(operation, Transfer) and operation.is_unordered


def _merged(first: _Clock, second: _Clock) -> _Clock:
    return first | {agent: max(time, first.get(agent, -1)) for agent, time in second.items()}


class _Watched:
    """The ranges that predicates read, directly or through copies, each with its history."""

    def __init__(self, operations: list[Operation], db_count: int) -> None:
        self._db_count = db_count
        self._feeding = _feeding_predicates(operations)
        self._histories = {place: _History() for place in map(self._read_by, operations) if place}
        self._unstated = {WorkKind.DRAW: _History(), WorkKind.DISPATCH: _History()}
        self._places: dict[Resource, list[_Range]] = defaultdict(list)
        self._widest_bytes: dict[Resource, int] = defaultdict(int)
        for place in sorted(self._histories, key=lambda place: place.offset_bytes):
            self._places[place.resource].append(place)
            self._widest_bytes[place.resource] = max(self._widest_bytes[place.resource], place.size_bytes)

    def access(self, event: _Event, operation: Operation) -> None:
        if place := self._read_by(operation):
            self._histories[place].read(event, place)
            # Work with no stated writes is taken to leave query slots alone.
            for history in () if isinstance(operation, QueryPredicate) else self._reaching(place.resource):
                history.read(event, place)
        if isinstance(operation, Shade) and operation.stores is None:
            self._unstated[operation.kind].write(_Write(event, None, is_stated=False))
        for written, words in self._written_by(operation):
            for place in self._overlapping(written):
                self._write(event, place, written, words)

    def _write(self, event: _Event, place: _Range, written: _Range, words: Words) -> None:
        history = self._histories[place]
        for each in (history, *self._reaching(place.resource)):
            for _, last in each.unordered_with(event):
                history.overtaken[last.event.agent, last.kind] = last
        start_bytes = place.offset_bytes - written.offset_bytes
        is_covered = start_bytes >= 0 and start_bytes + place.size_bytes <= written.size_bytes
        is_guess = isinstance(event.step.operation, Transfer) and event.step.operation.is_guess
        if is_covered and not event.step.predicated and not is_guess:
            history.replaced[event.agent] = event
        is_word = is_covered and place.size_bytes == 4
        history.write(
            _Write(event, words[start_bytes // 4 % len(words)] if is_word else None, is_stated=not is_guess)
        )

    def _reaching(self, resource: Resource) -> list[_History]:
        reach = {WorkKind.DRAW: resource.draws_write, WorkKind.DISPATCH: resource.dispatches_write}
        return [history for kind, history in self._unstated.items() if reach[kind]]

    def _overlapping(self, written: _Range) -> Iterator[_Range]:
        places = self._places[written.resource]
        lowest = written.offset_bytes - self._widest_bytes[written.resource]
        first = bisect_right(places, lowest, key=lambda place: place.offset_bytes)
        end = bisect_left(places, written.offset_bytes + written.size_bytes, key=lambda at: at.offset_bytes)
        return (at for at in places[first:end] if at.offset_bytes + at.size_bytes > written.offset_bytes)

    def _read_by(self, operation: Operation) -> _Range | None:
        match operation:
            case BufferPredicate(Resource() as buffer, offset_bytes):
                return _Range(buffer, offset_bytes, 4)
            case QueryPredicate(buffer, offset_bytes, query):
                return _Range(buffer, offset_bytes, slot_bytes(query, self._db_count))
            case Transfer(source=Resource() as source) if operation.target in self._feeding:
                return _Range(source, operation.source_offset_bytes, operation.size_bytes or _WHOLE_BYTES)
        return None

    def _written_by(self, operation: Operation) -> Iterator[tuple[_Range, Words]]:
        """Each range that an operation writes, with words that repeat to fill it."""
        if isinstance(operation, WriteQuery):
            size_bytes = dump_bytes(operation.query, self._db_count)
            yield _Range(operation.buffer, operation.offset_bytes, size_bytes), (None,)
        if isinstance(operation, Transfer):
            target, start, words = operation.target, operation.offset_bytes, operation.words
            size_bytes = _WHOLE_BYTES if operation.size_bytes is None else operation.size_bytes
            known_bytes = min(4 * len(words), size_bytes)
            if known_bytes:
                yield _Range(target, start, known_bytes), words
            if known_bytes < size_bytes:
                yield _Range(target, start + known_bytes, size_bytes - known_bytes), (operation.fill,)
        if isinstance(operation, (Shade, Transfer)):
            for store in operation.stores or ():
                yield _Range(store.resource, store.offset_bytes, 4 * len(store.words)), store.words


def _feeding_predicates(operations: list[Operation]) -> set[Resource]:
    """The resources whose contents can reach a predicate."""
    sources: dict[Resource, set[Resource]] = defaultdict(set)
    waiting = []
    for operation in operations:
        match operation:
            case BufferPredicate(Resource() as buffer) | QueryPredicate(buffer):
                waiting.append(buffer)
            case Transfer(source=Resource() as source):
                sources[operation.target].add(source)
    found: set[Resource] = set()
    while waiting:
        found.add(resource := waiting.pop())
        waiting += sources.pop(resource, ())
    return found
