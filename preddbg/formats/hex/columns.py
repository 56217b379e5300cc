"""Remove a column of numbers that stands before the dwords, or refuse one that may be data too."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from preddbg.formats.dump import Dump
from preddbg.formats.hex.counting import Counting, counting_of, row_text, with_lines
from preddbg.formats.hex.headings import Headings
from preddbg.formats.hex.layout import Layout, layout_of, size_bytes_of, split_address
from preddbg.formats.hex.lines import Row, digits_of, gaps_in, is_header, number_of, rows_of, shape_of
from preddbg.pm4.header import size_dwords

_SAMPLE_CHARACTERS = 4000
_VALID_HALF = "80000000"
_WHOLE_ROWS = (2, 4, 8, 16, 32)  # groups, as rows of data have beside a column
_TICKS = re.compile(r"[1-9]\d{7}")  # a clock in decimal that is as wide as a dword
_COLUMN_NAME = re.compile(
    r"^\W{0,9}(?:index|idx|(?:index|idx|offset|address|addr|line)[ \t,;|\"]{1,40}[a-z]++)\W{0,9}$",
    re.IGNORECASE | re.MULTILINE,
)
_FIRST_CELL = re.compile(r"\W{0,9}(?:\d++|0[xX]\w++)\"?[,;\t]")
_FALSE_ADDRESSES = (
    "the first column does not count the data as addresses would, so it may be data, or times. "
    "Remove it, or put the addresses first"
)
_DOUBTFUL_COLUMN = (
    "the {} column may be data, or line numbers, an index or the like. Remove it, or if it is data, "
    "put one dword on each line"
)


@dataclass(frozen=True, slots=True)
class _Column:
    """The first or the last group of each row, with what sets it apart from the others."""

    cells: list[str]
    others: list[list[str]]  # by row
    gaps: list[list[str]]  # by row, starting with the one beside the cell

    @property
    def data(self) -> list[str]:
        return [group for groups in self.others for group in groups]

    @property
    def counting(self) -> Counting | None:
        widths = {len(digits_of(group)) for group in self.data}
        group_digits = min(widths) if len(widths) == 1 else None
        return counting_of(self.cells, [size_bytes_of(groups, group_digits) for groups in self.others])

    @property
    def is_set_off(self) -> bool:
        """Whether a tab, a comma or more space parts it from groups that are all spaced alike."""
        own = {gaps[0] for gaps in self.gaps}
        usual = {gap for gaps in self.gaps for gap in gaps[1:]}
        return len(usual) == 1 and all(gap not in usual and len(gap) >= len(min(usual)) for gap in own)

    @property
    def counts_up(self) -> bool:
        """Whether it rises as an index, an offset, line numbers or a clock would, and data hardly does."""
        is_clock = all(map(_TICKS.fullmatch, self.cells)) and all(a < b for a, b in pairwise(self.cells))
        is_rising = self.counting is not None or is_clock or _steady_step(self.cells)[1] == 1
        if len(self.cells) != 2:
            falls = sum(a >= b for a, b in pairwise(number_of(cell, 16) or 0 for cell in self.cells))
            return is_rising and len(set(self.cells)) > 2 and 8 * falls < len(self.cells)
        # Predicates and counters often take one such step, so the rows must look like a table too.
        is_unlike = shape_of(self.cells[0]) not in map(shape_of, self.data)
        return is_rising and (is_unlike or len(self.others[0]) in _WHOLE_ROWS or self._is_address_like)

    @property
    def _is_address_like(self) -> bool:
        """Whether it counts bytes beside one dword, and is not the lower halves of a query's counters."""
        counts_bytes = len(self.data) == 2 and self.counting is not None and self.counting.scale_bytes == 1
        return counts_bytes and any(digits_of(group) != _VALID_HALF for group in self.data)


def _outer_columns(sample: list[Row], bare_addresses: bool) -> tuple[_Column, _Column]:
    """Give the first and the last column of the rows that have more than one group."""
    rows, gaps = [], []
    for row in sample:
        if len(groups := split_address(row, bare_addresses)[1]) > 1:
            rows.append(groups)
            gaps.append(gaps_in(row.text)[bare_addresses:][: len(groups) - 1] or [" "])
    return (
        _Column([groups[0] for groups in rows], [groups[1:] for groups in rows], gaps),
        _Column(
            [groups[-1] for groups in rows], [groups[:-1] for groups in rows], [each[::-1] for each in gaps]
        ),
    )


