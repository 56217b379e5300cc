"""The sets of steps that a search may start from, the smallest first."""

from collections.abc import Iterable, Iterator

import numpy as np

from preddbg.analysis.causes.evidence import hops
from preddbg.debugger.shrinking.goals import Goal, deciding_draws, skipped_writers
from preddbg.debugger.shrinking.memory import Facts
from preddbg.pm4.opcodes import SYNC_OPS, Op
from preddbg.trace.decisions import Cause, Decision, Predicate, QueryResult, Word
from preddbg.trace.locations import address_of
from preddbg.trace.steps import Entry, Filler
from preddbg.trace.trace import Trace

_MOST_FOLLOWED = 4000  # steps whose own causes are looked for
_MOST_WRITERS = 3  # of one range: a slot has its zeroing, its begin and its end
_NEAR_STEPS = 64


def starts(trace: Trace, goal: Goal, facts: Facts) -> Iterator[list[int]]:
    """Yield the chain of causes, then that with more and more barriers, and at last the whole run.

    A chain names a barrier only if it is missing, and no set but the last has work after the goal's.
    """
    steps = np.arange(len(trace.steps))
    later_work = set(trace.work.step_column[trace.work.step_column > goal.step].tolist())
    if goal.element is None:
        later_work.clear()
    causes = _Causes(trace, facts)
    causes.add([goal.step, *goal.named_steps])
    if (
        trace.steps.visit(goal.step).entry is Entry.IMPLIED
    ):  # it is there only as long as packets are around it
        packets = np.flatnonzero(trace.steps.is_packet_column)
        causes.add([*packets[packets < goal.step][-1:].tolist(), *packets[packets > goal.step][:1].tolist()])
    causes.follow(goal.decision)
    chain = causes.steps()
    yield sorted(chain - later_work)
    syncs = trace.columns.packets(*SYNC_OPS)
    named = np.array(sorted({goal.step, *chain}))
    is_near = named.searchsorted(syncs + _NEAR_STEPS) > named.searchsorted(syncs - _NEAR_STEPS)
    causes.add([*syncs[is_near & (syncs < named[-1])].tolist(), *facts.later_listings(sorted(chain))])
    yield sorted(causes.steps() - later_work)
    causes.add(syncs[(syncs > named[0]) & (syncs < named[-1])].tolist())
    yield sorted(causes.steps() - later_work)
    listed = steps[trace.steps.header_column != Filler.IMPLIED_CALL].tolist()
    yield [step for step in listed if step <= goal.step]
    yield [step for step in listed if step not in later_work]
    yield listed


class _Causes:
    """Gathers steps, and with each the steps that it needs in order to do what it did."""

    def __init__(self, trace: Trace, facts: Facts) -> None:
        self._trace = trace
        self._facts = facts
        self._found: set[int] = set()
        self._steps: list[int] = []
        self._decisions: list[Decision] = []
        self._followed: set[int] = set()

    def add(self, steps: Iterable[int]) -> None:
        for step in steps:
            if step >= 0 and step not in self._found:
                self._found.add(step)
                self._steps.append(step)

    def follow(self, *decisions: Decision) -> None:
        for decision in decisions:
            if decision.index not in self._followed:
                self._followed.add(decision.index)
                self._decisions.append(decision)

    def steps(self) -> set[int]:
        while (self._steps or self._decisions) and len(self._found) - len(self._steps) < _MOST_FOLLOWED:
            if self._decisions:
                self._add_for_decision(self._decisions.pop())
            else:
                self._add_for_step(self._steps.pop(0))
        return {step for step in self._found if self._trace.steps.filler(step) is not Filler.IMPLIED_CALL}

    def _add_for_step(self, step: int) -> None:
        trace, visit = self._trace, self._trace.steps.visit(step)
        self.follow(trace.decision(step), *trace.made_at(step))
        if visit.entry_step is not None:
            self.add([visit.entry_step])
        if visit.entry is Entry.CHAIN and visit.entry_step is not None:  # the arms before it may chain here
            between = np.arange(visit.entry_step, visit.first_step)
            self.add(between[trace.columns.has_opcode(between, [Op.INDIRECT_BUFFER])].tolist())
        if trace.work.at(step):
            self.follow(trace.predicate(step))
            barren = trace.barren.at(step)
            self.add([trace.count_control(step).step, *([barren.step] if barren else [])])
        if query := trace.queries.dumped_at(step):
            self.add(each for each in (query.begin_step, query.end_step) if each is not None)
        for location, size_bytes in self._facts.read_by(step):
            writers = trace.accesses.writes(address_of(location), size_bytes)
            self.add(writers[writers < step][-_MOST_WRITERS:].tolist())

    def _add_for_decision(self, decision: Decision) -> None:
        self.follow(*decision.parts)
        if decision.cause is Cause.STOPPED:
            self.add(last_reached(self._trace, decision))
        elif decision.cause not in (Cause.BOTH, Cause.CARRIED):
            self.add([decision.step])
        evidence = decision.evidence
        for word in evidence.words if evidence else ():
            self._add_for_word(word)
        if isinstance(evidence, Predicate):
            self.follow(*filter(None, [evidence.previous]))
            for query in filter(None, (evidence.query, evidence.stale)):
                self._add_for_query(query)

    def _add_for_word(self, word: Word) -> None:
        for hop in hops(word):
            self._facts.note_word(hop.location)
            self.add(skipped_writers(self._trace, hop))
            if hop.hazard:
                self.add([hop.hazard.write.step])

    def _add_for_query(self, query: QueryResult) -> None:
        self.add(dump.step for dump in (query.begin, query.end) if dump)
        self.add(self._trace.work.steps[index] for index in deciding_draws(self._trace, query).values())


def last_reached(trace: Trace, stopped: Decision) -> list[int]:
    """The last packet before the place where the GPU is known to have stopped, if there is one."""
    stop = trace.stops_by_decision[stopped.index]
    earlier = np.flatnonzero(trace.steps.is_packet_column[: stop.unreached_from or stopped.step + 1])
    return [int(step) for step in earlier[-_NEAR_STEPS:] if trace.turns.queue_at(step) == stop.queue][-1:]
