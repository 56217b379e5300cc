"""Tell the rows of a hex text from lines that only look like them: column headings, counts and titles."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from preddbg.formats.dump import Dump
from preddbg.formats.hex.layout import layout_of
from preddbg.formats.hex.lines import Row, digits_of, is_header, number_of, shape_of

_DOUBTFUL = "this line is unlike the other rows, so it may be a heading. Remove it, or write it like them"
_RULER = "this line counts up from 0, so it may be a heading over the columns. Remove it, or add addresses"


@dataclass(frozen=True, slots=True)
class Headings:
    """What sets a heading apart in one text. With the defaults, nothing does."""

    usual_shape: tuple[bool, int] | None = None  # where a tool has padded all the data alike
    address_width: int | None = None  # where rows have addresses, which show that a heading is no data
    has_rulers: bool = False
    usual_lead: str | None = None  # the form of most rows' labels
    has_remarks: bool = False  # after most rows
    title_line: int | None = None

    def holds(self, row: Row) -> bool:
        if row.line == self.title_line or (self.has_rulers and _is_ruler(row)):
            return True
        if row.label and len(row.groups) == 1 and self.usual_lead not in (None, _lead_form(row)):
            return not is_header(row.groups[0])  # "IB 2: 0x00001000"
        if not self.usual_shape or not row.groups or (row.label and self.usual_lead):
            return False
        if len(row.groups[0]) == self.address_width or is_header(row.groups[0]):
            return False
        # The last row of qwords may be one dword.
        has_prefix, digit_count = self.usual_shape
        return not any(
            shape_of(each) in (self.usual_shape, (has_prefix, max(digit_count // 2, 8)))
            for each in row.groups
        )

    def check(self, dump: Dump, heading: Row) -> None:
        """Refuse a heading that could be data too."""
        if self.address_width is None and not (self.has_rulers and _is_ruler(heading)):
            raise dump.error(_DOUBTFUL, heading.line)


def find_headings(dump: Dump, sample: list[Row]) -> Headings:
    rows = [row for row in sample if row.groups and not _is_ruler(row)]
    if not rows:
        return Headings()
    headings = Headings(
        _usual_shape(rows),
        has_rulers=True,
        usual_lead=Counter(map(_lead_form, reversed(rows))).most_common(1)[0][0],
        has_remarks=2 * sum(bool(row.rest) for row in rows) > len(rows) > 1,
        title_line=_title_line(rows),
    )
    data = [row for row in sample if not headings.holds(row)]
    if not any(row.groups for row in data):
        return Headings()
    layout = layout_of(data)
    first = next(row for row in data if row.groups)
    if layout.radix and (layout.bare_addresses or first.label):
        return replace(
            headings, address_width=len(first.label or first.groups[0]) if layout.bare_addresses else 0
        )
    if headings.usual_shape and headings.usual_shape[1] > 2:
        return headings
    if _is_ruler(sample[0]) and len(sample[0].groups) >= 8 and not first.label:
        raise dump.error(_RULER, sample[0].line)
    return replace(headings, has_rulers=False)


def _usual_shape(rows: list[Row]) -> tuple[bool, int] | None:
    """Give the shape of nearly all groups, if they are padded with zeros, as nobody types them."""
    if len(rows) > 1 and all(len(row.groups[0]) > 18 for row in rows[:-1]):
        return None  # xxd -p, whose last row is shorter
    # The first row may be a heading, and the first group of a row its address.
    groups = [group for row in rows[1:] or rows for group in row.groups[1:] or row.groups]
    shape, count = Counter(map(shape_of, groups)).most_common(1)[0]
    is_padded = any(
        digits_of(group)[0] == "0" for row in rows for group in row.groups if shape_of(group) == shape
    )
    return shape if is_padded and shape[1] in (2, 4, 8, 16) and 3 * count >= 2 * len(groups) else None


def _lead_form(row: Row) -> str:
    return re.sub(r"<.*>|[\s\da-fA-FxX`]", "", row.lead)


def _title_line(rows: list[Row]) -> int | None:
    """Find a first row of one number, such as "16" or "00001000 (4 dwords)", that is unlike the rest."""
    first, *others = rows
    if (
        not others
        or len(first.groups) > 1
        or first.label
        or is_header(first.groups[0])
        or len(first.groups[0]) > 18
    ):
        return None
    second = others[0].groups
    is_only_remark = first.rest and not any(row.rest for row in others)
    is_longer = len(second) > 1 or len(second[0]) > 18
    is_other_shape = is_longer and shape_of(second[0]) != shape_of(first.groups[0])
    # A paste of packets may start at the end of a row, but memory has to start where the user says.
    is_stub = len(second) >= 4 and not any(is_header(group) for row in others for group in row.groups)
    return first.line if is_only_remark or is_other_shape or is_stub else None


def _is_ruler(row: Row) -> bool:
    """Tell the offsets that hex viewers print over their columns."""
    if row.label or len(row.groups) < 2 or any(len(digits_of(group)) > 2 for group in row.groups):
        return False
    numbers = [number_of(group, 16) for group in row.groups]
    return any(numbers == list(range(0, step * len(numbers), step)) for step in (1, 2, 4, 8))
