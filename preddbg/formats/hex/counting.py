"""Numbers that count the data beside them, as an index or an offset does, and rows rewritten with them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from preddbg.formats.dump import Dump
from preddbg.formats.hex.lines import number_of


@dataclass(frozen=True, slots=True)
class Counting:
    """How the numbers beside the rows count the data."""

    radix: int
    scale_bytes: int

    def address(self, text: str) -> int | None:
        number = number_of(text, self.radix)
        return None if number is None else number * self.scale_bytes


def counting_of(numbers: Sequence[str], sizes_bytes: Sequence[int]) -> Counting | None:
    """Find how these numbers count the bytes or dwords of their rows, if most of them do."""

    def fitting_steps(counting: Counting) -> int:
        steps = zip(pairwise(map(counting.address, numbers)), sizes_bytes, strict=False)
        return sum(a is not None and b == a + size for (a, b), size in steps)

    best = max((Counting(radix, scale) for radix in (10, 16) for scale in (1, 4)), key=fitting_steps)
    return best if 2 * fitting_steps(best) > len(numbers) - 1 else None


def row_text(address: int | None, groups: list[str]) -> str:
    return " ".join(groups if address is None else [f"{address:#x}:", *groups])


def with_lines(dump: Dump, texts: dict[int, str]) -> Dump:
    lines = enumerate(dump.text.split("\n"), dump.lines_before + 1)
    return replace(dump, text="\n".join(texts.get(number, line) for number, line in lines))
