"""A real window for each test. `tests.ui.driving` has the ways to work it."""

import pytest
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication, QDialog

from preddbg.ui.app import application
from preddbg.ui.window import Window


@pytest.fixture
def make_window(qtbot):
    """Make a shown and active window at 1366x768, on the start page. It closes with no questions."""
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
    for window in windows:
        window.session.may_close = lambda: True
        for dialog in window.findChildren(QDialog):
            dialog.hide()
        window.close()
        window.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture
def window(make_window):
    return make_window()
