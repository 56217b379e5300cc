"""What the user could state or attach to settle a verdict, or to turn it round."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from preddbg.analysis.causes.evidence import (
    blind_spots,
    chain_of,
    counted_draws,
    hops,
    is_bracketed,
    root_of_doubt,
    words_of,
)
from preddbg.analysis.causes.explanation import Decider, InputKind, Source
from preddbg.analysis.run import Analysis
from preddbg.capture.memory import Moment
from preddbg.capture.source import WorkKind
from preddbg.trace.counters import DumpKind
from preddbg.trace.decisions import Cause, Comparison, Decision, Origin, Predicate, Word
from preddbg.trace.engines import Writer
from preddbg.trace.queries import kind_read_by, slot_bytes
from preddbg.trace.steps import Filler
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import SKIPPED, UNKNOWN

MAX_DECIDERS = 8
_MAX_DEPTH = 4
_MAX_CONDITIONS = 32


def _leaves(decision: Decision) -> list[Decision]:
    """The conditions that read something, under any calls and combinations."""
    found: list[Decision] = []
    waiting = [decision]
    while waiting and len(found) < _MAX_CONDITIONS:
        each = waiting.pop()
        waiting.extend(reversed(each.parts))
        if not each.parts:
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
    found = list(dict.fromkeys(_deciders(analysis, decision, 0)))
    values = sorted((each for each in found if each.kind is not InputKind.MEMORY), key=_rank)
    return (*values[:MAX_DECIDERS], *_merged([each for each in found if each.kind is InputKind.MEMORY])[:3])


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


def _deciders(analysis: Analysis, decision: Decision, depth: int) -> Iterator[Decider]:
    if depth > _MAX_DEPTH:
        return
    for leaf in _leaves(decision):
        call = analysis.names.call(leaf.step) if leaf.evidence and leaf.evidence.words else None
        if call and call.unknown_because:
            continue  # no word of the script's decides it
        if leaf.cause is Cause.UNSEEN and leaf.step >= 0:
            yield from _missing_ibs(analysis, [leaf.step])
        for step, link in _links(leaf):
            yield from _of_query(analysis, step, link, depth)
        for index, word in enumerate(words_of(leaf)):
            if index == 0 or word.value != 0:
                yield from _of_word(analysis, word, depth)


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


def _of_query(analysis: Analysis, step: int, link: Predicate, depth: int) -> Iterator[Decider]:
    trace = analysis.trace
    result, names = link.query, analysis.names
    if result is None:
        return
    if link.pending and result.ready is not False:
        arrived = None if link.arrived is None else int(link.arrived)
        yield Decider(
            InputKind.ARRIVAL, "Result has arrived", step=step, location=link.location, value=arrived
        )
    if result.begin is not None and is_bracketed(result):
        followed = 0
        for draw in counted_draws(trace, result):
            control, work = trace.count_control(trace.work.steps[draw.index]), names.work(draw.index).words
            value = draw.share.known if draw.share.exact else None
            if draw.decision.verdict is SKIPPED:
                pass
            elif result.begin.kind is DumpKind.STREAMOUT:
                label = f"Stream {result.begin.counter} of {work}"
                yield Decider(
                    InputKind.STREAMOUT, label, draw.index, stream=result.begin.counter, value=value
                )
            elif control.counts_passes(result.begin.counter):
                yield Decider(InputKind.SAMPLES, f"Samples of {work}", draw.index, value=value)
            if draw.decision.verdict in (SKIPPED, UNKNOWN) and followed < 2:
                followed += 1
                yield from _deciders(analysis, draw.decision, depth + 2)
    if result.truth.value is None and not trace.capture.is_script:
        size_bytes = slot_bytes(kind_read_by(link.op), trace.chip)
        label = f"The query at {names.address(link.location)}"
        yield from _dump_of(trace, label, step, link.location, size_bytes, result.tick)
        yield from _missing_ibs(analysis, blind_spots(trace, result))


def _of_word(analysis: Analysis, word: Word, depth: int) -> Iterator[Decider]:
    trace = analysis.trace
    names, path = analysis.names, hops(word)
    for hop in path:
        if hop.write and hop.write.decision.verdict is UNKNOWN:
            yield from _deciders(analysis, hop.write.decision, depth + 1)
    root = path[-1]
    write, place = root.write, names.address(root.location)
    dispatches, draws, gaps = trace.memory.suspected(root)
    dispatches = dispatches or draws
    by_shader = write is not None and write.writer in (Writer.DISPATCH, Writer.DRAW)
    writer_step = write.step if write and by_shader and not dispatches else None
    if (root.origin is Origin.EDITED and not by_shader) or write is None or write.writer is Writer.CPU:
        yield Decider(
            InputKind.WORD, f"Word at {place}", location=root.location, size_bytes=4, value=root.value
        )
    elif dispatches or writer_step is not None:
        # A what-if word gives way to a packet's write, so the input is what the shader stores.
        index = trace.work.at(dispatches[-1] if writer_step is None else writer_step)[0]
        kind = trace.work.kind(index)
        verb = "writes to" if kind in (WorkKind.DISPATCH, WorkKind.DRAW) else "leaves in"
        label = f"What {names.work(index).words} {verb} {place}"
        yield Decider(
            InputKind.SHADER_WRITE, label, index, location=root.location, size_bytes=4, value=root.value
        )
    elif root.lean is None and isinstance(write.content, tuple):
        yield Decider(InputKind.WORD, f"Word at {place}", location=root.location, size_bytes=4)
    if word.value is None and not trace.capture.is_script:
        unknown = root if root.value is None else root_of_doubt(word)
        label = f"The word at {names.address(unknown.location)}"
        yield from _dump_of(trace, label, None, unknown.location, 4, unknown.tick)
        yield from _missing_ibs(analysis, gaps)
