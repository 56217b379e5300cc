"""Packet edits, laid over a buffer as it is fetched."""

import random
from dataclasses import dataclass, field

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from preddbg.capture.inputs import Disabled, DwordEdit, Edits, Insertion, WordEdit
from preddbg.trace.steps import Change
from tests import streams as s
from tests.streams import IB, IB2, IF_P, IF_Q, P, Q, draw, draw_if, words

WORDS = [P, P + 4, P + 8]


@dataclass
class Item:
    """A captured packet, and what is done to it. A COND_EXEC covers the next `covers` items."""

    dwords: list
    covers: int = 0
    before: list = field(default_factory=list)
    after: list = field(default_factory=list)
    is_toggled: bool = False
    is_disabled: bool = False

    def edits(self, address):
        if self.is_toggled:
            yield DwordEdit(0, address, 0, self.dwords[0] ^ 1)
        if self.is_disabled:
            yield Disabled(0, address)
        for packets, is_after in ((self.before, False), (self.after, True)):
            if packets:
                yield Insertion(0, address, tuple(dword for each in packets for dword in each), is_after)

    def by_hand(self, dwords):
        own = [] if self.is_disabled else [[dwords[0] ^ self.is_toggled, *dwords[1:]]]
        return [*self.before, *own, *self.after]


def random_packet(rng):
    word = rng.choice(WORDS)
    write = s.write(word, rng.randrange(2), pfp=rng.random() < 0.5)
    others = [draw(), draw_if(), draw_if(), s.CLEAR, s.PFP_SYNC, s.predicate(s.BOOL32, word)]
    return list(rng.choice([write, *others]))


def random_items(rng):
    items = [Item(random_packet(rng)) for _ in range(rng.randrange(1, 10))]
    for _ in range(rng.randrange(3)):
        index = rng.randrange(len(items))
        items.insert(
            index, Item(s.cond_exec(rng.choice(WORDS), 0), covers=rng.randint(1, len(items) - index))
        )
    for item in items:
        item.before, item.after = (
            [random_packet(rng) for _ in range(rng.choice((0, 0, 1, 2)))] for _ in "ab"
        )
        item.is_toggled, item.is_disabled = rng.random() < 0.2, rng.random() < 0.15
    return items


def both_streams(items, address):
    """The captured packets and their edits, and the packets that someone would write out to match."""
    captured, by_hand, edits = [], [], []
    for index, item in enumerate(items):
        covered = items[index + 1 : index + 1 + item.covers]
        patched = item.dwords
        if covered:
            item.dwords = [*patched[:-1], sum(len(each.dwords) for each in covered)]
            inside = [*item.after, *(packet for each in covered for packet in each.by_hand(each.dwords))]
            patched = [*patched[:-1], s.size_of(inside)]
        edits += item.edits(address + 4 * s.size_of(captured))
        captured.append(item.dwords)
        by_hand += item.by_hand(patched)
    return captured, edits, by_hand


@settings(max_examples=settings().max_examples * 5)
@given(st.integers(0, 2**32))
def test_an_overlay_runs_as_the_same_stream_built_by_hand(seed):
    rng = random.Random(seed)
    memory = words(P, *(rng.choice((0, 1, None)) for _ in WORDS))
    inner, inner_edits, inner_by_hand = both_streams(random_items(rng), IB2)
    outer, outer_edits, outer_by_hand = both_streams(random_items(rng), IB)
    inner_by_hand.append(s.packet(0x10, 0))  # so that it is never empty

    def run(outer, inner, edits=None):
        stream = [*outer, s.call(IB2, inner), s.call(IB2, inner), draw_if()]
        return s.run(stream, s.placed(IB2, inner), memory, edits=edits)

    overlaid = run(outer, inner, Edits((*outer_edits, *inner_edits)))
    built = run(outer_by_hand, inner_by_hand)
    assert s.outcomes(overlaid) == s.outcomes(built)
    assert s.troubles(overlaid) == s.troubles(built)


def test_no_address_moves_so_a_stated_count_stays_with_its_draw():
    stream = [s.COUNT_ON, *s.query(draw(0), draw(5)), IF_Q, draw_if()]
    plain = s.run(stream)
    trace = s.run(stream, edits=Edits((Insertion(0, IB, tuple(s.PFP_SYNC * 2), is_after=True),)))
    captured = [step for step in range(len(trace.steps)) if step not in (2, 3)]
    assert trace.steps.address_column[captured].tolist() == plain.steps.address_column.tolist()
    assert [trace.steps.gpu_address(step) for step in (2, 3)] == [None, None]
    assert {step: each.change for step, each in trace.steps.edited.items()} == dict.fromkeys(
        (2, 3), Change.INSERTED
    )
    assert s.outcomes(trace)[-1] == "drawn"


def test_an_inserted_cond_exec_counts_its_own_packets_and_then_the_captured_ones():
    guard = Insertion(0, IB, (*s.cond_exec(P, 6), *draw()))
    trace = s.run(
        [draw(), draw()], words(P, 0), edits=Edits((guard, Insertion(0, IB, tuple(draw()), is_after=True)))
    )
    assert s.outcomes(trace) == ["skipped", "skipped", "skipped", "drawn"]


def test_a_word_what_if_inside_an_ib_edits_the_packet():
    stream = [IF_P, draw_if()]
    trace = s.run(stream, words(P, 0), edits=Edits((WordEdit(IB + 4 * len(IF_P), draw()[0]),)))
    assert s.outcomes(trace) == ["drawn"]
    assert trace.steps.edited[2].captured == tuple(draw_if())


class TestADumpOfTheUneditedRun:
    STREAM = (s.COUNT_ON, draw(), *s.query(draw()), IF_Q, draw_if())
    SAW_SAMPLES = s.counters(Q, *[s.VALID, s.VALID + 5] * 4, after=True)

    def last(self, edit_at):
        edit = edit_at(lambda index: IB + 4 * s.size_of(self.STREAM[:index]))
        return s.last(list(self.STREAM), self.SAW_SAMPLES, edits=Edits((edit,)))

    def test_it_still_decides_a_query_that_the_edit_leaves_alone(self):
        assert self.last(lambda at: Disabled(0, at(1))) == "drawn"
        assert self.last(lambda at: Insertion(0, at(3), tuple(s.PFP_SYNC))) == "drawn"

    @pytest.mark.parametrize("index", [1, 2])
    def test_it_says_nothing_of_a_counted_draw_that_was_changed(self, index):
        assert self.last(lambda at: DwordEdit(0, at(3), index, 6)) == "unknown"

    def test_it_says_nothing_after_state_was_changed(self):
        set_depth_control = s.packet(0x69, 0x200, 0x70)
        assert self.last(lambda at: Insertion(0, at(1), tuple(set_depth_control))) == "unknown"

    def test_a_query_whose_only_draw_is_disabled_saw_nothing(self):
        assert self.last(lambda at: Disabled(0, at(3))) == "skipped"
