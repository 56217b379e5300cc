"""A read-only view of a dump's text. It touches only the lines on screen, so its size does not matter."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate

from PySide6.QtCore import QRect, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QApplication

from preddbg.plain_text import printable
from preddbg.ui.panels.source.margins import TEXT_SCALE, Margins
from preddbg.ui.theme import colours, mono_font

_BLOCK_CHARACTERS = 1 << 14
_SEARCHED_LINES = 4096  # at a time
_MOST_COLUMNS = 2000
_INSET = 4


class TextLines:
    """Finds the lines of a text with one count for each block of it, and no record for each line."""

    def __init__(self, text: str) -> None:
        self._text = text
        starts = range(0, len(text), _BLOCK_CHARACTERS)
        self._ends_before = [0, *accumulate(text.count("\n", at, at + _BLOCK_CHARACTERS) for at in starts)]
        self.count = self._ends_before[-1] + 1

    def span(self, first: int, last: int, most_characters: int | None = None) -> str:
        """The text of these lines, counted from 1."""
        start = self._start(first)
        end = self._start(last + 1) - 1 if last < self.count else len(self._text)
        return self._text[start : min(end, start + most_characters) if most_characters else end]

    def find(self, words: str, line: int, backwards: bool) -> int | None:
        """The nearest line from this one on that holds the words in any case, round the end."""
        ahead = (range(line, 0, -1), range(self.count, line, -1))
        for lines in ahead if backwards else (range(line, self.count + 1), range(1, line)):
            for at in range(0, len(lines), _SEARCHED_LINES):
                some = lines[at : at + _SEARCHED_LINES]
                first, last = sorted((some[0], some[-1]))
                text = self.span(first, last).lower()
                if (found := (text.rfind if backwards else text.find)(words.lower())) >= 0:
                    return first + text.count("\n", 0, found)
        return None

    def _start(self, line: int) -> int:
        if line == 1:
            return 0
        block = bisect_left(self._ends_before, line - 1) - 1
        end = (block + 1) * _BLOCK_CHARACTERS
        text = self._text[end - _BLOCK_CHARACTERS : end]
        rest = text.split("\n", line - 1 - self._ends_before[block])[-1]
        return min(end, len(self._text)) - len(rest)


class DumpView(QAbstractScrollArea):
    line_chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Text of the dump")
        self.setFont(mono_font(TEXT_SCALE))
        self.setFrameShape(QAbstractScrollArea.Shape.NoFrame)
        self.margins = Margins(self, self.visible_lines)
        self.set_text("")

    @property
    def line_count(self) -> int:
        return self._lines.count

    def set_text(self, text: str) -> None:
        self._lines = TextLines(text)
        self._current: int | None = None
        self.caret_line = self._anchor = 1
        self._widest = 0
        self.verticalScrollBar().setValue(0)
        self._set_ranges()

    def line_text(self, line: int) -> str:
        text = self._lines.span(line, line, _MOST_COLUMNS + 1)
        return printable(text[:_MOST_COLUMNS].expandtabs()) + " …" * (len(text) > _MOST_COLUMNS)

    def visible_lines(self) -> Iterator[tuple[int, int, int]]:
        first, height = self.verticalScrollBar().value() + 1, self._line_height
        for line in range(first, min(first + self._page, self.line_count) + 1):
            yield line, (line - first) * height, height

    def go_to(self, line: int) -> None:
        bar = self.verticalScrollBar()
        if not bar.value() <= line <= bar.value() + self._page + 1:
            bar.setValue(line - self._page // 2)
        self._move_caret(line, extend=False)

    def seek(self, words: str, direction: int) -> bool:
        """Put the caret on a line with a match. See `Seek`."""
        start = (self.caret_line + direction - 1) % self.line_count + 1
        if line := self._lines.find(words, start, backwards=direction < 0):
            self.go_to(line)
        return line is not None

    def mark(self, current_line: int | None) -> None:
        self._current = current_line
        self.viewport().update()

    def paintEvent(self, event: QPaintEvent) -> None:
        c, (first, last) = colours(), self._selected
        left = _INSET - self.horizontalScrollBar().value()
        with QPainter(self.viewport()) as painter:
            painter.setPen(c.text)
            for line, top, height in self.visible_lines():
                box = QRect(0, top, self.viewport().width(), height)
                if line == self._current:
                    painter.fillRect(box, c.selection)
                elif first <= line <= last:
                    painter.fillRect(box, c.tint(c.muted))
                painter.drawText(left, top + 1 + self.fontMetrics().ascent(), self.line_text(line))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, far = Qt.Key, self.line_count
        moves: dict[int, int] = {key.Key_Up: -1, key.Key_Down: 1, key.Key_Home: -far, key.Key_End: far}
        moves |= {key.Key_PageUp: -self._page, key.Key_PageDown: self._page}
        if event.matches(QKeySequence.StandardKey.Copy):
            QApplication.clipboard().setText(self._lines.span(*self._selected))
        elif event.key() in moves:
            self._choose(self.caret_line + moves[event.key()], event.modifiers())
        else:
            super().keyPressEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._choose(self._line_at(event), event.modifiers())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._move_caret(self._line_at(event), extend=True)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._set_ranges()
        self.margins.place()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self._set_ranges()
        self.viewport().update()
        self.margins.update()

    @property
    def _line_height(self) -> int:
        return self.fontMetrics().height() + 2

    @property
    def _page(self) -> int:
        return max(self.viewport().height() // self._line_height, 1)

    @property
    def _selected(self) -> tuple[int, int]:
        return min(self._anchor, self.caret_line), max(self._anchor, self.caret_line)

    def _line_at(self, event: QMouseEvent) -> int:
        return self.verticalScrollBar().value() + 1 + int(event.position().y() // self._line_height)

    def _choose(self, line: int, modifiers: Qt.KeyboardModifier) -> None:
        extend = bool(modifiers & Qt.KeyboardModifier.ShiftModifier)
        self._move_caret(line, extend=extend)
        if not extend:
            self.line_chosen.emit(self.caret_line)

    def _move_caret(self, line: int, *, extend: bool) -> None:
        self.caret_line = line = min(max(line, 1), self.line_count)
        self._anchor = self._anchor if extend else line
        bar = self.verticalScrollBar()
        bar.setValue(min(max(bar.value(), line - self._page), line - 1))
        self.viewport().update()

    def _set_ranges(self) -> None:
        """The view scrolls sideways as far as the widest line that has been on screen."""
        down, across = self.verticalScrollBar(), self.horizontalScrollBar()
        down.setRange(0, max(self.line_count - self._page, 0))
        down.setPageStep(self._page)
        longest = max((self.line_text(line) for line, *_ in self.visible_lines()), key=len, default="")
        self._widest = max(self._widest, self.fontMetrics().horizontalAdvance(longest) + 2 * _INSET)
        across.setRange(0, max(self._widest - self.viewport().width(), 0))
        across.setPageStep(self.viewport().width())
        across.setSingleStep(2 * self._line_height)
