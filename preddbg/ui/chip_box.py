"""The toolbar's chip control. It shows what was guessed, and switches the chip as a what-if."""

from PySide6.QtWidgets import QMenu, QPushButton

from preddbg.plain_text import printable
from preddbg.pm4.chip_table import CHIP_NAMES, chip_title, find_chip, named_over
from preddbg.pm4.chips import Chip, Generation
from preddbg.ui.session import Session
from preddbg.ui.theme import colours


class ChipBox(QPushButton):
    def __init__(self, session: Session) -> None:
        super().__init__("No chip")
        self._session = session
        self.choices = QMenu(self)
        self.choices.aboutToShow.connect(self._list_chips)
        self.setMenu(self.choices)
        self.setEnabled(False)
        session.trace_changed.connect(self._show_chip)
        session.theme_changed.connect(self._show_chip)

    def _show_chip(self) -> None:
        if not self._session.is_open:
            return
        chip, c = self._session.trace.chip, colours()
        is_edit, is_guess = (
            self._session.debugger.what_if.edits.chip,
            chip.generation_guessed or chip.dbs_guessed,
        )
        self.setEnabled(True)
        self.setText(("✎ " if is_edit else "") + _title(chip))
        colour = c.edit if is_edit else c.unknown if is_guess else c.text
        self.setStyleSheet(f"QPushButton {{ color: {colour.name()}; padding: 3px 22px 3px 10px; }}")
        self.setToolTip(
            "The file does not say which chip it is from. Choose it here."
            if is_guess
            else "Run on another chip"
        )

    def _list_chips(self) -> None:
        self.choices.clear()
        own, chips = self._session.trace.capture.chip, [find_chip(name) for name in CHIP_NAMES]
        if self._session.debugger.is_script:
            for chip in dict.fromkeys([*(each for each in chips if each.name.startswith("xbox")), own]):
                self._offer(self.choices, chip)
            return
        self._offer(self.choices, own, " (as opened)")
        self.choices.addSeparator()
        for chip in chips:
            if chip.console:
                self._offer(self.choices, chip)
        self.choices.addSeparator()
        for generation in Generation:
            menu = self.choices.addMenu(f"Radeon {generation.label}")
            for chip in chips:
                if chip.generation is generation and not chip.console:
                    self._offer(menu, chip)

    def _offer(self, menu: QMenu, chip: Chip, remark: str = "") -> None:
        session = self._session
        choice = menu.addAction(_title(chip) + remark)
        choice.setCheckable(True)
        own = session.trace.capture.chip
        choice.setChecked(session.trace.chip == (own if chip == own else named_over(chip, own)))
        if choice.isChecked() and menu is self.choices:
            menu.setActiveAction(choice)
        choice.triggered.connect(
            lambda: session.change(lambda: session.debugger.what_if.chip(chip), tag="chip")
        )


def _title(chip: Chip) -> str:
    return printable(chip_title(chip))[:60].replace("&", "&&")
