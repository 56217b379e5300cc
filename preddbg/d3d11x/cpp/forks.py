"""Choose a path where a condition is unknown: the one that succeeds, or else the one with the most calls."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from preddbg.d3d11x.cpp.evaluator import Evaluator
from preddbg.d3d11x.cpp.host import Host
from preddbg.d3d11x.cpp.premises import CHECK_PASSES
from preddbg.d3d11x.cpp.reach import Reach
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import Value, as_unknown

LOOPS = ("for_statement", "while_statement", "do_statement", "for_range_loop")
_JUMPS = ("return_statement", "goto_statement", "break_statement", "continue_statement", "throw_statement")
_GIVES_UP = re.compile(
    r"throw\b|return\s*\(?\s*(?:\w*(?<![A-Z])E_[A-Z]+|DXGI_ERROR|hr\b|HRESULT_|EXIT_FAILURE)"
    r"|goto\s+(?i:\w*(?:fail|err|clean|exit|abort))|(?:std::)?(?:abort|exit|terminate)\s*\("
)
_COMPLAINS = re.compile(r"(?i)\w*(?:error|fail|fatal|assert|panic|\bskip)\w*\s*\(")
_RETURNS_FAILURE = re.compile(r"return\s*(?:false|FALSE|nullptr|NULL|-?\s*[1-9]\d*)\s*;")
_ACTION = re.compile(
    r"(?:^|[.>:])(?:Init|Create|Load|Open|Compile|Setup|Alloc|Register)\w*\s*\(", re.IGNORECASE
)


class Forks:
    """Knows what each branch and loop governs: its own calls, and those that its jumps would leave out."""

    def __init__(self, evaluator: Evaluator, reach: Reach, host: Host) -> None:
        self.exits_decided = 0  # how often a switch has settled whether to jump
        self._evaluator = evaluator
        self._reach = reach
        self._host = host
        self._jumps: dict[Node, frozenset[str]] = {}
        self._most: dict[Node, int] = {}

    def governs(self, node: Node) -> bool:
        """Whether the path through a statement decides which GPU calls are made."""
        if self._reach.calls_between(*_governed_span(node)):
            return True
        return any(self._calls_left_out(jump, node) for jump in self.jumps(node))

    def choose(self, node: Node, condition: Value) -> bool | None:
        """Settle the unknown condition of an `if`. Return None if no GPU call depends on it."""
        first, second = node["consequence"], node.fields.get("alternative")
        governs = self.governs(node)
        for arm, truth in ((first, False), (second, True)):
            if arm and self._is_failure(arm, condition, governs):
                self._evaluator.premises.add_line(CHECK_PASSES, node.offset)
                return truth
        if not governs:
            return None
        wanted = self.gain(first, node) >= self.gain(second, node)
        with self.deciding(node):
            return self._evaluator.switches.decide(condition, wanted, node["condition"].children[-1])

    @contextmanager
    def deciding(self, node: Node) -> Iterator[None]:
        """Make what is taken for granted local, if it governs nothing but draws that no query counts."""
        premises, running = self._evaluator.premises, self._evaluator.names.running
        start, end = node.span
        if self.jumps(node):
            self.exits_decided += 1
            start = running.loops[0].node.span[0] if running.loops else start
            end = running.body.span[1]
        premises.are_local = self._reach.only_draws(start, end) and not self._host.is_counting
        try:
            yield
        finally:
            premises.are_local = False

    def gain(self, arm: Node | None, fork: Node) -> int:
        """The calls that an arm makes, less those that it leaves out by jumping at its end."""
        if arm is None:
            return 0
        last = _last_statement(arm)
        return self._most_calls(arm) - (self._calls_left_out(last.type, fork) if last.type in _JUMPS else 0)

    def jumps(self, node: Node) -> frozenset[str]:
        """The kinds of jump that can leave a statement."""
        if node not in self._jumps:
            found = {node.type} if node.type in _JUMPS else set()
            for child in node.children:
                if child.type.endswith(("statement", "clause", "loop")):
                    found |= self.jumps(child)
            if node.type in (*LOOPS, "switch_statement"):
                found.discard("break_statement")
            if node.type in LOOPS:
                found.discard("continue_statement")
            self._jumps[node] = frozenset(found)
        return self._jumps[node]

    def _most_calls(self, node: Node) -> int:
        """Count only the busiest arm of a chain of `else if`."""
        inner = node.first if node.type == "else_clause" else node
        if inner.type != "if_statement" or "alternative" not in inner.fields:
            return self._reach.calls_in(node)
        if node not in self._most:
            self._most[node] = max(
                self._most_calls(inner["consequence"]), self._most_calls(inner["alternative"])
            )
        return self._most[node]

    def _calls_left_out(self, jump: str, fork: Node) -> int:
        running = self._evaluator.names.running
        loops = [each.node for each in running.loops if each.node is not fork]
        breakable = [each for each in running.breakable if each is not fork]
        start, end = fork.span[1], running.body.span[1]
        if jump == "break_statement" and fork.type == "switch_statement":
            return 0
        if jump == "continue_statement" and loops:
            end = loops[-1].span[1]
        elif jump == "break_statement" and breakable:
            end = breakable[-1].span[1]
            start = breakable[-1].span[0] if breakable[-1].type in LOOPS else start
        elif loops:
            start = loops[0].span[0]
        elif jump == "goto_statement":
            start = running.body.span[0]
        own = self._reach.calls_in(fork) if start < fork.span[1] else 0
        return self._reach.calls_between(start, end) - own + (jump == "throw_statement")

    def _is_failure(self, arm: Node, condition: Value, governs: bool) -> bool:
        """Whether an arm is what an error check does when it fails."""
        last = _last_statement(arm)
        if self._reach.calls_in(arm) or (arm.type == "else_clause" and arm.first.type == "if_statement"):
            return False
        if _GIVES_UP.match(last.text):
            return True
        if last.type not in ("return_statement", "goto_statement"):
            return False
        is_action = governs and _ACTION.search(as_unknown(condition).culprit)
        return bool(_COMPLAINS.search(arm.text) or (is_action and _RETURNS_FAILURE.match(last.text)))


def _governed_span(node: Node) -> tuple[int, int]:
    """A statement's text, without the condition of an `if` or `switch`, which runs in any case."""
    is_branch = node.type in ("if_statement", "switch_statement")
    return node["condition"].span[1] if is_branch else node.span[0], node.span[1]


def _last_statement(node: Node) -> Node:
    while (
        node.type in ("compound_statement", "else_clause", "case_statement", "attributed_statement")
        and node.children
    ):
        node = node.children[-1]
    return node
