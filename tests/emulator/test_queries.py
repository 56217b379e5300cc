from dataclasses import replace

import pytest

from preddbg.capture.inputs import Arrival, Edits
from preddbg.capture.model import Capture
from preddbg.emulator.run import emulate
from preddbg.trace.incidents import IncidentKind
from preddbg.trace.locations import after
from preddbg.trace.verdicts import Assumption
from tests import streams as s
from tests.streams import IF_Q, PRIMCOUNT, VALID, ZPASS, Q, draw, draw_if, last, predicate, query

NO_WAIT = predicate(ZPASS, Q, wait=False)
HARVESTED = replace(s.GFX9, db_mask=0b1101)


@pytest.mark.parametrize(
    ("inside", "action", "expected"),
    [
        ([draw(1)], 1, "drawn"),
        ([draw(1)], 0, "skipped"),
        ([draw(0)], 1, "skipped"),
        ([draw(0)], 0, "drawn"),
        ([], 1, "skipped"),
        ([s.dispatch()], 1, "skipped"),
        ([draw()], 1, "unknown"),
        ([draw(), draw(0)], 1, "unknown"),
        ([draw(), draw(1)], 1, "drawn"),
        ([s.COUNT_OFF, draw(), draw(5)], 1, "skipped"),
        ([s.COUNT_ON, draw(5), s.COUNT_OFF], 1, "drawn"),
        ([s.count_control(0x1100_1102), draw(0)], 1, "unknown"),  # depth failures count too
        ([s.packet(0xEE, 0)], 1, "unknown"),
        ([s.call(s.IB2, [draw()])], 1, "unknown"),
        ([[None, None]], 1, "unknown"),
        ([[None, None], draw(1)], 1, "drawn"),
        ([draw(3), s.RESET], 1, "unknown"),
    ],
)
def test_occlusion(inside, action, expected):
    assert last([*query(*inside), predicate(ZPASS, Q, action=action), draw_if()]) == expected


def test_an_unknown_draw_does_not_spoil_later_queries():
    assert last([draw(), s.packet(0xEE, 0), *query(draw(0)), IF_Q, draw_if()]) == "skipped"


def test_a_skipped_draw_adds_nothing_and_an_unknown_one_might():
    stream = [s.IF_P, *query(draw_if(9)), IF_Q, draw_if()]
    assert last(stream, s.words(s.P, 0)) == "skipped"
    assert last(stream, s.words(s.P, 1)) == "drawn"
    assert last(stream) == "unknown"
    assert last([s.IF_P, *query(draw_if(0)), IF_Q, draw_if()]) == "skipped"


def test_counting_that_was_never_seen_being_set_is_an_assumption():
    stream = [*query(draw(1)), IF_Q, draw_if()]
    assert s.assumptions(s.run(stream)) == {Assumption.COUNTING_IS_ON}
    assert not s.assumptions(s.run([s.COUNT_ON, *stream]))


def test_counting_that_may_have_been_switched_off_decides_nothing():
    stream = [s.COUNT_ON, s.cond_exec(s.P, 3), s.COUNT_OFF, *query(draw(4)), IF_Q, draw_if()]
    assert last(stream) == "unknown"


@pytest.mark.parametrize(("counter", "expected"), [(0, "skipped"), (1, "drawn")])
def test_each_counter_has_its_own_enable(counter, expected):
    control = s.packet(0x46, 0x138, counter << 3 | 2 << 9 | 0xF << 11, 0)
    begin, end = (s.packet(0x46, 0x139, *s.split(Q + offset)) for offset in (0, 8))
    assert last([s.count_control(0x2200_0202), control, begin, draw(7), end, IF_Q, draw_if()]) == expected


def test_counters_that_started_from_a_reset_compare_as_numbers():
    assert last([s.RESET, draw(4), s.dump(Q), s.RESET, s.dump(Q + 8), IF_Q, draw_if()]) == "drawn"
    assert last([s.RESET, s.dump(Q), draw(4), s.RESET, s.dump(Q + 8), IF_Q, draw_if()]) == "skipped"


@pytest.mark.parametrize(
    ("counts", "action", "expected"),
    [
        ((0, 0), 1, "skipped"),
        ((0, 5), 1, "drawn"),
        ((5, 0), 0, "skipped"),
        ((0, 0), 0, "drawn"),
        ((None, 5), 0, "skipped"),
    ],
)
def test_a_chain_ors_the_conditions_and_then_applies_the_polarity(counts, action, expected):
    stream = [*query(draw(counts[0])), *query(draw(counts[1]), slot=Q + 64)]
    stream += [
        predicate(ZPASS, Q, action=action),
        predicate(ZPASS, Q + 64, action=action, more=True),
        draw_if(),
    ]
    assert last(stream) == expected


