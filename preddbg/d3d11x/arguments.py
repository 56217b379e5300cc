"""A call's arguments, read as the kinds of thing that the API takes."""

from dataclasses import dataclass

from preddbg.d3d11x.api import FLAG_FAMILIES, QUERY_TYPES
from preddbg.d3d11x.cpp.expressions import Expressions
from preddbg.d3d11x.cpp.preprocess import ELLIPSIS
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import (
    UINT,
    ZERO,
    Cell,
    Flags,
    Pointer,
    Unknown,
    Value,
    as_int,
    as_unknown,
    pointee,
    words_at,
)
from preddbg.d3d11x.objects import Objects
from preddbg.d3d11x.operations import QueryType, Resource, Words
from preddbg.d3d11x.places import suggestion


@dataclass(frozen=True, slots=True)
class Argument:
    name: str  # the parameter's
    value: Value
    node: Node
    evaluator: Expressions
    objects: Objects

    @property
    def is_null(self) -> bool:
        known = as_int(self.value)
        return known is not None and known.value == 0

    def word(self) -> int | None:
        """Read a UINT that no verdict depends on."""
        known = as_int(self.value)
        return UINT.of(known.value).value if known else None

    def number(self) -> int:
        word = self.word()
        if word is None:
            raise self.evaluator.no_value(self.value, self.node, self.name)
        return word

    def words(self, size_bytes: int | None = None) -> Words:
        """Read the data that this points at."""
        words = tuple(words_at(self.value, size_bytes))
        self.evaluator.spend(len(words))
        return words

    def boolean(self) -> bool:
        truth = self.evaluator.truth(self.value)
        if truth is None:
            raise self.evaluator.no_value(self.value, self.node, self.name)
        return truth

    def field(self, *path: str | int) -> "Argument":
        """Read a member of the struct that this points at."""
        value = self.value
        for key in path:
            value = (pointee(value) or Cell(self.node.written)).member(key).read()
        return Argument(str(path[-1]), value, self.node, self.evaluator, self.objects)

    def object(self) -> Cell:
        cell = pointee(self.value)
        if self.is_null:
            raise self.node.error(
                f"{self.name} cannot be null here. Pass an object, or create this one first."
            )
        if isinstance(self.value, Unknown):
            raise self.evaluator.no_value(self.value, self.node, self.name)
        if cell is None or cell.name == ELLIPSIS:
            raise self.node.error(f"{self.name} must name an object. Check the order of the arguments.")
        return cell

    def resource(self) -> Resource:
        return self.objects.resource(self.object())

    def optional_resource(self) -> Resource | None:
        return None if self.is_null else self.resource()

    def output(self) -> Cell:
        """Put a new object where this points, and return it."""
        if isinstance(self.value, Pointer):
            place = self.value.cell
        elif isinstance(self.value, Cell):
            place = self.value.member(0) if self.value.type.is_array else self.value
        else:
            raise self.node.error(f"{self.name} receives the result. Pass an address, as in `&pResult`.")
        made = Cell(place.name, parent=place.parent, key=place.key, is_object=True)
        self.evaluator.assign(place, ZERO)
        place.value = made
        self.evaluator.created.add(made)
        return made

    def query_type(self) -> QueryType:
        number = self.word()
        if number is None or number >= len(QUERY_TYPES):
            name = as_unknown(self.value).culprit
            if not name.startswith("D3D") and number is None:
                raise self.evaluator.no_value(self.value, self.node, self.name)
            hint = suggestion(name, QUERY_TYPES, "Use one such as D3D11_QUERY_OCCLUSION.")
            raise self.node.error(f"`{name or self.node.written}` is not a D3D11_QUERY. {hint}")
        return QueryType.numbered(number)

    def flags(self, prefix: str) -> tuple[str, ...]:
        """Read flags of one family, and return their short names."""
        known = {prefix + name: name for name in FLAG_FAMILIES[prefix]}
        choices = f"Use 0 or {', '.join(known)}."
        if self.is_null:
            return ()
        if as_int(self.value):
            raise self.node.error(f"The flags' numbers are not published, so name them. {choices}")
        if isinstance(self.value, Flags):
            if stray := sorted(self.value.names - known.keys()):
                raise self.node.error(f"{stray[0]} is a flag of another call. {choices}")
            return tuple(name for full, name in known.items() if full in self.value.names)
        name = as_unknown(self.value).culprit
        if not name:
            raise self.node.error(f"{self.name} must be flags by name, joined with |. {choices}")
        if not name.isupper():
            raise self.evaluator.no_value(self.value, self.node, self.name)
        place = next((part for part in self.node.walk() if part.text == name), self.node)
        full = name if name.startswith("D3D") else prefix + name
        hint = f"Did you mean {full}?" if full in known else suggestion(full, known, choices)
        raise place.error(f"{name} is not a flag that preddbg knows here. {hint}")
