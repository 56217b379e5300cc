"""The Submission levels panel: the whole run as lanes, with the call stack at the cursor."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QHBoxLayout, QSizePolicy, QToolButton, QVBoxLayout, QWidget

from preddbg.analysis.naming.text import Link, Target, joined
from preddbg.analysis.rules.findings import Severity
from preddbg.analysis.summaries.submission import Cost, ring_index, ring_marks, script_cost
from preddbg.capture.model import Level
from preddbg.plain_text import counted
from preddbg.trace.trace import Trace
from preddbg.ui.linked_text import LinkedText, plain_label
from preddbg.ui.panels.levels.lanes import DRAWS, IB1, IB2, LANE_NAMES, RING, Lane, lanes_of
from preddbg.ui.panels.levels.ring_dial import RingDial
from preddbg.ui.panels.levels.timeline import Mark
from preddbg.ui.panels.levels.view import TimelineView
from preddbg.ui.panels.panel import Panel
from preddbg.ui.session import Session
from preddbg.ui.theme import SEVERITY_SHAPES, colours

_MOST_FLIP_MARKS = 2000
_LONGEST_NAME = 32


def marks_of_run(trace: Trace, cost: Cost, flipped: NDArray[np.intp]) -> Iterator[Mark]:
    c = colours()
    for each in cost.lists:
        yield Mark(each.step + 1, RING, f"called from the ring: {each.because}", c.warning, is_remark=True)
    for mark in ring_marks(trace):
        colour = {"read": c.changed, "write": c.link, "wrap": c.muted}[mark.name]
        tip = "The ring wraps here" if mark.name == "wrap" else f"The ring's {mark.name} pointer"
        yield Mark(mark.position, IB1 if mark.name == "wrap" else IB2, mark.name, colour, tip)
    for step in flipped[:: len(flipped) // _MOST_FLIP_MARKS + 1].tolist():
        yield Mark(step + 0.5, DRAWS, "", c.edit, "Flipped by a what-if")


class LevelsPanel(Panel):
    own_keys = (("Zoom in or out", "W, S, wheel"), ("Pan", "A, D, drag"), ("Show it all", "F"))

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._lanes: Sequence[Lane] = ()
        self._fixed_marks: list[Mark] = []
        self.view = TimelineView(session)
        self.dial = RingDial()
        self.cost = plain_label()
        self.breadcrumb = LinkedText(session, muted=True)
        self.heading = self._make_heading()
        self.setFocusProxy(self.view)
        names = QVBoxLayout()
        names.setSpacing(0)
        for name in LANE_NAMES:
            names.addWidget(plain_label(name, muted=True), 1)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(10, 0, 10, 4)
        layout.addLayout(names)
        layout.addWidget(self.view, 1)
        layout.addWidget(self.dial)
        session.opened.connect(self.view.forget_zoom)
        session.findings_changed.connect(self._on_saved)

    def sizeHint(self) -> QSize:
        spare = 7 if self.window().height() < 850 else 12
        return QSize(800, len(LANE_NAMES) * (self.fontMetrics().height() + spare) + 4)

    def theme_changed(self) -> None:
        self.trace_changed()
        self.saved_changed()

    def drop_trace(self) -> None:
        self._lanes = ()
        self.view.timeline.show_lanes((), ())

    def trace_changed(self) -> None:
        cost = script_cost(self.session.analysis)
        self._lanes = lanes_of(self.session.analysis)
        self._fixed_marks = list(marks_of_run(self.session.trace, cost, self.session.flipped_steps))
        lists = f"{counted(len(cost.lists), 'list')} called from the ring. " if cost.lists else ""
        self.cost.setText(f"{lists}Cost: {cost}" if str(cost) else "")
        self.cost.setToolTip(self.cost.text())
        self.cost.setStyleSheet(f"color: {colours().warning.name()}")

    def saved_changed(self) -> None:
        self.view.show_lanes(self._lanes, [*self._fixed_marks, *self._finding_marks()])

    def cursor_moved(self) -> None:
        session, step = self.session, self.session.cursor
        trace = session.trace
        self.view.show_cursor()
        self.dial.show_ring(trace.capture.ring, ring_index(trace, step) if trace.capture.ring else None)
        stack, crumbs = trace.steps.stack(step), list[Link | str]()
        if len(trace.capture.submits) > 1:
            crumbs.append(
                Link(f"Submit {stack[0].submit}", Target.STEP, trace.submit_starts[stack[0].submit])
            )
        # A level links to the call that leads on from it, and the innermost to its first packet.
        for visit, inner in zip(stack, [*stack[1:], None], strict=True):
            name = session.names.visit(visit)[:_LONGEST_NAME]
            words = name.capitalize() if visit.level is Level.RING else f"{visit.level.name} {name}"
            call = inner.entry_step if inner else None
            crumbs.append(Link(words, Target.STEP, visit.first_step if call is None else call))
        self.breadcrumb.set_text(joined([*crumbs, f"step {step}"], " › "))

    def _make_heading(self) -> QWidget:
        self.cost.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.breadcrumb.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.breadcrumb.setWordWrap(False)
        self.breadcrumb.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        fit = QToolButton()
        fit.setText("Fit")
        fit.setToolTip("Show the whole run (F). The wheel zooms, and a drag pans.")
        fit.setStyleSheet("padding: 0 5px")
        fit.clicked.connect(self.view.fit)
        heading = QWidget()
        layout = QHBoxLayout(heading)
        layout.setContentsMargins(12, 0, 0, 0)
        layout.addWidget(self.cost, 6)
        layout.addWidget(self.breadcrumb, 5)
        layout.addWidget(fit)
        return heading

    def _finding_marks(self) -> Iterator[Mark]:
        """The worst are drawn last, on top."""
        steps, order = self.session.trace.steps, list(Severity)
        for each in sorted(self.session.unmuted_findings, key=lambda each: -order.index(each.severity)):
            shape, colour = SEVERITY_SHAPES[each.severity], colours().severity(each.severity)
            yield Mark(
                each.step + 0.5, steps.visit(each.step).level, shape, colour, f"{each.id}: {each.message}"
            )
