"""Evaluate C++ expressions."""

import re
from collections.abc import Callable

from preddbg.d3d11x.api import CONSTANTS, FROM_QUERY, SKIP_IF_VISIBLE
from preddbg.d3d11x.cpp import arithmetic
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.typenames import Types
from preddbg.d3d11x.cpp.values import (
    BOOL,
    OPAQUE,
    UINT64,
    ZERO,
    Cell,
    Flags,
    Int,
    Pointer,
    Scope,
    Type,
    Unknown,
    Value,
    as_int,
    as_unknown,
    is_copied,
    pointee,
    reinterpret,
)
from preddbg.d3d11x.limits import MAX_EVALUATIONS
from preddbg.d3d11x.places import ScriptError, closest, one_line
from preddbg.d3d11x.progress import pulse

_PULSE_STEPS = 100
_FLOATS = ("float", "double")
_POINTER_NAME = re.compile(r"(?:^|[._])p[A-Z]\w*(?:\[.*\])?$")


class Expressions:
    """On its own this evaluates constants. Subclasses add declarations, statements and calls."""

    def __init__(self) -> None:
        self.globals = Scope()
        self.scope = self.globals
        self.this: Cell | None = None  # the object whose method is running, if it was called on one
        self.types = Types(lambda node: as_int(self.evaluate(node)))
        self.latest: dict[str, Cell] = {}  # the last variable of each name, in any scope
        self.created: set[Cell] = set()  # objects that the script itself makes
        self.qualifiers: tuple[str, ...] = ()  # the namespaces and classes that the running code is in
        self.pointer_names: set[str] = set()  # the script uses them as pointers
        self.described_names: set[str] = set()  # by an input, so they are objects
        self.holders: dict[Cell, dict[Cell, None]] = {}  # by object: the variables that may hold a reference
        self.assumes: dict[str, None] = {}
        # While set, code runs under this unknown condition: it may only make variables unknown.
        self.doubt: ScriptError | None = None
        self._doubted = ""  # the name whose lack of a value causes the doubt
        self.evaluations = self._next_pulse = 0
        self.latest_node: Node | None = None
        self._constants: dict[Node, Value] = {}
        self._rules: dict[str, Callable[[Node], Value]] = {
            "number_literal": self._literal,
            "string_literal": lambda node: re.sub(r"\\(.)", r"\1", node.text.partition('"')[2][:-1]),
            "raw_string_literal": lambda node: node.text.partition("(")[2].rpartition(")")[0],
            "concatenated_string": lambda node: "".join(str(self.evaluate(part)) for part in node.children),
            "char_literal": lambda node: (
                Int(ord(node.text[1])) if len(node.text) == 3 else Unknown(node.text, node.text)
            ),
            "user_defined_literal": lambda node: (
                self._literal(node) if node.text.endswith("i64") else Unknown(node.text, node.text)
            ),
            "true": lambda _: BOOL.of(1),
            "false": lambda _: BOOL.of(0),
            "null": lambda _: ZERO,
            "this": lambda _: Pointer(self.this or self.variable("this")),
            "parenthesized_expression": lambda node: self.evaluate(node.first),
            "comma_expression": lambda node: [self.evaluate(part) for part in node.children][-1],
            "identifier": self._read,
            "type_identifier": self._read,
            "qualified_identifier": self._read,
            "field_expression": self._read,
            "subscript_expression": self._read,
            "pointer_expression": self._pointer,
            "unary_expression": self._unary,
            "binary_expression": self._binary,
            "conditional_expression": self._conditional,
            "assignment_expression": self._assignment,
            "update_expression": self._update,
            "cast_expression": self._cast_expression,
            "sizeof_expression": self._sizeof,
        }

    def evaluate(self, node: Node) -> Value:
        self.spend(1, node)
        rule = self._rules.get(node.type)
        if rule is None:
            raise node.not_understood()
        return rule(node)

    def spend(self, steps: int, node: Node | None = None) -> None:
        """Count work against the limit."""
        self.latest_node = node or self.latest_node
        self.evaluations += steps
        if self.evaluations < self._next_pulse:
            return
        self._next_pulse = self.evaluations + _PULSE_STEPS
        pulse(0.6 * self.evaluations / MAX_EVALUATIONS)
        if self.evaluations > MAX_EVALUATIONS:
            raise ScriptError(
                f"The script takes more than {MAX_EVALUATIONS:,} steps. Shorten its loops and its arrays.",
                self.latest_node.offset if self.latest_node else 0,
            )

    def locate(self, node: Node) -> Cell:
        """Find the variable, member or element that an expression names, or else hold its value."""
        match node.type:
            case "identifier" | "type_identifier":
                return self.variable(node.text)
            case "qualified_identifier":
                parts = re.findall(r"\w+", node.text)
                if parts[-1] in CONSTANTS:
                    return self.variable(parts[-1])
                if len(parts) == 1:
                    return self.global_variable(parts[0])
                names = ["::".join(parts[start:]) for start in range(len(parts) - 1)]
                found = (self._qualified(name) or self.scope.find(name) for name in names)
                return next(filter(None, found), None) or self.variable("::".join(parts))
            case "parenthesized_expression":
                return self.locate(node.first)
            case "field_expression":
                if node["argument"].type == "this":
                    return (self.this.member if self.this else self.global_variable)(node.last_name)
                return self.receiver(node).member(node.last_name)
            case "subscript_expression":
                return self.element(self.evaluate(node["argument"]), self.evaluate(node["indices"].first))
            case "pointer_expression" if node["operator"].type == "*":
                value = self.evaluate(node["argument"])
                if isinstance(value, Cell) and not (
                    value.type.is_array or (value.type.element or OPAQUE).integer
                ):
                    return value
                return self.element(value, ZERO)
        return Cell(node.text, value=self.evaluate(node))

    def variable(self, name: str) -> Cell:
        cell = self.scope.find(name)
        if (self.this or self.qualifiers) and cell is self.globals.cells.get(name):
            if found := self._qualified(name):
                return found
            if self.this and name.startswith("m_"):
                return self.this.member(name)
        return cell or self.global_variable(name)

    def _qualified(self, name: str) -> Cell | None:
        """Look in the namespaces and classes round the running code, innermost first."""
        paths = (self.qualifiers[:count] for count in range(len(self.qualifiers), 0, -1))
        return next(filter(None, (self.scope.find("::".join((*path, name))) for path in paths)), None)

    def defines(self, name: str) -> bool:
        """Whether the script defines a function of this name."""
        return False

    def default_construct(self, cell: Cell) -> None:
        """Let a subclass give a new struct its starting values."""

    def receiver(self, node: Node) -> Cell:
        """Evaluate what stands before a `.` or `->`."""
        value = self.evaluate(node["argument"])
        if value == ZERO and node["operator"].type == "->":
            name = node["argument"].written
            raise node.error(
                f"`{name}` is null here. Remove the line that makes it null, or create it first."
            )
        cell = pointee(value) or Cell(node["argument"].written)
        cell.is_object |= node["operator"].type == "->" and not isinstance(value, Pointer)
        return cell

    def truth(self, value: Value) -> bool | None:
        if known := as_int(value):
            return known.value != 0
        if isinstance(value, Flags):
            return None if value.names == {FROM_QUERY + SKIP_IF_VISIBLE} else True
        if isinstance(value, Cell) and value not in self.created:
            is_named = value.name in self.pointer_names or value.name in self.described_names
            if not (value.is_object or value.type.pointer or is_named or _POINTER_NAME.search(value.name)):
                return None
            self.assumes[f"{value.name} is taken not to be null."] = None
        return None if isinstance(value, Unknown) else value != 0.0

    def no_value(self, value: Value, node: Node, needed_for: str) -> ScriptError:
        """Word the error for an unknown value that a verdict depends on."""
        culprit = as_unknown(value).culprit
        if not culprit:
            return node.error(f"{needed_for} must be a whole number that follows from the script.")
        known = [name for name, cell in self.latest.items() if cell.value is not None]
        if match := closest(culprit, [*known, *CONSTANTS], cutoff=0.8):
            advice = f"Did you mean {match}?"
        elif culprit.endswith(".size()") and (vector := culprit.removesuffix(".size()")).isidentifier():
            advice = f"Give it a size at the top of the script, as in `std::vector<Item> {vector}(3);`."
        elif culprit.isidentifier() and (culprit not in self.latest or culprit in self.globals.cells):
            advice = f"Give it one at the top of the script, as in `UINT {culprit} = 1;`."
        else:
            advice = "Put a number in its place, or assign it one first."
        return node.error(
            f"`{one_line(culprit, 80)}` has no value here, and {needed_for} depends on it. {advice}"
        )

    def integer(self, node: Node, needed_for: str) -> int:
        value = self.evaluate(node)
        if known := as_int(value):
            return known.value
        raise self.no_value(value, node, needed_for)

    def store(self, cell: Cell, value: Value) -> None:
        source = value if isinstance(value, Cell) else None
        if source and not cell.type.pointer and not cell.type.integer and is_copied(source, cell):
            self._copy(cell, source)
            return
        is_number = cell.type.integer or (cell.type.name in _FLOATS and not cell.type.pointer)
        if source and not is_number:
            if source.anonymous:
                source.name, source.anonymous = cell.name, False
            if cell.type.counted or not cell.type.pointer:
                self.holders.setdefault(source, {})[cell] = None
        cell.clear(zeroed=False)
        cell.value = self.convert(value, cell.type) if is_number else value

    def assign(self, cell: Cell, value: Value) -> None:
        if cell.parent and isinstance(cell.key, Unknown):
            cell.parent.clear(zeroed=False)  # it may have been any element
            cell.parent.unplaced[cell.key] = cell
        elif cell.parent and isinstance(cell.key, int):
            cell.parent.unplaced.clear()
        cell.forget_overlaid()
        if self.doubt and cell.type.integer:
            cell.value = Unknown(f"#{self.evaluations}", self._doubted)
        elif self.doubt:
            cell.forget()
        else:
            self.store(cell, value)

    def convert(self, value: Value, kind: Type) -> Value:
        if kind.pointer:
            return reinterpret(value, kind.element or OPAQUE)
        if kind.name in _FLOATS:
            known = as_int(value)
            return float(known.value) if known else value
        if kind.integer is None:
            return value
        if kind.integer == BOOL:
            truth = self.truth(value)
            return as_unknown(value) if truth is None else BOOL.of(truth)
        if isinstance(value, float) and abs(value) < 2**63:
            return kind.integer.of(int(value))
        if known := as_int(value):
            return kind.integer.of(known.value)
        return value if isinstance(value, Flags) else as_unknown(value)

    def under_doubt(self, condition: Value, node: Node, run: Callable[[], object]) -> None:
        """Run code that may or may not run. It is an error if that code could change a verdict."""
        outer = self.doubt
        self._doubted = self._doubted if outer else as_unknown(condition).culprit
        self.doubt = outer or self.no_value(condition, node, "the path through the code")
        try:
            run()
        finally:
            self.doubt = outer

    def global_variable(self, name: str) -> Cell:
        if name not in self.globals.cells:
            self.globals.cells[name] = Cell(name, value=CONSTANTS.get(name))
        return self.globals.cells[name]

    def _literal(self, node: Node) -> Value:
        if node not in self._constants:
            self._constants[node] = arithmetic.number(node)
        return self._constants[node]

    def _read(self, node: Node) -> Value:
        return self.locate(node).read()

    def element(self, array: Value, index: Value) -> Cell:
        known = as_int(index)
        if isinstance(array, Pointer):
            if known and (cell := array.cell.neighbour(known.value)):
                return cell
            array = array.cell.parent or array.cell.forget()
        if not isinstance(array, Cell):
            array = Cell(as_unknown(array).text)
        return array.member(known.value if known else as_unknown(index))

    def _pointer(self, node: Node) -> Value:
        if node["operator"].type != "&":
            return self._read(node)
        cell = self.locate(node["argument"])
        cell.is_addressed = True
        return Pointer(cell)

    def _unary(self, node: Node) -> Value:
        symbol, value = arithmetic.operator_of(node), self.evaluate(node["argument"])
        truth = self.truth(value) if symbol == "!" else None
        return arithmetic.unary(symbol, value) if truth is None else BOOL.of(not truth)

    def _binary(self, node: Node) -> Value:
        symbol, left = arithmetic.operator_of(node), self.evaluate(node["left"])
        if symbol in ("&&", "||"):
            return self._logical(node, left, decisive=symbol == "||")
        right = self.evaluate(node["right"])
        if symbol in ("==", "!=") and ZERO in (left, right):
            truth = self.truth(left if right == ZERO else right)
            if truth is not None:
                return BOOL.of(truth == (symbol == "!="))
        return arithmetic.binary(symbol, left, right, node)

    def _logical(self, node: Node, left: Value, decisive: bool) -> Value:
        first = self.truth(left)
        if first is decisive:
            return BOOL.of(decisive)
        right: list[Value] = []
        if first is None:
            self.under_doubt(left, node, lambda: right.append(self.evaluate(node["right"])))
        else:
            right.append(self.evaluate(node["right"]))
        second = self.truth(right[0])
        if second is decisive or (first is not None and second is not None):
            return BOOL.of(bool(second))
        return arithmetic.binary(node["operator"].type, as_unknown(left), as_unknown(right[0]), node)

    def _conditional(self, node: Node) -> Value:
        condition = self.evaluate(node["condition"])
        truth = self.truth(condition)
        if truth is not None:
            return self.evaluate(node["consequence" if truth else "alternative"])
        self.under_doubt(condition, node, lambda: [self.evaluate(arm) for arm in node.children[1:]])
        return Unknown(f"#{self.evaluations}", as_unknown(condition).culprit)

    def _assignment(self, node: Node) -> Value:
        symbol = node["operator"].type
        if node["right"].type == "initializer_list":
            cell = self.locate(node["left"])
            value = self.construct(cell.type, node["right"], cell.name)
        else:
            value = self.evaluate(node["right"])
            cell = self.locate(node["left"])
        self.assign(
            cell, value if symbol == "=" else arithmetic.binary(symbol[:-1], cell.read(), value, node)
        )
        return cell.read()

    def construct(self, kind: Type, initializer: Node, name: str) -> Value:
        raise initializer.not_understood()

    def _update(self, node: Node) -> Value:
        cell = self.locate(node["argument"])
        before = cell.read()
        self.assign(cell, arithmetic.binary(node["operator"].type[0], before, Int(1), node))
        return cell.read() if node.text[0] in "+-" else before

    def _cast_expression(self, node: Node) -> Value:
        return self.convert(self.evaluate(node["value"]), self.types.described(node["type"]))

    def _sizeof(self, node: Node) -> Value:
        operand = node.first
        while operand.type == "parenthesized_expression":
            operand = operand.first
        if operand.type == "type_descriptor" and not self.scope.find(operand.text):
            kind = self.types.described(operand)
        elif operand.type == "type_descriptor":
            kind = self.variable(operand.text).type
        else:
            kind = self.types.known(operand.last_name) or self.locate(operand).type
        return Unknown(node.written, node.written) if kind.size_bytes is None else UINT64.of(kind.size_bytes)

    def _copy(self, target: Cell, source: Cell) -> None:
        members, zeroed, origin = dict(source.members), source.zeroed, source.copy_of
        target.clear(zeroed=zeroed)
        target.copy_of = origin or (None if source.type.is_aggregate else source)
        if source.type.is_aggregate and target.type.length is None and target.type.fields is None:
            target.type = source.type
        self.spend(len(members))
        for key, member in members.items():
            if member.value is None and (member.members or member.zeroed) and not member.is_object:
                self._copy(target.member(key), member)
            else:
                target.member(key).value = member.read()
