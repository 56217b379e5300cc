import pytest

from preddbg.ui.panels.registers import RegistersPanel
from preddbg.ui.theme import colours
from tests import streams as s
from tests.ui.driving import cells, click, click_cell, load, press, type_text

RENDER_CONTROL = s.packet(0x69, 0, 0x20)
STREAM = [s.COUNT_OFF, RENDER_CONTROL, s.draw(), s.COUNT_ON, s.COUNT_ON, s.draw()]


@pytest.fixture
def panel(window):
    load(window, s.capture(STREAM)).go_to_step(4)
    press(window, "Alt+R")
    return window.panel(RegistersPanel)


def listed(panel):
    return {row[1].lstrip("▸▾ "): row[2] for row in cells(panel.table)}


def marked(panel):
    rows = map(panel.table.model().cells, range(len(cells(panel.table))))
    return [name.text.lstrip("▸▾ ") for _, name, value in rows if value.wash == colours().changed]


def test_values_are_those_after_the_cursor_and_changes_are_marked(window, panel):
    assert listed(panel) == {"DB_RENDER_CONTROL": "00000020", "DB_COUNT_CONTROL": "11000102"}
    assert marked(panel) == ["DB_COUNT_CONTROL"]
    press(window, "F11")
    assert marked(panel) == []
    press(window, "Shift+F11", "Shift+F11")
    assert listed(panel)["DB_COUNT_CONTROL"] == "00000001"


def test_fields_unfold_and_only_those_that_changed_are_marked(window, panel):
    click_cell(panel.table, 1, 1)
    assert listed(panel)["PERFECT_ZPASS_COUNTS"] == "1"
    assert "ZPASS_INCREMENT_DISABLE" in marked(panel)
    assert "SAMPLE_RATE" not in marked(panel)
    press(window, "Down", "Left")
    assert len(listed(panel)) == 2


def test_search_finds_names_and_fields(window, panel):
    type_text(window, "perfect")
    assert list(listed(panel)) == ["DB_COUNT_CONTROL", "PERFECT_ZPASS_COUNTS"]
    type_text(window, "x")
    assert not listed(panel)
    assert "matches" in panel.table.empty_text


def test_jumps_to_the_writer_and_between_writes(window, panel):
    type_text(window, "render_control")
    press(window, "Return")
    assert "SET_CONTEXT_REG at step 2 wrote 0x20" in panel.detail.text
    press(window, "Return")
    assert window.session.cursor == 2
    press(window, "Alt+R", "Ctrl+A", "Del", "Return", "Down", ".", ".", ".")
    assert window.session.cursor == 5
    press(window, ",", ",")
    assert window.session.cursor == 1


def test_watch_toggles(window, panel):
    press(window, "Return", "W", "F5")
    assert (window.session.cursor, cells(panel.table)[1][0]) == (5, "●")
    click_cell(panel.table, 1, 0)
    assert not len(window.session.debugger.breakpoints)


def test_a_write_that_may_not_have_run_leaves_it_unknown(window):
    load(window, s.capture([s.COUNT_OFF, s.cond_exec(s.P, 3), s.COUNT_ON])).go_to_step(3)
    press(window, "Alt+R")
    panel = window.panel(RegistersPanel)
    assert listed(panel) == {"DB_COUNT_CONTROL": "????????"}
    assert "if it ran" in panel.detail.text


def test_a_run_with_too_many_writes_says_so(window, monkeypatch):
    monkeypatch.setattr("preddbg.trace.register_writes.MAX_REGISTER_WRITES", 2)
    load(window, s.capture(STREAM))
    press(window, "Alt+R", "F11")
    table = window.panel(RegistersPanel).table
    assert not cells(table) and "writes more than 2" in table.empty_text


def context(address, *values):
    return s.packet(0x69, (address - 0x28000) // 4, *values)


TWO_STATES = [
    s.packet(0x76, 8, 0x1234, 0),  # SPI_SHADER_PGM_LO_PS and HI
    context(0x28238, 0xF),  # CB_TARGET_MASK
    context(0x28C60, 0x100, 0),  # CB_COLOR0_BASE and its high bits
    context(0x28C70, 10 << 2),
    context(0x28800, 2 | 1 << 4),
    context(0x28030, 0, 640 | 480 << 16),
    s.draw(),
    context(0x28800, 6),
    context(0x28814, 2),
    s.draw(),
]


def test_the_state_is_summarised(window, panel):
    load(window, s.capture(TWO_STATES)).go_to_draw(1)
    press(window, "Alt+R")
    assert [line[:2] for line in panel.summary.lines] == [
        ("Shaders", "PS 0x123400"),
        ("Targets", "0: 8_8_8_8 at 0x10000"),
        ("Depth", "test LESS · no writes"),
        ("Raster", "scissor 640×480 at 0, 0"),
    ]


def test_two_draws_are_compared(window, panel):
    debugger = load(window, s.capture(TWO_STATES))
    debugger.go_to_draw(1)
    press(window, "Alt+R", "Down", "C", "Ctrl+Right")
    assert listed(panel) == {
        "DB_DEPTH_CONTROL": "00000012 → 00000006",
        "PA_SU_SC_MODE_CNTL": "not set → 00000002",
    }
    assert list(debugger.compare_draws(1, 2)) == list(listed(panel))
    assert panel.summary.lines[2:4] == [
        ("Depth", "test NEVER · writes", True),
        ("  draw 1", "test LESS · no writes", False),
    ]
    press(window, "C", "Ctrl+Left")
    assert listed(panel)["PA_SU_SC_MODE_CNTL"] == "00000002 → not set"
    click(panel.compare)
    type_text(window, "9")
    assert "29" in window.statusBar().message.text() and "CB_TARGET_MASK" in listed(panel)
