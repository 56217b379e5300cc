"""Editing packets and trying fixes in the window."""

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QApplication

from preddbg.analysis.timeline.lanes import Kind
from preddbg.analysis.timeline.timeline import Timeline
from preddbg.debugger.debugger import Debugger
from preddbg.trace.steps import Change
from preddbg.ui.packet_editing import InsertDialog
from preddbg.ui.panels.fields import FieldsPanel
from preddbg.ui.panels.findings import FindingsPanel
from preddbg.ui.panels.memory.panel import MemoryPanel
from preddbg.ui.panels.packets.model import step_line
from preddbg.ui.panels.packets.panel import PacketsPanel
from preddbg.ui.panels.predication.panel import PredicationPanel
from preddbg.ui.panels.source.panel import SourcePanel
from tests import streams as s
from tests.streams import CLEAR, IF_P, P, dispatch, draw, draw_if, words
from tests.ui.driving import click, load, press, sample, settle, type_text

ZERO = words(P, 0, 0)
SET, DRAW = 1, 2  # steps


@pytest.fixture
def debugger(window):
    debugger = load(window, s.capture([IF_P, draw_if(), CLEAR], ZERO))
    debugger.go_to_step(DRAW)
    return debugger


def fields(window):
    panel = window.panel(FieldsPanel)
    panel.reveal()
    model = panel.table.model()
    return [model.index(row).data() for row in range(model.rowCount())]


def pick_field(window, name):
    row = next(at for at, text in enumerate(fields(window)) if f"{name} =" in text)
    table = window.panel(FieldsPanel).table
    table.setFocus()
    table.setCurrentIndex(table.model().index(row))


def dialog(qtbot):
    qtbot.waitUntil(lambda: QApplication.activeWindow() is QApplication.activeModalWidget())
    return QApplication.activeModalWidget()


def prove(window):
    settle(window)
    while window.session.offers.is_proving:
        QApplication.processEvents()


def test_one_key_toggles_the_bit_and_the_edit_is_marked_undone_and_saved(window, debugger, tmp_path):
    window.panel(PacketsPanel).table.setFocus()
    press(window, "P")
    assert s.outcomes(debugger.trace) == ["drawn"]
    assert step_line(debugger.analysis, DRAW).summary.startswith("✎ edited")
    assert "captured = 1 (obeys)" in fields(window)
    assert "predicate is 0 (always runs), and was 1" in window.panel(PredicationPanel).chain.toPlainText()
    assert Kind.EDITS in [lane.kind for lane in Timeline(debugger.analysis).lanes()]
    debugger.save(tmp_path / "edited.pdcap")
    assert Debugger.open(tmp_path / "edited.pdcap").packet(DRAW).edit == "edited"
    press(window, "Ctrl+Z")
    assert s.outcomes(debugger.trace) == ["skipped"] and "captured = 1 (obeys)" not in fields(window)
    press(window, "Ctrl+Y")
    assert s.outcomes(debugger.trace) == ["drawn"]


def test_a_field_is_typed_over_and_a_bad_value_is_refused(window, debugger, qtbot):
    debugger.go_to_step(SET)
    pick_field(window, "action")
    press(window, "E")
    box = dialog(qtbot)
    type_text(window, "2")
    press(window, "Return")
    assert "cannot hold" in box.problem.text() and not len(debugger.what_if)
    press(window, "Backspace", "0", "Return")
    assert s.outcomes(debugger.trace) == ["drawn"]


def test_a_dword_is_typed_over(window, debugger, qtbot):
    pick_field(window, "predicate")
    press(window, "D")
    dialog(qtbot)
    type_text(window, f"{debugger.packet().dwords[0] & ~1:08x}")
    press(window, "Return")
    assert s.outcomes(debugger.trace) == ["drawn"]


def test_a_disabled_packet_keeps_its_name_and_can_be_restored(window, debugger):
    debugger.go_to_step(SET)
    press(window, "Ctrl+/")
    line = step_line(debugger.analysis, SET)
    assert (line.name, line.change) == ("SET_PREDICATION", Change.DISABLED)
    assert s.outcomes(debugger.trace) == ["drawn"] and any("hint" in text for text in fields(window))
    press(window, "Ctrl+U")
    assert s.outcomes(debugger.trace) == ["skipped"] and not len(debugger.what_if)


