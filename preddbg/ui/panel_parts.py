"""Pieces that the list panels are put together from."""

from collections.abc import Sequence
from itertools import zip_longest

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QLayout, QScrollArea, QVBoxLayout, QWidget

from preddbg.analysis.naming.text import Piece, Text, say
from preddbg.capture.saved import Breakpoint
from preddbg.ui.cell_table import Cell
from preddbg.ui.linked_text import LinkedText
from preddbg.ui.session import Session
from preddbg.ui.theme import colours


class Sentences(QScrollArea):
    """Linked sentences, one under another. It scrolls, so that long ones never move the layout."""

    def __init__(self, session: Session, lines: int) -> None:
        super().__init__()
        self._session = session
        self.labels: list[LinkedText] = []
        inner = QWidget()
        self._column = QVBoxLayout(inner)
        self._column.setContentsMargins(4, 2, 4, 2)
        self._column.setSpacing(2)
        self._column.addStretch()
        self.setWidget(inner)
        self.setWidgetResizable(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumHeight(lines * (self.fontMetrics().height() + 2) + 4)

    @property
    def text(self) -> str:
        return "\n".join(str(label.content) for label in self.labels if label.content)

    def show_lines(self, lines: Sequence[Piece]) -> None:
        while len(self.labels) < len(lines):
            self.labels.append(LinkedText(self._session))
            self.labels[-1].setMinimumWidth(1)
            self._column.insertWidget(len(self.labels) - 1, self.labels[-1])
        for label, line in zip_longest(self.labels, lines):
            text = say(line) if line else Text()
            if text != label.content:
                label.set_text(text)
            label.setVisible(bool(text))


def side_by_side(*parts: QWidget | tuple[QWidget, int] | None) -> QHBoxLayout:
    """A widget can come with its stretch, and None is a gap that stretches."""
    layout = QHBoxLayout()
    layout.setSpacing(4)
    for part in parts:
        if part is None:
            layout.addStretch(1)
        else:
            layout.addWidget(*part) if isinstance(part, tuple) else layout.addWidget(part)
    return layout


def stack(panel: QWidget, *parts: QWidget | QLayout, grows: QWidget | QLayout) -> None:
    layout = QVBoxLayout(panel)
    layout.setContentsMargins(6, 4, 4, 3)
    layout.setSpacing(3)
    for part in parts:
        if isinstance(part, QLayout):
            layout.addLayout(part, part is grows)
        else:
            layout.addWidget(part, part is grows)


def breakpoint_cell(point: Breakpoint | None, tip: str) -> Cell:
    shape = "" if point is None else "●" if point.enabled else "○"
    return Cell(shape, colours().breakpoint, tip=lambda: tip)


def toggle_watch(session: Session, point: Breakpoint) -> None:
    """Add a watchpoint, or remove those on the same thing, and say which."""
    points = session.debugger.breakpoints
    subject = point.trigger, point.text, point.address
    present = [each for each in points if (each.trigger, each.text, each.address) == subject]
    for each in present:
        points.remove(each)
    if not present:
        points.add(point)
    session.say(f"Watchpoint {'removed' if present else 'set'}: {points.title(point)}")
