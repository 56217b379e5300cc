"""What a C++ expression can evaluate to. Anything that the script does not settle stays unknown."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

from msgspec import Struct

from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.limits import MAX_FOLLOWED_WORDS

_MAX_FORMULA_SIZE = 48


class IntType(Struct, frozen=True, gc=False):
    bits: int  # 1 for bool
    signed: bool

    def of(self, value: int) -> "Int":
        """Convert as C++ does, wrapping round."""
        if 0 <= value < 1 << (self.bits - 1):
            return Int(value, self)
        if self.bits == 1:
            return Int(int(value != 0), self)
        value &= (1 << self.bits) - 1
        return Int(value - (1 << self.bits) if self.signed and value >> (self.bits - 1) else value, self)


BOOL = IntType(1, False)
INT = IntType(32, True)
UINT = IntType(32, False)
INT64 = IntType(64, True)
UINT64 = IntType(64, False)


class Int(Struct, frozen=True, gc=False):
    value: int
    type: IntType = INT


ZERO = Int(0)  # also the null pointer


@dataclass(frozen=True, slots=True)
class Flags:
    """Flags are kept by name, because their numbers are not published."""

    names: frozenset[str]


@dataclass(frozen=True, slots=True)
class Unknown:
    """A value that the script does not settle. It keeps its formula, so a switch can settle it later."""

    text: str  # equal texts stand for equal values
    culprit: str  # the name that lacks a value
    serial: int = 0  # tells apart the values that one name has had
    symbol: str = field(default="", compare=False)  # its operator, "?" for a choice. Empty for a plain name
    operands: "tuple[Value, ...]" = field(default=(), compare=False)
    node: Node | None = field(default=None, compare=False)
    size: int = field(default=1, compare=False)  # of the formula


@dataclass(frozen=True, slots=True)
class Pointer:
    cell: "Cell"


@dataclass(frozen=True, eq=False)
class Function:
    """A function, method or lambda that the script defines."""

    name: str
    owner: str  # its class, if any
    parameters: tuple[Node, ...]
    node: Node
    captured: "Scope | None" = None  # a lambda's
    captured_this: "Cell | None" = None
    qualifiers: tuple[str, ...] = ()  # the namespaces and classes that it is in
    template: tuple[Node, ...] = ()  # its template's parameters
    is_variadic: bool = False

    @property
    def title(self) -> str:
        return f"{self.owner}::{self.name}" if self.owner else self.name

    @cached_property
    def least_arguments(self) -> int:
        return sum("default_value" not in each.fields for each in self.parameters)

    def takes(self, count: int) -> bool:
        return self.least_arguments <= count and (count <= len(self.parameters) or self.is_variadic)


@dataclass(frozen=True, eq=False)
class Type:
    """As much as is known of a type. With only a name, it is opaque."""

    name: str = ""
    integer: IntType | None = None
    fields: "dict[str, Type] | None" = None
    defaults: dict[str, Node] = field(default_factory=dict)
    element: "Type | None" = None  # of an array or a pointer
    length: int | None = None
    pointer: bool = False
    size_bytes: int | None = None
    align_bytes: int = 1
    counted: bool = False  # a smart pointer, which holds a reference
    bases: "tuple[Type, ...]" = ()
    constructor_arities: frozenset[int] = frozenset()  # the numbers of arguments that its constructors take
    overlaid: frozenset[str] = frozenset()  # the fields that are in a union

    @cached_property
    def has_constructor(self) -> bool:
        return bool(self.constructor_arities) or any(base.has_constructor for base in self.bases)

    @cached_property
    def has_defaults(self) -> bool:
        """Whether any member, at any depth, has a default value."""
        inner = [self.element] if self.element and self.is_array else (self.fields or {}).values()
        return bool(self.defaults) or self.has_constructor or any(kind.has_defaults for kind in inner)

    @cached_property
    def lineage(self) -> tuple[str, ...]:
        """Its name and those of all its bases, nearest first."""
        return (self.name, *(name for base in self.bases for name in base.lineage))

    @property
    def is_array(self) -> bool:
        return self.element is not None and not self.pointer

    @property
    def is_aggregate(self) -> bool:
        return self.fields is not None or self.is_array


OPAQUE = Type()
FLOAT = Type("float", size_bytes=4, align_bytes=4)


def integer_type(integer: IntType) -> Type:
    size = max(integer.bits // 8, 1)
    return Type(integer=integer, size_bytes=size, align_bytes=size)


def pointer_type(target: Type) -> Type:
    return Type(target.name, element=target, pointer=True, size_bytes=8, align_bytes=8)


def array_type(element: Type, length: int | None) -> Type:
    size = None if length is None or element.size_bytes is None else length * element.size_bytes
    return Type(element=element, length=length, size_bytes=size, align_bytes=element.align_bytes)


def field_offsets(fields: dict[str, Type]) -> dict[str, int]:
    """Lay fields out as far as their sizes are known. The key "" is the end, if all are."""
    offsets: dict[str, int] = {}
    end = 0
    for name, kind in fields.items():
        if kind.size_bytes is None:
            return offsets
        offsets[name] = end + -end % kind.align_bytes
        end = offsets[name] + kind.size_bytes
    return offsets | {"": end}


def struct_type(name: str, fields: dict[str, Type], defaults: dict[str, Node] | None = None) -> Type:
    end = field_offsets(fields).get("")
    align = max((kind.align_bytes for kind in fields.values()), default=1)
    size = end + -end % align if end else None
    return Type(name, fields=fields, defaults=defaults or {}, size_bytes=size, align_bytes=align)


Key: TypeAlias = str | int | Unknown


class Cell(Struct, eq=False):
    """A variable, member or element.

    One that was never assigned evaluates to itself. That is how an undeclared `pBuffer` names an object.
    """

    name: str
    type: Type = OPAQUE
    value: "Value | None" = None
    members: "dict[Key, Cell]" = {}
    unplaced: "dict[Key, Cell]" = {}  # elements whose index is unknown
    parent: "Cell | None" = None
    key: Key = ""
    zeroed: bool = False  # members that were not assigned are zero
    copy_of: "Cell | None" = None  # members that were not assigned are this one's
    is_object: bool = False  # used as a pointer, so taken not to be null
    is_addressed: bool = False  # a pointer may change it
    anonymous: bool = False  # a function's result, which takes the name of the first variable to hold it
    serial: int = 0  # see Unknown

    def read(self) -> "Value":
        if self.value is not None:
            return self.value
        if self.zeroed and (self.type.integer or self.type.pointer):
            return Int(0, self.type.integer or INT)
        return self

    def member(self, key: Key) -> "Cell":
        members = self.unplaced if isinstance(key, Unknown) else self.members
        if key not in members:
            if isinstance(key, str):
                name = f"{self.name}.{key}" if self.name else key
                kind = (self.type.fields or {}).get(key, OPAQUE)
            else:
                name = f"{self.name}[{key if isinstance(key, int) else key.text}]"
                kind = self.type.element or OPAQUE
            inside = not isinstance(key, int) or self.type.length is None or 0 <= key < self.type.length
            is_result = isinstance(key, str) and key.endswith(")")  # of a getter
            zeroed = self.zeroed and inside and not is_result and not isinstance(key, Unknown)
            cell = members[key] = Cell(
                name[-200:], kind, parent=self, key=key, zeroed=zeroed, serial=self.serial
            )
            if self.copy_of and not zeroed and key not in self.copy_of.members:
                cell.value = self.copy_of.member(key)
        return members[key]

    def neighbour(self, distance: int) -> "Cell | None":
        """The element so far along in the same array."""
        if distance == 0:
            return self
        return self.parent.member(self.key + distance) if self.parent and isinstance(self.key, int) else None

    def clear(self, *, zeroed: bool) -> None:
        self.value, self.zeroed, self.copy_of = None, zeroed, None
        self.members, self.unplaced = {}, {}

    @property
    def size(self) -> "Int | Unknown":
        """How many elements it has."""
        name = f"{self.name}.size()"
        return Unknown(name, name) if self.type.length is None else UINT64.of(self.type.length)

    @property
    def whole(self) -> "Cell":
        """The array that this is an element of, or else itself."""
        return self.parent if self.parent and isinstance(self.key, int) else self

    def forget_overlaid(self) -> None:
        """Forget the other members of any union that holds this."""
        if parent := self.parent:
            for name in parent.type.overlaid - {self.key} if self.key in parent.type.overlaid else ():
                parent.member(name).forget()
            parent.forget_overlaid()

    def forget(self) -> "Cell":
        """Make it hold a new, unknown thing, and return that."""
        self.clear(zeroed=False)
        self.serial -= 1
        if self.type.is_aggregate:
            return self
        self.value = Cell(self.name, self.type, serial=self.serial)
        return self.value


Value: TypeAlias = Int | float | str | Flags | Unknown | Pointer | Function | Cell


class Scope(Struct, eq=False):
    """The variables of one block."""

    parent: "Scope | None" = None
    cells: dict[str, Cell] = {}
    at_exit: list[Callable[[], object]] = []  # what destructors do

    def find(self, name: str) -> Cell | None:
        scope: Scope | None = self
        while scope is not None:
            if name in scope.cells:
                return scope.cells[name]
            scope = scope.parent
        return None


def as_int(value: Value) -> Int | None:
    if isinstance(value, Int):
        return value
    if isinstance(value, Cell) and value.zeroed and not value.members and not value.type.is_aggregate:
        return ZERO
    return None


def as_unknown(value: Value) -> Unknown:
    if isinstance(value, Unknown):
        return value
    if isinstance(value, Cell):
        return Unknown(value.name, value.name, value.serial)
    if isinstance(value, Int):
        return Unknown(str(value.value), "")
    return Unknown(f'"{value}"' if isinstance(value, str) else f"#{id(value)}", "")


def formula(symbol: str, operands: tuple[Value, ...], node: Node, name: str = "") -> Unknown:
    """Apply an operator to unknown operands. Too long a formula becomes a plain unknown, called `name`."""
    parts = [as_unknown(each) for each in operands]
    text = f"{symbol}({','.join([each.text for each in parts])})"
    text = text if len(text) < 60 else f"#{hash(text) & 0xFFFFFFFFFFFF:x}"
    serial = hash(tuple([each.serial for each in parts]))
    size = 1 + sum([each.size for each in parts])
    if size > _MAX_FORMULA_SIZE:
        return Unknown(text, name or node.written, serial)
    culprit = next((each.culprit for each in parts if each.culprit), "")
    return Unknown(text, culprit, serial, symbol=symbol, operands=operands, node=node, size=size)


def possible_values(value: Value) -> list[Value]:
    """A value itself, or each one that unknown conditions choose between."""
    if isinstance(value, Unknown) and value.symbol == "?":
        return [each for arm in value.operands[1:] for each in possible_values(arm)]
    return [value]


def pointee(value: Value) -> Cell | None:
    """The struct or object that a value is, or points at."""
    if isinstance(value, Pointer):
        held = value.cell.read()
        return held if isinstance(held, Cell) else value.cell
    return value if isinstance(value, Cell) else None


def is_copied(source: Cell, target: Cell) -> bool:
    """Whether assignment copies a struct. Otherwise it copies a pointer, and both name one object."""
    if target.type.is_aggregate or source.type.fields is not None:
        return not source.is_object
    assigned = source.zeroed or any(member.value is not None for member in source.members.values())
    return assigned and not source.is_object and not source.type.is_array


def reinterpret(value: Value, element: Type) -> Value:
    """Cast a pointer. Data that is then seen through a type of another size is no longer followed."""
    cell = value.cell if isinstance(value, Pointer) else value
    if not isinstance(cell, Cell) or element.size_bytes is None or element.pointer:
        return value
    held = cell.type.element if cell.type.is_array else cell.type if isinstance(value, Pointer) else None
    if held is OPAQUE and cell.type.is_array and not cell.members:
        cell.type = array_type(element, None)  # mapped memory takes the type that it is first given
    elif held and (held.size_bytes, held.name) != (element.size_bytes, element.name):
        whole = cell.whole
        whole.forget()
        whole.type = array_type(Type("mixed"), None) if whole.type.is_array else whole.type
        return Unknown(cell.name, cell.name)
    return value


def words_at(value: Value, size_bytes: int | None) -> list[int | None]:
    """Read as many 32-bit words as follow from the data that a pointer points at. None is an unknown word."""
    limit = MAX_FOLLOWED_WORDS if size_bytes is None else min(size_bytes // 4, MAX_FOLLOWED_WORDS)
    cell = value.cell if isinstance(value, Pointer) else value
    words: list[int | None] = []
    if not isinstance(cell, Cell):
        return words
    if isinstance(value, Pointer) and cell.parent and isinstance(cell.key, int):
        _flatten_elements(cell.parent, cell.key, words, limit)
    else:
        _flatten(cell, words, limit)
    return words[:limit]


def _flatten(cell: Cell, words: list[int | None], limit: int) -> bool:
    """Append a cell's words. Return whether the place of whatever follows it is still known."""
    kind = cell.type
    if kind.is_array:
        return _flatten_elements(cell, 0, words, limit)
    if kind.fields is not None:
        return kind.align_bytes == 4 and all(_flatten(cell.member(f), words, limit) for f in kind.fields)
    if kind.size_bytes not in (4, 8) or len(words) >= limit:
        return False
    number = as_int(cell.read()) if kind.integer else None
    shifts = range(0, kind.size_bytes * 8, 32)
    words += [None if number is None else number.value >> shift & 0xFFFFFFFF for shift in shifts]
    return True


def _flatten_elements(array: Cell, first: int, words: list[int | None], limit: int) -> bool:
    length = array.type.length
    if length is None:
        length = max((key + 1 for key in array.members if isinstance(key, int)), default=0)
    whole = all(_flatten(array.member(index), words, limit) for index in range(first, length))
    return whole and array.type.length is not None
