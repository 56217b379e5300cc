"""The picture of a SlotView, at any width and on any QPainter. The panel and the figures both use it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import ceil

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QPainter

from preddbg.analysis.naming.text import Link, say
from preddbg.analysis.slots.cells import CellView, Holds, PairView
from preddbg.analysis.slots.view import SlotView
from preddbg.trace.counters import DumpKind
from preddbg.ui.panels.db_memory.canvas import Canvas, Face
from preddbg.ui.theme import Palette, colours, mono_font, ui_font

_MARGIN, _GAP = 10, 6  # pixels
_MAX_LINKS_SHOWN = 8
_VALID_MARKS = {True: ("✓", "✓ valid"), False: ("✗", "✗ not valid"), None: ("", "")}


@dataclass(frozen=True, slots=True)
class Spot:
    """Something to click: a cell, a pair's difference, or by its index a link of the chain."""

    rect: QRectF
    target: CellView | PairView | int


@cache
def _faces() -> tuple[Face, ...]:
    fonts = ui_font(), ui_font(0.88), ui_font(1.08, bold=True), mono_font(0.95), mono_font(0.8)
    return (*map(Face, fonts), Face(mono_font(0.95, bold=True)))


class SlotPicture:
    """Laid out when it is made. Its top left corner is at (0, 0), and it paints no background.

    With `fit_height` the rows close up, or stand in two columns, to come near that height.
    `title_room` is kept free at the right of the title.
    """

    def __init__(
        self,
        view: SlotView,
        width: float,
        palette: Palette | None = None,
        *,
        fit_height: float | None = None,
        title_room: float = 0,
    ) -> None:
        self.view, self.width = view, width
        self.spots: list[Spot] = []  # in reading order
        self._strip_spots: list[Spot] = []
        self._c = c = palette or colours()
        self._tints: dict[tuple[int, float], QColor] = {}
        self._canvas = canvas = Canvas(c.link)
        self._text, self._small, self._bold, self._mono, self._tiny, self._strong = _faces()
        self._room = room = max(width - 2 * _MARGIN, 60)
        y = canvas.paragraph(_MARGIN, 5, max(room - title_room, 60), view.title, self._text, c.muted) + 3
        if view.links:
            y = self._links(y)
        colour = c.edit if view.edited else c.text if view.settled else c.muted
        top, y = y, canvas.paragraph(_MARGIN, y, room, view.conclusion, self._bold, colour)
        self.conclusion_rect = QRectF(_MARGIN, top, min(self._bold.width(view.conclusion), room), y - top)
        for warning in view.warnings:
            y = canvas.paragraph(_MARGIN, y + 1, room, say("▲ ", warning), self._small, c.warning)
        if view.legend:
            y = canvas.paragraph(_MARGIN, y + 1, room, view.legend, self._small, c.muted)
        y = self._table(self._strip(y + 4), fit_height) if view.pairs else self._hops(y + _GAP)
        self.height = ceil(y + 3)

    def paint(self, painter: QPainter, visible: QRectF | None = None) -> None:
        self._canvas.paint(painter, visible)

    def rect_of(self, location: int, *, in_strip: bool = False) -> QRectF | None:
        """The cell that shows a byte of memory: in the table, or in the strip above it."""
        for spot in self._strip_spots if in_strip else self.spots:
            cell = spot.target
            if isinstance(cell, CellView) and 0 <= location - cell.location < cell.size_bytes:
                return spot.rect
        return None

    def spot_at(self, point: QPointF) -> Spot | None:
        return next((spot for spot in self.spots + self._strip_spots if spot.rect.contains(point)), None)

    def link_at(self, point: QPointF) -> Link | None:
        return next((link for rect, link in self._canvas.links if rect.contains(point)), None)

    def texts(self) -> list[tuple[QRectF, str]]:
        """Each run of text, with its place."""
        return [(words.rect, words.text) for words in self._canvas.words]

    def _links(self, y: float) -> float:
        view, c, face, chosen = self.view, self._c, self._small, self.view.focus.link
        count, height = len(view.links), face.height + 5
        first = max(0, min(chosen - _MAX_LINKS_SHOWN // 2, count - _MAX_LINKS_SHOWN))
        end = min(first + _MAX_LINKS_SHOWN, count)
        chips = [(index, f"{index + 1}: {view.links[index].share}") for index in range(first, end)]
        chips = [(first - 1, f"‹ {first:,} more")] * bool(first) + chips
        chips += [(end, f"{count - end:,} more ›")] * (end < count)
        y = self._canvas.paragraph(_MARGIN, y, self._room, view.chain, self._bold, c.text) + 2
        x: float = _MARGIN
        for index, text in chips:
            width = min(face.width(text) + 12, self._room)
            if x + width > _MARGIN + self._room:
                x, y = _MARGIN, y + height + 3
            rect, holds = (
                QRectF(x, y, width, height),
                view.links[index].holds if first <= index < end else False,
            )
            self._canvas.box(rect, *((c.selection, c.link) if index == chosen else (c.raised, c.border)))
            self._canvas.label(
                rect, text, face, c.unknown if holds is None else c.text if holds else c.muted, 0.5
            )
            self.spots.append(Spot(rect, index))
            x += width + 4
        return y + height + 4

    def _tint(self, colour: QColor, strength: float) -> QColor:
        key = colour.rgb(), strength
        if key not in self._tints:
            self._tints[key] = self._c.tint(colour, strength)
        return self._tints[key]

    def _cell_box(self, rect: QRectF, cell: CellView, enabled: bool, outlined: bool) -> QColor:
        """Draw what lies behind a cell's text, and return the colour for the text."""
        c = self._c
        colour = {Holds.BEGIN: c.begin, Holds.END: c.end, Holds.FOREIGN: c.warning}.get(cell.holds)
        colour = c.edit if cell.edited else colour if enabled else None
        unknown = cell.holds is Holds.UNKNOWN
        fill = self._tint(colour, 0.34 if outlined else 0.2) if colour else None if unknown else c.raised
        if cell.changed:
            self._canvas.box(rect, fill, c.changed, 2)
        else:
            line = (
                self._tint(c.muted, 0.6)
                if unknown
                else (colour or c.border)
                if outlined or cell.edited
                else None
            )
            self._canvas.box(rect, fill, line, dashed=unknown)
        return c.edit if cell.edited else c.text if colour else c.muted

    def _strip(self, y: float) -> float:
        """The slot in address order, where each DB's end lies between its begin and the next DB's."""
        c, canvas, subject, face = self._c, self._canvas, self.view.focus.subject, self._tiny
        cells = [(pair, cell) for pair in self.view.pairs for cell in (pair.begin, pair.end)]
        cells.sort(key=lambda each: each[1].location)
        is_occlusion, lines = subject.kind is DumpKind.OCCLUSION, 1
        while self._room / ceil(len(cells) / lines) < face.width("b") + 3 and lines < len(self.view.pairs):
            lines += 1
        across = 2 * ceil(len(cells) / 2 / lines)
        width, height = self._room / across, self._small.height + 4
        roomy = width > face.width("+000 DB00")
        for index, (pair, cell) in enumerate(cells):
            top = y + index // across * (height + face.height + 2)
            x, offset = _MARGIN + index % across * width, cell.location - subject.location
            half = "begin" if cell is pair.begin else "end"
            rect = QRectF(x + (cell is pair.begin), top + face.height, width - 2, height)
            colour = self._cell_box(rect, cell, pair.enabled, outlined=True)
            word = half if is_occlusion else f"{half} {pair.name}"
            word = word if self._small.width(word.replace("end", "begin")) + 6 < rect.width() else half[0]
            word = "–" if not pair.enabled else "" if subject.workaround and cell is pair.end else word
            canvas.label(rect, word, self._small if width > 14 else face, colour, 0.5)
            self._strip_spots.append(Spot(rect, cell))
            above = QRectF(x + 1, top, 2 * width - 2, face.height)
            if is_occlusion and cell is pair.begin:
                name = pair.name if face.width("DB000") < above.width() else str(pair.lane)
                named = canvas.label(
                    above, name, face, c.text if pair.enabled else c.muted, 0.5 * (not roomy)
                )
                above.setLeft(named.right() + 4)
            if roomy or not is_occlusion:
                canvas.label(above, f"+{offset}", face, c.muted)
        return y + ceil(len(cells) / across) * (height + face.height + 2) + 3

    def _table(self, y: float, fit_height: float | None) -> float:
        pairs, tight, loose = self.view.pairs, self._mono.height + 1, self._mono.height + 10
        left = None if fit_height is None else fit_height - y - self._small.height - 6
        half = (self._room - 2 * _GAP) / 2
        crowded = len(pairs) > 8 if left is None else len(pairs) > 4 and len(pairs) * tight > left
        columns = 2 if crowded and sum(self._least_widths(brief=True)) <= half else 1
        rows = ceil(len(pairs) / columns)
        pitch = loose if left is None else max(tight, min(loose, int(left // rows)))
        for column in range(columns):
            area = QRectF(
                _MARGIN + column * (half + 2 * _GAP), y, half if columns == 2 else self._room, pitch
            )
            self._rows(pairs[column * rows : (column + 1) * rows], area)
        return y + self._small.height + 2 + rows * pitch

    def _offsets(self, pair: PairView, brief: bool) -> str:
        begin, end = (cell.location - self.view.focus.subject.location for cell in (pair.begin, pair.end))
        return f"+{begin}" if brief else f"+{begin} +{end}"

    def _name(self, pair: PairView) -> str:
        return pair.name.removeprefix("DB")

    def _least_widths(self, brief: bool) -> list[float]:
        """Of the name, the offsets, the begin, the end and the difference."""
        pairs, mono, mark = self.view.pairs, self._mono, self._small.width("✓") + 9
        longest = (
            max([self._name(pair) for pair in pairs] + ["DB"], key=len),
            max((pair.begin.text for pair in pairs), key=len),
            max((pair.end.text for pair in pairs), key=len),
            max((pair.difference for pair in pairs), key=len),
        )
        name, begin, end, difference = map(mono.width, longest)
        offsets = self._tiny.width(self._offsets(pairs[-1], brief))
        least = self._small.width("Begin")
        return [
            name + 6,
            offsets + 7,
            max(begin + mark, least) + 3,
            max(end + mark, least) + 3,
            max(difference + 4, least),
        ]

    def _rows(self, pairs: Sequence[PairView], area: QRectF) -> None:
        c, canvas, small, view = self._c, self._canvas, self._small, self.view
        brief = sum(self._least_widths(brief=False)) + 50 > area.width()
        widths = self._least_widths(brief)
        digits = widths[4]
        if not brief:
            widths[0], widths[1] = widths[0] + _GAP, max(widths[1], small.width("Offsets")) + _GAP
        spare = area.width() - sum(widths)
        if spare > 0 and not brief:
            even = min(spare * 0.6, abs(widths[3] - widths[2]))
            widths[2 if widths[2] < widths[3] else 3] += even
            spare -= even
        shares = (1 / 3,) * 3 if brief or spare < 0 else (0.27, 0.27, 0.46)
        widths[2:] = [max(width + spare * share, 12) for width, share in zip(widths[2:], shares, strict=True)]
        lefts = [area.left() + sum(widths[:index]) for index in range(5)]
        is_occlusion = view.focus.subject.kind is DumpKind.OCCLUSION
        last = "End − begin" if small.width("End − begin") < widths[4] - 3 else "Diff."
        headings = [say("DB" * is_occlusion), say("At" if brief else "Offsets"), *view.headings, say(last)]
        for index, (heading, colour) in enumerate(
            zip(headings, (c.muted, c.muted, c.begin, c.end, c.muted), strict=True)
        ):
            fits = small.width(str(heading)) < widths[index] or index not in (2, 3)
            text = heading if fits else heading.parts[0]
            canvas.paragraph(lefts[index] + 3 * (index == 4), area.top(), area.width(), text, small, colour)
        wordy = all(
            small.width(_VALID_MARKS[cell.valid][1]) + self._mono.width(cell.text) + 16 < width
            for pair in view.pairs
            for cell, width in ((pair.begin, widths[2]), (pair.end, widths[3]))
        )
        for row, pair in enumerate(pairs):
            top = area.top() + small.height + 2 + row * area.height()
            height = area.height() - (1 if area.height() < small.height + 6 else 3)
            name, offsets, begin, end, difference = (
                QRectF(left, top, width - 3, height) for left, width in zip(lefts, widths, strict=True)
            )
            differs = is_occlusion and pair.amount and not pair.assumed
            canvas.label(
                name,
                self._name(pair),
                self._strong if differs else self._mono,
                c.text if pair.enabled else c.muted,
            )
            canvas.label(offsets, self._offsets(pair, brief), self._tiny, c.muted)
            for rect, cell in ((begin, pair.begin), (end, pair.end)):
                self._counter(rect, cell, pair.enabled, wordy)
            self._difference(difference.adjusted(0, 0, 3, 0), pair, digits)

    def _counter(self, rect: QRectF, cell: CellView, enabled: bool, wordy: bool) -> None:
        colour, inner = self._cell_box(rect, cell, enabled, outlined=False), rect.adjusted(3, 0, -3, 0)
        mark = self._canvas.label(inner, _VALID_MARKS[cell.valid][wordy], self._small, self._c.muted)
        inner.setLeft(mark.right())
        self._canvas.label(inner, cell.text, self._mono, colour, 1)
        self.spots.append(Spot(rect, cell))

    def _difference(self, rect: QRectF, pair: PairView, digits: float) -> None:
        c, canvas = self._c, self._canvas
        colour = c.text if pair.amount and not pair.assumed else c.muted
        if pair.enabled and pair.difference:
            colour = c.edit if self.view.edited else colour if pair.exact else c.unknown
        face = self._strong if pair.amount and not pair.assumed else self._mono
        number = QRectF(rect.left(), rect.top(), min(digits, rect.width()), rect.height())
        canvas.label(number, pair.difference, face, colour, 1)
        rest = QRectF(number.right() + _GAP, rect.top(), rect.right() - number.right() - _GAP, rect.height())
        if pair.assumed:
            fitting = (
                each for each in ("assumed share", "assumed") if self._small.width(each) <= rest.width()
            )
            canvas.label(rest, next(fitting, ""), self._small, c.muted)
        elif pair.amount and rest.width() > 12:
            length = max(2, rest.width() * pair.amount / max(each.amount for each in self.view.pairs))
            canvas.box(QRectF(rest.left(), rest.center().y() - 4, length, 8), self._tint(colour, 0.7), None)
        self.spots.append(Spot(rect, pair))

    def _hops(self, y: float) -> float:
        """The word, and under it each copy that carries it to the reader."""
        c, canvas, hops = self._c, self._canvas, self.view.hops
        names = min(max(self._text.width(str(hop.name)) for hop in hops) + 2 * _GAP, self._room * 0.4)
        x, room, height = _MARGIN + names, self._room - names, self._mono.height + 10
        width = room / max(len(hop.cells) for hop in hops)
        for index, hop in enumerate(hops):
            origin = say("↓ ", hop.origin) if index else hop.origin.capitalised()
            y = canvas.paragraph(x, y, room, origin, self._small, c.muted) + 4
            under = canvas.paragraph(_MARGIN, y + 5, names - _GAP, hop.name, self._text, c.text)
            for half, cell in enumerate(hop.cells):
                rect = QRectF(x + half * width, y, width - 3, height)
                self._cell_box(rect, cell, enabled=True, outlined=True)
                inner = rect.adjusted(6, 0, -6, 0)
                tag = ("low", "high")[half] if len(hop.cells) > 1 else "32 bits"
                inner.setLeft(
                    canvas.label(inner, "✎" if cell.edited else tag, self._small, c.muted).right() + 4
                )
                colour = c.edit if cell.edited else c.unknown if cell.holds is Holds.UNKNOWN else c.text
                face = self._strong if self._strong.width(cell.text) <= inner.width() else self._small
                canvas.label(inner, cell.text, face, colour, 1)
                self.spots.append(Spot(rect, cell))
            y = max(y + height, under) + 4
        return y
