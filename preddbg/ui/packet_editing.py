"""The window's ways to edit a packet: its actions, its context menu, and the dialogs that they open."""

from collections.abc import Callable, Iterator
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QComboBox, QMenu, QPlainTextEdit, QRadioButton, QWidget

from preddbg.analysis.naming.packet_edits import decoded_packets, shown_name
from preddbg.capture.inputs import Edits
from preddbg.debugger import packet_edits, typed_packets
from preddbg.errors import PreddbgError
from preddbg.numerals import parse_hex
from preddbg.plain_text import counted
from preddbg.pm4.decode import Field, Packet
from preddbg.pm4.describe import describe
from preddbg.trace.steps import Change
from preddbg.trace.trace import Trace
from preddbg.ui.actions import Action, Menu
from preddbg.ui.dialogs import FormDialog, LineDialog
from preddbg.ui.linked_text import plain_label
from preddbg.ui.panel_parts import side_by_side
from preddbg.ui.session import Session
from preddbg.ui.theme import colours, mono_font

PREDICATE_KEY = ("Toggle the predicate bit", "P")
_MOST_PREVIEWED = 50  # packets

Editor = Callable[[Trace], Edits]


def packet_rows(window: QWidget, session: Session) -> Iterator[Action]:
    """The actions on the packet at the cursor."""
    for id, title, key, do in _VERBS:
        callback = partial(lambda do: do(window, session, session.cursor), do)
        yield Action(id, title, Menu.EDIT, callback, key, group=15)


def add_packet_verbs(menu: QMenu, owner: QWidget, session: Session, step: int) -> None:
    """Add to a context menu those of the actions that suit the packet at a step."""
    steps = session.trace.steps
    if steps.filler(step):
        return
    change = steps.edited[step].change if step in steps.edited else None
    unsuited = {
        None: ["restore_packet"],
        Change.DISABLED: ["toggle_predicate", "disable_packet"],
        Change.INSERTED: ["disable_packet"],
    }.get(change, [])
    for id, title, key, do in _VERBS:
        words = "Remove the packet" if id == "restore_packet" and change is Change.INSERTED else title
        if id not in unsuited:
            menu.addAction(f"{words}\t{key}", partial(session.attempt, partial(do, owner, session, step)))


def add_predicate_key(table: QWidget, session: Session) -> None:
    shortcut = QShortcut(QKeySequence(PREDICATE_KEY[1]), table)
    shortcut.setContext(Qt.ShortcutContext.WidgetShortcut)
    shortcut.activated.connect(lambda: session.attempt(lambda: _toggle(table, session, session.cursor)))


def ask_for_field(owner: QWidget, session: Session, packet: Packet, field: Field) -> None:
    step = session.cursor
    _ask(
        owner,
        session,
        title=f"{field.name} of {packet.name}",
        hint=typed_packets.field_hint(packet, field),
        text=typed_packets.field_text(packet, field),
        edit=lambda text, trace: typed_packets.with_typed_field(trace, step, field, text),
    )


def ask_for_dword(owner: QWidget, session: Session, packet: Packet, index: int) -> None:
    step, old = session.cursor, packet.dwords[index]
    _ask(
        owner,
        session,
        title=f"Dword {index} of {packet.name}",
        hint="In hex.",
        text="" if old is None else f"{old:08x}",
        edit=lambda text, trace: packet_edits.with_dword(trace, step, index, parse_hex(text)),
    )


def _ask(
    owner: QWidget, session: Session, *, title: str, hint: str, text: str, edit: Callable[[str, Trace], Edits]
) -> None:
    dialog = LineDialog(owner, title, hint, lambda typed: _make(session, partial(edit, typed)), text)
    session.trace_changed.connect(dialog.reject)  # its step may be another packet now
    dialog.open()


def _make(session: Session, edit: Editor) -> None:
    """An edit that cannot be made raises now. The run is a job."""
    if session.is_busy:
        raise PreddbgError("A run is under way. Wait for it, or press Escape, and then edit the packet.")
    edits = edit(session.trace)
    if edits == session.debugger.what_if.edits:
        session.say("That changes nothing")
    else:
        session.change(lambda: session.debugger.what_if.set(edits))


def _toggle(_: QWidget, session: Session, step: int) -> None:
    _make(session, lambda trace: packet_edits.with_predicate_toggled(trace, step))


