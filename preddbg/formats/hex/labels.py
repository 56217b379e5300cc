"""Remove what a home-made log puts before the dwords: its logger, or a repeated label.

Each function gives a dump with the same lines, in which a number that counts the data has become an address.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from preddbg.formats.dump import Dump
from preddbg.formats.hex.counting import counting_of, row_text, with_lines
from preddbg.formats.hex.layout import size_bytes_of
from preddbg.formats.hex.lines import (
    Mark,
    MarkKind,
    Row,
    groups_in,
    is_header,
    rows_of,
    split_last_dwords,
)
from preddbg.formats.text import GAP

_SAMPLE_LINES = 400
_SAMPLE_CHARACTERS = 4000
_OTHER = "(other) "  # keeps a line of another logger from being read, but not from being reported
_TAG = r"\[[\w .-]{0,40}?[g-wyzG-WYZ][a-zA-Z_ .-]{0,40}+\]"
_NAME = r"(?=[\w./-]{0,60}?[g-wyzG-WYZ])[A-Za-z][\w./-]{0,60}+"
_LOGGER = re.compile(
    rf"({_TAG}|{_NAME}(?=(?:\( *\d+\))?:|\s++\|))(?:(?:\( *\d+\))?:|\s++\|)?(?:\s*+{_TAG})*+(?:\s|$)"
)
_NUMBER = re.compile(r"\b(?:0[xX])?[0-9a-fA-F]{1,16}\b")
_VARYING = re.compile(r"\b(?:\w*?\d\w*+|[a-fA-F]{1,2}\b)")


@dataclass(frozen=True, slots=True)
class _Labelled:
    line: int
    label: str
    groups: list[str]

    @property
    def key(self) -> str:
        """The label without the numbers that change from line to line."""
        return "".join(_VARYING.sub("0", self.label).split())


def without_logger(dump: Dump) -> Dump:
    """Remove a name that starts most lines, such as "[game] [info]" or "mydrv(12):", whatever follows it."""
    lines = [line for line in dump.text[:_SAMPLE_CHARACTERS].split("\n") if line.strip()]
    names = Counter(_logger_of(line) for line in lines)
    for name, count in names.most_common(1):
        if name and (count == len(lines) or 2 * count > len(lines) > 2):
            return replace(dump, text="\n".join(_after_logger(line, name) for line in dump.text.split("\n")))
    return dump


def _logger_of(line: str) -> str:
    """Give the first word of a line's logger. Later ones, such as a level, may differ."""
    match = _LOGGER.match(line)
    return match[1] if match else ""


def _after_logger(line: str, name: str) -> str:
    match = _LOGGER.match(line)
    rest = line[match.end() :] if match else line
    is_packet = any(map(is_header, groups_in(rest)[:1]))
    if (match and match[1] == name) or is_packet or GAP.match(line) or not line.strip():
        return rest
    return _OTHER + rest


def without_repeated_label(dump: Dump, fenced: bool) -> Dump | None:
    """Give None unless most dwords follow one label, as in "mydrv: IB +4 c0012d00 00000003"."""
    sample = list(islice(rows_of(dump, fenced), _SAMPLE_LINES))
    by_key: defaultdict[str, list[_Labelled]] = defaultdict(list)
    for each in _labelled(sample):
        by_key[each.key].append(each)
    if not by_key:
        return None
    lines = max(by_key.values(), key=_weight)
    plain_dwords = sum(len(row.groups) for row in sample if isinstance(row, Row) and not row.is_named)
    has_header, size_dwords = _weight(lines)
    if size_dwords <= plain_dwords or (len(lines) == 1 and not (has_header and size_dwords > 1)):
        return None
    for others in by_key.values():
        if 2 * len(others) <= len(lines) and len(others[0].groups) > 1 and not is_header(others[0].groups[0]):
            cause = (
                "this line has another label than the rest. Remove the label if it is data, or else the line"
            )
            if lines[0].line < others[0].line < lines[-1].line:
                raise dump.error(cause, others[0].line)
    return _relabelled(dump, lines, _labelled(rows_of(dump, fenced)))


def _labelled(rows: Iterable[Row | Mark]) -> Iterator[_Labelled]:
    for row in rows:
        if isinstance(row, Mark) and row.kind is MarkKind.UNREAD:
            label, dwords = split_last_dwords(row.text)
            yield _Labelled(row.line, label, groups_in(dwords))
        elif isinstance(row, Row) and row.is_named:
            yield _Labelled(row.line, row.lead, row.groups)


def _weight(lines: list[_Labelled]) -> tuple[bool, int]:
    groups = [group for each in lines for group in each.groups]
    return any(map(is_header, groups)), len(groups)


def _relabelled(dump: Dump, sample: list[_Labelled], everything: Iterable[_Labelled]) -> Dump:
    sizes_bytes = [size_bytes_of(each.groups, None) for each in sample]
    counting = counting_of([_last_number(each.label) for each in sample], sizes_bytes)
    is_address = counting is not None and counting.scale_bytes == 1
    if not is_address and re.search(r"\b(?:0[xX])?[0-9a-fA-F]{8}\b", sample[0].label):
        raise dump.error(
            "the label on this line holds a dword, which may be data too. Remove the labels", sample[0].line
        )
    key = sample[0].key
    texts = {}
    for each in everything:
        if each.key == key:
            address = counting.address(_last_number(each.label)) if counting else None
            texts[each.line] = row_text(address, each.groups)
        elif (
            len(sample) > 1
            and not is_header(each.groups[0])
            and not sample[0].line < each.line < sample[-1].line
        ):
            texts[each.line] = _OTHER + " ".join(each.groups)
    return with_lines(dump, texts)


def _last_number(label: str) -> str:
    numbers: list[str] = _NUMBER.findall(label)
    return numbers[-1] if numbers else ""
