"""The Fields panel: the raw dwords of the packet at the cursor, beside what they mean."""

from dataclasses import dataclass, replace
from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QPoint, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QKeySequence, QPainter, QShortcut
from PySide6.QtWidgets import QHeaderView, QMenu, QStyledItemDelegate, QStyleOptionViewItem, QVBoxLayout

from preddbg.analysis.naming.packet_edits import captured_dwords, change_of, shown_name, shown_summary
from preddbg.analysis.naming.text import Link, Target, joined
from preddbg.analysis.summaries.submission import ring_index
from preddbg.capture.model import Level
from preddbg.plain_text import counted
from preddbg.pm4.decode import Field, Packet, decode
from preddbg.trace.locations import location_of, vmid_of
from preddbg.trace.steps import Change, Filler
from preddbg.ui.linked_text import LinkedText, plain_label, plain_tip
from preddbg.ui.packet_editing import (
    PREDICATE_KEY,
    add_packet_verbs,
    add_predicate_key,
    ask_for_dword,
    ask_for_field,
)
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
    dword: int = 0  # its index in the packet
    field: Field | None = None
    is_captured: bool = False  # it says what the row above was, before a what-if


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
        self._struck = QFont(self._mono)
        self._struck.setStrikeOut(True)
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
        write(row.raw, self._struck if row.is_captured else self._mono, c.muted, 4, past_raw)
        write(
            row.name,
            self._plain,
            c.muted if row.nested or row.is_captured else c.text,
            name_left,
            value_left - _GAP * bool(value),
        )
        write(value, self._mono, row.colour or c.text, value_left, right)


class FieldsPanel(Panel):
    own_keys = (("Change the field", "E"), ("Change the dword", "D"), PREDICATE_KEY)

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
        self._step = -1  # the one on show
        self.table.clicked.connect(self._follow)
        self.table.doubleClicked.connect(self._edit_field)
        self.table.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.table.customContextMenuRequested.connect(self._show_menu)
        add_predicate_key(self.table, session)
        keys = {"E": self._edit_field, "D": self._edit_dword, "Return": self._enter, "Enter": self._enter}
        for key, callback in keys.items():
            shortcut = QShortcut(QKeySequence(key), self.table)
            shortcut.setContext(Qt.ShortcutContext.WidgetShortcut)
            shortcut.activated.connect(callback)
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
        names, trace, step = self.session.names, self.session.trace, self.session.cursor
        packet, change = names.packet(step), change_of(trace, step)
        self.name.setText(shown_name(names, trace, step) + (f"  ✎ {change.value}" if change else ""))
        self.name.setStyleSheet(f"color: {colours().edit.name()}" if change else "")
        self.place.set_text(joined(self._place(step), " · "))
        self.summary.set_text(shown_summary(names, trace, step))
        rows = self._rows(packet, step) if packet else []
        if change in (Change.CHANGED, Change.DISABLED):
            captured = self._rows(decode(captured_dwords(trace, step), trace.chip.generation), step)
            rows = _with_captured(rows, captured) if change is Change.CHANGED else captured
        current = self.table.currentIndex().row() if step == self._step else -1
        self._step = step
        self._model.show_rows(rows)
        self.table.setCurrentIndex(self._model.index(current))

    def _place(self, step: int) -> list[str | Link]:
        steps = self.session.trace.steps
        if steps.filler(step) is Filler.IMPLIED_CALL:
            return ["Not in the capture: it lists submits, and no ring"]
        if steps.is_inserted(step):
            return ["Not in the capture, so it has no address", counted(steps.size_dwords(step), "dword")]
        address, line = steps.gpu_address(step), self.session.names.line(step)
        visit = steps.visit(step)
        level, offset_dwords = visit.level, (steps.address(step) - visit.address) // 4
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
        bare = [_Row(dword_text(dword), dword=index) for index, dword in enumerate(packet.dwords)]
        rows: list[_Row] = []
        shown = 0
        for field in packet.fields:
            rows += bare[shown : field.dword]
            raw = bare[field.dword].raw if shown <= field.dword < len(bare) else ""
            rows.append(replace(self._row(field, raw, step), dword=field.dword, field=field))
            shown = field.dword + 1
        return [*rows, *bare[shown:]]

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

    def _current(self) -> _Row | None:
        rows = self._model.rows
        return rows[max(self.table.currentIndex().row(), 0)] if rows else None

    def _enter(self) -> None:
        if (row := self._current()) and row.link:
            self.session.follow(row.link)
        else:
            self._edit_field()

    def _edit_field(self) -> None:
        if (row := self._current()) and row.field is None:
            self._edit_dword()
        elif row and row.field and (packet := self._editable(row)):
            ask_for_field(self, self.session, packet, row.field)

    def _edit_dword(self) -> None:
        if (row := self._current()) and (packet := self._editable(row)):
            ask_for_dword(self, self.session, packet, row.dword)

    def _editable(self, row: _Row) -> Packet | None:
        """The packet at the cursor, unless this row of it cannot be changed. Then the status bar says why."""
        session = self.session
        packet = session.names.packet(session.cursor)
        if change_of(session.trace, session.cursor) is Change.DISABLED:
            session.said.emit("This packet is disabled. Restore it first, with Ctrl+U", True)
        elif packet is None or row.dword >= len(packet.dwords):
            session.said.emit("The packet ends before this field", True)
        else:
            return packet
        return None

    def _show_menu(self, position: QPoint) -> None:
        if (row := self._current()) is None:
            return
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        if row.field:
            menu.addAction(f"Change {row.field.name}…\tE", self._edit_field)
        menu.addAction(f"Change dword {row.dword}…\tD", self._edit_dword)
        menu.addSeparator()
        add_packet_verbs(menu, self, self.session, self.session.cursor)
        menu.popup(self.table.viewport().mapToGlobal(position))


def _with_captured(rows: list[_Row], captured: list[_Row]) -> list[_Row]:
    """Mark each row that a what-if changed, and put what it was under it."""
    c = colours()
    old_rows = {(row.dword, row.name): row for row in captured}
    old_raws = {row.dword: row.raw for row in captured if row.raw}
    marked = []
    for row in rows:
        old = old_rows.get((row.dword, row.name))
        raw = old_raws.get(row.dword, "") if row.raw and row.raw != old_raws.get(row.dword) else ""
        value = old.value if old and old.value != row.value else ""
        marked.append(replace(row, colour=c.edit) if value else row)
        if raw or value:
            name = "captured" if value else ""
            was = replace(row, raw=raw, name=name, value=value, colour=c.muted, link=None, is_captured=True)
            marked.append(was)
    return marked


def dword_text(dword: int | None) -> str:
    return "????????" if dword is None else f"{dword:08x}"
