"""The Notes panel: bookmarks and notes on packets. A note is kept as it is typed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit

from preddbg.capture.saved import Note
from preddbg.plain_text import printable
from preddbg.ui.actions import Action, Menu
from preddbg.ui.cell_table import Cell, CellTable, Verb
from preddbg.ui.linked_text import plain_label
from preddbg.ui.panel_parts import side_by_side, stack
from preddbg.ui.panels.panel import Panel
from preddbg.ui.session import Session
from preddbg.ui.theme import colours


class NotesPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._rows: list[int | Note] = []  # steps, then the notes whose packet does not run
        self._texts: dict[int, str] = {}
        self._bookmarks: set[int] = set()
        self._step: int | None = None  # whose note the editor holds
        self._is_syncing = False
        self.table = CellTable(
            session,
            [("", 1.4), ("", 11), ("", 0)],
            [
                Verb("Edit the note", "Return", self._edit_selected),
                Verb("Delete the note and bookmark", "Del", self._delete),
                Verb("Bookmark the packet at the cursor", "Ctrl+B", self._toggle_bookmark, needs_row=False),
            ],
        )
        self.own_keys = self.table.keys[:2]
        self.table.empty_text = "No bookmarks or notes yet. Ctrl+B bookmarks the packet at the cursor."
        self.editor = QPlainTextEdit()
        self.editor.setTabChangesFocus(True)
        self.editor.setMinimumHeight(30)
        self.editor.setPlaceholderText("Type a note. It is saved with the capture.")
        self.subject = plain_label(muted=True)
        self.subject.setMinimumWidth(1)
        bar = side_by_side(
            self.table.button("⚑ Bookmark", "Ctrl+B"), self.table.button("Delete", "Del"), None
        )
        bar.addWidget(self.subject)
        body = side_by_side((self.table, 3), (self.editor, 2))
        stack(self, bar, body, grows=body)
        self.setFocusProxy(self.table)
        self.table.picked.connect(self._go)
        self.editor.textChanged.connect(self._typed)
        self.theme_changed()
        leave = QShortcut(QKeySequence("Escape"), self.editor)
        leave.setContext(Qt.ShortcutContext.WidgetShortcut)
        leave.activated.connect(self.table.setFocus)
        session.saved_changed.connect(self._count)
        session.trace_changed.connect(self._count)

    def action_rows(self) -> Sequence[Action]:
        return (
            Action("bookmark", "Toggle bookmark", Menu.GO, self._toggle_bookmark, "Ctrl+B", group=60),
            Action(
                "next_bookmark", "Next bookmark", Menu.GO, partial(self._step_bookmark, False), "F2", group=60
            ),
            Action(
                "previous_bookmark",
                "Previous bookmark",
                Menu.GO,
                partial(self._step_bookmark, True),
                "Shift+F2",
                group=60,
            ),
            Action("note", "Write a note on this packet", Menu.EDIT, self._edit, "Ctrl+Shift+B", group=60),
        )

    def theme_changed(self) -> None:
        self.editor.setStyleSheet(
            f"QPlainTextEdit {{ background: {colours().raised.name()}; border-radius: 4px }}"
        )
        self.table.show_rows(len(self._rows), self._cells)

    def saved_changed(self) -> None:
        debugger = self.session.debugger
        self._texts, self._bookmarks = debugger.notes.by_step, set(debugger.notes.bookmarks)
        lost = [note for note in debugger.saved.notes if debugger.places.cursor(note.place) is None]
        self._rows = [*sorted({*self._texts, *self._bookmarks}), *lost]
        self.table.show_rows(len(self._rows), self._cells)
        self.cursor_moved()

    def cursor_moved(self) -> None:
        step = self.session.cursor
        if step in self._texts or step in self._bookmarks:
            self.table.select(self._rows.index(step))
        self.subject.setText(f"Note on {self.session.names.actor(step).words}")
        text = self._texts.get(step, "")
        if not self._is_syncing and (step != self._step or text != self.editor.toPlainText()):
            self._is_syncing = True
            self.editor.setPlainText(text)
            self._is_syncing = False
        self._step = step

    def _count(self) -> None:
        notes = self.session.debugger.notes
        self.badge_changed.emit(str(len({*notes.bookmarks, *notes.by_step}) or ""))

    def _cells(self, row: int) -> list[Cell]:
        item, names, c = self._rows[row], self.session.names, colours()
        if isinstance(item, Note):
            return [Cell(), Cell("Does not run", c.muted), Cell(printable(item.text), tip=lambda: item.text)]
        text = self._texts.get(item, "")
        work = self.session.trace.work.at(item)
        return [
            Cell("⚑" if item in self._bookmarks else "", c.link),
            Cell((names.work(work[0]).words if work else names.place(item)).capitalize(), c.link),
            Cell(printable(text), tip=lambda: text) if text else Cell(names.summary(item), c.muted),
        ]

    def _typed(self) -> None:
        if not self._is_syncing:
            self._is_syncing = True
            self.session.debugger.notes.write(self.editor.toPlainText(), self._step)
            self._is_syncing = False

    def _go(self, row: int) -> None:
        if isinstance(item := self._rows[row], int):
            self.session.debugger.go_to_step(item)

    def _edit(self) -> None:
        self.reveal()
        self.editor.activateWindow()
        self.editor.setFocus()
        self.editor.moveCursor(QTextCursor.MoveOperation.End)

    def _edit_selected(self) -> None:
        if isinstance(self._rows[self.table.row], int):
            self._go(self.table.row)
            self._edit()

    def _delete(self) -> None:
        debugger, item = self.session.debugger, self._rows[self.table.row]
        if isinstance(item, Note):
            debugger.keep(replace(debugger.saved, notes=tuple(n for n in debugger.saved.notes if n != item)))
            return
        debugger.go_to_step(item)
        if item in self._texts:
            self.editor.selectAll()
            self.editor.textCursor().removeSelectedText()
            self.session.say("Note deleted. Ctrl+Z in the note's box brings it back")
        if item in self._bookmarks:
            debugger.notes.toggle_bookmark(item)

    def _toggle_bookmark(self) -> None:
        notes, step = self.session.debugger.notes, self.session.cursor
        notes.toggle_bookmark()
        self.session.say(f"Bookmark {'set' if step in notes.bookmarks else 'removed'}")

    def _step_bookmark(self, backwards: bool) -> None:
        self.session.say(self.session.debugger.step_bookmark(backwards).reason)
