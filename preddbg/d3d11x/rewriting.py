"""Makes a fix in a script's text, as its author would: with their context, indentation and braces.

Nothing is guessed. A call that a macro makes, or that is part of a larger expression, is left alone, and so
is one whose words would mean something else where they are needed.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from preddbg.capture.rewrites import AddCalls, Move, Repeat, Rewrite, SetFlag, Written, ZeroSlot
from preddbg.d3d11x import api
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.places import Lines
from preddbg.d3d11x.run import tree_of
from preddbg.decorations import unquoted
from preddbg.plain_text import LINE_END, usual_line_end, with_line_feeds
from preddbg.progress import Progress

_BLOCKS = ("compound_statement", "translation_unit", "case_statement")
_SIDE_EFFECTS = ("update_expression", "assignment_expression")
_SINGLE_TERMS = ("identifier", "qualified_identifier", "number_literal", "parenthesized_expression")
_TERMS = (*_SINGLE_TERMS, "field_expression", "subscript_expression", "call_expression", "sizeof_expression")
_INPUT_COMMENT = re.compile(r"\s*/[/*]+\s*@(?:samples|streamout|writes|ignore)\b")  # for the call under it
_REST_OF_LINE = re.compile(r"[ \t]*(?://[^\n]*|/\*[^\n]*?\*/[ \t]*)?(?:\n|\Z)")
_BUFFER, _OFFSET = (api.CONTEXT_CALLS["WriteQuery"].index(name) for name in ("pBuffer", "OffsetInBytes"))


class _UnsafeError(Exception):
    """The text is not plain enough to be changed with certainty."""


class _Splice(NamedTuple):
    start: int
    end: int
    text: str


@dataclass(frozen=True, slots=True)
class Rewritten:
    """A script's new text."""

    text: str
    lines: dict[int, int]  # the new number of each old line that is left


def rewritten(
    text: str, rewrites: Iterable[Rewrite], switches: Mapping[str, str], progress: Progress
) -> Rewritten | None:
    """Make all of these changes, or give None if one of them cannot be made."""
    code = with_line_feeds(text)
    if unquoted(code) != code:
        return None
    rewriter = _Rewriter(code, tree_of(code, switches, progress))
    try:
        for rewrite in dict.fromkeys(rewrites):
            rewriter.make(rewrite)
        return _spliced(text, rewriter.splices())
    except _UnsafeError:
        return None


