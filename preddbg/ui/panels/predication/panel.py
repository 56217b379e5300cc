"""The panel: a banner, the chain of causes under it, and the deciders at the foot."""

from bisect import bisect_right
from dataclasses import replace

from PySide6.QtCore import QSize
from PySide6.QtGui import QResizeEvent

from preddbg.analysis.explanation import Decider, Explanation, Reason, Role
from preddbg.analysis.names import names_of
from preddbg.analysis.text import say
from preddbg.analysis.why import explain_predicate, explain_step, explain_work
from preddbg.plain_text import counted
from preddbg.trace.decisions import Cause
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import DRAWN, UNREACHED
from preddbg.ui.panels.panel import Panel
from preddbg.ui.panels.predication.deciders import DeciderBar
from preddbg.ui.panels.predication.rich_text import RichText, banner_html, chain_html, coloured
from preddbg.ui.session import Session
from preddbg.ui.theme import Look, colours, verdict_look

_MARGIN_PIXELS = 6
_MAX_AHEAD = 64  # changes of state
_OFF = (Cause.ALWAYS, Cause.CLEARED, Cause.NEVER_SET)


class PredicationPanel(Panel):
    own_keys = (("Try the typed value", "Enter"), ("Bring the value back", "Esc"))

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.banner = RichText(session)
        self.chain = RichText(session)
        self.deciders = DeciderBar(session)
        for widget in (self.deciders, self.chain, self.banner):  # the first child gets the keyboard
            widget.setParent(self)
        self._shown: object = None
        self._deciders: tuple[Decider, ...] | None = None
        self._flipped: frozenset[int] = frozenset()
        self._sheet = ""

    def trace_changed(self) -> None:
        self._shown = self._deciders = None
        what_if = self.session.debugger.what_if
        self._flipped = frozenset(what_if.flipped.mask().nonzero()[0].tolist() if len(what_if) else ())

    def theme_changed(self) -> None:
        self._shown = self._deciders = None
        self.cursor_moved()

    def cursor_moved(self) -> None:
        trace, step, work = self.session.trace, self.session.cursor, self.session.debugger.work_index
        state, own = trace.predicate(step), trace.decision(step)
        hung = trace.hang is not None and trace.hang.step <= step
        position = bisect_right(trace.predicate_steps, step)
        key = work, position, hung, None if own.runs_for_certain else step
        if key == self._shown:
            return
        self._shown = key
        if work is not None:
            explanation = explain_work(trace, work)
            self._show(explanation, _look(explanation))
            return
        predicate = explain_predicate(trace, step)
        is_off = predicate.verdict is DRAWN and state.cause in _OFF
        if is_off:
            predicate = replace(predicate, chain=_next_predicate(trace, position))
        look = Look("○", "off", colours().muted) if is_off else _look(predicate)
        if own.runs_for_certain or (hung and own.verdict is not UNREACHED):
            self._show(predicate, look)
        else:
            # The packet's own fate comes first: under a COND_EXEC, the predicate alone would mislead.
            explanation = explain_step(trace, step)
            self._show(
                explanation,
                _look(explanation),
                coloured(look.colour, look.shape, " The state here: ", predicate.title.lower()),
            )

    def minimumSizeHint(self) -> QSize:
        return QSize(240, 9 * self.fontMetrics().height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def _show(self, explanation: Explanation, look: Look, aside: str = "") -> None:
        debugger, wash = self.session.debugger, colours().tint(look.colour, 0.14)
        edits = counted(len(debugger.what_if), "what-if") if len(debugger.what_if) else ""
        what_if = "flipped\xa0by\xa0a\xa0what-if" if debugger.work_index in self._flipped else edits
        sheet = f"background: {wash.name()}; border: 1px solid {look.colour.name()}; border-radius: 4px"
        if sheet != self._sheet:
            self._sheet = sheet
            self.banner.setStyleSheet(f"QTextBrowser {{ {sheet} }}")
        self.banner.show_html(banner_html(explanation, look, aside, what_if))
        self.chain.show_html(chain_html(explanation.chain))
        if explanation.deciders != self._deciders:
            self._deciders = explanation.deciders
            self.deciders.show_deciders(explanation.deciders)
        self._arrange()

    def _arrange(self) -> None:
        """The banner and one row of deciders get their room first, and the chain scrolls in what is left."""
        margin, row = _MARGIN_PIXELS, self.deciders.row_height
        width, room = self.width() - 2 * margin, self.height() - 2
        rows = self.deciders.arrange(width)
        least_chain = 0 if self.chain.document().isEmpty() else 2 * self.fontMetrics().height() + 8
        banner = min(self.banner.height_for(width), room - min(rows, 1) * row - least_chain)
        left = room - banner
        rows = min(rows, max(2 if left - 2 * row >= 2 * least_chain - 16 else 1, left // (3 * row)))
        self.banner.setGeometry(margin, 0, width, banner)
        foot = rows * row + 3 * bool(rows)
        self.chain.setGeometry(margin, banner, width, room - banner - foot)
        self.deciders.setGeometry(margin, room - rows * row, width, rows * row)


def _next_predicate(trace: Trace, position: int) -> tuple[Reason, ...]:
    """Where to go from a stretch with no predicate."""
    states = (trace.decisions[index] for index in trace.predicate_indices[position : position + _MAX_AHEAD])
    step = next((state.step for state in states if state.cause is Cause.PREDICATE), None)
    if step is None:
        return ()
    return (Reason(Role.NOTE, say("The next predicate is set by ", names_of(trace).actor(step))),)


def _look(explanation: Explanation) -> Look:
    return verdict_look(explanation.verdict, explanation.lean, explanation.race)
