"""Editing packets through the API."""

from dataclasses import replace

import pytest

from preddbg import Debugger, PreddbgError
from tests import streams as s
from tests.debugger.scenes import verdicts

# Step: 0 implied call, 1 count control, 2 begin, 3 draw 1, 4 end, 5 predicate, 6 draw 2.
STREAM = [s.COUNT_ON, *s.query(s.draw(0)), s.IF_Q, s.draw_if()]


@pytest.fixture
def debugger():
    return Debugger(s.capture(STREAM))


def outcomes(debugger):
    return s.outcomes(debugger.trace)


@pytest.mark.parametrize(
    ("edit", "arguments", "words"),
    [
        ("toggle_predicate", (6,), "Set predicate to 0 (always runs) in draw 2"),
        ("field", (5, "action", 0), "Set action to 0"),
        ("dword", (6, 0, 0xC0012D00), "Set predicate to 0"),
        ("disable", (5,), "Disable the SET_PREDICATION at step 5"),
        ("insert", (6, s.CLEAR), "Insert SET_PREDICATION before draw 2"),
    ],
)
def test_an_edit_flips_the_draw_is_saved_and_can_be_undone(debugger, tmp_path, edit, arguments, words):
    getattr(debugger.what_if, edit)(*arguments)
    assert outcomes(debugger) == ["drawn", "drawn"]
    assert [str(each)[: len(words)] for each in debugger.what_if] == [words]
    assert len(debugger.what_if.flipped) == 1
    debugger.save(tmp_path / "edited.pdcap")
    assert verdicts(Debugger.open(tmp_path / "edited.pdcap")) == verdicts(debugger)
    debugger.what_if.undo()
    assert outcomes(debugger) == ["drawn", "skipped"]


def test_changing_a_field_back_leaves_no_edit(debugger):
    debugger.what_if.toggle_predicate(6)
    debugger.what_if.toggle_predicate(6)
    assert not len(debugger.what_if)


def test_an_inserted_packet_can_be_edited_joined_and_taken_out(debugger):
    what_if = debugger.what_if
    what_if.insert(6, s.draw_if())
    what_if.toggle_predicate(6)
    what_if.insert(6, s.draw_if(), after=True)
    assert outcomes(debugger) == ["drawn", "drawn", "skipped", "skipped"]
    what_if.restore(6)
    what_if.disable(6)
    assert not len(what_if)


def test_the_cursor_and_breakpoints_stay_on_their_packets(debugger):
    debugger.go_to_step(6)
    debugger.breakpoints.toggle_step(6)
    debugger.what_if.insert(1, s.PFP_SYNC * 3)
    assert debugger.step == 9
    debugger.go_to_step(0)
    debugger.run()
    assert debugger.step == 9


def test_complete_inputs_outlast_a_disabled_draw_but_say_nothing_of_an_inserted_one():
    capture = s.capture([s.COUNT_ON, *s.query(s.draw(5), s.draw()), s.IF_Q, s.draw_if()])
    debugger = Debugger(replace(capture, inputs=replace(capture.inputs, complete=True)))
    debugger.what_if.disable(3)
    assert (outcomes(debugger)[-1], len(debugger.findings())) == ("skipped", 0)
    debugger.what_if.insert(4, s.draw())
    assert outcomes(debugger)[-1] == "unknown"


@pytest.mark.parametrize(
    ("edit", "arguments", "cause"),
    [
        ("dword", (6, 3, 0), "dwords 0 to 2"),
        ("dword", (6, 1, 1 << 32), "whole number"),
        ("field", (5, "polarity", 0), "no field polarity"),
        ("field", (5, "action", 2), "cannot hold"),
        ("disable", (0,), "not a packet"),
        ("insert", (6, []), "no dwords"),
        ("insert", (6, [0xC0012D00, 3]), "is for 3 dwords"),
        ("insert", (6, [3, 2]), "not a packet header"),
    ],
)
def test_a_bad_edit_names_its_cause_and_changes_nothing(debugger, edit, arguments, cause):
    with pytest.raises(PreddbgError, match=cause):
        getattr(debugger.what_if, edit)(*arguments)
    assert not len(debugger.what_if)
