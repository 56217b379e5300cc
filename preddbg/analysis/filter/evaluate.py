"""Turns a parsed filter into a mask over the steps."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from difflib import get_close_matches
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from preddbg.analysis.filter.syntax import MAX_DEPTH, FilterError, error_at, parse
from preddbg.analysis.filter.vocabulary import VARIABLE, vocabulary_of
from preddbg.analysis.filter.words import QUANTITIES, Quantity, mask_of, with_work
from preddbg.analysis.run import Analysis
from preddbg.capture.memory import ADDRESS_MASK
from preddbg.errors import PreddbgError
from preddbg.numerals import parse_number
from preddbg.trace.columns import Mask

if TYPE_CHECKING:
    from lark import Token, Tree

    Node = Tree[Any]

_COMPARISONS = {
    "==": operator.eq,
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_LARGEST = 1 << 62


def match(analysis: Analysis, text: str) -> Mask:
    """Tell for each step whether it matches a filter. An empty filter matches every step."""
    if not text.strip():
        return np.ones(len(analysis.trace.steps), np.bool_)
    return _Evaluator(analysis).mask(parse(text), 0)


class _Evaluator:
    """Turns a parsed filter into a mask of steps."""

    def __init__(self, analysis: Analysis) -> None:
        self._trace = analysis.trace
        self._words = vocabulary_of(analysis)

    def mask(self, node: Node, depth: int) -> Mask:
        if depth > MAX_DEPTH:
            raise FilterError(f"a filter nests at most {MAX_DEPTH} deep", 1)
        parts: list[Any] = node.children
        match node.data:
            case "either" | "both":
                join = operator.or_ if node.data == "either" else operator.and_
                return reduce(join, (self.mask(part, depth + 1) for part in parts))
            case "negation":
                return ~self.mask(parts[0], depth + 1)
            case "comparison":
                return self._comparison(*parts)
            case "within":
                return self._within(*parts)
            case "access":
                return self._access(*parts)
            case "text":
                return self._words.containing(parts[0][1:-1])
        return self._bare(parts[0])

    def _comparison(self, name: Token, sign: Token, value: Node) -> Mask:
        quantity = self._quantity(name)
        number, column = self._value(value, name, quantity), quantity.column(self._trace)
        return self._per_step(quantity, (column >= quantity.lowest) & _COMPARISONS[sign](column, number))

    def _within(self, name: Token, span: Node) -> Mask:
        quantity, (low, high) = self._quantity(name), _ends(span)
        if name.lower() == "address":
            first, size = self._range(span)
            last = first + size - 1
        else:
            first, last = self._value(low, name, quantity), self._value(high, name, quantity)
        if last < first:
            raise error_at(_head(high), "the range ends before it starts")
        column = quantity.column(self._trace)
        return self._per_step(quantity, (column >= first) & (column <= last))

    def _access(self, verb: Token, span: Node) -> Mask:
        trace, name = self._trace, _lone_name(span)
        if verb.type == "READS":
            return mask_of(trace, trace.accesses.reads(*self._range(span)))
        if name and not self._words.symbol(name) and (register := self._words.register(name)) is not None:
            return mask_of(trace, trace.registers.write_steps(register))
        return mask_of(trace, trace.accesses.writes(*self._range(span)))

    def _bare(self, span: Node) -> Mask:
        name, head = _lone_name(span), _head(_ends(span)[0])
        if name is None:
            if head.type == "NUMBER" and not head.lower().startswith("0x"):
                raise error_at(head, f"say what {head} is, as in `draw == 3`, or write an address with 0x")
            return self._words.touching(*self._range(span))
        mask = self._words.flag(name)
        if mask is not None:
            return mask
        if self._words.quantity(name):
            raise error_at(name, f"`{name}` needs a comparison, as in `{name} == 1`")
        raise _unknown(name, "is not a known word, packet, register, marker or buffer", self._words.names)

    def _quantity(self, name: Token) -> Quantity:
        quantity = self._words.quantity(name)
        if quantity is None:
            if name.lower().startswith(VARIABLE):
                raise _unknown(name, "is not a variable at any call", self._words.field_names("var"))
            known = self._words.field_names(name.partition(".")[0]) or [
                *QUANTITIES,
                *self._words.register_names,
            ]
            raise _unknown(name, "is not a quantity or a register that can be compared", known)
        return quantity

    def _value(self, value: Node, name: Token, quantity: Quantity) -> int:
        head = _head(value)
        if name.lower() == "address":
            return self._address(value)
        if head.type == "NUMBER":
            return _sum(value.children)
        if head.lower() in quantity.names:
            return quantity.names.index(head.lower()) + _sum(value.children[1:])
        raise error_at(head, f"`{name}` takes {', '.join([*filter(None, quantity.names[:8]), 'a number'])}")

    def _address(self, value: Node) -> int:
        head = _head(value)
        if head.type == "NUMBER":
            return _sum(value.children, ADDRESS_MASK)
        symbol = self._words.symbol(head)
        if symbol is None:
            raise _unknown(head, "is not an address, such as 0x1000, or a buffer", self._words.buffer_names)
        return symbol.address + _sum(value.children[1:])

    def _range(self, span: Node) -> tuple[int, int]:
        """An address and a size in bytes. The end of a range is not in it."""
        (low, high), name = _ends(span), _lone_name(span)
        start = self._address(low)
        if low is high:
            symbol = self._words.symbol(name) if name else None
            return start, symbol.extent_bytes if symbol else 4
        if (end := self._address(high)) <= start:
            raise error_at(_head(high), "the range is empty: its end is the first byte past it")
        return start, end - start

    def _per_step(self, quantity: Quantity, holds: Mask) -> Mask:
        return with_work(self._trace, holds) if quantity.of_work else holds


def _ends(span: Node) -> tuple[Node, Node]:
    values: list[Any] = span.children
    return values[0], values[-1]


def _head(value: Node) -> Token:
    tokens: list[Any] = value.children
    head: Token = tokens[0]
    return head


def _lone_name(span: Node) -> Token | None:
    low, high = _ends(span)
    return _head(low) if low is high and len(low.children) == 1 and _head(low).type == "NAME" else None


def _sum(tokens: Iterable[Any], mask: int = -1) -> int:
    total = 0
    for token in tokens:
        try:
            total += parse_number(token) & mask
        except PreddbgError:
            raise error_at(token, f"`{token}` is not a number. Hex starts with 0x") from None
        if total > _LARGEST:
            raise error_at(token, "this number is too large")
    return total


def _unknown(name: Token, cause: str, known: list[str]) -> FilterError:
    by_lower = {each.lower(): each for each in reversed(known)}
    starting = [each for each in known if each.lower().startswith(name.lower())]
    close = starting or [by_lower[each] for each in get_close_matches(name.lower(), by_lower, 1, 0.7)]
    return error_at(name, f"`{name}` {cause}" + (f". Did you mean `{close[0]}`?" if close else ""))
