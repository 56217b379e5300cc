"""The iteration picker: a control for each loop round the current call, over the verdict of each turn."""

from collections.abc import Callable
from functools import partial
from html import escape

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QResizeEvent
from PySide6.QtWidgets import (
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QMenu,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from preddbg.analysis.naming.turns import LoopSteps
from preddbg.errors import PreddbgError
from preddbg.plain_text import printable
from preddbg.trace.verdicts import Verdict
from preddbg.ui.linked_text import plain_label
from preddbg.ui.panels.variables.strip import RACE, TurnOutcomes, TurnStrip, outcome_look
from preddbg.ui.segments import Segments
from preddbg.ui.session import Session
from preddbg.ui.theme import colours, mono_font

_MOST_BUTTONS = 5
_MOST_LOOPS = 3  # the innermost ones get a control
_SOUGHT: dict[str, int] = {
    "skipped": Verdict.SKIPPED,
    "drawn": Verdict.DRAWN,
    "unknown": Verdict.UNKNOWN,
    "raced": RACE,
}


class TurnBox(QLineEdit):
    """Takes a value of a loop's variable. Up and Down go to the next turn and the previous."""

    stepped = Signal(int)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        distances: dict[int, int] = {
            Qt.Key.Key_Up: 1,
            Qt.Key.Key_Down: -1,
            Qt.Key.Key_PageUp: 10,
            Qt.Key.Key_PageDown: -10,
        }
        if event.key() in distances:
            self.stepped.emit(distances[event.key()])
        else:
            super().keyPressEvent(event)


class LoopControl(QWidget):
    """One loop's turns: a button for each if they are few, and otherwise a box between two arrows."""

    chosen = Signal(int)  # a place among the turns
    typed = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self._place = 0
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
        self.name = plain_label(muted=True)
        self.buttons = Segments()
        self.box = TurnBox()
        self.total = plain_label(muted=True)
        self.previous = self._arrow("‹", "The previous turn", -1)
        self.next = self._arrow("›", "The next turn", 1)
        self.name.setFont(mono_font(0.92))
        self.box.setFont(mono_font(0.92))
        self.box.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.box.setStyleSheet("padding: 1px 2px")
        self.box.setFixedWidth(self.box.fontMetrics().horizontalAdvance("000000") + 8)
        self.box.setToolTip("Type a value and press Enter. Up and Down go turn by turn.")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 8, 0)
        layout.setSpacing(3)
        for each in (self.name, self.buttons, self.previous, self.box, self.next, self.total):
            layout.addWidget(each)
        self.buttons.chosen.connect(self.chosen)
        self.box.stepped.connect(self._step)
        self.box.returnPressed.connect(lambda: self.typed.emit(self.box.text()))

    def show_turns(self, name: str, label: Callable[[int], str], *, count: int, place: int) -> None:
        self._place = place
        is_few = count <= _MOST_BUTTONS
        self.name.setText(printable(name))
        self.box.setAccessibleName(f"The value of {name}")
        self.buttons.show_choices([label(each) for each in range(count)] if is_few else [], place)
        self.box.setText(label(place))
        counts_from_zero = label(count - 1) == str(count - 1)
        self.total.setText(f"of {count:,}" if counts_from_zero else f"({count:,} turns)")
        self.buttons.setVisible(is_few)
        for each in (self.previous, self.box, self.next, self.total):
            each.setVisible(not is_few)

    def _arrow(self, text: str, tip: str, distance: int) -> QToolButton:
        button = QToolButton()
        button.setText(text)
        button.setToolTip(tip)
        button.setAutoRepeat(True)
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        button.clicked.connect(lambda: self._step(distance))
        return button

    def _step(self, distance: int) -> None:
        self.chosen.emit(self._place + distance)


