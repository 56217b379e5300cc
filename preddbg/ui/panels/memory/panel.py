"""The Memory panel: words as hex after the packet at the cursor, and who wrote the selected one."""

from functools import partial
from string import hexdigits

from PySide6.QtCore import QEvent, QObject, QRegularExpression, QStringListModel, Qt
from PySide6.QtGui import QKeyEvent, QRegularExpressionValidator
from PySide6.QtWidgets import QCompleter, QLineEdit

from preddbg.analysis.causes.deciders import sources_of
from preddbg.analysis.causes.evidence import original
from preddbg.analysis.causes.why import explain_memory
from preddbg.analysis.naming.packet_edits import packet_edit_words
from preddbg.analysis.naming.text import Piece, say
from preddbg.capture.inputs import Disabled, DwordEdit, WordEdit
from preddbg.capture.memory import ADDRESS_MASK, is_placed
from preddbg.capture.saved import Breakpoint, Trigger
from preddbg.debugger.lookup import address_named
from preddbg.errors import PreddbgError
from preddbg.numerals import parse_hex
from preddbg.trace.decisions import Decision, Origin, Word
from preddbg.trace.locations import address_of, after, during, location_of, vmid_of
from preddbg.ui.cell_table import Cell, CellTable, Verb
from preddbg.ui.panel_parts import Sentences, side_by_side, stack, toggle_watch
from preddbg.ui.panels.memory.words import edited_cell, word_cell, word_state
from preddbg.ui.panels.panel import Panel
from preddbg.ui.session import Session
from preddbg.ui.theme import colours, mono_font

_ROW_BYTES = 16
_ROWS = 4096  # the table holds this many around the selection, and moves on when that reaches an edge
_MOST_REASONS = 12
_HEX_DIGITS = frozenset(hexdigits)
_CHORDS = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier


class MemoryPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.location: int | None = None  # of the selected word
        self._base = 0  # the location of the first row
        self._followed: Decision | None = None
        self._packet_edits: dict[int, DwordEdit | Disabled] = {}  # by address
        self.address = QLineEdit()
        self.address.setPlaceholderText("Address")
        self.address.setMinimumWidth(90)
        self._buffer_names = QStringListModel(self)
        self.address.setCompleter(QCompleter(self._buffer_names, self))
        self.table = CellTable(
            session,
            [("", 0), *[("", 10.4)] * (_ROW_BYTES // 4)],
            [
                Verb("Type a what-if value", "Return", self._edit),
                Verb("Remove the what-if", "Del", self._remove_edit),
                Verb("Previous write", ",", partial(self._step_write, True)),
                Verb("Next write", ".", partial(self._step_write, False)),
                Verb("Watch", "W", self._watch),
                Verb("Follow what the predicate reads", "P", self._follow_again, needs_row=False),
                Verb("Go to an address", "G", self._ask_address, needs_row=False),
                Verb("Attach a memory dump here", "M", lambda: session.ask_to_attach(self.location)),
            ],
        )
        self.own_keys = self.table.keys
        self.table.most_copied = 16
        self.table.setSelectionBehavior(CellTable.SelectionBehavior.SelectItems)
        self.following = self.table.button("Follow", "P")
        self.following.setCheckable(True)
        self.detail = Sentences(session, 3)
        self.detail.setFixedHeight(self.detail.minimumHeight())
        self.editor = QLineEdit(self.table.viewport())
        self.editor.setFont(mono_font(0.92))
        self.editor.setStyleSheet("padding: 0; border-radius: 0")
        self.editor.setValidator(
            QRegularExpressionValidator(QRegularExpression(r"\s*(0[xX])?[0-9a-fA-F]{1,8}\s*"))
        )
        self.editor.hide()
        buttons = (("◂ Write", ","), ("Write ▸", "."), ("Watch", "W"), ("Attach…", "M"))
        bar = side_by_side((self.address, 1), self.following, *(self.table.button(*each) for each in buttons))
        stack(self, bar, self.table, self.detail, grows=self.table)
        self.setFocusProxy(self.table)
        self._connect()

    def _connect(self) -> None:
        self.address.returnPressed.connect(self._address_typed)
        self.editor.installEventFilter(self)
        self.table.installEventFilter(self)
        self.table.picked.connect(self._picked)
        self.table.doubleClicked.connect(self._edit)
        self.table.verticalScrollBar().valueChanged.connect(self.editor.hide)
        self.session.opened.connect(self._opened)
        self.session.memory_requested.connect(self._requested)

    def trace_changed(self) -> None:
        self._followed = None
        edits = self.session.debugger.what_if.edits
        self._packet_edits = {each.address: each for each in edits.of(DwordEdit)}
        self._packet_edits.update((each.packet, each) for each in edits.of(Disabled))
        self._buffer_names.setStringList([symbol.name for symbol in self.session.trace.capture.symbols])

    def saved_changed(self) -> None:
        self.table.show_rows(_ROWS, self._cells)

    def theme_changed(self) -> None:
        self.saved_changed()

    def cursor_moved(self) -> None:
        if self.following.isChecked():
            self._follow()
        self.saved_changed()
        self._describe()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        key = event if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress else None
        if watched is self.table:
            if key and key.text() in _HEX_DIGITS and not key.modifiers() & _CHORDS:
                self._edit()
                self.editor.setText(key.text())
                return True
        elif key and key.key() == Qt.Key.Key_Escape:
            self.table.setFocus()
            return True
        elif key and key.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            if self.editor.hasAcceptableInput():
                self._value_typed()
            return True
        elif event.type() == QEvent.Type.FocusOut:
            self.editor.hide()
        return False

    @property
    def _address(self) -> int:
        return address_of(self.location or 0)

    def _read(self, location: int) -> Word:
        return self.session.trace.memory.read(location, after(self.session.cursor))

    def _opened(self) -> None:
        self.location = None
        self.following.setChecked(True)
        self.address.clear()

    def _follow(self) -> None:
        """Before any predicate, show what the first will read. With none at all, show the packets."""
        trace, step, work = self.session.trace, self.session.cursor, self.session.debugger.work_index
        own = trace.decision(step) if work is None else trace.work_decision(work)
        decision = own if own.step >= 0 else trace.predicate(step)
        if decision is self._followed and self.location is not None:
            return
        self._followed, sources = decision, sources_of(decision)
        if not sources and self.location is None:
            sources = next(filter(None, map(sources_of, trace.decisions)), ())
            start = trace.steps.location(min(1, len(trace.steps) - 1))
            self._show(start if is_placed(address_of(start)) else 0)
        if sources:
            location = sources[-1].location
            if sources[-1].kind is None:  # a driver's scratch is of less use than the word copied to it
                location = original(trace.memory.read(location, during(sources[-1].step))).location
            if location != self.location:
                self._show(location)

    def _follow_again(self) -> None:
        self.following.setChecked(True)
        self.location = None
        self.cursor_moved()

    def _show(self, location: int) -> None:
        """Select a word, with its row at the top."""
        self.location = location & ~3
        first = min(max(self._address - _ROWS * _ROW_BYTES // 2, 0), ADDRESS_MASK + 1 - _ROWS * _ROW_BYTES)
        self._base = location_of(vmid_of(location), first & -_ROW_BYTES)
        self.saved_changed()
        row, offset = divmod(self.location - self._base, _ROW_BYTES)
        self.table.select(row, 1 + offset // 4)
        self.table.scrollTo(self.table.currentIndex(), CellTable.ScrollHint.PositionAtTop)

    def _go(self, location: int) -> None:
        self.following.setChecked(False)
        self._show(location)
        self._describe()

    def _requested(self, location: int) -> None:
        if is_placed(address_of(location)):
            self.reveal()
            self._go(location)
        else:
            self.session.say("The capture does not say where that buffer lies")

    def _ask_address(self) -> None:
        self.address.setFocus()
        self.address.selectAll()

    def _address_typed(self) -> None:
        trace = self.session.trace
        try:
            address = address_named(trace, self.address.text())
        except PreddbgError as error:
            self.detail.show_lines([str(error)])
            self.session.said.emit(str(error), True)
            return
        self._go(location_of(vmid_of(trace.steps.location(self.session.cursor)), address))
        self.table.setFocus()

    def _picked(self, row: int) -> None:
        column = max(self.table.currentIndex().column(), 1)
        self.table.select(row, column)
        self.location = self._base + row * _ROW_BYTES + 4 * (column - 1)
        self.following.setChecked(False)
        if row in (0, _ROWS - 1):
            self._show(self.location)
        self._describe()

    def _cells(self, row: int) -> list[Cell]:
        names, start = self.session.names, self._base + row * _ROW_BYTES
        watches = [p for p in self.session.debugger.breakpoints if p.trigger is Trigger.MEMORY and p.enabled]
        cells = [Cell(names.address(start), colours().muted, mono=True, elide=Qt.TextElideMode.ElideMiddle)]
        for location in range(start, start + _ROW_BYTES, 4):
            watched = any(-4 < address_of(location) - p.address < p.size_bytes for p in watches)
            word, edit = self._read(location), self._packet_edits.get(address_of(location))
            plain = word_cell(self.session.analysis, word, self.session.cursor, watched=watched)
            cells.append(edited_cell(edit, word) if edit else plain)
        return cells

    def _describe(self) -> None:
        if self.location is None:
            return
        reasons = explain_memory(self.session.analysis, self.location, self.session.cursor)
        lines: list[Piece] = [word_state(self.session.analysis, self._read(self.location))]
        if edit := self._packet_edits.get(self._address):
            lines.append(say("✎ What if: ", packet_edit_words(self.session.names, self.session.trace, edit)))
        lines += [say("↳ " * bool(each.depth), each.text.capitalised()) for each in reasons[:_MOST_REASONS]]
        self.detail.show_lines(lines)

    def _step_write(self, backwards: bool) -> None:
        self.following.setChecked(False)
        self.session.say(self.session.debugger.step_write(self._address, 4, backwards).reason)

    def _watch(self) -> None:
        toggle_watch(self.session, Breakpoint(Trigger.MEMORY, address=self._address))

    def _edit(self) -> None:
        edit = self._packet_edits.get(self._address)
        lean = edit.value if isinstance(edit, DwordEdit) else self._read(self.location or 0).lean
        self.table.scrollTo(self.table.currentIndex())
        self.editor.setText("" if lean is None else f"{lean:08x}")
        self.editor.setGeometry(self.table.visualRect(self.table.currentIndex()))
        self.editor.selectAll()
        self.editor.show()
        self.editor.setFocus()
        self.session.say("Type the word in hex. Enter runs the capture with it, and Escape cancels")

    def _value_typed(self) -> None:
        session, location, value = self.session, self.location or 0, parse_hex(self.editor.text())
        self.following.setChecked(False)
        self.table.setFocus()

        def done() -> None:
            word, names = self._read(location), session.names
            if word.origin is Origin.EDITED or word.write is None:
                session.say(f"What if {names.address(location)} holds {value:#x}")
            else:
                writer = names.actor(word.write.step).words
                session.said.emit(f"The what-if holds only until {writer} writes this word", True)

        session.change(lambda: session.debugger.what_if.word(address_of(location), value), done=done)

    def _remove_edit(self) -> None:
        what_if = self.session.debugger.what_if
        words = [each for each in what_if.edits.of(WordEdit) if each.address == self._address]
        if own := [*words, *filter(None, [self._packet_edits.get(self._address)])]:
            self.session.change(lambda: what_if.set(what_if.edits.without(*own)))
        else:
            self.session.say("This word has no what-if")
