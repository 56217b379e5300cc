"""The functions that a script defines, and which of them to run."""

import re

from preddbg.d3d11x import api
from preddbg.d3d11x.cpp.declarations import RECORDS
from preddbg.d3d11x.cpp.statements import parameters_of
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import Function
from preddbg.d3d11x.progress import paced


class Functions:
    def __init__(self, root: Node) -> None:
        self.all: list[Function] = []
        self.ran: set[Function] = set()
        self._by_name: dict[str, list[Function]] = {}
        self._collect(root, "", ())
        self._busy_classes = {f.owner for f in self.all if f.name.startswith("~") and makes_api_calls(f)}

    def find(self, callee: Node, count: int, owner: str, on_object: bool) -> Function | None:
        """Pick the definition that a call means. On an object, Direct3D's own names come first."""
        found = self._candidates(callee.last_name, count, owner, on_object)
        if len(found) > 1:
            raise callee.error(f"The script defines {callee.last_name} more than once. Rename one of them.")
        self.ran.update(found)
        return found[0] if found else None

    def defines(self, name: str) -> bool:
        return name in self._by_name

    def has_method(self, class_name: str, name: str) -> bool:
        return any(each.owner == class_name for each in self._by_name.get(name, ()))

    def special(self, class_name: str, prefix: str = "") -> list[Function]:
        """A class's constructors, or with the prefix `~` its destructor."""
        return [each for each in self._by_name.get(prefix + class_name, ()) if each.owner == class_name]

    def has_busy_destructor(self, class_name: str) -> bool:
        return class_name in self._busy_classes

    def entry_points(self) -> list[Function]:
        """`main`, or else the functions that no other calls, in the order of the file."""
        if main := self._by_name.get("main"):
            return main[:1]
        callers: dict[tuple[str, int, str, bool], set[Function]] = {}
        for caller in paced(self.all):
            for call in _calls(caller):
                callee, count = call["function"], len(call["arguments"].children)
                on_object = callee.type == "field_expression" and callee.first.type != "this"
                callers.setdefault((callee.last_name, count, "", on_object), set()).add(caller)
        called = {found for call, by in callers.items() for found in self._candidates(*call) if by != {found}}
        called.update(each for name in self._instantiated() for each in self.special(name))
        classes = {each.owner for each in self.all}
        called.update(each for name in classes if self.special(name)[1:] for each in self.special(name))
        roots = [
            each for each in self.all if each not in called and not each.name.startswith(("~", "operator"))
        ]
        roots.sort(key=lambda each: each.name != each.owner)  # constructors first
        return [each for each in roots if not api.accepts(each.name, len(each.parameters))] or roots

    def _instantiated(self) -> set[str]:
        """The classes of which a function makes an object."""
        return {
            node["type"].last_name
            for function in self.all
            for node in function.node["body"].walk()
            if node.type in ("declaration", "new_expression") and "type" in node.fields
            if "declarator" not in node.fields or node["declarator"].text[0] not in "*&"
        }

    def _candidates(self, name: str, count: int, owner: str, on_object: bool) -> list[Function]:
        fitting = [each for each in self._by_name.get(name, ()) if each.takes(count)]
        if owned := [each for each in fitting if owner and each.owner == owner]:
            return owned
        if on_object and (
            api.accepts(name, count) or api.STATE_CALL.fullmatch(name) or name in ("Get", "Release")
        ):
            return []
        return [each for each in fitting if each.owner or not on_object]

    def _collect(
        self, node: Node, owner: str, path: tuple[str, ...], template: tuple[Node, ...] = ()
    ) -> None:
        if node.type == "function_definition" and "body" in node.fields:
            declarator = next((n for n in node["declarator"].walk() if n.type == "function_declarator"), None)
            if declarator is None:
                raise node.not_understood()
            *qualifiers, name = "".join(declarator["declarator"].text.split()).split("::")
            owner = qualifiers[-1] if qualifiers else owner
            parameters = parameters_of(declarator["parameters"])
            self.all.append(Function(name, owner, parameters, node, None, (*path, *qualifiers), template))
            self._by_name.setdefault(name, []).append(self.all[-1])
        elif not node.type.endswith("statement"):
            if node.type in (*RECORDS, "namespace_definition") and "name" in node.fields:
                owner = node.last_name if node.type in RECORDS else owner
                path += tuple(re.findall(r"\w+", node["name"].text))
            template = tuple(node["parameters"].children) if node.type == "template_declaration" else ()
            for child in paced(node.children):
                self._collect(child, owner, path, template)


def makes_api_calls(function: Function) -> bool:
    return any(call["function"].last_name in api.CONTEXT_CALLS for call in _calls(function))


def _calls(function: Function) -> list[Node]:
    return [node for node in function.node["body"].walk() if node.type == "call_expression"]
