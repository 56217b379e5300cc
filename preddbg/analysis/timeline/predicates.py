"""The lanes of the queries, and of the predicates that read them."""

import numpy as np

from preddbg.analysis.causes.evidence import original
from preddbg.analysis.run import Analysis
from preddbg.analysis.timeline.axis import Axis, Numbers
from preddbg.analysis.timeline.labels import SHAPES, Tone, Words, forms
from preddbg.analysis.timeline.lanes import Kind, Lane, Span
from preddbg.analysis.timeline.link import outcome_of, slot_title
from preddbg.pm4.enums import PredicateOp
from preddbg.trace.counters import DumpKind
from preddbg.trace.decisions import OFF_CAUSES, Cause, Decision, Predicate, QueryResult
from preddbg.trace.locations import after
from preddbg.trace.queries import Query
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import DRAWN, SKIPPED, UNKNOWN

_ORDERS = {DRAWN: "draw", SKIPPED: "skip"}
_SUBJECTS: dict[int, str] = {PredicateOp.ZPASS: "occlusion", PredicateOp.PRIMCOUNT: "stream-out"}


def query_lanes(analysis: Analysis, axis: Axis) -> list[Lane]:
    """One lane, and a second for the queries that begin while another is open."""
    pairs = np.concatenate([_query_steps(analysis.trace, kind) for kind in DumpKind], axis=1)
    firsts, lasts = pairs[:, pairs[0].argsort()]
    is_inner = firsts < np.maximum.accumulate(np.append(-1, lasts))[:-1]
    return [
        _query_lane(analysis, axis, firsts[rows], lasts[rows]) for rows in (~is_inner, is_inner) if rows.any()
    ]


def _query_steps(trace: Trace, kind: DumpKind) -> Numbers:
    """Two rows: each query's first and last step. They are the same if it lacks a begin or an end."""
    queries = trace.queries
    steps, locations = queries.dump_packets(kind)
    places, which = np.unique(locations, return_inverse=True)
    slots = np.array([queries.slot_at(kind, each) for each in places.tolist()], np.int64)[which]
    order = slots.argsort(kind="stable")
    steps, slots, is_end = steps[order], slots[order], (locations != slots)[order]
    begins = np.flatnonzero(~is_end[:-1] & is_end[1:] & (slots[:-1] == slots[1:]))
    lone = [step for step in np.delete(steps, [begins, begins + 1]).tolist() if not queries.is_dummy(step)]
    return np.array([np.append(steps[begins], lone), np.append(steps[begins + 1], lone)], np.int64)


def _query_lane(analysis: Analysis, axis: Axis, firsts: Numbers, lasts: Numbers) -> Lane:
    trace = analysis.trace

    def describe(index: int) -> Span:
        query = trace.queries.dumped_at(int(lasts[index]))
        assert query is not None
        name, number = slot_title(analysis, query.location), _number(analysis, query.location)
        if firsts[index] == lasts[index]:
            title = f"{name} has no {'end' if query.end_step is None else 'begin'}"
            return Span(Tone.WARNING, forms(title, name, number, tone=Tone.WARNING), title)
        result = _result_of(trace, query, int(lasts[index]))
        title = f"{name} {outcome_of(result, query.kind)}"
        label = forms(title, name, number, tone=Tone.TEXT if result.truth.value else Tone.MUTED)
        tone = Tone.UNKNOWN if result.truth.value is None else Tone.QUERY
        return Span(tone, label, title, is_filled=bool(result.truth.value))

    lane = Lane(Kind.QUERIES, "Queries").holding(axis, firsts, lasts + 1, describe=describe)
    return lane.merging("query", Tone.QUERY)


def _number(analysis: Analysis, location: int) -> str:
    number = analysis.names.slot_number(location)
    return "" if number is None else str(number)


def _result_of(trace: Trace, query: Query, end_step: int) -> QueryResult:
    """What the first predicate that read the query found, or else what the slot held at its end."""
    for decision in trace.made_at(query.readers[0]) if query.readers else ():
        if isinstance(decision.evidence, Predicate) and decision.evidence.query:
            return decision.evidence.query
    read = trace.slots.occlusion if query.kind is DumpKind.OCCLUSION else trace.slots.streamout
    return read(query.location, after(end_step))


def predicate_lane(analysis: Analysis, axis: Axis) -> Lane:
    """A span for as long as each predicate is in force."""
    trace = analysis.trace
    starts = np.frombuffer(trace.predicate_steps, np.uint32).astype(np.int64)
    ends = np.append(starts, len(trace.steps))[1:]
    indices = np.frombuffer(trace.predicate_indices, np.uint32)
    is_on = ~np.isin(trace.decision_causes, [cause.value for cause in OFF_CAUSES])
    # A state that was not captured matters only where it leaves a verdict open.
    open_steps = trace.work.step_column[trace.work_verdicts == UNKNOWN].astype(np.int64)
    is_idle = trace.decision_causes[indices] == Cause.UNSEEN.value
    is_idle[is_idle] = open_steps.searchsorted(starts[is_idle]) == open_steps.searchsorted(ends[is_idle])
    kept = is_on[indices] & (ends > starts) & ~is_idle
    indices = indices[kept]
    tones = np.where(trace.decision_races[indices], Tone.RACE, trace.decision_verdicts[indices])

    def describe(index: int) -> Span:
        return _predicate_span(analysis, trace.decisions[indices[index]], Tone(tones[index]))

    lane = Lane(Kind.PREDICATE, "Predicate").holding(axis, starts[kept], ends[kept], describe=describe)
    return lane.merging("predicate", Tone.MUTED, tones)


def _predicate_span(analysis: Analysis, state: Decision, tone: Tone) -> Span:
    shape, order = Words(SHAPES[tone], tone), _order(state)
    setter = state.parts[0] if state.cause is Cause.CARRIED else state
    evidence = setter.evidence
    if not isinstance(evidence, Predicate):
        order = "not captured" if setter.cause is Cause.UNSEEN else order
        span = ((shape, Words(order)), (shape,))
        return Span(tone, span, f"{shape.text} {order}", is_filled=setter.cause is not Cause.UNSEEN)
    if evidence.query is None:
        word = original(evidence.words[0]).location if evidence.words else evidence.location
        reads, brief = analysis.names.address(word), order
    else:
        reads, brief = (
            analysis.names.slot_name(evidence.location),
            _number(analysis, evidence.location) or order,
        )
    label = ((shape, Words(order), Words(reads, Tone.MUTED)), (shape, Words(brief)), (shape,))
    noun = _SUBJECTS.get(evidence.op, "buffer")
    return Span(tone, label, f"{shape.text} {order} · {noun} · {reads}")


def _order(state: Decision) -> str:
    """What a predicate tells the draws under it to do."""
    if state.verdict is UNKNOWN and state.lean is not None:
        return f"leans {_ORDERS[state.lean]}"
    if state.race and state.verdict in _ORDERS:
        return "draw or skip" if state.verdict is DRAWN else "skip or draw"
    return _ORDERS.get(state.verdict, state.verdict.label)
