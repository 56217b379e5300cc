import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from preddbg import Debugger
from preddbg.analysis.comparison.alignment import align
from preddbg.analysis.comparison.changes import changes
from preddbg.analysis.comparison.matching import match_lines
from preddbg.cli import run
from preddbg.emulator.run import emulate
from tests import streams as s
from tests.debugger.scenes import SCRIPT, moved


def sized(vertices):
    return s.predicated(s.packet(0x2D, vertices, 2))


def titles(before, after):
    """The second stream lies at another address."""
    memory = s.words(s.P, 0)
    return [
        each.title for each in changes(s.run(before, memory), emulate(moved(after, memory, address=s.IB2)))
    ]


def test_inserted_state_and_moved_addresses_change_nothing():
    assert titles([s.IF_P, sized(3), sized(6)], [s.COUNT_ON, s.IF_P, sized(3), s.PFP_SYNC, sized(6)]) == []


def test_added_removed_and_flipped_work_in_run_order():
    before = [sized(3), sized(6), sized(9), sized(12)]
    after = [sized(3), sized(9), s.IF_P, s.dispatch(), s.dispatch(), sized(12)]
    assert titles(before, after) == [
        "Draw 2: removed, was drawn",
        "Dispatch 3: added, drawn",
        "Dispatch 4: added, drawn",
        "Draw 5 (was 4): was drawn, now skipped",
    ]


def test_alike_draws_are_told_apart_by_the_packets_before_them():
    before = [s.draw_if(), s.IF_P, s.draw_if(), s.CLEAR, s.draw_if()]
    assert titles(before, [s.draw_if(), *before]) == ["Draw 2: added, drawn"]


def test_a_lost_predicate_bit_is_one_change():
    assert titles([s.IF_P, s.draw_if(), s.draw_if()], [s.IF_P, s.draw(), s.draw_if()]) == [
        "Draw 1: was skipped, now drawn"
    ]


def test_a_new_race_is_a_change():
    query = [s.COUNT_ON, *s.query(s.draw(0))]
    waits, hurries = (
        s.run([*query, s.predicate(s.ZPASS, s.Q, wait=wait), s.draw_if()], s.zeros(s.Q))
        for wait in (True, False)
    )
    assert [each.title for each in changes(waits, hurries)] == ["Draw 2: was skipped, now skipped or drawn"]


def aligned(one, other):
    return align(*([np.array(keys, np.int64)] * 3 for keys in (one, other)))


@given(st.lists(st.integers(0, 4)), st.lists(st.integers(0, 4)))
def test_pairs_never_cross(one, other):
    assert all((np.diff(side) > 0).all() for side in aligned(one, other))


@given(st.lists(st.integers(0, 4)), st.lists(st.tuples(st.integers(0, 20), st.integers(5, 7))))
def test_insertions_leave_every_item_paired_with_its_like(one, insertions):
    other = list(one)
    for at, key in insertions:
        other.insert(at, key)
    assert [other[index] for index in aligned(one, other)[1]] == one


def test_lines():
    assert match_lines("a(1);\nb(2);\nc(3);", "x();\n\n  a(1);\ny();\nb(22);") == {1: 3, 2: 5}


def test_the_diff_and_convert_commands(tmp_path, capsys):
    source, saved = tmp_path / "frame.cpp", tmp_path / "frame.pdcap"
    source.write_text(SCRIPT)
    assert run(["convert", str(source), "-o", str(saved), "--samples", "1=0"]) == 0
    assert len(Debugger.open(saved).what_if) == 1
    assert run(["diff", str(source), str(source)]) == 0
    assert capsys.readouterr().out == "No verdict differs.\n"
    assert run(["diff", str(source), str(saved), "--json"]) == 1
    (change,) = json.loads(capsys.readouterr().out)["changes"]
    assert [(row["line"], row["verdict"]) for row in (change["before"], change["after"])] == [
        (7, "drawn"),
        (7, "skipped"),
    ]
    assert run(["diff", str(source), str(saved)]) == 1
    assert "Skipped: " in capsys.readouterr().out
    assert run(["convert", str(saved), "-o", str(source)]) == 2
    assert source.read_text() == SCRIPT
