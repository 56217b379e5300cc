"""Choose the functions to run where a script has no loose calls, and run them as their callers would."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from enum import IntEnum

from preddbg.capture.script import OFF, ON, Switch, SwitchKind
from preddbg.d3d11x import api
from preddbg.d3d11x.cpp.construction import Construction
from preddbg.d3d11x.cpp.evaluator import Evaluator
from preddbg.d3d11x.cpp.functions import Functions
from preddbg.d3d11x.cpp.reach import Reach
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import BOOL, ZERO, Cell, Function, Int
from preddbg.d3d11x.settings import setting_number

ENTRY = "entry"  # the switch's name
_MAINS = ("main", "wmain", "WinMain", "wWinMain")
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SETS_UP = {"init", "initialize", "initialise", "create", "load", "setup", "startup"}
_TEARS_DOWN = {
    *("deinit", "uninit", "destroy", "release", "releasing", "shutdown", "cleanup", "dispose", "unload"),
    *("term", "terminate", "teardown", "free", "lost", "gone", "finalize"),
}
_RELEASES = re.compile(r"(?i)release\s*\(|\.reset\s*\(\s*\)")
_CREATES = re.compile(r"(?:->|\.|_)Create(?:Query|Predicate|Buffer|DeferredContext)")
_WORK = re.compile(rf"(?:{'|'.join(api.WORK)})\s*\(")
_FRAME_CALL = re.compile(
    r"(?:->|\.|_)\s*(?:Draw|Dispatch|SetPredic|WriteQuery|Begin\b|End\b|ExecuteCommandList)"
)


class _Stage(IntEnum):
    CONSTRUCTOR = 0
    SET_UP = 1
    FRAME = 2
    TEAR_DOWN = 3


class Entries:
    """By default each function that no other calls runs once: set-up first, and then the rest."""

    def __init__(
        self, evaluator: Evaluator, functions: Functions, *, reach: Reach, construction: Construction
    ) -> None:
        self._evaluator = evaluator
        self._functions = functions
        self._reach = reach
        self._construction = construction
        self._stages: dict[Function, _Stage] = {}
        self._exposed: set[str] = set()

    def choose(self, given: Mapping[str, str]) -> tuple[list[Function], Switch | None]:
        """Return the functions to run, and the switch by which the user can name others."""
        defaults = self._in_order(self._roots())
        reaching = [each for each in self._functions.all if self._reach.weight(each)]
        busy = [each for each in defaults if self._reach.weight(each)]
        if not reaching:
            return defaults, None
        by_title = {each.title: each for each in (*reaching, *reversed(busy))}
        wanted = [title.strip() for title in given.get(ENTRY, "").split(",")]
        is_valid = all(title in by_title for title in wanted)
        switch = Switch(
            ENTRY,
            SwitchKind.ENTRY,
            self._evaluator.premises.line((busy or reaching)[0].node.offset),
            default=", ".join(dict.fromkeys(each.title for each in busy)),
            choices=tuple(by_title),
            given=given[ENTRY] if is_valid else None,
        )
        if not is_valid:
            return defaults, switch
        chosen = [by_title[title] for title in wanted]
        set_up = [each for each in defaults if self._stage(each) <= _Stage.SET_UP and each not in chosen]
        return [each for each in set_up if not self._leads_to(each, chosen)] + chosen, switch

    def run(self, function: Function, entries: Sequence[Function]) -> None:
        """Run one of these entries."""
        self._expose_members(function.owner)
        if self._reach.weight(function) and self._stage(function) is _Stage.FRAME:
            self._offer_settings(function, [each for each in entries if each is not function])
        nulled = self._evaluator.storage.nulled
        nulled.clear()
        if function.name == function.owner:
            self._construction.run_constructor(function, [], function.node, this=None)
        else:
            self._construction.invoker.invoke(function, [], function.node)
        # The order of entries is a guess, so none leaves the next a null pointer.
        for cell, value in nulled.items():
            if cell.value is ZERO and value is not ZERO:
                cell.value = value

    def _offer_settings(self, function: Function, others: Sequence[Function]) -> None:
        """Make a switch of each number that governs an entry's calls and that another entry may change."""
        evaluator = self._evaluator
        own = self._reach.written(function.node)
        for name, test in self._governing_names(function).items():
            cell = evaluator.names.globals.cells.get(name)
            known = cell.value if cell else None
            if not cell or not isinstance(known, Int) or known is ZERO or name in own:
                continue
            if any(
                name in self._reach.written(each.node) for each in others if self._stage(each) is _Stage.FRAME
            ):
                kind = SwitchKind.FLAG if known.type == BOOL else SwitchKind.NUMBER
                default = (OFF, ON)[known.value] if kind is SwitchKind.FLAG else str(known.value)
                value = setting_number(evaluator.switches.ask(name, kind, test, default=default))
                cell.value = known.type.of(value or 0)

    def _governing_names(self, function: Function) -> dict[str, Node]:
        """The names in the conditions that stand before a GPU call of their function."""
        return {
            part.text: part
            for body in self._reach.bodies(function.node)
            for node in body.walk()
            if node.field == "condition" and self._reach.calls_between(node.span[1], body.span[1])
            for part in node.walk()
            if part.type == "identifier"
        }

    def _in_order(self, roots: list[Function]) -> list[Function]:
        """Leave out tear-down that has no work, since its caller would first wait for the GPU."""
        kept = [
            each for each in roots if self._stage(each) < _Stage.TEAR_DOWN or _WORK.search(self._text(each))
        ]
        return sorted(
            kept or roots, key=lambda each: (self._stage(each), each.name in self._functions.mentioned)
        )

    def _stage(self, function: Function) -> _Stage:
        if function not in self._stages:
            self._stages[function] = _stage(function, self._text(function))
        return self._stages[function]

    def _text(self, function: Function) -> str:
        return " ".join(body["body"].text for body in self._reach.bodies(function.node))

    def _leads_to(self, function: Function, targets: list[Function]) -> bool:
        callers = self._reach.callers()
        found: list[Function | None] = list(targets)
        for each in found:
            found += [caller for caller in callers.get(each, ()) if caller not in found] if each else []
        return function in found

    def _roots(self) -> list[Function]:
        functions = self._functions
        callers = self._reach.callers()
        called = {
            each
            for each, by in callers.items()
            if by - {each} and not (by == {None} and each.node not in functions.ran)
        }
        constructors = Counter(each.owner for each in functions.all if each.name == each.owner)
        roots = [
            each
            for each in functions.all
            if each not in called and not each.name.startswith(("~", "operator"))
            if each.name != each.owner or constructors[each.owner] == 1
        ]
        # A wrapper named after the call that it makes shows nothing when it is run alone.
        roots = [each for each in roots if not api.accepts(each.name, len(each.parameters))] or roots
        main = next((each for each in roots if each.name in _MAINS and self._reach.weight(each)), None)
        if main is None:
            return roots or [each for each in functions.all if self._reach.weight(each)][:1]
        return [main, *(each for each in roots if each is not main and each.name in functions.mentioned)]

    def _expose_members(self, class_name: str) -> None:
        """Make a class's members visible to its methods, unless the script has given them values."""
        kind, names = self._evaluator.types.known(class_name), self._evaluator.names
        if kind is None or class_name in self._exposed:
            return
        self._exposed.add(class_name)
        instance = Cell("", kind)
        self._construction.apply_defaults(instance)
        constructors = self._functions.special(class_name)
        constructed = {word for each in constructors for word in re.findall(r"\w+", each.node.text)}
        for name in kind.fields or ():
            if name not in names.globals.cells:
                if name in constructed and name in kind.defaults:
                    instance.member(name).clear(zeroed=False)
                names.bind(name, instance.member(name))


def _stage(function: Function, body: str) -> _Stage:
    """`body` holds the functions that it calls too."""
    if function.name == function.owner:
        return _Stage.CONSTRUCTOR
    if function.name in _MAINS:
        return _Stage.SET_UP if function.name != "main" and not _FRAME_CALL.search(body) else _Stage.FRAME
    words = {word.lower() for word in _WORDS.findall(function.name)}
    if _FRAME_CALL.search(body) and not (words & _SETS_UP and _CREATES.search(body)):
        return _Stage.FRAME
    if _CREATES.search(body):
        return _Stage.SET_UP
    if words & _TEARS_DOWN or "DeInit" in function.name or "ShutDown" in function.name:
        return _Stage.TEAR_DOWN
    if words & _SETS_UP:
        return _Stage.SET_UP
    return _Stage.TEAR_DOWN if _RELEASES.search(body) and not api.CONTEXT_CALL.search(body) else _Stage.FRAME