class Picker(QWidget):
    """Moves the cursor to the same line in another turn."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._loop: LoopSteps | None = None
        self._choices: dict[
            int, NDArray[np.int64]
        ] = {}  # the turns of each loop that has a control, by depth
        self._depth = 0  # of the loop that the strip shows
        self._sought = "skipped"
        self._said: list[str] = []  # the parts of the summary, as rich text
        self.controls = [LoopControl() for _ in range(_MOST_LOOPS)]
        self.strip = TurnStrip()
        self.summary = QLabel()
        self.summary.setTextFormat(Qt.TextFormat.RichText)
        self.summary.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.seek = self._seek_button()
        self._lay_out()
        for index, control in enumerate(self.controls):
            control.chosen.connect(partial(self._control_chose, index))
            control.typed.connect(partial(self._control_typed, index))
        self.strip.chosen.connect(lambda place: self._go(self._depth, place))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._say(self._said)

    def drop_trace(self) -> None:
        self._loop = None
        self.strip.show_turns(None)

    def follow_cursor(self) -> None:
        step = self._session.cursor
        loop = self._loop = self._session.analysis.script.loop_at(step)
        iterations = loop.iterations(step) if loop else []
        depths = range(len(iterations))[-_MOST_LOOPS:]
        self._choices = {depth: loop.choices(step, depth) for depth in depths} if loop else {}
        for index, control in enumerate(self.controls):
            control.setVisible(index < len(depths))
        self.seek.setVisible(loop is not None)
        if loop is None:
            self.strip.show_turns(None)
            self._say([_coloured("The current call is in no loop.")])
            return
        places = {depth: int(self._choices[depth].searchsorted(iterations[depth].turn)) for depth in depths}
        for control, depth in zip(self.controls, depths, strict=False):
            count, label = len(self._choices[depth]), partial(self._label, depth)
            control.show_turns(iterations[depth].name, label, count=count, place=places[depth])
        self._depth = max(reversed(depths), key=lambda depth: len(self._choices[depth]))
        work, turns = loop.work(step, self._depth)
        counts = np.zeros((len(self._choices[self._depth]), RACE + 1), np.int64)
        np.add.at(counts, (self._choices[self._depth].searchsorted(turns), self._outcomes(work)), 1)
        shown = TurnOutcomes(counts, partial(self._label, self._depth), iterations[self._depth].name)
        self.strip.show_turns(shown, places[self._depth])
        others = [str(each) for depth, each in enumerate(iterations) if depth < self._depth]
        self._summarise(work, counts.sum(axis=0), others)

    def go_by(self, distance: int) -> None:
        """Go so many turns along the loop that the strip shows."""
        self.follow_cursor()
        if self._loop is None:
            raise PreddbgError("The current call is in no loop.")
        self._go(self._depth, self.strip.place + distance)

    def go_to_next(self, sought: str) -> None:
        """Go to the next turn whose work is so, round the end."""
        self._sought = sought
        self.seek.setText(f"Next {sought}")
        if self._loop is None:
            return
        session = self._session
        work, turns = self._loop.work(session.cursor, self._depth)
        steps = session.trace.work.step_column[work]
        if sought in _SOUGHT:
            is_wanted = self._outcomes(work) == _SOUGHT[sought]
        elif sought == "flipped":
            is_wanted = np.isin(steps, session.flipped_steps)
        else:
            flagged = [step for each in session.unmuted_findings for step in (each.step, *each.related)]
            turns = self._loop.turns_of(session.cursor, self._depth, flagged)
            is_wanted = np.ones(len(turns), np.bool_)
        places = np.unique(self._choices[self._depth].searchsorted(turns[is_wanted]))
        if not len(places):
            session.say(f"No turn of this loop is {sought}")
            return
        self._go(self._depth, int(places[places.searchsorted(self.strip.place, "right") % len(places)]))

    def _outcomes(self, work: NDArray[np.intp]) -> NDArray[np.int64]:
        trace = self._session.trace
        is_race = trace.work_races[work] & (trace.work_verdicts[work] != Verdict.UNKNOWN)
        return np.where(is_race, RACE, trace.work_verdicts[work]).astype(np.int64)

    def _label(self, depth: int, place: int) -> str:
        assert self._loop is not None
        return printable(
            str(self._loop.value_in(self._session.cursor, depth, int(self._choices[depth][place])))
        )

    def _summarise(self, work: NDArray[np.intp], totals: NDArray[np.int64], outer: list[str]) -> None:
        session = self._session
        lines = {session.names.line(session.trace.work.steps[each]) for each in work[:50].tolist()}
        subject = f"Line {lines.pop()}" if len(lines) == 1 else "This loop"
        parts = [_coloured(subject + (f" at {', '.join(outer)}:" if outer else ":"))]
        for outcome in np.flatnonzero(totals).tolist():
            look = outcome_look(outcome)
            parts.append(_coloured(f"{look.shape} {totals[outcome]:,} {look.word}", look.colour))
        self._say(parts if len(work) else [_coloured("This loop makes no draws.")])

    def _say(self, parts: list[str]) -> None:
        """Where there is no room for all, the first part goes, since the controls above say the same."""
        self._said = parts
        self.summary.setText("&nbsp; ".join(parts))
        if len(parts) > 1 and self.summary.sizeHint().width() > self.summary.width():
            self.summary.setText("&nbsp; ".join(parts[1:]))

    def _control_chose(self, index: int, place: int) -> None:
        self._go(list(self._choices)[index], place)

    def _control_typed(self, index: int, text: str) -> None:
        depth = list(self._choices)[index]
        turn = self._loop.turn_with(self._session.cursor, depth, text.strip()) if self._loop else None
        if turn is None:
            self._session.said.emit(f"No turn of this loop makes a call with the value “{text}”", True)
            self.follow_cursor()
        else:
            self._go(depth, int(self._choices[depth].searchsorted(turn)))

    def _go(self, depth: int, place: int) -> None:
        if self._loop:
            turns = self._choices[depth]
            turn = int(turns[min(max(place, 0), len(turns) - 1)])
            self._session.debugger.go_to_step(
                self._loop.step_in(self._session.cursor, depth, turn), jump=False
            )

    def _seek_button(self) -> QToolButton:
        button = QToolButton()
        menu = QMenu(button)
        for sought in (*_SOUGHT, "flipped", "flagged"):
            menu.addAction(f"Next {sought}", partial(self.go_to_next, sought))
        button.setMenu(menu)
        button.setText(f"Next {self._sought}")
        button.setToolTip("Go to the next such turn. Flipped: by a what-if. Flagged: named in a finding.")
        button.setPopupMode(QToolButton.ToolButtonPopupMode.MenuButtonPopup)
        button.setStyleSheet("QToolButton { padding-right: 16px } QToolButton::menu-button { border: none }")
        button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        button.clicked.connect(lambda: self.go_to_next(self._sought))
        return button

    def _lay_out(self) -> None:
        controls = QHBoxLayout()
        for control in self.controls:
            controls.addWidget(control)
        controls.addStretch()
        footer = QHBoxLayout()
        footer.addWidget(self.summary, 1)
        footer.addWidget(self.seek)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(8, 0, 2, 0)
        layout.setSpacing(0)
        layout.addLayout(controls)
        layout.addWidget(self.strip, 1)
        layout.addLayout(footer)
        layout.addStretch()


def _coloured(text: str, colour: QColor | None = None) -> str:
    """Write text as rich text, by default muted."""
    return f'<span style="color: {(colour or colours().muted).name()}">{escape(printable(text))}</span>'
