"""Shrinking from the window: the job, and the dialog that shows its result."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QApplication,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QPlainTextEdit,
    QVBoxLayout,
    QWidget,
)

from preddbg.analysis.rules.findings import Finding
from preddbg.debugger.disk import SUFFIX
from preddbg.debugger.shrinking.reproducer import Reproducer
from preddbg.errors import PreddbgError
from preddbg.formats.samples import is_sample
from preddbg.plain_text import counted, printable
from preddbg.progress import Progress
from preddbg.ui.linked_text import plain_label
from preddbg.ui.session import Session
from preddbg.ui.theme import colours, mono_font

SHRINK = "Shrink to a reproducer…"
_SUFFIXES = {f"Capture (*{SUFFIX})": SUFFIX, "Annotated hex (*.hex *.txt)": ".hex"}
_COLUMNS, _ROWS = 92, 32


def shrink_and_show(parent: QWidget, session: Session, subject: int | Finding) -> None:
    """Shrink to a piece of work, by its number, or to a finding."""
    debugger, analysis = session.debugger, session.analysis

    def shrink(progress: Progress) -> Reproducer:
        if debugger.analysis is not analysis:
            raise PreddbgError("The capture has run again since you chose. Choose once more.")
        return debugger.shrink(subject, progress)

    session.load(
        shrink,
        "Shrinking",
        done=lambda reproducer: ReproducerDialog(parent.window(), session, reproducer).open(),
        tag="shrink",
        refusal="No reproducer was made.",
    )


class ReproducerDialog(QDialog):
    """Shows all that a reproducer holds, before the user copies or saves it."""

    def __init__(self, parent: QWidget, session: Session, reproducer: Reproducer) -> None:
        super().__init__(parent)
        self._session = session
        self._reproducer = reproducer
        self.setWindowTitle("Reproducer")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.summary = plain_label()
        self.summary.setWordWrap(True)
        self.summary.setText(
            f"{counted(reproducer.packet_count, 'packet')} of {session.trace.packet_count:,}, in "
            f"{counted(reproducer.size_bytes, 'byte')}. It was opened again, and gives the same answer."
        )
        self.view = QPlainTextEdit()
        self.view.setReadOnly(True)
        self.view.setFont(mono_font())
        self.view.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.view.setAccessibleName("The reproducer as text")
        self.outcome = plain_label()
        self.outcome.setWordWrap(True)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        self.copy_button = buttons.addButton("&Copy", QDialogButtonBox.ButtonRole.ActionRole)
        self.save_button = buttons.addButton("&Save as…", QDialogButtonBox.ButtonRole.ActionRole)
        self.copy_button.clicked.connect(self._copy)
        self.save_button.clicked.connect(self._save)
        buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        for widget in (self.summary, self.view, self.outcome, buttons):
            layout.addWidget(widget)
        self.copy_button.setDefault(True)
        self.copy_button.setFocus()
        metrics = self.view.fontMetrics()
        self.resize(_COLUMNS * metrics.horizontalAdvance("0"), (_ROWS + 7) * metrics.lineSpacing())
        self._show_text()

    def _show_text(self) -> None:
        try:
            self.view.setPlainText(self._reproducer.text)
            self._tell(" ".join(self._reproducer.notes))
        except PreddbgError as error:
            self.view.setPlainText(self._reproducer.shows)
            self.copy_button.setEnabled(False)
            self._tell(str(error), is_error=True)

    def _copy(self) -> None:
        QApplication.clipboard().setText(self._reproducer.text)
        self._tell("Copied. Pasted into preddbg, it opens with this answer.")

    def _save(self) -> None:
        folder = next((path.parent for path in self._session.debugger.paths if not is_sample(path)), Path())
        name, kind = QFileDialog.getSaveFileName(
            self, "Save the reproducer", str(folder / "reproducer"), ";;".join(_SUFFIXES)
        )
        if not name:
            return
        path = Path(name)
        if not path.suffix:
            path = path.with_suffix(_SUFFIXES.get(kind, SUFFIX))
            if path.exists():  # the file dialog has not asked about this name
                self._tell(f"{printable(path.name)} exists. To replace it, choose it by name.", is_error=True)
                return
        try:
            self._reproducer.save(path)
            self._tell(f"Saved {printable(path.name)}.")
        except PreddbgError as error:
            self._tell(str(error), is_error=True)

    def _tell(self, text: str, *, is_error: bool = False) -> None:
        self.outcome.setText(text)
        self.outcome.setStyleSheet(f"color: {(colours().error if is_error else colours().text).name()}")