def test_the_dialog_decodes_as_you_type_and_inserts(window, debugger, qtbot):
    window.panel(FieldsPanel).reveal()
    place = str(window.panel(FieldsPanel).place.content)
    press(window, "Ctrl+Shift+I")
    box = dialog(qtbot)
    assert isinstance(box, InsertDialog)
    type_text(window, "c0022000 0")
    assert "is for 4 dwords" in box.problem.text()
    type_text(window, " 0 0")
    assert not box.problem.text() and box.decoded.toPlainText().startswith("SET_PREDICATION")
    press(window, "Ctrl+Return")
    assert s.outcomes(debugger.trace) == ["drawn"] and debugger.step == DRAW + 1
    fields(window)
    assert str(window.panel(FieldsPanel).place.content) == place  # no address has moved
    debugger.go_to_step(DRAW)
    assert "no address" in str(window.panel(FieldsPanel).place.content)


def test_memory_shows_an_edited_dword_and_typing_replaces_it(window, debugger):
    header, panel = debugger.packet().dwords[0], window.panel(MemoryPanel)
    press(window, "Ctrl+P")
    window.session.memory_requested.emit(debugger.trace.steps.location(DRAW))
    assert panel.table.currentIndex().data() == f"{header & ~1:08x}✎"
    panel.table.setFocus()
    type_text(window, "c")
    type_text(window, f"{header:08x}"[1:])
    press(window, "Return")
    assert s.outcomes(debugger.trace) == ["skipped"] and len(debugger.what_if) == 1


def click_fix(panel):
    item = panel.list.item(1)
    panel.list.scrollToItem(item)
    area = panel.list.visualItemRect(item)
    points = (QPoint(40, y) for y in range(area.top(), area.bottom(), 3))
    click(panel.list.viewport(), next(at for at in points if panel.list.link_at(at).startswith("FIX")))


def test_a_fix_is_offered_once_it_is_proved_and_reports_what_flipped(window, slowly):
    debugger = load(window, sample("predicated-fill"))
    panel, (finding,) = window.panel(FindingsPanel), debugger.findings()
    slowly()
    window.session.finding_requested.emit(finding)
    assert window.session.fix_link(finding) is None
    prove(window)
    click_fix(panel)
    settle(window)
    report = panel.report.text.toPlainText()
    assert "PRED-ON-WRITE is gone" in report and "Draw 5: skipped → drawn" in report
    assert not panel.report.text.verticalScrollBar().maximum()
    assert panel.report.isVisible() and [link.selectedText() for link in panel.report.text.links()][:2] == [
        "Draw 5",
        "Draw 6",
    ]
    press(window, "Ctrl+Z")
    assert not panel.report.isVisible() and debugger.findings() == (finding,)


def test_the_explanation_leads_to_the_fix(window):
    debugger = load(window, sample("predicated-fill"))
    debugger.go_to_draw(5)
    prove(window)
    assert "Try the fix for PRED-ON-WRITE" in window.panel(PredicationPanel).banner.toPlainText()
    press(window, "Ctrl+T")
    assert [debugger.draw(number).verdict.label for number in (5, 6)] == ["drawn", "skipped"]


def test_a_fix_that_fails_its_proof_is_not_offered(window):
    debugger = load(window, s.capture([s.predicate(s.BOOL64, 0, gfx7=True), draw_if()]))
    (finding,) = debugger.findings()
    window.session.finding_requested.emit(finding)
    prove(window)
    assert finding.cure and window.session.fix_link(finding) is None
    press(window, "Ctrl+Shift+T")
    assert not len(debugger.what_if)


def test_fix_all_is_one_change(window):
    stream = [dispatch({P: 0}), IF_P, s.predicated(s.CS_FLUSH), draw_if(), CLEAR, draw()]
    debugger = load(window, s.capture(stream, ZERO))
    before = debugger.findings()
    press(window, "Ctrl+Shift+T")
    assert len(before) == 2 and debugger.findings() == ()
    press(window, "Ctrl+Z")
    assert debugger.findings() == before


def test_a_scripts_fix_is_shown_as_a_diff_and_is_one_step_to_undo(window):
    debugger = load(window, sample("compute_culling_no_hazard_tracking"))
    panel, editor, before = window.panel(FindingsPanel), window.panel(SourcePanel).editor, debugger.text
    window.session.finding_requested.emit(debugger.findings()[0])
    prove(window)
    assert (
        "+pCtx->FlushGpuCaches(pVisible);" in panel.list.laid_out(panel.list.model().index(1)).toPlainText()
    )
    panel.list.setFocus()
    press(window, "T")
    assert editor.text == debugger.text != before and not debugger.findings() and not len(debugger.what_if)
    window.panel(SourcePanel).reveal()
    editor.setFocus()
    press(window, "Ctrl+Z")
    assert editor.text == before
