"""The Registers panel: each register written so far, after the packet at the cursor.

A summary of the state stands above the list. Set against another draw, both show only what differs.
"""

from functools import partial

import numpy as np
from PySide6.QtCore import QModelIndex, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit

from preddbg.analysis.naming.text import Piece, say
from preddbg.analysis.summaries.draw_state import StateChange, state_changes, summarise
from preddbg.capture.saved import Breakpoint, Trigger
from preddbg.debugger.lookup import work_index
from preddbg.errors import PreddbgError
from preddbg.numerals import parse_number
from preddbg.plain_text import counted
from preddbg.pm4.registers import RegisterField, register_at
from preddbg.trace.registers import RegisterValue
from preddbg.ui.cell_table import Cell, CellTable, Verb
from preddbg.ui.panel_parts import Sentences, breakpoint_cell, side_by_side, stack, toggle_watch
from preddbg.ui.panels.panel import Panel
from preddbg.ui.panels.state_lines import StateLines
from preddbg.ui.session import Session
from preddbg.ui.theme import colours

_GUTTER, _NAME, _VALUE = range(3)
_MIDDLE = Qt.TextElideMode.ElideMiddle  # many names differ only at the end


class RegistersPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._registers: list[RegisterValue] = []
        self._rows: list[tuple[RegisterValue, RegisterField | None]] = []
        self._opened: set[int] = set()  # addresses
        self._matches: dict[int, tuple[RegisterField, ...] | None] = {}
        self._problem = ""  # why this run's registers are not followed
        self._is_pinned = False  # the user chose the selected row, so steps leave it selected
        self._other_index: int | None = None  # of the work to compare with
        self._other: list[RegisterValue] = []
        self._changes: dict[int, StateChange] = {}
        self.summary = StateLines()
        self.compare = QLineEdit()
        self.compare.setPlaceholderText("Compare with draw")
        self.compare.setToolTip(
            "A draw's number. Only the registers that differ from its are then listed (C)"
        )
        self.compare.setClearButtonEnabled(True)
        self.compare.setMaximumWidth(self.fontMetrics().horizontalAdvance("Compare with draw 0000000"))
        self.search = QLineEdit()
        self.search.setPlaceholderText("Find a register or field")
        self.search.setClearButtonEnabled(True)
        self.table = CellTable(
            session,
            [("", 1), ("", 0), ("", 9)],
            [
                Verb("Go to the writer", "Return", self._go_to_writer),
                Verb("Previous write", ",", partial(self._step_write, True)),
                Verb("Next write", ".", partial(self._step_write, False)),
                Verb("Watch", "W", self._watch),
                Verb(
                    "Compare other draws with this one, or stop", "C", self._toggle_compare, needs_row=False
                ),
                Verb("Show the fields", "Right", partial(self._unfold, True)),
                Verb("Hide the fields", "Left", partial(self._unfold, False)),
            ],
        )
        self.own_keys = self.table.keys
        self.detail = Sentences(session, 3)
        buttons = (("Writer", "Return"), ("◂ Write", ","), ("Write ▸", "."), ("Watch", "W"))
        bar = side_by_side(*(self.table.button(*each) for each in buttons), None)
        stack(
            self,
            self.summary,
            side_by_side(self.search, self.compare),
            self.table,
            bar,
            self.detail,
            grows=self.table,
        )
        self.detail.setFixedHeight(self.detail.minimumHeight())
        self.setFocusProxy(self.search)
        self.search.textChanged.connect(self._searched)
        self.search.returnPressed.connect(self._leave_search)
        self.compare.textChanged.connect(self._compare_typed)
        session.opened.connect(self.compare.clear)
        self.table.picked.connect(self._picked)
        self.table.clicked.connect(self._clicked)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Down and self.search.hasFocus():
            self._leave_search()
        else:
            super().keyPressEvent(event)

    def drop_trace(self) -> None:
        self._registers = []
        self._other = []

    def trace_changed(self) -> None:
        self._matches.clear()
        self._is_pinned, self._problem = False, ""
        try:
            self.session.trace.registers.at(self.session.cursor)
        except PreddbgError as error:
            self._problem = f"{error.cause.capitalize()}."
        self._read_other()

    def saved_changed(self) -> None:
        self.table.show_rows(len(self._rows), self._cells)

    def theme_changed(self) -> None:
        self._on_cursor()

    def cursor_moved(self) -> None:
        step = self.session.cursor
        self._registers = [] if self._problem else self.session.trace.registers.at(step)
        if self._other_index is not None:
            self._changes = state_changes(self._other, self._registers)
        self._summarise()
        self._list()
        written = [row for row, (each, field) in enumerate(self._rows) if each.writer == step and not field]
        if written and not (self._is_pinned and self.table.row >= 0):
            self.table.select(written[-1])
            self.table.select(written[0])
        self._describe()

    def _read_other(self) -> None:
        """Find the draw that is named in the box, and its registers."""
        trace, text = self.session.trace, self.compare.text().strip()
        self._other_index = None

        def read() -> None:
            index = work_index(trace, parse_number(text))
            self._other = trace.registers.at(trace.work.steps[index])
            self._other_index = index

        if text:
            self.session.attempt(read)
        self.table.set_digits(_VALUE, 9 if self._other_index is None else 21)

    def _compare_typed(self) -> None:
        if self.session.is_open and self._is_seen:
            self.session.say("")
            self._read_other()
            self.cursor_moved()

    def _toggle_compare(self) -> None:
        index = self.session.debugger.work_index
        if index is not None and index != self._other_index:
            self.compare.setText(str(index + 1))
        elif self.compare.text():
            self.compare.clear()
        else:
            self.session.say("Go to a draw first, or type its number")

    def _summarise(self) -> None:
        generation = self.session.trace.chip.generation
        here = summarise(self._registers, generation)
        if self._other_index is None:
            self.summary.show_state(here)
        else:
            name = self.session.names.work(self._other_index).words
            self.summary.show_state(here, summarise(self._other, generation), name)

    @property
    def _selected(self) -> RegisterValue:
        return self._rows[self.table.row][0]

    def _fields(self, register: RegisterValue) -> tuple[RegisterField, ...]:
        known = register_at(register.address, self.session.trace.chip.generation)
        return known.fields if known else ()

    def _match(self, register: RegisterValue) -> tuple[RegisterField, ...] | None:
        """None if the search leaves it out. Otherwise the fields by which alone it matches."""
        if register.address not in self._matches:
            words, name = self.search.text().upper().split(), f"{register.name} {register.address:#x}".upper()
            missing = [word for word in words if word not in name]
            fields = self._fields(register) if missing else ()
            found = tuple(each for each in fields if all(word in each.name.upper() for word in missing))
            self._matches[register.address] = found if found or not missing else None
        return self._matches[register.address]

    def _list(self) -> None:
        """Make the rows again, and keep the same register or field selected."""
        old, old_field = self._rows[self.table.row] if self.table.row >= 0 else (None, None)
        self._rows = []
        is_comparing = self._other_index is not None
        differing = filter(None, (change.second or change.first for change in self._changes.values()))
        for register in differing if is_comparing else self._registers:
            if (found := self._match(register)) is not None:
                self._rows.append((register, None))
                if found or register.address in self._opened:
                    fields = self._fields(register) if register.address in self._opened else found
                    self._rows += [(register, field) for field in fields]
        self.table.empty_text = self._problem or (
            "No register written so far matches."
            if self._registers
            else "No register has been written yet. Each one is listed from the packet that first sets it."
        )
        if is_comparing:
            self.table.empty_text = (
                "No register that matches differs." if self._changes else "No register differs."
            )
        self.saved_changed()
        same = [row for row, (each, _) in enumerate(self._rows) if old and each.address == old.address]
        self.table.select(
            next((row for row in same if self._rows[row][1] == old_field), min(same, default=-1))
        )

    def _cells(self, row: int) -> list[Cell]:
        (register, field), c = self._rows[row], colours()
        value, previous = register.value, register.previous
        if field is None:
            watches = self.session.debugger.breakpoints
            point = next(
                (p for p in watches if p.trigger is Trigger.REGISTER and p.text == register.name), None
            )
            arrow = "▾" if register.address in self._opened else "▸" if self._fields(register) else "  "
            cells = [
                breakpoint_cell(point, "Click to watch this register (W)"),
                Cell(f"{arrow} {register.name}", elide=_MIDDLE),
            ]
            text = "????????" if value is None else f"{value:08x}"
        else:
            cells = [Cell(), Cell(field.name, c.muted, indent=1, elide=_MIDDLE)]
            text = "unknown" if value is None else field.text(value)
            value, previous = (None if each is None else field.extract(each) for each in (value, previous))
        if self._other_index is not None:
            return [*cells, _both_values(self._changes[register.address], field)]
        is_changed = register.writer == self.session.cursor and (value is None or value != previous)
        colour = c.unknown if value is None else c.changed if is_changed else None
        return [
            *cells,
            Cell(text, colour, mono=True, snug=True, bold=is_changed, wash=c.changed if is_changed else None),
        ]

    def _describe(self) -> None:
        if self.table.row < 0 and self._other_index is not None:
            count = counted(len(self._changes), "register differs", "registers differ")
            other = self.session.names.work(self._other_index)
            self.detail.show_lines([say(count, ". Each has its value at ", other, ", then its value here.")])
            return
        if self.table.row < 0:
            self.detail.show_lines(["Select a register to see who wrote it."] if self._rows else [])
            return
        (register, field), names = self._rows[self.table.row], self.session.names
        title = register.name
        if field:
            title = field.name + ("" if register.value is None else f" = {field.text(register.value)}")
        wrote = " wrote " if register.certain else ", if it ran, wrote "
        written = "an unknown value" if register.written is None else f"{register.written:#x}"
        over = "" if register.previous is None else f" over {register.previous:#x}"
        lines: list[Piece] = [
            title,
            say(names.actor(register.writer), wrote, written, over, ".").capitalised(),
        ]
        if register.hidden_by is not None:
            lines.append(say(names.actor(register.hidden_by), " may have changed it since.").capitalised())
        self.detail.show_lines(lines)

    def _searched(self) -> None:
        self._matches.clear()
        self._list()
        self._describe()

    def _leave_search(self) -> None:
        self.table.setFocus()
        self.table.select(max(self.table.row, 0))
        self._picked()

    def _picked(self) -> None:
        self._is_pinned = True
        self._describe()

    def _clicked(self, index: QModelIndex) -> None:
        register, field = self._rows[index.row()]
        if field is None and index.column() == _GUTTER:
            self.session.attempt(self._watch)
        elif field is None and index.column() == _NAME:
            self._unfold(register.address not in self._opened)

    def _unfold(self, opened: bool) -> None:
        (self._opened.add if opened else self._opened.discard)(self._selected.address)
        self._list()
        self._picked()

    def _go_to_writer(self) -> None:
        self._is_pinned = True
        self.session.debugger.go_to_step(self._selected.writer)

    def _step_write(self, backwards: bool) -> None:
        register, step = self._selected, self.session.cursor
        steps = self.session.trace.registers.write_steps(register.address)
        position = np.searchsorted(steps, step) - 1 if backwards else np.searchsorted(steps, step, "right")
        self._is_pinned = True
        if 0 <= position < len(steps):
            self.session.debugger.go_to_step(int(steps[position]))
        else:
            self.session.say(f"No {'earlier' if backwards else 'later'} write to {register.name}")

    def _watch(self) -> None:
        toggle_watch(self.session, Breakpoint(Trigger.REGISTER, text=self._selected.name))


def _both_values(change: StateChange, field: RegisterField | None) -> Cell:
    def text(register: RegisterValue | None) -> str:
        if register is None or register.value is None:
            return "????????" if register else "not set"
        return field.text(register.value) if field else f"{register.value:08x}"

    first, second = text(change.first), text(change.second)
    if field and first == second:
        return Cell(first, colours().muted, mono=True, snug=True)
    return Cell(f"{first} → {second}", colours().changed, mono=True, snug=True)
