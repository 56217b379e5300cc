"""The rules for loops. One whose end is unknown gets a switch, or with no GPU calls is run blind."""

import re
from collections.abc import Callable, Iterator

from preddbg.capture.script import SwitchKind
from preddbg.d3d11x.cpp.activation import Flow, RunningLoop
from preddbg.d3d11x.cpp.endless import LoopText
from preddbg.d3d11x.cpp.evaluator import Evaluator
from preddbg.d3d11x.cpp.forks import Forks
from preddbg.d3d11x.cpp.invocation import Invoker
from preddbg.d3d11x.cpp.mending import BLOCK_MACRO
from preddbg.d3d11x.cpp.premises import PASSED_OVER, RUNS_ONCE
from preddbg.d3d11x.cpp.reach import Reach
from preddbg.d3d11x.cpp.statements import Statements
from preddbg.d3d11x.cpp.storage import BLIND
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import BOOL, Cell, Unknown, as_int
from preddbg.d3d11x.limits import MAX_EVALUATIONS, MAX_ITERATIONS, MAX_UNCOUNTED_LOOP_EVALUATIONS
from preddbg.d3d11x.places import LimitError, one_line
from preddbg.d3d11x.settings import setting_number

_SHORT_LOOP_TURNS = 8
_LONG_LOOP_TURNS = 50
_LEAST_IDLE_STEPS = 2000
_ENDS = (Flow.BREAK, Flow.CONTINUE)
_PRESENTS = re.compile(r"\bPresent\w*\s*\(")


