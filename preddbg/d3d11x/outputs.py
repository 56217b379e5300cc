"""Forget the variables that a call may have written, where its code is not known."""

from collections.abc import Sequence

from preddbg.d3d11x.cpp.recovery import forget_numbers
from preddbg.d3d11x.cpp.values import ZERO, Cell, Int, Pointer


def forget_outputs(cells: Sequence[Cell]) -> None:
    """Forget what arguments point at. A null pointer in a variable may be passed by reference, and set."""
    pointers = [value.cell for cell in cells if isinstance(value := cell.read(), Pointer)]
    for cell in pointers:
        is_range = sum(each.whole is cell.whole for each in pointers) > 1
        if cell.type.fields is not None or cell.name == "this" or _is_struct(cell):
            forget_numbers(cell)
            _forget_null_members(cell)
        else:
            (cell.whole if cell.type.integer or is_range else cell).forget()
    for cell in cells:
        value = cell.read()
        if isinstance(value, Cell) and value.type.is_array:
            value.forget()
        elif value is ZERO and cell.type.pointer:
            cell.forget()


def _is_struct(cell: Cell) -> bool:
    """Whether a variable of unknown type has been used as a struct, and not as a pointer or an array."""
    return cell.value is None and not cell.is_object and any(isinstance(key, str) for key in cell.members)


def _forget_null_members(struct: Cell) -> None:
    for member in struct.members.values():
        if member.value is ZERO:
            member.forget()


def holds_numbers(cell: Cell) -> bool:
    return any(each.type.integer and isinstance(each.read(), Int) for each in (cell, *cell.members.values()))


def forget_property(struct: Cell, name: str) -> None:
    """Forget what a method may have set: the fields of this name, or else all the numbers."""
    numbers = [key for key, kind in (struct.type.fields or {}).items() if kind.integer]
    for key in [each for each in numbers if name.lower() in each.lower()] or numbers:
        struct.member(key).forget()


def forget_results(receiver: Cell) -> None:
    """Let an object's getters give new things from here on."""
    for key, result in receiver.members.items():
        if isinstance(key, str) and key.endswith(")"):
            result.forget()
