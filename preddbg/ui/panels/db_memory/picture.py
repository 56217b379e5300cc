"""The picture of a SlotView, at any width and on any QPainter. The panel and the figures both use it."""

from math import ceil

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainter

from preddbg.analysis.naming.text import Link, joined, say
from preddbg.analysis.slots.cells import CellView
from preddbg.analysis.slots.heat import Compared
from preddbg.analysis.slots.view import SlotView
from preddbg.analysis.slots.words import WordPage
from preddbg.ui.panels.db_memory.columns import plan_columns
from preddbg.ui.panels.db_memory.heat_map import HeatFrame
from preddbg.ui.panels.db_memory.ink import GAP, MARGIN, Ink, Spot
from preddbg.ui.panels.db_memory.strip import draw_overlap, draw_strip
from preddbg.ui.panels.db_memory.table import Table
from preddbg.ui.panels.db_memory.words import draw_hops, draw_page
from preddbg.ui.theme import Palette, colours

_MAX_LINKS_SHOWN = 8
_MAX_TOTALS_ABOVE = 2
_LOW_PIXELS = 260


class SlotPicture:
    """Laid out when it is made. Its top left corner is at (0, 0), and it paints no background.

    The rows close up or spread to come near `fit_height`. `title_room` is kept free at the top right.
    If the run has several `uses` of slots, `heat_frame` is the room that is left for their heat map.
    """

    def __init__(
        self,
        view: SlotView,
        width: float,
        palette: Palette | None = None,
        *,
        compared: Compared | None = None,
        uses: int = 0,
        words: WordPage | None = None,
        fit_height: float | None = None,
        title_room: float = 0,
    ) -> None:
        self.view = view
        self.width = width
        self.heat_frame: HeatFrame | None = None
        self.is_comparing = False
        self.rows = QRectF()  # of the table. If they scroll, what is above and below them stays
        self.headline_rect = QRectF()  # the conclusion, and whatever shares its line
        self._ink = Ink(palette or colours())
        self.spots = self._ink.spots
        self._room = max(width - 2 * MARGIN, 120)
        y = self._head(title_room, is_low=fit_height is not None and fit_height < _LOW_PIXELS)
        if view.pairs:
            y = self._slot(y, compared, uses, fit_height=fit_height)
        else:
            y = draw_hops(self._ink, view.hops, y + 2, self._room)
        if words:
            y = draw_page(
                self._ink, words, QRectF(MARGIN, y + GAP, self._room, (fit_height or 0) - y - 3 * GAP)
            )
        self.height = ceil(y + 4)

    def paint(self, painter: QPainter, visible: QRectF | None = None) -> None:
        self._ink.canvas.paint(painter, visible)

    def rect_of(self, location: int, *, in_strip: bool = False) -> QRectF | None:
        """The cell that shows a byte of memory: in the table, or in the strip above it."""
        for spot in self._ink.strip_spots if in_strip else self.spots:
            cell = spot.target
            if isinstance(cell, CellView) and 0 <= location - cell.location < cell.size_bytes:
                return spot.rect
        return None

    def spot_at(self, point: QPointF) -> Spot | None:
        return next((spot for spot in self.spots + self._ink.strip_spots if spot.rect.contains(point)), None)

    def link_at(self, point: QPointF) -> Link | None:
        return self._ink.canvas.link_at(point)

    def lane_at(self, point: QPointF) -> int | None:
        return next((lane for rect, lane in self._ink.lanes if rect.contains(point)), None)

    def lane_rects(self, lane: int) -> list[QRectF]:
        """A DB's cells in the strip, and its row."""
        return [rect for rect, each in self._ink.lanes if each == lane]

    def texts(self) -> list[tuple[QRectF, str]]:
        """Each run of text, with its place."""
        return [(words.rect, words.text) for words in self._ink.canvas.words]

    def _head(self, title_room: float, *, is_low: bool) -> float:
        """The conclusion, and beside it or under it what is shown."""
        ink, view, room = self._ink, self.view, self._room
        c, faces, canvas = ink.colours, ink.faces, ink.canvas
        top = self._links(6, room - title_room) if view.links else 6
        line = max(room - (0 if view.links else title_room), 80)
        colour = c.text if view.settled else c.muted
        y = canvas.paragraph(
            MARGIN, top, line, view.conclusion, faces.title, c.edit if view.edited else colour
        )
        self.headline_rect = QRectF(MARGIN, top, min(faces.title.width(view.conclusion), line), y - top)
        spare = line - self.headline_rect.width() - 2 * GAP
        is_tight = view.brief_title and faces.small.width(str(view.brief_title)) <= spare < faces.small.width(
            str(view.title)
        )
        asides = [(view.brief_title if is_tight else view.title, c.muted)]
        if view.overlap:
            # The picture of the overlap has the addresses and the reader too.
            asides = [(view.overlap.cause, c.warning), *([] if is_low else asides)]
        x, right = self.headline_rect.right() + 2 * GAP, MARGIN + line
        baseline = top + faces.title.ascent - faces.small.ascent
        for text, colour in asides:
            if x + faces.small.width(str(text)) > right:
                x, right, baseline = MARGIN, MARGIN + room, y + 3
            y = max(y, canvas.paragraph(x, baseline, right - x, text, faces.small, colour))
            x += faces.small.width(str(text)) + 3 * GAP
            if baseline < self.headline_rect.bottom():
                self.headline_rect.setRight(x - 3 * GAP)
        for warning in view.warnings:
            y = canvas.paragraph(MARGIN, y + 3, room, say("▲ ", warning), faces.small, c.warning)
        return y + GAP

    def _links(self, y: float, room: float) -> float:
        """A continued predicate: what it comes to, and a chip for each link."""
        ink, view, chosen = self._ink, self.view, self.view.focus.link
        c, face = ink.colours, ink.faces.small
        count, height = len(view.links), face.height + 5
        first = max(0, min(chosen - _MAX_LINKS_SHOWN // 2, count - _MAX_LINKS_SHOWN))
        end = min(first + _MAX_LINKS_SHOWN, count)
        chips = [(index, f"{index + 1}: {view.links[index].share}") for index in range(first, end)]
        if first:
            chips.insert(0, (first - 1, f"‹ {first:,} more"))
        if end < count:
            chips.append((end, f"{count - end:,} more ›"))
        x = (
            round(
                ink.canvas.label(QRectF(MARGIN, y, room, height), view.chain, ink.faces.bold, c.text).right()
            )
            + 2 * GAP
        )
        for index, text in chips:
            width = ceil(face.width(text)) + 14
            if x + width > MARGIN + room:
                x, y, room = MARGIN, y + height + 3, self._room
            rect = QRectF(x, y, width, height)
            holds = view.links[index].holds if first <= index < end else False
            fill, line = (c.selection, c.link) if index == chosen else (c.raised, c.border)
            ink.canvas.box(rect, fill, line, radius=height / 2 - 1)
            ink.canvas.label(rect, text, face, {None: c.unknown, True: c.text, False: c.muted}[holds], 0.5)
            self.spots.append(Spot(rect, index))
            x += width + 4
        return y + height + GAP

    def _slot(self, y: float, compared: Compared | None, uses: int, *, fit_height: float | None) -> float:
        ink, view, room = self._ink, self.view, self._room
        small = ink.faces.small
        y = draw_overlap(ink, view, view.overlap, y, room) if view.overlap else draw_strip(ink, view, y, room)
        columns = plan_columns(view, compared, uses, faces=ink.faces, room=room)
        self.is_comparing = bool(columns.compared)
        if view.totals and not columns.totals:
            y = self._totals_above(y)
        table = Table(ink, view, compared, columns)
        table.headings(y)
        top = ceil(y + small.height + 3)
        foot = GAP + small.height * (1 if table.has_room_for_legend else 2)
        tight, pitch = ink.faces.mono.height + 1, ink.faces.mono.height + 5
        if fit_height is not None:
            pitch = max(tight, min(3 * tight, int(fit_height - top - foot - 4) // len(view.pairs)))
        table.rows(top, pitch)
        self.rows = QRectF(0, top - 1, self.width, pitch * len(view.pairs) + 1)
        foot_y = self.rows.bottom() + GAP
        table.sums(foot_y)
        bottom = foot_y + small.height
        if not table.has_room_for_legend:
            bottom = ink.canvas.paragraph(
                MARGIN, bottom, room, view.legend.capitalised(), small, ink.colours.muted
            )
        if columns.heat:
            enabled = tuple(pair.enabled for pair in view.pairs)
            self.heat_frame = HeatFrame(
                table.right,
                int(columns.heat),
                heading_y=y,
                top=top,
                pitch=pitch,
                enabled=enabled,
                foot_y=foot_y,
            )
        return bottom

    def _totals_above(self, y: float) -> float:
        ink, totals = self._ink, self.view.totals
        for total in totals[:_MAX_TOTALS_ABOVE]:
            first, last = total.lanes[0], total.lanes[-1]
            rows = f"DB{first}: " if first == last else f"DB{first}–{last}: "
            colour = ink.colours.text if total.is_known else ink.colours.unknown
            amount = (rows if len(totals) > 1 else "Total: ") + total.amount
            x = ink.line(MARGIN, y, amount, ink.faces.small_bold, colour).right() + 2 * GAP
            room = MARGIN + self._room - x
            text = joined([total.source, total.caveat], ", ")
            if ink.faces.small.width(str(text)) > room:
                text = total.source  # the rows say "assumed" themselves
            y = ink.canvas.paragraph(x, y, room, text, ink.faces.small, ink.colours.muted) + 3
        return y + 1
