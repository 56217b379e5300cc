"""What the user could state or attach to settle a verdict, or to turn it round."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from preddbg.analysis.causes.evidence import (
    MAX_HOPS,
    MAX_WORK_SCANNED,
    blind_spots,
    chain_of,
    counted_draws,
    hops,
    is_bracketed,
    root_of_doubt,
    words_of,
    work_between,
)
from preddbg.analysis.causes.explanation import Decider, InputKind, Source
from preddbg.analysis.run import Analysis
from preddbg.capture.memory import Moment
from preddbg.capture.source import WorkKind
from preddbg.trace.columns import NEVER
from preddbg.trace.counters import DumpKind
from preddbg.trace.decisions import Cause, Comparison, Decision, Origin, Predicate, QueryResult, Word
from preddbg.trace.engines import Writer
from preddbg.trace.queries import kind_read_by, slot_bytes
from preddbg.trace.steps import Filler
from preddbg.trace.sync import any_between
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import SKIPPED, UNKNOWN

MAX_DECIDERS = 8
_MAX_DEPTH = 4  # under verdicts that are known. Unknown ones are followed to the end
_MOST_DECISIONS_AT_A_STEP = 64
_MOST_DECISIONS = 100_000
_MAX_CONDITIONS = 32


def _leaves(decision: Decision) -> list[Decision]:
    """The conditions that read something, under any calls and combinations."""
    found: list[Decision] = []
    waiting = [decision]
    while waiting and len(found) < _MAX_CONDITIONS:
        each = waiting.pop()
        waiting.extend(reversed(each.parts))
        if not each.parts or each.cause is Cause.DERAILED:
            found.append(each)
    return found


def sources_of(decision: Decision) -> tuple[Source, ...]:
    sources = []
    for leaf in _leaves(decision):
        if isinstance(leaf.evidence, Comparison) and leaf.evidence.words:
            sources.append(Source(leaf.step, leaf.evidence.words[0].location, None, len(leaf.evidence.words)))
        for step, link in _links(leaf):
            if link.query is not None:
                kind = kind_read_by(link.op)
                sources.append(Source(step, link.location, kind))
            elif link.words:
                sources.append(Source(step, link.location, None, len(link.words)))
    return tuple(sources)


def _links(leaf: Decision) -> tuple[tuple[int, Predicate], ...]:
    if leaf.cause is Cause.HANG and isinstance(leaf.evidence, Predicate):
        return ((leaf.step, leaf.evidence),)
    return chain_of(leaf).links


def deciders_of(analysis: Analysis, decision: Decision) -> tuple[Decider, ...]:
    """The unknown ones first. Offers to attach memory come last, and are never crowded out."""
    found = list(_Search(analysis, decision, most_decisions=_MOST_DECISIONS_AT_A_STEP).found)
    values = sorted((each for each in found if each.kind is not InputKind.MEMORY), key=_rank)
    dumps = _merged([each for each in found if each.kind is InputKind.MEMORY])
    return tuple(_told_apart(analysis, [*values[:MAX_DECIDERS], *dumps[:3]]))


def _told_apart(analysis: Analysis, deciders: list[Decider]) -> Iterator[Decider]:
    """Give each a label of its own, by its packet if that is enough, and else by a number."""
    counts = Counter(each.label for each in deciders)
    used: Counter[str] = Counter()
    for each in deciders:
        label = each.label
        if counts[label] > 1 and each.step is not None:
            label += f" at {analysis.names.step(each.step).words}"
        used[label] += 1
        yield replace(each, label=label if used[label] == 1 else f"{label} ({used[label]})")


@dataclass(frozen=True, slots=True)
class Needs:
    """Everything that an unknown verdict lacks."""

    values: tuple[Decider, ...]  # counts and words, through any cascade of queries
    values_decide: bool  # whether stating them all, as any values, is sure to settle it
    dumps: tuple[Decider, ...]  # memory to attach
    dumps_decide: bool  # likewise, and with no value stated


def needs_of(analysis: Analysis, decision: Decision) -> Needs:
    search = _Search(analysis, decision, most_decisions=_MOST_DECISIONS)
    unknown = [each for each in search.found if each.value is None and each.kind is not InputKind.ARRIVAL]
    values = tuple(each for each in unknown if each.kind is not InputKind.MEMORY)
    dumps = search.deciding_dumps or [each for each in unknown if each.kind is InputKind.MEMORY]
    return Needs(
        values,
        values_decide=bool(values) and search.values_decide,
        dumps=tuple(_merged(list(dict.fromkeys(dumps)))),
        dumps_decide=bool(search.deciding_dumps),
    )


def _merged(dumps: list[Decider]) -> list[Decider]:
    """One dump serves both halves of a 64-bit value."""
    words = {each.location for each in dumps if each.size_bytes == 4}
    merged = []
    for each in dumps:
        location = each.location or 0
        if each.size_bytes != 4:
            merged.append(each)
        elif location - 4 not in words or location - 8 in words:
            merged.append(replace(each, size_bytes=8) if location + 4 in words else each)
    return merged


def _rank(decider: Decider) -> int:
    """Unknown values come first, then those that are not zero."""
    if decider.value is None:
        return 0
    return 1 if decider.value else 2


class _Search:
    """Collects the deciders of a decision, then those of the decisions that it rests on."""

    def __init__(self, analysis: Analysis, decision: Decision, *, most_decisions: int) -> None:
        self._analysis = analysis
        self._trace = analysis.trace
        self._names = analysis.names
        self.found: dict[Decider, None] = {}
        self.values_decide = True
        self.deciding_dumps: list[Decider] | None = []  # None once something is met that no dump settles
        self._waiting = deque([(decision, 0)])
        self._seen = {decision}
        for _ in range(most_decisions):
            if self._waiting:
                self._visit(*self._waiting.popleft())
        self.values_decide &= not self._waiting

    def _add(self, deciders: Iterable[Decider]) -> None:
        self.found.update(dict.fromkeys(deciders))

    def _follow(self, decision: Decision, depth: int) -> None:
        if decision not in self._seen and (decision.verdict is UNKNOWN or depth <= _MAX_DEPTH):
            self._seen.add(decision)
            self._waiting.append((decision, depth))

    def _note_open(self, depth: int, *, by_values: bool, dumps: Sequence[Decider] = ()) -> None:
        """Note something unknown: whether values can settle it, and the dumps that would."""
        self.values_decide &= by_values
        if depth == 0 and self.deciding_dumps is not None:
            self.deciding_dumps = [*self.deciding_dumps, *dumps] if dumps else None

    def _visit(self, decision: Decision, depth: int) -> None:
        leaves = _leaves(decision)
        if len(leaves) == _MAX_CONDITIONS:
            self._note_open(depth, by_values=False)
        for leaf in leaves:
            call = self._names.call(leaf.step) if leaf.evidence and leaf.evidence.words else None
            if call and call.unknown_because:
                self._note_open(depth, by_values=False)
                continue  # no word of the script's decides it
            if leaf.cause is Cause.UNSEEN and leaf.step >= 0:
                self._add(_missing_ibs(self._analysis, [leaf.step]))
            if leaf.verdict is UNKNOWN and not _reads_memory(leaf):
                self._note_open(depth, by_values=False)
            for step, link in _links(leaf):
                if link.query is not None:
                    self._query(step, link, link.query, depth)
            for index, word in enumerate(words_of(leaf)):
                if index == 0 or word.value != 0:
                    self._word(word, depth)

    def _query(self, step: int, link: Predicate, result: QueryResult, depth: int) -> None:
        trace = self._trace
        if link.pending and result.ready is not False:
            arrived = None if link.arrived is None else int(link.arrived)
            label = "Result has arrived"
            self._add([Decider(InputKind.ARRIVAL, label, step=step, location=link.location, value=arrived)])
        by_values = self._draws(result, depth)
        if result.truth.value is not None:
            return
        dumps: list[Decider] = []
        if not trace.capture.is_script:
            size_bytes = slot_bytes(kind_read_by(link.op), trace.chip)
            label = f"The query at {self._names.address(link.location)}"
            dumps += _dump_of(trace, label, step, link.location, size_bytes, result.tick)
            self._add([*dumps, *_missing_ibs(self._analysis, blind_spots(trace, result))])
        has_unseen_part = result.overwritten_at or result.doubted or blind_spots(trace, result)
        by_values = by_values and result.counted and not has_unseen_part
        # Counters cannot prove a query invisible while the DB count is a guess.
        is_readable = not (trace.chip.dbs_guessed or result.doubted or _is_unseen_after(trace, step))
        self._note_open(depth, by_values=by_values, dumps=dumps if is_readable else ())

    def _draws(self, result: QueryResult, depth: int) -> bool:
        """Add the counts of the draws that a query holds. Return whether those are all that it lacks."""
        trace, begin = self._trace, result.begin
        if begin is None or not is_bracketed(result):
            return False
        suffices, skipped = len(work_between(result)) <= MAX_WORK_SCANNED, 0
        for draw in counted_draws(trace, result):
            control = trace.count_control(trace.work.steps[draw.index])
            work = self._names.work(draw.index).words
            value = draw.share.known if draw.share.exact else None
            if draw.decision.verdict is SKIPPED:
                skipped += 1
            elif begin.kind is DumpKind.STREAMOUT:
                label = f"Stream {begin.counter} of {work}"
                self._add(
                    [Decider(InputKind.STREAMOUT, label, draw.index, stream=begin.counter, value=value)]
                )
            else:
                suffices &= not (control.is_guess or control.counts_others(begin.counter))
                if control.counts_passes(begin.counter):
                    self._add([Decider(InputKind.SAMPLES, f"Samples of {work}", draw.index, value=value)])
            if draw.decision.verdict is UNKNOWN or (draw.decision.verdict is SKIPPED and skipped <= 2):
                self._follow(draw.decision, depth + 2)
        return suffices

    def _word(self, word: Word, depth: int) -> None:
        trace, path = self._trace, hops(word)
        root, is_sure_to_be_written = path[-1], True
        for hop in path:
            if hop.write and hop.write.decision.verdict is UNKNOWN:
                self._follow(hop.write.decision, depth + 1)
                is_sure_to_be_written = False
        value = _value_for(self._analysis, root)
        self._add([value] if value else [])
        if word.value is not None:
            return
        dumps: list[Decider] = []
        if not trace.capture.is_script:
            unknown = root if root.value is None else root_of_doubt(word)
            label = f"The word at {self._names.address(unknown.location)}"
            dumps += _dump_of(trace, label, None, unknown.location, 4, unknown.tick)
            self._add([*dumps, *_missing_ibs(self._analysis, trace.memory.suspected(root).unseen)])
        is_only_root = len(path) < MAX_HOPS and not any(hop.doubted for hop in path[:-1])
        is_plain = is_only_root and is_sure_to_be_written and root.value is None
        by_value = value is not None and value.kind is InputKind.WORD
        is_shown = root.doubted is None
        if all(each.moment is Moment.AFTER for each in dumps):
            is_shown = not (_may_shaders_follow(trace, root) or _is_unseen_after(trace, root.step))
        self._note_open(depth, by_values=is_plain and by_value, dumps=dumps if is_plain and is_shown else ())


def _reads_memory(leaf: Decision) -> bool:
    """Whether a condition turns on nothing but the words and slots that it lists."""
    if isinstance(leaf.evidence, Comparison):
        return bool(leaf.evidence.words)
    chain = chain_of(leaf)
    return bool(chain.links) and chain.before is None and all(link.flaw is None for _, link in chain.links)


def _may_shaders_follow(trace: Trace, word: Word) -> bool:
    """Whether later work may write a word. A draw is a suspect only if the word is read again behind it."""
    suspects, log = trace.memory.suspects, trace.read_log
    reads = np.flatnonzero(np.frombuffer(log.dword_locations, np.int64) == word.location)
    last_read = log.dword_steps[reads[-1]] if len(reads) else word.step
    return any_between(suspects.dispatches, word.step, NEVER) or any_between(
        suspects.draws, word.step, last_read
    )


def _is_unseen_after(trace: Trace, step: int) -> bool:
    """Whether packets that the model cannot see into follow, and so spoil a dump from after the run."""
    suspects = trace.memory.suspects
    return any(any_between(steps, step, NEVER) for steps in (suspects.gaps, suspects.unknown_packets))


def _missing_ibs(analysis: Analysis, steps: Sequence[int]) -> Iterator[Decider]:
    trace = analysis.trace
    for step in steps[:3]:
        if trace.steps.filler(step) is Filler.MISSING_IB:
            location, size_bytes = trace.steps.location(step), 4 * trace.steps.size_dwords(step)
            yield Decider(
                InputKind.MEMORY,
                f"The IB at {analysis.names.address(location)}",
                step=step,
                location=location,
                size_bytes=size_bytes,
            )


def _dump_of(
    trace: Trace, label: str, step: int | None, location: int, size_bytes: int, tick: int
) -> Iterator[Decider]:
    """Offer to attach memory, if a dump from after the run or from before it can speak for this read."""
    is_final, write = trace.memory.snapshots.is_final(location, tick), trace.memory.read(location, tick).write
    if is_final or write is None or write.writer is Writer.CPU:
        moment = Moment.AFTER if is_final else Moment.BEFORE
        yield Decider(
            InputKind.MEMORY, label, step=step, location=location, size_bytes=size_bytes, moment=moment
        )


def _value_for(analysis: Analysis, root: Word) -> Decider | None:
    """What can be stated of a word that is no copy of another."""
    trace, names = analysis.trace, analysis.names
    write, place = root.write, names.address(root.location)
    dispatches, draws, _ = trace.memory.suspected(root)
    shaders = dispatches or draws
    by_shader = write is not None and write.writer in (Writer.DISPATCH, Writer.DRAW)
    if (root.origin is Origin.EDITED and not by_shader) or write is None or write.writer is Writer.CPU:
        return Decider(
            InputKind.WORD, f"Word at {place}", location=root.location, size_bytes=4, value=root.value
        )
    if shaders or by_shader:
        # A what-if word gives way to a packet's write, so the input is what the shader stores.
        index = trace.work.at(shaders[-1] if shaders else write.step)[0]
        verb = "writes to" if trace.work.kind(index) in (WorkKind.DISPATCH, WorkKind.DRAW) else "leaves in"
        label = f"What {names.work(index).words} {verb} {place}"
        return Decider(
            InputKind.SHADER_WRITE, label, index, location=root.location, size_bytes=4, value=root.value
        )
    if root.lean is None and isinstance(write.content, tuple):
        return Decider(InputKind.WORD, f"Word at {place}", location=root.location, size_bytes=4)
    return None
