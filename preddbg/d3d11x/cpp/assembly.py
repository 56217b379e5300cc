"""Put the evaluator's parts together."""

from preddbg.d3d11x.cpp.binding import Binder
from preddbg.d3d11x.cpp.calls import Calls
from preddbg.d3d11x.cpp.construction import Construction
from preddbg.d3d11x.cpp.declarations import Declarations
from preddbg.d3d11x.cpp.evaluator import Evaluator
from preddbg.d3d11x.cpp.expressions import Expressions
from preddbg.d3d11x.cpp.forks import Forks
from preddbg.d3d11x.cpp.functions import Functions
from preddbg.d3d11x.cpp.host import Host
from preddbg.d3d11x.cpp.invocation import Invoker
from preddbg.d3d11x.cpp.loops import Loops
from preddbg.d3d11x.cpp.premises import Premises
from preddbg.d3d11x.cpp.reach import Reach
from preddbg.d3d11x.cpp.statements import Statements
from preddbg.d3d11x.cpp.syntax import parse_expressions
from preddbg.d3d11x.cpp.values import Cell
from preddbg.d3d11x.places import Lines
from preddbg.progress import unwatched


def install_rules(
    evaluator: Evaluator,
    functions: Functions,
    *,
    reach: Reach,
    invoker: Invoker,
    host: Host,
    packs_structs: bool,
) -> Construction:
    """Give an evaluator the rules for all of the language. Return the part that makes objects."""
    construction = Construction(evaluator, functions, invoker=invoker, host=host)
    declarations = Declarations(
        evaluator, functions, construction=construction, host=host, are_packed=packs_structs
    )
    forks = Forks(evaluator, reach, host)
    statements = Statements(evaluator, forks, host=host, declare=declarations.declare)
    binder = Binder(evaluator, functions, reach)
    Expressions(evaluator, reach.calls_in, construction.construct).install()
    Calls(
        evaluator, functions, binder=binder, invoker=invoker, construction=construction, host=host
    ).install()
    Loops(evaluator, statements, forks, reach=reach, invoker=invoker).install()
    for part in (invoker, construction, statements, declarations):
        part.install()
    return construction


def is_true(condition: str, offset: int) -> bool:
    """Evaluate the condition of an #if, in which the preprocessor has left only numbers."""
    node = parse_expressions(condition, offset)[-1]
    evaluator = Evaluator(node, {}, Premises(Lines(""), lambda: 0), unwatched)
    Expressions(evaluator, calls_in=lambda _: 0, construct=lambda kind, _, name: Cell(name, kind)).install()
    return evaluator.integer(node, "this #if") != 0
