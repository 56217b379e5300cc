import pytest
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest

from preddbg.numerals import parse_number
from preddbg.ui.panels.db_memory.panel import DbMemoryPanel
from preddbg.ui.panels.levels.panel import LevelsPanel
from preddbg.ui.panels.packets.model import Column
from preddbg.ui.panels.packets.panel import PacketsPanel
from preddbg.ui.panels.predication.panel import PredicationPanel
from preddbg.ui.panels.what_if import WhatIfPanel
from tests import streams as s
from tests.cases import case_path, expected_work
from tests.ui.driving import cells, click, click_cell, load, press, sample, settle, type_text

QUERY = [s.COUNT_ON, *s.query(s.draw(120)), s.IF_Q, s.draw_if()]


def at_end(window, stream, *memory):
    debugger = load(window, s.capture(stream, s.zeros(s.Q, 1024), *memory))
    debugger.go_to_step(len(debugger.trace.steps) - 1)
    settle(window)
    return window.panel(PredicationPanel)


def banner(window):
    return window.panel(PredicationPanel).banner.toPlainText()


def enter(window, text):
    edit = window.panel(PredicationPanel).deciders.fields[0].edit
    edit.setFocus()
    press(window, "Ctrl+A", "Del")
    type_text(window, text)
    press(window, "Return")
    return edit


def test_break_on_a_skipped_draw_of_a_recorded_case_and_step_back(window):
    debugger = load(window, case_path("bonaire-gl-occlusion"))
    skipped = next(row for row in expected_work("bonaire-gl-occlusion") if row["verdict"] == "skipped")
    step = int(debugger.trace.steps.find(0, int(skipped["packet"], 16))[0])
    table, levels = window.panel(PacketsPanel).table, window.panel(LevelsPanel).view
    click_cell(table, table.packets.rows.row_of(step), Column.GUTTER)
    press(window, "F5")

    assert debugger.step == step
    assert levels.spot.title == "Draw 7"
    assert banner(window).startswith("✕ Draw 7 is skipped")
    assert "saw 108 samples, and this predicate skips when visible" in banner(window)
    shown = window.panel(DbMemoryPanel).view
    assert shown.conclusion == "108 samples → visible"
    assert [(pair.begin.valid, pair.end.valid, pair.difference) for pair in shown.pairs] == [
        (1, 1, "assumed")
    ] * 4

    press(window, "Shift+F11")
    assert levels.spot.title == f"Step {step - 1}"
    assert banner(window).startswith("✕ Predicated draws are skipped")
    press(window, "Ctrl+Left")
    assert banner(window).startswith("● Draw 6 is drawn")


def test_a_race_shows_both_outcomes_until_its_arrival_is_chosen(window):
    panel = at_end(
        window, [s.COUNT_ON, *s.query(s.draw(0)), s.predicate(s.ZPASS, s.Q, wait=False), s.draw_if()]
    )
    assert banner(window).startswith("⇄ Draw 2 races: skipped or drawn")
    panel.deciders.fields[0].arrival.setFocus()
    for key, title in (("Down", "✕ Draw 2 is skipped"), ("Down", "● Draw 2 is drawn"), ("Home", "⇄")):
        press(window, key)
        assert banner(window).startswith(title)
    assert not len(window.session.debugger.what_if)


def test_an_unknown_shows_its_lean_and_takes_a_word_or_a_dump(window):
    panel = at_end(window, [s.dispatch(), s.CS_FLUSH, s.PFP_SYNC, s.IF_P, s.draw_if()], s.words(s.P, 0))
    assert banner(window).startswith("? Draw 2 is unknown, leaning skipped")
    asked = []
    window.session.attach_requested.disconnect()
    window.session.attach_requested.connect(lambda location, _: asked.append(location))
    assert not panel.deciders.fields[-1].attach.visibleRegion().isEmpty()
    click(panel.deciders.fields[-1].attach)
    assert asked == [s.P]
    enter(window, "0x10")
    assert banner(window).startswith("● Draw 2 is drawn")


def test_a_shader_write_can_be_typed(window):
    at_end(window, [s.dispatch({s.P: 1}), s.CS_FLUSH, s.PFP_SYNC, s.IF_P, s.draw_if()], s.words(s.P, 0))
    assert enter(window, "0").edited
    assert banner(window).startswith("✕ Draw 2 is skipped")


