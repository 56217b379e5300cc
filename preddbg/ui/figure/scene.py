"""A whole figure: its sheet, with the marks placed on it."""

from dataclasses import dataclass, field
from math import ceil, inf

from PySide6.QtCore import QLineF, QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainterPath, QPen

from preddbg.analysis.causes.explanation import Role
from preddbg.capture.figure import Figure, Mark, On, Shape
from preddbg.ui.figure.blocks import TAG_ROOM, look_of
from preddbg.ui.figure.material import Key, Material, fault_key, result_key
from preddbg.ui.figure.painter import CroppingPainter, face, wrapped, write
from preddbg.ui.figure.sheet import GAP, LEADER_ROOM, MARGIN, Pins, Sheet, is_on_data, nearest, recipe_of
from preddbg.ui.panels.db_memory.canvas import Canvas
from preddbg.ui.panels.predication.rich_text import role_colour
from preddbg.ui.theme import colours, painting_in

_BADGE = 20  # pixels across
_PAD, _APART = 8, 6  # inside a label, and between two
_TEXT_WIDTH = 420
_TEXT_SCALE = 1.08


@dataclass(slots=True)
class Placed:
    """A mark as it lies on the sheet."""

    index: int  # among the figure's marks
    mark: Mark
    rect: QRectF  # a label, box or highlight; around an arrow
    colour: QColor
    text: str = ""
    ends: tuple[QPointF, ...] = ()  # of an arrow, box or highlight
    target: QRectF = field(default_factory=QRectF)  # what a callout points at
    number: int = 0
    leader: tuple[QPointF, ...] = ()  # from a callout's label to its target
    tag: QRectF | None = None  # its number again, by the timeline or by a target with no leader
    guide: QLineF | None = None  # its packet's step on the timeline


