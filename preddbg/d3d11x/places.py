"""Places in a script's text, and errors that point at one."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from difflib import get_close_matches


class ScriptError(Exception):
    """Raised inside this package. `compile_script` turns it into a PreddbgError with line and column."""

    def __init__(self, cause: str, offset: int) -> None:
        super().__init__(cause)
        self.cause = cause
        self.offset = offset


class LimitError(ScriptError):
    """A limit is passed, so the run ends at once. After any other error it goes on, to find the rest."""


class ManyErrors(ScriptError):
    """All the errors that one stage found. Its own cause and place are those of the first."""

    def __init__(self, errors: Iterable[ScriptError]) -> None:
        self.errors = sorted(errors, key=lambda error: error.offset)
        super().__init__(self.errors[0].cause, self.errors[0].offset)


class Lines:
    """Turns character offsets into lines and columns, both counted from 1."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._starts = [0, *(match.end() for match in re.finditer("\n", text))]

    def line(self, offset: int) -> int:
        return bisect_right(self._starts, offset)

    def column(self, offset: int) -> int:
        return offset - self._starts[self.line(offset) - 1] + 1


def closest(word: str, known: Iterable[str], cutoff: float = 0.75) -> str | None:
    """Find the known word that this one is most likely a misspelling of."""
    by_lower = {name.lower(): name for name in known if name != word}
    word = word.lower()
    found = get_close_matches(word[:100], by_lower, n=1, cutoff=cutoff)
    return by_lower[found[0]] if found else None


def suggestion(word: str, known: Iterable[str], otherwise: str, cutoff: float = 0.75) -> str:
    match = closest(word, known, cutoff)
    return f"Did you mean {match}?" if match else otherwise


def one_line(text: str, limit: int = 400) -> str:
    """Make the user's text fit to quote: one line, no control codes, not too long."""
    text = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text[: limit * 8]).split())
    return text if len(text) <= limit else text[: limit - 3] + "..."
