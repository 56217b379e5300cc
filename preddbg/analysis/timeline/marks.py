"""The lanes of single places: findings, and where the GPU and a ring's pointers stand."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from preddbg.analysis.causes.stop import headline, is_placed, suspects
from preddbg.analysis.rules.findings import Finding
from preddbg.analysis.run import Analysis
from preddbg.analysis.summaries.submission import ring_marks
from preddbg.analysis.timeline.axis import Axis, View
from preddbg.analysis.timeline.labels import SHAPES, Forms, Tone, forms
from preddbg.trace.stop.records import Stop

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
    unlisted: int = 0  # repeats after this one whose places are not known


@dataclass(slots=True)
class Cluster:
    """What one sign stands for in a view: a mark with its repeats, and lesser ones that lie under it."""

    x: float
    last_x: float
    marks: Sequence[Mark]
    covered: list[Mark] = field(default_factory=list)

    @property
    def label(self) -> Forms:
        first, count, unlisted = self.marks[0], len(self.marks), self.marks[-1].unlisted
        times = f"×{count:,}{'+' if unlisted else ''}" if count > 1 or unlisted else ""
        others = len({mark.names for mark in self.covered} - {first.names})
        titles = [f"{name} {times}".strip() for name in first.names]
        fullest = f"{titles[0]} and {others} more" if others else ""
        tone = Tone.MUTED if first.tone is Tone.NOTE else first.tone
        return forms(fullest, *titles, times, tone=tone)


class MarkLane:
    """Marks, of which the worst always get their sign."""

    def __init__(self, marks: Iterable[Mark]) -> None:
        """The marks come worst first."""
        groups = defaultdict(list)
        for mark in marks:
            groups[mark.names, mark.tone].append(mark)
        self._groups = [sorted(each, key=lambda mark: mark.position) for each in groups.values()]
        self._positions = [np.array([mark.position for mark in each]) for each in self._groups]

    def __bool__(self) -> bool:
        return bool(self._groups)

    def clusters(self, view: View, sign_pixels: float) -> list[Cluster]:
        """The worst first. No two lie closer than the width of a sign, and none is cut by an edge."""
        found: dict[float, Cluster] = {}
        taken: list[float] = []
        half = sign_pixels / 2
        for marks, positions in zip(self._groups, self._positions, strict=True):
            first, past = positions.searchsorted(view.low), positions.searchsorted(view.high, "right")
            xs = np.clip((positions[first:past] - view.low) * view.scale, half, view.width_pixels - half)
            starts = np.flatnonzero(np.diff(xs, prepend=-np.inf) >= _REPEAT_PIXELS).tolist()
            for start, end in zip(starts, [*starts[1:], len(xs)], strict=False):
                x, repeats = float(xs[start]), marks[first + start : first + end]
                near = bisect_left(taken, x - sign_pixels)
                if near < len(taken) and taken[near] < x + sign_pixels:
                    found[taken[near]].covered += repeats
                else:
                    insort(taken, x)
                    found[x] = Cluster(x, float(xs[end - 1]), repeats)
        return list(found.values())


def finding_marks(axis: Axis, findings: Iterable[Finding]) -> MarkLane:
    def mark_of(finding: Finding) -> Mark:
        tone, tip = Tone[finding.severity.name], f"{finding.id}: {finding.message}"
        position = axis.middle(finding.step)
        return Mark(finding.step, position, SHAPES[tone], tone, (finding.id,), tip, finding.more)

    return MarkLane(map(mark_of, sorted(findings, key=lambda finding: finding.severity.rank)))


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
    return MarkLane(marks)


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
