"""The summary of a draw's state, above the list of registers."""

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from preddbg.analysis.summaries.draw_state import StateSummary
from preddbg.ui.linked_text import plain_tip
from preddbg.ui.theme import colours

_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_UNSEEN = "not shown"


class StateLines(QWidget):
    """A line for each part of the state. Under one that differs at another draw stands that draw's."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[tuple[str, str, bool]] = []  # heading, text, and whether it differs

    def show_state(self, here: StateSummary, other: StateSummary | None = None, other_name: str = "") -> None:
        lines = []
        for heading, text, other_text in zip(here._fields, here, other or here, strict=True):
            lines.append((heading.capitalize(), text or _UNSEEN, text != other_text))
            if text != other_text:
                lines.append((f"  {other_name}", other_text or _UNSEEN, False))
        if lines != self.lines:
            self.lines = lines
            self.setFixedHeight(len(lines) * self._line_height + 2)
            self.setToolTip(plain_tip(*(f"{heading}: {text}" for heading, text, _ in lines)))
            self.update()

    @property
    def _line_height(self) -> int:
        return self.fontMetrics().height() + 2

    def paintEvent(self, event: QPaintEvent) -> None:
        c, metrics = colours(), self.fontMetrics()
        indent = max((metrics.horizontalAdvance(heading) for heading, _, _ in self.lines), default=0) + 12
        with QPainter(self) as painter:
            for row, (heading, text, differs) in enumerate(self.lines):
                box = QRect(4, row * self._line_height, self.width() - 4, self._line_height)
                painter.setPen(c.muted)
                painter.drawText(box, _LEFT, heading)
                plain = c.muted if text == _UNSEEN or heading.startswith(" ") else c.text
                painter.setPen(c.changed if differs else plain)
                box.setLeft(box.left() + indent)
                painter.drawText(
                    box, _LEFT, metrics.elidedText(text, Qt.TextElideMode.ElideRight, box.width())
                )
