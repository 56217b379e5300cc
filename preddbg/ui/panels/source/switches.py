"""The strip over the editor, for what a script leaves open: its entry, switches and unknown calls."""

import re
from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import (
    QFrame,
    QHBoxLayout,
    QLineEdit,
    QMenu,
    QScrollArea,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
    QWidgetAction,
)

from preddbg.capture.script import OFF, ON, Effect, Script, Switch, SwitchKind
from preddbg.plain_text import printable
from preddbg.ui.linked_text import plain_label, plain_tip
from preddbg.ui.segments import Segments
from preddbg.ui.session import Session
from preddbg.ui.theme import colours, mono_font

_MOST_CONTROLS = 200  # the Assumed panel lists them all
_MOST_IN_STRIP = 8
_MOST_SEGMENT_CHARACTERS = 16
_NAME_CHARACTERS = 26
_GAP = 12
_POPUP_HEIGHT = 360


def set_switch(session: Session, name: str, value: str | None) -> None:
    """Run the script again with a switch at this value, or with None at its default."""
    session.change(lambda: session.debugger.what_if.switch(name, value))


def choices_of(switch: Switch) -> tuple[str, ...]:
    return (ON, OFF) if switch.kind is SwitchKind.FLAG else switch.choices


def open_questions(script: Script) -> list[Switch]:
    """What belongs in the strip. A call that is taken to do nothing, or a lone entry, asks for no choice."""
    entry = [script.entry] if script.entry and len(script.entry.choices) > 1 else []
    calls = [each for each in script.unknown_calls if each.default != Effect.NOTHING or each.given]
    return [*entry, *calls, *script.switches]


def menu_button(text: str = "") -> QToolButton:
    """Make a flat button that drops its menu at once. Put the arrow in its text."""
    button = QToolButton()
    button.setText(text)
    button.setMenu(QMenu(button))
    button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    button.setStyleSheet("QToolButton { padding: 1px 3px } QToolButton::menu-indicator { image: none }")
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return button


def fill_menu(menu: QMenu, session: Session, switch: Switch) -> None:
    """Offer each of a switch's choices, and its default."""
    for choice in choices_of(switch):
        title = printable(choice).replace("&", "&&")
        entry = menu.addAction(title, partial(set_switch, session, switch.name, choice))
        entry.setCheckable(True)
        entry.setChecked(choice in switch.value.split(", "))
    if switch.given is not None:
        menu.addSeparator()
        menu.addAction("Back to the default", partial(set_switch, session, switch.name, None))


def title_of(switch: Switch) -> str:
    """A switch's name, without the prefix that tells a call's from a variable's."""
    return switch.name.removeprefix("call:")


def _brief(text: str) -> str:
    return printable(text if len(text) <= _NAME_CHARACTERS else "…" + text[1 - _NAME_CHARACTERS :])


class SwitchControl(QWidget):
    """A switch's name, and the smallest thing that can set it."""

    def __init__(self, session: Session, switch: Switch) -> None:
        super().__init__()
        self._session = session
        self.switch = switch
        self.name = plain_label("Entry" if switch.kind is SwitchKind.ENTRY else _brief(title_of(switch)))
        if title_of(switch) != switch.name:
            self.name.setText(f"{self.name.text()} does")
        if switch.kind is not SwitchKind.ENTRY:
            self.name.setFont(mono_font(0.92))
        self.input = self._input(switch)
        self.input.setAccessibleName(switch.name)
        self.setFocusProxy(self.input)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(5)
        layout.addWidget(self.name)
        layout.addWidget(self.input)
        self.show_switch(switch)

    def show_switch(self, switch: Switch) -> None:
        self.switch = switch
        choices = choices_of(switch)
        if isinstance(self.input, Segments):
            self.input.show_choices(choices, choices.index(switch.value) if switch.value in choices else -1)
            self.input.setFocusProxy(self.input.buttons[0])
        elif isinstance(self.input, QToolButton):
            is_entry = switch.kind is SwitchKind.ENTRY
            value = re.sub(r"\w+::", "", switch.value) if is_entry else switch.value
            self.input.setText(_brief(value).replace("&", "&&") + " ▾")
        elif not self.input.isModified():
            self.input.setText(switch.value)
        self.name.setStyleSheet("" if switch.given is None else f"color: {colours().edit.name()}")
        self.setToolTip(
            plain_tip(
                f"{switch.name} = {switch.value}, from line {switch.line} on.",
                f"The default is {switch.default}. A change runs the script again.",
            )
        )

    def _input(self, switch: Switch) -> Segments | QToolButton | QLineEdit:
        choices = choices_of(switch)
        if not choices:
            box = QLineEdit()
            box.setFont(mono_font(0.92))
            box.setStyleSheet("padding: 1px 3px")
            box.setAlignment(Qt.AlignmentFlag.AlignRight)
            box.setFixedWidth(box.fontMetrics().horizontalAdvance("unknown") + 14)
            box.editingFinished.connect(partial(self._typed, box))
            return box
        if switch.kind is SwitchKind.ENTRY or len("".join(choices)) > _MOST_SEGMENT_CHARACTERS:
            button = menu_button()
            button.setObjectName("segments")  # for the same box round it
            button.setFont(mono_font(0.92))
            button.menu().aboutToShow.connect(partial(self._list, button.menu()))
            return button
        segments = Segments()
        segments.chosen.connect(lambda index: set_switch(self._session, switch.name, choices[index]))
        return segments

    def _list(self, menu: QMenu) -> None:
        menu.clear()
        fill_menu(menu, self._session, self.switch)

    def _typed(self, box: QLineEdit) -> None:
        """Take what was typed. Nothing at all means the default."""
        if box.isModified():
            text = box.text().strip()
            box.setText(self.switch.value)  # it stays if the new one is refused
            set_switch(self._session, self.switch.name, text or None)


