from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from preddbg.analysis.naming.text import say
from preddbg.analysis.rules.findings import Finding, Severity
from preddbg.analysis.summaries.submission import ring_marks, script_cost
from preddbg.analysis.timeline.axis import View
from preddbg.analysis.timeline.labels import Tone, text_of
from preddbg.analysis.timeline.lanes import Kind, Lane, Span
from preddbg.analysis.timeline.link import link_at
from preddbg.analysis.timeline.timeline import Timeline
from preddbg.analysis.timeline.work import STACK
from preddbg.capture.model import Queue, Ring
from preddbg.debugger.debugger import Debugger
from preddbg.emulator.run import emulate
from tests import streams as s

PADDING = [0xFFFF1000]


def timeline_of(source, *memory):
    is_script = isinstance(source, str)
    debugger = Debugger.from_text(source) if is_script else Debugger(s.capture(source, *memory))
    return Timeline(debugger.analysis)


def lanes(timeline, kind):
    return [lane for lane in timeline.lanes() if lane.kind is kind]


def spans(lane):
    return list(zip(lane.starts.tolist(), lane.ends.tolist(), strict=True))


def whole(timeline, width_pixels):
    return View(0, timeline.axis.length, width_pixels)


def labels(timeline, kind, width_pixels):
    boxes = timeline.boxes(lanes(timeline, kind)[0], whole(timeline, width_pixels))
    return [text_of(box.span.label[0]) for box in boxes]


THOUSAND = timeline_of([s.draw() for _ in range(999)])


def test_the_lanes_hold_the_buffers_and_the_predicate():
    inner = [s.draw(), s.draw()]
    outer = [s.IF_P, s.draw_if(), s.CLEAR, s.call(s.IB2, inner), s.draw()]
    timeline = timeline_of(outer, s.placed(s.IB2, inner), s.words(s.P, 0))
    found = [spans(*lanes(timeline, kind)) for kind in (Kind.RING, Kind.IB1, Kind.IB2, Kind.PREDICATE)]
    assert found == [[(0, 1)], [(1, 8)], [(5, 7)], [(1, 3)]]
    assert labels(timeline, Kind.PREDICATE, 800) == [f"✕ skip {s.P:#x}"]


def test_an_empty_lane_is_hidden_but_for_the_ring_and_ib1():
    assert [lane.name for lane in timeline_of([s.write(s.P, 1)]).lanes()] == ["Submit", "Step", "Ring", "IB1"]


def test_padding_takes_no_width():
    axis = timeline_of([s.draw(), *[PADDING] * 100, s.draw(), PADDING]).axis
    assert (axis.length, axis.middle(1), axis.middle(102)) == (3, 1.5, 2.5)
    assert [axis.step_at(position) for position in (0, 1.9, 2, 3)] == [0, 1, 102, 102]
    assert axis.steps_in(View(0, 3, 100)) == range(104)


def test_crowded_predicates_merge_into_counts():
    skips = s.predicate(s.BOOL64, s.P + 8)
    stream = [each for turn in range(500) for each in (skips if turn < 186 else s.IF_P, s.draw_if())]
    timeline = timeline_of(stream, s.words(s.P, 1, 0, 0, 0))
    assert labels(timeline, Kind.PREDICATE, 1000) == ["500 predicates ● 314 ✕ 186"]
    assert len(labels(timeline, Kind.PREDICATE, 6100)) == 500


@given(st.lists(st.tuples(st.integers(0, 15), st.integers(1, 15)), max_size=30), st.integers(50, 3000))
def test_neighbours_merge_just_when_both_are_narrow_and_close(sizes, width_pixels):
    edges = np.cumsum(np.array(sizes, np.int64).reshape(-1))
    starts, ends = edges[::2], edges[1::2]
    lane = Lane(Kind.IB1).holding(THOUSAND.axis, starts, ends, describe=lambda _: Span(Tone.IB1, (), ""))
    view = View(0, 1000, width_pixels + 0.5)
    sizes_between = zip(ends - starts, starts[1:] - ends[:-1], (ends - starts)[1:], strict=False)
    cuts = [index + 1 for index, each in enumerate(sizes_between) if max(each) * view.scale >= 12]
    assert [box.indices.start for box in lane.boxes(view)] == ([0, *cuts] if sizes else [])


@given(st.floats(0, 900), st.floats(4, 1000), st.integers(100, 2000))
def test_each_draw_in_view_is_a_dot_or_in_a_bar(low, size, width_pixels):
    view = View(low, min(low + size, 1000), width_pixels)
    dots, bars = THOUSAND.work.shapes(view)
    in_view = sum(view.low < step + 0.5 < view.high for step in range(1, 1000))
    assert in_view <= len(dots) + bars.counts.sum() <= in_view + 2 + 12 / view.scale
    assert bool(dots) == (view.scale >= 7)


def test_a_bar_keeps_room_for_its_rarest_verdict():
    many = [s.draw() for _ in range(500)]
    timeline = timeline_of([s.IF_P, *many, s.draw_if(), *many], s.words(s.P, 0))
    tops = timeline.work.bars(whole(timeline, 12), 6).tops(20)
    skipped = STACK.index(Tone.SKIPPED)
    assert (tops[skipped] - tops[skipped - 1]).max() == 2


