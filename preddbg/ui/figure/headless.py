"""Start Qt for painting alone, whether or not there is a display."""

import os
import sys

from PySide6.QtCore import QLoggingCategory
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QApplication

from preddbg.errors import PreddbgError


def start_qt() -> None:
    """Windows and macOS keep their own platform: it needs no display, and the offscreen one has no fonts."""
    if QApplication.instance() is None:
        if sys.platform in ("win32", "darwin"):
            os.environ.pop("QT_QPA_PLATFORM", None)
        else:
            os.environ["QT_QPA_PLATFORM"] = "offscreen"
            os.environ.pop("QT_QPA_PLATFORMTHEME", None)  # GTK's exits if it cannot open the display
        QLoggingCategory.setFilterRules("default.warning=false")  # about windows, and none is shown
        QApplication(["preddbg"])
    if not QFontDatabase.families():
        raise PreddbgError(
            "no font is installed, so a figure would have no text. Install one, such as DejaVu"
        )
