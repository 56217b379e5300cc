"""The What if panel: the edits in words, and the work that they flipped."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, Qt
from PySide6.QtWidgets import QHBoxLayout, QHeaderView, QScrollArea, QToolButton, QVBoxLayout, QWidget

from preddbg.analysis.diff import Change, Changes
from preddbg.analysis.names import names_of
from preddbg.analysis.text import counted
from preddbg.debugger.what_if import Edit, WhatIf
from preddbg.ui.linked_text import LinkedText, plain_label, plain_tip
from preddbg.ui.panels.panel import Panel
from preddbg.ui.session import Session
from preddbg.ui.tables import ROOT, Index, RowTable
from preddbg.ui.theme import Look, colours, verdict_look

_EMPTY = (
    "Try another value and see which draws flip. Go to a predicated draw and type a count or a word at the "
    "foot of Predication, or click a difference in DB memory. The file that you opened never changes."
)
_MAX_EDITS_LISTED = 200
_DISPLAY = Qt.ItemDataRole.DisplayRole


class _FlipModel(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.changes: Changes | tuple[()] = ()

    def show_changes(self, changes: Changes | tuple[()]) -> None:
        self.beginResetModel()
        self.changes = changes
        self.endResetModel()

    def rowCount(self, parent: Index = ROOT) -> int:
        return len(self.changes)

    def columnCount(self, parent: Index = ROOT) -> int:
        return 4

    def data(self, index: Index, role: int = _DISPLAY) -> Any:
        if role in (_DISPLAY, Qt.ItemDataRole.ForegroundRole):
            look = _cell(self.changes[index.row()], index.column())
            return str(look).strip() if role == _DISPLAY else look.colour
        if role == Qt.ItemDataRole.ToolTipRole:
            change = self.changes[index.row()]
            return plain_tip(
                f"Before: {change.why_before or 'absent'}", f"Now: {change.why_after or 'absent'}"
            )
        return None


def _cell(change: Change, column: int) -> Look:
    c, sides = colours(), list(zip(change.traces, (change.before, change.after), strict=True))
    if column == 0:
        name = next(names_of(trace).work(index) for trace, index in reversed(sides) if index is not None)
        return Look("", name.words.capitalize(), c.muted if change.after is None else c.link)
    trace, index = sides[column // 2]
    if column == 2 or index is None:
        return Look("", "→" if column == 2 else "absent", c.muted)
    decision = trace.work_decision(index)
    return verdict_look(decision.verdict, decision.lean, decision.race)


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
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.rows: list[_EditRow] = []
        self.summary = plain_label()
        self.summary.setMinimumWidth(1)
        self.undo = self._button("Undo", WhatIf.undo)
        self.redo = self._button("Redo", WhatIf.redo)
        self.reset = self._button("Reset", WhatIf.reset)
        self.empty = LinkedText(session, _EMPTY, muted=True)
        self._model = _FlipModel()
        self.flips = RowTable(self._model)
        self.flips.horizontalHeader().hide()
        self.flips.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.flips.horizontalHeader().setResizeContentsPrecision(50)
        self.flips.horizontalHeader().setStretchLastSection(True)
        self.flips.clicked.connect(self._follow)
        self.flips.activated.connect(self._follow)
        self._lay_out()
        # The tab counts the edits even while the panel is hidden.
        session.trace_changed.connect(self._count)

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
        for side in (scroller, self.flips):
            side.setMinimumHeight(24)
            sides.addWidget(side, 1)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(10, 2, 4, 2)
        layout.setSpacing(2)
        layout.addLayout(top)
        layout.addLayout(sides, 1)

    def theme_changed(self) -> None:
        self.trace_changed()

    def trace_changed(self) -> None:
        what_if = self.session.debugger.what_if
        edits = [edit for edit, _ in zip(what_if, range(_MAX_EDITS_LISTED), strict=False)]
        while len(self.rows) < len(edits):
            self._add_row()
        for index, row in enumerate(self.rows):
            row.edit = edits[index] if index < len(edits) else None
            row.setVisible(row.edit is not None)
            if row.edit:
                row.text.set_text(row.edit.text)
        self._model.show_changes(what_if.flipped if edits else ())
        flipped = len(self._model.changes)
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

    def _count(self) -> None:
        self.badge_changed.emit(str(len(self.session.debugger.what_if) or ""))

    def _follow(self, index: QModelIndex) -> None:
        if (work := self._model.changes[index.row()].after) is not None:
            self.session.follow(self.session.names.work(work))
