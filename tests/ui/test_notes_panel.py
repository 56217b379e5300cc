import pytest

from preddbg.debugger.debugger import Debugger
from preddbg.ui.panels.notes import NotesPanel
from tests import streams as s
from tests.ui.driving import cells, click_cell, load, press, type_text


@pytest.fixture
def panel(window):
    load(window, s.capture([s.COUNT_ON, s.draw(), s.draw(), s.draw()])).go_to_step(0)
    return window.panel(NotesPanel)


def note(window, text):
    press(window, "Ctrl+Shift+B")
    type_text(window, text)


def test_bookmarks_are_set_and_visited_from_anywhere(window, panel):
    press(window, "F11", "Ctrl+B", "F11", "F11", "Ctrl+B", "Shift+F2")
    assert window.session.cursor == 1
    press(window, "F2", "F2", "Alt+N")
    assert window.session.cursor == 3
    assert [row[:2] for row in cells(panel.table)] == [["⚑", "Step 1"], ["⚑", "Draw 2"]]
    press(window, "Ctrl+B")
    assert window.session.debugger.notes.bookmarks == [1]


def test_half_typed_text_outlives_a_step_and_is_saved(window, panel, tmp_path):
    press(window, "F11")
    note(window, " <b>half")
    press(window, "F11")
    assert panel.editor.toPlainText() == ""
    assert window.session.debugger.dirty
    window.session.debugger.save(tmp_path / "noted.pdcap")
    assert Debugger.open(tmp_path / "noted.pdcap").notes.by_step == {1: " <b>half"}


def test_a_click_goes_there_and_enter_edits(window, panel):
    note(window, "first")
    press(window, "F5")
    note(window, "last")
    click_cell(panel.table, 0, 2)
    assert window.session.cursor == 0
    press(window, "Return")
    type_text(window, " again")
    press(window, "Escape")
    assert panel.table.hasFocus()
    assert [row[2] for row in cells(panel.table)] == ["first again", "last"]


def test_a_deleted_note_can_be_brought_back(window, panel):
    note(window, "keep me")
    press(window, "Ctrl+B", "Escape", "Del")
    assert not cells(panel.table)
    press(window, "Ctrl+Shift+B", "Ctrl+Z")
    assert window.session.debugger.notes.by_step == {0: "keep me"}


def test_a_note_stays_out_of_the_next_capture(window, panel):
    note(window, "old")
    debugger = load(window, s.capture([s.draw()]))
    assert (panel.editor.toPlainText(), debugger.notes.by_step, debugger.dirty) == ("", {}, False)
