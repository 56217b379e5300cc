"""Lines of hex: plain, or with the address column of xxd, hexdump, od, gdb, WinDbg or Visual Studio."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from string import hexdigits

from preddbg.formats.builder import CaptureBuilder
from preddbg.formats.dump import Dump, Line
from preddbg.formats.hex.runs import HexText, Run
from preddbg.formats.text import GAP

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
_COMMENT = re.compile(r"/\*[^\n]{0,400}?\*/|(?://|#|;(?=\s*\S)).*")
_PROMPT = re.compile(r"\s*+(?:\d{1,2}:\d{3}(?::\w+)?>|\d{1,2}: kd>|\(gdb\))")
_INLINE_GAP = re.compile(r"(?<=[0-9a-fA-F]{2}|\w,) ?\.{3,6}(?:,? |$)")
_FENCE = re.compile(r"^ {0,8}(?:```|~~~)", re.MULTILINE)
_TYPO = re.compile(r"(?=(?:[a-zA-Z]{0,8}\d){3})(?:0[xX])?+(?=\w{7,9}\b)[0-9a-fA-F]*+[g-zG-Z][0-9a-fA-F]*+\b")
_DWORDS = re.compile(r" *+(?:(?:0x)?+[0-9a-fA-F]{8}(?: |$))++")
_SAMPLE_ROWS = 400
_MAX_PROSE_LINES = 100_000  # before the first row
_FIRST_MEMORY_ADDRESS = 0x10000  # offsets in a file start lower


@dataclass(slots=True)
class _Row:
    line: int
    label: str  # the digits of an address or index, if it ends in a colon or stands in brackets
    groups: list[str]
    text: str  # from the first group on
    rest: str  # what follows the groups
    follows_repeat: bool = False  # so the step to its address says nothing of the radix


@dataclass(frozen=True, slots=True)
class _Layout:
    bare_addresses: bool = False  # the first group of a row is its address
    radix: int = 0  # of the addresses; 0 if the rows have none that count up
    scale_bytes: int = 1  # 4 where a label counts dwords
    group_digits: int | None = None  # if all groups are as wide
    is_xxd: bool = False
    in_memory_order: bool = False  # a group is bytes, and not a number


def read_rows(dump: Dump, builder: CaptureBuilder) -> HexText | None:
    """Read the lines of hex in a text, or give None if it has none."""
    # With code fences, what lies outside them is prose, however it starts.
    fenced = bool(_FENCE.search(dump.text)) and any(isinstance(row, _Row) for row in _rows(dump, True))
    sample = list(islice(_data_rows(_rows(dump, fenced)), _SAMPLE_ROWS))
    if not any(group.strip("?") for row in sample for group in row.groups):
        return None
    if decimal := next((row for row in sample if _is_gdb_decimal(row)), None):
        raise dump.error("these numbers look decimal. Print them in hex, as with x/wx", decimal.line)
    layout = _layout(sample)
    joiner = _RunJoiner(dump, builder, layout)
    # Beside addresses, dots are a text column.
    for row in _rows(dump, fenced, inline_gaps=not layout.radix):
        joiner.add(row)
    runs = [run for run in joiner.runs if run.data]
    if not runs:
        return None
    return HexText(
        runs,
        "rows of hex with addresses" if layout.radix else "plain hex",
        _doubtful_width(sample, layout),
        dump.text.count("\n") + (not dump.text.endswith("\n")) - joiner.used_lines,
        layout.scale_bytes == 1 and not layout.is_xxd and (runs[0].address or 0) >= _FIRST_MEMORY_ADDRESS,
    )


def _data_rows(rows: Iterator[_Row | Line]) -> Iterator[_Row]:
    repeats = False
    for row in rows:
        if isinstance(row, _Row):
            row.follows_repeat = repeats
            yield row
        repeats = not isinstance(row, _Row) and row[1] == "*"


def _rows(dump: Dump, fenced: bool, inline_gaps: bool = False) -> Iterator[_Row | Line]:
    """Give the rows, and the lines that mark a gap or a repeat."""
    inside, found = not fenced, False
    for number, line in dump.lines():
        if inside and _DWORDS.fullmatch(line):  # the commonest row needs none of the work below
            found = True
            yield _Row(number, "", line.split(), line.strip(), "")
        elif not found and number - dump.lines_before > _MAX_PROSE_LINES:
            return
        elif fenced and _FENCE.match(line):
            inside = not inside
            yield number, line
        elif not inside:
            continue
        elif GAP.match(line) or line.strip() == "*":
            yield number, line.strip()
        elif not _PROMPT.match(line):
            parts = _INLINE_GAP.split(_COMMENT.sub(" ", line)) if inline_gaps and "..." in line else [line]
            for index, row in enumerate(_row(number, part) for part in parts):
                if row:
                    found = True
                    yield row
                    if index + 1 < len(parts):
                        yield number, "..."
                elif index == 0:
                    break


def _row(number: int, line: str) -> _Row | None:
    label = _LABEL.match(line)
    text = line[label.end() :] if label else line
    digits = (label["address"] or label["index"] or "") if label else ""
    code = _COMMENT.sub(" ", text.partition("|")[0])
    match = _GROUPS.match(code)
    if not match and _TYPO.fullmatch(code.strip(" \t,")):
        return _Row(number, digits, [], text, code.strip())
    if not match:
        # An address on a line of its own stands for the rows below it.
        return _Row(number, digits, [], "", "") if len(digits) > 5 and not text.strip() else None
    groups = re.findall(_GROUP, match[1])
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
    return _Row(number, digits, groups, text.strip(), rest) if is_data else None


def _is_gdb_decimal(row: _Row) -> bool:
    padded = all(len(group) in (8, 16) for group in row.groups)
    return (
        row.label.startswith("0x") and "\t" in row.text and not padded and all(map(str.isdigit, row.groups))
    )


def _digits(group: str) -> str:
    return group.removeprefix("0x").removeprefix("0X").rstrip("uU").replace("`", "")


def _number(text: str, radix: int) -> int | None:
    try:
        return int(_digits(text), 16 if text[:2] in ("0x", "0X") else radix)
    except ValueError:
        return None


def _layout(sample: list[_Row]) -> _Layout:
    labelled = [row for row in sample if row.label]
    is_xxd = bool(labelled) and len(labelled[0].label) in (7, 8) and "x" not in labelled[0].label
    bare = not labelled and _has_bare_addresses(sample)
    split = [_split(row, bare) for row in (labelled or sample)]
    widths = Counter(len(_digits(group)) for _, groups in split for group in groups)
    digits = next(iter(widths)) if len(widths) == 1 else None
    if not labelled and not bare:
        # A few short numbers are dwords that someone typed, and not bytes or halves.
        return _Layout(group_digits=None if digits in (2, 4) and widths.total() < 2 * digits else digits)
    sizes = [sum(_width_bytes(group, digits) for group in groups) for _, groups in split]

    def fitting_steps(option: tuple[int, int]) -> int:
        numbers = [_number(label, option[0]) for label, _ in split]
        steps = zip(pairwise(numbers), sizes, (labelled or sample)[1:], strict=False)
        return sum(
            a is not None and b is not None and (b - a) * option[1] == size and not row.follows_repeat
            for (a, b), size, row in steps
        )

    # od and hexdump both print 7 digits, in octal and in hex, but only od prints dwords.
    is_od = bare and len(split[0][0]) == 7 and digits in (8, 16)
    best = max([(8, 1)] * is_od + [(16, 1), (8, 1), (10, 1), (10, 4), (16, 4)], key=fitting_steps)
    radix, scale_bytes = best if fitting_steps(best) or bare or len(split[0][0]) > 5 else (0, 1)
    in_memory_order = is_xxd and (digits == 4 or _xxd_is_numbers(sample) is False)
    return _Layout(bare, radix, scale_bytes, digits, is_xxd, in_memory_order)


def _has_bare_addresses(sample: list[_Row]) -> bool:
    """Tell whether rows start with an address that no colon marks."""
    rows = [row for row in sample if len(row.groups) > 1]
    if not rows or len({len(row.groups[0]) for row in rows}) > 1 or len(_digits(rows[0].groups[0])) < 6:
        return False
    first = rows[0]
    address, group = first.groups[:2]
    if f"{address}," in first.text or "?" in address:
        return False
    # Tools pad their addresses, or print long ones.
    if len(address) != len(group) and (_digits(address)[0] == "0" or len(_digits(address)) > 8):
        data = _split(first, True)[1]
        padded = len(_digits(group)) in (2, 4, 8, 16) and (
            len(data) > 1 or len(first.groups) == 2 or first.rest
        )
        return bool(padded) and not (len(_digits(address)) == 8 and _digits(address).lower().startswith("c0"))
    numbers = [_number(row.groups[0], 16) or 0 for row in rows]
    sizes = [sum(len(_digits(each)) // 2 for each in _split(row, True)[1]) for row in rows]
    fitting = sum(b - a == size for (a, b), size in zip(pairwise(numbers), sizes, strict=False))
    set_apart = all(re.match(r"\S+  \S+(?: \S|$)", row.text) for row in rows)
    return (set_apart and (len(first.groups) > 2 or "`" in address)) or fitting * 2 >= len(rows)


def _split(row: _Row, bare_addresses: bool) -> tuple[str, list[str]]:
    """Give a row's address and its groups, without those that are only its text column."""
    label, groups, text = row.label, row.groups, row.text
    if bare_addresses and groups:
        label, groups, text = groups[0], groups[1:], text[len(groups[0]) :].lstrip()
    if not label or not groups or "x" in groups[0].lower():
        return label, groups
    width = len(groups[0])
    if width not in (2, 4, 8, 16, 17) or (not bare_addresses and len(label) < 6):
        return label, groups
    # Two spaces end the groups, but hexdump -C also has them after eight bytes.
    columns = re.match(r"(?:\S\S ){8} (?:\S\S(?: |$))+|\S+(?: \S+)+", text)
    limit = len(re.split(r"[ -]+", columns[0].strip())) if columns else len(groups)
    count = next((index for index, group in enumerate(groups[:limit]) if len(group) != width), limit)
    return label, groups[:count]


