"""Boxes in which a filter is typed, with completion and errors that point at their place."""

import numpy as np
from PySide6.QtCore import QEvent, QPoint, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QWidget

from preddbg.analysis.filter import FilterError, complete, match
from preddbg.errors import PreddbgError
from preddbg.ui.linked_text import plain_label
from preddbg.ui.session import Session
from preddbg.ui.tasks import later

_PAUSE_MILLISECONDS = 250
_VISIBLE_CHOICES = 9
_Key = Qt.Key
_ENTER = (_Key.Key_Return, _Key.Key_Enter)
_EXAMPLES = "draw and skipped\nlevel == ib2\nvertices > 1000\nwrites 0x1000..0x1080\nDB_COUNT_CONTROL"


class FilterEntry(QLineEdit):
    """Completes and checks a filter.

    The choices and the error lie over the window, and not in a popup, so that F3 and F5 still work.
    """

    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__()
        self.session = session
        self.setClearButtonEnabled(True)
        self.problem, self.choices = plain_label(), QListWidget()
        for name, overlay in (("problem", self.problem), ("choices", self.choices)):
            overlay.setParent(window)
            overlay.setObjectName(name)
            overlay.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            overlay.hide()
        self.problem.setWordWrap(True)
        self.choices.setFocusProxy(self)
        self.choices.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.choices.itemClicked.connect(self._insert)
        self._pause = later(self, self._apply, _PAUSE_MILLISECONDS)
        self.textEdited.connect(self._edited)

    def use(self, text: str) -> None:
        """Take the text after a pause in the typing, or raise PreddbgError."""
        match(self.session.analysis, text)

    def check(self) -> PreddbgError | None:
        """Use the text now. If it is bad, select the place."""
        error = self._apply()
        if isinstance(error, FilterError):
            self.setSelection(min((error.column or 1) - 1, len(self.text())), error.length)
        return error

    def show_text(self, text: str) -> None:
        self.setText(text)
        self._show_problem(None)

    def event(self, event: QEvent) -> bool:
        # Tab never gets as far as keyPressEvent.
        if (
            isinstance(event, QKeyEvent)
            and event.type() == QEvent.Type.KeyPress
            and self._take_key(event.key())
        ):
            event.accept()
            return True
        return super().event(event)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self.problem.hide()
        self.choices.hide()
        super().focusOutEvent(event)

    def _take_key(self, key: int) -> bool:
        choices = self.choices
        offering, row = choices.isVisible(), choices.currentRow()
        if offering and (key == _Key.Key_Tab or (row >= 0 and key in _ENTER)):
            self._insert(choices.item(max(row, 0)))
        elif offering and key in (_Key.Key_Up, _Key.Key_Down):
            choices.setCurrentRow((row + 1 if key == _Key.Key_Down else max(row, 0) - 1) % choices.count())
        elif offering and key == _Key.Key_Escape:
            choices.hide()
        elif key == _Key.Key_Down:
            self._offer()
        else:
            choices.hide()
            return False
        return True

    def _edited(self, text: str) -> None:
        self._pause.start()
        self.problem.hide()
        self.choices.hide()
        if text[: self.cursorPosition()][-1:].isidentifier() or text[: self.cursorPosition()].endswith(
            (".", '"')
        ):
            self._offer()

    def _offer(self) -> None:
        text, caret, choices = self.text(), self.cursorPosition(), self.choices
        completion = complete(self.session.analysis, text, caret)
        if completion.choices and completion.choices != (text[completion.start : caret],):
            choices.clear()
            choices.addItems(completion.choices)
            self._drop_down(choices, min(choices.count(), _VISIBLE_CHOICES) * choices.sizeHintForRow(0) + 8)

    def _insert(self, choice: QListWidgetItem) -> None:
        caret = self.cursorPosition()
        start = complete(self.session.analysis, self.text(), caret).start
        self.setText(self.text()[:start] + choice.text() + self.text()[caret:])
        self.setCursorPosition(start + len(choice.text()))
        self.choices.hide()
        self._pause.start()

    def _apply(self) -> PreddbgError | None:
        self._pause.stop()
        try:
            self.use(self.text())
        except PreddbgError as error:
            if not self.choices.isVisible():
                self._show_problem(error)
            return error
        self._show_problem(None)
        return None

    def _show_problem(self, error: PreddbgError | None) -> None:
        self.setProperty("invalid", error is not None)
        self.style().polish(self)
        self.problem.hide()
        if error and self.hasFocus():
            self.problem.setText(f"Column {error.column}: {error.cause}" if error.column else error.cause)
            self._drop_down(self.problem, self.problem.heightForWidth(self.width()))

    def _drop_down(self, overlay: QWidget, height: int) -> None:
        overlay.resize(self.width(), height)
        overlay.move(self.window().mapFromGlobal(self.mapToGlobal(QPoint(0, self.height() + 2))))
        overlay.show()
        overlay.raise_()


class FilterBox(FilterEntry):
    """The toolbar's, which filters the packets. A bad filter leaves the last good one in force."""

    finished = Signal()  # the keyboard can go back to the packets

    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(window, session)
        self.setPlaceholderText("Filter, as in: draw and skipped")
        self.setToolTip(f"Filter the packets (Ctrl+F). For example:\n{_EXAMPLES}")
        self.setMinimumWidth(150)
        self.setEnabled(False)
        session.opened.connect(self._follow_session)
        session.filter_changed.connect(self._follow_session)

    def use(self, text: str) -> None:
        self.session.set_filter(text)

    def take_focus(self) -> None:
        self.setFocus()
        self.selectAll()

    def find_match(self, backwards: bool = False) -> None:
        """Go to the next match, round the end."""
        session = self.session
        self.check()
        if session.filter_mask is None:
            self.take_focus()
            return
        steps = np.flatnonzero(session.filter_mask)
        if not len(steps):
            raise PreddbgError("No packet matches the filter.")
        index = (int(np.searchsorted(steps, session.cursor + (not backwards))) - backwards) % len(steps)
        session.debugger.go_to_step(int(steps[index]))
        session.say(f"Match {index + 1:,} of {len(steps):,}")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == _Key.Key_Escape:
            self.clear()
        elif event.key() not in _ENTER:
            super().keyPressEvent(event)
            return
        if self.check() is None:
            mask = self.session.filter_mask
            if mask is not None and not mask[self.session.cursor]:
                self.session.attempt(self.find_match)
            self.finished.emit()

    def _follow_session(self) -> None:
        self.setEnabled(True)
        if self.text().strip() != self.session.filter_text:
            self.show_text(self.session.filter_text)
