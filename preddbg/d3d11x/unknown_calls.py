"""Calls that the script does not define: what they may change, and the words that refuse them."""

from collections.abc import Sequence
from functools import lru_cache

from preddbg.d3d11x import api
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import Cell, Int, Pointer
from preddbg.d3d11x.places import ScriptError, closest
from preddbg.plain_text import counted

_WAYS_OUT = (
    "Paste its definition, or add `// @ignore` if it cannot affect predication, "
    "or `// @samples N` if it is a draw."
)


@lru_cache(maxsize=256)
def misspelt_call(name: str) -> str | None:
    return closest(name, api.CONTEXT_CALLS, cutoff=0.8)


def forget_outputs(cells: Sequence[Cell]) -> None:
    for value in (cell.read() for cell in cells):
        if isinstance(value, Pointer):
            (value.cell.whole if value.cell.type.integer else value.cell).forget()
        elif isinstance(value, Cell) and value.type.is_array:
            value.forget()


def holds_numbers(cell: Cell) -> bool:
    return any(each.type.integer and isinstance(each.read(), Int) for each in (cell, *cell.members.values()))


def forget_property(struct: Cell, name: str) -> None:
    """Forget what a setter may have set: the fields of that name, or else all its numbers."""
    numbers = [field for field, kind in (struct.type.fields or {}).items() if kind.integer]
    for field in [each for each in numbers if name.lower() in each.lower()] or numbers:
        struct.member(field).forget()


def refuse_unknown(name: str, node: Node) -> ScriptError:
    return node.error(f"preddbg does not know what {name} does, and it could change a verdict. {_WAYS_OUT}")


def refusal(name: str, node: Node, typo: str | None, count: int) -> ScriptError:
    place = node.fields.get("function", node)
    place = place.fields.get("field", place)
    if name in ("GetPredicationBuffer", "GetPredicationFromQuery"):
        return place.error(
            f"There is no {name}, because the context keeps no reference to the buffer. "
            "Keep the buffer and offset in variables of your own."
        )
    if name in api.CONTEXT_CALLS:
        signature = ", ".join(api.CONTEXT_CALLS[name]).replace("*", "...")
        return place.error(
            f"{name} is given {counted(count, 'argument')}, but it is {name}({signature}). "
            f"If this is a function of your own: {_WAYS_OUT[0].lower()}{_WAYS_OUT[1:]}"
        )
    if typo:
        return place.error(f"There is no call named {name}. Did you mean {typo}?")
    return refuse_unknown(name, place)
