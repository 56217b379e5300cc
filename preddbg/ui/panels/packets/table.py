"""The packet list's view: its keys, clicks and column widths."""

from collections.abc import Iterable
from typing import cast

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QFontMetrics, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QRegion
from PySide6.QtWidgets import QHeaderView, QTableView

from preddbg.pm4.opcodes import opcode_name
from preddbg.trace.verdicts import Race, Verdict
from preddbg.ui.panels.packets.delegate import ARROW_WIDTH, RAIL_PITCH, PacketDelegate
from preddbg.ui.panels.packets.model import Column, PacketModel
from preddbg.ui.session import Session
from preddbg.ui.tables import RowTable
from preddbg.ui.theme import colours, mono_font, ui_font, verdict_look

_Key = Qt.Key
_PICKING = Qt.KeyboardModifier.ShiftModifier | Qt.KeyboardModifier.ControlModifier
_SAMPLED_STEPS = 20_000  # enough to find the longest name
_CONTEXT_ROWS = 2  # kept in view around the cursor


class PacketTable(RowTable):
    """The cursor is the selection. A second, picked row is what to run to or copy up to."""

    def __init__(self, session: Session) -> None:
        self.packets = PacketModel(session)
        super().__init__(self.packets)
        self._session = session
        delegate = PacketDelegate(self, self.packets)
        self.setItemDelegate(delegate)
        self.font_changed.connect(delegate.take_fonts)
        self.setSelectionMode(QTableView.SelectionMode.NoSelection)
        self.setAutoScroll(False)
        # Qt scrolls an opaque widget by moving its pixels, and repaints any other whole.
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.horizontalHeader().setSectionResizeMode(Column.SUMMARY, QHeaderView.ResizeMode.Stretch)
        self.resized.connect(self.show_cursor)

    def rebuild(self) -> None:
        """Work out the rows again, and leave the cursor's row where it is on screen."""
        bar, row = self.verticalScrollBar(), self.packets.cursor_row
        top, offset = bar.value(), None if row is None else row - bar.value()
        self.packets.rebuild()
        self.packets.cursor_row, self.packets.picked_row = (
            self.packets.rows.row_of(self._session.cursor),
            None,
        )
        self.updateGeometries()
        if offset is not None and 0 <= offset < self._page():
            top = self.packets.rows.row_before(self._session.cursor) - offset
        bar.setValue(top)

    def fit_columns(self) -> None:
        trace = self._session.trace
        digit = QFontMetrics(mono_font(0.95)).horizontalAdvance("0" * 10) / 10
        looks = [
            verdict_look(each)
            for each in Verdict
            if int(each) in trace.step_verdicts or each is Verdict.DRAWN
        ]
        if int(Verdict.UNKNOWN) in trace.step_verdicts:
            looks.append(verdict_look(Verdict.UNKNOWN, Verdict.SKIPPED))
        if trace.work_races.any():
            looks.append(verdict_look(Verdict.DRAWN, race=Race.NO_WAIT))
        opcodes = set(trace.steps.opcode_column[:_SAMPLED_STEPS].tolist()) - {-1}
        longest = max((len(opcode_name(each, trace.chip.generation) or "") for each in opcodes), default=0)
        letters, rails = (
            min(max(longest, 18), 19 if self.width() < 700 else 26),
            int(trace.steps.level_column.max()) + 1,
        )
        advance = QFontMetrics(ui_font(bold=True)).horizontalAdvance
        self.setColumnWidth(Column.GUTTER, 26)
        self.setColumnWidth(Column.STEP, round(digit * max(len(str(len(trace.steps))), 4)) + 9)
        self.setColumnWidth(Column.PACKET, round(digit * letters) + rails * RAIL_PITCH + 10)
        self.setColumnWidth(Column.VERDICT, max(advance(str(look)) for look in looks) + 10)

    def show_cursor(self) -> None:
        model = self.packets
        if not model.is_current:
            return
        old, model.cursor_row = model.cursor_row, model.rows.row_of(self._session.cursor)
        if old is None or model.cursor_row is None:
            self.viewport().update()
        else:
            self._repaint(old, model.cursor_row)
        self.pick(None)
        self._scroll_to(model.rows.row_before(self._session.cursor))

    def pick(self, row: int | None) -> None:
        self._repaint(self.packets.picked_row, row)
        self.packets.picked_row = row

    def set_folded(self, step: int, folded: bool) -> None:
        model = self.packets
        if run := model.rows.run_at(step):
            model.opened -= {each for each in model.opened if run.start <= each < run.start + run.size}
            model.opened |= set() if folded else {run.start}
            top = self.verticalScrollBar().value()
            self.rebuild()
            self.verticalScrollBar().setValue(top)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), colours().panel)
        # A cell's text can run on into an empty neighbour, so rows are painted whole.
        exposed = cast(Iterable[QRect], event.region())
        rows = (QRect(0, each.top(), self.viewport().width(), each.height()) for each in exposed)
        super().paintEvent(QPaintEvent(sum(rows, QRegion())))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        model, key, picking = self.packets, event.key(), event.modifiers() & _PICKING
        count = len(model.rows)
        moves: dict[int, int] = {
            _Key.Key_Up: -1,
            _Key.Key_Down: 1,
            _Key.Key_PageUp: -self._page(),
            _Key.Key_PageDown: self._page(),
            _Key.Key_Home: -count,
            _Key.Key_End: count,
        }
        if key in moves and count:
            row = model.rows.row_before(self._session.cursor) + (model.cursor_row is None and moves[key] < 0)
            start = model.picked_row if picking and model.picked_row is not None else row
            row = min(max(start + moves[key], 0), count - 1)
            if picking:
                self.pick(row)
                self._scroll_to(row)
            else:
                self._session.debugger.go_to_step(int(model.rows.steps[row]), jump=abs(moves[key]) == count)
        elif key in (_Key.Key_Left, _Key.Key_Right):
            self.set_folded(self._session.cursor, key == _Key.Key_Left)
        else:
            event.ignore()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        index = self.indexAt(event.position().toPoint())
        if not index.isValid() or event.button() != Qt.MouseButton.LeftButton:
            return
        line, debugger = self.packets.line(index.row()), self._session.debugger
        past_rails = event.position().x() - self.visualRect(index).left() - (line.level + 1) * RAIL_PITCH
        if event.modifiers() & _PICKING:
            self.pick(index.row())
        elif index.column() == Column.GUTTER:
            debugger.breakpoints.toggle_step(line.step)
        elif index.column() == Column.PACKET and line.fold_arrow and past_rails < ARROW_WIDTH + 2:
            self.set_folded(line.step, self.packets.rows.fold(index.row()) is None)
        else:
            top = self.verticalScrollBar().value()
            debugger.go_to_step(line.step)
            self.verticalScrollBar().setValue(top)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        index = self.indexAt(event.position().toPoint())
        if (
            index.isValid()
            and index.column() != Column.GUTTER
            and (fold := self.packets.rows.fold(index.row()))
        ):
            self.set_folded(fold.start, False)

    def _page(self) -> int:
        return max(self.viewport().height() // self.verticalHeader().defaultSectionSize(), 1)

    def _scroll_to(self, row: int) -> None:
        """Scroll just enough after a step, and centre the row after a jump."""
        bar, page = self.verticalScrollBar(), self._page()
        margin = min(_CONTEXT_ROWS, (page - 1) // 2)
        if bar.value() - 2 <= row <= bar.value() + page + 1:
            bar.setValue(min(max(bar.value(), row + margin + 1 - page), row - margin))
        else:
            bar.setValue(row - page // 2)

    def _repaint(self, *rows: int | None) -> None:
        for row in rows:
            if row is not None:
                self.viewport().update(0, self.rowViewportPosition(row), self.width(), self.rowHeight(row))