def test_a_chain_that_starts_before_a_fragment_is_open_until_a_link_is_visible():
    for samples, expected in ((0, "unknown"), (1, "drawn")):
        assert (
            last([*query(draw(samples)), predicate(ZPASS, Q, more=True), draw_if()], fragment=True)
            == expected
        )


@pytest.mark.parametrize(
    ("streamout", "action", "expected"),
    [((80, 100), 1, "skipped"), ((80, 100), 0, "drawn"), ((80, 80), 1, "drawn"), (None, 1, "unknown")],
)
def test_stream_out_draws_with_action_1_if_nothing_overflowed(streamout, action, expected):
    stream = [
        *s.streamout_query(draw(streamout=streamout)),
        predicate(PRIMCOUNT, Q, action=action, wait=False),
    ]
    assert last([*stream, draw_if()]) == expected


def test_captured_stream_out_counters_are_needed_then_written():
    slot = s.counters(Q, VALID | 10, VALID | 5, VALID | 30, VALID | 25)
    assert last([predicate(PRIMCOUNT, Q), draw_if()], slot) == "drawn"


def test_old_firmware_makes_a_stream_out_chain_unknown():
    stream = [*s.streamout_query(), *s.streamout_query(slot=Q + 32)]
    stream += [
        predicate(PRIMCOUNT, Q, action=0),
        predicate(PRIMCOUNT, Q + 32, action=0, more=True),
        draw_if(),
    ]
    assert last(stream, chip=replace(s.GFX9, pfp_feature=37)) == "unknown?skipped"
    assert last(stream, chip=replace(s.GFX9, pfp_feature=38)) == "skipped"


def test_disabled_dbs_write_nothing_and_are_not_waited_for():
    trace = s.run([*query(draw(7)), IF_Q, draw_if()], s.zeros(Q), chip=HARVESTED)
    pairs = trace.slots.occlusion_pairs(Q, after(len(trace.steps) - 1))
    assert [pair.end.valid for pair in pairs] == [True, False, True, True]
    assert sum(pair.difference for pair in pairs if pair.enabled) == 7
    assert s.outcomes(trace)[-1] == "drawn"


def test_overlapping_slots_read_each_others_counters():
    chip = replace(s.GFX9, db_count=8, db_mask=0xFF)
    first, second = draw(per_db=(0, 0, 0, 0, 0, 9, 0, 0)), draw(0)
    assert last([*query(first), *query(second, slot=Q + 64), IF_Q, draw_if()], chip=chip) == "skipped"
    trace = s.run([*query(draw(0)), *query(draw(80), slot=Q + 64), IF_Q, draw_if()], chip=chip)
    assert s.outcomes(trace)[-1] == "drawn"
    assert Assumption.SHARED_OVER_DBS in s.assumptions(trace)


def test_a_guessed_db_count_does_not_make_slots_overlap():
    stream = [*query(draw(0)), *query(draw(8), slot=Q + 32), IF_Q, draw_if()]
    assert last(stream, chip=s.GUESSED) == "skipped"
    assert last(stream, s.words(s.P, 0, after=True), chip=s.GUESSED) == "skipped"


@pytest.mark.parametrize(
    ("difference", "chip", "expected"),
    [(0, s.GFX9, "skipped"), (3, s.GFX9, "drawn"), (0, s.GUESSED, "unknown"), (3, s.GUESSED, "drawn")],
)
@pytest.mark.parametrize("dumped_after", [False, True])
def test_captured_counters(difference, chip, expected, dumped_after):
    values = [VALID | 50] * 8
    values[5] += difference
    stream = query(draw()) if dumped_after else []
    assert last([*stream, IF_Q, draw_if()], s.counters(Q, *values, after=dumped_after), chip=chip) == expected


@pytest.mark.parametrize("chip", [s.GFX9, s.GUESSED])
def test_memory_dumped_after_the_run_speaks_only_for_the_last_use_of_a_slot(chip):
    use = [s.fill(Q, 64), *query(draw()), IF_Q, draw_if()]
    slot = s.counters(Q, *[VALID] * 7, VALID | 1, after=True)
    assert s.outcomes(s.run(use + use, slot, chip=chip)) == ["drawn", "unknown", "drawn", "drawn"]


def test_a_snapshot_with_no_valid_bits_decides_nothing():
    assert last([*query(draw()), IF_Q, draw_if()], s.counters(Q, *[0] * 8, after=True)) == "unknown"


