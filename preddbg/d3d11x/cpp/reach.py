"""Which code can reach the GPU, going by its text. That tells a switch from a condition that needs none."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from enum import IntEnum
from itertools import accumulate

from preddbg.d3d11x.cpp.functions import Functions
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import Function
from preddbg.progress import Progress, part, tracked

_RUNS_CODE = ("call_expression", "declaration", "new_expression")
_MOST_LOCAL_METHODS = 8  # that may stand between a function's start and one of its own calls
_NAMES_NO_VALUE = ("function", "declarator", "name")  # fields that an identifier can fill
_ASSIGNS = ("assignment_expression", "update_expression")
_BLANK = re.compile(r"(?i)[{( ]*(?:|0[ul]*|-1|~0[ul]*|false|true)[ )}]*")  # as an initial value


class Weight(IntEnum):
    """How much a call matters."""

    NONE = 0
    DRAW = 1  # outside a query, it changes no other verdict
    STATE = 2


class _Tally:
    """Sums what stands in any range of the text."""

    def __init__(self, amounts: Iterable[tuple[Node, int]]) -> None:
        ordered = sorted((node.span[1] - 1, amount) for node, amount in amounts)
        self._places = [place for place, _ in ordered]
        self._sums = [0, *accumulate(amount for _, amount in ordered)]

    def within(self, start: int, end: int) -> int:
        return self._sums[bisect_left(self._places, end)] - self._sums[bisect_left(self._places, start)]


class Reach:
    """`weigh` judges a call by itself, and `described` holds the statements that have `@` inputs."""

    def __init__(
        self,
        nodes: list[Node],
        functions: Functions,
        *,
        weigh: Callable[[Node], Weight],
        described: Container[Node],
        progress: Progress,
    ) -> None:
        self.described = described
        self._functions = functions
        self._owners = self._owners_of(
            [node for node in nodes if node.type in _RUNS_CODE or node in described]
        )
        self.callees = {
            node: found
            for node, owner in tracked(self._owners.items(), part(progress, 0, 0.5))
            if node.type in _RUNS_CODE and (found := functions.meant_by(node, owner))
        }
        self._weights = {
            node: weigh(node)
            for node in tracked(self._owners, part(progress, 0.5, 1))
            if node.type == "call_expression"
        }
        self._weights |= {node: Weight.STATE for node in self._owners if node in described}
        self._function_weights: dict[Function | None, Weight] = defaultdict(lambda: Weight.NONE)
        self._spread()
        self._held = _held_code(nodes, functions)
        self._calls = self._count()
        if any(map(self.calls_in, self._held)):
            self._weights |= {node: Weight.STATE for node in self._owners if self._calls_a_value(node)}
            self._spread()
            self._calls = self._count()
        steps = {node.fields.get("update") for node in nodes if node.type == "for_statement"}
        lasting = [node for node in nodes if node.type in _ASSIGNS and node not in steps]
        lasting += [node for node, weight in self._weights.items() if weight is Weight.STATE]
        self._lasting = _Tally((node, 1) for node in (*lasting, *self.callees))
        self._sites = list(self._owners)
        self._starts = [node.span[0] for node in self._sites]
        self._written: dict[Node, frozenset[str]] = {}
        self._blanks: dict[Node, frozenset[str]] = {}

    def calls_in(self, node: Node | None) -> int:
        return self._calls.within(*node.span) if node and node.is_in_script else 0

    def calls_between(self, start: int, end: int) -> int:
        return self._calls.within(start, end) if start < end else 0

    def only_draws(self, start: int, end: int) -> bool:
        """Whether a range of the text leaves no mark but its draws."""
        return not self._lasting.within(start, end)

    def weight(self, function: Function) -> Weight:
        return self._function_weights[function]

    def callers(self) -> dict[Function, set[Function | None]]:
        found: dict[Function, set[Function | None]] = defaultdict(set)
        for node, callees in self.callees.items():
            for callee in callees:
                found[callee].add(self._owners[node])
        return found

    def bodies(self, code: Node) -> list[Node]:
        """Some code, and all the functions and lambdas that it may lead to."""
        found = {code: None}
        pending = [code]
        while pending:
            start, end = pending.pop().span
            for node in self._sites[bisect_left(self._starts, start) : bisect_left(self._starts, end)]:
                called = [each.node for each in self.callees.get(node, ())]
                called += self._held if self._calls_a_value(node) else ()
                pending += [each for each in called if each not in found]
                found |= dict.fromkeys(called)
        return list(found)

    def written(self, code: Node) -> frozenset[str]:
        """The variables that code may change, itself or through the functions that it calls."""
        if code not in self._written:
            names: set[str] = set()
            for body in self.bodies(code):
                own = (
                    _declared_in(body) if body.type in ("function_definition", "lambda_expression") else set()
                )
                for node in body.walk():
                    names.update({_root_name(target) for target in self._targets(node)} - own)
            self._written[code] = frozenset(names - {""})
        return self._written[code]

    def blanks(self, body: Node) -> frozenset[str]:
        """The variables that a function declares like `int count = 0`, and never changes itself.

        They are not const, so they are there for a callee to fill in through a reference.
        """
        if body not in self._blanks:
            nodes = list(body.walk())
            changed = {_root_name(target) for node in nodes for target in self._targets(node)}
            self._blanks[body] = frozenset(name for node in nodes for name in _left_blank(node)) - changed
        return self._blanks[body]

    def _targets(self, node: Node) -> list[Node]:
        if node.type in _ASSIGNS or (node.type == "pointer_expression" and node.text[0] == "&"):
            return [node.first]
        if node.type == "init_declarator" and "&" in node.first.text:
            return [node.children[-1]]
        if node.type != "call_expression":
            return []
        by_reference = node["function"].last_name == "swap" or any(
            "&" in parameter.text and "const" not in parameter.text
            for each in self.callees.get(node, ())
            for parameter in each.parameters
        )
        return node["arguments"].children if by_reference else []

    def _calls_a_value(self, node: Node) -> bool:
        """Whether a call may be of a lambda or through a pointer, since it names no function."""
        if node.type != "call_expression" or node in self.callees:
            return False
        callee = node["function"]
        if callee.type in ("identifier", "field_expression"):
            name = callee.last_name
            return name in self._functions.variable_types or name in self._functions.auto_variables
        return callee.type in ("subscript_expression", "parenthesized_expression")

    def _owners_of(self, nodes: list[Node]) -> dict[Node, Function | None]:
        functions = sorted(self._functions.all, key=lambda function: function.node.span)
        starts = [function.node.span[0] for function in functions]
        owners: dict[Node, Function | None] = {}
        for node in nodes:
            before = bisect_left(starts, node.span[0] + 1)
            near = reversed(functions[max(before - _MOST_LOCAL_METHODS, 0) : before])
            owners[node] = next((each for each in near if node.span[1] <= each.node.span[1]), None)
        return owners

    def _spread(self) -> None:
        """Give each function the greatest weight of any call that it can lead to."""
        callers = self.callers()
        pending = [(self._owners[node], weight) for node, weight in self._weights.items() if weight]
        while pending:
            function, weight = pending.pop()
            if self._function_weights[function] < weight:
                self._function_weights[function] = weight
                pending += [(caller, weight) for caller in callers.get(function, ())] if function else []

    def _count(self) -> _Tally:
        """Count each call of a function as many times as that has calls of its own."""
        direct = _Tally((node, 1) for node, weight in self._weights.items() if weight)
        amounts = {node: 1 for node, weight in self._weights.items() if weight}
        for node, callees in self.callees.items():
            if counts := [max(direct.within(*each.node.span), 1) for each in callees if self.weight(each)]:
                amounts[node] = max(counts)
        return _Tally(amounts.items())


def _held_code(nodes: list[Node], functions: Functions) -> list[Node]:
    """The code that a variable may hold: each lambda, and each function that is named as a value."""
    names = {node.text for node in nodes if node.type == "identifier" and node.field not in _NAMES_NO_VALUE}
    named = [each.node for each in functions.all if each.name in names and not each.owner]
    return [node for node in nodes if node.type == "lambda_expression"] + named


def _declared_in(function: Node) -> set[str]:
    """The names of a function's own variables, other than pointers and references."""
    declarators = (node for node in function.walk() if node.field == "declarator")
    plain = (node.fields["declarator"] if node.type == "init_declarator" else node for node in declarators)
    return {node.text for node in plain if node.type == "identifier"}


def _left_blank(declaration: Node) -> list[str]:
    if declaration.type != "declaration":
        return []
    parts = declaration.children
    if any(each.type == "type_qualifier" and each.text.startswith("const") for each in parts):
        return []
    initialised = (each for each in parts if each.type == "init_declarator")
    return [each.first.text for each in initialised if _BLANK.fullmatch(each.children[-1].text)]


def _root_name(node: Node) -> str:
    """The variable that an expression is a part of: `a` in `a.b[1]`, and `m` in `this->m`."""
    while node.type not in ("identifier", "qualified_identifier"):
        if node.type == "field_expression" and node.first.type == "this":
            return node.last_name
        inner = node.fields.get("argument") or node.fields.get("value") or node.fields.get("function")
        if inner is None and node.type != "parenthesized_expression":
            return ""
        node = inner or node.first
    return node.text
