"""The fields in which the values that decide a verdict are typed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QEvent, Qt, QTimer, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import (
    QApplication,
    QComboBox,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QPushButton,
    QScrollArea,
    QWidget,
)

from preddbg.analysis.causes.explanation import Decider, InputKind
from preddbg.debugger import typed
from preddbg.errors import PreddbgError
from preddbg.plain_text import counted
from preddbg.ui.linked_text import plain_tip
from preddbg.ui.session import Session
from preddbg.ui.theme import colours, ui_font

_HINTS = {
    InputKind.SAMPLES: "A total such as 120, or one count for each DB such as 0, 0, 100, 20.",
    InputKind.STREAMOUT: "Primitives written/needed, such as 80/100.",
    InputKind.WORD: "A 32-bit value such as 1 or 0xff.",
    InputKind.SHADER_WRITE: "A 32-bit value such as 1 or 0xff.",
}
_ARRIVALS = {"maybe": "", "yes": "1", "no": "0"}
_GAP_PIXELS = 12
_MOST_ROWS = 2
# With Ctrl these undo what-ifs and move between draws, unless there is typing to undo or move in.
_WINDOW_KEYS = (Qt.Key.Key_Z, Qt.Key.Key_Y, Qt.Key.Key_Left, Qt.Key.Key_Right)


class ValueEdit(QLineEdit):
    """Enter makes a what-if. Text that is refused stays, marked, and Escape brings the value back."""

    def __init__(self, session: Session, enter: Callable[[str], object]) -> None:
        super().__init__()
        self._session, self.enter = session, enter
        self._value, self._hint, self._sheet = "", "", ""
        self.edited = False
        self.error = ""
        self.setPlaceholderText("?")
        self.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.returnPressed.connect(self._submit)
        self.textEdited.connect(lambda: self._mark(""))

    def show_value(self, value: str, edited: bool, hint: str) -> None:
        self._value, self.edited, self._hint = value, edited, hint
        self.setFixedWidth(self.fontMetrics().horizontalAdvance("0") * 7 + 10)
        self.setText(value)
        self._select_value()
        self._mark("")

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        self._select_value()
        QTimer.singleShot(0, self, self._select_value)  # a click places the caret after this event

    def event(self, event: QEvent) -> bool:
        key, untouched = event.key() if isinstance(event, QKeyEvent) else None, self.text() == self._value
        if untouched and key in _WINDOW_KEYS and event.type() == QEvent.Type.ShortcutOverride:
            return True
        if untouched or key != Qt.Key.Key_Escape:
            return super().event(event)
        if event.type() == QEvent.Type.KeyPress:
            self.show_value(self._value, self.edited, self._hint)
        event.accept()
        return True

    def _select_value(self) -> None:
        """Typing replaces the value, and does not add digits to it."""
        if self.hasFocus() and not self.isModified():
            self.selectAll()

    def _submit(self) -> None:
        text, enter = self.text(), self.enter
        if text != self._value:
            self.setModified(False)
            self._session.change(lambda: enter(text), done=self._accepted, failed=self._refused)

    def _accepted(self) -> None:
        if not self.isModified():
            self.setText(self._value)
            self.selectAll()

    def _refused(self, error: PreddbgError) -> None:
        self.setModified(True)
        self._mark(str(error))
        self._session.said.emit(str(error), True)

    def _mark(self, error: str) -> None:
        self.error, c = error, colours()
        self.setToolTip(
            plain_tip(error, self._hint, "Enter tries it. An empty field takes the what-if back.")
        )
        colour = c.error if error else c.edit if self.edited else None
        sheet = "padding: 0 3px;"
        if colour:
            sheet += f"color: {colour.name()}; border-color: {colour.name()}; "
            sheet += f"background: {c.tint(colour, 0.12).name()};"
        if sheet != self._sheet:
            self._sheet = sheet
            self.setStyleSheet(f"QLineEdit {{ {sheet} }}")


class _ShortenedLabel(QLabel):
    """Short of room it drops its middle, since its end names the word."""

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideMiddle, self.width() + 1)
        with QPainter(self) as painter:
            painter.setPen(colours().muted)
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignVCenter, text)


class DeciderField(QWidget):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self._session = session
        self.decider = Decider(InputKind.WORD, "")
        self.label = _ShortenedLabel()
        self.label.setTextFormat(Qt.TextFormat.PlainText)
        self.label.setMinimumWidth(1)
        self.edit = ValueEdit(session, partial(self._enter, self.decider))
        self.arrival = QComboBox()
        self.arrival.addItems(list(_ARRIVALS))
        self.arrival.textActivated.connect(self._choose)
        self.attach = QPushButton("Attach a dump…")
        self.attach.setStyleSheet("padding: 1px 8px")
        self.attach.clicked.connect(lambda: session.ask_to_attach(self.decider.location, self.decider.moment))
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(5)
        for widget in (self.label, self.edit, self.arrival, self.attach):
            layout.addWidget(widget)

    def show_decider(self, decider: Decider) -> None:
        trace, kind = self._session.trace, decider.kind
        typing = self.edit.isModified() and _identity(decider) == _identity(self.decider)
        self.decider, edited = decider, typed.edit_of(trace, decider) is not None
        self.edit.enter = partial(self._enter, decider)
        units = ", written/needed" if kind is InputKind.STREAMOUT else ""
        self.label.setText(("✎ " if edited else "") + decider.label + units)
        self.label.setToolTip(plain_tip(decider.label))
        self.edit.setVisible(kind in _HINTS)
        self.arrival.setVisible(kind is InputKind.ARRIVAL)
        self.attach.setVisible(kind is InputKind.MEMORY)
        if kind is InputKind.ARRIVAL:
            self.arrival.setCurrentIndex(list(_ARRIVALS.values()).index(typed.text_of(trace, decider)))
        elif kind is InputKind.MEMORY:
            self.attach.setToolTip(plain_tip(f"A memory dump with its {counted(decider.size_bytes, 'byte')}"))
        elif not typing:
            self.edit.show_value(typed.text_of(trace, decider), edited, _HINTS[kind])

    def _enter(self, decider: Decider, text: str) -> None:
        typed.enter(self._session.debugger, decider, text)

    def _choose(self, word: str) -> None:
        self._session.change(partial(self._enter, self.decider, _ARRIVALS[word]))


class DeciderBar(QScrollArea):
    """The fields side by side, for the panel's title row. Tab comes to them from `after`."""

    resized = Signal()

    def __init__(self, session: Session, after: QWidget) -> None:
        super().__init__()
        self._session, self._last_stop = session, after
        self._links = after
        self._body = QWidget()
        self._pool: list[DeciderField] = []
        self.fields: list[DeciderField] = []
        self.setWidget(self._body)
        self._caption = QLabel("What if", self._body)
        self._caption.setFont(ui_font(bold=True))
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.arrange()

    def show_deciders(self, deciders: Sequence[Decider]) -> None:
        """Fields keep their places when only values change, so that none moves from under the keyboard."""
        new = {_identity(each): each for each in deciders}
        old = [_identity(field.decider) for field in self.fields]
        if set(old) == set(new):
            deciders = [new[each] for each in old]
        while len(self._pool) < len(deciders):
            self._add_field()
        self.fields = self._pool[: len(deciders)]
        for field, decider in zip(self.fields, deciders, strict=True):
            field.show_decider(decider)
        for field in self._pool:
            field.setVisible(field in self.fields)
        self.arrange()

    def arrange(self) -> None:
        """One row keeps to the right. Further rows follow under it, and past two they scroll."""
        height, left = self.fontMetrics().height() + 6, self._caption.sizeHint().width() + _GAP_PIXELS
        sizes = [field.sizeHint().width() for field in self.fields]
        spare = self.width() - left - sum(sizes) - _GAP_PIXELS * (len(sizes) - 1)
        width = self.width() - (self.verticalScrollBar().sizeHint().width() if spare < 0 else 0)
        left += max(spare, 0)
        self._caption.setGeometry(max(spare, 0), 0, self._caption.sizeHint().width(), height)
        self._caption.setVisible(bool(self.fields))
        x, row = left, 0
        for field, size in zip(self.fields, sizes, strict=True):
            if x > left and x + size > width:
                x, row = left, row + 1
            field.setGeometry(x, row * height, min(size, width - left), height)
            x += size + _GAP_PIXELS
        self._body.resize(width, (row + 1) * height)
        self.verticalScrollBar().setSingleStep(height)
        shown = min(row + 1, _MOST_ROWS) * height if self.fields else 0
        if (shown, shown) != (self.minimumHeight(), self.maximumHeight()):
            self.setFixedHeight(shown)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.arrange()
        self.resized.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """The arrows belong to the panel's links."""
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            QApplication.sendEvent(self._links, event)
        else:
            event.ignore()

    def _add_field(self) -> None:
        field = DeciderField(self._session, self._body)
        self._pool.append(field)
        for stop in (field.edit, field.arrival, field.attach):
            QWidget.setTabOrder(self._last_stop, stop)
            self._last_stop = stop


def _identity(decider: Decider) -> Decider:
    return replace(decider, value=None)
