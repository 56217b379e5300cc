"""Which packets write a range of memory."""

import numpy as np
from numpy.typing import NDArray

from preddbg.trace.caches import run_cache
from preddbg.trace.counters import CounterDump
from preddbg.trace.journal import Writer
from preddbg.trace.locations import address_of
from preddbg.trace.trace import Trace

_COUNTER_BYTES = 8


def write_steps(trace: Trace, address: int, size_bytes: int, *, skipped: bool = False) -> NDArray[np.intp]:
    """The steps, in order, that write or may write any of these bytes, in any address space.

    With `skipped`, those that would have if they had run.
    """
    steps, starts, ends = _spans(trace, skipped)
    return np.unique(steps[(starts < address + size_bytes) & (ends > address)]).astype(np.intp)


def previous_write(trace: Trace, step: int, address: int, size_bytes: int = 4) -> int | None:
    steps = write_steps(trace, address, size_bytes)
    position = np.searchsorted(steps, step)
    return int(steps[position - 1]) if position else None


def next_write(trace: Trace, step: int, address: int, size_bytes: int = 4) -> int | None:
    steps = write_steps(trace, address, size_bytes)
    position = np.searchsorted(steps, step, "right")
    return int(steps[position]) if position < len(steps) else None


@run_cache(2)
def _spans(trace: Trace, skipped: bool) -> NDArray[np.int64]:
    """Three rows: step, start and end. A counter dump has a span for each DB, with holes between."""
    journal = trace.memory.journal
    spans: list[int] = []
    dumps: dict[tuple[tuple[int, ...], int], list[int]] = {}
    for write in journal.skipped if skipped else journal.writes:
        content, start = write.content, address_of(write.location)
        if isinstance(content, CounterDump):
            dumps.setdefault((content.lanes, content.stride_bytes), []).extend((write.step, start, start))
        elif write.writer is not Writer.CPU:
            spans += (write.step, start, start + 4 * write.size_dwords)
    tables = [np.array(spans, np.int64).reshape(-1, 3)]
    for (lanes, stride), rows in dumps.items():
        table = np.array(rows, np.int64).reshape(-1, 3)
        tables += [table + np.array([0, lane * stride, lane * stride + _COUNTER_BYTES]) for lane in lanes]
    return np.ascontiguousarray(np.concatenate(tables).T)
