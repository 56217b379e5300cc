"""Settle the unknown values that GPU calls depend on. Each becomes a switch, with a default.

An Unknown keeps its formula, so the switch is the name at the bottom of it. In `bool many = count > 2;
if (many) Draw();` the switch is `count`, with the default 3, which makes the call. A condition that no one
number decides, such as `distance < range`, is a switch of its own, which is on or off.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from preddbg.capture.script import DEFAULT_SWITCH, GIVEN_SWITCH, OFF, ON, UNSET, Switch, SwitchKind
from preddbg.d3d11x.cpp import arithmetic
from preddbg.d3d11x.cpp.headers import CONSTANTS, FROM_QUERY, SKIP_IF_VISIBLE
from preddbg.d3d11x.cpp.premises import NOT_NULL, Premises
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import (
    BOOL,
    INT,
    INT64,
    ZERO,
    Cell,
    Flags,
    Int,
    Unknown,
    Value,
    as_int,
    as_unknown,
)
from preddbg.d3d11x.places import ScriptError, one_line
from preddbg.d3d11x.settings import setting_number

OTHER = "other"  # the choice that is none of the names that the script tests for

_POINTER_NAME = re.compile(r"(?:^|[._])p[A-Z]\w*(?:\[.*\])?$")
_CONSTANT_NAME = re.compile(r"((?:\w+::)+)[A-Zek]\w*|([A-Z][A-Z0-9]*_)[A-Z0-9_]+|(k)[A-Z]\w*")
_INDEX = re.compile(r"(?<=\[)[^][]*(?=\])|(?<=\()\d+(?=\))")
_LONG_ARGUMENTS = re.compile(r"(?<=\w)\((?=.{48})(?:[^()]|\([^()]*\))*\)$")
_OPPOSITES = {"!=": "==", ">=": "<", "<=": ">"}
_COUNTING = ("+", "-", "*", "/", "<<", ">>", "min", "max", *arithmetic.COMPARISONS)
_SMALL_NUMBERS = (1, 0, 2, 3, 4)
_SPACED_NUMBERS = (0, *(1 << bit for bit in range(16)))


class Switches:
    """The switches of one run. `given` holds the values that the user has set."""

    def __init__(self, given: Mapping[str, str], premises: Premises) -> None:
        self.all: dict[str, Switch] = {}
        self.created: set[Cell] = set()  # objects that the script itself makes
        self.pointer_names: set[str] = set()  # the script uses them as pointers
        self.described_names: set[str] = set()  # by an input, so they are objects
        self.guesses = 0  # how often a switch has been asked, or one more object taken to be valid
        self._valid: set[Cell] = set()
        self._given = given
        self._premises = premises
        self._spaced: list[int] = []  # the offsets that defaults have given

    def ask(
        self, name: str, kind: SwitchKind, node: Node, *, default: str, choices: tuple[str, ...] = ()
    ) -> str:
        """Return a switch's value, and make the switch if it is new."""
        switch = self.all.get(name)
        if switch is None:
            switch = Switch(
                name, kind, self._premises.line(node.offset), default, given=self._given.get(name)
            )
        elif switch.default == UNSET:
            switch = replace(switch, default=default)
        if switch.kind is SwitchKind.FLAG and kind is SwitchKind.NUMBER:
            switch = replace(
                switch, kind=kind, default={ON: "1", OFF: "0"}.get(switch.default, switch.default)
            )
        if any(each not in switch.choices for each in choices):
            switch = replace(switch, choices=tuple(dict.fromkeys((*choices, *switch.choices))))
        self.all[name] = switch
        self.guesses += 1
        if switch.value != UNSET:
            topic = DEFAULT_SWITCH if switch.given is None else GIVEN_SWITCH
            self._premises.add(topic, f"{name} = {switch.value}", node.offset)
        return switch.value

    def truth(self, value: Value, node: Node) -> bool | None:
        """Test a value without any switch. An object that the script never sets is taken to be valid."""
        if known := as_int(value):
            return known.value != 0
        if isinstance(value, Flags):
            return None if value.names == {FROM_QUERY + SKIP_IF_VISIBLE} else True
        if isinstance(value, Cell) and value not in self.created:
            is_named = value.name in self.pointer_names or value.name in self.described_names
            if not (value.is_object or value.type.pointer or is_named or _POINTER_NAME.search(value.name)):
                return None
            self.guesses += value not in self._valid
            self._valid.add(value)
            self._premises.add(NOT_NULL, _switch_name(value.name), node.offset)
        return None if isinstance(value, Unknown) else value != 0.0

    def are_equal(self, left: Value, right: Value, node: Node) -> bool | None:
        """Compare what is not two numbers: objects, and constants from a missing header."""
        if ZERO in (left, right):
            truth = self.truth(left if right == ZERO else right, node)
            return None if truth is None else not truth
        if (
            isinstance(left, Cell)
            and isinstance(right, Cell)
            and (left is right or {left, right} <= self.created)
        ):
            return left is right
        if (family := _family(left)) and family == _family(right):
            return as_unknown(left).text == as_unknown(right).text
        return None

    def decide(self, value: Value, wanted: bool | None, node: Node) -> bool | None:
        """Settle a condition. New switches get defaults that make it `wanted`, or none if that is None."""
        truth = self.truth(value, node)
        if truth is not None:
            return truth
        unknown = as_unknown(value)
        node = unknown.node or node
        match unknown.symbol, unknown.operands:
            case "", _:
                return self._flag(_switch_name(unknown.culprit or node.written), wanted, node)
            case "!", [operand]:
                return _negated(self.decide(operand, _negated(wanted), node))
            case (("&&" | "||"), _):
                return self._decide_logical(unknown, wanted, node)
            case "?", [condition, first, second]:
                prefers_second = wanted is not None and (
                    _plain_truth(first) is (not wanted) or _plain_truth(second) is wanted
                )
                return self.decide(
                    first if self.decide(condition, not prefers_second, node) else second, wanted, node
                )
            case (("!=" | ">=" | "<="), _):
                opposite = replace(unknown, symbol=_OPPOSITES[unknown.symbol])
                return _negated(self.decide(opposite, _negated(wanted), node))
            case "==", [left, right] if status := _status_in(node):
                result = as_unknown(right if as_int(left) else left)
                is_ok = status == "S_OK"
                truth = self._flag(
                    f"{_switch_name(result.culprit)} == S_OK", wanted if is_ok else _negated(wanted), node
                )
                return truth if is_ok else _negated(truth)
            case "==", [left, right] if ZERO in (left, right):
                return _negated(self.decide(left if right == ZERO else right, _negated(wanted), node))
            case "==", [left, right] if _family(left) or _family(right):
                constant, variable = (right, left) if _family(right) else (left, right)
                if as_int(variable) is None:
                    return self._is_choice(variable, as_unknown(constant).text, wanted, node)
        return self._decide_by_number(unknown, wanted, node)

    def is_bound(self, value: Value) -> bool:
        """Whether a loop's condition has no comparison but those that one number settles."""
        unknown = as_unknown(value)
        if unknown.symbol == "&&" or (unknown.symbol == "!=" and unknown.operands[1] is ZERO):
            return all(map(self.is_bound, unknown.operands))
        return unknown.symbol not in arithmetic.COMPARISONS or (
            _counts(unknown) and len(self._unset(unknown)) <= 1
        )

    def settled(self, value: Value, node: Node) -> Value:
        """Work out a number if every name in it is a switch already. Make no new one."""
        if not isinstance(value, (Unknown, Cell)) or not self.all or self._unset(value):
            return value
        if isinstance(value, Cell) and (
            value.is_object or self.all[_switch_name(value.name)].kind is SwitchKind.FLAG
        ):
            return value
        result = self.number(value, node, UNSET)
        return result if isinstance(result, (Int, Flags)) else value

    def chosen(self, value: Value, node: Node) -> Value:
        """Pick among the values that unknown conditions choose between. By default it is no null pointer."""
        while isinstance(value, Unknown) and value.symbol == "?":
            condition, first, second = value.operands
            value = (
                first if self.decide(condition, first != ZERO or isinstance(second, Int), node) else second
            )
        return value

    def number(self, value: Value, node: Node, default: str) -> Value:
        """Work out a number or flags. Each name that it needs becomes a switch with this default."""
        value = self.chosen(value, node)
        if not isinstance(value, (Unknown, Cell)) or as_int(value):
            return value
        unknown = as_unknown(value)
        if unknown.symbol in ("!", "&&", "||", *arithmetic.COMPARISONS):
            truth = self.decide(unknown, None if default == UNSET else True, node)
            return value if truth is None else BOOL.of(truth)
        if not unknown.symbol:
            name = _switch_name(unknown.culprit or node.written)
            return _parsed(self.ask(name, SwitchKind.NUMBER, node, default=default)) or value
        # A divisor, like a factor, would hide the rest if it were 0.
        defaults = (default, "1" if unknown.symbol in ("/", "%") and default == "0" else default)
        pairs = zip(unknown.operands, defaults, strict=False)
        return _applied(unknown, [self.number(operand, node, each) for operand, each in pairs], node)

    def offset(self, value: Value, node: Node, apart_bytes: int) -> Value:
        """Work out an offset. By default it lies apart from those that other switches give."""
        unset = self._unset(value)
        for candidate in _SPACED_NUMBERS if unset else ():
            tried = as_int(self._tried(value, dict.fromkeys(unset, candidate), node))
            if tried and all(abs(tried.value - each) >= apart_bytes for each in self._spaced):
                self._spaced.append(tried.value)
                return self.number(value, node, str(candidate))
        return self.number(value, node, "0")

    def _flag(self, name: str, wanted: bool | None, node: Node) -> bool | None:
        if name.endswith(".size()") and wanted is not None:
            text = self.ask(name, SwitchKind.NUMBER, node, default=str(int(wanted)))
        else:
            text = self.ask(name, SwitchKind.FLAG, node, default={True: ON, False: OFF, None: UNSET}[wanted])
        if text == UNSET:
            return None
        number = setting_number(text)
        return number != 0

    def _decide_logical(self, unknown: Unknown, wanted: bool | None, node: Node) -> bool | None:
        decisive = unknown.symbol == "||"
        first = self.decide(unknown.operands[0], wanted, node)
        if first is decisive:
            return decisive
        second = self.decide(unknown.operands[1], wanted, node)
        return second if first is not None or second is decisive else None

    def _is_choice(self, variable: Value, constant: str, wanted: bool | None, node: Node) -> bool | None:
        variable = self.chosen(variable, node)
        unknown = as_unknown(variable)
        if _family(variable) and _family(variable) == _family(Unknown(constant, constant)):
            return unknown.text == constant
        name = unknown.node.written if unknown.node else unknown.culprit
        default = {True: constant, False: OTHER, None: UNSET}[wanted]
        name = _switch_name(name or node.written)
        text = self.ask(name, SwitchKind.CHOICE, node, default=default, choices=(constant, OTHER))
        return None if text == UNSET else text == constant

    def _decide_by_number(self, unknown: Unknown, wanted: bool | None, node: Node) -> bool | None:
        unset = self._unset(unknown)
        if not unset or (len(unset) == 1 and _counts(unknown)):
            default = self._number_that_gives(unknown, wanted, node)
            operands = [self.number(each, node, default) for each in unknown.operands]
            if result := as_int(_applied(unknown, operands, node)):
                return result.value != 0
            if default == UNSET and unset:
                return None
        if unknown.symbol in arithmetic.COMPARISONS and node.type == "binary_expression":
            name = f"{node['left'].written} {unknown.symbol} {node['right'].written}"
            return self._flag(_switch_name(name), wanted, node)
        return self._flag(_switch_name(node.written), wanted, node)

    def _number_that_gives(self, unknown: Unknown, wanted: bool | None, node: Node) -> str:
        unset = self._unset(unknown)
        if wanted is None or not unset:
            return UNSET
        near = [each.value + step for each in _parts(unknown) if isinstance(each, Int) for step in (0, 1, -1)]
        for candidate in (*_SMALL_NUMBERS, *near):
            result = as_int(self._tried(unknown, dict.fromkeys(unset, candidate), node))
            if result and (result.value != 0) == wanted:
                return str(candidate)
        return "1"

    def _tried(self, value: Value, numbers: Mapping[str, int], node: Node) -> Value:
        """Work out a formula with some switches at trial values. This changes nothing."""
        if not isinstance(value, (Unknown, Cell)):
            return value
        unknown = as_unknown(value)
        if not unknown.symbol:
            name = _switch_name(unknown.culprit)
            return Int(numbers[name]) if name in numbers else _parsed(self._value_of(name)) or value
        if unknown.symbol in ("?", "!", "&&", "||"):
            return value
        try:
            return _applied(unknown, [self._tried(each, numbers, node) for each in unknown.operands], node)
        except ScriptError:
            return value

    def _value_of(self, name: str) -> str:
        return self.all[name].value if name in self.all else self._given.get(name, UNSET)

    def _unset(self, value: Value) -> set[str]:
        """The names in a formula that have no value as switches so far."""
        leaves = (each for each in _parts(value) if isinstance(each, (Unknown, Cell)) and not as_int(each))
        names = (_switch_name(each.culprit) for each in map(as_unknown, leaves) if not each.symbol)
        return {name for name in names if name not in self.all or self.all[name].value == UNSET}


