"""Parse C++ with tree-sitter into plain nodes that know their place in the script."""

import re
from collections.abc import Iterator
from functools import cache

import tree_sitter
import tree_sitter_cpp

from preddbg.d3d11x.cpp.preprocess import Expanded
from preddbg.d3d11x.limits import MAX_NESTING, MAX_OPERATOR_PAIRS, MAX_OPERATORS, MAX_TOKENS
from preddbg.d3d11x.places import ScriptError, one_line
from preddbg.d3d11x.progress import paced, pulse

TOO_DEEP = f"The code nests more than {MAX_NESTING} levels deep here. Split it into simpler statements."
_LITERAL = r""" "(?:\\.|[^"\\\n])*+"? | '\\?.' """
_TOKEN = re.compile(rf"{_LITERAL} | (?P<mark>[][(){{}};<*&?]) | \w++ | -> | \S", re.VERBOSE)
_REPARSES = 4
_CHUNK_BYTES = 256
_ROUNDS_IN_ERROR = 10  # each of 100 parser actions


class Node:
    """A named node of the grammar. An operator is kept as the field `operator`."""

    __slots__ = ("_source", "children", "field", "fields", "span", "type")

    def __init__(self, source: Expanded, parsed: tree_sitter.Node, field: str | None) -> None:
        self._source = source
        self.span = parsed.byte_range  # in the expanded text
        self.type = parsed.type
        self.field = field
        self.children: list[Node] = []
        self.fields: dict[str, Node] = {}

    def __getitem__(self, field: str) -> "Node":
        if field not in self.fields:
            raise self.not_understood()
        return self.fields[field]

    @property
    def first(self) -> "Node":
        if not self.children:
            raise self.not_understood()
        return self.children[0]

    @property
    def text(self) -> str:
        """The text after macros are expanded."""
        return self._source.text[self.span[0] : self.span[1]]

    @property
    def offset(self) -> int:
        return self._source.origin(self.span[0])

    @property
    def end(self) -> int:
        return self._source.origin_end(self.span[1])

    @property
    def written(self) -> str:
        """The text as the user wrote it, on one line."""
        return one_line(self._source.original[self.offset : self.end] or self.text)

    @property
    def last_name(self) -> str:
        """The name without its namespace, receiver or template arguments."""
        node = self
        while inner := node.fields.get("name") or node.fields.get("field"):
            node = inner
        return node.text

    def walk(self) -> Iterator["Node"]:
        return paced(self._descend())

    def _descend(self) -> Iterator["Node"]:
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack += reversed(node.children)

    def error(self, cause: str) -> ScriptError:
        return ScriptError(cause, self.offset)

    def not_understood(self) -> ScriptError:
        return self.error(
            f"`{one_line(self.written, 60)}` is C++ that scripts do not cover. "
            "Write it more plainly, or remove it if it does not affect predication."
        )


@cache
def _language() -> tree_sitter.Language:
    return tree_sitter.Language(tree_sitter_cpp.language())


