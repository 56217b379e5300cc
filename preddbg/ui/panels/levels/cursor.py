"""Draws what follows the cursor: its flag and line, and the link from a query to a draw."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPen

from preddbg.analysis.timeline.labels import forms
from preddbg.analysis.timeline.lanes import CROWDED_PIXELS, Kind, Lane
from preddbg.analysis.timeline.link import Badge, End
from preddbg.ui.badges import badge_rect, draw_badge
from preddbg.ui.panels.levels.drawing import box_rect, draw_numbers
from preddbg.ui.panels.levels.lettering import Lettering
from preddbg.ui.panels.levels.rows import Rows
from preddbg.ui.theme import colours

_ARROW_PIXELS = 8


@dataclass(frozen=True, slots=True)
class Spot:
    """The cursor, as the timeline shows it."""

    position: float
    title: str  # "Draw 7"
    link: tuple[End, ...]


@dataclass(frozen=True, slots=True)
class Placed:
    """One end of the link, and where its badge lies."""

    end: End
    x: float  # of the thing itself, which can be out of view
    rect: QRectF
    arrow: int  # -1 if the thing is off to the left, 1 if to the right, and else 0

    @property
    def extent(self) -> QRectF:
        return self.rect.adjusted(
            min(self.arrow, 0) * _ARROW_PIXELS, 0, max(self.arrow, 0) * _ARROW_PIXELS, 0
        )


def place_link(rows: Rows, spot: Spot) -> list[Placed]:
    """The badges have a row to themselves. Where they crowd, the earlier ones move to the left."""
    row, size = rows.band(Kind.LINK), badge_rect(QPointF()).width()
    pitch = size + _ARROW_PIXELS + 2
    if row is None or row.width() < len(spot.link) * pitch + _ARROW_PIXELS:
        return []
    placed: list[Placed] = []
    most = row.right() - size / 2
    for before, end in reversed(list(enumerate(spot.link))):
        x = rows.x(spot.position) if end.badge is Badge.WORK else _middle(rows, end)
        arrow = int(x > row.right()) - int(x < row.left())
        least = row.left() + size / 2 + before * pitch + (_ARROW_PIXELS if arrow < 0 or before else 0)
        shown = min(max(x, least), most - (_ARROW_PIXELS if arrow > 0 and not placed else 0))
        placed.insert(0, Placed(end, x, badge_rect(QPointF(shown, row.center().y())), arrow))
        most = shown - pitch
    return placed


def _middle(rows: Rows, end: End) -> float:
    """Of the part that is in view, if any is."""
    axis, frame = rows.timeline.axis, rows.frame
    left, right = rows.x(axis.start(end.first_step)), rows.x(axis.start(end.step + 1))
    if left < frame.right() and right > frame.left():
        return (max(left, frame.left()) + min(right, frame.right())) / 2
    return (left + right) / 2


def draw_cursor(painter: QPainter, rows: Rows, spot: Spot, *, labels: Sequence[QRectF], lit: int = 0) -> None:
    """`labels` are those of the lanes, which no line may cross. `lit` is the badge under the pointer."""
    c, lettering = colours(), Lettering(painter, labels)
    x, pen = round(rows.x(spot.position)), QPen(c.text, 1)
    is_in_view = rows.view.low <= spot.position <= rows.view.high
    flag = _flag_rect(rows, lettering, spot.title, x) if is_in_view else None
    draw_numbers(painter, rows, lettering, flag)
    placed = place_link(rows, spot)
    _write_captions(rows, lettering, placed)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
    _draw_route(rows, lettering, placed, pen)
    if is_in_view:
        lettering.line_down(
            min(x, rows.frame.right() - 1), rows.under_ruler.top() - 1, rows.frame.bottom(), pen
        )
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    if flag:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(c.text)
        painter.drawRoundedRect(flag, 3, 3)
        lettering.write(forms(spot.title), flag, align=0.5, colour=c.panel)
    for each in placed:
        _outline(painter, rows, each.end)
        draw_badge(painter, each.rect, each.end.badge, is_lit=each.end.badge == lit)
        if each.arrow:
            tip = QPointF(
                each.rect.center().x() + each.arrow * (each.rect.width() / 2 + 7), each.rect.center().y()
            )
            painter.setPen(QPen(c.text, 1.5))
            for rise in (-4, 4):
                painter.drawLine(QLineF(tip, tip + QPointF(-4 * each.arrow, rise)))


def _flag_rect(rows: Rows, lettering: Lettering, title: str, x: float) -> QRectF | None:
    band, width = rows.band(Kind.STEPS), lettering.width(forms(title)[0]) + 12
    if band is None or width > band.width():
        return None
    left = min(max(x - width / 2, band.left()), band.right() - width)
    return QRectF(round(left), band.top() + 1, width, band.height() - 1)


def _write_captions(rows: Rows, lettering: Lettering, placed: list[Placed]) -> None:
    """A caption stands before its badge, or else after it. That of ② may also follow ③, if ③ is close."""
    row = rows.band(Kind.LINK) or QRectF()
    free_from = row.left() - 5
    limits = [*(each.extent.left() for each in placed[1:]), row.right() + 5]

    def room(left: float, right: float) -> QRectF:
        return QRectF(left + 5, row.top(), right - left - 10, row.height())

    for each, limit in zip(placed, limits, strict=False):
        extent, last = each.extent, placed[-1].extent
        before, after = room(free_from, extent.left()), room(extent.right(), limit)
        if each.end.badge is Badge.SETTER and last.left() - extent.right() < extent.height():
            after = room(last.right(), limits[-1])
        free_from = extent.right()
        for label in each.end.caption:
            if rect := lettering.write((label,), before, align=1) or lettering.write((label,), after):
                free_from = max(free_from, rect.right() + 10)
                break


def _draw_route(rows: Rows, lettering: Lettering, placed: list[Placed], pen: QPen) -> None:
    """One line joins the badges, with a stub up to the query and another down to the predicate."""
    if not placed:
        return
    y, in_view = round(placed[0].rect.center().y()), [each for each in placed if not each.arrow]
    stops = [each.rect.center().x() for each in placed] + [each.x for each in in_view]
    lettering.line_across(y, min(stops), max(stops), pen)
    for each in in_view:
        if found := _span_of(rows, each.end):
            band = rows.bands[found[0]]
            top, bottom = (band.bottom() - 2, y) if band.top() < y else (y, band.top() + 1)
            lettering.line_down(round(each.x), top, bottom, pen)


def _span_of(rows: Rows, end: End) -> tuple[Lane, int] | None:
    kind = {Badge.SOURCE: Kind.QUERIES, Badge.SETTER: Kind.PREDICATE}.get(end.badge)
    found = ((lane, lane.index_of(end.first_step)) for lane in rows.bands if lane.kind is kind)
    return next(((lane, index) for lane, index in found if index is not None), None)


def _outline(painter: QPainter, rows: Rows, end: End) -> None:
    """Pick out the linked query or predicate, if it has a box of its own."""
    if (found := _span_of(rows, end)) is None:
        return
    (lane, index), view = found, rows.view
    left, right = (view.x(rows.timeline.axis.start(step)) for step in (lane.starts[index], lane.ends[index]))
    if right - left >= CROWDED_PIXELS and right > 0 and left < view.width_pixels:
        painter.setPen(colours().text)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawRoundedRect(box_rect(rows.bands[lane], left, right), 2.5, 2.5)
