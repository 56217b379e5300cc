"""What belongs to one running function."""

from dataclasses import dataclass, field
from enum import Enum, auto

from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import Cell, Function, Scope, Unknown, Value


class Flow(Enum):
    """Where a statement goes on to."""

    NEXT = auto()
    BREAK = auto()
    CONTINUE = auto()
    RETURN = auto()
    GOTO = auto()


@dataclass(slots=True, eq=False)
class RunningLoop:
    node: Node
    counter: str = ""  # the name of its own variable
    turn: int = 0


@dataclass(slots=True, eq=False)
class Activation:
    """One call of a function, or the code outside all functions."""

    body: Node
    function: Function | None = None
    this: Cell | None = None  # None also for an entry method, whose members are taken for globals
    qualifiers: tuple[str, ...] = ()  # the namespaces and classes that the code is in
    caller: "Activation | None" = None
    call: Node | None = None  # in the caller
    caller_scope: Scope | None = None
    depth: int = 0
    loops: list[RunningLoop] = field(default_factory=list)
    breakable: list[Node] = field(default_factory=list)  # the loops and switches that are running
    results: list[tuple[Unknown | None, Value]] = field(default_factory=list)  # each with its guard
    escapes: set[Flow] = field(default_factory=set)  # jumps that may have been taken
    label: str = ""  # where a goto is going
    site: int | None = None  # the caller's place in the tables of `Sites`, once a call has needed it
