"""C++ literals and operators, with 64-bit Windows' integer widths."""

import math
import operator
import re
from collections.abc import Callable

from preddbg.d3d11x.cpp.headers import FLAG_NAMES
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import (
    BOOL,
    INT,
    INT64,
    UINT,
    UINT64,
    Cell,
    Flags,
    Int,
    IntType,
    Pointer,
    Value,
    as_int,
    formula,
)

_INTEGER = re.compile(r"([-+]?)(0x[0-9a-f]{1,32}|0b[01]{1,64}|0[0-7]{0,32}|[1-9]\d{0,31})(u?l{0,2}u?)")
_SPELLED = {"and": "&&", "or": "||", "not": "!", "bitor": "|", "bitand": "&", "xor": "^", "not_eq": "!="}


def _quotient(left: int, right: int) -> int:
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _quotient,
    "%": lambda left, right: left - right * _quotient(left, right),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "min": min,
    "max": max,
}
COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ON_FLOATS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_ON_FLAGS = {"|": operator.or_, "+": operator.or_, "&": operator.and_, "^": operator.xor}


def operator_of(node: Node) -> str:
    symbol = node["operator"].type
    return _SPELLED.get(symbol, symbol)


def number(node: Node) -> Int | float:
    text = node.text.lower().replace("'", "").replace("i64", "ll")
    match = _INTEGER.fullmatch(text)
    if not match:
        try:
            if not text.isdigit():
                return float(text.rstrip("fl"))
        except ValueError:
            pass
        raise node.error(f"`{node.written}` is not a number that C++ can hold. Correct it.")
    sign, digits, suffix = match.groups()
    value = int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0)
    for kind in (INT, UINT, INT64, UINT64):
        allowed = not ("ll" in suffix and kind.bits == 32) and not ("u" in suffix and kind.signed)
        if allowed and kind.of(value).value == value and (kind != UINT or "u" in suffix or digits[0] == "0"):
            return kind.of(-value if sign == "-" else value)
    raise node.error(f"`{node.written}` does not fit in 64 bits. Use a smaller number.")


def _promoted(kind: IntType) -> IntType:
    return INT if kind.bits < 32 else kind


def unary(symbol: str, value: Value, node: Node) -> Value:
    if isinstance(value, Flags) and symbol == "~":
        return Flags(FLAG_NAMES - value.names)
    if isinstance(value, float) and symbol in "+-":
        return -value if symbol == "-" else value
    known = as_int(value)
    if known is None or symbol not in "+-~":
        return formula(symbol, (value,), node)
    return _promoted(known.type).of({"+": known.value, "-": -known.value, "~": ~known.value}[symbol])


def binary(symbol: str, left: Value, right: Value, node: Node) -> Value:
    if isinstance(left, Int) and isinstance(right, Int):
        return on_integers(symbol, left, right, node)
    a, b = as_int(left), as_int(right)
    if a and b:
        return on_integers(symbol, a, b, node)
    names = [Flags(frozenset()) if n and n.value == 0 else v for v, n in ((left, a), (right, b))]
    if isinstance(names[0], Flags) and isinstance(names[1], Flags) and symbol in _ON_FLAGS:
        result = _ON_FLAGS[symbol](names[0].names, names[1].names)
        return Flags(result) if result else Int(0)
    if isinstance(left, Flags) and isinstance(right, Flags) and symbol in ("==", "!="):
        return BOOL.of((left == right) == (symbol == "=="))
    if (result := _on_floats(symbol, a.value if a else left, b.value if b else right)) is not None:
        return result
    if isinstance(left, Pointer) and isinstance(right, Pointer) and left.cell.parent is right.cell.parent:
        first, second = left.cell.key, right.cell.key
        if isinstance(first, int) and isinstance(second, int):
            return on_integers(symbol, INT64.of(first), INT64.of(second), node)
    if b and symbol in ("+", "-"):
        start = left.member(0) if isinstance(left, Cell) and left.type.is_array else None
        start = left.cell if isinstance(left, Pointer) else start
        if start and (moved := start.neighbour(b.value if symbol == "+" else -b.value)):
            return Pointer(moved)
    return formula(symbol, (left, right), node)


def on_integers(symbol: str, left: Int, right: Int, node: Node) -> Value:
    kind, other = left.type, right.type
    if kind.bits < 32 or other.bits < 32:
        kind, other = _promoted(kind), _promoted(other)
    if symbol in ("<<", ">>"):
        if not 0 <= right.value < kind.bits:
            raise node.error(f"A shift by {right.value} is undefined. Shift by 0 to {kind.bits - 1}.")
        return kind.of(left.value << right.value if symbol == "<<" else left.value >> right.value)
    a, b = left.value, right.value
    if kind is not other:
        if other.bits > kind.bits or (other.bits == kind.bits and kind.signed):
            kind = other
        if a < 0 or b < 0:  # the wider type holds any other value of the narrower
            a, b = kind.of(a).value, kind.of(b).value
    if symbol in COMPARISONS:
        return BOOL.of(COMPARISONS[symbol](a, b))
    if symbol not in _ARITHMETIC:
        raise node.not_understood()
    if b == 0 and symbol in "/%":
        raise node.error("This divides by zero. Correct the divisor.")
    return kind.of(_ARITHMETIC[symbol](a, b))


def _on_floats(symbol: str, left: Value, right: Value) -> Value | None:
    """Work out only what comes to the same in `float` and in `double`."""
    if not isinstance(left, int | float) or not isinstance(right, int | float):
        return None
    exact = _is_exact(left) and _is_exact(right)
    if symbol in COMPARISONS and (exact or not math.isclose(left, right, rel_tol=1e-6)):
        return BOOL.of(COMPARISONS[symbol](left, right))
    if exact and symbol in _ON_FLOATS and (right or symbol != "/"):
        result = float(_ON_FLOATS[symbol](left, right))
        return result if _is_exact(result) else None
    return None


def _is_exact(value: float) -> bool:
    return abs(value) < 2**100 and math.ldexp(math.frexp(value)[0], 24).is_integer()
