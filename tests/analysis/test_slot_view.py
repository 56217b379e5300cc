from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from preddbg.analysis.run import Analysis
from preddbg.analysis.slots.cells import Holds
from preddbg.analysis.slots.focus import Focus, Subject, Tie, focus_at, subjects_near, with_link
from preddbg.analysis.slots.overlap import Fate
from preddbg.analysis.slots.view import draw_shares, slot_view
from preddbg.emulator.run import emulate
from preddbg.trace.counters import DumpKind
from tests import streams as s
from tests.cases import CASE_NAMES, load_case

SLOT = Subject(s.Q, DumpKind.OCCLUSION)
# Steps: 2 begin, 3 counted draw, 4 end, 5 predicate, 6 governed draw.
QUERY = [s.COUNT_ON, *s.query(s.draw(per_db=(0, 100, 0, 20))), s.IF_Q, s.draw_if()]


def view(trace, step=-1):
    step %= len(trace.steps)
    return slot_view(
        Analysis(trace), focus_at(Analysis(trace), step, next(iter(trace.work.at(step)), None)), step
    )


def differences(shown):
    return [pair.difference for pair in shown.pairs]


def chip(count, mask=None):
    return replace(s.GFX9, db_count=count, db_mask=mask or (1 << count) - 1)


def test_the_slot_fills_in_step_by_step():
    trace = s.run(QUERY, s.zeros(s.Q))
    views = [view(trace, step) for step in range(1, 7)]
    assert [each.focus.tie for each in views] == [
        Tie.LATER,
        Tie.WRITTEN,
        Tie.OPEN,
        Tie.WRITTEN,
        Tie.READ,
        Tie.READ,
    ]
    rows = [each.pairs[1] for each in views[:4]]
    assert [(row.begin.valid, row.end.valid) for row in rows] == [(0, 0), (1, 0), (1, 0), (1, 1)]
    assert [(row.begin.changed, row.end.changed) for row in rows] == [(0, 0), (1, 0), (0, 0), (0, 1)]
    assert differences(views[2]) == [""] * 4
    assert differences(views[3]) == ["0", "100", "0", "20"]
    assert views[5].conclusion == "2 of 4 DBs differ → visible (120 samples)"


def test_a_counter_is_a_number_only_after_a_reset():
    row = view(s.run(QUERY, s.zeros(s.Q))).pairs[1]
    assert (row.begin.text, row.end.text) == ("query 0, DB1", "query 0, DB1")
    row = view(s.run([s.RESET, s.COUNT_ON, s.draw(per_db=(0, 7, 0, 0)), *QUERY], s.zeros(s.Q))).pairs[1]
    assert (row.begin.text, row.end.text) == ("7", "107")


@given(st.sampled_from([4, 8, 16, 24]), st.data())
def test_each_db_has_its_offsets_and_its_own_count(count, data):
    mask = data.draw(st.integers(1, (1 << count) - 1))
    counts = tuple(data.draw(st.integers(0, 999)) if mask >> db & 1 else 0 for db in range(count))
    stream = [s.COUNT_ON, *s.query(s.draw(per_db=counts)), s.IF_Q, s.draw_if()]
    shown = view(s.run(stream, s.zeros(s.Q, 512), chip=chip(count, mask)))
    offsets = [(pair.begin.location - s.Q, pair.end.location - s.Q) for pair in shown.pairs]
    assert offsets == [(16 * db, 16 * db + 8) for db in range(count)]
    assert differences(shown) == [str(n) if mask >> db & 1 else "disabled" for db, n in enumerate(counts)]


@pytest.mark.parametrize(
    ("draws", "difference", "conclusion"),
    [
        ([s.draw(8)], "assumed", "8 samples → visible"),
        ([s.draw()], "?", "The counts are not known → unknown"),
        ([s.draw(per_db=(5, 0, 0, 0)), s.draw()], "5 + unknown", "At least 5 samples → visible"),
        ([], "0", "No DB differs → not visible"),
    ],
)
def test_what_is_assumed_or_unknown_says_so(draws, difference, conclusion):
    shown = view(s.run([s.COUNT_ON, *s.query(*draws), s.IF_Q], s.zeros(s.Q)))
    assert (shown.pairs[0].difference, shown.conclusion) == (difference, conclusion)