class _Rewriter:
    """Gathers what goes around each statement first, so that an unbraced body gets one pair of braces."""

    def __init__(self, text: str, root: Node) -> None:
        self._text = text
        self._lines = Lines(text)
        self._parents = {child: node for node in root.walk() for child in node.children}
        self._calls: defaultdict[int, list[Node]] = defaultdict(list)
        for node in self._parents:
            if node.type == "call_expression":
                self._calls[self._lines.line(node.offset)].append(node)
        self._before: defaultdict[Node, list[str]] = defaultdict(list)
        self._after: defaultdict[Node, list[str]] = defaultdict(list)
        self._replaced: list[_Splice] = []

    def make(self, rewrite: Rewrite) -> None:
        match rewrite:
            case AddCalls():
                statement = self._statement_with(self._find(rewrite.before))
                like = self._call(rewrite.like)
                context, buffer = self._context(like, statement), self._buffer(like, rewrite.like.name)
                lines = [f"{context}{call.format(buffer=buffer)};" for call in rewrite.calls]
                self._before[statement] += [line for line in lines if line not in self._before[statement]]
            case SetFlag():
                self._set_flag(self._call(rewrite.call)["arguments"].children[-1], rewrite.flag)
            case Repeat():
                self._repeat(self._call(rewrite.call), rewrite)
            case ZeroSlot():
                self._zero(self._call(rewrite.call), rewrite.size_bytes)
            case Move():
                self._move(self._call(rewrite.call), self._statement_with(self._find(rewrite.before)))

    def splices(self) -> Iterator[_Splice]:
        yield from self._replaced
        for statement in sorted({*self._before, *self._after}, key=lambda node: node.offset):
            yield from self._around(statement, self._before[statement], self._after[statement])

    def _set_flag(self, flags: Node, flag: str | None) -> None:
        old = self._source(flags)
        new = flag or "0"
        if flag and old not in ("0", "0u", "0U"):
            new = f"({old}) | {flag}" if flags.type == "conditional_expression" else f"{old} | {flag}"
        elif not flag:
            self._require_pure(flags)
        self._replaced.append(_Splice(flags.offset, flags.end, new))

    def _repeat(self, call: Node, repeat: Repeat) -> None:
        self._require_pure(call)
        own = self._statement_with(call)
        siblings = self._parents[own].children if self._parents[own].type in _BLOCKS else [own]
        later = (each for each in siblings[siblings.index(own) :] if repeat.after_line in self._span(each))
        target = max(later, key=lambda node: node.offset, default=None)
        if target is None or target.type == "return_statement":
            raise _UnsafeError
        text = self._source(call)
        if repeat.added_bytes:
            offset = call["arguments"].children[_OFFSET]
            moved = self._plus(offset, repeat.added_bytes)
            text = self._text[call.offset : offset.offset] + moved + self._text[offset.end : call.end]
        self._after[target].append(f"{text};")

    def _zero(self, call: Node, size_bytes: int) -> None:
        self._require_pure(call)
        statement = self._statement_with(call)
        buffer, offset = (call["arguments"].children[index] for index in (_BUFFER, _OFFSET))
        ends = self._source(offset), self._plus(offset, size_bytes)
        left, right = (each if each.isdecimal() else f"UINT({each})" for each in ends)
        update = f"UpdateSubresource({self._source(buffer)}, 0, &querySlot, zeroCounters, 0, 0);"
        inside = (
            f"const UINT zeroCounters[{size_bytes // 4}] = {{}};",
            f"const D3D11_BOX querySlot = {{{left}, 0, 0, {right}, 1, 1}};",
            self._context(call, statement) + update,
        )
        self._before[statement] += ["{", *(self._indent_unit + line for line in inside), "}"]

    def _move(self, call: Node, target: Node) -> None:
        own = self._statement_with(call)
        start, rest = self._line_start(own.offset), _REST_OF_LINE.match(self._text, own.end)
        is_alone = not self._text[start : own.offset].strip() and self._starts_line(target)
        if rest is None or not is_alone or self._parents[own] is not self._parents[target]:
            raise _UnsafeError
        self._require_pure(call)
        self._require_visible(call, target)
        self._replaced.append(_Splice(start, rest.end(), ""))
        self._before[target].append(self._text[own.offset : rest.end()].rstrip())

    def _around(self, statement: Node, before: Sequence[str], after: Sequence[str]) -> Iterator[_Splice]:
        needs_braces = self._parents[statement].type not in _BLOCKS
        rest = _REST_OF_LINE.match(self._text, statement.end)
        if rest is None or not self._starts_line(statement):
            opening, closing = (["{"], ["}"]) if needs_braces else ([], [])
            yield _insertion(statement.offset, "".join(f"{each.strip()} " for each in (*opening, *before)))
            yield _insertion(statement.end, "".join(f" {each.strip()}" for each in (*after, *closing)))
            return
        start, indent = self._start_with_inputs(statement), self._indent(statement)
        above, below = ([indent + line for line in lines] for lines in (before, after))
        if needs_braces:
            outer = self._indent(self._parents[statement])
            below.append(outer + "}")
            if self._takes_brace(start - 1):
                yield _insertion(start - 1, " {")
            else:
                above.insert(0, outer + "{")
        line_end = rest.end() - rest[0].endswith("\n")
        yield _insertion(start, "".join(f"{line}\n" for line in above))
        yield _insertion(line_end, "".join(f"\n{line}" for line in below))

    def _takes_brace(self, line_end: int) -> bool:
        """Whether the script puts its braces at the ends of lines, and this line can have one."""
        line = self._text[self._line_start(line_end) : line_end]
        is_usual = len(re.findall(r"\) *\{", self._text)) > len(re.findall(r"\n\s*\{\s", self._text))
        return is_usual and line.endswith((")", "else")) and "//" not in line and "#" not in line

    def _start_with_inputs(self, statement: Node) -> int:
        start = self._line_start(statement.offset)
        while start and _INPUT_COMMENT.match(self._text, self._line_start(start - 1), start):
            start = self._line_start(start - 1)
        return start

    def _find(self, written: Written) -> Node:
        found = [node for node in self._calls[written.line] if node.written.rstrip(";") == written.text]
        if len(found) != 1:
            raise _UnsafeError
        return found[0]

    def _call(self, written: Written) -> Node:
        """A call whose name and arguments are all spelled out."""
        call = self._find(written)
        name = self._text[call.offset : call["arguments"].offset].rstrip()
        parameters = api.CONTEXT_CALLS.get(written.name)
        is_whole = parameters is not None and len(call["arguments"].children) == len(parameters)
        if not is_whole or not re.search(rf"\b{written.name}$", name):
            raise _UnsafeError
        return call

    def _statement_with(self, call: Node) -> Node:
        """The statement that a call is made by, as in `hr = Call();` or `CHECK(Call());`."""
        statement = next(
            (each for each in self._ancestors(call) if each.type.endswith(("statement", "declaration"))), None
        )
        if statement is None or statement.type not in ("expression_statement", "declaration"):
            raise _UnsafeError
        parent = self._parents[statement]
        is_in_header = parent.type not in _BLOCKS and statement.field in ("initializer", "value")
        is_conditional = any(
            each.type in ("conditional_expression", "comma_expression") for each in statement.children
        )
        if is_in_header or is_conditional or not self._source(statement).endswith(";"):
            raise _UnsafeError
        return statement

    def _context(self, call: Node, statement: Node) -> str:
        """What stands before a call's name, as in "pCtx->", for use beside a statement."""
        function = call["function"]
        self._require_pure(function)
        self._require_visible(function, statement)
        return self._text[call.offset : function["field"].offset] if "field" in function.fields else ""

    def _buffer(self, call: Node, name: str) -> str:
        """The buffer that a call reads, or a null, which stands for all memory."""
        arguments = dict(zip(api.CONTEXT_CALLS[name], call["arguments"].children, strict=True))
        buffer = arguments.get("pBuffer") or arguments.get("pSrcResource")
        return "nullptr" if buffer is None or _has_side_effects(buffer) else self._source(buffer)

    def _require_pure(self, node: Node) -> None:
        if _has_side_effects(node):
            raise _UnsafeError

    def _require_visible(self, node: Node, statement: Node) -> None:
        """Raise unless each name in a node means the same just before a statement."""
        for name in {each.text for each in node.walk() if each.type == "identifier"}:
            if self._declaration(name, node) is not self._declaration(name, statement):
                raise _UnsafeError

    def _declaration(self, name: str, use: Node) -> Node | None:
        """The local declaration of a name, or else the function that it is used in."""
        for scope in self._ancestors(use):
            earlier = [each for each in scope.children if each.end <= use.offset]
            for each in reversed(earlier):
                if (each.type == "declaration" or each.field == "declarator") and _declares(each, name):
                    return each
            if scope.type == "function_definition":
                return scope
        return None

    def _ancestors(self, node: Node) -> Iterator[Node]:
        while node in self._parents:
            node = self._parents[node]
            yield node

    def _plus(self, number: Node, added: int) -> str:
        text = self._source(number)
        if re.fullmatch(r"0|[1-9]\d*", text):
            return str(int(text) + added)
        operator = number.fields.get("operator")
        is_tight = number.type in _TERMS or (operator is not None and operator.text in "+-*/%")
        return f"{text} + {added}" if is_tight else f"({text}) + {added}"

    def _source(self, node: Node) -> str:
        return self._text[node.offset : node.end]

    def _span(self, node: Node) -> range:
        return range(self._lines.line(node.offset), self._lines.line(node.end - 1) + 1)

    def _line_start(self, offset: int) -> int:
        return self._text.rfind("\n", 0, offset) + 1

    def _starts_line(self, node: Node) -> bool:
        return not self._text[self._line_start(node.offset) : node.offset].strip()

    def _indent(self, node: Node) -> str:
        line = self._text[self._line_start(node.offset) : node.offset]
        return line[: len(line) - len(line.lstrip())]

    @property
    def _indent_unit(self) -> str:
        first = re.search(r"^(\t| {2,})[^\s*]", self._text, re.MULTILINE)
        return first[1] if first else "    "


