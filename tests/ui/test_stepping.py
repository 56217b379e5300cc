import pytest

from preddbg.ui.dialogs import LineDialog
from tests import streams as s
from tests.ui.driving import click, load, press, type_text

INNER = [s.draw(), s.draw()]
# Steps: 0 implied call, 1 predicate, 2 skipped draw, 3 clear, 4 call, 5 and 6 in IB2, 7 draw.
OUTER = [s.IF_P, s.draw_if(), s.CLEAR, s.call(s.IB2, INNER), s.draw()]
SCRIPT = """// @buffer pFlag = 0
pCtx->SetPredicationBuffer(pFlag, 0, 0);
pCtx->Draw(3, 0);
pCtx->Draw(6, 0);
"""


@pytest.fixture
def debugger(window):
    return load(window, s.capture(OUTER, s.placed(s.IB2, INNER), s.words(s.P, 0)))


@pytest.mark.parametrize(
    ("start", "key", "end"),
    [
        (4, "F10", 7),
        (7, "Shift+F10", 4),
        (4, "F11", 5),
        (7, "Shift+F11", 6),
        (5, "Ctrl+F11", 7),
        (6, "Ctrl+Shift+F11", 4),
        (2, "Ctrl+Right", 5),
        (5, "Ctrl+Left", 2),
        (3, "F5", 7),
        (3, "Shift+F5", 0),
    ],
)
def test_each_key_moves_the_cursor(window, debugger, start, key, end):
    debugger.go_to_step(start)
    press(window, key)
    assert debugger.step == end


def test_the_status_bar_says_what_stopped_the_run(window, debugger):
    press(window, "Ctrl+Right", "Ctrl+Right", "F9", "Shift+F5")
    assert window.status.message.text() == "Start of the capture"
    press(window, "F5")
    assert (debugger.step, window.status.message.text()) == (5, "Breakpoint: Draw 2")
    press(window, "F11")
    assert not window.status.message.text()


def test_break_on_skipped_draws_is_ticked_and_works_both_ways(window, debugger):
    press(window, "Shift+F9", "F5")
    assert debugger.step == 2
    assert window.commands["break_on_skipped"].isChecked()
    press(window, "F5", "Shift+F5")
    assert debugger.step == 2
    press(window, "Ctrl+Shift+F9")
    assert not window.commands["break_on_skipped"].isChecked()


def test_the_toolbar_steps(window, debugger):
    click(window.toolbar.widgetForAction(window.commands["next_draw"]))
    assert debugger.step == 2


def test_run_to_a_picked_row_stops_at_a_breakpoint_on_the_way(window, debugger):
    debugger.breakpoints.add_step(3)
    press(window, *["Shift+Down"] * 4, "Ctrl+F10")
    assert debugger.step == 3
    press(window, "Shift+Up", "Ctrl+Shift+F10")
    assert debugger.step == 2


def test_a_script_is_stepped_by_call(window):
    load(window, SCRIPT)
    lines = []
    for key in ("F8", "F8", "F8", "Shift+F8"):
        press(window, key)
        lines.append(window.session.names.line(window.session.cursor))
    assert lines[-2:] == [4, 3]


@pytest.mark.parametrize(
    ("text", "step"), [("6", 6), ("step 4", 4), ("draw 2", 5), ("D4", 7), (f" {s.IB2 + 12:#x} ", 6)]
)
def test_go_to_and_back_and_forward(window, debugger, text, step):
    press(window, "Ctrl+G")
    type_text(window, text)
    press(window, "Return")
    assert debugger.step == step
    press(window, "Alt+Left")
    assert debugger.step == 1
    press(window, "Alt+Right")
    assert debugger.step == step


@pytest.mark.parametrize(("text", "cause"), [("draw 9", "no draw 9"), ("99", "no step 99"), ("<b>", "'<b>'")])
def test_go_to_stays_open_and_names_the_cause(window, debugger, text, cause):
    press(window, "Ctrl+G")
    type_text(window, text)
    press(window, "Return")
    dialog = window.findChild(LineDialog)
    assert dialog.isVisible()
    assert cause in dialog.problem.text()


def test_what_ifs_are_undone_redone_and_reset(window, debugger):
    assert not window.commands["undo"].isEnabled()
    window.session.change(lambda: debugger.what_if.word(s.P, 1))
    seen = [s.outcomes(debugger.trace)[0]]
    assert "1 what-if edit" in window.status.totals.text()
    for key in ("Ctrl+Z", "Ctrl+Y"):
        press(window, key)
        seen.append(s.outcomes(debugger.trace)[0])
    window.commands["reset_edits"].trigger()
    assert [*seen, s.outcomes(debugger.trace)[0]] == ["drawn", "skipped", "drawn", "skipped"]
