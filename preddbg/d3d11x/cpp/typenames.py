"""Read C++ types and declarators."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from preddbg.d3d11x.cpp.headers import STRUCTS
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import (
    BOOL,
    FLOAT,
    INT,
    OPAQUE,
    UINT64,
    Int,
    IntType,
    Type,
    array_type,
    integer_type,
    pointer_type,
)

_SIZED = re.compile(r"(u?)(?:int)(8|16|32|64)(?:_t)?|([usi])(8|16|32|64)")
_ENUM = re.compile(r"D3D11_QUERY|D3D11_MAP|D3D11X?_\w+_FLAGS?|D3D11X_GPU_PIPELINED_EVENT")
_SMART_POINTER = re.compile(r"(?i).*(?:ptr|ref)")
_BUILT_IN = {
    "bool": integer_type(BOOL),
    "size_t": integer_type(UINT64),
    "uintptr_t": integer_type(UINT64),
    "uint": integer_type(IntType(32, False)),
    "float": FLOAT,
    "double": Type("double", size_bytes=8, align_bytes=8),
    "auto": OPAQUE,
}
_WORD_BITS = {"char": 8, "short": 16, "int": 32, "long": 32, "unsigned": 32, "signed": 32}


class Declared(NamedTuple):
    name: str  # empty if the declarator is abstract
    type: Type
    reference: bool = False
    parameters: Node | None = None  # set for a function, or for `Thing thing(a, b)`
    bindings: tuple[str, ...] = ()  # the names in `auto [a, b]`


class Types:
    """The types that a script has named so far."""

    def __init__(self, constant: Callable[[Node], Int | None]) -> None:
        self.named: dict[str, Type] = {**_BUILT_IN, **STRUCTS}
        self._constant = constant
        self._spelled: dict[str, Type | None] = {}

    def known(self, name: str) -> Type | None:
        if name not in self._spelled:
            self._spelled[name] = self._by_spelling(name)
        return self.named.get(name) or self._spelled[name]

    @staticmethod
    def _by_spelling(name: str) -> Type | None:
        if _ENUM.fullmatch(name):
            return integer_type(INT)
        if match := _SIZED.fullmatch(name):
            return integer_type(IntType(int(match[2] or match[4]), "u" not in (match[1], match[3])))
        words = name.split()
        if not words or not all(word in _WORD_BITS for word in words):
            return None
        bits = 64 if words.count("long") == 2 else min(_WORD_BITS[word] for word in words)
        return integer_type(IntType(bits, "unsigned" not in words))

    def specified(self, node: Node) -> Type:
        while node.type == "qualified_identifier":
            node = node["name"]
        name = node.last_name
        if node.type in ("template_type", "template_function") and (arguments := node["arguments"].children):
            inner = self.described(arguments[0])
            if _SMART_POINTER.fullmatch(name) or (
                inner.name.startswith(("ID3D", "IDXGI")) and not inner.pointer
            ):
                return replace(pointer_type(inner), counted=True)
            if name in ("array", "vector", "deque", "list"):
                return array_type(inner, self._length(arguments[1]) if arguments[1:] else None)
        return self.known(name) or Type(name)

    def described(self, node: Node) -> Type:
        """Read the type in a cast, a `sizeof` or a template argument."""
        if "type" not in node.fields:
            return self.specified(node)
        return self.declared(self.specified(node["type"]), node.fields.get("declarator")).type

    def declared(self, kind: Type, node: Node | None) -> Declared:
        reference, parameters = False, None
        while node is not None and node.type.endswith("declarator"):
            if "pointer" in node.type:
                kind, parameters = pointer_type(kind), None  # `void (*f)()` declares a variable
            elif "array" in node.type:
                kind = array_type(kind, self._length(node["size"]) if "size" in node.fields else None)
            elif "structured" in node.type:
                return Declared("", kind, bindings=tuple(each.text for each in node.children))
            reference |= "reference" in node.type
            parameters = node.fields.get("parameters") or parameters
            unnamed = (
                c for c in node.children if c.field is None and c.type.endswith(("declarator", "identifier"))
            )
            node = node.fields.get("declarator") or next(unnamed, None)
        return Declared("".join(node.text.split()) if node else "", kind, reference, parameters)

    def _length(self, node: Node) -> int | None:
        length = self._constant(node["type"] if node.type == "type_descriptor" else node)
        return length.value if length and length.value >= 0 else None
