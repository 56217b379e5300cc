"""Work the window as a user does."""

from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit, QListView

from preddbg.capture.model import Capture
from preddbg.debugger.debugger import Debugger
from preddbg.formats.samples import samples


def sample(stem):
    return next(each.path for each in samples() if each.path.stem == stem)


def load(window, source):
    """Show a Capture, a file or the text of a script or dump, and wait for its findings."""
    if isinstance(source, Capture):
        debugger = Debugger(source)
    else:
        debugger = Debugger.open(source) if isinstance(source, Path) else Debugger.from_text(source)
    window.session.show(debugger)
    settle(window)
    return debugger


def settle(window):
    """Let runs and the search for findings end."""
    session = window.session
    QApplication.processEvents()
    while (
        session.is_busy
        or (session.is_open and not session.findings_ready)
        or window.workspace.filling.is_busy
    ):
        QApplication.processEvents()


def press(window, *keys):
    """Press keys such as "Ctrl+F11" in whatever has the keyboard."""
    for key in keys:
        if not QApplication.activeWindow():
            window.activateWindow()
            QApplication.processEvents()
        combination = QKeySequence(key)[0]
        target = QApplication.activePopupWidget() or QApplication.focusWidget() or window
        QTest.keyClick(target, combination.key(), combination.keyboardModifiers())
        settle(window)


def type_text(window, text):
    QTest.keyClicks(QApplication.focusWidget(), text)
    settle(window)


def click(widget, position=None):
    QTest.mouseClick(widget, Qt.MouseButton.LeftButton, pos=position or widget.rect().center())
    QApplication.processEvents()


def click_cell(table, row, column):
    index = table.model().index(row, column)
    table.scrollTo(index)
    click(table.viewport(), table.visualRect(index).center())


def cells(table):
    """The text of each cell, row by row."""
    model = table.model()
    columns = range(model.columnCount())
    return [[model.index(row, column).data() for column in columns] for row in range(model.rowCount())]


def naming(path):
    def answer(dialog):
        entry = dialog.findChild(QLineEdit, "fileNameEdit")
        dialog.findChild(QListView, "listView").clearSelection()  # it would win over the name
        entry.setText(str(path))
        QTest.keyClick(entry, Qt.Key.Key_Return)

    return answer


def choosing(text):
    """An answer that clicks the button of a message box that has this text."""
    return lambda box: click(next(each for each in box.buttons() if each.text().replace("&", "") == text))


def when_asked(*answers):
    """Call each answer with the next modal dialog that opens. It must close the dialog."""

    def look():
        dialog = QApplication.activeModalWidget()
        if dialog is None:
            QTimer.singleShot(5, look)
            return
        if answers[1:]:
            when_asked(*answers[1:])
        try:
            answers[0](dialog)
        except Exception:
            dialog.reject()
            raise

    QTimer.singleShot(0, look)
