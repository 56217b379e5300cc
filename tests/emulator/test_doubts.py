"""Where the model must hold back or say what it assumes, and where it must not."""

from dataclasses import replace

import pytest

from preddbg.pm4.chips import Generation
from preddbg.trace.verdicts import Assumption
from tests import streams as s
from tests.findings import faults
from tests.streams import FENCE, IF_P, IF_Q, VALID, P, Q, dispatch, draw, draw_if, last, query, words

GUESSED_GFX7 = replace(s.GFX7, generation_guessed=True)
IF_Q_GFX7 = s.predicate(s.ZPASS, Q, gfx7=True)


def test_a_writer_from_another_generation_leaves_the_word_in_doubt():
    cp_dma = s.packet(0x41, 1, 3 << 30, *s.split(P), 4)
    assert last([cp_dma, IF_P, draw_if()], words(P, 0)) == "unknown?skipped"
    assert last([s.packet(0xEE, 0), IF_P, draw_if()], words(P, 0)) == "skipped"


def test_an_unknown_opcode_may_end_a_wait_unless_the_word_is_written_after_it():
    private, wait = s.packet(0xEE, 0), s.wait(FENCE, 1)
    assert last([private, wait, draw()], words(FENCE, 0)) == "drawn"
    assert faults([private, wait, draw()], words(FENCE, 0)) == ["warning WAIT-NEVER 2"]
    assert last([private, s.write(FENCE, 0), wait, draw()]) == "unreached"


@pytest.mark.parametrize(("old", "outcome", "severity"), [(1, "drawn", "warning"), (0, "unreached", "error")])
def test_a_wait_can_pass_on_the_value_that_a_fence_has_yet_to_replace(old, outcome, severity):
    stream = [s.fence(FENCE, 2), s.wait(FENCE, 1), draw()]
    assert last(stream, words(FENCE, old), chip=s.GFX7) == outcome
    assert faults(stream, words(FENCE, old), chip=s.GFX7) == [f"{severity} WAIT-NEVER 2"]


def test_a_hang_on_a_wait_assumes_nothing_about_predicates():
    trace = s.run([draw(), s.wait(FENCE, 1), draw()], words(FENCE, 0))
    assert s.assumptions(trace) == {Assumption.NO_OUTSIDE_WRITE}


def test_a_begin_over_an_old_result_is_stale():
    stream = [s.COUNT_ON, *query(draw(5)), s.dump(Q), IF_Q, draw_if()]
    assert last(stream, s.zeros(Q)) == "skipped!stale"


@pytest.mark.parametrize(
    ("word", "samples", "outcome"),
    [(0, 4, "unknown?skipped"), (0, None, "unknown?skipped"), (1, 4, "unknown?drawn"), (1, None, "unknown")],
)
def test_a_lean_passes_on_to_a_query(word, samples, outcome):
    stream = [s.COUNT_ON, dispatch(), IF_P, *query(draw_if(samples)), IF_Q, draw_if()]
    assert last(stream, words(P, word)) == outcome


def test_an_unstated_draw_beside_a_leaning_one_leaves_no_lean():
    stream = [s.COUNT_ON, dispatch(), IF_P, *query(draw_if(4), draw()), IF_Q, draw_if()]
    assert last(stream, words(P, 0)) == "unknown"


@pytest.mark.parametrize(
    ("before", "later", "outcome"),
    [([], [], "skipped"), ([draw()], [dispatch()], "skipped"), ([draw()], [], "unknown?drawn")],
)
def test_starting_contents_outweigh_a_later_dump(before, later, outcome):
    trace = s.run([*before, IF_P, draw_if(), *later], words(P, 0), words(P, 1, after=True))
    assert s.outcomes(trace)[len(before)] == outcome


@pytest.mark.parametrize(("db", "is_assumed"), [(0, False), (2, True)])
def test_counters_past_the_first_db_rest_on_the_guessed_count(db, is_assumed):
    slot = [VALID] * 8
    slot[2 * db + 1] += 3
    trace = s.run([*query(draw()), IF_Q, draw_if()], s.counters(Q, *slot, after=True), chip=s.GUESSED)
    assert s.outcomes(trace)[-1] == "drawn"
    assert (Assumption.DBS_AS_GUESSED in s.assumptions(trace)) is is_assumed


@pytest.mark.parametrize(
    ("chip", "value", "samples", "expected"),
    [
        (GUESSED_GFX7, 0, 3, "unknown?skipped"),
        (GUESSED_GFX7, 0, 0, "skipped"),
        (GUESSED_GFX7, 1, 3, "skipped"),
        (GUESSED_GFX7, 0x102, 3, "drawn"),
        (replace(GUESSED_GFX7, generation=Generation.GFX6), 0, 3, "unknown?drawn"),
        (replace(GUESSED_GFX7, ruled_out=frozenset({Generation.GFX6})), 0, 3, "skipped"),
        (s.GFX7, 0, 3, "skipped"),
    ],
)
def test_counting_that_gfx6_would_leave_on(chip, value, samples, expected):
    assert (
        s.last([s.count_control(value), *query(draw(samples)), IF_Q_GFX7, draw_if()], chip=chip) == expected
    )


@pytest.mark.parametrize(("feature", "is_assumed"), [(None, True), (38, False)])
def test_a_stream_out_chain_on_unknown_firmware(feature, is_assumed):
    links = [s.predicate(s.PRIMCOUNT, Q, action=0, more=more) for more in (False, True)]
    trace = s.run([*s.streamout_query(), *links, draw_if()], chip=replace(s.GFX9, pfp_feature=feature))
    assert (Assumption.FIRMWARE_IS_FIXED in s.assumptions(trace)) is is_assumed


def test_write_backs_of_other_memory_are_passed_over_until_the_right_one():
    elsewhere = s.packet(0x43, 0x00C0_0000, 1, 1, 10)
    read = [s.predicate(s.BOOL64, P, gfx7=True), draw_if()]
    stream = [dispatch({P: 1}), s.CS_FLUSH, elsewhere, *read, elsewhere, *read, s.WRITE_BACK, *read, *read]
    trace = s.run(stream, words(P, 0, 0), chip=s.GFX7)
    assert s.outcomes(trace)[1:] == ["drawn!no_barrier"] * 2 + ["drawn"] * 2


def test_a_guess_about_counting_outlives_a_write_that_may_not_run():
    off = s.count_control(0)
    stream = [off, s.cond_exec(s.P, len(off)), off, *query(draw(3)), IF_Q_GFX7, draw_if()]
    assert s.last(stream, chip=GUESSED_GFX7) == "unknown?skipped"
