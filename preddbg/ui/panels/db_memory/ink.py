"""What the parts of a slot's picture are drawn with: a canvas, fonts, colours, and the spots to click."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QFont

from preddbg.analysis.naming.text import Piece
from preddbg.analysis.slots.cells import CellView, Holds, PairView
from preddbg.ui.panels.db_memory.canvas import Canvas, Face
from preddbg.ui.theme import Palette, mono_font, ui_font

MARGIN, GAP = 10, 6  # pixels


@dataclass(frozen=True, slots=True)
class Spot:
    """Something to click: a cell, a pair's difference, or by its index a link of the chain."""

    rect: QRectF
    target: CellView | PairView | int


class Faces(NamedTuple):
    """The fonts, all sized after the application's."""

    title: Face
    text: Face
    bold: Face
    small: Face
    small_bold: Face
    italic: Face
    tiny: Face
    mono: Face
    mono_bold: Face


@lru_cache(maxsize=2)
def _faces(_application_font: QFont) -> Faces:
    italic = ui_font(0.92)
    italic.setItalic(True)
    return Faces(
        title=Face(ui_font(1.17, bold=True)),
        text=Face(ui_font()),
        bold=Face(ui_font(bold=True)),
        small=Face(ui_font(0.92)),
        small_bold=Face(ui_font(0.92, bold=True)),
        italic=Face(italic),
        tiny=Face(ui_font(0.83)),
        mono=Face(mono_font(0.92)),
        mono_bold=Face(mono_font(0.92, bold=True)),
    )


class Ink:
    """Collects one picture."""

    def __init__(self, palette: Palette) -> None:
        self.colours = palette
        self.faces = _faces(ui_font())
        self.canvas = Canvas(palette.link)
        self.spots: list[Spot] = []  # in reading order
        self.strip_spots: list[Spot] = []  # the same cells again, which the keyboard passes over
        self.lanes: list[tuple[QRectF, int]] = []  # all that lights up with a DB
        self._tints: dict[tuple[int, float], QColor] = {}

    def tint(self, colour: QColor, strength: float) -> QColor:
        key = colour.rgb(), strength
        if key not in self._tints:
            self._tints[key] = self.colours.tint(colour, strength)
        return self._tints[key]

    def line(self, x: float, y: float, text: Piece, face: Face, colour: QColor) -> QRectF:
        """Text that may hold links, on one line."""
        width = face.width(str(text))
        self.canvas.paragraph(x, y, width + face.height, text, face, colour)
        return QRectF(x, y, width, face.height)

    def hatch(self, rect: QRectF) -> None:
        self.canvas.hatch(rect, self.tint(self.colours.muted, 0.38))

    def colour_of(self, cell: CellView) -> QColor | None:
        """None for a cell that holds no counter."""
        c = self.colours
        return (
            c.edit
            if cell.edited
            else {Holds.BEGIN: c.begin, Holds.END: c.end, Holds.FOREIGN: c.warning}.get(cell.holds)
        )

    def cell_box(self, rect: QRectF, cell: CellView, strength: float, radius: float = 0) -> None:
        """What lies behind a cell's text."""
        c, colour = self.colours, self.colour_of(cell)
        is_unknown = cell.holds is Holds.UNKNOWN
        plain = None if is_unknown else c.raised
        fill = self.tint(colour, strength) if colour else plain
        if cell.changed:
            self.canvas.box(rect, fill, c.changed, radius=radius)
        elif is_unknown:
            self.canvas.box(rect, fill, self.tint(c.muted, 0.6), dashed=True, radius=radius)
        else:
            self.canvas.box(rect, fill, c.edit if cell.edited else None, radius=radius)


def fitting(face: Face, width: float, *forms: str) -> str:
    """The first form that fits. Nothing is cut."""
    return next((form for form in forms if face.width(form) <= width), "")
