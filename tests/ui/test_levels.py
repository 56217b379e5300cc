import struct
from itertools import combinations

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, QRectF, Qt
from PySide6.QtGui import QFontMetricsF, QHelpEvent, QImage, QPainter, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QToolTip

from preddbg.analysis.timeline.axis import kept_inside
from preddbg.analysis.timeline.labels import text_of
from preddbg.analysis.timeline.lanes import Kind
from preddbg.ui.panels.levels.cursor import draw_cursor, place_link
from preddbg.ui.panels.levels.drawing import draw_lanes
from preddbg.ui.panels.levels.panel import LevelsPanel
from preddbg.ui.panels.levels.rows import Rows, height_of
from preddbg.ui.theme import colours
from tests import streams as s
from tests.ui.driving import click, load, press, sample

LEFT = Qt.MouseButton.LeftButton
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
FRAMES = """// @chip xbox-one-x
// @buffer q size=4096 zeroed
// @buffer pFlag = 1
pWorker->SetPredicationBuffer(pFlag, 0, 0);
pWorker->Draw(3, 0);
pWorker->FinishCommandList(FALSE, &pList);
for (int frame = 0; frame < 3; ++frame) {
    PIXBeginEvent(ctx, 0, L"Proxy boxes with a long name");
    for (int i = 0; i < 30; ++i) {
        ctx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, q, i * 64, 256);
        ctx->Draw(3, 0); // @samples i % 3
        ctx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, q, i * 64 + 8, 256);
    }
    PIXEndEvent(ctx);
    for (int i = 0; i < 30; ++i) {
        PIXBeginEvent(ctx, 0, L"Prop");
        ctx->SetPredicationFromQuery(
            D3D11_QUERY_OCCLUSION, q, i * 64, D3D11X_SET_PREDICATION_FROM_QUERY_SKIP_IF_INVISIBLE);
        ctx->Draw(3, 0);
        PIXEndEvent(ctx);
    }
    ctx->ExecuteCommandList(pList, FALSE);
    pSwapChain->Present(1, 0);
}
"""
LINKED = [s.COUNT_ON, *s.query(s.draw(0)), *[s.draw() for _ in range(50)], s.IF_Q, s.draw(), s.draw_if()]


class Recorder(QPainter):
    """Notes each text that is drawn, with the rectangle that its font gives it."""

    def __init__(self, device):
        super().__init__(device)
        self.texts = []

    def drawText(self, at, text):
        metrics = QFontMetricsF(self.font())
        rect = QRectF(at.x(), at.y() - metrics.ascent(), metrics.horizontalAdvance(text), metrics.height())
        self.texts.append((text, rect))


def written(rows, spot):
    image = QImage(1, 1, QImage.Format.Format_RGB32)
    with Recorder(image) as painter:
        draw_cursor(painter, rows, spot, labels=draw_lanes(painter, rows))
    return painter.texts


def texts(view):
    return [text for text, _ in written(view.rows, view.spot)]


def view_of(window, source):
    load(window, source)
    return window.panel(LevelsPanel).view


def tip_at(view, point):
    QApplication.sendEvent(view, QHelpEvent(QHelpEvent.Type.ToolTip, point, point))
    text = QToolTip.text()
    QToolTip.hideText()
    return text


def drag(widget, start, across):
    QTest.mousePress(widget, LEFT, pos=start)
    QTest.mouseMove(widget, start + QPoint(across, 0))
    QTest.mouseRelease(widget, LEFT, pos=start + QPoint(across, 0))


def badge_at(view, number):
    return next(each for each in place_link(view.rows, view.spot) if each.end.badge == number)


@pytest.fixture
def panel(window):
    load(window, s.capture(OUTER, s.placed(s.IB2, INNER), s.words(s.P, 0)))
    return window.panel(LevelsPanel)


@pytest.fixture
def thousand(window):
    load(window, s.capture([s.draw() for _ in range(999)]))
    return window.panel(LevelsPanel)


def test_a_click_goes_there_and_the_breadcrumb_follows(window, panel):
    click(panel.view, panel.view.point_of(6, Kind.IB2))
    assert window.session.cursor == 6
    assert str(panel.breadcrumb.content) == f"IB1 {s.IB:#x} › IB2 {s.IB2:#x} › step 6"
    panel.breadcrumb.setFocus()
    press(window, "Tab", "Return")
    assert window.session.cursor == 4


