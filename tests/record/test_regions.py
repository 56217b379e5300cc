"""Leaving out unchanged counters never changes what a submit starts with."""

from hypothesis import given
from hypothesis import strategies as st

from preddbg.capture.memory import Moment
from preddbg.record.journal import Entry, JournalSubmit, Span, SpanKind
from preddbg.record.regions import AddressSpace

BASE, DWORDS = 0x1000, 12
_RANGES = st.tuples(st.integers(0, DWORDS - 1), st.integers(1, DWORDS)).map(
    lambda pair: slice(4 * pair[0], 4 * min(sum(pair), DWORDS))
)
_FILLS = st.none() | st.tuples(_RANGES, st.integers(0, 1))
# What the CPU fills first, what the submit names, whether it dumps counters there, and what a packet fills.
_STEPS = st.tuples(
    _FILLS, _RANGES, st.booleans(), _FILLS, st.sampled_from([Entry.DONE, Entry.DONE, Entry.LATE])
)


def span(kind, where, memory=None):
    return Span(kind, BASE + where.start, where.stop - where.start, bytes(memory[where]) if memory else b"")


def fill(memory, where, value):
    memory[where] = [value] * (where.stop - where.start)


def lay(believed, regions, moment):
    for region in (each for each in regions if each.moment is moment):
        values = [None] * len(region.data) if region.unknown else list(region.data)
        believed[region.address - BASE : region.end - BASE] = values


@given(st.lists(_STEPS, max_size=6))
def test_what_is_listed_and_what_carries_over_add_up_to_the_true_memory(steps):
    true, believed = [0] * 4 * DWORDS, [None] * 4 * DWORDS
    space = AddressSpace(0)
    for by_cpu, named, dumps, by_packet, ending in steps:
        if by_cpu:
            fill(true, *by_cpu)
        at_start = true[named]
        before = [span(SpanKind.MEMORY, named, true)]
        if dumps:
            before += [span(SpanKind.COUNTERS, named), span(SpanKind.WRITTEN, named)]
        if by_packet:
            before.append(span(SpanKind.WRITTEN, by_packet[0]))
            fill(true, *by_packet)
        after = [span(SpanKind.MEMORY, named, true)] if ending is Entry.DONE else []
        regions = space.regions(JournalSubmit((0, 0), 0, None, frozenset({ending}), before, after))
        lay(believed, regions, Moment.BEFORE)
        assert believed[named] == (at_start if ending is Entry.DONE else [None] * len(at_start))
        if by_packet:
            fill(believed, *by_packet)
        lay(believed, regions, Moment.AFTER_SUBMIT)