def without_column(dump: Dump, sample: list[Row], headings: Headings, fenced: bool) -> Dump | None:
    """Give None if the first group of each row is data, and refuse the text if that is in doubt."""
    layout = layout_of(sample)
    first, last = _outer_columns(sample, layout.bare_addresses)
    if (
        not first.cells
        and not layout.radix
        and not sample[0].label
        and _COLUMN_NAME.search(dump.text, 0, _SAMPLE_CHARACTERS)
    ):
        raise dump.error("the heading names an index column, and the rows have no other", sample[0].line)
    if layout.radix and 3 * layout.fitting_steps < len(sample) - 1:
        _refuse_false_addresses(dump, sample, layout)
    if layout.fitting_steps or 3 * len(first.cells) < 2 * sum(bool(row.groups) for row in sample):
        return None
    is_column = _is_column(dump, first, last, sample[0].line)
    is_doubtful = (last.counts_up and not first.counts_up) or (
        not is_column and _may_follow_data(last, first)
    )
    if is_doubtful and not all(map(_is_one_packet, first.cells, first.others)):
        raise dump.error(_DOUBTFUL_COLUMN.format("last"), sample[0].line)
    if not is_column:
        return None
    counting = first.counting
    radix, step = _steady_step(first.cells)
    texts = {}
    jumps = set(dump.jumps)
    previous = None
    for row in rows_of(dump, fenced):
        if (
            isinstance(row, Row)
            and not headings.holds(row)
            and (groups := split_address(row, layout.bare_addresses)[1])
        ):
            text = row.text.removeprefix(row.groups[0]) if layout.bare_addresses else row.text
            rest = text.partition(groups[0])[2].lstrip(" \t,;)]")
            if not rest and len(groups[0]) > max(map(len, first.cells)):
                raise dump.error("this line lacks the column that the other rows start with", row.line)
            texts[row.line] = row_text(counting.address(groups[0]) if counting else None, [rest])
            number = number_of(groups[0], radix)
            if not counting and previous is not None and number != previous + (step or 0):
                jumps.add(row.line - dump.lines_before)
            previous = number
    for line, text in dump.lines():
        is_beside_rows = line not in texts and (line - 1 in texts or line + 1 in texts)
        if is_beside_rows and _FIRST_CELL.match(text):
            raise dump.error("this row has a number in the first column, and no hex after it", line)
    return replace(with_lines(dump, texts), jumps=frozenset(jumps))


def _refuse_false_addresses(dump: Dump, sample: list[Row], layout: Layout) -> None:
    """Few rows follow on from the one before. Those may be words from here and there, if they are aligned."""
    labels = [label for row in sample if (label := split_address(row, layout.bare_addresses)[0])]
    addresses = [(number_of(label, layout.radix) or 0) * layout.scale_bytes for label in labels]
    is_unaligned = (layout.group_digits or 8) >= 8 and any(address % 4 for address in addresses)
    is_unordered = layout.bare_addresses and any(a >= b for a, b in pairwise(addresses))
    if len(addresses) > 1 and (is_unaligned or is_unordered):
        raise dump.error(_FALSE_ADDRESSES, sample[0].line)


def _is_column(dump: Dump, first: _Column, last: _Column, line: int) -> bool:
    """Tell whether the first column is no data, and refuse the text if that is in doubt."""
    counts_data, step = first.counting is not None, _steady_step(first.cells)[1]
    is_regular = counts_data or step is not None
    if any(map(is_header, first.cells)):
        is_apart = is_before_packets = False
    else:
        is_apart = _stands_apart(first.cells, first.data)
        # More columns may follow.
        is_apart |= is_regular and len(first.cells) > 2 and _stands_apart(first.cells, last.cells)
        is_before_packets = any(map(is_header, first.others[0]))
    if (is_apart and is_regular) or (is_before_packets and (counts_data or step)):
        return True
    is_named = len(first.others[0]) == 1 and _COLUMN_NAME.search(dump.text, 0, _SAMPLE_CHARACTERS)
    if is_named and counts_data and all(shape_of(group)[0] for group in last.cells):
        return True
    is_set_off = first.is_set_off and not all(map(is_header, first.cells))
    if is_apart or is_set_off or first.counts_up or is_named:
        raise dump.error(_DOUBTFUL_COLUMN.format("first"), line)
    return False


def _is_one_packet(header: str, body: list[str]) -> bool:
    return is_header(header) and size_dwords(number_of(header, 16) or 0) == 1 + len(body)


def _may_follow_data(last: _Column, first: _Column) -> bool:
    """Tell a last column that may be an index, an address or the value again."""
    shapes = set(map(shape_of, last.cells))
    is_apart = _stands_apart(last.cells, last.data) and shape_of(first.cells[0]) not in shapes
    return last.is_set_off or (is_apart and len(last.cells) > 1)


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
