"""Each way in which the window could lose the user's work."""

import shutil
import struct
import subprocess
import sys

import pytest
from PySide6.QtCore import QMimeData, QPoint, QUrl
from PySide6.QtWidgets import QApplication

from preddbg import Debugger
from preddbg.capture.figure import Theme
from preddbg.ui import recovery, watcher
from preddbg.ui.cell_table import CellTable
from preddbg.ui.panels.draws.panel import DrawsPanel
from preddbg.ui.panels.registers import RegistersPanel
from preddbg.ui.panels.source.panel import SourcePanel
from preddbg.ui.recovery import Recovery
from preddbg.ui.theme import Mode
from tests import streams as s
from tests.debugger.scenes import SCRIPT, frame
from tests.formats import dumps
from tests.ui.driving import cells, choosing, load, naming, press, sample, settle, type_text, when_asked

KILLED = """
import os, sys
from pathlib import Path
from PySide6.QtCore import QTimer
from preddbg import Debugger
from preddbg.ui import app, recovery

def typed(progress):
    debugger = Debugger.open(sys.argv[1])
    debugger.text += "pCtx->Drw("
    debugger.notes.write("unsaved")
    return debugger

def die_once_copied():
    if any(path.stat().st_size for path in recovery.recovery_folder().glob("*/unsaved.pdcap")):
        os._exit(9)

recovery.BEHIND_MILLISECONDS = 0
timer = QTimer(app.application(), interval=10, timeout=die_once_copied)
timer.start()
app.run_window([Path(sys.argv[1])], typed)
"""


@pytest.fixture(autouse=True)
def short_delays(monkeypatch):
    monkeypatch.setattr(watcher, "SETTLE_MILLISECONDS", 1)
    monkeypatch.setattr(recovery, "BEHIND_MILLISECONDS", 1)


@pytest.fixture
def cpp(tmp_path):
    (tmp_path / "a.cpp").write_text(SCRIPT)
    return tmp_path / "a.cpp"


@pytest.fixture
def pdcap(tmp_path):
    frame().save(tmp_path / "a.pdcap")
    return tmp_path / "a.pdcap"


def type_in_script(window, text):
    press(window, "Alt+2", "Ctrl+End")
    type_text(window, text)


def write_note(window, text):
    press(window, "Ctrl+Shift+B")
    type_text(window, text)


def notes(debugger):
    return list(debugger.notes.by_step.values())


def drop(window, *paths):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    window.files.open_data(data)


def copies(folder):
    return [path for path in folder.glob("*/unsaved.pdcap") if path.stat().st_size]


def test_opening_the_open_script_and_saving_shows_what_was_saved(window, cpp):
    load(window, cpp)
    type_in_script(window, "// an hour")
    when_asked(naming(cpp), choosing("Save"))
    press(window, "Ctrl+O")
    type_in_script(window, " more")
    press(window, "Ctrl+S")
    assert cpp.read_text() == SCRIPT + "// an hour more"


def test_opening_the_open_capture_and_saving_shows_what_was_saved(window, pdcap, slowly):
    load(window, pdcap)
    write_note(window, "first")
    slowly()
    when_asked(naming(pdcap), choosing("Save"))
    press(window, "Ctrl+O")
    assert (notes(window.session.debugger), window.windowTitle()) == (["first"], "a.pdcap — preddbg")


@pytest.mark.parametrize(
    ("answer", "kept"), [("Cancel", ["theirs"]), ("Overwrite", ["ours"]), ("Save as…", ["theirs"])]
)
def test_a_save_over_another_windows_notes_asks(make_window, pdcap, qtbot, answer, kept):
    first = make_window()
    load(first, pdcap)
    write_note(first, "ours")
    second = make_window()
    load(second, pdcap)
    write_note(second, "theirs")
    press(second, "Ctrl+S")
    qtbot.waitUntil(lambda: first.status.message.text() == "Reloaded a.pdcap")
    when_asked(choosing(answer), *([naming(pdcap.with_name("b.pdcap"))] if answer == "Save as…" else []))
    first.commands["save"].trigger()
    assert (notes(Debugger.open(pdcap)), notes(first.session.debugger)) == (kept, ["ours"])
    assert first.session.debugger.dirty == (answer == "Cancel")


