from PySide6.QtWidgets import QApplication, QFileDialog

from preddbg import Debugger, Verdict
from preddbg.ui.panels.findings import FindingsPanel
from preddbg.ui.reproducer import ReproducerDialog
from tests import streams as s
from tests.ui.driving import click, load, press

STREAM = [s.draw(), s.IF_P, s.PS_FLUSH, s.draw_if(), s.CLEAR, s.dump(s.Q + 4)]


def test_the_draw_at_the_cursor_is_shrunk_copied_and_saved(window, tmp_path, monkeypatch):
    load(window, s.capture(STREAM, s.words(s.P, 0))).go_to_draw(2)
    press(window, "Ctrl+Shift+R")
    dialog = window.findChild(ReproducerDialog)
    assert dialog.summary.text().startswith("2 packets of 6")
    click(dialog.copy_button)
    monkeypatch.setattr(
        QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "small"), "Capture (*.pdcap)")
    )
    click(dialog.save_button)
    for small in (
        Debugger.from_text(QApplication.clipboard().text()),
        Debugger.open(tmp_path / "small.pdcap"),
    ):
        assert [each.verdict for each in small.draws()] == [Verdict.SKIPPED]
    click(dialog.save_button)
    assert "exists" in dialog.outcome.text()
    dialog.reject()


def test_a_finding_is_shrunk_from_its_panel(window):
    load(window, s.capture(STREAM, s.words(s.P, 0)))
    press(window, "Alt+4")
    assert window.panel(FindingsPanel).current_findings[0].id == "QUERY-ALIGN"
    press(window, "R")
    dialog = window.findChild(ReproducerDialog)
    assert [each.id for each in Debugger.from_text(dialog.view.toPlainText()).findings()] == ["QUERY-ALIGN"]
    dialog.reject()


def test_away_from_a_draw_it_says_so(window):
    load(window, s.capture(STREAM)).go_to_step(2)
    said = []
    window.session.said.connect(lambda text, _: said.append(text))
    press(window, "Ctrl+Shift+R")
    assert said == ["Go to a draw or a dispatch first."]
