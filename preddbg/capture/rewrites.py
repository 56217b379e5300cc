"""Changes to a script's source, as rules ask for them. `d3d11x/rewriting.py` makes them in the text.

Each names calls as they are written, so it acts on every run of that line.
"""

from dataclasses import dataclass

from preddbg.capture.source import Call


@dataclass(frozen=True, slots=True)
class Written:
    """A call as it stands in the text."""

    line: int
    name: str
    text: str

    @classmethod
    def of(cls, call: Call) -> "Written":
        return cls(call.line, call.name, call.text)


@dataclass(frozen=True, slots=True)
class AddCalls:
    """Make more calls just before one, on the context that `like` is called on."""

    before: Written
    like: Written
    calls: tuple[str, ...]  # in "FlushGpuCaches({buffer})", the braces stand for the buffer of `like`


@dataclass(frozen=True, slots=True)
class SetFlag:
    """OR a flag into a call's last argument, or with None pass no flags."""

    call: Written
    flag: str | None


@dataclass(frozen=True, slots=True)
class Repeat:
    """Make a call again, after the statement of its own block that holds a later line."""

    call: Written
    after_line: int
    added_bytes: int = 0  # to the offset of a WriteQuery


@dataclass(frozen=True, slots=True)
class ZeroSlot:
    """Zero the slot of a WriteQuery just before it."""

    call: Written
    size_bytes: int


@dataclass(frozen=True, slots=True)
class Move:
    """Move a call up, to just before another one of its block."""

    call: Written
    before: Written


Rewrite = AddCalls | SetFlag | Repeat | ZeroSlot | Move
