"""What a smaller run has to show: the same verdict for the same reason, or the same finding.

A reason is a value with no step and no address in it, so that two runs' reasons can be compared. The strict
one goes down to each word's writer and each kind of counted draw. The loose one stops at the kind of cause.
"""

import re
from collections.abc import Hashable

from preddbg.analysis.causes.evidence import (
    Counted,
    barren_of,
    chain_of,
    deciding,
    hops,
    is_bracketed,
    words_of,
    work_between,
)
from preddbg.analysis.causes.why import explain_work
from preddbg.analysis.rules.findings import Finding, find
from preddbg.analysis.run import Analysis
from preddbg.trace.decisions import ALWAYS, Cause, Decision, Origin, Predicate, QueryResult, Word
from preddbg.trace.engines import Writer
from preddbg.trace.locations import address_of
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import SKIPPED

_MOST_DEPTH = 16  # conditions inside conditions
_MOST_SKIPPED_WRITES = 16


class WorkGoal:
    """A piece of work, with its verdict, lean, race and reason."""

    def __init__(self, analysis: Analysis, index: int) -> None:
        trace = analysis.trace
        self.subject = analysis.names.work(index).words
        self.step = trace.work.steps[index]
        self.element: int | None = trace.work.elements[index]
        self.named_steps = explain_work(analysis, index).steps
        self.decision = trace.work_decision(index)
        self._kind = trace.work.kind(index)
        self._reasons = {strict: _work_reason(trace, index, strict=strict) for strict in (True, False)}

    def shown_by(self, analysis: Analysis, step: int, *, strict: bool) -> int | None:
        """The index of the work at this step that shows it, if there is one."""
        trace = analysis.trace
        index = next(
            (each for each in trace.work.at(step) if trace.work.elements[each] == self.element), None
        )
        if index is None or trace.work.kind(index) is not self._kind:
            return None
        decision = trace.work_decision(index)
        if _outcome(decision) != _outcome(self.decision):
            return None
        if strict and not decision.assumes <= self.decision.assumes:
            return None
        return index if _work_reason(trace, index, strict=strict) == self._reasons[strict] else None


class FindingGoal:
    """A finding, at its packet and with its severity."""

    def __init__(self, analysis: Analysis, finding: Finding) -> None:
        self.subject = finding.id
        self.step = finding.step
        self.element: int | None = None
        self.named_steps = finding.related
        self.decision = analysis.trace.decision(finding.step)
        self._reasons = {
            strict: _finding_reason(analysis.trace, finding, strict=strict) for strict in (True, False)
        }

    def shown_by(self, analysis: Analysis, step: int, *, strict: bool) -> Finding | None:
        alike = (each for each in find(analysis) if each.id == self.subject and each.step == step)
        wanted = self._reasons[strict]
        return next(
            (each for each in alike if _finding_reason(analysis.trace, each, strict=strict) == wanted), None
        )


Goal = WorkGoal | FindingGoal


def _finding_reason(trace: Trace, finding: Finding, *, strict: bool) -> Hashable:
    """A rule words each of its cases apart. A script has words of its own, which the result cannot have."""
    related = frozenset(int(trace.steps.opcode_column[step]) for step in finding.related)
    if not strict:
        return finding.severity, related
    plain = " ".join(part for part in finding.message.parts if isinstance(part, str))
    return finding.severity, related, frozenset(re.findall(r"\b[a-z]{4,}?(?=s?\b)", plain))


def _outcome(decision: Decision) -> Hashable:
    return decision.verdict, decision.lean, decision.race


def _work_reason(trace: Trace, index: int, *, strict: bool) -> Hashable:
    decision = trace.work_decision(index)
    if decision is ALWAYS:  # that it runs in spite of a predicate may be the very bug
        return strict and trace.predicate(trace.work.steps[index]).verdict is SKIPPED
    return _reason(trace, decision, strict, _MOST_DEPTH)


def _reason(trace: Trace, decision: Decision, strict: bool, depth: int) -> Hashable:
    causes = (_cause(trace, each, strict, depth) for each in deciding(decision)) if depth else ()
    return _outcome(decision), frozenset(causes)


