"""Run `preddbg SAMPLE`, and end the process as soon as the window has painted the sample."""

import os
import sys

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from preddbg.cli import main
from preddbg.formats.samples import samples
from preddbg.ui.app import application
from preddbg.ui.window import Window


def leave_when_shown() -> None:
    for widget in QApplication.topLevelWidgets():
        if isinstance(widget, Window) and widget.session.is_open:
            widget.repaint()
            os._exit(0)


timer = QTimer(application())
timer.timeout.connect(leave_when_shown)
timer.start(5)
sys.argv = ["preddbg", str(samples()[0].path)]
main()
