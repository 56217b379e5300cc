"""The fixed words of the filter language, and the columns that they stand for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from preddbg.analysis.naming.lines import dump_lines
from preddbg.analysis.naming.turns import call_indices
from preddbg.capture.memory import UNPLACED
from preddbg.capture.model import Level, Queue
from preddbg.capture.source import WorkKind
from preddbg.pm4.enums import PredicateOp
from preddbg.pm4.opcodes import Op
from preddbg.trace.columns import ABSENT, Column, Mask
from preddbg.trace.steps import Filler
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import DRAWN, Verdict
from preddbg.trace.work import KINDS


@dataclass(frozen=True, slots=True)
class Quantity:
    """A number for each step or for each piece of work. Where it is below `lowest`, no comparison holds."""

    column: Callable[[Trace], NDArray[np.integer]]
    of_work: bool = False
    names: tuple[str, ...] = ()  # words for 0, 1, 2 and so on
    lowest: int = 0


def mask_of(trace: Trace, steps: NDArray[np.integer] | list[int]) -> Mask:
    mask = np.zeros(len(trace.steps), np.bool_)
    mask[steps] = True
    return mask


def with_work(trace: Trace, chosen: Mask | list[int] | slice) -> Mask:
    """The steps that do any of the chosen work."""
    return mask_of(trace, trace.work.step_column[chosen])


def _verdict(verdict: Verdict, trace: Trace) -> Mask:
    packets = (trace.step_verdicts == verdict) & ~with_work(trace, slice(None))
    return np.asarray(with_work(trace, trace.work_verdicts == verdict) | packets)


def _race(trace: Trace) -> Mask:
    packets = trace.decision_races[trace.columns.decision_indices]
    return packets | with_work(trace, trace.work_races)


def _kind(kind: WorkKind, trace: Trace) -> Mask:
    return with_work(trace, trace.work.kind_column == KINDS.index(kind))


def _level(level: Level, trace: Trace) -> Mask:
    return np.asarray(trace.steps.level_column == level)


def _predicate_op(op: PredicateOp, trace: Trace) -> Mask:
    steps = trace.columns.packets(Op.SET_PREDICATION)
    return mask_of(trace, steps[trace.columns.field(steps, "op") == op])


def _samples(trace: Trace) -> Column:
    samples = np.full(len(trace.work), ABSENT, np.int64)
    if trace.capture.inputs.complete:
        samples[trace.work.kind_column == KINDS.index(WorkKind.DRAW)] = 0
    for index, stated in enumerate(trace.work.inputs):
        if stated and (stated.samples is not None or stated.samples_per_db is not None):
            samples[index] = min(stated.samples or sum(stated.samples_per_db or ()), 1 << 62)
    return samples


def _lines(trace: Trace) -> Column:
    if calls := trace.capture.calls:
        return np.array([*(call.line for call in calls), ABSENT])[call_indices(trace)]
    lines = dump_lines(trace, np.arange(len(trace.steps)))
    return np.where((lines > 0) & (trace.steps.header_column != Filler.IMPLIED_CALL), lines, ABSENT)


def _addresses(trace: Trace) -> Column:
    return np.where(trace.steps.address_column < UNPLACED, trace.steps.address_column, ABSENT)


def _sizes(trace: Trace) -> Column:
    sizes = trace.columns.sizes_dwords(np.arange(len(trace.steps)))
    return np.where(trace.steps.is_packet_column, np.where(trace.columns.is_padding, 1, sizes), ABSENT)


def _queues(trace: Trace) -> Column:
    queues = np.array([list(Queue).index(submit.queue) for submit in trace.capture.submits])
    return queues[trace.steps.submit_column]


FLAGS: dict[str, Callable[[Trace], Mask]] = {
    **{kind.value: partial(_kind, kind) for kind in WorkKind},
    "work": lambda trace: with_work(trace, slice(None)),
    "drawn": lambda trace: with_work(trace, trace.work_verdicts == DRAWN),
    **{verdict.label: partial(_verdict, verdict) for verdict in Verdict if verdict is not DRAWN},
    "ran": partial(_verdict, DRAWN),
    "race": _race,
    "edited": lambda trace: with_work(trace, list(trace.work.edited)),
    "predicated": lambda trace: trace.columns.has_predicate_bit,
    **{level.label: partial(_level, level) for level in Level},
    **{op.name.lower(): partial(_predicate_op, op) for op in PredicateOp if op},
    "padding": lambda trace: trace.columns.is_padding,
    "gap": lambda trace: np.isin(trace.steps.header_column, (Filler.GAP, Filler.MISSING_IB)),
}

_NUMBER = Quantity(lambda trace: np.arange(1, len(trace.work) + 1), of_work=True)
QUANTITIES = {
    "step": Quantity(lambda trace: np.arange(len(trace.steps))),
    "number": _NUMBER,
    "draw": _NUMBER,
    "submit": Quantity(lambda trace: trace.steps.submit_column),
    "queue": Quantity(_queues, names=tuple(queue.value for queue in Queue)),
    "level": Quantity(lambda trace: trace.steps.level_column, names=tuple(level.label for level in Level)),
    "line": Quantity(_lines),
    "address": Quantity(_addresses),
    "opcode": Quantity(lambda trace: trace.steps.opcode_column),
    "dwords": Quantity(_sizes),
    "vertices": Quantity(lambda trace: trace.columns.vertices(trace.work.step_column), of_work=True),
    "groups": Quantity(lambda trace: trace.columns.groups(trace.work.step_column), of_work=True),
    "samples": Quantity(_samples, of_work=True),
}
