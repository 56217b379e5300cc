"""Parse C++ with tree-sitter into plain nodes that know their place in the script."""

import re
from collections.abc import Iterator
from functools import cached_property
from sys import intern

import tree_sitter
import tree_sitter_cpp

from preddbg.d3d11x.cpp.preprocess import NUMBER, STRING, Expanded
from preddbg.d3d11x.limits import MAX_ANGLE_PAIRS, MAX_CHAIN, MAX_NESTING, MAX_TOKENS
from preddbg.d3d11x.places import LimitError, ScriptError, one_line
from preddbg.progress import Progress, part, unwatched

TOO_LONG = "The code chains or nests too many operators, calls or branches. Split it."
TOKEN = re.compile(rf"{STRING}|{NUMBER}|\w++|->|::|<[<=]|\S")
_TOKENS_PER_REPORT = 1024
_LANGUAGE = tree_sitter.Language(tree_sitter_cpp.language())
_REPARSES = 4
_CHUNK_BYTES = 256
_ROUNDS_IN_ERROR = 10  # each of 100 parser actions


class Node:
    """A named node of the grammar. An operator is kept as the field `operator`."""

    __slots__ = ("__dict__", "_source", "children", "field", "fields", "span", "type")

    def __init__(self, source: Expanded, parsed: tree_sitter.Node, field: str | None) -> None:
        self._source = source
        self.span = parsed.byte_range  # in the expanded text
        self.type = intern(parsed.type)  # so that comparing and looking up take no more than a pointer
        self.field = field and intern(field)
        self.children: list[Node] = []
        self.fields: dict[str, Node] = {}

    def __getitem__(self, field: str) -> "Node":
        try:
            return self.fields[field]
        except KeyError:
            raise self.not_understood() from None

    @cached_property
    def first(self) -> "Node":
        if not self.children:
            raise self.not_understood()
        return self.children[0]

    @cached_property
    def text(self) -> str:
        """The text after macros are expanded."""
        return intern(self._source.text[self.span[0] : self.span[1]])

    @property
    def is_in_script(self) -> bool:
        """False for a node of a comment's input, whose span is in a text of its own."""
        return bool(self._source.original)

    @property
    def offset(self) -> int:
        return self._source.origin(self.span[0])

    @property
    def end(self) -> int:
        return self._source.origin_end(self.span[1])

    @cached_property
    def written(self) -> str:
        """The text as the user wrote it, on one line."""
        return one_line(self._source.original[self.offset : self.end] or self.text)

    @cached_property
    def last_name(self) -> str:
        """The name without its namespace, receiver or template arguments."""
        node = self
        while inner := node.fields.get("name") or node.fields.get("field"):
            node = inner
        return node.text

    @property
    def items(self) -> list["Node"]:
        """The values in an initialiser. In `Thing thing(a, b)` the grammar takes them for parameters."""
        return [item.fields.get("type", item) if "parameter" in item.type else item for item in self.children]

    def walk(self) -> Iterator["Node"]:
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


class _Parse:
    """One run of the parser. Soon after an error it is told that the text ends, since recovery is slow."""

    def __init__(self, data: bytes, progress: Progress) -> None:
        self._progress = progress
        self._data = data
        self._end = len(data)
        self._reached = 0
        self._rounds_in_error = 0
        self._cancelled: BaseException | None = None

    def run(self) -> tree_sitter.Node:
        tree = tree_sitter.Parser(_LANGUAGE).parse(self._read, progress_callback=self._watch)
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
            self._progress(self._reached / (len(self._data) + 1))
        except BaseException as cancelled:  # it cannot pass through the parser's C code
            self._cancelled = cancelled
        if self._cancelled or self._rounds_in_error > _ROUNDS_IN_ERROR:
            self._end = self._reached
        return False


def parsed(text: str, progress: Progress = unwatched) -> tree_sitter.Node:
    """Run the parser alone. Its tree may hold errors."""
    # One byte for each character keeps the parser's offsets equal to ours.
    data = re.sub(r"[^\W\x00-\x7f]", "_", text).encode("ascii", "replace")
    return _Parse(data, progress).run()


