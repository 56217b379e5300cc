"""Puts a script into a QTextDocument and gets it back, character for character.

Qt knows one line end. So each that differs from the script's usual one is noted in the format of the
character that Qt puts for it, where it follows every edit and undo.
"""

from PySide6.QtGui import QTextBlock, QTextCharFormat, QTextCursor, QTextDocument, QTextFormat

from preddbg.plain_text import LINE_END, with_line_feeds

_LINE_END = int(QTextFormat.Property.UserProperty)
# Qt would start a new line at each of these, so private-use characters stand in for them.
_TO_QT = {0x2029: "\U0010fd00", 0xFDD0: "\U0010fd01", 0xFDD1: "\U0010fd02"}


def for_qt(text: str) -> str:
    return with_line_feeds(text).translate(_TO_QT)


def note_odd_line_ends(document: QTextDocument, text: str, usual_end: str) -> bool:
    """The document holds `for_qt(text)`. Tell whether there were any."""
    odd_ends = {line: end for line, end in enumerate(LINE_END.findall(text), 1) if end != usual_end}
    for line, end in odd_ends.items():
        style = QTextCharFormat()
        style.setProperty(_LINE_END, end)
        QTextCursor(document.findBlockByNumber(line)).setBlockCharFormat(style)
    return bool(odd_ends)


def text_in(document: QTextDocument, usual_end: str, *, has_odd_ends: bool) -> str:
    """Unlike toPlainText, keep line ends, no-break spaces and line separators."""
    first, *lines = document.toRawText().split("\u2029")
    text = _joined(first, lines, document, usual_end) if has_odd_ends else usual_end.join([first, *lines])
    for code, stand_in in _TO_QT.items():
        text = text.replace(stand_in, chr(code))
    return text


def _joined(first: str, lines: list[str], document: QTextDocument, usual_end: str) -> str:
    pieces = [first]
    block: QTextBlock = document.firstBlock()
    for line in lines:
        block = block.next()
        end = block.charFormat().stringProperty(_LINE_END) or usual_end
        if pieces[-1] == "\r" and end != "\r\r\n":
            end = "\r"  # a lone CR and the end of an empty line after it would read back as one
        pieces.append(end + line)
    return "".join(pieces)
