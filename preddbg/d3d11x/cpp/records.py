"""Define the structs, classes, enums and aliases that a script declares."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from preddbg.d3d11x.cpp import arithmetic
from preddbg.d3d11x.cpp.evaluator import Evaluator
from preddbg.d3d11x.cpp.functions import RECORDS
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.typenames import Declared
from preddbg.d3d11x.cpp.values import INT, OPAQUE, Cell, Int, Type, Value, as_int, integer_type, struct_type

_OWN_LAYOUT = re.compile(r"\b(?:union|alignas|virtual)\b")


class Records:
    """`declare_static` runs the declaration of a static member."""

    def __init__(
        self, evaluator: Evaluator, declare_static: Callable[[Node], object], *, are_packed: bool
    ) -> None:
        self._evaluator = evaluator
        self._names = evaluator.names
        self._types = evaluator.types
        self._declare_static = declare_static
        self._are_packed = are_packed  # so padding does not follow

    def define_type(self, node: Node) -> Type:
        """Read a type specifier, and remember the struct or enum that it defines."""
        if "body" not in node.fields or node.type not in (*RECORDS, "enum_specifier"):
            return self._types.specified(node)
        with self._names.qualified_by(node):
            kind = self._enum(node) if node.type == "enum_specifier" else self._struct(node)
        if "name" in node.fields:
            self._types.named[node.last_name] = kind
        return kind

    def define_alias(self, node: Node) -> None:
        if node.type == "alias_declaration":
            self._types.named[node["name"].text] = self._types.described(node["type"])
            return
        for _, declared in self.declarators(node):
            self._types.named[declared.name] = declared.type

    def declarators(self, node: Node) -> Iterator[tuple[Node, Declared]]:
        base = self.define_type(node["type"]) if "type" in node.fields else OPAQUE
        for child in node.children:
            if child.field == "declarator":
                yield child, self._types.declared(base, child)

    def _enum(self, node: Node) -> Type:
        value: Value = Int(-1)
        for entry in node["body"].children:
            given = entry.fields.get("value")
            value = self._evaluator.evaluate(given) if given else arithmetic.binary("+", value, Int(1), entry)
            cell = Cell(entry["name"].text, value=as_int(value) or value)
            self._names.bind(cell.name, cell, self._names.running.qualifiers)
            if "name" in node.fields and node.text.split()[1] not in ("class", "struct"):
                self._names.bind(
                    cell.name,
                    cell,
                    self._names.running.qualifiers[:-1] if self._names.scope is self._names.globals else (),
                )
        return self._types.specified(node["base"]) if "base" in node.fields else integer_type(INT)

    def _struct(self, node: Node) -> Type:
        name = node.last_name if "name" in node.fields else ""
        inherited = [
            part for child in node.children if child.type == "base_class_clause" for part in child.children
        ]
        bases = tuple(self._types.specified(part) for part in inherited if part.type != "access_specifier")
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
                self._declare_static(member)
            else:
                field = ""
                declarators = dict(self.declarators(member))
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
        if not plain or (self._are_packed and is_padded):
            kind = Type(name, fields=fields, defaults=defaults)
        overlaid.update(fields if node.type == "union_specifier" else ())
        return replace(
            kind, bases=bases, constructor_arities=frozenset(arities), overlaid=frozenset(overlaid)
        )


def _constructor_arities(member: Node, class_name: str) -> range:
    declarator = member.fields.get("declarator")
    if declarator is None or declarator.type != "function_declarator" or declarator.first.text != class_name:
        return range(0)
    if member.children[-1].type in ("default_method_clause", "delete_method_clause"):
        return range(0)
    parameters = declarator["parameters"].children
    return range(sum("default_value" not in each.fields for each in parameters), len(parameters) + 1)
