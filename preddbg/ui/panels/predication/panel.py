"""The panel: a banner, the chain of causes under it, and the deciders at the foot."""

from bisect import bisect_right
from dataclasses import replace

from PySide6.QtCore import QEvent, QObject, QSize, Qt
from PySide6.QtGui import QFocusEvent, QKeyEvent, QResizeEvent, QTextCursor

from preddbg.analysis.causes.explanation import Decider, Explanation, Reason, Role
from preddbg.analysis.causes.waits import is_wait
from preddbg.analysis.causes.why import explain_predicate, explain_step, explain_stop, explain_work
from preddbg.analysis.naming.text import say
from preddbg.analysis.run import Analysis
from preddbg.plain_text import counted
from preddbg.trace.decisions import Cause
from preddbg.trace.stop.records import Stop
from preddbg.trace.verdicts import DRAWN, UNREACHED
from preddbg.ui.linked_text import link_of, to_html
from preddbg.ui.panels.panel import Panel
from preddbg.ui.panels.predication.deciders import DeciderBar
from preddbg.ui.panels.predication.rich_text import LINK_KEYS, RichText, banner_html, chain_html, coloured
from preddbg.ui.session import Session
from preddbg.ui.theme import Look, colours, stop_look, verdict_look

_MARGIN_PIXELS = 6
_MAX_AHEAD = 64  # changes of state
_BY_KEYS = (Qt.FocusReason.TabFocusReason, Qt.FocusReason.BacktabFocusReason, Qt.FocusReason.OtherFocusReason)


class PredicationPanel(Panel):
    own_keys = (
        ("Next or previous link", "Down, Up"),
        ("Follow the link, or try the value", "Enter"),
        ("From the links to the values", "Tab"),
        ("Bring the value back", "Esc"),
    )

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.banner = RichText(session)
        self.chain = RichText(session)
        self.deciders = DeciderBar(session, after=self.chain)
        for widget in (self.deciders, self.chain, self.banner):
            widget.setParent(self)
        self.banner.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.chain.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.chain.installEventFilter(self)
        self._link: int | None = None  # the one that Enter follows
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
        hung = trace.hang_by(step) is not None
        position = bisect_right(trace.predicate_steps, step)
        waits = is_wait(trace, step)
        stop = next((each for each in trace.stops if each.step == step), None)
        key = work, position, hung, None if own.runs_for_certain and not waits and not stop else step
        if key == self._shown:
            return
        self._shown = key
        if stop:
            self._show_stop(stop, work)
            return
        if work is not None or waits:
            analysis = self.session.analysis
            explanation = explain_step(analysis, step) if work is None else explain_work(analysis, work)
            self._show(explanation, _look(explanation))
            return
        predicate = explain_predicate(self.session.analysis, step)
        is_off = predicate.verdict is DRAWN and state.is_off
        if is_off:
            predicate = replace(predicate, chain=_next_predicate(self.session.analysis, position))
        look = Look("○", "off", colours().muted) if is_off else _look(predicate)
        if own.runs_for_certain or (hung and own.verdict is not UNREACHED):
            self._show(predicate, look)
        else:
            # The packet's own fate comes first: under a COND_EXEC, the predicate alone would mislead.
            explanation = explain_step(self.session.analysis, step)
            self._show(
                explanation,
                _look(explanation),
                coloured(look.colour, look.shape, " The state here: ", predicate.title.lower()),
            )

    def _show_stop(self, stop: Stop, work: int | None) -> None:
        """The stop is the answer here. The verdict of a suspect comes second."""
        explanation, aside = explain_stop(self.session.analysis, stop), ""
        if work is not None and not self.session.trace.work_decision(work).is_off:
            own = explain_work(self.session.analysis, work)
            look = _look(own)
            aside = coloured(look.colour, look.shape, " ", own.title, ". ") + to_html(own.sentence)
            explanation = replace(explanation, deciders=own.deciders)
        self._show(explanation, stop_look(), aside)

    def minimumSizeHint(self) -> QSize:
        return QSize(240, 9 * self.fontMetrics().height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        stride = LINK_KEYS.get(Qt.Key(event.key()))
        links = [] if stride is None else self._links()
        if stride and links:
            before = self._link if self._link is not None else min(-stride, 0)
            self.chain.setFocus()
            self._mark((before + stride) % len(links))
        elif links and self._link is not None:
            self.session.follow(link_of(links[self._link][1].charFormat().anchorHref()))
        else:
            super().keyPressEvent(event)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusOut:
            self._mark(None)
        elif isinstance(event, QFocusEvent) and event.gotFocus() and event.reason() in _BY_KEYS:
            self._mark(0)
        return False

    def _links(self) -> list[tuple[RichText, QTextCursor]]:
        return [(text, link) for text in (self.banner, self.chain) for link in text.links()]

    def _mark(self, index: int | None) -> None:
        if self._link is not None:
            self.banner.mark(None)
            self.chain.mark(None)
        links = [] if index is None else self._links()
        self._link = index if links else None
        if self._link is not None:
            text, link = links[self._link]
            text.mark(link)

    def _show(self, explanation: Explanation, look: Look, aside: str = "") -> None:
        debugger, wash = self.session.debugger, colours().tint(look.colour, 0.14)
        edits = counted(len(debugger.what_if), "what-if") if len(debugger.what_if) else ""
        what_if = "flipped\xa0by\xa0a\xa0what-if" if debugger.work_index in self._flipped else edits
        sheet = f"background: {wash.name()}; border: 1px solid {look.colour.name()}; border-radius: 4px"
        if sheet != self._sheet:
            self._sheet = sheet
            self.banner.setStyleSheet(f"QTextBrowser {{ {sheet} }}")
        was_marked = self._link is not None
        self._mark(None)
        self.banner.show_html(banner_html(explanation, look, aside, what_if))
        self.chain.show_html(chain_html(explanation.chain))
        if explanation.deciders != self._deciders:
            self._deciders = explanation.deciders
            self.deciders.show_deciders(explanation.deciders)
            # The keyboard starts where Down leads to the links. In a list of choices it would make a what-if.
            boxes = [field.edit for field in self.deciders.fields if not field.edit.isHidden()]
            self.setFocusProxy(boxes[0] if boxes else self.chain)
        self._arrange()
        if was_marked:
            self._mark(0)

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


def _next_predicate(analysis: Analysis, position: int) -> tuple[Reason, ...]:
    """Where to go from a stretch with no predicate."""
    states = (
        analysis.trace.decisions[index]
        for index in analysis.trace.predicate_indices[position : position + _MAX_AHEAD]
    )
    step = next((state.step for state in states if state.cause is Cause.PREDICATE), None)
    if step is None:
        return ()
    return (Reason(Role.NOTE, say("The next predicate is set by ", analysis.names.actor(step))),)


def _look(explanation: Explanation) -> Look:
    return verdict_look(explanation.verdict, explanation.lean, explanation.race)
