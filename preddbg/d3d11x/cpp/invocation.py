"""Run the functions and lambdas that a script defines."""

from collections.abc import Callable, Sequence

from preddbg.capture.script import SwitchKind
from preddbg.d3d11x.cpp.activation import Activation, Flow
from preddbg.d3d11x.cpp.evaluator import Evaluator
from preddbg.d3d11x.cpp.functions import Functions, parameters_of
from preddbg.d3d11x.cpp.reach import Reach
from preddbg.d3d11x.cpp.recovery import Recovery, forget_numbers
from preddbg.d3d11x.cpp.storage import BLIND, choice
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import OPAQUE, Cell, Function, Scope, Value, pointee
from preddbg.d3d11x.limits import MAX_CALL_DEPTH
from preddbg.d3d11x.places import LimitError
from preddbg.d3d11x.settings import setting_number

_BLIND_RECURSION_DEPTH = 2


class Invoker:
    """Keeps the call stack."""

    def __init__(
        self, evaluator: Evaluator, functions: Functions, *, reach: Reach, recovery: Recovery
    ) -> None:
        self._evaluator = evaluator
        self._names = evaluator.names
        self._storage = evaluator.storage
        self._functions = functions
        self._reach = reach
        self._recovery = recovery
        self._active: dict[Node, list[int]] = {}  # by function: how much had been guessed at each entry
        self._lambda_names: dict[Node, set[str]] = {}

    def install(self) -> None:
        self._evaluator.value_rules["lambda_expression"] = self._lambda

    def invoke(
        self,
        function: Function,
        arguments: Sequence[Cell],
        node: Node,
        *,
        this: Cell | None = None,
        prologue: Callable[[], None] | None = None,
    ) -> Value:
        """Run a function. Parameters with no argument and no default take the global of their name."""
        names, premises = self._names, self._evaluator.premises
        caller, guard, local = names.running, self._storage.guard, premises.local
        if caller.depth >= MAX_CALL_DEPTH:
            raise LimitError(
                f"Functions call each other more than {MAX_CALL_DEPTH} deep. End the recursion.", node.offset
            )
        self._evaluator.budget.turn(node)
        self._functions.ran.add(function.node)
        entries = self._active.setdefault(function.node, [])
        if entries and self._is_deep_enough(function, entries, node):
            return self._leave_out(function, arguments, node)
        running = names.running = Activation(
            function.node,
            function,
            this=this or function.captured_this,
            qualifiers=function.qualifiers,
            caller=caller,
            call=node,
            caller_scope=names.scope,
            depth=caller.depth + 1,
        )
        entries.append(self._evaluator.switches.guesses)

        def run(body: Node) -> Flow:
            self._enter(function, arguments, running.this)
            if prologue:
                prologue()
            return self._evaluator.execute(body)

        try:
            flow = self._evaluator.in_scope(
                Scope(function.captured or names.globals), run, function.node["body"]
            )
        finally:
            entries.pop()
            names.running = caller
            self._storage.guard = guard
            premises.local = local
        return self._result(running, flow, node)

    def pass_argument(self, parameter: Node, argument: Cell | None) -> None:
        """Declare a parameter, or the variable of a range `for`."""
        types = self._evaluator.types
        declared = types.declared(types.specified(parameter["type"]), parameter.fields.get("declarator"))
        if declared.bindings:
            self._names.bind_parts(declared.bindings, argument or Cell(""))
            return
        cell = Cell(declared.name, OPAQUE if declared.type.is_array else declared.type)
        if argument is None and "default_value" in parameter.fields:
            self._storage.store(cell, self._evaluator.evaluate(parameter["default_value"]))
        elif argument is None:
            cell = self._names.globals.cells.setdefault(declared.name, Cell(declared.name, declared.type))
        elif declared.reference:
            cell = argument
        else:
            self._storage.store(cell, argument.read())
        self._names.bind(declared.name, cell)

    def _enter(self, function: Function, arguments: Sequence[Cell], this: Cell | None) -> None:
        if this:
            owner = self._evaluator.types.known(function.owner) or OPAQUE
            self._names.scope.cells |= {name: this.member(name) for name in owner.fields or ()}
        for index, parameter in enumerate(function.parameters):
            self.pass_argument(parameter, arguments[index] if index < len(arguments) else None)

    def _result(self, running: Activation, flow: Flow, node: Node) -> Value:
        assert running.function
        results = running.results
        if not results or any(guard is BLIND for guard, _ in results):
            return Cell(node.written, anonymous=True)
        result = results.pop()[1] if flow is Flow.RETURN else Cell(node.written, anonymous=True)
        for guard, value in reversed(results):
            result = choice(guard, (value, result), node) if guard else result
        definition = running.function.node
        returned = definition.fields.get("type")
        if returned and definition["declarator"].type == "function_declarator":
            return self._storage.convert(result, self._evaluator.types.specified(returned))
        return result

    def _is_deep_enough(self, function: Function, entries: list[int], node: Node) -> bool:
        """Whether to stop a recursion that only unknown values could end, such as a walk over a tree."""
        if self._storage.guard is BLIND:
            return True
        if self._storage.guard is None and entries[-1] == self._evaluator.switches.guesses:
            return False
        if len(entries) < _BLIND_RECURSION_DEPTH:
            return False
        if not self._reach.calls_in(function.node):
            return True
        name = f"depth:{function.title}"
        depth = self._evaluator.switches.ask(
            name, SwitchKind.NUMBER, node, default=str(_BLIND_RECURSION_DEPTH)
        )
        return len(entries) >= (setting_number(depth) or 0)

    def _leave_out(self, function: Function, arguments: Sequence[Cell], node: Node) -> Value:
        """Skip a call. If no switch says that it is not made, it may have changed what it can reach."""
        if not self._reach.calls_in(function.node):
            self._recovery.forget_written(function.node)
            for target in filter(None, (pointee(each.read()) for each in arguments)):
                forget_numbers(target)
        return Cell(node.written, anonymous=True)

    def _lambda(self, node: Node) -> Function:
        names, captured = self._names, Scope(self._names.scope)
        captures = [part.strip() for part in node["captures"].text[1:-1].split(",")]
        if node not in self._lambda_names:
            self._lambda_names[node] = {
                part.text for part in node["body"].walk() if part.type == "identifier"
            }
        for name in self._lambda_names[node]:
            cell = names.scope.find(name)
            by_value = name in captures or ("=" in captures and f"&{name}" not in captures)
            is_local = (
                cell is not names.globals.cells.get(name) or not names.running.depth or name in captures
            )
            if (
                cell
                and by_value
                and is_local
                and (name in captures or cell.parent is not names.running.this or not cell.parent)
            ):
                captured.cells[name] = Cell(name, cell.type)
                self._storage.store(captured.cells[name], cell.read())
        for capture in node["captures"].children:
            if capture.type == "lambda_capture_initializer":
                name, cell = capture["left"].text, self._evaluator.locate(capture["right"])
                captured.cells[name] = cell if capture.text[0] == "&" else Cell(name, value=cell.read())
        listed = node["declarator"].fields.get("parameters") if "declarator" in node.fields else None
        return Function(
            "the lambda",
            "",
            parameters_of(listed),
            node,
            captured=captured,
            captured_this=names.running.this,
            qualifiers=names.running.qualifiers,
        )
