"""Tell from a loop's text whether it counts towards an end, or cannot end at all."""

import re

from preddbg.d3d11x.cpp import arithmetic
from preddbg.d3d11x.cpp.evaluator import Evaluator
from preddbg.d3d11x.cpp.forks import LOOPS
from preddbg.d3d11x.cpp.reach import Reach
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import BOOL, Cell, Int, as_int
from preddbg.d3d11x.limits import MAX_ITERATIONS

_PLAIN = (
    *("identifier", "number_literal", "true", "false", "condition_clause", "parenthesized_expression"),
    *("binary_expression", "unary_expression"),
)
_COUNTS = re.compile(r"(?:\+\+|--) *\w+|\w+ *(?:\+\+|--|[-+]= *\d+)")
_NAME = re.compile(r"[^\W\d]\w*")
_EXITS = ("return_statement", "goto_statement", "throw_statement")
_PROBES = 1024  # turns at which a counter is tried, besides the first ones


class LoopText:
    """What one loop's text shows. Its methods are asked while the loop runs, with its condition true."""

    def __init__(self, node: Node, evaluator: Evaluator, reach: Reach) -> None:
        self._evaluator = evaluator
        self._reach = reach
        self._node = node
        self._test = node.fields.get("condition")
        self._update = node.fields.get("update")
        self._can_leave = _can_leave(node["body"], breaks=True)
        self._tested = (
            {part.text for part in self._test.walk() if part.type == "identifier"} if self._test else set()
        )
        self._is_plain = not self._test or all(part.type in _PLAIN for part in self._test.walk())
        bounds = self._bounds()
        self.has_bound = bool(bounds)  # its condition compares something that it changes
        named = node.fields.get("declarator") or self._update
        own = _NAME.findall(named.text.replace("const ", "")) if named else []
        self.counter = next(iter([*own, *bounds]), "")

    def waits_for_outside(self) -> bool:
        """Whether it is a main loop, which only another thread or the system ends."""
        cells = self._unchanged_cells(self._node)
        return cells is not None and all(
            cell.type.integer in (BOOL, None) or not self._is_local(cell) for cell in cells
        )

    def why_endless(self) -> str | None:
        """Say why it will still run after the most turns allowed, if that is certain."""
        if cells := self._unchanged_cells(self._node):
            return f"nothing in it changes {' or '.join(sorted(cell.name for cell in cells))}"
        if (
            self._test
            and self._update
            and self._unchanged_cells(self._node["body"])
            and self._holds_throughout()
        ):
            return f"`{self._test.written}` stays true under `{self._update.written}`"
        return None

    def is_counted(self) -> bool:
        """Whether its header steps a counter that may reach its end in time."""
        if not self._update or self._tested.isdisjoint(_NAME.findall(self._update.text)):
            return False
        return not (self._is_plain and self._holds_throughout())

    def _bounds(self) -> list[str]:
        """The names that the loop changes and that its condition compares with anything but null."""
        is_by_one = self._update is None or self._update.type == "update_expression"
        compared = [
            part
            for part in (self._test.walk() if self._test else ())
            if part.type == "binary_expression" and part["operator"].type in ("<", "<=", ">", ">=", "!=")
            if part["operator"].type != "!="
            or (is_by_one and part["right"].text not in ("0", "NULL", "nullptr"))
        ]
        names = [name for part in compared for name in _operands(part)]
        stepped = _NAME.findall(self._update.text) if self._update else []
        return [name for name in names if name in stepped] or [
            name for name in names if name in self._reach.written(self._node)
        ]

    def _is_local(self, cell: Cell) -> bool:
        names = self._evaluator.names
        is_loose = names.running.function is None
        return is_loose or (cell.parent is None and names.globals.cells.get(cell.name) is not cell)

    def _unchanged_cells(self, code: Node) -> set[Cell] | None:
        """The variables that the condition reads, if nothing leaves the loop and `code` changes none."""
        if self._can_leave or not self._is_plain:
            return None
        variable = self._evaluator.names.variable
        cells = {variable(name) for name in self._tested}
        if any(cell.is_addressed or not isinstance(cell.value, Int) for cell in cells):
            return None
        return None if any(variable(name) in cells for name in self._reach.written(code)) else cells

    def _holds_throughout(self) -> bool:
        """Count through a header such as `i >= 0; --i`."""
        test, update, evaluate = self._test, self._update, self._evaluator.evaluate
        if not test or not update or test.type != "binary_expression" or not _COUNTS.fullmatch(update.text):
            return False
        counter, symbol = update.first.text, arithmetic.operator_of(test)
        if test["left"].text != counter or any(part.text == counter for part in test["right"].walk()):
            return False
        value, bound = evaluate(test["left"]), evaluate(test["right"])
        step = evaluate(update["right"]) if "right" in update.fields else Int(1)
        if not (isinstance(value, Int) and isinstance(bound, Int) and isinstance(step, Int)):
            return False
        delta = step.value if update["operator"].type[0] == "+" else -step.value
        turns = [*range(_PROBES), *range(0, MAX_ITERATIONS, MAX_ITERATIONS // _PROBES), MAX_ITERATIONS]
        if symbol == "!=" and delta:
            turns.append(min(abs((bound.value - value.value) // delta), MAX_ITERATIONS))
        results = (
            arithmetic.binary(symbol, value.type.of(value.value + turn * delta), bound, test)
            for turn in turns
        )
        return all((known := as_int(result)) and known.value for result in results)


def _operands(node: Node) -> list[str]:
    """The variables that a sum or a comparison is made of, without those in indices and arguments."""
    if node.type in ("identifier", "field_expression"):
        return _NAME.findall(node.text.removeprefix("this->"))[:1]
    is_arithmetic = node.type.startswith(("binary", "parenthesized", "update", "cast", "assignment"))
    return [name for child in node.children for name in _operands(child)] if is_arithmetic else []


def _can_leave(node: Node, *, breaks: bool) -> bool:
    if node.type in _EXITS or (breaks and node.type == "break_statement"):
        return True
    breaks = breaks and node.type not in (*LOOPS, "switch_statement")
    inner = [child for child in node.children if child.type.endswith(("statement", "clause", "loop"))]
    return True in [_can_leave(child, breaks=breaks) for child in inner]  # a generator would use C stack
