"""The panels, and where each one starts. Those in one place become tabs, in this order."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from preddbg.ui.panels.fields import FieldsPanel
from preddbg.ui.panels.levels.panel import LevelsPanel
from preddbg.ui.panels.packets.panel import PacketsPanel
from preddbg.ui.panels.panel import Panel
from preddbg.ui.session import Session


class Place(Enum):
    TOP = auto()
    LEFT = auto()
    LOWER_LEFT = auto()
    MIDDLE = auto()
    LOWER_MIDDLE = auto()
    RIGHT = auto()


@dataclass(frozen=True, slots=True)
class PanelEntry:
    title: str
    make: Callable[[Session], Panel]
    place: Place
    key: str = ""  # shows the panel and gives it the keyboard


PANELS = (
    PanelEntry("Submission levels", LevelsPanel, Place.TOP, "Alt+0"),
    PanelEntry("Packets", PacketsPanel, Place.LEFT, "Alt+1"),
    # Left: Source, Draws
    # Lower left: Findings, Breakpoints, What if, Notes, Diff
    # Middle: Predication
    # Lower middle: DB memory, Memory
    # Right: Fields, Registers
    PanelEntry("Fields", FieldsPanel, Place.RIGHT, "Alt+9"),
)
