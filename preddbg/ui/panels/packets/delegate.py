"""Paints the cells of the packet list."""

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRect, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPen
from PySide6.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem, QTableView

from preddbg.trace.steps import Change
from preddbg.ui.panels.packets.model import Column, Line, PacketModel
from preddbg.ui.tables import Index
from preddbg.ui.theme import Look, colours, mono_font, ui_font

RAIL_PITCH = 8
ARROW_WIDTH = 12
_LEFT = Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignLeft
_RIGHT = Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight
_ELIDE = Qt.TextElideMode.ElideRight


class CellPainter:
    """Paints a line's cells, for the list and for figures."""

    def __init__(self) -> None:
        self._plain, self.bold = ui_font(), ui_font(bold=True)
        self._mono, self._mono_bold = mono_font(0.95), mono_font(0.95, bold=True)

    def step(self, painter: QPainter, cell: QRect, line: Line) -> None:
        _write(painter, cell.adjusted(0, 0, -6, 0), str(line.step), self._mono, colours().muted, _RIGHT)

    def packet(self, painter: QPainter, cell: QRect, line: Line) -> None:
        c = colours()
        for level in range(line.level + 1):
            painter.fillRect(
                cell.left() + 2 + level * RAIL_PITCH, cell.top(), 3, cell.height(), c.level(level)
            )
        room = cell.adjusted((line.level + 1) * RAIL_PITCH + 2, 0, -4, 0)
        if line.fold_arrow:
            _write(painter, room, line.fold_arrow, self._plain, c.muted)
            room.adjust(ARROW_WIDTH, 0, 0, 0)
        if line.fold_arrow and not line.summary:
            room.adjust(0, 0, cell.width(), 0)  # a fold's name may run on into its empty summary
        font = self._mono_bold if line.is_work else self._mono
        colour = c.muted if line.is_dimmed else c.text
        if line.change is Change.DISABLED:
            font = QFont(font)
            font.setStrikeOut(True)
        _write(painter, room, line.name, font, c.edit if line.change else colour)

    def summary(self, painter: QPainter, cell: QRect, line: Line, looks: Sequence[Look] = ()) -> None:
        room = cell.adjusted(4, 0, -4, 0)
        marks = {mark.shape: mark.colour for mark in looks}
        for shape, colour in reversed(marks.items()):
            _write(painter, room, shape, self._plain, colour, _RIGHT)
            room.adjust(0, 0, -painter.fontMetrics().horizontalAdvance(shape) - 3, 0)
        _write(painter, room, line.summary, self._plain, line.summary_colour)

    def verdict(self, painter: QPainter, cell: QRect, line: Line) -> None:
        if look := line.verdict:
            _write(
                painter,
                cell.adjusted(4, 0, 0, 0),
                str(look),
                self.bold if line.is_work else self._plain,
                look.colour,
            )


class PacketDelegate(QStyledItemDelegate):
    def __init__(self, table: QTableView, model: PacketModel) -> None:
        super().__init__(table)
        self._table, self._model = table, model
        self.take_fonts()

    def take_fonts(self) -> None:
        self._cells = cells = CellPainter()
        self._painters = (self._gutter, cells.step, cells.packet, self._summary, cells.verdict)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        model, row, cell = self._model, index.row(), self._table.visualRect(index)
        if not model.is_current:
            return
        if row == model.cursor_row and index.column() == Column.GUTTER:
            painter.fillRect(cell.adjusted(0, 0, self._table.width(), 0), colours().selection)
        elif model.cursor_row is None:
            self._hidden_cursor(painter, cell, row)
        if row == model.picked_row:
            painter.setPen(QPen(colours().link, 1, Qt.PenStyle.DotLine))
            painter.drawLine(cell.topLeft(), cell.topRight())
            painter.drawLine(cell.bottomLeft(), cell.bottomRight())
        self._painters[index.column()](painter, cell, model.line(row))
        if row == model.cursor_row and index.column() == Column.GUTTER:
            _write(painter, cell, "▸", self._cells.bold, colours().text, _RIGHT)

    def _hidden_cursor(self, painter: QPainter, cell: QRect, row: int) -> None:
        """The filter leaves the cursor's packet out, so a line shows between which rows it lies."""
        before = self._model.rows.row_before(self._model.session.cursor)
        if row == max(before, 0):
            top = cell.top() if before < 0 else cell.bottom() - 1
            painter.fillRect(cell.left(), top, cell.width(), 2, colours().link)

    def _gutter(self, painter: QPainter, cell: QRect, line: Line) -> None:
        if point := self._model.session.debugger.breakpoints.at(line.step):
            painter.save()
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(colours().breakpoint, 1.5))
            if point.enabled:
                painter.setBrush(colours().breakpoint)
            painter.drawEllipse(QPointF(cell.left() + 10, cell.top() + cell.height() / 2), 4.5, 4.5)
            if point.condition or point.hit_count:
                painter.fillRect(cell.left() + 7, cell.center().y(), 6, 2, colours().panel)
            painter.restore()

    def _summary(self, painter: QPainter, cell: QRect, line: Line) -> None:
        room = cell.adjusted(0, 0, 0 if line.verdict else self._table.columnWidth(Column.VERDICT), 0)
        self._cells.summary(painter, room, line, self._model.marks(line.step))


def _write(
    painter: QPainter, room: QRect, text: str, font: QFont, colour: QColor, align: Qt.AlignmentFlag = _LEFT
) -> None:
    painter.setFont(font)
    painter.setPen(colour)
    painter.drawText(room, align, painter.fontMetrics().elidedText(text, _ELIDE, room.width()))
