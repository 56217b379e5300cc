"""The functions that a script defines, and which of them a call may mean, going by the text alone."""

import re
from collections import defaultdict
from collections.abc import Iterable

from preddbg.d3d11x.cpp.preprocess import ELLIPSIS
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import Function

RECORDS = ("struct_specifier", "class_specifier", "union_specifier")
_DECLARATIONS = ("declaration", "field_declaration", "parameter_declaration", "for_range_loop")
_CLASS_PREFIX = re.compile(r"^[CIFST](?=[A-Z][a-z])")
_NAME = re.compile(r"[^\W\d]\w*")


class Functions:
    """An index of one script."""

    def __init__(self, root: Node, nodes: Iterable[Node]) -> None:
        """`nodes` are all those of the script, in order."""
        self.all: list[Function] = []
        self.ran: set[Node] = set()  # the definitions that have run
        self.variable_types: dict[str, set[str]] = defaultdict(set)  # the words of each declaration's type
        self.returned_types: dict[str, set[str]] = defaultdict(set)  # likewise, of each prototype
        self.auto_variables: set[str] = set()
        self._by_name: dict[str, list[Function]] = {}
        self._bases: dict[str, set[str]] = defaultdict(set)
        self._collect(root, "", ())
        self.mentioned: set[str] = set()  # the functions that are named as values, such as callbacks
        for node in nodes:
            if node.type in ("argument_list", "init_declarator", "assignment_expression", "initializer_list"):
                values = (each.first if each.type == "pointer_expression" else each for each in node.children)
                self.mentioned.update(
                    each.last_name
                    for each in values
                    if "identifier" in each.type and each.last_name in self._by_name
                )
            elif node.type in _DECLARATIONS and "type" in node.fields:
                self._note_variables(node)
            elif node.type in ("alias_declaration", "type_definition") and "body" not in node["type"].fields:
                alias = node.fields.get("name") or node["declarator"]
                self._bases[alias.text.strip("*& ")].update(_NAME.findall(node["type"].text))

    def named(self, name: str) -> list[Function]:
        return self._by_name.get(name, [])

    def special(self, class_name: str, prefix: str = "") -> list[Function]:
        """A class's constructors, or with the prefix `~` its destructor."""
        return [each for each in self.named(prefix + class_name) if each.owner == class_name]

    def is_derived(self, name: str, base: str) -> bool:
        """Whether a class is another, or inherits from it as far as the script shows."""
        lineage = [name]
        for each in lineage:
            lineage += self._bases.get(each, set()).difference(lineage)
        return base in lineage

    def may_be(self, type_name: str, class_name: str) -> bool:
        """Whether a pointer of one type may lead to the methods of a class."""
        is_kin = self.is_derived(type_name, class_name) or self.is_derived(class_name, type_name)
        return is_kin or _stem(type_name.removesuffix("Ptr").removesuffix("Ref")) == _stem(class_name)

    def meant_by(self, node: Node, caller: Function | None) -> list[Function]:
        """The functions that a call, a declaration or a `new` may run."""
        if node.type != "call_expression":
            is_pointer = "declarator" in node.fields and node["declarator"].text[0] in "*&"
            return [] if is_pointer or "type" not in node.fields else self._lifetime(node["type"].last_name)
        callee, count = node["function"], len(node["arguments"].children)
        name = callee.last_name
        if name.startswith("make_"):
            return [each for word in _NAME.findall(callee.text) for each in self._lifetime(word)]
        fitting = [each for each in self.named(name) if each.takes(count)]
        if not fitting or callee.type != "field_expression" or callee.first.type == "this":
            own = [each for each in fitting if caller and each.owner and each.owner == caller.owner]
            return own if own and callee.type == "identifier" else fitting
        receiver = receiver_name(callee.first)
        methods = [each for each in fitting if each.owner]
        if (types := self.variable_types.get(receiver)) and callee.first.type != "parenthesized_expression":
            return [each for each in methods if any(self.may_be(kind, each.owner) for kind in types)]
        return [
            each
            for each in methods
            if resembles(receiver, each.owner) or not caller or caller.owner != each.owner
        ]

    def _lifetime(self, class_name: str) -> list[Function]:
        return self.special(class_name) + self.special(class_name, "~")

    def _note_variables(self, node: Node) -> None:
        kind = node["type"]
        words = {kind.last_name} if "body" in kind.fields else set(_NAME.findall(kind.text))
        for declarator in node.children:
            if declarator.field == "declarator" and (
                name := _NAME.search(declarator.text.replace("const ", ""))
            ):
                if "auto" in words:
                    self.auto_variables.add(name[0])
                elif any(
                    each.type == "function_declarator" and each.first.type != "parenthesized_declarator"
                    for each in (declarator, *declarator.children[:1])
                ):
                    self.returned_types[name[0]] |= words
                else:
                    self.variable_types[name[0]] |= words

    def _collect(
        self, node: Node, owner: str, path: tuple[str, ...], template: tuple[Node, ...] = ()
    ) -> None:
        if node.type == "function_definition" and "body" in node.fields:
            self._define(node, owner, path, template)
        elif not node.type.endswith(("statement", "expression", "initializer_list")):
            if node.type in (*RECORDS, "namespace_definition") and "name" in node.fields:
                owner = node.last_name if node.type in RECORDS else owner
                path += tuple(re.findall(r"\w+", node["name"].text))
            if node.type == "base_class_clause":
                self._bases[owner].update(each.last_name for each in node.children)
            template = tuple(node["parameters"].children) if node.type == "template_declaration" else ()
            for child in node.children:
                self._collect(child, owner, path, template)

    def _define(self, node: Node, owner: str, path: tuple[str, ...], template: tuple[Node, ...]) -> None:
        declarator = next((n for n in node["declarator"].walk() if n.type == "function_declarator"), None)
        if declarator is None:
            return  # a conversion operator
        full = "".join(declarator["declarator"].text.split())
        *qualifiers, name = (full if "operator" in full else re.sub(r"<.*?>+", "", full)).split("::")
        listed = declarator["parameters"]
        function = Function(
            name,
            qualifiers[-1] if qualifiers else owner,
            parameters_of(listed),
            node,
            qualifiers=(*path, *qualifiers),
            template=template,
            is_variadic="..." in listed.written,
        )
        self.all.append(function)
        self._by_name.setdefault(name, []).append(function)
        for inner in node["body"].children:  # the methods of a local class
            if inner.type in RECORDS or (inner.type == "declaration" and inner["type"].type in RECORDS):
                self._collect(inner, "", function.qualifiers)


