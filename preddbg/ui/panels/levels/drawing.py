"""Draws the lanes with any painter: the window's, or a figure's."""

from bisect import bisect_right

from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from preddbg.analysis.timeline.labels import SHAPES, Tone, forms
from preddbg.analysis.timeline.lanes import Box, Kind, Lane
from preddbg.analysis.timeline.marks import Cluster
from preddbg.analysis.timeline.work import BAR_PIXELS, STACK, Bars, Dot
from preddbg.ui.panels.levels.lettering import Lettering, colour_of, text_height
from preddbg.ui.panels.levels.rows import Rows
from preddbg.ui.theme import colours

_ANTIALIASING = QPainter.RenderHint.Antialiasing
_FLAT_KINDS = (Kind.FRAMES, Kind.SUBMITS, Kind.MARKERS)  # drawn as plain bands, with no outline
_NUMBER_PIXELS = 110  # between the ruler's numbers, at least
_LEAST_LABELLED_PIXELS = 8  # a narrower box is a plain tick
_INSET_PIXELS = 5  # from a box's edge to its label


def sign_pixels() -> int:
    """The width that a mark's sign has to itself."""
    return text_height()


def draw_lanes(painter: QPainter, rows: Rows) -> list[QRectF]:
    """Draw all that does not follow the cursor, and return where the labels lie."""
    drawing = _Drawing(painter, rows)
    drawing.draw()
    return drawing.lettering.written


def draw_numbers(painter: QPainter, rows: Rows, lettering: Lettering, flag: QRectF | None = None) -> None:
    """Draw the ruler's step numbers. They give way to a frame's line, and to the cursor's flag."""
    band, axis = rows.band(Kind.STEPS), rows.timeline.axis
    if band is None:
        return
    lines, free_from = [*_frame_lines(rows), band.right()], band.left()
    painter.setRenderHint(_ANTIALIASING, False)
    for step in axis.round_steps(rows.view, _NUMBER_PIXELS):
        x, label = round(rows.x(axis.start(step))), forms(str(step), tone=Tone.MUTED)
        room = QRectF(x + 4, band.top(), lettering.width(label[0]) + 1, band.height())
        if x < free_from:
            continue
        painter.fillRect(
            QRectF(x, band.top() + 3, 1, band.height() - 4), colours().tint(colours().muted, 0.5)
        )
        is_under_flag = flag is not None and flag.intersects(room.adjusted(-2, 0, 2, 0))
        if not is_under_flag and room.right() + 2 < lines[min(bisect_right(lines, x + 1), len(lines) - 1)]:
            lettering.write(label, room)
            free_from = room.right() + 8


def draw_bars(painter: QPainter, band: QRectF, bars: Bars, width_pixels: float) -> None:
    """Stack each bar's verdicts up from the foot of a band."""
    painter.setRenderHint(_ANTIALIASING, False)
    left, right, foot = band.left(), band.right(), round(band.bottom())
    xs = (bars.lefts + left).round()
    starts, ends = xs.clip(left, right).tolist(), (xs + width_pixels).clip(left, right).tolist()
    below = [0] * len(xs)
    for tone, tops in zip(STACK, bars.tops(int(band.height())).tolist(), strict=True):
        colour = colours().tint(colour_of(tone), 0.8)
        for start, end, low, high in zip(starts, ends, below, tops, strict=True):
            if high > low:
                painter.fillRect(QRectF(start, foot - high, end - start, high - low), colour)
        below = tops


def box_rect(band: QRectF, left: float, right: float) -> QRectF:
    """A span's outline, on whole pixels. It keeps clear of its neighbours, and never vanishes."""
    x, y, room, height = band.x(), band.y(), band.width(), band.height()
    left = max(round(left), 0)
    width = max(min(round(right), room) - left - 3, 2)
    return QRectF(x + min(left, room - width - 1) + 0.5, y + 1.5, width, height - 3)


