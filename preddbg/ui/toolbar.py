"""The toolbar: icons for the commonest actions, the filter and the chip."""

from collections.abc import Mapping
from dataclasses import dataclass

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QToolBar, QToolButton, QWidget

from preddbg.ui.icons import icon
from preddbg.ui.linked_text import plain_label
from preddbg.ui.theme import colours

_NARROW_DIGITS = 200  # a narrower toolbar drops the labels that it can do without
_FILTER_DIGITS = {False: 48, True: 31}  # by whether it is narrow
_Style = Qt.ToolButtonStyle


@dataclass(frozen=True, slots=True)
class _Button:
    """An action on the toolbar."""

    id: str
    icon: str  # a Codicon
    colour: str = "text"  # a field of the Palette
    label: str = ""
    keeps_label: bool = False


def _pair(noun: str) -> tuple[_Button | str, ...]:
    previous, following = f"previous_{noun.lower()}", f"next_{noun.lower()}"
    return _Button(previous, "chevron-left", "muted"), noun, _Button(following, "chevron-right", "muted")


# A string is a label between two buttons.
_GROUPS: tuple[tuple[_Button | str, ...], ...] = (
    (
        _Button("open", "folder-opened", label="Open"),
        _Button("record", "circle-filled", "breakpoint", "Record", keeps_label=True),
    ),
    (
        _Button("run_back", "debug-reverse-continue", "link"),
        _Button("step_over_back", "debug-step-back", "link"),
        _Button("step_over", "debug-step-over", "link"),
        _Button("step_into", "debug-step-into", "link"),
        _Button("step_out", "debug-step-out", "link"),
        _Button("run", "debug-continue", "drawn", "Run"),
    ),
    _pair("Draw"),
    _pair("Skipped"),
    _pair("Finding"),
    (_Button("undo", "discard"), _Button("redo", "redo"), _Button("screenshot", "device-camera")),
)
_BUTTONS = [each for group in _GROUPS for each in group if isinstance(each, _Button)]


class Toolbar(QToolBar):
    """`commands` are the window's actions, by id."""

    def __init__(self, commands: Mapping[str, QAction], filter_box: QWidget, chip_box: QWidget) -> None:
        super().__init__("Toolbar")
        self._commands = commands
        self._filter_box = filter_box
        self.setMovable(False)
        for group in _GROUPS:
            if self.actions():
                self.addSeparator()
            for each in group:
                if isinstance(each, str):
                    label = plain_label(each)
                    commands[f"next_{each.lower()}"].enabledChanged.connect(label.setEnabled)
                    self.addWidget(label)
                else:
                    commands[each.id].setIconText(each.label)
                    commands[each.id].setIconVisibleInMenu(False)
                    self.addAction(commands[each.id])
        gap = QWidget()
        gap.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        for widget in (gap, filter_box, chip_box):
            self.addWidget(widget)
        self.restyle()

    def restyle(self) -> None:
        """Follow the theme and the size of the text."""
        side = max(self.fontMetrics().height() + 1, 16)
        self.setIconSize(QSize(side, side))
        for each in _BUTTONS:
            self._commands[each.id].setIcon(icon(each.icon, getattr(colours(), each.colour)))
        self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        digit = self.fontMetrics().horizontalAdvance("0" * 10) / 10
        is_narrow = self.width() < _NARROW_DIGITS * digit
        self._filter_box.setMaximumWidth(round(_FILTER_DIGITS[is_narrow] * digit))
        for each in _BUTTONS:
            button = self.widgetForAction(self._commands[each.id])
            assert isinstance(button, QToolButton)
            has_label = each.label and (each.keeps_label or not is_narrow)
            button.setToolButtonStyle(
                _Style.ToolButtonTextBesideIcon if has_label else _Style.ToolButtonIconOnly
            )