def test_a_narrow_breadcrumb_drops_whole_links(window, panel):
    window.session.debugger.go_to_step(6)
    whole = f"… › IB2 {s.IB2:#x} › step 6"
    panel.breadcrumb.resize(panel.fontMetrics().horizontalAdvance(whole) + 10, 20)
    assert str(panel.breadcrumb.content) == whole


def test_hovering_gives_the_name_the_steps_and_the_counts(panel):
    view = panel.view
    assert "Draw 1: ✕ skipped" in tip_at(view, view.point_of(2, Kind.DRAWS))
    tip = tip_at(view, view.point_of(3, Kind.IB1))
    assert f"{s.IB:#x}" in tip
    assert "Steps 1–7: 1 of 4 skipped" in tip


def test_zoom_and_pan_by_key_wheel_drag_and_button(window, thousand):
    view = thousand.view
    press(window, "Alt+0", "W", "D")
    low, high = view.span
    assert (high - low, low > 0) == (pytest.approx(500), True)
    middle = view.rect().center()
    drag(view, middle, -100)
    assert view.span[0] == pytest.approx(low + 100 / view.rows.view.scale)
    press(window, "F")
    assert (view.span, thousand.extent.text()) == ((0, 1000), "steps 0–999")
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
    QApplication.sendEvent(view, wheel)
    assert 0 < view.span[0] < view.span[1] < 1000
    press(window, "F5")
    assert view.span[0] < 999.5 < view.span[1]
    for name, size in (("screen-full", 1000), ("zoom-in", 500), ("zoom-in", 250), ("zoom-out", 500)):
        click(thousand.buttons[name])
        assert view.span[1] - view.span[0] == pytest.approx(size)


def test_the_overviews_handles_zoom_its_box_pans_and_a_double_click_fits(thousand):
    view, overview = thousand.view, thousand.overview
    whole = overview.box()
    drag(overview, QPoint(round(whole.right()), 8), -round(whole.width() / 2))
    assert view.span == pytest.approx((0, 500), abs=3)
    drag(overview, QPoint(round(whole.left()), 8), round(whole.width() / 4))
    assert view.span == pytest.approx((250, 500), abs=3)
    drag(overview, overview.box().center().toPoint(), round(whole.width() / 4))
    assert view.span == pytest.approx((500, 750), abs=5)
    QTest.mouseDClick(overview, LEFT)
    assert view.span == (0, 1000)


def test_a_click_on_a_frame_or_a_double_click_on_a_span_zooms_to_it(window):
    view = view_of(window, FRAMES)
    starts = window.session.trace.submit_starts
    click(view, view.point_of(starts[1] + 50, Kind.FRAMES))
    assert view.span == pytest.approx((starts[1], starts[2]), abs=(starts[2] - starts[1]) / 40)
    region = next(each for each in window.session.analysis.markers.regions if each.first_step > starts[1])
    point = view.point_of(region.first_step + 20, Kind.MARKERS)
    click(view, point)
    QTest.mouseDClick(view, LEFT, pos=point)
    assert view.span == pytest.approx((region.first_step, region.last_step + 1), abs=6)


def test_one_skipped_draw_shows_among_thousands(window):
    many = [s.draw() for _ in range(5000)]
    view = view_of(window, s.capture([s.IF_P, *many, s.draw_if(), *many], s.words(s.P, 0)))
    image, at = view.grab().toImage(), view.point_of(5002, Kind.DRAWS)
    near = {image.pixelColor(at + QPoint(x, y)).name() for x in range(-6, 7) for y in range(-14, 15)}
    assert colours().tint(colours().skipped, 0.8).name() in near


def test_the_links_badges_lead_to_the_query_the_predicate_and_the_draw(window):
    view = view_of(window, s.capture(LINKED, s.zeros(s.Q)))
    debugger = window.session.debugger
    for number, step in ((1, 4), (2, 55), (3, 57)):
        debugger.go_to_step(57)
        click(view, badge_at(view, number).rect.center().toPoint())
        assert debugger.step == step
    assert {"saw no samples", "SET_PREDICATION at step 55", "Draw 53"} <= set(texts(view))


def test_an_end_out_of_view_is_an_arrow_at_the_edge_that_still_leads_there(window):
    view = view_of(window, s.capture(LINKED, s.zeros(s.Q)))
    window.session.debugger.go_to_step(57)
    press(window, "Alt+0", "W", "W")
    source = badge_at(view, 1)
    assert (source.arrow, badge_at(view, 2).arrow) == (-1, 0)
    assert source.extent.left() == pytest.approx(view.rows.frame.left())
    click(view, source.rect.center().toPoint())
    assert view.span[0] <= window.session.cursor == 4