def test_a_wait_for_an_end_that_never_comes_hangs():
    stream = [s.dump(Q), draw(1), IF_Q, draw_if(), draw()]
    trace = s.run(stream, s.zeros(Q))
    assert s.outcomes(trace) == ["drawn", "unreached", "unreached"]
    assert s.troubles(trace) == [IncidentKind.WAIT_FAILS]
    assert s.outcomes(s.run(stream)) == ["drawn", "unknown", "drawn"]
    assert s.outcomes(s.run(stream, s.zeros(Q), chip=s.GUESSED)) == ["drawn", "unknown", "drawn"]


def test_a_missing_ib_may_hold_the_end():
    assert last([s.dump(Q), s.call(s.IB2, [draw()]), IF_Q, draw_if()], s.zeros(Q)) == "unknown"


def test_no_wait_draws_if_the_result_is_not_there():
    assert last([s.dump(Q), predicate(ZPASS, Q, action=0, wait=False), draw_if()], s.zeros(Q)) == "drawn"


@pytest.mark.parametrize(
    ("samples", "between", "expected"),
    [
        (0, [], "skipped!no_wait"),
        (1, [], "drawn"),
        (None, [], "unknown!no_wait"),
        (0, [s.PS_FLUSH, s.PFP_SYNC], "skipped!no_wait"),
        (0, [s.release(s.FENCE, 1), s.wait(s.FENCE, 1)], "skipped"),
        (0, [s.release(s.FENCE, 1), s.wait(s.FENCE, 1, pfp=False)], "skipped!no_wait"),
        (0, [s.release(s.FENCE, 0), s.wait(s.FENCE, 0)], "skipped!no_wait"),  # that wait is over at once
        (0, [IF_Q], "skipped"),
    ],
)
def test_no_wait_races_until_the_result_is_known_to_have_landed(samples, between, expected):
    assert last([*query(draw(samples)), *between, NO_WAIT, draw_if()], s.zeros(s.FENCE)) == expected


def test_results_land_between_submits():
    submits = s.submit(query()), s.submit([NO_WAIT, draw_if()], address=s.IB2)
    assert s.outcomes(emulate(Capture(s.GFX9, submits))) == ["skipped"]


@pytest.mark.parametrize(("arrived", "expected"), [(True, "skipped"), (False, "drawn")])
def test_a_what_if_settles_whether_the_result_arrived(arrived, expected):
    edits = Edits((Arrival(0, s.IB + 32, arrived),))
    assert last([*query(), NO_WAIT, draw_if()], edits=edits) == expected


def test_a_race_passes_on_to_a_query_that_counts_the_raced_draw():
    def second_query(*inside):
        return last([*query(), NO_WAIT, *query(*inside, slot=Q + 64), predicate(ZPASS, Q + 64), draw_if()])

    assert second_query(draw_if(5)) == "skipped!no_wait"
    assert second_query(draw_if(0)) == "skipped"
    assert second_query(draw_if(5), draw(1)) == "drawn"


@pytest.mark.parametrize(
    ("between", "samples", "before_read", "expected"),
    [
        ([], 0, [], "skipped!stale"),
        ([], 2, [], "drawn"),  # the old result and the new agree
        ([s.fill(Q, 64)], 0, [], "skipped"),
        ([s.dispatch()], 0, [], "skipped"),
        ([], 0, [s.release(s.FENCE, 1), s.wait(s.FENCE, 1)], "skipped"),
    ],
)
def test_stale_valid_bits(between, samples, before_read, expected):
    assert last([*query(draw(5)), *between, *query(draw(samples)), *before_read, IF_Q, draw_if()]) == expected


def test_occlusion_query_adds_the_samples_to_its_destination():
    stream = [*query(draw(6)), s.packet(0x1F, *s.split(Q), *s.split(s.P))]
    trace = s.run(stream, s.words(s.P, 10, 0))
    assert trace.memory.read(s.P, after(len(trace.steps) - 1)).value == 16


def test_a_wait_on_a_db_beyond_a_guessed_count_is_no_hang():
    stream = [s.fill(Q, 256), *query(draw()), s.wait(Q + 16 * 15 + 12, 1 << 31, function=5), draw()]
    assert last(stream, chip=s.GUESSED) == "drawn"
    assert last(stream) == "unreached"


def test_a_wait_on_a_valid_bit_that_an_earlier_dump_set_shows_nothing():
    valid = s.wait(Q + 12, 1 << 31, function=5)
    assert last([*query(draw(5)), *query(draw(0)), valid, IF_Q, draw_if()]) == "skipped!stale"
