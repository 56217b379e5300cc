"""The Draws panel: the work alone, under its markers, and what predication saved."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import QModelIndex

from preddbg.analysis.causes.why import sentence_for
from preddbg.analysis.naming.markers import MarkerRegion
from preddbg.analysis.totals import totals
from preddbg.trace.verdicts import Verdict
from preddbg.ui.actions import Action, Menu
from preddbg.ui.cell_table import Cell, CellTable, Verb
from preddbg.ui.linked_text import LinkedText
from preddbg.ui.panel_parts import breakpoint_cell, stack
from preddbg.ui.panels.draws.outline import Outline
from preddbg.ui.panels.panel import Panel
from preddbg.ui.reproducer import SHRINK, shrink_and_show
from preddbg.ui.session import Session
from preddbg.ui.theme import colours, verdict_look

_GUTTER, _POINTER, _STEP, _WORK, _EDITS, _VERDICT = range(6)
_MOST_INDENTS = 8


class DrawsPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._outline: Outline
        self._closed: set[int] = set()
        self._flipped = np.zeros(0, np.bool_)
        self._marker_count = 0
        self._pointed_row = -1
        self.table = CellTable(
            session,
            [("", 1.4), ("", 1), ("Step", 4), ("Work", 0), ("", 1), ("Verdict", 17)],
            [
                Verb("Go to the draw", "Return", lambda: self._go(self.table.row)),
                Verb("Toggle breakpoint", "Space", self._toggle_breakpoint),
                Verb(SHRINK, "R", self._shrink_row),
                Verb("Fold the marker", "Left", partial(self._fold, True)),
                Verb("Unfold the marker", "Right", partial(self._fold, False)),
            ],
        )
        self.own_keys = self.table.keys
        self.totals = LinkedText(session)
        self.totals.setMargin(3)
        stack(self, self.table, self.totals, grows=self.table)
        self.setFocusProxy(self.table)
        self.table.picked.connect(self._picked)
        self.table.clicked.connect(self._clicked)
        session.opened.connect(self._closed.clear)
        session.filter_changed.connect(self._on_trace)

    def action_rows(self) -> Sequence[Action]:
        return (
            Action(
                "shrink",
                "Shrink this draw to a reproducer…",
                Menu.DEBUG,
                lambda: self._shrink(self.session.debugger.work_index),
                "Ctrl+Shift+R",
                group=60,
            ),
        )

    def trace_changed(self) -> None:
        session, trace = self.session, self.session.trace
        what_if, regions = session.debugger.what_if, self.session.analysis.markers.regions
        if len(regions) != self._marker_count:
            self._closed.clear()
            self._marker_count = len(regions)
        self._flipped = what_if.flipped.mask() if len(what_if) else np.zeros(len(trace.work), np.bool_)
        self._outline = Outline(self.session.analysis, session.filter_mask, self._closed)
        self.table.set_digits(_STEP, max(len(str(len(trace.steps))), 4))
        self.table.set_digits(_EDITS, 9 if len(what_if) else 1)
        self.table.empty_text = (
            "No draw or dispatch matches the filter."
            if len(trace.work)
            else "This capture has no draws or dispatches."
        )
        matching = (
            "" if session.filter_mask is None else f"The filter shows {self._outline.matching:,}. In all: "
        )
        self.totals.set_text(f"{matching}{totals(self.session.analysis)}" if len(trace.work) else "")

    def saved_changed(self) -> None:
        self.table.show_rows(len(self._outline), self._cells)

    def theme_changed(self) -> None:
        self._on_saved()

    def cursor_moved(self) -> None:
        row = self._outline.row_at(self.session.cursor, self.session.debugger.work_index)
        self.table.remake(self._pointed_row, row)
        self._pointed_row = row
        item = self._outline.item(self.table.row) if self.table.row >= 0 else None
        if not (isinstance(item, MarkerRegion) and item.first_step == self.session.cursor):
            self.table.select(row)

    def _cells(self, row: int) -> list[Cell]:
        item = self._outline.item(row)
        return self._marker_cells(item) if isinstance(item, MarkerRegion) else self._work_cells(item)

    def _marker_cells(self, region: MarkerRegion) -> list[Cell]:
        sums, muted = totals(self.session.analysis, region.first_step, region.last_step), colours().muted
        arrow = "▸" if region.index in self._closed else "▾"
        # A race or an unknown must not be summed up as a plain count.
        doubts = "?" * bool(sums.unknown) + "⇄" * bool(sums.races)
        return [
            Cell(),
            Cell(),
            Cell(str(region.first_step), muted, mono=True),
            Cell(f"{arrow} {region.text}", bold=True, indent=min(region.depth, _MOST_INDENTS)),
            Cell(),
            Cell(f"{sums.skipped:,} of {sums.work:,} skipped {doubts}".rstrip(), muted, tip=lambda: sums),
        ]

    def _work_cells(self, index: int) -> list[Cell]:
        debugger, trace, names, c = self.session.debugger, self.session.trace, self.session.names, colours()
        step, decision = trace.work.steps[index], trace.work_decision(index)
        siblings, title = trace.work.at(step), names.summary(step)
        if len(siblings) > 1:
            element = f"{index - siblings[0] + 1} of {len(siblings)} in a multi-draw"
            title = f"{names.work(index).words.capitalize()} · {element}"
        point = debugger.breakpoints.at(step)
        if point and point.place and len(siblings) > 1:
            place = replace(point.place, element=trace.work.elements[index])
            point = next((each for each in debugger.breakpoints if each.place == place), None)
        look = verdict_look(decision.verdict, decision.lean, decision.race)
        edit = "↻ flipped" if self._flipped[index] else "✎ edited" if index in trace.work.edited else ""
        is_dimmed = not decision.may_run and decision.verdict is not Verdict.DRAWN
        depth, why = (
            min(len(self.session.analysis.markers.path(step)), _MOST_INDENTS),
            partial(sentence_for, self.session.analysis, index),
        )
        return [
            breakpoint_cell(point, "Click to set or clear a breakpoint (F9)"),
            Cell("▶" if index == debugger.work_index else ""),
            Cell(str(step), c.muted, mono=True),
            Cell(title, c.muted if is_dimmed else None, indent=depth, tip=lambda: f"{title}\n{why()}"),
            Cell(edit, c.edit, tip=lambda: edit and "By a what-if"),
            Cell(str(look), look.colour, bold=True, tip=why),
        ]

    def _picked(self, row: int) -> None:
        self._go(row, jump=False)

    def _go(self, row: int, *, jump: bool = True) -> None:
        item = self._outline.item(row)
        if isinstance(item, MarkerRegion):
            self.session.debugger.go_to_step(item.first_step, jump=jump)
        else:
            self.session.debugger.go_to_draw(item + 1, jump=jump)

    def _clicked(self, index: QModelIndex) -> None:
        item = self._outline.item(index.row())
        if isinstance(item, MarkerRegion):
            self._fold(item.index not in self._closed)
        elif index.column() in (_GUTTER, _POINTER):
            self._toggle_breakpoint()

    def _shrink_row(self) -> None:
        item = self._outline.item(self.table.row)
        self._shrink(None if isinstance(item, MarkerRegion) else item)

    def _shrink(self, index: int | None) -> None:
        if index is None:
            self.session.said.emit("Go to a draw or a dispatch first.", True)
        else:
            shrink_and_show(self, self.session, index + 1)

    def _toggle_breakpoint(self) -> None:
        item, points = self._outline.item(self.table.row), self.session.debugger.breakpoints
        if isinstance(item, MarkerRegion):
            points.toggle_step(item.first_step)
        else:
            points.toggle_draw(item + 1)

    def _fold(self, closed: bool) -> None:
        """On a draw, this folds the marker around it."""
        trace, item = self.session.trace, self._outline.item(self.table.row)
        around = (
            [item]
            if isinstance(item, MarkerRegion)
            else self.session.analysis.markers.path(trace.work.steps[item])
        )
        if around and closed != (around[-1].index in self._closed):
            self._closed.symmetric_difference_update({around[-1].index})
            self._outline = Outline(self.session.analysis, self.session.filter_mask, self._closed)
            self.saved_changed()
            self.cursor_moved()
            self.table.select(self._outline.row_of(around[-1]))
