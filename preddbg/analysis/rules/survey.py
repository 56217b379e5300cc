"""What several rules ask of a trace, worked out once."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from functools import cached_property

import numpy as np

from preddbg.capture.model import Level, Queue, Submit
from preddbg.capture.source import WorkKind
from preddbg.trace.columns import NEVER, Column, Mask
from preddbg.trace.decisions import Cause, Decision, Predicate
from preddbg.trace.incidents import Incident, IncidentKind
from preddbg.trace.steps import Visit
from preddbg.trace.trace import Trace
from preddbg.trace.work import KINDS


def first_after(sorted_steps: Column, steps: Column) -> Column:
    """For each step, the first of `sorted_steps` that comes after it, or NEVER."""
    return np.append(sorted_steps, NEVER)[np.searchsorted(sorted_steps, steps, "right")]


class Survey:
    """The predicates, incidents and queues of a run, in the forms that the rules share."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace

    @cached_property
    def predicates(self) -> list[tuple[Decision, Predicate]]:
        """Each SET_PREDICATION that may have run, but for CLEAR."""
        return [
            (decision, decision.evidence)
            for decision in self._trace.decisions
            if isinstance(decision.evidence, Predicate) and decision.cause is Cause.PREDICATE
        ]

    @cached_property
    def predicate_steps(self) -> Column:
        """The step of each of `predicates`."""
        return np.array([decision.step for decision, _ in self.predicates], np.int64)

    def incidents(self, *kinds: IncidentKind) -> list[Incident]:
        return [incident for kind in kinds for incident in self._incidents[kind]]

    @cached_property
    def _incidents(self) -> defaultdict[IncidentKind, list[Incident]]:
        found: defaultdict[IncidentKind, list[Incident]] = defaultdict(list)
        for incident in self._trace.incidents:
            found[incident.kind].append(incident)
        return found

    @cached_property
    def first_unknown_opcode(self) -> int | None:
        steps = (incident.step for incident in self.incidents(IncidentKind.UNKNOWN_OPCODE))
        return next((step for step in steps if self._trace.columns.may_run[step]), None)

    @cached_property
    def predicated_steps(self) -> Column:
        return np.flatnonzero(self._trace.columns.has_predicate_bit)

    @cached_property
    def work_steps(self) -> Column:
        return self._trace.work.step_column.astype(np.int64)

    @cached_property
    def is_draw(self) -> Mask:
        """For each piece of work."""
        return np.asarray(self._trace.work.kind_column == KINDS.index(WorkKind.DRAW))

    def states(self, steps: Column) -> Column:
        """The index of the predication state's Decision at each step."""
        trace = self._trace
        places = np.searchsorted(np.frombuffer(trace.predicate_steps, np.uint32), steps, "right") - 1
        return np.frombuffer(trace.predicate_indices, np.uint32)[places].astype(np.int64)

    def submit(self, step: int) -> Submit:
        return self._trace.capture.submits[self._trace.steps.visit(step).submit]

    def is_complete(self, step: int) -> bool:
        """Whether this step's submit is shown from its start and has no gap."""
        return not self.submit(step).fragment and self._trace.steps.visit(step).submit not in self._gapped

    @cached_property
    def _gapped(self) -> set[int]:
        gaps = self.incidents(IncidentKind.GAP, IncidentKind.MISSING_IB)
        return {self._trace.steps.visit(gap.step).submit for gap in gaps}

    def is_graphics(self, step: int) -> bool:
        """Whether this step's queue is known to be the graphics one, or shows it by drawing."""
        submit, starts = self.submit(step), self._trace.turns.starts
        if submit.queue is not Queue.GFX or submit.queue_known:
            return submit.queue is Queue.GFX
        index = bisect_right(starts, step)
        return self._draws_within(starts[index - 1], starts[index] if index < len(starts) else NEVER)

    def is_ib(self, visit: Visit) -> bool:
        """Whether a buffer is known not to be a ring. A lone one shows that by holding work."""
        if visit.level is Level.RING or visit.level_known or visit.level is Level.IB2:
            return visit.level is not Level.RING
        steps = self._trace.work.steps
        index = bisect_left(steps, visit.first_step)
        return index < len(steps) and self._trace.steps.visit(steps[index]) is visit

    def _draws_within(self, first: int, end: int) -> bool:
        steps = self._draw_steps
        index = steps.searchsorted(first)
        return bool(index < len(steps) and steps[index] < end)

    @cached_property
    def _draw_steps(self) -> Column:
        return self.work_steps[self.is_draw]

    @cached_property
    def stop_step(self) -> int | None:
        """The first step that the GPU is not known to have finished, if the capture says."""
        if self._trace.stops:
            return min(stop.window.start for stop in self._trace.stops)
        stop = self._trace.capture.stopped_at
        if stop is None:
            return None
        found = self._trace.steps.find(stop.submit, stop.address)
        starts = self._trace.submit_starts
        return int(found[0]) if len(found) else starts[min(stop.submit, len(starts) - 1)]
