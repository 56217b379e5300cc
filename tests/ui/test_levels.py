import struct
from dataclasses import replace

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QHelpEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QToolTip

from preddbg.analysis.summaries.submission import ring_marks
from preddbg.capture.model import Ring
from preddbg.emulator.run import emulate
from preddbg.ui.panels.levels.lanes import DRAWS, IB1, IB2, PREDICATE
from preddbg.ui.panels.levels.panel import LevelsPanel
from preddbg.ui.theme import colours
from tests import streams as s
from tests.ui.driving import click, load, press

INNER = [s.draw(), s.draw()]
OUTER = [s.IF_P, s.draw_if(), s.CLEAR, s.call(s.IB2, INNER), s.draw()]
LISTS = """// @buffer pFlag = 1
pPlain->Draw(3, 0);
pPlain->FinishCommandList(FALSE, &pFirst);
pWorker->SetPredicationBuffer(pFlag, 0, 0);
pWorker->Draw(3, 0);
pWorker->FinishCommandList(FALSE, &pSecond);
pCtx->ExecuteCommandList(pFirst, FALSE);
pCtx->ExecuteCommandList(pSecond, FALSE);
pCtx->ExecuteCommandList(pSecond, FALSE);
"""
HAZARD = """// @buffer pFlag = 1
pCtx->Dispatch(1, 1, 1); // @writes pFlag = 0
pCtx->SetPredicationBuffer(pFlag, 0, 0);
pCtx->SetPredicationBuffer(pFlag, 0, 0);
"""


@pytest.fixture
def panel(window):
    load(window, s.capture(OUTER, s.placed(s.IB2, INNER), s.words(s.P, 0)))
    return window.panel(LevelsPanel)


def spans(panel, lane):
    lane = panel.view.timeline.lanes[lane]
    return list(zip(lane.starts.tolist(), lane.ends.tolist(), strict=True))


def test_the_lanes_hold_the_buffers_the_predicate_and_the_draws(panel):
    assert [spans(panel, lane) for lane in (IB1, IB2, PREDICATE)] == [[(1, 8)], [(5, 7)], [(1, 3)]]
    assert [start for start, _ in spans(panel, DRAWS)] == [2, 5, 6, 7]
    assert panel.view.timeline.lanes[PREDICATE].label(0) == "✕ skip · buffer"


def test_a_click_goes_there_and_the_breadcrumb_follows(window, panel):
    click(panel.view.viewport(), panel.view.point_of(6.5, IB2))
    assert window.session.cursor == 6
    assert str(panel.breadcrumb.content) == f"Implied ring › IB1 {s.IB:#x} › IB2 {s.IB2:#x} › step 6"
    panel.breadcrumb.setFocus()
    press(window, "Tab", "Tab", "Return")
    assert window.session.cursor == 4


def test_hovering_names_the_draw_and_its_verdict(panel):
    at = panel.view.point_of(2.5, DRAWS)
    QApplication.sendEvent(panel.view.viewport(), QHelpEvent(QHelpEvent.Type.ToolTip, at, at))
    assert "Draw 1: ✕ skipped" in QToolTip.text()
    QToolTip.hideText()


def test_zoom_and_pan_by_key_wheel_and_drag(window):
    load(window, s.capture([s.draw() for _ in range(999)]))
    view = window.panel(LevelsPanel).view
    press(window, "Alt+0", "W", "D")
    low, high = view.span
    assert (high - low, low > 0) == (pytest.approx(500), True)
    middle = view.viewport().rect().center()
    QTest.mousePress(view.viewport(), Qt.MouseButton.LeftButton, pos=middle)
    QTest.qWait(20)
    QTest.mouseMove(view.viewport(), middle - QPoint(100, 0))
    QTest.mouseRelease(view.viewport(), Qt.MouseButton.LeftButton, pos=middle - QPoint(100, 0))
    assert view.span[0] > low
    press(window, "F")
    assert view.span == (0, 1000)
    wheel = QWheelEvent(
        QPointF(middle),
        QPointF(middle),
        QPoint(),
        QPoint(0, 120),
        Qt.MouseButton.NoButton,
        Qt.KeyboardModifier.NoModifier,
        Qt.ScrollPhase.NoScrollPhase,
        False,
    )
    QApplication.sendEvent(view.viewport(), wheel)
    assert 0 < view.span[0] < view.span[1] < 1000
    press(window, "F5")
    assert view.span[0] < 999.5 < view.span[1]


def test_one_skipped_draw_shows_among_thousands(window):
    many = [s.draw() for _ in range(5000)]
    load(window, s.capture([s.IF_P, *many, s.draw_if(), *many], s.words(s.P, 0)))
    view = window.panel(LevelsPanel).view
    image, at = view.viewport().grab().toImage(), view.point_of(5002, DRAWS)
    near = {image.pixelColor(at + QPoint(x, y)).name() for x in range(-3, 4) for y in range(-6, 7)}
    assert colours().tint(colours().skipped, 0.8).name() in near


def test_a_list_at_the_ring_shows_its_reason_and_cost(window):
    load(window, LISTS)
    panel = window.panel(LevelsPanel)
    assert panel.cost.text() == "2 lists called from the ring. Cost: 4 extra ring calls, 2 IB1 splits"
    remarks = [mark.text for mark in panel.view.timeline.marks if mark.is_remark]
    assert remarks == ["called from the ring: uses SetPredicationBuffer"] * 2
    load(window, HAZARD)
    assert panel.cost.text() == "Cost: 1 inserted wait, 1 inserted flush"


def test_a_real_ring_shows_its_pointers_and_wrap(window, tmp_path):
    ring, size = [0xFFFF1000] * 256, 256
    for number, dword in enumerate([dword for _ in range(8) for dword in s.write(s.P, 1)]):
        ring[(236 + number) % size] = dword
    path = tmp_path / "amdgpu_ring_gfx"
    path.write_bytes(struct.pack("<259I", 236, 20, 20, *ring))
    debugger = load(window, path)
    panel, steps = window.panel(LevelsPanel), debugger.trace.steps
    marks = {mark.text: mark.position for mark in panel.view.timeline.marks if len(mark.text) > 1}
    assert (marks["wrap"] - marks["read"], marks["write"]) == (4, len(steps))
    assert [entry[:2] for entry in panel.dial.entries()][:2] == [("read", 236), ("write", 20)]
    assert panel.dial.isVisible()


def test_jobs_out_of_ring_order_make_no_wrap():
    jobs = [s.submit([s.draw()], address=s.IB + offset) for offset in (512, 0)]
    capture = replace(s.capture([s.draw()]), submits=tuple(jobs), ring=Ring(s.IB, 256))
    assert ring_marks(emulate(capture)) == []
