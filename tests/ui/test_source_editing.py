"""The Source panel as an editor: running as you type, errors, saving and unsaved text."""

import shutil
from codecs import BOM_UTF16_LE

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QMessageBox

from preddbg.debugger.debugger import Debugger
from preddbg.trace.verdicts import Verdict
from preddbg.ui.panels.predication.panel import PredicationPanel
from preddbg.ui.panels.source.panel import SourcePanel
from preddbg.ui.panels.source.stale import Veil
from preddbg.ui.theme import colours
from tests.ui.driving import click, load, press, sample, settle, type_text, when_asked

SCRIPT = "// @buffer pFlag = 0\npCtx->SetPredicationBuffer(pFlag, 0, 0);\npCtx->Draw(3, 0);\n"
Answer = QMessageBox.StandardButton


@pytest.fixture
def panel(window):
    return window.panel(SourcePanel)


@pytest.fixture
def pause(qtbot, window, panel):
    def wait():
        qtbot.waitUntil(lambda: not panel.draft.is_pending)
        settle(window)

    return wait


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "frame.cpp"
    path.write_bytes(SCRIPT.encode())
    return path


def edit(window, source):
    debugger = load(window, source)
    press(window, "Alt+2")
    return debugger


def answer(button):
    return lambda box: box.button(button).click()


def choose(path):
    def accept(dialog):
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
        dialog.accept()

    return accept


def test_a_new_script_runs_and_is_ready_to_be_pasted_over(window, panel, pause):
    press(window, "Ctrl+N")
    debugger = window.session.debugger
    assert [draw.verdict for draw in debugger.draws()] == [Verdict.DRAWN, Verdict.SKIPPED]
    assert not debugger.findings()
    QApplication.clipboard().setText(SCRIPT.replace("\n", "\r\n"))
    press(window, "Ctrl+V")
    pause()
    assert window.session.debugger is debugger and debugger.capture.source.text == SCRIPT


def test_typing_runs_again_and_keeps_caret_cursor_and_breakpoints(window, panel, pause):
    debugger = edit(window, SCRIPT)
    press(window, "Down", "Down", "F9")
    panel.editor.go_to(1)
    press(window, "End", "Backspace", "1", "Return")
    type_text(window, "// and")
    pause()
    assert debugger.draw(1).verdict is Verdict.DRAWN and debugger.work_index == 0
    assert [point.line for point in debugger.breakpoints] == [4]
    assert (panel.editor.caret_line, panel.editor.textCursor().positionInBlock()) == (2, 6)


def test_an_error_is_marked_while_the_last_run_stays_up_as_stale(window, panel, pause):
    debugger = edit(window, SCRIPT)
    press(window, "End", "Return")
    type_text(window, "pCtx->Drw(3, 0);")
    pause()
    bar, margin = panel.problem_bar, panel.editor.margins.verdicts
    assert "Line 2" in bar.message.text() and "Did you mean Draw?" in bar.message.text()
    assert bar.badge.isVisible() and window.panel(PredicationPanel).findChild(Veil).isVisible()
    assert margin.error_lines == {2} and [str(each) for each in margin.marks.verdicts(4)] == ["✕ skipped"]
    assert len(debugger.draws()) == 1 and "*" in window.windowTitle()
    click(bar.message, QPoint(30, 6))
    press(window, "Right", "Right")
    type_text(window, "a")
    pause()
    assert len(debugger.draws()) == 2
    assert not (bar.isVisible() or bar.badge.isVisible())
    assert not window.panel(PredicationPanel).findChild(Veil).isVisible()


