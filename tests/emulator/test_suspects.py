"""Draws, dispatches and unknown packets whose writes are not stated."""

from dataclasses import replace

import pytest

from preddbg import Debugger
from preddbg.capture.memory import Moment, Region
from preddbg.capture.model import Capture
from preddbg.emulator.run import emulate
from preddbg.trace.incidents import IncidentKind
from preddbg.trace.verdicts import Assumption
from tests import streams as s
from tests.streams import CS_FLUSH, IB2, IF_P, IF_Q, PFP_SYNC, PS_FLUSH, P, Q, draw, draw_if, last, words

BARRIER = [PS_FLUSH, PFP_SYNC]


def frame(*submits):
    return Capture(s.GFX9, submits, "test")


def test_a_draw_is_a_suspect_only_behind_a_wait_for_draws():
    assert last([draw(), *BARRIER, IF_P, draw_if()], words(P, 0)) == "unknown?skipped"
    for stream in ([draw(), PFP_SYNC], [draw(), CS_FLUSH, PFP_SYNC], [*BARRIER, draw()]):
        trace = s.run([*stream, IF_P, draw_if()], words(P, 0))
        assert (s.outcomes(trace)[-1], s.assumptions(trace)) == ("skipped", {Assumption.DRAWS_WRITE_NOTHING})


def test_a_fence_and_the_end_of_a_submit_wait_for_draws():
    fence = [s.release(s.FENCE, 1), s.wait(s.FENCE, 1)]
    assert last([draw(), *fence, IF_P, draw_if()], words(P, 0), words(s.FENCE, 0)) == "unknown?skipped"
    two = frame(s.submit([draw()], words(P, 0)), s.submit([IF_P, draw_if()], address=IB2))
    assert s.outcomes(emulate(two))[-1] == "unknown?skipped"


def test_a_stated_draw_or_a_later_write_clears_the_doubt():
    assert last([draw(writes={s.SCRATCH: 1}), *BARRIER, IF_P, draw_if()], words(P, 0)) == "skipped"
    assert last([draw(), *BARRIER, s.write(P, 0), IF_P, draw_if()]) == "skipped"


def test_a_draw_count_that_a_draw_may_have_raised_loses_no_row():
    assert (
        s.outcomes(s.run([draw(), *BARRIER, s.multi_draw(2, P)], words(P, 0)))[1:] == ["unknown?skipped"] * 2
    )


def test_a_later_draw_spoils_a_dump_only_if_the_word_is_read_again():
    read = [IF_P, draw_if()]
    assert s.outcomes(s.run([*read, *BARRIER], words(P, 1, after=True))) == ["drawn"]
    assert s.outcomes(s.run([*read, *read], words(P, 1, after=True))) == ["drawn", "drawn"]
    assert s.outcomes(s.run([*read, *BARRIER, *read], words(P, 1, after=True))) == ["unknown?drawn", "drawn"]


@pytest.mark.parametrize(("later", "expected"), [(draw_if, "drawn"), (draw, "unknown?drawn")])
def test_the_next_submit_may_read_what_a_draw_wrote_unless_the_draw_obeyed_that_word(later, expected):
    dumped = replace(words(P, 1), moment=Moment.AFTER_SUBMIT)
    first = s.submit([s.dispatch(), s.CS_FLUSH, s.PFP_SYNC, IF_P, draw_if(), later()], words(P, 0), dumped)
    second = s.submit([IF_P, draw_if()], words(P, 1), address=IB2)
    assert s.outcomes(emulate(Capture(s.GFX9, (first, second), "test")))[1] == expected


@pytest.mark.parametrize(("after", "middle"), [(1, "drawn"), (0, "unknown?skipped")])
def test_a_word_that_its_submit_leaves_the_same_is_not_blamed_on_draws(after, middle):
    read = [IF_P, draw_if(), *BARRIER]
    trace = s.run(read * 3, words(P, 1), words(P, after, after=True))
    assert s.outcomes(trace)[1] == middle
    assert Assumption.DRAWS_WRITE_NOTHING in trace.work_decision(1).assumes


def test_a_dump_shows_what_a_draw_wrote_even_if_the_read_was_too_soon():
    memory = words(P, 0), words(P, 1, after=True)
    assert last([draw(), *BARRIER, IF_P, draw_if()], *memory) == "drawn"
    assert last([draw(), PS_FLUSH, IF_P, draw_if()], *memory) == "drawn!no_barrier"


