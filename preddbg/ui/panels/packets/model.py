"""What each row of the packet list says. Only the rows on screen are ever worded."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any
from weakref import ref

import numpy as np
from PySide6.QtCore import QAbstractTableModel, Qt
from PySide6.QtGui import QColor

from preddbg.analysis.causes.stop import part_in_stop
from preddbg.analysis.naming.packet_edits import change_of, shown_name, shown_summary
from preddbg.analysis.naming.text import Piece
from preddbg.analysis.rules.findings import Finding
from preddbg.analysis.run import Analysis
from preddbg.plain_text import counted
from preddbg.pm4.opcodes import Op
from preddbg.trace.steps import Change, Filler
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import Verdict
from preddbg.ui.linked_text import plain_tip
from preddbg.ui.panels.packets.rows import PADDING, Rows, Run, fold_kinds, folded_rows
from preddbg.ui.session import Session
from preddbg.ui.tables import ROOT, Index
from preddbg.ui.theme import SEVERITY_SHAPES, Look, colours, stop_look, verdict_look

_DISPLAY, _TIP = Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole
HEADINGS = ("", "Step", "Packet", "What it does", "Verdict")
_LOUD_OPS = (Op.SET_PREDICATION, Op.COND_EXEC, Op.PRED_EXEC)
_MOST_CACHED = 2000


class Column(IntEnum):
    GUTTER = 0
    STEP = 1
    PACKET = 2
    SUMMARY = 3
    VERDICT = 4


@dataclass(frozen=True, slots=True)
class Line:
    step: int
    level: int
    name: str
    summary: str
    summary_colour: QColor
    verdict: Look | None = None
    is_work: bool = False
    is_dimmed: bool = False
    fold_arrow: str = ""  # on a folded row, and on the first row of an unfolded run
    change: Change | None = None  # by a what-if

    def text(self, column: int) -> str:
        return ("", str(self.step), self.name, self.summary, str(self.verdict or ""))[column]


def step_line(analysis: Analysis, step: int, fold_arrow: str = "") -> Line:
    trace = analysis.trace
    names, c = analysis.names, colours()
    work, summary = trace.work.at(step), shown_summary(names, trace, step)
    decision = trace.work_decision(work[0]) if work else trace.decision(step)
    verdict = None
    if work or not decision.runs_for_certain:
        verdict = verdict_look(decision.verdict, decision.lean, decision.race, is_work=bool(work))
    elements = slice(work.start, work.stop)
    if len(work) > 1 and np.ptp(2 * trace.work_verdicts[elements] + trace.work_races[elements]):
        verdict = Look("◐", "mixed", c.text)
    is_dimmed = not decision.may_run and decision.verdict is not Verdict.DRAWN
    level, name = trace.steps.visit(step).level, shown_name(names, trace, step)
    colour = c.text if work else _summary_colour(analysis, step)
    if part := part_in_stop(analysis, step):
        summary, colour = f"{part} · {summary}".removesuffix(" · "), stop_look().colour
    if change := change_of(trace, step):
        summary, colour = f"✎ {change.value} · {summary}".removesuffix(" · "), c.edit
    return Line(step, level, name, summary, colour, verdict, bool(work), is_dimmed, fold_arrow, change)


def _summary_colour(analysis: Analysis, step: int) -> QColor:
    trace = analysis.trace
    c = colours()
    if (query := trace.queries.dumped_at(step)) and not query.is_dummy:
        return c.begin if step == query.begin_step else c.end
    if trace.steps.filler(step) in (Filler.GAP, Filler.MISSING_IB, Filler.BAD_HEADER):
        return c.unknown
    call = analysis.names.call(step)
    is_marker = call is not None and call.modelled and call.address == trace.steps.address(step)
    return c.text if is_marker or trace.steps.opcode_column[step] in _LOUD_OPS else c.muted


class PacketModel(QAbstractTableModel):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.rows = Rows(np.zeros(0, np.intp))
        self.is_folding = True
        self.opened: set[int] = set()  # a step in each run that the user unfolded
        self.cursor_row: int | None = None
        self.picked_row: int | None = None
        self._trace: Callable[[], Trace | None] = lambda: None  # weak, since the panel may be hidden
        self._kinds = np.zeros(0, np.uint8)
        self._pinned: set[int] = set()
        self._lines: dict[tuple[int, int], Line] = {}
        self._findings: dict[int, list[Finding]] = {}
        self._bookmarks: set[int] = set()
        self._notes: dict[int, str] = {}
        self._flipped = np.zeros(0, np.intp)

    @property
    def is_current(self) -> bool:
        return self.session.is_open and self._trace() is self.session.trace

    def rebuild(self) -> None:
        """Work out the rows again, from the filter or else the folds."""
        session, trace = self.session, self.session.trace
        self.beginResetModel()
        if not self.is_current:
            self._trace, self._kinds, self._flipped = ref(trace), fold_kinds(trace), session.flipped_steps
        self._read_marks()
        self._lines.clear()
        self._pinned = self._steps_to_pin()
        if session.filter_mask is not None:
            self.rows = Rows(np.flatnonzero(session.filter_mask))
        elif self.is_folding:
            self.rows = folded_rows(trace, self._kinds, self._pinned, self.opened)
        else:
            self.rows = Rows(np.arange(len(trace.steps)))
        self.endResetModel()

    def update_marks(self) -> bool:
        """Read the marks again. Return whether one has come or gone inside a fold."""
        self._read_marks()
        return self._steps_to_pin() != self._pinned

    def line(self, row: int) -> Line:
        """A folded row shows the packet at the cursor while the cursor is inside it."""
        step, cursor = int(self.rows.steps[row]), self.session.cursor
        key = step, cursor if row == self.cursor_row else -1
        if key not in self._lines:
            if len(self._lines) > _MOST_CACHED:
                self._lines.clear()
            fold, run = self.rows.fold(row), self.rows.run_at(step)
            if fold is None:
                self._lines[key] = step_line(
                    self.session.analysis, step, "▾" if run and run.start == step else ""
                )
            else:
                self._lines[key] = self._fold_line(fold, cursor if row == self.cursor_row else None)
        return self._lines[key]

    def marks(self, step: int) -> list[Look]:
        """The findings, flip, note and bookmark on a step, each with its words for a tooltip."""
        c = colours()
        marks = [
            Look(SEVERITY_SHAPES[each.severity], f"{each.id}: {each.message}", c.severity(each.severity))
            for each in self._findings.get(step, ())
        ]
        position = np.searchsorted(self._flipped, np.intp(step))
        if position < len(self._flipped) and self._flipped[position] == step:
            marks.append(Look("↻", "Flipped by a what-if", c.edit))
        if step in self._notes:
            marks.append(Look("✎", self._notes[step], c.changed))
        if step in self._bookmarks:
            marks.append(Look("⚑", "Bookmark", c.link))
        return marks

    def rowCount(self, parent: Index = ROOT) -> int:
        return len(self.rows.steps)

    def columnCount(self, parent: Index = ROOT) -> int:
        return len(HEADINGS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _DISPLAY) -> Any:
        return HEADINGS[section] if role == _DISPLAY and orientation is Qt.Orientation.Horizontal else None

    def data(self, index: Index, role: int = _DISPLAY) -> Any:
        if role not in (_DISPLAY, _TIP) or not self.is_current:
            return None
        line = self.line(index.row())
        if role == _DISPLAY:
            return line.text(index.column())
        if index.column() == Column.GUTTER:
            return "Click to set or clear a breakpoint (F9)"
        lines: list[Piece] = [line.name, line.summary, str(line.verdict or "")]
        return plain_tip(*lines, *map(str, self.marks(line.step)))

    def _fold_line(self, fold: Run, cursor: int | None) -> Line:
        if cursor is not None:
            line = step_line(self.session.analysis, cursor, "▸")
            return replace(line, summary=f"{cursor - fold.start + 1} of {fold.size:,} · {line.summary}")
        name = counted(fold.size, "padding packet" if fold.kind == PADDING else "state packet")
        return replace(
            step_line(self.session.analysis, fold.start, "▸"), name=name, summary="", is_dimmed=True
        )

    def _read_marks(self) -> None:
        notes = self.session.debugger.notes
        self._bookmarks, self._notes, self._findings = set(notes.bookmarks), notes.by_step, {}
        for finding in sorted(self.session.unmuted_findings, key=lambda each: each.severity.rank):
            self._findings.setdefault(finding.step, []).append(finding)

    def _steps_to_pin(self) -> set[int]:
        places = [point.place for point in self.session.debugger.breakpoints if point.place]
        stops = [cursor.step for cursor in map(self.session.debugger.places.cursor, places) if cursor]
        marked = {*stops, *self._bookmarks, *self._notes, *self._findings, *self.session.trace.steps.edited}
        return {step for step in marked if self._kinds[step]}
