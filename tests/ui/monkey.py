"""A seeded monkey that works the real window, while another program changes its files."""

import random
import shutil
from collections import Counter, deque
from dataclasses import replace
from time import monotonic

from PySide6.QtCore import QEvent, QPoint, Qt, QTimer
from PySide6.QtGui import QTextCursor
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QMessageBox

from preddbg import Debugger
from preddbg.capture.figure import Mark, Shape
from preddbg.formats.native import read_native, write_pdcap
from preddbg.ui.dialogs import DetachDialog
from preddbg.ui.figure.editor import Editor as FigureEditor
from preddbg.ui.panels.diff import DiffPanel
from preddbg.ui.panels.notes import NotesPanel
from preddbg.ui.panels.source.panel import SourcePanel
from preddbg.ui.recovery import Recovery
from tests import streams as s
from tests.debugger.scenes import SCRIPT, frame
from tests.ui.driving import naming
from tests.ui.ledger import Ledger, address, numbers_at, numbers_in, numbers_in_text, numbers_in_what_ifs, tag

Key = Qt.Key
WEIGHTS = {
    "step": 130, "key": 110, "click": 70, "show_panel": 50, "move_panel": 10, "filter": 15, "delete": 20,
    "type_text": 110, "type_note": 110, "watch": 40, "what_if": 40, "undo": 10, "attach": 12, "detach": 8,
    "chip": 5, "figure": 4, "save": 60, "save_as": 15, "open": 30, "reopen": 20, "paste": 6, "reload": 15,
    "compare": 4, "swap": 4, "change_file": 35, "cancel": 12, "wait": 40, "quit": 2, "crash": 2,
    "edit_packet": 20,
}  # fmt: skip
STEPS = ["run", "run_back", "step_over", "step_into", "step_out", "step_call", "next_draw", "previous_draw"]
STEPS += ["back", "forward", "find_next", "next_bookmark", "bookmark", "break_on_skipped", "breakpoint"]
PACKET_EDITS = ["toggle_predicate", "disable_packet", "restore_packet", "insert_packets", "fix_all", "shrink"]
LOOKING_KEYS = [Key.Key_Up, Key.Key_Down, Key.Key_Left, Key.Key_Right, Key.Key_Home, Key.Key_End]
CHANGING_KEYS = [Key.Key_Delete, Key.Key_Backspace, Key.Key_Return, Key.Key_Space, Key.Key_Tab, Key.Key_W]
LINES = ["", "", "pCtx->Draw(3, 0);", "pCtx->Dispatch(1, 1, 1);", "pCtx->Drw("]
DUMP = "c0022000 00040100 00001000 00000000\nc0012d01 00000003 00000002\n"
MOST_EDITS = 25  # in one file, before it starts afresh


