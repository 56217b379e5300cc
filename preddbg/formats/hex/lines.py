"""Take one line of hex apart: its label, its groups of digits, and whatever follows them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from preddbg.formats.dump import Dump
from preddbg.formats.text import GAP
from preddbg.formats.walk import is_known_header

_GROUP = r"(?:0[xX])?+[0-9a-fA-F?]++(?:`[0-9a-fA-F?]{8})?+[uU]?+"
_SEPARATOR = r"(?:[\s,;\])}]++|$|-(?=[0-9a-fA-F?]{2}(?: |$)))"  # WinDbg has a dash between two bytes
_GROUPS = re.compile(rf"[\s\[({{]*+((?:{_GROUP}{_SEPARATOR})++)")
# "0010:", "va 0x4000:", "0x7ffe10 <ib+16>:", "ib[3] =", "[3]"
_LABEL = re.compile(
    r"\s*+(?:(?:[A-Za-z][\w ]{0,30}?[ @])??(?P<address>(?:0[xX])?[0-9a-fA-F]{1,16}(?:`[0-9a-fA-F]{8})?)"
    r"(?: <[^\n]{1,400}?>)? ?:"
    r"|[\w.>-]{0,40}+\[ *(?P<index>(?:0[xX])?[0-9a-fA-F]{1,9})\](?![,\]])\s*+[:=]{0,2}"
    r"|[A-Za-z][\w ]{0,30}+[:=])"
)
_COMMENT = re.compile(
    r"/\*[^\n]{0,400}?\*/|(?://|#(?!\d{1,9}\W+\w{8})|;(?=\s*\S)(?!\s*(?:0[xX]\w|[0-9a-fA-F]{8}\b))).*"
)
_PROMPT = re.compile(r"\s*+(?:\d{1,2}:\d{3}(?::\w+)?>|\d{1,2}: kd>|\(gdb\))")
_INLINE_GAP = re.compile(r"(?<=[0-9a-fA-F]{2}|\w,) ?\.{3,6}(?:,? |$)")
FENCE = re.compile(r"^ {0,8}(?:```|~~~)", re.MULTILINE)
TYPO = re.compile(r"(?=(?:[a-zA-Z]{0,8}\d){3})(?:0[xX])?+(?=\w{7,9}\b)[0-9a-fA-F]*+[g-zG-Z][0-9a-fA-F]*+\b")
_DWORDS = re.compile(r" *+(?:(?:0x)?+[0-9a-fA-F]{8}(?: |$))++")
_TABLE_ROW = re.compile(rf"""[\s|"]*+(?:{_GROUP}(?:[\s|",;]++|$))++""")
_TIME_OF_DAY = re.compile(r"\s*\d\d?:\d\d\s*")
_HEXDUMP_TEXT = re.compile(r"\w(?:  |\t)\s*\|\S.*\|\s*$")
# Matched against a line backwards, which takes no longer than the line is.
_LAST_DWORDS = re.compile(
    r"[\s,;]*+(?:(?:[0-9a-fA-F]{8}(?:[xX]0)?|[0-9a-fA-F]{1,16}[xX]0)(?![\w`+.])[\s,]*+)++"
)
_MAX_PROSE_LINES = 100_000  # before the first row


@dataclass(slots=True)
class Row:
    """A line that reads as hex. It may yet turn out to be a heading."""

    line: int
    label: str  # the digits of an address or index, if it ends in a colon or stands in brackets
    groups: list[str]
    text: str  # from the first group on
    rest: str  # what follows the groups
    lead: str = ""  # the whole label, as in "va 0x4000:" or "IB:"
    is_tabbed: bool = False
    follows_repeat: bool = False  # so the step to its address says nothing of the radix

    @property
    def is_named(self) -> bool:
        """Whether its label is words alone."""
        return bool(self.lead) and not self.label


class MarkKind(Enum):
    GAP = auto()
    REPEAT = auto()  # the `*` of od and hexdump
    UNREAD = auto()  # it ends in dwords, but starts with something that is not understood


@dataclass(frozen=True, slots=True)
class Mark:
    """A line that is no row, but bears on the rows around it."""

    line: int
    kind: MarkKind
    text: str = ""


def rows_of(dump: Dump, fenced: bool, inline_gaps: bool = False) -> Iterator[Row | Mark]:
    """Give the rows, and the marks between them."""
    inside, found = not fenced, False
    for number, line in dump.lines():
        if inside and _DWORDS.fullmatch(line):  # the commonest row needs none of the work below
            found = True
            yield Row(number, "", line.split(), line.strip(), "")
        elif not found and number - dump.lines_before > _MAX_PROSE_LINES:
            return
        elif fenced and FENCE.match(line):
            inside = not inside
            yield Mark(number, MarkKind.GAP)
        elif not inside:
            continue
        elif GAP.match(line):
            yield Mark(number, MarkKind.GAP)
        elif line.strip() == "*":
            yield Mark(number, MarkKind.REPEAT)
        elif not _PROMPT.match(line):
            parts = _INLINE_GAP.split(_COMMENT.sub(" ", line)) if inline_gaps and "..." in line else [line]
            for index, row in enumerate(row_of(number, part) for part in parts):
                if row:
                    found = True
                    yield row
                    if index + 1 < len(parts):
                        yield Mark(number, MarkKind.GAP)
                elif index == 0:
                    if not _COMMENT.match(line.lstrip()) and split_last_dwords(line)[1]:
                        yield Mark(number, MarkKind.UNREAD, line)
                    break


def row_of(number: int, line: str) -> Row | None:
    if _TIME_OF_DAY.fullmatch(line):
        return None
    is_tabbed = "\t" in line
    if " " not in line.strip():
        line = line.replace("\t", " ")
    if _TABLE_ROW.fullmatch(line) and not ("|" in line and _HEXDUMP_TEXT.search(line)):
        line = re.sub(r'\s*[|"][\s|"]*|(?<=\w);', " ", line)
    label = _LABEL.match(line)
    text = line[label.end() :] if label else line
    digits = (label["address"] or label["index"] or "") if label else ""
    code = _COMMENT.sub(" ", text.partition("|")[0])
    match = _GROUPS.match(code)
    if not match and TYPO.fullmatch(code.strip(" \t,")):
        return Row(number, digits, [], text, code.strip())
    if not match:
        # An address on a line of its own stands for the rows below it.
        return Row(number, digits, [], "", "") if len(digits) > 5 and not text.strip() else None
    groups = groups_in(match[1])
    rest = code[match.end() :].strip()
    strong = len(groups[0]) >= 8 or groups[0][:2] in ("0x", "0X")
    if label and not digits:  # "IB: c0022000 00010100" is data, but not "Address: 0x1000"
        is_data = strong and len(groups) > 1 and not rest
    elif digits:
        is_data = strong or not rest or (len(digits) >= 6 and len(groups) > 1)
    elif rest:
        is_data = strong or (len(groups[0]) >= 6 and len(groups) > 2) or len(groups) >= 8
    else:
        is_data = strong or any(each.isdigit() for each in match[1]) or all(len(each) == 2 for each in groups)
    return (
        Row(number, digits, groups, text.strip(), rest, lead=label[0] if label else "", is_tabbed=is_tabbed)
        if is_data
        else None
    )


def digits_of(group: str) -> str:
    return group.removeprefix("0x").removeprefix("0X").rstrip("uU").replace("`", "")


def number_of(text: str, radix: int) -> int | None:
    try:
        return int(digits_of(text), 16 if text[:2] in ("0x", "0X") else radix)
    except ValueError:
        return None


def split_last_dwords(line: str) -> tuple[str, str]:
    """Give what precedes the dwords that end a line, and those dwords."""
    match = _LAST_DWORDS.match(line[::-1])
    start = len(line) - match.end() if match else len(line)
    return line[:start], line[start:]


def groups_in(text: str) -> list[str]:
    return re.findall(_GROUP, text)


def gaps_in(text: str) -> list[str]:
    """Give what follows each group, up to the next."""
    return re.split(_GROUP, text)[1:]


def is_header(group: str) -> bool:
    return len(digits_of(group)) == 8 and is_known_header(number_of(group, 16) or 0)


def shape_of(group: str) -> tuple[bool, int]:
    """Give whether a group has 0x, and how many digits. A tool prints all its data in one shape."""
    return group[:2] in ("0x", "0X"), len(digits_of(group))
