"""Run the constructors and destructors of the classes that a script defines."""

from collections.abc import Sequence
from functools import partial

from preddbg.d3d11x.cpp.declarations import initial_values
from preddbg.d3d11x.cpp.functions import Functions
from preddbg.d3d11x.cpp.statements import Statements
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import Cell, Function, Type, Value


class Lifetimes(Statements):
    def __init__(self, root: Node) -> None:
        super().__init__()
        self.functions = Functions(root)

    def defines(self, name: str) -> bool:
        return self.functions.defines(name)

    def construct(self, kind: Type, initializer: Node, name: str) -> Value:
        self._refuse_destructor(kind, initializer)
        if not self._has_constructor(kind):
            return super().construct(kind, initializer, name)
        cell = Cell(name, kind)
        self._build(cell, kind, [self.locate(item) for item in initial_values(initializer)], initializer)
        return cell

    def default_construct(self, cell: Cell) -> None:
        if self._has_constructor(cell.type) and self.latest_node:
            self._refuse_destructor(cell.type, self.latest_node)
            self._build(cell, cell.type, [], self.latest_node)
        else:
            self.apply_defaults(cell)

    def constructed_object(self, cell: Cell, initializer: Node | None, node: Node) -> bool:
        kind = cell.type
        destructor = self.functions.special(kind.name, "~")
        if kind.pointer or not (destructor or self._has_constructor(kind)):
            return False
        if initializer and not initializer.type.endswith("_list"):
            self._refuse_destructor(kind, node)
            return False
        if initializer and not self._has_constructor(kind):
            self.store(cell, super().construct(kind, initializer, cell.name))
        else:
            listed = initial_values(initializer) if initializer else []
            self._build(cell, kind, [self.locate(item) for item in listed], node)
        if not any(child.text == "static" for child in node.children):
            self.scope.at_exit.append(partial(self._destroy, cell, kind, node))
        return True

    def initialize_members(self, function: Function) -> None:
        lists = [child for child in function.node.children if child.type == "field_initializer_list"]
        entries = {entry.first.last_name: entry.children[-1] for each in lists for entry in each.children}
        kind = self.types.known(function.owner) or Type(function.owner)
        for base in (*kind.bases, *[kind] * (kind.name in entries)):
            listed = entries.pop(base.name, None)
            if self.this and base.has_constructor:
                arguments = [self.locate(item) for item in listed.children] if listed else []
                self._call_constructor(self.this, base, arguments, function.node)
        order = {name: index for index, name in enumerate(kind.fields or ())}
        for name in sorted(entries, key=lambda name: order.get(name, -1)):
            member = self.this.member(name) if self.this else self.global_variable(name)
            # With no object, a value that the script gives at file scope stands.
            if member.parent:
                self.initialize(
                    member, self.construct(member.type, entries[name], member.name), is_state=True
                )

    def _has_constructor(self, kind: Type) -> bool:
        return not kind.pointer and (kind.has_constructor or bool(self.functions.special(kind.name)))

    def _build(self, cell: Cell, kind: Type, arguments: Sequence[Cell], node: Node) -> None:
        if len(arguments) == 1 and arguments[0].type is kind:
            self.store(cell, arguments[0].read())
            return
        self.apply_defaults(cell)
        self._call_constructor(cell, kind, arguments, node)

    def _call_constructor(self, cell: Cell, kind: Type, arguments: Sequence[Cell], node: Node) -> None:
        fitting = [each for each in self.functions.special(kind.name) if each.takes(len(arguments))]
        if len(fitting) > 1:
            raise node.error(f"Several constructors of {kind.name} fit here. Keep the one that is meant.")
        if fitting:
            self.functions.ran.add(fitting[0])
            self.invoke(fitting[0], arguments, cell, node)
        elif len(arguments) in kind.constructor_arities:  # declared, and not pasted
            cell.clear(zeroed=False)
            self.reaches_unknown_code(kind.name, node, arguments)
        else:
            for base in kind.bases:
                self._call_constructor(cell, base, arguments, node)

    def reaches_unknown_code(self, name: str, node: Node, arguments: Sequence[Cell]) -> None:
        """Let a subclass note the objects that code outside the script is given."""

    def _destroy(self, cell: Cell, kind: Type, node: Node) -> None:
        for destructor in self.functions.special(kind.name, "~"):
            self.functions.ran.add(destructor)
            self.invoke(destructor, [], cell, node)
        for base in reversed(kind.bases):
            self._destroy(cell, base, node)

    def _refuse_destructor(self, kind: Type, node: Node) -> None:
        if not kind.pointer and self.functions.has_busy_destructor(kind.name):
            raise node.error(
                f"The destructor of {kind.name} is run only for a named variable. "
                f"Declare one, as in `{kind.name} guard(...);`, or write out its calls."
            )
