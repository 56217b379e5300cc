"""A long run reaches the panels one at a time, and never later than the user does."""

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from preddbg import Debugger
from preddbg.ui.panels.levels.panel import LevelsPanel
from tests.cases import load_case
from tests.ui.driving import load, sample, settle


def show_long_run(window):
    load(window, sample("occlusion_culling"))
    debugger = Debugger(load_case("polaris10-vk-large"))
    window.session.show(debugger)
    assert window.panel(LevelsPanel).view.timeline is None and not window.workspace.updatesEnabled()
    return debugger


def test_the_panels_are_filled_and_then_painted(window):
    debugger = show_long_run(window)
    settle(window)
    assert window.panel(LevelsPanel).view.timeline.analysis is debugger.analysis
    assert window.workspace.updatesEnabled()


def test_a_key_finds_every_panel_filled(window):
    debugger = show_long_run(window)
    QTest.keyClick(window.windowHandle(), Qt.Key.Key_W)
    assert window.panel(LevelsPanel).view.timeline.analysis is debugger.analysis
    assert window.workspace.updatesEnabled()
