"""Bookmarks and notes on packets. Where no step is given, they take the cursor's."""

from dataclasses import replace

from preddbg.capture.place import Place
from preddbg.capture.saved import Note
from preddbg.debugger.lookup import checked_step
from preddbg.debugger.places import Cursor
from preddbg.debugger.state import State


class Notes:
    def __init__(self, state: State) -> None:
        self._state = state

    @property
    def bookmarks(self) -> list[int]:
        """The bookmarked steps, in run order."""
        return sorted({step for step in map(self._step, self._state.saved.bookmarks) if step is not None})

    def toggle_bookmark(self, step: int | None = None) -> None:
        saved, step = self._state.saved, self._chosen(step)
        kept = tuple(place for place in saved.bookmarks if self._step(place) != step)
        if kept == saved.bookmarks:
            kept += (self._state.places.place(Cursor(step)),)
        self._state.keep(replace(saved, bookmarks=kept))

    @property
    def by_step(self) -> dict[int, str]:
        """The text on each step that has a note, in run order."""
        texts: dict[int, list[str]] = {}
        for note in self._state.saved.notes:
            if (step := self._step(note.place)) is not None:
                texts.setdefault(step, []).append(note.text)
        return {step: "\n".join(texts[step]) for step in sorted(texts)}

    def write(self, text: str, step: int | None = None) -> None:
        """Set a packet's note. Empty text removes it."""
        saved, step = self._state.saved, self._chosen(step)
        kept = tuple(note for note in saved.notes if self._step(note.place) != step)
        if text.strip():
            kept += (Note(self._state.places.place(Cursor(step)), text),)
        self._state.keep(replace(saved, notes=kept))

    def _chosen(self, step: int | None) -> int:
        return checked_step(self._state.trace, self._state.cursor.step if step is None else step)

    def _step(self, place: Place) -> int | None:
        cursor = self._state.places.cursor(place)
        return None if cursor is None else cursor.step
