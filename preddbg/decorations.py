"""Undo what terminals, logs, mail and web pages do to text. Every line keeps its number."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise

from preddbg.plain_text import ESCAPED_BYTE, escaped_byte, with_line_feeds

_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,24}[A-Za-z]")
_BARE_COLOUR = re.compile(r"\[[0-9][0-9;]{0,24}m")
_MANGLED_COLOUR = re.compile(r"(?:\^\[|\\033|\\x1[bB]|\\e|#033|[\ufffd\u241b\u2190])?" + _BARE_COLOUR.pattern)
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_ASCII_CONTROL = dict.fromkeys(code for code in range(128) if _CONTROL.match(chr(code)))
_ENTITIES = {"&nbsp;": " ", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&amp;": "&"}

# One wide character would double the memory of the whole text, so common ones are made narrow.
_WIDE_SPELLINGS = {
    "\xc2\xa0": " ",  # UTF-8's no-break space, read as Windows-1252 and saved again
    **dict.fromkeys(("\xa0", "\u2002", "\u2003", "\u2007", "\u2009", "\u202f", "\u3000"), " "),
    **dict.fromkeys(("\u200b", "\u2060", "\ufeff"), ""),
    "\u2013": "-",
    "\u2014": "--",
    "\u2026": "...",
    "\u2502": "|",
    "\ufffd": "¿",
    # The same marks in Windows-1252.
    escaped_byte(0xA0): " ",
    escaped_byte(0x96): "-",
    escaped_byte(0x97): "--",
    escaped_byte(0x85): "...",
}

_TIME = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
_ISO_TIME = rf"\d{{4}}[-/]\d\d[-/]\d\d[T \t]{_TIME}(?:Z|[+-]\d\d:?\d\d)?"
_PREFIXES = (
    r" ?>",
    r"<\d>",
    r"\[ {0,8}\d{1,9}\.\d{3,9}\](?:\[ {0,8}[TC]\d{1,9}\])?",
    rf"\[(?:\w{{3}} \w{{3}} [ \d]\d {_TIME} \d{{4}}|{_ISO_TIME}|{_TIME})\]",
    rf"[A-Z][a-z]{{2}} [ \d]?\d {_TIME} [\w.-]{{1,64}} [\w./@-]{{1,64}}(?:\[\d{{1,9}}\])?:",
    # Any two words and a colon could be the dump's own, as in "c0012000 SET_PREDICATION:".
    rf"{_ISO_TIME}(?: [\w.-]{{1,64}} (?:kernel|[\w./@-]{{1,64}}\[\d{{1,9}}\]):)?",
    _TIME,
    r"\[drm(?::\w{1,64}(?: \[\w{1,16}\])?)?\](?: \*ERROR\*)?",
    r"amdgpu(?: [0-9a-f:.]{12})?:",
    r"\+",
)
# A pattern that starts with a line end is found far faster than one that starts with ^.
_PREFIX = re.compile(rf"\n(?! {{2}})(?:(?:{'|'.join(_PREFIXES)})[ \t]?){{1,12}}")

_GREP_NUMBER = re.compile(r"(?:[A-Za-z./][\w./-]{0,200}?[:-])?([1-9]\d{0,8})[:-]")
_MARKED_NUMBER = re.compile(r"[ \t]{0,9}+(\d{1,7})(?: {0,4}\||[:.)](?=\s|$))|[ ]{1,5}+(\d{1,5})(?:\t|$)")
_BARE_NUMBER = re.compile(r"[ \t]{0,9}+(\d{1,7})(?:[ \t]|$)")
_LONE_NUMBER = re.compile(r" {2,}\d+\t| *\d+ \| |[\w/-]+\.\w+:\d+:")
_ONLY_HEX = re.compile(r"[\s,]*+(?:[0-9a-fA-FxX]{1,18}+(?:[\s,]++|$))*+")
_SAMPLE_CHARACTERS = 4000
_MAX_LABEL_CHARACTERS = 300
_MAX_LABEL_TRIES = 5  # prose may quote the words first


def is_text(start: str) -> bool:
    """Tell text from binary by its start, once decoded."""
    return "\0" not in start[:256] and len(_CONTROL.findall(start.replace("\x1b", ""))) * 50 <= len(start)


def clean(pieces: Iterable[str]) -> str:
    """Remove colours, entities and line prefixes from a log that comes in pieces of any size."""
    return "".join(_clean_lines(lines) for lines in _whole_lines(pieces))


def unquoted(script: str) -> str:
    """Give the code of a script that was quoted whole: in a mail, a diff, a numbered listing or HTML.

    Each test is one that no C++ passes, so a script that is not quoted comes back as it is.
    """
    if "-&gt;" in script and ">" not in script:
        script = _without_entities(script)
    if _COLOUR.match(script):
        script = _COLOUR.sub("", script)
    lines = [line for line in script.split("\n") if line.strip() and not line.startswith("```")]
    if all(_PREFIX.match("\n" + line) for line in lines) and not script.lstrip().startswith("++"):
        return _without_prefixes(script)
    if all(_GREP_NUMBER.match(line) or re.match(r"\s*\d", line) for line in lines):
        return without_line_numbers(script)[0]
    return script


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
    text = _COLOUR.sub("", text)
    if _BARE_COLOUR.search(text):
        text = _MANGLED_COLOUR.sub("", text)
    text = _without_entities(with_line_feeds(text)).replace("#011", "\t")  # syslog's tab
    if text.isascii():
        return _without_prefixes(text.translate(_ASCII_CONTROL))
    for spelling, meaning in _WIDE_SPELLINGS.items():
        text = text.replace(spelling, meaning)
    return _without_prefixes(_CONTROL.sub("", ESCAPED_BYTE.sub("¿", text)))


def _without_entities(text: str) -> str:
    if "&" in text:
        for entity, meaning in _ENTITIES.items():
            text = text.replace(entity, meaning)
    return text


def _without_prefixes(text: str) -> str:
    return _PREFIX.sub("\n", "\n" + text)[1:]


def without_line_numbers(text: str) -> tuple[str, frozenset[int]]:
    """Remove the numbers of `grep -n`, `cat -n` or an editor, and give the lines before which they jump."""
    start = [line for line in text[:_SAMPLE_CHARACTERS].split("\n") if line.strip() not in ("", "--")]
    patterns = (_GREP_NUMBER, _MARKED_NUMBER, _BARE_NUMBER)
    pattern = next((each for each in patterns if _numbers_lines(each, start)), None)
    return (text, frozenset()) if pattern is None else _without_numbers(text, pattern)


def without_label(text: str, first_words: re.Pattern[str]) -> tuple[str, frozenset[int]]:
    """Remove whatever a logger put before each line, as seen before words that should start a line.

    Where the label is a line number, also give the lines before which it jumps.
    """
    for found in islice(first_words.finditer(text), _MAX_LABEL_TRIES):
        start = text.rfind("\n", 0, found.start()) + 1
        label = text[start : found.start()]
        if not label.strip():
            break
        shape = _shape_of(label[:_MAX_LABEL_CHARACTERS])
        near = text[start : start + _SAMPLE_CHARACTERS].split("\n")
        matches = [match for line in near if (match := shape.match(line))]
        if len(label) > _MAX_LABEL_CHARACTERS or len(matches) < 2:
            continue
        if shape.groups == 1 and _number(matches[1]) == _number(matches[0]) + 1:
            return _without_numbers(text, shape)
        return re.sub("\n" + shape.pattern, "\n", "\n" + text, flags=re.MULTILINE)[1:], frozenset()
    return text, frozenset()


def _shape_of(label: str) -> re.Pattern[str]:
    """Match this label with any numbers in it, however they are padded."""
    parts = []
    for token in re.findall(r"\w+|\S", label):
        if token.isdecimal() and len(token) < 8:
            parts.append(r"(\d{1,7}+)\b")
        else:
            parts.append(r"\w++" if re.search(r"\d", token) else re.escape(token))
    return re.compile(" *+" + " *+".join(parts) + ("(?: |$)" if label.endswith(" ") else ""))


def _without_numbers(text: str, pattern: re.Pattern[str]) -> tuple[str, frozenset[int]]:
    lines = text.split("\n")
    jumps = set()
    last = None
    for index, line in enumerate(lines):
        if match := pattern.match(line):
            lines[index] = line[match.end() :]
            if last is not None and _number(match) != last + 1:
                jumps.add(index + 1)
            last = _number(match)
    return _without_prefixes("\n".join(lines)), frozenset(jumps)


def _number(match: re.Match[str]) -> int:
    return int(match[match.lastindex or 0])


def _numbers_lines(pattern: re.Pattern[str], lines: list[str]) -> bool:
    """Tell whether the pattern finds line numbers. What may be a column of hex is left to that reader."""
    matches = [match for line in lines if (match := pattern.match(line))]
    rests = [match.string[match.end() :] for match in matches]
    steps = [_number(after) - _number(before) for before, after in pairwise(matches)]
    if len(matches) * 2 <= len(lines):
        return False
    # One line cannot count up, so there the mark after the number must be beyond doubt.
    is_alone = len(lines) == 1 and bool(_LONE_NUMBER.match(lines[0]))
    if pattern is _GREP_NUMBER:
        # An index in a hex dump, unlike grep's number, has one space after it.
        return (1 in steps or is_alone) and not all(re.match(r"[ \t]\S", rest) for rest in rests)
    is_hex = all(map(_ONLY_HEX.fullmatch, rests))
    may_be_data = pattern is _BARE_NUMBER and len(matches[0][1]) < 5  # no data has 5 to 7 padded digits
    if is_hex and (may_be_data or all(len(rest.split()) == 1 for rest in rests)):
        return False
    return steps.count(1) * 3 >= len(steps) * 2 and (bool(steps) or is_alone)
