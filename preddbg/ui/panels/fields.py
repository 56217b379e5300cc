"""The Fields panel: the raw dwords of the packet at the cursor, beside what they mean."""

from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, Qt
from PySide6.QtGui import QColor, QFontMetrics
from PySide6.QtWidgets import QHeaderView, QVBoxLayout

from preddbg.analysis.text import Link, Target, counted, joined
from preddbg.pm4.decode import Field, Packet
from preddbg.trace.places import location_of, vmid_of
from preddbg.trace.steps import Filler
from preddbg.ui.linked_text import LinkedText, plain_label, plain_tip
from preddbg.ui.panels.panel import Panel
from preddbg.ui.session import Session
from preddbg.ui.tables import ROOT, Index, RowTable
from preddbg.ui.theme import colours, mono_font

_RAW, _NAME, _VALUE = range(3)
_DISPLAY, _FOREGROUND = Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ForegroundRole
_FONT, _TIP = Qt.ItemDataRole.FontRole, Qt.ItemDataRole.ToolTipRole


@dataclass(frozen=True, slots=True)
class _Row:
    texts: tuple[str, str, str]
    colour: QColor  # of the value
    nested: bool = False
    link: Link | None = None


class _FieldModel(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.rows: list[_Row] = []
        self._mono = mono_font(0.92)

    def show_rows(self, rows: list[_Row]) -> None:
        self.beginResetModel()
        self.rows = rows
        self.endResetModel()

    def rowCount(self, parent: Index = ROOT) -> int:
        return len(self.rows)

    def columnCount(self, parent: Index = ROOT) -> int:
        return 3

    def data(self, index: Index, role: int = _DISPLAY) -> Any:
        if role == _DISPLAY:
            return self.rows[index.row()].texts[index.column()]
        if role == _FONT:
            return None if index.column() == _NAME else self._mono
        if role == _FOREGROUND:
            row = self.rows[index.row()]
            return (colours().muted, colours().muted if row.nested else colours().text, row.colour)[
                index.column()
            ]
        if role == _TIP:
            return plain_tip(" = ".join(filter(None, self.rows[index.row()].texts[_NAME:])))
        return None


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
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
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
        self.table.resized.connect(self._fit_columns)

    def theme_changed(self) -> None:
        self.cursor_moved()

    def cursor_moved(self) -> None:
        names, step = self.session.names, self.session.cursor
        packet = names.packet(step)
        self.name.setText(names.packet_name(step))
        self.place.set_text(joined(self._place(step), " · "))
        self.summary.set_text(names.summary(step))
        self._model.show_rows(self._rows(packet, step) if packet else [])
        self._fit_columns()

    def _place(self, step: int) -> list[str | Link]:
        steps = self.session.trace.steps
        if steps.filler(step) is Filler.IMPLIED_CALL:
            return ["Not in the capture: it lists submits, and no ring"]
        address, line = steps.gpu_address(step), self.session.names.line(step)
        return [
            f"{steps.visit(step).level.name.replace('RING', 'Ring')} + {4 * steps.offsets_dwords[step]:#x}",
            "" if address is None else Link(f"{address:#x}", Target.MEMORY, steps.location(step)),
            Link(f"line {line}", Target.LINE, line) if line else "",
            counted(steps.size_dwords(step), "dword").replace(" ", "\N{NO-BREAK SPACE}"),
        ]

    def _rows(self, packet: Packet, step: int) -> list[_Row]:
        """Each dword is shown once, beside its first field. An address's upper half gets a row of its own."""
        rows, shown = [], 0
        for field in packet.fields:
            for index in range(shown, min(field.dword, len(packet.dwords))):
                rows.append(_Row((_raw(packet, index), "", ""), colours().text))
            rows.append(self._row(field, _raw(packet, field.dword) if field.dword >= shown else "", step))
            shown = field.dword + 1
        rest = range(shown, len(packet.dwords))
        return rows + [_Row((_raw(packet, index), "", ""), colours().text) for index in rest]

    def _row(self, field: Field, raw: str, step: int) -> _Row:
        c, name = colours(), "  " * field.nested + field.name
        if field.value is None:
            return _Row((raw, name, field.text), c.unknown)
        if field.is_address and field.value:
            vmid = vmid_of(self.session.trace.steps.location(step))
            link = self.session.names.memory(location_of(vmid, field.value))
            return _Row((raw, name, link.words), c.link, link=link)
        obeys = field.name == "predicate" and field.dword == 0 and field.value
        colour = c.changed if obeys else c.muted if field.nested and not field.value else c.text
        return _Row((raw, name, field.text), colour, field.nested)

    def _fit_columns(self) -> None:
        """Names get what they need, up to what the longest value leaves; long values may share half."""
        rows = self._model.rows[:200]
        digit = QFontMetrics(mono_font(0.92)).horizontalAdvance("0")
        raw = 8 * digit + 10
        room = self.table.viewport().width() - raw
        advance = self.table.fontMetrics().horizontalAdvance
        names = max((advance(row.texts[_NAME]) for row in rows), default=0) + 12
        values = digit * max((len(row.texts[_VALUE]) for row in rows), default=0) + 10
        name = min(names, max(room - values, room * 9 // 20))
        for column, width in enumerate((raw, name, room - name)):
            self.table.setColumnWidth(column, width)

    def _follow(self, index: QModelIndex) -> None:
        if link := self._model.rows[index.row()].link:
            self.session.follow(link)


def _raw(packet: Packet, index: int) -> str:
    return dword_text(packet.dwords[index]) if index < len(packet.dwords) else ""


def dword_text(dword: int | None) -> str:
    return "????????" if dword is None else f"{dword:08x}"
