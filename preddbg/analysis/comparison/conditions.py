"""What an unknown verdict turns on, with no address in it, so that two runs can be compared."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from preddbg.analysis.causes import wording
from preddbg.analysis.causes.evidence import chain_of, hops, is_bracketed, words_of, work_between
from preddbg.analysis.comparison.alignment import Pairs
from preddbg.analysis.run import Analysis
from preddbg.capture.source import WorkKind
from preddbg.pm4.enums import PredicateOp
from preddbg.trace.counters import CounterDump, DumpKind
from preddbg.trace.decisions import Cause, Comparison, Decision, QueryResult
from preddbg.trace.locations import during
from preddbg.trace.trace import Trace
from preddbg.trace.work import KINDS

_MOST_DEPTH = 32  # conditions inside conditions
_OPERATIONS = {op.value: op.name for op in PredicateOp}
_KINDS = {
    Cause.UNSEEN: "a predicate that is not captured",
    Cause.COND_EXEC: "COND_EXEC",
    Cause.PRED_EXEC: "PRED_EXEC",
    Cause.BRANCH: "a conditional IB",
    Cause.MISSING_ARM: "an arm that is not captured",
    Cause.DRAW_COUNT: "a draw count in memory",
    Cause.DERAILED: "lost packet boundaries",
    Cause.UNDEFINED: "an undefined packet",
    Cause.HANG: "a possible hang",
    Cause.STOPPED: "a possible stop",
}


class Aspect(StrEnum):
    KIND = "kind"
    POLARITY = "polarity"
    WAIT = "wait"
    COUNTED = "counted"

    @property
    def words(self) -> str:
        return {Aspect.KIND: "kind of condition", Aspect.COUNTED: "counted draws"}.get(self, self.value)


@dataclass(frozen=True, slots=True)
class ConditionChange:
    """One way in which the conditions of a piece of work differ, with each side in words."""

    aspect: Aspect
    before: str
    after: str

    def __str__(self) -> str:
        return f"{self.aspect.words.capitalize()}: was {self.before}, now {self.after}."


class _Condition(NamedTuple):
    """One test that the work has to pass."""

    kind: str
    polarity: str = ""
    wait: str = ""
    counted: frozenset[int] | None = None  # indices of work; None unless the capture shows the query


class ConditionComparer:
    """Compares the conditions of paired work. Only those that are in doubt count."""

    def __init__(self, before: Analysis, after: Analysis, pairs: Pairs) -> None:
        self._runs = before, after
        self._readers = _Reader(before.trace), _Reader(after.trace)
        self._partners = np.full(len(before.trace.work), -1)
        self._partners[pairs[0]] = pairs[1]
        self._same_draws: dict[tuple[frozenset[int], frozenset[int]], bool] = {}

    def between(self, before: int, after: int) -> tuple[ConditionChange, ...]:
        """What differs between a piece of work in the first run and one in the second."""
        old, new = self._readers[0].of_work(before), self._readers[1].of_work(after)
        if [each.kind for each in old] != [each.kind for each in new]:
            kinds = (" and ".join(each.kind for each in side) or "none" for side in (old, new))
            return (ConditionChange(Aspect.KIND, *kinds),)
        found = (change for pair in zip(old, new, strict=True) for change in self._compare(*pair))
        return tuple(dict.fromkeys(found))

    def _compare(self, old: _Condition, new: _Condition) -> Iterator[ConditionChange]:
        if old.polarity != new.polarity:
            yield ConditionChange(Aspect.POLARITY, old.polarity, new.polarity)
        if old.wait != new.wait:
            yield ConditionChange(Aspect.WAIT, old.wait, new.wait)
        if not self._are_same_draws(old.counted, new.counted):
            was, now = _draws_words(self._runs[0], old.counted), _draws_words(self._runs[1], new.counted)
            yield ConditionChange(Aspect.COUNTED, was, now if now != was else f"other work as {now}")

    def _are_same_draws(self, old: frozenset[int] | None, new: frozenset[int] | None) -> bool:
        if old is None or new is None:
            return old is new
        if (old, new) not in self._same_draws:
            self._same_draws[old, new] = set(self._partners[list(old)].tolist()) == new
        return self._same_draws[old, new]


class _Reader:
    """Reads the conditions of one run's work."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._by_decision: dict[int, list[_Condition]] = {}
        self._counting: dict[tuple[DumpKind, int], list[int]] = {}
        self._by_queries: dict[tuple[tuple[int, int], ...], frozenset[int]] = {}
        self._resolved_slots = dict(
            zip(*(each.tolist() for each in trace.queries.read_packets(DumpKind.OCCLUSION)), strict=True)
        )

    def of_work(self, index: int) -> list[_Condition]:
        """In order of kind, since it does not matter which condition lies inside which."""
        decision = self._trace.work_decision(index)
        return sorted([*self._conditions(decision, 0), *self._on_writes(decision)], key=lambda each: each[:3])

    def _on_writes(self, decision: Decision) -> Iterator[_Condition]:
        """The conditions under which the words that it reads are written. RADV inverts a COND_EXEC so."""
        words = (hop for each in _in_doubt(decision) for word in words_of(each) for hop in hops(word))
        writes = {word.write: word.location for word in reversed(list(words)) if word.write}
        for write, location in writes.items():
            value = write.constant_at(location)
            stored = "a write" if value is None else f"a write of {wording.number(value)}"
            for each in self._conditions(write.decision, 0):
                polarity = f"{stored} that is {each.polarity or 'conditional'}"
                yield each._replace(kind=f"a write under {each.kind}", polarity=polarity)

    def _conditions(self, decision: Decision, depth: int) -> list[_Condition]:
        if decision.index not in self._by_decision:
            found = (self._of(each, depth) for each in _in_doubt(decision)) if depth < _MOST_DEPTH else ()
            self._by_decision[decision.index] = [condition for each in found for condition in each]
        return self._by_decision[decision.index]

    def _of(self, decision: Decision, depth: int) -> list[_Condition]:
        if decision.cause is Cause.PREDICATE:
            return [self._predicate(decision)]
        if decision.cause is Cause.NOT:
            inner = self._conditions(decision.parts[0], depth + 1)
            return [each._replace(polarity=f"not {each.polarity or 'taken'}") for each in inner]
        if decision.cause is Cause.EITHER:
            inner = [each for part in decision.parts for each in self._conditions(part, depth + 1)]
            perhaps = (each._replace(kind=f"perhaps {each.kind.removeprefix('perhaps ')}") for each in inner)
            return list(dict.fromkeys(perhaps))
        polarity = ""
        if decision.cause is Cause.BRANCH and isinstance(decision.evidence, Comparison):
            polarity = f"taken if the value is {wording.comparison(decision.evidence)}"
        kind = _KINDS.get(decision.cause, decision.cause.name)
        return [_Condition(kind, polarity, counted=self._counted(self._resolved(decision)))]

    def _predicate(self, decision: Decision) -> _Condition:
        """A query counts the same however many slots it is split over, so only unseen slots are numbered."""
        chain = chain_of(decision)
        links = [link for _, link in chain.links]
        queries = [link.query for link in links if link.query and is_bracketed(link.query)]
        kind = " or ".join(sorted({_OPERATIONS.get(link.op, f"operation {link.op}") for link in links}))
        streams = {
            each.begin.counter for each in queries if each.begin and each.begin.kind is DumpKind.STREAMOUT
        }
        if streams:
            kind += f" on stream {', '.join(map(str, sorted(streams)))}"
        if len(links) > 1 and len(links) > len(queries):
            kind += f" over {len(links)} addresses"
        if chain.before is not None:
            kind += " continuing one that is not known"
        if any(link.flaw for link in links):
            kind = f"an undefined {kind}"
        fails, holds = wording.condition_words(links[-1].op)
        return _Condition(
            kind,
            polarity=f"skipped if {fails if wording.runs_if(links[-1]) else holds}",
            wait="not waiting" if any(link.query and not link.waits for link in links) else "waiting",
            counted=self._counted(queries + self._resolved(decision)),
        )

    def _resolved(self, decision: Decision) -> list[QueryResult]:
        """The queries whose results OCCLUSION_QUERY packets put in the words that a condition reads."""
        steps = {hop.write.step for word in words_of(decision) for hop in hops(word) if hop.write}
        slots = ((self._resolved_slots.get(step), during(step)) for step in sorted(steps))
        results = (self._trace.slots.occlusion(slot, tick) for slot, tick in slots if slot is not None)
        return [result for result in results if is_bracketed(result)]

    def _counted(self, queries: list[QueryResult]) -> frozenset[int] | None:
        if not queries:
            return None
        key = tuple((each.begin.step, each.end.step) for each in queries if each.begin and each.end)
        if key not in self._by_queries:
            self._by_queries[key] = frozenset(index for each in queries for index in self._inside(each))
        return self._by_queries[key]

    def _inside(self, query: QueryResult) -> list[int]:
        assert query.begin is not None
        draws, between = self._counting_draws(query.begin), work_between(query)
        return draws[bisect_left(draws, between.start) : bisect_left(draws, between.stop)]

    def _counting_draws(self, dump: CounterDump) -> list[int]:
        """The draws that are made while this dump's counter counts."""
        trace, key = self._trace, (dump.kind, dump.counter)
        if key not in self._counting:
            counts = trace.work.kind_column == KINDS.index(WorkKind.DRAW)
            if dump.kind is DumpKind.OCCLUSION:
                starts = [control.step for control in trace.count_controls]
                is_on = np.array([control.may_count(dump.counter) for control in trace.count_controls])
                counts &= is_on[np.searchsorted(starts, trace.work.step_column, "right") - 1]
            self._counting[key] = np.flatnonzero(counts).tolist()
        return self._counting[key]


def _in_doubt(decision: Decision) -> list[Decision]:
    """The conditions that may fail, each once, whichever call or submit they came through."""
    found: dict[int, Decision] = {}
    waiting = [decision]
    while waiting:
        each = waiting.pop()
        if each.cause in (Cause.BOTH, Cause.CALL, Cause.CARRIED):
            waiting.extend(reversed(each.parts))
        elif not each.runs_for_certain:
            found[each.index] = each
    return list(found.values())


def _draws_words(analysis: Analysis, counted: frozenset[int] | None) -> str:
    if counted is None:
        return "not captured"
    return str(wording.some_work(analysis.names, sorted(counted), "and")) if counted else "none"
