"""The packets that name the page at which the GPU faulted."""

from collections.abc import Iterator, Sequence

import numpy as np

from preddbg.trace.columns import Column
from preddbg.trace.trace import Trace

PAGE_BYTES = 4096
_BASE_MASK = (1 << 40) - 1
_LOWEST_BASE = 1 << 28  # below this, an address in units of 256 bytes looks like any small number


def steps_naming(trace: Trace, page: int) -> list[int]:
    """Those that read or write the page, call an IB in it, or hold an address in it."""
    found = {
        *trace.accesses.reads(page, PAGE_BYTES).tolist(),
        *trace.accesses.writes(page, PAGE_BYTES).tolist(),
    }
    for visit in trace.steps.visits:
        if visit.entry_step is not None and -4 * visit.size_dwords < visit.address - page < PAGE_BYTES:
            found.add(visit.entry_step)
    return sorted(found.union(_holding(trace, page) if page else ()))


def _holding(trace: Trace, page: int) -> Iterator[int]:
    steps = trace.steps
    offsets = np.frombuffer(steps.offsets_dwords, np.uint32)
    matches: dict[int, Column] = {}  # a buffer has many segments
    for segment, end in zip(steps.segments, [*steps.segment_starts[1:], len(steps)], strict=True):
        if id(segment.dwords) not in matches:
            matches[id(segment.dwords)] = _matches(segment.dwords, page)
        for index in matches[id(segment.dwords)].tolist():
            step = segment.first_step + int(offsets[segment.first_step : end].searchsorted(index)) - 1
            is_inside = step >= segment.first_step and index < offsets[step] + steps.size_dwords(step)
            if is_inside and steps.filler(step) is None:
                yield step


def _matches(dwords: Sequence[int], page: int) -> Column:
    """Where a pair of dwords is an address in the page, or one is such an address in 256-byte units."""
    values = np.asarray(dwords, np.int64)
    is_match = np.zeros(len(values), np.bool_)
    is_match[:-1] = (values[:-1] >> 12 == page >> 12 & 0xFFFFF) & (values[1:] & 0xFFFF == page >> 32)
    if page & _BASE_MASK >= _LOWEST_BASE:
        is_match |= values >> 4 == (page & _BASE_MASK) >> 12
    return np.flatnonzero(is_match)