@pytest.mark.parametrize("text", ["// first\npCtx->Drw(3, 0);\n", "// first\npCtx->Draw(3, 0)\n"])
@pytest.mark.parametrize("way", ["paste", "file"])
def test_a_script_with_an_error_opens_with_the_caret_on_it(window, panel, path, pause, way, text):
    path.write_text(text)
    QApplication.clipboard().setText(text)
    load(window, sample("occlusion-query"))
    press(window, "Ctrl+B")
    when_asked(answer(Answer.Discard))
    press(window, "Ctrl+V") if way == "paste" else window.files.open(path)
    pause()
    assert "Line 2" in panel.problem_bar.message.text() and panel.editor.margins.verdicts.error_lines == {2}
    assert (panel.editor.text, panel.editor.caret_line, window.focusWidget()) == (text, 2, panel.editor)
    press(window, "Home", "Shift+End")
    type_text(window, "pCtx->Draw(3, 0);")
    pause()
    assert len(window.session.debugger.draws()) == 1 and not panel.problem_bar.isVisible()


def test_an_error_made_in_another_editor_is_marked_and_keeps_the_breakpoints(qtbot, window, panel, path):
    path.write_text(SCRIPT)
    window.files.open(path)
    press(window, "Ctrl+Right", "F9")
    path.write_text("(" + SCRIPT)
    qtbot.waitUntil(panel.problem_bar.isVisible)
    debugger = window.session.debugger
    assert (panel.editor.text, len(debugger.breakpoints), debugger.text_dirty) == ("(" + SCRIPT, 1, False)


def test_an_emptied_editor_keeps_the_breakpoints_for_what_is_pasted_back(window, panel, pause):
    debugger = edit(window, SCRIPT)
    press(window, "Down", "Down", "F9", "Ctrl+A", "Ctrl+X")
    pause()
    assert "empty" in panel.problem_bar.message.text()
    press(window, "F10", "Ctrl+V")
    pause()
    assert not panel.problem_bar.isVisible() and [point.line for point in debugger.breakpoints] == [3]


def test_editor_keys_act_on_the_text_and_function_keys_step(window, panel):
    debugger = edit(window, SCRIPT)
    debugger.what_if.word("pFlag", 1)
    press(window, "Ctrl+Right")
    assert debugger.step == 0 and panel.editor.textCursor().position() > 0
    press(window, "X", "Ctrl+Z")
    assert panel.editor.text == SCRIPT and len(debugger.what_if) == 1
    press(window, "Ctrl+Y", "F11")
    assert panel.editor.text != SCRIPT and debugger.step == 1


def test_lines_are_indented(window, panel):
    edit(window, "pCtx->Draw(3, 0);\n")
    press(window, "Ctrl+End", "{", "Return", "Ctrl+A", "Tab")
    assert panel.editor.text == "    pCtx->Draw(3, 0);\n    {\n        "
    press(window, "Backtab")
    assert panel.editor.text == "pCtx->Draw(3, 0);\n{\n    "


def test_another_console_leaves_text_with_an_error_alone(window, panel, pause):
    debugger = edit(window, SCRIPT)
    type_text(window, "(")
    pause()
    debugger.what_if.chip("xbox-one-x")
    pause()
    assert panel.editor.text == "(" + SCRIPT and panel.problem_bar.isVisible()


@pytest.mark.parametrize("typed", ["pCtx->Drw(", "pCtx->Draw(6, 0);"])
@pytest.mark.parametrize("way", ["quit", "new_script", "paste", "reload", "open"])
def test_unsaved_text_is_not_lost_without_asking(window, panel, path, typed, way):
    debugger, asked = edit(window, path), []
    QApplication.clipboard().setText(SCRIPT)
    type_text(window, typed)
    when_asked(lambda box: (asked.append(box.text()), answer(Answer.Cancel)(box)))
    window.files.open(path) if way == "open" else window.commands[way].trigger()
    assert asked and window.isVisible() and window.session.debugger is debugger
    assert panel.editor.text == typed + SCRIPT


def test_text_with_an_error_is_saved_on_the_way_out(window, path):
    edit(window, path)
    type_text(window, "(")
    when_asked(answer(Answer.Save))
    press(window, "Ctrl+N")
    assert path.read_text() == "(" + SCRIPT and not window.session.debugger.paths


def test_undoing_an_error_that_was_saved_leaves_the_text_unsaved(window, path):
    edit(window, path)
    type_text(window, "(")
    press(window, "Ctrl+S")
    assert "*" not in window.windowTitle()
    press(window, "Ctrl+Z")
    assert "*" in window.windowTitle()


