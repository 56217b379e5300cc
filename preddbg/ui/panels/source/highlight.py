"""Colours for C++, and for the `@` inputs in its comments."""

from PySide6.QtCore import QRegularExpression, QSignalBlocker
from PySide6.QtGui import QSyntaxHighlighter, QTextCursor, QTextDocument

from preddbg.ui.tasks import later
from preddbg.ui.theme import colours

_KEYWORDS = (
    "auto bool break case char class const const_cast constexpr continue default do double else enum false "
    "float for if inline int long namespace nullptr private public reinterpret_cast return short signed "
    "sizeof static static_cast struct switch this true typedef unsigned using void while "
    "BOOL DWORD FALSE FLOAT HRESULT INT NULL TRUE UINT UINT32 UINT64 size_t uint32_t uint64_t"
)
# Each is a pattern, with no group of its own, and a colour of the palette. The first two are comments.
_TOKENS = (
    (r"//.*", "muted"),
    (r"/\*.*?(?:\*/|$)", "muted"),
    (r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)'""", "changed"),
    (rf"^\s*#\s*\w+|\b(?:{_KEYWORDS.replace(' ', '|')})\b", "end"),
    (r"\b\d[\w.']*", "changed"),
    (r"\bD3D11X?_\w+", "ib2"),
    (r"\b[A-Za-z_]\w*+(?=\s*\()", "link"),
)
_TOKEN = QRegularExpression("|".join(f"({pattern})" for pattern, _ in _TOKENS))
_REST_OF_COMMENT = QRegularExpression(r"^.*?(?:\*/|$)")
_INPUT = QRegularExpression(r"(?<![\w@])@\w+")
_IN_COMMENT = 1
_LINES_AT_A_TIME = 150


class Highlighter(QSyntaxHighlighter):
    """Colours some lines at a time, so that a long script does not hold the window."""

    def __init__(self, document: QTextDocument) -> None:
        super().__init__(document)
        self._lines_left = _LINES_AT_A_TIME
        self._first_plain: QTextCursor | None = None  # the lines from here on wait for their turn
        self._next_turn = later(self, self._go_on)

    def highlightBlock(self, text: str) -> None:
        if self._lines_left == _LINES_AT_A_TIME:
            self._next_turn.start()
        self._lines_left -= 1
        if self._lines_left >= 0:
            self._colour(text)
        elif self._first_plain is None or self.currentBlock().position() < self._first_plain.position():
            self._first_plain = QTextCursor(self.currentBlock())

    def finish(self) -> None:
        """Colour the lines that wait, all at once."""
        while self._first_plain is not None:
            self._go_on()

    def _go_on(self) -> None:
        self._lines_left = _LINES_AT_A_TIME
        if self._first_plain is None:
            return
        block = self._first_plain.block()
        self._first_plain = None
        with QSignalBlocker(self.document()):  # each line would count as a change of the whole text
            while block.isValid() and self._first_plain is None:
                self.rehighlightBlock(block)
                block = block.next()

    def _colour(self, text: str) -> None:
        start, is_open = 0, False
        if self.previousBlockState() == _IN_COMMENT:
            rest = _REST_OF_COMMENT.match(text)
            start, is_open = rest.capturedEnd(), not rest.captured().endswith("*/")
            self._comment(0, start, rest.captured())
        matches = _TOKEN.globalMatch(text, start)
        while matches.hasNext():
            match = matches.next()
            kind = match.lastCapturedIndex() - 1
            if kind < 2:
                self._comment(match.capturedStart(), match.capturedLength(), match.captured())
                is_open = kind == 1 and not match.captured()[2:].endswith("*/")
            else:
                colour = getattr(colours(), _TOKENS[kind][1])
                self.setFormat(match.capturedStart(), match.capturedLength(), colour)
        self.setCurrentBlockState(_IN_COMMENT if is_open else -1)

    def _comment(self, start: int, length: int, text: str) -> None:
        self.setFormat(start, length, colours().muted)
        inputs = _INPUT.globalMatch(text)
        while inputs.hasNext():
            match = inputs.next()
            self.setFormat(start + match.capturedStart(), match.capturedLength(), colours().edit)
