"""Writes a script's text back in the form that its file had."""

from collections import Counter
from difflib import SequenceMatcher
from os import linesep
from pathlib import Path

from preddbg.errors import PreddbgError
from preddbg.formats.atomic import write_atomically
from preddbg.formats.text import decode_blocks, encode
from preddbg.plain_text import LINE_END


def encoded_like(text: str, original: bytes) -> bytes:
    """Encode a text with the byte-order mark, encoding and line ends of the file that it was read from."""
    pieces, codec = decode_blocks([original])
    old = "".join(pieces).removeprefix("\ufeff")
    mark = original.removesuffix(encode(old, codec))
    lines = text.split("\n")
    return mark + encode("".join(map(str.__add__, lines, _line_ends(lines, old))), codec)


def _line_ends(lines: list[str], old: str) -> list[str]:
    """An editor knows one line end. Where a file mixes them, each line gets back its own."""
    old_ends = LINE_END.findall(old)
    counts = Counter(old_ends or [linesep])
    ends = [counts.most_common(1)[0][0] for _ in lines[:-1]]
    if len(counts) > 1:
        matcher = SequenceMatcher(None, LINE_END.split(old)[:-1], lines[:-1])
        for _, old_start, old_stop, start, stop in matcher.get_opcodes():
            count = min(old_stop - old_start, stop - start)
            ends[start : start + count] = old_ends[old_start : old_start + count]
    # A lone CR and the LF of an empty line after it would read back as one line end.
    for index in range(1, len(ends)):
        if ends[index - 1] == "\r" and not lines[index] and ends[index] != "\r\r\n":
            ends[index] = "\r"
    return [*ends, ""]


def write_script(text: str, path: Path, origin: Path | None) -> None:
    """Write atomically. `origin` is the file that the text was read from, if there is one."""
    try:
        original = origin.read_bytes() if origin and origin.is_file() else b""
    except OSError as error:
        raise PreddbgError(f"cannot be read: {error.strerror or error}", file=str(origin)) from error
    write_atomically(path, encoded_like(text, original))
