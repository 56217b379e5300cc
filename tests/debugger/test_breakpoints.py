import pytest

from preddbg import Debugger, PreddbgError, Trigger
from preddbg.capture.saved import Breakpoint
from tests import streams as s
from tests.debugger.scenes import frame, script, stops


@pytest.mark.parametrize(
    ("point", "steps"),
    [
        (Breakpoint(Trigger.DRAWS), [3, 7, 8, 10, 11, 14, 14, 14]),
        (Breakpoint(Trigger.SKIPPED), [8, 11]),
        (Breakpoint(Trigger.SKIPPED, enabled=False), []),
        (Breakpoint(Trigger.DRAWS, condition="ib2 and drawn"), [7, 10]),
        (Breakpoint(Trigger.DRAWS, condition="ib2", hit_count=3), [10]),
        (Breakpoint(Trigger.FILTER, text="INDIRECT_BUFFER"), [6, 9]),
        (Breakpoint(Trigger.PREDICATE), [5, 12]),
        (Breakpoint(Trigger.LEVEL), [1, 7, 9, 10, 12]),
        (Breakpoint(Trigger.MEMORY, address=s.Q + 24, size_bytes=1), [4]),
        (Breakpoint(Trigger.MEMORY, address=s.Q + 64), []),
        (Breakpoint(Trigger.REGISTER, text="DB_COUNT_CONTROL", condition="step < 15"), [1]),
    ],
)
def test_each_kind_stops_in_both_directions(point, steps):
    debugger = frame()
    debugger.breakpoints.add(point)
    assert stops(debugger) == steps
    assert stops(debugger, backwards=True) == steps[::-1]


def test_a_packet_is_told_apart_by_its_caller():
    debugger = frame()
    debugger.breakpoints.toggle_step(10)
    assert stops(debugger) == [10]
    assert [step for step in range(16) if debugger.breakpoints.at(step)] == [10]
    debugger.breakpoints.toggle_step(10)
    assert not debugger.breakpoints.at(10)


def test_one_element_of_a_multi_draw():
    debugger = frame()
    debugger.breakpoints.toggle_draw(7)
    assert debugger.run().cursor == (14, 1)


def test_marks_and_cursor_outlast_an_edit_that_renumbers_steps():
    arm = [s.draw(), s.draw()]
    stream = [s.call(s.IB2, [s.branch(0, 0, (0, 0))]), s.draw()]
    chooser = s.placed(s.IB2, [s.branch(s.P, 1, (s.SCRATCH, s.size_of(arm)))])
    debugger = Debugger(s.capture(stream, chooser, s.placed(s.SCRATCH, arm), s.words(s.P, 0, 0)))
    last = len(debugger.trace.steps) - 1
    debugger.go_to_step(last)
    debugger.breakpoints.toggle_step()
    debugger.notes.write("here")
    debugger.what_if.word(s.P, 1)
    assert debugger.step == len(debugger.trace.steps) - 1
    assert debugger.notes.by_step == {debugger.step: "here"}
    assert debugger.breakpoints.at(debugger.step)


def test_a_line_stops_once_for_each_run():
    debugger = script("for (int i = 0; i < 3; ++i)\n    pCtx->Draw(3, 0);\npCtx->Draw(6, 0);\n")
    debugger.breakpoints.toggle_line(2)
    assert stops(debugger) == [draw.step for draw in debugger.draws()[:3]]
    assert debugger.breakpoints.hit_counts(debugger.breakpoints.on_line(2)) == (3, 3)


def test_findings_stop_unless_muted():
    debugger = Debugger(s.capture([s.draw(), s.predicate(6, s.P), s.CLEAR]))
    debugger.breakpoints.toggle(Trigger.FINDING)
    assert stops(debugger) == [2]
    for finding in debugger.findings():
        debugger.mute(finding.id)
    assert (stops(debugger), debugger.findings()) == ([], ())


def test_a_bad_breakpoint_is_refused():
    points = frame().breakpoints
    good = points.add_draw(1)
    with pytest.raises(PreddbgError, match="column 6"):
        points.change(good, condition="draw skiped")
    with pytest.raises(PreddbgError, match="Did you mean DB_COUNT_CONTROL"):
        points.watch_register("db_count_contrl")
    with pytest.raises(PreddbgError, match="empty"):
        points.add_filter(" ")
    assert list(points) == [good]


def test_a_filter_that_stops_making_sense_says_so_and_is_passed():
    debugger = script()
    point = debugger.breakpoints.add_filter("pFlag")
    debugger.replace_text("pCtx->Draw(3, 0);")
    assert "pFlag" in debugger.breakpoints.problem(point)
    assert stops(debugger) == []


def test_bookmarks_and_notes():
    debugger = frame()
    for step in (11, 3, 5, 5):
        debugger.notes.toggle_bookmark(step)
    assert [debugger.step_bookmark().cursor.step for _ in range(3)] == [3, 11, 11]
    debugger.notes.write("first", 7)
    debugger.notes.write("second", 7)
    assert debugger.notes.by_step == {7: "second"}
    debugger.notes.write("", 7)
    assert debugger.notes.by_step == {}
