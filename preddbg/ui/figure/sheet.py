"""A figure's blocks laid out on a sheet, and the ways between pins and points on it."""

from dataclasses import dataclass, replace
from math import ceil

from PySide6.QtCore import QPointF, QRectF

from preddbg.analysis.summaries.story import rows_of, split_at_read
from preddbg.capture.figure import Figure, On, Part, Pin, Shape, Theme
from preddbg.ui.figure import blocks
from preddbg.ui.figure.blocks import Block
from preddbg.ui.figure.material import Key, Material
from preddbg.ui.figure.packet_block import packets_block
from preddbg.ui.figure.painter import CroppingPainter
from preddbg.ui.figure.whole_window import window_block
from preddbg.ui.theme import DARK, LIGHT, colours, painting_in

MARGIN, GAP = 16, 10  # pixels
LEADER_ROOM = 40  # between the panels and the labels
_DATA = (On.PACKET, On.SPAN, On.CELL, On.RESULT)


@dataclass(frozen=True, slots=True)
class Recipe:
    """All that a sheet depends on, so that moving a mark lays nothing out again."""

    figure: Figure  # without its marks and crop
    notes: tuple[str, ...]
    steps: frozenset[int]  # the packets that marks point at
    has_margin: bool
    has_span_labels: bool
    scale: float  # of the whole window's bitmap


def recipe_of(material: Material, figure: Figure, scale: float) -> Recipe:
    pins = [pin for mark in figure.marks for pin in (mark.start, mark.end)]
    keys = [key for pin in pins if pin and (key := material.key(pin.anchor))]
    labelled = [mark.end.anchor for mark in figure.marks if mark.shape is Shape.CALLOUT and mark.end]
    return Recipe(
        replace(figure, marks=(), crop=None),
        tuple(mark.text or "" for mark in figure.marks if mark.shape is Shape.TEXT and mark.start is None),
        frozenset(key.number for key in keys if key.on is On.PACKET and Part.WINDOW not in figure.parts),
        bool(labelled),
        Part.PACKETS not in figure.parts
        or any(each.on is On.SPAN or each.part is Part.LEVELS for each in labelled),
        scale if Part.WINDOW in figure.parts else 1,
    )


