"""Sentences in which every step, draw, address and line is a link. They hold plain text, never markup."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto


class Target(Enum):
    """What a link's value is."""

    STEP = auto()
    WORK = auto()  # by index
    MEMORY = auto()  # by location
    LINE = auto()
    SLOT = auto()  # a query slot or predicate word, by the step of a packet that reads it or dumps to it
    FIX = auto()  # a finding's proved fix, by the finding's index among all those of the run


@dataclass(frozen=True, slots=True)
class Link:
    """Words that lead to a step, a piece of work, an address or a line."""

    words: str
    target: Target
    value: int
    count: int = 1  # of WORK: more than one is a run, which starts at `value`


@dataclass(frozen=True, slots=True)
class Text:
    """Plain words and links, in order. `say` makes one."""

    parts: tuple[str | Link, ...] = ()

    def __str__(self) -> str:
        return "".join([part if isinstance(part, str) else part.words for part in self.parts])

    def __bool__(self) -> bool:
        return bool(self.parts)

    def capitalised(self) -> "Text":
        """With a capital first letter, unless it starts with an address or one of the user's names."""
        if not self.parts:
            return self
        first = self.parts[0]
        if isinstance(first, str):
            first = first[:1].upper() + first[1:]
        elif first.target is not Target.MEMORY:
            first = replace(first, words=first.words[:1].upper() + first.words[1:])
        return Text((first, *self.parts[1:]))


Piece = str | Link | Text


def say(*pieces: Piece) -> Text:
    parts: list[str | Link] = []
    for piece in pieces:
        if isinstance(piece, Text):
            parts.extend(piece.parts)
        elif piece:
            parts.append(piece)
    return Text(tuple(parts))


def joined(pieces: Iterable[Piece], separator: str) -> Text:
    return say(*[part for piece in pieces if piece for part in (separator, piece)][1:])


def listing(pieces: Sequence[Piece], conjunction: str = "and") -> Text:
    """As in "a, b and c"."""
    if len(pieces) < 2:
        return say(*pieces)
    return say(joined(pieces[:-1], ", "), f" {conjunction} ", pieces[-1])
