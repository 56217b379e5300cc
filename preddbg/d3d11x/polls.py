"""Tell from the code round a GetData or IsFencePending whether the CPU waits there or only asks."""

import re
from dataclasses import dataclass
from itertools import pairwise

from preddbg.d3d11x.api import CONTEXT_CALL
from preddbg.d3d11x.cpp.syntax import Node

_LOOPS = ("while_statement", "do_statement", "for_statement")
_FUNCTIONS = ("function_definition", "lambda_expression")
_NAME = re.compile(r"(?<![\w.>])[a-z_]\w*(?![\w(])|(?<=this->)\w+")  # of a variable
_LEAVES = re.compile(r"\b(?:break|return|goto)\b")
_ENDS_WITH_JUMP = re.compile(r"\b(?:break|continue|return|goto)\b[^;]*;[\s}]*$")
# How a condition reads, with the call cut out, when it holds for a result that is ready or that is not.
_IF_READY = re.compile(r"GetData(?:==S_OK|!=S_FALSE)|(?:S_OK==|S_FALSE!=)GetData|!IsFencePending")
_IF_PENDING = re.compile(r"GetData(?:!=S_OK|==S_FALSE)|(?:S_OK!=|S_FALSE==)GetData|IsFencePending")


@dataclass(frozen=True, slots=True)
class Poll:
    """What the code makes of the answer."""

    waits: bool = False  # it asks again until the GPU has got there
    if_ready: range = range(0)  # the places in the script that run only once it has


def read_poll(root: Node, call: Node, name: str, asked: Node) -> Poll:
    """`asked` is the argument that names the query or the fence."""
    path = _path_to(root, call)
    if len(path) > 2 and path[-3].text.startswith(("FAILED", "SUCCEEDED")):
        return Poll()  # S_FALSE is a success too
    for depth in reversed(range(len(path) - 1)):
        outer, inner = path[depth], path[depth + 1]
        if outer.type in _FUNCTIONS:
            break
        if outer.type in _LOOPS:
            if inner.field == "condition" or _retries(outer, path[depth + 2 :], call, asked):
                return Poll(waits=True)
            break
    return Poll(if_ready=_ready_side(path, call, name))


def is_loop_condition(root: Node, call: Node) -> bool:
    """Whether a call, such as one to a function that polls, decides if a loop goes on."""
    path = _path_to(root, call)
    return any(outer.type in _LOOPS and inner.field == "condition" for outer, inner in pairwise(path))


def _path_to(root: Node, target: Node) -> list[Node]:
    path = [root]
    start, end = target.span
    while inner := next(
        (each for each in path[-1].children if each.span[0] <= start < end <= each.span[1]), None
    ):
        path.append(inner)
    return path


def _retries(loop: Node, inside: list[Node], call: Node, asked: Node) -> bool:
    """Whether a loop's body does no more than ask about one thing until the answer ends the loop."""
    rest = loop.text.replace(call.text, "")
    if CONTEXT_CALL.search(rest) or not set(_NAME.findall(asked.text)).isdisjoint(_NAME.findall(rest)):
        return False
    tested = _NAME.findall(loop["condition"].text) if "condition" in loop.fields else []
    statement = inside[0].text if inside else ""
    return bool(_LEAVES.search(rest)) or not set(tested).isdisjoint(_NAME.findall(statement))


def _ready_side(path: list[Node], call: Node, name: str) -> range:
    for block, branch, condition in zip(path, path[1:], path[2:], strict=False):
        if branch.type != "if_statement" or condition.field != "condition":
            continue
        test = re.sub(r"[\s()]", "", condition.text.replace(call.text, name))
        taken = branch["consequence"]
        if any(map(_IF_READY.fullmatch, test.split("&&"))) and "||" not in test:
            return range(taken.offset, taken.end)
        if any(map(_IF_PENDING.fullmatch, test.split("||"))) and "&&" not in test:
            return range(taken.end, block.end if _ENDS_WITH_JUMP.search(taken.text) else branch.end)
    return range(0)
