"""Which packets read a range of memory, and which write it."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from preddbg.pm4.chips import Chip
from preddbg.trace.columns import Column, Columns, distinct
from preddbg.trace.counters import CounterDump, DumpKind
from preddbg.trace.decisions import Write
from preddbg.trace.engines import Writer
from preddbg.trace.journal import Journal
from preddbg.trace.locations import ADDRESS_BITS, address_of
from preddbg.trace.logs import ReadLog
from preddbg.trace.queries import Queries, slot_bytes

_COUNTER_BYTES = 8


class _Spans(NamedTuple):
    """Accesses, as columns: the step, the first address, and the address past the last."""

    steps: Column
    starts: Column
    ends: Column

    def touching(self, address: int, size_bytes: int) -> Column:
        return distinct(self.steps[(self.starts < address + size_bytes) & (self.ends > address)])

    def in_order(self) -> "_Spans":
        order = np.argsort(self.steps, kind="stable")
        return _Spans(self.steps[order], self.starts[order], self.ends[order])

    def of(self, step: int) -> list[tuple[int, int]]:
        """One step's addresses and sizes. The spans must be in order."""
        rows = range(*self.steps.searchsorted((step, step + 1)).tolist())
        return [(self.starts.item(row), self.ends.item(row) - self.starts.item(row)) for row in rows]


class Accesses:
    """Finds packets by address, in any address space. Each method gives their steps in order."""

    def __init__(
        self, reads: ReadLog, *, journal: Journal, queries: Queries, columns: Columns, chip: Chip
    ) -> None:
        self._log = reads
        self._journal = journal
        self._queries = queries
        self._columns = columns
        self._chip = chip

    def reads(self, address: int, size_bytes: int) -> Column:
        """The packets that read any of these bytes, or may."""
        return self._columns.running(self._reads.touching(address, size_bytes))

    def writes(self, address: int, size_bytes: int) -> Column:
        """The packets that write any of these bytes, or may."""
        return self._writes.touching(address, size_bytes)

    def skipped_writes(self, address: int, size_bytes: int) -> Column:
        """The packets that would have written any of these bytes if they had run."""
        return self._skipped_writes.touching(address, size_bytes)

    def read_by(self, step: int) -> list[tuple[int, int]]:
        """The address and size in bytes of each range that one packet reads, or would if it ran."""
        return self._reads_in_order.of(step)

    def written_by(self, step: int) -> list[tuple[int, int]]:
        """The same for what it writes, or may."""
        return self._writes_in_order.of(step)

    @cached_property
    def _reads_in_order(self) -> _Spans:
        return self._reads.in_order()

    @cached_property
    def _writes_in_order(self) -> _Spans:
        return self._writes.in_order()

    @cached_property
    def _reads(self) -> _Spans:
        log = self._log
        dword_steps = np.frombuffer(log.dword_steps, np.uint32)
        tables = [
            np.frombuffer(log.ranges, np.int64).reshape(-1, 3).T,
            _sized(dword_steps.astype(np.int64), np.frombuffer(log.dword_locations, np.int64), 4),
            *(_sized(*self._queries.read_packets(kind), slot_bytes(kind, self._chip)) for kind in DumpKind),
        ]
        steps, locations, sizes_bytes = np.hstack(tables)
        starts = locations & ADDRESS_BITS
        return _Spans(steps, starts, starts + sizes_bytes)

    @cached_property
    def _writes(self) -> _Spans:
        return _written(self._journal.writes)

    @cached_property
    def _skipped_writes(self) -> _Spans:
        return _written(self._journal.skipped)


def _sized(steps: Column, locations: Column, size_bytes: int) -> Column:
    return np.array([steps, locations, np.full(len(steps), size_bytes)])


def _written(writes: Iterable[Write]) -> _Spans:
    """A counter dump has a span for each DB, since it leaves the bytes between them alone."""
    spans: list[int] = []
    dumps_by_shape: dict[tuple[tuple[int, ...], int], list[int]] = {}
    for write in writes:
        content = write.content
        start = address_of(write.location)
        if isinstance(content, CounterDump):
            shape = content.lanes, content.stride_bytes
            dumps_by_shape.setdefault(shape, []).extend((write.step, start, start + _COUNTER_BYTES))
        elif write.writer is not Writer.CPU:
            spans += (write.step, start, start + 4 * write.size_dwords)
    tables = [np.array(spans, np.int64).reshape(-1, 3)]
    for (lanes, stride_bytes), dumps in dumps_by_shape.items():
        first_lane = np.array(dumps, np.int64).reshape(-1, 3)
        tables += [first_lane + np.array([0, 1, 1]) * lane * stride_bytes for lane in lanes]
    return _Spans(*np.ascontiguousarray(np.concatenate(tables).T))
