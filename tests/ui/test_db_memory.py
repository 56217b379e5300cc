from dataclasses import replace
from itertools import combinations

import pytest
from PySide6.QtCore import QBuffer, QEvent, QPoint, QPointF, QRectF, Qt
from PySide6.QtGui import QHelpEvent, QPainter, QWheelEvent
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QToolTip

from preddbg.analysis.run import Analysis
from preddbg.analysis.slots.focus import focus_at
from preddbg.analysis.slots.uses import uses_of
from preddbg.analysis.slots.view import slot_view
from preddbg.trace.counters import DumpKind
from preddbg.ui.panels.db_memory.panel import DbMemoryPanel
from preddbg.ui.panels.db_memory.picture import SlotPicture
from preddbg.ui.theme import colours
from tests import streams as s
from tests.ui.driving import click, load, press, settle, type_text

OTHER = s.Q + 64
# Steps: 2 to 4 one query, 5 to 7 the other, 8 and 9 a chain of both, 10 the governed draw.
STREAM = [
    s.COUNT_ON,
    *s.query(s.draw(per_db=(0, 100, 0, 20))),
    *s.query(s.draw(8), slot=OTHER),
    s.IF_Q,
    s.predicate(s.ZPASS, OTHER, more=True),
    s.draw_if(),
]


@pytest.fixture
def panel(window):
    load(window, s.capture(STREAM, s.zeros(s.Q))).go_to_step(10)
    settle(window)
    return window.panel(DbMemoryPanel)


def click_at(panel, rect):
    panel.area.scroll_to(rect)
    click(panel.area.viewport(), panel.area.on_screen(rect).center().toPoint())


def rect_of(panel, target):
    return next(spot.rect for spot in panel.area.picture.spots if spot.target == target)


def picture_of(count, width, **options):
    chip = replace(s.GFX9, db_count=count, db_mask=(1 << count) - 1 & ~2)
    trace = s.run([s.COUNT_ON, *s.query(s.draw(9000)), s.IF_Q], s.zeros(s.Q, 512), chip=chip)
    return SlotPicture(slot_view(Analysis(trace), focus_at(Analysis(trace), 5), 5), width, **options)


@pytest.mark.parametrize("count", [4, 8, 16, 24])
@pytest.mark.parametrize(("width", "fit_height"), [(360, None), (490, 260), (900, None)])
def test_nothing_overlaps_or_is_cut_short(qapp, count, width, fit_height):
    picture = picture_of(count, width, fit_height=fit_height)
    texts = [(rect.adjusted(0.5, 0.5, -0.5, -0.5), text) for rect, text in picture.texts()]
    assert all(QRectF(0, 0, width, picture.height).contains(rect) and "…" not in text for rect, text in texts)
    assert [(a[1], b[1]) for a, b in combinations(texts, 2) if a[0].intersects(b[0])] == []
    strip = [picture.rect_of(s.Q + 8 * index, in_strip=True) for index in range(2 * count)]
    assert strip == sorted(strip, key=lambda rect: (rect.top(), rect.left()))


def test_a_location_finds_its_cell(qapp):
    picture = picture_of(8, 600)
    cell = picture.rect_of(s.Q + 16 * 2 + 8 + 4)
    assert [text for rect, text in picture.texts() if cell.contains(rect.center())] == ["✓", "query 0, DB2"]
    assert picture.rect_of(s.Q + 128) is None


def test_the_picture_is_real_text_in_an_svg(qapp):
    svg, file = QSvgGenerator(), QBuffer()
    svg.setOutputDevice(file)
    with QPainter(svg) as painter:
        picture_of(4, 500).paint(painter)
    assert ">9,000 samples → visible</text>" in file.data().data().decode()


def test_a_picked_link_is_kept_while_its_chain_is_in_force(window, panel):
    assert panel.view.focus.subject.location == s.Q
    click_at(panel, rect_of(panel, 1))
    press(window, "Shift+F11")
    assert [pair.difference for pair in panel.view.pairs] == ["assumed"] * 4


def test_a_picked_slot_stays_and_fills_in(window, panel):
    click(panel.area.picker)
    assert [action.text() for action in panel.menu.actions()][2:] == [
        "Slot 0 at 0x100001000",
        "Slot 1 at 0x100001040",
    ]
    click(panel.menu, panel.menu.actionGeometry(panel.menu.actions()[3]).center())
    window.session.debugger.go_to_step(4)
    assert (panel.view.focus.subject.location, panel.view.pairs[0].begin.valid) == (OTHER, False)
    press(window, "F11")
    assert panel.view.pairs[0].begin.changed
    load(window, s.capture([s.draw()]))
    assert panel.view is None


