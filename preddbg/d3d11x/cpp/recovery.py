"""Go on after code that cannot be run. It is passed over, or if it makes GPU calls its error is kept."""

from preddbg.d3d11x.cpp.evaluator import Evaluator
from preddbg.d3d11x.cpp.premises import PASSED_OVER
from preddbg.d3d11x.cpp.reach import Reach
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import Cell, Value, pointee
from preddbg.d3d11x.limits import MAX_ERRORS
from preddbg.d3d11x.places import LimitError, ManyErrors, ScriptError


class Recovery:
    """Gathers a run's errors, one for each place."""

    def __init__(self, evaluator: Evaluator, reach: Reach) -> None:
        self.errors: dict[int, ScriptError] = {}
        self._evaluator = evaluator
        self._reach = reach

    def install(self) -> None:
        self._evaluator.recover = self._recover
        self._evaluator.value_fallback = self._unread_expression

    def keep(self, error: ScriptError) -> None:
        self.errors.setdefault(error.offset, error)
        if len(self.errors) >= MAX_ERRORS:
            self.finish()

    def finish(self) -> None:
        if self.errors:
            raise ManyErrors(self.errors.values())

    def forget_written(self, code: Node) -> None:
        """Make unknown whatever code that is not run could have changed."""
        names = self._reach.written(code)
        self._evaluator.budget.spend(len(names))
        for name in names:
            cell = (
                self._evaluator.names.qualified_variable(name)
                if "::" in name
                else self._evaluator.names.variable(name)
            )
            forget_numbers(cell)

    def _recover(self, node: Node, error: ScriptError) -> None:
        if isinstance(error, LimitError | ManyErrors):
            raise error
        if self._reach.calls_in(node):
            self.keep(error)
        else:
            self._evaluator.premises.add_line(PASSED_OVER, node.offset)
        self.forget_written(node)

    def _unread_expression(self, node: Node) -> Value:
        if self._reach.calls_in(node) or not node.is_in_script:
            raise node.not_understood()
        self.forget_written(node)
        return Cell(node.written, anonymous=True)


def forget_numbers(cell: Cell) -> None:
    """Forget the numbers in a variable, or in what it points at. Objects stay the ones that they were."""
    pending = [cell]
    seen = set()
    while pending:
        each = pending.pop()
        if each in seen:
            continue
        seen.add(each)
        held = pointee(each.read())
        if held is None:
            each.forget()
        else:
            held.zeroed = False
            pending += [held, *held.members.values()]
