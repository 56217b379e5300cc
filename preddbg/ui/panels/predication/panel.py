"""The panel: a banner, the chain of causes under it, and the deciders in the title row."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtCore import QEvent, QObject, QRect, QSize, Qt
from PySide6.QtGui import QColor, QFocusEvent, QKeyEvent, QResizeEvent, QTextCursor

from preddbg.analysis.causes.explanation import Decider, Explanation, Reason, Role
from preddbg.analysis.causes.waits import is_wait
from preddbg.analysis.causes.why import explain_predicate, explain_step, explain_stop, explain_work
from preddbg.analysis.naming.text import say
from preddbg.analysis.run import Analysis
from preddbg.analysis.summaries.opening import summary_of
from preddbg.analysis.timeline.link import Badge, ends_by_row, link_at
from preddbg.debugger.places import Cursor
from preddbg.debugger.stepping import first_packet
from preddbg.plain_text import counted
from preddbg.trace.decisions import Cause
from preddbg.trace.stops import Stop
from preddbg.trace.verdicts import DRAWN, UNREACHED
from preddbg.ui.actions import Action, Menu
from preddbg.ui.linked_text import link_of, to_html
from preddbg.ui.panels.panel import Panel
from preddbg.ui.panels.predication.badged import Banner, Chain
from preddbg.ui.panels.predication.deciders import DeciderBar
from preddbg.ui.panels.predication.fixes import offers_html
from preddbg.ui.panels.predication.rich_text import (
    LINK_KEYS,
    RichText,
    Row,
    banner_html,
    chain_rows,
    coloured,
    rows_html,
    summary_html,
    summary_rows,
)
from preddbg.ui.session import Session
from preddbg.ui.theme import Look, colours, stop_look, verdict_look

_MARGIN_PIXELS = 6
_LEAST_OF_WINDOW, _MOST_OF_WINDOW = 0.19, 0.28  # of its height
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
        self.banner = Banner(session)
        self.chain = Chain(session)
        self.heading = self.deciders = DeciderBar(session, after=self.chain)
        for widget in (self.chain, self.banner):
            widget.setParent(self)
        self.banner.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.chain.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.chain.installEventFilter(self)
        self._link: int | None = None  # the one that Enter follows
        self._shown: object = None
        self._deciders: tuple[Decider, ...] | None = None
        self._flipped: frozenset[int] = frozenset()
        self._curable_steps: set[int] = set()
        self._sheet = ""
        self._wanted_height = 0
        self._summary_at: Cursor | None = None  # the summary is shown until the cursor leaves here
        session.opened.connect(self._opened)
        session.cursor_moved.connect(self._forget_summary_if_left)
        session.findings_changed.connect(self._on_saved)
        session.findings_changed.connect(self._fixes_changed)
        session.offers.changed.connect(self._fixes_changed)
        self.deciders.resized.connect(self.content_resized)
        for text in (self.banner, self.chain):
            text.anchorClicked.connect(self.leave_summary, Qt.ConnectionType.QueuedConnection)

    def action_rows(self) -> Sequence[Action]:
        return (Action("summary", "Summary", Menu.VIEW, self._ask_for_summary, "Ctrl+I", group=20),)

    def wanted_height(self) -> int | None:
        """Never so much that the panel under it is squeezed out."""
        if not self._wanted_height:
            return None
        least, most = (round(self.window().height() * share) for share in (_LEAST_OF_WINDOW, _MOST_OF_WINDOW))
        if self.session.debugger.is_script:
            least = 0  # the floor is for Fields, which does not lie beside a script's panel
        return max(min(max(self._wanted_height, least), most), self.minimumSizeHint().height())

    def leave_summary(self) -> None:
        """Explain the cursor's step instead, as when a link leads to the very step that it is on."""
        if self._summary_at is not None:
            self._summary_at = None
            self._on_cursor()

    def saved_changed(self) -> None:
        if self._summary_at is not None:
            self.cursor_moved()

    def trace_changed(self) -> None:
        self._shown = self._deciders = None
        what_if = self.session.debugger.what_if
        self._flipped = frozenset(what_if.flipped.mask().nonzero()[0].tolist() if len(what_if) else ())

    def theme_changed(self) -> None:
        self._shown = self._deciders = None
        self.cursor_moved()

    def cursor_moved(self) -> None:
        if self._summary_at == self.session.debugger.cursor:
            self._show_summary()
            return
        trace, step, work = self.session.trace, self.session.cursor, self.session.debugger.work_index
        state, own = trace.predicate(step), trace.decision(step)
        hung = trace.hang_by(step) is not None
        position = bisect_right(trace.predicate_steps, step)
        waits = is_wait(trace, step)
        stop = next((each for each in trace.stops if each.step == step), None)
        is_plain = own.runs_for_certain and not waits and not stop and step not in self._curable_steps
        key = work, position, hung, None if is_plain else step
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
        return QSize(240, 6 * self.fontMetrics().height())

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
            self.leave_summary()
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

    def _opened(self) -> None:
        """A capture that opens where the GPU stopped, or where it was saved, has something else to say."""
        debugger = self.session.debugger
        is_plain = debugger.cursor == first_packet(debugger.trace) and not debugger.trace.stops
        self._summary_at = debugger.cursor if is_plain else None

    def _fixes_changed(self) -> None:
        self._curable_steps = {each.step for each in self.session.findings if each.cure}
        if not self._curable_steps:
            return
        marked, banner_links = self._link, len(self.banner.links())
        self._shown = None
        self._on_cursor()
        if marked is not None:  # it stays on its link, so that Enter never takes a fix that has just come
            added = len(self.banner.links()) - banner_links if marked >= banner_links else 0
            self._mark(max(min(marked + added, len(self._links()) - 1), 0))

    def _ask_for_summary(self) -> None:
        self._summary_at = self.session.debugger.cursor
        self._on_cursor()
        self.reveal()

    def _forget_summary_if_left(self) -> None:
        if self._summary_at != self.session.debugger.cursor:
            self._summary_at = None

    def _show_summary(self) -> None:
        session = self.session
        summary = summary_of(session.analysis, session.unmuted_findings if session.findings_ready else None)
        self._shown = None
        self.banner.show_ends({})
        self.chain.show_ends({})
        self._fill(summary_html(summary), colours().muted, summary_rows(summary), ())

    def _show(self, explanation: Explanation, look: Look, aside: str = "") -> None:
        debugger = self.session.debugger
        edits = counted(len(debugger.what_if), "what-if") if len(debugger.what_if) else ""
        what_if = "flipped\xa0by\xa0a\xa0what-if" if debugger.work_index in self._flipped else edits
        link = link_at(debugger.analysis, debugger.step, debugger.work_index)
        self.banner.show_ends(dict(enumerate(end for end in link if end.badge is Badge.WORK)))
        self.chain.show_ends(ends_by_row(explanation.chain, link))
        aside = "<br>".join(filter(None, [aside, *offers_html(self.session, explanation)]))
        banner = banner_html(explanation, look, aside, what_if)
        self._fill(
            banner, look.colour, chain_rows(explanation.chain, explanation.roots), explanation.deciders
        )

    def _fill(self, banner: str, colour: QColor, rows: Sequence[Row], deciders: tuple[Decider, ...]) -> None:
        wash, edge = (colours().tint(colour, strength).name() for strength in (0.14, 0.7))
        sheet = f"background: {wash}; border: 1px solid {edge}; border-radius: 4px"
        if sheet != self._sheet:
            self._sheet = sheet
            self.banner.setStyleSheet(f"QTextBrowser {{ {sheet} }}")
        was_marked = self._link is not None
        self._mark(None)
        self.banner.show_html(banner)
        self.chain.show_html(rows_html(rows, has_gutter=True))
        self.chain.dots = [row.colour if row.heading or row.is_root else None for row in rows]
        if deciders != self._deciders:
            self._deciders = deciders
            self.deciders.show_deciders(deciders)
            # The keyboard starts where Down leads to the links. In a list of choices it would make a what-if.
            boxes = [field.edit for field in self.deciders.fields if not field.edit.isHidden()]
            self.setFocusProxy(boxes[0] if boxes else self.chain)
        self._arrange()
        if was_marked:
            self._mark(0)

    def _arrange(self) -> None:
        """The banner gets its room first, and the chain scrolls in what is left."""
        margin, top = _MARGIN_PIXELS, 2
        width, room = self.width() - 2 * margin, self.height() - top
        banner, chain = self.banner.height_for(width), self.chain.height_for(width)
        shown = min(banner, room - min(chain, 2 * self.fontMetrics().height() + 12))
        self.banner.place(QRect(margin, top, width, shown), needed_height=banner)
        self.chain.place(QRect(margin, top + shown, width, room - shown), needed_height=chain)
        if self.session.is_open:
            before, self._wanted_height = self.wanted_height(), top + banner + chain
            if self.wanted_height() != before:
                self.content_resized.emit()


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
