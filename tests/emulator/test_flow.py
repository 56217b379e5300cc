"""Calls, chains, branches and ranges; hangs, faults and limits."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from preddbg.capture.inputs import DrawInput, Inputs
from preddbg.capture.memory import UNPLACED, Moment
from preddbg.capture.model import Buffer, Capture, Level, Queue, Submit
from preddbg.emulator import limits
from preddbg.emulator.run import emulate
from preddbg.pm4.opcodes import Op
from preddbg.trace.incidents import IncidentKind
from preddbg.trace.steps import Filler
from tests import streams as s
from tests.streams import (
    IB,
    IB2,
    IF_P,
    P,
    call,
    draw,
    draw_if,
    outcomes,
    placed,
    predicated,
    run,
    troubles,
    words,
)

A, B, C = IB2, IB2 + 0x1000, IB2 + 0x2000
ONE_DRAW = [draw()]


def test_a_call_goes_down_a_level_and_returns_while_a_chain_stays():
    inner = [draw(), call(B, ONE_DRAW, chain=True)]
    trace = run([call(A, inner), draw()], placed(A, inner), placed(B, ONE_DRAW))
    assert trace.steps.level_column.tolist() == [0, 1, 2, 2, 2, 1]
    assert trace.steps.address_column.tolist()[1:] == [IB, A, A + 12, B, IB + 16]
    assert trace.steps.filler(0) is Filler.IMPLIED_CALL
    assert trace.packet_count == 5
    assert [(visit.first_step, visit.last_step) for visit in trace.steps.stack(4)] == [(0, 5), (1, 5), (4, 4)]


@pytest.mark.parametrize(("value", "expected"), [(0, "skipped"), (1, "drawn"), (None, "unknown")])
def test_a_predicated_call_governs_all_that_it_holds(value, expected):
    trace = run([IF_P, predicated(call(A, ONE_DRAW)), draw()], placed(A, ONE_DRAW), words(P, value))
    assert outcomes(trace) == [expected, "drawn"]


def test_the_predicate_carries_into_a_call_and_out_of_it():
    inner = [draw_if(), s.CLEAR]
    assert outcomes(run([IF_P, call(A, inner), draw_if()], placed(A, inner), words(P, 0))) == [
        "skipped",
        "drawn",
    ]


def test_a_call_that_may_run_and_tidies_up_leaves_the_state_known():
    inner = [s.predicate(s.BOOL32, s.SCRATCH), draw_if(), s.CLEAR]
    trace = run([s.cond_exec(P, 4), call(A, inner), draw_if()], placed(A, inner), words(s.SCRATCH, 0))
    assert outcomes(trace) == ["skipped", "drawn"]


def test_inputs_can_name_one_run_of_a_buffer_that_is_called_twice():
    inner = [*s.query(draw()), s.IF_Q, draw_if(), s.fill(s.Q, 64)]
    capture = s.capture([call(A, inner), call(A, inner)], placed(A, inner))
    inputs = Inputs(draws=(DrawInput(0, A + 16, run=1, samples=0), DrawInput(0, A + 16, run=0, samples=3)))
    trace = emulate(replace(capture, inputs=inputs))
    assert outcomes(trace) == ["drawn", "drawn", "drawn", "skipped"]
    assert [trace.run_of(step) for step in trace.work.steps] == [0, 0, 1, 1]


@pytest.mark.parametrize(("value", "expected"), [(0, "skipped"), (1, "drawn"), (None, "unknown")])
def test_cond_exec(value, expected):
    assert outcomes(run([s.cond_exec(P, 6), draw(), draw(), draw()], words(P, value))) == [
        expected,
        expected,
        "drawn",
    ]


def test_a_skipped_cond_exec_skips_nothing():
    stream = [s.cond_exec(P, 5), s.cond_exec(P + 4, 3), draw()]
    assert [s.last(stream, words(P, outer, 0)) for outer in (0, 1, None)] == ["drawn", "skipped", "unknown"]


def test_a_range_that_ends_inside_a_packet_derails_the_buffer_if_it_is_skipped():
    stream = [s.cond_exec(P, 2), draw(), draw()]
    trace = run(stream, words(P, 0))
    assert (outcomes(trace), troubles(trace)) == (["unknown", "unknown"], [IncidentKind.COND_SPLIT])
    assert outcomes(run(stream, words(P, 1))) == ["drawn", "drawn"]


def test_the_kernels_cond_exec_is_taken_to_run_and_the_ring_picks_the_address_space():
    ring = [s.cond_exec(P, 2048), s.packet(0x3F, *s.split(A), 3 | 6 << 24)]
    memory = placed(UNPLACED, ring), replace(placed(A, ONE_DRAW), vmid=6)
    trace = emulate(Capture(s.GFX9, (Submit((Buffer(UNPLACED, 9, Level.RING),), memory),)))
    assert (outcomes(trace), troubles(trace)) == (["drawn"], [IncidentKind.RING_COND_EXEC])
    assert [trace.steps.gpu_address(step) for step in range(3)] == [None, None, A]


@pytest.mark.parametrize(
    ("value", "arms"), [(1, ["drawn", "skipped"]), (2, ["skipped", "drawn"]), (None, ["unknown", "unknown"])]
)
def test_both_arms_of_a_branch_are_listed_and_what_they_share_only_once(value, arms):
    arm = [draw(), call(C, ONE_DRAW, chain=True)]
    memory = placed(A, arm), placed(B, arm), placed(C, ONE_DRAW), words(P, value, 0)
    assert outcomes(run([s.branch(P, 1, (A, 7), (B, 7))], *memory)) == [*arms, "drawn"]
    assert outcomes(run([s.branch(P, 1, (A, 7), (C, 3))], *memory)) == [arms[0], "drawn"]
    assert outcomes(run([s.branch(P, 1, (C, 3)), draw()], *memory)) == arms


def test_an_arm_that_leaves_early_does_not_reach_the_join():
    leaver = [s.cond_exec(P, 4), call(B, ONE_DRAW, chain=True), call(C, ONE_DRAW, chain=True)]
    memory = placed(A, leaver), placed(B, ONE_DRAW), placed(C, ONE_DRAW), words(P, 1, 0)
    assert outcomes(run([s.branch(P, 1, (A, 13), (C, 3))], *memory)) == ["drawn", "skipped"]


@pytest.mark.parametrize(("value", "arms"), [(1, ["drawn", "skipped"]), (0, ["skipped", "drawn"])])
def test_a_predicated_chain(value, arms):
    stream = [IF_P, predicated(call(A, ONE_DRAW, chain=True)), draw()]
    assert outcomes(run(stream, placed(A, ONE_DRAW), words(P, value))) == arms


def test_a_loop_that_counts_runs_to_its_end():
    add_one = s.packet(0x1E, 1 << 30 | 0x2F, *s.split(P), 1, 0, 0, 0, 0)
    stream = [draw(), add_one, s.branch(P, 3, (A, 3), (IB, 26))]
    assert outcomes(run(stream, placed(A, ONE_DRAW), words(P, 0, 0))) == ["drawn"] * 4


def test_a_chain_to_itself_stops():
    stream = [draw(), s.packet(0x3F, *s.split(IB), 7 | 1 << 20)]
    submits = s.submit(stream), s.submit(ONE_DRAW, address=A)
    trace = emulate(Capture(s.GFX9, submits))
    assert (outcomes(trace), troubles(trace)) == (["drawn", "unreached"], [IncidentKind.IB_LOOP])


def test_a_call_from_ib2_hangs():
    inner = [call(B, ONE_DRAW)]
    trace = run([call(A, inner), draw()], placed(A, inner), placed(B, ONE_DRAW))
    assert (outcomes(trace), troubles(trace)) == (["unreached"], [IncidentKind.IB_DEPTH])


def test_after_a_missing_ib_the_predicate_is_unknown_until_it_is_set():
    trace = run([s.CLEAR, call(A, ONE_DRAW), draw_if(), draw(), s.CLEAR, draw_if()])
    assert (outcomes(trace), troubles(trace)) == (["unknown", "drawn", "drawn"], [IncidentKind.MISSING_IB])


def test_an_ib_can_come_from_memory_dumped_after_the_run_unless_it_was_rewritten():
    attached = replace(placed(A, ONE_DRAW), moment=Moment.AFTER)
    assert outcomes(run([call(A, ONE_DRAW)], attached)) == ["drawn"]
    assert troubles(run([call(A, ONE_DRAW), s.write(A, *draw())], attached)) == [IncidentKind.MISSING_IB]


def test_a_stream_can_write_its_own_packets():
    nop = s.packet(0x10, 0, 0)
    trace = run([s.write(IB + 28, *draw()), nop])
    assert outcomes(trace) == ["drawn"]
    assert trace.steps.dwords(2) == draw()


@pytest.mark.parametrize(("value", "expected"), [(1, "drawn"), (0, "unreached"), (None, "drawn")])
def test_a_wait_hangs_only_on_known_memory(value, expected):
    assert s.last([s.wait(P, 1), draw()], words(P, value)) == expected


def test_a_wait_that_may_not_run_or_that_a_dispatch_may_end_is_no_certain_hang():
    assert s.last([s.cond_exec(s.SCRATCH, 7), s.wait(P, 1), draw()], words(P, 0)) == "drawn"
    assert s.last([s.dispatch(), s.wait(P, 1), draw()], words(P, 0)) == "drawn"


def test_a_counter_dump_hangs_a_known_compute_queue():
    stream = [s.dump(s.Q), s.dispatch()]
    assert s.last(stream, queue=Queue.COMPUTE) == "unreached"
    assert s.last(stream, queue=Queue.COMPUTE, queue_known=False) == "drawn"


@pytest.mark.parametrize(
    ("count", "expected"), [(2, ["drawn"] * 2), (9, ["drawn"] * 3), (0, []), (None, ["unknown"] * 3)]
)
def test_a_multi_draw_takes_its_count_from_memory(count, expected):
    assert outcomes(run([s.multi_draw(3, P)], words(P, count))) == expected


def test_a_huge_multi_draw_is_cut_short_and_hides_its_samples():
    capture = s.capture([*s.query(s.multi_draw(2**32 - 1)), s.IF_Q, draw_if()])
    trace = emulate(replace(capture, inputs=Inputs(complete=True)))
    assert len(trace.work) == limits.MAX_ELEMENTS + 1
    assert troubles(trace) == [IncidentKind.ELEMENT_LIMIT]
    assert s.outcome(trace.work_decision(limits.MAX_ELEMENTS)) == "unknown"


@pytest.mark.parametrize(
    ("odd", "trouble", "after"),
    [
        ([0x4000_0000, 5], IncidentKind.BAD_HEADER, "unknown"),
        ([None, 5], IncidentKind.GAP, "unknown"),
        ([0xC002_2000, None, 0, 0], IncidentKind.UNREADABLE, "unknown"),
        (s.packet(0xEE, 0), IncidentKind.UNKNOWN_OPCODE, "drawn"),
    ],
)
def test_the_walk_goes_on_past_damage(odd, trouble, after):
    trace = run([s.CLEAR, draw_if(), odd, draw_if()])
    assert (outcomes(trace), troubles(trace)) == (["drawn", after], [trouble])


def test_a_truncated_draw_is_a_fault_only_where_the_size_is_stated():
    capture = s.capture([draw()[:2]])
    assert (outcomes(emulate(capture)), troubles(emulate(capture))) == (["unknown"], [IncidentKind.TRUNCATED])
    paste = replace(capture.submits[0], buffers=(Buffer(IB, 2, size_stated=False),))
    assert outcomes(emulate(replace(capture, submits=(paste,)))) == ["drawn"]


@pytest.mark.parametrize("fill", [0, 0xCDCD_CDCD])
def test_an_unused_tail_is_one_step(fill):
    trace = run([draw(), [fill] * 1001])
    assert [trace.steps.filler(step) for step in range(len(trace.steps))][1:] == [None, Filler.UNUSED_TAIL]
    assert not trace.incidents


operands = st.sampled_from(
    [
        0,
        1,
        2,
        3,
        7,
        14,
        0x115,
        0x501,
        0x1000,
        0x1008,
        0x2000,
        0x10100,
        0x20000,
        0x30100,
        1 << 20 | 9,
        2**32 - 1,
        None,
    ]
)
packets = st.builds(
    lambda opcode, body, bit: [s.packet(opcode, *body)[0] | bit, *body],
    st.sampled_from(sorted(Op)) | st.sampled_from([0x20, 0x22, 0x2D, 0x37, 0x3F, 0x46, 0x50]),
    st.lists(operands, min_size=1, max_size=13),
    st.integers(0, 1),
)


@given(
    st.lists(packets | st.lists(st.integers(0, 2**32 - 1), max_size=3), max_size=30),
    st.sampled_from([s.GFX7, s.GUESSED]),
)
def test_any_dwords_run_to_a_consistent_trace(stream, chip):
    trace = run(stream, s.zeros(s.Q), words(P, 1, after=True), chip=chip)
    steps = [decision.step for decision in trace.decisions]
    assert steps == sorted(steps)
    assert len(trace.steps.level_column) == len(trace.step_verdicts) == len(trace.steps)
    assert all(visit.first_step <= visit.last_step for visit in trace.steps.visits)


def test_a_buffer_can_be_made_by_a_fill_and_a_copy():
    stream = [s.fill(A, 4000, 0xFFFF_1000), s.dma(B, A + 40, 12), s.packet(0x3F, *s.split(A), 1000)]
    trace = run(stream, placed(B, ONE_DRAW))
    assert (outcomes(trace), trace.packet_count) == (["drawn"], 3 + 998)
