"""The lanes of what carries the work: frames, submits, markers, and each queue's ring and IBs."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from preddbg.analysis.frames import frame_starts, turn_starts
from preddbg.analysis.naming.markers import MarkerRegion
from preddbg.analysis.run import Analysis
from preddbg.analysis.summaries.submission import script_cost
from preddbg.analysis.timeline.axis import Axis
from preddbg.analysis.timeline.labels import Tone, Words, forms
from preddbg.analysis.timeline.lanes import Kind, Lane, Span
from preddbg.capture.model import Capture, Level, Queue
from preddbg.plain_text import counted, printable
from preddbg.trace.steps import Filler, Visit

_MOST_MARKER_ROWS = 4


def frame_lane(analysis: Analysis, axis: Axis) -> Lane:
    starts = frame_starts(analysis)
    ends = np.append(starts[1:], len(analysis.trace.steps))

    def describe(index: int) -> Span:
        return _band(analysis, "Frame", index, range(starts[index], ends[index]))

    return (
        Lane(Kind.FRAMES, "Frame").holding(axis, starts, ends, describe=describe).merging("frame", Tone.MUTED)
    )


def submit_lane(analysis: Analysis, axis: Axis) -> Lane:
    trace = analysis.trace
    starts = turn_starts(trace)
    ends = np.append(starts[1:], len(trace.steps))

    def describe(index: int) -> Span:
        steps = range(starts[index], ends[index])
        return _band(analysis, "Submit", trace.steps.visit(steps.start).submit, steps)

    # A submit that waits for another queue has several turns.
    noun = "submit" if len(starts) <= len(trace.capture.submits) else "turn"
    return (
        Lane(Kind.SUBMITS, "Submit").holding(axis, starts, ends, describe=describe).merging(noun, Tone.MUTED)
    )


def _band(analysis: Analysis, noun: str, number: int, steps: range) -> Span:
    """A frame or a submit, with what a script's lists and hazards cost in it."""
    title, cost = f"{noun} {number}", script_cost(analysis, steps)
    if not str(cost):
        return Span(Tone.MUTED, forms(title, str(number)), title)
    lists = f"{counted(len(cost.lists), 'list')} called from the ring. " if cost.lists else ""
    costs = (f"{lists}Cost: {cost}", f"Cost: {cost}", lists.rstrip(". "))
    with_cost = tuple((Words(title), Words(each, Tone.WARNING)) for each in costs if each)
    return Span(Tone.MUTED, with_cost + forms(title, str(number)), f"{title}. {costs[0]}")


def marker_lanes(analysis: Analysis, axis: Axis) -> list[Lane]:
    """A lane for each depth, the outermost first."""
    by_depth: defaultdict[int, list[MarkerRegion]] = defaultdict(list)
    for region in analysis.markers.regions:
        by_depth[region.depth].append(region)
    return [_marker_lane(axis, by_depth[depth]) for depth in sorted(by_depth)[:_MOST_MARKER_ROWS]]


def _marker_lane(axis: Axis, regions: Sequence[MarkerRegion]) -> Lane:
    def describe(index: int) -> Span:
        region = regions[index]
        return Span(Tone.MUTED, forms(region.text), region.text, is_filled=region.depth == 0)

    starts, ends = [each.first_step for each in regions], [each.last_step + 1 for each in regions]
    lane = Lane(Kind.MARKERS, "Markers").holding(axis, starts, ends, describe=describe)
    return lane.merging("marker", Tone.MUTED)


def queue_names(capture: Capture) -> list[str]:
    """The name of each submit's queue. The graphics queue, or else the first, has the empty name."""
    keys = [(submit.queue, submit.ring) for submit in capture.submits]
    queues = sorted(set(keys), key=lambda key: (list(Queue).index(key[0]), key[1]))
    names = {}
    for queue, ring in queues[1:]:
        has_siblings = sum(other is queue for other, _ in queues) > 1
        names[queue, ring] = queue.capitalize() + (f" {ring}" if has_siblings else "")
    return [names.get(key, "") for key in keys]