def _disable(_: QWidget, session: Session, step: int) -> None:
    _make(session, lambda trace: packet_edits.with_disabled(trace, step))


def _restore(_: QWidget, session: Session, step: int) -> None:
    _make(session, lambda trace: packet_edits.with_restored(trace, step))


def _insert(owner: QWidget, session: Session, step: int) -> None:
    if session.trace.steps.filler(step):
        raise PreddbgError(f"Step {step} is not a packet of the capture, so nothing can go beside it.")
    InsertDialog(owner, session, step).open()


_VERBS = (
    ("toggle_predicate", PREDICATE_KEY[0], "Ctrl+P", _toggle),
    ("disable_packet", "Disable the packet", "Ctrl+/", _disable),
    ("restore_packet", "Restore the packet", "Ctrl+U", _restore),
    ("insert_packets", "Insert packets…", "Ctrl+Shift+I", _insert),
)


class InsertDialog(FormDialog):
    """Asks for packets to insert, and decodes them as they are typed."""

    def __init__(self, parent: QWidget, session: Session, step: int) -> None:
        super().__init__(parent, "Insert packets", "Insert")
        self._session, self._step = session, step
        self.setMinimumWidth(640)
        beside = f"{shown_name(session.names, session.trace, step)} at step {step}"
        self.before = QRadioButton(f"&Before {beside}")
        self.after = QRadioButton("&After it")
        self.before.setChecked(True)
        self.names = QComboBox()
        self.names.setPlaceholderText("Choose one, to get a line with its fields")
        self.names.addItems(sorted(typed_packets.opcodes_by_name(session.trace.chip.generation)))
        self.entry = QPlainTextEdit()
        self.entry.setPlaceholderText("c0004200 00000000\nEVENT_WRITE event=CS_PARTIAL_FLUSH")
        self.entry.setStyleSheet(f"border: 1px solid {colours().link.name()}; border-radius: 4px")
        self.decoded = QPlainTextEdit()
        self.decoded.setReadOnly(True)
        for box in (self.entry, self.decoded):
            box.setFont(mono_font())
            box.setTabChangesFocus(True)
            box.setMaximumHeight(8 * box.fontMetrics().height())
        hint = "Each line is hex dwords, or a name with FIELD=VALUE. Ctrl+Enter inserts."
        self.form.addRow("Where", side_by_side(self.before, self.after, None))
        self.form.addRow("By &name", self.names)
        self.form.addRow("&Packets", self.entry)
        self.form.addRow("", plain_label(hint, muted=True))
        self.form.addRow("Decoded", self.decoded)
        self.names.textActivated.connect(self._add_template)
        self.entry.textChanged.connect(self._decode)
        QShortcut(QKeySequence("Ctrl+Return"), self).activated.connect(self._submit)
        session.trace_changed.connect(self.reject)
        self.entry.setFocus()

    def apply(self) -> None:
        _make(self._session, self._edits)
        self.accept()

    def _edits(self, trace: Trace) -> Edits:
        dwords = typed_packets.typed_dwords(trace, self.entry.toPlainText())
        return packet_edits.with_inserted(trace, self._step, dwords, is_after=self.after.isChecked())

    def _add_template(self, name: str) -> None:
        self.entry.appendPlainText(typed_packets.template(name, self._session.trace.chip.generation))
        self.names.setCurrentIndex(-1)
        self.entry.setFocus()

    def _decode(self) -> None:
        trace, text = self._session.trace, self.entry.toPlainText()
        self.problem.clear()
        self.decoded.clear()
        try:
            packets = list(decoded_packets(typed_packets.typed_dwords(trace, text), trace.chip.generation))
            lines = [self._words(packet) for packet in packets[:_MOST_PREVIEWED]]
            if more := len(packets[_MOST_PREVIEWED:]):
                lines.append(f"and {counted(more, 'more packet')}")
            self.decoded.setPlainText("\n".join(lines))
            if packets:
                self._edits(trace)
        except PreddbgError as error:
            self.complain(error)

    def _words(self, packet: Packet) -> str:
        name = packet.name + (" (predicated)" if packet.predicated else "")
        dwords = " ".join(f"{dword:08x}" for dword in packet.dwords[:16])
        more = " …" if packet.dwords[16:] else ""
        return f"{name}  {describe(packet, self._session.names.address)}\n  {dwords}{more}"
