"""The cursor and the user's work follow their packets through new text and new files."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from preddbg import Debugger, PreddbgError
from preddbg.formats.load import ReadOptions
from preddbg.formats.native import write_pdcap
from preddbg.pm4.chip_table import find_chip
from tests import streams as s
from tests.debugger.scenes import SCRIPT, moved, script, stops, verdicts


def marked():
    debugger = script()
    debugger.what_if.samples(1, 0)
    debugger.what_if.word("pFlag", 0)
    debugger.go_to_draw(2)
    debugger.breakpoints.toggle_step()
    debugger.breakpoints.toggle_line(9)
    debugger.notes.write("the big one")
    return debugger


@given(
    st.lists(st.tuples(st.integers(2, 9), st.sampled_from(["", "// remark", "pCtx->IASetInputLayout(p);"])))
)
def test_everything_follows_inserted_lines(insertions):
    debugger, lines = marked(), SCRIPT.splitlines()
    for at, line in insertions:
        lines.insert(at, line)
    debugger.replace_text("pCtx->CopyResource(pOther, pMore);\n" + "\n".join(lines))
    assert verdicts(debugger) == ["drawn", "drawn", "skipped", "skipped"]
    assert debugger.work_index == 2
    assert debugger.notes.by_step == {debugger.step: "the big one"}
    assert stops(debugger) == [debugger.draw(3).step, debugger.draw(4).step]


def test_a_call_that_is_typed_over_keeps_its_marks():
    debugger = marked()
    debugger.replace_text("\n" + SCRIPT.replace("Draw(900, 0)", "DrawIndexed(90000000, 0, 0 /* longer */)"))
    assert debugger.work_index == 1
    assert debugger.breakpoints.at(debugger.step) and debugger.breakpoints.on_line(10)


def test_a_deleted_call_takes_its_breakpoint_and_edit_but_not_its_note():
    debugger = marked()
    lines = SCRIPT.splitlines()
    debugger.replace_text("\n".join(lines[:3] + lines[4:6] + lines[7:]))
    assert [point.line for point in debugger.breakpoints] == [7]
    assert list(map(str, debugger.what_if)) == ["pFlag holds 0"]
    assert list(debugger.notes.by_step.values()) == ["the big one"]


def test_a_bad_text_changes_nothing():
    debugger = marked()
    before = debugger.trace, debugger.saved, debugger.cursor
    with pytest.raises(PreddbgError) as raised:
        debugger.replace_text(SCRIPT + "pCtx->Draw(3,")
    assert raised.value.line == 10
    assert (debugger.trace, debugger.saved, debugger.cursor) == before


def test_the_text_may_be_emptied_and_typed_again():
    debugger = marked()
    debugger.replace_text("pCtx->Flush();")
    debugger.replace_text(SCRIPT)
    assert verdicts(debugger) == ["drawn"] * 3


def test_the_chip_follows_the_text_unless_it_was_chosen(tmp_path):
    debugger = script()
    debugger.replace_text("// @chip xbox-one-x\n" + SCRIPT)
    assert debugger.trace.chip.db_count == 8
    Debugger.from_text(SCRIPT, options=ReadOptions(find_chip("xbox-one-x"))).save(tmp_path / "x.pdcap")
    debugger = Debugger.open(tmp_path / "x.pdcap")
    debugger.replace_text("\n" + SCRIPT)
    assert debugger.trace.chip.db_count == 8


def test_reload_follows_moved_buffers_and_inserted_packets(tmp_path):
    stream, path = [s.COUNT_ON, *s.query(s.draw()), s.IF_Q, s.draw_if()], tmp_path / "frame.pdcap"
    write_pdcap(s.capture(stream, s.zeros(s.Q)), path)
    debugger = Debugger.open(path)
    debugger.what_if.samples(1, 0)
    debugger.go_to_draw(2)
    debugger.breakpoints.toggle_step()
    debugger.breakpoints.toggle_step(1)
    write_pdcap(moved([stream[0], s.dispatch({}), *stream[1:]], s.zeros(s.Q), address=s.IB2), path)
    debugger.reload()
    assert (verdicts(debugger), debugger.work_index) == (["drawn", "drawn", "skipped"], 2)
    assert stops(debugger) == [1, 7]
    path.write_bytes(b"half written")
    with pytest.raises(PreddbgError):
        debugger.reload()
    assert len(debugger.draws()) == 3


def test_reload_takes_a_colleagues_work_if_there_is_none_of_ours(tmp_path):
    theirs = script()
    theirs.save(tmp_path / "a.pdcap")
    ours = Debugger.open(tmp_path / "a.pdcap")
    theirs.what_if.samples(1, 0)
    theirs.notes.write("look")
    theirs.save()
    ours.reload()
    assert (ours.saved, ours.dirty) == (theirs.saved, False)
