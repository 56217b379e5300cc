"""Predicates on words in memory: who wrote them, who may have, and whether the read can race."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from preddbg.capture.inputs import Edits, Inputs, ShaderWrite, WordEdit
from preddbg.capture.model import Capture, Queue
from preddbg.emulator.run import emulate
from preddbg.trace.engines import Need
from preddbg.trace.locations import after
from preddbg.trace.verdicts import Assumption
from tests import streams as s
from tests.streams import BOOL32, BOOL64, IF_P, SCRATCH, P, dispatch, draw, draw_if, last, predicate, words

BARRIER = [s.CS_FLUSH, s.PFP_SYNC]
VIA_SCRATCH = [s.copy(P, SCRATCH), s.PFP_SYNC, predicate(BOOL64, SCRATCH), draw_if()]


@pytest.mark.parametrize(
    ("op", "values", "action", "expected"),
    [
        (BOOL32, (0, 1), 1, "skipped"),
        (BOOL32, (7,), 1, "drawn"),
        (BOOL32, (7,), 0, "skipped"),
        (BOOL64, (0, 1), 1, "drawn"),
        (BOOL64, (0, 0), 1, "skipped"),
        (BOOL64, (0, None), 1, "unknown"),
        (BOOL64, (1, None), 1, "drawn"),
        (BOOL32, (None,), 1, "unknown"),
        (6, (1, 1), 1, "unknown"),
    ],
)
def test_bool_predicates(op, values, action, expected):
    assert last([predicate(op, P, action=action), draw_if()], words(P, *values)) == expected


def test_only_packets_with_the_bit_obey_and_clear_lifts_it():
    trace = s.run([IF_P, draw_if(), draw(), s.CLEAR, draw_if()], words(P, 0))
    assert s.outcomes(trace) == ["skipped", "drawn", "drawn"]


def test_the_value_is_latched():
    assert last([IF_P, s.write(P, 0), draw_if()], words(P, 1)) == "drawn"


@pytest.mark.parametrize(
    ("chip", "gfx7_layout", "op", "expected"),
    [
        (s.GFX7, True, BOOL64, "skipped"),
        (s.GFX7, False, BOOL64, "unknown"),
        (s.GFX9, True, BOOL64, "unknown"),
        (s.GUESSED, True, BOOL64, "skipped"),
        (s.GFX7, True, BOOL32, "unknown"),
        (replace(s.GFX7, console=True), True, BOOL32, "skipped"),
    ],
)
def test_layouts_and_operations_that_a_chip_lacks_have_no_answer(chip, gfx7_layout, op, expected):
    assert last([predicate(op, P, gfx7=gfx7_layout), draw_if()], s.zeros(P), chip=chip) == expected


def test_the_state_at_the_start():
    assert last([draw_if()]) == "drawn"
    assert s.assumptions(s.run([draw_if()])) == {Assumption.STARTS_OFF}
    assert last([draw_if()], fragment=True) == "unknown"
    assert last([draw()], fragment=True) == "drawn"
    assert last([s.predicated(dispatch())], fragment=True, queue=Queue.COMPUTE) == "drawn"


def test_each_queue_keeps_its_state_across_submits():
    submits = (
        s.submit([IF_P], words(P, 0)),
        s.submit([s.predicated(dispatch())], queue=Queue.COMPUTE),
        s.submit([draw_if()]),
    )
    trace = emulate(Capture(s.GFX9, submits))
    assert s.outcomes(trace) == ["drawn", "skipped"]
    assert Assumption.OUTLIVES_SUBMIT in s.assumptions(trace)


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        ([dispatch(), *BARRIER], "unknown?skipped"),
        ([s.call(s.IB2, [draw()])], "unknown?skipped"),
        ([dispatch(), s.write(P, 1)], "drawn"),
        ([dispatch({SCRATCH: 1})], "skipped"),
        ([dispatch({P: 1}), *BARRIER], "drawn"),
        ([dispatch({P: None}), *BARRIER], "unknown"),
        ([IF_P, s.predicated(dispatch())], "skipped"),
        ([IF_P, s.predicated(s.write(P, 1))], "skipped"),
        ([s.write(P, None)], "unknown"),
    ],
)
def test_what_may_have_changed_the_word(before, expected):
    assert last([*before, IF_P, draw_if()], words(P, 0)) == expected


def test_a_later_submits_memory_settles_the_word():
    submits = s.submit([dispatch()], words(P, 1)), s.submit([IF_P, draw_if()], words(P, 0))
    assert s.outcomes(emulate(Capture(s.GFX9, submits)))[-1] == "skipped"


def test_a_draw_is_assumed_not_to_write_and_the_verdict_says_so():
    assert s.assumptions(s.run([draw(), IF_P, draw_if()], words(P, 0))) == {Assumption.DRAWS_WRITE_NOTHING}
    assert not s.assumptions(s.run([IF_P, draw_if()], words(P, 0)))


def test_the_upper_half_of_a_drivers_scratch():
    trace = s.run([dispatch(), s.write(P, 0), *VIA_SCRATCH])
    assert s.outcomes(trace)[-1] == "skipped"
    assert s.assumptions(trace) == {Assumption.SCRATCH_IS_ZERO}
    assert last([dispatch(), s.write(P, 0), *VIA_SCRATCH], s.zeros(SCRATCH)) == "skipped"
    assert last(VIA_SCRATCH, words(P, 0), words(SCRATCH, 0, 1)) == "drawn"
    assert last([dispatch(), *BARRIER, *VIA_SCRATCH], words(P, 0)) == "unknown?skipped"


def test_a_write_under_an_unknown_condition_has_an_unknown_effect():
    def verdict(value):
        return last([s.cond_exec(SCRATCH, 5), s.write(P, value), IF_P, draw_if()], words(P, 0))

    assert (verdict(1), verdict(0)) == ("unknown", "skipped")


@pytest.mark.parametrize(
    ("before", "expected"),
    [([], "drawn"), ([dispatch()], "drawn"), ([dispatch({P: 0})], "drawn"), ([s.write(P, 0)], "skipped")],
)
def test_a_what_if_word_yields_only_to_packets(before, expected):
    assert last([*before, IF_P, draw_if()], words(P, 0), edits=Edits((WordEdit(P, 1),))) == expected


def test_a_what_if_on_one_write_leaves_the_dispatch_a_suspect_for_other_words():
    stream = [dispatch(), *BARRIER, IF_P, draw_if(), predicate(BOOL32, P + 4), draw_if()]
    edits = Edits((ShaderWrite(0, s.IB, P, 4, 1),))
    assert s.outcomes(s.run(stream, s.zeros(P), edits=edits))[1:] == ["drawn", "unknown?skipped"]


@pytest.mark.parametrize(
    ("before", "later", "expected"),
    [
        ([], [], "drawn"),
        ([dispatch(), *BARRIER], [], "drawn"),
        ([dispatch()], [], "drawn!no_barrier"),
        ([], [s.write(P, 1)], "unknown"),
        ([], [dispatch()], "unknown?drawn"),
        ([s.write(P, 0)], [], "skipped"),
    ],
)
def test_memory_dumped_after_the_run_never_decides_an_earlier_read(before, later, expected):
    trace = s.run([*before, IF_P, draw_if(), *later], words(P, 1, after=True))
    assert s.outcomes(trace)[-2 if later and later[0][0] == 0xC003_1502 else -1] == expected


def gfx7_read(*between):
    stream = [dispatch({P: 1}), *between, predicate(BOOL64, P, gfx7=True), draw_if()]
    trace = s.run(stream, s.zeros(P), s.zeros(s.FENCE), chip=s.GFX7)
    hazard = trace.work_decision(1).evidence.words[0].hazard
    return s.outcomes(trace)[-1], hazard and hazard.missing


ME_WRITE_BACK = s.packet(0x43, 0x80C0_0000, 0xFFFF_FFFF, 0, 10)
OTHER_RANGE = s.packet(0x43, 0x00C0_0000, 1, SCRATCH >> 8, 10)


@pytest.mark.parametrize(
    ("between", "missing"),
    [
        ([], (Need.DISPATCH_WAIT, Need.WRITE_BACK, Need.PFP_SYNC)),
        ([s.CS_FLUSH, s.PFP_SYNC], (Need.WRITE_BACK,)),
        ([s.WRITE_BACK, s.CS_FLUSH, s.PFP_SYNC], (Need.WRITE_BACK,)),
        ([s.CS_FLUSH, OTHER_RANGE], (Need.WRITE_BACK,)),
        ([s.PS_FLUSH, s.WRITE_BACK], (Need.DISPATCH_WAIT,)),
        ([s.CS_FLUSH, s.PFP_SYNC, ME_WRITE_BACK], (Need.PFP_SYNC,)),
        ([s.CS_FLUSH, ME_WRITE_BACK, s.PFP_SYNC], None),
        ([s.CS_FLUSH, s.PFP_SYNC, s.WRITE_BACK], None),
        ([s.fence(s.FENCE, 1, flush_l2=True), s.wait(s.FENCE, 1)], None),
        ([s.fence(s.FENCE, 1), s.wait(s.FENCE, 1)], (Need.WRITE_BACK,)),
    ],
)
def test_a_shader_write_on_gfx7_needs_three_steps(between, missing):
    assert gfx7_read(*between) == ("drawn!no_barrier" if missing else "drawn", missing)


def test_there_is_no_race_where_old_and_new_agree():
    assert last([dispatch({P: 2}), IF_P, draw_if()], words(P, 1)) == "drawn"
    assert last([dispatch({P: 2}), IF_P, draw_if()]) == "drawn!no_barrier"
    assert last([dispatch({P: 0}), dispatch({P: 2}), IF_P, draw_if()], words(P, 1)) == "drawn!no_barrier"


def test_a_raced_copy_makes_the_predicate_a_race():
    assert last([dispatch({P: 0}), *VIA_SCRATCH], words(P, 1)) == "skipped!no_barrier"
    assert last([dispatch({P: 0}), s.CS_FLUSH, *VIA_SCRATCH], words(P, 1)) == "skipped"


@pytest.mark.parametrize(
    ("writes", "expected"),
    [
        ([s.write(P, 1)], "drawn"),
        ([s.write(P, 1, pfp=False)], "drawn!no_barrier"),
        ([s.write(P, 1, pfp=False), s.PFP_SYNC], "drawn"),
        ([s.write(P, 1, pfp=False, confirm=False), s.PFP_SYNC], "drawn!no_barrier"),
        ([s.fill(P, 4, 1), s.PFP_SYNC], "drawn"),
        ([s.fill(P, 4, 1, sync=False), s.PFP_SYNC], "drawn!no_barrier"),
        ([s.fill(P, 4, 1, sync=False), s.fill(0, 0), s.PFP_SYNC], "drawn"),
        ([s.release(P, 1), s.PFP_SYNC], "drawn!no_barrier"),
        ([s.release(P, 1), s.wait(P, 1)], "drawn"),
    ],
)
def test_writes_by_the_command_processor(writes, expected):
    assert last([*writes, IF_P, draw_if()], words(P, 0)) == expected


@pytest.mark.parametrize(
    ("operation", "expected"), [(0x07, 3), (0x08, 3), (0x0F, 8), (0x10, 2), (0x4F, 8), (0x11, None)]
)
def test_atomics(operation, expected):
    trace = s.run([s.packet(0x1E, operation, *s.split(P), 3, 0, 5, 0, 0)], words(P, 5))
    assert trace.memory.read(P, after(1)).value == expected


def test_a_64_bit_atomic_carries():
    trace = s.run([s.packet(0x1E, 0x2F, *s.split(P), 1, 0, 0, 0, 0)], words(P, 0xFFFF_FFFF, 0))
    assert [trace.memory.read(P + half, after(1)).value for half in (0, 4)] == [0, 1]


@pytest.mark.parametrize(("polled", "expected"), [(4, 9), (5, 0), (None, None)])
def test_cond_write(polled, expected):
    stream = [s.packet(0x45, 0x113, *s.split(SCRATCH), 4, 0xFF, *s.split(P), 9)]
    assert s.run(stream, words(P, 0), words(SCRATCH, polled)).memory.read(P, after(1)).value == expected


def test_a_prefetch_writes_nothing():
    assert last([dispatch(), s.dma(P, P, 64), IF_P, draw_if()], s.zeros(P)) == "unknown?skipped"


def test_address_spaces_are_apart():
    memory = replace(words(P, 0), vmid=1), replace(words(P, 1), vmid=2)
    base = s.submit([IF_P, draw_if()], *memory)
    buffers = tuple(replace(base.buffers[0], vmid=vmid) for vmid in (1, 2, 3))
    capture = Capture(s.GFX9, (replace(base, buffers=buffers),), inputs=Inputs(complete=True))
    assert s.outcomes(emulate(capture)) == ["skipped", "drawn", "unknown"]


spans = st.tuples(st.integers(0, 99), st.integers(1, 60))
operations = st.one_of(
    st.tuples(st.just("fill"), spans, st.integers(0, 9)),
    st.tuples(st.just("copy"), spans, st.integers(200, 299)),
)


@given(st.lists(st.tuples(operations, st.booleans()), max_size=4))
def test_memory_at_every_step_matches_a_plain_array(sequence):
    model = [*range(80), *[None] * 320]
    stream, history = [], []
    for (kind, (first, size), argument), flip in sequence:
        if kind == "fill":
            stream.append(s.fill(P + 4 * first, 4 * size, argument))
            model[first : first + size] = [argument] * size
        else:
            source, destination = (first, argument) if flip else (argument, first)
            stream.append(s.dma(P + 4 * source, P + 4 * destination, 4 * size))
            model[destination : destination + size] = model[source : source + size]
        history.append(list(model))
    trace = s.run([*stream, draw()], words(P, *range(80)))
    for step, expected in enumerate(history, start=1):
        assert [trace.memory.read(P + 4 * index, after(step)).value for index in range(400)] == expected


def test_memory_dumped_after_the_run_shows_where_no_packet_reads_it():
    trace = s.run([s.write(P, None), draw()], words(P, 5, 6, after=True))
    assert [trace.memory.read(P, after(step)).value for step in (0, 1)] == [None, 5]
    assert trace.memory.read(P + 4, after(0)).value == 6


def test_a_what_if_does_not_change_which_write_a_dump_after_the_run_shows():
    stream = [IF_P, draw_if(), s.cond_exec(SCRATCH, 5), s.write(P, 1)]
    memory = words(SCRATCH, 1), words(P, 1, after=True)
    assert last(stream, *memory, edits=Edits((WordEdit(SCRATCH, 0),))) == "unknown"
