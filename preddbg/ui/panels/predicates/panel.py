"""The Predicates panel: each predicate with what it reads, governs, saves and costs."""

from functools import partial

import numpy as np
from PySide6.QtCore import QModelIndex
from PySide6.QtWidgets import QHeaderView

from preddbg.analysis.summaries.predicate_views import predicate_totals
from preddbg.analysis.summaries.predicates import Show, row_at
from preddbg.trace.columns import Column, Mask
from preddbg.ui.cell_table import Cell, CellTable, Verb
from preddbg.ui.linked_text import LinkedText
from preddbg.ui.panel_parts import stack
from preddbg.ui.panels.panel import Panel
from preddbg.ui.panels.predicates.chips import Chips
from preddbg.ui.panels.predicates.listing import Field, Listing
from preddbg.ui.session import Session

# Each has its heading, and its width in digits. Those in _FITTED grow to hold their text.
_COLUMNS = {
    Field.POINTER: ("", 1),
    Field.STEP: ("Step", 5),
    Field.MARKER: ("Marker", 9),
    Field.READS: ("Reads", 7),
    Field.VALUE: ("Value", 6),
    Field.RESULT: ("   Result", 9),
    Field.GOVERNS: ("Governs", 8),
    Field.SKIPPED: ("Skipped", 8),
    Field.SAVED: ("Vertices saved", 14),
    Field.COSTS: ("   Costs", 8),
    Field.FINDING: ("▲", 2.5),
}
_FITTED = (Field.STEP, Field.MARKER, Field.READS, Field.VALUE, Field.RESULT, Field.SKIPPED, Field.COSTS)
_MOST_DIGITS = 20
_NUMBERS = (Field.STEP, Field.VALUE, Field.GOVERNS, Field.SKIPPED, Field.SAVED)
_LARGEST_FIRST = (Field.VALUE, Field.GOVERNS, Field.SKIPPED, Field.SAVED, Field.COSTS, Field.FINDING)
_DISPENSABLE = (Field.COSTS, Field.VALUE, Field.GOVERNS)
_SAVED_DIGITS_WITH_NO_BAR = 7


