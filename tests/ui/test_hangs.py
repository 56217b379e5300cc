"""A hang in the window: the banner, the marks and the Jobs panel."""

from preddbg.analysis.timeline.axis import View
from preddbg.analysis.timeline.lanes import Kind
from preddbg.analysis.timeline.timeline import Timeline
from preddbg.ui.panels.fields import FieldsPanel
from preddbg.ui.panels.jobs import JobsPanel
from preddbg.ui.panels.packets.model import step_line
from preddbg.ui.panels.predication.panel import PredicationPanel
from tests import streams as s
from tests.formats.dumps import devcoredump_ib
from tests.formats.test_hang_dumps import DRAW, coredump, ib_of, registers
from tests.ui.driving import cells, click_cell, load, press, sample


def test_a_hang_opens_with_the_stop_as_the_banner_and_marks_it(window):
    debugger = load(window, sample("gpu-hang"))
    banner = window.panel(PredicationPanel).banner
    assert "The GPU stopped at the wait at step 10, between trace points 2 and 3." in banner.toPlainText()
    assert step_line(debugger.analysis, debugger.step).summary.startswith("Stopped here")
    timeline = Timeline(debugger.analysis)
    clusters = timeline.marks[Kind.POINTERS].clusters(View(0, timeline.axis.length, 1000), 10)
    assert [each.steps[0] for each in clusters] == [10, 8, 11]
    press(window, "Ctrl+Right")
    assert "Draw 3 is never reached" in banner.toPlainText()


def test_the_jobs_of_a_ring_are_listed_and_visited(window):
    load(window, coredump(registers(260, ib_of(1), left=6), devcoredump_ib(DRAW * 4, ib_of(1))).capture)
    press(window, "Alt+J")
    table = window.panel(JobsPanel).table
    assert [row[1:5] for row in cells(table)] == [
        ["0x0", "● done", "3", "80"],
        ["0x400", "▶ running", "3", "81"],
        ["0x800", "○ pending", "3", "82"],
    ]
    assert table.row == 1
    click_cell(table, 2, 1)
    assert window.session.debugger.packet().submit == 2
    press(window, "Alt+9")
    assert "Ring + 0x800" in str(window.panel(FieldsPanel).place.content)


def test_a_stop_at_the_first_packet_is_the_banner_too(window):
    load(window, s.capture([s.release(s.FENCE, 7), s.draw()], s.words(s.FENCE, 6, after=True)))
    assert "The GPU stopped before it wrote fence 7." in window.panel(PredicationPanel).banner.toPlainText()
