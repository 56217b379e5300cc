"""Remove what a home-made log or a table puts before the dwords: a repeated label, or a column of numbers.

Each function gives a dump with the same lines, in which a number that counts the data has become an address.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise

from preddbg.formats.dump import Dump
from preddbg.formats.hex.headings import Headings
from preddbg.formats.hex.layout import layout_of, size_bytes_of, split_address
from preddbg.formats.hex.lines import (
    Mark,
    MarkKind,
    Row,
    digits_of,
    groups_in,
    is_header,
    number_of,
    rows_of,
    shape_of,
    split_last_dwords,
)
from preddbg.formats.text import GAP

_SAMPLE_LINES = 400
_SAMPLE_CHARACTERS = 4000
_WHOLE_ROWS = (4, 8, 16, 32)  # groups, as rows of data have with no column before them
_OTHER = "(other) "  # keeps a line of another logger from being read, but not from being reported
_TAG = r"\[[\w .-]{0,40}?[g-wyzG-WYZ][a-zA-Z_ .-]{0,40}+\]"
_NAME = r"(?=[\w./-]{0,60}?[g-wyzG-WYZ])[A-Za-z][\w./-]{0,60}+"
_LOGGER = re.compile(
    rf"({_TAG}|{_NAME}(?=(?:\( *\d+\))?:|\s++\|))(?:(?:\( *\d+\))?:|\s++\|)?(?:\s*+{_TAG})*+(?:\s|$)"
)
_NUMBER = re.compile(r"\b(?:0[xX])?[0-9a-fA-F]{1,16}\b")
_VARYING = re.compile(r"\b(?:\w*?\d\w*+|[a-fA-F]{1,2}\b)")
_COLUMN_NAME = re.compile(
    r"^\W{0,9}(?:index|idx|(?:index|idx|offset|address|addr|line)[ \t,;|\"]{1,40}[a-z]++)\W{0,9}$",
    re.IGNORECASE | re.MULTILINE,
)
_FIRST_CELL = re.compile(r"\W{0,9}(?:\d++|0[xX]\w++)\"?[,;\t]")
_DOUBTFUL_COLUMN = (
    "the {} column may be data, or line numbers, an index or the like. Remove it, or if it is data, "
    "put one dword on each line"
)


@dataclass(frozen=True, slots=True)
class _Counting:
    """How the numbers before the rows count the data."""

    radix: int
    scale_bytes: int

    def address(self, text: str) -> int | None:
        number = number_of(text, self.radix)
        return None if number is None else number * self.scale_bytes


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
    counting = _counting([_last_number(each.label) for each in sample], sizes_bytes)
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
            texts[each.line] = _row_text(address, each.groups)
        elif (
            len(sample) > 1
            and not is_header(each.groups[0])
            and not sample[0].line < each.line < sample[-1].line
        ):
            texts[each.line] = _OTHER + " ".join(each.groups)
    return _with_lines(dump, texts)


def _last_number(label: str) -> str:
    numbers: list[str] = _NUMBER.findall(label)
    return numbers[-1] if numbers else ""


def without_column(dump: Dump, sample: list[Row], headings: Headings, fenced: bool) -> Dump | None:
    """Give None if the first group of each row is data, and refuse the text if that is in doubt."""
    layout = layout_of(sample)
    table = [groups for row in sample if len(groups := split_address(row, layout.bare_addresses)[1]) > 1]
    if (
        not table
        and not layout.radix
        and not sample[0].label
        and _COLUMN_NAME.search(dump.text, 0, _SAMPLE_CHARACTERS)
    ):
        raise dump.error("the heading names an index column, and the rows have no other", sample[0].line)
    if not table or layout.steps_fit or 3 * len(table) < 2 * sum(bool(row.groups) for row in sample):
        return None
    firsts = [groups[0] for groups in table]
    widths = {len(digits_of(group)) for groups in table for group in groups[1:]}
    group_digits = min(widths) if len(widths) == 1 else None
    counting = _counting(firsts, [size_bytes_of(groups[1:], group_digits) for groups in table])
    radix, step = _steady_step(firsts)
    if not _is_column(dump, table, counts_data=counting is not None, step=step, line=sample[0].line):
        return None
    texts = {}
    jumps = set(dump.jumps)
    last = None
    for row in rows_of(dump, fenced):
        if (
            isinstance(row, Row)
            and not headings.holds(row)
            and (groups := split_address(row, layout.bare_addresses)[1])
        ):
            text = row.text.removeprefix(row.groups[0]) if layout.bare_addresses else row.text
            rest = text.partition(groups[0])[2].lstrip(" \t,;)]")
            if not rest and len(groups[0]) > max(map(len, firsts)):
                raise dump.error("this line lacks the column that the other rows start with", row.line)
            texts[row.line] = _row_text(counting.address(groups[0]) if counting else None, [rest])
            number = number_of(groups[0], radix)
            if not counting and last is not None and number != last + (step or 0):
                jumps.add(row.line - dump.lines_before)
            last = number
    for line, text in dump.lines():
        is_beside_rows = line not in texts and (line - 1 in texts or line + 1 in texts)
        if is_beside_rows and _FIRST_CELL.match(text):
            raise dump.error("this row has a number in the first column, and no hex after it", line)
    return replace(_with_lines(dump, texts), jumps=frozenset(jumps))


def _is_column(dump: Dump, table: list[list[str]], *, counts_data: bool, step: int | None, line: int) -> bool:
    firsts, lasts = [groups[0] for groups in table], [groups[-1] for groups in table]
    is_regular = counts_data or step is not None
    if any(map(is_header, firsts)):
        is_apart = is_before_packets = False
    else:
        is_apart = _stands_apart(firsts, [group for groups in table for group in groups[1:]])
        is_apart |= is_regular and len(table) > 2 and _stands_apart(firsts, lasts)  # more columns follow
        is_before_packets = any(map(is_header, table[0][1:]))
    if (is_apart and is_regular) or (is_before_packets and (counts_data or step)):
        return True
    counts_up = (counts_data or step == 1) and len(table) > 2 and len(table[0]) not in _WHOLE_ROWS
    is_named = len(table[0]) == 2 and _COLUMN_NAME.search(dump.text, 0, _SAMPLE_CHARACTERS)
    if is_named and counts_data and all(shape_of(group)[0] for group in lasts):
        return True
    if is_apart or counts_up or is_named:
        raise dump.error(_DOUBTFUL_COLUMN.format("first"), line)
    before_lasts = [group for groups in table for group in groups[:-1]]
    if (
        len(table) > 1
        and _stands_apart(lasts, before_lasts)
        and not set(map(shape_of, lasts)) & {shape_of(firsts[0])}
    ):
        raise dump.error(_DOUBTFUL_COLUMN.format("last"), line)
    return False


def _stands_apart(column: list[str], data: list[str]) -> bool:
    """Tell whether the data is all written in one way, which the column does not follow."""
    if all(shape_of(group)[0] for group in data) and not any(shape_of(group)[0] for group in column):
        return True
    if all(len(group) > 18 for group in data) and all(len(group) < 8 for group in column):
        return True  # xxd -p
    shapes = set(map(shape_of, data))
    is_padded = (
        len(shapes) == 1
        and min(shapes)[1] in (2, 4, 8, 16)
        and any(digits_of(each)[0] == "0" for each in data)
    )
    return is_padded and set(map(shape_of, column)) != shapes


def _counting(numbers: Sequence[str], sizes_bytes: Sequence[int]) -> _Counting | None:
    """Find how these numbers count the bytes or dwords of their rows, if most of them do."""

    def fitting_steps(counting: _Counting) -> int:
        steps = zip(pairwise(map(counting.address, numbers)), sizes_bytes, strict=False)
        return sum(a is not None and b == a + size for (a, b), size in steps)

    best = max((_Counting(radix, scale) for radix in (10, 16) for scale in (1, 4)), key=fitting_steps)
    return best if 2 * fitting_steps(best) >= max(len(numbers) - 1, 1) else None


def _steady_step(numbers: Sequence[str]) -> tuple[int, int | None]:
    """Give the radix in which most of these numbers rise by one step, and that step, which may be 0."""
    steps = Counter(
        (radix, after - before)
        for radix in (10, 16)
        for before, after in pairwise(number_of(each, radix) for each in numbers)
        if before is not None and after is not None and after >= before
    )
    for (radix, step), count in steps.most_common(1):
        if 3 * count >= 2 * (len(numbers) - 1):
            return radix, step
    return 10, None


def _row_text(address: int | None, groups: list[str]) -> str:
    return " ".join(groups if address is None else [f"{address:#x}:", *groups])


def _with_lines(dump: Dump, texts: dict[int, str]) -> Dump:
    lines = enumerate(dump.text.split("\n"), dump.lines_before + 1)
    return replace(dump, text="\n".join(texts.get(number, line) for number, line in lines))
