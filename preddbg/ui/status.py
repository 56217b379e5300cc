"""The status bar: what stopped the run, the progress of long work, and where the cursor is."""

import numpy as np
from PySide6.QtWidgets import QLabel, QProgressBar, QSizePolicy, QStatusBar, QToolButton

from preddbg.plain_text import counted, printable
from preddbg.trace.verdicts import Verdict
from preddbg.ui.linked_text import plain_label, plain_tip
from preddbg.ui.session import Session
from preddbg.ui.theme import RACE_SHAPE, Look, colours, verdict_look


class StatusBar(QStatusBar):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.setSizeGripEnabled(False)
        self.setContentsMargins(8, 0, 8, 0)
        self.message = plain_label()
        self.message.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.task = plain_label(muted=True)
        self.progress = QProgressBar()
        self.progress.setTextVisible(False)
        self.progress.setMaximum(1000)
        self.progress.setFixedWidth(160)
        self.cancel = QToolButton()
        self.cancel.setText("Cancel")
        self.cancel.clicked.connect(session.cancel)
        self.totals = QLabel()
        self.position = plain_label(muted=True)
        self.addWidget(self.message, 1)
        for widget in (self.task, self.progress, self.cancel, self.totals, self.position):
            self.addPermanentWidget(widget)
        self._show_busy(False)
        self._is_complaint = False
        session.said.connect(self._say)
        session.progressed.connect(self._progressed)
        session.idled.connect(self._idled)
        session.cursor_moved.connect(self._moved)
        session.trace_changed.connect(self._traced)
        session.theme_changed.connect(self._traced)

    def _say(self, text: str, is_complaint: bool = False) -> None:
        if is_complaint != self._is_complaint:
            self._is_complaint = is_complaint
            self.message.setStyleSheet(f"color: {colours().error.name()}" if is_complaint else "")
        if text != self.message.text():
            self.message.setText(printable(text))
            self.message.setToolTip(plain_tip(text) if text else "")

    def _progressed(self, title: str, fraction: float) -> None:
        self.task.setText(printable(title))
        self.progress.setValue(round(1000 * fraction))
        self._show_busy(True)

    def _idled(self) -> None:
        self._show_busy(False)

    def _show_busy(self, busy: bool) -> None:
        for widget in (self.task, self.progress, self.cancel):
            widget.setVisible(busy)

    def _moved(self) -> None:
        self._say("")
        self.position.setText(f"step {self._session.cursor:,} of {len(self._session.trace.steps) - 1:,}")

    def _traced(self) -> None:
        if not self._session.is_open:
            return
        trace, c = self._session.trace, colours()
        counts = np.bincount(trace.work_verdicts[~trace.work_races], minlength=len(Verdict)).tolist()
        totals = [*zip(counts, map(verdict_look, Verdict), strict=True)]
        totals.append((int(trace.work_races.sum()), Look(RACE_SHAPE, "raced", c.race)))
        parts = [(f"{look.shape} {count:,} {look.word}", look.colour) for count, look in totals if count]
        if edits := len(self._session.debugger.what_if):
            parts.append((f"✎ {counted(edits, 'what-if edit')}", c.edit))
        gap = "&nbsp;" * 4
        self.totals.setText(
            "".join(f'<span style="color: {hue.name()}">{text}</span>{gap}' for text, hue in parts)
        )
        widest = f"step {len(trace.steps):,} of {len(trace.steps):,} "
        self.position.setFixedWidth(self.fontMetrics().horizontalAdvance(widest))
        self._moved()
