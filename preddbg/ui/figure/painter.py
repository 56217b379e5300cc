"""Painting that leaves out of the file whatever is cropped away, and text that wraps in any script."""

import re
from functools import lru_cache
from typing import Any

from PySide6.QtCore import QLineF, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QImage, QPaintDevice, QPainter, QTextLayout, QTextOption

from preddbg.plain_text import printable
from preddbg.ui.panels.db_memory.canvas import Canvas, Face
from preddbg.ui.theme import mono_font, ui_font

_Align = Qt.AlignmentFlag
_JOINERS = re.compile("([\u200c\u200d])")  # not printable, yet part of some scripts' spelling


@lru_cache(maxsize=64)
def _face_of(font: QFont) -> Face:
    grey = QFont(font)
    # Coloured fringes suit one screen only.
    grey.setStyleStrategy(font.styleStrategy() | QFont.StyleStrategy.NoSubpixelAntialias)
    return Face(grey)


def face(scale: float = 1.0, *, bold: bool = False) -> Face:
    return _face_of(ui_font(scale, bold=bold))


def mono_face(scale: float = 1.0) -> Face:
    return _face_of(mono_font(scale))


def wrapped(text: str, font: Face, width: float) -> list[str]:
    """Break text into lines that fit, inside a word if it must."""
    option, lines = QTextOption(), []
    option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
    for paragraph in text.splitlines() or [""]:
        clean = "".join(
            each if _JOINERS.match(each) else printable(each) for each in _JOINERS.split(paragraph)
        )
        layout, units = QTextLayout(clean, font.font), clean.encode("utf-16-le")  # Qt counts in UTF-16
        layout.setTextOption(option)
        layout.beginLayout()
        while (line := layout.createLine()).isValid():
            line.setLineWidth(width)
            start = 2 * line.textStart()
            lines.append(units[start : start + 2 * line.textLength()].decode("utf-16-le").rstrip())
        layout.endLayout()
    return lines


def write(canvas: Canvas, at: QPointF, width: float, text: str, font: Face, colour: QColor) -> float:
    """Add wrapped text to a canvas, and return the y under it."""
    y = at.y()
    for line in wrapped(text, font, width):
        canvas.label(QRectF(at.x(), y, font.width(line), font.height), line, font, colour)
        y += font.height + 2
    return y


class CroppingPainter(QPainter):
    """A clip only hides things in an SVG or a PDF. This does not draw them, letter by letter for text."""

    def __init__(self, device: QPaintDevice, crop: QRectF, scale: float = 1.0) -> None:
        super().__init__(device)
        self._crop = crop
        self._face = face()
        self.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        self.scale(scale, scale)
        self.translate(-crop.topLeft())
        self._to_sheet = self.transform().inverted()[0]

    def kept(self) -> QRectF:
        """What is not cropped away, in the present coordinates."""
        return (self.transform() * self._to_sheet).inverted()[0].mapRect(self._crop)

    def setFont(self, font: Any) -> None:
        self._face = _face_of(font)
        super().setFont(self._face.font)

    def drawText(self, where: QPointF | QRectF | QRect, *rest: Any) -> None:  # type: ignore[override]
        font, text = self._face, rest[-1]
        if isinstance(where, QPointF):
            left, top = where.x(), where.y() - font.ascent
        else:
            across = 1 if rest[0] & _Align.AlignRight else 0.5 if rest[0] & _Align.AlignHCenter else 0
            left = where.left() + across * (where.width() - font.width(text))
            top = where.top() + (where.height() - font.height) / 2
        kept = self.kept()
        if not kept.top() <= top + font.height * 0.25 <= top + font.height * 0.75 <= kept.bottom():
            return
        if left < kept.left() - 1 or left + font.width(text) > kept.right() + 1:
            edges = [left + font.width(text[:count]) for count in range(len(text) + 1)]
            inside = [count for count, x in enumerate(edges) if kept.left() <= x <= kept.right()]
            # Right-to-left letters do not lie in the order of the string, so such a line goes whole.
            if not inside or re.search("[\u0590-\u08ff\ufb1d-\ufefc]", text):
                return
            text, left = text[inside[0] : inside[-1]], edges[inside[0]]
        left += font.width(text) - font.width(text := text.lstrip())  # SVG drops leading spaces
        if text:
            super().drawText(QPointF(left, top + font.ascent), text)

    def drawImage(self, target: QRectF, image: QImage) -> None:  # type: ignore[override]
        shown = target.intersected(self.kept())
        if not shown.isEmpty():
            across, down = image.width() / target.width(), image.height() / target.height()
            corner = shown.topLeft() - target.topLeft()
            part = QRectF(
                corner.x() * across, corner.y() * down, shown.width() * across, shown.height() * down
            )
            super().drawImage(shown, image.copy(part.toRect()))

    def fillRect(self, *arguments: Any) -> None:
        rect = QRectF(*arguments[:-1]).intersected(self.kept())
        if not rect.isEmpty():
            super().fillRect(rect, arguments[-1])

    def drawRect(self, rect: QRectF) -> None:  # type: ignore[override]
        if self.shows(rect):
            super().drawRect(rect)

    def drawRoundedRect(self, rect: QRectF, across: float, down: float) -> None:  # type: ignore[override]
        if self.shows(rect):
            super().drawRoundedRect(rect, across, down)

    def drawLine(self, line: QLineF) -> None:  # type: ignore[override]
        if self.shows(QRectF(line.p1(), line.p2()).normalized()):
            super().drawLine(line)

    def drawLines(self, lines: list[QLineF]) -> None:  # type: ignore[override]
        for line in lines:
            self.drawLine(line)

    def shows(self, rect: QRectF) -> bool:
        return self.kept().intersects(rect.adjusted(-1, -1, 1, 1))
