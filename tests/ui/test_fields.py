import re

import pytest

from preddbg.ui.panels.fields import FieldsPanel
from tests import streams as s
from tests.ui.driving import click_cell, load


@pytest.fixture
def window(window):
    """Large enough for Fields to have a place of its own."""
    window.resize(1600, 960)
    return window


def lines(table):
    model = table.model()
    return [model.index(row).data() for row in range(model.rowCount())]


def test_dwords_stand_beside_their_fields(window):
    load(window, s.capture([s.IF_P, s.draw_if()], s.words(s.P, 0)))
    panel = window.panel(FieldsPanel)
    rows = lines(panel.table)
    assert panel.name.text() == "SET_PREDICATION"
    assert re.findall(r"(?m)^[0-9a-f]{8}\b", "\n".join(rows)) == [f"{dword:08x}" for dword in s.IF_P]
    assert "00002000 address = 0x100002000" in rows


def test_an_address_is_a_link(window, qtbot):
    load(window, s.capture([s.IF_P]))
    table = window.panel(FieldsPanel).table
    row = lines(table).index("00002000 address = 0x100002000")
    with qtbot.waitSignal(window.session.memory_requested) as asked:
        click_cell(table, row, 0)
    assert asked.args == [s.P]


def test_an_unknown_dword_is_not_shown_as_zero(window):
    load(window, s.capture([s.packet(0x2D, None, 2)]))
    assert "???????? vertex_count = unknown" in lines(window.panel(FieldsPanel).table)
