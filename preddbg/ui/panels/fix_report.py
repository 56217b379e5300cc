"""The strip over the findings: it applies a fix, and says what that proved."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QHBoxLayout, QToolButton, QWidget

from preddbg.analysis.causes.why import verdict_words
from preddbg.analysis.comparison.changes import Change
from preddbg.analysis.naming.text import Piece, joined, say
from preddbg.analysis.rules.findings import Finding
from preddbg.debugger.fixing import Fix
from preddbg.progress import Progress
from preddbg.ui.linked_text import to_html
from preddbg.ui.panels.predication.rich_text import RichText, coloured
from preddbg.ui.session import Session
from preddbg.ui.theme import colours, mono_font

_MARGIN_PIXELS = 3
_MOST_FLIPS = 12
_MOST_EDITS = 4
_MOST_DIFF_LINES = 40
_MOST_ROWS = 7  # of text, before it scrolls


def diff_html(diff: str) -> str:
    """The changed lines alone, since the editor has those around them."""
    c, font = colours(), mono_font(0.9)
    lines = [line for line in diff.expandtabs(4).split("\n")[2:] if not line.startswith(" ")]
    tones = {"+": c.drawn, "-": c.skipped}
    rows = [
        f'<span style="color: {tones.get(line[:1], c.muted).name()}">{to_html(line)}</span>'
        for line in lines[:_MOST_DIFF_LINES]
    ]
    rows += ["…"] if lines[_MOST_DIFF_LINES:] else []
    style = f"white-space: pre-wrap; font-family: '{font.family()}'; font-size: {font.pointSizeF():.1f}pt"
    return f'<div style="{style}">{"<br>".join(rows)}</div>' if lines else ""


class FixReport(QWidget):
    """It shows until the capture runs again, since its links are to the fixed run."""

    applied = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.text = RichText(session)
        self.text.setMinimumHeight(self.fontMetrics().height() + 12)
        close = QToolButton()
        close.setText("✕")
        close.setAccessibleName("Close the report")
        close.clicked.connect(self.hide)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(6, _MARGIN_PIXELS, 4, _MARGIN_PIXELS)
        layout.addWidget(self.text, 1)
        layout.addWidget(close, 0, Qt.AlignmentFlag.AlignTop)
        self.hide()
        session.trace_changed.connect(self.hide)

    def try_fix(self, finding: Finding) -> None:
        session = self._session

        def prove(progress: Progress) -> Fix | None:
            return session.debugger.fixes.prove(finding, progress) if finding in session.findings else None

        self._try(prove, f"{finding.id} has no mechanical fix that running again bears out")

    def fix_all(self) -> None:
        self._try(
            lambda progress: self._session.debugger.fixes.prove_all((), progress),
            "Nothing was changed: no fault has a mechanical fix that running again bears out",
        )

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def _try(self, prove: Callable[[Progress], Fix | None], otherwise: str) -> None:
        session = self._session

        def proved(fix: Fix | None) -> None:
            if fix is None or not fix.cleared:
                session.said.emit(otherwise, True)
            else:
                session.change(lambda: session.debugger.fixes.apply(fix), done=partial(self._show, fix))

        session.load(prove, "Proving the fix", done=proved, tag="fix")

    def _show(self, fix: Fix) -> None:
        c = colours()
        flips = [self._flip(each) for each in fix.flipped[:_MOST_FLIPS]]
        edits = [str(each) for each in fix.edits]
        undo = "Ctrl+Z in Source takes it back." if fix.diff else "Ctrl+Z takes it back."
        lines = [
            coloured(c.drawn, "✓ ", bold=True) + to_html(fix.proved),
            to_html(joined([*flips, _more(len(fix.flipped) - len(flips))], " · ")),
            coloured(c.muted, joined([*edits[:_MOST_EDITS], _more(len(edits) - _MOST_EDITS), undo], ". ")),
        ]
        self.text.show_html("".join(f"<div>{line}</div>" for line in lines if line) + diff_html(fix.diff))
        self.text.setStyleSheet(f"QTextBrowser {{ border: 1px solid {c.drawn.name()}; border-radius: 4px }}")
        self.show()
        self.applied.emit()
        self._fit()
        self._session.say(fix.proved)

    def _flip(self, change: Change) -> Piece:
        if change.before is None or change.after is None:
            return change.title
        old, new = change.runs
        was = verdict_words(old.trace.work_decision(change.before))
        now = verdict_words(new.trace.work_decision(change.after))
        return say(new.names.work(change.after), f": {was} → {now}").capitalised()

    def _fit(self) -> None:
        most = _MOST_ROWS * self.fontMetrics().height() + 12
        self.setMaximumHeight(min(self.text.height_for(self.text.width()), most) + 2 * _MARGIN_PIXELS)


def _more(count: int) -> str:
    return f"And {count:,} more" if count > 0 else ""
