"""Where both verdicts are unknown, a diff compares what they turn on."""

from dataclasses import replace

import pytest

from preddbg import Debugger
from preddbg.analysis.comparison.changes import changes
from preddbg.capture.inputs import Inputs
from preddbg.emulator.run import emulate
from tests import streams as s
from tests.cases import CASE_NAMES, load_case
from tests.command_line import preddbg

OTHER = s.Q + 0x8000
RESOLVE = s.packet(0x1F, *s.split(s.Q), *s.split(s.P))  # OCCLUSION_QUERY


def sized(vertices):
    return s.packet(0x2D, vertices, 2)


def found(before, after):
    return changes(s.run(before), s.run(after))


def aspects(before, after):
    return [[each.aspect for each in change.conditions] for change in found(before, after)]


def packets(change):
    return [
        tuple(side and (side.step, side.name) for side in (each.before, each.after))
        for each in change.packets
    ]


@pytest.mark.parametrize(
    ("before", "after", "aspect"),
    [
        ([s.IF_P], [s.predicate(s.BOOL32, s.P, action=0)], "polarity"),
        ([s.IF_P], [s.IF_Q], "kind"),
        ([s.IF_P], [s.predicate(s.BOOL64, s.P)], "kind"),
        ([s.IF_P], [s.cond_exec(s.P, 3)], "kind"),
        ([s.IF_P], [s.IF_P, s.cond_exec(s.P, 3)], "kind"),
        (
            [s.write(s.SCRATCH, 1), s.cond_exec(s.P, 5), s.write(s.SCRATCH, 0), s.cond_exec(s.SCRATCH, 3)],
            [s.write(s.SCRATCH, 0), s.cond_exec(s.P, 5), s.write(s.SCRATCH, 1), s.cond_exec(s.SCRATCH, 3)],
            "polarity",
        ),
        (
            [s.cond_exec(s.P, 3)],
            [s.write(s.SCRATCH, 1), s.cond_exec(s.P, 5), s.write(s.SCRATCH, 0), s.cond_exec(s.SCRATCH, 3)],
            "kind",
        ),
        ([s.IF_Q], [s.predicate(s.PRIMCOUNT, s.Q)], "kind"),
        ([s.IF_Q], [s.IF_Q, s.predicate(s.ZPASS, OTHER, more=True)], "kind"),
        ([s.IF_Q], [s.predicate(s.ZPASS, s.Q, wait=False)], "wait"),
        ([*s.query(sized(6), sized(9)), s.IF_Q], [*s.query(sized(6)), sized(9), s.IF_Q], "counted"),
        ([*s.query(sized(6), sized(6)), s.IF_Q], [sized(6), *s.query(sized(6)), s.IF_Q], "counted"),
        (
            [*s.query(sized(6), sized(9)), s.IF_Q],
            [*s.query(sized(6), s.COUNT_OFF, sized(9)), s.IF_Q],
            "counted",
        ),
        (
            [*s.query(sized(6)), *s.query(sized(9), slot=OTHER), s.IF_Q],
            [*s.query(sized(6)), *s.query(sized(9), slot=OTHER), s.predicate(s.ZPASS, OTHER)],
            "counted",
        ),
        (
            [*s.query(sized(6), sized(9)), RESOLVE, s.PFP_SYNC, s.IF_P],
            [*s.query(sized(6)), sized(9), RESOLVE, s.PFP_SYNC, s.IF_P],
            "counted",
        ),
    ],
)
def test_a_changed_condition_is_a_change(before, after, aspect):
    assert aspects([*before, s.draw_if()], [*after, s.draw_if()]) == [[aspect]]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([s.IF_P], [s.predicate(s.BOOL32, OTHER)]),
        ([s.IF_P], [s.predicate(s.BOOL32, s.P, wait=False)]),  # a word has no result to wait for
        ([s.cond_exec(s.P, 3)], [s.cond_exec(OTHER, 5), s.PFP_SYNC]),
        ([*s.query(sized(6)), s.IF_Q], [*s.query(sized(6), slot=OTHER), s.predicate(s.ZPASS, OTHER)]),
        (
            [*s.query(sized(6), sized(9)), s.IF_Q],
            [
                *s.query(sized(6)),
                *s.query(sized(9), slot=OTHER),
                s.IF_Q,
                s.predicate(s.ZPASS, OTHER, more=True),
            ],
        ),
    ],
)
def test_the_same_condition_elsewhere_is_none(before, after):
    assert aspects([*before, s.draw_if()], [*after, s.draw_if()]) == []


