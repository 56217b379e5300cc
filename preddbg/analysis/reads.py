"""Which packets read a range of memory: predicates, conditions, waits and copies."""

import numpy as np
from numpy.typing import NDArray

from preddbg.analysis.columns import columns_of, has_opcode
from preddbg.pm4.chips import Chip
from preddbg.pm4.enums import PredicateOp
from preddbg.pm4.opcodes import Op
from preddbg.trace.caches import run_cache
from preddbg.trace.decisions import Comparison, Predicate
from preddbg.trace.journal import BulkCopy, Copy
from preddbg.trace.locations import address_of
from preddbg.trace.slots import DB_STRIDE_BYTES
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import DRAWN, UNKNOWN

_READ_BYTES: dict[int, int] = {PredicateOp.PRIMCOUNT: 32, PredicateOp.BOOL64: 8, PredicateOp.BOOL32: 4}


def predicate_bytes(chip: Chip) -> dict[int, int]:
    """How much SET_PREDICATION reads, by operation."""
    return {**_READ_BYTES, PredicateOp.ZPASS: DB_STRIDE_BYTES * chip.db_count}


def read_steps(trace: Trace, address: int, size_bytes: int) -> NDArray[np.intp]:
    """The steps, in order, that read any of these bytes, in any address space."""
    steps, starts, sizes = _spans(trace)
    return np.unique(steps[(starts < address + size_bytes) & (starts + sizes > address)]).astype(np.intp)


@run_cache(2)
def _spans(trace: Trace) -> NDArray[np.int64]:
    """Three rows: step, start and size in bytes."""
    spans: list[int] = []
    sizes = predicate_bytes(trace.chip)
    for decision in trace.decisions:
        evidence = decision.evidence
        if isinstance(evidence, Predicate) and evidence.op in sizes:
            spans += (decision.step, address_of(evidence.location), sizes[evidence.op])
        elif isinstance(evidence, Comparison) and evidence.words:
            spans += (decision.step, address_of(evidence.words[0].location), 4 * len(evidence.words))
    for write in trace.memory.journal.writes:
        if isinstance(write.content, BulkCopy):
            spans += (write.step, address_of(write.content.source), 4 * write.size_dwords)
        elif isinstance(write.content, Copy) and not write.content.computed:
            spans += (write.step, address_of(write.content.words[0].location), 4 * write.size_dwords)
    return np.hstack([np.array(spans, np.int64).reshape(-1, 3).T, _waits(trace)])


def _waits(trace: Trace) -> NDArray[np.int64]:
    columns = columns_of(trace)
    steps = np.flatnonzero(has_opcode(trace, (Op.WAIT_REG_MEM, Op.WAIT_REG_MEM64)))
    steps = steps[np.isin(trace.step_verdicts[steps], (DRAWN, UNKNOWN))]
    low, high = columns.dwords(steps, 2), columns.dwords(steps, 3)
    sizes = np.where(trace.steps.opcode_column[steps] == Op.WAIT_REG_MEM, 4, 8)
    on_memory = (columns.field(steps, "space") > 0) & (low >= 0) & (high >= 0)
    return np.array([steps, (high & 0xFFFF) << 32 | low & ~3, sizes])[:, on_memory]
