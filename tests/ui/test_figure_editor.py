"""The figure editor, by mouse and by keyboard."""

import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit, QMessageBox

from preddbg.capture.figure import On, Part, Shape
from preddbg.debugger.lookup import address_named
from preddbg.ui.figure.editor import Editor
from preddbg.ui.figure.material import Key
from preddbg.ui.figure.opening import SavedFigures
from preddbg.ui.panels.db_memory.panel import DbMemoryPanel
from preddbg.ui.panels.levels.panel import LevelsPanel
from preddbg.ui.panels.packets.model import Column
from preddbg.ui.panels.packets.panel import PacketsPanel
from preddbg.ui.panels.predication.panel import PredicationPanel
from tests.cases import case_path
from tests.figures import SCRIPT
from tests.ui.driving import click_cell, load, press, sample, type_text, when_asked

_Answer = QMessageBox.StandardButton
LEFT = Qt.MouseButton.LeftButton


def opened(window, kind=Editor):
    dialog = next(each for each in window.findChildren(kind) if each.isVisible())
    focus(dialog)
    return dialog


def focus(widget):
    widget.activateWindow()
    assert QTest.qWaitForWindowActive(widget)


@pytest.fixture
def editor(window):
    load(window, SCRIPT).go_to_draw(2)
    press(window, "F12")
    return opened(window)


def drag(editor, start, end=None):
    view = editor.view
    start, end = ((each * view.zoom).toPoint() for each in (start, start if end is None else end))
    QTest.mousePress(view, LEFT, pos=start)
    QTest.mouseMove(view, end)
    QTest.mouseRelease(view, LEFT, pos=end)


def row(editor, index):
    return editor.draft.scene.placed[index].target


def save_as(window, editor, path, key="Return"):
    def answer(dialog):
        dialog.findChild(QLineEdit).setText(str(path))
        dialog.accept()

    when_other(editor, answer)
    press(window, key)
    focus(editor)


def when_other(editor, answer):
    """The editor is modal too, so wait for a dialog above it."""
    when_asked(lambda dialog: when_other(editor, answer) if dialog is editor else answer(dialog))


def close(window, editor, answer):
    when_other(editor, lambda box: box.button(answer).click())
    press(window, "Escape")


def test_break_on_a_skipped_draw_step_back_and_export(window, tmp_path):
    debugger = load(window, case_path("bonaire-gl-occlusion"))
    draw, table = debugger.draws("skipped")[0], window.panel(PacketsPanel).table
    click_cell(table, table.packets.rows.row_of(draw.step), Column.GUTTER)
    assert debugger.step < draw.step
    press(window, "F5")
    assert table.packets.line(table.packets.cursor_row).text(Column.VERDICT) == "✕ skipped"
    assert f"Draw {draw.number} is skipped" in window.panel(PredicationPanel).banner.toPlainText()
    assert "108 samples" in window.panel(DbMemoryPanel).view.conclusion
    assert window.panel(LevelsPanel).view.spot.title == f"Draw {draw.number}"
    press(window, "Shift+F10")
    assert debugger.step == draw.step - 1
    press(window, "F10", "F12")
    editor = opened(window)
    assert editor.windowTitle().startswith(f"Draw {draw.number} is skipped")
    save_as(window, editor, tmp_path / "bug.png")
    assert QImage(str(tmp_path / "bug.png")).size() == editor.draft.scene.whole.size().toSize() * 2


def test_f12_in_the_findings_panel_shows_the_finding(window):
    load(window, sample("missing-barrier"))
    press(window, "Alt+4", "F12")
    assert opened(window).draft.figure.finding == "SYNC-SHADER"


def test_copy_at_each_scale(window, editor):
    for scale in (1, 3):
        press(window, f"Ctrl+{scale}", "Ctrl+C")
        assert QApplication.clipboard().image().width() == 1400 * scale