def test_a_skipped_packet_says_so_beside_the_state(window):
    at_end(window, [s.cond_exec(s.P, 5), s.write(s.SCRATCH, 1)], s.words(s.P, 0))
    assert banner(window).startswith("✕ WRITE_DATA is skipped")
    assert "predication is off" in banner(window)


def test_assumptions_stand_beside_the_verdict(window):
    at_end(window, QUERY[1:])
    assert "Assumes: Occlusion counting is on" in banner(window)


def test_a_link_in_the_chain_moves_the_cursor(window):
    chain = at_end(window, QUERY).chain
    cursor = chain.document().find("SET_PREDICATION")
    click(chain.viewport(), chain.cursorRect(cursor).center() - QPoint(10, 0))
    settle(window)
    assert window.session.cursor == 5


@pytest.mark.parametrize(
    ("text", "total", "per_db"), [("1,200", 1200, None), ("0x10", 16, None), ("0, 3 0,4", 7, (0, 3, 0, 4))]
)
def test_samples_are_typed_in_total_or_per_db(window, text, total, per_db):
    at_end(window, QUERY)
    edit = enter(window, text)
    (draw,) = window.session.debugger.what_if.edits.records
    assert (draw.samples, draw.samples_per_db) == (total, per_db)
    assert edit.edited
    assert edit.hasFocus()


def test_an_empty_field_takes_the_what_if_back(window):
    at_end(window, QUERY)
    enter(window, "0")
    assert banner(window).startswith("✕ Draw 2 is skipped")
    assert "flipped by a what-if" in banner(window)
    edit = enter(window, "")
    assert (edit.text(), edit.edited) == ("120", False)
    assert "what-if" not in banner(window)


def test_the_panels_key_goes_straight_to_the_first_field(window):
    panel = at_end(window, QUERY)
    press(window, "Alt+7")
    assert panel.deciders.fields[0].edit.hasFocus()


def test_the_windows_undo_works_from_the_field(window):
    at_end(window, QUERY)
    edit = enter(window, "0")
    press(window, "Ctrl+Z")
    assert (edit.text(), len(window.session.debugger.what_if)) == ("120", 0)


def test_with_predication_off_the_next_predicate_is_named(window):
    load(window, s.capture(QUERY, s.zeros(s.Q)))
    press(window, "F11")
    assert banner(window).startswith("○ Predication is off")
    assert "SET_PREDICATION at step 5" in window.panel(PredicationPanel).chain.toPlainText()


@pytest.mark.parametrize("text", ["lots", "-1", "1.5", "1 2", "9" * 19, "<b>"])
def test_bad_input_is_marked_and_kept(window, text):
    at_end(window, QUERY)
    enter(window, "5")
    edit = enter(window, text)
    assert edit.error
    assert edit.text() == text
    assert window.session.debugger.what_if.edits.records[0].samples == 5
    press(window, "Esc")
    assert (edit.text(), edit.error) == ("5", "")


@given(st.integers(0, 2**48))
def test_numbers_are_read_as_people_write_them(number):
    assert {parse_number(text) for text in (f" {number} ", f"{number:,}", f"{number:#X}")} == {number}


def test_stream_out_takes_written_and_needed(window):
    stream = [*s.streamout_query(s.draw(streamout=(9, 9))), s.predicate(s.PRIMCOUNT, s.Q), s.draw_if()]
    assert at_end(window, stream).deciders.fields[0].edit.text() == "9/9"
    assert "written/needed" in enter(window, "80").error
    assert enter(window, "80 / 100").text() == "80/100"
    assert banner(window).startswith("✕ Draw 2 is skipped")


def test_a_long_chain_leaves_the_answer_and_the_deciders_in_view(window):
    slots = range(s.Q, s.Q + 1024, 64)
    stream = [each for slot in slots for each in s.query(s.draw(0), slot=slot)]
    panel = at_end(window, [*stream, *(s.predicate(s.ZPASS, at, more=at > s.Q) for at in slots), s.draw_if()])
    assert window.height() == 768
    assert panel.chain.verticalScrollBar().maximum() > 0
    assert panel.banner.verticalScrollBar().maximum() == 0
    edit = panel.deciders.fields[0].edit
    assert edit.visibleRegion().boundingRect() == edit.rect()


