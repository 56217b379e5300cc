"""The banner and the chain, which carry the same numbered badges as the timeline."""

from collections.abc import Iterator, Mapping, Sequence

from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QTextCursor

from preddbg.analysis.naming.text import Link, Target
from preddbg.analysis.timeline.link import End
from preddbg.ui.badges import badge_rect, draw_badge
from preddbg.ui.panels.predication.rich_text import RichText
from preddbg.ui.session import Session
from preddbg.ui.theme import colours

_DOT_PIXELS = 3


class _Badged(RichText):
    """Text with badges. The pointer lights one, here and in the timeline, and a click goes there."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._ends: Mapping[int, End] = {}  # by row
        session.badge_lit.connect(self.viewport().update)

    def show_ends(self, ends: Mapping[int, End]) -> None:
        self._ends = ends
        self.viewport().update()

    def badges(self) -> Iterator[tuple[End, QRectF]]:
        return ((end, badge_rect(self._centre(row))) for row, end in self._ends.items())

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self.viewport()) as painter:
            self._paint_under(painter)
            for end, rect in self.badges():
                draw_badge(painter, rect, end.badge, is_lit=end.badge == self._session.lit_badge)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        end = self._end_at(event.position())
        self._session.light_badge(end.badge if end else 0)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if (end := self._end_at(event.position())) and event.button() is Qt.MouseButton.LeftButton:
            place = (Target.STEP, end.step) if end.work is None else (Target.WORK, end.work)
            self._session.follow(Link("", *place))

    def leaveEvent(self, event: QEvent) -> None:
        self._session.light_badge(0)

    def _end_at(self, point: QPointF) -> End | None:
        return next((end for end, rect in self.badges() if rect.contains(point)), None)

    def _line_y(self, block: int) -> float:
        """The middle of a paragraph's first line."""
        return QRectF(self.cursorRect(QTextCursor(self.document().findBlockByNumber(block)))).center().y()

    def _centre(self, row: int) -> QPointF:
        raise NotImplementedError

    def _paint_under(self, painter: QPainter) -> None:
        """Draw what lies behind the badges."""


class Banner(_Badged):
    """Its badge stands at the right of the title."""

    def _centre(self, row: int) -> QPointF:
        return QPointF(self.viewport().width() - badge_rect(QPointF()).width() / 2 - 6, self._line_y(0))


class Chain(_Badged):
    """A thread runs down its left side, with a badge or a dot for each row."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.dots: Sequence[QColor | None] = ()  # for each row; None where it goes on from the row above

    def _centre(self, row: int) -> QPointF:
        # A row is two paragraphs, and an empty one comes before the table.
        return QPointF(badge_rect(QPointF()).width() / 2 + 4, self._line_y(1 + 2 * row))

    def _paint_under(self, painter: QPainter) -> None:
        if not self.dots:
            return
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(colours().border)
        painter.drawLine(QLineF(self._centre(0), self._centre(len(self.dots) - 1)))
        painter.setBrush(colours().panel)
        for row, colour in enumerate(self.dots):
            centre = self._centre(row)
            if centre.y() > self.viewport().height() + _DOT_PIXELS:
                break
            if colour is not None:
                painter.setPen(colour)
                painter.drawEllipse(centre, _DOT_PIXELS, _DOT_PIXELS)