def _width_bytes(group: str, group_digits: int | None) -> int:
    digits = len(_digits(group))
    if digits > 16 or (digits > 8 and digits % 8 == 0):
        return digits // 2
    if digits > 8:
        return 8
    return digits // 2 if group_digits in (2, 4) else 4


def _doubtful_width(sample: list[_Row], layout: _Layout) -> int:
    groups = next(groups for row in sample if (groups := _split(row, layout.bare_addresses)[1] or row.groups))
    if layout.is_xxd:
        doubtful = layout.group_digits in (8, 16) and _xxd_is_numbers(sample) is None
    else:
        doubtful = not layout.radix and layout.group_digits in (4, 8, 16) and groups[0].isalnum()
    return (layout.group_digits or 0) // 2 if doubtful and "x" not in groups[0].lower() else 0


def _xxd_is_numbers(sample: list[_Row]) -> bool | None:
    """Tell `xxd -e` from `xxd -g4` by the text column, which both print in memory order."""
    for row in sample:
        groups = [group for group in _split(row, False)[1] if re.fullmatch(r"(?:[0-9a-f]{8})+", group)]
        columns = []
        for step in (-1, 1):
            data = b"".join(bytes.fromhex(group)[::step] for group in groups)
            columns.append("".join(chr(byte) if 32 <= byte < 127 else "." for byte in data).rstrip())
        matches = [row.text.endswith("  " + column) for column in columns]
        if matches[0] != matches[1]:
            return matches[0]
    return None


