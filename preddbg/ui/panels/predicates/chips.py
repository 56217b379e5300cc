"""The chips over the table of predicates, of which one is chosen."""

from collections.abc import Mapping

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QFontMetrics, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractButton, QButtonGroup, QHBoxLayout, QSizePolicy, QWidget

from preddbg.analysis.summaries.predicates import Show
from preddbg.trace.verdicts import DRAWN, SKIPPED, UNKNOWN
from preddbg.ui.theme import RACE_SHAPE, Look, colours, ui_font, verdict_look

_GAP_PIXELS = 5
_TIPS = {
    Show.ALL: "Every predicate",
    Show.SKIPS: "Predicates that skip their work",
    Show.NEVER_SKIPS: "Predicates that never skip: they cost, and save nothing",
    Show.UNKNOWN: "Predicates that the capture does not decide",
    Show.RACES: "Predicates that can go either way",
    Show.UNREAD: "Queries that no predicate reads",
    Show.REUSED: "Predicates and unread queries whose slot holds more than one query",
}


def _look(show: Show) -> Look:
    word = show.value.replace("-", " ")
    verdicts = {Show.SKIPS: SKIPPED, Show.NEVER_SKIPS: DRAWN, Show.UNKNOWN: UNKNOWN}
    if show in verdicts:
        look = verdict_look(verdicts[show])
        return Look(look.shape, word, look.colour)
    return Look(RACE_SHAPE if show is Show.RACES else "", word, colours().race)


class Chip(QAbstractButton):
    """A pill with a shape, a word and a count. Short of room, one with a shape leaves out its word."""

    def __init__(self, choice: Show) -> None:
        super().__init__()
        self.choice = choice
        self.count = 0
        self.is_short = False
        self.setCheckable(True)
        self.setToolTip(_TIPS[choice])
        self.setAccessibleName(_TIPS[choice])
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)

    def _pieces(self, is_short: bool) -> tuple[str, str, str]:
        look = _look(self.choice)
        return look.shape, "" if is_short and look.shape else look.word, f"{self.count:,}"

    def size_if(self, *, is_short: bool) -> QSize:
        metrics = QFontMetrics(ui_font(0.92, bold=True))
        width = sum(metrics.horizontalAdvance(text) + _GAP_PIXELS for text in self._pieces(is_short) if text)
        return QSize(width + 2 * _GAP_PIXELS, metrics.height() + 6)

    def sizeHint(self) -> QSize:
        return self.size_if(is_short=self.is_short)

    def paintEvent(self, event: QPaintEvent) -> None:
        c, box = colours(), QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5)
        inks = _look(self.choice).colour, c.text if self.isChecked() else c.muted, c.text
        fonts = ui_font(0.92), ui_font(0.92), ui_font(0.92, bold=True)
        pieces = [each for each in zip(self._pieces(self.is_short), inks, fonts, strict=True) if each[0]]
        widths = [QFontMetrics(font).horizontalAdvance(text) + _GAP_PIXELS for text, _, font in pieces]
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(c.link if self.isChecked() or self.hasFocus() else c.border)
            painter.setBrush(c.selection if self.isChecked() or self.underMouse() else c.panel)
            painter.drawRoundedRect(box, box.height() / 2, box.height() / 2)
            left = (self.width() - sum(widths)) / 2
            for (text, ink, font), width in zip(pieces, widths, strict=True):
                painter.setPen(ink)
                painter.setFont(font)
                painter.drawText(QRectF(left, 0, width, self.height()), Qt.AlignmentFlag.AlignCenter, text)
                left += width


class Chips(QWidget):
    """A chip for each choice that has rows."""

    chosen = Signal(object)  # a Show, by the user

    def __init__(self) -> None:
        super().__init__()
        self.chips = {choice: Chip(choice) for choice in Show}
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        group, row = QButtonGroup(self), QHBoxLayout(self)
        row.setContentsMargins(0, 2, 0, 2)
        row.setSpacing(_GAP_PIXELS)
        for chip in self.chips.values():
            group.addButton(chip)
            row.addWidget(chip)
        row.addStretch()
        group.buttonClicked.connect(self._clicked)

    @property
    def offered(self) -> list[Show]:
        return [choice for choice, chip in self.chips.items() if not chip.isHidden()]

    def show_counts(self, counts: Mapping[Show, int], current: Show) -> None:
        for choice, chip in self.chips.items():
            chip.count = counts[choice]
            chip.setVisible(bool(chip.count) or choice in (Show.ALL, current))
        self.chips[current].setChecked(True)
        self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def _fit(self) -> None:
        needed = sum(self.chips[each].size_if(is_short=False).width() + _GAP_PIXELS for each in self.offered)
        for chip in self.chips.values():
            chip.is_short = needed > self.width()
            chip.updateGeometry()
            chip.update()

    def _clicked(self, chip: Chip) -> None:
        self.chosen.emit(chip.choice)
