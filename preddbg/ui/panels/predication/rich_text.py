"""An explanation as rich text, and the view that shows it."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRect, Qt, QUrl
from PySide6.QtGui import QColor, QKeyEvent, QTextCursor
from PySide6.QtWidgets import QTextBrowser, QTextEdit

from preddbg.analysis.causes.explanation import Explanation, Reason, Role
from preddbg.analysis.naming.text import Piece, Text
from preddbg.analysis.rules.findings import Severity
from preddbg.analysis.summaries.opening import Summary
from preddbg.ui.badges import badge_rect
from preddbg.ui.linked_text import link_of, to_html
from preddbg.ui.session import Session
from preddbg.ui.theme import RACE_WORDS, Look, colours, ui_font

_INDENT_PIXELS = 12
_MAX_INDENTS = 6
LINK_KEYS = {Qt.Key.Key_Up: -1, Qt.Key.Key_Down: 1, Qt.Key.Key_Return: 0, Qt.Key.Key_Enter: 0}  # links moved


def coloured(colour: QColor, *pieces: Piece, scale: float = 1.0, bold: bool = False) -> str:
    style = f"color: {colour.name()}; font-size: {ui_font(scale).pointSizeF():.1f}pt"
    return f'<span style="{style}; font-weight: {700 if bold else 400}">{to_html(*pieces)}</span>'


def banner_html(explanation: Explanation, look: Look, aside: str = "", what_if: str = "") -> str:
    """The verdict, its sentence and its assumptions. `aside` is rich text for a line of its own."""
    c = colours()
    title = coloured(look.colour, f"{look.shape} {explanation.title}", scale=1.25, bold=True)
    if explanation.race:
        title += " &nbsp;" + coloured(c.race, f"({RACE_WORDS[explanation.race]})".replace(" ", "\xa0"))
    if what_if:
        title += " &nbsp;" + coloured(c.edit, f"✎ {what_if}", bold=True).replace("✎ ", "✎&nbsp;")
    lines = [title, to_html(explanation.sentence), aside]
    if explanation.assumes:
        assumes = coloured(c.muted, " ".join(explanation.assumes), scale=0.9)
        lines.append(coloured(c.text, "Assumes: ", scale=0.9) + assumes)
    return _paragraphs(lines)


def summary_html(summary: Summary) -> str:
    return _paragraphs(
        [coloured(colours().text, summary.title, scale=1.25, bold=True), to_html(summary.counts)]
    )


def _paragraphs(lines: Sequence[str]) -> str:
    """The first keeps clear of the badge at its right."""
    title, *rest = filter(None, lines)
    paragraphs = (f'<div style="margin-top: 1px">{line}</div>' for line in rest)
    return f'<div style="margin-right: {_gutter_pixels()}px">{title}</div>' + "".join(paragraphs)


def _gutter_pixels() -> int:
    return ceil(badge_rect(QPointF()).width()) + 7


def role_colour(role: Role) -> QColor:
    c = colours()
    loud = {Role.RACE: c.race, Role.HANG: c.error, Role.NOT_WRITTEN: c.skipped, Role.SUSPECT: c.unknown}
    loud |= {Role.NOT_DONE: c.error, Role.PAGE_FAULT: c.error, Role.DISAGREES: c.warning, Role.EDITED: c.edit}
    return loud.get(role, c.muted)


class Row(NamedTuple):
    """A line of a chain, or of the summary."""

    heading: str  # empty where it goes on from the row above
    text: Text
    colour: QColor
    depth: int = 0
    is_root: bool = False


def chain_rows(chain: Sequence[Reason], roots: Sequence[int] = ()) -> list[Row]:
    """The causes, each beside its role. A root cause is amber, unless its role has a colour of its own."""
    rows, above = [], None
    for index, reason in enumerate(chain):
        heading = "" if (reason.role, reason.depth) == above else reason.role.value
        above, colour = (reason.role, reason.depth), role_colour(reason.role)
        if index in roots and colour is colours().muted:
            colour = colours().warning
        rows.append(Row(heading, reason.text, colour, reason.depth, is_root=index in roots))
    return rows


def summary_rows(summary: Summary) -> list[Row]:
    c = colours()
    loud: dict[Severity | None, QColor] = {Severity.ERROR: c.error, Severity.WARNING: c.warning}
    return [Row(each.heading, each.text, loud.get(each.severity, c.muted)) for each in summary.points]


def rows_html(rows: Sequence[Row], *, has_gutter: bool = False) -> str:
    lines, gutter = [], _gutter_pixels() if has_gutter else 0
    for row in rows:
        indent = _INDENT_PIXELS * min(row.depth, _MAX_INDENTS)
        text = coloured(row.colour, row.text) if row.is_root else to_html(row.text)
        lines.append(
            f'<tr><td style="white-space: pre; padding: 2px 12px 2px {gutter + indent}px">'
            f"{coloured(row.colour, row.heading)}</td>"
            f'<td width="100%" style="padding: 2px 0 2px {indent}px">{text}</td></tr>'
        )
    return f'<table cellspacing="0" width="100%">{"".join(lines)}</table>' if lines else ""


def chain_html(chain: Sequence[Reason]) -> str:
    return rows_html(chain_rows(chain))


class RichText(QTextBrowser):
    """Text that can be selected and scrolled, and whose links move the cursor."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._html = ""
        self.setOpenLinks(False)
        self.setTextInteractionFlags(
            Qt.TextInteractionFlag.TextSelectableByMouse | Qt.TextInteractionFlag.LinksAccessibleByMouse
        )
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.document().setDocumentMargin(4)
        # Queued, since following a link replaces the text under the mouse.
        self.anchorClicked.connect(self._follow, Qt.ConnectionType.QueuedConnection)

    def show_html(self, html: str) -> None:
        if html != self._html:
            self._html = html
            self.setHtml(html)

    def links(self) -> list[QTextCursor]:
        """A selection of each link, in reading order."""
        links, block = [], self.document().begin()
        while block.isValid():
            for run in block.textFormats():
                if run.format.isAnchor():  # type: ignore[attr-defined]
                    link = QTextCursor(block)
                    link.setPosition(block.position() + run.start)  # type: ignore[attr-defined]
                    link.setPosition(link.position() + run.length, QTextCursor.MoveMode.KeepAnchor)  # type: ignore[attr-defined]
                    links.append(link)
            block = block.next()
        return links

    def mark(self, link: QTextCursor | None) -> None:
        """Show the link that Enter follows, and scroll to it."""
        if link is None:
            self.setExtraSelections([])
            return
        mark = QTextEdit.ExtraSelection()
        mark.cursor = link  # type: ignore[attr-defined]
        mark.format.setBackground(colours().link)  # type: ignore[attr-defined]
        mark.format.setForeground(colours().panel)  # type: ignore[attr-defined]
        self.setExtraSelections([mark])
        end = QTextCursor(link)
        end.clearSelection()
        self.setTextCursor(end)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in LINK_KEYS:
            event.ignore()
        else:
            super().keyPressEvent(event)

    def height_for(self, width: int) -> int:
        """The height at which nothing needs scrolling."""
        document, frame = self.document(), 2 * self.frameWidth()
        before = document.textWidth()
        if before != width - frame:
            document.setTextWidth(width - frame)
        height = ceil(document.size().height()) + frame
        if before != width - frame:
            document.setTextWidth(before)
        return height

    def place(self, rect: QRect, *, needed_height: int) -> None:
        """Left to Qt, a scroll bar stays on for the lines that only its own width makes wrap."""
        policy = Qt.ScrollBarPolicy
        fits = needed_height <= rect.height()
        self.setVerticalScrollBarPolicy(policy.ScrollBarAlwaysOff if fits else policy.ScrollBarAsNeeded)
        self.setGeometry(rect)

    def _follow(self, url: QUrl) -> None:
        self._session.follow(link_of(url.toString().upper()))
