"""Which query slot or predicate word matters at the cursor."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from enum import Enum, auto

from preddbg.analysis.causes.deciders import sources_of
from preddbg.analysis.causes.evidence import deciding, hops, words_of
from preddbg.analysis.causes.explanation import Source
from preddbg.analysis.run import Analysis, kept
from preddbg.trace.counters import DumpKind
from preddbg.trace.decisions import Comparison, Decision, Predicate
from preddbg.trace.engines import Writer
from preddbg.trace.queries import Query
from preddbg.trace.trace import Trace

_MAX_LOOK = 48  # dumps or predicates, either side of the cursor


@dataclass(frozen=True, slots=True)
class Subject:
    """A query slot, or with no `kind` a plain word."""

    location: int
    kind: DumpKind | None
    size_dwords: int = 0  # of a plain word
    workaround: bool = False  # the scratch that gfx9's dummy dumps go to


class Tie(Enum):
    """What a subject has to do with the cursor."""

    READ = auto()  # a condition read it, and it is shown as it was then
    WRITTEN = auto()
    OPEN = auto()
    EARLIER = auto()
    LATER = auto()
    PICKED = auto()


@dataclass(frozen=True, slots=True)
class Focus:
    """The slot or word to show, and why it was chosen."""

    subject: Subject
    tie: Tie
    sources: tuple[Source, ...] = ()  # for READ: each link of the condition
    link: int = 0  # the one that `subject` is
    step: int | None = None  # it is shown as this step left it, wherever the cursor is


def focus_at(analysis: Analysis, step: int, work: int | None = None) -> Focus | None:
    """Choose what to show with the cursor on a step, and on one piece of its work. None if nothing."""
    trace = analysis.trace
    queries = trace.queries
    if trace.columns.may_run[step] and (query := queries.dumped_at(step)):
        return Focus(_slot(query), Tie.WRITTEN)
    own = trace.decision(step) if work is None else trace.work_decision(work)
    made = [] if work is not None else [each for each in trace.made_at(step)[:8] if each.evidence]
    for decision in (*made, *deciding(own), *own.conditions()):
        if focus := _read_by(analysis, decision):
            return focus
    position = bisect_right(trace.predicate_steps, step)
    dumped = bisect_right(trace.dumps, step, key=lambda dump: dump.step)
    recent = reversed(trace.dumps[max(dumped - _MAX_LOOK, 0) : dumped])
    last = next((dump for dump in recent if not queries.is_dummy(dump.step)), None)
    if focus := _feeding(trace, step, position):
        return focus
    if query := queries.open_at(step):
        return Focus(_slot(query), Tie.OPEN)
    for earlier in range(position - 1, max(position - _MAX_LOOK, 0) - 1, -1):
        if last and trace.predicate_steps[earlier] < last.step:
            break
        if focus := _read_by(analysis, _state(trace, earlier)):
            return focus if earlier == position - 1 else Focus(focus.subject, Tie.EARLIER)
    if last:
        return Focus(_slot(queries.query_of(last)), Tie.EARLIER)
    near = (use for use in _uses_near(analysis, step, 4) if not use[1].workaround)
    return next((Focus(subject, Tie.LATER if at > step else Tie.EARLIER) for at, subject in near), None)


def focus_of(analysis: Analysis, step: int) -> Focus | None:
    """The slot or word that the packet at this step dumps to or reads, as it was then."""
    trace = analysis.trace
    if query := trace.queries.dumped_at(step):
        return Focus(_slot(query), Tie.PICKED, step=step)
    for decision in trace.made_at(step)[:8]:
        if decision.evidence and (focus := _read_by(analysis, decision)):
            return with_link(focus, len(focus.sources) - 1)
    for kind in DumpKind:
        steps, locations = trace.queries.read_packets(kind)
        for location in locations[steps == step].tolist():
            return Focus(Subject(location, kind), Tie.PICKED, step=step)
    return None


def with_link(focus: Focus, link: int) -> Focus:
    """Show another link of a continued predicate."""
    return Focus(_subject_of(focus.sources[link]), focus.tie, focus.sources, link)


def subjects_near(analysis: Analysis, step: int, most: int) -> list[Subject]:
    """The slots and words that are used closest to a step, the closest first."""
    return list(dict.fromkeys(subject for _, subject in _uses_near(analysis, step, most)))[:most]


def _uses_near(analysis: Analysis, step: int, most: int) -> list[tuple[int, Subject]]:
    trace = analysis.trace
    middle = bisect_left(trace.dumps, step, key=lambda dump: dump.step)
    dumps = trace.dumps[max(middle - 2 * most, 0) : middle + 2 * most]
    uses = [(dump.step, _slot(trace.queries.query_of(dump))) for dump in dumps]
    middle = bisect_left(trace.decisions, step, key=lambda decision: decision.step)
    for decision in trace.decisions[max(middle - 8 * most, 0) : middle + 8 * most]:
        if decision.evidence:
            uses += [(source.step, _subject_of(source)) for source in _sources(analysis, decision)[-1:]]
    return sorted(uses, key=lambda use: abs(use[0] - step))


def _slot(query: Query) -> Subject:
    return Subject(query.location, query.kind, workaround=query.is_dummy)


def evidence_of(trace: Trace, source: Source) -> Predicate | Comparison:
    return next(each.evidence for each in trace.made_at(source.step) if each.evidence)


def _state(trace: Trace, position: int) -> Decision:
    return trace.decisions[trace.predicate_indices[position]]


def _subject_of(source: Source) -> Subject:
    return Subject(source.location, source.kind, source.size_dwords)


@kept(128)
def _sources(analysis: Analysis, decision: Decision) -> tuple[Source, ...]:
    return tuple(dict.fromkeys(sources_of(decision)))


@kept(16)
def _read_by(analysis: Analysis, decision: Decision) -> Focus | None:
    """Of a chain, show the link at which its condition came true, or else the last."""
    sources = _sources(analysis, decision)
    if not sources:
        return None
    found = (evidence_of(analysis.trace, source) for source in sources)
    true = (index for index, each in enumerate(found) if isinstance(each, Predicate) and each.condition.value)
    link = next(true, len(sources) - 1)
    return Focus(_subject_of(sources[link]), Tie.READ, sources, link)


def _feeding(trace: Trace, step: int, position: int) -> Focus | None:
    """The word that this packet writes on its way to the next predicate."""
    for following in range(position, min(position + 2, len(trace.predicate_steps))):
        words = words_of(_state(trace, following))
        for hop in hops(words[0]) if words else ():
            if hop.write and hop.write.step == step and hop.write.writer is not Writer.CPU:
                return Focus(Subject(hop.location, None, len(words) if hop is words[0] else 1), Tie.WRITTEN)
    return None