class Sheet:
    """The title, the panels with a margin for labels at their right, and a footer that is placed last."""

    def __init__(self, material: Material, recipe: Recipe) -> None:
        self.material, self.recipe, figure = material, recipe, recipe.figure
        self.story = story = material.story(figure)
        self.palette = LIGHT if figure.theme is Theme.LIGHT else DARK
        self.is_window = Part.WINDOW in figure.parts
        self.targets: dict[Key, QRectF] = {}
        self.note_rects: list[QRectF] = []
        self._placed: list[tuple[Block, QRectF, bool]] = []
        self.width: float = figure.width_pixels
        margin = (min(self.width * 0.27, 380) // 1 + LEADER_ROOM) * recipe.has_margin
        window = None
        if self.is_window:
            window, width = window_block(material, story, figure, recipe.scale)
            self.width = width + margin + 2 * MARGIN
        full = self.width - 2 * MARGIN
        self.panels_right = MARGIN + full - margin
        self.bottom = float(MARGIN)
        with painting_in(self.palette):
            self.targets[Key(On.TITLE)] = self._add(blocks.title_block(material, story, full), full)
            self.note_rects = [self._add(blocks.notes_block(note, full), full) for note in recipe.notes]
            self.labels_top = self.bottom
            if window:
                self.targets[Key(On.PART, part=Part.WINDOW)] = self._add(window, full - margin)
            else:
                self._add_panels(full, full - margin)
            self.footer = blocks.footer_block(material, story, full)

    def step_rect(self, step: int) -> QRectF | None:
        """A step's column on the timeline."""
        found = ((block.step_rect(step), rect) for block, rect, _ in self._placed)
        return next((inner.translated(rect.topLeft()) for inner, rect in found if inner), None)

    def paint_frames(self, painter: CroppingPainter) -> None:
        painter.setPen(colours().border)
        painter.setBrush(colours().panel)
        for _, rect, is_framed in self._placed:
            if is_framed:
                painter.drawRoundedRect(rect.adjusted(0.5, 0.5, -0.5, -0.5), 4, 4)

    def paint_blocks(self, painter: CroppingPainter, footer: QRectF) -> None:
        for block, rect, _ in (*self._placed, (self.footer, footer, False)):
            if painter.shows(rect):
                painter.save()
                painter.translate(rect.topLeft())
                block.canvas.paint(painter, None)
                block.paint(painter)
                painter.restore()

    def _add(self, block: Block, width: float, *, is_framed: bool = False) -> QRectF:
        rect = QRectF(MARGIN, self.bottom, width, ceil(block.height))
        self._placed.append((block, rect, is_framed))
        self.targets |= {key: each.translated(rect.topLeft()) for key, each in block.targets.items()}
        self.bottom = rect.bottom() + GAP
        return rect

    def _add_panels(self, full: float, width: float) -> None:
        """They read down in the chain's order: what wrote the memory, the memory, and what read it."""
        material, story, recipe = self.material, self.story, self.recipe
        parts = recipe.figure.parts

        def add(part: Part, block: Block, size: float = width) -> None:
            self.targets.setdefault(Key(On.PART, part=part), self._add(block, size, is_framed=True))

        if Part.LEVELS in parts:
            size = width if recipe.has_span_labels else full
            add(Part.LEVELS, blocks.levels_block(material, story, size), size)
            self.labels_top = self.labels_top if recipe.has_span_labels else self.bottom
        rows = rows_of(material.trace, [*story.steps, *recipe.steps]) if Part.PACKETS in parts else []
        before, after = split_at_read(story, rows) if Part.MEMORY in parts else (rows, [])
        if before:
            add(Part.PACKETS, packets_block(material, story, width, rows=before))
        if Part.MEMORY in parts:
            add(Part.MEMORY, blocks.memory_block(material, story, width))
        if after:
            add(Part.PACKETS, packets_block(material, story, width, rows=after, goes_on=bool(before)))
        if Part.PREDICATION in parts:
            add(Part.PREDICATION, blocks.predication_block(material, story, width))


class Pins:
    """Turns points into pins and back."""

    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self.targets = dict(sheet.targets)

    @property
    def data_keys(self) -> list[Key]:
        """The packets, cells and spans that are shown, in reading order."""
        keys = [key for key in self.targets if key.on in _DATA]
        return sorted(keys, key=lambda key: (round(self.targets[key].top()), self.targets[key].left()))

    def rect(self, pin: Pin | None) -> QRectF | None:
        """Where a pin's anchor is, or None if it is not shown. With no row, a packet is on the timeline."""
        key = self._sheet.material.key(pin.anchor) if pin else None
        if key is None or key in self.targets:
            return self.targets[key] if key else None
        return self._sheet.step_rect(key.number) if key.on is On.PACKET else None

    def point(self, pin: Pin | None) -> QPointF | None:
        if pin is None or (rect := self.rect(pin)) is None:
            return None
        x, y = rect.left() + pin.across * rect.width(), rect.top() + pin.down * rect.height()
        return QPointF(x + pin.right_pixels, y + pin.down_pixels)

    def data_at(self, point: QPointF) -> Key | None:
        return next(
            (key for key in self.data_keys if self.targets[key].adjusted(-1, -1, 1, 1).contains(point)), None
        )

    def pin(self, point: QPointF, *, snap: bool = True) -> Pin:
        """Pin a point to the data under it, or else to the nearest block."""
        frames = (key for key in self.targets if key.on not in _DATA)
        key = self.data_at(point) if snap else None
        key = key or min(
            frames, key=lambda key: (nearest(self.targets[key], point) - point).manhattanLength()
        )
        return pin_on(Pin(self._sheet.material.anchor(key)), self.targets[key], point)


def is_on_data(pin: Pin) -> bool:
    return pin.anchor.on in _DATA


def nearest(rect: QRectF, point: QPointF) -> QPointF:
    return QPointF(
        min(max(point.x(), rect.left()), rect.right()), min(max(point.y(), rect.top()), rect.bottom())
    )


def pin_on(pin: Pin, rect: QRectF, point: QPointF) -> Pin:
    """Pin a point to the same anchor as `pin`, which lies at `rect`."""
    inside = nearest(rect, point)
    across = min((inside.x() - rect.left()) / max(rect.width(), 1), 1)
    down = min((inside.y() - rect.top()) / max(rect.height(), 1), 1)
    return Pin(pin.anchor, round(across, 5), round(down, 5), *(point - inside).toPoint().toTuple())  # type: ignore[misc]
