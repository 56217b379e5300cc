"""The Variables panel: the call stack, the values at the current call, and the iteration picker."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QHeaderView, QSizePolicy

from preddbg.capture.saved import Breakpoint, Trigger
from preddbg.capture.script import StackFrame
from preddbg.errors import PreddbgError
from preddbg.plain_text import printable
from preddbg.ui.actions import Action, Menu
from preddbg.ui.cell_table import Cell, CellTable, Verb
from preddbg.ui.panels.panel import Panel
from preddbg.ui.panels.variables.picker import Picker
from preddbg.ui.session import Session
from preddbg.ui.theme import colours


class VariablesPanel(Panel):
    """Shows the script as the CPU saw it when it made the call at the cursor."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._order: int | None = None  # of the call on show
        self._frames: list[StackFrame] = []
        self._earlier: dict[str, dict[str, int | str]] = {}  # each function's variables at the last stop
        self._shown: list[tuple[str, int | str]] = []
        self.stack = CellTable(session, (("", 0), ("", 7)), ())
        self.stack.setAccessibleName("Call stack")
        verbs = (
            Verb("Break on this line at this value", "F9", self._break_at_value),
            Verb("Filter on this value", "F", self._filter_on_value),
        )
        self.values = CellTable(session, (("", 0), ("", 0)), verbs)
        self.values.setAccessibleName("Variables")
        self.values.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.own_keys = self.values.keys
        self.picker = Picker(session)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(6, 4, 4, 3)
        for part, share in ((self.stack, 24), (self.values, 30), (self.picker, 46)):
            part.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
            layout.addWidget(part, share)
        self.setMinimumHeight(self.picker.strip.minimumHeight() + 4 * self.fontMetrics().height())
        self.stack.picked.connect(self._frame_picked)

    def action_rows(self) -> Sequence[Action]:
        def row(id: str, title: str, key: str, distance: int) -> Action:
            go = partial(self.picker.go_by, distance)
            return Action(id, title, Menu.DEBUG, go, key=key, group=15, enabled=self._is_script)

        return (
            row("next_turn", "Next turn of the loop", "Alt+Down", 1),
            row("previous_turn", "Previous turn of the loop", "Alt+Up", -1),
        )

    def drop_trace(self) -> None:
        self.picker.drop_trace()
        self._order = None

    def cursor_moved(self) -> None:
        session = self.session
        call = session.names.call(session.cursor)
        order = call.order if call else None
        if order != self._order:
            self._earlier = {frame.function: frame.variables for frame in reversed(self._frames)}
        self._order = order
        self._frames = [] if order is None else session.trace.capture.script.stack(order)
        self.stack.empty_text = (
            "Step to a call to see its stack." if self._is_script() else "This is no script."
        )
        self.stack.show_rows(len(self._frames), self._frame_cells)
        self.stack.select(0 if self._frames else -1)
        self._show_values()
        self.picker.follow_cursor()

    def theme_changed(self) -> None:
        self.cursor_moved()

    def _is_script(self) -> bool:
        return self.session.debugger.is_script

    def _frame_cells(self, row: int) -> Sequence[Cell]:
        frame = self._frames[row]
        title = frame.function or "top level"
        name = Cell(printable(title.rpartition("::")[2]), bold=row == 0, tip=lambda: title)
        return name, Cell(f"line {frame.line}", colours().link)

    def _frame_picked(self, row: int) -> None:
        self._show_values()
        self.session.line_requested.emit(self._frames[row].line)

    def _show_values(self) -> None:
        frame = self._frames[self.stack.row] if self.stack.row >= 0 else None
        self._shown = list(frame.variables.items()) if frame else []
        self._shown.sort(key=lambda variable: isinstance(variable[1], str))  # numbers first
        earlier = self._earlier.get(frame.function, {}) if frame else {}

        def cells(row: int) -> Sequence[Cell]:
            name, value = self._shown[row]
            is_changed = earlier.get(name, value) != value
            text = printable(str(value))
            if value == name:  # an object that the script uses and never sets
                return Cell(text, colours().muted, mono=True), Cell(
                    "not set here", colours().muted, mono=True, snug=True
                )
            tip = f"{name} = {value} ({value:#x})" if isinstance(value, int) else f"{name} = {text}"
            return (
                Cell(
                    printable(name),
                    colours().muted,
                    mono=True,
                    elide=Qt.TextElideMode.ElideLeft,
                    tip=lambda: tip,
                ),
                Cell(text, colours().changed if is_changed else None, mono=True, snug=True, tip=lambda: tip),
            )

        self.values.empty_text = "No variables here." if frame else ""
        self.values.show_rows(len(self._shown), cells)

    def _condition(self) -> str:
        name, value = self._shown[self.values.row]
        if not isinstance(value, int) or value < 0:
            raise PreddbgError(f"A filter compares with numbers from 0 up, and {name} is {value}.")
        return f"var.{name} == {value}"

    def _break_at_value(self) -> None:
        point = Breakpoint(Trigger.LINE, line=self._frames[0].line, condition=self._condition())
        self.session.debugger.breakpoints.add(point)
        self.session.say(f"Breakpoint set: line {point.line}, when {point.condition}")

    def _filter_on_value(self) -> None:
        self.session.set_filter(self._condition())