def test_absent_memory_is_not_zero_and_a_guess_is_named():
    shown = view(s.run([s.IF_Q, s.draw_if()], chip=s.GUESSED))
    assert {(cell.text, cell.valid) for p in shown.pairs for cell in (p.begin, p.end)} == {("?", None)}
    assert "is a guess" in str(shown.legend)
    assert not shown.settled


def test_a_dump_from_after_the_run_fills_only_what_has_been_written():
    dumped = s.counters(s.Q, *(s.VALID + n for n in (5, 5, 5, 105, 7, 7, 9, 29)), after=True)
    trace = s.run([*s.query(s.draw()), s.IF_Q], dumped)
    assert [(row.begin.text, row.end.text) for row in (view(trace, 2).pairs[1], view(trace).pairs[1])] == [
        ("5", "?"),
        ("5", "105"),
    ]
    assert "dumped after the run" in str(view(trace).legend)


def test_a_rewritten_slot_is_shown_as_the_predicate_read_it():
    trace = s.run([*QUERY, s.fill(s.Q, 64), s.draw_if()], s.zeros(s.Q))
    assert not view(trace, 6).warnings
    assert differences(view(trace)) == ["0", "100", "0", "20"]
    assert str(view(trace).warnings[0]).startswith("DMA_DATA at step 7 has rewritten it since")
    assert differences(slot_view(Analysis(trace), Focus(SLOT, Tie.PICKED), 8)) == [""] * 4


def test_counters_of_an_overlapping_slot_are_marked():
    stream = [s.COUNT_ON, *s.query(), *s.query(s.draw(8), slot=s.Q + 64), s.IF_Q]
    shown = view(s.run(stream, s.zeros(s.Q), chip=chip(8)))
    assert [pair.end.holds for pair in shown.pairs] == [Holds.END] * 4 + [Holds.FOREIGN] * 4
    assert (shown.pairs[5].end.text, shown.conclusion) == ("query 1, DB1", "DB4–7 differ → visible")
    own, other = shown.overlap.rows
    assert (own.fates, own.note) == ((Fate.KEPT,) * 4 + (Fate.LOST,) * 4, "lost to query 1")
    assert other.fates == (Fate.INTRUDES,) * 4 + (Fate.OUTSIDE,) * 4
    assert str(shown.overlap.cause) == "A slot needs 128 bytes, and these are 64 apart"
    totals = [(each.lanes, each.amount, each.caveat) for each in shown.totals]
    assert totals == [
        (range(4), "0 samples", "so each share is exact"),
        (range(4, 8), "8 samples", "even shares are assumed"),
    ]
    assert shown.fault.location == s.Q + 64


def test_a_declared_total_is_shown_once_and_no_share_as_a_number():
    shown = view(s.run([s.RESET, s.COUNT_ON, *s.query(s.draw(9000)), s.IF_Q], s.zeros(s.Q)))
    (total,) = shown.totals
    assert (total.amount, str(total.source)) == ("9,000 samples", "draw 1, over all 4 DBs")
    assert [(row.begin.text, row.end.text) for row in shown.pairs][2] == ("0", "query 0, DB2")
    assert (differences(shown), shown.total) == (["assumed"] * 4, "")
    stated = view(s.run(QUERY, s.zeros(s.Q)))
    assert (stated.totals, stated.total, stated.validity) == ((), "120", "✓ valid on all 4 DBs")


def test_the_cell_that_keeps_a_predicate_waiting_is_the_fault():
    no_end = view(s.run([s.dump(s.Q), s.IF_Q], s.zeros(s.Q)))
    assert (no_end.fault.location, no_end.validity) == (s.Q + 8, "✗ end not valid")
    dead = view(s.run([*s.query(), s.IF_Q], s.zeros(s.Q), chip=chip(4, 0b1011)))
    assert (dead.fault.location, dead.validity) == (s.Q + 32, "✓ valid on all 3 enabled DBs")
    assert view(s.run(QUERY, s.zeros(s.Q))).fault is None


def test_an_open_query_is_found_behind_one_that_has_ended():
    trace = s.run(s.query(*s.query(slot=s.Q + 256), s.draw()), s.zeros(s.Q, 512))
    assert focus_at(Analysis(trace), 4, 0) == Focus(SLOT, Tie.OPEN)
    assert [each.location for each in subjects_near(Analysis(trace), 5, 5)] == [s.Q, s.Q + 256]


