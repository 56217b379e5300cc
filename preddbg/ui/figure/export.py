"""A scene as PNG, SVG or PDF."""

from pathlib import Path

from PySide6.QtCore import QBuffer, QIODevice, QMarginsF, QRectF
from PySide6.QtGui import QImage, QPageSize, QPaintDevice, QPdfWriter
from PySide6.QtSvg import QSvgGenerator

from preddbg.errors import PreddbgError
from preddbg.formats.atomic import write_atomically
from preddbg.plain_text import printable
from preddbg.ui.figure.painter import CroppingPainter
from preddbg.ui.figure.scene import Scene

SUFFIXES = (".png", ".svg", ".pdf")
_DOTS_PER_INCH = 96
_MOST_PIXELS = 100_000_000
_LONGEST_SIDE_PIXELS = 32_000  # Qt paints no further


def image_of(scene: Scene, scale: float) -> QImage:
    size = (scene.crop.size() * scale).toSize()
    if size.width() * size.height() > _MOST_PIXELS or size.height() > _LONGEST_SIDE_PIXELS:
        raise PreddbgError(
            f"a picture of {size.width():,} by {size.height():,} pixels is too large. "
            "Use a smaller scale, less text, or SVG"
        )
    image = QImage(size, QImage.Format.Format_RGB32)
    image.fill(scene.sheet.palette.window)
    _paint(scene, image, scale)
    return image


def save(scene: Scene, path: Path, scale: float) -> None:
    """Write the format that the name ends in. An older file is replaced only by a whole new one."""
    suffix, buffer = path.suffix.lower(), QBuffer()
    if suffix not in SUFFIXES:
        raise PreddbgError("a figure's name must end in .png, .svg or .pdf", file=str(path))
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    if suffix == ".png":
        image_of(scene, scale).save(buffer, "PNG")  # type: ignore[call-overload]
    else:
        _paint(scene, (_svg if suffix == ".svg" else _pdf)(scene, buffer))
    data = bytes(buffer.data().data())
    if suffix == ".pdf":
        data = data.replace(b"/Trapped /False\n2\n", b"/Trapped/False\n>>\n")  # Qt 6.8.0 leaves the Info open
    write_atomically(path, data)


def _paint(scene: Scene, device: QPaintDevice, scale: float = 1) -> None:
    with CroppingPainter(device, scene.crop, scale) as painter:
        assert isinstance(painter, CroppingPainter)
        scene.paint(painter)


def _title(scene: Scene) -> str:
    """What a crop takes away must not stay in the metadata."""
    return "preddbg figure" if scene.figure.crop else printable(scene.sheet.story.title)


def _svg(scene: Scene, buffer: QBuffer) -> QSvgGenerator:
    svg = QSvgGenerator()
    svg.setOutputDevice(buffer)
    svg.setResolution(_DOTS_PER_INCH)
    svg.setSize(scene.crop.size().toSize())
    svg.setViewBox(QRectF(0, 0, scene.crop.width(), scene.crop.height()))
    svg.setTitle(_title(scene))
    svg.setDescription("Made with preddbg")
    return svg


def _pdf(scene: Scene, buffer: QBuffer) -> QPdfWriter:
    pdf = QPdfWriter(buffer)
    pdf.setResolution(_DOTS_PER_INCH)
    inches = scene.crop.size() * (1 / _DOTS_PER_INCH)
    pdf.setPageSize(QPageSize(inches, QPageSize.Unit.Inch, "", QPageSize.SizeMatchPolicy.ExactMatch))
    pdf.setPageMargins(QMarginsF())
    pdf.setTitle(_title(scene))
    pdf.setCreator("preddbg")
    return pdf