def _switch_name(text: str) -> str:
    """Name a switch. All the elements of an array share one."""
    return one_line(_LONG_ARGUMENTS.sub("(...)", _INDEX.sub("", text)).replace("->", "."), 120)


def _status_in(comparison: Node) -> str:
    """Which of S_OK and S_FALSE a comparison tests for, if either."""
    sides = comparison.children if comparison.type == "binary_expression" else ()
    return next((side.text for side in sides if side.text in ("S_OK", "S_FALSE")), "")


def _negated(truth: bool | None) -> bool | None:
    return None if truth is None else not truth


def _plain_truth(value: Value) -> bool | None:
    known = as_int(value)
    return None if known is None else known.value != 0


def _family(value: Value) -> str:
    """For what is named like a constant, the part of its name that it shares with its kin."""
    if not isinstance(value, (Unknown, Cell)) or as_unknown(value).symbol:
        return ""
    match = _CONSTANT_NAME.fullmatch(as_unknown(value).text)
    return match[match.lastindex or 0] if match else ""


def _parts(value: Value) -> Iterator[Value]:
    yield value
    for operand in value.operands if isinstance(value, Unknown) else ():
        yield from _parts(operand)


def _counts(unknown: Unknown) -> bool:
    """Whether a formula is plain arithmetic on whole numbers."""
    return all(
        isinstance(each, Int)
        or (isinstance(each, Cell) and each.type.name not in ("float", "double"))
        or (isinstance(each, Unknown) and each.symbol in ("", *_COUNTING))
        for each in _parts(unknown)
    )


def _applied(unknown: Unknown, operands: list[Value], node: Node) -> Value:
    if len(operands) == 1:
        return arithmetic.unary(unknown.symbol, operands[0], unknown.node or node)
    return arithmetic.binary(unknown.symbol, operands[0], operands[1], unknown.node or node)


def _parsed(text: str) -> Int | Flags | None:
    """Read a switch's value as a number, or as Direct3D's constants with `|` between."""
    number = setting_number(text)
    if number is not None:
        return INT.of(number) if INT.of(number).value == number else INT64.of(number)
    constants = [CONSTANTS.get(name.strip()) for name in text.split("|")]
    flags = [each for each in constants if isinstance(each, Flags)]
    if len(flags) == len(constants):
        return Flags(frozenset(name for each in flags for name in each.names))
    return constants[0] if len(constants) == 1 and isinstance(constants[0], Int) else None
