"""The rules for literals, names and operators."""

import re
from collections.abc import Callable

from preddbg.d3d11x.cpp import arithmetic
from preddbg.d3d11x.cpp.evaluator import Evaluator
from preddbg.d3d11x.cpp.storage import BLIND, choice
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import (
    BOOL,
    OPAQUE,
    UINT64,
    ZERO,
    Cell,
    Int,
    Pointer,
    Type,
    Unknown,
    Value,
    as_unknown,
    field_offsets,
    formula,
    pointee,
    possible_values,
)


class Expressions:
    """`calls_in` counts the GPU calls in a node, and `construct` builds a value from a list in braces."""

    def __init__(
        self,
        evaluator: Evaluator,
        calls_in: Callable[[Node], int],
        construct: Callable[[Type, Node, str], Value],
    ) -> None:
        self._evaluator = evaluator
        self._evaluate = evaluator.evaluate
        self._names = evaluator.names
        self._storage = evaluator.storage
        self._switches = evaluator.switches
        self._calls_in = calls_in
        self._construct = construct
        self._numbers: dict[Node, Value] = {}

    def install(self) -> None:
        evaluator, names = self._evaluator, self._names
        places: dict[str, Callable[[Node], Cell]] = {
            "identifier": lambda node: names.variable(node.text),
            "type_identifier": lambda node: names.variable(node.text),
            "qualified_identifier": lambda node: names.qualified_variable(node.text),
            "parenthesized_expression": lambda node: evaluator.locate(node.first),
            "field_expression": self._member,
            "subscript_expression": self._element,
            "pointer_expression": self._through_pointer,
        }
        evaluator.place_rules |= places
        evaluator.value_rules |= dict.fromkeys(places, self._read)
        evaluator.value_rules |= {
            "identifier": lambda node: names.variable(node.text).read(),
            "number_literal": self._number,
            "string_literal": lambda node: re.sub(r"\\(.)", r"\1", node.text.partition('"')[2][:-1]),
            "raw_string_literal": lambda node: node.text.partition("(")[2].rpartition(")")[0],
            "concatenated_string": self._concatenated,
            "char_literal": lambda node: Int(ord(node.text[1])) if len(node.text) == 3 else _opaque(node),
            "user_defined_literal": lambda node: (
                self._number(node) if node.text.endswith("i64") else _opaque(node)
            ),
            "true": lambda _: BOOL.of(1),
            "false": lambda _: BOOL.of(0),
            "null": lambda _: ZERO,
            "this": lambda _: Pointer(names.running.this or names.variable("this")),
            "parenthesized_expression": lambda node: self._evaluate(node.first),
            "comma_expression": lambda node: [self._evaluate(part) for part in node.children][-1],
            "unary_expression": self._unary,
            "binary_expression": self._binary,
            "conditional_expression": self._conditional,
            "assignment_expression": self._assignment,
            "update_expression": self._update,
            "cast_expression": self._cast,
            "sizeof_expression": self._sizeof,
            "offsetof_expression": self._offsetof,
        }

    def _number(self, node: Node) -> Value:
        if node not in self._numbers:
            self._numbers[node] = arithmetic.number(node)
        return self._numbers[node]

    def _concatenated(self, node: Node) -> str:
        return "".join([part for part in map(self._evaluate, node.children) if isinstance(part, str)])

    def _read(self, node: Node) -> Value:
        return self._evaluator.locate(node).read()

    def _member(self, node: Node) -> Cell:
        argument = node["argument"]
        if argument.type == "this":
            return self._names.own_member(node.last_name)
        value = self._evaluate(argument)
        cell = pointee(value) or _stand_in(value, argument)
        cell.is_object |= node["operator"].type == "->" and not isinstance(value, Pointer)
        return cell.member(node.last_name)

    def _element(self, node: Node) -> Cell:
        return self._storage.element(self._evaluate(node["argument"]), self._evaluate(node["indices"].first))

    def _through_pointer(self, node: Node) -> Cell:
        if node["operator"].type == "&":
            cell = self._evaluator.locate(node["argument"])
            cell.is_addressed = True
            return Cell(node.written, value=Pointer(cell))
        value = self._evaluate(node["argument"])
        if isinstance(value, Cell) and not (value.type.is_array or (value.type.element or OPAQUE).integer):
            return value
        return self._storage.element(value, ZERO)

    def _unary(self, node: Node) -> Value:
        symbol, value = arithmetic.operator_of(node), self._evaluate(node["argument"])
        truth = self._switches.truth(value, node) if symbol == "!" else None
        return arithmetic.unary(symbol, value, node) if truth is None else BOOL.of(not truth)

    def _binary(self, node: Node) -> Value:
        symbol, left = arithmetic.operator_of(node), self._evaluate(node["left"])
        if symbol in ("&&", "||"):
            return self._logical(node, left, symbol)
        if symbol == "/" and not isinstance(left, Int) and (length := self._element_count(node)):
            return length
        right = self._evaluate(node["right"])
        if isinstance(left, Int) and isinstance(right, Int):
            return arithmetic.on_integers(symbol, left, right, node)
        if symbol in ("==", "!=") and (equal := self._switches.are_equal(left, right, node)) is not None:
            return BOOL.of(equal == (symbol == "=="))
        return arithmetic.binary(symbol, left, right, node)

    def _element_count(self, node: Node) -> Value | None:
        """Read `sizeof(a) / sizeof(a[0])`, which needs no size of an element."""
        whole, part = (re.sub(r"[\s()]", "", node[side].text) for side in ("left", "right"))
        name = whole.removeprefix("sizeof")
        if name.isidentifier() and name != whole and part.startswith("sizeof"):
            array = self._names.variable(name)
            element = (array.type.element or OPAQUE).name
            return array.size if part.removeprefix("sizeof") in (f"{name}[0]", f"*{name}", element) else None
        return None

    def _logical(self, node: Node, left: Value, symbol: str) -> Value:
        decisive = symbol == "||"
        first = self._switches.truth(left, node)
        if first is None and self._may_decide(node["right"]):
            first = self._switches.decide(left, not decisive, node["left"])
        if first is decisive:
            return BOOL.of(decisive)
        if first is None:
            right = self._guarded(formula("!", (left,), node) if decisive else left, node["right"])
        else:
            right = self._evaluate(node["right"])
        second = self._switches.truth(right, node)
        if second is decisive or (first is not None and second is not None):
            return BOOL.of(bool(second))
        if first is not None or second is not None:
            return formula("!=", (as_unknown(left if first is None else right), ZERO), node)
        return formula(symbol, (as_unknown(left), as_unknown(right)), node)

    def _conditional(self, node: Node) -> Value:
        condition = self._evaluate(node["condition"])
        first, second = node["consequence"], node["alternative"]
        truth = self._switches.truth(condition, node)
        if truth is None and (self._may_decide(first) or self._may_decide(second)):
            wanted = self._calls_in(first) >= self._calls_in(second)
            truth = self._switches.decide(condition, wanted, node["condition"])
        if truth is not None:
            return self._evaluate(first if truth else second)
        arms = self._guarded(condition, first), self._guarded(formula("!", (condition,), node), second)
        return choice(condition, arms, node)

    def _may_decide(self, governed: Node) -> bool:
        return self._storage.guard is not BLIND and self._calls_in(governed) > 0

    def _guarded(self, condition: Value, node: Node) -> Value:
        outer = self._storage.narrow(condition, node)
        try:
            return self._evaluate(node)
        finally:
            self._storage.guard = outer

    def _assignment(self, node: Node) -> Value:
        symbol = node["operator"].type
        if node["right"].type == "initializer_list":
            cell = self._evaluator.locate(node["left"])
            value = self._construct(cell.type, node["right"], cell.name)
        else:
            value = self._evaluate(node["right"])
            cell = self._evaluator.locate(node["left"])
        if symbol != "=":
            value = arithmetic.binary(symbol[:-1], cell.read(), value, node)
        self._storage.assign(cell, value)
        return cell.read()

    def _update(self, node: Node) -> Value:
        cell = self._evaluator.locate(node["argument"])
        before = cell.read()
        self._storage.assign(cell, arithmetic.binary(node["operator"].type[0], before, Int(1), node))
        return cell.read() if node.text[0] in "+-" else before

    def _cast(self, node: Node) -> Value:
        return self._storage.cast(
            self._evaluate(node["value"]), self._evaluator.types.described(node["type"])
        )

    def _sizeof(self, node: Node) -> Value:
        types, operand = self._evaluator.types, node.first
        while operand.type == "parenthesized_expression":
            operand = operand.first
        if operand.type == "type_descriptor" and not self._names.scope.find(operand.text):
            kind = types.described(operand)
        elif operand.type == "type_descriptor":
            kind = self._names.variable(operand.text).type
        else:
            kind = types.known(operand.last_name) or self._evaluator.locate(operand).type
        return _opaque(node) if kind.size_bytes is None else UINT64.of(kind.size_bytes)

    def _offsetof(self, node: Node) -> Value:
        kind = self._evaluator.types.described(node["type"])
        offsets = field_offsets(kind.fields or {}) if kind.size_bytes else {}
        member = node["member"].text
        return UINT64.of(offsets[member]) if member in offsets else _opaque(node)


def _opaque(node: Node) -> Unknown:
    return Unknown(node.written, node.written)


def _stand_in(value: Value, node: Node) -> Cell:
    """The object behind a pointer that names none, or several. If only one is not null, it is that one."""
    objects = [cell for each in possible_values(value) if (cell := pointee(each))]
    if len(objects) == 1:
        return objects[0]
    return Cell(node.written)
