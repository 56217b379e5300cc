import pytest
from PySide6.QtWidgets import QApplication

from preddbg.capture.saved import Trigger
from preddbg.ui.panels.breakpoints.panel import BreakpointsPanel
from tests import streams as s
from tests.ui.driving import cells, click, click_cell, load, press, type_text

# Step 0 is the implied call, so the packets are steps 1 to 7.
STREAM = [s.draw(), s.write(s.P + 4, 7), s.COUNT_ON, s.IF_P, s.draw_if(), s.draw_if(), s.draw()]


@pytest.fixture
def panel(window):
    load(window, s.capture(STREAM, s.words(s.P, 0))).go_to_step(0)
    press(window, "Alt+B")
    return window.panel(BreakpointsPanel)


def fill(window, text):
    type_text(window, text)
    if QApplication.activePopupWidget():
        press(window, "Escape")


@pytest.mark.parametrize(
    ("letter", "typed", "stop"),
    [
        ("S", None, 5),
        ("P", None, 4),
        ("F", "draw and skipped", 5),
        ("M", hex(s.P + 4), 2),
        ("R", "db_count_control", 3),
    ],
)
def test_each_kind_is_added_by_keys_and_stops_a_run(window, panel, letter, typed, stop):
    press(window, "A", letter)
    if typed:
        fill(window, typed)
        press(window, "Return")
    assert len(cells(panel.table)) == 1
    press(window, "F5")
    assert window.session.cursor == stop
    assert window.session.filter_text == ""


def test_draws_levels_and_findings_are_offered(window, panel):
    click(panel.add_button)
    press(window, "Return", "A", "L", "A", "N", "Return")
    triggers = [point.trigger for point in window.session.debugger.breakpoints]
    assert triggers == [Trigger.DRAWS, Trigger.LEVEL, Trigger.FINDING]


def test_a_condition_and_a_hit_count_narrow_it(window, panel):
    press(window, "A", "A")
    assert cells(panel.table)[0][3] == "0 of 4"
    press(window, "Return")
    type_text(window, "skipp")
    press(window, "Tab", "Tab")
    type_text(window, "2")
    press(window, "Return", "F5")
    assert window.session.cursor == 6
    assert cells(panel.table)[0][2:] == ["skipped, hit 2", "2 of 2"]


def test_a_bad_condition_keeps_the_form_open_and_selects_the_place(window, panel):
    press(window, "A", "A", "Return")
    dialog = QApplication.activeModalWidget()
    type_text(window, "draw and qqq and skipped ")
    press(window, "Return")
    assert dialog.isVisible()
    assert dialog.condition.selectedText() == "qqq"
    assert "column 10" in dialog.problem.text()
    press(window, "Escape")
    assert QApplication.activeModalWidget() is None
    assert cells(panel.table)[0][2] == ""


def test_an_unknown_register_is_refused_by_name(window, panel):
    press(window, "A", "R")
    fill(window, "DB_COUNT_CONTRL")
    press(window, "Return")
    assert "DB_COUNT_CONTROL" in QApplication.activeModalWidget().problem.text()
    assert not cells(panel.table)


def test_disable_and_remove(window, panel):
    press(window, "A", "S", "Space", "F5")
    assert (window.session.cursor, cells(panel.table)[0][0]) == (7, "○")
    click_cell(panel.table, 0, 0)
    press(window, "Shift+F5")
    assert window.session.cursor == 6
    press(window, "Del", "Del")
    assert not len(window.session.debugger.breakpoints)


def test_one_that_can_never_stop_says_so(window, panel):
    press(window, "A", "M")
    fill(window, "0x40")
    press(window, "Return")
    assert cells(panel.table)[0][3] == "never stops"