class Monkey:
    def __init__(self, make_window, folder, seed):
        self.random = random.Random(seed)
        self.counts = Counter()
        self._log = deque(maxlen=25)
        self._make_window = make_window
        self._root = folder
        self._folder = folder / "files"
        self._folder.mkdir()
        self._paths = [self._folder / name for name in ("a.cpp", "b.cpp", "c.pdcap", "d.pdcap", "e.txt")]
        self.ledger = Ledger(self._folder)
        for path in self._paths:
            self._start_afresh(path)
        self._answerer = QTimer()
        self._answerer.timeout.connect(self._answer)
        self._answerer.start(0)
        self._is_closed = False
        self._states = 0
        self._start_window()

    def act(self):
        session = self.window.session
        action = self.random.choices(list(WEIGHTS), WEIGHTS.values())[0] if session.is_open else "open"
        self._note(action)
        self.counts["actions"] += 1
        self.counts["actions while busy"] += session.is_busy
        getattr(self, f"_{action}")()
        self._check()
        self._pump(self.random.choice([0, 1, 2, 5, 20, 60]))
        self._check()
        if self._is_closed:
            self._end_window()
            assert not list(self._state.glob("*")), "a recovery copy outlived its window"
            self._start_window()

    def stop(self):
        self._answerer.stop()

    def report(self):
        return f"{self.ledger.made} edits; {dict(sorted(self.counts.items()))}\nlast: {list(self._log)}"

    # Looking around, which must change no edit.

    def _step(self):
        self.window.commands[self.random.choice(STEPS)].trigger()

    def _key(self):
        QTest.keyClick(self._focus, self.random.choice(LOOKING_KEYS))

    def _show_panel(self):
        dock = self._dock()
        self.random.choice([dock.take_focus, dock.reveal, dock.panel.setFocus])()

    def _move_panel(self):
        dock = self._dock()
        self.random.choice([dock.close, lambda: dock.setFloating(True), *[self.window.reset_layout] * 2])()

    def _filter(self):
        self.window.filter_box.setText(self.random.choice(["", "", "draw", "skipped", "writes pQuery", "("]))
        QTest.keyClick(self.window.filter_box, Key.Key_Return)

    def _compare(self):
        self.window.panel(DiffPanel).compare_with(self.random.choice(self._paths))

    def _wait(self):
        self._pump_until(lambda: not self.window.session.is_busy)

    def _cancel(self):
        self.window.session.cancel()

    # Edits.

    def _type_text(self):
        if not self._debugger.is_script:
            self._type_note()
            return
        editor = self.window.panel(SourcePanel).editor
        number = self.ledger.new_number()
        caret = QTextCursor(editor.document().findBlockByNumber(self.random.randrange(editor.blockCount())))
        caret.insertText(f"{self.random.choice(LINES)} // {tag(number)}\n")
        self.ledger.shown.add(number)

    def _type_note(self):
        self.window.commands["note"].trigger()
        number = self.ledger.new_number()
        self.window.panel(NotesPanel).editor.insertPlainText(tag(number))
        self.ledger.shown.add(number)

    def _watch(self):
        number = self.ledger.new_number()
        self._debugger.breakpoints.watch_memory(address(number))
        self.ledger.shown.add(number)

    def _what_if(self):
        self._run_edit(lambda number: self._debugger.what_if.word(address(number), 1))

    def _attach(self):
        self._run_edit(lambda number: self._debugger.attach_regions([s.words(address(number), 1)]))

    def _chip(self):
        chip = self.random.choice(["xbox-one", "xbox-one-x"])
        self.window.session.change(lambda: self._debugger.what_if.chip(chip))

    def _edit_packet(self):
        self.window.commands[self.random.choice(PACKET_EDITS)].trigger()

    def _figure(self):
        self.window.commands["screenshot"].trigger()

    def _run_edit(self, edit):
        ledger = self.ledger
        number = ledger.new_number()

        def done():
            ledger.pending.discard(number)
            ledger.shown.add(number)

        ledger.pending.add(number)
        self.window.session.change(lambda: edit(number), done=done)

    # Ways to give edits up.

    def _delete(self):
        self._destroying(lambda: QTest.keyClick(self._focus, self.random.choice(CHANGING_KEYS)))

    def _click(self):
        self._destroying(self._click_somewhere)

    def _click_somewhere(self):
        panel = self._dock().panel
        panel.reveal()  # only what is in view can be clicked
        point = QPoint(self.random.randrange(panel.width() + 1), self.random.randrange(panel.height() + 1))
        if target := panel.childAt(point):
            QTest.mouseClick(target, Qt.MouseButton.LeftButton, pos=target.mapFrom(panel, point))

    def _undo(self):
        self._destroying(self.window.commands[self.random.choice(["undo", "redo", "reset_edits"])].trigger)

    def _detach(self):
        self.window.commands["detach"].trigger()

    def _destroying(self, action):
        """Give up what the action removes at once, and the what-ifs if it starts a run."""
        self._wait()
        self._check()
        debugger = self._debugger
        before = self.ledger.shown
        what_ifs = numbers_in_what_ifs(debugger.what_if.edits)
        if QApplication.activeModalWidget() or self._is_closed:
            return
        action()
        self.ledger.given_up |= before - numbers_in(debugger.capture)
        if self.window.session.is_busy:
            self.ledger.given_up |= what_ifs

    # Files.

    def _save(self):
        self.window.commands["save"].trigger()

    def _save_as(self):
        self.window.commands["save_as"].trigger()

    def _reload(self):
        self.window.commands["reload"].trigger()

    def _open(self):
        path = self.random.choice(self._paths)
        if len(self.ledger.in_file(path)) > MOST_EDITS:
            self.ledger.given_up |= self.ledger.in_file(path)
            self._start_afresh(path)
        self.window.files.open(path)

    def _reopen(self):
        self.window.files.open(*self._debugger.paths)

    def _paste(self):
        QApplication.clipboard().setText(self.random.choice([SCRIPT, DUMP, "nothing"]))
        self.window.commands[self.random.choice(["paste", "new_script"])].trigger()

    def _swap(self):
        panel = self.window.panel(DiffPanel)
        panel.reveal()
        QTest.keyClick(panel.table, Key.Key_S)

    def _quit(self):
        self.window.commands["quit"].trigger()

    def _change_file(self):
        """Another program adds an edit of its own, to the open file."""
        debugger = self._debugger
        own = [path for path in (*debugger.paths, debugger.save_path) if path]
        if not own:
            return
        path = self.random.choice(own)
        self.ledger.check_files()
        if path.suffix == ".pdcap":
            other = Debugger.open(path)
            other.notes.write(other.notes.by_step.get(0, "") + tag(self.ledger.new_number()), 0)
            other.save()
        elif path.suffix == ".cpp":
            path.write_text(f"// {tag(self.ledger.new_number())}\n{path.read_text()}")
        else:
            path.write_text(DUMP * self.random.randint(1, 4))
        self.ledger.check_files()

    def _start_afresh(self, path):
        if path.suffix == ".pdcap":
            write_pdcap((frame() if path.stem == "c" else Debugger.from_text(SCRIPT)).capture, path)
        else:
            path.write_text(SCRIPT if path.suffix == ".cpp" else DUMP)

    def _crash(self):
        """Leave the recovery folder as a kill would once the copy has caught up, and start again on it."""
        self._wait()
        self._pump_until(self._is_safe)
        if self._is_closed or not self._debugger.dirty:
            return
        self._check()
        state = self._state
        self._end_window()
        self._start_window()
        for copy in state.glob("*/unsaved.pdcap"):
            shutil.copytree(copy.parent, self._state / copy.parent.name)
        self._is_recovering = True
        self._recovery.offer()
        self._wait()
        self._is_recovering = False
        assert self._debugger.dirty
        self.counts["recoveries"] += 1

    def _is_safe(self):
        if self._is_closed or not self._debugger.dirty:
            return True
        copies = [path for path in self._state.glob("*/unsaved.pdcap") if path.stat().st_size]
        is_idle = not self.window.session.is_busy
        return is_idle and copies and numbers_in(read_native(copies[0])) >= numbers_in(self._debugger.capture)

    # Dialogs.

    def _answer(self):
        if popup := QApplication.activePopupWidget():
            popup.close()
        dialog = QApplication.activeModalWidget()
        if dialog is None:
            return
        if self.window.session.is_open:
            self._check()
            if self.random.random() < 0.1:
                self._note("change_file")
                self._change_file()
        if isinstance(dialog, QMessageBox):
            self._answer_question(dialog)
        elif isinstance(dialog, QFileDialog) and dialog.acceptMode() is QFileDialog.AcceptMode.AcceptSave:
            self._name_file(dialog)
        elif isinstance(dialog, FigureEditor):
            self._edit_figure(dialog)
        elif isinstance(dialog, DetachDialog):
            self.ledger.given_up |= numbers_at(region.address for region in self._debugger.capture.attached)
            dialog.apply()
        else:
            dialog.reject()

    def _answer_question(self, box):
        question = box.text().split("\n")[0]
        buttons = {button.text().replace("&", ""): button for button in box.buttons()}
        answer = "Recover" if "Recover" in buttons else self.random.choice(list(buttons))
        self._note(f"answer {answer}", question)
        if answer == "Overwrite":
            path = self._folder / question.split()[0]
            self.ledger.given_up |= self.ledger.in_file(path) - self.ledger.shown
        elif answer == "Discard" and question.startswith("Reload"):
            typed = numbers_in_text(self._debugger.text) - self.ledger.in_file(self._debugger.paths[0])
            self.ledger.given_up |= typed
        elif answer == "Discard":
            self.ledger.given_up |= self.ledger.unsaved()
        buttons[answer].click()

    def _name_file(self, dialog):
        path = self.random.choice(self._paths)
        self._note("name a file", path.name)
        if path not in (*self._debugger.paths, self._debugger.save_path):  # the user means to replace it
            self.ledger.given_up |= self.ledger.in_file(path) - self.ledger.shown
        dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
        naming(path)(dialog)

    def _edit_figure(self, editor):
        number = self.ledger.new_number()
        figure = editor.draft.figure
        editor.draft.commit(replace(figure, marks=(*figure.marks, Mark(Shape.TEXT, text=tag(number)))))
        editor.commands["keep"].trigger()
        editor.close()
        self.ledger.shown.add(number)

    # The window's life.

    def _start_window(self):
        self.window = window = self._make_window()
        self._states += 1
        self._state = self._root / f"state{self._states}"
        self._recovery = Recovery(window, self._state)
        self._is_closed = self._is_recovering = False
        window.session.opened.connect(self._left)
        window.session.said.connect(self._heard)
        window.closed.connect(self._closed)

    def _end_window(self):
        self.window.session.cancel()
        for dialog in self.window.findChildren(QDialog):
            dialog.hide()
        self.window.hide()
        self.window.deleteLater()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def _left(self):
        if not self._is_recovering:
            self.ledger.check_left()

    def _closed(self):
        self.ledger.check_left()
        self._is_closed = True

    def _heard(self, text, _is_complaint):
        if text == "Cancelled":
            self.ledger.pending.clear()

    def _check(self):
        self.ledger.check_files()
        if self.window.session.is_open and not self._is_closed:
            self.ledger.check_shown(self._debugger.capture)
            if self._debugger.is_script:
                assert self.window.panel(SourcePanel).editor.text == self._debugger.text

    def _pump(self, turns):
        for turn in range(turns):
            QApplication.processEvents()
            if turn and not self.window.session.is_busy:
                break
        while QApplication.activeModalWidget():
            QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def _pump_until(self, condition):
        deadline = monotonic() + 120
        while not condition():
            assert monotonic() < deadline, "the window never settled"
            self._pump(20)

    def _note(self, what, detail=""):
        self.counts[what] += 1
        self._log.append(f"{what} {detail}".strip() + ("*" if self.window.session.is_busy else ""))

    def _dock(self):
        return self.random.choice(self.window.workspace.docks)

    @property
    def _focus(self):
        return QApplication.focusWidget() or self.window

    @property
    def _debugger(self):
        return self.window.session.debugger
