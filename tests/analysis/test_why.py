from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from preddbg.analysis.causes.explanation import InputKind, Role
from preddbg.analysis.causes.why import (
    explain_memory,
    explain_predicate,
    explain_step,
    explain_work,
    sentence_for,
)
from preddbg.analysis.naming.text import Link, Target
from preddbg.analysis.run import Analysis
from preddbg.capture.inputs import Inputs
from preddbg.emulator.run import emulate
from preddbg.pm4.opcodes import Op
from tests import streams as s
from tests.cases import CASE_NAMES, expected_work, load_case
from tests.streams import (
    BOOL64,
    IF_P,
    IF_Q,
    SCRATCH,
    ZPASS,
    P,
    Q,
    dispatch,
    draw,
    draw_if,
    predicate,
    query,
    words,
)


def why_last(stream, *memory, **options):
    trace = s.run(stream, *memory, **options)
    return explain_work(Analysis(trace), len(trace.work) - 1)


def texts(explanation, role):
    return [str(reason.text) for reason in explanation.chain if reason.role is role]


@pytest.mark.parametrize(
    ("stream", "memory", "said"),
    [
        ([*query(draw(120)), predicate(ZPASS, Q, action=0)], [], ["120 samples", "skips when visible"]),
        ([*query(draw(), draw(3)), IF_Q], [], ["at least 3 samples"]),
        ([*query(), IF_Q], [], ["holds no draw"]),
        ([s.COUNT_OFF, *query(draw(9)), IF_Q], [], ["counting was off"]),
        (
            [*query(draw(), draw(0), draw()), IF_Q],
            [],
            ["Drawn if draw 1 or 3 passes any sample, otherwise skipped"],
        ),
        ([IF_P, *query(draw_if(2)), IF_Q], [], ["if draw 1 runs"]),
        ([*query(s.call(s.IB2, [draw()])), IF_Q], [], ["missing IB at 0x100030000"]),
        ([IF_Q], [], ["64 bytes at 0x100001000"]),
        ([s.dump(Q), IF_Q], [], ["only the begin"]),
        ([s.dump(Q), IF_Q], [s.zeros(Q)], ["hangs", "end counters", "0x100001000"]),
        ([s.wait(P, 1)], [words(P, 0)], ["hangs", "0x100002000 to be 1", "it is 0"]),
        ([IF_P], [], ["Skipped if the word at 0x100002000 is zero", "not captured"]),
        ([dispatch(), IF_P], [words(P, 0)], ["Skipped if dispatch 1 left 0x100002000 alone"]),
        (
            [predicate(BOOL64, P)],
            [words(P, 0, 1)],
            ["0x0000000100000000", "32-bit predicate would have skipped"],
        ),
        (
            [dispatch({P: 0}), IF_P],
            [words(P, 1)],
            ["race", "drawn instead", "CS_PARTIAL_FLUSH", "PFP_SYNC_ME"],
        ),
        ([*query(), predicate(ZPASS, Q, wait=False)], [], ["race", "drawn instead", "not landed"]),
        ([*query(draw(1)), *query(), IF_Q], [], ["race", "drawn instead", "valid bits"]),
        ([predicate(ZPASS, Q + 8)], [], ["not aligned"]),
        ([s.cond_exec(P, 3)], [words(P, 0)], ["COND_EXEC at step 1", "0x100002000 is 0"]),
    ],
)
def test_the_sentence_names_the_cause(stream, memory, said):
    sentence = str(why_last([*stream, draw_if()], *memory).sentence)
    assert [part for part in said if part not in sentence] == [], sentence


def test_a_race_is_never_titled_as_a_plain_verdict():
    trace = s.run([*query(), predicate(ZPASS, Q, wait=False), draw_if()])
    assert explain_work(Analysis(trace), 0).title == "Draw 1 races: skipped or drawn"
    assert explain_predicate(Analysis(trace), 3).title == "The predicate is a race"


def test_a_draw_in_a_skipped_call_is_traced_to_the_call():
    trace = s.run([IF_P, s.predicated(s.call(s.IB2, [draw()]))], s.placed(s.IB2, [draw()]), words(P, 0))
    explanation = explain_work(Analysis(trace), 0)
    assert "call at step 2" in str(explanation.sentence)
    assert explanation.steps[:2] == (2, 1)
    assert explain_step(Analysis(trace), 2).title == "INDIRECT_BUFFER is skipped"


