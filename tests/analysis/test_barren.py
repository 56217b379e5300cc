"""Draws that can pass nothing. Register addresses and bits are from Mesa's register tables."""

from dataclasses import replace

import pytest

from preddbg.analysis.causes.explanation import Role
from preddbg.analysis.causes.why import explain_work
from preddbg.analysis.run import Analysis
from preddbg.pm4.chips import Generation
from tests import streams as s
from tests.cases import CASE_NAMES, load_case
from tests.streams import IF_P, IF_Q, ZPASS, P, Q, draw, draw_if, last, packet, predicate, predicated, query

IF_Q_GFX7 = predicate(ZPASS, Q, gfx7=True)
NO_INSTANCES = packet(0x2F, 0)
GAP = [None]


def context(address, *values):
    return packet(0x69, (address - 0x28000) // 4, *values)


EMPTY_SCISSOR = context(0x28030, 0, 0)
DISCARD = context(0x28810, 1 << 22)


def counted(*inside):
    return [*query(*inside), IF_Q, draw_if()]


@pytest.mark.parametrize(
    ("counted_draw", "outcome"),
    [
        (packet(0x2D, 0, 2), "skipped"),
        (packet(0x27, 100, 0, 1, 0, 0), "skipped"),
        (packet(0x35, 100, 0, 0, 0), "skipped"),
        (packet(0x2D, 0, 2 | 1 << 6), "unknown"),  # DrawAuto
        (packet(0x2D, 0, None), "unknown"),
        (packet(0x2D, None, 2), "unknown"),
        (packet(0x27, 0, 0, 1, 3, 0), "unknown"),  # indices past the end read as 0, and are drawn
        (packet(0x24, 0, 0, 0, 2), "unknown"),  # indirect
    ],
)
def test_a_draw_of_no_vertices_decides_its_query(counted_draw, outcome):
    assert last(counted(counted_draw)) == outcome
    assert last(counted(counted_draw, draw())) == "unknown"


def test_a_draw_of_no_vertices_overflows_nothing():
    stream = [*s.streamout_query(packet(0x2D, 0, 2)), predicate(s.PRIMCOUNT, Q), draw_if()]
    assert last(stream) == "drawn"


@pytest.mark.parametrize(
    ("chip", "outcome"),
    [
        (s.GFX6, "unknown"),  # it draws one
        (s.GFX7, "unknown"),
        (s.XBOX, "unknown"),
        (s.GFX8, "skipped"),
        (s.GFX9, "skipped"),
        (replace(s.GFX9, name="renoir"), "unknown"),
        (s.GUESSED, "unknown"),
    ],
)
def test_no_instances_means_none_only_from_gfx8(chip, outcome):
    read = IF_Q if chip.generation >= Generation.GFX9 else IF_Q_GFX7
    assert last([NO_INSTANCES, *query(draw()), read, draw_if()], chip=chip) == outcome


@pytest.mark.parametrize(
    "before",
    [
        [NO_INSTANCES, packet(0x2F, 2)],
        [NO_INSTANCES, GAP],
        [NO_INSTANCES, packet(0x24, 0, 0, 0, 2)],
        [NO_INSTANCES, packet(0x79, 0x24D, 5)],  # VGT_NUM_INSTANCES
        [IF_P, predicated(NO_INSTANCES)],
        [s.cond_exec(P, 2), NO_INSTANCES],
        [NO_INSTANCES, s.cond_exec(P, 2), packet(0x2F, 2)],
    ],
)
def test_an_instance_count_that_may_not_hold_decides_nothing(before):
    assert last([*before, *counted(draw())]) == "unknown"


def test_a_skipped_instance_count_decides_nothing():
    assert last([IF_P, predicated(NO_INSTANCES), *counted(draw())], s.words(P, 0)) == "unknown"


@pytest.mark.parametrize(
    ("setter", "said"),
    [
        (EMPTY_SCISSOR, "scissor is empty"),
        (context(0x28240, 8, 8 | 64 << 16), "scissor is empty"),
        (DISCARD, "rasteriser discard"),
        (context(0x28814, 3), "both faces are culled"),
        (context(0x28800, 2), "depth test is NEVER"),
    ],
)
@pytest.mark.parametrize("samples", [None, 0])
def test_state_that_kills_every_pixel_is_named_and_only_leans(setter, said, samples):
    trace = s.run([setter, *counted(draw(samples))])
    assert s.outcomes(trace)[-1] == ("unknown?skipped" if samples is None else "skipped")
    why = explain_work(Analysis(trace), 1)
    (row,) = (reason for reason in why.chain if reason.role is Role.COUNTED)
    assert (
        said in str(why.sentence) and said in str(row.text) and "step 1" in str(row.text) and 1 in row.steps
    )


@pytest.mark.parametrize(
    "before",
    [
        [context(0x28030, 0, 1 | 1 << 16)],
        [context(0x28030, 0xFFF0, 1 | 1 << 16)],  # from -16
        [context(0x28250, 0, 0)],  # a viewport's scissor, which is not turned on
        [context(0x28814, 2)],
        [context(0x28800, 0)],  # NEVER, but the test is off
        [DISCARD, context(0x28810, 0)],
        [DISCARD, GAP],
        [DISCARD, packet(0x12, 0), s.COUNT_ON],  # CLEAR_STATE
        [DISCARD, packet(0x61, 0, 1, 0x200, 8)],  # LOAD_CONTEXT_REG
        [DISCARD, packet(0x51, 0x204, 0xFFFF_FFFF, 0)],  # CONTEXT_REG_RMW
        [IF_P, predicated(DISCARD)],
    ],
)
def test_other_state_gives_no_lean(before):
    assert last([*before, *counted(draw())]) == "unknown"


@pytest.mark.parametrize(
    "before",
    [
        [context(0x28A48, 2), context(0x28250, 0, 0)],  # a viewport's scissor, turned on
        [DISCARD, packet(0x61, 0, 1, 0x205, 8)],  # LOAD_CONTEXT_REG, of later registers
        [DISCARD, packet(0x61, 0, 1, 0x200, 4)],  # of earlier ones
        [DISCARD, packet(0x51, 0x205, 0xFFFF_FFFF, 0)],  # CONTEXT_REG_RMW, of another
    ],
)
def test_killing_state_outlasts_changes_to_other_registers(before):
    assert last([*before, *counted(draw())]) == "unknown?skipped"


def test_a_stated_count_or_one_live_draw_outweighs_the_state():
    assert last([DISCARD, *counted(draw(5))]) == "drawn"
    assert last([DISCARD, *counted(draw(), context(0x28810, 0), draw())]) == "unknown"


@pytest.mark.parametrize(("corner", "outcome"), [(0, "unknown"), (1, "unknown?skipped")])
def test_a_scissor_includes_its_far_corner_on_gfx12(corner, outcome):
    pairs = packet(0xB8, 0x60, corner, 0x61, 0)
    assert last([pairs, *s.stat_query(draw()), IF_Q, draw_if()], chip=s.GFX12) == outcome


@pytest.mark.parametrize("name", CASE_NAMES[::3])
def test_no_recorded_draw_that_passed_samples_is_taken_to_pass_none(name):
    trace = s.emulate(load_case(name))
    passing = [
        trace.work.steps[index] for index, stated in enumerate(trace.work.inputs) if stated and stated.samples
    ]
    assert not any(map(trace.barren.at, passing))
