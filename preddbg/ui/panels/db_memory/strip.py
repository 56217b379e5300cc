"""A slot in address order: its interleaved counters, or colliding slots on one axis."""

from math import ceil

from PySide6.QtCore import QRectF

from preddbg.analysis.slots.cells import CellView, PairView
from preddbg.analysis.slots.overlap import Fate, OverlapRow, OverlapView
from preddbg.analysis.slots.view import SlotView
from preddbg.trace.counters import DumpKind
from preddbg.trace.slots import DB_STRIDE_BYTES
from preddbg.ui.panels.db_memory.ink import GAP, MARGIN, Ink, Spot, fitting

_WIDEST_OVERLAP_DB = 64  # pixels


def draw_strip(ink: Ink, view: SlotView, y: float, room: float) -> float:
    """Each DB's end lies between its begin and the next DB's. Returns the y under it."""
    c, face = ink.colours, ink.faces.tiny
    cells = [(pair, cell) for pair in view.pairs for cell in (pair.begin, pair.end)]
    cells.sort(key=lambda each: each[1].location)
    lines = ceil(len(cells) * (face.width("b") + 4) / room)
    across = 2 * ceil(len(cells) / 2 / lines)
    is_occlusion = view.focus.subject.kind is DumpKind.OCCLUSION
    width = room / across
    pitch = 2 * face.height + 7
    for index, (pair, cell) in enumerate(cells):
        top = y + index // across * pitch
        left, right = (round(MARGIN + (index % across + side) * width) for side in (0, 1))
        rect = QRectF(left, top + face.height + 1, right - left - (3 if index % 2 else 1), face.height + 4)
        ink.strip_spots.append(Spot(rect, cell))
        ink.lanes.append((QRectF(left - 1, top, right - left, pitch), pair.lane))
        offset = f"+{cell.location - view.focus.subject.location}"
        if pair.enabled:
            _strip_cell(ink, view, rect, pair, cell)
        if not is_occlusion:
            ink.line(left + 1, top, offset, face, c.muted)
        elif cell is pair.begin:
            above = QRectF(left + 1, top, 2 * width - 4, face.height)
            name = fitting(face, above.width() + face.width(pair.name) - face.width("DB00"), pair.name)
            ink.canvas.label(
                above, name or str(pair.lane), face, c.muted if pair.enabled else ink.tint(c.muted, 0.7)
            )
            if not pair.enabled:
                both = QRectF(left, rect.top(), round(2 * width) - 3, rect.height())
                ink.hatch(both)
                ink.canvas.box(both, None, c.border, radius=2)
    return y + ceil(len(cells) / across) * pitch + 3


def _strip_cell(ink: Ink, view: SlotView, rect: QRectF, pair: PairView, cell: CellView) -> None:
    c, face = ink.colours, ink.faces.tiny
    ink.cell_box(rect, cell, 0.36)
    side = cell is pair.end
    forms = [("begin", "end"), ("beg", "end"), ("b", "e")]
    if view.focus.subject.kind is not DumpKind.OCCLUSION:
        forms.insert(0, (f"begin, {pair.name}", f"end, {pair.name}"))
    words = next(
        (each for each in forms if max(map(face.width, each)) <= rect.width() - 1 + 2 * side), ("", "")
    )
    if not (side and view.focus.subject.workaround):
        ink.canvas.label(rect, words[side], face, c.text if ink.colour_of(cell) else c.muted, 0.5)


