"""The Source panel as a view: margins, breakpoints, and lines that select packets."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QApplication

from preddbg.analysis.naming.text import Link, Target
from preddbg.ui.panels.source.dump_view import TextLines
from preddbg.ui.panels.source.panel import SourcePanel
from tests.ui.driving import click, load, press, sample, type_text

LOOP = """\
// @buffer pVisible = 1, 0, 7
for (UINT i = 0; i < 3; ++i) {
    pCtx->SetPredicationBuffer(pVisible, i * 4, 0);
    pCtx->Draw(3, 0);
}
pCtx->SetPredicationBuffer(pOther, 0, 0);
pCtx->Draw(6, 0);
pCtx->SetPredicationBuffer(nullptr, 0, 0);
pCtx->Draw(9, 0);
"""
DUMP = "c0001000 00000000\n" * 300 + "c0012d00 00000003 00000002\n" + "c0001000 00000000\n" * 300


@pytest.fixture
def panel(window):
    return window.panel(SourcePanel)


def verdicts(panel, line):
    return " ".join(map(str, panel.view.margins.verdicts.marks.verdicts(line)))


def click_line(panel, widget, line):
    top = next(top for each, top, _ in panel.view.visible_lines() if each == line)
    click(widget, QPoint(8, top + 5))


def cursor_line(window):
    return window.session.names.line(window.session.cursor)


def test_a_script_comes_to_the_front_with_a_verdict_for_each_line(window, panel):
    load(window, LOOP)
    assert not panel.visibleRegion().isEmpty()
    assert panel.editor.toPlainText() == LOOP
    assert [verdicts(panel, line) for line in (3, 4, 7, 9)] == ["", "● 2, ✕ 1", "? unknown", "● drawn"]


def test_a_race_shows_both_outcomes(window, panel):
    debugger = load(window, sample("pending_result"))
    raced = next(draw for draw in debugger.draws() if draw.race)
    assert verdicts(panel, raced.packet.line) == "⇄ skip/draw"


def test_a_finding_marks_its_line_until_it_is_muted(window, panel):
    debugger = load(window, sample("compute_culling_no_hazard_tracking"))
    line = window.session.names.line(debugger.findings()[0].step)
    assert str(panel.editor.margins.gutter.marks.finding(line)) == "▲ SYNC-SHADER"
    debugger.mute("SYNC-SHADER")
    assert panel.editor.margins.gutter.marks.finding(line) is None


def test_a_line_and_its_packets_select_each_other(window, panel):
    debugger = load(window, LOOP)
    click_line(panel, panel.editor.viewport(), 7)
    assert debugger.work_index == 3
    press(window, "Down", "Down")
    assert debugger.work_index == 4
    press(window, "Shift+F8")
    assert panel.editor.caret_line == cursor_line(window) == 8


def test_clicks_on_a_count_go_round_the_runs_with_that_verdict(window, panel):
    debugger, visited = load(window, LOOP), []
    for _ in range(4):
        click_line(panel, panel.editor.margins.verdicts, 4)
        visited.append(debugger.work_index)
    assert visited == [0, 2, 0, 2]


def test_breakpoints_by_click_and_key_stop_a_run(window, panel):
    debugger = load(window, LOOP)
    click_line(panel, panel.editor.margins.gutter, 7)
    click_line(panel, panel.editor.viewport(), 4)
    press(window, "F9")
    assert sorted(point.line for point in debugger.breakpoints) == [4, 7]
    press(window, "F5")
    assert debugger.work_index == 1
    press(window, "F9", "F5")
    assert cursor_line(window) == 7


def test_a_line_without_packets_takes_no_breakpoint(window, panel):
    debugger = load(window, LOOP)
    click_line(panel, panel.editor.margins.gutter, 1)
    assert not len(debugger.breakpoints) and "line 1" in window.status.message.text()


def test_a_breakpoint_on_a_packet_is_cleared_from_its_line(window, panel):
    debugger = load(window, LOOP)
    debugger.breakpoints.add_draw(5)
    click_line(panel, panel.editor.margins.gutter, 9)
    assert not len(debugger.breakpoints)


def test_a_dump_is_read_only_text_with_the_same_links(window, panel):
    debugger = load(window, DUMP)
    window.session.follow(Link("", Target.LINE, 301))
    assert not panel.visibleRegion().isEmpty()
    assert 301 in [line for line, *_ in panel.dump.visible_lines()]
    assert panel.dump.line_text(301) == "c0012d00 00000003 00000002"
    assert [verdicts(panel, line) for line in (300, 301)] == ["", "● drawn"]
    click_line(panel, panel.dump.viewport(), 299)
    press(window, "Down", "F9", "X")
    assert cursor_line(window) == 300 and [point.line for point in debugger.breakpoints] == [300]
    press(window, "Shift+Down", "Ctrl+C")
    assert QApplication.clipboard().text() == "c0001000 00000000\nc0012d00 00000003 00000002"


def test_stepping_keys_work_as_soon_as_a_script_opens(window, panel):
    debugger = load(window, LOOP)
    press(window, "Ctrl+Right", "Ctrl+Right")
    assert debugger.work_index == 1 and not panel.visibleRegion().isEmpty()


def test_any_line_of_a_call_selects_it_and_takes_its_breakpoint(window, panel):
    debugger = load(window, "pCtx->Draw(3, 0);\npCtx->Draw(  // :)\n    6,\n    0);\n// no call\n")
    click_line(panel, panel.editor.viewport(), 5)
    assert debugger.step == 0
    press(window, "Up", "F9")
    assert debugger.work_index == 1 and [point.line for point in debugger.breakpoints] == [2]
    press(window, "Up", "F9")
    assert not len(debugger.breakpoints)


@pytest.mark.parametrize(
    ("text", "words", "lines"),
    [(LOOP, "draw(", [4, 7, 9]), (DUMP * 9, "C0012D00", range(301, 5409, 601))],
    ids=["script", "dump"],
)
def test_find_goes_round_the_text_both_ways(window, panel, text, words, lines):
    load(window, text)
    press(window, "Alt+2", "Ctrl+F")
    type_text(window, words)
    seen = [panel.view.caret_line]
    for key in ("Return", "Shift+F3", "Shift+Return", "F3"):
        press(window, key)
        seen.append(panel.view.caret_line)
    assert seen == [lines[0], lines[1], lines[0], lines[-1], lines[0]]
    type_text(window, "?")
    assert "does not hold" in window.status.message.text()
    press(window, "Escape")
    assert panel.view.hasFocus() and not panel.find_bar.isVisible()


def test_a_binary_capture_offers_a_new_script(window, panel):
    load(window, sample("occlusion-query"))
    press(window, "Alt+2")
    assert panel.no_source.isVisible()
    click(panel.new_button)
    assert window.session.debugger.is_script and panel.editor.hasFocus()


@given(st.lists(st.sampled_from([0, 1, 80, 16382, 16383, 16384, 40000]), min_size=1, max_size=12))
def test_lines_are_found_across_blocks(lengths):
    lines = [chr(65 + number) * length for number, length in enumerate(lengths)]
    found = TextLines("\n".join(lines))
    assert [found.span(line, line) for line in range(1, found.count + 1)] == lines