def test_a_cell_says_who_wrote_it(window, panel):
    click_at(panel, panel.area.picture.rect_of(s.Q + 24))
    assert "EVENT_WRITE at step 4 dumped a counter to 0x100001018" in panel.popup.chain.toPlainText()
    press(window, "Esc")
    assert not panel.popup.isVisible()


def test_a_link_in_the_picture_moves_the_cursor(window, panel):
    click_at(panel, next(rect for rect, text in panel.area.picture.texts() if text == "step 4"))
    assert window.session.cursor == 4


def test_one_dbs_samples_are_edited_by_keyboard(window, panel):
    window.session.debugger.go_to_step(8)
    panel.setFocus()
    press(window, "Down", "Down", "Right", "Right", "Return")
    (edit,) = panel.popup.edits
    assert edit.text() == "100"
    type_text(window, "x\r")
    assert edit.error
    assert panel.popup.isVisible()
    edit.selectAll()
    type_text(window, "7\r")
    assert [pair.difference for pair in panel.view.pairs] == ["0", "7", "0", "20"]
    assert panel.view.edited
    assert not panel.popup.isVisible()


def test_a_slots_link_pins_it_as_that_step_read_it(window, panel):
    window.session.debugger.go_to_step(0)
    link = window.session.names.slot(OTHER, 9)
    window.session.follow(link)
    press(window, "F11")
    assert (link.words, window.session.cursor) == ("slot 1", 1)
    assert (panel.view.focus.subject.location, panel.view.read_step) == (OTHER, 9)


def many_queries(count, chip=s.GFX9):
    """Query n counts n samples in DB1, and a predicate reads it. The last has no end."""
    stream, size = [s.COUNT_ON], 16 * chip.db_count
    for index in range(count - 1):
        counts = (0, index) + (0,) * (chip.db_count - 2)
        stream += [
            *s.query(s.draw(per_db=counts), slot=s.Q + size * index),
            s.predicate(s.ZPASS, s.Q + size * index),
        ]
    return s.capture([*stream, s.dump(s.Q + size * (count - 1))], s.zeros(s.Q, size * count), chip=chip)


def shown(window, source, step, size=(880, 300)):
    """The panel at a known size, with its heat map read."""
    debugger, panel = load(window, source), window.panel(DbMemoryPanel)
    panel.reveal()
    panel.setFixedSize(*size)
    debugger.go_to_step(step)
    settle(window)
    panel.area.heat.finish()
    return panel


def heat_point(panel, index, lane):
    heat = panel.area.heat.picture
    return panel.area.on_screen(heat.column_rect(index).intersected(heat.row_rect(lane))).center().toPoint()


def text_rect(picture, words):
    return next(each.rect for each in picture.ink.canvas.words if each.text == words)


def tip_at(panel, point):
    viewport = panel.area.viewport()
    QApplication.sendEvent(viewport, QHelpEvent(QEvent.Type.ToolTip, point, viewport.mapToGlobal(point)))
    text = QToolTip.text()
    QToolTip.hideText()
    return text


def test_the_heat_map_is_green_where_a_db_counted_and_amber_where_a_query_has_no_end(window):
    panel = shown(window, many_queries(9), 5)
    image = panel.area.viewport().grab().toImage()
    found = [image.pixelColor(heat_point(panel, *cell)) for cell in ((7, 1), (7, 2), (8, 2))]
    assert found == [colours().drawn, colours().raised, colours().tint(colours().warning, 0.62)]
    assert "slot 7, DB1: 7 samples" in tip_at(panel, heat_point(panel, 7, 1))


def test_a_heat_cell_pins_its_query_and_with_shift_compares(window):
    panel = shown(window, many_queries(9), 5)
    click(panel.area.viewport(), heat_point(panel, 6, 0))
    assert (panel.view.total, window.session.cursor, panel.area.picker.text()) == ("6", 5, "Pinned ▾")
    QTest.mouseClick(panel.area.viewport(), Qt.LeftButton, Qt.ShiftModifier, heat_point(panel, 3, 0))
    texts = [text for _, text in panel.area.picture.texts()]
    assert {"Slot 3", " saw 3"} <= set(texts)
    assert panel.area.heat.picture.view.compared == 3


