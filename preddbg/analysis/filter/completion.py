"""What can be typed next in a filter."""

import re
from dataclasses import dataclass

from preddbg.analysis.filter.syntax import MAX_CHARACTERS
from preddbg.analysis.filter.vocabulary import vocabulary_of
from preddbg.analysis.filter.words import FLAGS
from preddbg.analysis.run import Analysis

MAX_CHOICES = 100

_COMPARED = re.compile(r"([\w.]+)\s*(?:[<>=!]=|[<>=]|\sin)\s*\Z")
_LAST = re.compile(r"(\w[\w.]*|\S)\s*\Z")


@dataclass(frozen=True, slots=True)
class Completion:
    """The words that could finish what is being typed."""

    start: int  # a choice replaces the text from this index up to the caret
    choices: tuple[str, ...]


def complete(analysis: Analysis, text: str, caret: int | None = None) -> Completion:
    """Offer the words that fit at the caret, which is by default at the end."""
    text = text[:caret]
    if len(text) > MAX_CHARACTERS:
        return Completion(len(text), ())
    start = _start_of_word(text)
    typed = text[start:].lower()
    known = _candidates(analysis, text[:start], typed)
    typed = typed.lstrip("\"'")
    starting = [word for word in known if word.lower().lstrip("\"'").startswith(typed)]
    holding = [word for word in known if typed in word.lower()] if len(typed) > 2 else []
    return Completion(start, tuple(dict.fromkeys(starting + holding))[:MAX_CHOICES])


def _start_of_word(text: str) -> int:
    for found in re.finditer(r"""("[^"]*"|'[^']*')|["'].*|(?:\w|(?<=\w)\.(?!\.))+""", text, re.DOTALL):
        if found.end() == len(text) and not found[1]:
            return found.start()
    return len(text)


def _candidates(analysis: Analysis, before: str, typed: str) -> list[str]:
    words = vocabulary_of(analysis)
    if typed[:1] in ("'", '"'):
        return [f"'{text}'" if '"' in text else f'"{text}"' for text in words.marker_texts if text]
    if "." in typed:
        return words.field_names(typed.partition(".")[0])
    if compared := _COMPARED.search(before[-200:]):
        quantity = words.quantity(compared[1])
        if compared[1].lower() == "address":
            return words.buffer_names
        return list(filter(None, quantity.names)) if quantity else []
    last = found[1].lower() if (found := _LAST.search(before[-200:])) else "("
    if last in ("writes", "reads", "."):
        return words.buffer_names + (words.register_names if last == "writes" else [])
    if last in ("(", "and", "or", "not", "!", "&", "|"):
        return words.names
    signs = ["==", "!=", "<", "<=", ">", ">=", "in"] if words.quantity(last) else []
    needs_sign = signs and last not in FLAGS and words.register(last) is None
    return signs if needs_sign else ["and", "or", *signs, *(words.names if typed else ())]
