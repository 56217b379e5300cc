"""A predicate word: its way to the reader, and the words that the predicates around it read."""

from math import ceil

from PySide6.QtCore import QRectF

from preddbg.analysis.naming.text import say
from preddbg.analysis.slots.cells import CellView, Holds, HopView
from preddbg.analysis.slots.words import WordPage, WordTile
from preddbg.ui.panels.db_memory.ink import GAP, MARGIN, Ink, Spot, fitting

_WIDEST_WORD, _WIDEST_TILE = 300, 90  # pixels
_TILES_ACROSS = 16


def draw_hops(ink: Ink, hops: tuple[HopView, ...], y: float, room: float) -> float:
    """The word, and under it each copy that carries it to the reader. Returns the y under them."""
    c, faces, canvas = ink.colours, ink.faces, ink.canvas
    names = ceil(min(max(faces.text.width(str(hop.name)) for hop in hops) + 2 * GAP, room * 0.4))
    x, height = MARGIN + names, faces.mono.height + 12
    width = min((room - names) // max(len(hop.cells) for hop in hops), _WIDEST_WORD)
    for index, hop in enumerate(hops):
        origin = say("↓ ", hop.origin) if index else hop.origin.capitalised()
        y = ceil(canvas.paragraph(x, y, room - names, origin, faces.small, c.muted)) + 4
        under = canvas.paragraph(MARGIN, y + 5, names - GAP, hop.name, faces.text, c.text)
        for half, cell in enumerate(hop.cells):
            tag = ("low", "high")[half] if len(hop.cells) > 1 else "32 bits"
            _word(ink, QRectF(x + half * width, y, width - 3, height), cell, "✎" if cell.edited else tag)
        y = max(y + height, under) + GAP
    return y


def _word(ink: Ink, rect: QRectF, cell: CellView, tag: str) -> None:
    c, faces = ink.colours, ink.faces
    ink.cell_box(rect, cell, 0.2, radius=3)
    inner = rect.adjusted(GAP, 0, -GAP, 0)
    inner.setLeft(ink.canvas.label(inner, tag, faces.small, c.muted).right() + 4)
    colour = c.unknown if cell.holds is Holds.UNKNOWN else c.text
    face = faces.mono_bold if faces.mono_bold.width(cell.text) <= inner.width() else faces.small
    ink.canvas.label(inner, cell.text, face, c.edit if cell.edited else colour, 1)
    ink.spots.append(Spot(rect, cell))


def draw_page(ink: Ink, page: WordPage, area: QRectF) -> float:
    """A tile for each predicate, as high as the area allows. Returns the y under them."""
    c, faces = ink.colours, ink.faces
    title = ink.line(area.left(), area.top(), "Predicate words", faces.small_bold, c.text)
    shown = (
        f"{page.first + 1:,}–{page.first + len(page.tiles):,} of" if len(page.tiles) < page.total else "all"
    )
    keys = [(f"{shown} {page.total:,} reads", c.muted), ("■ not zero", c.drawn)]
    if any(tile.races for tile in page.tiles):
        keys.append(("■ race", c.race))
    x = title.right()
    for text, colour in keys:
        text = fitting(faces.small, area.right() - x - 2 * GAP, text)
        x = ink.line(x + 2 * GAP, area.top(), text, faces.small, colour).right()
    top, rows = ceil(title.bottom()) + GAP, ceil(len(page.tiles) / _TILES_ACROSS)
    width = min((area.width() + 2) // min(len(page.tiles), _TILES_ACROSS), _WIDEST_TILE)
    pitch = max(faces.mono.height + 3, min((area.bottom() - top) // rows, 3 * faces.mono.height))
    for index, tile in enumerate(page.tiles):
        row, column = divmod(index, _TILES_ACROSS)
        rect = QRectF(area.left() + column * width, top + row * pitch, width - 2, pitch - 2)
        _tile(ink, rect, tile)
        if index == page.current:
            ink.canvas.box(rect, None, c.text, weight=1.5, radius=2)
    return top + rows * pitch


def _tile(ink: Ink, rect: QRectF, tile: WordTile) -> None:
    c, face = ink.colours, ink.faces.mono
    fill = ink.tint(c.drawn, 0.4) if tile.is_nonzero else c.raised
    ink.canvas.box(rect, ink.tint(c.race, 0.3) if tile.races else fill)
    colour = {None: c.unknown, True: c.text, False: c.muted}[tile.is_nonzero]
    ink.canvas.label(rect, fitting(face, rect.width() - 2, tile.text, "≠ 0"), face, colour, 0.5)
    ink.canvas.links.append((rect, tile.read))