def test_the_other_arm_of_an_unknown_branch_has_the_opposite_condition():
    arms = s.placed(s.IB2, [draw(), draw()])
    trace = s.run([s.branch(P, 5, (s.IB2, 3), (s.IB2 + 12, 3))], arms)
    assert "drawn if INDIRECT_BUFFER at step 1 finds 0x100002000 to be 5" in str(
        sentence_for(Analysis(trace), 0)
    )
    assert "skipped if INDIRECT_BUFFER at step 1 finds 0x100002000 to be 5" in str(
        sentence_for(Analysis(trace), 1)
    )


def test_the_chain_follows_a_copy_to_the_shader_that_wrote_the_word():
    stream = [
        dispatch({P: 0}),
        s.CS_FLUSH,
        s.copy(P, SCRATCH),
        s.PFP_SYNC,
        predicate(BOOL64, SCRATCH),
        draw_if(),
    ]
    explanation = why_last(stream)
    assert explanation.steps == (5, 3, 1)
    assert "0x100002000 is 0" in str(explanation.sentence)
    assert [(each.kind, each.work, each.value) for each in explanation.deciders] == [
        (InputKind.SHADER_WRITE, 0, 0)
    ]
    assert any("scratch" in sentence for sentence in explanation.assumes)


def test_the_chain_says_why_a_counted_draw_was_itself_skipped():
    explanation = why_last([IF_P, *query(draw_if(5)), IF_Q, draw_if()], words(P, 0))
    assert explanation.steps == (5, 2, 4, 3, 1)
    assert [each.location for each in explanation.deciders] == [P]


def test_each_link_of_a_continued_predicate_shows_its_share():
    stream = [
        *query(draw(0)),
        *query(draw(7), slot=Q + 64),
        IF_Q,
        predicate(ZPASS, Q + 64, more=True),
        draw_if(),
    ]
    explanation = why_last(stream)
    first, second = texts(explanation, Role.READ)
    assert "not visible" in first and "7 samples" in second
    assert [source.location for source in explanation.sources] == [Q, Q + 64]


def test_a_slot_that_a_chain_reads_twice_is_counted_once():
    explanation = why_last([*query(draw(7)), IF_Q, predicate(ZPASS, Q, more=True), draw_if()])
    assert str(explanation.sentence).startswith("The query at 0x100001000 saw 7 samples")


def test_an_unknown_verdict_offers_what_would_decide_it():
    deciders = why_last([*query(draw(0), draw()), IF_Q, draw_if()]).deciders
    assert [(each.kind, each.work) for each in deciders] == [
        (InputKind.SAMPLES, 1),
        (InputKind.SAMPLES, 0),
        (InputKind.MEMORY, None),
    ]
    assert (deciders[-1].location, deciders[-1].size_bytes) == (Q, 64)


def test_a_write_after_the_read_is_pointed_out():
    assert "does not count" in texts(why_last([IF_P, s.write(P, 0), draw_if()], words(P, 1)), Role.NOTE)[0]


def test_who_wrote_a_word():
    trace = s.run([s.write(P, 4), s.copy(P, SCRATCH)])
    assert [reason.steps for reason in explain_memory(Analysis(trace), SCRATCH, 2)] == [(2,), (1,)]
    assert "Nothing in this capture wrote" in str(explain_memory(Analysis(trace), SCRATCH, 1)[0].text)


def test_the_wrongly_predicated_fill_is_found_from_either_draw():
    name = "polaris10-vk-fill_under_predicate"
    trace = emulate(load_case(name))
    for row in expected_work(name)[-2:]:
        (step,) = trace.steps.find(row["submit"], int(row["packet"], 16))
        explanation = explain_step(Analysis(trace), int(step))
        (fill,) = (reason.steps[0] for reason in explanation.chain if reason.role is Role.NOT_WRITTEN)
        assert trace.steps.opcode_column[fill] == Op.DMA_DATA
        assert f"DMA_DATA at step {fill} would have written" in str(explanation.sentence)