class Scene:
    def __init__(
        self, material: Material, figure: Figure, sheet: Sheet | None = None, scale: float = 2
    ) -> None:
        """An earlier scene's `sheet` is used again if it still fits."""
        recipe = recipe_of(material, figure, scale)
        self.figure = figure
        self.sheet = sheet = sheet if sheet and sheet.recipe == recipe else Sheet(material, recipe)
        self.pins = Pins(sheet)
        self.placed: list[Placed] = []
        self._label_width = sheet.width - MARGIN - sheet.panels_right - LEADER_ROOM
        with painting_in(sheet.palette):
            self._footer = QRectF(MARGIN, sheet.bottom, sheet.width - 2 * MARGIN, sheet.footer.height)
            self.pins.targets[Key(On.FOOTER)] = self._footer
            self._place_callouts()
            self._place_others()
        self.placed.sort(key=lambda each: each.index)
        lowest = max([self._footer.bottom(), *(each.rect.bottom() for each in self.placed if each.text)])
        self.whole = QRectF(0, 0, sheet.width, ceil(lowest + MARGIN - 4))
        corners = [point for pin in figure.crop or () if (point := self.pins.point(pin)) is not None]
        crop = QRectF(*corners).normalized().intersected(self.whole) if len(corners) == 2 else QRectF()
        self.crop = self.whole if crop.toRect().isEmpty() else QRectF(crop.toRect())

    @property
    def callouts(self) -> list[Placed]:
        return sorted((each for each in self.placed if each.number), key=lambda each: each.number)

    def paint(self, painter: CroppingPainter) -> None:
        with painting_in(self.sheet.palette):
            painter.fillRect(self.whole, colours().window)
            self.sheet.paint_frames(painter)
            for each in self.callouts:
                _paint_guide(painter, each)
            self.sheet.paint_blocks(painter, self._footer)
            for each in self.placed:
                _paint_lines(painter, each)
            for each in self.placed:
                if each.rect not in self.sheet.note_rects:
                    _paint_label(painter, each)

    def _wording(self, mark: Mark) -> tuple[str, QColor] | None:
        """None for an automatic callout on something that is no longer part of the story."""
        story, c = self.sheet.story, colours()
        key = self._key(mark)
        callout = story.callouts.get(key.number) if key and key.on is On.PACKET else None
        callout = story.memory_callout if key and key == result_key(story) else callout
        if mark.text is None and story.fault_callout and key == fault_key(story):
            return story.fault_callout.text, c.warning
        if mark.text is not None or callout is None:
            return None if mark.text is None else (mark.text, c.changed)
        colour = look_of(story).colour if callout.role is None else role_colour(callout.role)
        return callout.text, c.link if colour is role_colour(Role.NOTE) else colour

    def _callout(self, index: int, mark: Mark) -> Placed | None:
        target, tip, wording = self.pins.rect(mark.end), self.pins.point(mark.end), self._wording(mark)
        if mark.end is None or target is None or tip is None or wording is None:
            return None
        if not is_on_data(mark.end):
            target = QRectF(tip - QPointF(3, 3), QSizeF(6, 6))
        font = face(_TEXT_SCALE)
        lines = wrapped(wording[0], font, self._label_width - _BADGE - 3 * _PAD)
        height = max(len(lines) * (font.height + 2), _BADGE - 2) + 2 * _PAD - 2
        rect = QRectF(self.sheet.panels_right + LEADER_ROOM, 0, self._label_width, height)
        return Placed(index, mark, rect, wording[1], wording[0], target=target)

    def _place_callouts(self) -> None:
        sheet, marks = self.sheet, enumerate(self.figure.marks)
        made = (self._callout(index, mark) for index, mark in marks if mark.shape is Shape.CALLOUT)
        self.placed = sorted(
            filter(None, made), key=lambda each: (round(each.target.center().y()), each.target.left())
        )
        corners = {each.index: self.pins.point(each.mark.start) for each in self.placed}
        stacked = [each for each in self.placed if corners[each.index] is None]
        for number, each in enumerate(sorted(self.placed, key=self._place_in_chain), 1):
            each.number = number
            self._tag(each, corners[each.index] is None)
        tags = [each.tag for each in self.callouts if each.tag]
        _spread(tags, sheet.width - MARGIN)
        taken = [*tags, *(each.target for each in self.placed)]
        for each in self.placed:
            if (corner := corners[each.index]) is not None:
                each.rect.moveTopLeft(self._on_sheet(corner, each.rect.width()))
                taken.append(_clear_of(each.rect, taken))
                end = nearest(each.target, each.rect.center())
                is_in_margin = each.rect.left() > sheet.panels_right + GAP
                each.leader = (
                    self._leader_from_margin(each) if is_in_margin else (nearest(each.rect, end), end)
                )
        _stack(stacked, sheet.labels_top, sheet.bottom - GAP)
        for each in stacked:
            taken.append(_clear_of(each.rect, taken))
            if each.guide or not each.tag:
                each.leader = self._leader_from_margin(each)
        self._footer.moveTop(max([sheet.bottom, *(each.rect.bottom() + GAP for each in stacked)]))

    def _key(self, mark: Mark) -> Key | None:
        return self.sheet.material.key(mark.end.anchor) if mark.end else None

    def _place_in_chain(self, callout: Placed) -> float:
        """Packets go in run order, with the memory just before its read. All else comes last."""
        key, view = self._key(callout.mark), self.sheet.story.view
        if key and key.on in (On.PACKET, On.SPAN):
            return key.number
        if key and key.on in (On.CELL, On.RESULT) and view and view.read_step is not None:
            return view.read_step - 0.5
        return inf

    def _tag(self, callout: Placed, is_in_margin: bool) -> None:
        """Where a line from the margin would cross everything else, the number stands by the target."""
        sheet, target, key = self.sheet, callout.target, self._key(callout.mark)
        column = sheet.step_rect(key.number) if key and key.on is On.PACKET else None
        if column and (target == column or not sheet.is_window):
            x = round(column.center().x()) + 0.5
            callout.tag = QRectF(x - _BADGE / 2, column.top() - TAG_ROOM, _BADGE, _BADGE)
            callout.guide = None if target == column else QLineF(x, column.top(), x, column.bottom())
        elif sheet.is_window and is_in_margin and key and key.on not in (On.CELL, On.SPAN):
            callout.tag = QRectF(target.right() + 2, target.center().y() - _BADGE / 2, _BADGE, _BADGE)

    def _leader_from_margin(self, callout: Placed) -> tuple[QPointF, ...]:
        """From a cell in the middle of a table, the line runs between two rows."""
        target, label, key = callout.target, callout.rect, self._key(callout.mark)
        edges = {On.CELL: target.top(), On.SPAN: target.bottom() + 1}
        y = edges.get(key.on, target.center().y()) if key else target.center().y()
        start = QPointF(label.left(), min(max(y, label.top() + 12), label.bottom() - 12))
        return start, QPointF(max(self.sheet.panels_right + 4, target.right()), y), QPointF(target.right(), y)

    def _place_others(self) -> None:
        c, notes = colours(), iter(self.sheet.note_rects)
        taken = [rect for each in self.placed for rect in (each.rect, each.target, each.tag) if rect]
        for index, mark in enumerate(self.figure.marks):
            start, end, text = self.pins.point(mark.start), self.pins.point(mark.end), mark.text or ""
            if mark.shape is Shape.TEXT and mark.start is None:
                self.placed.append(Placed(index, mark, next(notes), c.changed, text))
            elif mark.shape is Shape.TEXT and start is not None:
                font = face(_TEXT_SCALE)
                lines = wrapped(text, font, _TEXT_WIDTH)
                size = QSizeF(
                    max(map(font.width, lines)) + 2 * _PAD + 2, len(lines) * (font.height + 2) + 2 * _PAD - 2
                )
                taken.append(_clear_of(QRectF(self._on_sheet(start, size.width()), size), taken))
                self.placed.append(Placed(index, mark, taken[-1], c.changed, text))
            elif mark.shape is not Shape.CALLOUT and start is not None and end is not None:
                colour = c.unknown if mark.shape is Shape.HIGHLIGHT else c.breakpoint
                self.placed.append(
                    Placed(index, mark, QRectF(start, end).normalized(), colour, ends=(start, end))
                )

    def _on_sheet(self, corner: QPointF, width: float) -> QPointF:
        return nearest(QRectF(2, 2, self.sheet.width - width - 4, self._footer.bottom()), corner)


