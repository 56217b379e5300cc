"""The numbered discs that the timeline and the chain of causes share."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QFontMetricsF, QPainter

from preddbg.ui.theme import colours, ui_font


def badge_rect(centre: QPointF) -> QRectF:
    size = QFontMetricsF(ui_font(0.92)).height() + 1
    return QRectF(centre.x() - size / 2, centre.y() - size / 2, size, size)


def draw_badge(painter: QPainter, rect: QRectF, number: int, *, is_lit: bool) -> None:
    c, font = colours(), ui_font(0.85, bold=True)
    metrics = QFontMetricsF(font)
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(c.link if is_lit else c.text)
    painter.drawRoundedRect(rect, rect.width() / 2, rect.width() / 2)
    painter.setPen(c.panel)
    painter.setFont(font)
    offset = QPointF(-metrics.horizontalAdvance(str(number)) / 2, metrics.capHeight() / 2)
    painter.drawText(rect.center() + offset, str(number))
    painter.restore()
