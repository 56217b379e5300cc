"""Recording from the window, on the fake GPU."""

import shlex

import pytest
from PySide6.QtWidgets import QPushButton

from tests.ui.driving import click, press, settle, type_text


@pytest.fixture
def dialog(gpu, window, qtbot, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    click(next(each for each in window.start_page.findChildren(QPushButton) if each.text() == "Record…"))
    qtbot.waitUntil(window.record_dialog.isActiveWindow)
    return window.record_dialog


def run(dialog, command):
    press(dialog.parent(), "Ctrl+A")
    type_text(dialog.parent(), command)
    press(dialog.parent(), "Return")


def wait_for_capture(qtbot, window):
    qtbot.waitUntil(lambda: window.session.is_open, timeout=20_000)
    settle(window)
    return window.session.debugger


def test_the_capture_opens_when_the_program_ends(gpu, window, dialog, qtbot, tmp_path):
    (tmp_path / "scenes.pdcap").write_text("an earlier one")
    run(dialog, f"FAKE_GPU_CHIP=vega10 {shlex.join(gpu.command('many 3'))}")
    debugger = wait_for_capture(qtbot, window)
    assert [draw.verdict.label for draw in debugger.draws()] == ["drawn", "skipped", "skipped"]
    assert debugger.trace.chip.name == "vega10"
    assert window.windowTitle().startswith("scenes-2.pdcap")
    assert (tmp_path / "scenes.pdcap").read_text() == "an earlier one"
    assert not dialog.isVisible()
    assert dialog.output.toPlainText() == "expect 0 1\nexpect 1 0\nexpect 2 0\n"


@pytest.mark.parametrize("key", ["Space", "Esc"])
def test_stop_opens_the_last_submits(gpu, window, dialog, qtbot, key):
    dialog.form.last.setValue(4)
    run(dialog, shlex.join(gpu.command("endless")))
    qtbot.waitUntil(lambda: "expect 9 1" in dialog.output.toPlainText(), timeout=20_000)
    assert "submits ·" in dialog.status.text()
    press(window, key)
    submits = wait_for_capture(qtbot, window).capture.submits
    assert [submit.unfinished for submit in submits] == [False] * 4


def test_with_nothing_recorded_it_stays_with_the_output_and_the_cause(window, dialog, qtbot, tmp_path):
    run(dialog, r"""sh -c 'printf "\033[31m<b>no GPU\377"; exit 3'""")
    qtbot.waitUntil(dialog.problem.isVisible, timeout=20_000)
    assert dialog.problem.text().startswith("Nothing was recorded. The program was not seen to use amdgpu")
    assert dialog.output.toPlainText() == "<b>no GPU\ufffd"
    assert dialog.status.text() == "The program ended with status 3."
    assert (dialog.isVisible(), window.session.is_open, list(tmp_path.iterdir())) == (True, False, [])


def test_a_bad_command_is_refused(dialog):
    problems = {"A=1": "Give the command", "game 'a": "no closing quotation", "./absent": "cannot be started"}
    for command, problem in problems.items():
        run(dialog, command)
        assert problem in dialog.problem.text()
        assert dialog.start.isVisible()


def test_commands_are_remembered_with_their_folders(make_window, dialog, qtbot, tmp_path):
    for command, folder in ("true one", tmp_path / "a"), ("true two", tmp_path / "b"):
        folder.mkdir()
        dialog.form.folder.setText(str(folder))
        run(dialog, command)
        qtbot.waitUntil(dialog.problem.isVisible, timeout=20_000)
    click(dialog.leave)
    other = make_window()
    click(other.toolbar.widgetForAction(other.commands["record"]))
    again = other.record_dialog
    qtbot.waitUntil(again.isActiveWindow)
    assert (again.form.command.currentText(), again.form.folder.text()) == ("true two", str(tmp_path / "b"))
    press(other, "Down")
    assert (again.form.command.currentText(), again.form.folder.text()) == ("true one", str(tmp_path / "a"))
