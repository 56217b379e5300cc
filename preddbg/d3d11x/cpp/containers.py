"""The methods of `std::vector` and `std::array`."""

from collections.abc import Sequence

from preddbg.d3d11x.cpp.expressions import Expressions
from preddbg.d3d11x.cpp.values import BOOL, OPAQUE, ZERO, Cell, Int, Pointer, Unknown, Value, array_type
from preddbg.d3d11x.limits import MAX_FOLLOWED_WORDS


def container_method(evaluator: Expressions, name: str, array: Cell, values: Sequence[Value]) -> Value | None:
    """Run a method. Return None if there is none of that name, or its result does not follow."""
    length = array.type.length
    if (
        length is None
        and array.parent is None
        and not array.members
        and name in ("push_back", "emplace_back")
    ):
        length = 0
    match name, values:
        case (("reserve" | "shrink_to_fit"), _):
            return ZERO
        case "at", [index]:
            return evaluator.element(array, index).read()
        case "front", []:
            return array.member(0).read()
        case (("begin" | "cbegin"), []):
            return Pointer(array.member(0))
        case "clear", []:
            resize(evaluator, array, 0)
        case "assign", [Int() as count, fill]:
            resize(evaluator, array, 0)
            resize(evaluator, array, count.value, fill)
        case "resize", [Int() as count, *fills]:
            resize(evaluator, array, count.value, *fills[:1])
        case (("push_back" | "emplace_back"), [value]) if length is None:
            evaluator.store(array.member(Unknown("end", "")), value)
        case _ if length is None:
            return None
        case "empty", []:
            return BOOL.of(length == 0)
        case "back", []:
            return array.member(length - 1).read()
        case (("end" | "cend"), []):
            return Pointer(array.member(length))
        case "pop_back", []:
            resize(evaluator, array, max(length - 1, 0))
        case "fill", [fill]:
            resize(evaluator, array, 0)
            resize(evaluator, array, length, fill)
        case (("push_back" | "emplace_back"), [value]):
            _set_length(evaluator, array, length + 1)
            evaluator.assign(array.member(length), value)
        case _:
            return None
    return ZERO


def resize(evaluator: Expressions, array: Cell, length: int, fill: Value | None = None) -> None:
    """Set a vector's length. New elements take `fill`, or zero if they are integers."""
    before = array.type.length
    if before is None and array.parent is None and not array.members:
        before = 0
    if before is None or length < before:
        evaluator.spend(len(array.members))
        array.members = {
            key: cell for key, cell in array.members.items() if isinstance(key, int) and key < length
        }
    array.zeroed = False
    _set_length(evaluator, array, length)
    added = range(length if before is None else before, min(length, MAX_FOLLOWED_WORDS))
    evaluator.spend(len(added))
    for element in map(array.member, added):
        if fill is not None or element.type.integer:
            evaluator.assign(element, ZERO if fill is None else fill)
        else:
            evaluator.default_construct(element)


def _set_length(evaluator: Expressions, array: Cell, length: int) -> None:
    if evaluator.doubt:
        array.forget()
        array.member(0)  # so that it is not taken for a new, empty vector
    array.type = array_type(array.type.element or OPAQUE, None if evaluator.doubt else length)
