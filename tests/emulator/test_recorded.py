"""The drivers' streams, held against the software renderers' verdicts."""

from dataclasses import replace

import pytest
from msgspec import structs

from preddbg.capture.inputs import DrawInput, Edits, Inputs
from preddbg.capture.saved import Saved
from preddbg.emulator.run import emulate
from preddbg.trace.verdicts import UNKNOWN
from tests.cases import CASE_NAMES, expected_work, load_case


def decisions_by_place(trace):
    steps, work = trace.steps, trace.work
    return {
        (steps.visit(step).submit, steps.address(step), work.elements[index]): trace.work_decision(index)
        for index, step in enumerate(work.steps)
    }


def place(row):
    return row["submit"], int(row["packet"], 16), row["element"]


def in_order(row):
    return row.get("verdict_if_waited", row["verdict"])


def is_counted_by_a_draw(name, row):
    """In this case a shader stores the count. Had it stored 0, the same packets would have drawn nothing."""
    return (name, row["packet"]) == ("navi10-vk-draw_writes_count", "0x8001001027dc")


def without_inputs(name):
    return replace(load_case(name), inputs=Inputs())


@pytest.mark.parametrize("name", CASE_NAMES)
def test_verdicts_and_races_agree(name):
    trace = emulate(load_case(name))
    found, rows = decisions_by_place(trace), expected_work(name)
    assert [found[place(row)].verdict.label for row in rows] == [in_order(row) for row in rows]
    assert all(found[place(row)].race in (None, row.get("race")) for row in rows)
    assert any(found[place(row)].race for row in rows) == any("race" in row for row in rows)
    assert not trace.incidents


@pytest.mark.parametrize("name", CASE_NAMES)
def test_without_inputs_no_verdict_is_wrong(name):
    found = decisions_by_place(emulate(without_inputs(name)))
    for row in expected_work(name):
        is_open = row["conditional"] or row["element"] or is_counted_by_a_draw(name, row)
        allowed = {in_order(row), "unknown"} if is_open else {in_order(row)}
        assert found[place(row)].verdict.label in allowed, row


def test_predicates_that_the_cpu_wrote_need_no_inputs():
    trace = emulate(without_inputs("polaris10-vk-large"))
    assert len(trace.work) > 1000
    assert UNKNOWN not in trace.work_verdicts


def test_one_count_decides_its_query_whatever_was_unknown_before():
    name = "bonaire-gl-across_flush"  # its seventh and ninth draws are predicated; the eighth is counted
    counted, governed = expected_work(name)[7:9]
    edits = Edits((DrawInput(*place(counted), samples=108),))
    capture = without_inputs(name)
    assert decisions_by_place(emulate(capture))[place(governed)].verdict is UNKNOWN
    found = decisions_by_place(emulate(replace(capture, saved=Saved(edits))))
    assert found[place(governed)].verdict.label == governed["verdict"]
    assert found[place(expected_work(name)[1])].verdict is UNKNOWN


def test_a_long_run_reports_its_progress():
    fractions = []
    emulate(load_case("polaris10-vk-large"), fractions.append)
    assert len(fractions) > 1
    assert 0 < fractions[0] < fractions[-1] <= 1
    assert fractions == sorted(fractions)


@pytest.mark.parametrize("name", CASE_NAMES)
def test_a_guessed_chip_makes_no_verdict_wrong(name):
    capture = load_case(name)
    chip = replace(capture.chip, db_count=4, db_mask=0xF, dbs_guessed=True, generation_guessed=True)
    found = decisions_by_place(emulate(replace(capture, chip=chip)))
    assert all(found[place(row)].verdict.label in (in_order(row), "unknown") for row in expected_work(name))


def test_a_frame_with_no_wait_between_its_draws_is_decided_without_inputs():
    assert UNKNOWN not in emulate(without_inputs("polaris10-vk-large")).work_verdicts


@pytest.mark.parametrize(("count", "listed"), [(0, 0), (2, 2)])
def test_only_the_shader_tells_how_many_counted_draws_run(count, listed):
    capture = load_case("navi10-vk-draw_writes_count")
    stores = tuple(structs.replace(store, value=count) for store in capture.inputs.shader_writes)
    trace = emulate(replace(capture, inputs=replace(capture.inputs, shader_writes=stores)))
    assert sum(address == 0x8001001027DC for _, address, _ in decisions_by_place(trace)) == listed
