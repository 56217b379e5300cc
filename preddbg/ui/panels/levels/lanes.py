"""What each lane of the timeline holds, as columns."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PySide6.QtGui import QColor

from preddbg.analysis.run import Analysis
from preddbg.capture.model import Level
from preddbg.pm4.enums import PredicateOp
from preddbg.trace.decisions import OFF_CAUSES, Cause, Decision, Predicate
from preddbg.trace.steps import Filler
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import Race, Verdict
from preddbg.ui.theme import Look, colours, verdict_look

LANE_NAMES = ("Ring", "IB1", "IB2", "Predicate", "Draws")
RING, IB1, IB2, PREDICATE, DRAWS = range(5)

_RACED = len(Verdict)
_SUBJECTS: dict[int, str] = {
    PredicateOp.ZPASS: "occlusion",
    PredicateOp.PRIMCOUNT: "stream-out",
    PredicateOp.BOOL32: "buffer",
    PredicateOp.BOOL64: "buffer",
}
_ORDERS = {Verdict.DRAWN: "draw", Verdict.SKIPPED: "skip"}


@dataclass(frozen=True, slots=True)
class Lane:
    """Spans of steps, in order. Each has a kind, which picks its look."""

    starts: NDArray[np.int64]
    ends: NDArray[np.int64]  # past the last step
    kinds: NDArray[np.uint8]
    looks: tuple[Look, ...]
    label: Callable[[int], str]
    by_kind: tuple[tuple[int, NDArray[np.int64], NDArray[np.int64]], ...]  # the commonest first

    def within(self, low: float, high: float) -> range:
        first = np.searchsorted(self.ends, np.int64(low), "right")
        return range(int(first), int(np.searchsorted(self.starts, np.int64(high), "right")))


def _lane(
    starts: ArrayLike, ends: ArrayLike, kinds: ArrayLike, looks: tuple[Look, ...], label: Callable[[int], str]
) -> Lane:
    first, past, kind = np.asarray(starts, np.int64), np.asarray(ends, np.int64), np.asarray(kinds, np.uint8)
    counts = np.bincount(kind)
    present = [each for each in np.argsort(-counts).tolist() if counts[each]]
    by_kind = tuple((each, first[kind == each], past[kind == each]) for each in present)
    return Lane(first, past, kind, looks, label, by_kind)


def lanes_of(analysis: Analysis) -> tuple[Lane, ...]:
    return (
        _ring_lane(analysis),
        _buffer_lane(analysis, Level.IB1),
        _buffer_lane(analysis, Level.IB2),
        _predicate_lane(analysis.trace),
        _work_lane(analysis),
    )


def _plain(colour: QColor) -> tuple[Look, ...]:
    return (Look("", "", colour),)


def _verdict_looks() -> tuple[Look, ...]:
    return (*map(verdict_look, Verdict), verdict_look(Verdict.DRAWN, race=Race.NO_WAIT))


def _ring_lane(analysis: Analysis) -> Lane:
    """A span for each call, and one for each run of other packets."""
    steps = analysis.trace.steps
    at_ring = steps.level_column == Level.RING
    calls = at_ring & np.append(~at_ring[1:], False)
    others = at_ring & ~calls
    starts = np.flatnonzero(calls | others & ~np.append(False, others[:-1]))
    ends = np.flatnonzero(calls | others & ~np.append(others[1:], False)) + 1

    def label(index: int) -> str:
        step, size = int(starts[index]), int(ends[index] - starts[index])
        if calls[step]:
            return "implied call" if steps.filler(step) is Filler.IMPLIED_CALL else "call"
        return f"{size:,} packets" if size > 1 else analysis.names.packet_name(step)

    return _lane(starts, ends, np.zeros(len(starts)), _plain(colours().ring), label)


def _buffer_lane(analysis: Analysis, level: Level) -> Lane:
    visits = [
        each
        for each in analysis.trace.steps.visits
        if each.level is level and each.last_step >= each.first_step
    ]
    starts = np.array([visit.first_step for visit in visits], np.int64)
    ends = np.array([visit.last_step + 1 for visit in visits], np.int64)
    ends[:-1] = np.minimum(ends[:-1], starts[1:])

    def label(index: int) -> str:
        return analysis.names.visit(visits[index]) + (
            "" if visits[index].level_known else " (level not known)"
        )

    return _lane(starts, ends, np.zeros(len(visits)), _plain(colours().level(level)), label)


def _predicate_lane(trace: Trace) -> Lane:
    starts = np.frombuffer(trace.predicate_steps, np.uint32).astype(np.int64)
    ends = np.append(starts, len(trace.steps))[1:]
    indices = np.frombuffer(trace.predicate_indices, np.uint32)
    is_on = ~np.isin(trace.decision_causes, [cause.value for cause in OFF_CAUSES])
    kept = is_on[indices] & (ends > starts)
    indices = indices[kept]
    kinds = np.where(trace.decision_races[indices], _RACED, trace.decision_verdicts[indices])
    return _lane(
        starts[kept], ends[kept], kinds, _verdict_looks(), lambda at: _state(trace.decisions[indices[at]])
    )


def _state(decision: Decision) -> str:
    look = verdict_look(decision.verdict, decision.lean, decision.race)
    word = look.word if decision.race else _ORDERS.get(decision.verdict, look.word)
    evidence = decision.parts[0].evidence if decision.cause is Cause.CARRIED else decision.evidence
    subject = _SUBJECTS.get(evidence.op) if isinstance(evidence, Predicate) else None
    return f"{look.shape} {word}" + (f" · {subject}" if subject else "")


def _work_lane(analysis: Analysis) -> Lane:
    trace = analysis.trace

    def label(index: int) -> str:
        decision = trace.work_decision(index)
        look = verdict_look(decision.verdict, decision.lean, decision.race)
        return f"{analysis.names.work(index).words.capitalize()}: {look}"

    starts = trace.work.step_column.astype(np.int64)
    kinds = np.where(trace.work_races, _RACED, trace.work_verdicts)
    return _lane(starts, starts + 1, kinds, _verdict_looks(), label)
