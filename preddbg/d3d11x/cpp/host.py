"""What the evaluator asks of the code that knows Direct3D."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from msgspec import Struct

from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import Cell, Value

Outcome = TypeVar("Outcome")


class OutsideCall(Struct):
    """A call of something that neither the script nor the standard library defines."""

    name: str
    node: Node
    holder: Cell | None  # the variable or value before the `.` or `->`
    cells: Sequence[Cell]  # the arguments
    nodes: Sequence[Node]
    is_statement: bool = False  # its value is thrown away
    interface: str = ""  # the receiver's type, where the C interface names it
    may_be_own: bool = False  # it may be one of the script's functions that change predication


class Host(Protocol):
    @property
    def is_counting(self) -> bool:
        """Whether a query is open, so that a draw can change later verdicts."""

    def call(self, call: OutsideCall) -> Value: ...

    def with_inputs(self, node: Node, run: Callable[[Node], Outcome]) -> Outcome:
        """Run a statement or a condition, and hand its `@` inputs to its calls."""

    def declares(self, cell: Cell, arguments: Sequence[Node], node: Node) -> bool:
        """See a new variable. Return True to keep its constructor and destructor from running."""

    def constructs(self, call: OutsideCall) -> None:
        """See the call of a constructor that the script does not hold."""
