"""A table of coloured text whose rows are made only when they are on screen, with its keys and menu."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QEvent, QModelIndex, QRect, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QFocusEvent,
    QFontMetrics,
    QKeyEvent,
    QKeySequence,
    QPainter,
    QPaintEvent,
)
from PySide6.QtWidgets import QApplication, QHeaderView, QMenu, QToolButton

from preddbg.plain_text import counted
from preddbg.ui.dialogs import key_name
from preddbg.ui.linked_text import plain_tip
from preddbg.ui.session import Session
from preddbg.ui.tables import ROOT, Index, RowTable
from preddbg.ui.theme import colours, mono_font, ui_font

_DISPLAY, _TIP = Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_WRAPPED = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
_MOST_CACHED = 500
_PADDING, _INDENT = 4, 12


@dataclass(frozen=True, slots=True)
class Cell:
    text: str = ""
    colour: QColor | None = None
    mono: bool = False
    bold: bool = False
    indent: int = 0
    elide: Qt.TextElideMode = Qt.TextElideMode.ElideRight
    snug: bool = False  # a last, mono cell that keeps right and leaves its room to the one before
    spills: bool = False  # it runs on over the empty cells after it
    right: bool = False  # aligned so, as numbers are
    bar: float = 0  # from 0 to 1: the length of a bar in the left half of the cell
    wash: QColor | None = None  # tints the background
    tip: Callable[[], object] | None = None  # more than the text says


@dataclass(frozen=True, slots=True)
class Verb:
    """Something to do in a table: by its key, from the context menu, or with a button."""

    title: str
    key: str
    callback: Callable[[], object]
    needs_row: bool = True


class CellModel(QAbstractTableModel):
    def __init__(self, headings: Sequence[str]) -> None:
        super().__init__()
        self._headings = headings
        self._right_aligned: Collection[int] = ()
        self._count = 0
        self._make: Callable[[int], Sequence[Cell]] = lambda _: ()
        self._made: dict[int, Sequence[Cell]] = {}

    def show_rows(self, count: int, make: Callable[[int], Sequence[Cell]]) -> None:
        self._make, self._made = make, {}
        if count != self._count:
            self.beginResetModel()
            self._count = count
            self.endResetModel()

    def set_headings(self, headings: Sequence[str], right: Collection[int]) -> None:
        self._headings = headings
        self._right_aligned = right
        self.headerDataChanged.emit(Qt.Orientation.Horizontal, 0, len(headings) - 1)

    def forget_rows(self) -> None:
        """A cell's tip holds the run that it was made from."""
        self._made = {}

    def remake(self, row: int) -> None:
        if self._made.pop(row, None):
            self.dataChanged.emit(self.index(row, 0), self.index(row, self.columnCount() - 1))

    def cells(self, row: int) -> Sequence[Cell]:
        if row not in self._made:
            if len(self._made) > _MOST_CACHED:
                self._made.clear()
            self._made[row] = self._make(row)
        return self._made[row]

    def rowCount(self, parent: Index = ROOT) -> int:
        return self._count

    def columnCount(self, parent: Index = ROOT) -> int:
        return len(self._headings)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _DISPLAY) -> Any:
        if role == Qt.ItemDataRole.TextAlignmentRole and section in self._right_aligned:
            return _RIGHT
        return (
            self._headings[section] if role == _DISPLAY and orientation is Qt.Orientation.Horizontal else None
        )

    def data(self, index: Index, role: int = _DISPLAY) -> Any:
        if role not in (_DISPLAY, _TIP):
            return None
        cell = self.cells(index.row())[index.column()]
        if role == _DISPLAY:
            return cell.text
        tip = str(cell.tip()) if cell.tip else cell.text
        return plain_tip(*tip.splitlines()) if tip else None