def _cause(trace: Trace, decision: Decision, strict: bool, depth: int) -> Hashable:
    parts = tuple(_reason(trace, part, strict, depth - 1) for part in decision.parts)
    evidence = decision.evidence
    asked = (evidence.op, evidence.action) if isinstance(evidence, Predicate) else None
    if not strict:
        return decision.cause, asked, parts
    if decision.cause is Cause.PREDICATE:
        return asked, frozenset(_link(trace, link) for link in deciding_links(decision))
    if isinstance(evidence, Predicate):
        return decision.cause, _link(trace, evidence)
    return decision.cause, parts, tuple(_word(trace, word) for word in words_of(decision))


def deciding_links(decision: Decision) -> list[Predicate]:
    """The links of a continued predicate whose own answer is that of the whole."""
    links = [link for _, link in chain_of(decision).links]
    whole = links[-1].condition.value
    alike = [link for link in links if link.query is None or link.pending or link.query.truth.value is whole]
    return alike or links


def _link(trace: Trace, link: Predicate) -> Hashable:
    asked = link.op, link.waits, link.flaw, link.pending, link.arrived, link.stale is None
    return asked, tuple(_word(trace, word) for word in link.words), link.query and _query(trace, link.query)


def _query(trace: Trace, query: QueryResult) -> Hashable:
    dumps = query.begin is None, query.end is None, is_bracketed(query), query.overwritten_at is None
    state = query.truth.value, query.ready, query.counted, query.doubted, query.by_shaders
    return dumps, state, frozenset(deciding_draws(trace, query))


def deciding_draws(trace: Trace, query: QueryResult) -> dict[Hashable, int]:
    """The index of the first draw of each kind that accounts for a query's result, by that kind."""
    if query.begin is None:
        return {}
    counter = query.begin.counter
    firsts: dict[Hashable, Counted] = {}
    for index, share, control in trace.shares(work_between(query), query.begin.kind, counter):
        decision = trace.work_decision(index)
        kind = _outcome(decision), bool(share.known), share.exact, share.lean, control.may_count(counter)
        if kind not in firsts:
            firsts[kind] = Counted(index, decision, share)
    accounting = {kind: draw for kind, draw in firsts.items() if _accounts_for(draw, query)}
    barren = {kind: barren_of(trace, draw) for kind, draw in accounting.items()}
    return {(kind, why and why.lack): accounting[kind].index for kind, why in barren.items()}


def _accounts_for(draw: Counted, query: QueryResult) -> bool:
    if query.truth.value is False:
        return True
    adds = bool(draw.share.known) and draw.decision.may_run
    return adds if query.truth.value and query.counted else adds or draw.is_open


def _word(trace: Trace, word: Word) -> Hashable:
    return tuple(_hop(trace, hop) for hop in hops(word))


def _hop(trace: Trace, word: Word) -> Hashable:
    """A word's value, who wrote it, who would have but was skipped, and what is in doubt."""
    opcodes, write, doubt = trace.steps.opcode_column, word.write, word.doubted
    writer = None
    if write is not None and write.writer is not Writer.CPU:
        writer = int(opcodes[write.step]), _outcome(write.decision)
    skipped = frozenset(
        (int(opcodes[step]), trace.decision(step).cause) for step in skipped_writers(trace, word)
    )
    suspects = doubt and tuple(map(bool, (doubt.dispatches, doubt.draws, doubt.gaps, doubt.unknown_packets)))
    missing = word.hazard and word.hazard.missing
    return word.value, word.lean, word.origin is Origin.AFTER_RUN, writer, skipped, suspects, missing


def skipped_writers(trace: Trace, word: Word) -> list[int]:
    """The packets that would have written a word between its last write and its read."""
    if not trace.memory.journal.skipped:
        return []
    steps = trace.accesses.skipped_writes(address_of(word.location), 4)
    since = word.write.next_step if word.write else 0
    found: list[int] = steps[(steps >= since) & (steps < word.step)].tolist()
    return found[-_MOST_SKIPPED_WRITES:]
