"""The Timeline: the lanes of one run, from top to bottom."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from preddbg.analysis.rules.findings import Finding
from preddbg.analysis.run import Analysis
from preddbg.analysis.timeline import buffers
from preddbg.analysis.timeline.axis import Axis, View
from preddbg.analysis.timeline.lanes import Box, Kind, Lane
from preddbg.analysis.timeline.marks import MarkLane, edit_marks, finding_marks, pointer_marks
from preddbg.analysis.timeline.predicates import predicate_lane, query_lanes
from preddbg.analysis.timeline.work import BAR_PIXELS, WorkLane
from preddbg.trace.decisions import Cause

_LINKED = [cause.value for cause in (Cause.PREDICATE, Cause.COND_EXEC, Cause.BRANCH, Cause.DRAW_COUNT)]
_MOST_QUEUES = 8  # with lanes of their own


class Timeline:
    """It refers to its Analysis, so whoever shows it keeps it, and drops it with the run."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.axis = axis = Axis(analysis.trace)
        self.work = WorkLane(analysis.trace, axis)
        self.marks = {Kind.POINTERS: pointer_marks(analysis, axis), Kind.FINDINGS: MarkLane(axis, ())}
        self.marks[Kind.EDITS] = edit_marks(analysis, axis)
        self.frames = buffers.frame_lane(analysis, axis)
        self._flipped: NDArray[np.int64] = np.zeros(0, np.int64)
        self._focused: NDArray[np.int64] | None = None
        self._all, self._few = self._arrange()

    def lanes(self, *, folded: bool = False) -> list[Lane]:
        """Folded, there is one row of markers, and the other queues share a lane."""
        lanes = self._few if folded else self._all
        return [lane for lane in lanes if self.marks.get(lane.kind, True)]

    def boxes(self, lane: Lane, view: View) -> list[Box]:
        """A lane's boxes. What merges is counted for each frame, where frames have room."""
        frames = self.frames.boxes(view) if len(self.frames) > 1 and lane is not self.frames else []
        return lane.boxes(view, [box.steps.start for box in frames])

    def show_findings(self, findings: Iterable[Finding]) -> None:
        self.marks[Kind.FINDINGS] = finding_marks(self.axis, findings)

    def show_flipped(self, steps: NDArray[np.intp]) -> None:
        self._flipped = self.axis.positions[steps]

    def show_focus(self, mask: NDArray[np.bool_] | None) -> None:
        """Dim every step outside a mask, or with None nothing."""
        self._focused = None if mask is None else self.axis.positions[:-1][mask]

    def flipped(self, view: View) -> list[tuple[float, float]]:
        """The stretches, in pixels, that hold work which a what-if flipped."""
        edges = view.grid(BAR_PIXELS)
        return _stretches(
            view, edges, np.diff(self._flipped.searchsorted(np.ceil(edges - 0.5).astype(np.int64))) > 0
        )

    def suspected(self, view: View) -> list[tuple[float, float]]:
        """The stretches, in pixels, between the last step known to be done and the first known not to be."""
        windows = (stop.window for stop in self.analysis.trace.stops)
        stretches = ((self.axis.start(each.start), self.axis.start(each.stop)) for each in windows)
        return [(view.x(low), view.x(high)) for low, high in stretches if low < view.high and high > view.low]

    def dimmed(self, view: View) -> list[tuple[float, float]]:
        """The stretches, in pixels, that hold no step in focus."""
        if self._focused is None:
            return []
        edges = view.grid(2)
        before = self._focused.searchsorted(np.floor(edges[:-1]).astype(np.int64))
        return _stretches(
            view, edges, self._focused.searchsorted(np.ceil(edges[1:]).astype(np.int64)) == before
        )

    def _arrange(self) -> tuple[list[Lane], list[Lane]]:
        analysis, axis = self.analysis, self.axis
        submits = buffers.submit_lane(analysis, axis)
        ruler = [self.frames] if len(self.frames) > 1 else []
        ruler += [submits] if len(submits) > len(self.frames) or not ruler else []
        steps = Lane(Kind.STEPS, "Step")
        markers = buffers.marker_lanes(analysis, axis)
        telling = [lane for lane in markers if len(lane) > len(self.frames)] or markers
        queues, folded_queues = self._queue_lanes()
        rest = query_lanes(analysis, axis)
        if np.isin(analysis.trace.decision_causes, _LINKED).any():
            rest.append(Lane(Kind.LINK))
        if len(predicates := predicate_lane(analysis, axis)):
            rest.append(predicates)
        if len(self.work):
            rest.append(Lane(Kind.DRAWS, "Draws"))
        rest += [Lane(Kind.POINTERS, "GPU"), Lane(Kind.FINDINGS, "Findings"), Lane(Kind.EDITS, "What-ifs")]
        return [*ruler, steps, *markers, *queues, *rest], [
            ruler[0],
            steps,
            *telling[:1],
            *folded_queues,
            *rest,
        ]

    def _queue_lanes(self) -> tuple[list[Lane], list[Lane]]:
        analysis, axis = self.analysis, self.axis
        submits = defaultdict(list)
        for submit, name in enumerate(buffers.queue_names(analysis.trace.capture)):
            submits[name].append(submit)
        ring, ib1, ib2 = buffers.queue_lanes(analysis, axis, submits.pop("", []), "")
        first = [ring, ib1, ib2] if len(ib2) else [ring, ib1]
        if not submits:
            return first, first
        kinds = {name.split()[0] for name in submits}
        shared = [submit for each in submits.values() for submit in each]
        folded = [
            buffers.queue_lanes(analysis, axis, shared, kinds.pop() if len(kinds) == 1 else "Others")[1]
        ]
        if len(submits) > _MOST_QUEUES:
            return first + folded, first + folded
        others = []
        for name, each in sorted(submits.items()):
            ring, ib1, ib2 = buffers.queue_lanes(analysis, axis, each, name)
            # A ring that only calls says nothing that its IBs do not.
            others += [lane for lane in (ring, ib1, ib2) if len(lane) > (len(ib1) if lane is ring else 0)]
        return first + others, first + (folded if len(folded[0]) else others)


def _stretches(
    view: View, edges: NDArray[np.float64], is_set: NDArray[np.bool_]
) -> list[tuple[float, float]]:
    changes = np.flatnonzero(np.diff(is_set, prepend=False, append=False))
    xs = np.clip((edges[changes] - view.low) * view.scale, 0, view.width_pixels).tolist()
    return list(zip(xs[::2], xs[1::2], strict=True))
