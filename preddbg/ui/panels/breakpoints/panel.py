"""The Breakpoints panel: every breakpoint and watchpoint, with its condition and its hits."""

from functools import partial

from PySide6.QtCore import QModelIndex
from PySide6.QtWidgets import QMenu, QVBoxLayout

from preddbg.capture.saved import Breakpoint, Trigger
from preddbg.plain_text import printable
from preddbg.ui.cell_table import Cell, CellTable, Verb
from preddbg.ui.panel_parts import breakpoint_cell, side_by_side, stack
from preddbg.ui.panels.breakpoints.dialog import BreakpointDialog
from preddbg.ui.panels.panel import Panel
from preddbg.ui.session import Session
from preddbg.ui.theme import colours

_GUTTER, _TITLE, _CONDITION, _HITS = range(4)
# A title that ends in an ellipsis opens the form.
_OFFERS = {
    Trigger.DRAWS: "&All draws",
    Trigger.SKIPPED: "&Skipped draws",
    Trigger.PREDICATE: "A change of &predicate",
    Trigger.LEVEL: "A change of &level",
    Trigger.FILTER: "Packets that match a &filter…",
    Trigger.FINDING: "A fi&nding…",
    Trigger.MEMORY: "A write to &memory…",
    Trigger.REGISTER: "A write to a &register…",
}


class BreakpointsPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._points: list[Breakpoint] = []
        self.table = CellTable(
            session,
            [("", 1.6), ("Stops at", 0), ("Only if", 7), ("Hits so far", 11)],
            [
                Verb("Add", "A", self._offer, needs_row=False),
                Verb("Edit", "Return", self._edit),
                Verb("Enable or disable", "Space", self._toggle),
                Verb("Remove", "Del", lambda: session.debugger.breakpoints.remove(self._selected)),
            ],
        )
        self.own_keys = self.table.keys
        self.table.empty_text = (
            "No breakpoints. F9 sets one on the packet at the cursor, and Add has the other kinds."
        )
        self.add_button = self.table.button("Add ▾", "A")
        self._menu = QMenu(self)
        for trigger, title in _OFFERS.items():
            self._menu.addAction(title, partial(self._add, trigger))
        self._row_buttons = [self.table.button(*each) for each in (("Edit…", "Return"), ("Remove", "Del"))]
        buttons = QVBoxLayout()
        buttons.setSpacing(0)
        for button in (self.add_button, *self._row_buttons):
            buttons.addWidget(button)
        buttons.addStretch()
        body = side_by_side((self.table, 1))
        body.addLayout(buttons)
        stack(self, body, grows=body)
        self.setFocusProxy(self.table)
        self.table.clicked.connect(self._clicked)
        self.table.doubleClicked.connect(self._double_clicked)
        session.saved_changed.connect(self._count)
        session.trace_changed.connect(self._count)

    def saved_changed(self) -> None:
        points = list(self.session.debugger.breakpoints)
        has_grown, self._points = len(points) > len(self._points), points
        steps = f"{len(self.session.trace.steps):,}"
        self.table.set_digits(_CONDITION, 20 if any(self._condition(point).text for point in points) else 7)
        self.table.set_digits(_HITS, max(11, 2 * len(steps) + 2))
        self.cursor_moved()
        if has_grown:
            self.table.select(len(points) - 1)
        for button in self._row_buttons:
            button.setEnabled(bool(points))

    def cursor_moved(self) -> None:
        self.table.show_rows(len(self._points), self._cells)

    def theme_changed(self) -> None:
        self.cursor_moved()

    @property
    def _selected(self) -> Breakpoint:
        return self._points[self.table.row]

    def _count(self) -> None:
        self.badge_changed.emit(str(len(self.session.debugger.breakpoints) or ""))

    def _cells(self, row: int) -> list[Cell]:
        points, point, c = self.session.debugger.breakpoints, self._points[row], colours()
        colour, problem = None if point.enabled else c.muted, points.problem(point)
        so_far, in_all = points.hit_counts(point)
        hits = Cell(f"{so_far:,} of {in_all:,}", colour)
        if problem or in_all < max(point.hit_count, 1):
            hits = Cell("never stops", c.warning, tip=lambda: problem or f"Hits in the whole run: {in_all:,}")
        return [
            breakpoint_cell(point, "Click to enable or disable (Space)"),
            Cell(points.title(point), colour),
            self._condition(point),
            hits,
        ]

    def _condition(self, point: Breakpoint) -> Cell:
        if problem := self.session.debugger.breakpoints.problem(point):
            return Cell(problem, colours().error)
        which = f"hit {point.hit_count:,}" if point.hit_count else ""
        text = ", ".join(filter(None, (printable(point.condition), which)))
        return Cell(text, None if point.enabled else colours().muted)

    def _offer(self) -> None:
        self._menu.popup(self.add_button.mapToGlobal(self.add_button.rect().bottomLeft()))
        self._menu.setActiveAction(self._menu.actions()[0])

    def _add(self, trigger: Trigger) -> None:
        if _OFFERS[trigger].endswith("…"):
            text = self.session.filter_text if trigger is Trigger.FILTER else ""
            BreakpointDialog(self, self.session, Breakpoint(trigger, text=text), is_new=True).open()
        else:
            self.session.debugger.breakpoints.add(Breakpoint(trigger))

    def _edit(self) -> None:
        BreakpointDialog(self, self.session, self._selected, is_new=False).open()

    def _toggle(self) -> None:
        self.session.debugger.breakpoints.change(self._selected, enabled=not self._selected.enabled)

    def _clicked(self, index: QModelIndex) -> None:
        if index.column() == _GUTTER:
            self._toggle()

    def _double_clicked(self, index: QModelIndex) -> None:
        if index.column() != _GUTTER:
            self._edit()
