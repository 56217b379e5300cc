"""What every panel is: a widget that is told of four kinds of change."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QApplication, QWidget

from preddbg.ui.actions import Action
from preddbg.ui.cell_table import CellTable
from preddbg.ui.session import Session


class Panel(QWidget):
    """Override the notifications that you need.

    They come only while a capture is open and the panel is in view. A hidden one has its tables emptied,
    and catches up when it is shown or gets the keyboard.
    A new trace brings `trace_changed`, `saved_changed` and `cursor_moved`, in that order.
    """

    own_keys: Sequence[tuple[str, str]] = ()  # for the key sheet: (title, keys) that work inside the panel
    heading: QWidget | None = None  # shown beside the panel's title

    reveal_requested = Signal()
    content_resized = Signal()  # emit when `wanted_height` may have changed
    badge_changed = Signal(str)  # emit with a short text for the tab, such as a count, or "" for none

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self._due: set[Callable[[], None]] = set()
        self._in_view = True
        self._is_held = False
        self._has_trace = session.is_open
        self.setAutoFillBackground(True)
        session.trace_changed.connect(self._on_trace)
        session.saved_changed.connect(self._on_saved)
        session.cursor_moved.connect(self._on_cursor)
        session.theme_changed.connect(self._on_theme)

    def trace_changed(self) -> None:
        """Another capture was opened, or this one ran again."""

    def drop_trace(self) -> None:
        """Let go of the last run, which can be gigabytes. This comes even while the panel is hidden."""

    def saved_changed(self) -> None:
        """Breakpoints, notes or anything else that is saved with the capture changed."""

    def cursor_moved(self) -> None:
        """The cursor is on another step."""

    def theme_changed(self) -> None:
        """The colours or the size of the text changed."""
        self.update()

    def wanted_height(self) -> int | None:
        """The height to keep the panel at until the user sizes it, or None for its share of the window."""
        return None

    def action_rows(self) -> Sequence[Action]:
        """The rows that this panel adds to the table of actions. Asked once."""
        return ()

    def reveal(self) -> None:
        """Bring the panel into view, up to date."""
        self.reveal_requested.emit()
        self.catch_up()

    def catch_up(self) -> None:
        """Deliver the notifications that are due, even if the panel is hidden."""
        if self._has_trace:
            for notify in (self.theme_changed, self.trace_changed, self.saved_changed, self.cursor_moved):
                if notify in self._due:
                    self._due.remove(notify)
                    notify()

    def await_trace(self) -> None:
        """Let go of the last capture as another opens, since the layout can change before its trace comes.

        What is due goes too, or a panel that comes forward would fill itself twice.
        """
        self.drop_trace()
        self._empty_tables()
        self._due &= {self.theme_changed}

    def hold(self) -> None:
        """Keep notifications back until `release`. Nothing may paint the panel or give it input meanwhile."""
        self._is_held = True

    def release(self) -> None:
        self._is_held = False
        self._mark_due()

    def set_in_view(self, in_view: bool) -> None:
        """Called by the dock. Qt moves a panel behind another tab off the screen without hiding it."""
        self._in_view = in_view
        self._mark_due()

    def showEvent(self, event: QShowEvent) -> None:
        self._mark_due()
        super().showEvent(event)

    @property
    def _is_seen(self) -> bool:
        """A panel behind another tab can still have the keyboard."""
        focus = QApplication.focusWidget()
        return self.isVisible() and (self._in_view or (focus is not None and self.isAncestorOf(focus)))

    def _mark_due(self, *notifications: Callable[[], None]) -> None:
        self._due.update(notifications)
        if self._is_seen and not self._is_held:
            self.catch_up()

    def _on_trace(self) -> None:
        self._has_trace = True
        self.drop_trace()
        if not self._is_seen:
            self._empty_tables()
        self._mark_due(self.trace_changed, self.saved_changed, self.cursor_moved)

    def _empty_tables(self) -> None:
        tables: list[CellTable] = list(self.findChildren(CellTable))
        for table in tables:
            table.show_rows(0, lambda _: ())

    def _on_saved(self) -> None:
        self._mark_due(self.saved_changed)

    def _on_cursor(self) -> None:
        self._mark_due(self.cursor_moved)

    def _on_theme(self) -> None:
        self._mark_due(self.theme_changed)
