"""Which variable a name means, in the code that is running now."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from sys import intern

from preddbg.d3d11x.cpp.activation import Activation
from preddbg.d3d11x.cpp.headers import CONSTANTS
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import Cell, Scope, pointee


class Names:
    """The scopes. A name that nothing declares is a global with no value."""

    def __init__(self, root: Node) -> None:
        self.globals = Scope()
        self.scope = self.globals
        self.latest: dict[str, Cell] = {}  # the last variable of each name, in any scope
        self._borrowed: set[str] = set()  # plain names that stand for a qualified one
        self._qualified_names: set[str] = set()  # those that have a longer form
        self._longer_names: dict[tuple[tuple[str, ...], str], list[str]] = {}  # by qualifiers and name
        self.running = Activation(root)

    def variable(self, name: str) -> Cell:
        cell = self.scope.find(name)
        running = self.running
        if cell is self.globals.cells.get(name) and (running.this or running.qualifiers):
            if found := self._in_enclosing(name):
                return found
            if running.this and name.startswith("m_"):
                return running.this.member(name)
        return cell or self.global_variable(name)

    def qualified_variable(self, text: str) -> Cell:
        parts = re.findall(r"\w+", text)
        if parts[-1] in CONSTANTS:
            return self.variable(parts[-1])
        if len(parts) == 1:
            return self.global_variable(parts[0])
        names = ["::".join(parts[start:]) for start in range(len(parts) - 1)]
        found = (self._in_enclosing(name) or self.scope.find(name) for name in names)
        return next(filter(None, found), None) or self.variable("::".join(parts))

    def own_member(self, name: str) -> Cell:
        """Find `this->name`."""
        this = self.running.this
        return this.member(name) if this else self.global_variable(name)

    def global_variable(self, name: str) -> Cell:
        if name not in self.globals.cells:
            self.globals.cells[name] = Cell(name, value=CONSTANTS.get(name))
        return self.globals.cells[name]

    def declared_again(self, name: str) -> Cell | None:
        """The global that a second declaration at file scope means, such as the one after `extern`."""
        is_global = self.scope is self.globals and name not in self._borrowed
        return self.globals.cells.get(name) if is_global else None

    def bind(self, name: str, cell: Cell, qualifiers: tuple[str, ...] = ()) -> None:
        """Name a variable. Pastes often lack their `using`, so it takes any shorter name that is free too."""
        parts = (*qualifiers, *name.split("::"))
        full = intern("::".join(parts))
        self._borrowed.discard(full)
        self.scope.cells[full] = self.latest[full] = cell
        for start in range(1, len(parts)):
            short = "::".join(parts[start:])
            self._qualified_names.add(short)
            if short in self._borrowed or not self.scope.find(short):
                self._borrowed.add(short)
                self.scope.cells[short] = self.latest[short] = cell

    def bind_parts(self, names: tuple[str, ...], whole: Cell) -> None:
        """Declare the names of `auto [a, b] = whole`."""
        held = pointee(whole.read()) or whole
        keys: list[str | int] = list(held.type.fields or ())
        keys = keys or list(range(len(names)) if held.type.is_array else names)
        for name, key in zip(names, [*keys, *names], strict=False):
            self.bind(name, held.member(key))

    def use(self, node: Node) -> None:
        """Run `using namespace a;` or `using a::b;`."""
        name = "".join(node.children[-1].text.split())
        prefix = f"{name}::" if "namespace" in node.text.split() else f"{name.rpartition('::')[0]}::"
        for full, cell in list(self.globals.cells.items()):
            short = full.removeprefix(prefix)
            if (full == name or full.startswith(f"{name}::")) and short in self._borrowed:
                self.scope.cells[short] = cell

    @contextmanager
    def qualified_by(self, node: Node) -> Iterator[None]:
        """Inside a namespace, class or enum, also give each name its qualified form."""
        running = self.running
        outer = running.qualifiers
        running.qualifiers += tuple(re.findall(r"\w+", node["name"].text)) if "name" in node.fields else ()
        try:
            yield
        finally:
            running.qualifiers = outer

    def _in_enclosing(self, name: str) -> Cell | None:
        """Look in the namespaces and classes round the running code, innermost first."""
        if name not in self._qualified_names:
            return None
        key = self.running.qualifiers, name
        if key not in self._longer_names:
            counts = range(len(key[0]), 0, -1)
            self._longer_names[key] = ["::".join((*key[0][:count], name)) for count in counts]
        for longer in self._longer_names[key]:
            if cell := self.scope.find(longer):
                return cell
        return None
