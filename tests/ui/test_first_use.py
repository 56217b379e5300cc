"""The tour and the tutorial as they are written, and what a newcomer meets on the way."""

import pytest
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication

from preddbg.ui.dialogs import AttachDialog
from preddbg.ui.panels.db_memory.panel import DbMemoryPanel
from preddbg.ui.panels.predication.panel import PredicationPanel
from preddbg.ui.panels.registers import RegistersPanel
from preddbg.ui.panels.what_if import WhatIfPanel
from tests import streams as s
from tests.ui.driving import cells, click, load, press, sample, type_text


def at_first_skip(window, stem):
    load(window, sample(stem))
    press(window, "Shift+F9", "F5")
    return window.panel(PredicationPanel)


def marked(panel):
    marks = [*panel.banner.extraSelections(), *panel.chain.extraSelections()]
    return [mark.cursor.selectedText() for mark in marks]


def is_in_front(panel):
    return not panel.visibleRegion().isEmpty()


def test_the_tutorial_by_keyboard_alone(window):
    panel = at_first_skip(window, "predicated-fill")
    press(window, "Alt+7", "Down", "Down")
    assert marked(panel) == ["DMA_DATA at step 824"]
    press(window, "Return")
    assert window.session.cursor == 824
    press(window, "Tab")
    assert marked(panel) == []
    type_text(window, "1")
    press(window, "Return")
    assert [row[0] for row in cells(window.panel(WhatIfPanel).flips)] == ["Draw 5", "Draw 6"]
    press(window, "Alt+Left")
    assert panel.banner.toPlainText().startswith("● Draw 5 is drawn")


def test_a_fix_that_is_proved_leaves_the_marked_link_where_it_is(window, qtbot):
    panel = at_first_skip(window, "predicated-fill")
    qtbot.waitUntil(lambda: "Try the fix" in panel.banner.toPlainText())
    press(window, "Alt+7", "Up")
    before = marked(panel)
    window.session.offers.changed.emit()
    assert marked(panel) == before != []


def test_a_link_below_the_fold_is_scrolled_into_view(window):
    panel = at_first_skip(window, "predicated-fill")
    assert panel.chain.verticalScrollBar().maximum() > 0
    press(window, "Alt+7", "Up")
    (mark,) = panel.chain.extraSelections()
    assert panel.chain.verticalScrollBar().value() > 0
    assert panel.chain.viewport().rect().contains(panel.chain.cursorRect(mark.cursor).center())


def test_with_no_value_to_type_the_panels_key_marks_a_link(window):
    load(window, sample("occlusion-query"))
    press(window, "F11", "Alt+7")
    assert marked(window.panel(PredicationPanel)) == ["SET_PREDICATION at step 151"]
    press(window, "Return")
    assert window.session.cursor == 151


def test_going_to_the_links_of_a_race_makes_no_what_if(window):
    debugger = load(window, sample("no-wait-race"))
    debugger.go_to_draw(15)
    press(window, "Alt+7", "Down")
    assert marked(window.panel(PredicationPanel))
    assert not len(debugger.what_if)


def test_the_tours_chain_needs_no_scrolling_on_a_small_screen(window):
    panel = at_first_skip(window, "occlusion-query")
    assert panel.chain.verticalScrollBar().maximum() == 0
    assert window.panel(DbMemoryPanel).area.verticalScrollBar().maximum() == 0


def test_typing_replaces_the_value_after_a_click_or_a_key(window):
    edit = at_first_skip(window, "occlusion-query").deciders.fields[0].edit
    click(edit)
    type_text(window, "0")
    assert edit.text() == "0"
    press(window, "Esc", "Alt+1", "Alt+7")
    type_text(window, "5")
    assert edit.text() == "5"