def test_the_gfx9_dummy_dump_is_no_query():
    trace = s.run([*QUERY[:4], s.dump(s.SCRATCH), s.release(s.FENCE, 1), s.draw()], s.zeros(s.Q))
    assert view(trace, 5).conclusion.startswith("Not a query")
    assert view(trace).focus == Focus(SLOT, Tie.EARLIER)


def test_a_stream_out_slot_has_needed_before_written():
    stream = [*s.streamout_query(s.draw(streamout=(80, 100))), s.predicate(s.PRIMCOUNT, s.Q)]
    trace = s.run(stream, s.zeros(s.Q))
    shown = view(trace)
    rows = [(p.name, p.begin.location - s.Q, p.end.location - s.Q, p.difference) for p in shown.pairs]
    assert rows == [("needed", 0, 16, "100"), ("written", 8, 24, "80")]
    assert shown.conclusion == "Stream 0: 100 needed, 80 written → overflow"
    assert view(trace, 3).focus.subject == shown.focus.subject


def test_a_chain_opens_at_the_link_that_decides_it():
    slots = [s.Q + 64 * index for index in range(3)]
    stream = [
        each for slot, n in zip(slots, (0, 12, None), strict=True) for each in s.query(s.draw(n), slot=slot)
    ]
    stream += [s.predicate(s.ZPASS, slot, more=slot > s.Q) for slot in slots]
    trace = s.run([s.COUNT_ON, *stream, s.draw_if()], s.zeros(s.Q))
    shown = view(trace)
    assert [link.share for link in shown.links] == ["0 samples", "12 samples", "?"]
    assert (shown.focus.subject.location, shown.chain) == (slots[1], "3 links, ORed → visible")
    assert differences(slot_view(Analysis(trace), with_link(shown.focus, 2), 14)) == ["?"] * 4


def test_a_word_is_followed_through_the_scratch():
    trace = s.run([s.copy(s.P, s.SCRATCH), s.PFP_SYNC, s.predicate(s.BOOL64, s.SCRATCH)], s.words(s.P, 7))
    word, scratch = view(trace).hops
    assert (str(word.name), word.cells[0].text, str(word.origin)) == ("0x100002000", "7", "captured")
    assert [cell.text for cell in scratch.cells] == ["7", "0 (assumed)"]
    assert str(scratch.origin).startswith("copied by COPY_DATA at step 1")
    assert view(trace, 1).hops[1].cells[0].changed


def test_a_doubted_or_raced_word_is_not_a_plain_number():
    (hop,) = view(s.run([s.dispatch(), s.CS_FLUSH, s.PFP_SYNC, s.IF_P], s.words(s.P, 0))).hops
    assert hop.cells[0].text == "? (last known 0)"
    assert "dispatch 1 may have changed it" in str(hop.origin)
    raced = view(s.run([s.dispatch({s.P: 9}), s.IF_P], s.words(s.P, 0)))
    assert (raced.hops[0].cells[0].text, raced.settled) == ("9 or 0", False)


def test_the_draws_behind_a_difference_can_be_listed():
    trace = s.run([s.COUNT_ON, *s.query(s.draw(8), s.draw()), s.IF_Q], s.zeros(s.Q))
    shares = [(each.index, each.per_db, each.assumed) for each in draw_shares(trace, view(trace), 6)]
    assert shares == [(1, None, False), (0, (2, 2, 2, 2), True)]


def test_a_stream_with_no_slot_or_word_has_no_focus():
    assert focus_at(Analysis(s.run([s.draw()])), 1, 0) is None


@pytest.mark.parametrize("name", CASE_NAMES)
def test_governed_work_in_the_recorded_cases_shows_what_was_read(name):
    trace = emulate(load_case(name))
    governed = [index for index in range(len(trace.work)) if trace.work_decision(index).evidence][:25]
    for index in governed:
        step = trace.work.steps[index]
        shown = slot_view(Analysis(trace), focus_at(Analysis(trace), step, index), step)
        assert shown.read_step <= step
        assert shown.pairs or shown.hops


def test_a_slot_that_shaders_add_to_is_told_by_its_draws():
    trace = emulate(load_case("navi31-gl-overflow"))
    views = [view(trace, step) for step in trace.predicate_steps if trace.predicate(step).evidence]
    assert any(each.conclusion.endswith("need more than they write → overflow") for each in views)
    assert not any("?" in each.conclusion for each in views)
    assert "shaders add to this slot" in str(views[0].legend)
