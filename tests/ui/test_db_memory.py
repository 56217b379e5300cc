from dataclasses import replace
from itertools import combinations

import pytest
from PySide6.QtCore import QBuffer, QRectF
from PySide6.QtGui import QPainter
from PySide6.QtSvg import QSvgGenerator

from preddbg.analysis.run import Analysis
from preddbg.analysis.slots.focus import focus_at
from preddbg.analysis.slots.view import slot_view
from preddbg.ui.panels.db_memory.panel import DbMemoryPanel
from preddbg.ui.panels.db_memory.picture import SlotPicture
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
    panel.area.verticalScrollBar().setValue(round(rect.top()))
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
    assert [text for rect, text in picture.texts() if cell.contains(rect.center())] == [
        "✓ valid",
        "n + ≈1,286",
    ]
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
    assert [pair.difference for pair in panel.view.pairs] == ["≈2"] * 4


def test_a_picked_slot_stays_and_fills_in(window, panel):
    click(panel.area.picker)
    assert [action.text() for action in panel.menu.actions()][2:] == [
        "Query at 0x100001000",
        "Query at 0x100001040",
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