def test_an_unknown_packet_is_a_suspect_if_it_names_the_word_or_is_waited_for():
    stranger = s.packet(0xEE, 0, 0)
    trace = s.run([stranger, IF_P, draw_if()], words(P, 0))
    assert s.outcomes(trace) == ["skipped"]
    assert s.assumptions(trace) == {Assumption.UNKNOWN_PACKETS_WRITE_NOTHING}
    assert last([s.packet(0xEE, 7, *s.split(P - 16)), IF_P, draw_if()], words(P, 0)) == "unknown?skipped"
    assert last([s.packet(0xEE, 7, *s.split(P + 4)), IF_P, draw_if()], words(P, 0)) == "skipped"
    assert last([stranger, CS_FLUSH, IF_P, draw_if()], words(P, 0)) == "unknown?skipped"


def handed(address, groups=4):
    """A dispatch with an address in COMPUTE_USER_DATA_2 and 3."""
    return [s.packet(0x76, 0x242, *s.split(address)), [0xC003_1502, groups, 1, 1, 1], CS_FLUSH, PFP_SYNC]


def test_a_dispatch_may_reset_a_slot_only_if_it_is_handed_it():
    query = [s.COUNT_ON, *s.query(draw(5))]
    assert last([*query, *handed(Q - 1024), IF_Q, draw_if()]) == "unknown?drawn"
    for dispatch in (handed(Q + 1024), handed(Q - 4096), handed(Q, groups=1)):
        trace = s.run([*query, *dispatch, IF_Q, draw_if()])
        assert (s.outcomes(trace)[-1], s.assumptions(trace)) == ("drawn", {Assumption.DISPATCHES_LEAVE_SLOTS})


def test_a_misaligned_number_is_not_taken_for_the_address_of_a_slot():
    assert last([s.COUNT_ON, *s.query(draw(5)), *handed(Q - 2), IF_Q, draw_if()]) == "drawn"


def test_a_small_number_is_not_taken_for_the_address_of_a_slot():
    stream = [s.COUNT_ON, *s.query(draw(5), slot=256), *handed(64), s.predicate(s.ZPASS, 256), draw_if()]
    assert last(stream) == "drawn"


def test_valid_counters_in_a_later_dump_show_that_no_dispatch_reset_them():
    slot = s.counters(Q, *[s.VALID] * 8, after=True)
    assert last([*s.query(draw()), *handed(Q), IF_Q, draw_if(), *handed(Q), draw_if()], slot) == "skipped"


def test_an_ib_whose_address_a_dispatch_was_handed_may_be_generated():
    inner = [draw()]
    trace = s.run([*handed(IB2), s.call(IB2, inner)], s.placed(IB2, inner))
    assert (s.outcomes(trace), s.troubles(trace)) == (["drawn", "unknown"], [IncidentKind.GENERATED_IB])


def test_any_other_ib_behind_a_dispatch_lists_the_assumption():
    inner = [draw()]
    for before, expected in ((handed(P), (Assumption.DISPATCHES_LEAVE_IBS.value,)), ([s.dispatch()], ())):
        row = Debugger(s.capture([*before, s.call(IB2, inner)], s.placed(IB2, inner))).draw(2)
        assert (row.verdict.label, row.assumes) == ("drawn", expected)


def test_a_blank_ib_behind_a_dispatch_is_missing():
    stream = [*s.query(*handed(P), s.call(IB2, [[0] * 8])), IF_Q, draw_if()]
    trace = s.run(stream, Region(IB2, bytes(32)))
    assert (s.outcomes(trace)[-1], s.troubles(trace)) == ("unknown", [IncidentKind.MISSING_IB])
    complete = s.capture(stream, Region(IB2, bytes(32)))
    assert (
        s.outcomes(emulate(replace(complete, inputs=replace(complete.inputs, complete=True))))[-1]
        == "skipped"
    )


def test_an_ib_that_is_captured_after_the_dispatch_is_not_generated():
    inner = [draw()]
    first = s.submit(handed(IB2))
    second = s.submit([s.call(IB2, inner)], s.placed(IB2, inner), address=s.IB + 0x1000)
    trace = emulate(replace(s.capture([]), submits=(first, second)))
    assert (s.outcomes(trace), s.troubles(trace)) == (["drawn", "drawn"], [])
