"""A lane of spans, and the boxes that they come to in a view. The cost follows the pixels, not the steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from preddbg.analysis.timeline.axis import Axis, View
from preddbg.analysis.timeline.labels import SHAPES, Forms, Tone, Words
from preddbg.plain_text import counted

CROWDED_PIXELS = 12  # narrower spans merge, unless this much lies between them
_MOST_KEPT = 4096  # descriptions, for each lane


class Kind(IntEnum):
    """What a lane holds. Saved figures name lanes by these numbers, so new ones go last."""

    RING = 0
    IB1 = auto()
    IB2 = auto()
    PREDICATE = auto()
    DRAWS = auto()
    QUERIES = auto()
    MARKERS = auto()
    FRAMES = auto()
    SUBMITS = auto()
    STEPS = auto()  # the ruler's numbers
    LINK = auto()  # room for the cursor's link
    POINTERS = auto()
    FINDINGS = auto()
    EDITS = auto()


@dataclass(frozen=True, slots=True)
class Span:
    """How one span looks, or several that have merged."""

    tone: Tone
    label: Forms
    tip: str
    remark: Forms = ()  # follows the span, where there is room
    is_filled: bool = True


class Box(NamedTuple):
    """One span or several, in pixels from the left of the view. It can reach past either edge."""

    left: float
    right: float
    indices: range  # of its spans in their lane
    steps: range
    span: Span


class Lane:
    """Spans of steps, in order. One that overlaps the next is cut short."""

    def __init__(self, kind: Kind, name: str = "") -> None:
        self.kind = kind
        self.name = name
        self.starts = self.ends = self._lefts = self._rights = np.zeros(0, np.int64)
        self.describe: Callable[[int], Span] = lambda _: Span(Tone.MUTED, (), "")
        self._noun = ""
        self._tone = Tone.MUTED
        self._by_tone: dict[Tone, np.ndarray] = {}
        self._merged: dict[tuple[int, int], Span] = {}  # a pan shows most of them again

    def __len__(self) -> int:
        return len(self.starts)

    def holding(
        self, axis: Axis, starts: ArrayLike, ends: ArrayLike, *, describe: Callable[[int], Span]
    ) -> "Lane":
        """Fill the lane. Each end is past its span's last step. `describe` is asked only for those shown."""
        self.starts, self.ends = np.asarray(starts, np.int64), np.array(ends, np.int64)
        self.ends[:-1] = np.minimum(self.ends[:-1], self.starts[1:])
        self._lefts, self._rights = axis.positions[self.starts], axis.positions[self.ends]
        self.describe = lru_cache(_MOST_KEPT)(describe)
        return self

    def merging(self, noun: str, tone: Tone, verdicts: np.ndarray | None = None) -> "Lane":
        """Say what merged spans are called, and give the tone of each if they are to be counted by it."""
        self._noun, self._tone = noun, tone
        if verdicts is not None:
            self._by_tone = {
                each: np.flatnonzero(verdicts == each) for each in Tone if (verdicts == each).any()
            }
        return self

    def index_of(self, first_step: int) -> int | None:
        """The span that starts at a step."""
        index = int(self.starts.searchsorted(np.int64(first_step)))
        return index if index < len(self) and self.starts[index] == first_step else None

    def boxes(self, view: View, breaks: Sequence[int] = ()) -> list[Box]:
        """Spans do not merge over any of the steps in `breaks`."""
        first = int(self._rights.searchsorted(np.int64(view.low), "right"))
        past = int(self._lefts.searchsorted(np.int64(np.ceil(view.high))))
        if first >= past:
            return []
        broken = self.starts.searchsorted(np.array(breaks, np.int64)).clip(first, past)
        cuts = np.unique([first, *self._cuts(view, first, past), *broken.tolist(), past])
        firsts, lasts = cuts[:-1], cuts[1:] - 1
        lefts, rights = (
            (each - view.low) * view.scale for each in (self._lefts[firsts], self._rights[lasts])
        )
        columns = (firsts, lasts, lefts, rights, self.starts[firsts], self.ends[lasts])
        return [
            Box(left, right, range(one, last + 1), range(start, end), self._span(one, last))
            for one, last, left, right, start, end in zip(*(each.tolist() for each in columns), strict=True)
        ]

    def _cuts(self, view: View, first: int, past: int) -> list[int]:
        """The spans that start a box. Whatever is wide enough to part two boxes lies on a grid line."""
        least = CROWDED_PIXELS / view.scale
        lines = view.grid(CROWDED_PIXELS / 2).astype(np.int64)
        following = self._lefts.searchsorted(lines, "right")
        near = np.unique(np.concatenate([following - 1, following]))
        near = near[(near > first) & (near < past)]
        lefts, rights, before = self._lefts[near], self._rights[near], self._rights[near - 1]
        widest = np.maximum.reduce([rights - lefts, lefts - before, before - self._lefts[near - 1]])
        return list(near[widest >= least].tolist())

    def _span(self, first: int, last: int) -> Span:
        if first == last:
            return self.describe(first)
        if (first, last) not in self._merged:
            if len(self._merged) >= _MOST_KEPT:
                self._merged.clear()
            self._merged[first, last] = self._merge(first, last)
        return self._merged[first, last]

    def _merge(self, first: int, last: int) -> Span:
        count = last + 1 - first
        title = counted(count, self._noun, "queries" if self._noun == "query" else "")
        counts = {
            tone: int(each.searchsorted(last + 1) - each.searchsorted(first))
            for tone, each in self._by_tone.items()
        }
        shares = tuple(Words(f"{SHAPES[tone]} {each:,}", tone) for tone, each in counts.items() if each)
        label = ((Words(title), *shares), shares, (Words(title),), (Words(f"×{count:,}"),))
        tip = "  ".join(words.text for words in label[0])
        tone = shares[0].tone if len(shares) == 1 else self._tone
        return Span(tone, tuple(filter(None, label)), tip)
