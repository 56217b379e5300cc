"""Plain text for people: counts with their nouns, and users' text made safe to show."""

import re
from collections import Counter

LINE_END = re.compile(r"\r{0,2}\n|\r")

# A byte that cannot be decoded is carried as a private-use character. Unlike Python's lone surrogates,
# those pass through Qt, JSON and UTF-8 unharmed.
_FIRST_ESCAPE = 0x10FE00
ESCAPED_BYTE = re.compile(f"([{chr(_FIRST_ESCAPE)}-{chr(_FIRST_ESCAPE + 0xFF)}])")


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def printable(text: str) -> str:
    """Text from a capture, on one line and safe to send to a terminal."""
    return text if text.isprintable() else "".join(each if each.isprintable() else " " for each in text)


def with_line_feeds(text: str) -> str:
    """End every line with a line feed alone."""
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def usual_line_end(text: str) -> str:
    """The line end that most lines of a text have, and that a new line gets."""
    ends = Counter(LINE_END.findall(text) if "\r" in text else ["\n"])
    return ends.most_common(1)[0][0]


def escaped_byte(byte: int) -> str:
    """The character that stands for a byte which could not be decoded."""
    return chr(_FIRST_ESCAPE + byte)


def unescaped_byte(character: str) -> int:
    return ord(character) - _FIRST_ESCAPE
