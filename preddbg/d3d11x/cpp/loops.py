"""Tell from a loop's text that it cannot end, or cannot end in time, without running it."""

import re

from preddbg.d3d11x.cpp import arithmetic
from preddbg.d3d11x.cpp.expressions import Expressions
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import Cell, Int
from preddbg.d3d11x.progress import paced

_LOOPS = ("for_statement", "while_statement", "do_statement", "for_range_loop")
_PLAIN = ("identifier", "number_literal", "true", "false", "condition_clause", "parenthesized_expression")
_OPERATORS = ("binary_expression", "unary_expression", "!", "<", "<=", ">", ">=", "==", "!=")
_COUNTS = re.compile(r"(?:\+\+|--) *\w+|\w+ *(?:\+\+|--|[-+]= *\d+)")
_NAME = re.compile(r"[^\W\d]\w*")
_EXITS = ("return_statement", "goto_statement", "throw_statement")


def why_endless(evaluator: Expressions, loop: Node, turns: int) -> str | None:
    """Say why a loop whose condition holds now will still run after so many turns, if that is certain."""
    test, update, body = loop.fields.get("condition"), loop.fields.get("update"), loop["body"]
    parts = list(test.walk()) if test else []
    evaluator.spend(sum(1 for _ in body.walk()))
    if _can_leave(body, breaks=True) or (test and not _is_plain(test)):
        return None
    read = {evaluator.variable(part.text) for part in parts if part.type == "identifier"}
    if not read:
        return "nothing leaves it"
    if any(cell.parent or cell.is_addressed or not isinstance(cell.value, Int) for cell in read):
        return None
    in_body, in_update = _written(evaluator, body), _written(evaluator, update) if update else set()
    if test is None or in_body is None or in_update is None or read & in_body:
        return None
    if not read & in_update:
        return f"nothing in it changes {' or '.join(sorted(cell.name for cell in read))}"
    if update and _holds_throughout(evaluator, test, update, turns):
        return f"`{test.written}` stays true under `{update.written}`"
    return None


def is_counted(evaluator: Expressions, loop: Node, turns: int) -> bool:
    """Whether a loop's header steps a counter that may reach its end within so many turns."""
    test, update = loop.fields.get("condition"), loop.fields.get("update")
    if not test or not update or test.type != "binary_expression":
        return False
    if set(_NAME.findall(test.text)).isdisjoint(_NAME.findall(update.text)):
        return False
    return not (_is_plain(test) and _holds_throughout(evaluator, test, update, turns))


def _is_plain(test: Node) -> bool:
    return all(part.type in (*_PLAIN, *_OPERATORS) for part in test.walk())


def _can_leave(node: Node, breaks: bool) -> bool:
    if node.type in _EXITS or (breaks and node.type == "break_statement"):
        return True
    breaks = breaks and node.type not in (*_LOOPS, "switch_statement")
    return any(_can_leave(child, breaks) for child in node.children)


def _written(evaluator: Expressions, code: Node) -> set[Cell] | None:
    """The plain variables that code may change by name. None if it could change any."""
    targets = []
    for node in code.walk():
        if node.type in ("assignment_expression", "update_expression", "pointer_expression"):
            targets.append(node.first)
        elif node.type == "init_declarator" and "&" in node.first.text:
            targets.append(node.children[-1])
        elif node.type == "call_expression":
            name = node["function"].last_name
            if name == "swap" or evaluator.scope.find(name):
                return None
        elif not node.children and (evaluator.defines(node.text) or evaluator.defines(f"~{node.text}")):
            return None
    if any(each.type not in ("identifier", "subscript_expression", "field_expression") for each in targets):
        return None
    return {evaluator.variable(each.text) for each in targets if each.type == "identifier"}


def _holds_throughout(evaluator: Expressions, test: Node, update: Node, turns: int) -> bool:
    """Count through a header such as `i >= 0; --i`."""
    if test.type != "binary_expression" or not _COUNTS.fullmatch(update.text):
        return False
    counter, symbol = update.first.text, arithmetic.operator_of(test)
    if test["left"].text != counter or any(part.text == counter for part in test["right"].walk()):
        return False
    value, bound = evaluator.evaluate(test["left"]), evaluator.evaluate(test["right"])
    step = evaluator.evaluate(update["right"]) if "right" in update.fields else Int(1)
    if not (isinstance(value, Int) and isinstance(bound, Int) and isinstance(step, Int)):
        return False
    delta = step.value if update["operator"].type[0] == "+" else -step.value
    return all(
        evaluator.truth(arithmetic.binary(symbol, value.type.of(value.value + turn * delta), bound, test))
        for turn in paced(range(turns))
    )
