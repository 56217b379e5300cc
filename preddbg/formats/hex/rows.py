"""Lines of hex: plain, or with the address column of xxd, hexdump, od, gdb, WinDbg or Visual Studio."""

import re
from collections.abc import Iterator
from itertools import islice
from string import hexdigits

from preddbg.formats.builder import CaptureBuilder
from preddbg.formats.dump import Dump
from preddbg.formats.hex.columns import without_column
from preddbg.formats.hex.headings import Headings, find_headings
from preddbg.formats.hex.labels import without_repeated_label
from preddbg.formats.hex.layout import Layout, doubtful_width, layout_of, split_address, width_bytes_of
from preddbg.formats.hex.lines import (
    FENCE,
    TYPO,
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
from preddbg.formats.hex.runs import HexText, Run

_SAMPLE_ROWS = 400
_MAX_COLUMNS = 3  # a line number, an index and an offset
_FIRST_MEMORY_ADDRESS = 0x10000  # offsets in a file start lower
_SENTENCE = re.compile(r"(?:[a-z']+,? ){3}")
_UNREAD = (
    "this line among the rows holds a number and other text, so it may or may not be data. Remove either"
)
_BETWEEN_DWORDS = "this line has text between its dwords, so the first may be a label or a column. Remove it"


def read_rows(dump: Dump, builder: CaptureBuilder) -> HexText | None:
    """Read the lines of hex in a text, or give None if it has none."""
    # With code fences, what lies outside them is prose, however it starts.
    fenced = bool(FENCE.search(dump.text)) and any(isinstance(row, Row) for row in rows_of(dump, True))
    removed = []
    if unlabelled := without_repeated_label(dump, fenced):
        dump = unlabelled
        removed.append("a repeated label")
    sample, headings = _sample(dump, fenced)
    if not any(group.strip("?") for row in sample for group in row.groups):
        return None
    if decimal := next((row for row in sample if _is_gdb_decimal(row)), None):
        raise dump.error("these numbers look decimal. Print them in hex, as with x/wx", decimal.line)
    for _ in range(_MAX_COLUMNS):
        narrower = without_column(dump, sample, headings, fenced)
        if narrower is None:
            break
        dump = narrower
        sample, headings = _sample(dump, fenced)
        if not any(row.groups for row in sample):
            return None
        removed.append("a column of numbers")
    layout = layout_of(sample)
    joiner = _RunJoiner(dump, builder, layout, headings)
    # Beside addresses, dots are a text column.
    for row in rows_of(dump, fenced, inline_gaps=not layout.radix):
        joiner.add(row)
    runs = [run for run in joiner.runs if run.data]
    if not runs:
        return None
    form = "rows of hex with addresses" if layout.radix and not removed else "plain hex"
    return HexText(
        runs,
        f"{form} behind {' and '.join(dict.fromkeys(removed))}" if removed else form,
        doubtful_width(sample, layout),
        dump.text.count("\n") + (not dump.text.endswith("\n")) - joiner.used_lines,
        layout.scale_bytes == 1 and not layout.is_xxd and (runs[0].address or 0) >= _FIRST_MEMORY_ADDRESS,
    )


def _sample(dump: Dump, fenced: bool) -> tuple[list[Row], Headings]:
    """Give the first rows of data, and what tells headings from them."""
    rows = list(islice(_data_rows(rows_of(dump, fenced)), _SAMPLE_ROWS))
    headings = find_headings(dump, rows)
    return [row for row in rows if not headings.holds(row)], headings


def _data_rows(rows: Iterator[Row | Mark]) -> Iterator[Row]:
    repeats = False
    for row in rows:
        if isinstance(row, Row):
            row.follows_repeat = repeats
            yield row
        repeats = isinstance(row, Mark) and row.kind is MarkKind.REPEAT


def _is_gdb_decimal(row: Row) -> bool:
    padded = all(len(group) in (8, 16) for group in row.groups)
    return row.label.startswith("0x") and row.is_tabbed and not padded and all(map(str.isdigit, row.groups))


class _RunJoiner:
    """Joins rows into runs of bytes, and starts a new run at each gap."""

    def __init__(self, dump: Dump, builder: CaptureBuilder, layout: Layout, headings: Headings) -> None:
        self.runs = [Run()]
        self.used_lines = 0
        self._dump, self._builder, self._layout = dump, builder, layout
        self._headings = headings
        self._unread_line: int | None = None  # one with dwords, since the last row
        self._line = 0  # of the last row, which an inline gap lets the next one share
        self._last = b""
        self._repeats = False
        self._in_memory_order = False

    def add(self, row: Row | Mark) -> None:
        if isinstance(row, Mark):
            self._add_mark(row)
            return
        if self._headings.holds(row):
            self._headings.check(self._dump, row)
            return
        layout = self._layout
        label, groups = split_address(row, layout.bare_addresses)
        address = number_of(label, layout.radix) if label and layout.radix else None
        if layout.radix and address is None and (row.rest or (groups and len(groups[0]) < 8)):
            return
        if not label and row.rest:
            if typo := TYPO.match(row.rest):
                raise self._dump.error(f"{typo[0]!r} is not a hex number", row.line)
            if len(groups) == 1 and _SENTENCE.match(row.rest) and not self._headings.has_remarks:
                self._note_unread(row.line)  # it starts with a number
                return
            if len(groups_in(split_last_dwords(row.rest)[1])) > 1:
                raise self._dump.error(_BETWEEN_DWORDS, row.line)
        if address is not None:
            self._move_to(address * layout.scale_bytes)
        elif self._unread_line:
            raise self._dump.error(_UNREAD, self._unread_line)
        self._unread_line = None
        self.used_lines += 1
        lead = [f"{label}:"] if label else []
        self._dump.excerpt.keep(
            row.line, " ".join([" ...", *groups] if row.line == self._line else lead + groups)
        )
        self._line = row.line
        self._add_groups(groups, row.line)

    def _add_mark(self, mark: Mark) -> None:
        if mark.kind is MarkKind.UNREAD:
            groups = groups_in(split_last_dwords(mark.text)[1])
            if len(groups) > 1 or is_header(groups[0]):
                self._builder.leave_out(self._dump, mark.line)
            if self._headings.usual_shape in (None, *map(shape_of, groups)):
                self._note_unread(mark.line)
            return
        self._repeats = mark.kind is MarkKind.REPEAT
        self._unread_line = None
        if not self._repeats or not self._layout.radix:
            self._start(None)

    def _note_unread(self, line: int) -> None:
        if self.runs[-1].data:
            self._unread_line = self._unread_line or line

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
            digits = digits_of(group)
            width_bytes = (
                len(digits) // 2 if self._in_memory_order else width_bytes_of(group, layout.group_digits)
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
