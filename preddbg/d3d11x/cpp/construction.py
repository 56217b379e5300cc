"""Build values from initialisers, and run the constructors and destructors of the script's classes."""

from collections import deque
from collections.abc import Sequence
from functools import partial

from preddbg.d3d11x.cpp.binding import best_overloads
from preddbg.d3d11x.cpp.containers import Containers
from preddbg.d3d11x.cpp.evaluator import Evaluator
from preddbg.d3d11x.cpp.functions import Functions
from preddbg.d3d11x.cpp.host import Host, OutsideCall
from preddbg.d3d11x.cpp.invocation import Invoker
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import (
    OPAQUE,
    ZERO,
    Cell,
    Function,
    Int,
    Key,
    Type,
    Value,
    array_type,
    integer_type,
    pointee,
)
from preddbg.d3d11x.places import suggestion

_MAX_DEFAULTED_ELEMENTS = 4096  # elements past these are unknown


class Construction:
    """Gives objects their starting values, and ends them."""

    def __init__(self, evaluator: Evaluator, functions: Functions, *, invoker: Invoker, host: Host) -> None:
        self.containers = Containers(evaluator, self.default_construct)
        self._evaluator = evaluator
        self._storage = evaluator.storage
        self._functions = functions
        self.invoker = invoker
        self._host = host

    def install(self) -> None:
        types = self._evaluator.types
        self._evaluator.value_rules |= {
            "initializer_list": lambda node: self.construct(OPAQUE, node, node.written),
            "compound_literal_expression": lambda node: self.construct(
                types.described(node["type"]), node["value"], node.written
            ),
            "new_expression": self._new,
            "delete_expression": self._delete,
        }

    def has_constructor(self, kind: Type) -> bool:
        return not kind.pointer and (kind.has_constructor or bool(self._functions.special(kind.name)))

    def construct(self, kind: Type, initializer: Node, name: str) -> Value:
        """Make a value from a list in braces or brackets."""
        if not self.has_constructor(kind):
            return self.aggregate(kind, initializer, name)
        cell = Cell(name, kind)
        self.build(cell, initializer.items, initializer)
        return cell

    def build(self, cell: Cell, items: Sequence[Node], node: Node) -> None:
        """Run the constructor that fits the arguments."""
        arguments = [self._evaluator.locate(item) for item in items]
        if len(arguments) == 1 and arguments[0].type is cell.type:
            self._storage.store(cell, arguments[0].read())
            return
        self.apply_defaults(cell)
        self._call_constructor(cell, cell.type, arguments, node)

    def default_construct(self, cell: Cell) -> None:
        if self.has_constructor(cell.type):
            self.build(cell, [], self._evaluator.budget.node or self._evaluator.names.running.body)
        else:
            self.apply_defaults(cell)

    def allocate(self, kind: Type, arguments: Node | None, node: Node) -> Cell:
        """Make an object on the heap."""
        cell = Cell(node.written, kind)
        if arguments and (self.has_constructor(kind) or (arguments.children and kind.fields is not None)):
            cell = pointee(self.construct(kind, arguments, node.written)) or cell
        elif arguments and arguments.children:
            cells = [self._evaluator.locate(each) for each in arguments.children]
            self._host.constructs(OutsideCall(kind.name, node, None, cells=cells, nodes=arguments.children))
        else:
            self.default_construct(cell)
        cell.is_object = cell.anonymous = True
        self._evaluator.switches.created.add(cell)
        return cell

    def run_constructor(
        self, function: Function, arguments: Sequence[Cell], node: Node, *, this: Cell | None
    ) -> None:
        prologue = partial(self._initialize_members, function)
        self.invoker.invoke(function, arguments, node, this=this, prologue=prologue)

    def destroy(self, cell: Cell, kind: Type, node: Node) -> None:
        if any(value is cell for _, value in self._evaluator.names.running.results):
            return  # it lives on as the function's result
        for destructor in self._functions.special(kind.name, "~"):
            self.invoker.invoke(destructor, [], node, this=cell)
        for base in reversed(kind.bases):
            self.destroy(cell, base, node)

    def initialize(self, cell: Cell, value: Value, *, is_state: bool) -> None:
        """Store a first value. A pointer that starts null may be filled in by code outside the script."""
        is_described = cell.name in self._evaluator.switches.described_names
        is_object = is_state or is_described or cell.type.name.startswith(("ID3D11Device", "ID3D10Device"))
        if is_object and (value is ZERO if cell.type is OPAQUE else cell.type.pointer and value == ZERO):
            return
        if (
            is_state
            and isinstance(value, Cell)
            and (cell.type.element or OPAQUE).pointer
            and cell.type.is_array
        ) and all(each.read() == ZERO for each in value.members.values()):
            return
        if cell.type is OPAQUE and isinstance(value, Int) and value is not ZERO:
            cell.type = integer_type(value.type)
        self._storage.store(cell, value)

    def aggregate(self, kind: Type, initializer: Node, name: str) -> Value:
        """Make a value of a type that has no constructor in the script."""
        evaluate, items = self._evaluator.evaluate, initializer.items
        if initializer.type != "initializer_list" and kind.is_array:
            return self.containers.vector(Cell(name, kind), [evaluate(item) for item in items])
        of_scalars = kind.is_array and kind.element and (kind.element.integer or kind.element.pointer)
        if of_scalars and [item.type for item in items] == ["initializer_list"]:
            items = items[0].children  # the double braces of std::array
        is_struct = kind.is_aggregate or kind.name.endswith("_DESC")
        queue: deque[Node | Value] = deque(items)
        if len(items) == 1 and items[0].type not in ("initializer_list", "initializer_pair"):
            value = queue[0] = evaluate(items[0])
            if not is_struct or (isinstance(value, Cell) and value.type is kind):
                return self._storage.convert(value, kind)
        if not queue and (kind.integer or kind.pointer):
            return self._storage.convert(ZERO, kind)
        cell = Cell(name, kind, zeroed=is_struct and (bool(kind.fields) or not queue or kind.is_array))
        if not (kind.is_array and queue and kind.element and kind.element.has_constructor):
            self.apply_defaults(cell)
        self._fill(cell, queue, braced=True)
        if kind.is_array and kind.length is None:
            cell.type = array_type(kind.element or OPAQUE, len(cell.members))
        return cell

    def apply_defaults(self, cell: Cell) -> None:
        kind = cell.type
        self._evaluator.budget.spend(1 + len(kind.fields or ()))
        for name, member in (kind.fields or {}).items():
            if default := kind.defaults.get(name):
                listed = default.type == "initializer_list"
                value = self.construct(member, default, name) if listed else self._evaluator.evaluate(default)
                if not (member.pointer and value == ZERO):
                    self._storage.store(cell.member(name), value)
            elif member.has_defaults:
                self.default_construct(cell.member(name))
        if kind.is_array and kind.has_defaults:
            for index in range(min(kind.length or 0, _MAX_DEFAULTED_ELEMENTS)):
                self.default_construct(cell.member(index))
            cell.zeroed = False

    def _new(self, node: Node) -> Value:
        kind = self._evaluator.types.specified(node["type"])
        if "declarator" in node.fields:
            return Cell(node.written, is_object=True, anonymous=True)
        return self.allocate(kind, node.fields.get("arguments"), node)

    def _delete(self, node: Node) -> Value:
        cell = pointee(self._evaluator.evaluate(node.children[-1]))
        if cell in self._evaluator.switches.created and cell:
            self.destroy(cell, cell.type, node)
        return ZERO

    def _initialize_members(self, function: Function) -> None:
        """Run a constructor's initialiser list."""
        names = self._evaluator.names
        this = names.running.this
        lists = [child for child in function.node.children if child.type == "field_initializer_list"]
        entries = {entry.first.last_name: entry.children[-1] for each in lists for entry in each.children}
        kind = self._evaluator.types.known(function.owner) or Type(function.owner)
        for base in (*kind.bases, kind) if kind.name in entries else kind.bases:
            listed = entries.pop(base.name, None)
            if this and base.has_constructor:
                arguments = [self._evaluator.locate(item) for item in listed.children] if listed else []
                self._call_constructor(this, base, arguments, function.node)
        order = {name: index for index, name in enumerate(kind.fields or ())}
        for name in sorted(entries, key=lambda name: order.get(name, -1)):
            member = names.own_member(name)
            # With no object, a value that the script gives at file scope stands.
            if member.parent:
                self.initialize(
                    member, self.construct(member.type, entries[name], member.name), is_state=True
                )

    def _call_constructor(self, cell: Cell, kind: Type, arguments: Sequence[Cell], node: Node) -> None:
        constructors = self._functions.special(kind.name)
        fitting = best_overloads([each for each in constructors if each.takes(len(arguments))], arguments)
        if len(fitting) == 1:
            self.run_constructor(fitting[0], arguments, node, this=cell)
        elif fitting or len(arguments) in kind.constructor_arities:  # declared, and not pasted
            cell.clear(zeroed=False)
            self._host.constructs(OutsideCall(kind.name, node, None, cells=arguments, nodes=()))
        else:
            for base in kind.bases:
                self._call_constructor(cell, base, arguments, node)

    def _fill(self, cell: Cell, items: "deque[Node | Value]", *, braced: bool) -> None:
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
            self._storage.store(member, self.construct(member.type, item, member.name))
            return
        value = self._evaluator.evaluate(item) if isinstance(item, Node) else item
        whole = isinstance(value, Cell) and value.type.is_aggregate
        if (member.type.fields or member.type.length) and not whole:
            items.appendleft(value)
            self._fill(member, items, braced=False)
        else:
            self._storage.store(member, value)

    def _designated(self, cell: Cell, pair: Node) -> Cell:
        for designator in pair.children[:-1]:
            if designator.type == "subscript_designator":
                cell = cell.member(self._evaluator.integer(designator.first, "this index"))
                continue
            name = designator.text.strip(". ")
            if cell.type.fields is not None and name not in cell.type.fields:
                hint = suggestion(name, cell.type.fields, f"It has {', '.join(cell.type.fields)}.")
                raise designator.error(f"This struct has no field {name}. {hint}")
            cell = cell.member(name)
        return cell