def test_a_query_that_saw_samples_is_filled_and_one_inside_another_has_its_own_row():
    begin, *_, end = s.query(s.draw(), slot=s.Q + 256)
    stream = [s.COUNT_ON, begin, *s.query(s.draw(0)), s.draw(5), end, s.query(slot=s.Q + 512)[0]]
    outer, inner = lanes(timeline_of(stream, s.zeros(s.Q, 1024)), Kind.QUERIES)
    assert (spans(outer), spans(inner)) == ([(2, 8), (8, 9)], [(3, 6)])
    assert (outer.describe(0).is_filled, inner.describe(0).is_filled) == (True, False)
    assert outer.describe(0).tip.endswith("saw 5 samples")
    assert outer.describe(1).tip.endswith("has no end")


def finding(name, severity, step):
    return Finding(name, severity, step, say(), say())


def clusters(findings):
    timeline = Timeline(THOUSAND.analysis)
    timeline.show_findings(findings)
    found = timeline.marks[Kind.FINDINGS].clusters(whole(timeline, 1000), 14)
    return [(each.repeats.like.shape, text_of(each.label[0]), each.x, each.last_x) for each in found]


@given(st.integers(100, 900), st.lists(st.integers(0, 999), max_size=20))
def test_an_error_has_its_mark_wherever_notes_lie(step, notes):
    found = clusters(
        [*(finding("N", Severity.NOTE, each) for each in notes), finding("E", Severity.ERROR, step)]
    )
    assert (found[0][0], found[0][2]) == ("■", step + 0.5)


def test_repeats_become_a_range():
    found = clusters([finding("E", Severity.ERROR, step) for step in (100, 130, 160, 700)])
    assert found == [("■", "E ×3", 100.5, 160.5), ("■", "E", 700.5, 700.5)]


def test_each_queue_has_its_own_lane_and_they_fold_into_one():
    queues = ((Queue.COMPUTE, 0), (Queue.GFX, 0), (Queue.COMPUTE, 1))
    submits = [
        replace(s.submit([s.dispatch()], address=s.IB + 256 * index), queue=queue, ring=ring)
        for index, (queue, ring) in enumerate(queues)
    ]
    timeline = Timeline(Debugger(replace(s.capture([s.draw()]), submits=tuple(submits))).analysis)
    found = {lane.name: spans(lane) for lane in lanes(timeline, Kind.IB1)}
    assert found == {"IB1": [(3, 4)], "Compute 0": [(1, 2)], "Compute 1": [(5, 6)]}
    folded = [lane for lane in timeline.lanes(folded=True) if lane.kind is Kind.IB1]
    assert (folded[1].name, spans(folded[1])) == ("Compute", [(1, 2), (5, 6)])


def test_a_frame_ends_at_present_and_has_its_own_cost():
    timeline = timeline_of("""// @buffer pFlag = 1
pCtx->Draw(3, 0);
pSwapChain->Present(1, 0);
pCtx->Dispatch(1, 1, 1); // @writes pFlag = 0
pCtx->SetPredicationBuffer(pFlag, 0, 0);
pCtx->SetPredicationBuffer(pFlag, 0, 0);
pSwapChain->Present(1, 0);
""")
    assert labels(timeline, Kind.FRAMES, 1000) == [
        "Frame 0",
        "Frame 1 Cost: 1 inserted wait, 1 inserted flush",
    ]
    assert str(script_cost(timeline.analysis)) == "1 inserted wait, 1 inserted flush"


def test_the_link_of_a_word_starts_at_its_writer_and_an_ungoverned_draw_has_none():
    stream = [s.dispatch({s.P: 1}), s.CS_FLUSH, s.PFP_SYNC, s.IF_P, s.draw_if(), s.draw()]
    analysis = timeline_of(stream, s.words(s.P, 0, 0)).analysis
    assert [(end.badge, end.step) for end in link_at(analysis, 5, 1)] == [(1, 1), (2, 4), (3, 5)]
    assert link_at(analysis, 6, 2) == ()


def test_jobs_out_of_ring_order_make_no_wrap():
    jobs = [s.submit([s.draw()], address=s.IB + offset) for offset in (512, 0)]
    capture = replace(s.capture([s.draw()]), submits=tuple(jobs), ring=Ring(s.IB, 256))
    assert ring_marks(emulate(capture)) == []


def test_the_ruler_numbers_round_steps_on_both_sides_of_long_padding():
    draws = [s.draw() for _ in range(49)]
    axis = timeline_of([*draws, *[PADDING] * 1000, *draws, s.draw()]).axis
    assert axis.round_steps(View(0, 100, 1000), 150) == [0, 20, 40, 1060, 1080]


def test_repeats_past_those_that_are_listed_still_have_their_places():
    debugger = Debugger.from_text("""// @buffer pFlag size=4 zeroed
for (int i = 0; i < 300; ++i) pCtx->SetPredicationBuffer(pFlag, 8, 0);
""")
    timeline = Timeline(debugger.analysis)
    timeline.show_findings(each for each in debugger.findings() if each.id == "BUFFER-RANGE")
    (cluster,) = timeline.marks[Kind.FINDINGS].clusters(whole(timeline, 1000), 14)
    assert (text_of(cluster.label[0]), cluster.last_x > 980) == ("BUFFER-RANGE ×300", True)


def test_a_predicate_is_named_after_the_users_word_and_not_a_copy_of_it():
    timeline = timeline_of(
        "// @buffer pFlag = 0\npCtx->SetPredicationBuffer(pFlag, 0, 0);\npCtx->Draw(3, 0);\n"
    )
    assert labels(timeline, Kind.PREDICATE, 1000) == ["✕ skip pFlag"]