def test_a_click_on_a_finding_goes_to_it(window):
    view = view_of(window, sample("query_overlap_one_x"))
    finding = min(window.session.findings, key=lambda each: (each.severity.rank, each.step))
    point = view.point_of(finding.step, Kind.FINDINGS)
    assert finding.id in tip_at(view, point)
    click(view, point)
    assert window.session.cursor == finding.step


def test_steps_out_of_focus_are_dimmed(window, thousand):
    view = thousand.view
    points = [view.point_of(step, Kind.IB1) for step in (300, 700)]
    before = [view.grab().toImage().pixelColor(point) for point in points]
    window.session.set_focus(np.arange(1000) < 500)
    after = [view.grab().toImage().pixelColor(point) for point in points]
    assert (after[0] == before[0], after[1] == before[1]) == (True, False)


def test_a_list_says_why_it_runs_where_it_does_and_the_ruler_what_that_costs(window):
    view = view_of(window, LISTS)
    assert "2 lists called from the ring. Cost: 4 extra ring calls, 2 IB1 splits" in texts(view)
    assert any("uses SetPredicationBuffer" in text for text in texts(view))
    lanes = {lane.kind: lane for lane in view.timeline.lanes()}
    tip = tip_at(view, view.point_of(lanes[Kind.RING].starts[1], Kind.RING))
    assert "pSecond is called from the ring: it uses SetPredicationBuffer (line 4)" in tip
    remark = lanes[Kind.IB2].describe(0).remark[0]
    assert text_of(remark) == "← pFirst is called from IB1: it uses no predication buffer"


def wrapped_ring(tmp_path):
    ring, size = [0xFFFF1000] * 256, 256
    for number, dword in enumerate([dword for _ in range(8) for dword in s.write(s.P, 1)]):
        ring[(236 + number) % size] = dword
    path = tmp_path / "amdgpu_ring_gfx"
    path.write_bytes(struct.pack("<259I", 236, 20, 20, *ring))
    return path


def test_a_real_ring_shows_its_pointers_and_wrap(window, tmp_path):
    view = view_of(window, wrapped_ring(tmp_path))
    places = {text: rect.center().x() for text, rect in written(view.rows, view.spot)}
    assert places["read pointer"] < places["wrap"] < places["write pointer"]
    dial = window.panel(LevelsPanel).dial
    assert [entry[:2] for entry in dial.entries()][:2] == [("read", 236), ("write", 20)]
    assert dial.isVisible()


@pytest.mark.parametrize("name", ["frames", "ring", "recorded-frames", "no-wait-race", "gpu-hang"])
def test_no_label_is_cut_or_overprinted_at_any_width_or_zoom(window, tmp_path, name):
    sources = {"frames": FRAMES, "ring": wrapped_ring(tmp_path)}
    view = view_of(window, sources.get(name) or sample(name))
    timeline, debugger, rng = view.timeline, window.session.debugger, np.random.default_rng(1)
    count = 0
    for turn in range(50):
        if len(timeline.work) and turn % 3:
            debugger.go_to_draw(int(rng.integers(len(timeline.work))) + 1)
        else:
            debugger.go_to_step(int(rng.integers(len(debugger.trace.steps))))
        size = timeline.axis.length * 0.45 ** (turn % 7)
        low = view.spot.position - size * rng.uniform(-0.3, 1.3)
        height = height_of(timeline.lanes(folded=turn % 2 == 0), tight=turn % 4 < 2)
        rect = QRectF(0, 0, int(rng.integers(200, 2000)), height)
        rows = Rows(timeline, rect, *kept_inside(timeline.axis, low, low + size))
        labels = [(text, each.adjusted(0.1, 0.6, -0.1, -0.6)) for text, each in written(rows, view.spot)]
        count += len(labels)
        assert [text for text, each in labels if "…" in text or not rect.contains(each)] == []
        assert [(a, b) for (a, one), (b, other) in combinations(labels, 2) if one.intersects(other)] == []
    assert count > 400


def test_the_place_where_the_gpu_stopped_has_a_mark_that_leads_there(window):
    view = view_of(window, sample("gpu-hang"))
    (stop,) = window.session.trace.stops
    window.session.debugger.go_to_step(0)
    point = view.point_of(stop.step, Kind.POINTERS)
    assert "stopped here" in texts(view)
    assert "The GPU stopped" in tip_at(view, point)
    click(view, point)
    assert window.session.cursor == stop.step