def _has_side_effects(node: Node) -> bool:
    return any(each.type in _SIDE_EFFECTS for each in node.walk())


def _declares(node: Node, name: str) -> bool:
    return any(each.field == "declarator" and each.text.strip("&* ") == name for each in node.walk())


def _insertion(offset: int, text: str) -> _Splice:
    return _Splice(offset, offset, text)


def _spliced(written: str, splices: Iterable[_Splice]) -> Rewritten:
    """The splices count each line end as one line feed. The lines that stay keep their own."""
    text, ends, usual_end = with_line_feeds(written), LINE_END.findall(written), usual_line_end(written)
    pieces: list[str] = []
    lines: dict[int, int] = {}
    position, old_line, new_line = 0, 1, 1
    for splice in [*sorted(splices, key=lambda each: each[:2]), _insertion(len(text), "")]:
        if splice.start < position:
            raise _UnsafeError
        kept = text[position : splice.start]
        for index, line in enumerate(kept.split("\n")):
            if line.strip():
                lines.setdefault(old_line + index, new_line + index)
        pieces += [_with_ends(kept, ends[old_line - 1 :]), splice.text.replace("\n", usual_end)]
        old_line += text.count("\n", position, splice.end)
        new_line += kept.count("\n") + splice.text.count("\n")
        position = splice.end
    return Rewritten("".join(pieces), lines)


def _with_ends(text: str, ends: Sequence[str]) -> str:
    *lines, last = text.split("\n")
    return "".join(map(str.__add__, lines, ends)) + last
