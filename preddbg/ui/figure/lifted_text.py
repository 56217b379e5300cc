"""Pictures a widget as a bitmap with its text lifted off, so that the text can be drawn again as text."""

import re
from typing import Any, NamedTuple

from PySide6.QtCore import QPoint, QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QFont, QImage, QPaintDevice, QPaintEngine, QPainter, QPixmap, QTextItem
from PySide6.QtWidgets import QWidget

_ICON = re.compile("[\ue000-\uf8ff]")  # an icon font's letters mean nothing as text
_LEAST_SCALE = 2
_Feature = QPaintEngine.PaintEngineFeature


class Run(NamedTuple):
    """Some text in one font and colour."""

    start: QPointF  # of its baseline, in the widget
    text: str
    font: QFont
    colour: QColor


def lift_text(widget: QWidget, scale: float) -> tuple[QImage, list[Run]]:
    """Icons, and text that an edge cuts, stay in the bitmap."""
    scale = max(scale, _LEAST_SCALE)
    image = QImage(widget.size() * scale, QImage.Format.Format_RGB32)
    with QPainter(image) as backdrop:
        device = _Device(image, _Engine(backdrop, scale))
        with QPainter(device) as painter:
            painter.scale(scale, scale)
            widget.render(painter, QPoint())
    return image, device.engine.runs


class _Engine(QPaintEngine):
    """Keeps text, and passes bitmaps on to the backdrop.

    It says that it cannot transform shapes, so a scaled QPainter turns each shape into a bitmap for it.
    That is as well, since PySide hands an engine only the first point of a polygon.
    """

    def __init__(self, backdrop: QPainter, scale: float) -> None:
        super().__init__(_Feature.AllFeatures & ~_Feature.PrimitiveTransform)
        self._backdrop = backdrop
        self._scale = scale
        self.runs: list[Run] = []

    def begin(self, device: QPaintDevice) -> bool:
        return True

    def end(self) -> bool:
        return True

    def type(self) -> QPaintEngine.Type:
        return QPaintEngine.Type.User

    def updateState(self, state: Any) -> None:
        """The painter is asked for its state when something is drawn."""

    def drawImage(self, target: QRectF, image: QImage, source: QRectF, flags: Any = None) -> None:  # type: ignore[override]
        self._in_step().drawImage(target, image, source)

    def drawPixmap(self, target: QRectF, pixmap: QPixmap, source: QRectF) -> None:  # type: ignore[override]
        self._in_step().drawPixmap(target, pixmap, source)

    def drawTextItem(self, start: QPointF, item: QTextItem) -> None:  # type: ignore[override]
        backdrop, text, colour = self._in_step(), item.text(), self.painter().pen().color()
        letters = QRectF(start - QPointF(0, item.ascent()), QSizeF(item.width(), item.ascent()))
        is_whole = backdrop.clipBoundingRect().adjusted(-2, -2, 2, 2).contains(letters)
        if is_whole and not _ICON.search(text):
            self.runs.append(
                Run(backdrop.transform().map(start) * (1 / self._scale), text, item.font(), colour)
            )
        else:
            backdrop.setFont(item.font())
            backdrop.setPen(colour)
            backdrop.drawText(start, text)

    def _in_step(self) -> QPainter:
        """The backdrop's painter, placed and clipped as the widget's is."""
        painter, backdrop = self.painter(), self._backdrop
        backdrop.resetTransform()
        backdrop.setClipRegion(self.systemClip() or backdrop.viewport())
        backdrop.setTransform(painter.deviceTransform())
        backdrop.setOpacity(painter.opacity())
        if painter.hasClipping():
            backdrop.setClipPath(painter.clipPath(), Qt.ClipOperation.IntersectClip)
        return backdrop


class _Device(QPaintDevice):
    """Measures as the image does, and is painted by the engine."""

    def __init__(self, image: QImage, engine: _Engine) -> None:
        super().__init__()
        self._image = image
        self.engine = engine

    def paintEngine(self) -> QPaintEngine:
        return self.engine

    def metric(self, metric: QPaintDevice.PaintDeviceMetric) -> int:
        return self._image.metric(metric)
