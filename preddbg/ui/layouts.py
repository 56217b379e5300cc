"""The default layouts: for packets and for scripts, each on a large screen and on a small one."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from PySide6.QtCore import QSize, Qt

from preddbg.ui.panels.registry import PanelEntry, Place

_ACROSS, _DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical
_SMALL_WIDTH_PIXELS, _SMALL_HEIGHT_PIXELS = 1450, 850  # of the window
_SPLITS = (  # each takes the second place's room from the first
    (Place.LEFT, Place.RIGHT, _ACROSS),
    (Place.LEFT, Place.LOWER_LEFT, _DOWN),
    (Place.RIGHT, Place.LOWER_MIDDLE, _DOWN),
    (Place.RIGHT, Place.FAR_RIGHT, _ACROSS),
    (Place.LOWER_MIDDLE, Place.LOWER_RIGHT, _DOWN),
)


@dataclass(frozen=True, slots=True)
class Layout:
    """Where the panels go, and how much room each place gets."""

    shares: Mapping[Place, tuple[float, float]]  # of the width, and of the height under the top panel
    is_for_script: bool = False
    moved: Mapping[str, Place] = field(default_factory=dict)  # by title: tabs in another place than their own
    closed: Place | None = None  # its panels are hidden until one is asked for

    @property
    def splits(self) -> list[tuple[Place, Place, Qt.Orientation]]:
        return [each for each in _SPLITS if each[1] in self.shares]

    def place(self, entry: PanelEntry) -> Place:
        return self.moved.get(entry.title) or (self.is_for_script and entry.script_place) or entry.place


_FOR_PACKETS = Layout(
    {
        Place.LEFT: (0.44, 0.72),
        Place.LOWER_LEFT: (0.44, 0.28),
        Place.RIGHT: (0.39, 0.32),
        Place.FAR_RIGHT: (0.17, 0.32),
        Place.LOWER_MIDDLE: (0.56, 0.68),
    }
)
_FOR_PACKETS_IF_SMALL = Layout(
    {
        Place.LEFT: (0.42, 0.7),
        Place.LOWER_LEFT: (0.42, 0.3),
        Place.RIGHT: (0.58, 0.4),
        Place.LOWER_MIDDLE: (0.58, 0.6),
    },
    moved={"Fields": Place.RIGHT, "Findings": Place.LEFT},
    closed=Place.LOWER_LEFT,
)
_FOR_SCRIPTS = Layout(
    {
        Place.LEFT: (0.6, 0.78),
        Place.LOWER_LEFT: (0.6, 0.22),
        Place.RIGHT: (0.4, 0.32),
        Place.LOWER_MIDDLE: (0.4, 0.52),
        Place.LOWER_RIGHT: (0.4, 0.16),
    },
    is_for_script=True,
)
_FOR_SCRIPTS_IF_SMALL = Layout(
    {
        Place.LEFT: (0.62, 0.76),
        Place.LOWER_LEFT: (0.62, 0.24),
        Place.RIGHT: (0.38, 0.45),
        Place.LOWER_MIDDLE: (0.38, 0.55),
    },
    is_for_script=True,
    moved={"Findings": Place.LOWER_MIDDLE},
)


def default_layout(window: QSize, *, is_for_script: bool) -> Layout:
    is_short = window.height() < _SMALL_HEIGHT_PIXELS
    if is_for_script:
        return _FOR_SCRIPTS_IF_SMALL if is_short else _FOR_SCRIPTS
    return _FOR_PACKETS_IF_SMALL if is_short or window.width() < _SMALL_WIDTH_PIXELS else _FOR_PACKETS
