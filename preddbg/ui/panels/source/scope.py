"""Which part of the run the verdicts in the margin add up."""

from enum import StrEnum
from functools import partial

from PySide6.QtCore import QObject, Signal

from preddbg.ui.panels.source.switches import menu_button
from preddbg.ui.session import Session


class Span(StrEnum):
    RUN = "Whole run"
    FRAME = "This frame"
    TURN = "This turn"


class Scope(QObject):
    """The choice, and the button that makes it."""

    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self._span = Span.RUN
        self.button = menu_button(f"{self._span} ▾")
        self.button.setToolTip("What the verdicts in the margin add up. Present ends a frame.")
        for span in Span:
            self.button.menu().addAction(span, partial(self._choose, span))

    def steps(self) -> range | None:
        """The steps round the cursor that count, or None for all. Outside any loop, a turn is its frame."""
        session = self._session
        if self._span is Span.RUN or not session.debugger.is_script:
            return None
        loop = session.analysis.script.loop_at(session.cursor) if self._span is Span.TURN else None
        return (
            loop.steps_of_turn(session.cursor) if loop else session.analysis.script.frame_at(session.cursor)
        )

    def _choose(self, span: Span) -> None:
        self._span = span
        self.button.setText(f"{span} ▾")
        self.changed.emit()
