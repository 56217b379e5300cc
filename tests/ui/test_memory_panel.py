import pytest
from PySide6.QtWidgets import QApplication

from preddbg.analysis.naming.text import Link, Target
from preddbg.trace.verdicts import Verdict
from preddbg.ui.panels.memory.panel import MemoryPanel
from preddbg.ui.theme import colours
from tests import streams as s
from tests.ui.driving import click, click_cell, load, press, sample, type_text

STREAM = [s.write(s.P + 4, 7), s.copy(s.P + 4, s.P + 8), s.write(s.P + 4, 9), s.IF_P, s.draw_if()]


def shown(window, source, step=0):
    load(window, source).go_to_step(step)
    press(window, "Alt+M")
    return window.panel(MemoryPanel)


@pytest.fixture
def panel(window):
    return shown(window, s.capture(STREAM, s.words(s.P, 0)))


def words(panel):
    return panel.table.model().cells(panel.table.row)[1:]


def texts(panel):
    return [cell.text for cell in words(panel)]


def go_to(window, address):
    press(window, "G")
    type_text(window, address)
    press(window, "Return")


def test_it_starts_on_the_predicate_and_absent_words_are_not_zero(panel):
    assert panel.location == s.P
    assert texts(panel) == ["00000000", "????????", "????????", "????????"]


def test_what_the_packet_changed_is_marked_and_its_writers_are_links(window, panel):
    press(window, "F11", "F11")
    assert texts(panel)[1:3] == ["00000007", "00000007"]
    assert [cell.wash for cell in words(panel)] == [None, None, colours().changed, None]
    click_cell(panel.table, panel.table.row, 3)
    parts = [part for label in panel.detail.labels for part in label.content.parts]
    assert [part.value for part in parts if isinstance(part, Link) and part.target is Target.STEP] == [2, 1]


def test_jumps_between_writes_and_watches(window, panel):
    press(window, "Right", ".", ".", ".")
    assert window.session.cursor == 3
    press(window, ",", "W", "F5")
    assert (window.session.cursor, texts(panel)[1]) == (3, "00000009•")


def test_a_word_typed_in_place_is_a_what_if(window, panel):
    type_text(window, "1")
    type_text(window, "f")
    press(window, "Return")
    assert texts(panel)[0] == "0000001f✎"
    assert not panel.editor.isVisible()
    assert window.session.debugger.draw(1).verdict is Verdict.DRAWN
    press(window, "Del")
    assert window.session.debugger.draw(1).verdict is Verdict.SKIPPED


def test_escape_or_no_number_makes_no_what_if(window, panel):
    press(window, "Return", "Del")
    type_text(window, "zz")
    press(window, "Return", "Escape")
    assert panel.table.hasFocus()
    assert not len(window.session.debugger.what_if)


def test_a_what_if_under_a_packets_write_says_that_it_is_hidden(window, panel):
    said = []
    window.session.said.connect(lambda text, _: said.append(text))
    press(window, "F11", "Right", "5", "Return")
    assert texts(panel)[1] == "00000007"
    assert "WRITE_DATA at step 1" in said[-1]


def test_a_doubted_word_is_not_shown_as_certain(window):
    panel = shown(window, s.capture([s.dispatch(), s.IF_P], s.words(s.P, 3)), 1)
    assert texts(panel)[0] == "00000003?"
    assert "Dispatch 1 may have written" in panel.detail.text


def test_counters_have_the_begin_and_end_colours(window):
    panel = shown(window, s.capture([*s.query(s.draw(5)), s.IF_Q]), 4)
    assert texts(panel) == ["DB0 begin", "valid", "DB0 end", "valid"]
    assert [cell.colour for cell in words(panel)][::2] == [colours().begin, colours().end]


def test_stream_out_counters_too(window):
    panel = shown(window, s.capture([*s.streamout_query(s.draw()), s.predicate(s.PRIMCOUNT, s.Q)]), 4)
    assert texts(panel)[0] == "begin"
    press(window, "Down")
    assert texts(panel)[0] == "end"


def test_it_follows_the_predicate_until_a_word_is_picked(window):
    panel = shown(window, s.capture([s.IF_P, s.IF_Q, s.predicate(s.BOOL32, s.SCRATCH)]), 1)
    press(window, "F11")
    assert panel.location == s.Q
    press(window, "Right", "F11")
    assert panel.location == s.Q + 4
    click(panel.following)
    assert panel.location == s.SCRATCH


def test_it_starts_on_the_word_that_a_driver_copied(window):
    stream = [s.copy(s.P, s.SCRATCH), s.PFP_SYNC, s.predicate(s.BOOL64, s.SCRATCH)]
    assert shown(window, s.capture(stream, s.words(s.P, 1))).location == s.P


def test_goes_to_a_buffer_by_name_and_refuses_another(window):
    panel = shown(window, sample("compute_culling"))
    go_to(window, "pVisible+8")
    assert panel.detail.text.startswith("pVisible+8 = 1")
    go_to(window, "nowhere")
    assert "not a hex address" in panel.detail.text


@pytest.mark.parametrize(("address", "key"), [(0, "Up"), (2**48 - 4, "Down")])
def test_the_ends_of_the_address_space(window, panel, address, key):
    go_to(window, hex(address))
    press(window, key)
    assert panel.location == address


def test_a_link_reveals_the_panel_and_leaves_the_cursor(window):
    load(window, s.capture(STREAM))
    window.session.follow(Link("", Target.MEMORY, s.FENCE + 6))
    panel = window.panel(MemoryPanel)
    assert (panel.location, window.session.cursor, panel.isVisible()) == (s.FENCE + 4, 1, True)


def test_a_dump_is_attached_at_the_selected_word(window, tmp_path):
    panel = shown(window, s.capture([s.IF_P, s.draw_if(), s.write(s.P + 4, 7)]), 1)
    (tmp_path / "words.bin").write_bytes(bytes([0x2A, 0, 0, 0, 7, 0, 0, 0]))
    press(window, "M")
    type_text(window, str(tmp_path / "words.bin"))
    press(window, "Return", "Alt+M", "Right")
    assert texts(panel)[:2] == ["0000002a", "????????"]
    assert "after the run has 0x7" in panel.detail.text


def test_copies_as_text(window, panel):
    press(window, "Ctrl+C")
    assert QApplication.clipboard().text().split() == [hex(s.P), "00000000", *["????????"] * 3]
