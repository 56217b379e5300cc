"""Run C++ statements, and the functions that the script defines."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from typing import TypeVar

from preddbg.d3d11x.cpp.declarations import RECORDS, Declarations
from preddbg.d3d11x.cpp.loops import is_counted, why_endless
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import BOOL, OPAQUE, ZERO, Cell, Function, Scope, Unknown, Value, as_int
from preddbg.d3d11x.limits import MAX_CALL_DEPTH, MAX_ITERATIONS, MAX_UNCOUNTED_LOOP_EVALUATIONS

# Definitions are collected before the run, and the rest has no effect.
_PASSIVE = (
    *("function_definition", "template_declaration", "static_assert_declaration"),
    *("namespace_alias_definition", "attribute_declaration", "type_identifier", "primitive_type"),
)
_LONG_LOOP_TURNS = 50
Outcome = TypeVar("Outcome")


class Flow(Enum):
    NEXT = auto()
    BREAK = auto()
    CONTINUE = auto()
    RETURN = auto()


class Statements(Declarations):
    def __init__(self) -> None:
        super().__init__()
        self._iterations = 0
        self._depth = 0
        self.result: Value = ZERO
        self._escapes: set[Flow] = set()  # jumps met under doubt, which are noted and not taken
        self._rules["lambda_expression"] = self._lambda
        self._rules["delete_expression"] = lambda _: ZERO

    def execute(self, node: Node) -> Flow:
        self.spend(2, node)
        match node.type:
            case "expression_statement" | "declaration":
                self.with_inputs(node, self.simple_statement)
            case "compound_statement":
                with self.inner_scope(self.scope):
                    return self.execute_all(node.children)
            case "if_statement" | "switch_statement":
                with self.inner_scope(self.scope):
                    return self._if(node) if node.type == "if_statement" else self._switch(node)
            case "for_statement" | "while_statement" | "do_statement" | "for_range_loop":
                with self.inner_scope(self.scope):
                    return self._range_loop(node) if node.type == "for_range_loop" else self._loop(node)
            case "break_statement":
                return self._jump(Flow.BREAK)
            case "continue_statement":
                return self._jump(Flow.CONTINUE)
            case "return_statement":
                self.result = (
                    self.with_inputs(node, lambda _: self.evaluate(node.first)) if node.children else ZERO
                )
                return self._jump(Flow.RETURN)
            case "namespace_definition" | "linkage_specification":
                with self.qualified_by(node):
                    return self.execute(node["body"])
            case "declaration_list" | "else_clause" | "init_statement":
                return self.execute_all(node.children)
            case "attributed_statement" | "labeled_statement":
                return self.execute(node.children[-1])
            case "try_statement":
                return self.execute(node["body"])
            case "using_declaration":
                self.use(node)
            case "type_definition" | "alias_declaration":
                self.define_alias(node)
            case "throw_statement":
                if not self.doubt:
                    raise node.error(
                        "The script throws here, so the calls after it are not made. Remove this."
                    )
            case kind if kind in (*RECORDS, "enum_specifier"):
                self.define_type(node)
            case kind if kind not in _PASSIVE or (kind == "function_definition" and self.scope.parent):
                raise node.not_understood()
        return Flow.NEXT

    def execute_all(self, nodes: Sequence[Node]) -> Flow:
        for node in nodes:
            if (flow := self.execute(node)) is not Flow.NEXT:
                return flow
        return Flow.NEXT

    def with_inputs(self, node: Node, run: Callable[[Node], Outcome]) -> Outcome:
        """Let a subclass hand a statement's `@` inputs to its calls."""
        return run(node)

    def simple_statement(self, node: Node) -> None:
        if node.type == "declaration":
            self.declare(node)
        elif node.children:
            self.evaluate(node.first)

    @contextmanager
    def inner_scope(self, parent: Scope) -> Iterator[None]:
        outer, self.scope = self.scope, Scope(parent)
        yield
        self.leave_scope()
        self.scope = outer

    def leave_scope(self) -> None:
        result = self.result
        while self.scope.at_exit:
            self.scope.at_exit.pop()()
            self.result = result

    def initialize_members(self, function: Function) -> None:
        """Let a subclass run a constructor's initialiser list."""

    def invoke(self, function: Function, arguments: Sequence[Cell], this: Cell | None, node: Node) -> Value:
        """Run a function. Parameters with no argument and no default take the global of their name."""
        if self._depth >= MAX_CALL_DEPTH:
            raise node.error(f"Functions call each other more than {MAX_CALL_DEPTH} deep. End the recursion.")
        self._count_iteration(node)
        outer = self.this, self._escapes, self.qualifiers
        self.this, self._escapes, self.qualifiers = this, set(), function.qualifiers
        self._depth += 1
        with self.inner_scope(function.captured or self.globals):
            owner = self.types.known(function.owner) or OPAQUE
            if this:
                self.scope.cells |= {name: this.member(name) for name in owner.fields or ()}
            for index, parameter in enumerate(function.parameters):
                self._pass(parameter, arguments[index] if index < len(arguments) else None)
            if function.name == function.owner:
                self.initialize_members(function)
            flow = self.execute(function.node["body"])
        self._depth -= 1
        result = self.result if flow is Flow.RETURN else Unknown(f"#{self._iterations}", function.name)
        self.this, self._escapes, self.qualifiers = outer
        returned = function.node.fields.get("type")
        plain = returned and function.node["declarator"].type == "function_declarator"
        return self.convert(result, self.types.specified(returned)) if returned and plain else result

    def _pass(self, parameter: Node, argument: Cell | None) -> None:
        declared = self.types.declared(
            self.types.specified(parameter["type"]), parameter.fields.get("declarator")
        )
        cell = Cell(declared.name, OPAQUE if declared.type.is_array else declared.type)
        if argument is None and "default_value" in parameter.fields:
            self.store(cell, self.evaluate(parameter["default_value"]))
        elif argument is None:
            cell = self.globals.cells.setdefault(declared.name, cell)
        elif declared.reference:
            cell = argument
        else:
            self.store(cell, argument.read())
        self.bind(declared.name, cell)

    def _lambda(self, node: Node) -> Function:
        captures = [part.strip() for part in node["captures"].text[1:-1].split(",")]
        if any("=" in part[1:] for part in captures):
            raise node["captures"].not_understood()
        captured = Scope(self.scope)
        for name in {part.text for part in node["body"].walk() if part.type == "identifier"}:
            cell = self.scope.find(name)
            by_value = name in captures or ("=" in captures and f"&{name}" not in captures)
            is_local = cell is not self.globals.cells.get(name) or not self._depth or name in captures
            if cell and by_value and is_local:
                captured.cells[name] = Cell(name, cell.type)
                self.store(captured.cells[name], cell.read())
        listed = node["declarator"].fields.get("parameters") if "declarator" in node.fields else None
        return Function("the lambda", "", parameters_of(listed), node, captured, self.qualifiers)

    def _jump(self, flow: Flow) -> Flow:
        if not self.doubt:
            return flow
        self._escapes.add(flow)
        return Flow.NEXT

    def _maybe(
        self, condition: Value, node: Node, run: Callable[[], object], ends: Sequence[Flow] = ()
    ) -> Flow:
        """Run statements under doubt. They may not jump out, except to the ends of their own construct."""
        outer, self._escapes = self._escapes, set()
        self.under_doubt(condition, node, run)
        escaped, self._escapes = self._escapes.difference(ends), outer
        if escaped and not self.doubt:
            raise self.no_value(condition, node, "the path through the code")
        outer |= escaped
        return Flow.NEXT

    def _condition(self, node: Node) -> Value:
        if node.type != "condition_clause":
            return self.evaluate(node)
        return self.with_inputs(node, self._clause)

    def _clause(self, node: Node) -> Value:
        if "initializer" in node.fields:
            self.execute(node["initializer"])
        if node["value"].type != "declaration":
            return self.evaluate(node["value"])
        cell = self.declare(node["value"])
        return cell.read() if cell else ZERO

    def _if(self, node: Node) -> Flow:
        condition = self._condition(node["condition"])
        arms = [node.fields[name] for name in ("consequence", "alternative") if name in node.fields]
        truth = None if self.doubt else self.truth(condition)
        if truth is None:
            return self._maybe(condition, node["condition"].children[-1], lambda: self.execute_all(arms))
        return self.execute_all(arms[:1] if truth else arms[1:])

    def _switch(self, node: Node) -> Flow:
        value = self._condition(node["condition"])
        cases = node["body"].children
        if stray := next((case for case in cases if case.type != "case_statement"), None):
            raise stray.not_understood()
        bodies = [[child for child in case.children if child.field != "value"] for case in cases]
        known = as_int(value)
        if known is None or self.doubt:
            every = [statement for body in bodies for statement in body]
            return self._maybe(value, node["condition"], lambda: self.execute_all(every), [Flow.BREAK])
        labels = [
            self.integer(case["value"], "this case") if "value" in case.fields else None for case in cases
        ]
        start = next((labels.index(label) for label in (known.value, None) if label in labels), len(cases))
        flow = self.execute_all([statement for body in bodies[start:] for statement in body])
        return Flow.NEXT if flow is Flow.BREAK else flow

    def _loop(self, node: Node) -> Flow:
        if start := node.fields.get("initializer"):
            (self.declare if start.type == "declaration" else self.evaluate)(start)
        test, update = node.fields.get("condition"), node.fields.get("update")

        def iterate() -> Flow:
            self._count_iteration(node)
            flow = self.execute(node["body"])
            if update and flow in (Flow.NEXT, Flow.CONTINUE):
                self.evaluate(update)
            return flow

        flow = iterate() if node.type == "do_statement" and not self.doubt else Flow.NEXT
        turns = 0
        deadline: int | None = self.evaluations + MAX_UNCOUNTED_LOOP_EVALUATIONS
        while flow in (Flow.NEXT, Flow.CONTINUE):
            condition = self._condition(test) if test else BOOL.of(1)
            truth = None if self.doubt else self.truth(condition)
            if truth is None:
                return self._maybe(condition, test or node, iterate, [Flow.BREAK, Flow.CONTINUE])
            turns += 1
            if truth and turns == _LONG_LOOP_TURNS:
                self._refuse_endless(node)
            if truth and deadline and turns >= _LONG_LOOP_TURNS and self.evaluations > deadline:
                self._refuse_uncounted(node, turns)
                deadline = None
            flow = iterate() if truth else Flow.BREAK
        return Flow.NEXT if flow is Flow.BREAK else flow

    def _refuse_endless(self, loop: Node) -> None:
        if cause := why_endless(self, loop, MAX_ITERATIONS):
            raise loop.error(
                f"This loop runs more than {MAX_ITERATIONS:,} times: {cause}. Make it end sooner."
            )

    def _refuse_uncounted(self, loop: Node, turns: int) -> None:
        if not is_counted(self, loop, MAX_ITERATIONS):
            raise loop.error(
                f"This loop has not ended after {turns:,} turns. Check its condition, "
                "or give it a plain count, as in `for (UINT i = 0; i < 100; ++i)`."
            )

    def _range_loop(self, node: Node) -> Flow:
        if "initializer" in node.fields:
            self.execute(node["initializer"])
        items = node["right"]
        if items.type == "initializer_list":
            cells = [self.locate(item) for item in items.children]
            array = Cell(items.written, members=dict(enumerate(cells)))
            length: int | None = len(cells)
        else:
            value = self.evaluate(items)
            array = value if isinstance(value, Cell) else Cell(items.written)
            length = array.type.length
        if length is None or self.doubt:
            self._pass(node, Cell(items.written))
            unknown = Unknown("", f"{items.written}.size()")
            return self._maybe(
                unknown, items, lambda: self.execute(node["body"]), [Flow.BREAK, Flow.CONTINUE]
            )
        for index in range(length):
            self._count_iteration(node)
            self._pass(node, array.member(index))
            flow = self.execute(node["body"])
            if flow in (Flow.BREAK, Flow.RETURN):
                return Flow.NEXT if flow is Flow.BREAK else flow
        return Flow.NEXT

    def _count_iteration(self, node: Node) -> None:
        self._iterations += 1
        if self._iterations > MAX_ITERATIONS:
            raise node.error(
                f"Loops and functions run more than {MAX_ITERATIONS:,} times in all. "
                "Check that this ends, or lower its count."
            )


def parameters_of(listed: Node | None) -> tuple[Node, ...]:
    return tuple(
        each for each in (listed.children if listed else ()) if each.text != "void" and "type" in each.fields
    )