def test_quitting_over_a_changed_script_asks_and_can_stay(window, cpp):
    load(window, cpp)
    type_in_script(window, "// ours")
    cpp.write_text(SCRIPT + "// theirs")
    when_asked(choosing("Save"), choosing("Cancel"))
    press(window, "Ctrl+Q")
    assert (window.isVisible(), cpp.read_text()) == (True, SCRIPT + "// theirs")


def test_text_typed_during_a_reload_stays(window, cpp, slowly, qtbot):
    load(window, cpp)
    editor = window.panel(SourcePanel).editor
    slowly()
    cpp.write_text(SCRIPT + "// theirs")
    while not window.session.is_busy:
        QApplication.processEvents()
    editor.insertPlainText("// ours\n")
    qtbot.waitUntil(lambda: "changed on disk" in window.notice.text.text())
    assert editor.text == window.session.debugger.text == "// ours\n" + SCRIPT


def test_quitting_waits_for_a_what_if_and_for_the_save(window, pdcap, slowly):
    debugger = load(window, pdcap)
    slowly()
    window.session.change(lambda: debugger.what_if.samples(1, 3))
    when_asked(choosing("Save"))
    assert not window.close()
    settle(window)
    assert (window.isVisible(), len(Debugger.open(pdcap).what_if)) == (False, 1)


def test_a_killed_process_leaves_work_that_the_next_one_recovers(window, cpp):
    assert subprocess.run([sys.executable, "-c", KILLED, cpp], timeout=120).returncode == 9
    folder = recovery.recovery_folder()
    (copy,) = copies(folder)
    assert [path.stat().st_mode & 0o777 for path in (copy, copy.parent, folder)] == [0o600, 0o700, 0o700]
    keeper = Recovery(window, folder)
    for answer in ("Not now", "Recover"):
        when_asked(choosing(answer))
        keeper.offer()
    debugger = window.session.debugger
    assert (debugger.text, notes(debugger)) == (SCRIPT + "pCtx->Drw(", ["unsaved"])
    assert (window.windowTitle(), copies(folder)) == ("a.cpp* — preddbg", [copy])
    when_asked(choosing("Save"), naming(cpp.with_suffix(".pdcap")))
    press(window, "Ctrl+Q")
    assert (cpp.read_text(), list(folder.iterdir())) == (SCRIPT + "pCtx->Drw(", [])


def test_a_figure_in_the_editor_is_recovered_and_a_changed_file_still_asks(
    make_window, pdcap, tmp_path, qtbot
):
    first = make_window()
    Recovery(first, tmp_path / "state")
    load(first, pdcap)
    first.set_theme(Mode.LIGHT)
    press(first, "F12")
    editor = QApplication.activeModalWidget()
    editor.commands["dark"].trigger()
    qtbot.waitUntil(lambda: bool(copies(tmp_path / "state")))
    shutil.copytree(copies(tmp_path / "state")[0].parent, tmp_path / "left" / "dead")
    when_asked(choosing("Discard"))
    editor.close()
    qtbot.waitUntil(lambda: not copies(tmp_path / "state"))
    theirs = Debugger.open(pdcap)
    theirs.notes.write("theirs")
    theirs.save()
    second = make_window()
    when_asked(choosing("Recover"))
    Recovery(second, tmp_path / "left").offer()
    assert [figure.theme for figure in second.session.debugger.saved.figures] == [Theme.DARK]
    when_asked(choosing("Cancel"))
    press(second, "Ctrl+S")
    assert notes(Debugger.open(pdcap)) == ["theirs"]


