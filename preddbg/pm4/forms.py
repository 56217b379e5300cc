"""A packet's fields by name, built once from the layout table, for code that reads many packets.

    form = form_of("COPY_DATA", generation)
    if form.count_sel.read(packet): ...

`decode` suits one packet that is to be shown. A form only extracts bits: its caller sees to it that the
packet is long enough, that the dwords are known, and that a selector such as `src_sel` makes the field apply.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from preddbg.pm4.chips import Generation
from preddbg.pm4.fields import Bits, Layout, Style, Tail
from preddbg.pm4.layouts import LAYOUTS, layout_for

_DWORD = 0xFFFF_FFFF


class FormField:
    """One field of one form. A register reads as its byte address.

    `read` takes a packet's dwords, header first. Given 64-bit numpy columns in their place, it returns a
    column. A field that only another form or generation of the packet has reads as 0, and lies in no dword.
    """

    __slots__ = ("_bits", "dwords", "expression", "read")

    def __init__(self, bits: Bits | None) -> None:
        self._bits = bits
        self.dwords = bits.dwords if bits else range(0)
        self.expression = _expression(bits) if bits else "0"
        self.read: Callable[[Any], int] = _compiled(self.expression)

    def is_known(self, packet: Sequence[int]) -> bool:
        """Whether the packet holds the field's dwords. An unknown dword is negative."""
        return all(index < len(packet) and packet[index] >= 0 for index in self.dwords)

    def changed(self, packet: Sequence[int], value: int) -> list[int]:
        """Copy a packet with this field set and the other bits kept. Raise ValueError if it does not fit."""
        if (bits := self._bits) is None:
            raise ValueError("this form of the packet lacks the field")
        dwords = list(packet)
        mask, raw = bits.mask << bits.low, bits.raw(value) << bits.low
        for place, index in enumerate(bits.dwords):
            shift = 32 * place
            dwords[index] = (dwords[index] & ~(mask >> shift) | raw >> shift) & _DWORD
        return dwords


def _expression(bits: Bits) -> str:
    """The Python that extracts a field from `packet`, with no operation that it does not need."""
    low = f"packet[{bits.dword}]" + (f" >> {bits.low}" if bits.low else "")
    if len(bits.dwords) > 1:
        shift = 32 - bits.low
        return f"((packet[{bits.dword + 1}] & {bits.mask >> shift}) << {shift} | {low})"
    value = f"({low} & {bits.mask})"
    return f"({bits.base} + 4 * {value})" if bits.style is Style.REGISTER else value


@cache
def _compiled(expression: str) -> Callable[[Any], Any]:
    """Only numbers from the layout table get here, never anything from a capture."""
    function: Callable[[Any], Any] = eval(f"lambda packet: {expression}")
    return function


class Form:
    """One layout of a packet on one generation, with a FormField under each field's name."""

    def __init__(self, layout: Layout, generation: Generation, other_layouts: Sequence[Layout] = ()) -> None:
        self.layout = layout
        present = {bits.name: bits for bits in layout.fields if bits.on[0] <= generation <= bits.on[1]}
        self.fields = {
            bits.name: FormField(present.get(bits.name))
            for each in (layout, *other_layouts)
            for bits in each.fields
        }
        for name, field in self.fields.items():
            setattr(self, name, field)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> FormField: ...

    def has(self, name: str) -> bool:
        """Whether this very form has a field, on this generation."""
        return name in self.fields and bool(self.fields[name].dwords)

    def tail(self, packet: Sequence[int]) -> Sequence[int]:
        """The dwords after the fixed part: register values or data."""
        return packet[self.layout.size_dwords :]

    def register_pairs(self, packet: Sequence[int]) -> Iterator[tuple[int, int]]:
        """Yield each register's byte address and value, for a packet whose tail is pairs."""
        tail, base = self.tail(packet), self.layout.base
        per_group = 2 if self.layout.tail is Tail.PACKED_PAIRS else 1
        for start in range(0, len(tail), per_group + 1):
            for place, value in enumerate(tail[start + 1 : start + 1 + per_group]):
                yield base + 4 * (tail[start] >> 16 * place & 0xFFFF), value

    def register_ranges(self, packet: Sequence[int]) -> Iterator[tuple[int, int]]:
        """Yield the first register's byte address and the count, for each range that a packet loads."""
        fixed = self.layout.size_dwords
        for start in range(fixed - 2, len(packet) - 1, 2):
            moved = [*packet[: fixed - 2], *packet[start : start + 2]]
            yield self.register.read(moved), self.count.read(moved)


class FieldSet(dict[Form, Callable[[Sequence[int]], tuple[int, ...]]]):
    """Reads several fields in one call, for the few packets that a frame has very many of.

    op, address = FieldSet("op", "address")[form](packet)
    """

    def __init__(self, *names: str) -> None:
        super().__init__()
        self._names = names

    def __missing__(self, form: Form) -> Callable[[Sequence[int]], tuple[int, ...]]:
        fields = ", ".join(form.fields[name].expression for name in self._names)
        # Reading a dword takes longer than masking it, so each is read once: `(d1 := packet[1])`, then `d1`.
        for index in set(re.findall(r"packet\[(\d+)\]", fields)):
            first, _, rest = fields.partition(dword := f"packet[{index}]")
            fields = f"{first}(d{index} := {dword}){rest.replace(dword, f'd{index}')}"
        self[form] = _compiled(f"({fields},)")
        return self[form]


def form_of(name: str, generation: Generation, size_dwords: int = 0) -> Form:
    """The named packet's form of this length, or else the nearest one that the generation uses."""
    layout = layout_for(name, generation, size_dwords)
    return _form(name, generation, layout.size_dwords if layout else 1)


@cache
def _form(name: str, generation: Generation, size_dwords: int) -> Form:
    layout = layout_for(name, generation, size_dwords)
    return Form(layout or Layout(1), generation, LAYOUTS.get(name, ()))