def test_a_draw_added_before_the_query_only_renumbers_what_it_counts():
    stream = [*s.query(sized(6)), s.IF_Q, s.draw_if()]
    assert [each.title for each in found(stream, [sized(12), *stream])] == ["Draw 1: added, drawn"]


def test_a_conditional_ib_that_tests_another_value():
    arm = [sized(6)]
    before, after = (s.run([s.branch(s.P, value, (s.IB2, 3))], s.placed(s.IB2, arm)) for value in (0, 1))
    assert changes(before, after)[0].changed_aspects == "polarity"


def test_a_what_if_that_settles_one_of_two_conditions_flips_nothing():
    debugger = Debugger(s.capture([s.IF_Q, s.cond_exec(s.P, 3), s.draw_if()]))
    debugger.what_if.word(s.P, 1)
    assert not debugger.what_if.flipped


def test_the_packets_that_differ_are_named():
    inverted = s.predicate(s.BOOL32, OTHER, action=0)
    (change,) = found([s.CLEAR, s.IF_P, s.draw_if()], [s.COUNT_ON, s.CLEAR, inverted, s.draw_if()])
    assert packets(change) == [((2, "SET_PREDICATION"), (3, "SET_PREDICATION"))]


def test_a_cleared_predicate_bit_is_the_only_packet_that_differs():
    start = [*s.query(sized(6)), s.IF_Q]
    (change,) = found([*start, s.draw_if()], [*start, s.draw()])
    assert packets(change) == [((5, "DRAW_INDEX_AUTO"), (5, "DRAW_INDEX_AUTO"))]


def test_a_moved_end_shows_as_removed_and_added():
    end = [s.IF_Q, s.draw_if()]
    (change,) = found([*s.query(sized(6), sized(9)), *end], [*s.query(sized(6)), sized(9), *end])
    assert packets(change) == [(None, (3, "EVENT_WRITE")), ((4, "EVENT_WRITE"), None)]


def test_a_barrier_that_went_missing_is_named():
    write, end = s.write(s.P, 0, pfp=False), [s.IF_P, s.draw_if()]
    memory = s.words(s.P, 1)
    (change,) = changes(s.run([write, s.PFP_SYNC, *end], memory), s.run([write, *end], memory))
    assert packets(change) == [((2, "PFP_SYNC_ME"), None)]


@pytest.mark.parametrize("name", CASE_NAMES[::6])
def test_a_recorded_case_without_inputs_equals_a_copy_of_itself(name):
    case = replace(load_case(name), inputs=Inputs())
    assert not changes(emulate(case), emulate(replace(case, submits=(*case.submits[:1], *case.submits[1:]))))


def test_the_command_reports_a_reversed_polarity(tmp_path):
    for name, control in (("a.hex", "00030100"), ("b.hex", "00030000")):
        (tmp_path / name).write_text(f"c0012000 00300000 {control}\nc0012d01 00000003 00000002\n")
    result = preddbg("diff", tmp_path / "a.hex", tmp_path / "b.hex")
    assert result.status == 1
    assert "Polarity: was skipped if it is zero, now skipped if it is not zero." in result.out
    assert "+ step 1: SET_PREDICATION" in result.out
    (row,) = preddbg("diff", tmp_path / "a.hex", tmp_path / "b.hex", "--json").json["changes"]
    assert row["before"]["verdict"] == row["after"]["verdict"] == "unknown"
    assert [each["aspect"] for each in row["conditions"]] == ["polarity"]
    assert [each["after"]["name"] for each in row["packets"]] == ["SET_PREDICATION"]


def test_an_edit_that_reverses_an_unknown_predicate_flips_its_draw():
    debugger = Debugger(s.capture([s.IF_P, s.draw_if()]))
    debugger.what_if.word(s.IB + 4, s.predicate(s.BOOL32, s.P, action=0)[1])
    assert [each.changed_aspects for each in debugger.what_if.flipped] == ["polarity"]