def parameters_of(listed: Node | None) -> tuple[Node, ...]:
    parameters = listed.children if listed else ()
    return tuple(each for each in parameters if each.text not in ("void", ELLIPSIS) and "type" in each.fields)


def hints_at_type(receiver: Node, functions: Functions) -> set[str]:
    """The words in a receiver and in its declaration, one of which may be its class."""
    name = receiver_name(receiver)
    declared = functions.variable_types.get(name, set()) | functions.returned_types.get(name, set())
    return declared.union(_NAME.findall(receiver.text))


def receiver_name(node: Node) -> str:
    """The last name in a receiver that says what it is: `meshes` in `scene->meshes[i].Get()`."""
    while True:
        if node.type == "call_expression":
            node = node["function"]
        elif node.type == "field_expression" and node.last_name not in ("Get", "get", "lpVtbl"):
            return node.last_name
        elif inner := node.fields.get("argument") or node.fields.get("value"):
            node = inner
        elif node.type == "parenthesized_expression":
            node = node.first
        else:
            return node.last_name


def resembles(name: str, class_name: str) -> bool:
    """Whether a variable is named after a class, as `m_pHud` and `hud` are after `CDebugHud`."""
    word, stem = _stem(re.sub(r"^(?:[mgs]_)?(?:(?:p|[Gg]et)(?=[A-Z]))?", "", name)), _stem(class_name)
    return min(len(word), len(stem)) > 2 and (stem.endswith(word.removesuffix("s")) or stem in word)


def _stem(name: str) -> str:
    return _CLASS_PREFIX.sub("", name).replace("_", "").lower()
