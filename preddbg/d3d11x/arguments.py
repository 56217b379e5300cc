"""A call's arguments, read as the kinds of thing that the API takes."""

from msgspec import Struct
from msgspec.structs import replace

from preddbg.capture.script import UNSET
from preddbg.d3d11x.cpp.evaluator import Evaluator
from preddbg.d3d11x.cpp.headers import FLAG_FAMILIES, FROM_QUERY, QUERY_TYPES
from preddbg.d3d11x.cpp.preprocess import ELLIPSIS
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import (
    ZERO,
    Cell,
    Flags,
    Int,
    Pointer,
    Unknown,
    Value,
    as_int,
    as_unknown,
    pointee,
    words_at,
)
from preddbg.d3d11x.objects import Objects
from preddbg.d3d11x.operations import QueryType, Resource, Words, numbered_query
from preddbg.d3d11x.places import ScriptError, closest, suggestion

_WORD_MASK = 0xFFFFFFFF
_FULL_NAMES = {prefix: {prefix + name: name for name in names} for prefix, names in FLAG_FAMILIES.items()}
_SLOT_BYTES = 128  # the largest slot of a query


class UnsettledError(ScriptError):
    """A predicate depends on a switch that has no value. Its cause is a clause that says so."""


class Argument(Struct, gc=False):
    """One argument of a call, and the ways to read it."""

    name: str  # the parameter's
    value: Value
    node: Node
    evaluator: Evaluator
    objects: Objects

    @property
    def is_null(self) -> bool:
        known = as_int(self.value)
        return known is not None and known.value == 0

    def word(self) -> int | None:
        """Read a UINT that no verdict depends on."""
        known = as_int(self.value)
        return known.value & _WORD_MASK if known else None

    def number(self) -> int:
        """Read a UINT that a verdict depends on. What the script leaves open becomes a switch."""
        known = as_int(self.value)
        if known is None:
            apart_bytes = _SLOT_BYTES if self.name == "OffsetInBytes" else 0
            known = as_int(self.evaluator.switches.offset(self.value, self.node, apart_bytes))
        if known is None:
            raise self.node.error(f"{self.name} must be a whole number. Check the order of the arguments.")
        return known.value & _WORD_MASK

    def words(self, size_bytes: int | None = None) -> Words:
        """Read the data that this points at."""
        words = tuple(words_at(self.value, size_bytes))
        self.evaluator.budget.spend(len(words))
        return words

    def boolean(self, *, default: bool) -> bool:
        return bool(self.evaluator.switches.decide(self.value, default, self.node))

    def polarity(self) -> bool:
        """Read a value that turns a verdict round, and so gets no default."""
        truth = self.evaluator.switches.decide(self.value, None, self.node)
        if truth is None:
            raise self._unsettled()
        return truth

    def _unsettled(self) -> UnsettledError:
        culprit = as_unknown(self.value).culprit or self.node.written
        return UnsettledError(
            f"its {self.name} depends on {culprit}, a switch that is not set", self.node.offset
        )

    def field(self, *path: str | int) -> "Argument":
        """Read a member of the struct that this points at."""
        value = self.value
        for key in path:
            value = (pointee(value) or Cell(self.node.written)).member(key).read()
        return Argument(str(path[-1]), value, self.node, self.evaluator, self.objects)

    def object(self) -> Cell:
        value = self.evaluator.switches.chosen(self.value, self.node)
        if isinstance(value, Unknown):  # a handle, or a pointer that is worked out
            return self.evaluator.names.global_variable(self.node.written).member(value)
        cell = pointee(value)
        if self.is_null:
            raise self.node.error(
                f"{self.name} cannot be null here. Pass an object, or create this one first."
            )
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
        self.evaluator.storage.assign(place, ZERO)
        place.value = made
        self.evaluator.switches.created.add(made)
        return made

    def query_type(self) -> QueryType:
        value = self.evaluator.switches.chosen(self.value, self.node)
        known = as_int(value)
        number = known.value if known else None
        name = "" if known else as_unknown(value).culprit
        if number is None and not name.startswith("D3D"):
            known = as_int(self.evaluator.switches.number(value, self.node, "D3D11_QUERY_OCCLUSION"))
            number = known.value if known else None
        if number is None or not 0 <= number < len(QUERY_TYPES):
            hint = suggestion(name, QUERY_TYPES, "Use one such as D3D11_QUERY_OCCLUSION.")
            raise self.node.error(f"`{name or self.node.written}` is not a D3D11_QUERY. {hint}")
        return numbered_query(number)

    def flags(self, prefix: str) -> tuple[str, ...]:
        """Read flags of one family, and return their short names."""
        if (value := self.evaluator.switches.chosen(self.value, self.node)) is not self.value:
            return replace(self, value=value).flags(prefix)
        if self.is_null:
            return ()
        known = _FULL_NAMES[prefix]
        if isinstance(self.value, Flags) and self.value.names <= known.keys():
            return tuple([name for full, name in known.items() if full in self.value.names])
        choices = f"Use 0 or {', '.join(known)}."
        if as_int(self.value):
            raise self.node.error(f"The flags' numbers are not published, so name them. {choices}")
        if isinstance(self.value, Flags):
            stray = min(self.value.names - known.keys())
            raise self.node.error(f"{stray} is a flag of another call. {choices}")
        name = as_unknown(self.value).culprit
        if not name:
            raise self.node.error(f"{self.name} must be flags by name, joined with |. {choices}")
        if (
            not name.startswith("D3D")
            and not closest(prefix + name, known, cutoff=0.95)
            and prefix + name not in known
        ):
            # With no flag that says when to skip, any default would be a guess at the verdict.
            value = self.evaluator.switches.number(
                self.value, self.node, UNSET if prefix == FROM_QUERY else "0"
            )
            if not isinstance(value, Int | Flags):
                raise self._unsettled()
            return replace(self, value=value).flags(prefix)
        place = next((part for part in self.node.walk() if part.text == name), self.node)
        full = name if name.startswith("D3D") else prefix + name
        hint = f"Did you mean {full}?" if full in known else suggestion(full, known, choices)
        raise place.error(f"{name} is not a flag that preddbg knows here. {hint}")