class PredicatesPanel(Panel):
    """A chip picks the rows, and a heading sorts them. The row that governs the cursor stays selected."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._listing: Listing | None = None
        self._rows: Column = np.zeros(0, np.int64)  # those of the run's table that are shown, in order
        self._places: Column = np.zeros(0, np.int64)  # where each of the run's rows is shown, or -1
        self._show = Show.ALL
        self._sorted_by = Field.STEP
        self._descending = False
        self._pointed = -1
        self._has_markers = False
        self._has_bars = True
        self._digits: dict[Field, float] = {}  # the width that each column wants for this run
        self.chips = Chips()
        self.table = CellTable(
            session,
            list(_COLUMNS.values()),
            [
                Verb("Go to the predicate", "Return", lambda: self._go(jump=True)),
                Verb("Pin DB memory to what it reads", "P", self._pin),
                Verb("Open its finding", "O", self._open_finding),
                Verb("Next chip", "Right", partial(self._next_chip, 1), needs_row=False),
                Verb("Previous chip", "Left", partial(self._next_chip, -1), needs_row=False),
                Verb("Sort by the next column", "S", self._sort_by_next, needs_row=False),
                Verb("Reverse the order", "R", lambda: self._sort(self._sorted_by), needs_row=False),
            ],
        )
        self.own_keys = self.table.keys
        self.totals = LinkedText(session, muted=True)
        self.totals.setMargin(3)
        stack(self, self.chips, self.table, self.totals, grows=self.table)
        self.setFocusProxy(self.table)
        self.table.horizontalHeader().setSectionsClickable(True)
        self.table.horizontalHeader().sectionClicked.connect(self._sort)
        self.table.picked.connect(self._picked)
        self.table.clicked.connect(self._clicked)
        self.table.resized.connect(self._fit_columns)
        self.chips.chosen.connect(self._chip_chosen)
        session.opened.connect(self._opened)
        session.findings_changed.connect(self._on_saved)

    def drop_trace(self) -> None:
        self._listing = None

    def trace_changed(self) -> None:
        analysis = self.session.analysis
        self._listing = Listing(analysis)
        self._has_markers = bool(analysis.markers.regions) or analysis.trace.capture.is_script
        self._digits = {field: self._wanted_digits(field) for field in Field}
        self._fit_columns()
        self._choose(self._show)

    def saved_changed(self) -> None:
        self._listed.mark(self.session.unmuted_findings)
        self._list()

    def theme_changed(self) -> None:
        self._on_saved()

    def cursor_moved(self) -> None:
        table, step = self._listed.table, self.session.cursor
        row = row_at(self.session.analysis, step)
        if self.table.row >= 0 and table.steps[self._rows[self.table.row]] == step:
            row = int(self._rows[self.table.row])  # which may be a query
        place = -1 if row is None else int(self._places[row])
        if place != self._pointed:
            self.table.remake(self._pointed, place)
            self._pointed = place
        self.table.select(place)

    def set_in_view(self, in_view: bool) -> None:
        """The timeline is not left dimmed by a chip that cannot be seen."""
        super().set_in_view(in_view)
        if self._listing and self._show is not Show.ALL:
            self.session.set_focus(self._focus() if in_view else None)

    @property
    def _listed(self) -> Listing:
        assert self._listing is not None, "a panel catches up before it is used"
        return self._listing

    @property
    def _selected(self) -> int:
        return int(self._rows[self.table.row])

    def _opened(self) -> None:
        self._show = Show.ALL

    def _choose(self, show: Show) -> None:
        table, analysis = self._listed.table, self.session.analysis
        self._show = show
        self.chips.show_counts({each: len(table.rows(each)) for each in Show}, show)
        self.totals.set_text(predicate_totals(analysis, table.rows(show)))
        self.table.empty_text = (
            "Nothing matches." if table.predicate_count else "No predicate is set in this run."
        )
        self._list()
        self.session.set_focus(None if show is Show.ALL else self._focus())

    def _chip_chosen(self, show: Show) -> None:
        self._choose(show)
        if self.table.row < 0:
            self.table.scrollToTop()

    def _focus(self) -> Mask:
        table, size = self._listed.table, len(self.session.trace.steps) + 1
        starts, ends = (
            np.bincount(steps[self._rows], minlength=size) for steps in (table.steps, table.end_steps)
        )
        return np.asarray(np.cumsum(starts - ends)[:-1] > 0)

    def _next_chip(self, by: int) -> None:
        offered = self.chips.offered
        self._chip_chosen(offered[(offered.index(self._show) + by) % len(offered)])

    def _sort(self, column: int) -> None:
        field = Field(max(column, Field.STEP))
        self._descending = not self._descending if field is self._sorted_by else field in _LARGEST_FIRST
        self._sorted_by = field
        self._list()
        self.table.scrollToTop()

    def _sort_by_next(self) -> None:
        shown = [field for field in list(Field)[1:] if not self.table.isColumnHidden(field)]
        self._sort(next((field for field in shown if field > self._sorted_by), Field.STEP))

    def _list(self) -> None:
        listing = self._listed
        self._rows = listing.ordered(
            listing.table.rows(self._show), self._sorted_by, descending=self._descending
        )
        self._places = np.full(len(listing.table.steps), -1)
        self._places[self._rows] = np.arange(len(self._rows))
        self._head_columns()
        self.table.select(-1)
        self.table.show_rows(len(self._rows), self._cells)
        self.cursor_moved()

    def _cells(self, place: int) -> list[Cell]:
        return self._listed.cells(
            int(self._rows[place]), is_pointed=place == self._pointed, has_bar=self._has_bars
        )

    def _head_columns(self) -> None:
        headings = {field: heading for field, (heading, _) in _COLUMNS.items()}
        if self.session.trace.capture.is_script:
            headings |= {Field.STEP: "Line", Field.MARKER: "Where"}
        if not self._has_bars:
            headings[Field.SAVED] = "Saved"
        headings[self._sorted_by] += "↓" if self._descending else "↑"
        self.table.set_headings(list(headings.values()), right=_NUMBERS)

    def _wanted_digits(self, field: Field) -> float:
        metrics, (heading, least) = self.table.fontMetrics(), _COLUMNS[field]
        texts = self._listed.longest(field) if field in _FITTED else []
        indent = 2.5 if heading.startswith(" ") else 1
        fitted = [metrics.horizontalAdvance(text) / metrics.horizontalAdvance("0") + indent for text in texts]
        return min(max([least, *fitted]), _MOST_DIGITS)

    def _fit_columns(self) -> None:
        """Short of room, the bars go first, then the columns in _DISPENSABLE."""
        if self._listing is None:
            return
        table, digits = self.table, dict(self._digits)
        room = table.width() - table.verticalScrollBar().sizeHint().width()
        if not self._has_markers:
            del digits[Field.MARKER]
        if not (self._listed.table.waits.any() or self._listed.table.syncs.any()):
            del digits[Field.COSTS]

        def fits() -> bool:
            return sum(map(table.width_of, digits.values())) <= room

        had_bars = self._has_bars
        self._has_bars = fits()
        if not self._has_bars:
            digits[Field.SAVED] = _SAVED_DIGITS_WITH_NO_BAR
        for field in _DISPENSABLE:
            if not fits():
                digits.pop(field, None)
        modes, stretched = QHeaderView.ResizeMode, Field.MARKER if self._has_markers else Field.READS
        for field in Field:
            table.horizontalHeader().setSectionResizeMode(
                field, modes.Stretch if field is stretched else modes.Fixed
            )
            table.setColumnHidden(field, field not in digits)
            if field in digits and field is not stretched:
                table.set_digits(field, digits[field])
        if had_bars != self._has_bars:
            self._list()

    def _picked(self) -> None:
        self._go(jump=False)

    def _go(self, *, jump: bool) -> None:
        self.session.debugger.go_to_step(self._listed.table.steps.item(self._selected), jump=jump)

    def _clicked(self, index: QModelIndex) -> None:
        if index.column() == Field.READS:
            self._pin()
        elif index.column() == Field.FINDING and self._selected in self._listed.findings:
            self._open_finding()

    def _pin(self) -> None:
        self.session.slot_requested.emit(self._listed.table.steps.item(self._selected))

    def _open_finding(self) -> None:
        if finding := self._listed.findings.get(self._selected):
            self.session.finding_requested.emit(finding)
        else:
            self.session.say("No finding is about this predicate")