def parse(source: Expanded, progress: Progress = unwatched) -> Node | None:
    """Return the tree of a text, or None if the grammar finds an error in it."""
    text = source.text
    for _ in range(_REPARSES):
        tree = parsed(text, part(progress, 0, 0.3))
        if tree.has_error:
            return None
        root = _convert(source, tree, part(progress, 0.3, 1))
        doubtful, pointers = _false_casts(root), _function_pointers(root)
        if not doubtful and not pointers:
            return root
        characters = list(text)
        for call in pointers:  # leaves `void *f`, which the grammar takes for the declaration that it is
            name, end = call["function"]["arguments"].span, call.span[1]
            characters[name[0]] = " "
            characters[name[1] - 1 : end] = " " * (end - name[1] + 1)
        for cast in doubtful:
            characters[cast.span[0]] = characters[text.index(")", cast.span[0])] = " "
        text = "".join(characters)
        progress = part(progress, 1, 1)
    raise doubtful[0].error(f"This reads as a cast. Remove the brackets around {doubtful[0]['type'].text}.")


def refuse_tangles(source: Expanded, progress: Progress = unwatched) -> None:
    """Keep from the parser what would exhaust its memory or its stack."""
    depth = angles = pairs = 0
    for count, match in enumerate(TOKEN.finditer(source.text)):
        if count % _TOKENS_PER_REPORT == 0:
            progress(match.start() / len(source.text))
        if count >= MAX_TOKENS:
            cause = (
                f"The code passes {MAX_TOKENS:,} names, numbers and marks here. Keep the calls that matter."
            )
            raise LimitError(cause, source.origin(match.start()))
        mark = match[0]
        if mark == "<":
            angles += 1
            pairs += angles
        elif mark in "([{)]};":
            depth = max(depth + (mark in "([{") - (mark in ")]}"), 0)
            angles = 0 if mark in ";{}" else angles
        if pairs > MAX_ANGLE_PAIRS:
            cause = "The script has too many long expressions with `<` to parse. Split them."
            raise LimitError(cause, source.origin(match.start()))
        if depth > MAX_NESTING:
            cause = f"The code nests more than {MAX_NESTING} brackets deep here. Split it."
            raise LimitError(cause, source.origin(match.start()))


def _function_pointers(root: Node) -> list[Node]:
    """Find where the grammar took the declaration `void (*f)()` for a call."""
    calls = (node for node in root.walk() if node.type == "call_expression")
    return [
        call
        for call in calls
        if call["function"].type == "call_expression"
        and call["function"]["function"].type == "primitive_type"
        and call["function"]["arguments"].text.strip("( ").startswith("*")
    ]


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
    refuse_tangles(source)
    root = parse(source)
    if root and len(root.children) == 1:
        call = root.first["declarator"]["value"]
        if call.type == "call_expression" and call["function"].text == "f" and call["arguments"].children:
            return call["arguments"].children
    found = f"`{one_line(text, 60)}` is not" if text.strip() else "This needs"
    raise ScriptError(f"{found} a number or a C++ expression. Put any remark after a second //.", offset)


def _convert(source: Expanded, tree: tree_sitter.Node, progress: Progress) -> Node:
    cursor = tree.walk()
    root = Node(source, tree, None)
    parents = [root]
    visited = 0
    more = cursor.goto_first_child()
    while more:
        child, field = cursor.node, cursor.field_name
        assert child is not None
        visited += 1
        if visited % _TOKENS_PER_REPORT == 0:
            progress(child.start_byte / len(source.text))
        if child.is_named or field:
            node = Node(source, child, field)
            if node.field:
                parents[-1].fields.setdefault(node.field, node)
            if child.is_named:
                parents[-1].children.append(node)
            if cursor.goto_first_child():
                parents.append(node)
                if len(parents) > MAX_CHAIN:
                    raise LimitError(TOO_LONG, node.offset)
                continue
        while not (more := cursor.goto_next_sibling()) and len(parents) > 1:
            cursor.goto_parent()
            parents.pop()
    return root
