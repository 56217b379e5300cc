"""Keeps the heat map's part of the run in view, and reads its counters a few at a time."""

from PySide6.QtCore import QObject, QPointF, Qt, Signal

from preddbg.analysis.slots.heat import Compared, Troubles, heat_view, in_view
from preddbg.analysis.slots.uses import Uses, uses_of
from preddbg.ui.panels.db_memory.heat_map import HeatFrame, HeatPicture, preload
from preddbg.ui.panels.db_memory.picture import SlotPicture
from preddbg.ui.session import Session
from preddbg.ui.tasks import later
from preddbg.ui.theme import colours

_PAIRS_AT_ONCE = 16  # read between two events: about 2 ms where memory was recorded


class HeatScroller(QObject):
    """Makes the HeatPicture. A step costs the same however many slots the run has."""

    changed = Signal()

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        self.picture: HeatPicture | None = None
        self.is_dropped = False  # it waits to be shown a new run
        self._uses: Uses | None = None
        self._troubles: Troubles | None = None
        self._frame: HeatFrame | None = None
        self._indices = range(0)
        self._current: int | None = None
        self._compared: int | None = None
        self._reader = later(self, self._read_some, 0)
        session.findings_changed.connect(self._findings_changed)
        session.saved_changed.connect(self._findings_changed)  # one may have been muted
        session.progressed.connect(self._preload, Qt.ConnectionType.SingleShotConnection)

    def drop(self) -> None:
        self.picture = self._uses = self._troubles = self._frame = self._current = None
        self.is_dropped = True

    def show_beside(self, picture: SlotPicture | None, compared: Compared | None) -> None:
        """Scroll if the current query has changed, or the room for the map."""
        self.is_dropped = False
        kind = picture.view.focus.subject.kind if picture else None
        before, self._frame = self._frame, picture.heat_frame if picture else None
        if picture and kind and self._frame:
            uses, use = uses_of(self._session.analysis, kind), picture.view.use
            if uses is not self._uses:
                self._uses = uses
                self._troubles = self._current = None
            has_moved = use != self._current or before is None or before.width != self._frame.width
            self._current = use
            self._compared = compared.index if compared else None
            self._indices = in_view(
                len(uses), self._frame.capacity, first=self._indices.start, current=use if has_moved else None
            )
        self._draw()

    def hold_still(self, current: int) -> None:
        """A column that is clicked stays under the mouse."""
        self._current = current

    def scroll_by(self, columns: int) -> None:
        if self._uses and self._frame:
            self._indices = in_view(
                len(self._uses), self._frame.capacity, first=self._indices.start + columns
            )
            self._draw()

    def scroll_to_point(self, point: QPointF) -> None:
        """If it lies on the line that stands for the whole run."""
        if self.picture and (index := self.picture.use_on_track(point)) is not None:
            self.scroll_by(index - self._indices[len(self._indices) // 2])

    def finish(self) -> None:
        """Read at once all that is in view."""
        while self._reader.isActive():
            self._reader.stop()
            self._read_some()

    def _preload(self) -> None:
        """A long run is on its way."""
        self._session.turns.ask(preload)

    def _findings_changed(self) -> None:
        self._troubles = None
        self._draw()

    def _read_some(self) -> None:
        if not (self._uses and self._frame):
            return
        unread, most = self._uses.unread(self._indices), max(_PAIRS_AT_ONCE // len(self._frame.enabled), 1)
        for index in unread[:most]:
            self._uses.counts(index)
        if len(unread) > most:
            self._reader.start()
        else:
            self._draw()

    def _draw(self) -> None:
        earlier, self.picture = self.picture, None
        if self._uses and self._frame:
            session, uses = self._session, self._uses
            troubles = self._troubles = self._troubles or Troubles(uses, session.unmuted_findings)
            view = heat_view(
                session.analysis,
                uses,
                troubles,
                indices=self._indices,
                current=self._current,
                compared=self._compared,
            )
            self.picture = HeatPicture(
                view, self._frame, colours(), flagged=troubles.indices, earlier=earlier
            )
            if uses.unread(self._indices):
                self._reader.start()
        self.changed.emit()