class CellTable(RowTable):
    picked = Signal(int)  # the user moved to this row, or clicked it
    most_copied = 20_000  # rows

    def __init__(self, session: Session, columns: Sequence[tuple[str, float]], verbs: Sequence[Verb]) -> None:
        """A column is a heading and a width in digits. Those of width 0 share what is left."""
        self._model = CellModel([heading for heading, _ in columns])
        session.trace_changed.connect(self._model.forget_rows)
        super().__init__(self._model)
        self._session = session
        self._digits: dict[int, float] = {}  # the width of each column that has a fixed one
        self._take_fonts()
        self.font_changed.connect(self._take_fonts)
        self.empty_text = ""
        self.verbs = [
            *verbs,
            Verb("Copy the row", "Ctrl+C", lambda: self._copy(range(self.row, self.row + 1))),
            Verb("Copy the table", "Ctrl+A", self._copy_table, needs_row=False),
        ]
        self.setEditTriggers(RowTable.EditTrigger.NoEditTriggers)
        self.setVerticalScrollMode(RowTable.ScrollMode.ScrollPerItem)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumHeight(2 * self.verticalHeader().defaultSectionSize())
        self._has_headings = any(heading for heading, _ in columns)
        for column, (_, digits) in enumerate(columns):
            if digits:
                self.set_digits(column, digits)
            else:
                self.horizontalHeader().setSectionResizeMode(column, QHeaderView.ResizeMode.Stretch)
        self.horizontalHeader().hide()
        self.clicked.connect(self._clicked)

    @property
    def row(self) -> int:
        """The selected row, or -1."""
        return self.currentIndex().row()

    @property
    def keys(self) -> list[tuple[str, str]]:
        """For the key sheet."""
        return [(verb.title, key_name(verb.key)) for verb in self.verbs[:-2]]

    def set_digits(self, column: int, digits: float) -> None:
        self._digits[column] = digits
        self.setColumnWidth(column, self.width_of(digits))

    def width_of(self, digits: float) -> int:
        return round(digits * self.fontMetrics().horizontalAdvance("0")) + 2 * _PADDING

    def set_headings(self, headings: Sequence[str], *, right: Collection[int] = ()) -> None:
        self._model.set_headings(headings, right)

    def show_rows(self, count: int, make: Callable[[int], Sequence[Cell]]) -> None:
        """Keep the selected row's number, as far as there are rows."""
        row, column = self.row, self.currentIndex().column()
        self._model.show_rows(count, make)
        self.horizontalHeader().setVisible(self._has_headings and count > 0)
        if row >= 0 > self.row and count:
            self.select(min(row, count - 1), column)
        self.viewport().update()

    def remake(self, *rows: int) -> None:
        """Make just these rows again."""
        for row in rows:
            self._model.remake(row)

    def select(self, row: int, column: int = 0) -> None:
        """Select a row and scroll to it, without `picked`. -1 selects none."""
        self.setCurrentIndex(self._model.index(row, column))

    def perform(self, verb: Verb, _checked: bool = False) -> None:
        if self.row >= 0 or not verb.needs_row:
            self._session.attempt(verb.callback)
        else:
            self._session.say("Select a row first")

    def button(self, label: str, key: str) -> QToolButton:
        """Make a button for the verb that has this key."""
        verb = next(each for each in self.verbs if each.key == key)
        button = QToolButton()
        button.setText(label)
        button.setToolTip(f"{verb.title} ({key_name(key)})")
        button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        button.clicked.connect(partial(self.perform, verb))
        return button

    def event(self, event: QEvent) -> bool:
        if (
            event.type() == QEvent.Type.ShortcutOverride
            and isinstance(event, QKeyEvent)
            and self._verb(event)
        ):
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if verb := self._verb(event):
            self.perform(verb)
            return
        before = self.currentIndex()
        if event.key() in (Qt.Key.Key_Home, Qt.Key.Key_End) and self._selects_rows:
            self.select(0 if event.key() == Qt.Key.Key_Home else self._model.rowCount() - 1)
        else:
            super().keyPressEvent(event)
        if self.row >= 0 and self.currentIndex() != before:
            self.picked.emit(self.row)

    def keyboardSearch(self, search: str) -> None:
        """Qt's search would make every row."""

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        self.viewport().update()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for verb in self.verbs:
            entry = menu.addAction(f"{verb.title}\t{key_name(verb.key)}", partial(self.perform, verb))
            entry.setEnabled(self.row >= 0 or not verb.needs_row)
        menu.popup(event.globalPos())

    def paintEvent(self, event: QPaintEvent) -> None:
        """Paint the rows in one pass: going through a delegate costs several times as much."""
        count, area = self._model.rowCount(), self.viewport().rect()
        with QPainter(self.viewport()) as painter:
            if not count:
                painter.setPen(colours().muted)
                painter.drawText(area.adjusted(14, 0, -14, 0), _WRAPPED, self.empty_text)
                return
            height, first = self.verticalHeader().defaultSectionSize(), max(self.rowAt(event.rect().top()), 0)
            columns = range(self._model.columnCount())
            spans = [(self.columnViewportPosition(each), self.columnWidth(each)) for each in columns]
            top, current = self.rowViewportPosition(first), self.currentIndex()
            for row in range(first, min(count, first + event.rect().height() // height + 2)):
                boxes = [QRect(left, top, width, height) for left, width in spans]
                chosen = None
                if row == current.row():
                    chosen = (
                        QRect(0, top, area.width(), height) if self._selects_rows else boxes[current.column()]
                    )
                    painter.fillRect(chosen, colours().selection)
                cells = self._model.cells(row)
                if cells[-1].snug:
                    spare = max(boxes[-1].width() - self._mono_width * len(cells[-1].text) - 3 * _PADDING, 0)
                    boxes[-2:] = boxes[-2].adjusted(0, 0, spare, 0), boxes[-1].adjusted(spare, 0, 0, 0)
                for cell, box in zip(cells, boxes, strict=True):
                    if cell.text and box.width():
                        self._paint_cell(painter, cell, box.united(boxes[-1]) if cell.spills else box)
                if chosen and (self.hasFocus() or not self._selects_rows):
                    painter.setPen(colours().link if self.hasFocus() else colours().muted)
                    painter.drawRect(chosen.adjusted(0, 0, -1, -1))
                top += height

    @property
    def _selects_rows(self) -> bool:
        return self.selectionBehavior() is RowTable.SelectionBehavior.SelectRows

    def _paint_cell(self, painter: QPainter, cell: Cell, box: QRect) -> None:
        if cell.wash:
            painter.fillRect(box.adjusted(1, 1, -1, -1), colours().tint(cell.wash))
        inner = box.adjusted(_PADDING + _INDENT * cell.indent, 0, -_PADDING if cell.right else 0, 0)
        if cell.bar:
            size = max(round(cell.bar * inner.width() / 2), 2), inner.height() // 3
            bar = QRect(inner.left() + _PADDING, inner.top() + size[1] + 1, *size)
            painter.fillRect(bar, colours().tint(colours().skipped, 0.7))
        painter.setFont(self._fonts[cell.mono, cell.bold])
        painter.setPen(cell.colour or colours().text)
        text = painter.fontMetrics().elidedText(cell.text[:400], cell.elide, inner.width())
        painter.drawText(inner, _RIGHT if cell.right else _LEFT, text)

    def _verb(self, event: QKeyEvent) -> Verb | None:
        key = Qt.Key.Key_Return if event.key() == Qt.Key.Key_Enter else event.key()
        pressed = QKeySequence(key | (event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier).value)
        return next((verb for verb in self.verbs if QKeySequence(verb.key) == pressed), None)

    def _take_fonts(self) -> None:
        self._fonts = {(mono, bold): mono_font(0.92, bold=bold) if mono else ui_font(bold=bold)
                       for mono in (False, True) for bold in (False, True)}  # fmt: skip
        self._mono_width = QFontMetrics(self._fonts[True, True]).horizontalAdvance("0")
        for column, digits in self._digits.items():
            self.set_digits(column, digits)

    def _clicked(self, index: QModelIndex) -> None:
        self.picked.emit(index.row())

    def _copy_table(self) -> None:
        count = self._model.rowCount()
        first = 0 if count <= self.most_copied else max(self.rowAt(0), 0)
        self._copy(range(first, min(count, first + self.most_copied)))

    def _copy(self, rows: range) -> None:
        lines = ("\t".join("  " * cell.indent + cell.text for cell in self._model.cells(row)) for row in rows)
        QApplication.clipboard().setText("\n".join(line.rstrip() for line in lines))
        self._session.say(f"Copied {counted(len(rows), 'row')}")