def test_reload_discards_text_with_an_error(window, panel, path, pause):
    edit(window, path)
    type_text(window, "(")
    pause()
    when_asked(answer(Answer.Discard))
    press(window, "Ctrl+R")
    assert panel.editor.text == SCRIPT and not panel.problem_bar.isVisible()
    assert "*" not in window.windowTitle()


def test_saving_keeps_the_encoding_and_the_breakpoints(qtbot, window, path):
    def on_disk(text):
        return BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le")

    path.write_bytes(on_disk(SCRIPT))
    debugger = edit(window, path)
    type_text(window, "// one")
    press(window, "Return", "Ctrl+S")
    assert path.read_bytes() == on_disk("// one\n" + SCRIPT) and "*" not in window.windowTitle()
    press(window, "Down", "F9", "Ctrl+End", "Return", "Escape", "Ctrl+S")
    assert path.read_bytes() == on_disk(f"// one\n{SCRIPT}\n") and len(debugger.breakpoints) == 1
    qtbot.wait(500)
    assert not window.notice.isVisible()


@pytest.mark.parametrize(
    "comment", ["描画可能".encode("cp932"), "a\xa0b\u2028c\u2029d \U0001f600".encode(), b"\xe9\xa0\x81"[:2]]
)
def test_the_editor_changes_only_what_is_typed(window, path, pause, comment):
    before = b"// " + comment + b"\r\npCtx->Draw(3, 0);\n\n// end\r\n"
    path.write_bytes(before)
    debugger = edit(window, path)
    press(window, "Ctrl+End")
    type_text(window, ";")
    pause()
    press(window, "Ctrl+S")
    assert path.read_bytes() == before + b";" and len(debugger.draws()) == 1


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (["Return"], b"\r\n//a\r\n//b\n\r\n//c\rc->Draw(3, 0);\r\n"),
        (["Down", "End", "Return"], b"//a\r\n//b\r\n\n\r\n//c\rc->Draw(3, 0);\r\n"),
        (["Shift+Down", "Delete"], b"//b\n\r\n//c\rc->Draw(3, 0);\r\n"),
        (["Down", "Shift+Down", "Delete"], b"//a\r\n\r\n//c\rc->Draw(3, 0);\r\n"),
        (["Down", "Down", "Delete"], b"//a\r\n//b\n//c\rc->Draw(3, 0);\r\n"),
        (["Down", "Down", "Space", "Return"], b"//a\r\n//b\n \r\n \r\n//c\rc->Draw(3, 0);\r\n"),
        (["Ctrl+A", "Delete", "Ctrl+Z", "Ctrl+End", "Space"], b"//a\r\n//b\n\r\n//c\rc->Draw(3, 0);\r\n "),
    ],
)
def test_each_line_end_follows_the_edits_and_a_new_one_is_as_most_are(window, path, keys, expected):
    path.write_bytes(b"//a\r\n//b\n\r\n//c\rc->Draw(3, 0);\r\n")
    edit(window, path)
    press(window, "Ctrl+Home", *keys, "Ctrl+S")
    assert path.read_bytes() == expected


@pytest.mark.parametrize("typed", ["(", ";"])
@pytest.mark.parametrize("way", ["editor", "packets", "closing", "api"])
def test_every_way_of_saving_writes_the_typed_text_in_the_files_form(window, path, way, typed):
    before = "// /home/ann/x café\r\npCtx->Draw(3, 0);\r\n".encode("cp1252")
    path.write_bytes(before)
    debugger = edit(window, path)
    press(window, "Ctrl+End")
    type_text(window, typed)
    if way == "closing":
        when_asked(answer(Answer.Save))
    elif way == "api":
        debugger.save_text(path)
    keys = {"editor": ["Ctrl+S"], "packets": ["Alt+1", "Ctrl+S"], "closing": ["Ctrl+Q"], "api": []}
    press(window, *keys[way])
    assert path.read_bytes() == before + typed.encode() and not debugger.dirty


