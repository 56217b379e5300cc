"""The text editor for scripts."""

import re
from collections.abc import Iterable, Iterator

from PySide6.QtCore import QEvent, QMimeData, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
    QTextFormat,
)
from PySide6.QtWidgets import QPlainTextEdit, QTextEdit

from preddbg.capture.script import Switch
from preddbg.errors import PreddbgError
from preddbg.plain_text import usual_line_end
from preddbg.ui.files import local_paths
from preddbg.ui.panels.source.exact_text import for_qt, note_odd_line_ends, text_in
from preddbg.ui.panels.source.highlight import Highlighter
from preddbg.ui.panels.source.inline import Chip, paint_chip, place_chips
from preddbg.ui.panels.source.margins import TEXT_SCALE, Margins
from preddbg.ui.theme import colours, mono_font

_INDENT = "    "
_REDO = QKeySequence("Ctrl+Y")  # the window's key for redo, which not every platform gives to text
_WORD = re.compile(r"@?\w+|.?")


class Editor(QPlainTextEdit):
    edited = Signal()  # unlike textChanged, not for highlighting
    line_chosen = Signal(int)  # the user put the caret there, and not by typing
    chip_clicked = Signal(Switch)
    switch_clicked = Signal(str)  # an underlined name

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Script")
        self.setFont(mono_font(TEXT_SCALE))
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.setTabStopDistance(self.fontMetrics().horizontalAdvance(_INDENT))
        self.setPlaceholderText("Type or paste your D3D11.X calls, such as pCtx->Draw(3, 0);")
        self.highlighter = Highlighter(self.document())
        self.margins = Margins(self, self.visible_lines)
        self.text = ""
        self._usual_end = "\n"
        self._has_odd_ends = False
        self.chips: dict[int, list[Chip]] = {}  # by line
        self._underlined: list[tuple[QTextCursor, str]] = []  # each with its switch's name
        self.viewport().setMouseTracking(True)
        self.updateRequest.connect(self._update_margins)
        self.textChanged.connect(self._text_changed)

    @property
    def caret_line(self) -> int:
        return self.textCursor().blockNumber() + 1

    @property
    def line_count(self) -> int:
        return self.blockCount()

    def visible_lines(self) -> Iterator[tuple[int, int, int]]:
        block = self.firstVisibleBlock()
        while block.isValid():
            box = self.blockBoundingGeometry(block).translated(self.contentOffset())
            if box.top() > self.viewport().height():
                return
            yield block.blockNumber() + 1, round(box.top()), round(block.layout().boundingRect().height())
            block = block.next()

    def go_to(self, line: int, column: int = 1) -> None:
        """Put the caret there, and scroll only if the line is out of view."""
        in_view = line in [each for each, *_ in self.visible_lines()]
        self.setTextCursor(self._cursor_at(line, column))
        if not in_view:
            self.centerCursor()

    def seek(self, words: str, direction: int) -> bool:
        """Select a match in any case, round the end. See `Seek`."""
        document, caret = self.document(), self.textCursor()
        flags = QTextDocument.FindFlag.FindBackward if direction < 0 else QTextDocument.FindFlag(0)
        if not direction:
            caret.setPosition(caret.selectionStart())
        found = document.find(words, caret, flags)
        if found.isNull():
            found = document.find(words, document.characterCount() - 1 if direction < 0 else 0, flags)
        if not found.isNull():
            self.go_to(found.blockNumber() + 1)
            self.setTextCursor(found)
        return not found.isNull()

    def setPlainText(self, text: str) -> None:
        self._usual_end = usual_line_end(text)
        self.setUndoRedoEnabled(False)
        self.setCurrentCharFormat(QTextCharFormat())
        super().setPlainText(for_qt(text))
        self._has_odd_ends = note_odd_line_ends(self.document(), text, self._usual_end)
        self.setUndoRedoEnabled(True)
        self._text_changed()

    def replace_all(self, text: str) -> None:
        """Take another text as one edit that can be undone, and keep the place."""
        line, column = self.caret_line, self.textCursor().positionInBlock() + 1
        top = self.verticalScrollBar().value()
        whole = QTextCursor(self.document())
        whole.select(QTextCursor.SelectionType.Document)
        self._usual_end = usual_line_end(text)
        whole.beginEditBlock()
        whole.insertText(for_qt(text), QTextCharFormat())
        self._has_odd_ends |= note_odd_line_ends(self.document(), text, self._usual_end)
        whole.endEditBlock()
        self.setTextCursor(self._cursor_at(line, column))
        self.verticalScrollBar().setValue(top)

    def mark(
        self, current_line: int | None, calling_lines: Iterable[int], errors: Iterable[PreddbgError]
    ) -> None:
        c = colours()
        selections = [self._band(line, c.tint(c.selection, 0.5)) for line in calling_lines]
        if current_line:
            selections.append(self._band(current_line, c.selection))
        selections += self._underline_switches()
        for error in errors:
            if error.line:
                selections += [
                    self._band(error.line, c.tint(c.error)),
                    self._squiggle(error.line, error.column),
                ]
        self.setExtraSelections(selections)
        self.viewport().update()

    def placed_chips(self) -> Iterator[tuple[Chip, QRectF]]:
        for line, top, height in self.visible_lines():
            if chips := self.chips.get(line):
                text = self.document().findBlockByNumber(line - 1).layout().lineAt(0).naturalTextRect()
                box = QRectF(0, top, text.right() + self.contentOffset().x(), height)
                yield from place_chips(chips, box, self.viewport().width() - 4, may_cover=not self.hasFocus())

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self.viewport()) as painter:
            for chip, box in self.placed_chips():
                paint_chip(painter, chip, box)

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        super().scrollContentsBy(dx, dy)
        if dx:
            self.viewport().update()  # a chip may keep to the edge

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        shape = Qt.CursorShape.PointingHandCursor if self._switch_at(event) else Qt.CursorShape.IBeamCursor
        self.viewport().setCursor(shape)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() is Qt.MouseButton.LeftButton and (switch := self._switch_at(event)):
            self.chip_clicked.emit(switch)
        else:
            super().mousePressEvent(event)

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent) and _is_redo(event):
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        line, text, key = self.caret_line, self.text, event.key()
        if _is_redo(event):
            self.redo()
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._break_line()
        elif key == Qt.Key.Key_Backtab or (
            key == Qt.Key.Key_Tab and "\u2029" in self.textCursor().selectedText()
        ):
            self._shift_lines(outwards=key == Qt.Key.Key_Backtab)
        else:
            super().keyPressEvent(event)
        if self.text is text and self.caret_line != line:
            self._choose_line()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if self._switch_at(event):
            return
        self._choose_line()
        position = self.cursorForPosition(event.position().toPoint()).position()
        for span, name in self._underlined if event.modifiers() & Qt.KeyboardModifier.ControlModifier else ():
            if span.selectionStart() <= position <= span.selectionEnd():
                self.switch_clicked.emit(name)

    def resizeEvent(self, event: QResizeEvent) -> None:
        was_in_view = 0 <= self.cursorRect().center().y() <= event.oldSize().height()
        super().resizeEvent(event)
        self.margins.place()
        # An error's message, or a scroll bar, must not cover the line that is being typed.
        if was_in_view and self.hasFocus() and self.cursorRect().bottom() > event.size().height():
            self.ensureCursorVisible()

    def canInsertFromMimeData(self, source: QMimeData) -> bool:
        """A file that is dropped here is the window's to open."""
        return source.hasText() and not local_paths(source)

    def _switch_at(self, event: QMouseEvent) -> Switch | None:
        return next(
            (chip.switch for chip, box in self.placed_chips() if box.contains(event.position())), None
        )

    def _underline_switches(self) -> list[QTextEdit.ExtraSelection]:
        style = QTextCharFormat()
        style.setUnderlineStyle(QTextCharFormat.UnderlineStyle.DashUnderline)
        style.setUnderlineColor(colours().unknown)
        self._underlined = []
        for line, chips in self.chips.items():
            text = self._cursor_at(line).block().text()
            for name in (chip.switch.name for chip in chips if chip.switch):
                # A switch's name leaves out indices, and has a dot for an arrow.
                pattern = re.escape(name).replace(r"\.", r"(?:\.|->)").replace(r"\[\]", r"\[[^]]*\]")
                if found := re.search(rf"(?<!\w){pattern}(?!\w)", text):
                    self._underlined.append((self._span(line, found.start(), found.end()), name))
        return [_selection(span, style) for span, _ in self._underlined]

    def _span(self, line: int, start: int, end: int) -> QTextCursor:
        cursor = self._cursor_at(line, start + 1)
        cursor.setPosition(self._cursor_at(line, end + 1).position(), QTextCursor.MoveMode.KeepAnchor)
        return cursor

    def _choose_line(self) -> None:
        if not self.textCursor().hasSelection():
            self.line_chosen.emit(self.caret_line)

    def _text_changed(self) -> None:
        text = text_in(self.document(), self._usual_end, has_odd_ends=self._has_odd_ends)
        if text != self.text:
            self.text = text
            self.edited.emit()

    def _update_margins(self) -> None:
        self.margins.update()

    def _break_line(self) -> None:
        cursor = self.textCursor()
        before = cursor.block().text()[: cursor.positionInBlock()]
        indent = before.removesuffix(before.lstrip())
        cursor.insertText("\n" + indent + _INDENT * before.rstrip().endswith("{"), QTextCharFormat())
        self.ensureCursorVisible()

    def _shift_lines(self, *, outwards: bool) -> None:
        cursor, document = self.textCursor(), self.document()
        first = document.findBlock(cursor.selectionStart()).blockNumber()
        last = document.findBlock(cursor.selectionEnd() - cursor.hasSelection()).blockNumber()
        cursor.beginEditBlock()
        for block in map(document.findBlockByNumber, range(first, last + 1)):
            start = QTextCursor(block)
            if not outwards:
                start.insertText(_INDENT)
            elif indent := re.match(r"\t| {1,4}", block.text()):
                start.setPosition(block.position() + indent.end(), QTextCursor.MoveMode.KeepAnchor)
                start.removeSelectedText()
        cursor.endEditBlock()

    def _cursor_at(self, line: int, column: int = 1) -> QTextCursor:
        block = self.document().findBlockByNumber(min(line, self.blockCount()) - 1)
        cursor = QTextCursor(block)
        # Qt counts in UTF-16.
        cursor.setPosition(block.position() + len(block.text()[: column - 1].encode("utf-16-le")) // 2)
        return cursor

    def _band(self, line: int, colour: QColor) -> QTextEdit.ExtraSelection:
        style = QTextCharFormat()
        style.setBackground(colour)
        style.setProperty(QTextFormat.Property.FullWidthSelection, True)
        return _selection(self._cursor_at(line), style)

    def _squiggle(self, line: int, column: int | None) -> QTextEdit.ExtraSelection:
        text = self._cursor_at(line).block().text()
        start = max(min(column or 1, len(text)) - 1, 0)
        word = _WORD.match(text, start)
        cursor = self._span(line, start, word.end() if word else 0)
        style = QTextCharFormat()
        style.setForeground(colours().error)
        style.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
        style.setUnderlineColor(colours().error)
        return _selection(cursor, style)


def _is_redo(event: QKeyEvent) -> bool:
    return QKeySequence(event.keyCombination()) == _REDO


def _selection(cursor: QTextCursor, style: QTextCharFormat) -> QTextEdit.ExtraSelection:
    selection = QTextEdit.ExtraSelection()
    selection.cursor, selection.format = cursor, style  # type: ignore[attr-defined]
    return selection
