"""A real ring drawn as a circle, with what is pending between its pointers."""

from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from preddbg.capture.model import Ring
from preddbg.ui.theme import colours, ui_font

_DIAMETER = 76


class RingDial(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._ring: Ring | None = None
        self._index: int | None = None
        self.setFixedWidth(_DIAMETER + 24 + self.fontMetrics().horizontalAdvance("write 0x00000"))
        self.setToolTip("The ring, clockwise from its wrap at the top. The bright arc is pending.")

    def show_ring(self, ring: Ring | None, cursor_index: int | None) -> None:
        self._ring, self._index = ring, cursor_index
        self.setVisible(ring is not None)
        self.update()

    def entries(self) -> list[tuple[str, int, QColor]]:
        """The name, dword index and colour of each pointer."""
        if (ring := self._ring) is None:
            return []
        c = colours()
        entries = (
            ("read", ring.read_pointer, c.changed),
            ("write", ring.write_pointer, c.link),
            ("cursor", self._index, c.text),
            ("wrap", ring.size_dwords, c.muted),
        )
        return [(name, index, colour) for name, index, colour in entries if index is not None]

    def paintEvent(self, event: QPaintEvent) -> None:
        if (ring := self._ring) is None:
            return
        circle = QRectF(10, (self.height() - _DIAMETER) / 2, _DIAMETER, _DIAMETER).adjusted(4, 4, -4, -4)
        degrees = 360 / ring.size_dwords
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(ui_font(0.92))
            painter.setPen(QPen(colours().border, 7))
            painter.drawEllipse(circle)
            if ring.read_pointer is not None and ring.write_pointer is not None:
                pending = (ring.write_pointer - ring.read_pointer) % ring.size_dwords
                painter.setPen(QPen(colours().ib1, 7, c=Qt.PenCapStyle.FlatCap))
                start = 90 - ring.read_pointer * degrees
                painter.drawArc(circle, round(16 * start), round(-16 * pending * degrees))
            entries, line = self.entries(), painter.fontMetrics().height() + 1
            for row, (name, index, colour) in enumerate(entries):
                spoke = QLineF.fromPolar(circle.width() / 2 + 7, 90 - index * degrees).translated(
                    circle.center()
                )
                painter.setPen(QPen(colour, 2))
                painter.drawLine(spoke.pointAt(0.6), spoke.p2())
                top = (self.height() - len(entries) * line) / 2 + row * line
                painter.drawText(QRectF(_DIAMETER + 18, top, self.width(), line), f"{name} {index:#x}")
