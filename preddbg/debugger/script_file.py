"""Writes a script's text back in the form that its file had."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections import Counter
from os import linesep
from pathlib import Path

from preddbg.analysis.comparison.matching import match_lines
from preddbg.errors import PreddbgError
from preddbg.formats.atomic import write_atomically
from preddbg.formats.text import clean

_CODECS = {BOM_UTF8: "utf-8", BOM_UTF16_LE: "utf-16-le", BOM_UTF16_BE: "utf-16-be", b"": "utf-8"}
_LINE_END = re.compile(r"(\r\r\n|\r\n|\r|\n)")


def encoded_like(text: str, original: bytes) -> bytes:
    """Encode a text with the encoding and line ends of the file that it was read from.

    Reading tidies a text: home folders are blanked, and bytes that are not UTF-8 are replaced. So a line that
    was not edited is taken from the file.
    """
    mark, codec = next(pair for pair in _CODECS.items() if original.startswith(pair[0]))
    errors = "surrogateescape" if codec == "utf-8" else "replace"
    parts = _LINE_END.split(original[len(mark) :].decode(codec, errors))
    old, old_ends = parts[::2], parts[1::2]
    as_read = clean(["\n".join(old).encode(codec, errors).decode(codec, "replace")])
    lines, read_lines = text.split("\n"), as_read.split("\n")
    usual_end = Counter(old_ends or [linesep]).most_common(1)[0][0]
    ends = [usual_end] * (len(lines) - 1) + [""]
    for before, after in match_lines(as_read, text).items():
        if read_lines[before - 1] == lines[after - 1]:
            lines[after - 1] = old[before - 1]
        if before <= len(old_ends) and after < len(lines):
            ends[after - 1] = old_ends[before - 1]
    return mark + "".join(map(str.__add__, lines, ends)).encode(codec, errors)


def write_script(text: str, path: Path, origin: Path | None) -> None:
    """Write atomically. `origin` is the file that the text was read from, if there is one."""
    try:
        original = origin.read_bytes() if origin and origin.is_file() else b""
    except OSError as error:
        raise PreddbgError(f"cannot be read: {error.strerror or error}", file=str(origin)) from error
    write_atomically(path, encoded_like(text, original))
