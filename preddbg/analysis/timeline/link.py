"""The link at the cursor: ① what was read, ② the packet that read it, and ③ the draw that it governs."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from preddbg.analysis.causes.evidence import chain_of, deciding, hops
from preddbg.analysis.causes.explanation import Reason, Role
from preddbg.analysis.causes.wording import number, value_of
from preddbg.analysis.run import Analysis, kept
from preddbg.analysis.timeline.labels import Forms, Tone, Words, forms
from preddbg.plain_text import counted
from preddbg.trace.counters import DumpKind
from preddbg.trace.decisions import Cause, Decision, Predicate, QueryResult, Word
from preddbg.trace.engines import Writer
from preddbg.trace.queries import kind_read_by

_HANDED_ON = (Cause.CARRIED, Cause.CALL, Cause.NOT)  # their first part is the decision that matters
_MOST_HOPS = 8


class Badge(IntEnum):
    """The numbers, in the order in which things happen."""

    SOURCE = 1
    SETTER = 2
    WORK = 3


@dataclass(frozen=True, slots=True)
class End:
    """One numbered place of the link."""

    badge: Badge
    step: int  # where a click goes
    first_step: int  # of a query, its begin
    caption: Forms = ()
    locations: tuple[int, ...] = ()  # of the source: a slot, or a word and those that it was copied from
    work: int | None = None


def link_at(analysis: Analysis, step: int, work: int | None) -> tuple[End, ...]:
    """The ends that there are with the cursor on a step, and on one piece of its work."""
    trace = analysis.trace
    if work is None:
        own = trace.decision(step)
        return _causes(analysis, trace.predicate(step) if own.runs_for_certain else own)
    causes = _causes(analysis, trace.work_decision(work))
    return (*causes, End(Badge.WORK, step, step, work=work)) if causes else ()


def ends_by_row(chain: Sequence[Reason], link: Sequence[End]) -> dict[int, End]:
    """The links of a chain of causes that ① and ② stand for."""
    ends, found = {end.badge: end for end in link}, {}
    setter, source = ends.get(Badge.SETTER), ends.get(Badge.SOURCE)
    for row, reason in enumerate(chain):
        if setter and reason.role is Role.GOVERNED and setter.step in reason.steps:
            found[row], setter = setter, None
        elif source and not setter and reason.role is Role.READ and reason.location in source.locations:
            return found | {row: source}
    return found


@kept(16)
def _causes(analysis: Analysis, decision: Decision) -> tuple[End, ...]:
    for _ in range(_MOST_HOPS):
        decision = next(iter(deciding(decision)), decision)
        if decision.cause not in _HANDED_ON:
            break
        decision = decision.parts[0]
    evidence = decision.evidence
    if evidence is None or decision.cause is Cause.HANG:
        return ()
    names = analysis.names
    caption = forms(names.actor(decision.step).words, names.step(decision.step).words, tone=Tone.MUTED)
    setter = End(Badge.SETTER, decision.step, decision.step, caption)
    if isinstance(evidence, Predicate):
        # Of a continued predicate, the link at which its condition came true.
        evidence = next((link for _, link in chain_of(decision).links if link.condition.value), evidence)
    if isinstance(evidence, Predicate) and evidence.query:
        source = _query_end(analysis, evidence.query, kind_read_by(evidence.op))
    else:
        source = _word_end(analysis, evidence.words) if evidence.words else None
    return (source, setter) if source else (setter,)


def _query_end(analysis: Analysis, result: QueryResult, kind: DumpKind) -> End | None:
    steps = [dump.step for dump in (result.begin, result.end) if dump]
    if not steps:
        return None
    name = Words(slot_title(analysis, result.location))
    caption = ((name, Words(outcome_of(result, kind), Tone.MUTED)), (name,))
    return End(Badge.SOURCE, max(steps), min(steps), caption, (result.location,))


def _word_end(analysis: Analysis, words: tuple[Word, ...]) -> End | None:
    """The write furthest back, behind a driver's copies."""
    written = [hop.write for hop in hops(words[0]) if hop.write and hop.write.writer is not Writer.CPU]
    if own_call := analysis.names.call(words[0].step):  # its copy to scratch is only our reconstruction
        written = [write for write in written if analysis.names.call(write.step) is not own_call]
    if not written:
        return None
    step, value = written[-1].step, value_of(words)
    actor = Words(analysis.names.actor(step).words)
    caption: Forms = ((actor, Words("wrote the word", Tone.MUTED)), (actor,))
    if value is not None:
        caption = ((actor, Words(f"wrote the word, read as {number(value)}", Tone.MUTED)), *caption)
    return End(Badge.SOURCE, step, step, caption, tuple(hop.location for hop in hops(words[0])))


def slot_title(analysis: Analysis, location: int) -> str:
    """A slot's name at the start of a sentence."""
    number = analysis.names.slot_number(location)
    return analysis.names.address(location) if number is None else f"Slot {number}"


def outcome_of(result: QueryResult, kind: DumpKind) -> str:
    """What a query found, to follow its slot's name."""
    if result.overwritten_at is not None:
        return "is overwritten by another query"
    if result.truth.value is None:
        return "has no known result"
    if kind is DumpKind.STREAMOUT:
        return "overflowed" if result.truth.value else "did not overflow"
    if not result.truth.value:
        return "saw no samples"
    return f"saw {counted(result.known, 'sample')}" if result.exact else "saw samples"
