"""Where a query whose end dump is missing was most likely meant to end."""

import numpy as np

from preddbg.analysis.rules.report import Report
from preddbg.pm4.opcodes import Op
from preddbg.trace.counters import CounterDump
from preddbg.trace.locations import address_of
from preddbg.trace.queries import slot_bytes

_FENCE_REACH_BYTES = 16  # radeonsi's fence lies just after the slot


def likely_end(report: Report, begin: CounterDump, read_step: int) -> int:
    """The step before which to dump: the first sign after the begin that the driver has left the query.

    Those signs are its fence and counting being turned off. Without either it is the next query's begin,
    and at the latest the read.
    """
    trace, columns = report.trace, report.columns
    steps = columns.packets(Op.EVENT_WRITE_EOP, Op.RELEASE_MEM)
    steps = steps[(steps > begin.step) & (steps < read_step)]
    offsets = columns.field(steps, "address") - address_of(begin.location)
    is_own = (offsets >= 0) & (offsets < slot_bytes(begin.kind, trace.chip) + _FENCE_REACH_BYTES)
    fences = [_with_dummy_dump(report, step) for step in steps[is_own].tolist()]
    if fences:
        return fences[0]
    first_work = int(np.searchsorted(trace.work.step_column, begin.step))
    first_work_step = trace.work.steps[first_work] if first_work < len(trace.work) else begin.step
    turned_off = [
        each.step
        for each in trace.count_controls
        if first_work_step < each.step < read_step and not each.may_count(begin.counter)
    ]
    dumps, _ = report.queries.dump_packets(begin.kind)
    begins = (step for step in dumps[dumps > first_work_step].tolist() if _is_begin(report, step))
    return turned_off[0] if turned_off else min(next(begins, read_step), read_step)


def _with_dummy_dump(report: Report, fence_step: int) -> int:
    """On gfx9 a dummy dump has to stay directly before the fence."""
    return fence_step - 1 if report.queries.is_dummy(fence_step - 1) else fence_step


def _is_begin(report: Report, step: int) -> bool:
    query = report.queries.dumped_at(step)
    return query is not None and query.begin_step == step and not query.is_dummy
