"""Says that the text does not run: under the editor, and across the window."""

from itertools import starmap

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import (
    QFrame,
    QHBoxLayout,
    QLabel,
    QMainWindow,
    QScrollArea,
    QToolButton,
    QWidget,
)

from preddbg.errors import PreddbgError
from preddbg.ui.linked_text import to_html
from preddbg.ui.panels.panel import Panel
from preddbg.ui.theme import SEVERITY_SHAPES, colours

_VEIL_OPACITY = 0.5
_MOST_LINES = 6  # the rest scroll
_SIDE_PIXELS = 24  # the margin and the scroll bar


def _error_html(index: int, error: PreddbgError) -> str:
    c = colours()
    link = f'<a href="{index}" style="color: {c.link.name()}; text-decoration: none">Line {error.line}</a>: '
    shape = f'<span style="color: {c.error.name()}">{SEVERITY_SHAPES["error"]}</span>'
    return f"{shape} {link if error.line else ''}{to_html(error.cause)}"


class ProblemBar(QFrame):
    """Lists every error of the script. A click on one's line goes there."""

    place_requested = Signal(int)  # an error's index

    def __init__(self, window: QMainWindow) -> None:
        super().__init__()
        self._window = window
        self._is_stale = False
        self.veils: list[Veil] = []
        self.message = QLabel()
        self.message.setTextFormat(Qt.TextFormat.RichText)
        self.message.setWordWrap(True)
        self.message.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextBrowserInteraction)
        self.message.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.message.linkActivated.connect(lambda index: self.place_requested.emit(int(index)))
        self._area = QScrollArea()
        self._area.setWidget(self.message)
        self._area.setWidgetResizable(True)
        self._area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.badge = QToolButton(window)
        self.badge.setText("Stale: the script does not run")
        self.badge.setToolTip("The script has an error. Click to go to it.")
        self.badge.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.badge.clicked.connect(lambda: self.place_requested.emit(0))
        layout = QHBoxLayout(self)
        layout.setContentsMargins(10, 5, 0, 5)
        layout.addWidget(self._area)
        self.hide()
        self.badge.hide()

    def show_problem(self, problem: PreddbgError | None) -> None:
        if problem:
            errors = (problem, *problem.more)
            heading = [f"<b>{len(errors)} errors</b>"] if problem.more else []
            self.message.setText("<br>".join([*heading, *starmap(_error_html, enumerate(errors))]))
            self._fit()
        self.setVisible(problem is not None)
        if self._is_stale != (problem is not None):
            self._is_stale = problem is not None
            self._mark_window()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def _fit(self) -> None:
        needed = self.message.heightForWidth(max(self.width() - _SIDE_PIXELS, 1))
        self._area.setFixedHeight(min(needed, _MOST_LINES * self.fontMetrics().lineSpacing()))

    def restyle(self) -> None:
        c = colours()
        self.setStyleSheet(f"ProblemBar, QScrollArea, QLabel {{ background: {c.tint(c.error).name()}; }}")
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
