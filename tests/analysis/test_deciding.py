"""The options that `why` gives under "To decide" do decide, and the chain names whatever decided."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from preddbg import Debugger
from preddbg.formats.native import write_pdcap
from tests import streams as s
from tests.command_line import preddbg
from tests.streams import BOOL32, BOOL64, IF_P, IF_Q, ZPASS, P, Q, dispatch, draw, draw_if, predicate, query

SLOTS = st.sampled_from([Q, Q + 32, Q + 256, Q + 512])
WORDS = st.sampled_from([P, P + 8])
DRAWS = st.builds(
    lambda make, samples: make(samples), st.sampled_from([draw, draw_if]), st.sampled_from([None, None, 0, 4])
)
PARTS = st.one_of(
    st.builds(
        lambda slot, inside, action, more: [
            *query(*inside, slot=slot),
            predicate(ZPASS, slot, action=action, more=more),
        ],
        SLOTS,
        st.lists(st.one_of(DRAWS, DRAWS, DRAWS, st.sampled_from([s.RESET, [None]])), max_size=3),
        st.integers(0, 1),
        st.booleans(),
    ),
    st.builds(lambda op, at: [predicate(op, at)], st.sampled_from([BOOL32, BOOL64]), WORDS),
    st.builds(lambda slot: [predicate(ZPASS, slot)], SLOTS),
    st.builds(lambda at, value: [s.predicated(s.write(at, value))], WORDS, st.integers(0, 1)),
    st.builds(lambda at: [s.write(at, 1)], WORDS),
    st.builds(lambda at: [s.cond_exec(at, 4), s.CLEAR], WORDS),
    st.sampled_from(
        [[dispatch(), s.CS_FLUSH], [s.copy(P + 8, P), s.PFP_SYNC], [draw(), s.PS_FLUSH], [s.CLEAR]]
    ),
)


def ways_to_decide(path, number):
    return re.findall(r"^  (?:To decide|Or) +(.*)", preddbg("why", path, number).out, re.MULTILINE)


def last_verdict(path, options, value):
    """Run again with a value for each option. A dump holds a word, or a slot whose query saw samples."""

    def dump(found):
        address, file = int(found[1], 16), path.with_name(f"{found[1]}.bin")
        slot = s.counters(0, *[s.VALID, s.VALID | 5] * 4).data
        file.write_bytes(bytes(8 - address % 8) if address in range(P, P + 16) else slot)
        return f"{found[1]}={file}"

    filled = re.sub("COUNT|VALUE", lambda _: str(value()), options).split()
    arguments = [re.sub(r"(\w+)=FILE", dump, each) for each in filled]
    return preddbg("draws", path, "--json", *arguments).json["work"][-1]["verdict"]


@settings(max_examples=60)
@given(st.lists(PARTS, min_size=1, max_size=6), st.randoms(use_true_random=False))
def test_any_values_for_the_options_decide(tmp_path_factory, parts, rng):
    folder = tmp_path_factory.mktemp("decide")
    capture = s.capture([*(each for part in parts for each in part), draw_if()])
    write_pdcap(capture, folder / "a.pdcap")
    for options in ways_to_decide(folder / "a.pdcap", len(s.emulate(capture).work)):
        assert last_verdict(folder / "a.pdcap", options, lambda: rng.choice([0, 1, 1])) != "unknown"


@pytest.mark.parametrize("depth", [5, 40])
def test_a_cascade_is_followed_to_its_start(depth, tmp_path):
    slots = [P + 256 + 256 * level for level in range(depth)]
    stream = [each for slot in slots for each in (*query(draw_if(), slot=slot), predicate(ZPASS, slot))]
    path = tmp_path / "a.pdcap"
    write_pdcap(s.capture([s.CLEAR, *stream, draw_if()]), path)
    values, memory = ways_to_decide(path, depth + 1)
    assert values.count("--samples") == (5 if depth == 5 else 1) and memory == f"--memory {slots[-1]:#x}=FILE"
    assert last_verdict(path, values, lambda: 1) == last_verdict(path, memory, None) == "drawn"


def test_options_that_cannot_decide_are_not_said_to(tmp_path):
    write_pdcap(s.capture([*query(draw(), [None]), IF_Q, draw_if(), s.fill(Q, 64)]), tmp_path / "a.pdcap")
    assert re.search("Would help +--samples 1=COUNT", preddbg("why", tmp_path / "a.pdcap", 2).out)
    assert not ways_to_decide(tmp_path / "a.pdcap", 2)
    assert "backwards" in preddbg("draws", tmp_path / "a.pdcap", "--samples", "2-1=5").err


def test_a_dump_is_not_said_to_decide_a_word_that_a_later_draw_may_write(tmp_path):
    write_pdcap(s.capture([IF_P, draw_if(), s.PS_FLUSH, IF_P]), tmp_path / "a.pdcap")
    assert ways_to_decide(tmp_path / "a.pdcap", 1) == [f"--word {P:#x}=VALUE"]


def said(stream, *memory):
    debugger = Debugger(s.capture(stream, *memory))
    why = debugger.draws()[-1].explain()
    return "\n".join(str(text) for text in (why.sentence, *(reason.text for reason in why.chain)))


def test_runs_of_draws_are_ranges():
    text = said([*query(*[draw()] * 7, draw(0), draw()), IF_Q, draw_if()])
    assert "if any of draws 1–7 or 9 passes any sample" in text and "Each of draws 1–7: its sample" in text
    text = said([IF_P, *[draw_if()] * 500, s.predicated(s.PFP_SYNC), draw_if()], s.words(P, 0))
    assert "skips draws 1–501 and PFP_SYNC_ME at step 502, which saves 1,503 vertices" in text


@pytest.mark.parametrize(
    ("work", "named"),
    [
        ([draw()] * 7, "if draws 1–7 left"),
        ([draw(), dispatch()] * 2, "if dispatches 2 and 4 as well as draws 1 and 3 left"),
        ([draw()] * 700, "if draws 1–700 left"),
        ([draw(), dispatch()] * 50, "if 50 dispatches from 2 to 100 and 50 draws from 1 to 99 left"),
    ],
)
def test_suspects_are_named_briefly(work, named):
    assert named in said([*work, s.PS_FLUSH, IF_P, draw_if()], s.words(P, 0))


@pytest.mark.parametrize("before", [[], [s.RESET, draw(5)]])
def test_a_reset_inside_the_query_is_named(before):
    text = said([*before, *query(s.RESET, draw(5)), IF_Q, draw_if()])
    assert text.count(f"EVENT_WRITE at step {len(before) + 2} reset the counters") == 2


def test_a_neighbours_overlapping_draw_is_named():
    text = said([s.RESET, *query(draw(0)), *query(draw(80), slot=Q + 32), IF_Q, draw_if()])
    assert "(that query counts draw 2)" in text
    assert f"Draw 2 (in the overlapping query at {Q + 32:#x}): 80 samples" in text


def test_a_cond_exec_that_ends_just_short_is_named():
    stream = [s.cond_exec(P, 10), dispatch(), dispatch(), s.COUNT_ON, dispatch()]
    assert re.search(
        "COND_EXEC at step 1 holds dispatch 2 and ends just short.* 8 more dwords",
        said(stream, s.words(P, 0)),
    )
    assert "COND_EXEC" not in said(stream, s.words(P, 1))
    assert "COND_EXEC" not in said([*stream, dispatch()], s.words(P, 0))