def assert_links_lead_somewhere(trace, explanation):
    limits = {Target.STEP: len(trace.steps), Target.WORK: len(trace.work), Target.MEMORY: 1 << 60}
    parts = [
        part
        for text in (explanation.sentence, *(each.text for each in explanation.chain))
        for part in text.parts
    ]
    limits[Target.SLOT] = limits[Target.STEP]
    assert len(str(explanation.sentence)) > 10
    assert all(0 <= part.value < limits[part.target] for part in parts if isinstance(part, Link))
    assert all(0 <= step < len(trace.steps) for step in explanation.steps)


@pytest.mark.parametrize("name", CASE_NAMES)
def test_every_recorded_verdict_is_explained_and_every_unknown_can_be_decided(name):
    trace = emulate(replace(load_case(name), inputs=Inputs()))
    for index in range(min(len(trace.work), 40)):
        explanation = explain_work(Analysis(trace), index)
        assert_links_lead_somewhere(trace, explanation)
        if explanation.verdict.label == "unknown":
            assert any(each.value is None for each in explanation.deciders)


counts = st.sampled_from([None, 0, 3])
places = st.sampled_from([P, P + 4, SCRATCH, Q, Q + 8])
packets = st.one_of(
    st.builds(draw, counts),
    st.builds(dispatch, st.none() | st.dictionaries(places, counts, max_size=1)),
    st.builds(s.dump, st.sampled_from([Q, Q + 8, Q + 32, Q + 40])),
    st.builds(lambda at: s.packet(0x46, 0x320, *s.split(at)), st.sampled_from([Q, Q + 16])),
    st.builds(
        predicate, st.integers(0, 5), places, action=st.integers(0, 1), wait=st.booleans(), more=st.booleans()
    ),
    st.builds(s.write, places, counts, pfp=st.booleans()),
    st.builds(s.copy, places, places),
    st.builds(s.cond_exec, places, st.sampled_from([3, 4, 5, 7])),
    st.builds(s.wait, places, st.integers(0, 1)),
    st.builds(s.multi_draw, st.just(2), places),
    st.builds(s.branch, places, st.just(0), st.just((s.IB2, 3))),
    st.builds(s.call, st.sampled_from([s.IB2, s.IB2 + 64]), st.just([draw()]), chain=st.booleans()),
    st.sampled_from([s.COUNT_OFF, s.COUNT_ON, s.RESET, s.CS_FLUSH, s.PFP_SYNC, s.packet(0xEE, 0)]),
)
memories = st.lists(
    st.sampled_from(
        [s.zeros(Q), words(P, 0, 1), words(P, 1, after=True), s.counters(Q, *[s.VALID] * 8, after=True)]
    ),
    max_size=2,
)


@given(
    st.lists(st.tuples(packets, st.booleans()), max_size=14),
    memories,
    st.sampled_from([s.GFX9, s.GUESSED]),
    st.booleans(),
)
def test_any_stream_can_be_explained_at_every_step(stream, memory, chip, fragment):
    stream = [s.predicated(dwords) if bit else dwords for dwords, bit in stream]
    trace = s.run([*stream, draw_if()], s.placed(s.IB2, [draw()]), *memory, chip=chip, fragment=fragment)
    for step in range(len(trace.steps)):
        assert_links_lead_somewhere(trace, explain_step(Analysis(trace), step))
        assert_links_lead_somewhere(trace, explain_predicate(Analysis(trace), step))
        assert explain_memory(Analysis(trace), P, step)


@pytest.mark.parametrize(
    ("draws", "gained", "expected"),
    [
        (1, 0, "Draw 1: 0 samples, by the counters"),
        (1, 7, "Draw 1: 7 samples, by the counters"),
        (2, 0, "Draw 1: 0 samples, by the counters"),
        (2, 7, "Draw 1: some or none of the 7 samples that the counters show"),
    ],
)
def test_dumped_counters_speak_for_a_draw_with_no_stated_count(draws, gained, expected):
    slot = [s.VALID | 5, s.VALID | 5 + gained, *[s.VALID] * (2 * s.GFX9.db_count - 2)]
    stream = [*s.query(*(s.draw() for _ in range(draws))), s.IF_Q, s.draw_if()]
    analysis = Analysis(s.run(stream, s.counters(s.Q, *slot, after=True)))
    assert expected in [str(each.text) for each in explain_work(analysis, draws).chain]
