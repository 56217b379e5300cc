"""The Assumed panel: what was taken for granted so that a script could run, and what its unknown calls do."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QModelIndex

from preddbg.capture.script import Effect, Switch
from preddbg.errors import PreddbgError
from preddbg.plain_text import printable
from preddbg.ui.cell_table import Cell, CellTable, Verb
from preddbg.ui.panel_parts import stack
from preddbg.ui.panels.panel import Panel
from preddbg.ui.panels.source.switches import set_switch, title_of
from preddbg.ui.session import Session
from preddbg.ui.theme import colours

_OFFERED = (Effect.NOTHING, Effect.DRAW, Effect.DISPATCH, Effect.CALLBACK, Effect.ANYTHING)
_FIRST_EFFECT_COLUMN = 3


@dataclass(frozen=True, slots=True)
class Row:
    """One thing that was taken for granted."""

    line: int | None
    subject: str
    topic: str
    call: Switch | None = None  # an unknown call, whose effect can be chosen


def rows_of(session: Session) -> list[Row]:
    """The calls that may matter come first, then the rest in the order of their lines."""
    capture = session.trace.capture
    script = capture.script
    rows = [
        Row(each.line, title_of(each), "Its code is not here. It does:", each)
        for each in script.unknown_calls
    ]
    # The row of a call that is taken to be harmless, or a draw, says so already.
    said = {
        (row.line, row.subject.rpartition(".")[2])
        for row in rows
        if row.call and row.call.value != Effect.ANYTHING
    }
    premises = (each for each in script.premises if (each.line, each.subject) not in said)
    rows += [Row(each.line, each.subject, each.topic) for each in premises]
    rows.sort(key=lambda row: (row.call is None or row.call.default == Effect.NOTHING, row.line))
    sentences = (*capture.assumes, *capture.report.missing) if capture.is_script else ()
    return [*rows, *(Row(None, "", each) for each in sentences)]


class PremisesPanel(Panel):
    """Lists the rows. One click on a word says what an unknown call does."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._rows: list[Row] = []
        verbs = [
            Verb(f"Say that the call does: {effect}", str(number), partial(self._say, effect))
            for number, effect in enumerate(_OFFERED, 1)
        ]
        columns = (("", 7), ("", 0), ("", 0), *(("", len(effect) + 0.5) for effect in _OFFERED))
        self.table = CellTable(
            session, columns, [*verbs, Verb("Back to the default", "Del", partial(self._say, None))]
        )
        self.table.setAccessibleName("What was taken for granted")
        self.table.empty_text = "Nothing was taken for granted."
        self.own_keys = self.table.keys
        stack(self, self.table, grows=self.table)
        self.table.picked.connect(self._show_line)
        self.table.clicked.connect(self._clicked)
        session.trace_changed.connect(self._count)

    def trace_changed(self) -> None:
        self._rows = rows_of(self.session)
        self.table.show_rows(len(self._rows), self._cells)

    def theme_changed(self) -> None:
        self.trace_changed()

    def _count(self) -> None:
        count = len(rows_of(self.session))
        self.badge_changed.emit(f"{count:,}" if count else "")

    def _cells(self, index: int) -> Sequence[Cell]:
        row, c = self._rows[index], colours()
        line = Cell(f"line {row.line}" if row.line else "", c.link)
        subject = Cell(printable(row.subject), mono=True, tip=lambda: row.subject)
        topic = Cell(printable(row.topic), c.muted, tip=lambda: row.topic, spills=row.call is None)
        if not row.subject:
            return (
                line,
                Cell(printable(row.topic), tip=lambda: row.topic, spills=True),
                *(Cell() for _ in range(6)),
            )
        return line, subject, topic, *(_effect_cell(row.call, effect) for effect in _OFFERED)

    def _show_line(self, index: int) -> None:
        if line := self._rows[index].line:
            self.session.line_requested.emit(line)

    def _clicked(self, index: QModelIndex) -> None:
        call = self._rows[index.row()].call
        if call and index.column() >= _FIRST_EFFECT_COLUMN:
            effect = _OFFERED[index.column() - _FIRST_EFFECT_COLUMN]
            if effect in call.choices:
                set_switch(self.session, call.name, effect)

    def _say(self, effect: Effect | None) -> None:
        call = self._rows[self.table.row].call
        if call is None:
            raise PreddbgError("This row is not an unknown call.")
        set_switch(self.session, call.name, effect)


def _effect_cell(call: Switch | None, effect: Effect) -> Cell:
    c = colours()
    if call is None or effect not in call.choices:
        return Cell()
    if effect != call.value:
        return Cell(effect, c.link, tip=lambda: "Click to say so, and run the script again")
    colour = c.edit if call.given else c.unknown
    return Cell(effect, colour, wash=colour)