def _stack(labels: list[Placed], top: float, bottom: float) -> None:
    """Put labels one under another, as near to their targets as they can all be."""
    groups: list[tuple[float, float, list[Placed]]] = []  # top, height, and labels that touch
    for label in labels:
        members = [label]
        while True:
            height, wanted = 0.0, 0.0
            for each in members:
                wanted += each.target.center().y() - each.rect.height() / 2 - height
                height += each.rect.height() + _APART
            y = max(min(wanted / len(members), bottom - height + _APART), top)
            if not groups or groups[-1][0] + groups[-1][1] <= y:
                break
            members = groups.pop()[2] + members
        groups.append((y, height, members))
    for y, _, members in groups:
        for each in members:
            each.rect.moveTop(round(y))
            y += each.rect.height() + _APART


def _clear_of(rect: QRectF, others: list[QRectF]) -> QRectF:
    """Move a rectangle down until it covers none of the others."""
    for other in sorted(others, key=QRectF.top):
        if rect.intersects(other):
            rect.moveTop(other.bottom() + _APART)
    return _clear_of(rect, others) if any(map(rect.intersects, others)) else rect


def _spread(tags: list[QRectF], right: float) -> None:
    """Move numbers that share a line apart, leftwards. Those in one place keep their order."""
    free: dict[int, float] = {}
    for tag in sorted(tags, key=QRectF.left)[::-1]:
        tag.moveRight(min(tag.right(), free.get(round(tag.top()), right)))
        free[round(tag.top())] = tag.left() - 2


def _paint_guide(painter: CroppingPainter, callout: Placed) -> None:
    """The line from a number down through the timeline, under the bars."""
    if callout.tag and callout.guide:
        painter.setPen(QPen(colours().tint(callout.colour, 0.6), 1))
        painter.drawLine(QLineF(callout.tag.center(), callout.guide.p1()))
        painter.drawLine(callout.guide)


def _paint_lines(painter: CroppingPainter, placed: Placed) -> None:
    shape, colour = placed.mark.shape, placed.colour
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.setPen(QPen(colour, 1.4 if shape is Shape.CALLOUT else 2.5, c=Qt.PenCapStyle.RoundCap))
    if shape is Shape.CALLOUT:
        painter.drawRoundedRect(placed.target, 3, 3)
        for start, end in zip(placed.leader, placed.leader[1:], strict=False):
            painter.drawLine(QLineF(start, end))
    elif shape is Shape.BOX:
        painter.drawRoundedRect(placed.rect, 3, 3)
    elif shape is Shape.HIGHLIGHT:
        painter.fillRect(placed.rect, QColor(255, 205, 0, 70))
    elif shape is Shape.ARROW and painter.shows(placed.rect):
        tail, tip = placed.ends
        angle, head = QLineF(tip, tail).angle(), QPainterPath(tip)
        for turn in (-23, 23):
            head.lineTo(tip + QLineF.fromPolar(14, angle + turn).p2())
        painter.drawLine(QLineF(tail, tip + QLineF.fromPolar(8, angle).p2()))
        painter.fillPath(head, colour)


def _paint_label(painter: CroppingPainter, placed: Placed) -> None:
    if placed.mark.shape not in (Shape.CALLOUT, Shape.TEXT):
        return
    c, rect, canvas = colours(), placed.rect, Canvas(placed.colour)
    painter.setPen(QPen(placed.colour, 1.2))
    painter.setBrush(c.tint(placed.colour, 0.08))
    painter.drawRoundedRect(rect, 5, 5)
    left = _BADGE + 2 * _PAD if placed.number else _PAD
    room = rect.width() - left - _PAD if placed.number else _TEXT_WIDTH
    write(canvas, rect.topLeft() + QPointF(left, _PAD + 1), room, placed.text, face(_TEXT_SCALE), c.text)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(placed.colour)
    badge = QRectF(rect.left() + _PAD, rect.top() + _PAD - 2, _BADGE, _BADGE)
    for each in filter(None, (badge, placed.tag) if placed.number else ()):
        painter.drawRoundedRect(each, _BADGE / 2, _BADGE / 2)
        canvas.label(each.adjusted(-9, 0, 9, 0), str(placed.number), face(bold=True), c.panel, 0.5)
    canvas.paint(painter, None)
