import gc
import struct
import weakref

import pytest
from PySide6.QtCore import QMimeData, QPoint, Qt, QTimer, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QMessageBox

from preddbg.debugger.debugger import Debugger
from preddbg.ui.dialogs import AttachDialog
from tests import streams as s
from tests.ui.driving import click, load, naming, press, sample, settle, type_text, when_asked

SCRIPT = "// @buffer pFlag = 0\npCtx->SetPredicationBuffer(pFlag, 0, 0);\npCtx->Draw(3, 0);\n"
Answer = QMessageBox.StandardButton


def hex_of(*packets):
    return "\n".join(" ".join(f"{dword:08x}" for dword in packet) for packet in packets) + "\n"


def pressing(button):
    return lambda box: click(box.button(button))


@pytest.fixture
def dump(tmp_path):
    path = tmp_path / "frame.txt"
    path.write_text(hex_of(s.CLEAR, s.draw(), s.draw()))
    return path


def test_the_start_page_opens_a_sample(window):
    assert not window.commands["run"].isEnabled()
    click(window.start_page.cards["occlusion-query.pdcap"])
    assert window.windowTitle() == "occlusion-query.pdcap — preddbg"
    assert window.workspace.isVisible()
    assert window.files.recent() == []


def test_open_by_dialog_and_again_from_the_recent_files(make_window, dump):
    window = make_window()
    when_asked(naming(dump))
    press(window, "Ctrl+O")
    assert window.windowTitle() == "frame.txt — preddbg"
    second = make_window()
    second.recent_menu.popup(QPoint())
    press(second, "Down", "Return")
    assert second.session.debugger.paths == (dump,)


def test_open_a_folder(window, dump):
    when_asked(naming(dump.parent))
    press(window, "Ctrl+Shift+O")
    assert len(window.session.trace.work) == 2


def test_drop_a_file(window, dump, qtbot):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(dump))])
    how = (
        QPoint(9, 9),
        Qt.DropAction.CopyAction,
        data,
        Qt.MouseButton.LeftButton,
        Qt.KeyboardModifier.NoModifier,
    )
    for event in (QDragEnterEvent(*how), QDropEvent(*how)):
        QApplication.sendEvent(window, event)
    qtbot.waitUntil(lambda: window.windowTitle() == "frame.txt — preddbg")


def test_paste_says_what_was_guessed_until_it_is_dismissed(window):
    QApplication.clipboard().setText(hex_of(s.CLEAR, s.draw(), s.draw()))
    press(window, "Ctrl+V")
    assert window.notice.isVisible()
    assert "Guessed" in window.notice.text.text()
    assert "guessed" in window.chip_box.text()
    press(window, "Escape")
    assert not window.notice.isVisible()


def test_an_unreadable_file_gives_a_message_and_leaves_the_capture(window, tmp_path):
    debugger = load(window, sample("occlusion-query"))
    press(window, "F9")
    (tmp_path / "broken.pdcap").write_bytes(b"PK nothing")
    window.files.open(tmp_path / "broken.pdcap")
    assert "broken.pdcap" in QApplication.activeModalWidget().text()
    assert (window.session.debugger, len(debugger.breakpoints)) == (debugger, 1)


def test_loading_shows_progress_and_can_be_cancelled(window, slowly):
    debugger = load(window, sample("occlusion-query"))
    shown = []
    slowly()

    def endless(progress):
        while True:
            progress(0.5)

    def cancel():
        shown.append((window.status.progress.isVisible(), window.status.progress.value()))
        click(window.status.cancel)

    QTimer.singleShot(0, cancel)
    window.session.open(endless)
    settle(window)
    assert shown == [(True, 500)]
    assert (window.session.debugger, window.status.progress.isVisible()) == (debugger, False)


def test_a_long_run_can_be_cancelled_and_changes_are_made_in_turn(window, slowly):
    debugger = load(window, s.capture([s.IF_P, *[s.draw_if() for _ in range(20_000)]], s.words(s.P, 0)))
    slowly()
    window.session.change(lambda: debugger.what_if.word(s.P, 1))
    assert window.status.cancel.isVisible()
    press(window, "Escape")
    assert not len(debugger.what_if)
    for address, tag in ((s.P, "same"), (s.Q, ""), (s.FENCE, "same")):
        window.session.change(lambda address=address: debugger.what_if.word(address, 1), tag=tag)
    settle(window)
    assert [word.address for word in debugger.what_if.edits] == [s.Q, s.FENCE]