class Loops:
    """Each kind of loop is a generator of turns, which yields False to have the rest run blind."""

    def __init__(
        self, evaluator: Evaluator, statements: Statements, forks: Forks, *, reach: Reach, invoker: Invoker
    ) -> None:
        self._evaluator = evaluator
        self._storage = evaluator.storage
        self._switches = evaluator.switches
        self._statements = statements
        self._forks = forks
        self._reach = reach
        self._invoker = invoker
        self._idle_steps = MAX_UNCOUNTED_LOOP_EVALUATIONS  # what a loop with no GPU call may take
        self._texts: dict[Node, LoopText] = {}

    def install(self) -> None:
        scoped = self._statements.scoped
        self._evaluator.statement_rules |= {
            **dict.fromkeys(
                ("for_statement", "while_statement", "do_statement"),
                scoped(lambda node: self._run(node, self._conditional_turns)),
            ),
            "for_range_loop": scoped(lambda node: self._run(node, self._range_turns)),
        }

    def _run(self, node: Node, turns: Callable[[RunningLoop], Iterator[bool]]) -> Flow:
        evaluator, running, guard = self._evaluator, self._evaluator.names.running, self._storage.guard
        if start := node.fields.get("initializer"):
            (evaluator.execute if start.type in ("declaration", "init_statement") else evaluator.evaluate)(
                start
            )
        if node not in self._texts:
            self._texts[node] = LoopText(node, evaluator, self._reach)
        loop = RunningLoop(node, self._texts[node].counter)
        outer_escapes, running.escapes = running.escapes, set()
        running.loops.append(loop)
        running.breakable.append(node)
        try:
            flow = self._turns(loop, turns(loop))
            return self._statements.rejoin(guard, flow, _ENDS)
        finally:
            running.loops.pop()
            running.breakable.pop()
            running.escapes |= outer_escapes

    def _turns(self, loop: RunningLoop, turns: Iterator[bool]) -> Flow:
        evaluator, storage, node = self._evaluator, self._storage, loop.node
        running, guard, body = evaluator.names.running, storage.guard, node["body"]
        first_step = evaluator.budget.steps
        for is_known in turns:
            if not is_known or guard is BLIND:
                return self._run_blind(node)
            if loop.turn >= _SHORT_LOOP_TURNS and self._is_too_long(node, first_step):
                evaluator.premises.add_line(PASSED_OVER, node.offset)
                return self._run_blind(node)
            evaluator.budget.turn(node)
            flow = evaluator.execute(body)
            if storage.guard is not guard:
                if not running.escapes | {flow} <= {Flow.NEXT, Flow.CONTINUE}:
                    running.escapes.add(flow)
                    return self._run_blind(node)
                storage.guard = guard
                running.escapes.clear()
            elif flow not in (Flow.NEXT, Flow.CONTINUE):
                return flow
            loop.turn += 1
        return Flow.NEXT

    def _is_too_long(self, node: Node, first_step: int) -> bool:
        """Whether a loop that makes no GPU call has had its share. Each leaves the next one less."""
        budget = self._evaluator.budget
        is_late = budget.steps > MAX_EVALUATIONS // 3 or budget.turns > MAX_ITERATIONS // 2
        if not (is_late or budget.steps - first_step > self._idle_steps) or self._forks.governs(node):
            return False
        self._idle_steps = max(self._idle_steps // 4, _LEAST_IDLE_STEPS)
        return True

    def _run_blind(self, node: Node) -> Flow:
        """Make unknown whatever any number of further turns could change."""
        evaluator = self._evaluator
        is_outermost = self._storage.guard is not BLIND
        self._storage.guard = BLIND
        if node.type == "for_range_loop":
            items = evaluator.evaluate(node["right"]) if node["right"].type != "initializer_list" else None
            self._invoker.pass_argument(node, self._storage.element(items or Cell(""), Unknown("any", "")))
        for part in ("update", "condition"):
            if part in node.fields:
                self._statements.condition(node[part])
        evaluator.execute(node["body"])
        if is_outermost and "update" not in node.fields:  # its counter is unknown only now
            evaluator.execute(node["body"])
        return Flow.NEXT

    def _conditional_turns(self, loop: RunningLoop) -> Iterator[bool]:
        evaluator, node, text = self._evaluator, loop.node, self._texts[loop.node]
        test, update = node.fields.get("condition"), node.fields.get("update")
        if test and test.text.startswith(f"({BLOCK_MACRO}("):
            self._statements.condition(test)
            evaluator.premises.add_line(RUNS_ONCE, node.offset)
            yield True
            return
        exits = self._forks.exits_decided
        deadline = evaluator.budget.steps + MAX_UNCOUNTED_LOOP_EVALUATIONS
        if node.type == "do_statement":
            yield True
        while True:
            uses = evaluator.premises.uses
            condition = self._statements.condition(test) if test else BOOL.of(1)
            truth = self._switches.truth(condition, node)
            if truth and not text.has_bound:
                is_guessed = evaluator.premises.uses != uses or self._forks.exits_decided != exits
                truth = None if is_guessed or (loop.turn and text.waits_for_outside()) else True
            if truth is None and (self._storage.guard is BLIND or not self._forks.governs(node)):
                yield False
            if truth is None:
                with self._forks.deciding(node):
                    if text.has_bound and self._switches.is_bound(condition):
                        truth = self._switches.decide(condition, loop.turn == 0, test or node)
                    else:
                        truth = loop.turn < self._turn_count(node)
            if not truth:
                return
            if loop.turn == _LONG_LOOP_TURNS or (
                loop.turn > _LONG_LOOP_TURNS and evaluator.budget.steps > deadline
            ):
                if not self._will_end(loop, is_overdue=loop.turn > _LONG_LOOP_TURNS):
                    yield False
                deadline = deadline if loop.turn == _LONG_LOOP_TURNS else MAX_EVALUATIONS
            yield True
            if update:
                evaluator.evaluate(update)

    def _will_end(self, loop: RunningLoop, *, is_overdue: bool) -> bool:
        """Look at a long loop. It is an error if it makes GPU calls and shows no sign of ending."""
        text = self._texts[loop.node]
        if is_overdue and not text.is_counted():
            cause = (
                f"This loop has not ended after {loop.turn:,} turns. Check its condition, "
                "or give it a plain count, as in `for (UINT i = 0; i < 100; ++i)`."
            )
        elif not is_overdue and (why := text.why_endless()):
            cause = f"This loop runs more than {MAX_ITERATIONS:,} times: {why}. Make it end sooner."
        else:
            return True
        if self._forks.governs(loop.node):
            raise LimitError(cause, loop.node.offset)
        self._evaluator.premises.add_line(PASSED_OVER, loop.node.offset)
        return False

    def _turn_count(self, node: Node) -> int:
        """Two frames show what one leaves to the next. Any other loop shows its calls in one turn."""
        test = node.fields.get("condition")
        name = f"turns:{one_line(test.written.strip('() ') if test else 'for(;;)', 60)}".replace("->", ".")
        default = "2" if _PRESENTS.search(node["body"].text) else "1"
        return setting_number(self._switches.ask(name, SwitchKind.NUMBER, node, default=default)) or 0

    def _range_turns(self, loop: RunningLoop) -> Iterator[bool]:
        node, items = loop.node, loop.node["right"]
        if items.type == "initializer_list":
            cells = [self._evaluator.locate(item) for item in items.children]
            array = Cell(items.written, members=dict(enumerate(cells)))
            length = len(cells)
        else:
            value = self._evaluator.evaluate(items)
            array = value if isinstance(value, Cell) else Cell(items.written)
            if array.type.length is None and (self._storage.guard is BLIND or not self._forks.governs(node)):
                yield False
            length = self._length(array, node)
        for index in range(length):
            self._invoker.pass_argument(node, array.member(index))
            yield True

    def _length(self, array: Cell, node: Node) -> int:
        if array.type.length is not None:
            return array.type.length
        with self._forks.deciding(node):
            length = as_int(self._switches.number(array.size, node, "1"))
        return length.value if length else 0
