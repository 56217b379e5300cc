"""The timeline's view: zoom, pan, hover and click."""

from collections.abc import Sequence

import pyqtgraph as pg
from pyqtgraph.GraphicsScene.mouseEvents import MouseClickEvent
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QHelpEvent, QKeyEvent, QWheelEvent
from PySide6.QtWidgets import QToolTip

from preddbg.ui.linked_text import plain_tip
from preddbg.ui.panels.levels.lanes import DRAWS, LANE_NAMES, Lane
from preddbg.ui.panels.levels.timeline import Mark, Timeline
from preddbg.ui.session import Session
from preddbg.ui.theme import colours

_REACH_PIXELS = 7  # how near a click must be to a small thing
_FEWEST_STEPS = 4
_Key = Qt.Key


class TimelineView(pg.GraphicsView):  # type: ignore[misc]
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._step_count = 0
        self.box = pg.ViewBox(enableMenu=False, invertY=True, defaultPadding=0)
        self.box.unregister()  # pyqtgraph warns at exit about each view that it lists
        self.box.setMouseEnabled(x=True, y=False)
        self.box.setRange(xRange=(0, 1), yRange=(0, len(LANE_NAMES)))
        self.setCentralItem(self.box)
        self.timeline = Timeline()
        self.cursor_line = pg.InfiniteLine()
        for item in (self.timeline, self.cursor_line):
            self.box.addItem(item, ignoreBounds=True)
        self.scene().sigMouseClicked.connect(self._clicked)

    @property
    def span(self) -> tuple[float, float]:
        low, high = self.box.viewRange()[0]
        return low, high

    def show_lanes(self, lanes: Sequence[Lane], marks: Sequence[Mark]) -> None:
        self.setBackground(colours().panel)
        self.cursor_line.setPen(colours().text, width=2)
        self.timeline.show_lanes(lanes, marks)
        low, high = self.span
        showed_all, self._step_count = high - low >= self._step_count - 0.01, len(self._session.trace.steps)
        self.box.setLimits(xMin=0, xMax=self._step_count, minXRange=min(_FEWEST_STEPS, self._step_count))
        if showed_all:
            self.fit()

    def forget_zoom(self) -> None:
        self._step_count = 0

    def fit(self) -> None:
        self.box.setXRange(0, self._step_count)

    def show_cursor(self) -> None:
        step, element = self._session.debugger.cursor
        position, (low, high) = (
            step + (element + 0.5) / max(len(self._session.trace.work.at(step)), 1),
            self.span,
        )
        self.cursor_line.setPos(position)
        if not low <= position <= high:
            self.box.translateBy(x=position - (low + high) / 2)

    def point_of(self, position: float, lane: int) -> QPoint:
        return QPoint(self.mapFromScene(self.box.mapViewToScene(QPointF(position, lane + 0.5))))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        low, high = self.span
        zooms: dict[int, float] = {_Key.Key_W: 0.5, _Key.Key_S: 2, _Key.Key_Plus: 0.5, _Key.Key_Minus: 2}
        pans: dict[int, float] = {_Key.Key_A: -0.2, _Key.Key_D: 0.2, _Key.Key_Left: -0.2, _Key.Key_Right: 0.2}
        key = event.key()
        if key in zooms:
            self.box.scaleBy(x=zooms[key], center=QPointF(min(max(self.cursor_line.value(), low), high), 0))
        elif key in pans:
            self.box.translateBy(x=pans[key] * (high - low))
        elif key == _Key.Key_F:
            self.fit()
        elif key in (_Key.Key_Comma, _Key.Key_Period):
            self._session.say(self._session.debugger.step_draw(key == _Key.Key_Comma).reason)
        else:
            event.ignore()

    def wheelEvent(self, event: QWheelEvent) -> None:
        low, high = self.span
        sideways, upward = event.angleDelta().x() / 120, event.angleDelta().y() / 120
        if abs(sideways) > abs(upward) or event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.box.translateBy(x=-(sideways + upward) * (high - low) / 10)
        else:
            self.box.scaleBy(x=0.7**upward, center=self.box.mapSceneToView(event.position()))

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and self.timeline.lanes:
            QToolTip.showText(event.globalPos(), self._tip(QPointF(event.pos())), self)
            return True
        return bool(super().viewportEvent(event))

    def _hit(self, point: QPointF) -> tuple[int, int, int | None, list[Mark]]:
        """The step, the lane, the span in it and the marks at a point of the scene."""
        at = self.box.mapSceneToView(point)
        x, number = at.x(), min(max(int(at.y()), 0), len(LANE_NAMES) - 1)
        reach, lane = _REACH_PIXELS * self.box.viewPixelSize()[0], self.timeline.lanes[number]
        step = min(max(int(x), 0), self._step_count - 1)
        marks = [m for m in self.timeline.marks if m.lane == number and abs(m.position - x) <= reach]
        here, nearby = lane.within(x, x), lane.within(x - reach, x + reach)
        if here:
            index = here[int(x % 1 * len(here))]
        else:
            sides = [each for each in (here.start - 1, here.start) if each in nearby]
            index = min(sides, key=lambda at: max(lane.starts[at] - x, x - lane.ends[at]), default=-1)
        if marks:
            step = min(
                int(min(marks, key=lambda mark: abs(mark.position - x)).position), self._step_count - 1
            )
        elif index >= 0:
            step = min(max(step, int(lane.starts[index])), int(lane.ends[index]) - 1)
        return step, number, None if index < 0 else index, marks

    def _tip(self, point: QPointF) -> str:
        step, number, index, marks = self._hit(point)
        lane, names = self.timeline.lanes[number], self._session.names
        lines = [f"Step {step}: {names.packet_name(step)}", names.summary(step)]
        if index is not None:
            extent = f", steps {lane.starts[index]} to {lane.ends[index] - 1}"
            prefix = "" if number == DRAWS else f"{LANE_NAMES[number]}: "
            lines.insert(
                0, prefix + lane.label(index) + extent * int(lane.ends[index] - lane.starts[index] > 1)
            )
        return plain_tip(*lines, *[mark.tip for mark in marks[:5]])

    def _clicked(self, event: MouseClickEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton or not self.timeline.lanes:
            return
        step, number, index, _ = self._hit(event.scenePos())
        if number == DRAWS and index is not None:
            self._session.debugger.go_to_draw(index + 1)
        else:
            self._session.debugger.go_to_step(step)
