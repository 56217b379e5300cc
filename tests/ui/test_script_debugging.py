"""A script is debugged like source: its layout, variables, turns, switches and menu."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from preddbg.ui.panels.packets.panel import PacketsPanel
from preddbg.ui.panels.premises import PremisesPanel
from preddbg.ui.panels.source.panel import SourcePanel
from preddbg.ui.panels.variables.panel import VariablesPanel
from preddbg.ui.theme import colours
from tests.ui.driving import cells, click, click_cell, load, press, settle, type_text

FRAMES = """\
UINT seen[40];
void Object(UINT index) {
    ctx->SetPredicationBuffer(flags, 4 * index, 0);
    ctx->Draw(3, 0);
}
int main() {
    for (UINT f = 0; f < 2; ++f) {
        for (UINT n = 0; n < 40; ++n) seen[n] = n != 17 + f && n != 30;
        ctx->SetPredicationBuffer(nullptr, 0, 0);
        ctx->Dispatch(1, 1, 1); // @writes flags = seen
        for (UINT i = 0; i < 40; ++i)
            Object(i);
        swapChain->Present(1, 0);
    }
}
"""
OPEN = """\
// @buffer flags = 0
void Frame(ID3D11DeviceContextX* ctx) {
    if (g_useCulling)
        ctx->SetPredicationBuffer(flags, 0, 0);
    for (UINT i = 0; i < m_count; ++i)
        ctx->Draw(3, 0);
    m_sparks->Tick(ctx);
    ctx->Draw(6, 0);
    LogInfo("done");
}
void Overlay(ID3D11DeviceContextX* ctx) { ctx->ClearState(); ctx->Draw(9, 0); }
"""


@pytest.fixture
def source(window):
    return window.panel(SourcePanel)


@pytest.fixture
def variables(window):
    return window.panel(VariablesPanel)


@pytest.fixture
def in_loop(window):
    """At the draw of f = 0, i = 3."""
    debugger = load(window, FRAMES)
    debugger.go_to_draw(5)
    return debugger


def position(window):
    names, step = window.session.names, window.session.cursor
    return names.line(step), names.iteration(step)


def verdicts(window):
    return "".join(draw.verdict.label[0] for draw in window.session.debugger.draws())


def control(source, name):
    return next(each for each in source.strip.controls if each.switch.name == name)


def line_middle(source, line):
    return next(top + height // 2 for each, top, height in source.editor.visible_lines() if each == line)


def choose(window, title):
    menu = QApplication.activePopupWidget()
    action = next(each for each in menu.actions() if each.text().startswith(title))
    click(menu, menu.actionGeometry(action).center())
    settle(window)


def right_click(source, line):
    viewport, at = source.editor.viewport(), QPoint(30, line_middle(source, line))
    QApplication.sendEvent(
        viewport, QContextMenuEvent(QContextMenuEvent.Reason.Mouse, at, viewport.mapToGlobal(at))
    )


def test_a_script_has_a_wide_layout_of_its_own(window, source, variables):
    load(window, FRAMES)
    assert source.width() > 0.55 * window.width() and not variables.visibleRegion().isEmpty()
    load(window, "c0012d00 00000003 00000002")
    assert not variables.isVisible() and window.panel(PacketsPanel).width() < 0.5 * window.width()
    load(window, FRAMES)
    assert source.width() > 0.55 * window.width() and not variables.visibleRegion().isEmpty()


def test_the_stack_and_the_variables_of_each_call(window, source, variables, in_loop):
    assert cells(variables.stack) == [["Object", "line 4"], ["main", "line 12"]]
    assert ["index", "3"] in cells(variables.values)
    press(window, "Ctrl+Right")
    click_cell(variables.stack, 1, 0)
    assert source.editor.caret_line == 12
    shown = {row[0].text: row[1] for row in map(variables.values.model().cells, range(2))}
    assert (shown["i"].text, shown["i"].colour) == ("4", colours().changed)
    assert (shown["f"].text, shown["f"].colour) == ("0", None)


def test_values_and_the_verdict_stand_on_the_current_and_the_calling_line(window, source, in_loop):
    assert [chip.text for chip in source.editor.chips[4]] == ["● drawn", "i = 3", "f = 0"]
    assert [chip.text for chip in source.editor.chips[12]] == ["i = 3", "f = 0"]
    press(window, "Shift+F8")
    assert "index = 3" in [chip.text for chip, _ in source.editor.placed_chips()]


def test_the_picker_keeps_the_line(window, variables, in_loop):
    outer, inner = variables.picker.controls[:2]
    click(outer.buttons.buttons[1])
    assert position(window) == (4, "f = 1, i = 3")
    click(inner.next)
    press(window, "Alt+Down", "Alt+Down", "Alt+Up")
    assert position(window) == (4, "f = 1, i = 5")
    inner.box.setFocus()
    press(window, "Ctrl+A")
    type_text(window, "18")
    press(window, "Return")
    assert position(window) == (4, "f = 1, i = 18")
    assert in_loop.draw(in_loop.work_index + 1).verdict.label == "skipped"
    type_text(window, "0")
    press(window, "Return")
    assert position(window) == (4, "f = 1, i = 18") and inner.box.text() == "18"


def test_the_strip_shows_each_turns_verdict(window, variables, in_loop):
    picker = variables.picker
    assert picker.strip.turns.counts[:, 1].nonzero()[0].tolist() == [17, 30]
    assert "38 drawn" in picker.summary.text() and "2 skipped" in picker.summary.text()
    click(picker.strip, QPoint(round(picker.strip.x_of(20.5)), 12))
    assert position(window) == (4, "f = 0, i = 20")
    found = []
    for _ in range(2):
        click(picker.seek, QPoint(10, 10))
        found.append(position(window)[1])
    assert found == ["f = 0, i = 30", "f = 0, i = 17"]
    press(window, "Shift+F8")  # a line with no work shows that of its turn
    assert picker.strip.turns.counts[:, 1].nonzero()[0].tolist() == [17, 30]


def test_a_variable_gives_a_breakpoint_or_a_filter(window, variables, in_loop):
    click_cell(variables.values, 0, 0)
    press(window, "F9", "F5")
    assert position(window) == (4, "f = 1, i = 3")
    press(window, "F")
    assert window.session.filter_text == "var.index == 3"


def test_the_margin_adds_up_its_scope_and_leads_to_each_verdict(window, source, in_loop):
    margin = source.editor.margins.verdicts
    totals = []
    for action in source.scope.button.menu().actions():
        action.trigger()
        totals.append(" ".join(map(str, margin.marks.verdicts(4))))
    assert totals == ["● 76, ✕ 4", "● 38, ✕ 2", "● drawn"]
    source.scope.button.menu().actions()[0].trigger()
    click(margin, QPoint(margin.width() - 8, line_middle(source, 4)))
    assert position(window) == (4, "f = 0, i = 17")


def test_the_menu_has_the_debuggers_actions(window, source, in_loop):
    right_click(source, 4)
    choose(window, "Break here when var.f == 0 and var.i == 3")
    right_click(source, 13)
    choose(window, "Run to line 13")
    assert position(window) == (13, "f = 0")
    press(window, "Shift+F5")
    assert position(window) == (4, "f = 0, i = 3")
    right_click(source, 4)
    choose(window, "Next turn")
    assert position(window) == (4, "f = 0, i = 4")


def test_switches_run_the_script_again_and_keep_the_cursors_turn(window, source):
    debugger = load(window, OPEN.replace("m_sparks->Tick(ctx);", "").partition("void Overlay")[0])
    count = control(source, "m_count").input
    count.setFocus()
    press(window, "Ctrl+A")
    type_text(window, "3")
    press(window, "Return")
    assert verdicts(window) == "ssss" and count.hasFocus()
    debugger.go_to_draw(2)
    click(control(source, "g_useCulling").input.buttons[1])
    settle(window)
    assert verdicts(window) == "dddd" and position(window) == (6, "i = 1")
    assert not window.panel(VariablesPanel).visibleRegion().isEmpty()
    count.setFocus()
    type_text(window, "x")
    press(window, "Return")
    assert count.text() == "3" and len(debugger.draws()) == 4


def test_the_entry_function_is_picked_in_the_strip(window, source):
    load(window, OPEN)
    entry = source.strip.controls[0].input
    entry.menu().popup(entry.mapToGlobal(QPoint()))
    choose(window, "Overlay")
    assert [draw.packet.line for draw in window.session.debugger.draws()] == [11]


def test_one_click_says_what_an_unknown_call_does(window):
    debugger = load(window, OPEN)
    assert debugger.draws("line == 8")[0].verdict.label == "unknown"
    press(window, "Alt+A")
    table = window.panel(PremisesPanel).table
    rows = cells(table)
    assert rows[0][0] == "line 7" and "Tick" in rows[0][1]
    assert any("g_useCulling = on" in row for row in rows)
    click_cell(table, 0, rows[0].index("nothing"))
    settle(window)
    assert debugger.draws("line == 8")[0].verdict.label == "skipped"
    assert not table.visibleRegion().isEmpty()


def test_an_unknown_call_can_be_settled_on_its_line(window, source):
    debugger = load(window, OPEN)
    box = next(box for chip, box in source.editor.placed_chips() if chip.text == "may do anything ▾")
    click(source.editor.viewport(), box.center().toPoint())
    choose(window, "nothing")
    assert debugger.draws("line == 8")[0].verdict.label == "skipped"


def test_switches_that_do_not_fit_are_behind_a_button(window, source):
    debugger = load(window, "".join(f"if (g_showLayerNumber{n}) ctx->Draw(3, 0);\n" for n in range(12)))
    shown = [each for each in source.strip.controls if each.isVisible()]
    assert shown and source.strip.more.text() == f"+{12 - len(shown)} more ▾"
    at = source.editor.cursorRect(source.editor.document().find("LayerNumber11")).center() - QPoint(20, 0)
    QTest.mouseClick(
        source.editor.viewport(), Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ControlModifier, at
    )
    click(source.strip.more_controls[-1].input.buttons[1])
    settle(window)
    source.strip.more.menu().close()
    assert [draw.packet.line for draw in debugger.draws()] == list(range(1, 12))


def test_all_errors_are_shown_at_once(window, source, qtbot):
    load(window, FRAMES)
    source.editor.setFocus()
    source.editor.selectAll()
    source.editor.insertPlainText(
        "ctx->Draw(3, 0); // @sampels 1\nctx->Draw(3, 0);\nctx->SetPredicationBuffer(b, 3, 0);\n"
    )
    qtbot.waitUntil(source.problem_bar.isVisible)
    message = source.problem_bar.message
    assert all(each in message.text() for each in ("2 errors", "Line 1", "Line 3"))
    assert source.editor.margins.gutter.error_lines == {1, 3}
    click(message, QPoint(30, round(2.5 * message.fontMetrics().lineSpacing())))
    assert source.editor.caret_line == 3


def test_a_long_script_starts_at_once_but_shows_an_error_only_after_a_pause(
    window, source, qtbot, monkeypatch
):
    monkeypatch.setattr("preddbg.ui.panels.source.draft._LONG_CALLS", 10)
    debugger = load(window, FRAMES)
    source.editor.setFocus()
    source.editor.go_to(13)
    with qtbot.waitSignal(window.session.idled):
        QTest.keyClicks(source.editor, "(")
    assert source.draft.is_pending and not source.problem_bar.isVisible()
    qtbot.waitUntil(source.problem_bar.isVisible)
    with qtbot.waitSignal(window.session.trace_changed):
        QTest.keyClicks(source.editor, "ctx->Draw(3, 0));")
    assert len(debugger.draws("line == 13")) == 2 and not source.problem_bar.isVisible()
