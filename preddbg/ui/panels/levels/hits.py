"""What lies at a point of the timeline: what its tooltip says, and where a click or a double click leads."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF

from preddbg.analysis.timeline.labels import SHAPES, Tone
from preddbg.analysis.timeline.lanes import Kind, Lane
from preddbg.analysis.totals import totals
from preddbg.ui.panels.levels.drawing import sign_pixels
from preddbg.ui.panels.levels.rows import Rows
from preddbg.ui.theme import verdict_look

_REACH_PIXELS = 5  # how near a point must be to a thin box
_MOST_TIPS = 6


@dataclass(frozen=True, slots=True)
class Hit:
    """Something under the pointer."""

    step: int
    lines: tuple[str, ...]
    steps: range = range(0)  # to zoom to
    work: int | None = None
    is_ruler: bool = False  # a frame or a submit, to which one click zooms


def hit_at(rows: Rows, point: QPointF) -> Hit | None:
    lane, x = rows.lane_at(point.y()), point.x() - rows.frame.left()
    if lane is None or x < -_REACH_PIXELS:
        return None
    if lane.kind is Kind.DRAWS:
        hit = _work_hit(rows, x)
    elif lane.kind in rows.timeline.marks:
        hit = _mark_hit(rows, lane, x)
    else:
        hit = _span_hit(rows, lane, x)
    step = rows.timeline.axis.step_at(rows.view.position(x))
    return hit or Hit(step, _packet_lines(rows, step))


def _packet_lines(rows: Rows, step: int) -> tuple[str, str]:
    names = rows.timeline.analysis.names
    return f"Step {step}: {names.packet_name(step)}", names.summary(step)


def _extent(steps: range) -> str:
    return f"Steps {steps.start}–{steps[-1]}" if len(steps) > 1 else f"Step {steps.start}"


def _span_hit(rows: Rows, lane: Lane, x: float) -> Hit | None:
    near = [
        box
        for box in rows.timeline.boxes(lane, rows.view)
        if box.left - _REACH_PIXELS <= x <= box.right + _REACH_PIXELS
    ]
    if not near:
        return None
    box = min(near, key=lambda box: max(box.left - x, x - box.right))
    step = min(max(rows.timeline.axis.step_at(rows.view.position(x)), box.steps.start), box.steps[-1])
    work = totals(rows.timeline.analysis, box.steps.start, box.steps[-1])
    lines = (box.span.tip, _extent(box.steps) + (f": {work}" if work.work else ""))
    is_ruler = lane.kind in (Kind.FRAMES, Kind.SUBMITS)
    return Hit(step, lines if is_ruler else lines + _packet_lines(rows, step), box.steps, is_ruler=is_ruler)


def _work_hit(rows: Rows, x: float) -> Hit | None:
    analysis, lane = rows.timeline.analysis, rows.timeline.work
    near, work = lane.near(rows.view, x), analysis.trace.work
    index = lane.nearest(near, rows.view.position(x))
    if index is None:
        return None
    steps = range(work.steps[near.start], work.steps[near[-1]] + 1)
    if len(near) == 1:
        decision = analysis.trace.work_decision(index)
        look = verdict_look(decision.verdict, decision.lean, decision.race)
        title = f"{analysis.names.work(index).words.capitalize()}: {look}"
        return Hit(steps.start, (title, *_packet_lines(rows, steps.start)), work=index)
    counts = np.bincount(lane.tones[near.start : near.stop]).tolist()
    shares = [
        f"{SHAPES[tone]} {count:,} {tone.name.lower()}"
        for tone, count in zip(Tone, counts, strict=False)
        if count
    ]
    title = f"Draws {near.start + 1}–{near.stop}: {'  '.join(shares)}"
    return Hit(work.steps[index], (title, _extent(steps)), steps, work=index)


def _mark_hit(rows: Rows, lane: Lane, x: float) -> Hit | None:
    """A sign is hit from its label too, which is the nearest thing to point at."""
    size = sign_pixels()
    clusters = rows.timeline.marks[lane.kind].clusters(rows.view, size)
    on_sign = [each for each in clusters if abs(each.x - x) <= size / 2]
    on_range = [each for each in clusters if each.x <= x <= each.last_x + _REACH_PIXELS]
    on_label = sorted(
        (each for each in clusters if abs(each.x - x) <= 8 * size), key=lambda each: abs(each.x - x)
    )
    cluster = next(iter(on_sign + on_range + on_label), None)
    if cluster is None:
        return None
    steps = cluster.steps
    step = cluster.nearest_step(rows.view.position(x)) if on_range and not on_sign else int(steps[0])
    extent = range(steps[0], steps[-1] + 1) if len(steps) > 1 else range(0)
    repeats = f"{len(steps):,} times. {_extent(extent)}" if extent else ""
    covered = [each.repeats.tip(int(each.steps[0])) for each in cluster.covered[:_MOST_TIPS]]
    return Hit(step, (cluster.repeats.tip(step), repeats, *covered), extent)