def test_a_long_script_compiles_in_slices_and_can_be_cancelled(window, slowly):
    debugger = load(window, SCRIPT)
    slowly()
    window.session.change(lambda: debugger.replace_text(SCRIPT + "pCtx->Drw(3, 0);"))
    assert window.status.cancel.isVisible()
    press(window, "Escape")
    assert window.status.message.text() == "Cancelled"
    window.session.change(lambda: debugger.replace_text(SCRIPT + "pCtx->Draw(3, 0);"))
    settle(window)
    assert len(debugger.draws()) == 2


@pytest.mark.parametrize("name", ["occlusion-query", "pending_result"])
@pytest.mark.parametrize("hide", [False, True])
def test_a_replaced_run_is_freed_at_once_even_by_hidden_panels(window, dump, name, hide):
    def show_each_panel():
        for dock in window.workspace.docks:
            dock.take_focus()
            settle(window)
        for dock in window.workspace.docks:
            dock.setVisible(not hide)

    gc.disable()
    try:
        debugger = load(window, sample(name))
        debugger.go_to_draw(2)
        runs = [weakref.ref(debugger.trace)]
        for samples in (0, 5):
            debugger.what_if.samples(1, samples)
            runs.append(weakref.ref(debugger.trace))
            show_each_panel()
        assert runs[1]() is None
        del debugger
        load(window, dump)
        assert [run() for run in runs] == [None] * 3
    finally:
        gc.enable()


def test_a_missing_ib_is_offered_and_attached(window, tmp_path):
    debugger = load(window, s.capture([s.call(s.IB2, [s.draw()])]))
    path = tmp_path / "ib.bin"
    path.write_bytes(struct.pack("<3I", *s.draw()))
    click(window.notice.offer)
    dialog = window.findChild(AttachDialog)
    assert (dialog.address.text(), dialog.before.isChecked()) == (f"{s.IB2:#x}", True)
    type_text(window, f"{path}x")
    press(window, "Return")
    assert "ib.binx" in dialog.problem.text()
    press(window, "Backspace", "Return")
    assert (s.outcomes(debugger.trace), window.notice.offer.isVisible()) == (["drawn"], False)


def test_save_never_touches_the_dump_and_then_needs_no_dialog(window, dump):
    before = dump.read_bytes()
    load(window, dump)
    press(window, "F9")
    assert window.windowTitle().startswith("frame.txt*")
    when_asked(naming(dump.with_name("kept")))
    press(window, "Ctrl+S", "F11", "F9", "Ctrl+S")
    assert len(Debugger.open(dump.with_name("kept.pdcap")).breakpoints) == 2
    assert (window.windowTitle(), dump.read_bytes()) == ("kept.pdcap — preddbg", before)


def test_unsaved_work_is_asked_about(window, dump):
    debugger = load(window, dump)
    press(window, "F9")
    when_asked(pressing(Answer.Cancel))
    window.files.open(sample("occlusion-query"))
    when_asked(pressing(Answer.Save), lambda dialog: dialog.reject())
    press(window, "Ctrl+Q")
    assert (window.isVisible(), window.session.debugger) == (True, debugger)
    when_asked(pressing(Answer.Discard))
    press(window, "Ctrl+Q")
    assert not window.isVisible()


def test_a_changed_file_is_reloaded_with_the_breakpoints(window, dump, qtbot):
    debugger = load(window, dump)
    press(window, "Ctrl+Right", "F9")
    for count in (3, 4):
        replacement = dump.with_name("new")
        replacement.write_text(hex_of(s.CLEAR, *[s.draw()] * count))
        replacement.replace(dump)
        qtbot.waitUntil(lambda count=count: len(debugger.trace.work) == count)
    assert debugger.breakpoints.at(debugger.step)


def test_typed_text_is_not_lost_to_a_changed_file(window, tmp_path, qtbot):
    path = tmp_path / "calls.cpp"
    path.write_text(SCRIPT)
    debugger = load(window, path)
    debugger.replace_text(SCRIPT + "pCtx->Draw(6, 0);\n")
    path.write_text(SCRIPT.replace("= 0", "= 100"))
    qtbot.waitUntil(lambda: "changed on disk" in window.notice.text.text())
    assert s.outcomes(debugger.trace) == ["skipped", "skipped"]
    when_asked(pressing(Answer.Discard))
    click(window.notice.offer)
    settle(window)
    assert s.outcomes(debugger.trace) == ["drawn"]
