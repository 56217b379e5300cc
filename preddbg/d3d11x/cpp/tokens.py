"""A script as tokens with their brackets paired, which is enough to find its statements with no grammar."""

import re
from collections.abc import Iterable, Iterator

from preddbg.d3d11x.cpp.preprocess import Expanded
from preddbg.d3d11x.cpp.syntax import TOKEN
from preddbg.d3d11x.places import ScriptError
from preddbg.progress import Progress

Edit = tuple[int, int, str]  # a range of the text, and what replaces it

RECORDS = ("struct", "class", "union")
HEADS = ("if", "for", "while", "switch", "catch")
KEYWORDS = frozenset(
    (
        *RECORDS,
        *HEADS,
        *("else", "do", "try", "case", "default", "return", "goto", "break", "continue", "throw", "new"),
        *("delete", "enum", "namespace", "using", "typedef", "template", "typename", "operator", "sizeof"),
        *("const", "constexpr", "static", "extern", "inline", "virtual", "auto", "void", "bool", "char"),
        *("short", "int", "long", "float", "double", "signed", "unsigned", "public", "private", "protected"),
    )
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_CAPITALS = re.compile(r"_*[A-Z][A-Z0-9_]+|__\w+")
_TOKENS_PER_REPORT = 1024


class Tokens:
    """Tokens are named by their number. A range of them includes its start and not its end."""

    def __init__(self, source: Expanded, progress: Progress) -> None:
        self.words: list[str] = []
        self._source = source
        self._spans: list[tuple[int, int]] = []
        self._closers: dict[int, int] = {}
        self._blocks: set[int] = set()  # the braces that hold statements, and not a list of values
        self._pair_brackets(progress)
        # The names that start a statement with a call.
        triples = zip(self.words, self.words[1:], self.words[2:], strict=False)
        self.called = {name for before, name, after in triples if after == "(" and before in ";{}"}

    def word(self, at: int) -> str:
        return self.words[at] if 0 <= at < len(self.words) else ""

    def is_word(self, at: int) -> bool:
        return self.word(at).isidentifier()

    def is_name(self, at: int) -> bool:
        return self.is_word(at) and self.words[at] not in KEYWORDS

    def is_in_capitals(self, at: int) -> bool:
        return bool(_CAPITALS.fullmatch(self.word(at)))

    def after(self, at: int) -> int:
        """The next token, or for an opening bracket the one after its closer."""
        return self._closers.get(at, at) + 1

    def after_call(self, name: int) -> int:
        """The token after a name, and after its arguments if it has any."""
        return self.after(name + 1) if self.word(name + 1) == "(" else name + 1

    def starts_line(self, at: int) -> bool:
        return at >= len(self.words) or "\n" in self._source.text[self._spans[at - 1][1] : self._spans[at][0]]

    def span(self, start: int, end: int) -> tuple[int, int]:
        return self._spans[start][0], self._spans[end - 1][1]

    def text(self, start: int, end: int) -> str:
        return self._source.text[slice(*self.span(start, end))]

    def before(self, at: int, new: str) -> Edit:
        return self._spans[at][0], self._spans[at][0], new

    def behind(self, at: int, new: str) -> Edit:
        return self._spans[at][1], self._spans[at][1], new

    def replaced(self, start: int, end: int, new: str) -> Edit:
        return *self.span(start, end), new

    def outer(self, start: int, end: int) -> Iterator[int]:
        """The tokens that are in no brackets. A pair of brackets is met by its opening alone."""
        while start < end:
            yield start
            start = self.after(start)

    def visible(self, start: int, end: int) -> Iterator[int]:
        """The tokens that are in no block."""
        while start < end:
            yield start
            start = self._closers[start] if start in self._blocks else start + 1

    def blocks(self, start: int, end: int) -> list[int]:
        return [at for at in self.visible(start, end) if at in self._blocks]

    def outline(self, start: int, end: int, edits: Iterable[Edit] = ()) -> str:
        """A statement's text with edits made, and its blocks left empty."""
        emptied = [self.replaced(at, self.after(at), "{}") for at in self.blocks(start, end)]
        position, stop = self.span(start, end)
        pieces = []
        for first, last, new in outermost([*edits, *emptied]):
            pieces += [self._source.text[position:first], new]
            position = last
        return "".join(pieces) + self._source.text[position:stop]

    def after_labels(self, start: int, end: int) -> int:
        """Step over labels, `else` and the like, so that each statement can stand alone."""
        while start < end:
            word = self.words[start]
            if word in ("else", "do", "try"):
                start += 1
            elif word == "case" or (
                self.word(start + 1) == ":" and self.is_word(start) and word not in RECORDS
            ):
                start = next((at for at in self.outer(start, end) if self.words[at] == ":"), start) + 1
            else:
                break
        return start

    def statement_end(self, start: int, end: int) -> int:
        """Find a statement's semicolon, or the end of the body that it defines."""
        is_type = is_value = False
        for at in self.outer(start, end):
            word = self.words[at]
            if word == ";":
                return at + 1
            is_type = (is_type or word in (*RECORDS, "enum")) and word != "("
            is_value = (is_value or word in ("=", "return")) and word != "("
            if word == "{" and not is_type and not is_value and self._ends_statement(start, at):
                return self.after(at)
        return end

    def _ends_statement(self, start: int, brace: int) -> bool:
        following = self.after(brace)
        if brace == start or self.word(start) in ("namespace", "extern"):
            return True
        if self.word(following) in (";", ",", "(", ".", "{", "catch"):
            return self.word(following) == "{" and brace in self._blocks
        return brace in self._blocks or self.word(brace - 1) in (")", "}") or self.is_word(following)

    def _pair_brackets(self, progress: Progress) -> None:
        opened: list[int] = []
        for at, token in enumerate(TOKEN.finditer(self._source.text)):
            if at % _TOKENS_PER_REPORT == 0:
                progress(token.start() / len(self._source.text))
            word = token[0]
            self.words.append(word)
            self._spans.append(token.span())
            if word in _CLOSERS:
                opened.append(at)
            elif word in _CLOSERS.values():
                if not opened:
                    raise self._error(f"This `{word}` closes nothing. Remove it.", at)
                if _CLOSERS[self.words[opened[-1]]] != word:
                    break
                self._closers[opened.pop()] = at
            elif word == ";":
                self._mark_blocks(opened)
        if opened:
            word = self.words[opened[-1]]
            raise self._error(f"This `{word}` is never closed. Add `{_CLOSERS[word]}`.", opened[-1])

    def _mark_blocks(self, opened: list[int]) -> None:
        """A semicolon shows that its braces hold statements, and so do the braces straight round those."""
        for at in reversed(opened):
            if self.words[at] != "{" or at in self._blocks:
                return
            self._blocks.add(at)

    def _error(self, cause: str, at: int) -> ScriptError:
        return ScriptError(cause, self._source.origin(self._spans[at][0]))


def outermost(edits: Iterable[Edit]) -> list[Edit]:
    """Put edits in order, without those that lie inside another. Insertions at one place keep their order."""
    kept: list[Edit] = []
    for edit in sorted(dict.fromkeys(edits), key=lambda edit: (edit[0], edit[0] != edit[1], -edit[1])):
        if not kept or edit[0] >= kept[-1][1]:
            kept.append(edit)
    return kept
