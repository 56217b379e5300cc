"""A list whose rows are wrapped rich text with links."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QPoint, QSize, Qt, Signal
from PySide6.QtGui import (
    QAbstractTextDocumentLayout,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QTextDocument,
)
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QStyledItemDelegate, QStyleOptionViewItem

from preddbg.ui.tables import Index
from preddbg.ui.theme import colours

_HTML = Qt.ItemDataRole.UserRole
_INSET = QPoint(8, 3)


class RichList(QListWidget):
    chosen = Signal(int, str)  # by a click or Enter: the row, and the link that was clicked or ""

    def __init__(self) -> None:
        super().__init__()
        self.key_actions: dict[str, Callable[[], None]] = {}
        self.setItemDelegate(_Delegate(self))
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setWordWrap(True)
        self.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMouseTracking(True)

    def set_rows(self, rows: Sequence[tuple[str, str, str]]) -> None:
        """Each row is its HTML, its plain text and its tooltip. The place in the list is kept."""
        current, top = self.currentRow(), self.verticalScrollBar().value()
        self.clear()
        for html, text, tip in rows:
            item = QListWidgetItem(text)
            item.setData(_HTML, html)
            item.setToolTip(tip)
            self.addItem(item)
        self.setCurrentRow(min(current, len(rows) - 1))
        self.doItemsLayout()
        self.verticalScrollBar().setValue(top)

    def laid_out(self, index: Index) -> QTextDocument:
        document = QTextDocument()
        document.setDefaultFont(self.font())
        document.setDocumentMargin(0)
        document.setHtml(index.data(_HTML))
        # Room for the scroll bar is always left, so that its coming does not wrap the rows anew.
        document.setTextWidth(self.width() - self.verticalScrollBar().sizeHint().width() - 2 * _INSET.x())
        return document

    def link_at(self, position: QPoint) -> str:
        index = self.indexAt(position)
        if not index.isValid():
            return ""
        document = self.laid_out(index)
        return document.documentLayout().anchorAt(position - self.visualRect(index).topLeft() - _INSET)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        position = event.position().toPoint()
        index, href = self.indexAt(position), self.link_at(position)
        super().mousePressEvent(event)
        if index.isValid() and event.button() is Qt.MouseButton.LeftButton:
            self.chosen.emit(index.row(), href)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """The first click has acted, and may have moved another row under the pointer."""

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        shapes, is_link = Qt.CursorShape, self.link_at(event.position().toPoint())
        self.viewport().setCursor(shapes.PointingHandCursor if is_link else shapes.ArrowCursor)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if action := self.key_actions.get(QKeySequence(event.keyCombination()).toString()):
            action()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.currentRow() >= 0:
            self.chosen.emit(self.currentRow(), "")
        else:
            super().keyPressEvent(event)


class _Delegate(QStyledItemDelegate):
    def __init__(self, view: RichList) -> None:
        super().__init__(view)
        self._view = view

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return self._view.laid_out(index).size().toSize() + QSize(0, 2 * _INSET.y())

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        box, document = self._view.visualRect(index), self._view.laid_out(index)
        if self._view.selectionModel().isSelected(index):
            painter.fillRect(box, colours().selection)
        painter.save()
        painter.translate(box.topLeft() + _INSET)
        document.documentLayout().draw(painter, QAbstractTextDocumentLayout.PaintContext())
        painter.restore()
