"""An input that names no work is a warning, and ends the trust in `complete`."""

from dataclasses import replace

import pytest

from preddbg import Debugger
from preddbg.capture.inputs import DrawInput, Inputs, ShaderWrite
from preddbg.emulator.run import emulate
from preddbg.formats.native import read_native
from preddbg.trace.stray_inputs import stray_inputs
from tests import streams as s
from tests.cases import CASE_NAMES, load_case

QUERY = [s.COUNT_ON, *s.query(s.draw())]
STREAM = [*QUERY, s.IF_Q, s.draw_if(), s.dispatch(), s.multi_draw(2), s.multi_draw(3, s.P)]
DRAW, DISPATCH, MULTI, COUNTED = (s.IB + 4 * s.size_of(STREAM[:index]) for index in (2, -3, -2, -1))


def debugger_with(entry, stream=STREAM, *memory):
    inputs = Inputs(True, draws=(entry,)) if isinstance(entry, DrawInput) else Inputs(True, (), (entry,))
    return Debugger(replace(s.capture(stream, s.zeros(s.Q), s.words(s.P, 0), *memory), inputs=inputs))


def strays(debugger):
    return [each for each in debugger.findings() if each.id == "INPUT-STRAY"]


@pytest.mark.parametrize(
    "entry",
    [
        DrawInput(0, DRAW + 4, samples=50),
        DrawInput(0, s.IB, samples=50),
        DrawInput(0, 0x40, samples=50),
        DrawInput(0, DRAW, element=1, samples=50),
        DrawInput(0, DRAW, run=1, samples=50),
        DrawInput(0, DISPATCH, samples=50),
        DrawInput(0, MULTI, element=2, samples=50),
        DrawInput(0, COUNTED, element=3, samples=50),
        ShaderWrite(0, DISPATCH + 4, 0x7000, 4, 1),
    ],
)
def test_an_entry_that_names_no_work(entry, tmp_path):
    debugger = debugger_with(entry)
    assert debugger.draw(2).verdict.label == "unknown"
    (finding,) = strays(debugger)
    assert finding.severity == "warning" and f"{entry.packet:#x}" in str(finding.message)
    debugger.save(tmp_path / "a.pdcap")
    assert read_native(tmp_path / "a.pdcap").inputs.complete


@pytest.mark.parametrize(
    "entry",
    [
        DrawInput(0, DRAW, run=0, samples=0),
        DrawInput(0, DISPATCH, samples=0),
        DrawInput(0, MULTI, element=1, samples=50),
        DrawInput(0, COUNTED, element=2, samples=50),
        ShaderWrite(0, DISPATCH, 0x7000, 4, 1),
    ],
)
def test_an_entry_that_names_work(entry):
    debugger = debugger_with(entry)
    assert (debugger.draw(2).verdict.label, strays(debugger)) == ("skipped", [])


@pytest.mark.parametrize(("packet", "is_stray"), [(s.IB2 + 12, False), (s.IB2 + 4, True)])
def test_work_on_a_way_that_was_not_taken(packet, is_stray):
    stream = [s.branch(s.Q, 0, (s.IB2, 3), (s.IB2 + 12, 3))]
    debugger = debugger_with(DrawInput(0, packet, samples=1), stream, s.placed(s.IB2, [s.draw(), s.draw()]))
    assert bool(strays(debugger)) == is_stray


@pytest.mark.parametrize("name", [name for name in CASE_NAMES if "large" not in name])
def test_the_recorded_cases_have_none(name):
    assert not stray_inputs(emulate(load_case(name)))
