"""Says that the text does not run: under the editor, and across the window."""

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import (
    QFrame,
    QHBoxLayout,
    QMainWindow,
    QPushButton,
    QToolButton,
    QWidget,
)

from preddbg.errors import PreddbgError
from preddbg.plain_text import printable
from preddbg.ui.linked_text import plain_label
from preddbg.ui.panels.panel import Panel
from preddbg.ui.theme import SEVERITY_SHAPES, colours

_VEIL_OPACITY = 0.5


class ProblemBar(QFrame):
    place_requested = Signal()

    def __init__(self, window: QMainWindow) -> None:
        super().__init__()
        self._window = window
        self._is_stale = False
        self.veils: list[Veil] = []
        self.message = plain_label()
        self.message.setWordWrap(True)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.go = QPushButton("Go there")
        self.badge = QToolButton(window)
        self.badge.setText("Stale: the script does not run")
        self.badge.setToolTip("The script has an error. Click to go to it.")
        for button in (self.go, self.badge):
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            button.clicked.connect(self.place_requested)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(10, 5, 6, 5)
        layout.addWidget(self.message, 1)
        layout.addWidget(self.go)
        self.hide()
        self.badge.hide()

    def show_problem(self, problem: PreddbgError | None) -> None:
        if problem:
            place = f"Line {problem.line}: " if problem.line else ""
            self.message.setText(f"{SEVERITY_SHAPES['error']} {place}{printable(problem.cause)}")
            self.go.setVisible(bool(problem.line))
        self.setVisible(problem is not None)
        if self._is_stale != (problem is not None):
            self._is_stale = problem is not None
            self._mark_window()

    def restyle(self) -> None:
        c = colours()
        self.setStyleSheet(f"ProblemBar {{ background: {c.tint(c.error).name()}; }}")
        self.badge.setStyleSheet(
            f"QToolButton {{ background: {c.warning.name()}; color: {c.panel.name()}; font-weight: bold; "
            "padding: 0 6px; }"
        )

    def _mark_window(self) -> None:
        status = self._window.statusBar()
        if self._is_stale:
            self.restyle()
            status.insertPermanentWidget(1, self.badge)
            self.badge.show()
        else:
            status.removeWidget(self.badge)
        if not self.veils:
            panels: list[Panel] = list(self._window.findChildren(Panel))
            self.veils = [Veil(panel) for panel in panels if not panel.isAncestorOf(self)]
        for veil in self.veils:
            veil.setVisible(self._is_stale)
            veil.raise_()


class Veil(QWidget):
    """Fades a panel, which can still be used."""

    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.resize(panel.size())
        panel.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QResizeEvent):
            self.resize(event.size())
        return False

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setOpacity(_VEIL_OPACITY)
            painter.fillRect(self.rect(), colours().panel)
