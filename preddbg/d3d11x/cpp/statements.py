"""The rules for blocks, branches and jumps."""

from collections.abc import Callable, Sequence

from preddbg.d3d11x.cpp import arithmetic
from preddbg.d3d11x.cpp.activation import Flow
from preddbg.d3d11x.cpp.evaluator import Evaluator, ThrownError
from preddbg.d3d11x.cpp.forks import Forks
from preddbg.d3d11x.cpp.host import Host
from preddbg.d3d11x.cpp.storage import BLIND
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import BOOL, ZERO, Cell, Scope, Unknown, Value, formula

# Definitions are collected before the run, and the rest has no effect.
_PASSIVE = (
    *("function_definition", "template_declaration", "static_assert_declaration", "template_instantiation"),
    *("namespace_alias_definition", "attribute_declaration", "type_identifier", "primitive_type"),
)


class Statements:
    """`declare` runs a declaration and returns its last variable."""

    def __init__(
        self, evaluator: Evaluator, forks: Forks, *, host: Host, declare: Callable[[Node], Cell | None]
    ) -> None:
        self._evaluator = evaluator
        self._names = evaluator.names
        self._storage = evaluator.storage
        self._forks = forks
        self._host = host
        self._declare = declare

    def install(self) -> None:
        execute = self._evaluator.execute
        self._evaluator.statement_rules |= {
            **dict.fromkeys(_PASSIVE, lambda _: Flow.NEXT),
            **dict.fromkeys(("translation_unit", "declaration_list", "else_clause"), self._children),
            **dict.fromkeys(("namespace_definition", "linkage_specification"), self._namespace),
            **dict.fromkeys(("attributed_statement", "labeled_statement"), lambda n: execute(n.children[-1])),
            "init_statement": self._children,
            "expression_statement": lambda node: self._host.with_inputs(node, self._expression),
            "compound_statement": self.scoped(self._children),
            "if_statement": self.scoped(self._if),
            "switch_statement": self.scoped(self._switch),
            "try_statement": self._try,
            "break_statement": lambda _: self._jump(Flow.BREAK),
            "continue_statement": lambda _: self._jump(Flow.CONTINUE),
            "goto_statement": self._goto,
            "return_statement": self._return,
            "throw_statement": self._throw,
        }

    def scoped(self, rule: Callable[[Node], Flow]) -> Callable[[Node], Flow]:
        """Give a rule a scope of its own, which also ends the local premises that it makes."""
        evaluator, premises = self._evaluator, self._evaluator.premises

        def run(node: Node) -> Flow:
            local = premises.local
            flow = evaluator.in_scope(Scope(self._names.scope), rule, node)
            if premises.local is not local and not self._forks.jumps(node):
                premises.local = local
            return flow

        return run

    def condition(self, node: Node) -> Value:
        if node.type != "condition_clause":
            return self._evaluator.evaluate(node)
        return self._host.with_inputs(node, self._clause)

    def rejoin(self, guard: Unknown | None, flow: Flow, ends: Sequence[Flow]) -> Flow:
        """End a loop or switch that began under `guard`. The jumps in `ends` lead to just after it."""
        running = self._names.running
        if self._storage.guard is guard and not running.escapes:
            return Flow.NEXT if flow in ends else flow
        running.escapes = (running.escapes | {flow}) - {Flow.NEXT, *ends}
        self._storage.guard = BLIND if running.escapes else guard
        return Flow.NEXT

    def _children(self, node: Node) -> Flow:
        return self._sequence(node.children)

    def _sequence(self, nodes: Sequence[Node]) -> Flow:
        execute = self._evaluator.execute
        index = 0
        while index < len(nodes):
            flow = execute(nodes[index])
            index += 1
            if flow is Flow.GOTO and (target := _labelled(nodes, self._names.running.label)) is not None:
                self._evaluator.budget.turn(nodes[target])
                index = target
            elif flow is not Flow.NEXT:
                return flow
        return Flow.NEXT

    def _namespace(self, node: Node) -> Flow:
        with self._names.qualified_by(node):
            return self._evaluator.execute(node["body"])

    def _expression(self, node: Node) -> Flow:
        if node.children:
            self._evaluator.evaluate_statement(node.first)
        return Flow.NEXT

    def _clause(self, node: Node) -> Value:
        if "initializer" in node.fields:
            self._evaluator.execute(node["initializer"])
        if node["value"].type != "declaration":
            return self._evaluator.evaluate(node["value"])
        cell = self._declare(node["value"])
        return cell.read() if cell else ZERO

    def _if(self, node: Node) -> Flow:
        condition = self.condition(node["condition"])
        first, second = node["consequence"], node.fields.get("alternative")
        if self._storage.guard is BLIND:
            return self._sequence([first, second] if second else [first])
        truth = self._evaluator.switches.truth(condition, node)
        if truth is None:
            truth = self._forks.choose(node, condition)
        if truth is None:
            return self._both_arms(node, condition)
        arm = first if truth else second
        return self._evaluator.execute(arm) if arm else Flow.NEXT

    def _both_arms(self, node: Node, condition: Value) -> Flow:
        """Run each arm under its guard. If one jumps, what follows is guarded too."""
        storage = self._storage
        outer = storage.guard
        arms = (
            (node["consequence"], condition),
            (node.fields.get("alternative"), formula("!", (condition,), node)),
        )
        flows: set[Flow] = set()
        going_on: list[Unknown | None] = []
        is_plain = True
        for arm, guard in arms:
            storage.guard = outer
            storage.narrow(guard, node)
            entered = storage.guard
            flow = self._evaluator.execute(arm) if arm else Flow.NEXT
            flows.add(flow)
            going_on += [storage.guard] if flow is Flow.NEXT else []
            is_plain &= storage.guard is entered
        if len(flows) == 1 and is_plain and Flow.GOTO not in flows:
            storage.guard = outer
            return flows.pop()
        self._names.running.escapes |= flows - {Flow.NEXT}
        storage.guard = going_on[0] if len(going_on) == 1 and Flow.GOTO not in flows else BLIND
        return Flow.NEXT

    def _switch(self, node: Node) -> Flow:
        value = self.condition(node["condition"])
        running, guard = self._names.running, self._storage.guard
        cases = _cases(node["body"])
        outer_escapes, running.escapes = running.escapes, set()
        running.breakable.append(node)
        try:
            start = None if guard is BLIND else self._case_taken(node, value, cases)
            if start is None:
                self._storage.guard = BLIND
            body = [each for case in cases[start or 0 :] for each in _statements_of(case)]
            return self.rejoin(guard, self._sequence(body), [Flow.BREAK])
        finally:
            running.breakable.pop()
            running.escapes |= outer_escapes

    def _case_taken(self, node: Node, value: Value, cases: Sequence[Node]) -> int | None:
        """Return the index to start at, or None if it is unknown and no GPU call depends on it."""
        switches = self._evaluator.switches
        matches: dict[int, Value] = {}
        for index, case in enumerate(cases):
            if case.type == "case_statement" and "value" in case.fields:
                label = self._evaluator.evaluate(case["value"])
                equal = switches.are_equal(value, label, node)
                match = arithmetic.binary("==", value, label, case) if equal is None else BOOL.of(equal)
                truth = switches.truth(match, node)
                if truth:
                    return index
                if truth is None:
                    matches[index] = match
        defaults = (
            i for i, case in enumerate(cases) if case.type == "case_statement" and "value" not in case.fields
        )
        default = next(defaults, len(cases))
        if not matches:
            return default
        if not self._forks.governs(node):
            return None
        best = max([*matches, default], key=self._gains(node, cases).__getitem__)
        with self._forks.deciding(node):
            order = sorted(matches, key=lambda index: index != best)
            taken = [
                index for index in order if switches.decide(matches[index], index == best, node["condition"])
            ]
        return taken[0] if taken else default

    def _gains(self, node: Node, cases: Sequence[Node]) -> list[int]:
        """Weigh each case by the first statements that it comes to. The last is for no case at all."""
        gains = [0]
        for case in reversed(cases):
            if statements := _statements_of(case):
                gains.append(self._forks.gain(case, node) - ("assert" in statements[-1].text.lower()))
            else:
                gains.append(gains[-1])
        return gains[::-1]

    def _try(self, node: Node) -> Flow:
        try:
            return self._evaluator.execute(node["body"])
        except ThrownError:
            return self._evaluator.execute(node.children[1]["body"]) if node.children[1:] else Flow.NEXT

    def _jump(self, flow: Flow) -> Flow:
        if self._storage.guard is not BLIND:
            return flow
        self._names.running.escapes.add(flow)
        return Flow.NEXT

    def _goto(self, node: Node) -> Flow:
        self._names.running.label = node["label"].text
        return self._jump(Flow.GOTO)

    def _return(self, node: Node) -> Flow:
        value = (
            self._host.with_inputs(node, lambda _: self._evaluator.evaluate(node.first))
            if node.children
            else ZERO
        )
        self._names.running.results.append((self._storage.guard, value))
        return self._jump(Flow.RETURN)

    def _throw(self, node: Node) -> Flow:
        if self._storage.guard is None:
            raise ThrownError(node)
        return Flow.NEXT


def _labelled(nodes: Sequence[Node], label: str) -> int | None:
    found = (
        i for i, node in enumerate(nodes) if node.type == "labeled_statement" and node["label"].text == label
    )
    return next(found, None)


def _cases(body: Node) -> list[Node]:
    """A switch's cases, and any statements between them. A block that starts with a case is opened up."""
    cases = []
    for child in body.children:
        is_wrapper = child.type == "compound_statement" and any(
            n.type == "case_statement" for n in child.children
        )
        cases += _cases(child) if is_wrapper else [child]
    return cases


def _statements_of(case: Node) -> list[Node]:
    if case.type != "case_statement":
        return [case]
    return [child for child in case.children if child.field != "value"]
