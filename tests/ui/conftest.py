"""A real window for each test. `tests.ui.driving` has the ways to work it."""

import pytest
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication, QDialog
from shiboken6 import isValid

from preddbg.ui import tasks
from preddbg.ui.app import application
from preddbg.ui.window import Window


@pytest.fixture
def make_window(qtbot, monkeypatch):
    """Make a shown and active window at 1366x768, on the start page. It goes with no questions.

    Its jobs end before they return, however slow the machine is. The `slowly` fixture has them pause.
    """
    monkeypatch.setattr(tasks, "PATIENCE_SECONDS", 600)
    windows = []

    def make():
        application()
        window = Window()
        windows.append(window)
        window.resize(1366, 768)
        window.show()
        window.activateWindow()
        qtbot.waitUntil(window.isActiveWindow)
        return window

    yield make
    for window in filter(isValid, windows):
        window.session.cancel()
        for dialog in window.findChildren(QDialog):
            dialog.hide()
        window.hide()
        window.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture
def slowly(make_window, monkeypatch):
    """Call it to have jobs pause at each report of progress from then on, as those of a large capture do."""

    def start():
        monkeypatch.setattr(tasks, "PATIENCE_SECONDS", -1)
        monkeypatch.setattr(tasks, "SLICE_SECONDS", -1)

    return start


@pytest.fixture
def window(make_window):
    return make_window()
