"""The strip under the toolbar that says what was read, guessed and missing."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QPushButton, QToolButton

from preddbg.debugger.lookup import missing_ibs
from preddbg.plain_text import counted
from preddbg.ui.dialogs import message_box
from preddbg.ui.linked_text import LinkedText, to_html
from preddbg.ui.session import Session
from preddbg.ui.theme import colours

_BRIEF_CHARACTERS = 110  # for each of the three parts
_MOST_DETAILS = 12


class Notice(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._offer: Callable[[], object] = lambda: None
        self._told = ""  # empty while the strip holds the report
        self.setObjectName("notice")
        self.text = LinkedText(session)
        self.offer, self.more = QPushButton(), QPushButton("Details")
        self.dismiss = QToolButton()
        self.dismiss.setText("✕")
        self.dismiss.setToolTip("Dismiss (Esc)")
        self.offer.clicked.connect(self._take_offer)
        self.more.clicked.connect(self.show_details)
        self.dismiss.clicked.connect(self.hide)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(10, 3, 4, 3)
        layout.addWidget(self.text, 1)
        for button in (self.offer, self.more, self.dismiss):
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            layout.addWidget(button)
        self.hide()
        session.opened.connect(self.show_report)
        session.trace_changed.connect(self._refresh)
        session.theme_changed.connect(self._refresh)

    def tell(self, text: str, offer: str, callback: Callable[[], object]) -> None:
        self._told = text
        self.text.set_text(text)
        self._set_offer(offer, callback)
        self.more.hide()
        self.show()

    def withdraw(self, text: str) -> None:
        """Take back what `tell` said, if it is still up."""
        if self._told == text:
            self.hide()

    def show_report(self) -> None:
        session, parts = self._session, self._parts()
        self._told = ""
        about = session.trace.capture.about
        briefs = [
            f'<b style="color: {colour}">{heading}</b> {to_html(_brief(sentences))}'
            for heading, colour, sentences in parts
        ]
        if about and len(parts) <= 1:
            briefs.insert(0, to_html(about[: 3 * _BRIEF_CHARACTERS]))
        self.text.setText(" &nbsp; ".join(briefs))
        missing = missing_ibs(session.trace)
        self._set_offer(
            "Attach the missing IB…" if missing else "", lambda: session.ask_to_attach(missing[0])
        )
        self.more.setVisible(any(_brief(sentences) != " ".join(sentences) for *_, sentences in parts))
        self.setVisible(bool(parts or about))

    def show_details(self) -> None:
        capture = self._session.trace.capture
        sections = [capture.about] if capture.about else []
        for heading, _, sentences in self._parts():
            rest = len(sentences) - _MOST_DETAILS
            lines = [*sentences[:_MOST_DETAILS], *([f"And {rest:,} more."] if rest > 0 else [])]
            sections.append("\n• ".join([heading, *lines]))
        message_box(self.window(), f"{capture.name} ({capture.format})", "\n\n".join(sections)).open()

    def _parts(self) -> list[tuple[str, str, Sequence[str]]]:
        report, c = self._session.trace.capture.report, colours()
        absent = len(set(missing_ibs(self._session.trace)))
        calls = [f"{counted(absent, 'IB is', 'IBs are')} called but not captured."] if absent else []
        parts = (
            ("Read", c.text.name(), (*reversed(self._session.trace.capture.memory_notes), *report.read)),
            ("Guessed", c.unknown.name(), report.guessed),
            ("Missing", c.skipped.name(), (*calls, *report.missing)),
        )
        return [part for part in parts if part[2]]

    def _set_offer(self, text: str, callback: Callable[[], object]) -> None:
        self._offer = callback
        self.offer.setText(text)
        self.offer.setVisible(bool(text))

    def _take_offer(self) -> None:
        if self._told:
            self.hide()
        self._offer()

    def _refresh(self) -> None:
        if not self._told and not self.isHidden():
            self.show_report()


def _brief(sentences: Sequence[str]) -> str:
    """As many whole sentences as fit, or else the start of the first."""
    text = " ".join(sentences[:_MOST_DETAILS])
    if len(text) <= _BRIEF_CHARACTERS:
        return text
    whole = text[: _BRIEF_CHARACTERS + 1].rpartition(". ")[0]
    return f"{whole}." if whole else text[:_BRIEF_CHARACTERS].rpartition(" ")[0] + " …"
