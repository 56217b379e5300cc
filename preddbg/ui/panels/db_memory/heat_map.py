"""The heat map: a column for each query, in the rows of the table. pyqtgraph renders its cells."""

from dataclasses import dataclass
from importlib import import_module
from math import ceil

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QImage, QPainter

from preddbg.analysis.naming.text import Piece, say
from preddbg.analysis.slots.heat import HeatColumn, HeatView
from preddbg.trace.columns import Column
from preddbg.ui.panels.db_memory.ink import GAP, Ink, fitting
from preddbg.ui.theme import Palette

_LEAST_COLUMN, _USUAL_COLUMN, _WIDEST_COLUMN, _GROUP_GAP = 6, 8, 16, 8  # pixels
_MOST_COLUMNS = 60
_GAPS_ROOM = 3 * _GROUP_GAP
_LEFT_PAD = 2 * GAP
_BLANK, _ZERO, _FLAGGED, _DOT, _FIRST_SHADE = range(5)  # places in the colour table
_SHADES = 32


def heat_width(uses: int) -> float:
    """The most room that the map can use."""
    return _LEFT_PAD + _GAPS_ROOM + min(max(uses * _WIDEST_COLUMN, 60), _MOST_COLUMNS * _USUAL_COLUMN)


@dataclass(frozen=True, slots=True)
class HeatFrame:
    """The room that a slot's picture leaves for the map."""

    left: int
    width: int
    heading_y: float
    top: int
    pitch: int
    enabled: tuple[bool, ...]  # by row
    foot_y: float

    @property
    def capacity(self) -> int:
        """How many columns fit."""
        return min((self.width - _LEFT_PAD - _GAPS_ROOM) // _LEAST_COLUMN, _MOST_COLUMNS)


class HeatPicture:
    """Laid out in the coordinates of the slot's picture. `flagged` are all the run's uses with a trouble.

    The cells of an `earlier` picture are used again if they are the same.
    """

    def __init__(
        self,
        view: HeatView,
        frame: HeatFrame,
        palette: Palette,
        *,
        flagged: Column,
        scale: int = 1,
        earlier: "HeatPicture | None" = None,
    ) -> None:
        self.view = view
        self.frame = frame
        self.ink = Ink(palette)
        room, count, gaps = frame.width - _LEFT_PAD, len(view.columns), len(view.groups) - 1
        gap = min(_GROUP_GAP, (room - count * _LEAST_COLUMN) // max(gaps, 1))
        self._width = min((room - gaps * gap) // count, _WIDEST_COLUMN)
        groups = np.repeat(np.arange(gaps + 1), [len(group.indices) for group in view.groups])
        self._lefts = np.arange(count) * self._width + groups * gap
        size = int(self._lefts[-1]) + self._width
        self.rect = QRectF(frame.left + _LEFT_PAD, frame.top, size, frame.pitch * len(frame.enabled))
        self.track = QRectF(self.rect.left(), frame.foot_y - 4, size, 3) if count < view.total else QRectF()
        self._largest = max((max(each.counts.amounts) for each in view.columns if each.counts), default=0)
        self._made_of: tuple[object, ...] = view.columns, frame.width, frame.pitch, frame.enabled, palette
        self._image: QImage | None = None  # until some counts have been read
        if earlier and earlier._made_of == self._made_of:
            self._image = earlier._image
        elif any(each.counts for each in view.columns):
            self._image = _rendered(self._pixels().repeat(scale, 0).repeat(scale, 1), palette)
        for row, is_enabled in enumerate(frame.enabled):
            if not is_enabled:
                self.ink.hatch(self.row_rect(row).adjusted(0, 0, -1, -1))
        self._heading(self._outlines())
        self._foot(flagged)

    def paint(self, painter: QPainter, visible: QRectF | None = None) -> None:
        if self._image is None:
            painter.fillRect(self.rect, self.ink.colours.raised)
        elif visible is None or visible.intersects(self.rect):
            painter.drawImage(self.rect, self._image)
        self.ink.canvas.paint(painter, visible)

    def row_rect(self, row: int) -> QRectF:
        return QRectF(
            self.rect.left(), self.rect.top() + row * self.frame.pitch, self.rect.width(), self.frame.pitch
        )

    def column_rect(self, index: int | None) -> QRectF | None:
        """Of a use, if it is in view."""
        place = -1 if index is None else index - self.view.columns[0].index
        if not 0 <= place < len(self._lefts):
            return None
        return QRectF(
            self.rect.left() + self._lefts.item(place), self.rect.top(), self._width - 1, self.rect.height()
        )

    def cell_at(self, point: QPointF) -> tuple[HeatColumn, int] | None:
        """A column and a row. A gap counts as the column before it."""
        if not self.rect.adjusted(0, 0, -1, -1).contains(point):
            return None
        x, y = point.x() - self.rect.left(), point.y() - self.rect.top()
        place = int(self._lefts.searchsorted(x, "right")) - 1
        return self.view.columns[place], int(y // self.frame.pitch)

    def use_on_track(self, point: QPointF) -> int | None:
        """The use that a point of the line under the map stands for."""
        if self.track.isNull() or not self.track.adjusted(0, -2, 0, 5).contains(point):
            return None
        return int((point.x() - self.track.left()) / self.track.width() * (self.view.total - 1))

    def _pixels(self) -> NDArray[np.uint8]:
        """Places in the colour table."""
        frame, width, rows = self.frame, self._width, len(self.frame.enabled)
        amounts = np.zeros((len(self._lefts), rows))
        is_flagged, is_unknown = np.zeros((2, *amounts.shape), np.bool_)
        for place, column in enumerate(self.view.columns):
            is_flagged[place] = column.is_all_flagged
            if counts := column.counts:
                amounts[place, : len(counts.amounts)] = counts.even_amounts[:rows]
                is_flagged[place, [lane for lane in counts.foreign if lane < rows]] = True
                is_unknown[place, [lane for lane in counts.unknown if lane < rows]] = True
        # The square root keeps a query of a few samples apart from one of none, beside one of millions.
        shades = _FIRST_SHADE + np.sqrt(amounts / max(self._largest, 1)) * (_SHADES - 1)
        is_unread = np.array([[column.counts is None] for column in self.view.columns])
        cells = np.select(
            [is_flagged, amounts > 0, is_unknown | is_unread], [_FLAGGED, shades, _BLANK], _ZERO
        )
        tiles = np.full((rows, frame.pitch, len(self._lefts), width), _BLANK, np.uint8)
        tiles[:, :-1, :, :-1] = cells.T[:, None, :, None]
        y, x = frame.pitch // 2 - 2, width // 2 - 2
        dots = np.where(is_unknown & ~is_flagged, _DOT, cells)
        tiles[:, y : y + 3, :, x : x + 3] = dots.T[:, None, :, None]
        tiles[~np.array(frame.enabled)] = _BLANK
        pixels = np.full((rows * frame.pitch, int(self.rect.width())), _BLANK, np.uint8)
        pixels[:, (self._lefts[:, None] + np.arange(width)).ravel()] = tiles.reshape(len(pixels), -1)
        return pixels

    def _outlines(self) -> list[QRectF]:
        """Returns the room that the current slot's number takes among the headings."""
        ink, view = self.ink, self.view
        c, face = ink.colours, ink.faces.small_bold
        if rect := self.column_rect(view.compared):
            ink.canvas.box(rect.adjusted(-2, -1, 2, 0), None, c.text, dashed=True, radius=2)
        if view.current is None or not (rect := self.column_rect(view.current)):
            return []
        ink.canvas.box(rect.adjusted(-2, -1, 2, 0), None, c.text, weight=1.5, radius=2)
        number = view.columns[view.current - view.columns[0].index].number
        if not number:
            return []
        tag = QRectF(0, self.frame.heading_y - 1, ceil(face.width(number)) + 8, face.height + 2)
        tag.moveLeft(round(min(rect.center().x() - tag.width() / 2, self._right + GAP - tag.width())))
        ink.canvas.box(tag, c.text, radius=3)
        ink.canvas.label(tag, number, face, c.panel, 0.5)
        return [tag]

    @property
    def _right(self) -> int:
        return self.frame.left + self.frame.width

    def _heading(self, taken: list[QRectF]) -> None:
        """What matters most is placed first, and what finds no room is left out."""
        ink, view, y = self.ink, self.view, self.frame.heading_y
        c, faces = ink.colours, ink.faces

        def place(width: float, *, from_right: bool = False) -> float | None:
            lefts = [self.rect.left(), self._right - width]
            lefts += [x for each in taken for x in (each.right() + 2 * GAP, each.left() - 2 * GAP - width)]
            for left in sorted(lefts, reverse=from_right):
                rect = QRectF(left, y, width, faces.small.height)
                is_free = not any(each.adjusted(-GAP, 0, GAP, 0).intersects(rect) for each in taken)
                if is_free and self.rect.left() <= left <= self._right - width:
                    taken.append(rect)
                    return round(left)
            return None

        def note(text: Piece, colour: QColor) -> None:
            if (left := place(faces.small.width(str(text)), from_right=True)) is not None:
                ink.line(left, y, text, faces.small, colour)

        if view.flagged:
            note(say("▲ ", view.flagged), c.warning)
        for title in ("Query slots", "Slots"):
            if (left := place(faces.small_bold.width(title))) is not None:
                ink.line(left, y, title, faces.small_bold, c.text)
                break
        if view.unknown:
            note(view.unknown, c.unknown)
        is_assumed = any(each.counts and each.counts.assumed for each in view.columns)
        most = "most" if is_assumed else f"{self._largest:,}"
        if self._largest and (left := place(faces.tiny.width(f"0{most}") + 38)) is not None:
            self._scale(left, most)

    def _scale(self, left: float, most: str) -> None:
        ink, y = self.ink, self.frame.heading_y + 1
        c, face = ink.colours, ink.faces.tiny
        x = round(ink.line(left, y, "0", face, c.muted).right()) + 4
        for step, colour in enumerate(
            [c.raised, *(ink.tint(c.drawn, each) for each in (0.3, 0.53, 0.77, 1))]
        ):
            ink.canvas.box(QRectF(x + 6 * step, y + 2, 5, face.height - 4), colour)
        ink.line(x + 33, y, most, face, c.muted)

    def _foot(self, flagged: Column) -> None:
        ink, view, track = self.ink, self.view, self.track
        c, first = ink.colours, view.columns[0].index
        lefts = [self.rect.left() + self._lefts.item(group.indices[0] - first) for group in view.groups]
        for group, left, right in zip(view.groups, lefts, [*lefts[1:], self._right + 2 * GAP], strict=True):
            numbers = [view.columns[index - first].number for index in group.indices]
            is_run = all(numbers) and [int(each) - int(numbers[0]) for each in numbers] == list(
                range(len(numbers))
            )
            run = f"{numbers[0]}–{numbers[-1]}"
            forms = [f"{group.name}: slots {run}", f"{group.name}: {run}"] if is_run and numbers[1:] else []
            text = fitting(ink.faces.small, right - left - 2 * GAP, *forms, group.name)
            ink.line(left, self.frame.foot_y, text, ink.faces.small, c.muted)
        if track.isNull():
            return
        per_use = (track.width() - 2) / view.total
        ink.canvas.box(track, c.border)
        for x in np.unique((flagged * per_use).astype(np.int64) // 2 * 2).tolist():
            ink.canvas.box(QRectF(track.left() + x, track.top(), 2, 3), c.warning)
        shown = QRectF(
            track.left() + int(first * per_use), track.top() - 1, max(len(view.columns) * per_use, 5), 5
        )
        ink.canvas.box(shown, None, c.link, radius=1.5)


def preload() -> None:
    """Import pyqtgraph ahead of its use, so that this does not add to the stall of showing a first run."""
    import_module("pyqtgraph")


def _rendered(pixels: NDArray[np.uint8], c: Palette) -> QImage:
    import pyqtgraph as pg  # it takes 70 ms, which the window's first paint need not wait for

    plain = [each.getRgb() for each in (c.panel, c.raised, c.tint(c.warning, 0.62), c.unknown)]
    shades = pg.ColorMap([0, 1], [c.tint(c.drawn, 0.24), c.drawn]).getLookupTable(nPts=_SHADES, alpha=True)
    table = np.zeros((256, 4), np.uint8)
    table[: _FIRST_SHADE + _SHADES] = np.vstack([np.array(plain), shades])
    item = pg.ImageItem(pixels, lut=table, levels=(0, 255), axisOrder="row-major")
    item.render()
    return QImage(item.qimage.convertToFormat(QImage.Format.Format_RGB32))
