"""The margins of a text: breakpoints, findings and line numbers on the left, and verdicts on the right."""

from bisect import bisect_right
from collections.abc import Callable, Container, Iterator
from itertools import accumulate

from PySide6.QtCore import QEvent, QPointF, QRect, Qt, Signal
from PySide6.QtGui import QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QAbstractScrollArea, QApplication, QToolTip, QWidget

from preddbg.analysis.naming.text import Piece
from preddbg.ui.linked_text import plain_tip
from preddbg.ui.panels.source.marks import Marks
from preddbg.ui.theme import SEVERITY_SHAPES, Look, colours, mono_font, ui_font

VisibleLines = Callable[[], Iterator[tuple[int, int, int]]]  # each line's number, top and height

TEXT_SCALE = 0.95
_GAP = 6
_MEASURED_LINES = 200  # the verdict margin is as wide as these need
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class Margin(QWidget):
    clicked = Signal(int)  # a line

    def __init__(self, view: QAbstractScrollArea, visible_lines: VisibleLines) -> None:
        super().__init__(view)
        self._view, self._visible_lines = view, visible_lines
        self.marks: Marks | None = None
        self.is_stale = False
        self.error_lines: Container[int] = ()
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def paint_line(self, painter: QPainter, marks: Marks, line: int, box: QRect, is_current: bool) -> None:
        raise NotImplementedError

    def tip(self, marks: Marks, line: int) -> list[Piece]:
        raise NotImplementedError

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillRect(self.rect(), colours().panel)
            if self.marks:
                current = self.marks.current_line()
                for line, top, height in self._visible_lines():
                    box = QRect(0, top, self.width(), height)
                    if line in self.error_lines:
                        painter.fillRect(box, colours().tint(colours().error))
                    elif line == current:
                        painter.fillRect(box, colours().selection)
                    self.paint_line(painter, self.marks, line, box, line == current)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() is Qt.MouseButton.LeftButton and (line := self._line_at(event.position().y())):
            self.clicked.emit(line)

    def wheelEvent(self, event: QWheelEvent) -> None:
        QApplication.sendEvent(self._view.viewport(), event)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and self.marks:
            line = self._line_at(event.y())
            tip = self.tip(self.marks, line) if line else []
            QToolTip.showText(event.globalPos(), plain_tip(*tip) if tip else "", self)
            return True
        return super().event(event)

    def _line_at(self, y: float) -> int | None:
        return next((line for line, top, height in self._visible_lines() if top <= y < top + height), None)


class Gutter(Margin):
    def fit(self, line_count: int) -> None:
        self.setFont(mono_font(TEXT_SCALE))
        metrics = self.fontMetrics()
        digits = metrics.horizontalAdvance("0" * max(len(str(line_count)), 2))
        self.setFixedWidth(digits + 5 * metrics.height() // 2 + _GAP)

    def paint_line(self, painter: QPainter, marks: Marks, line: int, box: QRect, is_current: bool) -> None:
        c, size, middle = colours(), self.fontMetrics().height(), box.top() + box.height() / 2
        if points := marks.breakpoints(line):
            painter.setPen(c.breakpoint)
            painter.setBrush(c.breakpoint if any(each.enabled for each in points) else Qt.BrushStyle.NoBrush)
            painter.drawEllipse(QPointF(0.6 * size, middle), 0.3 * size, 0.3 * size)
        if is_current:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(c.text)
            corners = ((1.0, -0.26), (1.42, 0), (1.0, 0.26))
            painter.drawPolygon([QPointF(x * size, middle + y * size) for x, y in corners])
        painter.setPen(c.text if is_current else c.muted)
        painter.drawText(box.adjusted(0, 0, -size - 2, 0), _RIGHT, str(line))
        if finding := marks.finding(line):
            painter.setPen(c.muted if self.is_stale else finding.colour)
            painter.drawText(box.adjusted(0, 0, -2, 0), _RIGHT, finding.shape)

    def tip(self, marks: Marks, line: int) -> list[Piece]:
        return marks.finding_tip(line) or ["Click to set or clear a breakpoint (F9)"]


class VerdictMargin(Margin):
    count_clicked = Signal(int, str)  # a line, and the shape of one of the verdicts in its mix

    def mousePressEvent(self, event: QMouseEvent) -> None:
        line = self._line_at(event.position().y())
        looks = self.marks.verdicts(line) if self.marks and line else []
        if event.button() is not Qt.MouseButton.LeftButton or len(looks) < 2:
            super().mousePressEvent(event)
            return
        ends = list(accumulate(map(self._width, looks[:-1]), initial=_GAP))[1:]
        self.count_clicked.emit(line, looks[bisect_right(ends, event.position().x())].shape)

    def fit(self) -> None:
        self.setFont(ui_font(TEXT_SCALE, bold=True))
        widths = [self.fontMetrics().horizontalAdvance("✕ skipped") + _GAP]
        if marks := self.marks:
            shown = filter(None, map(marks.shown_line, marks.work.lines[:_MEASURED_LINES].tolist()))
            widths += (sum(map(self._width, marks.verdicts(line))) for line in shown)
        self.setFixedWidth(max(widths) + 2 * _GAP)

    def paint_line(self, painter: QPainter, marks: Marks, line: int, box: QRect, is_current: bool) -> None:
        c, is_error = colours(), line in self.error_lines
        painter.fillRect(0, box.top(), 1, box.height(), c.border)
        box = box.adjusted(_GAP + 2, 0, 0, 0)
        for look in [Look(SEVERITY_SHAPES["error"], "error", c.error)] if is_error else marks.verdicts(line):
            painter.setPen(c.tint(c.muted, 0.7) if self.is_stale and not is_error else look.colour)
            words = self.fontMetrics().elidedText(str(look), Qt.TextElideMode.ElideRight, box.width())
            painter.drawText(box, _LEFT, words)
            box.adjust(self._width(look), 0, 0, 0)

    def tip(self, marks: Marks, line: int) -> list[Piece]:
        tip = marks.verdict_tip(line)
        return ["Stale: from the last text that ran.", *tip] if tip and self.is_stale else tip

    def _width(self, look: Look) -> int:
        return self.fontMetrics().horizontalAdvance(str(look)) + _GAP


class Margins:
    """Both margins of a view, kept beside its viewport."""

    def __init__(self, view: QAbstractScrollArea, visible_lines: VisibleLines) -> None:
        self._view = view
        self.gutter, self.verdicts = Gutter(view, visible_lines), VerdictMargin(view, visible_lines)

    def show(self, marks: Marks | None, is_stale: bool = False, error_lines: Container[int] = ()) -> None:
        for margin in (self.gutter, self.verdicts):
            margin.marks = marks
            margin.is_stale = is_stale
            margin.error_lines = error_lines
        self.update()

    def fit(self, line_count: int) -> None:
        self.verdicts.fit()
        self.fit_numbers(line_count)

    def fit_numbers(self, line_count: int) -> None:
        self.gutter.fit(line_count)
        self._view.setViewportMargins(self.gutter.width(), 0, self.verdicts.width(), 0)
        self.place()

    def place(self) -> None:
        inner = self._view.viewport().geometry()
        self.gutter.setGeometry(inner.left() - self.gutter.width(), inner.top(), 0, inner.height())
        self.verdicts.setGeometry(inner.right() + 1, inner.top(), 0, inner.height())

    def update(self) -> None:
        self.gutter.update()
        self.verdicts.update()
