"""The Findings panel."""

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QApplication

from preddbg.debugger.debugger import Debugger
from preddbg.ui.panels.findings import FindingsPanel
from tests.ui import driving
from tests.ui.driving import click, press, sample

PAST_THE_END = "// @buffer pFlag size=4 zeroed\n" + "pCtx->SetPredicationBuffer(pFlag, 8, 0);\n" * 3
LOOP = "// @buffer pFlag size=4\nfor (int i = 0; i < 5; ++i)\n    pCtx->SetPredicationBuffer(pFlag, 8, 0);\n"


@pytest.fixture
def panel(window):
    return window.panel(FindingsPanel)


def load(window, source):
    """In a window this low, a script's findings lie behind a tab."""
    debugger = driving.load(window, source)
    window.panel(FindingsPanel).reveal()
    QApplication.processEvents()
    return debugger


def texts(panel):
    return [panel.list.item(row).text() for row in range(panel.list.count())]


def tab(panel):
    return panel.parent().windowTitle()


def cursor_line(window):
    return window.session.names.line(window.session.cursor)


def box(panel, row):
    panel.list.scrollToItem(panel.list.item(row))
    return panel.list.visualItemRect(panel.list.item(row))


def click_link(panel, row, prefix):
    area = box(panel, row)
    points = (QPoint(x, area.top() + 10) for x in range(0, area.width(), 4))
    click(panel.list.viewport(), next(at for at in points if panel.list.link_at(at).startswith(prefix)))


def unfolded(window, source):
    """Load a capture, and unfold its first group."""
    debugger = load(window, source)
    press(window, "Alt+4", "Home", "Return")
    return debugger


def test_groups_start_folded_and_the_next_finding_opens_its_own(window, panel):
    load(window, sample("query_overlap_one_x"))
    assert all(row.is_heading for row in panel.rows)
    press(window, "F4")
    assert len({row.group for row in panel.rows if row.findings}) == 1
    assert panel.rows[panel.list.currentRow()].findings


def test_a_loop_speaks_for_its_worst_repeat(window, panel):
    unfolded(
        window,
        """// @buffer q size=512 zeroed
        for (UINT i = 0; i < 2; ++i) {
            ctx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, q, i * 256, 256);
            ctx->Draw(36, 0);   // @samples i == 0 ? 9 : 0
            ctx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, q, i * 256 + 8, 256);
            ctx->SetPredicationFromQuery(D3D11_QUERY_OCCLUSION, q, i * 256,
                D3D11X_SET_PREDICATION_FROM_QUERY_SKIP_IF_INVISIBLE);
        }""",
    )
    assert "2 times" in texts(panel)[1] and "q+256 may not be in yet. Skipped if" in texts(panel)[1]


def test_a_sound_capture_says_so(window, panel):
    load(window, sample("occlusion_culling"))
    assert panel.empty.isVisible() and "No findings" in panel.empty.text() and tab(panel) == "Findings"


def test_errors_come_first_and_a_script_is_reported_by_line(window, panel):
    unfolded(window, sample("query_overlap_one_x"))
    heading, place, second, *_ = texts(panel)
    assert heading.startswith("error QUERY-OVERLAP") and second.startswith("warning BUFFER-RANGE")
    assert place.startswith("  Line ") and "128 bytes apart" in place


def test_notes_are_listed_and_not_counted(window, panel):
    load(window, sample("command_lists"))
    assert texts(panel)[0].startswith("note LIST-AT-RING") and tab(panel) == "Findings"


def test_the_count_follows_while_the_panel_is_hidden(window, panel):
    panel.parent().hide()
    load(window, PAST_THE_END)
    assert tab(panel) == "Findings (3)"


def test_a_loop_is_one_row(window, panel):
    unfolded(window, LOOP)
    assert len(texts(panel)) == 2 and texts(panel)[1].startswith("  Line 3 · 5 times")


def test_click_and_enter_go_there(window, panel):
    unfolded(window, PAST_THE_END)
    click(panel.list.viewport(), box(panel, 2).topLeft() + QPoint(3, 3))
    assert cursor_line(window) == 3
    press(window, "Down", "Return")
    assert cursor_line(window) == 4


def test_a_link_in_a_message_is_followed(window, panel):
    unfolded(window, PAST_THE_END)
    asked = []
    window.session.memory_requested.connect(asked.append)
    click_link(panel, 1, "MEMORY")
    assert [window.session.names.address(each) for each in asked] == ["pFlag+8"]


def test_next_and_previous_go_round(window, panel):
    load(window, PAST_THE_END)
    visited = []
    for key in ("F4", "F4", "F4", "F4", "Shift+F4"):
        press(window, key)
        visited.append((cursor_line(window), panel.list.currentRow()))
    assert visited == [(2, 1), (3, 2), (4, 3), (2, 1), (4, 3)]


def test_a_mute_is_saved_and_can_be_undone(window, panel, tmp_path):
    debugger = unfolded(window, PAST_THE_END)
    click_link(panel, 0, "mute")
    press(window, "F4")
    assert len(texts(panel)) == 1 and tab(panel) == "Findings" and debugger.step == 0
    debugger.save(tmp_path / "muted.pdcap")
    assert Debugger.open(tmp_path / "muted.pdcap").saved.muted == ("BUFFER-RANGE",)
    press(window, "M")
    assert len(texts(panel)) == 4 and tab(panel) == "Findings (3)"


def test_a_long_group_unfolds_and_is_copied_whole(window, panel):
    unfolded(window, PAST_THE_END + "pCtx->SetPredicationBuffer(pFlag, 8, 0);\n" * 11)
    press(window, "Alt+4", "Home", "Ctrl+C")
    assert len(texts(panel)) == 12 and len(QApplication.clipboard().text().splitlines()) == 15
    press(window, "End", "Return")
    assert texts(panel) == QApplication.clipboard().text().splitlines()
    press(window, "Home", "Return")
    assert len(texts(panel)) == 1
