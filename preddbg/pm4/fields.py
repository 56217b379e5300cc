"""The terms in which a packet's layout is declared."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from preddbg.pm4.chips import Generation

Span = tuple[Generation, Generation]  # first and last
ALL: Span = (min(Generation), max(Generation))


def since(generation: Generation) -> Span:
    return generation, ALL[1]


def until(generation: Generation) -> Span:
    return ALL[0], generation


class Style(Enum):
    DECIMAL = auto()
    HEX = auto()
    ADDRESS = auto()
    REGISTER = auto()  # a dword index in the packet, and a byte address outside it
    EVENT = auto()


@dataclass(frozen=True, slots=True)
class Bits:
    """Bits `[high:low]` from a dword on. Bits above 31 lie in the next dword."""

    name: str
    dword: int
    high: int = 31
    low: int = 0
    labels: Mapping[int, str] = field(default_factory=dict)
    style: Style = Style.DECIMAL
    on: Span = ALL
    when: tuple[str, Container[int]] | None = None  # present only while that earlier field has such a value
    default: int = 0  # what the encoder writes unless told
    base: int = 0  # the byte address of register index 0

    @property
    def mask(self) -> int:
        return (1 << self.high - self.low + 1) - 1

    @property
    def dwords(self) -> range:
        return range(self.dword, self.dword + self.high // 32 + 1)

    def raw(self, value: int) -> int:
        """The bits that stand for a value. Raise ValueError if the field cannot hold it."""
        raw, rest = divmod(value - self.base, 4) if self.style is Style.REGISTER else (value, 0)
        if rest or not 0 <= raw <= self.mask:
            raise ValueError(f"{self.name} cannot hold {value:#x}")
        return raw

    def applies(self, generation: Generation, earlier: Mapping[str, int | None]) -> bool:
        if not self.on[0] <= generation <= self.on[1]:
            return False
        if self.when is None:
            return True
        selector = earlier.get(self.when[0])
        return selector is not None and selector in self.when[1]


class Tail(Enum):
    """What follows the fixed part of a packet whose length varies. The encoder takes it as `data`."""

    DATA = auto()
    REGISTERS = auto()  # values for consecutive registers
    PAIRS = auto()  # offset, value
    PACKED_PAIRS = auto()  # two 16-bit offsets with the first low, value, value
    RANGES = auto()  # more of the two dwords that end the fixed part: first register, count


@dataclass(frozen=True, slots=True)
class Layout:
    size_dwords: int  # with the header, and without any tail
    fields: tuple[Bits, ...] = ()
    on: Span = ALL  # where drivers use this form. The decoder goes by length first
    tail: Tail | None = None
    base: int = 0  # of the offsets in register pairs

    def used_on(self, generation: Generation) -> bool:
        return self.on[0] <= generation <= self.on[1]
