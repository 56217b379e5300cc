"""Undo what terminals, logs, mail and web pages do to text. Every line keeps its number."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

_ESCAPE = re.compile(r"\x1b\[[0-9;?]{0,24}[A-Za-z]")
_BARE_COLOUR = re.compile(r"\[[0-9][0-9;]{0,24}m")
_MANGLED_COLOUR = re.compile(r"(?:\^\[|\\033|\\x1[bB]|\\e|#033|[\ufffd\u241b\u2190])?" + _BARE_COLOUR.pattern)
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")

# One wide character would double the memory of the whole text, so common ones are made narrow.
_SPELLINGS = {
    "\r\r\n": "\n",
    "\r\n": "\n",
    "\r": "\n",
    "#011": "\t",
    "&nbsp;": " ",
    "&lt;": "<",
    "&gt;": ">",
    "&amp;": "&",
    "\xa0": " ",
    "\u202f": " ",
    "\u2013": "-",
    "\u2014": "--",
    "\u2026": "...",
    "\u200b": "",
    "\ufeff": "",
}

_TIME = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
_ISO_TIME = rf"\d{{4}}-\d\d-\d\d[T ]{_TIME}(?:Z|[+-]\d\d:?\d\d)?"
_HOST_AND_TAG = r" [\w.-]{1,64} [\w./@-]{1,64}(?:\[\d{1,9}\])?:"
_PREFIXES = (
    r" ?>",
    r"<\d>",
    r"\[ {0,8}\d{1,9}\.\d{3,9}\](?:\[ {0,8}[TC]\d{1,9}\])?",
    rf"\[(?:\w{{3}} \w{{3}} [ \d]\d {_TIME} \d{{4}}|{_ISO_TIME}|{_TIME})\]",
    rf"[A-Z][a-z]{{2}} [ \d]?\d {_TIME}{_HOST_AND_TAG}",
    rf"{_ISO_TIME}(?:{_HOST_AND_TAG})?",
    r"\[drm(?::\w{1,64}(?: \[\w{1,16}\])?)?\](?: \*ERROR\*)?",
    r"amdgpu(?: [0-9a-f:.]{12})?:",
)
_LOG_PREFIX = re.compile(rf"\n(?:(?:{'|'.join(_PREFIXES)}) ?){{1,12}}")

_PRIVATE_LINE = re.compile(
    r"\n {0,8}+(?:(Command:|process_name:|Process name:) "
    r"|\$ |[\w.-]{1,32}+@[\w.-]{1,64}+[: ][^\n]{0,200}?[$#%] |\[[\w.-]{1,32}+@[^\n\]]{1,200}+\][$#] "
    r"|(?:PS )?[A-Z]:\\[^\n>]{0,260}+>)[^\n]*"
)
_HOME_PATHS = (
    re.compile(r"/(?:home|Users|root)/[^\s\"')]*"),
    re.compile(r"\\Users\\{1,2}[^\\\n\"]*[^\s\"')]*"),
)

_GREP_NUMBER = re.compile(r"(?:[A-Za-z./][\w./-]{0,200}?[:-])?([1-9]\d{0,8})[:-]")

# Lines were left out here. A code fence ends one excerpt, and `--` parts grep's matches.
GAP = re.compile(
    r"\s{0,80}+(?:(?://|/\*|#) ?)?"
    r"(?:[\[(<]?(?:\.{3}|\. \. \.|snip\b|\d{1,9} (?:more \w|\w{1,9} (?:omitted|skipped|removed)))"
    r"|[-.]{1,20} ?[\[(<]?snip|```|~~~|--\s*$)",
    re.IGNORECASE,
)


def is_text(start: str) -> bool:
    """Tell text from binary by its start, once decoded."""
    return "\0" not in start[:256] and len(_CONTROL.findall(start.replace("\x1b", ""))) * 50 <= len(start)


def clean(pieces: Iterable[str]) -> str:
    """Remove colours, log prefixes and private details from a text that comes in pieces of any size."""
    return "".join(_clean_lines(lines) for lines in _whole_lines(pieces))


def _whole_lines(pieces: Iterable[str]) -> Iterator[str]:
    held: list[str] = []
    for piece in pieces:
        lines, line_end, rest = piece.rpartition("\n")
        if line_end:
            yield "".join([*held, lines, line_end])
            held.clear()
        held.append(rest)
    yield "".join(held)


def _clean_lines(text: str) -> str:
    text = _ESCAPE.sub("", text)
    if _BARE_COLOUR.search(text):
        text = _MANGLED_COLOUR.sub("", text)
    for spelling, meaning in _SPELLINGS.items():
        text = text.replace(spelling, meaning)
    # A pattern that starts with a line end is found far faster than one that starts with ^.
    text = _LOG_PREFIX.sub("\n", "\n" + _CONTROL.sub("", text).replace("\ufffd", "¿"))
    text = _PRIVATE_LINE.sub(lambda match: "\n" + (match[1] or ""), text)
    for path in _HOME_PATHS:
        text = path.sub("~", text)
    return text[1:]


def without_grep_numbers(text: str) -> tuple[str, frozenset[int]]:
    """Remove the numbers of `grep -n`, and give the lines before which they jump."""
    start = [line for line in text[:4000].split("\n") if line.strip() not in ("", "--")]
    matches = [match for line in start if (match := _GREP_NUMBER.match(line))]
    counts_up = any(int(after[1]) == int(before[1]) + 1 for before, after in pairwise(matches))
    # A label in a hex dump, unlike grep's number, has one space after it.
    labelled = all(re.match(r"[ \t]\S", match.string[match.end() :]) for match in matches)
    if len(matches) * 2 <= len(start) or not counts_up or labelled:
        return text, frozenset()
    lines = text.split("\n")
    jumps = set()
    last = None
    for index, line in enumerate(lines):
        if match := _GREP_NUMBER.match(line):
            lines[index] = line[match.end() :]
            if last is not None and int(match[1]) != last + 1:
                jumps.add(index + 1)
            last = int(match[1])
    return "\n".join(lines), frozenset(jumps)
