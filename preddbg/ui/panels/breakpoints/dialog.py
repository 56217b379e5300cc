"""The form in which a breakpoint is made or changed."""

from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QCompleter, QFormLayout, QLabel, QLineEdit, QSpinBox, QWidget

from preddbg.analysis.rules.table import RULES
from preddbg.capture.saved import Breakpoint, Trigger
from preddbg.debugger.lookup import address_named
from preddbg.pm4.registers import all_registers
from preddbg.ui.dialogs import FormDialog
from preddbg.ui.filter_box import FilterEntry
from preddbg.ui.linked_text import plain_label
from preddbg.ui.session import Session

_MOST = (1 << 31) - 1
_HELP = """Hits are counted from the start of the capture.

In a filter, Down lists the words and Tab takes one:
    draw and skipped
    vertices > 1000
    writes 0x1000..0x1080"""


class FilterField(FilterEntry):
    def __init__(self, dialog: QWidget, session: Session, text: str, example: str) -> None:
        super().__init__(dialog, session)
        self.setPlaceholderText(example)
        self.setText(text)

    def checked_text(self) -> str:
        """Raise for a bad filter, with its place selected."""
        if error := self.check():
            self.problem.hide()
            self.setFocus()
            raise error
        return self.text().strip()


class BreakpointDialog(FormDialog):
    def __init__(self, parent: QWidget, session: Session, point: Breakpoint, *, is_new: bool) -> None:
        super().__init__(parent, *(("Add a breakpoint", "Add") if is_new else ("Edit the breakpoint", "OK")))
        self._session, self._point, self._is_new = session, point, is_new
        self._add_subject()
        self.condition = FilterField(self, session, point.condition, "A filter, or nothing")
        self.hit_count = _spin_box(0, point.hit_count)
        self.hit_count.setSpecialValueText("Every hit")
        self.form.addRow("Only if", self.condition)
        self.form.addRow("Stop at hit", self.hit_count)
        self.form.addRow("", plain_label(_HELP, muted=True))
        first = self.form.itemAt(0, QFormLayout.ItemRole.FieldRole).widget()
        (self.condition if isinstance(first, QLabel) else first).setFocus()

    def apply(self) -> None:
        points = self._session.debugger.breakpoints
        new = replace(
            self._subject(), condition=self.condition.checked_text(), hit_count=self.hit_count.value()
        )
        if self._is_new:
            points.add(new)
        else:
            points.replace(self._point, new)
        self.accept()

    def _add_subject(self) -> None:
        session, point, trace = self._session, self._point, self._session.trace
        match point.trigger:
            case Trigger.FILTER:
                self.filter = FilterField(self, session, point.text, "draw and vertices > 1000")
                self.form.addRow("Packets that match", self.filter)
            case Trigger.MEMORY:
                address = "" if self._is_new else session.names.address(point.address)
                self.entry = _completing(address, [symbol.name for symbol in trace.capture.symbols])
                self.entry.setPlaceholderText("0x100002000, or a buffer such as pQuery+8")
                self.size_bytes = _spin_box(1, min(point.size_bytes, _MOST))
                self.form.addRow("A write to", self.entry)
                self.form.addRow("Bytes", self.size_bytes)
            case Trigger.REGISTER:
                self.entry = _completing(
                    point.text, [each.name for each in all_registers(trace.chip.generation)]
                )
                self.entry.setPlaceholderText("DB_COUNT_CONTROL")
                self.form.addRow("A write to", self.entry)
            case Trigger.FINDING:
                self.rule = QComboBox()
                self.rule.addItem("Any that is not muted", "")
                for rule in sorted(RULES.values(), key=lambda rule: rule.id):
                    self.rule.addItem(f"{rule.id}: {rule.title}", rule.id)
                self.rule.setCurrentIndex(max(self.rule.findData(point.text), 0))
                self.form.addRow("Finding", self.rule)
            case _:
                self.form.addRow("Stops at", plain_label(session.debugger.breakpoints.title(point)))

    def _subject(self) -> Breakpoint:
        point = self._point
        match point.trigger:
            case Trigger.FILTER:
                return replace(point, text=self.filter.checked_text())
            case Trigger.MEMORY:
                address = address_named(self._session.trace, self.entry.text())
                return replace(point, address=address, size_bytes=self.size_bytes.value())
            case Trigger.REGISTER:
                return replace(point, text=self.entry.text().strip().upper())
            case Trigger.FINDING:
                return replace(point, text=self.rule.currentData())
        return point


def _spin_box(least: int, value: int) -> QSpinBox:
    box = QSpinBox()
    box.setRange(least, _MOST)
    box.setValue(value)
    return box


def _completing(text: str, choices: list[str]) -> QLineEdit:
    entry = QLineEdit(text)
    completer = QCompleter(choices, entry)
    completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
    completer.setFilterMode(Qt.MatchFlag.MatchContains)
    entry.setCompleter(completer)
    return entry