def draw_overlap(ink: Ink, view: SlotView, overlap: OverlapView, y: float, room: float) -> float:
    """One row for each query, on one address axis. Returns the y under it."""
    c, faces = ink.colours, ink.faces
    names = min(max(faces.small_bold.width(row.name.words) for row in overlap.rows), room / 3) + 2 * GAP
    low, high = overlap.ticks[0][0], overlap.ticks[-1][0]
    per_byte = min((room - names) / (high - low), _WIDEST_OVERLAP_DB / DB_STRIDE_BYTES)

    def x_of(location: int) -> int:
        return round(MARGIN + names + (location - low) * per_byte)

    pitch, top = faces.small.height + 7, y + faces.tiny.height + 2
    bottom, free = top + pitch * len(overlap.rows), 0.0
    for location, text in overlap.ticks:
        ink.canvas.box(QRectF(x_of(location) - 2, y + 2, 1, bottom - y - 2), c.border)
        left = x_of(location) + 2
        if left + faces.tiny.width(text) > MARGIN + room:
            left -= ceil(faces.tiny.width(text)) + 8
        if left >= free:
            free = ink.line(left, y, text, faces.tiny, c.muted).right() + GAP
    slot, size = view.focus.subject.location, DB_STRIDE_BYTES * len(view.pairs)
    for number, row in enumerate(overlap.rows):
        line = QRectF(MARGIN, top + number * pitch, names - GAP, pitch - 3)
        face, colour = (faces.small_bold, c.text) if row.location == slot else (faces.small, c.link)
        ink.canvas.links.append((ink.canvas.label(line, row.name.words, face, colour), row.name))
        for db in range(len(row.fates)):
            start = row.location + DB_STRIDE_BYTES * db
            rect = QRectF(
                x_of(start), line.top(), x_of(start + DB_STRIDE_BYTES) - x_of(start) - 3, line.height()
            )
            _overlap_cell(ink, rect, row, db)
            if slot <= start < slot + size:
                pair = view.pairs[(start - slot) // DB_STRIDE_BYTES]
                ink.lanes.append((rect.adjusted(-1, -1, 1, 1), pair.lane))
        note = QRectF(x_of(row.location + size) + 4, line.top(), 0, line.height())
        note.setRight(MARGIN + room)
        if row.note:
            text = fitting(faces.small, note.width(), f"← {row.note}", "← lost")
            ink.canvas.label(note, text, faces.small, c.warning)
    return _bracket(ink, overlap, QRectF(x_of(slot) - 2, bottom, x_of(slot + size) - x_of(slot), 0))


def _overlap_cell(ink: Ink, rect: QRectF, row: OverlapRow, db: int) -> None:
    c, canvas, face, fate = ink.colours, ink.canvas, ink.faces.tiny, row.fates[db]
    name = fitting(face, rect.width() - 2, f"DB{db}", str(db))
    if fate is Fate.DISABLED:
        ink.hatch(rect)
    elif fate is Fate.LOST:
        canvas.box(rect, ink.tint(c.warning, 0.12), c.warning, dashed=True, radius=2)
        struck = canvas.label(rect, name, face, c.muted, 0.5)
        canvas.box(QRectF(struck.left() - 2, round(rect.center().y()), struck.width() + 4, 1), c.muted)
    else:
        strength = 0.16 if fate is Fate.OUTSIDE else 0.36
        canvas.box(rect, ink.tint(c.end, strength), radius=2)
        canvas.box(rect.adjusted(0, 0, -rect.width() // 2, 0), ink.tint(c.begin, strength), radius=2)
        if fate is Fate.INTRUDES:
            canvas.box(rect, None, c.warning, weight=1.5, radius=2)
        canvas.label(rect, name, face, c.muted if fate is Fate.OUTSIDE else c.text, 0.5)


def _bracket(ink: Ink, overlap: OverlapView, span: QRectF) -> float:
    """Under the bytes that are read, with its words in a gap of the line or else after it."""
    c, face = ink.colours, ink.faces.small
    width, middle = face.width(str(overlap.bracket)), span.top() + face.height // 2
    for x in (span.left(), span.right()):
        ink.canvas.box(QRectF(x, span.top(), 1, middle - span.top()), c.muted)
    ink.canvas.box(QRectF(span.left(), middle, span.width() + 1, 1), c.muted)
    left = span.right() + GAP
    if width + 3 * GAP < span.width():
        left = round(span.center().x() - width / 2)
        ink.canvas.box(QRectF(left - GAP, middle, width + 2 * GAP, 1), c.panel)
    return ink.line(left, span.top(), overlap.bracket, face, c.muted).bottom() + GAP
