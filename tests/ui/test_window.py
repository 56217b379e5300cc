import re
import subprocess
import sys
from collections import Counter
from dataclasses import fields
from pathlib import Path

import pytest
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QApplication, QLabel

from preddbg.analysis.naming.text import Link, Target
from preddbg.formats.samples import samples
from preddbg.ui import theme
from preddbg.ui.app import CrashReporter
from preddbg.ui.dialogs import CrashDialog, KeySheet
from preddbg.ui.linked_text import LinkedText
from preddbg.ui.panels.fields import FieldsPanel
from tests import streams as s
from tests.ui.driving import click, load, press, sample

DOCS = Path(__file__).parents[2] / "docs" / "window.md"


def keys_of(window):
    return [QKeySequence(row.key).toString() for row in window.rows if row.key]


def test_no_two_actions_share_a_key_or_an_id(window):
    counts = Counter([*keys_of(window), *(row.id for row in window.rows)])
    assert [name for name, count in counts.items() if count > 1] == []


def test_the_manual_lists_the_keys_of_the_table_of_actions(window):
    table = DOCS.read_text(encoding="utf-8").partition("\n## Keys\n")[2].partition("\n## ")[0]
    listed = [QKeySequence(key).toString() for key in re.findall(r"`([^`]+)`", table)]
    assert sorted(listed) == sorted(keys_of(window))


def test_the_key_sheet_comes_from_the_table(window):
    press(window, "F1")
    listed = {label.text() for label in window.findChild(KeySheet).findChildren(QLabel)}
    assert listed >= {row.title for row in window.rows if row.key}


def test_every_sample_fits_a_small_screen(window):
    for each in samples():
        load(window, each.path)
        press(window, "Ctrl+Right", "F5")
        assert (window.width(), window.height()) == (1366, 768), each.title
        assert window.minimumSizeHint().height() <= 700, each.title
    assert window.chip_box.isVisible()


def test_a_hidden_panel_catches_up_when_it_is_shown(window):
    window.resize(1600, 960)
    load(window, s.capture([s.CLEAR, s.draw()]))
    panel = window.panel(FieldsPanel)
    window.workspace.dock_of(FieldsPanel).close()
    press(window, "F11")
    assert panel.name.text() == "SET_PREDICATION"
    press(window, "Alt+9")
    assert panel.name.text() == "DRAW_INDEX_AUTO"


def test_theme_and_layout_are_remembered_and_the_layout_can_be_reset(make_window):
    first = make_window()
    load(first, sample("occlusion-query"))
    first.commands["theme_light"].trigger()
    first.workspace.dock_of(FieldsPanel).close()
    first.close()
    second = make_window()
    load(second, sample("occlusion-query"))
    assert theme.colours() is theme.LIGHT
    assert not second.panel(FieldsPanel).isVisible()
    second.commands["reset_layout"].trigger()
    assert second.panel(FieldsPanel).isVisible()


def test_the_chip_is_switched_in_place(window):
    debugger = load(window, "pCtx->Draw(3, 0);\npCtx->Draw(6, 0);\n")
    press(window, "Ctrl+Right")
    menu = window.chip_box.choices
    menu.popup(window.pos())
    assert [each.text() for each in menu.actions()] == ["Xbox One · 4 DBs", "Xbox One X · 8 DBs"]
    click(menu, menu.actionGeometry(menu.actions()[1]).center())
    press(window, "Escape")
    assert (debugger.trace.chip.db_count, debugger.work_index) == (8, 0)
    assert window.chip_box.text() == "✎ Xbox One X · 8 DBs"


def test_an_unexpected_error_is_shown_once_with_details_to_copy(window, qtbot, capsys):
    report = CrashReporter(window)
    for _ in range(3):
        try:
            raise ValueError("out of the blue")
        except ValueError:
            report(*sys.exc_info())
    qtbot.waitUntil(lambda: bool(window.findChildren(CrashDialog)))
    (dialog,) = window.findChildren(CrashDialog)
    click(dialog.copy)
    assert "ValueError: out of the blue" in QApplication.clipboard().text()


def test_a_users_words_stay_text_in_a_link(window):
    label = LinkedText(window.session, "<img src=x> ", Link('"><b>\x1b', Target.STEP, 1))
    assert re.findall(r"<(\w+)", label.text()) == ["a"]
    assert "\x1b" not in label.text()


def luminance(colour):
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in colour.getRgbF()[:3]]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("palette", [theme.LIGHT, theme.DARK], ids=["light", "dark"])
def test_every_text_colour_has_the_contrast_that_wcag_asks(palette):
    names = [field.name for field in fields(palette)]
    for name in names[names.index("text") :]:
        darker, lighter = sorted(map(luminance, (getattr(palette, name), palette.panel)))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, name


RUN = """
import sys
from pathlib import Path
from PySide6.QtCore import QTimer
from preddbg.debugger.debugger import Debugger
from preddbg.ui.app import application, run_window

def finish():
    (window,) = [each for each in app.topLevelWidgets() if each.isVisible()]
    if not window.session.is_open or window.session.is_busy:
        QTimer.singleShot(10, finish)
        return
    print(ascii(window.windowTitle()), app.windowIcon().pixmap(16).isNull())
    window.close()

def opener(progress):
    debugger = Debugger.open(sys.argv[1], progress=progress)
    QTimer.singleShot(0, finish)
    return debugger

app = application()
sys.exit(run_window([Path(sys.argv[1])], opener))
"""


def test_the_application_opens_its_argument_and_ends_cleanly():
    command = [sys.executable, "-c", RUN, str(sample("occlusion-query"))]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (0, "'occlusion-query.pdcap \\u2014 preddbg' False\n")


def test_reset_brings_floating_panels_back(window):
    load(window, sample("occlusion-query"))
    for dock in window.workspace.docks:
        dock.setFloating(True)
    window.commands["reset_layout"].trigger()
    assert [dock.entry.title for dock in window.workspace.docks if dock.isFloating()] == []
