"""The state that all parts of the evaluator share, and the tables through which they call each other.

Expressions hold calls, calls run statements, and statements hold expressions. So that no part needs to
import those above it, each puts its rules into these tables, by the grammar's name for the node.
"""

from collections.abc import Callable, Mapping
from typing import NoReturn, TypeVar

from preddbg.d3d11x.cpp.activation import Flow
from preddbg.d3d11x.cpp.budget import Budget
from preddbg.d3d11x.cpp.names import Names
from preddbg.d3d11x.cpp.premises import Premises
from preddbg.d3d11x.cpp.storage import Storage
from preddbg.d3d11x.cpp.switches import Switches
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.typenames import Types
from preddbg.d3d11x.cpp.values import Cell, Scope, Unknown, Value, as_int, as_unknown
from preddbg.d3d11x.places import ScriptError, closest, one_line
from preddbg.progress import Progress

Outcome = TypeVar("Outcome")


class ThrownError(Exception):
    """The script throws for certain."""

    def __init__(self, node: Node) -> None:
        super().__init__()
        self.node = node


class Evaluator:
    """Runs nodes by the rules that it has been given."""

    def __init__(self, root: Node, given: Mapping[str, str], premises: Premises, progress: Progress) -> None:
        self.premises = premises
        self.budget = Budget(progress)
        self.names = Names(root)
        self.switches = Switches(given, premises)
        self.storage = Storage(self.switches, self.budget, root)
        self.types = Types(lambda node: as_int(self.evaluate(node)))
        self.value_rules: dict[str, Callable[[Node], Value]] = {}
        self.place_rules: dict[str, Callable[[Node], Cell]] = {}
        self.statement_rules: dict[str, Callable[[Node], Flow]] = {}
        self.value_fallback: Callable[[Node], Value] = _refuse
        self.evaluate_statement: Callable[[Node], Value] = self.evaluate
        self.recover: Callable[[Node, ScriptError], None] = _raise

    def evaluate(self, node: Node) -> Value:
        self.budget.steps += 1
        return self.value_rules.get(node.type, self.value_fallback)(node)

    def locate(self, node: Node) -> Cell:
        """Find the variable, member or element that an expression names, or else hold its value."""
        rule = self.place_rules.get(node.type)
        return rule(node) if rule else Cell(node.written, value=self.evaluate(node))

    def execute(self, node: Node) -> Flow:
        self.budget.node = node
        self.budget.spend(2)
        try:
            return self.statement_rules.get(node.type, _refuse)(node)
        except ScriptError as error:
            self.recover(node, error)
            return Flow.NEXT

    def in_scope(self, scope: Scope, run: Callable[[Node], Outcome], node: Node) -> Outcome:
        """Run a node in a new scope, and then the destructors of that scope's variables."""
        outer, guard = self.names.scope, self.storage.guard
        self.names.scope = scope
        try:
            outcome = run(node)
        except ThrownError:
            self.leave(scope, guard)
            raise
        else:
            if scope.at_exit:
                self.leave(scope, guard)
            return outcome
        finally:
            self.names.scope = outer

    def leave(self, scope: Scope, guard: Unknown | None = None) -> None:
        """Run a scope's destructors. They run however it is left, so under the guard that it began with."""
        inner, self.storage.guard = self.storage.guard, guard
        while scope.at_exit:
            scope.at_exit.pop()()
        self.storage.guard = inner

    def integer(self, node: Node, needed_for: str) -> int:
        """Evaluate a number that is written for preddbg, and so must follow from the script."""
        value = self.evaluate(node)
        if known := as_int(value) or as_int(self.switches.settled(value, node)):
            return known.value
        raise self.no_value(value, node, needed_for)

    def no_value(self, value: Value, node: Node, needed_for: str) -> ScriptError:
        culprit = as_unknown(value).culprit
        if not culprit:
            return node.error(f"{needed_for} must be a whole number that follows from the script.")
        known = [name for name, cell in self.names.latest.items() if cell.value is not None]
        if match := closest(culprit, known, cutoff=0.8):
            advice = f"Did you mean {match}?"
        else:
            advice = "Put a number in its place, or assign it one first."
        return node.error(
            f"`{one_line(culprit, 80)}` has no value here, and {needed_for} depends on it. {advice}"
        )


def _refuse(node: Node) -> NoReturn:
    raise node.not_understood()


def _raise(node: Node, error: ScriptError) -> None:
    raise error
