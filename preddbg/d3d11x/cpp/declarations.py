"""The rules for declarations."""

import re
from collections.abc import Callable
from functools import partial

from preddbg.d3d11x.cpp.activation import Flow
from preddbg.d3d11x.cpp.construction import Construction
from preddbg.d3d11x.cpp.evaluator import Evaluator
from preddbg.d3d11x.cpp.functions import RECORDS, Functions
from preddbg.d3d11x.cpp.host import Host, OutsideCall
from preddbg.d3d11x.cpp.records import Records
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.typenames import Declared
from preddbg.d3d11x.cpp.values import Cell, Type, pointee

_CONSTANT = re.compile(r"\bconstexpr\b|\*\s*const\b")
_LISTS = ("initializer_list", "argument_list", "parameter_list")
_DECLARATION_STEPS = 4


class Declarations:
    """Makes variables and names them."""

    def __init__(
        self,
        evaluator: Evaluator,
        functions: Functions,
        *,
        construction: Construction,
        host: Host,
        are_packed: bool,
    ) -> None:
        self._evaluator = evaluator
        self._names = evaluator.names
        self._functions = functions
        self._construction = construction
        self._host = host
        self._records = Records(evaluator, self.declare, are_packed=are_packed)
        self._statics: dict[Node, Cell] = {}

    def install(self) -> None:
        records = self._records
        actions: dict[str, Callable[[Node], object]] = {
            "declaration": lambda node: self._host.with_inputs(node, self.declare),
            "using_declaration": self._names.use,
            "template_declaration": self._template,
            **dict.fromkeys(("type_definition", "alias_declaration"), records.define_alias),
            **dict.fromkeys((*RECORDS, "enum_specifier"), records.define_type),
        }
        self._evaluator.statement_rules |= {
            kind: partial(_then_next, action) for kind, action in actions.items()
        }

    def declare(self, node: Node) -> Cell | None:
        """Run a declaration, and return its last variable."""
        cell = None
        names = self._names
        is_static = _is_static(node)
        for declarator, declared in self._records.declarators(node):
            self._evaluator.budget.spend(_DECLARATION_STEPS)
            initializer = declarator.fields.get("value") or node.fields.get("value")
            initializer = initializer or node.fields.get("default_value")
            if declared.bindings and initializer:
                names.bind_parts(declared.bindings, self._evaluator.locate(initializer))
                continue
            if declared.parameters and not initializer:
                if not self._constructs(declared.parameters):
                    continue
                initializer = declared.parameters
            cell = self._statics.get(declarator) or self._create(declared, initializer, node)
            if is_static:
                self._statics[declarator] = cell
            is_local = names.scope is not names.globals and node.type != "field_declaration"
            names.bind(declared.name, cell, () if is_local else names.running.qualifiers)
        return cell

    def _template(self, node: Node) -> None:
        if node.children[-1].type in RECORDS:
            self._records.define_type(node.children[-1])

    def _constructs(self, parameters: Node) -> bool:
        """Tell `Thing thing(a, b);` from a function's prototype."""
        listed = parameters.children
        if not listed or any(
            "declarator" in each.fields or self._evaluator.types.known(each.text) for each in listed
        ):
            return False
        return self._names.scope is not self._names.globals or any(
            self._names.scope.find(each.text) or each.text[0].islower() for each in listed
        )

    def _create(self, declared: Declared, initializer: Node | None, node: Node) -> Cell:
        construction = self._construction
        cell = Cell(declared.name, declared.type)
        if declared.reference and initializer and initializer.type not in _LISTS:
            return self._evaluator.locate(initializer)
        initializer = self._without_temporary(cell, initializer)
        items = initializer.items if initializer and initializer.type in _LISTS else []
        if self._host.declares(cell, items, node):
            return cell
        if construction.has_constructor(cell.type) and (initializer is None or initializer.type in _LISTS):
            construction.build(cell, items, node)
        elif initializer is None:
            if _is_unknown_class(cell.type):
                self._host.constructs(OutsideCall(cell.type.name, node, None, cells=(), nodes=()))
            cell = self._names.declared_again(declared.name) or cell
            construction.apply_defaults(cell)
        elif initializer.type in _LISTS:
            self._from_list(cell, initializer, node)
        else:
            construction.initialize(
                cell, self._evaluator.evaluate(initializer), is_state=self._is_state(node)
            )
        self._plan_destructor(cell, initializer, node)
        return cell

    def _without_temporary(self, cell: Cell, initializer: Node | None) -> Node | None:
        """Read `Guard guard = Guard(a)` and `auto guard = Guard(a)` as `Guard guard(a)`."""
        if initializer is None or initializer.type not in ("call_expression", "compound_literal_expression"):
            return initializer
        name = initializer.first.last_name
        is_own = self._functions.special(name) or self._functions.special(name, "~")
        if not is_own or cell.type.pointer or cell.type.name not in ("", name):
            return initializer
        cell.type = self._evaluator.types.specified(initializer.first)
        return initializer.children[-1]

    def _from_list(self, cell: Cell, initializer: Node, node: Node) -> None:
        items = initializer.items
        is_plain = items and all(item.type != "initializer_pair" for item in items)
        if is_plain and _is_unknown_class(cell.type):
            cells = [self._evaluator.locate(item) for item in items]
            self._host.constructs(OutsideCall(cell.type.name, node, None, cells=cells, nodes=items))
            self._keep_arguments(cell, cells)
        else:
            value = self._construction.aggregate(cell.type, initializer, cell.name)
            self._construction.initialize(cell, value, is_state=self._is_state(node))

    def _keep_arguments(self, cell: Cell, arguments: list[Cell]) -> None:
        """With one argument an unknown type may be a number or a handle, and stands for that argument."""
        if len(arguments) == 1:
            self._evaluator.storage.store(cell, arguments[0].read())
        else:
            for index, argument in enumerate(arguments):
                self._evaluator.storage.store(cell.member(index), argument.read())

    def _plan_destructor(self, cell: Cell, initializer: Node | None, node: Node) -> None:
        is_owner = initializer is not None and "make_unique" in initializer.text[:40]
        owned = pointee(cell.read()) if is_owner else cell
        if owned is None or owned.type.pointer or _is_static(node):
            return
        if any(self._functions.special(name, "~") for name in owned.type.lineage):
            self._names.scope.at_exit.append(partial(self._construction.destroy, owned, owned.type, node))

    def _is_state(self, node: Node) -> bool:
        """With functions about, the pointers at file scope are the program's state."""
        is_global = self._names.scope is self._names.globals
        return is_global and bool(self._functions.all) and not _CONSTANT.search(node.text)


def _then_next(action: Callable[[Node], object], node: Node) -> Flow:
    action(node)
    return Flow.NEXT


def _is_unknown_class(kind: Type) -> bool:
    is_known = (
        kind.is_aggregate or kind.pointer or kind.size_bytes or kind.name.endswith(("_DESC", "Ptr", "Ref"))
    )
    return bool(kind.name) and not is_known


def _is_static(node: Node) -> bool:
    return any(child.type == "storage_class_specifier" and child.text == "static" for child in node.children)
