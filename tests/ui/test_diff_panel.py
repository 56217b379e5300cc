import pytest
from PySide6.QtWidgets import QApplication, QFileDialog, QMessageBox

from preddbg.ui.panels.diff import DiffPanel
from tests.ui.driving import cells, click, click_cell, load, press, when_asked

SCRIPT = "// @buffer p = {}\nc->Draw(3, 0);\nc->SetPredicationBuffer(p, 0, 0);\nc->Draw(6, 0);\n"


@pytest.fixture
def compare(window, tmp_path, monkeypatch):
    def run(text):
        (tmp_path / "mine.cpp").write_text(SCRIPT.format(0))
        (tmp_path / "other.cpp").write_text(text)
        load(window, tmp_path / "mine.cpp")
        monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(tmp_path / "other.cpp")], ""))
        press(window, "Ctrl+D")
        return window.panel(DiffPanel)

    return run


def test_changed_and_vanished_work_is_listed_with_both_reasons(window, compare):
    panel = compare(SCRIPT.format(1) + "c->Draw(9, 0);\n")
    assert cells(panel.table) == [["Draw 2", "● drawn", "✕ skipped"], ["Draw 3", "● drawn", "absent"]]
    click_cell(panel.table, 0, 0)
    assert window.session.debugger.work_index == 1
    press(window, "R")
    _, there, here = QApplication.clipboard().text().splitlines()
    assert "Drawn:" in there
    assert "Skipped:" in here


def test_swap_opens_the_other_at_the_same_work(window, compare):
    panel = compare(SCRIPT.format(1) + "c->Draw(9, 0);\n")
    press(window, "Down", "S")
    assert window.windowTitle().startswith("other.cpp")
    assert window.session.debugger.work_index == 2
    assert cells(panel.table)[panel.table.row] == ["Draw 3", "absent", "● drawn"]
    press(window, "S")
    assert window.windowTitle().startswith("mine.cpp")


def test_swap_asks_about_unsaved_work(window, compare):
    compare(SCRIPT.format(1))
    when_asked(lambda box: click(box.button(QMessageBox.StandardButton.Cancel)))
    press(window, "F9", "S")
    assert window.windowTitle().startswith("mine.cpp*")


def test_it_follows_a_what_if(window, compare):
    panel = compare(SCRIPT.format(1))
    window.session.debugger.what_if.word("p", 1)
    assert not cells(panel.table)
    assert "same verdicts" in panel.table.empty_text


def test_a_bad_file_changes_nothing(window, compare):
    panel = compare("")
    assert panel.other is None
    assert "other.cpp" in QApplication.activeModalWidget().text()


def test_another_capture_ends_the_comparison(window, compare):
    panel = compare(SCRIPT.format(1))
    load(window, SCRIPT.format(0))
    assert (panel.other, cells(panel.table)) == (None, [])


def test_a_changed_condition_is_listed_with_its_packets(window, tmp_path):
    for name, control in (("a.hex", "00030100"), ("b.hex", "00030000")):
        (tmp_path / name).write_text(f"c0012000 00300000 {control}\nc0012d01 00000003 00000002\n")
    load(window, tmp_path / "a.hex")
    panel = window.panel(DiffPanel)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(tmp_path / "b.hex")], ""))
        press(window, "Ctrl+D")
    assert cells(panel.table)[0][2].endswith("changed polarity")
    lines = panel.reasons.text.splitlines()
    assert lines[0] == "Polarity: there skipped if it is not zero, here skipped if it is zero."
    assert lines[-1].startswith("+ Here, step 1: SET_PREDICATION")
