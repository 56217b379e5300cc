"""Start the application."""

import signal
import sys
import traceback
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication, QMessageBox

from preddbg.ui.dialogs import CrashDialog
from preddbg.ui.recovery import Recovery, recovery_folder
from preddbg.ui.session import Opener
from preddbg.ui.window import Window


def application() -> QApplication:
    """Return the one QApplication, and make it if there is none."""
    app = QApplication.instance() or QApplication(["preddbg"])
    assert isinstance(app, QApplication)
    app.setWindowIcon(QIcon(str(files("preddbg.resources") / "icon.svg")))
    return app


def run_window(paths: Sequence[Path], open_debugger: Opener) -> int:
    """Show the window until it is closed. With no paths it shows the start page."""
    app = application()
    window = Window()
    sys.excepthook = CrashReporter(window)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    recovery = Recovery(window, recovery_folder())

    def start() -> None:
        if not recovery.offer() and paths:
            window.session.open(open_debugger, paths[0].name)

    if paths:
        window.start_page.hide()
    QTimer.singleShot(0, window, start)
    window.show()
    return app.exec()


def show_refusal(message: str) -> None:
    """Say why the window does not open, where there is no console to say it in."""
    application()
    box = QMessageBox(QMessageBox.Icon.Warning, "preddbg", message)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.exec()


class CrashReporter:
    """Shows an unexpected exception. One that is raised on every repaint is shown once."""

    def __init__(self, window: Window) -> None:
        self._window = window
        self._seen: set[str] = set()

    def __call__(self, kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        where = "".join(traceback.format_tb(trace)[-1:])
        if where in self._seen:
            self._window.session.said.emit(f"An unexpected error came again: {kind.__name__}: {error}", True)
            return
        self._seen.add(where)
        sys.__excepthook__(kind, error, trace)
        QTimer.singleShot(0, self._window, lambda: CrashDialog(self._window, error).show())
