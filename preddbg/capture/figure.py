"""A figure as it is saved: what it is about, and marks that are pinned to data."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Annotated

from msgspec import Meta

from preddbg.capture.place import Address, Count, Place

MAX_MARKS = 200
MAX_TEXT_CHARACTERS = 10_000
LEAST_WIDTH_PIXELS, USUAL_WIDTH_PIXELS, MOST_WIDTH_PIXELS = 900, 1400, 2400

_Fraction = Annotated[float, Meta(ge=0, le=1)]
_Pixels = Annotated[int, Meta(ge=-(1 << 24), le=1 << 24)]


class Part(StrEnum):
    """What a figure can show between its title and its footer."""

    LEVELS = "levels"
    PACKETS = "packets"
    MEMORY = "memory"
    PREDICATION = "predication"
    WINDOW = "window"  # the whole window, in place of the others


class Theme(StrEnum):
    LIGHT = "light"
    DARK = "dark"


class On(StrEnum):
    """What an anchor points at, and so which of its fields it uses."""

    PACKET = "packet"  # place
    SPAN = "span"  # of the timeline: lane, and the place at which it starts
    CELL = "cell"  # of DB memory: address
    RESULT = "result"  # what the slot or word at address comes to
    PART = "part"  # part
    TITLE = "title"
    FOOTER = "footer"


@dataclass(frozen=True, slots=True)
class Anchor:
    on: On
    place: Place | None = None
    address: Address = 0
    lane: Count = 0
    part: Part | None = None


@dataclass(frozen=True, slots=True)
class Pin:
    """A point: so far across and down an anchor's rectangle, and then some pixels beyond it."""

    anchor: Anchor
    across: _Fraction = 0.5
    down: _Fraction = 0.5
    right_pixels: _Pixels = 0
    down_pixels: _Pixels = 0


class Shape(StrEnum):
    CALLOUT = "callout"
    ARROW = "arrow"
    BOX = "box"
    HIGHLIGHT = "highlight"
    TEXT = "text"


@dataclass(frozen=True, slots=True)
class Mark:
    """An arrow, box or highlight runs from `start` to `end`. A callout points at `end`.

    The words of a callout or text stand at `start`, or with none in the margin or under the title.
    A callout with no `text` is worded from the run, so that it stays true after a what-if.
    """

    shape: Shape
    start: Pin | None = None
    end: Pin | None = None
    text: Annotated[str, Meta(max_length=MAX_TEXT_CHARACTERS)] | None = None


@dataclass(frozen=True, slots=True)
class Figure:
    subject: Place
    finding: str = ""  # the id of the finding there, if the figure is about one
    parts: tuple[Part, ...] = ()
    marks: Annotated[tuple[Mark, ...], Meta(max_length=MAX_MARKS)] = ()
    crop: tuple[Pin, Pin] | None = None
    theme: Theme = Theme.LIGHT
    width_pixels: Annotated[int, Meta(ge=LEAST_WIDTH_PIXELS, le=MOST_WIDTH_PIXELS)] = USUAL_WIDTH_PIXELS
    tabs: tuple[str, ...] = ()  # for the whole window: the panels that are in front

    def moved(self, place: Callable[[Place], Place], anchor: Callable[[Anchor], Anchor]) -> "Figure":
        """The same figure after the packets and buffers have moved, as when a script is edited."""

        def pin(old: Pin) -> Pin:
            return replace(old, anchor=anchor(old.anchor))

        marks = tuple(
            replace(mark, start=mark.start and pin(mark.start), end=mark.end and pin(mark.end))
            for mark in self.marks
        )
        crop = self.crop and (pin(self.crop[0]), pin(self.crop[1]))
        return replace(self, subject=place(self.subject), marks=marks, crop=crop)
