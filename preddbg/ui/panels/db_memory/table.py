"""A slot's table: a row for each DB, with its counters and a bar for their difference."""

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor

from preddbg.analysis.naming.text import Link, Text, say
from preddbg.analysis.slots.cells import ASSUMED, CellView, Holds, PairView
from preddbg.analysis.slots.heat import Compared
from preddbg.analysis.slots.totals import TotalView
from preddbg.analysis.slots.view import SlotView
from preddbg.trace.counters import DumpKind
from preddbg.ui.panels.db_memory.columns import LEAST_BAR, Columns, difference_width
from preddbg.ui.panels.db_memory.ink import GAP, MARGIN, Ink, Spot, fitting

_VALID_MARKS = {True: "✓", False: "✗", None: ""}


class Table:
    """Draws the headings, the rows and the line of sums, each where it is told."""

    def __init__(self, ink: Ink, view: SlotView, compared: Compared | None, columns: Columns) -> None:
        self._ink = ink
        self._view = view
        self._compared = compared if columns.compared else None
        self._columns = columns
        self._offset_x = MARGIN + columns.name
        self._begin_x = round(self._offset_x + columns.offset)
        self._end_x = self._begin_x + round(columns.counter)
        self._difference_x = self._end_x + round(columns.counter)
        self._compared_x = round(self._difference_x + columns.difference)
        self._totals_x = round(self._compared_x + columns.compared)
        self.right = round(self._totals_x + columns.totals)
        self._digits = difference_width(view, ink.faces)
        others = self._compared.counts.amounts if self._compared else ()
        self._largest = max([1, *others, *(pair.amount for pair in view.pairs)])

    def headings(self, y: float) -> None:
        ink, view, columns = self._ink, self._view, self._columns
        c, small = ink.colours, ink.faces.small
        if view.focus.subject.kind is DumpKind.OCCLUSION:
            ink.line(MARGIN, y, "DB", small, c.muted)
        if columns.offset:
            ink.canvas.label(
                QRectF(self._offset_x, y, columns.offset - GAP, small.height), "Offset", small, c.muted, 1
            )
        for x, heading, colour in zip(
            (self._begin_x, self._end_x), view.headings, (c.begin, c.end), strict=True
        ):
            half, *rest = heading.parts
            right = ink.line(x + 1, y, half, small, colour).right() + 4
            if rest and isinstance(writer := rest[-1], Link) and small.width(str(heading)) < columns.counter:
                ink.canvas.links.append((ink.line(right, y, writer.words, small, c.muted), writer))
        text = fitting(ink.faces.small_bold, columns.difference - GAP, "End − begin", "Diff.")
        ink.line(self._difference_x + GAP, y, text, ink.faces.small_bold, c.text)
        if self._compared:
            ink.line(self._compared_x + GAP, y, self._compared.heading, small, c.muted)
        if columns.totals:
            is_declared = any(total.is_known for total in view.totals)
            ink.line(
                self._totals_x + 2 * GAP, y, "Declared total" if is_declared else "Total", small, c.muted
            )

    def rows(self, top: float, pitch: int) -> None:
        ink, view, columns = self._ink, self._view, self._columns
        c, mono = ink.colours, ink.faces.mono
        height = pitch - (1 if pitch < mono.height + 8 else 2)
        for row, pair in enumerate(view.pairs):
            y = top + row * pitch
            ink.lanes.append((QRectF(MARGIN - 4, y - 1, self._totals_x - MARGIN + 4, height + 2), pair.lane))
            name = QRectF(MARGIN, y, columns.name - GAP, height)
            ink.canvas.label(name, pair.name.removeprefix("DB"), mono, c.text if pair.enabled else c.muted, 1)
            if columns.offset:
                offset = f"+{pair.begin.location - view.focus.subject.location}"
                ink.canvas.label(
                    QRectF(self._offset_x, y, columns.offset - GAP, height), offset, mono, c.muted, 1
                )
            begin, end = (
                QRectF(x, y, round(columns.counter) - 2, height) for x in (self._begin_x, self._end_x)
            )
            difference = QRectF(self._difference_x + GAP, y, columns.difference - 2 * GAP, height)
            ink.spots += [Spot(begin, pair.begin), Spot(end, pair.end), Spot(difference, pair)]
            if pair.enabled:
                self._counter(begin, pair.begin)
                self._counter(end, pair.end)
                self._difference(difference, pair)
                self._other(QRectF(self._compared_x + GAP, y, columns.compared - 2 * GAP, height), pair.lane)
            else:
                self._disabled(QRectF(self._begin_x, y, self._totals_x - GAP - self._begin_x, height), pair)
            for rect, cell in ((begin, pair.begin), (end, pair.end)):
                if view.awaited == cell.location + 4:
                    ink.canvas.box(rect, None, c.text if cell.valid else c.error, weight=1.5, radius=2)
        for total in view.totals if columns.totals else ():
            self._total(total, top + total.lanes.start * pitch, len(total.lanes) * pitch - 2)

    @property
    def has_room_for_legend(self) -> bool:
        """Whether the line of sums can also say where the numbers come from."""
        view, small = self._view, self._ink.faces.small
        return not view.legend or small.width(f"{view.validity} · {view.legend}") <= self._validity_room

    @property
    def _total_text(self) -> str:
        return f"Total {self._view.total}" if self._view.total and not self._columns.totals else ""

    @property
    def _validity_room(self) -> float:
        right = self._compared_x if self._total_text or self._compared else self.right
        return right - self._ink.faces.small_bold.width(self._total_text) - MARGIN - 2 * GAP

    def sums(self, y: float) -> None:
        ink, view = self._ink, self._view
        c, small, bold = ink.colours, ink.faces.small, ink.faces.small_bold
        ink.line(self._compared_x - GAP - bold.width(self._total_text), y, self._total_text, bold, c.text)
        is_wrong = view.validity.startswith("✗") and view.read_step is not None
        text = fitting(small, self._validity_room, view.validity)
        placed = ink.line(MARGIN, y, text, small, c.warning if is_wrong else c.muted)
        if view.legend and self.has_room_for_legend:
            ink.line(placed.right(), y, say(" · " if text else "", view.legend), small, c.muted)
        summary = self._compared.summary if self._compared else Text()
        if summary and (width := small.width(str(summary))) < self._columns.compared - GAP:
            ink.line(self._totals_x - GAP - width, y, summary, small, c.muted)

    def _counter(self, rect: QRectF, cell: CellView) -> None:
        ink = self._ink
        c, faces, colour = ink.colours, ink.faces, ink.colour_of(cell)
        ink.cell_box(rect, cell, 0.18)
        inner = rect.adjusted(4, 0, -5, 0)
        is_missed = cell.valid is False and self._view.read_step is not None
        ink.canvas.label(
            inner, _VALID_MARKS[cell.valid], faces.small, c.warning if is_missed else colour or c.muted
        )
        inner.setLeft(inner.left() + faces.small.height)
        shade = c.text if colour and not cell.brief else c.muted
        if colour and (cell.edited or cell.holds is Holds.FOREIGN):
            shade = colour
        if cell.brief:
            ink.canvas.label(
                inner, fitting(faces.small, inner.width(), cell.text, cell.brief), faces.small, shade, 1
            )
        else:
            ink.canvas.label(inner, cell.text, faces.mono, c.unknown if "?" in cell.text else shade, 1)

    def _disabled(self, rect: QRectF, pair: PairView) -> None:
        """Its valid bits still matter, since a wait can be on them."""
        ink, bits = self._ink, {pair.begin.valid, pair.end.valid}
        face, state = ink.faces.small, ""
        if False in bits:
            state = ", not valid"
        elif bits == {True}:
            state = ", preset valid"
        ink.hatch(rect)
        # The words keep inside the cell that a wait or a callout points at, if there is one.
        fault = self._view.fault.location if self._view.fault else None
        marked = self._view.awaited - 4 if self._view.awaited else fault
        left = self._end_x if marked == pair.end.location else self._begin_x
        is_marked = marked in (pair.begin.location, pair.end.location)
        room = self._columns.counter * (1 if is_marked else 2) - 2
        text = fitting(face, room - GAP, f"disabled{state}", "disabled")
        colour = ink.colours.warning if is_marked and fault else ink.colours.muted
        placed = ink.canvas.label(QRectF(left, rect.top(), room, rect.height()), text, face, colour, 0.5)
        ink.canvas.box(placed.adjusted(-4, 1, 4, -1), ink.colours.panel)

    def _difference(self, rect: QRectF, pair: PairView) -> None:
        ink = self._ink
        c, faces = ink.colours, ink.faces
        colour = c.edit if self._view.edited else c.drawn
        if pair.difference == ASSUMED:
            ink.canvas.label(rect, ASSUMED, faces.italic, c.muted, 1)
        elif pair.exact:
            ink.canvas.label(
                rect, pair.difference, faces.mono_bold, c.edit if self._view.edited else c.text, 1
            )
        else:
            ink.canvas.label(
                rect, pair.difference or "–", faces.mono, c.unknown if pair.difference else c.muted, 1
            )
        track = self._track(rect)
        if track.width() < LEAST_BAR / 2:
            return
        ink.canvas.box(track, c.raised)
        if pair.amount or pair.assumed:
            self._bar(track, self._even_amount(pair), colour, is_assumed=pair.assumed)
        elif pair.exact:
            ink.canvas.box(QRectF(track.left(), track.top(), 2, track.height()), c.skipped)

    def _even_amount(self, pair: PairView) -> int:
        """Which DBs get the remainder of a total means nothing, so their bars do not show it."""
        lanes = next((total.lanes for total in self._view.totals if pair.lane in total.lanes), None)
        return max(self._view.pairs[lane].amount for lane in lanes) if lanes and pair.assumed else pair.amount

    def _other(self, rect: QRectF, lane: int) -> None:
        """The compared query's difference, on the same scale."""
        if not self._compared or lane >= len(self._compared.counts.amounts):
            return
        ink, counts = self._ink, self._compared.counts
        c, amount = ink.colours, counts.even_amounts[lane]
        if lane in counts.unknown:
            ink.canvas.label(rect, "?", ink.faces.mono, c.unknown, 1)
        elif lane in counts.assumed:
            ink.canvas.label(rect, ASSUMED, ink.faces.italic, c.muted, 1)
        else:
            ink.canvas.label(rect, f"{counts.amounts[lane]:,}", ink.faces.mono, c.muted, 1)
        if amount:
            self._bar(self._track(rect), amount, c.drawn, is_assumed=lane in counts.assumed)

    def _track(self, rect: QRectF) -> QRectF:
        """Where a bar lies. Both columns of bars have one length, so that they have one scale."""
        width, height = self._columns.difference - self._digits - 3 * GAP, min(max(rect.height() // 2, 7), 14)
        if self._compared:
            counts = self._compared.counts
            widest = ASSUMED if counts.assumed else f"{max(counts.amounts):,}"
            width = min(width, self._columns.compared - self._ink.faces.mono.width(widest) - 3 * GAP)
        return QRectF(rect.left(), rect.top() + (rect.height() - height) // 2, int(width), height)

    def _bar(self, track: QRectF, amount: int, colour: QColor, *, is_assumed: bool) -> None:
        ink, bar = self._ink, QRectF(track)
        bar.setWidth(max(3, round(track.width() * amount / self._largest)))
        if is_assumed:
            ink.canvas.box(bar, ink.tint(colour, 0.18), colour, dashed=True)
        else:
            ink.canvas.box(bar, ink.tint(colour, 0.75))

    def _total(self, total: TotalView, top: float, height: float) -> None:
        """Once, beside a bracket around the rows that share it."""
        ink, x = self._ink, self._totals_x
        c, faces = ink.colours, ink.faces
        for rect in (QRectF(x, top, 5, 1), QRectF(x + 4, top, 1, height), QRectF(x, top + height - 1, 5, 1)):
            ink.canvas.box(rect, c.muted)
        pitch = faces.small.height + 2
        lines = [line for line in (total.source, say(total.caveat)) if line]
        lines = lines[: max(int((height + 2 - faces.bold.height) // pitch), 0)]
        y = top + min((height - faces.bold.height - len(lines) * pitch) // 2, 3 * pitch)
        y = (
            ink.line(
                x + 2 * GAP, y, total.amount, faces.bold, c.text if total.is_known else c.unknown
            ).bottom()
            + 2
        )
        for number, line in enumerate(lines):
            ink.line(x + 2 * GAP, y + number * pitch, line, faces.small, c.muted)
