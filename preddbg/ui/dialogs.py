"""The window's small dialogs."""

import traceback
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import (
    QApplication,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QListWidget,
    QMessageBox,
    QPlainTextEdit,
    QPushButton,
    QRadioButton,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from preddbg.capture.memory import Moment, Region
from preddbg.errors import PreddbgError
from preddbg.plain_text import counted
from preddbg.ui.linked_text import plain_label
from preddbg.ui.session import Session
from preddbg.ui.theme import colours, mono_font, ui_font

_Button = QDialogButtonBox.StandardButton


def message_box(parent: QWidget, headline: str, detail: str) -> QMessageBox:
    """Make a box that takes neither text as markup, and is deleted once it is closed."""
    box = QMessageBox(parent)
    box.setWindowTitle("preddbg")
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(f"{headline}\n\n{detail}")
    box.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    box.finished.connect(box.deleteLater)
    return box


class FormDialog(QDialog):
    """A form that stays open, with the cause under it, while its input is refused."""

    def __init__(self, parent: QWidget, title: str, verb: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(480)
        self.form = QFormLayout()
        self.problem = plain_label()
        self.problem.setWordWrap(True)
        self.problem.setStyleSheet(f"color: {colours().error.name()}")
        self.buttons = buttons = QDialogButtonBox(_Button.Cancel)
        submit = buttons.addButton(verb, QDialogButtonBox.ButtonRole.AcceptRole)
        buttons.accepted.connect(self._submit)
        buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        layout.addLayout(self.form)
        layout.addWidget(self.problem)
        layout.addWidget(buttons)
        submit.setDefault(True)

    def apply(self) -> None:
        """Act on the form and accept, or raise PreddbgError."""
        raise NotImplementedError

    def complain(self, error: PreddbgError) -> None:
        self.problem.setText(str(error)[:1].upper() + str(error)[1:] if not error.file else str(error))
        self.resize(self.width(), max(self.height(), self.heightForWidth(self.width())))

    def _submit(self) -> None:
        try:
            self.apply()
        except PreddbgError as error:
            self.complain(error)


class LineDialog(FormDialog):
    """Asks for one line of text."""

    def __init__(
        self, parent: QWidget, title: str, hint: str, take: Callable[[str], object], text: str = ""
    ) -> None:
        super().__init__(parent, title, "OK")
        self._take = take
        self.entry = QLineEdit(text)
        self.form.addRow(self.entry)
        self.entry.selectAll()
        self.entry.setFocus()
        label = plain_label(hint, muted=True)
        label.setWordWrap(True)
        self.form.addRow(label)

    def apply(self) -> None:
        self._take(self.entry.text())
        self.accept()


class AttachDialog(FormDialog):
    """A guessed address is only for a dump that lists none, since a stated one moves the dump there."""

    def __init__(
        self, parent: QWidget, session: Session, address: str, moment: Moment, *, is_guess: bool
    ) -> None:
        super().__init__(parent, "Attach a memory dump", "Attach")
        self._session = session
        self.file = QLineEdit()
        self.file.setPlaceholderText("Binary, or hex as a debugger prints it")
        self._guess = address if is_guess else ""
        self.address = QLineEdit("" if is_guess else address)
        self.address.setPlaceholderText(
            f"{address}, unless the dump lists its addresses"
            if self._guess
            else "Leave empty if the dump lists its addresses"
        )
        self.after = QRadioButton("The contents after the run")
        self.before = QRadioButton("The contents before the run")
        (self.after if moment is Moment.AFTER else self.before).setChecked(True)
        browse = QPushButton("Browse…")
        browse.setAutoDefault(False)
        browse.clicked.connect(self._browse)
        row = QHBoxLayout()
        row.addWidget(self.file)
        row.addWidget(browse)
        self.form.addRow("File", row)
        self.form.addRow("Address", self.address)
        self.form.addRow("It holds", self.after)
        self.form.addRow("", self.before)
        self.file.setFocus()

    def apply(self) -> None:
        # Windows puts quotes around a path that is copied.
        path, address = self.file.text().strip().strip('"'), self.address.text().strip() or None
        if not path:
            raise PreddbgError("choose a file")
        moment = Moment.AFTER if self.after.isChecked() else Moment.BEFORE
        session, errors = self._session, list[PreddbgError]()
        guess = "" if address else self._guess

        def failed(error: PreddbgError) -> None:
            errors.append(error)
            session.said.emit(str(error), True)

        def attach(at: str | None, otherwise: Callable[[PreddbgError], object]) -> None:
            session.change(
                lambda: session.debugger.attach(path, at, moment),
                done=lambda: session.say(f"Attached. {session.trace.capture.memory_notes[-1]}"),
                failed=otherwise,
            )

        attach(address, (lambda _: attach(guess, failed)) if guess else failed)
        if errors:
            raise errors[0]
        self.accept()

    def _browse(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Memory dump")[0]:
            self.file.setText(path)


class DetachDialog(FormDialog):
    """Lists the attached memory. A dump with gaps in it is several rows."""

    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent, "Detach a memory dump", "Detach")
        self._session = session
        self._regions = session.trace.capture.attached
        self.list = QListWidget()
        self.list.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.list.addItems([self._title(region) for region in self._regions])
        self.list.setCurrentRow(len(self._regions) - 1)
        self.list.itemDoubleClicked.connect(self._submit)
        self.form.addRow(self.list)
        self.list.setFocus()

    def apply(self) -> None:
        session = self._session
        chosen = [self._regions[index.row()] for index in self.list.selectedIndexes()]
        if not chosen:
            raise PreddbgError("choose a dump")
        session.change(lambda: session.debugger.detach(*chosen), done=lambda: session.say("Detached"))
        self.accept()

    def _title(self, region: Region) -> str:
        place = self._session.names.address(region.address)
        when = "before" if region.moment is Moment.BEFORE else "after"
        return f"{place}: {counted(len(region.data), 'byte')}, from {when} the run"


class CrashDialog(QDialog):
    def __init__(self, parent: QWidget, error: BaseException) -> None:
        super().__init__(parent)
        self.setWindowTitle("Unexpected error")
        self.resize(720, 420)
        report = f"preddbg {version('preddbg')}\n" + "".join(traceback.format_exception(error))
        self.details = QPlainTextEdit()
        self.details.setReadOnly(True)
        self.details.setPlainText(report)
        self.details.setFont(mono_font(0.92))
        buttons = QDialogButtonBox(_Button.Close)
        buttons.rejected.connect(self.reject)
        self.copy = buttons.addButton("Copy details", QDialogButtonBox.ButtonRole.ActionRole)
        self.copy.clicked.connect(lambda: QApplication.clipboard().setText(report))
        layout = QVBoxLayout(self)
        layout.addWidget(
            plain_label("This is a bug in preddbg. Your work is still open, and you can save it.")
        )
        layout.addWidget(self.details)
        layout.addWidget(buttons)


Section = tuple[str, Sequence[tuple[str, str]]]  # a heading, and pairs of a title and its keys


class KeySheet(QDialog):
    def __init__(self, parent: QWidget, pages: Mapping[str, Sequence[Section]]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Keys")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        tabs = QTabWidget()
        tabs.setDocumentMode(True)
        for title, sections in pages.items():
            tabs.addTab(_key_page([section for section in sections if section[1]]), title)
        QVBoxLayout(self).addWidget(tabs)


def _key_page(sections: Sequence[Section]) -> QWidget:
    page = QWidget()
    layout = QHBoxLayout(page)
    layout.setSpacing(28)
    columns = [QFormLayout() for _ in range(3)]
    for column in columns:
        column.setVerticalSpacing(3)
        column.setHorizontalSpacing(14)
        layout.addLayout(column)
    for heading, pairs in sections:
        column = min(columns, key=QFormLayout.rowCount)
        label = plain_label(heading)
        label.setFont(ui_font(bold=True))
        label.setContentsMargins(0, 8, 0, 0)
        column.addRow(label)
        for title, keys in pairs:
            column.addRow(plain_label(keys, muted=True), plain_label(title))
    return page


def key_name(key: str) -> str:
    return QKeySequence(key).toString(QKeySequence.SequenceFormat.NativeText)
