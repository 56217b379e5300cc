"""Declare variables, constants, enums and structs, and build values from initialisers."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from preddbg.d3d11x.cpp import arithmetic
from preddbg.d3d11x.cpp.containers import resize
from preddbg.d3d11x.cpp.expressions import Expressions
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.typenames import Declared
from preddbg.d3d11x.cpp.values import (
    INT,
    OPAQUE,
    ZERO,
    Cell,
    Int,
    Key,
    Type,
    Value,
    array_type,
    as_int,
    integer_type,
    pointee,
    struct_type,
)
from preddbg.d3d11x.places import suggestion

RECORDS = ("struct_specifier", "class_specifier", "union_specifier")
_CONSTANT = re.compile(r"\bconstexpr\b|\*\s*const\b")
_OWN_LAYOUT = re.compile(r"\b(?:union|alignas|virtual)\b")
_LISTS = ("initializer_list", "argument_list", "parameter_list")
_DECLARATION_STEPS = 4
_MAX_DEFAULTED_ELEMENTS = 4096  # elements past these are unknown


class Declarations(Expressions):
    def __init__(self) -> None:
        super().__init__()
        self.packs_structs = False  # so padding does not follow
        self.has_functions = False  # so the pointers at file scope are the program's state
        self._statics: dict[Node, Cell] = {}
        self._borrowed: set[str] = set()  # plain names that stand for a qualified one
        self._rules["initializer_list"] = lambda node: self.construct(OPAQUE, node, node.written)
        self._rules["compound_literal_expression"] = lambda node: self.construct(
            self.types.described(node["type"]), node["value"], node.written
        )
        self._rules["new_expression"] = self._new

    @contextmanager
    def qualified_by(self, node: Node) -> Iterator[None]:
        """Inside a namespace, class or enum, also give each name its qualified form."""
        outer = self.qualifiers
        self.qualifiers += tuple(re.findall(r"\w+", node["name"].text)) if "name" in node.fields else ()
        yield
        self.qualifiers = outer

    def bind(self, name: str, cell: Cell, qualifiers: tuple[str, ...] = ()) -> None:
        """Name a variable. Pastes often lack their `using`, so it takes any shorter name that is free too."""
        parts = (*qualifiers, *name.split("::"))
        for start in range(len(parts)):
            each = "::".join(parts[start:])
            if start == 0:
                self._borrowed.discard(each)
            elif each in self._borrowed or not self.scope.find(each):
                self._borrowed.add(each)
            else:
                continue
            self.scope.cells[each] = self.latest[each] = cell

    def use(self, node: Node) -> None:
        """Run `using namespace a;` or `using a::b;`."""
        name = "".join(node.children[-1].text.split())
        prefix = f"{name}::" if "namespace" in node.text.split() else f"{name.rpartition('::')[0]}::"
        self.spend(len(self.globals.cells))
        for full, cell in list(self.globals.cells.items()):
            short = full.removeprefix(prefix)
            if (full == name or full.startswith(f"{name}::")) and short in self._borrowed:
                self.scope.cells[short] = cell

    def define_type(self, node: Node) -> Type:
        """Read a type specifier, and remember the struct or enum that it defines."""
        if "body" not in node.fields or node.type not in (*RECORDS, "enum_specifier"):
            return self.types.specified(node)
        with self.qualified_by(node):
            kind = self._enum(node) if node.type == "enum_specifier" else self._struct(node)
        if "name" in node.fields:
            self.types.named[node.last_name] = kind
        return kind

    def define_alias(self, node: Node) -> None:
        if node.type == "alias_declaration":
            self.types.named[node["name"].text] = self.types.described(node["type"])
            return
        for _, declared in self._declarators(node):
            self.types.named[declared.name] = declared.type

    def declare(self, node: Node) -> Cell | None:
        """Run a declaration, and return its last variable."""
        cell = None
        static = any(child.text == "static" for child in node.children if child.field is None)
        for declarator, declared in self._declarators(node):
            self.spend(_DECLARATION_STEPS)
            initializer = declarator.fields.get("value") or node.fields.get("value")
            initializer = initializer or node.fields.get("default_value")
            if declared.parameters:
                if not self._constructs(declared.parameters):
                    continue
                initializer = declared.parameters
            cell = self._statics.get(declarator) or self._create(declared, initializer, node)
            if static:
                self._statics[declarator] = cell
            is_local = self.scope is not self.globals and node.type != "field_declaration"
            self.bind(declared.name, cell, () if is_local else self.qualifiers)
        return cell

    def constructed_object(self, cell: Cell, initializer: Node | None, node: Node) -> bool:
        """Let a subclass handle a variable whose constructor may make calls."""
        return False

    def construct(self, kind: Type, initializer: Node, name: str) -> Value:
        items = initial_values(initializer)
        if initializer.type != "initializer_list" and kind.is_array:
            return self._vector(Cell(name, kind), [self.evaluate(item) for item in items])
        of_scalars = kind.is_array and kind.element and (kind.element.integer or kind.element.pointer)
        if of_scalars and [item.type for item in items] == ["initializer_list"]:
            items = items[0].children  # the double braces of std::array
        is_struct = kind.is_aggregate or kind.name.endswith("_DESC")
        if len(items) == 1 and items[0].type not in ("initializer_list", "initializer_pair"):
            value = self.evaluate(items[0])
            if not is_struct or (isinstance(value, Cell) and value.type is kind):
                return self.convert(value, kind)
            queue: deque[Node | Value] = deque([value])
        else:
            queue = deque(items)
        if not queue and (kind.integer or kind.pointer):
            return self.convert(ZERO, kind)
        cell = Cell(name, kind, zeroed=is_struct and (bool(kind.fields) or not queue or kind.is_array))
        if not (kind.is_array and queue and kind.element and kind.element.has_constructor):
            self.apply_defaults(cell)
        self._fill(cell, queue, braced=True)
        if kind.is_array and kind.length is None:
            cell.type = array_type(kind.element or OPAQUE, len(cell.members))
        return cell

    def _vector(self, cell: Cell, arguments: list[Value]) -> Value:
        match arguments:
            case [Int() as count, *fill] if cell.type.length is None:
                resize(self, cell, count.value, *fill[:1])
            case [Cell() as other] if other.type.is_array:
                return other
        return cell

    def _new(self, node: Node) -> Value:
        kind = self.types.specified(node["type"])
        cell = Cell(node.written)
        if kind.has_constructor and "declarator" not in node.fields:
            cell.type = kind
            if "arguments" in node.fields:
                cell = pointee(self.construct(kind, node["arguments"], node.written)) or cell
            else:
                self.default_construct(cell)
        cell.is_object = cell.anonymous = True
        return cell

    def _declarators(self, node: Node) -> Iterator[tuple[Node, Declared]]:
        base = self.define_type(node["type"]) if "type" in node.fields else OPAQUE
        for child in node.children:
            if child.field == "declarator":
                yield child, self.types.declared(base, child)

    def _constructs(self, parameters: Node) -> bool:
        """Tell `Thing thing(a, b);` from a function's prototype."""
        names = parameters.children
        if not names or any("declarator" in name.fields or self.types.known(name.text) for name in names):
            return False
        return self.scope is not self.globals or any(
            self.scope.find(name.text) or name.text[0].islower() for name in names
        )

    def _create(self, declared: Declared, initializer: Node | None, node: Node) -> Cell:
        cell = Cell(declared.name, declared.type)
        if not declared.reference and self.constructed_object(cell, initializer, node):
            return cell
        if initializer is None:
            outer = self.globals.cells.get(declared.name)
            if outer and self.scope is self.globals and declared.name not in self._borrowed:
                return outer
            self.apply_defaults(cell)
        elif initializer.type in _LISTS:
            self.initialize(cell, self.construct(cell.type, initializer, cell.name), self._is_state(node))
        elif declared.reference:
            return self.locate(initializer)
        else:
            self.initialize(cell, self.evaluate(initializer), self._is_state(node))
        return cell

    def _is_state(self, node: Node) -> bool:
        return self.has_functions and self.scope is self.globals and not _CONSTANT.search(node.text)

    def initialize(self, cell: Cell, value: Value, is_state: bool) -> None:
        """Store a first value. A pointer that starts null may be filled in by code outside the script."""
        is_object = is_state or cell.name in self.described_names or cell.type.name.startswith("ID3D11Device")
        if cell.type.pointer and value == ZERO and is_object:
            return
        if cell.type is OPAQUE and isinstance(value, Int):
            cell.type = integer_type(value.type)
        self.store(cell, value)

    def apply_defaults(self, cell: Cell) -> None:
        kind = cell.type
        self.spend(1 + len(kind.fields or ()))
        for name, member in (kind.fields or {}).items():
            if default := kind.defaults.get(name):
                listed = default.type == "initializer_list"
                value = self.construct(member, default, name) if listed else self.evaluate(default)
                if not (member.pointer and value == ZERO):
                    self.store(cell.member(name), value)
            elif member.has_defaults:
                self.default_construct(cell.member(name))
        if kind.is_array and kind.has_defaults:
            for index in range(min(kind.length or 0, _MAX_DEFAULTED_ELEMENTS)):
                self.default_construct(cell.member(index))
            cell.zeroed = False

    def _fill(self, cell: Cell, items: "deque[Node | Value]", braced: bool) -> None:
        """Initialise members in order. Without braces of its own, an aggregate takes only what it needs."""
        kind = cell.type
        names = list(kind.fields or ())
        count = len(names) if kind.fields is not None else kind.length
        position = 0
        while items and (braced or position < (count or 0)):
            item = items[0]
            if isinstance(item, Node) and item.type == "initializer_pair":
                if not braced:
                    return
                member = self._designated(cell, item)
                position = names.index(str(member.key)) if member.key in names else position
                items[0] = item["value"]
            else:
                key: Key = names[position] if position < len(names) else position
                member = cell.member(key)
            self._fill_member(member, items)
            position += 1

    def _fill_member(self, member: Cell, items: "deque[Node | Value]") -> None:
        item = items.popleft()
        if isinstance(item, Node) and item.type == "initializer_list":
            self.store(member, self.construct(member.type, item, member.name))
            return
        value = self.evaluate(item) if isinstance(item, Node) else item
        whole = isinstance(value, Cell) and value.type.is_aggregate
        if (member.type.fields or member.type.length) and not whole:
            items.appendleft(value)
            self._fill(member, items, braced=False)
        else:
            self.store(member, value)

    def _designated(self, cell: Cell, pair: Node) -> Cell:
        for designator in pair.children[:-1]:
            if designator.type == "subscript_designator":
                cell = cell.member(self.integer(designator.first, "this index"))
                continue
            name = designator.text.strip(". ")
            if cell.type.fields is not None and name not in cell.type.fields:
                hint = suggestion(name, cell.type.fields, f"It has {', '.join(cell.type.fields)}.")
                raise designator.error(f"This struct has no field {name}. {hint}")
            cell = cell.member(name)
        return cell

    def _enum(self, node: Node) -> Type:
        value: Value = Int(-1)
        for entry in node["body"].children:
            given = entry.fields.get("value")
            value = self.evaluate(given) if given else arithmetic.binary("+", value, Int(1), entry)
            cell = Cell(entry["name"].text, value=as_int(value) or value)
            self.bind(cell.name, cell, self.qualifiers)
            if "name" in node.fields and node.text.split()[1] not in ("class", "struct"):
                self.bind(cell.name, cell, self.qualifiers[:-1] if self.scope is self.globals else ())
        return self.types.specified(node["base"]) if "base" in node.fields else integer_type(INT)

    def _struct(self, node: Node) -> Type:
        name = node.last_name if "name" in node.fields else ""
        inherited = [
            part for child in node.children if child.type == "base_class_clause" for part in child.children
        ]
        bases = tuple(self.types.specified(part) for part in inherited if part.type != "access_specifier")
        fields = {field: kind for base in bases for field, kind in (base.fields or {}).items()}
        defaults = {field: value for base in bases for field, value in base.defaults.items()}
        overlaid = {field for base in bases for field in base.overlaid}
        arities: set[int] = set()
        plain = not bases and not _OWN_LAYOUT.search(node.text)
        for member in node["body"].children:
            arities.update(_constructor_arities(member, name))
            if member.type in ("type_definition", "alias_declaration"):
                self.define_alias(member)
            elif member.type != "field_declaration":
                continue
            elif any(child.text == "static" for child in member.children):
                self.declare(member)
            else:
                field = ""
                declarators = dict(self._declarators(member))
                if not declarators and member["type"].type in RECORDS and "name" not in member["type"].fields:
                    inner = self.define_type(member["type"])  # its members are this struct's
                    fields |= inner.fields or {}
                    overlaid |= inner.overlaid
                for child in member.children:
                    plain &= child.type != "bitfield_clause"
                    if child in declarators and not declarators[child].parameters:
                        field = declarators[child].name
                        fields[field] = declarators[child].type
                    elif child.field == "default_value" and field:
                        defaults[field] = child
        kind = struct_type(name, fields, defaults)
        is_padded = kind.size_bytes != sum(each.size_bytes or 0 for each in fields.values())
        if not plain or (self.packs_structs and is_padded):
            kind = Type(name, fields=fields, defaults=defaults)
        overlaid.update(fields if node.type == "union_specifier" else ())
        return replace(
            kind, bases=bases, constructor_arities=frozenset(arities), overlaid=frozenset(overlaid)
        )


def initial_values(listed: Node) -> list[Node]:
    """The items of an initialiser. In `Thing thing(a, b)` the grammar takes them for parameters."""
    return [item.fields.get("type", item) if "parameter" in item.type else item for item in listed.children]


def _constructor_arities(member: Node, class_name: str) -> range:
    declarator = member.fields.get("declarator")
    if declarator is None or declarator.type != "function_declarator" or declarator.first.text != class_name:
        return range(0)
    if member.children[-1].type in ("default_method_clause", "delete_method_clause"):
        return range(0)
    parameters = declarator["parameters"].children
    return range(sum("default_value" not in each.fields for each in parameters), len(parameters) + 1)
