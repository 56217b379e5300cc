"""The Packets panel: every packet in run order."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QCursor, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QHBoxLayout, QMenu, QToolButton, QVBoxLayout, QWidget

from preddbg.debugger.as_text import steps_as_text
from preddbg.errors import PreddbgError
from preddbg.plain_text import counted
from preddbg.trace.steps import Filler
from preddbg.ui.actions import Action, Menu
from preddbg.ui.dialogs import LineDialog
from preddbg.ui.linked_text import plain_label
from preddbg.ui.packet_editing import PREDICATE_KEY, add_packet_verbs, add_predicate_key
from preddbg.ui.panels.packets.table import PacketTable
from preddbg.ui.panels.panel import Panel
from preddbg.ui.reproducer import SHRINK, shrink_and_show
from preddbg.ui.session import Session

MAX_COPIED = 10_000  # packets


class PacketsPanel(Panel):
    own_keys = (
        ("Previous or next row", "Up, Down"),
        ("Fold or unfold", "Left, Right"),
        ("Pick a row to run or copy to", "Shift+Up, Down"),
        PREDICATE_KEY,
    )

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.table = PacketTable(session)
        self.table.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.table.customContextMenuRequested.connect(self._show_menu)
        self.setFocusProxy(self.table)
        add_predicate_key(self.table, session)
        self.matches = plain_label(muted=True)
        clear = QToolButton()
        clear.setText("Show all")
        clear.clicked.connect(lambda: session.set_filter(""))
        self._filter_bar = QWidget()
        bar = QHBoxLayout(self._filter_bar)
        bar.setContentsMargins(10, 2, 6, 0)
        bar.addWidget(self.matches, 1)
        bar.addWidget(clear)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self._filter_bar)
        layout.addWidget(self.table)
        session.trace_changed.connect(self.table.packets.opened.clear)
        session.filter_changed.connect(self._filter_changed)
        session.findings_changed.connect(self._on_saved)

    def action_rows(self) -> Sequence[Action]:
        return (
            Action("run_to", "Run to the picked row", Menu.DEBUG, self._run_to, "Ctrl+F10", group=10),
            Action(
                "run_back_to",
                "Run back to the picked row",
                Menu.DEBUG,
                self._run_to,
                "Ctrl+Shift+F10",
                group=11,
            ),
            Action("copy_packets", "Copy packets as text", Menu.EDIT, self._copy, "Ctrl+Shift+C", group=20),
            Action(
                "fold",
                "Fold state and padding",
                Menu.VIEW,
                self._toggle_folding,
                "Ctrl+E",
                group=40,
                checked=lambda: self.table.packets.is_folding,
            ),
        )

    def trace_changed(self) -> None:
        self.table.fit_columns()
        self._show_rows()

    def saved_changed(self) -> None:
        if self.table.packets.update_marks():
            self.table.rebuild()
        self.table.viewport().update()

    def cursor_moved(self) -> None:
        self.table.show_cursor()

    def theme_changed(self) -> None:
        self.table.fit_columns()
        self.table.rebuild()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self._copy()
        else:
            event.ignore()

    def _show_rows(self) -> None:
        self.table.rebuild()
        self._filter_bar.setVisible(self.session.filter_mask is not None)
        self.matches.setText(
            f"{len(self.table.packets.rows):,} of {len(self.session.trace.steps):,} steps match"
        )

    def _filter_changed(self) -> None:
        self._mark_due(self.trace_changed, self.cursor_moved)

    def _toggle_folding(self) -> None:
        self.table.packets.is_folding ^= True
        self.table.packets.opened.clear()
        self._filter_changed()

    def _picked_step(self) -> int | None:
        row = self.table.packets.picked_row
        return None if row is None else int(self.table.packets.rows.steps[row])

    def _run_to(self) -> None:
        """With no picked row, take the one under the pointer."""
        self.catch_up()
        viewport, step = self.table.viewport(), self._picked_step()
        if step is None and viewport.underMouse():
            row = self.table.rowAt(viewport.mapFromGlobal(QCursor.pos()).y())
            step = self.table.packets.line(row).step if row >= 0 else None
        if step is None:
            raise PreddbgError("Point at a packet, or pick one with Shift and the arrow keys.")
        self._run_to_step(step)

    def _run_to_step(self, step: int) -> None:
        self.session.say(self.session.debugger.run_to(step).reason)

    def _copy(self) -> None:
        """Copy the packet at the cursor with its fields, or each packet from there to the picked row."""
        self.catch_up()
        session, picked = self.session, self._picked_step()
        if picked is None or picked == session.cursor:
            self._copy_packet(session.cursor)
            return
        first, last = sorted((picked, session.cursor))
        steps = np.arange(first, last + 1)
        if session.filter_mask is not None:
            steps = steps[session.filter_mask[steps]]
        if len(steps) > MAX_COPIED:
            session.said.emit(
                f"At most {MAX_COPIED:,} packets are copied. `preddbg list` prints them all.", True
            )
            return
        if session.attempt(lambda: self._copy_steps(steps.tolist())):
            session.say(f"Copied {counted(len(steps), 'packet')}")

    def _copy_packet(self, step: int) -> None:
        if self.session.attempt(lambda: self._copy_steps([step])):
            self.session.say(f"Copied step {step}")

    def _copy_steps(self, steps: list[int]) -> None:
        text = steps_as_text(self.session.analysis, steps, with_fields=len(steps) == 1)
        QApplication.clipboard().setText(text)

    def _show_menu(self, position: QPoint) -> None:
        row = self.table.rowAt(position.y())
        if row < 0:
            return
        session, debugger, step = self.session, self.session.debugger, self.table.packets.line(row).step
        has_range = self.table.packets.picked_row is not None
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction(f"Run to step {step}", lambda: self._run_to_step(step))
        verb = "Remove" if debugger.breakpoints.at(step) else "Set"
        menu.addAction(f"{verb} breakpoint", lambda: debugger.breakpoints.toggle_step(step))
        menu.addSeparator()
        verb = "Remove" if step in debugger.notes.bookmarks else "Add"
        menu.addAction(f"{verb} bookmark", lambda: debugger.notes.toggle_bookmark(step))
        menu.addAction("Note…", lambda: self._ask_for_note(step))
        menu.addSeparator()
        add_packet_verbs(menu, self, session, step)
        menu.addSeparator()
        menu.addAction("Copy as text", self._copy if has_range else lambda: self._copy_packet(step))
        if work := session.trace.work.at(step):
            menu.addAction(SHRINK, lambda: shrink_and_show(self, session, work[0] + 1))
        if session.trace.steps.filler(step) is Filler.MISSING_IB:
            menu.addAction(
                "Attach this IB…", lambda: session.ask_to_attach(session.trace.steps.location(step))
            )
        menu.popup(self.table.viewport().mapToGlobal(position))

    def _ask_for_note(self, step: int) -> None:
        notes = self.session.debugger.notes
        hint, old = "Leave it empty to remove the note.", notes.by_step.get(step, "")
        LineDialog(self, f"Note on step {step}", hint, lambda text: notes.write(text, step), old).open()
