"""What the user adds to a capture and saves with it."""

from dataclasses import dataclass, field
from enum import StrEnum

from preddbg.capture.figure import Figure
from preddbg.capture.inputs import Edits
from preddbg.capture.place import Address, Count, Place


class Trigger(StrEnum):
    """What a breakpoint stops at, and so which of its fields it uses."""

    PACKET = "packet"  # place
    LINE = "line"  # line
    DRAWS = "draws"  # every piece of work
    SKIPPED = "skipped"  # every skipped piece of work
    FILTER = "filter"  # text
    PREDICATE = "predicate"  # the predication state changes
    LEVEL = "level"  # the first packet at another level
    FINDING = "finding"  # text: a finding's id, or empty for any that is not muted
    MEMORY = "memory"  # a watchpoint: address, size_bytes
    REGISTER = "register"  # a watchpoint: text is the register's name


@dataclass(frozen=True, slots=True)
class Breakpoint:
    trigger: Trigger
    place: Place | None = None
    line: Count = 0
    text: str = ""
    address: Address = 0
    size_bytes: Address = 4
    enabled: bool = True
    condition: str = ""  # a filter that the packet must match too
    hit_count: Count = 0  # stop only at this hit, counted from 1 at the start of the run; 0 stops at each


@dataclass(frozen=True, slots=True)
class Note:
    place: Place
    text: str


@dataclass(frozen=True, slots=True)
class Saved:
    edits: Edits = field(default_factory=Edits)
    breakpoints: tuple[Breakpoint, ...] = ()
    bookmarks: tuple[Place, ...] = ()
    notes: tuple[Note, ...] = ()
    muted: tuple[str, ...] = ()  # ids of findings
    figures: tuple[Figure, ...] = ()
    cursor: Place | None = None  # only in a file, which opens there
