from dataclasses import replace

import pytest

from preddbg import Debugger, PreddbgError
from preddbg.capture.model import PacketAddress
from preddbg.debugger.state import Event
from tests import streams as s
from tests.debugger.scenes import FRAME, frame, script


def test_opens_at_the_first_packet_or_where_the_gpu_stopped():
    assert frame().step == 1
    stopped = PacketAddress(0, s.IB + 4 * s.size_of(FRAME[:4]))
    assert Debugger(replace(frame().capture, stopped_at=stopped)).step == 5


@pytest.mark.parametrize(
    ("start", "move", "backwards", "end"),
    [
        (6, "step_into", False, 7),
        (9, "step_into", True, 8),
        (6, "step_over", False, 9),
        (9, "step_over", True, 6),
        (8, "step_over", False, 9),
        (7, "step_over", True, 6),
        (10, "step_out", False, 12),
        (11, "step_out", True, 9),
        (3, "step_out", False, 15),
        (0, "step_out", False, 0),
        (4, "step_draw", False, 7),
        (4, "step_draw", True, 3),
        (3, "step_draw", True, 3),
        (6, "step_call", False, 9),
        (6, "run", False, 15),
        (6, "run", True, 0),
    ],
)
def test_steps(start, move, backwards, end):
    debugger = frame()
    debugger.go_to_step(start)
    assert getattr(debugger, move)(backwards).cursor.step == debugger.step == end


def test_stepping_in_reaches_each_element_and_retraces_its_path():
    debugger = frame()
    debugger.go_to_step(0)
    path = [debugger.cursor] + [debugger.step_into().cursor for _ in range(17)]
    assert path[-5:] == [(13, 0), (14, 0), (14, 1), (14, 2), (15, 0)]
    assert debugger.step_into().reason == "End of the capture"
    assert [debugger.step_into(True).cursor for _ in range(17)] == path[-2::-1]
    assert debugger.step_into(True).reason == "Start of the capture"


def test_a_breakpoint_interrupts_stepping_over_and_running_to():
    debugger = frame()
    debugger.breakpoints.add_draw(3)
    assert debugger.run_to(12).reason == "Breakpoint: Draw 3"
    assert debugger.run_to(6).reason == ""
    assert debugger.step_over().cursor.step == 8


def test_history_holds_jumps_and_not_steps():
    debugger = frame()
    debugger.go_to_draw(7)
    debugger.step_into()
    debugger.go_to_step(4)
    debugger.go_back()
    assert debugger.cursor == (14, 2)
    debugger.go_back()
    assert (debugger.step, debugger.can_go_back) == (1, False)
    debugger.go_forward()
    debugger.go_to_step(2)
    assert not debugger.can_go_forward


def test_going_to_an_address_cycles_through_its_runs_or_its_writes():
    debugger, seen = frame(), []
    for address in (s.IB2 + 4, f"{s.IB2:x}", hex(s.IB2), s.P):
        debugger.go_to_address(address)
        seen.append(debugger.step)
    assert seen == [7, 10, 7, 13]


@pytest.mark.parametrize(
    ("move", "to"),
    [("step", 16), ("step", -1), ("draw", 0), ("draw", 9), ("line", 1), ("address", 64), ("address", "x y")],
)
def test_going_nowhere_raises_and_stays(move, to):
    debugger = frame()
    with pytest.raises(PreddbgError):
        getattr(debugger, f"go_to_{move}")(to)
    assert debugger.step == 1


def test_find_starts_over_at_the_end():
    debugger = frame()
    assert [debugger.find("draw and skipped").cursor.step for _ in range(3)] == [8, 11, 8]
    assert debugger.find("skipped", backwards=True).reason == "Continued from the end"
    assert debugger.find("dispatch").reason == "No packet matches"


def test_previous_and_next_write():
    debugger = frame()
    assert [debugger.step_write(s.Q, 16).cursor.step for _ in range(3)] == [2, 4, 4]
    assert debugger.step_write(s.Q + 16, 8, backwards=True).cursor.step == 2
    assert debugger.read(s.P) is None
    debugger.step_write(s.P)
    assert debugger.read(s.P) == 7


def test_stepping_by_call_visits_each_line_and_rests_on_its_work():
    debugger, lines = script(), []
    for _ in range(7):
        debugger.step_call()
        lines.append((debugger.packet().line, debugger.work_index))
    assert lines == [(3, None), (4, 0), (5, None), (6, None), (7, 1), (8, None), (9, 2)]
    debugger.step_call(backwards=True)
    assert debugger.packet().line == 8


def test_a_dump_is_reached_by_its_lines():
    debugger = Debugger.from_text("c0012d00 00000003 00000002\nc0012d00\n00000006 00000002\n")
    debugger.go_to_line(3)
    assert debugger.work_index == 1
    assert [draw.number for draw in debugger.draws("line == 2")] == [2]


def test_listeners_hear_each_change_once():
    debugger, heard = frame(), []
    unsubscribe = debugger.subscribe(heard.append)
    debugger.step_into()
    debugger.go_to_step(2)
    debugger.notes.toggle_bookmark()
    debugger.what_if.samples(1, 9)
    unsubscribe()
    debugger.step_into()
    assert heard == [Event.CURSOR, Event.SAVED, Event.TRACE]