def test_what_if_lists_edits_and_flips_with_undo_redo_remove_and_reset(window):
    at_end(window, [*QUERY, s.CLEAR])
    panel = window.panel(WhatIfPanel)
    panel.reveal()
    window.session.debugger.go_to_draw(2)
    assert panel.empty.isVisible()
    enter(window, "0")
    assert str(panel.rows[0].text.content) == "Draw 1 passes 0 samples"
    assert cells(panel.flips) == [["Draw 2", "● drawn", "→", "✕ skipped"]]
    window.session.debugger.go_to_step(0)
    click_cell(panel.flips, 0, 0)
    assert window.session.cursor == 6
    presses = [(panel.undo, 0), (panel.redo, 1), (panel.rows[0].remove, 0), (panel.undo, 1), (panel.reset, 0)]
    for button, edits in presses:
        click(button)
        settle(window)
        assert len(window.session.debugger.what_if) == len(cells(panel.flips)) == edits
        assert panel.empty.isVisible() == (not edits)


def follow(window, text, words):
    cursor = text.document().find(words)
    click(text.viewport(), text.cursorRect(cursor).center() - QPoint(6, 0))
    settle(window)


def test_opening_shows_a_summary_whose_links_lead_on(window):
    stream = [s.draw(), s.IF_P, s.draw_if(), s.predicate(s.BOOL64, s.P + 64), s.draw_if()]
    debugger = load(window, s.capture(stream, s.words(s.P, 0, 0)))
    panel = window.panel(PredicationPanel)
    assert banner(window).startswith(
        "1 of 3 draws is skipped\n5 packets in 1 submit: 1 drawn, 1 skipped, 1 unknown"
    )
    for text, words, title in (
        (panel.chain, "Draw 2", "✕ Draw 2 is skipped"),
        (panel.chain, "draw 3", "? Draw 3 is unknown"),
        (panel.banner, "1 drawn", "● Draw 1 is drawn"),
    ):
        follow(window, text, words)
        assert banner(window).startswith(title)
        debugger.go_to_draw(1)
        press(window, "Ctrl+I")


def test_the_summary_names_the_worst_finding_and_nothing_that_is_not_missing(window):
    load(window, sample("query_overlap_one_x"))
    chain = window.panel(PredicationPanel).chain
    assert "Worst finding\nError QUERY-OVERLAP at line" in chain.toPlainText()
    assert "Missing" not in chain.toPlainText()
    follow(window, chain, "QUERY-OVERLAP")
    assert window.session.cursor in [
        each.step for each in window.session.findings if each.id == "QUERY-OVERLAP"
    ]


def test_a_missing_ib_keeps_the_summary_from_saying_that_nothing_is_skipped(window):
    load(window, s.capture([s.draw(), s.call(s.IB2, [s.draw()])]))
    assert banner(window).startswith("1 draw, none known to be skipped")
    assert "1 IB that the stream calls, at step 3" in window.panel(PredicationPanel).chain.toPlainText()


def test_the_chains_badges_light_the_timelines_and_lead_to_the_same_places(window):
    panel = at_end(window, QUERY)
    view = window.panel(LevelsPanel).view
    badges = {end.badge: (end, rect) for text in (panel.chain, panel.banner) for end, rect in text.badges()}
    assert [badges[number][0] for number in (1, 2, 3)] == list(view.spot.link)
    point, unlit = badges[1][1].center().toPoint(), view.grab().toImage()
    QTest.mouseMove(panel.chain.viewport(), point)
    assert (window.session.lit_badge, view.grab().toImage() == unlit) == (1, False)
    click(panel.chain.viewport(), point)
    assert window.session.cursor == 4


def test_the_counted_draw_is_the_root_cause(window):
    at_end(window, QUERY)
    explanation = window.session.debugger.explain()
    assert [str(explanation.chain[index].text)[:6] for index in explanation.roots] == ["Draw 1"]


def test_two_what_if_boxes_never_share_a_label(window):
    slots = (s.Q, s.Q + 256)
    stream = [each for slot in slots for each in s.query(s.draw(0), slot=slot)]
    links = [s.predicate(s.ZPASS, slot, wait=False, more=slot > s.Q) for slot in slots]
    labels = [each.label.text() for each in at_end(window, [*stream, *links, s.draw_if()]).deciders.fields]
    assert len(set(labels)) == len(labels)
    assert {"Result has arrived at step 7", "Result has arrived at step 8"} <= set(labels)
