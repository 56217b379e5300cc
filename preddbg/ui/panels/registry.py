"""The panels, and where each one starts. Those in one place become tabs, in this order."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from preddbg.ui.panels.breakpoints.panel import BreakpointsPanel
from preddbg.ui.panels.db_memory.panel import DbMemoryPanel
from preddbg.ui.panels.diff import DiffPanel
from preddbg.ui.panels.draws.panel import DrawsPanel
from preddbg.ui.panels.fields import FieldsPanel
from preddbg.ui.panels.findings import FindingsPanel
from preddbg.ui.panels.jobs import JobsPanel
from preddbg.ui.panels.levels.panel import LevelsPanel
from preddbg.ui.panels.memory.panel import MemoryPanel
from preddbg.ui.panels.notes import NotesPanel
from preddbg.ui.panels.packets.panel import PacketsPanel
from preddbg.ui.panels.panel import Panel
from preddbg.ui.panels.predicates.panel import PredicatesPanel
from preddbg.ui.panels.predication.panel import PredicationPanel
from preddbg.ui.panels.premises import PremisesPanel
from preddbg.ui.panels.registers import RegistersPanel
from preddbg.ui.panels.source.panel import SourcePanel
from preddbg.ui.panels.variables.panel import VariablesPanel
from preddbg.ui.panels.what_if import WhatIfPanel
from preddbg.ui.session import Session


class Place(Enum):
    TOP = auto()
    LEFT = auto()
    LOWER_LEFT = auto()
    RIGHT = auto()
    FAR_RIGHT = auto()
    LOWER_MIDDLE = auto()
    LOWER_RIGHT = auto()


@dataclass(frozen=True, slots=True)
class PanelEntry:
    title: str
    make: Callable[[Session], Panel]
    place: Place
    key: str = ""  # shows the panel and gives it the keyboard
    script_place: Place | None = None  # where it goes instead for a script
    scripts_only: bool = False


PANELS = (
    PanelEntry("Submission levels", LevelsPanel, Place.TOP, "Alt+0"),
    PanelEntry("Packets", PacketsPanel, Place.LEFT, "Alt+1"),
    PanelEntry("Predicates", PredicatesPanel, Place.LEFT, "Alt+P"),
    PanelEntry("Source", SourcePanel, Place.LEFT, "Alt+2"),
    PanelEntry("Draws", DrawsPanel, Place.LEFT, "Alt+3"),
    PanelEntry("Jobs", JobsPanel, Place.LEFT, "Alt+J"),
    PanelEntry("Registers", RegistersPanel, Place.LEFT, "Alt+R"),
    PanelEntry("Variables", VariablesPanel, Place.LOWER_LEFT, "Alt+5", scripts_only=True),
    PanelEntry("Assumed", PremisesPanel, Place.LOWER_LEFT, "Alt+A", scripts_only=True),
    PanelEntry("Findings", FindingsPanel, Place.LOWER_LEFT, "Alt+4", script_place=Place.LOWER_RIGHT),
    PanelEntry("Breakpoints", BreakpointsPanel, Place.LOWER_LEFT, "Alt+B"),
    PanelEntry("What if", WhatIfPanel, Place.LOWER_LEFT, "Alt+6"),
    PanelEntry("Notes", NotesPanel, Place.LOWER_LEFT, "Alt+N"),
    PanelEntry("Diff", DiffPanel, Place.LOWER_LEFT, "Alt+I"),
    PanelEntry("Predication", PredicationPanel, Place.RIGHT, "Alt+7"),
    PanelEntry("DB memory", DbMemoryPanel, Place.LOWER_MIDDLE, "Alt+8"),
    PanelEntry("Memory", MemoryPanel, Place.LOWER_MIDDLE, "Alt+M"),
    PanelEntry("Fields", FieldsPanel, Place.FAR_RIGHT, "Alt+9", script_place=Place.LOWER_MIDDLE),
)
