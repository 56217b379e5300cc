"""Packets and fields that the recorded drivers never send."""

import pytest

from preddbg.trace.incidents import IncidentKind
from preddbg.trace.verdicts import Assumption
from tests import streams as s
from tests.streams import (
    IF_Q,
    PFP_SYNC,
    SCRATCH,
    P,
    Q,
    draw,
    draw_if,
    last,
    packet,
    split,
    words,
)


def known_words(*stream, chip=s.GFX9, count=6):
    """What each dword from P on reads as after a stream. They all start as 0."""

    def read(address):
        test = packet(0x22, *split(address), 0, 3)
        outcome = last([*stream, test, draw()], s.zeros(P), words(SCRATCH, 1, 0, 1, 1), chip=chip)
        return {"drawn": "1", "skipped": "0"}.get(outcome.partition("!")[0], "?")

    return "".join(read(P + 4 * index) for index in range(count))


@pytest.mark.parametrize(
    ("writer", "chip", "expected"),
    [
        (packet(0x48, 0x62F, P + 4 & 0xFFFF_FFFF, 2 << 29 | P >> 32, 7), s.GFX7, "010000"),  # EOS, data
        (packet(0x48, 0x62F, P + 4 & 0xFFFF_FFFF, 1 << 29 | P >> 32, 3 << 16), s.GFX7, "0???00"),  # from GDS
        (packet(0x48, 0x62F, P + 4 & 0xFFFF_FFFF, P >> 32, 7), s.GFX7, "0?0000"),  # an append count
        (packet(0x49, 0x528, 3 << 29, *split(P + 8), 0, 0, 0), s.GFX9, "00??00"),  # a clock
        (packet(0x34, 1 | 3 << 1, *split(P + 4), 0, 0), s.GFX9, "0?0000"),  # STRMOUT_BUFFER_UPDATE
        (packet(0x34, 3 << 1, *split(P + 4), 0, 0), s.GFX9, "000000"),
        (packet(0x83, 0, 3, *split(P + 4)), s.GFX9, "0???00"),  # DUMP_CONST_RAM
        (packet(0x39, *split(P + 8), 6 << 29), s.GFX9, "00??00"),  # MEM_SEMAPHORE
        (packet(0x3B, 2, 0x100, 0, *split(P + 4)), s.GFX7, "0?0000"),  # COPY_DW
        (packet(0x3B, 0, 0x100, 0, *split(P + 4)), s.GFX7, "000000"),  # to a register
        (packet(0x46, 0x320, *split(P + 4)), s.GFX9, "0????0"),  # a misaligned stream-out sample
    ],
)
def test_a_write_covers_its_own_dwords_and_no_others(writer, chip, expected):
    assert known_words(writer, chip=chip) == expected


@pytest.mark.parametrize(
    ("is_32_bit", "expected"), [(1, ["unknown", "skipped"]), (0, ["unknown", "unknown"])]
)
def test_mem_write_is_one_or_two_dwords(is_32_bit, expected):
    write = packet(0x3D, P & 0xFFFF_FFFF, is_32_bit << 18 | P >> 32, 0, 0)
    tests = (packet(0x22, *split(address), 3) for address in (P, P + 4))
    found = [last([write, PFP_SYNC, test, draw()], s.zeros(P), chip=s.GFX6) for test in tests]
    assert [each.partition("!")[0] for each in found] == expected


@pytest.mark.parametrize(
    ("copy", "expected"),
    [
        (s.dma(SCRATCH, P + 4, 16), "010110"),
        (s.dma(SCRATCH, P + 4, 10), "010?00"),  # half of the last dword
        (s.dma(SCRATCH, P + 6, 8), "0???00"),
        (s.dma(SCRATCH + 2, P + 4, 8), "0??000"),
        (s.dma(SCRATCH, P + 4, 8, flags=1 << 28), "0??000"),  # the source does not move on
        (s.dma(SCRATCH, P + 4, 16, flags=1 << 29), "0?0000"),  # nor the destination
        (s.dma(SCRATCH, P + 4, 16, flags=1 << 27), "000000"),  # to registers
        (s.copy(SCRATCH, P + 8, wide=True), "001000"),
        (s.copy(SCRATCH + 8, P + 8, wide=True), "001100"),
        (s.copy(SCRATCH + 8, P + 8), "001000"),
    ],
)
def test_a_copy_moves_whole_dwords(copy, expected):
    assert known_words(copy) == expected


@pytest.mark.parametrize(("devices", "expected"), [(1, "drawn"), (3, "drawn"), (2, "skipped")])
def test_pred_exec_runs_its_range_on_the_first_gpu_of_the_mask(devices, expected):
    trace = s.run([packet(0x23, devices << 24 | 3), draw(), draw()])
    assert s.outcomes(trace) == [expected, "drawn"]
    assert trace.work_decision(0).assumes == {Assumption.DEVICE_ZERO}


def test_a_cond_exec_whose_address_is_missing_leaves_its_range_unknown():
    assert s.outcomes(s.run([packet(0x22, None, 1, 0, 3), draw(), draw()])) == ["unknown", "drawn"]


def test_a_choice_of_counter_that_may_not_have_run_leaves_the_query_unknown():
    def choose(counter):
        return packet(0x46, 0x138, counter << 3 | 2 << 9 | 0xF << 11, 0)

    def outcome(counter):
        return last([choose(0), s.cond_exec(P, 4), choose(counter), *s.stat_query(draw(7)), IF_Q, draw_if()])

    assert (outcome(0), outcome(1)) == ("drawn", "unknown")


