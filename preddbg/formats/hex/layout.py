"""Work out from the first rows how hex is laid out: its addresses, its groups and their byte order."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from preddbg.formats.hex.lines import Row, digits_of, number_of, shape_of


@dataclass(frozen=True, slots=True)
class Layout:
    """How to read every row of a text."""

    bare_addresses: bool = False  # the first group of a row is its address
    radix: int = 0  # of the addresses; 0 if the rows have none that count up
    scale_bytes: int = 1  # 4 where a label counts dwords
    group_digits: int | None = None  # if all groups are as wide
    is_xxd: bool = False
    in_memory_order: bool = False  # a group is bytes, and not a number
    fitting_steps: int = 0  # addresses that are the one before plus the size of that row


def layout_of(sample: list[Row]) -> Layout:
    labelled = [row for row in sample if row.label]
    is_xxd = bool(labelled) and len(labelled[0].label) in (7, 8) and "x" not in labelled[0].label
    bare = not labelled and _has_bare_addresses(sample)
    split = [split_address(row, bare) for row in (labelled or sample)]
    widths = Counter(len(digits_of(group)) for _, groups in split for group in groups)
    digits = next(iter(widths)) if len(widths) == 1 else None
    if not labelled and not bare:
        # A few short numbers are dwords that someone typed, and not bytes or halves.
        return Layout(group_digits=None if digits in (2, 4) and widths.total() < 2 * digits else digits)
    sizes = [size_bytes_of(groups, digits) for _, groups in split]

    def fitting_steps(option: tuple[int, int]) -> int:
        numbers = [number_of(label, option[0]) for label, _ in split]
        steps = zip(pairwise(numbers), sizes, (labelled or sample)[1:], strict=False)
        return sum(
            a is not None and b is not None and (b - a) * option[1] == size and not row.follows_repeat
            for (a, b), size, row in steps
        )

    # od and hexdump both print 7 digits, in octal and in hex, but only od prints dwords.
    is_od = bare and len(split[0][0]) == 7 and digits in (8, 16)
    best = max([(8, 1)] * is_od + [(16, 1), (8, 1), (10, 1), (10, 4), (16, 4)], key=fitting_steps)
    radix, scale_bytes = best if fitting_steps(best) or bare or len(split[0][0]) > 5 else (0, 1)
    numbers = [number_of(label, 16) or 0 for label, _ in split]
    if 3 * fitting_steps(best) < len(split) - 1 and split[0][1] and numbers[1] - numbers[0] in (0, 1, 7):
        radix = 0  # line numbers, where 10 follows 9, or one number on every line
    # radare2 and tcpdump put 0x on the address alone, and pair their bytes as xxd does.
    pairs_bytes = (
        digits == 4
        and split[0][0].lower().startswith("0x")
        and not any(shape_of(each)[0] for each in split[0][1])
    )
    in_memory_order = pairs_bytes or (is_xxd and (digits == 4 or _xxd_is_numbers(sample) is False))
    return Layout(bare, radix, scale_bytes, digits, is_xxd, in_memory_order, fitting_steps(best))


def _has_bare_addresses(sample: list[Row]) -> bool:
    """Tell whether rows start with an address that no colon marks."""
    rows = [row for row in sample if len(row.groups) > 1]
    if not rows or len({len(row.groups[0]) for row in rows}) > 1 or len(digits_of(rows[0].groups[0])) < 6:
        return False
    if all(map(_repeats_in_decimal, rows)):
        return False
    first = rows[0]
    address, group = first.groups[:2]
    if f"{address}," in first.text or "?" in address:
        return False
    # Tools pad their addresses, or print long ones.
    if len(address) != len(group) and (digits_of(address)[0] == "0" or len(digits_of(address)) > 8):
        data = split_address(first, True)[1]
        padded = len(digits_of(group)) in (2, 4, 8, 16) and (
            len(data) > 1 or len(first.groups) == 2 or first.rest
        )
        return bool(padded) and not (
            len(digits_of(address)) == 8 and digits_of(address).lower().startswith("c0")
        )
    numbers = [number_of(row.groups[0], 16) or 0 for row in rows]
    sizes = [sum(len(digits_of(each)) // 2 for each in split_address(row, True)[1]) for row in rows]
    fitting = sum(b - a == size for (a, b), size in zip(pairwise(numbers), sizes, strict=False))
    set_apart = all(re.match(r"\S+  \S+(?: \S|$)", row.text) for row in rows)
    if set_apart and (len(first.groups) > 2 or "`" in address):
        return True
    # One step proves little: a query's two counters, each on its row, can be 4 apart.
    return fitting * 2 >= len(rows) and (fitting > 1 or len(first.groups) > 2) and numbers[0] % 4 == 0


def _repeats_in_decimal(row: Row) -> bool:
    """Tell a row such as "0x0000000a 10"."""
    value, again, *more = row.groups
    return not more and (again == "0" or again[0] != "0") and number_of(again, 10) == number_of(value, 16)


def split_address(row: Row, bare_addresses: bool) -> tuple[str, list[str]]:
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
    columns = re.match(r"(?:\S\S ){7}\S\S(?:  |\t)(?:\S\S(?:\s|$))+|\S+(?: \S+)+", text)
    limit = len(re.split(r"[\s-]+", columns[0].strip())) if columns else len(groups)
    count = next((index for index, group in enumerate(groups[:limit]) if len(group) != width), limit)
    return label, groups[:count]


def width_bytes_of(group: str, group_digits: int | None) -> int:
    digits = len(digits_of(group))
    if digits > 16 or (digits > 8 and digits % 8 == 0):
        return digits // 2
    if digits > 8:
        return 8
    return digits // 2 if group_digits in (2, 4) else 4


def size_bytes_of(groups: list[str], group_digits: int | None) -> int:
    return sum(width_bytes_of(group, group_digits) for group in groups)


def doubtful_width(sample: list[Row], layout: Layout) -> int:
    groups = next(
        groups for row in sample if (groups := split_address(row, layout.bare_addresses)[1] or row.groups)
    )
    if layout.is_xxd:
        doubtful = layout.group_digits in (8, 16) and _xxd_is_numbers(sample) is None
    else:
        doubtful = not layout.radix and layout.group_digits in (4, 8, 16) and groups[0].isalnum()
    return (layout.group_digits or 0) // 2 if doubtful and "x" not in groups[0].lower() else 0


def _xxd_is_numbers(sample: list[Row]) -> bool | None:
    """Tell `xxd -e` from `xxd -g4` by the text column, which both print in memory order."""
    for row in sample:
        groups = [group for group in split_address(row, False)[1] if re.fullmatch(r"(?:[0-9a-f]{8})+", group)]
        columns = []
        for step in (-1, 1):
            data = b"".join(bytes.fromhex(group)[::step] for group in groups)
            columns.append("".join(chr(byte) if 32 <= byte < 127 else "." for byte in data).rstrip())
        matches = [row.text.endswith(("  " + column, "\t" + column)) for column in columns]
        if matches[0] != matches[1]:
            return matches[0]
    return None
