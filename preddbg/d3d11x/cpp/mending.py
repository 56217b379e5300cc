"""Make text parse although macros from missing headers bend its syntax.

The text is cut at its semicolons and braces, and each statement is shown to the parser alone. One that
fails is mended if a macro explains it. Otherwise it is passed over, unless it makes a GPU call.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from preddbg.d3d11x.cpp.preprocess import Expanded
from preddbg.d3d11x.cpp.syntax import Node, parse, parsed, refuse_tangles
from preddbg.d3d11x.cpp.tokens import HEADS, RECORDS, Edit, Tokens, outermost
from preddbg.d3d11x.limits import MAX_ERRORS
from preddbg.d3d11x.places import ManyErrors, ScriptError, one_line
from preddbg.progress import Progress, part

# The names that stand in the mended text.
PASSED_OVER = "__passed_over__"  # a call, for a statement. Its arguments are the names that this held
BLOCK_MACRO = "__block_macro__"  # a call, round a macro that opens a block. It is a `while`'s condition
NO_EXPRESSION = "__no_expression__"  # for a macro's argument such as a type

_MOST_TRIES = 12  # names that are tried as the cause of one statement's error
_MOST_SEARCHED = 400  # tokens of one statement
_MOST_PASSED_OVER = 1000  # statements. A text with more is not C++
_MACRO_BEFORE_CALL = re.compile(r"(?:\w+ *\n|(?:[a-z]+_[a-z_]+|[A-Z]+_[A-Z_]+) )\s*\w+ *\(")
_RUNS_LATER = re.compile(r"(?i)exit|defer|final|later")
_FUNCTION_HEAD = re.compile(r"[n*&>] n \((?: n)* \{")


class _Within(Enum):
    """Where a piece of text stands, as the code to put round it for the parser."""

    FILE = "{}"
    CLASS = "struct _ {{ {} }};"
    FUNCTION = "void _() {{ {} }}"
    HEAD = "void _() {{ {} {{}} }}"
    ARGUMENT = "auto _ = _({});"


@dataclass(frozen=True, slots=True)
class Parsed:
    root: Node
    passed_over: tuple[int, ...] = ()  # the places of statements that could not be read


def parse_script(source: Expanded, matters: Callable[[str], object], progress: Progress) -> Parsed:
    """Parse a script. `matters` tells whether a statement's text is too important to pass over."""
    refuse_tangles(source, part(progress, 0, 0.1))
    root = parse(source, part(progress, 0.1, 0.5))
    if root and not any(map(_holds_misread_macro, root.walk())):
        return Parsed(root)
    mender = Mender(source, matters, part(progress, 0.5, 0.8))
    mended = source.edited(mender.run())
    root = parse(mended, part(progress, 0.8, 1))
    if root is None:
        raise _invalid(mended, _first_error(mended.text))
    return Parsed(root, tuple(mender.passed_over))


def _holds_misread_macro(node: Node) -> bool:
    """Find `MACRO(a) {` that is read as a constructor, or `MACRO` as the type of the call after it."""
    if node.type not in ("translation_unit", "declaration_list", "compound_statement"):
        return False
    for child in node.children:
        declarator = child.fields.get("declarator")
        if declarator is None:
            continue
        if child.type == "function_definition" and "type" not in child.fields:
            if declarator.children and declarator.first.type == "identifier":
                return True
        elif node.type == "compound_statement" and _MACRO_BEFORE_CALL.match(child.text):
            return True
    return False


def _first_error(text: str) -> int:
    node = parsed(text)
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    return node.start_byte


def _invalid(source: Expanded, start: int) -> ScriptError:
    place = source.origin(start)
    shown = source.original[place : place + 200] or source.text[start : start + 200]
    found = one_line(shown.strip().partition("\n")[0], 40)
    return ScriptError(f"This is not valid C++ near `{found}`. Correct or remove it.", place)


def _parses(text: str, within: _Within) -> bool:
    return not parsed(within.value.format(text)).has_error


