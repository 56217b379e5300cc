"""The Predicates panel."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint

from preddbg.analysis.naming.text import Link, Target
from preddbg.analysis.summaries.predicates import Show
from preddbg.ui.linked_text import link_of, to_html
from preddbg.ui.panels.findings import FindingsPanel
from preddbg.ui.panels.predicates.listing import Field
from preddbg.ui.panels.predicates.panel import PredicatesPanel
from tests import streams as s
from tests.streams import BOOL32, IF_P, ZPASS, P, Q, draw, draw_if, predicate, query
from tests.ui.driving import cells, click, click_cell, load, press, settle

STREAM = [
    *query(draw(0)),
    *query(draw(5), slot=Q + 256),  # steps 4 to 6; no predicate reads it
    predicate(ZPASS, Q, wait=False),  # 7: a race
    draw_if(),
    IF_P,  # 9: skips two
    draw_if(),
    draw_if(),
    predicate(BOOL32, P + 4),  # 12: never skips
    draw_if(),
    predicate(BOOL32, P + 8),  # 14: unknown
    draw_if(),
    s.CLEAR,
]


@pytest.fixture
def panel(window):
    load(window, s.capture(STREAM, s.words(P, 0, 1)))
    press(window, "Alt+P")
    return window.panel(PredicatesPanel)


def column(panel, field):
    return [row[field] for row in cells(panel.table)]


def steps(panel):
    return list(map(int, column(panel, Field.STEP)))


def click_heading(panel, field):
    header = panel.table.horizontalHeader()
    click(
        header.viewport(), QPoint(header.sectionViewportPosition(field) + header.sectionSize(field) // 2, 5)
    )


def test_a_row_has_its_result_work_and_saving(panel):
    assert column(panel, Field.READS) == ["slot 0", hex(P), hex(P + 4), hex(P + 8)]
    assert column(panel, Field.RESULT) == ["⇄ skip or draw", "✕ skip", "● draw", "? unknown"]
    assert column(panel, Field.SKIPPED) == ["1 or 0", "2", "0", "?"]
    assert column(panel, Field.SAVED) == ["–", "6", "–", "–"]
    totals = "4 predicates govern 5 draws and skip 2 (1 more in a race), which saves 6 vertices"
    assert str(panel.totals.content) == totals


def test_the_row_that_governs_the_cursor_is_selected_and_a_row_goes_to_its_packet(window, panel):
    window.session.debugger.go_to_step(11)
    assert panel.table.row == 1 and column(panel, Field.POINTER) == ["", "▶", "", ""]
    press(window, "Down")
    assert window.session.cursor == 12
    click_cell(panel.table, 0, Field.RESULT)
    assert window.session.cursor == 7
    window.session.debugger.go_to_step(16)
    assert panel.table.row == -1


def test_a_heading_sorts_and_the_selection_stays(window, panel):
    window.session.debugger.go_to_step(10)
    click_heading(panel, Field.SKIPPED)
    assert steps(panel) == [9, 7, 12, 14] and panel.table.row == 0
    click_heading(panel, Field.SKIPPED)
    assert steps(panel) == [12, 14, 7, 9] and panel.table.row == 3
    click_heading(panel, Field.STEP)
    press(window, "R")
    assert steps(panel) == [14, 12, 9, 7]
    press(window, "S")
    assert steps(panel) == [7, 9, 12, 14]  # by what they read


def test_a_chip_filters_and_dims_the_rest_while_it_is_in_view(window, panel):
    session = window.session
    click(panel.chips.chips[Show.SKIPS])
    assert steps(panel) == [9] and np.flatnonzero(session.focus_mask).tolist() == [9, 10, 11]
    press(window, "Alt+1")
    assert session.focus_mask is None
    press(window, "Alt+P", "Right")
    assert steps(panel) == [12] and np.flatnonzero(session.focus_mask).tolist() == [12, 13]
    press(window, "Left", "Left")
    assert len(steps(panel)) == 4 and session.focus_mask is None


def test_unread_queries_can_be_visited(window, panel):
    assert Show.REUSED not in panel.chips.offered
    press(window, "Left", "Down")
    assert column(panel, Field.READS) == ["slot 1"] and window.session.cursor == 4 and panel.table.row == 0


def test_a_what_if_keeps_the_chip(window, panel):
    press(window, "Right")
    window.session.change(lambda: window.session.debugger.what_if.word(P + 8, 0))
    settle(window)
    assert steps(panel) == [9, 14] and window.session.focus_mask[15]


def test_a_slot_pins_db_memory_and_a_mark_opens_its_finding(window, panel):
    pinned = []
    window.session.slot_requested.connect(pinned.append)
    click_cell(panel.table, 0, Field.READS)
    press(window, "Down", "P")
    assert pinned == [7, 9] and column(panel, Field.FINDING) == ["◆", "", "", ""]
    click_cell(panel.table, 0, Field.FINDING)
    assert "does not wait" in window.panel(FindingsPanel).list.currentItem().text()


@pytest.mark.parametrize("width", [1100, 1366, 1920])
def test_the_columns_fit(window, panel, width):
    window.resize(width, 768)
    settle(window)
    assert panel.table.horizontalHeader().length() <= panel.table.viewport().width()


def test_a_run_with_no_predicate_says_so(window, panel):
    press(window, "Right")
    load(window, s.capture([draw()]))
    press(window, "Alt+P")
    assert panel.chips.offered == [Show.ALL] and "No predicate" in panel.table.empty_text


def test_a_run_of_draws_becomes_the_filter(window, panel):
    href = to_html(Link("draws 3–5", Target.WORK, 2, 3)).split('"')[1]
    window.session.follow(link_of(href))
    assert np.flatnonzero(window.session.filter_mask).tolist() == [8, 10, 11] and window.session.cursor == 8
