"""The lanes of single places: findings, edited packets, and where the GPU and a ring's pointers stand."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from preddbg.analysis.causes.stop import headline, is_placed, suspects
from preddbg.analysis.rules.findings import Finding
from preddbg.analysis.run import Analysis
from preddbg.analysis.summaries.submission import ring_marks
from preddbg.analysis.timeline.axis import Axis, Numbers, View
from preddbg.analysis.timeline.labels import SHAPES, Forms, Tone, forms
from preddbg.trace.stops import Stop

_REPEAT_PIXELS = 110  # about a label's width. Repeats that lie closer become one range


@dataclass(frozen=True, slots=True)
class Mark:
    """Something that lies at a step."""

    step: int
    position: float
    shape: str
    tone: Tone
    names: tuple[str, ...]  # the longest first. Marks with the same names and tone are repeats
    tip: str
    more_steps: Sequence[int] = ()  # of repeats that have no words of their own


class Repeats:
    """The marks that share their names and tone, as columns in run order."""

    def __init__(self, axis: Axis, marks: Sequence[Mark]) -> None:
        self.like = marks[0]
        self._tips = {mark.step: mark.tip for mark in reversed(marks)}
        more = np.concatenate([np.asarray(mark.more_steps, np.int64) for mark in marks])
        middles = (axis.positions[more] + axis.positions[more + 1]) / 2
        positions = np.append([mark.position for mark in marks], middles)
        order = positions.argsort(kind="stable")
        self.positions, self.steps = positions[order], np.append([mark.step for mark in marks], more)[order]

    def tip(self, step: int) -> str:
        return self._tips.get(step, f"{self.like.names[0]} again, at step {step}")


@dataclass(slots=True)
class Cluster:
    """What one sign stands for in a view: a mark with its close repeats, and lesser ones under it."""

    x: float
    last_x: float
    repeats: Repeats
    part: slice  # of the repeats
    covered: list["Cluster"] = field(default_factory=list)

    @property
    def steps(self) -> Numbers:
        return np.asarray(self.repeats.steps[self.part])

    def nearest_step(self, position: float) -> int:
        return int(self.steps[np.abs(self.repeats.positions[self.part] - position).argmin()])

    @property
    def label(self) -> Forms:
        like, count = self.repeats.like, len(self.steps)
        times = f"×{count:,}" if count > 1 else ""
        titles = [f"{name} {times}".strip() for name in like.names]
        fullest = f"{titles[0]} and {len(self.covered)} more" if self.covered else ""
        return forms(fullest, *titles, times, tone=Tone.MUTED if like.tone is Tone.NOTE else like.tone)


class MarkLane:
    """Marks, of which the worst always get their sign."""

    def __init__(self, axis: Axis, marks: Iterable[Mark]) -> None:
        """The marks come worst first."""
        groups = defaultdict(list)
        for mark in marks:
            groups[mark.names, mark.tone].append(mark)
        self._groups = [Repeats(axis, each) for each in groups.values()]

    def __bool__(self) -> bool:
        return bool(self._groups)

    def clusters(self, view: View, sign_pixels: float) -> list[Cluster]:
        """The worst first. No two lie closer than the width of a sign, and none is cut by an edge."""
        found: dict[float, Cluster] = {}
        taken: list[float] = []
        for cluster in (each for repeats in self._groups for each in _runs(repeats, view, sign_pixels / 2)):
            near = bisect_left(taken, cluster.x - sign_pixels)
            if near < len(taken) and taken[near] < cluster.x + sign_pixels:
                found[taken[near]].covered.append(cluster)
            else:
                insort(taken, cluster.x)
                found[cluster.x] = cluster
        return list(found.values())


def _runs(repeats: Repeats, view: View, margin_pixels: float) -> Iterator[Cluster]:
    positions = repeats.positions
    first, past = int(positions.searchsorted(view.low)), int(positions.searchsorted(view.high, "right"))
    gaps = np.diff(positions[first:past], prepend=-np.inf)
    starts = (first + np.flatnonzero(gaps >= _REPEAT_PIXELS / view.scale)).tolist()
    for start, end in zip(starts, [*starts[1:], past], strict=False):
        x, last_x = (
            min(max(view.x(float(positions[index])), margin_pixels), view.width_pixels - margin_pixels)
            for index in (start, end - 1)
        )
        yield Cluster(x, last_x, repeats, slice(start, end))


def finding_marks(axis: Axis, findings: Iterable[Finding]) -> MarkLane:
    def mark_of(finding: Finding) -> Mark:
        tone, tip = Tone[finding.severity.name], f"{finding.id}: {finding.message}"
        position = axis.middle(finding.step)
        return Mark(finding.step, position, SHAPES[tone], tone, (finding.id,), tip, finding.more_steps)

    return MarkLane(axis, map(mark_of, sorted(findings, key=lambda finding: finding.severity.rank)))


def edit_marks(analysis: Analysis, axis: Axis) -> MarkLane:
    def mark_of(step: int) -> Mark:
        change = analysis.trace.steps.edited[step].change.value
        tip = f"Step {step} is {change} by a what-if"
        return Mark(step, axis.middle(step), SHAPES[Tone.EDIT], Tone.EDIT, (change,), tip)

    return MarkLane(axis, map(mark_of, analysis.trace.steps.edited))


def pointer_marks(analysis: Analysis, axis: Axis) -> MarkLane:
    """Where the GPU stopped or is sure to hang, and a real ring's pointers."""
    trace = analysis.trace
    marks = [mark for stop in trace.stops for mark in _stop_marks(analysis, axis, stop)]
    for step in sorted(set(trace.hangs) - {stop.step for stop in trace.stops}):
        tip = f"{analysis.names.actor(step).words} never ends, so its queue hangs here"
        marks.append(Mark(step, axis.middle(step), SHAPES[Tone.ERROR], Tone.ERROR, ("hangs",), tip))
    for each in sorted(ring_marks(trace), key=lambda mark: mark.name == "wrap"):
        step, position = min(each.position, len(trace.steps) - 1), axis.start(each.position)
        if each.name == "wrap":
            marks.append(Mark(step, position, "↺", Tone.MUTED, ("wrap",), "The ring wraps here"))
        else:
            names = (f"{each.name} pointer", each.name)
            tone = Tone.WARNING if each.name == "read" else Tone.QUERY
            marks.append(Mark(step, position, "▴", tone, names, f"The ring's {names[0]}"))
    return MarkLane(axis, marks)


def _stop_marks(analysis: Analysis, axis: Axis, stop: Stop) -> Iterator[Mark]:
    """The stop itself, and the two ends of the stretch that it lies in."""
    names = ("stopped here", "stopped") if is_placed(analysis, stop) else ("first suspect", "suspect")
    tip = f"{headline(analysis, stop)} {suspects(analysis, stop)}"
    yield Mark(stop.step, axis.middle(stop.step), SHAPES[Tone.ERROR], Tone.ERROR, names, tip)
    if (done := stop.last_done) is not None:
        yield Mark(done, axis.start(done + 1), "▴", Tone.DRAWN, ("done",), "All before this is done")
    if (lost := stop.unreached_from) is not None:
        yield Mark(
            lost,
            axis.start(lost),
            "▴",
            Tone.UNREACHED,
            ("never ran",),
            "Nothing from here on ran on this queue",
        )
