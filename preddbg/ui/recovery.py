"""Recovery copies: unsaved work is kept on disk a few seconds behind, and offered at the next start.

Each window with unsaved work has a folder of its own, with one .pdcap in it, and holds a lock beside that
folder. A copy whose lock can be taken was left by a process that has died.
"""

import shutil
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from secrets import token_hex

from PySide6.QtCore import QLockFile, QObject, QStandardPaths
from PySide6.QtWidgets import QMessageBox

from preddbg.debugger.copies import copy_of, name_in, open_copy, write_copy
from preddbg.debugger.slices import in_slices
from preddbg.errors import PreddbgError
from preddbg.plain_text import printable
from preddbg.ui.dialogs import message_box
from preddbg.ui.tasks import Slicer, later
from preddbg.ui.window import Window

BEHIND_MILLISECONDS = 2000
_Answer = QMessageBox.StandardButton


def recovery_folder() -> Path:
    state = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericStateLocation)
    return Path(state, "preddbg", "recovery")


class _Slot:
    """The place of one copy. Only the holder of its lock writes, reads or removes it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / "unsaved.pdcap"
        self._lock = QLockFile(f"{folder}.lock")
        self._lock.setStaleLockTime(0)  # stale once its process is gone, and never by age

    def take(self) -> bool:
        return self._lock.tryLock(0)

    def release(self) -> None:
        self._lock.unlock()

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.release()


class Recovery(QObject):
    """Keeps one window's recovery copy up to date, for as long as it has unsaved work."""

    def __init__(self, window: Window, folder: Path) -> None:
        super().__init__(window)
        self._window = window
        self._session = session = window.session
        self._folder = folder
        self._slot: _Slot | None = None
        self._is_writing = False
        self._writer = Slicer(session.turns)
        self._delay = later(self, self._write, BEHIND_MILLISECONDS)
        for signal in (session.saved_changed, session.trace_changed, session.figure_changed):
            signal.connect(self._changed)
        self._writer.broke.connect(self._stop_writing)
        session.opened.connect(self._remove)
        window.closed.connect(self._remove)

    def offer(self) -> bool:
        """Ask about the copies that dead processes left, the latest first. Return whether one was chosen."""
        for slot in self._slots_by_age():
            if not slot.take():
                continue
            if not slot.path.exists() or not slot.path.stat().st_size:  # it died while it wrote its first
                slot.remove()
                continue
            answer = self._ask(slot)
            if answer == _Answer.Open:
                self._session.open(partial(open_copy, slot.path), then=partial(self._adopt, slot))
                return True
            if answer == _Answer.Discard:
                slot.remove()
            else:
                slot.release()
        return False

    def _slots_by_age(self) -> list[_Slot]:
        times = {}
        for folder in self._folder.glob("*"):
            with suppress(OSError):  # its owner can remove it at any moment
                if folder.is_dir():
                    times[folder] = folder.stat().st_mtime
        return [_Slot(folder) for folder in sorted(times, key=times.__getitem__, reverse=True)]

    def _ask(self, slot: _Slot) -> int:
        written = datetime.fromtimestamp(slot.path.stat().st_mtime)
        box = message_box(
            self._window,
            f"Recover your unsaved work on {printable(name_in(slot.path))}?",
            f"preddbg ended before it was saved. This copy is from {written:%Y-%m-%d %H:%M}.",
        )
        box.setStandardButtons(_Answer.Open | _Answer.Discard | _Answer.Cancel)
        box.button(_Answer.Open).setText("&Recover")
        box.button(_Answer.Discard).setText("&Discard")
        box.button(_Answer.Cancel).setText("&Not now")
        box.setDefaultButton(_Answer.Open)
        return box.exec()

    def _adopt(self, slot: _Slot) -> None:
        self._slot = slot
        self._session.say("Recovered. It is not saved yet")

    @property
    def _has_unsaved_work(self) -> bool:
        is_unsaved = self._session.debugger.dirty or self._session.figure_in_editor is not None
        return is_unsaved and self._window.isVisible()  # closing it discarded the work

    def _changed(self) -> None:
        if not self._has_unsaved_work:
            self._session.turns.ask(self._remove_if_saved)  # a large copy takes a while to remove
        elif not self._delay.isActive():  # so that steady typing does not put it off
            self._delay.start()

    def _remove_if_saved(self) -> None:
        if not self._has_unsaved_work:
            self._remove()

    def _write(self) -> None:
        if self._is_writing:
            self._delay.start()
            return
        try:
            slot = self._slot = self._slot or self._new_slot()
        except OSError as error:
            self._written(PreddbgError(error.strerror or str(error), file=str(self._folder)))
            return
        copy = copy_of(self._session.debugger)
        if figure := self._session.figure_in_editor:
            copy = replace(copy, saved=replace(copy.saved, figures=(*copy.saved.figures, figure)))
        self._is_writing = True
        slices = in_slices(partial(write_copy, copy, slot.path), lambda _: None)
        self._writer.start(lambda: slices, self._written, at_once=False)

    def _new_slot(self) -> _Slot:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        slot = _Slot(self._folder / token_hex(8))
        if not slot.take():
            raise OSError("no lock can be made there")
        return slot

    def _written(self, error: PreddbgError | None) -> None:
        self._is_writing = False
        if error:
            self._session.said.emit(f"There is no recovery copy of your latest work: {error}", True)

    def _stop_writing(self) -> None:
        self._writer.cancel()
        self._is_writing = False

    def _remove(self) -> None:
        self._delay.stop()
        self._stop_writing()
        if self._slot:
            self._slot.remove()
            self._slot = None
