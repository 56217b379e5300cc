"""The grammar of a filter. The parser library is loaded on first use."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from preddbg.errors import PreddbgError
from preddbg.plain_text import printable

if TYPE_CHECKING:
    from lark import Lark, Token, Tree

MAX_CHARACTERS = 2000
MAX_DEPTH = 50

_GRAMMAR = r"""
?start: either
?either: both (("or"i | "||") both)*
?both: term (("and"i | "&&")? term)*
?term: ("not"i | "!") term                  -> negation
     | "(" either ")"
     | NAME COMPARE value                   -> comparison
     | NAME "in"i span                      -> within
     | (WRITES | READS) span                -> access
     | STRING                               -> text
     | span                                 -> bare
span: value (".." value)?
value: (NUMBER | NAME) ("+" NUMBER)?

WRITES: "writes"i
READS: "reads"i
COMPARE: /[<>=!]=|[<>=]/
NAME: /[^\W\d]\w*(?:(?:\.|->|::)[^\W\d]\w*|\[\d+\]|#\d+)*/
NUMBER: /\d\w*/
STRING: /"[^"]*"|'[^']*'|“[^”]*”/
%ignore /\s+/
"""


class FilterError(PreddbgError):
    """`column` counts from 1, and `length` is how many characters to mark."""

    def __init__(self, cause: str, column: int, length: int = 1) -> None:
        super().__init__(printable(cause), column=column)
        self.length = length

    def __str__(self) -> str:
        return f"in the filter at column {self.column}: {self.cause}"


def error_at(token: Token, cause: str) -> FilterError:
    return FilterError(cause, (token.start_pos or 0) + 1, len(token))


def parse(text: str) -> Tree[Token]:
    from lark import UnexpectedCharacters, UnexpectedToken

    if len(text) > MAX_CHARACTERS:
        raise FilterError(f"a filter holds at most {MAX_CHARACTERS:,} characters", MAX_CHARACTERS + 1)
    try:
        return _parser().parse(text)
    except UnexpectedCharacters as error:
        hints = {"&": "write `and`", "|": "write `or`", "-": "a range is written as 1..9"}
        cause = "this quote is not closed" if error.char in "\"'“" else f"`{error.char}` has no meaning here"
        hint = f": {hints[error.char]}" if error.char in hints else ""
        raise FilterError(cause + hint, (error.pos_in_stream or 0) + 1) from None
    except UnexpectedToken as error:
        wanted = _wanted(error.accepts or error.expected)
        if error.token.type == "$END":
            raise FilterError(f"{wanted} is missing at the end", len(text.rstrip()) + 1) from None
        raise error_at(error.token, f"expected {wanted}, not `{error.token}`") from None


def _wanted(terminals: set[str]) -> str:
    if "RPAR" in terminals:
        return "`)`"
    if "$END" in terminals:
        return "`and`, `or` or the end"
    if "LPAR" in terminals:
        return "a condition"
    return "a number or a name" if "NAME" in terminals else "a number"


@cache
def _parser() -> Lark:
    from lark import Lark

    return Lark(_GRAMMAR, parser="lalr", lexer="basic")