def test_only_the_first_what_if_brings_its_panel_forward(window):
    edit = at_first_skip(window, "occlusion-query").deciders.fields[0].edit
    for text, comes in (("0", True), ("5", False)):
        press(window, "Alt+B", "Alt+7")
        type_text(window, text)
        press(window, "Return")
        assert is_in_front(window.panel(WhatIfPanel)) is comes
        assert edit.hasFocus()


def test_a_word_that_is_overwritten_later_wants_a_dump_from_before_the_run(window):
    load(window, s.capture([s.IF_P, s.draw_if(), s.CLEAR, s.write(s.P, 1)]))
    press(window, "Ctrl+Right")
    click(window.panel(PredicationPanel).deciders.fields[-1].attach)
    dialog = window.findChild(AttachDialog)
    assert (dialog.address.text(), dialog.before.isChecked()) == (f"{s.P:#x}", True)


@pytest.mark.parametrize(
    ("data", "outcome"),
    [(bytes(8), "skipped"), (f"{s.Q:#x}:\t0x00000000\t0x00000000\n".encode(), "unknown")],
)
def test_the_attach_key_guesses_the_address_but_moves_no_dump_that_lists_its_own(
    window, tmp_path, data, outcome
):
    debugger = load(window, s.capture([s.IF_P, s.draw_if()]))
    (tmp_path / "dump").write_bytes(data)
    press(window, "Ctrl+Right", "Ctrl+M")
    type_text(window, str(tmp_path / "dump"))
    press(window, "Return")
    assert debugger.capture.attached
    assert s.outcomes(debugger.trace) == [outcome]


def test_a_long_refusal_squashes_no_field(window):
    load(window, s.capture([s.draw()]))
    press(window, "Ctrl+M")
    dialog = window.findChild(AttachDialog)
    height = dialog.file.height()
    type_text(window, "no such file " * 12)
    press(window, "Return")
    assert dialog.problem.height() >= dialog.problem.heightForWidth(dialog.problem.width())
    assert dialog.file.height() == height


def test_a_scripts_word_is_shown_under_the_buffers_name(window):
    at_first_skip(window, "compute_culling")
    panel = window.panel(DbMemoryPanel)
    assert str(panel.view.title).startswith("Word at pVisible+4")
    assert panel.view.conclusion == "The 32-bit value is 0"
    assert "lowering" not in " ".join(text for _, text in panel.area.picture.texts())


def test_down_goes_from_the_register_search_to_its_matches(window):
    at_first_skip(window, "occlusion-query")
    press(window, "Alt+R")
    type_text(window, "db_count_control")
    press(window, "Down", "Return")
    assert window.panel(RegistersPanel).table.hasFocus()
    assert window.session.cursor == 152


def test_the_chip_menu_opens_on_the_current_console(window):
    load(window, sample("query_overlap_one_x"))
    menu = window.chip_box.choices
    menu.popup(window.pos())
    press(window, "Up", "Return")
    assert str(window.panel(WhatIfPanel).rows[0].text.content) == "The chip is Xbox One · 4 DBs"


def test_attaching_says_how_the_file_was_read(window, tmp_path):
    load(window, s.capture([s.IF_P, s.draw_if()]))
    (tmp_path / "m.txt").write_text("00000007 00000000\n")
    said = []
    window.session.said.connect(lambda text, _: said.append(text))
    press(window, "Ctrl+Right", "Ctrl+M")
    type_text(window, str(tmp_path / "m.txt"))
    press(window, "Return")
    assert f"m.txt was read as plain hex: 2 dwords at {s.P:#x}, 00000007 00000000" in said[-1]


@pytest.mark.parametrize("is_asked", [False, True])
def test_the_log_around_a_paste_is_kept_only_when_asked(window, is_asked):
    if is_asked:
        next(each for each in window.findChildren(QAction) if "Keep the log" in each.text()).trigger()
    QApplication.clipboard().setText("login as ann\nc0012d00 00000003 00000002\n")
    press(window, "Ctrl+V")
    assert ("ann" in window.session.debugger.capture.source.text) is is_asked
