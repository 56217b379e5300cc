"""A row of buttons, of which one is chosen."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QButtonGroup, QFrame, QHBoxLayout, QSizePolicy, QToolButton

from preddbg.ui.theme import mono_font


class Segments(QFrame):
    """Shows a few short choices side by side, so that any is one click away."""

    chosen = Signal(int)  # by the user

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("segments")
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.buttons: list[QToolButton] = []
        self._group = QButtonGroup(self)
        self._group.idClicked.connect(self.chosen)
        self._row = QHBoxLayout(self)
        self._row.setContentsMargins(0, 0, 0, 0)
        self._row.setSpacing(0)

    def show_choices(self, labels: Sequence[str], current: int) -> None:
        """With -1 as `current`, none is chosen."""
        while len(self.buttons) < len(labels):
            button = QToolButton()
            button.setCheckable(True)
            button.setFont(mono_font(0.92))
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            self._group.addButton(button, len(self.buttons))
            self._row.addWidget(button)
            self.buttons.append(button)
        self._group.setExclusive(False)
        for index, button in enumerate(self.buttons):
            button.setVisible(index < len(labels))
            button.setChecked(index == current)
        self._group.setExclusive(True)
        for button, label in zip(self.buttons, labels, strict=False):
            button.setText(label.replace("&", "&&"))
