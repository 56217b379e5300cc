"""Which dumps begin and end a query, and who is told so."""

from dataclasses import replace

import pytest

from preddbg.analysis.run import Analysis
from preddbg.analysis.slots.focus import focus_at
from preddbg.pm4.chips import Generation
from preddbg.trace.counters import DumpKind
from preddbg.trace.queries import Query
from tests import streams as s
from tests.findings import check, faults, words_of
from tests.streams import Q

OCCLUSION, STREAMOUT = DumpKind
GFX11 = replace(s.GFX9, generation=Generation.GFX11)


def test_each_use_of_a_slot_has_its_own_work_and_readers():
    sums = s.packet(0x1F, *s.split(Q), *s.split(s.P))
    trace = s.run([s.draw(), *s.query(s.draw(), s.draw()), s.IF_Q, sums, *s.query(s.draw()), s.IF_Q])
    first = Query(OCCLUSION, Q, begin_step=2, end_step=5, work=range(1, 3), readers=(6, 7))
    second = Query(OCCLUSION, Q, begin_step=8, end_step=10, work=range(3, 4), readers=(11,))
    found = [trace.queries.dumped_at(step) for step in (1, 2, 5, 6, 8, 10, 11)]
    assert found == [None, first, first, None, second, second, None]
    assert [trace.queries.open_at(step) for step in (1, 2, 4, 5, 9)] == [None, first, first, None, second]


def test_a_second_end_shares_the_begin():
    trace = s.run([*s.query(), s.IF_Q, s.draw(), s.dump(Q + 8), s.IF_Q])
    assert trace.queries.dumped_at(2) == Query(OCCLUSION, Q, 1, 2, range(0), readers=(3,))
    assert trace.queries.dumped_at(5) == Query(OCCLUSION, Q, 1, 5, range(1), readers=(6,))


def test_half_a_query():
    trace = s.run([s.dump(Q + 8), s.dump(Q), s.dump(Q)])
    found = map(trace.queries.dumped_at, (1, 2, 3))
    assert [(each.begin_step, each.end_step) for each in found] == [(None, 1), (2, None), (3, None)]


def test_a_skipped_end_is_still_the_end():
    trace = s.run([s.dump(Q), s.cond_exec(s.P, 4), s.dump(Q + 8)], s.words(s.P, 0))
    assert trace.queries.dumped_at(3) == Query(OCCLUSION, Q, 1, 3)
    assert trace.queries.last_dump(Q + 8, 4) is None


@pytest.mark.parametrize("slot", [Q, Q + 8])
def test_the_list_and_the_panel_agree_on_where_a_query_begins(slot):
    analysis = Analysis(s.run(s.query(s.draw(), slot=slot)))
    assert [analysis.names.summary(step) for step in (1, 3)] == [
        f"begin counts → {slot:#x}",
        f"end counts → {slot + 8:#x}",
    ]
    assert [focus_at(analysis, step).subject.location for step in (1, 3)] == [slot, slot]


def test_a_reader_shows_where_a_stream_out_slot_starts():
    end_of_another = s.streamout_query(slot=Q)[1]
    trace = s.run([end_of_another, *s.streamout_query(slot=Q + 32), s.predicate(s.PRIMCOUNT, Q + 32)])
    assert trace.queries.dumped_at(1) == Query(STREAMOUT, Q, None, 1)
    assert trace.queries.dumped_at(2) == Query(STREAMOUT, Q + 32, 2, 3, readers=(4,))


def test_only_a_lone_dump_before_a_timestamp_is_a_dummy():
    stamp = s.release(s.FENCE, 1)
    trace = s.run([s.dump(Q), stamp, s.dump(Q + 8), stamp, s.dump(s.SCRATCH), stamp])
    assert [trace.queries.is_dummy(step) for step in (1, 3, 5)] == [False, False, True]


@pytest.mark.parametrize("stream", range(4))
def test_a_misaligned_gfx11_dump_that_names_its_stream_by_the_index(stream):
    def sample(address):  # PAL: event indices 8 to 11 are streams 0 to 3
        return s.packet(0x46, (8 + stream) << 8, *s.split(address))

    assert faults([sample(Q + 4)], chip=GFX11) == ["error QUERY-ALIGN 1"]
    assert faults([sample(Q)], chip=GFX11) == []


def test_a_fill_after_a_wait_is_found_wherever_in_it_the_word_lies():
    found = check([s.wait(s.P + 8, 1), s.fill(s.P, 64, 1)], s.zeros(s.P))
    assert "DMA_DATA at step 2 writes it, but comes after this wait" in words_of(found, "WAIT-NEVER")
