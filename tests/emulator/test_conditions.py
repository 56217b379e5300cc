"""How conditions combine, and the exact extent of what packets compare and read."""

import pytest

from tests import streams as s
from tests.streams import IB2, IF_P, IF_Q, SCRATCH, VALID, P, Q, draw, draw_if, last, packet, split, words

RACED_TO_ONE = s.write(P, 1, pfp=False)


def test_a_race_on_an_outer_condition_reaches_the_work_inside():
    inner = [s.cond_exec(SCRATCH, 3), draw()]
    stream = [RACED_TO_ONE, s.cond_exec(P, s.size_of(inner)), *inner]
    assert last(stream, words(P, 0), words(SCRATCH, 1)) == "drawn!no_barrier"
    assert last(stream, words(P, 0), words(SCRATCH, 0)) == "skipped"


def test_a_raced_draw_makes_its_query_a_race_unless_another_settles_it():
    def outcome(*others):
        return last([RACED_TO_ONE, IF_P, *s.query(draw_if(4), *others), IF_Q, draw_if()], words(P, 0))

    assert (outcome(), outcome(draw(0)), outcome(draw(1))) == (
        "drawn!no_barrier",
        "drawn!no_barrier",
        "drawn",
    )


@pytest.mark.parametrize(
    ("function", "passing"), [(1, {4}), (2, {4, 5}), (3, {5}), (4, {4, 6}), (5, {5, 6}), (6, {6})]
)
def test_each_comparison_of_a_wait(function, passing):
    for value in (4, 5, 6):
        outcome = last([s.wait(P, 5, function=function), draw()], words(P, value))
        assert outcome == ("drawn" if value in passing else "unreached")


@pytest.mark.parametrize(("high", "expected"), [(7, "drawn"), (0, "skipped")])
def test_a_branch_compares_all_64_bits(high, expected):
    stream = [s.branch(P, 7 << 32 | 1, (IB2, 3))]
    assert last(stream, words(P, 1, high), s.placed(IB2, [draw()])) == expected


@pytest.mark.parametrize(
    ("mask", "value", "expected"), [(0xF00, 0, "skipped"), (0xF0, 0, "drawn"), (0x1, 0xFFF, "skipped")]
)
def test_a_read_modify_write_changes_only_the_masked_bits(mask, value, expected):
    assert last([s.COUNT_ON, packet(0x51, 1, mask, value), *s.query(draw(3)), IF_Q, draw_if()]) == expected


@pytest.mark.parametrize(("changed", "expected"), [(0, "skipped"), (3, "skipped"), (4, "drawn")])
def test_primcount_reads_32_bytes(changed, expected):
    slot = [VALID + (index == changed) for index in range(6)]
    assert last([s.predicate(s.PRIMCOUNT, Q), draw_if()], s.counters(Q, *slot)) == expected


@pytest.mark.parametrize(
    ("dwords", "expected"),
    [
        (packet(0x61, *split(P), 0, 1), "skipped"),
        (packet(0x61, *split(P), 0, 2), "drawn"),
        (packet(0x61, *split(P), 4, 2, 1, 1), "drawn"),
        (packet(0x9F, *split(P), 2, 9), "skipped"),
        (packet(0x9F, *split(P), 1 << 31 | 2, 9), "drawn"),
    ],
)
def test_loading_the_count_control_from_memory_loses_its_value(dwords, expected):
    assert last([s.COUNT_OFF, dwords, *s.query(draw(3)), IF_Q, draw_if()]) == expected
