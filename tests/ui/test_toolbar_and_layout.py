"""The toolbar, the size of the text, and where the panels lie."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from preddbg.ui.panels.db_memory.panel import DbMemoryPanel
from preddbg.ui.panels.fields import FieldsPanel
from preddbg.ui.panels.levels.panel import LevelsPanel
from preddbg.ui.panels.notes import NotesPanel
from preddbg.ui.panels.packets.panel import PacketsPanel
from preddbg.ui.panels.predication.panel import PredicationPanel
from tests import streams as s
from tests.ui.driving import click, load, press, sample, settle

TWO_SKIPS = [s.IF_P, s.draw(), s.draw_if(), s.draw(), s.draw_if(), s.draw()]


def button(window, id):
    return window.toolbar.widgetForAction(window.commands[id])


def is_blank(image):
    return not any(image.pixelColor(x, y).alpha() for x in range(16) for y in range(16))


def in_front(window):
    return {dock.entry.title for dock in window.workspace.docks if dock.isVisible() and dock.x() >= 0}


def test_skipped_draws_are_reached_by_key_and_by_button(window):
    debugger = load(window, s.capture(TWO_SKIPS, s.words(s.P, 0, 0)))
    for key, work in (("F6", 1), ("F6", 3), ("Shift+F6", 1), ("Shift+F6", 1)):
        press(window, key)
        assert debugger.work_index == work
    assert window.status.message.text() == "No earlier skipped draw"
    for id, work in (("next_skipped", 3), ("next_skipped", 3), ("next_draw", 4), ("previous_skipped", 3)):
        click(button(window, id))
        assert debugger.work_index == work


def test_each_button_has_an_icon_and_a_tip_and_fits_a_small_screen(window):
    load(window, sample("occlusion-query"))
    shown = [each for each in window.toolbar.actions() if each.objectName()]
    assert [each.objectName() for each in shown if is_blank(each.icon().pixmap(16).toImage())] == []
    assert button(window, "next_skipped").toolTip() == "Next skipped draw (F6)"
    assert window.chip_box.isVisible()
    assert button(window, "run").toolButtonStyle() is Qt.ToolButtonStyle.ToolButtonIconOnly
    window.resize(1920, 1080)
    settle(window)
    assert button(window, "run").toolButtonStyle() is Qt.ToolButtonStyle.ToolButtonTextBesideIcon


def test_the_text_grows_everywhere_and_its_size_is_remembered(make_window):
    window = make_window()
    load(window, sample("occlusion-query"))
    table, name = window.panel(PacketsPanel).table, window.panel(FieldsPanel).name

    def sizes():
        names_pixels = window.panel(LevelsPanel).view.rows.frame.left()
        return table.rowHeight(0), table.columnWidth(1), name.font().pointSizeF(), names_pixels

    before = sizes()
    press(window, "Ctrl+=", "Ctrl+=")
    try:
        assert [now > was for now, was in zip(sizes(), before, strict=True)] == [True] * 4
        assert make_window().font().pointSizeF() == window.font().pointSizeF()
    finally:
        window.commands["text_default"].trigger()
    assert sizes() == pytest.approx(before)


def test_a_small_screen_folds_panels_into_tabs_and_opens_the_rest_when_asked(window):
    load(window, sample("occlusion-query"))
    assert in_front(window) == {"Submission levels", "Packets", "Predication", "DB memory"}
    press(window, "Alt+N")
    assert {"Notes", "Packets"} <= in_front(window)
    assert 80 < window.panel(NotesPanel).height() < window.panel(PacketsPanel).height()


def test_on_a_large_screen_db_memory_is_the_largest_panel_on_the_right(window):
    window.resize(1920, 1080)
    load(window, sample("occlusion-query"))
    press(window, "F6")
    assert {"Findings", "Fields", "Predication"} <= in_front(window)
    memory, predication = window.panel(DbMemoryPanel), window.panel(PredicationPanel)
    assert memory.width() > predication.width()
    assert memory.height() > 2 * predication.height()
    assert predication.chain.verticalScrollBar().maximum() == 0


def test_predication_fits_its_content_until_it_is_sized_by_hand(window):
    load(window, sample("predicated-fill"))
    workspace, panel, levels = window.workspace, window.panel(PredicationPanel), window.panel(LevelsPanel)
    workspace.heights.fit()
    small, lanes = panel.height(), levels.height()
    press(window, "F6")
    assert (panel.height() > small, levels.height()) == (True, lanes)
    fitted = panel.height()
    grip = workspace.dock_of(PredicationPanel).geometry().bottomLeft() + QPoint(100, 3)
    QTest.mousePress(workspace, Qt.MouseButton.LeftButton, pos=grip)
    QTest.mouseMove(workspace, grip - QPoint(0, 40))
    QTest.qWait(20)
    QTest.mouseRelease(workspace, Qt.MouseButton.LeftButton, pos=grip - QPoint(0, 40))
    chosen = panel.height()
    workspace.heights.fit()
    assert panel.height() == chosen < panel.wanted_height()
    window.commands["reset_layout"].trigger()
    settle(window)
    workspace.heights.fit()
    assert chosen < panel.height() == fitted < window.panel(DbMemoryPanel).height()
