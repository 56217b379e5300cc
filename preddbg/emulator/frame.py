"""A buffer that the command processor is in, or will come to."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from preddbg.capture.model import Level
from preddbg.emulator.overlay import Overlay
from preddbg.trace.decisions import ALWAYS, Decision
from preddbg.trace.steps import Entry, Visit


class Target(NamedTuple):
    location: int
    size_dwords: int
    position: int = 0  # where to start, in dwords


class Range(NamedTuple):
    """The dwords that a COND_EXEC or PRED_EXEC governs."""

    end: int  # a position in the buffer
    decision: Decision
    step: int


class Round(NamedTuple):
    """A chain's last entry into a buffer, and how far the run had got then."""

    number: int
    forks: int
    writes: int


@dataclass(slots=True, eq=False)
class Frame:
    """One entry of the Machine's stack. It becomes a Visit in the trace once its first packet runs."""

    location: int
    size_dwords: int
    level: Level
    entry: Entry
    parent: Visit | None = None
    entry_step: int | None = None
    scope: Decision = ALWAYS  # whether the buffer runs at all
    position: int = 0
    ranges: list[Range] = field(default_factory=list)
    conditions: list[Decision] = field(default_factory=list)  # its scope and its ranges, when last walked
    plain: Decision = ALWAYS  # all of those together
    path: ChainMap[int, Round] = field(default_factory=ChainMap)  # the buffers chained through to get here
    joins: tuple["Frame", ...] = ()  # where the arms of open forks meet again, innermost last
    name: str = ""
    level_known: bool = True
    size_stated: bool = True
    after_gap: bool = False
    harmless: bool = False  # the constant engine's: what is missing from it cannot bear on predication
    may_be_generated: bool = False  # a dispatch has finished since its packets were captured
    has_type0: bool = False
    visit: Visit | None = None  # opened when its first packet runs
    dwords: Sequence[int] | None = None  # None until fetched, and again once a write has changed it
    has_holes: bool = False
    overlay: Overlay | None = None  # if what-ifs edit its packets
    added_dwords: int = 0  # by their insertions

    @property
    def end(self) -> int:
        """The position after its last dword."""
        return self.size_dwords + self.added_dwords

    def shift_bytes(self, position: int) -> int:
        return self.overlay.piece_at(position).shift_bytes if self.overlay else 0

    def location_at(self, position: int) -> int:
        return self.location + 4 * position + self.shift_bytes(position)