def test_a_callout_snaps_to_a_cell_and_is_moved_edited_and_deleted(window, editor):
    draft = editor.draft
    key = Key(On.CELL, address_named(window.session.trace, "pQuery+40"))
    press(window, "C")
    drag(editor, draft.scene.pins.targets[key].center())
    type_text(window, "a <b> 2")
    press(window, "Return")
    assert (draft.selection.text, draft.selection.target) == ("a <b> 2", draft.scene.pins.targets[key])
    before = draft.selection.rect
    drag(editor, before.center(), before.center() + QPointF(-60, 40))
    assert (draft.selection.rect.topLeft() - before.topLeft() - QPointF(-60, 40)).manhattanLength() < 5
    press(window, "N", "N", "F2")
    type_text(window, "!")
    press(window, "Return")
    assert (draft.selection.text, draft.selection.target) == ("a <b> 2!", draft.scene.pins.targets[key])
    drag(editor, draft.selection.target.center(), row(editor, 1).center())
    assert draft.selection.mark.end.anchor.on is On.PACKET
    press(window, "Del")
    assert len(draft.scene.callouts) == 6
    press(window, "Ctrl+Z")
    assert len(draft.scene.callouts) == 7
    press(window, "Ctrl+Y")
    assert len(draft.scene.callouts) == 6


@pytest.mark.parametrize(("key", "shape"), [("A", Shape.ARROW), ("B", Shape.BOX), ("H", Shape.HIGHLIGHT)])
def test_shapes_are_dragged_and_follow_their_rows(window, editor, key, shape):
    press(window, key)
    drag(editor, row(editor, 0).center(), row(editor, 2).center() + QPointF(90, 0))
    drag(editor, editor.draft.selection.ends[1], row(editor, 4).center() + QPointF(90, 0))
    press(window, "1", "W")
    placed = editor.draft.selection
    assert placed.mark.shape is shape and Part.LEVELS not in editor.draft.figure.parts
    assert row(editor, 0).contains(placed.ends[0]) and row(editor, 4).contains(placed.ends[1])


def test_everything_can_be_done_by_keys(window, editor):
    draft = editor.draft
    press(window, "C", "Tab", "Return")
    type_text(window, "here")
    press(window, "Return")
    assert draft.selection.target == row(editor, 4) and draft.selection.text == "here"
    press(window, "Shift+Up")
    assert draft.selection.target == row(editor, 3)
    press(window, "B", "Return", "Right", "Right", "Down", "Return", "Shift+Down", "Left")
    assert draft.selection.rect.size().toSize().toTuple() == (20, 20)
    press(window, "T", "Return")
    type_text(window, "words")
    press(window, "Return", "X", "Return", *["Right", "Down"] * 4, "Return")
    assert draft.scene.crop.size().toTuple() == (40, 40) and draft.figure.marks[-1].text == "words"
    press(window, "X", "Return", "Return", "Escape", "Tab", "Del")
    assert draft.figure.crop is None and "begins" not in draft.scene.callouts[0].text
    press(window, "Ctrl+R")
    assert "begins" in draft.scene.callouts[0].text and len(draft.scene.placed) == 9
    theme = draft.figure.theme
    press(window, "D", "5")
    assert draft.figure.theme is not theme and draft.scene.sheet.is_window


def test_a_callout_with_no_text_is_not_added(window, editor):
    for last in ("Return", "Escape"):
        press(window, "C", "Tab", "Return", last)
        assert not editor.is_edited and len(editor.draft.scene.placed) == 6


def test_an_edited_figure_is_not_lost_and_opens_again(window, editor):
    debugger = window.session.debugger
    press(window, "W")
    close(window, editor, _Answer.Cancel)
    assert editor.isVisible() and not debugger.dirty
    focus(editor)
    close(window, editor, _Answer.Save)
    assert [each.width_pixels for each in debugger.saved.figures] == [1500] and debugger.dirty
    focus(window)
    press(window, "Shift+F12")
    assert "Draw 2 is skipped" in opened(window, SavedFigures).list.item(0).text()
    press(window, "Return")
    editor = opened(window)
    press(window, "W", "Ctrl+K", "W")
    close(window, editor, _Answer.Discard)
    assert [each.width_pixels for each in debugger.saved.figures] == [1600]
    focus(window)
    press(window, "Shift+F12")
    when_other(opened(window, SavedFigures), lambda box: box.button(_Answer.Yes).click())
    press(window, "Del")
    assert not debugger.saved.figures


def test_an_untouched_figure_closes_with_no_question(window, editor):
    press(window, "W", "Ctrl+Z", "Escape")
    assert not any(each.isVisible() for each in window.findChildren(Editor))
    assert not window.session.debugger.dirty


def test_a_path_that_cannot_be_written_keeps_the_figure(window, editor, tmp_path):
    press(window, "W")
    save_as(window, editor, tmp_path / "absent" / "a.svg", "Ctrl+S")
    assert "cannot be saved" in editor.message.text() and "a.svg" in editor.message.text()
    assert editor.isVisible() and editor.draft.figure.width_pixels == 1500