def test_saving_keeps_the_history_of_what_ifs(window, path, pause):
    debugger = edit(window, path)
    press(window, "Return")
    pause()
    debugger.what_if.word("pFlag", 1)
    press(window, "Ctrl+S", "Alt+1", "Ctrl+Z")
    assert path.read_text() == "\n" + SCRIPT and not len(debugger.what_if)


def test_closing_asks_once_and_keeps_text_with_an_error_in_the_capture(window, panel, path, pause):
    edit(window, path)
    press(window, "Down", "Down", "F9")
    type_text(window, "(")
    typed, kept = panel.editor.text, path.with_suffix(".pdcap")
    when_asked(answer(Answer.Save), choose(kept))
    press(window, "Ctrl+N")
    assert path.read_text() == typed
    debugger = load(window, kept)
    pause()
    assert panel.editor.text == typed and panel.problem_bar.isVisible()
    assert (len(debugger.draws()), len(debugger.breakpoints), debugger.dirty) == (1, 1, False)


def test_a_capture_of_ones_own_is_saved_in_place_and_a_sample_is_not(window, tmp_path):
    mine = shutil.copy(sample("occlusion-query"), tmp_path / "mine.pdcap")
    load(window, mine)
    press(window, "F9", "Ctrl+S")
    assert len(Debugger.open(mine).breakpoints) == 1 and "*" not in window.windowTitle()
    load(window, sample("occlusion-query"))
    when_asked(choose(tmp_path / "copy.pdcap"))
    press(window, "F9", "Ctrl+S")
    assert len(Debugger.open(tmp_path / "copy.pdcap").breakpoints) == 1


def test_a_sample_is_saved_elsewhere(window, tmp_path):
    original = sample("pending_result")
    before = original.read_bytes()
    edit(window, original)
    press(window, "Return")
    when_asked(choose(tmp_path / "mine.cpp"))
    press(window, "Ctrl+S")
    assert (tmp_path / "mine.cpp").read_bytes().lstrip() == before == original.read_bytes()
    assert window.windowTitle().startswith("mine.cpp —")


def test_a_sample_is_never_overwritten(window, path, monkeypatch):
    monkeypatch.setattr("preddbg.formats.samples._folder", lambda: path.parent)
    refusals = []
    window.session.refused.connect(lambda _, cause: refusals.append(cause))
    edit(window, path)
    press(window, "Return")
    when_asked(choose(path))
    press(window, "Ctrl+S")
    assert path.read_text() == SCRIPT and "bundled samples" in refusals[0]


def test_a_long_script_is_coloured_to_its_end_as_a_comment_opens(qtbot, window, panel):
    def colours_of_last_line():
        return {
            each.format.foreground().color().name()
            for each in panel.editor.document().lastBlock().layout().formats()
        }

    debugger = edit(window, "\n" * 500 + "pCtx->Flush();")
    qtbot.waitUntil(lambda: colours_of_last_line() == {colours().link.name()})
    assert not debugger.dirty and not panel.editor.document().isUndoAvailable()
    type_text(window, "/*")
    qtbot.waitUntil(lambda: colours_of_last_line() == {colours().muted.name()})


def test_switches_are_written_into_the_script_and_leave_the_what_ifs(window, panel, path, pause):
    text = b"// @buffer pV = 0\r\nif (g_cull) c->SetPredicationBuffer(pV, 0, 0);\r\nc->Draw(3, 0);\r\n"
    path.write_bytes(text)
    debugger = edit(window, path)
    assert not panel.write_button.isVisible()
    debugger.what_if.switch("g_cull", "off")
    click(panel.write_button)
    pause()
    assert not debugger.what_if.edits and debugger.draw(1).verdict is Verdict.DRAWN
    press(window, "Ctrl+S")
    assert path.read_bytes() == text.replace(b"if (", b"// @set g_cull=off\r\nif (")
    assert not panel.write_button.isVisible() and not debugger.dirty
    panel.editor.setFocus()
    press(window, "Ctrl+Z")
    pause()
    assert debugger.draw(1).verdict is Verdict.SKIPPED
