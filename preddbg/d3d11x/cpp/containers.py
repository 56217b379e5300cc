"""The methods of `std::vector` and `std::array`."""

from collections.abc import Callable, Sequence

from preddbg.d3d11x.cpp.evaluator import Evaluator
from preddbg.d3d11x.cpp.values import BOOL, OPAQUE, ZERO, Cell, Int, Pointer, Unknown, Value, array_type
from preddbg.d3d11x.limits import MAX_FOLLOWED_WORDS

_RESHAPERS = (
    "insert",
    "emplace",
    "erase",
    "swap",
    "assign",
    "resize",
    "emplace_back",
    "push_front",
    "pop_front",
)


class Containers:
    """`default_construct` gives a new element its starting values."""

    def __init__(self, evaluator: Evaluator, default_construct: Callable[[Cell], None]) -> None:
        self._budget = evaluator.budget
        self._storage = evaluator.storage
        self._default_construct = default_construct

    def vector(self, cell: Cell, arguments: Sequence[Value]) -> Value:
        """Run a constructor."""
        match arguments:
            case [Int() as count, *fill] if cell.type.length is None:
                self._resize(cell, count.value, *fill[:1])
            case [Cell() as other] if other.type.is_array:
                return other
        return cell

    def method(self, name: str, array: Cell, values: Sequence[Value]) -> Value | None:
        """Run a method. Return None if there is none of that name, or its result does not follow."""
        length = array.type.length
        if name in ("push_back", "emplace_back") and _is_new(array):
            length = 0
        match name, values:
            case (("reserve" | "shrink_to_fit"), _):
                return ZERO
            case "at", [index]:
                return self._storage.element(array, index).read()
            case "front", []:
                return array.member(0).read()
            case (("begin" | "cbegin"), []):
                return Pointer(array.member(0))
            case "clear", []:
                self._resize(array, 0)
            case "assign", [Int() as count, fill]:
                self._resize(array, 0)
                self._resize(array, count.value, fill)
            case "resize", [Int() as count, *fills]:
                self._resize(array, count.value, *fills[:1])
            case (("push_back" | "emplace_back"), [value]) if length is None:
                self._storage.store(array.member(Unknown("end", "")), value)
            case (("push_back" | "emplace_back"), [value]) if length is not None:
                self._set_length(array, length + 1)
                self._storage.assign(array.member(length), value)
            case _ if name in _RESHAPERS:
                self._set_length(array, None)
                return Cell(f"{array.name}.{name}()")
            case _ if length is not None:
                return self._sized_method(name, array, values, length=length)
            case _:
                return None
        return ZERO

    def _sized_method(self, name: str, array: Cell, values: Sequence[Value], *, length: int) -> Value | None:
        match name, values:
            case "empty", []:
                return BOOL.of(length == 0)
            case "back", []:
                return array.member(length - 1).read()
            case (("end" | "cend"), []):
                return Pointer(array.member(length))
            case "pop_back", []:
                self._resize(array, max(length - 1, 0))
            case "fill", [fill]:
                self._resize(array, 0)
                self._resize(array, length, fill)
            case _:
                return None
        return ZERO

    def _resize(self, array: Cell, length: int, fill: Value | None = None) -> None:
        """Set a vector's length. New elements take `fill`, or zero if they are integers."""
        before = 0 if _is_new(array) else array.type.length
        if before is None or length < before:
            self._budget.spend(len(array.members))
            array.members = {
                key: cell for key, cell in array.members.items() if isinstance(key, int) and key < length
            }
        array.zeroed = False
        self._set_length(array, length)
        added = range(length if before is None else before, min(length, MAX_FOLLOWED_WORDS))
        self._budget.spend(len(added))
        for element in map(array.member, added):
            if fill is not None or element.type.integer:
                self._storage.assign(element, ZERO if fill is None else fill)
            else:
                self._default_construct(element)

    def _set_length(self, array: Cell, length: int | None) -> None:
        if self._storage.guard or length is None:
            length = None
            array.forget()
            array.member(0)  # so that it is not taken for a new, empty vector
        array.type = array_type(array.type.element or OPAQUE, length)


def _is_new(array: Cell) -> bool:
    return array.type.length is None and array.parent is None and not array.members
