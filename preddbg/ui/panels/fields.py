"""The Fields panel: the raw dwords of the packet at the cursor, beside what they mean."""

from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QStyleOptionViewItem, QVBoxLayout

from preddbg.analysis.naming.text import Link, Target, joined
from preddbg.analysis.summaries.submission import ring_index
from preddbg.capture.model import Level
from preddbg.plain_text import counted
from preddbg.pm4.decode import Field, Packet
from preddbg.trace.locations import location_of, vmid_of
from preddbg.trace.steps import Filler
from preddbg.ui.linked_text import LinkedText, plain_label, plain_tip
from preddbg.ui.panels.panel import Panel
from preddbg.ui.session import Session
from preddbg.ui.tables import ROOT, Index, RowTable
from preddbg.ui.theme import colours, mono_font, ui_font

_DISPLAY, _TIP = Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole
_GAP = 10
_NESTING = 14


@dataclass(frozen=True, slots=True)
class _Row:
    raw: str
    name: str = ""
    value: str = ""
    colour: QColor | None = None  # of the value
    nested: bool = False
    link: Link | None = None


class _FieldModel(QAbstractListModel):
    def __init__(self) -> None:
        super().__init__()
        self.rows: list[_Row] = []

    def show_rows(self, rows: list[_Row]) -> None:
        self.beginResetModel()
        self.rows = rows
        self.endResetModel()

    def rowCount(self, parent: Index = ROOT) -> int:
        return len(self.rows)

    def data(self, index: Index, role: int = _DISPLAY) -> Any:
        if role not in (_DISPLAY, _TIP):
            return None
        row = self.rows[index.row()]
        text = f"{row.raw} {row.name} = {row.value}".strip() if row.name else row.raw
        return text if role == _DISPLAY else plain_tip(text)


class _FieldDelegate(QStyledItemDelegate):
    """Names and values line up where they fit. A long one takes the room that the other leaves."""

    def __init__(self, table: RowTable, model: _FieldModel) -> None:
        super().__init__(table)
        self._table, self._model = table, model
        self._take_fonts()
        table.font_changed.connect(self._take_fonts)

    def _take_fonts(self) -> None:
        self._plain, self._mono = ui_font(), mono_font(0.92)
        self._plain_width = QFontMetrics(self._plain).horizontalAdvance
        self._mono_width = QFontMetrics(self._mono).horizontalAdvance

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        row, cell, c = self._model.rows[index.row()], self._table.visualRect(index), colours()
        if self._table.hasFocus() and index == self._table.currentIndex():
            painter.fillRect(cell, c.selection)

        def write(text: str, font: QFont, colour: QColor, left: int, right: int) -> None:
            painter.setFont(font)
            painter.setPen(colour)
            fitted = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, right - left + 1)
            painter.drawText(cell.adjusted(left, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, fitted)

        right, past_raw = cell.width() - 2, 4 + self._mono_width("0" * 8) + _GAP
        name_left = _NESTING if row.nested else past_raw
        name_right, value = name_left + self._plain_width(row.name) + _GAP, row.value
        if name_right + self._mono_width(value) > right and value == f"0x{row.raw}":
            value = ""
        aligned = past_raw + max(self._plain_width("source_select") + _GAP, (right - past_raw) * 2 // 5)
        latest = right - self._mono_width(value)
        value_left = latest if row.nested else min(max(aligned, name_right), latest)
        value_left = max(value_left, min(name_right, aligned))
        write(row.raw, self._mono, c.muted, 4, past_raw)
        write(
            row.name,
            self._plain,
            c.muted if row.nested else c.text,
            name_left,
            value_left - _GAP * bool(value),
        )
        write(value, self._mono, row.colour or c.text, value_left, right)


class FieldsPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.name = plain_label()
        self.name.setFont(mono_font(1.05, bold=True))
        self.name.setMinimumWidth(1)
        self.place = LinkedText(session, muted=True)
        self.summary = LinkedText(session)
        self._model = _FieldModel()
        self.table = RowTable(self._model)
        self.table.horizontalHeader().hide()
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.setItemDelegate(_FieldDelegate(self.table, self._model))
        self.setFocusProxy(self.table)
        self.table.clicked.connect(self._follow)
        self.table.activated.connect(self._follow)
        heading = QVBoxLayout()
        heading.setContentsMargins(4, 0, 0, 4)
        heading.setSpacing(3)
        for label in (self.name, self.place, self.summary):
            heading.addWidget(label)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 8, 2, 2)
        layout.addLayout(heading)
        layout.addWidget(self.table, 1)

    def theme_changed(self) -> None:
        self.cursor_moved()

    def cursor_moved(self) -> None:
        names, step = self.session.names, self.session.cursor
        packet = names.packet(step)
        self.name.setText(names.packet_name(step))
        self.place.set_text(joined(self._place(step), " · "))
        self.summary.set_text(names.summary(step))
        self._model.show_rows(self._rows(packet, step) if packet else [])

    def _place(self, step: int) -> list[str | Link]:
        steps = self.session.trace.steps
        if steps.filler(step) is Filler.IMPLIED_CALL:
            return ["Not in the capture: it lists submits, and no ring"]
        address, line = steps.gpu_address(step), self.session.names.line(step)
        level, offset_dwords = steps.visit(step).level, steps.offsets_dwords[step]
        if level is Level.RING and (index := ring_index(self.session.trace, step)) is not None:
            offset_dwords = index
        return [
            f"{level.name.replace('RING', 'Ring')} + {4 * offset_dwords:#x}",
            "" if address is None else Link(f"{address:#x}", Target.MEMORY, steps.location(step)),
            Link(f"line {line}", Target.LINE, line) if line else "",
            counted(steps.size_dwords(step), "dword"),
        ]

    def _rows(self, packet: Packet, step: int) -> list[_Row]:
        """Each dword is shown once, beside its first field. An address's upper half gets a row of its own."""
        raws, rows, shown = [dword_text(dword) for dword in packet.dwords], list[_Row](), 0
        for field in packet.fields:
            rows += map(_Row, raws[shown : field.dword])
            rows.append(self._row(field, raws[field.dword] if shown <= field.dword < len(raws) else "", step))
            shown = field.dword + 1
        return [*rows, *map(_Row, raws[shown:])]

    def _row(self, field: Field, raw: str, step: int) -> _Row:
        c = colours()
        if field.value is None:
            return _Row(raw, field.name, field.text, c.unknown)
        if field.is_address and field.value:
            vmid = vmid_of(self.session.trace.steps.location(step))
            link = self.session.names.memory(location_of(vmid, field.value))
            return _Row(raw, field.name, link.words, c.link, link=link)
        obeys = field.name == "predicate" and field.dword == 0 and field.value
        colour = c.changed if obeys else c.muted if field.nested and not field.value else c.text
        return _Row(raw, field.name, field.text, colour, field.nested)

    def _follow(self, index: QModelIndex) -> None:
        if link := self._model.rows[index.row()].link:
            self.session.follow(link)


def dword_text(dword: int | None) -> str:
    return "????????" if dword is None else f"{dword:08x}"