def _frame_lines(rows: Rows) -> list[float]:
    """Where frames start, if they are not crowded."""
    boxes = rows.timeline.frames.boxes(rows.view)
    return [round(rows.frame.left() + box.left) - 1 for box in boxes if box.left > 1]


class _Drawing:
    """One drawing of the lanes."""

    def __init__(self, painter: QPainter, rows: Rows) -> None:
        self._painter = painter
        self._rows = rows
        self._timeline = rows.timeline
        self._styles: dict[tuple[Tone, bool, Kind], tuple[QPen, QColor]] = {}
        self.lettering = Lettering(painter)

    def draw(self) -> None:
        rows, c, above = self._rows, colours(), ""
        for left, right in self._timeline.suspected(rows.view):
            self._painter.fillRect(rows.across(rows.under_ruler, left, right), c.tint(c.error, 0.14))
        for lane, band in rows.bands.items():
            if lane.name != above:
                room = QRectF(rows.rect.left(), band.top(), band.left() - rows.rect.left(), band.height())
                self.lettering.write(forms(lane.name, tone=Tone.MUTED), room)
            above = lane.name
            self._painter.setRenderHint(_ANTIALIASING)
            if lane.kind is Kind.DRAWS:
                self._work(band)
            elif lane.kind in self._timeline.marks:
                self._marks(self._timeline.marks[lane.kind].clusters(rows.view, sign_pixels()), band)
            else:
                self._spans(lane, band)
        self._painter.setRenderHint(_ANTIALIASING, False)
        for x in _frame_lines(rows):
            self._line_down(x, rows.frame.top(), QPen(c.tint(c.muted, 0.6)))
        for stop in self._timeline.analysis.trace.stops:
            x = rows.x(self._timeline.axis.middle(stop.step))
            if rows.frame.left() <= x <= rows.frame.right():
                self._line_down(round(x), rows.under_ruler.top(), QPen(c.error, 3))
        veil = QColor(c.panel)
        veil.setAlphaF(0.75)
        for left, right in self._timeline.dimmed(rows.view):
            self._painter.fillRect(rows.across(rows.under_ruler, left, right), veil)

    def _line_down(self, x: float, top: float, pen: QPen) -> None:
        """It leaves out the link's row, whose labels are not written yet."""
        frame = self._rows.frame
        link = self._rows.band(Kind.LINK) or QRectF(frame.bottomLeft(), frame.bottomRight())
        pen.setCapStyle(Qt.PenCapStyle.FlatCap)
        self.lettering.line_down(x, top, link.top(), pen)
        self.lettering.line_down(x, link.bottom(), frame.bottom(), pen)

    def _spans(self, lane: Lane, band: QRectF) -> None:
        boxes = self._timeline.boxes(lane, self._rows.view)
        painter, lettering = self._painter, self.lettering
        for index, box in enumerate(boxes):
            rect, (pen, fill) = box_rect(band, box.left, box.right), self._style(box, lane.kind)
            width = rect.width()
            if width < _LEAST_LABELLED_PIXELS:
                # Curves would not show, and cost most of the time that a crowded lane takes.
                painter.fillRect(rect.adjusted(-0.5, -0.5, 0.5, 0.5), pen.color())
            else:
                painter.setPen(pen)
                painter.setBrush(fill)
                painter.drawRoundedRect(rect, 2.5, 2.5)
                is_wide = width > 4 * _INSET_PIXELS
                if not (is_wide and lettering.write(box.span.label, rect.adjusted(_INSET_PIXELS, 0, -3, 0))):
                    lettering.write(box.span.label[-2:], rect.adjusted(1, 0, -1, 0), align=0.5)
            if box.span.remark:
                limit = boxes[index + 1].left if index + 1 < len(boxes) else band.width()
                start = rect.right() - band.left() + _INSET_PIXELS
                lettering.write(box.span.remark, self._rows.across(band, start, limit - 6))

    def _style(self, box: Box, kind: Kind) -> tuple[QPen, QColor]:
        key = box.span.tone, box.span.is_filled, kind
        if key not in self._styles:
            c, colour = colours(), colour_of(box.span.tone)
            if kind in _FLAT_KINDS:
                fill = c.tint(colour, 0.28 if kind is Kind.MARKERS and box.span.is_filled else 0.14)
                self._styles[key] = QPen(fill), fill
            else:
                strength = 0.36 if kind is Kind.QUERIES else 0.2
                fill = c.tint(colour, strength if box.span.is_filled else 0.03)
                self._styles[key] = QPen(c.tint(colour, 0.7)), fill
        return self._styles[key]

    def _work(self, band: QRectF) -> None:
        rows = self._rows
        dots, bars = self._timeline.work.shapes(rows.view)
        for dot in dots:
            self._dot(dot, band)
        draw_bars(self._painter, band.adjusted(0, 1, 0, -2), bars, BAR_PIXELS - 1)
        foot = QRectF(band.left(), band.bottom() - 2, band.width(), 2)
        for left, right in self._timeline.flipped(rows.view):
            self._painter.fillRect(rows.across(foot, left, right), colours().edit)

    def _dot(self, dot: Dot, band: QRectF) -> None:
        """Each verdict has its own shape, so that colour is never the only sign."""
        painter, colour, size = self._painter, colour_of(dot.tone), text_height()
        x, y = band.left() + dot.x, band.bottom() - size / 2 - 2
        radius = 3.5 if dot.room_pixels >= size else 2.5
        room = QRectF(x - size / 2, y - size / 2, size, size)
        has_room = dot.tone is not Tone.DRAWN and dot.room_pixels >= size + 2 and band.contains(room)
        if has_room and self.lettering.write(forms(SHAPES[dot.tone], tone=dot.tone), room, align=0.5):
            return
        if dot.tone is Tone.SKIPPED:
            painter.setPen(QPen(colour, 1.5))
            for rise in (radius, -radius):
                painter.drawLine(QLineF(x - radius, y - rise, x + radius, y + rise))
        else:
            painter.setPen(Qt.PenStyle.NoPen if dot.tone is Tone.DRAWN else colour)
            painter.setBrush(colour if dot.tone is Tone.DRAWN else Qt.BrushStyle.NoBrush)
            painter.drawRoundedRect(QRectF(x - radius, y - radius, 2 * radius, 2 * radius), radius, radius)

    def _marks(self, clusters: list[Cluster], band: QRectF) -> None:
        """A label follows its sign, or else stands before it. The worst choose first."""
        rows, half = self._rows, sign_pixels() / 2
        text = band.adjusted(0, 0, 0, -2)
        taken = sorted(
            [(-1.0, 0.0), *((each.x - half, each.x + half) for each in clusters), (band.width(), 1e9)]
        )
        for cluster in clusters:
            mark, x = cluster.repeats.like, cluster.x
            sign = rows.across(text, x - half, x + half)
            self.lettering.write(forms(mark.shape, tone=mark.tone), sign, align=0.5)
            index = taken.index((x - half, x + half))
            after = rows.across(text, x + half + 1, taken[index + 1][0] - 4)
            before = rows.across(text, taken[index - 1][1] + 8, x - half - 1)
            for label in cluster.label:
                if rect := self.lettering.write((label,), after) or self.lettering.write(
                    (label,), before, align=1
                ):
                    taken = sorted([*taken, (rect.left() - band.left(), rect.right() - band.left())])
                    break
            if cluster.last_x - x > half:
                reach, colour = (
                    rows.across(band, x, cluster.last_x),
                    colours().tint(colour_of(mark.tone), 0.7),
                )
                self._painter.fillRect(
                    QRectF(round(reach.left()), band.bottom() - 2, round(reach.width()), 1), colour
                )
                self._painter.fillRect(QRectF(round(reach.right()) - 1, band.bottom() - 4, 1, 4), colour)