class _RunJoiner:
    def __init__(self, dump: Dump, builder: CaptureBuilder, layout: _Layout) -> None:
        self.runs = [Run()]
        self.used_lines = 0
        self._dump, self._builder, self._layout = dump, builder, layout
        self._last = b""
        self._repeats = False
        self._in_memory_order = False

    def add(self, row: _Row | Line) -> None:
        if not isinstance(row, _Row):
            self._repeats = row[1] == "*"
            if not self._repeats or not self._layout.radix:
                self._start(None)
            return
        layout = self._layout
        label, groups = _split(row, layout.bare_addresses)
        address = _number(label, layout.radix) if label and layout.radix else None
        if layout.radix and address is None and (row.rest or (groups and len(groups[0]) < 8)):
            return
        if not label and row.rest:
            if typo := _TYPO.match(row.rest):
                raise self._dump.error(f"{typo[0]!r} is not a hex number", row.line)
            if len(groups) == 1 and re.match(r"(?:[a-z']+,? ){3}", row.rest):
                return  # a sentence that starts with a number
        if address is not None:
            self._move_to(address * layout.scale_bytes)
        self.used_lines += 1
        self._add_groups(groups, row.line)

    def _start(self, address: int | None) -> None:
        if self.runs[-1].data:
            self._builder.count_piece()
            self.runs.append(Run())
        self.runs[-1].address = address

    def _move_to(self, address: int) -> None:
        run = self.runs[-1]
        missing_bytes = None if run.address is None else address - run.address - len(run.data)
        if self._repeats and self._last and missing_bytes and missing_bytes > 0:
            self._builder.imply(missing_bytes // 4)
            times = -(-missing_bytes // len(self._last))
            run.add((self._last * times)[:missing_bytes], run.lines[-1])
        elif missing_bytes != 0:
            self._start(address)
        self._repeats = False

    def _add_groups(self, groups: list[str], line: int) -> None:
        run, layout = self.runs[-1], self._layout
        joined = "".join(groups if layout.in_memory_order else reversed(groups)).replace("0x", "")
        is_even = layout.group_digits in (2, 4, 8) and len(joined) == len(groups) * layout.group_digits
        if is_even and len(set(map(len, groups))) == 1 and not joined.strip(hexdigits):
            self._last = bytes.fromhex(joined)[:: 1 if layout.in_memory_order else -1]
            run.add(self._last, line)
            return
        start = len(run.data)
        self._in_memory_order |= any(len(group) > 18 for group in groups)  # xxd -p
        known = bytearray()
        for group in groups:
            digits = _digits(group)
            width_bytes = (
                len(digits) // 2 if self._in_memory_order else _width_bytes(group, layout.group_digits)
            )
            if len(digits) > 2 * width_bytes or (8 < len(digits) < 16 and not self._in_memory_order):
                raise self._dump.error(f"{group[:20]!r} is not a dword, a qword or whole bytes", line)
            if "?" in digits:
                run.add(bytes(known), line)
                run.add(bytes(width_bytes), 0)
                known.clear()
            elif self._in_memory_order or layout.in_memory_order:
                known += bytes.fromhex(digits.zfill(2 * width_bytes))
            else:
                known += int(digits, 16).to_bytes(width_bytes, "little")
        run.add(bytes(known), line)
        self._last = bytes(run.data[start:])
