"""The bar that finds text in a script or a dump."""

from collections.abc import Callable

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit

Seek = Callable[[str, int], bool]  # takes the words, and 1 for the next match, -1 the previous or 0 from here


class FindBar(QLineEdit):
    closed = Signal()

    def __init__(self, seek: Seek) -> None:
        super().__init__()
        self._seek = seek
        self.setPlaceholderText("Find in the text")
        self.setToolTip("Enter goes to the next match, Shift+Enter to the previous. Escape closes this.")
        self.textEdited.connect(lambda: self.go(0))
        self.hide()

    def open(self) -> None:
        self.show()
        self.setFocus()
        self.selectAll()

    def go(self, direction: int) -> None:
        self.setProperty("invalid", bool(self.text()) and not self._seek(self.text(), direction))
        self.style().polish(self)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.closed.emit()
            self.hide()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.go(-1 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1)
        else:
            super().keyPressEvent(event)