class SwitchStrip(QFrame):
    """Holds as many controls as fit, and the rest behind a button. `trailing` widgets keep to the right."""

    def __init__(self, session: Session, trailing: Sequence[QWidget]) -> None:
        super().__init__()
        self._session = session
        self._switches: list[Switch] = []
        self._trailing = trailing
        self.controls: list[SwitchControl] = []
        self.more_controls: list[SwitchControl] = []
        self.title = plain_label()
        self.title.setToolTip("The script leaves these open. Each verdict that rests on one lists it.")
        self.more = menu_button()
        self.more.menu().aboutToShow.connect(self._list_the_rest)
        self._row = QHBoxLayout(self)
        self._row.setContentsMargins(10, 2, 4, 2)
        self._row.setSpacing(_GAP)
        self._row.addWidget(self.title)
        self._row.addWidget(self.more)
        self._row.addStretch()
        for each in trailing:
            self._row.addWidget(each)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def show_script(self, script: Script) -> None:
        switches = open_questions(script)[:_MOST_CONTROLS]
        # A control outlives a run where it can, since it may have the keyboard.
        if list(map(_shape, switches)) != list(map(_shape, self._switches)):
            for control in self.controls:
                control.hide()
                control.deleteLater()
            self.controls = [SwitchControl(self._session, each) for each in switches[:_MOST_IN_STRIP]]
            for index, control in enumerate(self.controls, 1):
                self._row.insertWidget(index, control)
            self.more.menu().close()
            self.more_controls = []
        self._switches = switches
        by_name = {each.name: each for each in switches}
        for control in (*self.controls, *self.more_controls):
            control.show_switch(by_name[control.switch.name])
        c = colours()
        is_open = any(each.kind is not SwitchKind.ENTRY for each in switches)
        self.title.setText("? Left open" if is_open else "Nothing is left open")
        self.title.setStyleSheet(
            f"color: {c.unknown.name()}; font-weight: bold" if is_open else f"color: {c.muted.name()}"
        )
        self.setStyleSheet(
            f"SwitchStrip {{ background: {(c.tint(c.unknown, 0.1) if is_open else c.panel).name()} }}"
        )
        self._fit()

    def focus_on(self, name: str) -> None:
        """Give the keyboard to a switch's control, wherever that is."""
        shown = next((each for each in self.controls if each.switch.name == name and each.isVisible()), None)
        if shown is None and any(each.name == name for each in self._switches):
            self.more.menu().popup(self.more.mapToGlobal(self.more.rect().bottomLeft()))
            shown = next(each for each in self.more_controls if each.switch.name == name)
        if shown:
            shown.setFocus(Qt.FocusReason.TabFocusReason)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def _fit(self) -> None:
        self.more.setText(f"+{len(self._switches)} more ▾")
        fixed = (self.title, *(each for each in self._trailing if not each.isHidden()))
        room = self.width() - _GAP - sum(each.sizeHint().width() + _GAP for each in fixed)
        widths = [each.sizeHint().width() + _GAP for each in self.controls]
        if sum(widths) > room or len(self._switches) > len(self.controls):
            room -= self.more.sizeHint().width() + _GAP
        shown = 0
        # Those that the user has set come first, or setting one could put it out of sight.
        sized = sorted(zip(self.controls, widths, strict=True), key=lambda each: each[0].switch.given is None)
        for control, width in sized:
            control.setVisible(width <= room)
            if width <= room:
                room -= width
                shown += 1
        self.more.setText(f"+{len(self._switches) - shown} more ▾")
        self.more.setVisible(shown < len(self._switches))

    def _list_the_rest(self) -> None:
        shown = {each.switch.name for each in self.controls if not each.isHidden()}
        self.more_controls = [
            SwitchControl(self._session, each) for each in self._switches if each.name not in shown
        ]
        page = QWidget()
        column = QVBoxLayout(page)
        for control in self.more_controls:
            control.name.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
            column.addWidget(control)
        area = QScrollArea()
        area.setWidget(page)
        area.setWidgetResizable(True)
        area.setFixedSize(page.width() + 2 * _GAP, min(page.height(), _POPUP_HEIGHT))
        menu = self.more.menu()
        menu.clear()
        holder = QWidgetAction(menu)
        holder.setDefaultWidget(area)
        menu.addAction(holder)


def _shape(switch: Switch) -> tuple[object, ...]:
    return switch.name, switch.kind, switch.choices
