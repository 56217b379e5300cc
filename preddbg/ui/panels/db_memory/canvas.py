"""A list of boxes and words that is laid out once, and can be painted on any device."""

import re
from functools import lru_cache
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QFont, QFontInfo, QFontMetricsF, QPainter, QPen

from preddbg.analysis.naming.text import Link, Piece, say


class Face:
    """A font, sized in pixels so that it measures the same on a screen, an SVG and a PDF."""

    def __init__(self, font: QFont) -> None:
        self.font = QFont(font)
        self.font.setPixelSize(QFontInfo(font).pixelSize())
        self.font.setHintingPreference(QFont.HintingPreference.PreferVerticalHinting)
        self.metrics = QFontMetricsF(self.font)
        self.height = round(self.metrics.height())
        self.ascent = self.metrics.ascent()
        self.width = lru_cache(maxsize=1024)(self._measure)

    def _measure(self, text: str) -> float:
        return self.metrics.horizontalAdvance(text)


class _Box(NamedTuple):
    rect: QRectF
    fill: QColor | QBrush | None
    pen: QPen | None
    radius: float = 0


class Words(NamedTuple):
    rect: QRectF
    text: str
    face: Face
    colour: QColor


class Canvas:
    def __init__(self, link_colour: QColor) -> None:
        self._link_colour = link_colour
        self._boxes: list[_Box] = []
        self.words: list[Words] = []
        self.links: list[tuple[QRectF, Link]] = []

    def box(
        self,
        rect: QRectF,
        fill: QColor | None,
        line: QColor | None = None,
        *,
        weight: float = 1,
        dashed: bool = False,
        radius: float = 0,
    ) -> None:
        pen = None
        if line:
            style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
            pen = QPen(line, weight, style, Qt.PenCapStyle.FlatCap, Qt.PenJoinStyle.MiterJoin)
            rect = rect.adjusted(weight / 2, weight / 2, -weight / 2, -weight / 2)
        self._boxes.append(_Box(rect, fill, pen, radius))

    def hatch(self, rect: QRectF, colour: QColor) -> None:
        self._boxes.append(_Box(rect, QBrush(colour, Qt.BrushStyle.BDiagPattern), None))

    def label(self, rect: QRectF, text: str, face: Face, colour: QColor, align: float = 0) -> QRectF:
        """One line, elided to fit. `align` runs from 0 for the left to 1 for the right."""
        width, room = face.width(text), rect.width()
        if width > room + 1:
            text = face.metrics.elidedText(text, Qt.TextElideMode.ElideRight, room)
            width = face.width(text)
        top = rect.top() + (rect.height() - face.height) / 2
        placed = QRectF(rect.left() + (room - width) * align, top, width, face.height)
        if text:
            self.words.append(Words(placed, text, face, colour))
        return placed

    def paragraph(self, x: float, y: float, width: float, text: Piece, face: Face, colour: QColor) -> float:
        """Wrap text that holds links, and return the y under it."""
        used = 0.0
        for part in say(text).parts:
            link = part if isinstance(part, Link) else None
            run = ""
            for word in [*re.findall(r" ?[^ ]+| ", part if isinstance(part, str) else part.words), ""]:
                wraps = bool(word.strip(" .,;)") and (used or run)) and used + face.width(run + word) > width
                if run and (wraps or not word):
                    room = QRectF(x + used, y, max(width - used, 0) + face.height / 2, face.height)
                    placed = self.label(room, run, face, self._link_colour if link else colour)
                    self.links += [(placed, link)] if link else []
                    used, run = used + placed.width(), ""
                if wraps:
                    used, y, word = 0, y + face.height, word.lstrip()
                run += word
        return y + face.height

    def link_at(self, point: QPointF) -> Link | None:
        return next((link for rect, link in self.links if rect.contains(point)), None)

    def paint(self, painter: QPainter, visible: QRectF | None) -> None:
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for rect, fill, pen, radius in self._boxes:
            if visible is not None and not visible.intersects(rect):
                continue
            if pen is None and not radius and fill is not None:
                painter.fillRect(rect, fill)
                continue
            painter.setPen(pen or Qt.PenStyle.NoPen)
            painter.setBrush(Qt.BrushStyle.NoBrush if fill is None else fill)
            if radius:
                painter.drawRoundedRect(rect, radius, radius)
            else:
                painter.drawRect(rect)
        face = None
        for words in self.words:
            if visible is None or visible.intersects(words.rect):
                if words.face is not face:
                    face = words.face
                    painter.setFont(face.font)
                painter.setPen(words.colour)
                # SVG drops the spaces at the start of a text.
                text = words.text.lstrip(" ")
                indent = face.width(" ") if text != words.text else 0
                painter.drawText(QPointF(words.rect.left() + indent, words.rect.top() + face.ascent), text)
        painter.restore()
