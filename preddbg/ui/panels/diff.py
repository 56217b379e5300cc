"""The Diff panel: the work whose verdict differs in another capture, with the reason on each side."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from PySide6.QtWidgets import QApplication, QFileDialog

from preddbg.analysis.causes.why import sentence_for
from preddbg.analysis.comparison.changes import Change
from preddbg.analysis.comparison.conditions import ConditionChange
from preddbg.analysis.naming.text import Link, Piece, Target, say
from preddbg.analysis.run import Analysis
from preddbg.debugger.debugger import Debugger
from preddbg.plain_text import counted, printable
from preddbg.ui.actions import Action, Menu
from preddbg.ui.cell_table import Cell, CellTable, Verb
from preddbg.ui.linked_text import plain_label
from preddbg.ui.panel_parts import Sentences, side_by_side, stack
from preddbg.ui.panels.panel import Panel
from preddbg.ui.session import Session
from preddbg.ui.theme import colours, verdict_look

_INVITATION = "Compare this capture with another (Ctrl+D) to see whose verdict changed, and why."


class DiffPanel(Panel):
    """In each Change, `before` is the other capture and `after` the open one."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.other: Debugger | None = None
        self._changes: Sequence[Change] = ()
        self.table = CellTable(
            session,
            [("Work", 9), ("There", 0), ("Here", 0)],
            [
                Verb("Go to the draw", "Return", lambda: self._go(self.table.row)),
                Verb("Swap to the other capture", "S", self._swap, needs_row=False),
                Verb("Compare with…", "Ctrl+D", self._choose, needs_row=False),
                Verb("Stop comparing", "Del", self._forget, needs_row=False),
                Verb("Copy both reasons", "R", self._copy_reasons),
            ],
        )
        self.own_keys = self.table.keys[1:2]
        self.summary = plain_label(muted=True)
        self.summary.setMinimumWidth(1)
        self.reasons = Sentences(session, 2)
        self._while_comparing = self.table.button("Swap", "S"), self.table.button("Close", "Del")
        bar = side_by_side(
            self.table.button("Compare with…", "Ctrl+D"), *self._while_comparing, (self.summary, 1)
        )
        body = side_by_side((self.table, 8), (self.reasons, 5))
        stack(self, bar, body, grows=body)
        self.setFocusProxy(self.table)
        self.table.picked.connect(self._go)
        session.opened.connect(self._opened)

    def action_rows(self) -> Sequence[Action]:
        return (Action("compare", "Compare with…", Menu.FILE, self._choose, "Ctrl+D", group=20),)

    def compare_with(self, *paths: Path) -> None:
        def compare(other: Debugger) -> None:
            self._set_other(other)
            self.table.setFocus()

        self.session.load(
            lambda progress: Debugger.open(*paths, progress=progress),
            f"Opening {paths[0].name}",
            done=compare,
            tag="compare",
        )

    def trace_changed(self) -> None:
        other = self.other
        self._changes = other.compare(self.session.debugger) if other else ()
        name = printable(other.trace.capture.name) if other else ""
        self.summary.setText(f"{counted(len(self._changes), 'change')}. “There” is {name}" if other else "")
        self.table.empty_text = (
            "Both captures do the same work, with the same verdicts and conditions." if other else _INVITATION
        )
        self.badge_changed.emit(f"{len(self._changes):,}" if other else "")
        for button in self._while_comparing:
            button.setVisible(other is not None)
        self.table.set_digits(0, 8 + len(str(len(self.session.trace.work))))
        self.reasons.setVisible(bool(self._changes))
        self.theme_changed()
        self.table.select(max(self.table.row, 0))
        self._explain()

    def theme_changed(self) -> None:
        self.table.show_rows(len(self._changes), self._cells)

    def _cells(self, row: int) -> list[Cell]:
        change = self._changes[row]
        there, here = change.runs
        analysis, index = (there, change.before) if change.after is None else (here, change.after)
        name = analysis.names.work(index or 0).words.capitalize()
        return [
            Cell(name, colours().muted if change.after is None else None, tip=lambda: change.title),
            _verdict_cell(there, change.before),
            _verdict_cell(here, change.after, change.changed_aspects),
        ]

    def _explain(self) -> None:
        """The other capture's reason has no links, since its steps are not this one's."""
        if self.table.row < 0:
            return
        change = self._changes[self.table.row]
        there, here = "There: no such work.", say("Here: no such work.")
        if change.before is not None:
            there = f"There, {change.runs[0].names.work(change.before).words}. {change.why_before}"
        if change.after is not None:
            here = say(
                "Here, ",
                self.session.names.work(change.after),
                ". ",
                sentence_for(change.runs[1], change.after),
            )
        self.reasons.show_lines(
            [*map(_condition_line, change.conditions), there, here, *_packet_lines(change)]
        )

    def _go(self, row: int) -> None:
        self._explain()
        if (index := self._changes[row].after) is None:
            self.session.say("Only the other capture has this work. Swap (S) to go there")
        else:
            self.session.debugger.go_to_draw(index + 1)

    def _copy_reasons(self) -> None:
        QApplication.clipboard().setText(f"{self._changes[self.table.row].title}\n{self.reasons.text}")
        self.session.say("Copied both reasons")

    def _choose(self) -> None:
        folder = next((str(path.parent) for path in self.session.debugger.paths), "")
        if chosen := QFileDialog.getOpenFileNames(self, "Compare with", folder)[0]:
            self.compare_with(*map(Path, chosen))

    def _swap(self) -> None:
        mine, other = self.session.debugger, self.other
        if other is None:
            return
        row = self.table.row
        index = self._changes[row].before if row >= 0 else None

        def swapped() -> None:
            self._set_other(mine)
            self.table.select(row)
            self._explain()
            self.table.setFocus()
            if index is not None:
                other.go_to_draw(index + 1)

        self.session.open(lambda _: other, then=swapped)

    def _forget(self) -> None:
        self._set_other(None)

    def _set_other(self, other: Debugger | None) -> None:
        self.other = other
        self.table.select(-1)
        self._on_trace()
        self.reveal()

    def _opened(self) -> None:
        self.other = None
        self.badge_changed.emit("")


def _condition_line(change: ConditionChange) -> str:
    return f"{change.aspect.words.capitalize()}: there {change.before}, here {change.after}."


def _packet_lines(change: Change) -> Iterator[Piece]:
    for packet in change.packets:
        if packet.before:
            yield f"− There, {packet.before}"
        if side := packet.after:
            yield say("+ Here, ", Link(side.place, Target.STEP, side.step), f": {side.words}")


def _verdict_cell(analysis: Analysis, index: int | None, changed_aspects: str = "") -> Cell:
    if index is None:
        return Cell("absent", colours().muted)
    decision = analysis.trace.work_decision(index)
    look = verdict_look(decision.verdict, decision.lean, decision.race)
    text = f"? changed {changed_aspects}" if changed_aspects else str(look)
    return Cell(text, look.colour, tip=lambda: sentence_for(analysis, index))
