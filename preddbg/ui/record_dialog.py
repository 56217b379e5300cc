"""The Record dialog: run a program, show its output, and open what was recorded."""

import os
import re
import shlex
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path

import msgspec
from PySide6.QtCore import QSocketNotifier, Qt, QTimer
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QPlainTextEdit,
    QPushButton,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from preddbg.debugger.disk import SUFFIX, check_destination
from preddbg.debugger.slices import in_slices
from preddbg.errors import PreddbgError
from preddbg.record.journal import Option
from preddbg.record.recording import (
    DEFAULT_LAST,
    MAX_LAST,
    POLL_SECONDS,
    Plan,
    Recording,
    default_name,
    unused_name,
)
from preddbg.ui.files import settings
from preddbg.ui.linked_text import plain_label
from preddbg.ui.tasks import Slicer, Turns
from preddbg.ui.theme import colours, mono_font

_MOST_RECENT = 10
_RECENT_KEY = "recorded"
_SHOWN_BYTES = 1 << 16  # the end of the program's output
_SETTING = re.compile(r"[A-Za-z_]\w*=")
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_ABOUT = (
    "Runs a Linux OpenGL or Vulkan program on a Radeon, and saves its last submits with the memory that "
    "their predicates read. This is experimental."
)


class ProgramOutput(QPlainTextEdit):
    """The end of what a program prints. The pipe is emptied at once, so the program never waits for us."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("output")
        self.setReadOnly(True)
        self.setPlaceholderText("The program's output appears here.")
        self.setAccessibleName("Program output")
        self.setFont(mono_font())
        self._tail = b""
        self._shown = b""
        self._notifier: QSocketNotifier | None = None

    def follow(self, fd: int) -> None:
        os.set_blocking(fd, False)
        self._tail = b""
        self._notifier = QSocketNotifier(fd, QSocketNotifier.Type.Read, self)
        self._notifier.activated.connect(self._read)
        self.refresh()

    def let_go(self) -> None:
        self._read()
        self._stop_reading()
        self.refresh()

    def refresh(self) -> None:
        if self._tail != self._shown:
            self._shown = self._tail
            bar = self.verticalScrollBar()
            place, was_at_end = bar.value(), bar.value() == bar.maximum()
            self.setPlainText(_TERMINAL_CODE.sub("", self._tail.decode(errors="replace")))
            bar.setValue(bar.maximum() if was_at_end else place)

    def _read(self) -> None:
        if self._notifier is None:
            return
        try:
            data = os.read(self._notifier.socket(), _SHOWN_BYTES)
        except BlockingIOError:
            return
        self._tail = (self._tail + data)[-_SHOWN_BYTES:]
        if not data:
            self._stop_reading()

    def _stop_reading(self) -> None:
        if self._notifier:
            self._notifier.setEnabled(False)
            self._notifier.deleteLater()
            self._notifier = None


class RecordForm(QWidget):
    """What to run, and where to save it. It starts as it was for the last recording."""

    def __init__(self) -> None:
        super().__init__()
        self.command = QComboBox()
        self.command.setEditable(True)
        self.command.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.command.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.command.setCompleter(None)  # type: ignore[arg-type]  # it would add old arguments unasked
        self.command.currentIndexChanged.connect(self._recall_folder)
        self.folder = QLineEdit(str(Path.cwd()))
        self.file = QLineEdit()
        self.file.setPlaceholderText("Named after the program, in that folder")
        self.last = QSpinBox()
        self.last.setRange(1, MAX_LAST)
        self.last.setValue(DEFAULT_LAST)
        self.last.setSuffix(" submits")
        self.sync = QCheckBox("Flush each to disk, in case the machine locks up")
        self._lay_out()
        self._list_recent()

    def plan(self) -> Plan:
        try:
            words = shlex.split(self.command.currentText())
        except ValueError as error:
            raise PreddbgError(f"the command cannot be read: {str(error).lower()}") from None
        assignments = list(takewhile(_SETTING.match, words))
        command = [os.path.expanduser(word) for word in words[len(assignments) :]]  # noqa: PTH111
        if not command:
            raise PreddbgError("give the command that starts the program")
        folder = _typed_path(self.folder).absolute()
        if not folder.is_dir():
            raise PreddbgError("is not a folder", file=str(folder))
        name = _typed_path(self.file) if self.file.text().strip() else default_name(command[0])
        output = folder / name
        output = unused_name(output if output.suffix.lower() == SUFFIX else Path(f"{output}{SUFFIX}"))
        check_destination(output)
        return Plan(
            command,
            output,
            last=self.last.value(),
            options=Option.SYNC if self.sync.isChecked() else Option(0),
            folder=folder,
            environment=dict(each.split("=", 1) for each in assignments),
            takes_input=False,
            is_detached=True,
        )

    def remember(self, folder: Path | None) -> None:
        command = self.command.currentText().strip()
        older = [entry for entry in _recent().items() if entry[0] != command]
        latest = dict([(command, str(folder)), *older][:_MOST_RECENT])
        settings().setValue(_RECENT_KEY, msgspec.json.encode(latest).decode())
        self._list_recent()

    def _lay_out(self) -> None:
        choose = QPushButton("Choose…")
        choose.setAutoDefault(False)
        choose.clicked.connect(self._choose_folder)
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        for title, field, *others in (
            ("&Command", self.command),
            ("&Folder", self.folder, choose),
            ("&Save as", self.file),
            ("&Keep the last", self.last, self.sync),
        ):
            row = QHBoxLayout()
            for widget in (field, *others):
                row.addWidget(widget, stretch=0 if widget in (choose, self.last) else 1)
            label = plain_label(title)
            label.setBuddy(field)
            form.addRow(label, row)

    def _list_recent(self) -> None:
        self.command.clear()
        for command, folder in _recent().items():
            self.command.addItem(command, folder)

    def _recall_folder(self) -> None:
        if folder := self.command.currentData():
            self.folder.setText(folder)

    def _choose_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Run in", self.folder.text()):
            self.folder.setText(folder)


class RecordDialog(QDialog):
    """A window keeps one, so that the last program's output can be read again."""

    def __init__(self, parent: QWidget, open_file: Callable[[Path], object]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Record a program")
        self._open_file = open_file
        self._recording: Recording | None = None  # until it has been saved
        self.form = RecordForm()
        self.output = ProgramOutput()
        self.status = plain_label()
        self.problem = plain_label()
        self.start = QPushButton("Record")
        self.stop = QPushButton("Stop")
        self.leave = QPushButton("Close")
        self._saver = Slicer(Turns(self))
        self._timer = QTimer(self)
        self._saver.progressed.connect(lambda fraction: self.status.setText(f"Saving {fraction:.0%}"))
        self._timer.timeout.connect(self._poll)
        self.start.clicked.connect(self._start)
        self.stop.clicked.connect(self._stop)
        self.leave.clicked.connect(self.reject)
        self._lay_out()
        self._show_state()

    def reject(self) -> None:
        """While a program runs, Esc and the close button stop it. The dialog goes once that is saved."""
        if self._recording:
            self._stop()
        else:
            super().reject()

    def _lay_out(self) -> None:
        about = plain_label(_ABOUT, muted=True)
        about.setWordWrap(True)
        self.problem.setWordWrap(True)
        self.problem.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        bottom = QHBoxLayout()
        bottom.addWidget(self.status, 1)
        for button in (self.leave, self.stop, self.start):
            bottom.addWidget(button)
        layout = QVBoxLayout(self)
        layout.addWidget(about)
        layout.addWidget(self.form)
        layout.addWidget(self.output, 1)
        layout.addWidget(self.problem)
        layout.addLayout(bottom)
        self.resize(720, 480)

    def _show_state(self, problem: str = "") -> None:
        is_idle = self._recording is None
        self.form.setEnabled(is_idle)
        self.start.setVisible(is_idle)
        self.leave.setVisible(is_idle)
        self.stop.setVisible(not is_idle)
        self.stop.setEnabled(True)
        (self.start if is_idle else self.stop).setDefault(True)
        (self.form.command if is_idle else self.stop).setFocus()
        self.problem.setText(problem)
        self.problem.setStyleSheet(f"color: {colours().error.name()}")
        self.problem.setVisible(bool(problem))

    def _start(self) -> None:
        self.status.clear()
        try:
            plan = self.form.plan()
            self._recording = Recording(plan)
        except PreddbgError as error:
            self._show_state(_sentence(error))
            return
        self.form.remember(plan.folder)
        assert self._recording.process.stdout
        self.output.follow(self._recording.process.stdout.fileno())
        self._show_state()
        self._timer.start(round(1000 * POLL_SECONDS))

    def _stop(self) -> None:
        if self._recording:
            self._recording.stop()
            self.stop.setEnabled(False)

    def _poll(self) -> None:
        recording = self._recording
        assert recording is not None
        is_running = recording.poll()
        self.output.refresh()
        self.status.setText(recording.status if self.stop.isEnabled() else "Stopping the program…")
        if not is_running:
            self._timer.stop()
            self.output.let_go()
            self.stop.setEnabled(False)
            self._save(recording)

    def _save(self, recording: Recording) -> None:
        saved: list[Path] = []

        def ended(error: PreddbgError | None) -> None:
            self._recording = None
            self.status.setText(recording.ending)
            self._show_state(_sentence(error) if error else "")
            if saved:
                self.accept()
                self._open_file(saved[0])

        self._saver.start(lambda: in_slices(recording.finish, lambda result: saved.append(result[0])), ended)


def _typed_path(box: QLineEdit) -> Path:
    return Path(os.path.expanduser(box.text().strip()))  # noqa: PTH111 (Path's raises for an unknown user)


def _sentence(error: PreddbgError) -> str:
    text = str(error)
    return text if error.file else text[:1].upper() + text[1:]


def _recent() -> dict[str, str]:
    """Commands with their folders, the latest first."""
    try:
        return msgspec.json.decode(str(settings().value(_RECENT_KEY, "{}")), type=dict[str, str])
    except msgspec.DecodeError:
        return {}