def queue_lanes(analysis: Analysis, axis: Axis, submits: Sequence[int], name: str) -> list[Lane]:
    """The ring, IB1 and IB2 lanes of some submits. Those of another queue than the first have its name."""
    steps, wanted = analysis.trace.steps, set(submits)
    visits = [each for each in steps.visits if each.submit in wanted and each.last_step >= each.first_step]
    visits.sort(key=lambda visit: visit.first_step)
    ib1, ib2 = ([each for each in visits if each.level is level] for level in (Level.IB1, Level.IB2))
    ring_steps = np.flatnonzero(steps.level_column == Level.RING)
    ring_steps = ring_steps[np.isin(steps.submit_column[ring_steps], submits)]
    calls = {each.entry_step: each for each in ib1 if each.entry_step is not None}
    return [
        _ring_lane(
            Lane(Kind.RING, f"{name} ring" if name else "Ring"), analysis, axis, ring_steps, calls=calls
        ),
        _buffer_lane(Lane(Kind.IB1, name or "IB1"), analysis, axis, ib1),
        _buffer_lane(Lane(Kind.IB2, f"{name} IB2".strip()), analysis, axis, ib2),
    ]


def _ring_lane(
    lane: Lane, analysis: Analysis, axis: Axis, steps: np.ndarray, *, calls: dict[int, Visit]
) -> Lane:
    """A span for each call, and one for each run of other packets."""
    trace, names = analysis.trace, analysis.names
    is_call = np.isin(steps, list(calls))
    is_cut = (np.diff(steps) > 1) | is_call[1:] | is_call[:-1]
    starts = steps[np.append(True, is_cut)[: len(steps)]]
    ends = steps[np.append(is_cut, True)[: len(steps)]] + 1
    has_width = axis.positions[ends] > axis.positions[starts]
    starts, ends = starts[has_width], ends[has_width]
    reasons = {each.step: each.because for each in script_cost(analysis).lists}

    def describe(index: int) -> Span:
        step, end = int(starts[index]), int(ends[index])
        if step not in calls:
            size = axis.start(end) - axis.start(step)
            title = f"{size:,} packets" if size > 1 else names.packet_name(axis.step_at(axis.start(step)))
            return Span(Tone.RING, forms(title, f"×{size:,}" if size > 1 else ""), title, is_filled=False)
        called = buffer_name(analysis, calls[step])
        if step in reasons:
            reason = f"{called} is called from the ring: it {reasons[step]}"
            remark = forms(reason, f"{called} {reasons[step]}", reasons[step], tone=Tone.WARNING)
            return Span(Tone.WARNING, (), reason + _on_line(analysis, step), remark)
        call = "implied call" if trace.steps.filler(step) is Filler.IMPLIED_CALL else "call"
        remark = forms(f"{call} of {called}", call, "call", tone=Tone.MUTED)
        return Span(Tone.RING, (), f"{call} of {called}", () if trace.capture.is_script else remark)

    return lane.holding(axis, starts, ends, describe=describe).merging("part", Tone.RING)


def _buffer_lane(lane: Lane, analysis: Analysis, axis: Axis, visits: Sequence[Visit]) -> Lane:
    tone = Tone.IB2 if lane.kind is Kind.IB2 else Tone.IB1

    def describe(index: int) -> Span:
        visit = visits[index]
        name = buffer_name(analysis, visit)
        title = name if visit.level_known else f"{name} (level not known)"
        if not (analysis.trace.capture.is_script and visit.level is Level.IB2 and visit.entry_step):
            return Span(tone, forms(title, name, counted(visit.size_dwords, "dword")), title)
        reason = f"{name} is called from IB1: it uses no predication buffer"
        remark = forms(f"← {reason}", "← uses no predication buffer", tone=Tone.MUTED)
        return Span(tone, forms(name), reason + _on_line(analysis, visit.entry_step), remark)

    starts, ends = [each.first_step for each in visits], [each.last_step + 1 for each in visits]
    return lane.holding(axis, starts, ends, describe=describe).merging("IB", tone)


def buffer_name(analysis: Analysis, visit: Visit) -> str:
    """A script's context is split into several IBs, which all go by its name."""
    symbol = analysis.names.symbol(visit.location) if analysis.trace.capture.is_script else None
    return printable(symbol.name) if symbol else analysis.names.visit(visit)


def _on_line(analysis: Analysis, call_step: int) -> str:
    """Name the line that made a list run where it does: its predicate's, or else the one that runs it."""
    trace, names = analysis.trace, analysis.names
    visit = trace.steps.visit(min(call_step + 1, len(trace.steps) - 1))
    steps = np.frombuffer(trace.predicate_steps, np.uint32)
    inside = steps[slice(*steps.searchsorted(np.array([visit.first_step, visit.last_step + 1], np.uint32)))]
    calls = map(names.call, inside.tolist())
    cause = next((call for call in calls if call and call.name == "SetPredicationBuffer"), None)
    call = cause or names.call(call_step) or names.call(call_step - 1)
    return f" (line {call.line})" if call else ""