def test_keys_walk_the_queries_compare_and_follow_again(window):
    panel = shown(window, many_queries(9), 5)
    panel.setFocus()
    press(window, "N", "N", "N", "C", "P")
    assert (panel.view.total, panel.area.heat.picture.view.compared) == ("2", 3)
    press(window, "F")
    assert panel.view.total == "0"


def test_hovering_lights_one_db_in_the_strip_the_table_and_the_heat_map(window):
    panel = shown(window, many_queries(9), 5)
    picture = panel.area.picture
    cells = [picture.rect_of(s.Q + 16 * db, in_strip=in_strip) for db, in_strip in ((1, True), (2, False))]
    for lane, point in enumerate([*(each.center().toPoint() for each in cells), heat_point(panel, 4, 3)], 1):
        QTest.mouseMove(panel.area.viewport(), point)
        wanted = [picture.rect_of(s.Q + 16 * lane, in_strip=each).center() for each in (True, False)]
        for each in (*wanted, QPointF(heat_point(panel, 0, lane))):
            assert any(rect.contains(each) for rect in panel.area.lit_rects())


def test_a_long_heat_map_follows_the_cursor_and_reads_only_what_it_shows(window, qtbot):
    panel = shown(window, many_queries(600), 5)
    heat = panel.area.heat
    window.session.debugger.go_to_draw(301)
    qtbot.waitUntil(lambda: all(each.counts for each in heat.picture.view.columns))
    first, count = heat.picture.view.columns[0].index, len(heat.picture.view.columns)
    assert heat.picture.view.current == 300
    uses = uses_of(window.session.analysis, DumpKind.OCCLUSION)
    assert {*range(100, first), *range(first + count, 600)} <= set(uses.unread(range(600)))
    at = QPointF(heat_point(panel, 300, 0))
    wheel = QWheelEvent(
        at, at, QPoint(), QPoint(0, -120), Qt.NoButton, Qt.NoModifier, Qt.NoScrollPhase, False
    )
    QApplication.sendEvent(panel.area.viewport(), wheel)
    assert heat.picture.view.columns[0].index == first + 8
    click(panel.area.viewport(), heat.picture.track.topLeft().toPoint() + QPoint(1, 1))
    assert heat.picture.view.columns[0].index == 0
    click_at(panel, text_rect(heat.picture, "slot 599"))
    assert (panel.view.conclusion, heat.picture.view.columns[-1].index) == ("Begun; no end yet", 599)


def test_rows_scroll_under_a_fixed_header(window):
    panel = shown(window, many_queries(3, replace(s.GFX9, db_count=24, db_mask=0xFFFFFF)), 5, (700, 250))
    area, picture = panel.area, panel.area.picture
    heading = next(rect for rect, text in picture.texts() if text == "End − begin")
    last = picture.rect_of(s.Q + 16 * 23)
    assert not area.shows(last)
    panel.setFocus()
    press(window, *["Down"] * 24)
    assert area.shows(last)
    assert area.on_screen(heading) == heading
    click(area.viewport(), area.on_screen(last).center().toPoint())
    assert "0x100001170" in panel.popup.chain.toPlainText()


def test_an_overlapping_querys_name_goes_to_its_begin(window):
    stream = [s.COUNT_ON, *s.query(s.draw(0)), *s.query(s.draw(8), slot=s.Q + 32), s.IF_Q]
    panel = shown(window, s.capture(stream, s.zeros(s.Q)), 8)
    assert "2 samples, if the total" in tip_at(panel, rect_of(panel, panel.view.pairs[3]).center().toPoint())
    click_at(panel, next(rect for rect, text in panel.area.picture.texts() if text == "Query 1"))
    assert window.session.cursor == 5


def test_a_words_tile_pins_that_read(window):
    stream = [s.predicate(s.BOOL32, s.P + 4 * index) for index in range(3)]
    panel = shown(window, s.capture(stream, s.words(s.P, 7, 0, 9)), 1)
    click_at(panel, next(rect for rect, text in panel.area.picture.texts() if text == "9"))
    assert panel.view.conclusion == "The 32-bit value is 9 → not zero"
    press(window, "P")
    assert panel.view.conclusion == "The 32-bit value is 0"


def test_a_wait_on_a_valid_bit_is_shown_in_its_slot(window):
    chip = replace(s.GFX9, db_mask=0b0111)
    stream = [*s.query(), s.wait(s.Q + 60, 1 << 31, function=5)]
    panel = shown(window, s.capture(stream, s.zeros(s.Q), chip=chip), 3)
    assert panel.view.conclusion == "DB3's end is not valid: DB3 is disabled, and never writes"
