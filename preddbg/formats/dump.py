"""One unpacked file or paste, as the readers get it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from io import StringIO
from itertools import chain
from operator import itemgetter

from preddbg.d3d11x.limits import MAX_CHARACTERS
from preddbg.decorations import clean, is_text, without_line_numbers
from preddbg.errors import PreddbgError
from preddbg.formats.limits import MAX_TEXT_BYTES, MAX_TEXT_LINES, MIB
from preddbg.formats.text import decode, decode_blocks
from preddbg.formats.unpack import File
from preddbg.progress import Progress, unwatched

_BLOCK = 1 << 18  # small enough that a cancel is seen at once
_ORIGINAL_CHARACTERS = 3 * MAX_CHARACTERS  # more than any script, whatever its line ends

Line = tuple[int, str]


class Excerpt:
    """The parts of a text that a reader used, each on the line that it came from. All else stays private."""

    def __init__(self, first_line: int = 1) -> None:
        self._text = StringIO()
        self._line = first_line

    def keep(self, line: int, text: str) -> None:
        """Add to a line. Lines come in order."""
        self._text.write("\n" * (line - self._line) + text)
        self._line = line

    def text(self, last_line: int) -> str:
        self.keep(last_line, "")
        return self._text.getvalue()


@dataclass(frozen=True, slots=True)
class Dump:
    """Either `data` or `text` is empty."""

    name: str
    data: bytes = b""
    text: str = ""  # cleaned, as a log
    original: str = ""  # the start of the text as it was decoded, which holds the whole of a script
    is_member: bool = False
    is_forced: bool = False  # the user named its format, so it need not look right
    jumps: frozenset[int] = frozenset()  # lines before which their numbers show that some are left out
    lines_before: int = 0  # in the Source, which holds the texts of all files
    progress: Progress = unwatched
    excerpt: Excerpt = field(default_factory=Excerpt)

    def lines(self) -> Iterator[Line]:
        """Give each line that is not empty, with its number in the Source."""
        return filter(itemgetter(1), chain.from_iterable(self._blocks()))

    def error(self, cause: str, line: int | None = None) -> PreddbgError:
        return PreddbgError(cause, file=self.name, line=line and line - self.lines_before)

    def _blocks(self) -> Iterator[Iterable[Line]]:
        start, number = 0, self.lines_before + 1
        while start < len(self.text):
            self.progress(start / len(self.text))
            end = self.text.find("\n", start + _BLOCK)
            end = len(self.text) if end < 0 else end
            lines = self.text[start:end].split("\n")
            yield self._with_jumps(enumerate(lines, number)) if self.jumps else enumerate(lines, number)
            start, number = end + 1, number + len(lines)

    def _with_jumps(self, lines: Iterable[Line]) -> Iterator[Line]:
        for number, line in lines:
            if number - self.lines_before in self.jumps:
                yield number, "..."
            yield number, line


def text_dump(name: str, pieces: Iterable[str], is_member: bool = False) -> Dump:
    start = StringIO(newline="")

    def blocks() -> Iterator[str]:
        for piece in _within_limits(pieces, name):
            if start.tell() <= _ORIGINAL_CHARACTERS:
                start.write(piece)
            yield from (piece[at : at + _BLOCK] for at in range(0, len(piece), _BLOCK))

    text, jumps = without_line_numbers(clean(blocks()))
    original = start.getvalue().removeprefix("\ufeff")
    return Dump(name, text=text, original=original, is_member=is_member, jumps=jumps)


def _within_limits(pieces: Iterable[str], name: str) -> Iterator[str]:
    size = line_feeds = returns = 0
    for piece in pieces:
        size += len(piece)
        line_feeds += piece.count("\n")
        returns += piece.count("\r")
        if size > MAX_TEXT_BYTES or max(line_feeds, returns) > MAX_TEXT_LINES:
            limits = f"{MAX_TEXT_BYTES // MIB} MB or {MAX_TEXT_LINES:,} lines"
            raise PreddbgError(f"the text is longer than the limit of {limits}", file=name)
        yield piece


def file_dump(file: File, progress: Progress) -> Dump:
    """Take the contents of a file, and close it."""
    if not is_text(decode(file.data.read(4096))):
        return Dump(file.name, data=file.data.getvalue(), is_member=file.is_member)
    pieces, _ = decode_blocks(_drain(file, progress))
    return text_dump(file.name, pieces, file.is_member)


def _drain(file: File, progress: Progress) -> Iterator[bytes]:
    with file.data as data:
        size_bytes = data.seek(0, 2)
        data.seek(0)
        while block := data.read(_BLOCK) + data.readline(_BLOCK):
            progress(data.tell() / size_bytes)
            yield block
