"""The What if panel: the edits in words, and the work that they flipped."""

from collections.abc import Callable
from itertools import islice

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHBoxLayout, QScrollArea, QToolButton, QVBoxLayout, QWidget

from preddbg.analysis.comparison.changes import Change
from preddbg.debugger.what_if import Edit, WhatIf
from preddbg.plain_text import counted
from preddbg.trace.trace import Trace
from preddbg.ui.cell_table import Cell, CellTable
from preddbg.ui.linked_text import LinkedText, plain_label
from preddbg.ui.panels.panel import Panel
from preddbg.ui.session import Session
from preddbg.ui.theme import colours, verdict_look

_EMPTY = (
    "Try another value and see which draws flip. Go to a predicated draw and type a count or a word at the "
    "top of Predication, click a difference in DB memory, or edit a packet in Fields. "
    "The file that you opened never changes."
)
_MAX_EDITS_LISTED = 200


def _flip_cells(change: Change) -> list[Cell]:
    """The work, its verdict with no what-ifs, and its verdict now."""
    c, (old, new) = colours(), change.runs
    analysis, index = (old, change.before) if change.after is None else (new, change.after)
    name = analysis.names.work(index or 0).words.capitalize()
    now = _verdict_cell(new.trace, change.after, lambda: change.why_after)
    if aspects := change.changed_aspects:
        now = Cell(f"? changed {aspects}", now.colour, tip=lambda: " ".join(map(str, change.conditions)))
    return [
        Cell(name, c.muted if change.after is None else c.link),
        _verdict_cell(old.trace, change.before, lambda: change.why_before),
        Cell("→", c.muted),
        now,
    ]


def _verdict_cell(trace: Trace, index: int | None, why: Callable[[], str]) -> Cell:
    if index is None:
        return Cell("absent", colours().muted)
    decision = trace.work_decision(index)
    look = verdict_look(decision.verdict, decision.lean, decision.race)
    return Cell(str(look), look.colour, tip=why)


class _EditRow(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.edit: Edit | None = None
        self.text = LinkedText(session)
        self.remove = QToolButton()
        self.remove.setText("✕")
        self.remove.setToolTip("Remove this what-if")
        self.remove.setAccessibleName("Remove this what-if")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.text, 1)
        layout.addWidget(self.remove)


class WhatIfPanel(Panel):
    first_edit_made = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.rows: list[_EditRow] = []
        self.summary = plain_label()
        self.summary.setMinimumWidth(1)
        self.undo = self._button("Undo", WhatIf.undo)
        self.redo = self._button("Redo", WhatIf.redo)
        self.reset = self._button("Reset", WhatIf.reset)
        self.empty = LinkedText(session, _EMPTY, muted=True)
        self.flips = CellTable(session, [("", 10), ("", 0), ("", 2), ("", 0)], [])
        self.flips.picked.connect(self._follow)
        self._lay_out()
        # The tab counts the edits even while the panel is hidden.
        session.trace_changed.connect(self._count)
        session.opened.connect(self._opened)
        self._had_edits = False

    def _lay_out(self) -> None:
        top = QHBoxLayout()
        top.addWidget(self.summary, 1)
        for button in (self.undo, self.redo, self.reset):
            top.addWidget(button)
        listed = QWidget()
        self._list = QVBoxLayout(listed)
        self._list.setContentsMargins(0, 0, 0, 0)
        self._list.setSpacing(0)
        self._list.addWidget(self.empty)
        self._list.addStretch()
        scroller = QScrollArea()
        scroller.setWidgetResizable(True)
        scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroller.setWidget(listed)
        sides = QHBoxLayout()
        scroller.setMinimumHeight(24)
        sides.addWidget(scroller, 2)
        sides.addWidget(self.flips, 3)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(10, 2, 4, 2)
        layout.setSpacing(2)
        layout.addLayout(top)
        layout.addLayout(sides, 1)

    def theme_changed(self) -> None:
        self.trace_changed()

    def trace_changed(self) -> None:
        what_if = self.session.debugger.what_if
        edits = list(islice(what_if, _MAX_EDITS_LISTED))
        while len(self.rows) < len(edits):
            self._add_row()
        for index, row in enumerate(self.rows):
            row.edit = edits[index] if index < len(edits) else None
            row.setVisible(row.edit is not None)
            if row.edit:
                row.text.set_text(row.edit.text)
        flipped = len(what_if.flipped)
        self.flips.show_rows(flipped, self._cells)
        result = f"{counted(flipped, 'verdict')} flipped" if flipped else "no verdict flipped"
        listed = f" (the first {len(edits)} are listed)" if len(edits) < len(what_if) else ""
        self.summary.setText(
            f"✎ {counted(len(what_if), 'what-if')}{listed}: {result}" if edits else "No what-ifs"
        )
        self.summary.setStyleSheet(
            f"font-weight: bold; color: {(colours().edit if edits else colours().text).name()}"
        )
        self.empty.setVisible(not edits)
        self.flips.setVisible(bool(flipped))
        self.undo.setEnabled(what_if.can_undo)
        self.redo.setEnabled(what_if.can_redo)
        self.reset.setEnabled(bool(edits))

    def _cells(self, row: int) -> list[Cell]:
        changes = self.session.debugger.what_if.flipped
        return _flip_cells(changes[row]) if row < len(changes) else [Cell()] * 4

    def _add_row(self) -> None:
        row = _EditRow(self.session)
        row.remove.clicked.connect(lambda: self._remove(row.edit))
        self._list.insertWidget(len(self.rows), row)
        self.rows.append(row)

    def _remove(self, edit: Edit | None) -> None:
        if edit:
            self.session.change(lambda: self.session.debugger.what_if.remove(edit))

    def _button(self, text: str, do: Callable[[WhatIf], None]) -> QToolButton:
        button = QToolButton()
        button.setText(text)
        button.clicked.connect(lambda: self.session.change(lambda: do(self.session.debugger.what_if)))
        return button

    def _opened(self) -> None:
        self._had_edits = bool(len(self.session.debugger.what_if))

    def _count(self) -> None:
        count = len(self.session.debugger.what_if)
        self.badge_changed.emit(str(count or ""))
        # A switch is set in a panel of its own, which has to stay in view.
        count -= len(self.session.debugger.what_if.edits.switches)
        if count and not self._had_edits:
            self.first_edit_made.emit()
        self._had_edits = bool(count)

    def _follow(self, row: int) -> None:
        if (work := self.session.debugger.what_if.flipped[row].after) is not None:
            self.session.follow(self.session.names.work(work))