def test_only_the_dbs_that_are_asked_dump_their_counters():
    def outcome(per_db):
        two_dbs = packet(0x46, 0x138, 2 << 9 | 0b0011 << 11, 0)
        stream = [two_dbs, *s.stat_query(draw(per_db=per_db)), IF_Q, draw_if()]
        return last(stream, s.counters(Q, 0, 0, 0, 0, *[s.VALID] * 4))

    assert (outcome((0, 5, 0, 0)), outcome((0, 0, 5, 0))) == ("drawn", "skipped")


def test_a_dumped_counter_races_only_against_a_zero():
    def outcome(before):
        return last([s.dump(Q), s.cond_exec(Q + 4, 3), draw()], s.counters(Q, before))

    assert (outcome(0), outcome(s.VALID)) == ("drawn!no_barrier", "drawn")


@pytest.mark.parametrize(("high", "expected"), [(1 << 31, "skipped"), (1, "unreached"), (0, "unreached")])
def test_only_the_top_bit_makes_a_counter_valid(high, expected):
    assert last([IF_Q, draw_if()], words(Q, *[0, high] * 8)) == expected


def test_a_draw_counts_for_the_stream_that_is_sampled():
    def outcome(event):
        begin, end = (packet(0x46, 0x300 | event, *split(Q + offset)) for offset in (0, 16))
        trace = s.run([begin, draw(streamout=(4, 5)), end, s.predicate(s.PRIMCOUNT, Q), draw_if()])
        return s.outcomes(trace)[-1], [dump.counter for dump in trace.dumps]

    assert (outcome(0x20), outcome(0x02)) == (("skipped", [0, 0]), ("drawn", [2, 2]))


def test_a_call_to_address_zero_is_followed_if_packets_have_been_written_there():
    inner = [draw()]
    assert s.troubles(s.run([s.call(0, inner)])) == [IncidentKind.NULL_CALL]
    trace = s.run([s.write(0, *inner[0]), s.call(0, inner)])
    assert (s.outcomes(trace), s.troubles(trace)) == (["drawn"], [])


def test_a_count_decides_nothing_if_counting_may_have_been_turned_off():
    stream = [s.COUNT_ON, s.cond_exec(P, 3), s.COUNT_OFF, *s.query(draw(5)), IF_Q, draw_if()]
    assert last(stream).startswith("unknown")


@pytest.mark.parametrize(("first", "is_assumed"), [(0, True), (None, True), (2, False)])
def test_counting_is_only_assumed_after_a_load_that_may_cover_its_register(first, is_assumed):
    trace = s.run([s.COUNT_ON, packet(0x61, 0, 1, first, 8), *s.query(draw(5)), IF_Q, draw_if()])
    assert (Assumption.COUNTING_IS_ON in s.assumptions(trace)) is is_assumed


def ladder_of_branches(rungs):
    """Each branch fails, and so goes to one draw. If it passed, it would go on to the next."""

    def rung(index):
        following = s.IB2 + 4 * 14 * index, 14 if index < rungs else 3
        return s.branch(P, 1, following, (SCRATCH, 3))

    ladder = s.placed(s.IB2, [*map(rung, range(1, rungs + 1)), draw()])
    return s.run([rung(0)], ladder, s.placed(SCRATCH, [draw()]), words(P, 0, 0))


def test_a_ladder_of_branches_is_listed_whole_up_to_a_limit():
    assert sorted(s.outcomes(ladder_of_branches(40))) == ["drawn", *["skipped"] * 41]
    assert s.troubles(ladder_of_branches(1200)) == [IncidentKind.STEP_LIMIT]


def test_a_range_that_ends_inside_a_packet_does_not_end_the_one_round_it():
    stream = [s.cond_exec(P, 8), s.cond_exec(P + 4, 1), draw(), draw()]
    trace = s.run(stream, words(P, 1, 1))
    assert (s.outcomes(trace), s.troubles(trace)) == (["drawn", "drawn"], [IncidentKind.COND_SPLIT])


def test_a_write_whose_address_is_missing_may_have_written_anything():
    def outcome(low):
        write = packet(0x3D, low, P >> 32, 0, 0)
        return last([write, PFP_SYNC, packet(0x22, *split(P), 3), draw()], words(P, 0), chip=s.GFX6)

    assert (outcome(SCRATCH & 0xFFFF_FFFF), outcome(None)) == ("skipped", "unknown?skipped")


def test_a_skipped_draw_is_no_suspect():
    stream = [s.cond_exec(SCRATCH, 3), draw(), s.PS_FLUSH, PFP_SYNC, s.IF_P, draw_if()]
    outcomes = [last(stream, words(P, 0), words(SCRATCH, runs)) for runs in (0, 1)]
    assert outcomes == ["skipped", "unknown?skipped"]


def test_the_two_arms_of_a_branch_lean_opposite_ways():
    stream = [s.dispatch(), s.branch(P, 1, (s.IB2, 3)), draw()]
    trace = s.run(stream, s.placed(s.IB2, [draw()]), words(P, 1, 0))
    assert s.outcomes(trace)[1:] == ["unknown?drawn", "unknown?skipped"]


def test_an_unknown_draw_count_lists_fewer_draws_than_a_known_one():
    known, unknown = (s.run([s.multi_draw(3000, P)], words(P, count)) for count in (3000, None))
    assert len(unknown.work) < len(known.work) == 3000


def test_a_stream_out_query_that_is_used_again_races_against_its_old_result():
    first, second = (s.streamout_query(draw(streamout=counts)) for counts in ((4, 5), (5, 5)))
    assert last([*first, *second, s.predicate(s.PRIMCOUNT, Q), draw_if()], s.zeros(Q)) == "drawn!stale"
