"""Walks from a Decision to the facts under it."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from preddbg.capture.source import Rival
from preddbg.pm4.enums import Event
from preddbg.pm4.opcodes import Op
from preddbg.trace.barren import Barren
from preddbg.trace.cells import Pair
from preddbg.trace.decisions import Cause, Comparison, Decision, Predicate, QueryResult, Word
from preddbg.trace.memory import Memory
from preddbg.trace.queries import Query, kind_read_by
from preddbg.trace.shares import Share
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import DRAWN, SKIPPED, UNKNOWN

# Explanations are for reading, so each walk stops somewhere. The text says so where one has.
MAX_LINKS = 512
MAX_HOPS = 16
MAX_WORK_SCANNED = 20_000


def deciding(decision: Decision) -> list[Decision]:
    """Those of a packet's conditions that account for its verdict."""
    conditions = list(decision.conditions())
    same = [each for each in conditions if each.verdict is decision.verdict]
    if decision.verdict is SKIPPED:
        return [each for each in same if each.race is None][:1] or same
    if decision.verdict is DRAWN:
        return [each for each in same if each.race] or same[-1:]
    return same


@dataclass(frozen=True, slots=True)
class Chain:
    """A predicate and those that it continues, the first one first."""

    links: tuple[tuple[int, Predicate], ...]  # each with its step
    before: Decision | None  # what the first link builds on, if that is not known or not listed


def chain_of(decision: Decision) -> Chain:
    links: list[tuple[int, Predicate]] = []
    link: Decision | None = decision
    while link is not None and len(links) < MAX_LINKS:
        if link.cause is Cause.CARRIED:
            link = link.parts[0]
        elif link.cause is Cause.PREDICATE and isinstance(link.evidence, Predicate):
            links.append((link.step, link.evidence))
            link = link.evidence.previous
        else:
            break
    is_off = link is None or link.is_off
    return Chain(tuple(reversed(links)), None if is_off else link)


def words_of(decision: Decision) -> tuple[Word, ...]:
    evidence = decision.evidence
    if isinstance(evidence, Predicate) and evidence.continues:
        return tuple(word for _, link in chain_of(decision).links for word in link.words)
    return evidence.words if isinstance(evidence, Predicate | Comparison) else ()


def hops(word: Word) -> list[Word]:
    """A word, the word that it was copied from, and so on."""
    found = [word]
    while found[-1].source is not None and len(found) < MAX_HOPS:
        found.append(found[-1].source)
    return found


def root_of_doubt(word: Word) -> Word:
    """The hop to blame for an unknown word: a write that may not have run, or the last unknown value."""
    path = hops(word)
    unsure = next((hop for hop in path if hop.write and hop.write.decision.verdict is UNKNOWN), None)
    return unsure or next((hop for hop in reversed(path) if hop.value is None), word)


def original(word: Word) -> Word:
    """The application's own word, behind any copies of it."""
    return next(hop for hop in reversed(hops(word)) if hop.lean == word.lean)


def pairs_of(trace: Trace, predicate: Predicate) -> list[Pair]:
    assert predicate.query is not None
    return trace.slot_pairs(kind_read_by(predicate.op), predicate.location, predicate.query.tick)


def enabled_pairs(trace: Trace, predicate: Predicate) -> list[Pair]:
    return [pair for pair in pairs_of(trace, predicate) if pair.enabled]


@dataclass(frozen=True, slots=True)
class Counted:
    """A draw between a query's begin and its end."""

    index: int
    decision: Decision
    share: Share

    @property
    def is_open(self) -> bool:
        """Whether it adds an unknown amount."""
        if self.decision.verdict is UNKNOWN:
            return bool(self.share.known) or not self.share.exact
        return self.decision.verdict is DRAWN and not self.share.exact


def is_bracketed(result: QueryResult) -> bool:
    """Whether the slot holds a begin and an end of one counter, so that the draws between are its own."""
    begin, end = result.begin, result.end
    if begin is None or end is None:
        return False
    return (begin.kind, begin.counter, begin.totals.resets) == (end.kind, end.counter, end.totals.resets)


def work_between(result: QueryResult) -> range:
    if result.begin is None or result.end is None or not is_bracketed(result):
        return range(0)
    return range(*sorted((result.begin.totals.work, result.end.totals.work)))


def counted_draws(trace: Trace, result: QueryResult) -> Iterator[Counted]:
    if begin := result.begin:
        for index, share, _ in trace.shares(
            work_between(result)[:MAX_WORK_SCANNED], begin.kind, begin.counter
        ):
            yield Counted(index, trace.work_decision(index), share)


def barren_of(trace: Trace, draw: Counted) -> Barren | None:
    """Why a draw in an occlusion query can pass nothing, unless it is skipped or is stated to pass some."""
    if draw.share.known or not draw.decision.may_run:
        return None
    return trace.barren.at(trace.work.steps[draw.index])


def reset_inside(trace: Trace, result: QueryResult) -> int | None:
    """The step of the last reset of the counters between a query's begin and its end."""
    begin, end = result.begin, result.end
    if begin is None or end is None or begin.totals.resets == end.totals.resets:
        return None
    first, last = sorted((begin.step, end.step))
    events = trace.columns.running(
        first + np.flatnonzero(trace.steps.opcode_column[first:last] == Op.EVENT_WRITE)
    )
    resets = events[trace.columns.field(events, "event") == Event.PIXEL_PIPE_STAT_RESET]
    return int(resets[-1]) if len(resets) else None


def intruders(trace: Trace, predicate: Predicate) -> list[Query]:
    """The other queries whose counters lie in the slot that a predicate read."""
    if predicate.query is None or not predicate.query.overwritten_at:
        return []
    cells = ((pair, cell) for pair in enabled_pairs(trace, predicate) for cell in (pair.begin, pair.end))
    steps = {cell.dump.step for pair, cell in cells if cell.dump and cell.lane != pair.lane}
    return list(dict.fromkeys(filter(None, map(trace.queries.dumped_at, sorted(steps)))))


def draws_of(trace: Trace, query: Query, counter: int) -> list[Counted]:
    shares = trace.shares(query.work[:MAX_WORK_SCANNED], query.kind, counter)
    return [Counted(index, trace.work_decision(index), share) for index, share, _ in shares]


def blind_spots(trace: Trace, result: QueryResult) -> list[int]:
    if result.begin is None or result.end is None:
        return []
    first, last = sorted((result.begin.step, result.end.step))
    return trace.blind_spots[bisect_left(trace.blind_spots, first) : bisect_left(trace.blind_spots, last)]


def unfenced(memory: Memory, word: Word) -> tuple[Word, Rival] | None:
    """The read, of this word or of one that it was copied from, that races with another queue or the CPU."""
    for hop in hops(word) if memory.rivals else ():
        if hop.race and (rivals := memory.rivals_of(hop)):
            return hop, max(rivals, key=lambda rival: (rival.is_stated, rival.value != hop.value))
    return None
