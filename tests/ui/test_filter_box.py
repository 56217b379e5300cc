import pytest

from preddbg.ui.panels.packets.panel import PacketsPanel
from tests import streams as s
from tests.ui.driving import cells, click, load, press, type_text


@pytest.fixture
def table(window):
    load(window, s.capture([s.IF_P, s.draw_if(), s.draw(), s.draw_if()], s.words(s.P, 0)))
    press(window, "Ctrl+F")
    return window.panel(PacketsPanel).table


def steps(table):
    return [int(row[1]) for row in cells(table)]


def test_a_filter_narrows_the_list_and_f3_goes_round_its_matches(window, table):
    type_text(window, "draw and skipped")
    press(window, "Return")
    assert (steps(table), window.session.cursor, table.hasFocus()) == ([2, 4], 2, True)
    seen = []
    for key in ("F3", "F3", "Shift+F3"):
        press(window, key)
        seen.append(window.session.cursor)
    assert seen == [4, 2, 4]
    press(window, "Ctrl+F", "Escape")
    assert steps(table) == [0, 1, 2, 3, 4]


def test_it_applies_while_typing(window, table, qtbot):
    type_text(window, "drawn")
    qtbot.waitUntil(lambda: steps(table) == [3])


def test_tab_completes(window, table):
    type_text(window, "draw and skipp")
    assert window.filter_box.choices.isVisible()
    press(window, "Tab")
    assert window.filter_box.text() == "draw and skipped"
    type_text(window, " or leve")
    choices = window.filter_box.choices
    click(choices.viewport(), choices.visualItemRect(choices.item(0)).center())
    assert window.filter_box.text() == "draw and skipped or level"


def test_an_error_points_at_its_place_and_keeps_the_list(window, table):
    type_text(window, "draw and skiped")
    press(window, "Return")
    box = window.filter_box
    assert (box.selectedText(), box.problem.isVisible(), len(steps(table))) == ("skiped", True, 5)
    assert box.problem.text().startswith("Column 10")


def test_the_filter_follows_a_what_if_and_ends_with_the_capture(window, table):
    type_text(window, "skipped")
    press(window, "Return")
    window.session.change(lambda: window.session.debugger.what_if.word(s.P, 1))
    assert steps(table) == []
    press(window, "Down", "F3")
    assert window.status.message.text() == "No packet matches the filter."
    load(window, s.capture([s.draw()]))
    assert (window.filter_box.text(), steps(table)) == ("", [0, 1])


def test_word_keys_stay_with_the_box(window, table):
    type_text(window, "draw or ")
    press(window, "Ctrl+Left")
    assert (window.filter_box.cursorPosition(), window.session.cursor) == (5, 1)
