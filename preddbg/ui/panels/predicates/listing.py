"""The columns of the Predicates panel: what each row shows in them, and the order that each sorts into."""

from enum import IntEnum
from functools import cached_property, partial

import numpy as np
from PySide6.QtCore import Qt

from preddbg.analysis.causes.why import explain_predicate
from preddbg.analysis.rules.findings import Finding, Severity, worst
from preddbg.analysis.run import Analysis
from preddbg.analysis.summaries.predicate_views import PredicateView, predicate_view
from preddbg.analysis.summaries.predicates import owners, predicate_table
from preddbg.plain_text import counted
from preddbg.trace.columns import ABSENT, Column
from preddbg.trace.verdicts import UNKNOWN
from preddbg.ui.cell_table import Cell
from preddbg.ui.theme import SEVERITY_SHAPES, colours, verdict_look


class Field(IntEnum):
    """The table's columns, in order."""

    POINTER = 0
    STEP = 1
    MARKER = 2
    READS = 3
    VALUE = 4
    RESULT = 5
    GOVERNS = 6
    SKIPPED = 7
    SAVED = 8
    COSTS = 9
    FINDING = 10


class Listing:
    """One run's table of predicates, with the findings that are about them."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self.table = predicate_table(analysis)
        self.findings: dict[int, Finding] = {}  # the worst for each row
        self._most_saved = int(self.table.vertices_saved.max(initial=1))

    def mark(self, findings: list[Finding]) -> None:
        """A finding belongs to each predicate that is among its steps."""
        trace, rows = self._analysis.trace, owners(self._analysis).rows
        self.findings = {}
        for finding in findings:
            for step in (finding.step, *finding.related):
                state = trace.predicate(step)
                if state.step == step and (row := rows.item(state.index)) != ABSENT:
                    self.findings[row] = worst([self.findings.get(row, finding), finding])

    def longest(self, field: Field) -> list[str]:
        """The texts of a column in a few rows that stand for the rest, by which to size it."""
        table = self.table
        if not len(table.steps):
            return []
        keys = (
            table.locations,
            table.values,
            table.link_counts,
            table.races,
            table.syncs,
            table.waits,
            table.governed,
        )
        rows = {
            0,
            len(table.steps) - 1,
            *(int(key.argmax()) for key in keys),
            int((table.verdicts == UNKNOWN).argmax()),
        }
        return [self.cells(row, is_pointed=False, has_bar=False)[field].text for row in rows]

    def ordered(self, rows: Column, field: Field, *, descending: bool) -> Column:
        """Rows that tie stay in run order."""
        keys = self._keys(field)[rows]
        return rows[np.argsort(-keys if descending else keys, kind="stable")]

    def _keys(self, field: Field) -> Column:
        table = self.table
        if field is Field.MARKER:
            return self._marker_ranks
        if field is Field.FINDING:
            weights = np.zeros(len(table.steps), np.int64)
            weights[list(self.findings)] = [
                len(Severity) - each.severity.rank for each in self.findings.values()
            ]
            return weights
        if field is Field.RESULT:
            return 2 * table.verdicts + table.races
        if field is Field.COSTS:
            return table.waits * (1 << 32) + table.syncs
        columns = {
            Field.READS: table.locations,
            Field.VALUE: table.values,
            Field.GOVERNS: table.governed,
            Field.SKIPPED: table.skipped,
            Field.SAVED: table.vertices_saved,
        }
        return columns.get(field, table.steps)

    @cached_property
    def _marker_ranks(self) -> Column:
        markers = self._analysis.markers
        texts = [*(region.text for region in markers.regions), ""]  # the last is for no marker
        ranks = {text: rank for rank, text in enumerate(sorted(set(texts), key=str.casefold))}
        return np.array([ranks[text] for text in texts], np.int64)[markers.innermost(self.table.steps)]

    def cells(self, row: int, *, is_pointed: bool, has_bar: bool) -> list[Cell]:
        names, c, view = self._analysis.names, colours(), predicate_view(self._analysis, row)
        call, finding = names.call(view.step), self.findings.get(row)
        marker = (view.marker + names.in_turn(view.step)).strip()
        reads = names.slot_name(view.location) + (f" +{view.links - 1:,}" if view.links > 1 else "")
        mark = Cell()
        if finding:
            shape, colour = SEVERITY_SHAPES[finding.severity], c.severity(finding.severity)
            mark = Cell(shape, colour, tip=lambda: f"{finding.id}: {finding.message}")
        return [
            Cell("▶" if is_pointed else ""),
            Cell(str(call.line if call else view.step), c.muted, mono=True, right=True),
            Cell(marker, bold=is_pointed),
            Cell(reads, c.link, elide=Qt.TextElideMode.ElideLeft, tip=partial(_reads_tip, view)),
            Cell(view.value_words, None if view.value else c.muted, right=True),
            *self._outcome_cells(view, has_bar),
            Cell(view.cost_words, c.muted, indent=1),
            mark,
        ]

    def _outcome_cells(self, view: PredicateView, has_bar: bool) -> list[Cell]:
        c = colours()
        if view.verdict is None:
            return [Cell(view.result, c.muted, indent=1), Cell(), Cell(), Cell()]
        look, vertices = verdict_look(view.verdict, view.lean, view.race), view.saved.vertices
        is_open = view.race or view.skipped_words == "?"
        plain = None if view.skipped else c.muted
        least = "≥" if view.saved.of_unknown_size else ""
        last_step = owners(self._analysis).chains[view.row][-1].step
        return [
            Cell(
                f"{look.shape} {view.result}",
                look.colour,
                indent=1,
                tip=lambda: explain_predicate(self._analysis, last_step).sentence,
            ),
            Cell(f"{view.governed:,}", None if view.governed else c.muted, right=True),
            Cell(view.skipped_words, look.colour if is_open else plain, right=True),
            Cell(
                least + _rounded(vertices) if vertices else "–",
                None if vertices else c.muted,
                right=True,
                bar=vertices / self._most_saved if has_bar else 0,
                tip=lambda: view.saved,
            ),
        ]


def _reads_tip(view: PredicateView) -> str:
    lines = [f"{view.operation or 'A query'} at {view.reads}"]
    lines += [f"The first of {view.links:,} links"] if view.links > 1 else []
    lines += (
        [f"The slot holds {counted(view.slot_uses, 'query', 'queries')} in this run"]
        if view.slot_uses > 1
        else []
    )
    return "\n".join([*lines, "Click to pin DB memory to it (P)"])


def _rounded(count: int) -> str:
    """As in "9,120", "167k" or "5.5M"."""
    for unit, suffix in ((10**12, "T"), (10**9, "G"), (10**6, "M")):
        if count >= unit:
            return f"{count / unit:.1f}{suffix}"
    return f"{count / 1000:.0f}k" if count >= 10_000 else f"{count:,}"
