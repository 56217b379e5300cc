"""The toolbar's filter box, with completion and errors that point at their place."""

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QStringListModel, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QCompleter, QLineEdit, QWidget

from preddbg.analysis.filter import FilterError, complete
from preddbg.errors import PreddbgError
from preddbg.ui.linked_text import plain_label
from preddbg.ui.session import Session
from preddbg.ui.tasks import later

_PAUSE_MILLISECONDS = 250
_ENTER = (Qt.Key.Key_Return, Qt.Key.Key_Enter)
_EXAMPLES = "draw and skipped\nlevel == ib2\nvertices > 1000\nwrites 0x1000..0x1080\nDB_COUNT_CONTROL"


class FilterBox(QLineEdit):
    finished = Signal()  # the keyboard can go back to the packets

    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__()
        self._session = session
        self.setPlaceholderText("Filter, as in: draw and skipped")
        self.setToolTip(f"Filter the packets (Ctrl+F). For example:\n{_EXAMPLES}")
        self.setClearButtonEnabled(True)
        self.setMinimumWidth(150)
        self.setMaximumWidth(380)
        self.setEnabled(False)
        self.problem = plain_label()
        self.problem.setParent(window)
        self.problem.setObjectName("problem")
        self.problem.setWordWrap(True)
        self.problem.hide()
        self._choices = QStringListModel(self)
        self._completer = QCompleter(self._choices, self)
        self._completer.setCompletionMode(QCompleter.CompletionMode.UnfilteredPopupCompletion)
        self._completer.setWidget(self)
        self._completer.activated.connect(self._insert)
        self._pause = later(self, self._apply, _PAUSE_MILLISECONDS)
        self.textEdited.connect(self._edited)
        session.opened.connect(self._opened)
        session.filter_changed.connect(self._follow_session)

    @property
    def offered(self) -> list[str]:
        return self._choices.stringList() if self._completer.popup().isVisible() else []

    def take_focus(self) -> None:
        self.setFocus()
        self.selectAll()

    def find_match(self, backwards: bool = False) -> None:
        """Go to the next match, round the end."""
        session = self._session
        if session.filter_mask is None:
            self.take_focus()
            return
        steps = np.flatnonzero(session.filter_mask)
        if not len(steps):
            raise PreddbgError("No packet matches the filter.")
        side = (
            np.searchsorted(steps, session.cursor) - 1
            if backwards
            else np.searchsorted(steps, session.cursor, "right")
        )
        index = int(side) % len(steps)
        session.debugger.go_to_step(int(steps[index]))
        session.say(f"Match {index + 1:,} of {len(steps):,}")

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress and self._take_key(event):
            event.accept()
            return True
        return super().event(event)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self.problem.hide()
        super().focusOutEvent(event)

    def _take_key(self, event: QKeyEvent) -> bool:
        popup, key, offered = self._completer.popup(), event.key(), self.offered
        chosen = [index.row() for index in popup.selectionModel().selectedIndexes()] if offered else []
        if offered and (key == Qt.Key.Key_Tab or (chosen and key in _ENTER)):
            self._insert(offered[chosen[0] if chosen else 0])
        elif key in _ENTER:
            popup.hide()
            self._submit()
        elif key == Qt.Key.Key_Escape and offered:
            popup.hide()
        elif key == Qt.Key.Key_Escape:
            self.clear()
            self._apply()
            self.finished.emit()
        elif key == Qt.Key.Key_Down and not offered:
            self._offer()
        else:
            return False
        return True

    def _edited(self, text: str) -> None:
        self._pause.start()
        self.problem.hide()
        if text[: self.cursorPosition()][-1:].strip():
            self._offer()
        else:
            self._completer.popup().hide()

    def _offer(self) -> None:
        text, caret = self.text(), self.cursorPosition()
        completion = complete(self._session.trace, text, caret)
        self._choices.setStringList(list(completion.choices))
        if completion.choices and completion.choices != (text[completion.start : caret],):
            self._completer.complete()
            self._completer.popup().selectionModel().clear()
        else:
            self._completer.popup().hide()

    def _insert(self, choice: str) -> None:
        caret = self.cursorPosition()
        start = complete(self._session.trace, self.text(), caret).start
        self.setSelection(start, caret - start)
        self.insert(choice)
        self._completer.popup().hide()

    def _apply(self) -> PreddbgError | None:
        """A filter that cannot be read leaves the last good one in force."""
        self._pause.stop()
        try:
            self._session.set_filter(self.text())
        except PreddbgError as error:
            if not self.offered:
                self._show_problem(error)
            return error
        self._show_problem(None)
        return None

    def _submit(self) -> None:
        error, mask = self._apply(), self._session.filter_mask
        if isinstance(error, FilterError):
            self.setSelection(min((error.column or 1) - 1, len(self.text())), error.length)
        elif error is None:
            if mask is not None and not mask[self._session.cursor]:
                self._session.attempt(self.find_match)
            self.finished.emit()

    def _show_problem(self, error: PreddbgError | None) -> None:
        self.setProperty("invalid", error is not None)
        self.style().polish(self)
        self.problem.setVisible(error is not None and self.hasFocus())
        if error:
            self.problem.setText(f"Column {error.column}: {error.cause}" if error.column else error.cause)
            self.problem.resize(self.width(), self.problem.heightForWidth(self.width()))
            self.problem.move(self.window().mapFromGlobal(self.mapToGlobal(QPoint(0, self.height() + 2))))
            self.problem.raise_()

    def _opened(self) -> None:
        self.setEnabled(True)
        self._follow_session()

    def _follow_session(self) -> None:
        if self.text().strip() != self._session.filter_text:
            self.setText(self._session.filter_text)
            self._show_problem(None)
