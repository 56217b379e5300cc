"""Find the `@` inputs in comments, and the statement that each belongs to."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from preddbg.d3d11x.api import CONTEXT_CALL
from preddbg.d3d11x.cpp.preprocess import Comment
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.limits import MAX_ERRORS
from preddbg.d3d11x.places import Lines, ScriptError, closest, suggestion

DECLARING = ("chip", "buffer", "view", "query")
SETTING = "set"  # too common a word to be taken for misspelt, or for an input if it has no `=`
# The inputs that belong to a call, each with the calls that it prefers where several share a line.
_ON_CALLS = {
    "samples": re.compile("Draw"),
    "streamout": re.compile("Draw"),
    "writes": re.compile("Dispatch|Draw|Copy|Update|Clear|Map"),
}
_MOST_ON_A_LINE = 20  # statements that are looked at
_KINDS = (*DECLARING, *_ON_CALLS, "ignore")
_DOCUMENTATION = re.compile(
    r"(?i)t?param|brief|returns?|retval|note|todo|fixme|hack|see|sa|file|authors?|date|details|remarks?|warning"
    r"|pre|post|since|throws?|deprecated|copyright|license|version|code|endcode|ref|class|struct|fn|bug|[abcep]"
)
_WORD = re.compile(r"(?:(?<![\w`'\"@.])@|@ ?(?=samples \d|(?:writes|streamout|buffer) [^=@]{1,80}=))(\w+)")
_COMMENTED_OUT = re.compile(r"(?:[;{},(]|\.\.\.|\w\([^()]*\))\s*+(?://|/\*)")
_OPENER = re.compile(r"[\s/*!<]*")
_REMARK = re.compile(
    r"//|\*/|;(?![^;=]*=)|\s--\s|\s-\s+[A-Za-z]+\s+[A-Za-z]|\s[—–]|\s\([A-Za-z][A-Za-z ,']*\)"
)
_HAS_ARGUMENTS = re.compile(r"\d|\w+$|[\w.>-]+ ?[=[+*]|.*(?:=|zeroed|xbox)")


@dataclass(frozen=True, slots=True, eq=False)
class Input:
    kind: str
    text: str  # what follows the word
    offset: int

    def error(self, cause: str) -> ScriptError:
        return ScriptError(cause, self.offset)


def find_inputs(comments: Sequence[Comment], errors: list[ScriptError]) -> list[Input]:
    """Read the inputs. Those that are misspelt are added to `errors`."""
    inputs: list[Input] = []
    for comment in comments:
        for line in re.finditer(r"[^\n]+", comment.text) if "@" in comment.text else ():
            inputs += _inputs_in(line[0], comment.offset + line.start(), errors)
    return inputs


def _inputs_in(line: str, offset: int, errors: list[ScriptError]) -> Iterator[Input]:
    words = list(_WORD.finditer(line))
    if not words:
        return
    prose = _OPENER.sub("", line[: words[0].start()], count=1)
    if re.match(r"\s*//+\s+//", line) or _COMMENTED_OUT.search(prose):
        return  # code that is commented out takes its inputs with it
    for word, following in zip(words, [*words[1:], None], strict=True):
        kind, place = word[1], offset + word.start()
        rest = line[word.end() : following.start() if following else None]
        text = _without_remark(rest)
        in_prose = bool(prose) and not _HAS_ARGUMENTS.match(text) and kind != "ignore"
        if in_prose or _DOCUMENTATION.fullmatch(kind):
            continue
        if kind in _KINDS or (kind == SETTING and "=" in text):
            yield Input(kind, text, place)
        elif (
            kind != SETTING
            and len(errors) < MAX_ERRORS
            and closest(kind, _KINDS, cutoff=0.75 if prose else 0.6)
        ):
            known = [f"@{each}" for each in _KINDS]
            hint = suggestion(f"@{kind}", known, f"The inputs are {', '.join(known)}.", cutoff=0.6)
            errors.append(ScriptError(f"@{kind} is not an input. {hint}", place))


def _without_remark(text: str) -> str:
    one_spaced = " ".join(["", *text.split()])
    return _REMARK.split(one_spaced, maxsplit=1)[0].strip().lstrip(":=").rstrip(",.").strip()


def takes_inputs(node: Node) -> bool:
    if node.type in ("condition_clause", "return_statement"):
        return any(part.type == "call_expression" for part in node.walk())
    return node.type in ("expression_statement", "declaration") and node.field not in ("initializer", "value")


def attach(
    inputs: Sequence[Input], statements: Sequence[Node], code: str, *, lines: Lines, errors: list[ScriptError]
) -> dict[Node, list[Input]]:
    """Give each input to the statement on its line, or to the next one if it has a line to itself.

    An input that is lined up under a trailing one continues it.
    """
    starts = [statement.offset for statement in statements]
    attached: dict[Node, list[Input]] = {}
    last: tuple[int, int, Node] | None = None  # line, column and statement of the last trailing input
    for each in inputs:
        if each.kind in (*DECLARING, SETTING):
            continue
        line, column = lines.line(each.offset), lines.column(each.offset)
        line_start = each.offset - column + 1
        after = index = bisect_left(starts, each.offset)
        on_line: list[Node] = []
        while index > 0 and statements[index - 1].end > line_start and len(on_line) < _MOST_ON_A_LINE:
            index -= 1
            on_line.append(statements[index])
        while (
            each.kind != "ignore" and after < len(statements) and statements[after].type == "condition_clause"
        ):
            after += 1
        if on_line and each.kind == "ignore":
            unknown = [s for s in on_line if "(" in s.text and not CONTEXT_CALL.search(s.text)]
            for owner in unknown or on_line[:1]:
                attached.setdefault(owner, []).append(each)
            continue
        if on_line:
            owner = next((s for s in on_line if _ON_CALLS[each.kind].search(s.text)), on_line[0])
            last = line, column, owner
        elif last and last[0] == line - 1 and column >= last[1]:
            owner = last[2]
            last = line, last[1], owner
        elif after < len(statements) and not code[line_start : each.offset].strip():
            owner = statements[after]
        else:
            errors.append(
                each.error(f"@{each.kind} is not beside a call. Put it at the end of the call's line.")
            )
            continue
        attached.setdefault(owner, []).append(each)
    return attached
