"""A figure that is being edited: the changes that can be made to it, with undo."""

from dataclasses import replace

from PySide6.QtCore import QObject, QPointF, Signal

from preddbg.capture.figure import MAX_MARKS, Figure, Mark, Part, Pin, Shape
from preddbg.ui.figure.material import Material
from preddbg.ui.figure.scene import Placed, Scene
from preddbg.ui.figure.sheet import is_on_data, pin_on


class Draft(QObject):
    changed = Signal()

    def __init__(self, material: Material, figure: Figure) -> None:
        super().__init__()
        self.material = material
        self.figure = figure  # as last committed
        self.scene = Scene(material, figure)  # what is shown, which a drag runs ahead of `figure`
        self.selected: int | None = None  # an index into the marks
        self.behind: list[Figure] = []
        self.ahead: list[Figure] = []

    @property
    def selection(self) -> Placed | None:
        return next((each for each in self.scene.placed if each.index == self.selected), None)

    def select(self, index: int | None) -> None:
        self.selected = index
        self.changed.emit()

    def preview(self, figure: Figure) -> None:
        self.scene = Scene(self.material, figure, self.scene.sheet)
        self.changed.emit()

    def commit(self, figure: Figure) -> None:
        if figure != self.figure:
            self.behind.append(self.figure)
            self.ahead.clear()
            self.figure = figure
        self.preview(figure)

    def undo(self) -> None:
        self._travel(self.behind, self.ahead)

    def redo(self) -> None:
        self._travel(self.ahead, self.behind)

    def with_mark(self, index: int, mark: Mark | None) -> Figure:
        """The figure with one mark replaced, removed, or past the last one added."""
        marks = self.figure.marks
        return replace(self.figure, marks=(*marks[:index], *filter(None, [mark]), *marks[index + 1 :]))

    def delete(self) -> None:
        if self.selection:
            index, self.selected = self.selection.index, None
            self.commit(self.with_mark(index, None))

    def toggle(self, part: Part) -> None:
        """The panels stay chosen behind the whole window, and come back when it goes."""
        parts = set(self.figure.parts)
        if Part.WINDOW in parts and part is not Part.WINDOW:
            parts = parts - {Part.WINDOW} | {part}
        else:
            parts ^= {part}
        self.commit(replace(self.figure, parts=tuple(each for each in Part if each in parts)))

    def restore_callouts(self) -> None:
        """Bring back the automatic callouts as the run now has them, and keep the user's own marks."""
        fresh = self.material.automatic(self.scene.sheet.story.subject, self.figure.theme).marks
        own = [mark for mark in self.figure.marks if mark.text is not None or mark.shape is not Shape.CALLOUT]
        self.selected = None
        self.commit(replace(self.figure, marks=(*own, *fresh)[:MAX_MARKS]))

    def _travel(self, source: list[Figure], sink: list[Figure]) -> None:
        if source:
            sink.append(self.figure)
            self.figure, self.selected = source.pop(), None
            self.preview(self.figure)


def new_mark(scene: Scene, shape: Shape, start: QPointF, end: QPointF) -> Mark | None:
    """The mark that a drag makes. A click boxes or highlights the data under it."""
    pins, is_click = scene.pins, (end - start).manhattanLength() < 6
    if shape is Shape.TEXT:
        return Mark(shape, pins.pin(start, snap=False), text="")
    if shape is Shape.CALLOUT:
        target = pins.pin(start)
        return Mark(shape, None if is_click else _label_pin(scene, target, end), target, "")
    if not is_click:
        return Mark(shape, pins.pin(start), pins.pin(end))
    pin = pins.pin(start)
    if shape is Shape.ARROW:
        return Mark(
            shape, replace(pin, right_pixels=pin.right_pixels + 50, down_pixels=pin.down_pixels - 35), pin
        )
    return Mark(shape, Pin(pin.anchor, 0, 0), Pin(pin.anchor, 1, 1)) if is_on_data(pin) else None


def shifted(scene: Scene, placed: Placed, by: QPointF) -> Mark:
    """Move a whole mark. A callout's label moves, and it keeps pointing where it did."""
    mark, pins, corner = placed.mark, scene.pins, placed.rect.topLeft() + by
    if placed.ends:
        return replace(mark, start=pins.pin(placed.ends[0] + by), end=pins.pin(placed.ends[1] + by))
    return replace(
        mark, start=_label_pin(scene, mark.end, corner) if mark.end else pins.pin(corner, snap=False)
    )


def handles(placed: Placed) -> tuple[QPointF, ...]:
    """The points by which a mark is reshaped."""
    return (placed.target.center(),) if placed.number else placed.ends


def reshaped(scene: Scene, placed: Placed, handle: int, to: QPointF) -> Mark:
    mark, pin = placed.mark, scene.pins.pin(to)
    if not placed.number:
        return replace(mark, end=pin) if handle else replace(mark, start=pin)
    if mark.end and is_on_data(pin) and pin.anchor == mark.end.anchor:
        return mark
    label = mark.start and _label_pin(scene, pin, placed.rect.topLeft())
    return Mark(Shape.CALLOUT, label, pin, placed.text)


def _label_pin(scene: Scene, target: Pin, corner: QPointF) -> Pin:
    rect = scene.pins.rect(target)
    assert rect is not None
    return pin_on(target, rect, corner)
