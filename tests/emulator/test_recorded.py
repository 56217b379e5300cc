"""The drivers' streams, held against the software renderers' verdicts."""

from dataclasses import replace

import pytest

from preddbg.capture.inputs import DrawInput, Edits, Inputs
from preddbg.capture.saved import Saved
from preddbg.emulator.run import emulate
from preddbg.trace.verdicts import UNKNOWN
from tests.cases import CASE_NAMES, expected_work, load_case
from tests.streams import outcomes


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
        allowed = {in_order(row), "unknown"} if row["conditional"] or row["element"] else {in_order(row)}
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


def test_a_run_can_be_paused_and_resumed():
    capture = load_case("bonaire-gl-large")
    run = Run(capture)
    first = next(iter(run))
    done_at_pause = len(run.trace.steps)
    later = list(run)
    assert 0 < done_at_pause < len(run.trace.steps)
    assert [first, *later] == sorted([first, *later])
    assert outcomes(run.trace) == outcomes(emulate(capture))


@pytest.mark.parametrize("name", CASE_NAMES)
def test_a_guessed_chip_makes_no_verdict_wrong(name):
    capture = load_case(name)
    chip = replace(capture.chip, db_count=4, db_mask=0xF, dbs_guessed=True, generation_guessed=True)
    found = decisions_by_place(emulate(replace(capture, chip=chip)))
    assert all(found[place(row)].verdict.label in (in_order(row), "unknown") for row in expected_work(name))
