"""What opens from a cell: who wrote it, or the fields for a DB's samples."""

from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QFormLayout, QFrame, QVBoxLayout, QWidget

from preddbg.analysis.causes.explanation import Reason
from preddbg.analysis.causes.why import explain_memory
from preddbg.analysis.naming.text import Piece, say
from preddbg.analysis.slots.cells import CellView
from preddbg.analysis.slots.view import DrawShare, SlotView
from preddbg.numerals import parse_number
from preddbg.ui.linked_text import LinkedText
from preddbg.ui.panels.predication.deciders import ValueEdit
from preddbg.ui.panels.predication.rich_text import RichText, chain_html
from preddbg.ui.session import Session
from preddbg.ui.theme import colours, ui_font

_WIDTH_PIXELS, _MAX_HEIGHT_PIXELS = 440, 300


def writers_of(session: Session, view: SlotView, cell: CellView) -> tuple[Reason, ...]:
    """Who wrote a cell, as of the moment that the view shows."""
    step = session.cursor if view.read_step is None else max(view.read_step - 1, 0)
    return explain_memory(session.analysis, cell.location, step)


class Popup(QFrame):
    """Closes when the cursor moves or the capture runs again. The panel's next popup deletes it."""

    def __init__(self, session: Session, parent: QWidget, title: Piece) -> None:
        super().__init__(parent, Qt.WindowType.Popup)
        self.setObjectName("popup")
        self.setStyleSheet(f"#popup {{ border: 1px solid {colours().muted.name()} }}")
        heading = LinkedText(session, title)
        heading.setFont(ui_font(bold=True))
        heading.setWordWrap(False)
        self.body = QVBoxLayout(self)
        self.body.addWidget(heading)
        for signal in (session.cursor_moved, session.trace_changed, session.memory_requested):
            signal.connect(self.hide)

    def open_at(self, point: QPoint) -> None:
        self.resize(self.sizeHint())
        screen = self.screen().availableGeometry()
        x, y = min(point.x(), screen.right() - self.width()), min(point.y(), screen.bottom() - self.height())
        self.move(max(x, screen.left()), max(y, screen.top()))
        self.show()


class WriterPopup(Popup):
    def __init__(self, session: Session, parent: QWidget, view: SlotView, cell: CellView) -> None:
        super().__init__(session, parent, say("Who wrote ", session.names.memory(cell.location), "?"))
        self.chain = RichText(session)
        self.chain.show_html(chain_html(writers_of(session, view, cell)))
        self.chain.setFixedSize(
            _WIDTH_PIXELS, min(self.chain.height_for(_WIDTH_PIXELS) + 4, _MAX_HEIGHT_PIXELS)
        )
        self.body.addWidget(self.chain)
        self.chain.setFocus()


class SamplesPopup(Popup):
    def __init__(self, session: Session, parent: QWidget, db: int, shares: list[DrawShare]) -> None:
        super().__init__(session, parent, f"What if DB{db} counted…")
        self._session, self._db = session, db
        self.edits: list[ValueEdit] = []
        form = QFormLayout()
        for share in shares:
            edit = ValueEdit(session, partial(self._enter, share))
            value = "" if share.per_db is None or share.assumed else str(share.per_db[db])
            edit.show_value(value, share.index in session.trace.work.edited, "A number of samples.")
            if share.per_db is not None and share.assumed:
                edit.setPlaceholderText(f"≈{share.per_db[db]}")
            others = (
                "; other DBs get 0"
                if share.per_db is None
                else "; other DBs keep their share" * share.assumed
            )
            label = LinkedText(session, "samples from ", session.names.work(share.index), others)
            label.setWordWrap(False)
            label.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            form.addRow(edit, label)
            self.edits.append(edit)
        self.body.addLayout(form)
        self.edits[0].setFocus()
        self.edits[0].selectAll()

    def _enter(self, share: DrawShare, text: str) -> None:
        counts = list(share.per_db or [0] * self._session.trace.chip.db_count)
        counts[self._db] = parse_number(text)
        self._session.debugger.what_if.samples(share.index + 1, counts)
