"""Weigh the evidence of how far a queue got, and find where it stopped."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from preddbg.capture.clues import ClueKind
from preddbg.capture.memory import Moment
from preddbg.trace.columns import Column
from preddbg.trace.decisions import Predicate
from preddbg.trace.steps import Filler
from preddbg.trace.stop.clues import clue_marks
from preddbg.trace.stop.fences import WAIT_OPS, fence_marks
from preddbg.trace.stops import Mark, Says, Sign, Stop
from preddbg.trace.trace import Trace

_MAX_QUEUES = 64
_BY_TRUST = (
    *(kind for kind in ClueKind if kind is not ClueKind.READ_POINTER),
    *Sign,
    ClueKind.READ_POINTER,
)


def queues_with_evidence(trace: Trace) -> set[int]:
    """The queues of which a capture may show that they stopped."""
    capture, queues = trace.capture, trace.turns.queues
    named = [clue.submit for clue in capture.clues] + (
        [capture.stopped_at.submit] if capture.stopped_at else []
    )
    found = dict.fromkeys(queues[submit] for submit in named)
    if trace.memory.snapshots.has_after_run and not capture.is_script:
        found |= dict.fromkeys(queues)
    return set(islice(found, _MAX_QUEUES)) if len(trace.steps) else set()


def find_stop(trace: Trace, queue: int, real: Trace | None) -> Stop | None:
    """Where a queue stopped, by a run in which nothing held it back. None if nothing shows that it did."""
    marks, overruled = _believed([*clue_marks(trace, queue), *fence_marks(trace, queue, real)])
    misses = [mark for mark in marks if not mark.is_pass]
    if not misses and not any(mark.source is ClueKind.HANG_REPORT for mark in marks):
        return None
    submits = [index for index, each in enumerate(trace.turns.queues) if each == queue]
    own = np.flatnonzero(np.isin(trace.steps.submit_column, submits))
    missed = min(misses, key=lambda mark: mark.boundary, default=None)
    passed = _last_pass(marks, overruled, missed)
    window = range(passed.boundary if passed else 0, missed.boundary if missed else len(trace.steps))
    inside = own[(own >= window.start) & (own < window.stop)]
    suspects = _suspects(trace, inside)
    obstacles = _obstacles(trace, inside)
    hang_step = next((step for step in trace.hangs if trace.turns.queue_at(step) == queue), None)
    likeliest = [
        *([hang_step] if hang_step is not None and hang_step in window else []),
        *(trace.work.steps[index] for index in suspects[:1]),
        *sorted(obstacles, key=lambda step: trace.steps.filler(step) is None),
        *([missed.step] if missed and missed.source in (ClueKind.TRACE_MISSED, *Sign) else []),
        *inside[:1].tolist(),
        marks[0].step,
    ]
    limit = _limit(marks, missed) if missed else None
    last_submit = trace.steps.visit(limit.step).submit if limit else submits[-1]
    behind = _behind(trace, marks, [index for index in submits if index >= last_submit])
    unreached_from = _first_from(own, limit.boundary) if limit else None
    if unreached_from is not None and trace.steps.visit(unreached_from).submit not in {last_submit, *behind}:
        unreached_from = None
    return Stop(
        queue=queue,
        step=likeliest[0],
        submit=trace.steps.visit(likeliest[0]).submit,
        window=window,
        last_done=next(iter(own[own < window.start][-1:].tolist()), None),
        first_not_done=_first_from(own, window.stop),
        unreached_from=unreached_from,
        last_submit=last_submit,
        behind=behind,
        suspects=suspects,
        obstacles=obstacles,
        passed=passed,
        missed=missed,
        marks=tuple(marks),
        overruled=tuple(overruled),
        hang_step=hang_step,
    )


def _believed(marks: Sequence[Mark]) -> tuple[list[Mark], list[Mark]]:
    """Those that agree with all that is more to be trusted, and the others."""
    believed: list[Mark] = []
    overruled: list[Mark] = []
    for mark in sorted(marks, key=lambda each: _BY_TRUST.index(each.source)):
        (overruled if any(map(mark.contradicts, believed)) else believed).append(mark)
    return believed, overruled


def _last_pass(marks: Sequence[Mark], overruled: Sequence[Mark], missed: Mark | None) -> Mark | None:
    """The latest mark before which all is done. One that the CP only reached serves where the CP stopped."""
    passes = [mark for mark in marks if mark.is_pass and mark.source is not ClueKind.HANG_REPORT]
    if missed and missed.says is Says.NOT_DONE:
        # Mesa waits for each draw before its trace point, so those show more.
        passes = [mark for mark in passes if mark.says is Says.DONE or mark.source is ClueKind.TRACE_REACHED]
    # Two IB2s can both be marked, since each numbers its points from the start. Either may be the one.
    ends = [mark.boundary for mark in overruled if mark.source is ClueKind.TRACE_MISSED]
    ends += [missed.boundary] if missed else []
    # The CP may have run on past the submit that is to blame.
    ends += [mark.boundary for mark in marks if mark.says is Says.NOT_DONE]
    before = (mark for mark in passes if all(mark.boundary <= end for end in ends))
    return max(before, key=lambda mark: mark.boundary, default=None)


def _suspects(trace: Trace, inside: Column) -> tuple[int, ...]:
    indices = np.flatnonzero(np.isin(trace.work.step_column, inside)).tolist()
    return tuple(index for index in indices if trace.work_decision(index).may_run)


def _obstacles(trace: Trace, inside: Column) -> tuple[int, ...]:
    steps = trace.steps
    is_unseen = np.isin(steps.header_column[inside], (Filler.GAP, Filler.MISSING_IB))
    awaiting = [
        each.step
        for each in trace.decisions
        if isinstance(read := each.evidence, Predicate) and read.waits and read.query and not read.query.ready
    ]
    is_wait = np.isin(steps.opcode_column[inside], WAIT_OPS) | np.isin(inside, awaiting)
    return tuple(inside[(is_unseen | is_wait) & trace.columns.may_run[inside]].tolist())


def _first_from(own: Column, step: int) -> int | None:
    return next(iter(own[own >= step][:1].tolist()), None)


def _limit(marks: Sequence[Mark], missed: Mark) -> Mark:
    """The mark beyond which nothing ran. That is the first miss, unless the CP is known to have run on."""
    furthest = max((mark for mark in marks if mark.is_pass), key=lambda mark: mark.boundary, default=missed)
    if furthest.boundary <= missed.boundary:
        return missed
    limits = (mark for mark in marks if mark.says is Says.NOT_REACHED)
    return min(limits, key=lambda mark: mark.boundary, default=furthest)


def _behind(trace: Trace, marks: Sequence[Mark], indices: Sequence[int]) -> frozenset[int]:
    """Of a queue's submits from the last that was started, those that never were."""
    submits, behind = trace.capture.submits, set()
    marked = {trace.steps.visit(mark.step).submit for mark in marks if not mark.is_pass}
    for index in indices[1:]:
        submit = submits[index]
        # After a reset the GPU goes on, and a fragment may be from any time.
        has_run = submits[indices[0]].unfinished and not submit.unfinished
        has_run |= any(region.moment is Moment.AFTER_SUBMIT for region in submit.memory)
        if has_run or (submit.fragment and not submit.unfinished and index not in marked):
            break
        behind.add(index)
    return frozenset(behind)
