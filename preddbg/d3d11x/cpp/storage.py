"""Store values in variables: conversions, copies, and assignments that may or may not be made."""

from collections.abc import Callable

from preddbg.d3d11x.cpp.budget import Budget
from preddbg.d3d11x.cpp.switches import Switches
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import (
    BOOL,
    OPAQUE,
    ZERO,
    Cell,
    Flags,
    Function,
    Int,
    Pointer,
    Type,
    Unknown,
    Value,
    as_int,
    as_unknown,
    formula,
    is_copied,
    reinterpret,
)

BLIND = Unknown("#blind", "")  # the guard of code that may run any number of times, along any path
_FLOATS = ("float", "double")


class Storage:
    """Code that makes no GPU call runs even where its condition is unknown, under a guard.

    After `int at = 0; if (x) at = 4;` the variable holds the formula `x ? 4 : 0`. Under the guard BLIND,
    an assignment only makes its target unknown.
    """

    def __init__(self, switches: Switches, budget: Budget, root: Node) -> None:
        self.guard: Unknown | None = None  # the condition under which the running code runs
        self.holders: dict[Cell, dict[Cell, None]] = {}  # by object: the variables that may hold a reference
        self.on_drop: Callable[[Cell], None] = lambda _: None  # told of a smart pointer that lets go
        self.nulled: dict[Cell, Value | None] = {}  # the pointers that were set to null, with what they held
        self._switches = switches
        self._budget = budget
        self._root = root

    @property
    def _node(self) -> Node:
        return self._budget.node or self._root

    def narrow(self, condition: Value, node: Node) -> Unknown | None:
        """Add a condition to the guard. Return the guard as it was, for the caller to put back."""
        outer = self.guard
        if outer is None:
            self.guard = as_unknown(condition)
        elif outer is not BLIND:
            self.guard = formula("&&", (outer, as_unknown(condition)), node)
        return outer

    def store(self, cell: Cell, value: Value) -> None:
        """Give a variable its first value."""
        source = value if isinstance(value, Cell) else None
        if source and not cell.type.pointer and not cell.type.integer and is_copied(source, cell):
            self._copy(cell, source)
            return
        if source and source.anonymous and not source.serial:
            source.serial = self._budget.steps  # the same call may give another value next time
        is_number = cell.type.integer or (cell.type.name in _FLOATS and not cell.type.pointer)
        if source and not is_number:
            if source.anonymous:
                source.name, source.anonymous = cell.name, False
            source.is_object |= cell.type.pointer and not source.type.is_array
            if cell.type.counted or not cell.type.pointer:
                self.holders.setdefault(source, {})[cell] = None
        cell.clear(zeroed=False)
        cell.value = self.convert(value, cell.type) if is_number else value

    def assign(self, cell: Cell, value: Value) -> None:
        if cell.type.counted and cell.read() is not value:
            self.on_drop(cell)
        self.overwrite(cell, value)

    def overwrite(self, cell: Cell, value: Value) -> None:
        """Assign, where the reference that a smart pointer held is accounted for already."""
        if cell.parent and isinstance(cell.key, Unknown):
            cell.parent.clear(zeroed=False)  # it may have been any element
            cell.parent.unplaced[cell.key] = cell
        elif cell.parent and isinstance(cell.key, int):
            cell.parent.unplaced.clear()
        cell.forget_overlaid()
        if value is ZERO and not cell.type.integer:
            self.nulled.setdefault(cell, cell.value)
        if self.guard is None:
            self.store(cell, value)
        elif self.guard is BLIND or not _is_single(cell, value):
            cell.forget()
        else:
            new = self.convert(value, cell.type) if cell.type.integer else value
            cell.value = choice(self.guard, (new, cell.read()), self._node, name=cell.name)

    def convert(self, value: Value, kind: Type) -> Value:
        if kind.pointer:
            return reinterpret(value, kind.element or OPAQUE)
        if kind.integer is None:
            known = as_int(value) if kind.name in _FLOATS else None
            return float(known.value) if known else value
        if isinstance(value, Unknown):
            value = self._switches.settled(value, self._node)
        if kind.integer == BOOL:
            truth = self._switches.truth(value, self._node)
            return as_unknown(value) if truth is None else BOOL.of(truth)
        if isinstance(value, float) and abs(value) < 2**63:
            return kind.integer.of(int(value))
        if known := as_int(value):
            return kind.integer.of(known.value)
        return value if isinstance(value, Flags) else as_unknown(value)

    def cast(self, value: Value, kind: Type) -> Value:
        """Convert, and let an object whose class is not known take the one that it is cast to."""
        target = kind.element or kind
        names_class = target.name not in ("", "void", *_FLOATS) and not target.pointer
        if (
            isinstance(value, Cell)
            and names_class
            and value.type.name in ("", "void")
            and not value.type.is_array
        ):
            value.type = Type(target.name, bases=target.bases, pointer=value.type.pointer)
        return self.convert(value, kind)

    def element(self, array: Value, index: Value) -> Cell:
        known = as_int(index) or as_int(self._switches.settled(index, self._node))
        if isinstance(array, Pointer):
            if known and (cell := array.cell.neighbour(known.value)):
                return cell
            array = array.cell.parent or array.cell.forget()
        if not isinstance(array, Cell):
            array = Cell(as_unknown(array).culprit)
        return array.member(known.value if known else as_unknown(index))

    def _copy(self, target: Cell, source: Cell) -> None:
        members, zeroed, origin = dict(source.members), source.zeroed, source.copy_of
        target.clear(zeroed=zeroed)
        target.copy_of = origin or (None if source.type.is_aggregate else source)
        if source.type.is_aggregate and target.type.length is None and target.type.fields is None:
            target.type = source.type
        self._budget.spend(len(members))
        for key, member in members.items():
            if member.value is None and (member.members or member.zeroed) and not member.is_object:
                self._copy(target.member(key), member)
            else:
                target.member(key).value = member.read()


def choice(condition: Value, arms: tuple[Value, Value], node: Node, *, name: str = "") -> Value:
    """The value of `condition ? a : b` where the condition is unknown."""
    first, second = arms
    if first is second or (isinstance(first, Int | Flags) and first == second):
        return first
    return formula("?", (as_unknown(condition), first, second), node, name)


def _is_single(cell: Cell, value: Value) -> bool:
    """Whether an assignment moves one number or pointer, and no struct."""
    if cell.type.is_aggregate or isinstance(value, Function) or (cell.members and cell.value is None):
        return value == ZERO and cell.is_object
    return not isinstance(value, Cell) or cell.type.pointer or not is_copied(value, cell)
