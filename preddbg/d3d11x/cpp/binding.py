"""Find which of the script's functions a call means. A method goes by its receiver's type."""

from collections.abc import Sequence
from typing import NamedTuple

from preddbg.capture.script import SwitchKind
from preddbg.d3d11x import api
from preddbg.d3d11x.cpp.evaluator import Evaluator
from preddbg.d3d11x.cpp.functions import Functions, hints_at_type, receiver_name, resembles
from preddbg.d3d11x.cpp.reach import Reach, Weight
from preddbg.d3d11x.cpp.switches import OTHER
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import BOOL, Cell, Function, Int, Pointer, pointee


class Binding(NamedTuple):
    function: Function | None = None
    is_doubtful: bool = False  # it is not run, but may be one of the script's that change predication


_UNBOUND = Binding()


class Binder:
    """Where the script does not give a receiver's type, that is a switch."""

    def __init__(self, evaluator: Evaluator, functions: Functions, reach: Reach) -> None:
        self._evaluator = evaluator
        self._functions = functions
        self._reach = reach

    def bind(self, callee: Node, holder: Cell | None, arguments: Sequence[Cell]) -> Binding:
        named = self._functions.named(callee.last_name)
        fitting = named and [each for each in named if each.takes(len(arguments))]
        if not fitting:
            return _UNBOUND
        if holder:
            return self._method([each for each in fitting if each.owner], callee, holder, arguments)
        if "scope" in callee.fields:
            return self._among(self._qualified(fitting, callee), arguments)
        return self._among(self._unqualified(fitting), arguments)

    def _method(
        self, methods: list[Function], callee: Node, holder: Cell, arguments: Sequence[Cell]
    ) -> Binding:
        this = pointee(holder.read())
        # The object's own class comes first, as a virtual call has it.
        type_names = [cell.type.name for cell in (this, holder) if cell and _names_a_class(cell.type.name)]
        for name in type_names:
            if own := self._inherited(methods, name):
                return self._among(own, arguments)
        if type_names:
            likely = possible = [
                each for each in methods if self._functions.may_be(type_names[0], each.owner)
            ]
        else:
            running = self._evaluator.names.running.function
            hints, name = hints_at_type(callee.first, self._functions), receiver_name(callee.first)
            likely = [each for each in methods if each.owner in hints or resembles(name, each.owner)]
            is_direct3d = api.accepts(callee.last_name, len(arguments)) or api.STATE_CALL.fullmatch(
                callee.last_name
            )
            others = [each for each in methods if not running or each.owner != running.owner]
            likely = [each for each in likely if not is_direct3d or each in others]
            possible = likely or ([] if is_direct3d else others)
        return self._guessed(possible, likely, callee, arguments)

    def _guessed(
        self, possible: list[Function], likely: list[Function], callee: Node, arguments: Sequence[Cell]
    ) -> Binding:
        classes = tuple(dict.fromkeys(each.owner for each in possible))
        chosen = likely[0].owner if len({each.owner for each in likely}) == 1 else OTHER
        if any(map(self._reach.weight, possible)):
            name = f"type:{receiver_name(callee.first)}"
            switches = self._evaluator.switches
            chosen = switches.ask(name, SwitchKind.CHOICE, callee, default=chosen, choices=(*classes, OTHER))
            if chosen == OTHER and switches.all[name].given is None:
                return Binding(is_doubtful=self._may_change_state(possible))
        return self._among([each for each in possible if each.owner == chosen], arguments)

    def _qualified(self, fitting: list[Function], callee: Node) -> list[Function]:
        scope = callee
        while "scope" in scope["name"].fields:
            scope = scope["name"]
        name = scope["scope"].last_name
        found = [each for each in fitting if each.qualifiers[-1:] == (name,)] or self._inherited(
            fitting, name
        )
        running = self._evaluator.names.running.function
        pasted_bare = [
            each for each in fitting if not each.qualifiers and each is not running and name != "std"
        ]
        return found or pasted_bare

    def _unqualified(self, fitting: list[Function]) -> list[Function]:
        running = self._evaluator.names.running
        classes = [running.this.type.name] if running.this else []
        for name in (*classes, *reversed(running.qualifiers)):
            if own := self._inherited(fitting, name):
                return own
        free = [each for each in fitting if not each.owner]
        for count in range(len(running.qualifiers), -1, -1):
            if near := [each for each in free if each.qualifiers == running.qualifiers[:count]]:
                return near
        # Loose lines may be from inside any class. A method's class is known, and is not one of these.
        is_in_method = running.function is not None and bool(running.function.owner)
        return free or ([] if is_in_method else fitting)

    def _inherited(self, methods: list[Function], class_name: str) -> list[Function]:
        """The methods of the nearest class in a lineage that has any."""
        is_derived = self._functions.is_derived
        found = [each for each in methods if each.owner and is_derived(class_name, each.owner)]
        return [
            each
            for each in found
            if not any(other.owner != each.owner and is_derived(other.owner, each.owner) for other in found)
        ]

    def _among(self, overloads: list[Function], arguments: Sequence[Cell]) -> Binding:
        best = best_overloads(overloads, arguments)
        if len(best) > 1:  # one overload often hands on to another
            best = [each for each in best if each is not self._evaluator.names.running.function]
        if len(best) == 1:
            return Binding(best[0])
        return Binding(is_doubtful=any(map(self._reach.weight, best)))

    def _may_change_state(self, functions: list[Function]) -> bool:
        return any(self._reach.weight(each) is Weight.STATE for each in functions)


def best_overloads(overloads: list[Function], arguments: Sequence[Cell]) -> list[Function]:
    """Keep the overloads whose parameters fit the arguments best. Of `const` twins, keep one."""
    if len(overloads) < 2:
        return overloads
    by_signature = {
        (each.owner, *(part.text for part in each.parameters)): each for each in reversed(overloads)
    }
    scores = {each: sum(map(_fit, each.parameters, arguments)) for each in by_signature.values()}
    return [each for each, score in scores.items() if score == max(scores.values())]


def _fit(parameter: Node, argument: Cell) -> int:
    value, wanted = argument.read(), parameter["type"]
    held = pointee(value)
    if wanted.last_name in (argument.type.name, held.type.name if held else ""):
        return 2
    is_indirect = "*" in parameter.text
    integer = value.type if isinstance(value, Int) and value.value else argument.type.integer
    if integer:
        is_number = wanted.type in ("primitive_type", "sized_type_specifier") and not is_indirect
        is_alike = wanted.text not in ("float", "double") and (integer == BOOL) == (wanted.text == "bool")
        return 1 + is_alike if is_number else 0
    if isinstance(value, float):
        return int(wanted.text in ("float", "double"))
    if isinstance(value, str):
        return int("char" in wanted.text.lower() or "str" in wanted.text.lower())
    return int(is_indirect and (isinstance(value, Pointer) or argument.type.pointer))


def _names_a_class(name: str) -> bool:
    """Whether a type's name says anything. That of `auto`, `void` or a template's `T` does not."""
    return name not in ("", "T", "void")
