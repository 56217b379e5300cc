import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtCore import QPoint
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtWidgets import QApplication

from preddbg import Debugger
from preddbg.ui.panels.packets.model import Column, step_line
from preddbg.ui.panels.packets.panel import PacketsPanel
from preddbg.ui.panels.packets.rows import fold_kinds, folded_rows
from preddbg.ui.theme import colours
from tests import streams as s
from tests.ui.driving import cells, click, click_cell, load, press, type_text

STATE, PAD = s.packet(0x76, 0x0C, 1), [0xFFFF1000]
# Steps: 1 predicate, 2 to 5 state, 6 skipped draw, 7 drawn, 8 to 10 padding.
STREAM = [s.IF_P, *[STATE] * 4, s.draw_if(), s.draw(), *[PAD] * 3]


@pytest.fixture
def table(window):
    load(window, s.capture(STREAM, s.words(s.P, 0)))
    return window.panel(PacketsPanel).table


def column(table, which):
    return [row[which] for row in cells(table)]


def choose(table, row, title):
    at = table.visualRect(table.model().index(row, Column.SUMMARY)).center()
    event = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, at, table.viewport().mapToGlobal(at))
    QApplication.sendEvent(table.viewport(), event)
    menu = QApplication.activePopupWidget()
    click(menu, menu.actionGeometry(next(each for each in menu.actions() if each.text() == title)).center())


def test_state_and_padding_fold_and_verdicts_have_words(table):
    assert column(table, Column.PACKET)[1:] == [
        "SET_PREDICATION",
        "4 state packets",
        "DRAW_INDEX_AUTO",
        "DRAW_INDEX_AUTO",
        "3 padding packets",
    ]
    assert column(table, Column.VERDICT) == ["", "", "", "✕ skipped", "● drawn", ""]


def test_stepping_reaches_each_packet_in_a_fold(window, table):
    press(window, "F11", "F11")
    assert cells(table)[2][Column.STEP : Column.SUMMARY] == ["3", "SET_SH_REG"]
    assert cells(table)[2][Column.SUMMARY].startswith("2 of 4")
    press(window, "Down")
    assert window.session.cursor == 6


def test_a_fold_opens_and_closes_by_key_and_by_click(window, table):
    press(window, "Down", "Right")
    assert column(table, Column.STEP) == list("012345678")
    press(window, "Down", "Left")
    assert len(cells(table)) == 6
    cell = table.visualRect(table.model().index(5, Column.PACKET))
    click(table.viewport(), QPoint(cell.left() + 22, cell.center().y()))
    assert column(table, Column.STEP)[-3:] == ["8", "9", "10"]
    press(window, "Ctrl+E")
    assert len(cells(table)) == 11


def test_a_click_in_the_gutter_sets_a_breakpoint_and_leaves_the_cursor(window, table):
    click_cell(table, 3, Column.GUTTER)
    assert window.session.cursor == 1
    press(window, "F5")
    assert (window.session.cursor, table.packets.cursor_row) == (6, 3)
    click_cell(table, 3, Column.GUTTER)
    assert not len(window.session.debugger.breakpoints)


def test_a_breakpoint_is_never_hidden_in_a_fold(window, table):
    press(window, "F11", "F9", "End")
    assert cells(table)[2][Column.PACKET] == "SET_SH_REG"
    assert cells(table)[3][Column.PACKET] == "3 state packets"


def test_a_race_shows_both_outcomes_and_an_unknown_its_lean(window):
    racing = [s.COUNT_ON, *s.query(s.draw(0)), s.predicate(s.ZPASS, s.Q, wait=False), s.draw_if()]
    load(window, s.capture(racing, s.zeros(s.Q)))
    table = window.panel(PacketsPanel).table
    assert column(table, Column.VERDICT)[-1] == "⇄ skipped or drawn"
    load(window, s.capture([s.dispatch(), s.CS_FLUSH, s.WRITE_BACK, s.IF_P, s.draw_if()], s.words(s.P, 0)))
    assert column(table, Column.VERDICT)[-1].startswith("? leans skipped")


def test_the_context_menu_marks_a_packet(window, table):
    choose(table, 4, "Add bookmark")
    choose(table, 4, "Note…")
    type_text(window, "<b>odd</b>")
    press(window, "Return")
    assert [str(mark) for mark in table.packets.marks(7)][-2:] == ["✎ <b>odd</b>", "⚑ Bookmark"]
    assert "&lt;b&gt;odd" in table.model().index(4, Column.SUMMARY).data(3)
    choose(table, 3, "Run to step 6")
    assert window.session.cursor == 6


def test_a_flipped_draw_is_marked(window, table):
    window.session.change(lambda: window.session.debugger.what_if.word(s.P, 1))
    flipped = [step for step in range(11) if any(mark.shape == "↻" for mark in table.packets.marks(step))]
    assert flipped == [6]


def test_copy_gives_a_packet_with_its_fields_or_a_range(window, table):
    press(window, "Ctrl+Right", "Ctrl+C")
    copied = QApplication.clipboard().text()
    assert "[skipped]" in copied
    assert "c0012d01 00000003 00000002" in copied
    press(window, "Shift+Up", "Ctrl+Shift+C")
    copied = QApplication.clipboard().text()
    assert re.findall(r"^# (\d) ", copied, re.MULTILINE) == list("23456")
    original = window.session.debugger
    expected = [original.packet(step).dwords for step in range(2, 7)]
    assert [each.dwords for each in Debugger.from_text(copied).packets()] == expected


def test_the_cursor_is_kept_in_view(window):
    debugger = load(window, s.capture([s.draw() for _ in range(500)]))
    table = window.panel(PacketsPanel).table
    for key in ("End", "PgUp", "Home", "PgDown"):
        press(window, key)
        assert table.viewport().rect().contains(table.visualRect(table.model().index(debugger.step, 0)))


@given(
    st.lists(st.sampled_from([STATE, STATE, PAD, s.draw(), s.COUNT_ON]), min_size=1, max_size=30), st.data()
)
def test_every_step_has_one_row_and_what_matters_has_its_own(stream, data):
    trace = s.run(stream)
    some_steps = st.sets(st.integers(0, len(stream)), max_size=3)
    pinned, opened = data.draw(some_steps), data.draw(some_steps)
    rows = folded_rows(trace, fold_kinds(trace), pinned, opened)
    sizes = [rows.fold(row).size if rows.fold(row) else 1 for row in range(len(rows))]
    assert [rows.row_of(step) for step in range(len(stream) + 1)] == np.repeat(
        range(len(rows)), sizes
    ).tolist()
    loud = {step for step, packet in enumerate(stream, 1) if packet not in (STATE, PAD)}
    assert all(sizes[rows.row_of(step)] == 1 for step in loud | pinned | opened)


def test_a_query_begun_at_the_end_half_of_a_slot_has_the_colours_of_its_own_halves(window):
    analysis = load(window, s.capture(s.query(slot=s.Q + 8))).analysis
    assert [step_line(analysis, step).summary_colour for step in (1, 2)] == [colours().begin, colours().end]
