"""The editor's view of a figure, worked by mouse or keyboard."""

from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum

from PySide6.QtCore import QEvent, QLineF, QObject, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainterPath, QPaintEvent, QPen, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from preddbg.capture.figure import MAX_MARKS, MAX_TEXT_CHARACTERS, Figure, Shape
from preddbg.ui.figure.draft import Draft, handles, new_mark, reshaped, shifted
from preddbg.ui.figure.painter import CroppingPainter
from preddbg.ui.figure.scene import Placed
from preddbg.ui.figure.sheet import nearest

_Key = Qt.Key
_ARROWS = {_Key.Key_Left: (-1, 0), _Key.Key_Right: (1, 0), _Key.Key_Up: (0, -1), _Key.Key_Down: (0, 1)}
_ENTER = (_Key.Key_Return, _Key.Key_Enter)
_REACH, _STRIDE, _LEAST_CROP = 8, 10, 20  # pixels


class Tool(StrEnum):
    SELECT = "select"
    CALLOUT = "callout"
    ARROW = "arrow"
    BOX = "box"
    HIGHLIGHT = "highlight"
    TEXT = "text"
    CROP = "crop"


class FigureView(QWidget):
    tool_changed = Signal()
    typing_began = Signal()
    complained = Signal(str)
    looked_at = Signal(QPointF)  # a point of the view that should be scrolled to

    def __init__(self, draft: Draft) -> None:
        super().__init__()
        self.draft = draft
        self.tool = Tool.SELECT
        self.zoom = 1.0
        self._pointer: QPointF | None = None  # where the tool is, on the sheet
        self._drag: Callable[[QPointF], Figure] | None = None  # the figure, if the drag ended at a point
        self._typing: int | None = None  # the mark whose text is open
        self.entry = QPlainTextEdit(self)
        self.entry.setAccessibleName("The mark's text")
        self.entry.setStyleSheet("border: 2px solid palette(link)")
        self.entry.installEventFilter(self)
        self.entry.hide()
        self.setAccessibleName("The figure")
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        draft.changed.connect(self._redraw)

    @property
    def is_busy(self) -> bool:
        return self._drag is not None or self._typing is not None

    def drop_drag(self) -> None:
        self._drag = None
        self.draft.preview(self.draft.figure)

    def set_zoom(self, zoom: float) -> None:
        self.zoom = zoom
        self._redraw()

    def choose(self, tool: Tool) -> None:
        if self.finish_text():
            self._pointer, self.tool = None, tool
            self.setCursor(Qt.CursorShape.ArrowCursor if tool is Tool.SELECT else Qt.CursorShape.CrossCursor)
            self.drop_drag()
            self.setFocus()
            self.tool_changed.emit()

    def edit_text(self) -> None:
        placed = self.draft.selection
        if placed and placed.mark.shape in (Shape.CALLOUT, Shape.TEXT):
            self._typing = placed.index
            box = QRectF(placed.rect.topLeft() * self.zoom, placed.rect.size() * self.zoom).toRect()
            box.setWidth(max(box.width(), 300))
            box.setHeight(min(max(box.height(), 72), 300))
            box.moveRight(min(box.right(), self.width() - 1))
            box.moveBottom(min(box.bottom(), self.height() - 1))
            self.entry.setGeometry(box)
            self.entry.setPlainText(placed.text)
            self.entry.moveCursor(QTextCursor.MoveOperation.End)
            self.entry.show()
            self.entry.setFocus()
            self.typing_began.emit()
            self.looked_at.emit(QPointF(box.center()))

    def finish_text(self, *, keep: bool = True) -> bool:
        """Take the text that is being typed. Return False if it is too long, and so stays open."""
        draft, text, placed = self.draft, self.entry.toPlainText().strip(), self.draft.selection
        if self._typing is None or placed is None:
            return True
        if keep and len(text) > MAX_TEXT_CHARACTERS:
            self.complained.emit(
                f"The text has {len(text):,} characters. The limit is {MAX_TEXT_CHARACTERS:,}."
            )
            return False
        self._typing = None
        self.setFocus()
        self.entry.hide()
        if keep and text != placed.text:
            draft.commit(draft.with_mark(placed.index, replace(placed.mark, text=text) if text else None))
        else:
            draft.preview(draft.figure)
        if len(draft.figure.marks) <= placed.index or (keep and not text):
            draft.select(None)
        return True

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            is_enter = event.key() in _ENTER and not event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            if is_enter or event.key() in (_Key.Key_Escape, _Key.Key_Tab):
                self.finish_text(keep=event.key() != _Key.Key_Escape)
                return True
        return False

    def paintEvent(self, event: QPaintEvent) -> None:
        scene = self.draft.scene
        with CroppingPainter(self, scene.whole, self.zoom) as painter:
            assert isinstance(painter, CroppingPainter)
            scene.paint(painter)
            outside = QPainterPath()
            outside.addRect(scene.whole)
            outside.addRect(scene.crop)
            painter.fillPath(outside, QColor(110, 114, 122, 215))
            colour = scene.sheet.palette.edit
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.setPen(QPen(colour, 2, Qt.PenStyle.DashLine))
            if self._pointer is not None:
                if self.tool not in (Tool.TEXT, Tool.CROP) and (key := scene.pins.data_at(self._pointer)):
                    painter.drawRect(scene.pins.targets[key])
                painter.setPen(QPen(colour, 1.5))
                for arm in (QPointF(_STRIDE, 0), QPointF(0, _STRIDE)):
                    painter.drawLine(QLineF(self._pointer - arm, self._pointer + arm))
            elif placed := self.draft.selection:
                painter.drawRect(placed.rect.adjusted(-3, -3, 3, 3))
                for point in handles(placed):
                    painter.fillRect(QRectF(point.x() - 4, point.y() - 4, 8, 8), colour)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and self.finish_text():
            (self._grab if self.tool is Tool.SELECT else self._begin)(self._on_sheet(event))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._point_at(self._on_sheet(event))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._end(self._on_sheet(event))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self._typing is None:
            self.mousePressEvent(event)
            self._drag = None
            self.edit_text()

    def focusNextPrevChild(self, forwards: bool) -> bool:
        """Tab goes through the marks, or with a tool through the data. Each control has a key of its own."""
        scene, stride = self.draft.scene, 1 if forwards else -1
        if self.tool is not Tool.SELECT:
            self._point_at(self._next_data(self._pointer, stride), follow=True)
        elif indices := [each.index for each in scene.placed]:
            at = indices.index(self.draft.selected) if self.draft.selected in indices else -forwards
            self.draft.select(indices[(at + stride) % len(indices)])
            self.looked_at.emit(scene.placed[(at + stride) % len(indices)].rect.center() * self.zoom)
        return True

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, placed = Qt.Key(event.key()), self.draft.selection
        if key in _ARROWS:
            is_fine = event.modifiers() & Qt.KeyboardModifier.ControlModifier
            by = QPointF(*_ARROWS[key]) * (1 if is_fine else _STRIDE)
            if self.tool is not Tool.SELECT:
                self._point_at(nearest(self.draft.scene.whole, self._start_point() + by), follow=True)
            elif placed and self._drag is None:
                self._nudge(placed, by, bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier))
            else:
                event.ignore()
        elif key in (*_ENTER, _Key.Key_Space) and self.tool is not Tool.SELECT:
            point, is_second = self._start_point(), self._drag is not None
            if not is_second:
                self._begin(point)
            if is_second or self.tool in (Tool.CALLOUT, Tool.TEXT):
                self._end(point)
        elif key in (*_ENTER, _Key.Key_F2) and placed:
            self.edit_text()
        elif key == _Key.Key_Escape and (placed or self.tool is not Tool.SELECT):
            self.choose(Tool.SELECT)
            self.draft.select(None)
        else:
            event.ignore()

    def _redraw(self) -> None:
        self.setFixedSize((self.draft.scene.whole.size() * self.zoom).toSize())
        self.update()

    def _on_sheet(self, event: QMouseEvent) -> QPointF:
        return nearest(self.draft.scene.whole, event.position() * (1 / self.zoom))

    def _start_point(self) -> QPointF:
        """On a whole pixel, since a pin keeps no fraction of one."""
        return QPointF(self.draft.scene.whole.center().toPoint()) if self._pointer is None else self._pointer

    def _next_data(self, point: QPointF | None, stride: int) -> QPointF:
        """The middle of the next packet, cell or span. From nowhere it starts with the subject's callout."""
        scene = self.draft.scene
        keys, here = scene.pins.data_keys, None if point is None else scene.pins.data_at(point)
        if not keys:
            return scene.whole.center()
        step = scene.sheet.story.subject.step
        first = max((at for at, key in enumerate(keys) if key.number == step), default=0)
        return scene.pins.targets[keys[(keys.index(here) + stride) % len(keys) if here else first]].center()

    def _point_at(self, point: QPointF, *, follow: bool = False) -> None:
        if self.tool is not Tool.SELECT:
            self._pointer = point
            self.update()
        if self._drag:
            self.draft.preview(self._drag(point))
        if follow:
            self.looked_at.emit(point * self.zoom)

    def _nudge(self, placed: Placed, by: QPointF, reshape: bool) -> None:
        scene, points = self.draft.scene, handles(placed)
        if not reshape or not points:
            mark = shifted(scene, placed, by)
        elif placed.number:
            mark = reshaped(scene, placed, 0, self._next_data(points[0], 1 if by.x() + by.y() > 0 else -1))
        else:
            mark = reshaped(scene, placed, 1, points[1] + by)
        self.draft.commit(self.draft.with_mark(placed.index, mark))

    def _grab(self, point: QPointF) -> None:
        draft, scene, chosen = self.draft, self.draft.scene, self.draft.selection
        near = [
            at
            for at, each in enumerate(handles(chosen) if chosen else ())
            if QLineF(each, point).length() < _REACH
        ]
        placed = (
            chosen if near else next((each for each in reversed(scene.placed) if _is_hit(each, point)), None)
        )
        draft.select(placed.index if placed else None)
        if placed is None:
            return

        def drag(to: QPointF) -> Figure:
            if (to - point).manhattanLength() < 4:
                return draft.figure
            mark = reshaped(scene, placed, near[-1], to) if near else shifted(scene, placed, to - point)
            return draft.with_mark(placed.index, mark)

        self._drag = drag

    def _begin(self, point: QPointF) -> None:
        draft, scene, tool = self.draft, self.draft.scene, self.tool
        if tool is not Tool.CROP and len(draft.figure.marks) >= MAX_MARKS:
            self.complained.emit(f"A figure holds at most {MAX_MARKS} marks.")
            return

        def drag(to: QPointF) -> Figure:
            if tool is not Tool.CROP:
                return draft.with_mark(len(draft.figure.marks), new_mark(scene, Shape(tool), point, to))
            if min(abs(to.x() - point.x()), abs(to.y() - point.y())) < _LEAST_CROP:
                return replace(draft.figure, crop=None)
            return replace(
                draft.figure, crop=(scene.pins.pin(point, snap=False), scene.pins.pin(to, snap=False))
            )

        self._drag, self._pointer = drag, point
        self.update()

    def _end(self, point: QPointF) -> None:
        if self._drag is None:
            return
        draft, figure, tool = self.draft, self._drag(point), self.tool
        if len(figure.marks) > len(draft.figure.marks):
            draft.selected = len(figure.marks) - 1
        self.choose(Tool.SELECT)
        if tool in (Tool.CALLOUT, Tool.TEXT):
            draft.preview(figure)  # it is committed with its text
            self.edit_text()
        else:
            draft.commit(figure)


def _is_hit(placed: Placed, point: QPointF) -> bool:
    """An arrow or a box is picked by its line, so that what lies inside can be picked too."""
    if placed.mark.shape is Shape.ARROW:
        tail, tip = placed.ends
        along = QPointF.dotProduct(point - tail, tip - tail) / max(QLineF(tail, tip).length() ** 2, 1)
        return QLineF(QLineF(tail, tip).pointAt(min(max(along, 0), 1)), point).length() < _REACH
    if placed.mark.shape is Shape.BOX:
        inner = placed.rect.adjusted(_REACH, _REACH, -_REACH, -_REACH)
        return placed.rect.adjusted(-5, -5, 5, 5).contains(point) and not (
            inner.isValid() and inner.contains(point)
        )
    return placed.rect.contains(point)