class Mender:
    """Finds the edits that one text needs."""

    def __init__(self, source: Expanded, matters: Callable[[str], object], progress: Progress) -> None:
        self.passed_over: list[int] = []
        self._tokens = Tokens(source, part(progress, 0, 0.2))
        self._source = source
        self._is_important = matters
        self._progress = part(progress, 0.2, 1)
        self._edits: list[Edit] = []
        self._errors: list[ScriptError] = []

    def run(self) -> list[Edit]:
        self._statements(0, len(self._tokens.words), _Within.FILE)
        if self._errors:
            raise ManyErrors(self._errors)
        return outermost(self._edits)

    def _statements(self, start: int, stop: int, within: _Within) -> None:
        while (start := self._tokens.after_labels(start, stop)) < stop and len(self._errors) < MAX_ERRORS:
            self._progress(start / len(self._tokens.words))
            start = (
                self._head(start) or self._macro_block(start, within) or self._statement(start, stop, within)
            )

    def _block(self, brace: int, within: _Within) -> None:
        self._statements(brace + 1, self._tokens.after(brace) - 1, within)

    def _accept(self, edits: list[Edit], start: int, end: int) -> None:
        self._edits += edits
        for brace in self._tokens.blocks(start, end):
            self._block(brace, self._kind_of_block(start, brace))

    def _kind_of_block(self, start: int, brace: int) -> _Within:
        for word in reversed([self._tokens.words[at] for at in self._tokens.outer(start, brace)]):
            if word in ("(", "[", "="):
                break
            if word in RECORDS:
                return _Within.CLASS
            if word in ("namespace", "extern"):
                return _Within.FILE
        return _Within.FUNCTION

    def _head(self, start: int) -> int | None:
        """Mend the head of an `if` or a loop, if one starts here. Return where its body starts."""
        tokens = self._tokens
        keyword = tokens.words[start]
        opening = start + 1 + (tokens.word(start + 1) == "constexpr")
        if keyword not in HEADS or tokens.word(opening) != "(":
            return None
        end = tokens.after(opening)
        edits = [] if keyword == "catch" else self._mended(start, end, _Within.HEAD)
        if edits is not None:
            self._accept(edits, start, end)
        elif self._matters(start, end):
            self._errors.append(_invalid(self._source, tokens.span(opening, end)[0]))
        else:
            keyword = "while" if keyword == "for" else keyword
            self._pass_over(start, end, f"{keyword} ({self._stand_in(opening, end)})")
        return end

    def _macro_block(self, start: int, within: _Within) -> int | None:
        """Mend `NAME(...) {`: a loop or scope in a function, and elsewhere a class or a function."""
        tokens = self._tokens
        brace = tokens.after_call(start)
        if not tokens.is_name(start) or tokens.word(brace) != "{":
            return None
        if brace == start + 1:
            return self._bare_macro_block(start) if tokens.blocks(brace, brace + 1) else None
        title = next((tokens.words[at] for at in range(start + 2, brace) if tokens.is_name(at)), "body")
        is_function = within is not _Within.FUNCTION and not self._is_among_statements(start)
        if not is_function:
            head = [tokens.before(start, f"while ({BLOCK_MACRO}("), tokens.behind(brace - 1, "))")]
            self._accept([*head, *self._arguments(start + 1)], start, brace)
            self._block(brace, _Within.FUNCTION)
        elif self._defines_functions(brace):
            self._edits += [
                tokens.replaced(start, brace, f"struct {title} "),
                tokens.behind(tokens.after(brace) - 1, ";"),
            ]
            self._block(brace, _Within.CLASS)
        elif within is _Within.CLASS and _parses(tokens.outline(start, tokens.after(brace)), within):
            return None  # a constructor
        else:
            self._edits.append(tokens.replaced(start, brace, f"void {tokens.words[start]}_{title}() "))
            self._block(brace, _Within.FUNCTION)
        return tokens.after(brace)

    def _bare_macro_block(self, start: int) -> int:
        """Mend `NAME {`. Its block may run later, as that of `SCOPE_EXIT` does, so it becomes a callback."""
        tokens = self._tokens
        end = tokens.after(start + 1)
        if _RUNS_LATER.search(tokens.words[start]):
            self._edits += [tokens.behind(start, "([&]"), tokens.behind(end - 1, ");")]
        else:
            self._edits.append(tokens.replaced(start, start + 1, " "))
        self._block(start + 1, _Within.FUNCTION)
        return end

    def _is_among_statements(self, start: int) -> bool:
        """Whether a macro at file scope stands among loose calls, and so opens a block and no function."""
        if self._tokens.word(start - 1) in (")", "else"):
            return not self._tokens.starts_line(start)
        return self._has_loose_calls

    @cached_property
    def _has_loose_calls(self) -> bool:
        tokens = self._tokens
        methods = (at for at in tokens.outer(0, len(tokens.words)) if tokens.word(at - 1) in ("->", "."))
        return any(self._matters(at, at + 2) for at in methods)

    def _defines_functions(self, brace: int) -> bool:
        tokens = self._tokens
        shape = (
            "n" if tokens.is_word(at) and tokens.words[at] not in (*HEADS, "else") else tokens.words[at]
            for at in tokens.outer(brace + 1, tokens.after(brace) - 1)
        )
        return bool(_FUNCTION_HEAD.search(" ".join(shape)))

    def _statement(self, start: int, stop: int, within: _Within) -> int:
        """Mend the statement at `start`, or only a macro at its front. Return where the next one starts."""
        tokens = self._tokens
        end = tokens.statement_end(start, stop)
        if tokens.words[start] == "{":
            self._block(start, _Within.FUNCTION)
            return end
        is_misread = within is _Within.FUNCTION and self._stands_before_call(start)
        edits = None if is_misread else self._mended(start, end, within)
        if edits is None and self._is_leading_macro(start, end, within):
            return self._end_macro(start, within)
        if edits is None:
            edits = self._without_a_name(start, end, within)
        if edits is None:
            self._give_up(start, end, within)
        else:
            self._accept(edits, start, end)
        return end

    def _stands_before_call(self, start: int) -> bool:
        """Tell `MACRO Call(a);` from the declaration `Type variable(a);`."""
        tokens = self._tokens
        if not (tokens.is_name(start) and tokens.is_name(start + 1) and tokens.word(start + 2) == "("):
            return False
        is_called = tokens.words[start + 1] in tokens.called and _MACRO_BEFORE_CALL.match(
            tokens.text(start, start + 3)
        )
        is_body = tokens.word(start - 1) in (")", "else")
        return (
            bool(is_called) or is_body or tokens.starts_line(start + 1) or self._matters(start + 1, start + 3)
        )

    def _is_leading_macro(self, start: int, end: int, within: _Within) -> bool:
        """Whether a macro with no semicolon of its own stands before a statement or a declaration."""
        tokens = self._tokens
        rest = tokens.after_call(start)
        if not tokens.is_name(start) or self._matters(start, start + 2):
            return False
        if rest >= end:
            return tokens.is_in_capitals(start) or rest > start + 1
        if not tokens.is_word(rest) and tokens.words[rest] not in ("{", "~", "::", "["):
            return False
        if tokens.starts_line(rest) or tokens.words[rest] in HEADS:
            return True
        is_declarator = rest == start + 1 and tokens.word(rest + 1) in ("=", "[", ",")
        if is_declarator or tokens.words[rest] == "::":
            return False
        return tokens.is_in_capitals(start) or self._mended(rest, end, within) is not None

    def _end_macro(self, start: int, within: _Within) -> int:
        tokens = self._tokens
        rest = tokens.after_call(start)
        is_prefix = tokens.word(start - 1) in (")", "else") and not tokens.is_in_capitals(start)
        if within is not _Within.FUNCTION or rest == start + 1 or is_prefix:
            is_call = within is _Within.FILE and self._matters(start, rest)
            if not is_call:
                self._edits.append(tokens.replaced(start, rest, " "))
                return rest
        self._accept([*self._arguments(start + 1), tokens.behind(rest - 1, ";")], start, rest)
        return rest

    def _mended(self, start: int, end: int, within: _Within) -> list[Edit] | None:
        """Return no edits if the text parses, or those to its macros' arguments that make it parse."""
        tokens = self._tokens
        if _parses(tokens.outline(start, end), within):
            return []
        edits: list[Edit] = []
        done = start
        for at in tokens.visible(start, min(end, start + _MOST_SEARCHED)):
            if at >= done and self._may_be_macro_call(at):
                edits += self._arguments(at + 1)
                done = tokens.after(at + 1)
        return edits if edits and _parses(tokens.outline(start, end, edits), within) else None

    def _may_be_macro_call(self, at: int) -> bool:
        tokens = self._tokens
        is_one_case = tokens.is_in_capitals(at) or tokens.words[at].islower()
        return is_one_case and tokens.is_name(at) and tokens.word(at + 1) == "("

    def _arguments(self, opening: int) -> list[Edit]:
        """Replace each argument of a macro that is no expression."""
        tokens = self._tokens
        edits: list[Edit] = []
        closer = tokens.after(opening) - 1
        commas = [at for at in tokens.outer(opening + 1, closer) if tokens.words[at] == ","]
        for before, after in zip([opening, *commas], [*commas, closer], strict=True):
            if before + 1 == after:
                edits += [tokens.before(after, NO_EXPRESSION)] if commas else []
            elif (inner := self._mended(before + 1, after, _Within.ARGUMENT)) is not None:
                edits += inner
            elif _parses(tokens.outline(before + 1, after) + ";", _Within.FUNCTION) and self._matters(
                before, after
            ):
                edits += [tokens.before(before + 1, "[&] {"), tokens.behind(after - 1, ";}")]  # statements
            elif not self._matters(before + 1, after):
                edits.append(tokens.replaced(before + 1, after, NO_EXPRESSION))
        return edits

    def _without_a_name(self, start: int, end: int, within: _Within) -> list[Edit] | None:
        """Try the statement without each name in capitals, which may be a calling convention or the like."""
        tokens = self._tokens
        places = [at for at in tokens.visible(start, end) if tokens.is_in_capitals(at)]
        for at in places[:_MOST_TRIES]:
            rest = tokens.after_call(at)
            is_extra = tokens.is_word(at - 1) or tokens.is_word(rest) or tokens.word(at - 1) == ")"
            edits = [tokens.replaced(at, rest, " ")]
            if (
                is_extra
                and not self._matters(at, rest)
                and _parses(tokens.outline(start, end, edits), within)
            ):
                return edits
        return None

    def _give_up(self, start: int, end: int, within: _Within) -> None:
        tokens = self._tokens
        body = next((at for at in tokens.blocks(start, end) if tokens.after(at) >= end - 1), None)
        if body is not None and not self._is_important(tokens.outline(start, body + 1).replace("(", " ", 1)):
            kind = self._kind_of_block(start, body)
            self._pass_over(start, body, self._plain_head(start, body, within))
            self._block(body, kind)
        elif (last := self._lacks_semicolon(start, end)) is not None:
            place = self._source.origin_end(tokens.span(start, last + 1)[1])
            self._errors.append(ScriptError("A `;` is missing here. Add it.", place))
        elif self._matters(start, end) or len(self.passed_over) >= _MOST_PASSED_OVER:
            offset = tokens.span(start, end)[0] + _first_error(tokens.text(start, end))
            self._errors.append(_invalid(self._source, offset))
        else:
            self._pass_over(start, end, " " if within is _Within.CLASS else f"{self._stand_in(start, end)};")

    def _plain_head(self, start: int, brace: int, within: _Within) -> str:
        """Write a head that parses, for a body whose own head does not."""
        tokens = self._tokens
        kind = self._kind_of_block(start, brace)
        names = [
            at for at in tokens.outer(start, brace) if tokens.is_name(at) and not tokens.is_in_capitals(at)
        ]
        if kind is _Within.FILE:
            return "namespace "
        if kind is _Within.CLASS:
            return f"struct {tokens.words[names[0]] if names else ''} "
        if within is _Within.FUNCTION:
            return f"while ({BLOCK_MACRO}({self._stand_in(start, brace)})) "
        called = [at for at in names if tokens.word(at + 1) == "("]
        if not called:
            return "void function() "
        first = (
            called[0] - 2
            if tokens.word(called[0] - 1) == "::" and tokens.is_name(called[0] - 2)
            else called[0]
        )
        return f"void {tokens.text(first, called[0] + 1)}() "

    def _lacks_semicolon(self, start: int, end: int) -> int | None:
        """Find the token at the end of a line after which a statement is whole."""
        tokens = self._tokens
        for at in tokens.outer(start, min(end, start + _MOST_SEARCHED)):
            rest = tokens.after(at)
            ends_line = tokens.words[at] != ";" and (
                rest == end or (rest > start + 1 and tokens.starts_line(rest))
            )
            if ends_line and _parses(tokens.outline(start, rest) + ";", _Within.FUNCTION):
                return rest - 1
        return None

    def _stand_in(self, start: int, end: int) -> str:
        tokens = self._tokens
        names = dict.fromkeys(tokens.words[at] for at in range(start, end) if tokens.is_name(at))
        plain = [name for name in list(names)[:_MOST_SEARCHED] if _parses(name, _Within.ARGUMENT)]
        return f"{PASSED_OVER}({', '.join(plain)})"

    def _pass_over(self, start: int, end: int, new: str) -> None:
        self.passed_over.append(self._source.origin(self._tokens.span(start, end)[0]))
        self._edits.append(self._tokens.replaced(start, end, new))

    def _matters(self, start: int, end: int) -> bool:
        return bool(self._is_important(self._tokens.text(start, min(end, len(self._tokens.words)))))
