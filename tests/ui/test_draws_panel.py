from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtWidgets import QApplication

from preddbg.analysis.naming.markers import MarkerRegion
from preddbg.analysis.run import Analysis
from preddbg.debugger.debugger import Debugger
from preddbg.ui.panels.draws.outline import Outline
from preddbg.ui.panels.draws.panel import DrawsPanel
from tests import streams as s
from tests.ui.driving import cells, click_cell, load, press, sample, settle, type_text


def shown(window, source):
    debugger = load(window, source)
    press(window, "Alt+3")
    return debugger, window.panel(DrawsPanel)


def titles(panel):
    return [row[3].partition(" · ")[0] for row in cells(panel.table)]


def test_work_stands_under_its_markers_with_what_was_saved(window):
    _, panel = shown(window, sample("compute_culling"))
    assert titles(panel) == ["▾ Cull", "Dispatch 1", "▾ Meshes", "Draw 2", "Draw 3", "Draw 4", "Draw 5"]
    verdicts = [row[5] for row in cells(panel.table)[2:]]
    assert verdicts == ["2 of 4 skipped", "● drawn", "✕ skipped", "✕ skipped", "● drawn"]
    assert str(panel.totals.content) == "2 of 5 skipped; saved 38,400 vertices"


def test_keys_and_clicks_move_the_cursor_and_the_selection_follows_it(window):
    debugger, panel = shown(window, sample("compute_culling"))
    click_cell(panel.table, 3, 3)
    assert (debugger.work_index, cells(panel.table)[3][1]) == (1, "▶")
    press(window, "Down", "Ctrl+Right")
    assert (debugger.work_index, panel.table.row) == (3, 5)
    assert [row[1] for row in cells(panel.table)] == ["", "", "", "", "", "▶", ""]
    press(window, "Up", "Up", "Up", "Up")
    assert debugger.work_index == 0
    press(window, "End")
    assert debugger.work_index == 4


def test_markers_fold(window):
    _, panel = shown(window, sample("compute_culling"))
    press(window, "End", "Left")
    assert titles(panel)[2:] == ["▸ Meshes"]
    press(window, "Right")
    click_cell(panel.table, 0, 3)
    assert titles(panel)[:3] == ["▸ Cull", "▾ Meshes", "Draw 2"]


def test_the_filter_is_honoured_even_if_it_was_set_while_hidden(window):
    load(window, sample("compute_culling"))
    press(window, "Ctrl+F")
    type_text(window, "skipped ")
    press(window, "Return", "Alt+3")
    assert titles(window.panel(DrawsPanel)) == ["▾ Meshes", "Draw 3", "Draw 4"]


def test_a_race_and_a_lean_are_never_plain_verdicts(window):
    raced = [*s.query(s.draw(0)), s.predicate(s.ZPASS, s.Q, wait=False), s.draw_if()]
    stream = [s.COUNT_ON, *raced, s.dispatch(), s.IF_P, s.draw_if()]
    _, panel = shown(window, s.capture(stream, s.zeros(s.Q), s.words(s.P, 0)))
    assert [row[5] for row in cells(panel.table)][1::2] == ["⇄ skipped or drawn", "? leans skipped"]


def test_edited_and_flipped_draws_are_marked(window):
    stream = [s.COUNT_ON, *s.query(s.draw(5)), s.IF_Q, s.draw_if()]
    debugger, panel = shown(window, s.capture(stream, s.zeros(s.Q)))
    debugger.what_if.samples(1, 0)
    settle(window)
    assert [row[4] for row in cells(panel.table)] == ["✎ edited", "↻ flipped"]


def test_a_breakpoint_belongs_to_one_element_of_a_multi_draw(window):
    debugger, panel = shown(window, s.capture([s.multi_draw(3)]))
    click_cell(panel.table, 0, 0)
    click_cell(panel.table, 2, 0)
    assert [row[0] for row in cells(panel.table)] == ["●", "", "●"]
    assert debugger.work_index == 2
    press(window, "Space")
    assert [row[0] for row in cells(panel.table)] == ["●", "", ""]


def test_rows_copy_as_text(window):
    shown(window, sample("compute_culling"))
    press(window, "End", "Ctrl+C")
    assert QApplication.clipboard().text().endswith("● drawn")
    press(window, "Ctrl+A")
    assert len(QApplication.clipboard().text().splitlines()) == 7


def test_keys_do_no_harm_with_no_draws(window):
    _, panel = shown(window, s.capture([s.IF_P]))
    press(window, "End", "Return", "Left", "Space", "Ctrl+C")
    assert "no draws" in panel.table.empty_text


CALLS = {"(": 'PIXBeginEvent(c, 0, "m");', ")": "PIXEndEvent(c);", "d": "c->Draw(3, 0);"}


@given(st.text("()d", max_size=14), st.sets(st.integers(0, 5)))
def test_a_draw_is_listed_unless_a_marker_around_it_is_folded(shape, folded):
    inside, pushes, expected, draws = [], 0, [], 0
    for letter in shape + "d":
        if letter == "(":
            inside.append(pushes)
            pushes += 1
        elif letter == ")":
            inside = inside[:-1]
        else:
            expected += [] if folded & set(inside) else [draws]
            draws += 1
    trace = Debugger.from_text("\n".join(CALLS[letter] for letter in shape + "d"), "a.cpp").trace
    outline = Outline(Analysis(trace), None, {index for index in folded if index < pushes})
    items = map(outline.item, range(len(outline)))
    assert [item for item in items if not isinstance(item, MarkerRegion)] == expected
