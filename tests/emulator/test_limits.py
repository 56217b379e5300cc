"""Small captures that ask for endless work. The allowance is cut so that each test is quick."""

from dataclasses import replace

import pytest

from preddbg.analysis.rules.findings import find
from preddbg.analysis.run import Analysis
from preddbg.capture.model import Buffer
from preddbg.emulator import limits
from preddbg.emulator.run import emulate
from preddbg.trace.incidents import IncidentKind
from tests import streams as s
from tests.streams import IB2, P, call, draw, draw_if, placed

INNER = IB2 + 0x10_0000
MB_64 = (64 << 20) - 4
FAR = 0x2_0000_0000


@pytest.mark.parametrize(
    "inner",
    [
        [[0xFFFF_1000]] * 200,
        [draw()],
        [s.IF_P, draw_if()] * 100,
        [s.multi_draw(2**32 - 1)] * 100,
        [s.multi_draw(2**32 - 1, P)] * 100,
        [s.write(P, 1, pfp=False), s.predicated(s.copy(P, P + 4)), s.copy(P + 4, P), s.IF_P] * 50,
        [s.write(INNER + 20 * 200, 0xFFFF_1000)] * 200 + [[0xFFFF_1000]],
    ],
    ids=["nops", "calls", "predicates", "multi-draws", "counted-draws", "races", "self-writes"],
)
def test_buffers_that_call_each_other_are_cut_short_with_a_finding(inner, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EFFORT", 50_000)
    middle = [call(INNER, inner)] * 1000
    capture = s.capture([], placed(IB2, middle), placed(INNER, inner))
    submit = replace(capture.submits[0], buffers=(Buffer(IB2, s.size_of(middle)),) * 5000)
    trace = emulate(replace(capture, submits=(submit,)))
    assert s.troubles(trace)[-1] is IncidentKind.STEP_LIMIT
    assert len(trace.steps) + len(trace.work) < 300_000
    assert "RUN-CUT-SHORT" in {finding.id for finding in find(Analysis(trace))}


def test_a_thousand_64_mb_fills_are_a_thousand_records():
    fills = [s.fill(FAR + (index << 26), MB_64, index) for index in range(1000)]
    stream = [*fills, s.PFP_SYNC, s.predicate(s.BOOL32, FAR + 4096), draw_if()]
    trace = s.run([*stream, s.predicate(s.BOOL32, FAR + (999 << 26)), draw_if()])
    assert s.outcomes(trace) == ["skipped", "drawn"]
    assert len(trace.memory.journal.writes) == 1001


def test_a_word_at_the_end_of_very_many_long_copies_is_unknown():
    copies = [s.dma(FAR + (index % 2 << 26), FAR + (1 - index % 2 << 26), MB_64) for index in range(1000)]
    assert s.last([*copies, s.PFP_SYNC, s.predicate(s.BOOL32, FAR), draw_if()], s.words(FAR, 1)) == "unknown"
