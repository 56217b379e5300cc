"""The whole window as a block of a figure."""

from typing import TypeVar

from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt
from PySide6.QtWidgets import QAbstractScrollArea, QApplication, QWidget

from preddbg.analysis.summaries.story import Story
from preddbg.capture.figure import Figure, On
from preddbg.debugger.debugger import Debugger
from preddbg.ui.figure.blocks import Block, slot_targets, span_targets
from preddbg.ui.figure.lifted_text import lift_text
from preddbg.ui.figure.material import Key, Material
from preddbg.ui.figure.painter import CroppingPainter
from preddbg.ui.notice import Notice
from preddbg.ui.panels.db_memory.panel import DbMemoryPanel
from preddbg.ui.panels.levels.panel import LevelsPanel
from preddbg.ui.panels.levels.rows import Rows
from preddbg.ui.panels.packets.panel import PacketsPanel
from preddbg.ui.panels.predication.panel import PredicationPanel
from preddbg.ui.panels.source.panel import SourcePanel
from preddbg.ui.theme import LIGHT, Mode, apply_theme, colours
from preddbg.ui.workspace import Workspace

_Widget = TypeVar("_Widget", bound=QWidget)

_LEAST_WIDTH_PIXELS, _HEIGHT_PIXELS = 1366, 880


def window_block(material: Material, story: Story, figure: Figure, scale: float) -> tuple[Block, int]:
    """Picture a second window that is never shown, and return it with its width.

    It knows no path and has no messages, so no folder's name can appear in it.
    """
    before = Mode.LIGHT if colours() is LIGHT else Mode.DARK
    window = material.new_window()
    workspace = _part(window, Workspace)
    try:
        apply_theme(Mode(figure.theme))
        workspace.session.theme_changed.emit()
        _show(workspace, material, story, figure)
        image, runs = lift_text(window, scale)
        whole = QRectF(window.rect())

        def paint(painter: CroppingPainter) -> None:
            painter.drawImage(whole, image)
            for run in runs:
                painter.setFont(run.font)
                painter.setPen(run.colour)
                painter.drawText(run.start, run.text)

        block = Block(height=whole.height(), paint=paint)
        _find_targets(workspace, story, block)
        return block, window.width()
    finally:
        window.hide()
        window.deleteLater()
        apply_theme(before)


def _show(workspace: Workspace, material: Material, story: Story, figure: Figure) -> None:
    window = workspace.window()
    debugger = Debugger(material.trace)
    debugger.keep(material.saved)
    debugger.check()
    window.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
    window.setWindowState(Qt.WindowState.WindowNoState)
    window.resize(max(figure.width_pixels, _LEAST_WIDTH_PIXELS), _HEIGHT_PIXELS)
    workspace.session.show(debugger)
    _part(window, Notice).hide()
    window.show()
    workspace.setUpdatesEnabled(True)
    workspace.arrange()
    _lay_out()
    workspace.share_space()
    for dock in workspace.docks:
        if dock.entry.title in (figure.tabs or ("Packets",)):
            dock.reveal()
    _lay_out()
    workspace.panel(PredicationPanel).leave_summary()
    debugger.go_to_step(story.steps[0])
    if story.subject.work is None:
        debugger.go_to_step(story.subject.step)
    else:
        debugger.go_to_draw(story.subject.work + 1)
    _lay_out()
    for panel in workspace.panels:
        panel.catch_up()
    workspace.heights.fit()
    workspace.panel(SourcePanel).editor.highlighter.finish()
    _lay_out()
    areas: list[QAbstractScrollArea] = list(window.findChildren(QAbstractScrollArea))
    for area in areas:  # scroll bars come and go by queued calls
        QApplication.sendPostedEvents(area, QEvent.Type.MetaCall)
    workspace.panel(DbMemoryPanel).area.heat.finish()


def _lay_out() -> None:
    """Layouts ask for each other in turn, so it takes a few rounds. No timer or input is handled."""
    for _ in range(3):
        QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)


def _part(window: QWidget, kind: type[_Widget]) -> _Widget:
    found = window.findChild(kind)
    assert found is not None
    return found


def _find_targets(workspace: Workspace, story: Story, block: Block) -> None:
    window = workspace.window()

    def add(widget: QWidget, key: Key, rect: QRectF) -> None:
        corner = QPointF(widget.mapTo(window, QPoint()))
        if QRectF(widget.rect()).contains(rect) and QRectF(window.rect()).contains(corner):
            block.targets[key] = rect.translated(corner)

    table = workspace.panel(PacketsPanel).table
    for row in range(max(table.rowAt(0), 0), len(table.packets.rows))[:100]:
        rect = QRectF(1, table.rowViewportPosition(row), table.viewport().width() - 2, table.rowHeight(row))
        add(table.viewport(), Key(On.PACKET, table.packets.line(row).step), rect)
    area = workspace.panel(DbMemoryPanel).area
    for key, rect in slot_targets(area.picture, story).items() if area.picture else ():
        if area.shows(rect):
            add(area.viewport(), key, area.on_screen(rect))
    view = workspace.panel(LevelsPanel).view
    rows = Rows(view.rows.timeline, QRectF(view.rect()).translated(view.mapTo(window, QPoint())), *view.span)
    block.targets |= span_targets(rows)
    block.step_rect = rows.step_rect
