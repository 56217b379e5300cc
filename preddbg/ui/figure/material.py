"""What figures are made from: one run of a capture, and the ways between its steps and saved anchors."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from PySide6.QtWidgets import QMainWindow

from preddbg.analysis.summaries.story import Story, Subject, most_telling, story_of
from preddbg.capture.figure import Anchor, Figure, Mark, On, Part, Pin, Shape, Theme
from preddbg.debugger.debugger import Debugger
from preddbg.debugger.places import Cursor, Places, cursor_of, work_at
from preddbg.errors import PreddbgError
from preddbg.trace.locations import address_of

NewWindow = Callable[[], QMainWindow]  # makes a main window with no capture in it


class Key(NamedTuple):
    """An anchor in the terms of one run. Finding a packet's place is slow, so panels deal in these."""

    on: On
    number: int = 0  # a step or an address
    lane: int = 0
    part: Part | None = None


class Material:
    """What one run offers to figures. A figure of the whole window pictures one from `new_window`."""

    def __init__(self, debugger: Debugger, new_window: NewWindow) -> None:
        self.new_window = new_window
        self.analysis = debugger.analysis
        self.trace = debugger.trace
        self.saved = debugger.saved
        self.name = _file_name(debugger)
        self.findings = debugger.findings()
        self.edits = tuple(map(str, debugger.what_if))
        self.flipped = debugger.what_if.flipped.mask().nonzero()[0] if self.edits else None
        self._places = Places(self.trace)
        self._stories: dict[Subject, Story] = {}

    def automatic(self, subject: Subject | None, theme: Theme, notes: Sequence[str] = ()) -> Figure:
        """The finished figure of a subject, or of the most telling one."""
        subject = subject or most_telling(self.analysis, self.findings)
        cursor = Cursor(subject.step) if subject.work is None else cursor_of(self.trace, subject.work)
        figure = Figure(
            self._places.place(cursor), subject.finding.id if subject.finding else "", theme=theme
        )
        story = self.story(figure)
        marks = [Mark(Shape.CALLOUT, end=Pin(self.anchor(key))) for key in _callout_keys(story)]
        marks += [Mark(Shape.TEXT, text=note) for note in notes]
        return replace(figure, parts=story.parts, marks=tuple(marks))

    def story(self, figure: Figure) -> Story:
        cursor = self._places.cursor(figure.subject)
        if cursor is None:
            raise PreddbgError("the run no longer reaches the packet that this figure is about")
        found = (each for each in self.findings if (each.id, each.step) == (figure.finding, cursor.step))
        subject = Subject(cursor.step, work_at(self.trace, cursor), next(found, None))
        if subject not in self._stories:
            self._stories[subject] = story_of(self.analysis, subject, self.findings)
        return self._stories[subject]

    def anchor(self, key: Key) -> Anchor:
        if key.on in (On.PACKET, On.SPAN):
            return Anchor(key.on, self._places.place(Cursor(key.number)), lane=key.lane)
        return Anchor(key.on, address=key.number, part=key.part)

    def key(self, anchor: Anchor) -> Key | None:
        """None if the run does not reach the anchor's packet."""
        if anchor.on not in (On.PACKET, On.SPAN):
            return Key(anchor.on, anchor.address, part=anchor.part)
        cursor = self._places.cursor(anchor.place) if anchor.place else None
        return cursor and Key(anchor.on, cursor.step, anchor.lane)


def _file_name(debugger: Debugger) -> str:
    """A capture that is a folder is named after it, and no folder is named in a figure."""
    name, path = debugger.trace.capture.name, debugger.save_path or next(iter(debugger.paths), None)
    if path is None:
        return name
    return "" if path.is_dir() else name if name.startswith(path.name) else path.name


def result_key(story: Story) -> Key | None:
    view = story.view
    return Key(On.RESULT, address_of(view.awaited or view.focus.subject.location)) if view else None


def fault_key(story: Story) -> Key | None:
    return Key(On.CELL, address_of(story.view.fault.location)) if story.view and story.view.fault else None


def _callout_keys(story: Story) -> Iterator[Key]:
    yield from (Key(On.PACKET, step) for step in story.chosen)
    if (story.fault_callout and (key := fault_key(story))) or (
        story.memory_callout and (key := result_key(story))
    ):
        yield key