class _Parse:
    """One run of the parser. Soon after an error it is told that the text ends, since recovery is slow."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._end = len(data)
        self._reached = 0
        self._rounds_in_error = 0
        self._cancelled: BaseException | None = None

    def run(self) -> tree_sitter.Node:
        tree = tree_sitter.Parser(_language()).parse(self._read, progress_callback=self._watch)
        if self._cancelled:
            raise self._cancelled
        return tree.root_node

    def _read(self, offset: int, _: tree_sitter.Point) -> bytes:
        chunk = self._data[offset : min(offset + _CHUNK_BYTES, self._end)]
        self._reached = max(self._reached, offset + len(chunk))
        return chunk

    def _watch(self, offset: int, in_error: bool) -> bool:
        self._rounds_in_error += in_error
        try:
            pulse(0.1 + 0.1 * offset / (len(self._data) + 1))
        except BaseException as cancelled:  # it cannot pass through the parser's C code
            self._cancelled = cancelled
        if self._cancelled or self._rounds_in_error > _ROUNDS_IN_ERROR:
            self._end = self._reached
        return False


def parse(source: Expanded) -> Node:
    # One byte for each character keeps the parser's offsets equal to ours.
    data = bytearray(re.sub(r"[^\W\x00-\x7f]", "_", source.text), "ascii", "replace")
    _refuse_tangles(source)
    for _ in range(_REPARSES):
        parsed = _Parse(bytes(data)).run()
        if parsed.has_error:
            raise _syntax_error(source, parsed)
        root = _convert(source, parsed.walk(), 0)
        doubtful = _false_casts(root)
        if not doubtful:
            return root
        for cast in doubtful:
            for bracket in (cast.span[0], data.index(b")", cast.span[0])):
                data[bracket] = ord(" ")
    raise doubtful[0].error(f"This reads as a cast. Remove the brackets around {doubtful[0]['type'].text}.")


def _without_literals(text: str) -> str:
    return re.sub(_LITERAL, lambda found: " " * len(found[0]), text, flags=re.VERBOSE)


def _refuse_tangles(source: Expanded) -> None:
    """Keep from the parser what would exhaust its memory or its stack."""
    depth = operators = pairs = 0
    for count, match in enumerate(paced(_TOKEN.finditer(source.text))):
        if count >= MAX_TOKENS:
            cause = (
                f"The code passes {MAX_TOKENS:,} names, numbers and marks here. Keep the calls that matter."
            )
            raise ScriptError(cause, source.origin(match.start()))
        if not (mark := match["mark"]):
            continue
        depth = max(depth + (mark in "([{") - (mark in ")]}"), 0)
        operators = 0 if mark in ";{}" else operators + (mark in "(<*&?")
        pairs += operators * (mark in "(<*&?")
        if pairs > MAX_OPERATOR_PAIRS:
            cause = "The script has too many long expressions to parse. Keep the calls that matter."
            raise ScriptError(cause, source.origin(match.start()))
        if depth > MAX_NESTING:
            raise ScriptError(TOO_DEEP, source.origin(match.start()))
        if operators > MAX_OPERATORS:
            cause = f"This statement has more than {MAX_OPERATORS:,} operators. Split it."
            raise ScriptError(cause, source.origin(match.start()))


def _false_casts(root: Node) -> list[Node]:
    """Find where the grammar, which knows no types, took `(a) + b` or `(std::max)(a, b)` for a cast."""
    casts = [
        node
        for node in root.walk()
        if node.type == "cast_expression"
        and (node["value"].text[0] in "+-*&" or _is_argument_list(node["value"]))
        and [part.type for part in node["type"].children] in (["type_identifier"], ["qualified_identifier"])
    ]
    inside = {part for cast in casts for part in cast["type"].walk()}
    types = {n.text for n in root.walk() if n.type == "type_identifier" and n not in inside} if casts else ()
    return [cast for cast in casts if cast["type"].text not in types]


def _is_argument_list(node: Node) -> bool:
    return node.type == "parenthesized_expression" and node.first.type == "comma_expression"


def parse_expressions(text: str, offset: int) -> list[Node]:
    """Parse a comma-separated list that stands outside the code, as in a comment or an #if."""
    source = Expanded("", f"auto _ = f({text});", [0], [(offset, offset, False)])
    _refuse_tangles(source)  # a limit keeps its own message
    try:
        root = parse(source)
        call = root.first["declarator"]["value"]
        if len(root.children) == 1 and call["function"].text == "f" and call["arguments"].children:
            return call["arguments"].children
    except ScriptError:
        pass
    found = f"`{one_line(text, 60)}` is not" if text.strip() else "This needs"
    raise ScriptError(f"{found} a number or a C++ expression. Put any remark after a second //.", offset)


def _convert(source: Expanded, cursor: tree_sitter.TreeCursor, depth: int) -> Node:
    assert cursor.node is not None
    node = Node(source, cursor.node, cursor.field_name)
    if depth > MAX_NESTING:
        raise node.error(TOO_DEEP)
    if more := cursor.goto_first_child():
        while more:
            pulse()
            named, field = cursor.node.is_named, cursor.field_name
            if named or field:
                child = _convert(source, cursor, depth + 1)
                if named:
                    node.children.append(child)
                if field:
                    node.fields.setdefault(field, child)
            more = cursor.goto_next_sibling()
        cursor.goto_parent()
    return node


def _syntax_error(source: Expanded, node: tree_sitter.Node) -> ScriptError:
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    start = node.start_byte
    before = source.text[:start].rstrip()
    after_previous = source.origin_end(len(before)) if before else 0
    if node.is_missing and node.type in (";", ")", "]", "}"):
        return ScriptError(f"A `{node.type}` is missing here. Add it.", after_previous)
    if unbalanced := _unbalanced(source):
        return unbalanced
    # A forgotten semicolon shows up as a stray name on the next line, or just inside the bad range.
    gap = re.compile(r"(?<=[)\w]) *+\n\s*+(?=\w)").search(source.text, len(before), node.end_byte + 80)
    if gap and gap.start() <= node.end_byte:
        return ScriptError("A `;` seems to be missing here. Add it.", source.origin_end(gap.start()))
    place = source.origin(start)
    shown = source.original[place : place + 200] or source.text[start : start + 200]
    found = one_line(shown.strip().partition("\n")[0], 40)
    return ScriptError(f"This is not valid C++ near `{found}`. Correct or remove it.", place)


def _unbalanced(source: Expanded) -> ScriptError | None:
    closers = {"(": ")", "[": "]", "{": "}"}
    opened: list[re.Match[str]] = []
    for match in paced(re.finditer(r"[][(){}]", _without_literals(source.text))):
        if match[0] in closers:
            opened.append(match)
        elif not opened:
            return ScriptError(f"This `{match[0]}` closes nothing. Remove it.", source.origin(match.start()))
        elif closers[opened[-1][0]] != match[0]:
            break
        else:
            opened.pop()
    if not opened:
        return None
    last = opened[-1]
    return ScriptError(
        f"This `{last[0]}` is never closed. Add `{closers[last[0]]}`.", source.origin(last.start())
    )
