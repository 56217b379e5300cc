"""Sentences whose steps, draws, addresses and lines can be clicked."""

from html import escape

from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QLabel

from preddbg.analysis.naming.text import Link, Piece, Target, say
from preddbg.plain_text import printable
from preddbg.ui.session import Session
from preddbg.ui.theme import colours


def to_html(*pieces: Piece) -> str:
    """Write the pieces as rich text, with everything but the links escaped."""
    return "".join(map(_part_html, say(*pieces).parts))


def _part_html(part: str | Link) -> str:
    if isinstance(part, str):
        return escape(printable(part))
    style = f"color: {colours().link.name()}; text-decoration: none"
    href = f"{part.target.name}:{part.value}" + (f":{part.count}" if part.count > 1 else "")
    return f'<a href="{href}" style="{style}">{_part_html(part.words)}</a>'


def link_of(href: str) -> Link:
    """Read back an anchor that `to_html` wrote."""
    target, *numbers = href.split(":")
    return Link("", Target[target], *map(int, numbers))


def plain_tip(*lines: Piece) -> str:
    """Make a tooltip. Qt would take markup in a bare string as rich text."""
    return "<qt>" + "<br>".join(_part_html(str(say(line))) for line in lines if line) + "</qt>"


def plain_label(text: str = "", *, muted: bool = False) -> QLabel:
    """Make a label that never takes its text as markup."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setProperty("muted", muted)
    return label


class LinkedText(QLabel):
    """A wrapping label. `content` is what it shows."""

    def __init__(self, session: Session, *pieces: Piece, muted: bool = False) -> None:
        super().__init__()
        self._session = session
        self.content = say()
        self.setProperty("muted", muted)
        self.setWordWrap(True)
        self.setTextFormat(Qt.TextFormat.RichText)
        self.setTextInteractionFlags(
            Qt.TextInteractionFlag.LinksAccessibleByMouse | Qt.TextInteractionFlag.LinksAccessibleByKeyboard
        )
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        # Queued, since following a link may delete this label.
        self.linkActivated.connect(self._follow, Qt.ConnectionType.QueuedConnection)
        self.set_text(*pieces)

    def set_text(self, *pieces: Piece) -> None:
        self.content = say(*pieces)
        self.setText(to_html(self.content))

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            self.set_text(self.content)
        super().changeEvent(event)

    def _follow(self, href: str) -> None:
        self._session.follow(link_of(href))
