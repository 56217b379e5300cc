"""The Submission levels panel: the whole run as lanes, under an overview and the way to the cursor."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QHBoxLayout, QSizePolicy, QToolButton, QWidget

from preddbg.analysis.naming.text import Link, joined
from preddbg.analysis.summaries.submission import ring_index
from preddbg.analysis.timeline.crumbs import crumbs_to
from preddbg.analysis.timeline.timeline import Timeline
from preddbg.ui.icons import icon
from preddbg.ui.linked_text import LinkedText, plain_label
from preddbg.ui.panels.levels.overview import Overview
from preddbg.ui.panels.levels.ring_dial import RingDial
from preddbg.ui.panels.levels.rows import height_of
from preddbg.ui.panels.levels.view import TimelineView
from preddbg.ui.panels.panel import Panel
from preddbg.ui.session import Session

_FOOT_PIXELS = 3
_SHORT_PIXELS = 850  # in a lower window the lanes are folded
_MOST_OF_WINDOW = 0.225  # of its height, that the lanes ask for


class Breadcrumb(LinkedText):
    """Where there is no room for all of it, the outer links give way whole."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._crumbs: Sequence[Link] = ()
        self._last = ""
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.setWordWrap(False)
        self.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)

    def show_crumbs(self, crumbs: Sequence[Link], last: str) -> None:
        self._crumbs, self._last = crumbs, last
        for dropped in range(len(crumbs) + 1):
            text = joined(["…" if 0 < dropped < len(crumbs) else "", *crumbs[dropped:], last], " › ")
            if self.fontMetrics().horizontalAdvance(str(text)) < self.width() - 4:
                self.set_text(text)
                return
        self.set_text()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.show_crumbs(self._crumbs, self._last)


class LevelsPanel(Panel):
    """Keeps the Timeline of the open run, and tells it of findings, flips and the steps in focus."""

    own_keys = (
        ("Zoom in or out", "W, S, wheel"),
        ("Pan", "A, D, drag"),
        ("Zoom to a span", "double click"),
        ("Show it all", "F"),
    )

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.view = TimelineView(session)
        self.overview = Overview(self.view)
        self.dial = RingDial()
        self.extent = plain_label(muted=True)
        self.breadcrumb = Breadcrumb(session)
        self.buttons = {
            "zoom-out": _button("Zoom out (S)", partial(self.view.zoom, 2)),
            "zoom-in": _button("Zoom in (W)", partial(self.view.zoom, 0.5)),
            "screen-full": _button("Show the whole run (F)", self.view.fit),
        }
        self.heading = self._make_heading()
        self.setFocusProxy(self.view)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(10, 0, 10, _FOOT_PIXELS)
        layout.addWidget(self.view, 1)
        layout.addWidget(self.dial)
        self._show_icons()
        self.view.span_changed.connect(self._show_extent)
        session.opened.connect(self.view.forget_zoom)
        session.findings_changed.connect(self._on_saved)
        session.focus_changed.connect(self._on_saved)

    def wanted_height(self) -> int | None:
        if (timeline := self.view.timeline) is None:
            return None
        window = self.window().height()
        room = int(window * _MOST_OF_WINDOW)
        lanes = timeline.lanes()
        if window < _SHORT_PIXELS or height_of(lanes, tight=True) > room:
            lanes = timeline.lanes(folded=True)
        return min(max(room, height_of(lanes, tight=True)), height_of(lanes)) + _FOOT_PIXELS

    def minimumSizeHint(self) -> QSize:
        timeline = self.view.timeline
        return QSize(
            300, height_of(timeline.lanes(folded=True), tight=True) + _FOOT_PIXELS if timeline else 60
        )

    def theme_changed(self) -> None:
        self._show_icons()
        self._show_extent()
        self.overview.redraw()
        self.saved_changed()

    def drop_trace(self) -> None:
        self.view.show_timeline(None)

    def trace_changed(self) -> None:
        timeline = Timeline(self.session.analysis)
        timeline.show_flipped(self.session.flipped_steps)
        self.view.show_timeline(timeline)
        self.overview.redraw()

    def saved_changed(self) -> None:
        if timeline := self.view.timeline:
            timeline.show_findings(self.session.unmuted_findings)
            timeline.show_focus(self.session.focus_mask)
            self.view.redraw()
            self.updateGeometry()
            self.content_resized.emit()

    def cursor_moved(self) -> None:
        session, step = self.session, self.session.cursor
        ring = session.trace.capture.ring
        self.view.show_cursor()
        self.overview.update()
        self.dial.show_ring(ring, ring_index(session.trace, step) if ring else None)
        self.breadcrumb.show_crumbs(crumbs_to(session.analysis, step), f"step {step}")

    def _make_heading(self) -> QWidget:
        heading = QWidget()
        layout = QHBoxLayout(heading)
        layout.setContentsMargins(6, 0, 0, 0)
        layout.setSpacing(2)
        layout.addWidget(self.overview, 1)
        layout.addSpacing(6)
        layout.addWidget(self.extent)
        layout.addWidget(self.breadcrumb, 1)
        layout.addSpacing(8)
        for button in self.buttons.values():
            layout.addWidget(button)
        return heading

    def _show_icons(self) -> None:
        for name, button in self.buttons.items():
            button.setIcon(icon(name, muted=True))

    def _show_extent(self) -> None:
        """Its width is fixed, so that the overview stays still under a drag."""
        if timeline := self.view.timeline:
            steps, digits = (
                timeline.axis.steps_in(self.view.rows.view),
                len(str(len(timeline.axis.positions))),
            )
            self.extent.setFixedWidth(self.fontMetrics().horizontalAdvance(f"steps – {'0' * 2 * digits}") + 4)
            self.extent.setText(f"steps {steps.start}–{steps.stop - 1}")


def _button(tip: str, callback: Callable[[], None]) -> QToolButton:
    button = QToolButton()
    button.setToolTip(tip)
    button.setStyleSheet("QToolButton { padding: 0 }")
    button.clicked.connect(lambda: callback())
    return button
