"""The rule for calls: casts, constructors, the script's own functions, the library, and then the host."""

import re
from dataclasses import replace

from msgspec import structs

from preddbg.d3d11x.cpp.binding import Binder
from preddbg.d3d11x.cpp.construction import Construction
from preddbg.d3d11x.cpp.evaluator import Evaluator
from preddbg.d3d11x.cpp.functions import Functions
from preddbg.d3d11x.cpp.host import Host, OutsideCall
from preddbg.d3d11x.cpp.invocation import Invoker
from preddbg.d3d11x.cpp.library import Library
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import ZERO, Cell, Function, Scope, Value, pointee

C_METHOD = re.compile(r"(I(?:D3D1[01]|DXGI|D3DUser|Unknown)[A-Za-z0-9]*)_(\w+)")  # what COBJMACROS defines
_CAST = re.compile(r"\w+_cast|[a-z_]*Cast|ClassPtrCast")
_ALLOCATORS = ("make_unique", "make_shared", "MakeUnique", "MakeShared")


class Calls:
    """Evaluates the receiver and the arguments once, and hands the call to whatever defines it."""

    def __init__(
        self,
        evaluator: Evaluator,
        functions: Functions,
        *,
        binder: Binder,
        invoker: Invoker,
        construction: Construction,
        host: Host,
    ) -> None:
        self._evaluator = evaluator
        self._functions = functions
        self._binder = binder
        self._invoker = invoker
        self._construction = construction
        self._host = host
        self._library = Library(evaluator, construction.containers)

    def install(self) -> None:
        self._evaluator.value_rules["call_expression"] = lambda node: self._call(node, is_statement=False)
        self._evaluator.evaluate_statement = self._statement

    def _statement(self, node: Node) -> Value:
        if node.type == "call_expression":
            return self._call(node, is_statement=True)
        if node.type == "unary_expression" and node.text[0] in "+-":
            raise node.error(f"This line starts with `{node.text[0]}`, as in a diff. Paste the code itself.")
        if node.type == "identifier" and node.text not in self._evaluator.names.latest:  # a macro
            return self._host.call(OutsideCall(node.text, node, None, cells=(), nodes=(), is_statement=True))
        return self._evaluator.evaluate(node)

    def _call(self, node: Node, *, is_statement: bool) -> Value:
        callee, locate = node["function"], self._evaluator.locate
        while callee.type == "parenthesized_expression":
            callee = callee.first
        name, nodes = callee.last_name, node["arguments"].children
        is_method = callee.type == "field_expression"
        if not is_method and (made := self._made(name, callee, node, is_statement=is_statement)) is not None:
            return made
        holder = locate(callee.first) if is_method and callee.first.type != "this" else None
        cells = [locate(argument) for argument in nodes]
        function = self._held_function(callee, holder)
        if function is None and callee.type == "pointer_expression":  # `(*f)()` is `f()`
            function = self._held_function(callee.first, None)
        if function:
            return self._invoker.invoke(function, cells, node)
        function, is_doubtful = self._binder.bind(callee, holder, cells)
        if function:
            this = self._object(holder) if holder else self._evaluator.names.running.this
            return self._invoker.invoke(self._instance(function, callee), cells, node, this=this)
        call = OutsideCall(
            name, node, holder, cells, nodes, is_statement=is_statement, may_be_own=is_doubtful
        )
        if cells and holder and holder.key == "lpVtbl":
            call = structs.replace(call, holder=cells[0], cells=cells[1:], nodes=nodes[1:])
        elif cells and not holder and (match := C_METHOD.fullmatch(name)):
            call = structs.replace(
                call, name=match[2], interface=match[1], holder=cells[0], cells=cells[1:], nodes=nodes[1:]
            )
        result = self._library.method(call, call.holder) if call.holder else self._library.function(call)
        return self._host.call(call) if result is None else result

    def _made(self, name: str, callee: Node, node: Node, *, is_statement: bool) -> Value | None:
        """Run a cast or make an object, if that is what this call does."""
        types, listed = self._evaluator.types, node["arguments"]
        named = _template_arguments(callee)
        if named and name in _ALLOCATORS:
            return self._construction.allocate(types.described(named[0]), listed, node)
        if named and len(listed.children) == 1 and _CAST.fullmatch(name):
            return self._evaluator.storage.cast(
                self._evaluator.evaluate(listed.first), types.described(named[0])
            )
        kind = types.known(name)
        if kind is None or (self._functions.named(name) and not self._functions.special(name)):
            return None
        value = self._construction.construct(kind, listed, name)
        if is_statement and isinstance(value, Cell):
            self._construction.destroy(value, kind, node)
        return value

    def _held_function(self, callee: Node, holder: Cell | None) -> Function | None:
        """The lambda, function or functor that a variable, a member or an element holds."""
        if callee.type == "identifier":
            cell = self._evaluator.names.scope.find(callee.text)
        elif holder:
            owner = pointee(holder.read())
            cell = owner.members.get(callee.last_name) if owner else None
        elif callee.type in ("qualified_identifier", "template_function"):
            cell = None
        else:
            cell = self._evaluator.locate(callee)
        value = cell.read() if cell else None
        if value is None or isinstance(value, Function):
            return value
        held = pointee(value)
        if held and held.type.name and not held.type.pointer:
            operators = [each for each in self._functions.named("operator()") if each.owner == held.type.name]
            return replace(operators[0], captured_this=held) if len(operators) == 1 else None
        named = self._functions.named(held.name) if held and held is not cell else []
        return named[0] if len(named) == 1 and not named[0].owner else None

    def _object(self, holder: Cell) -> Cell:
        """The object that a method runs on. One that is called is not null."""
        if holder.read() == ZERO:
            holder.clear(zeroed=False)
        return pointee(holder.read()) or Cell(holder.name, holder.type)

    def _instance(self, function: Function, callee: Node) -> Function:
        """Give a template's numeric parameters the values that a call names."""
        named = _template_arguments(callee)
        if not named:
            return function
        scope = Scope(self._evaluator.names.globals)
        for parameter, argument in zip(function.template, named, strict=False):
            if name := parameter.fields.get("declarator"):
                value = self._evaluator.evaluate(
                    argument["type"] if argument.type == "type_descriptor" else argument
                )
                scope.cells[name.text] = Cell(name.text, value=value)
        return replace(function, captured=scope)


def _template_arguments(callee: Node) -> list[Node]:
    while not (listed := callee.fields.get("arguments")):
        if not (inner := callee.fields.get("name") or callee.fields.get("field")):
            return []
        callee = inner
    return listed.children if listed.type == "template_argument_list" else []