@pytest.mark.parametrize(("key", "answer"), [("Ctrl+S", None), ("Ctrl+Q", "Discard"), ("Ctrl+N", "Discard")])
def test_a_live_windows_copy_is_not_offered_and_goes_with_its_work(
    make_window, pdcap, tmp_path, qtbot, key, answer
):
    folder = tmp_path / "state"
    other, window = make_window(), make_window()
    Recovery(window, folder)
    load(window, pdcap)
    write_note(window, "unsaved")
    qtbot.waitUntil(lambda: bool(copies(folder)))
    Recovery(other, folder).offer()
    assert copies(folder) and not other.session.is_open
    if answer:
        when_asked(choosing(answer))
    press(window, key)
    qtbot.waitUntil(lambda: not list(folder.iterdir()))


def test_a_damaged_copy_can_be_discarded_and_an_unwritable_folder_is_told(window, pdcap, tmp_path, qtbot):
    folder = tmp_path / "state"
    (folder / "dead").mkdir(parents=True)
    (folder / "dead" / "unsaved.pdcap").write_bytes(b"PK cut short")
    when_asked(choosing("Discard"))
    Recovery(window, folder).offer()
    folder.rmdir()
    folder.write_text("not a folder")
    load(window, pdcap)
    write_note(window, "unsaved")
    qtbot.waitUntil(lambda: "no recovery copy" in window.status.message.text())


@pytest.mark.parametrize("kind", [DrawsPanel, RegistersPanel])
@pytest.mark.parametrize("way", ["float", "keyboard"])
def test_a_hidden_panel_keeps_no_rows_of_the_last_capture(window, kind, way):
    load(window, sample("occlusion-query")).go_to_step(150)
    dock = window.workspace.dock_of(kind)
    dock.take_focus()
    window.workspace.tabifiedDockWidgets(dock)[0].take_focus()
    settle(window)
    table = dock.panel.findChild(CellTable)
    assert len(cells(table)) > 1
    load(window, "c0012d01 00000003 00000002")
    assert cells(table) == []
    dock.setFloating(True) if way == "float" else table.setFocus()
    settle(window)
    assert len(cells(table)) == (1 if kind is DrawsPanel else 0)


@pytest.mark.parametrize("is_saved", [False, True])
def test_dropping_a_missing_ib_adds_it_and_anything_else_is_opened(window, tmp_path, cpp, is_saved):
    ring, ib = tmp_path / "amdgpu_ring_gfx", tmp_path / "ib-200000.bin"
    ring.write_bytes(dumps.binary([0, 4, 4, *(dumps.call(0x200000, 3) + [dumps.PAD] * 252)]))
    ib.write_bytes(struct.pack("<3I", *s.draw()))
    if is_saved:
        Debugger.open(ring).save(tmp_path / "ring.pdcap")
    path = tmp_path / "ring.pdcap" if is_saved else ring
    load(window, path)
    drop(window, cpp)
    assert window.session.debugger.is_script
    debugger = load(window, path)
    write_note(window, "the call")
    drop(window, ib)
    assert (window.session.debugger, len(debugger.draws()), notes(debugger)) == (debugger, 1, ["the call"])
    assert window.files.recent()[0] == ((path,) if is_saved else (ring, ib))


def test_a_frame_of_several_files_reaches_open_recent(make_window, tmp_path):
    paths = tuple(tmp_path / name for name in ("one.txt", "two.txt"))
    for path in paths:
        path.write_text("c0012d01 00000003 00000002")
    make_window().files.open(*paths)
    window = make_window()
    assert window.start_page.cards["one.txt"].accessibleName() == "one.txt and 1 more"
    window.recent_menu.popup(QPoint())
    press(window, "Down", "Return")
    assert (window.session.debugger.paths, len(window.session.trace.work)) == (paths, 2)


def test_a_dump_can_be_detached(window):
    debugger = load(window, s.capture([s.IF_P, s.draw_if()]))
    assert not window.commands["detach"].isEnabled()
    debugger.attach_regions([s.words(s.P, 0), s.words(s.Q, 1)])
    window.commands["detach"].trigger()
    QApplication.processEvents()
    press(window, "Up", "Return")
    assert (s.outcomes(debugger.trace), debugger.capture.attached) == (["unknown"], (s.words(s.Q, 1),))
