from hypothesis import given
from hypothesis import strategies as st

from preddbg.analysis.rules.findings import find
from preddbg.analysis.run import Analysis
from preddbg.analysis.slots.heat import Troubles, cell_words, compare, heat_view, in_view
from preddbg.analysis.slots.uses import uses_of
from preddbg.analysis.slots.words import word_page
from preddbg.debugger.debugger import Debugger
from preddbg.trace.counters import DumpKind
from tests import streams as s

OCCLUSION = DumpKind.OCCLUSION
FRAMES = """// @chip xbox-one
// @buffer pSlots size=4096 zeroed
for (int f = 0; f < 2; ++f) {
    PIXBeginEvent(pCtx, 0, L"Proxies");
    for (int i = 3; i < 6; ++i) {
        pCtx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, pSlots, (10 * f + i) * 64, 256);
        pCtx->Draw(3, 0);  // @samples 100 * f + 4 * i
        pCtx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, pSlots, (10 * f + i) * 64 + 8, 256);
    }
    PIXEndEvent(pCtx);
    pSwapChain->Present(1, 0);
}
"""


def whole_map(analysis):
    uses = uses_of(analysis, OCCLUSION)
    for index in range(len(uses)):
        uses.counts(index)
    troubles = Troubles(uses, find(analysis))
    return heat_view(analysis, uses, troubles, indices=range(len(uses)), current=0, compared=None)


@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.tuples(*[st.integers(0, 99)] * 4), st.booleans()),
        min_size=1,
        max_size=8,
    )
)
def test_each_use_of_a_slot_has_a_column_with_its_own_counts(queries):
    stream = [s.COUNT_ON]
    for slot, counts, is_read in queries:
        stream += s.query(s.draw(per_db=counts), slot=s.Q + 64 * slot)
        stream += [s.predicate(s.ZPASS, s.Q + 64 * slot)] if is_read else []
    uses = uses_of(Analysis(s.run(stream, s.zeros(s.Q))), OCCLUSION)
    found = [
        ((uses.locations[i] - s.Q) // 64, uses.counts(i).amounts, uses.is_read[i]) for i in range(len(uses))
    ]
    assert found == queries
    assert [uses.index_at(*each) for each in zip(uses.locations, uses.shown_steps, strict=True)] == list(
        range(len(uses))
    )


def test_the_odd_slots_stand_out():
    stream = [s.COUNT_ON, *s.query(s.draw(8)), *s.query(s.draw(), slot=s.Q + 64), s.dump(s.Q + 128)]
    view = whole_map(Analysis(s.run(stream, s.zeros(s.Q))))
    assert [each.trouble for each in view.columns] == ["", "", "no end"]
    assert (str(view.flagged), str(view.unknown)) == ("slot 2: no end", "slot 1 ?")
    assert [cell_words(each, OCCLUSION, 3)[0] for each in view.columns[:2]] == [
        "slot 0, DB3: 2 samples (an assumed share)",
        "slot 1, DB3: not known",
    ]


def test_the_remainder_of_a_declared_total_makes_no_db_stand_out():
    counts = uses_of(Analysis(s.run([s.COUNT_ON, *s.query(s.draw(3))], s.zeros(s.Q))), OCCLUSION).counts(0)
    assert (sum(counts.amounts), counts.even_amounts) == (3, [1] * 4)


def test_only_the_overwritten_dbs_of_a_slot_are_flagged():
    stream = [s.COUNT_ON, *s.query(), *s.query(slot=s.Q + 32), s.IF_Q]
    column = whole_map(Analysis(s.run(stream, s.zeros(s.Q)))).columns[0]
    assert (column.trouble, column.is_all_flagged, column.counts.foreign) == ("overlap", False, {2, 3})


def test_slots_past_the_listed_findings_are_flagged_unread():
    slots = [s.Q + 32 * index for index in range(260)]
    stream = [each for slot in slots for each in s.query(slot=slot)]
    analysis = Analysis(s.run([*stream, *(s.predicate(s.ZPASS, slot) for slot in slots)], s.zeros(s.Q, 9000)))
    assert Troubles(uses_of(analysis, OCCLUSION), find(analysis)).indices.tolist() == list(range(260))


def test_the_dummy_dump_and_a_run_with_no_query_have_no_column():
    assert len(uses_of(Analysis(s.run([s.dump(s.SCRATCH), s.release(s.FENCE, 1)])), OCCLUSION)) == 0


@given(st.integers(1, 5000), st.integers(5, 100), st.data())
def test_the_current_query_is_always_in_view(total, capacity, data):
    first, current = data.draw(st.integers(-9, total + 9)), data.draw(st.integers(0, total - 1))
    shown = in_view(total, capacity, first=first, current=current)
    assert current in shown
    assert (len(shown), shown.start >= 0, shown.stop <= total) == (min(total, capacity), True, True)


def test_a_query_is_compared_with_its_like_under_the_last_such_marker():
    analysis = Debugger.from_text(FRAMES).analysis
    assert [each.number for each in whole_map(analysis).columns] == ["3", "4", "5", "13", "14", "15"]
    assert compare(analysis, OCCLUSION, 1) is None
    compared = compare(analysis, OCCLUSION, 4)
    assert (compared.index, str(compared.summary)) == (1, "slot 4 saw 16")
    assert str(compared.heading) == "Same query, frame 0"
    assert [(each.name, len(each.indices)) for each in whole_map(analysis).groups] == [
        ("Frame 0", 3),
        ("Frame 1", 3),
    ]
    assert str(compare(analysis, OCCLUSION, 4, chosen=5).heading) == "Slot 15"


def test_each_buffer_predicate_has_a_tile():
    stream = [s.predicate(s.BOOL32, s.P + 4 * index) for index in range(3)]
    page = word_page(Analysis(s.run([*stream, s.CLEAR], s.words(s.P, 7, 0))), 2)
    assert [(tile.text, tile.is_nonzero) for tile in page.tiles] == [("7", True), ("0", False), ("?", None)]
    assert (page.current, page.total) == (1, 3)
