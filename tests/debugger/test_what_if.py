import struct

import pytest

from preddbg import Debugger, PreddbgError
from preddbg.analysis.causes.explanation import InputKind
from tests import streams as s
from tests.debugger.scenes import SCRIPT, frame, script, verdicts


def flipped(debugger):
    return [change.after + 1 for change in debugger.what_if.flipped]


def test_an_edit_flips_draws_and_can_be_undone():
    debugger = frame()
    what_if = debugger.what_if
    debugger.go_to_draw(5)
    what_if.samples(1, 3)
    what_if.samples(1, (0, 2, 0, 0))
    assert (flipped(debugger), debugger.step) == ([3, 5], 11)
    assert what_if.flipped[0].title == "Draw 3: was skipped, now drawn"
    assert list(map(str, what_if)) == ["Draw 1 passes 2 samples (0, 2, 0, 0 by DB)"]
    what_if.reset()
    assert (flipped(debugger), debugger.dirty) == ([], False)
    what_if.undo()
    what_if.undo()
    assert list(map(str, what_if)) == ["Draw 1 passes 3 samples"]
    what_if.redo()
    what_if.remove(next(iter(what_if)))
    assert (len(what_if), what_if.can_redo) == (0, False)


def test_an_edit_is_for_one_run_of_a_packet():
    inner = [s.draw()]
    stream = [s.COUNT_ON, s.call(s.IB2, inner), *s.query(s.call(s.IB2, inner)), s.IF_Q, s.draw_if()]
    debugger = Debugger(s.capture(stream, s.zeros(s.Q), s.placed(s.IB2, inner)))
    debugger.what_if.samples(1, 5)
    assert verdicts(debugger)[-1] == "unknown"
    debugger.what_if.samples(2, 0)
    assert verdicts(debugger)[-1] == "skipped"


def test_words_shader_writes_stream_out_and_arrival():
    barrier = [s.CS_FLUSH, s.PFP_SYNC]
    stream = [
        *(s.predicate(s.BOOL32, s.FENCE), s.draw_if(), s.CLEAR),
        *(s.dispatch(), *barrier, s.IF_P, s.draw_if(), s.CLEAR),
        *(*s.streamout_query(s.draw(), slot=s.SCRATCH), s.predicate(s.PRIMCOUNT, s.SCRATCH), s.draw_if()),
        *(s.COUNT_ON, *s.query(s.draw(0)), s.predicate(s.ZPASS, s.Q, wait=False), s.draw_if()),
    ]
    debugger = Debugger(s.capture(stream, s.zeros(s.Q), s.zeros(s.SCRATCH)))
    debugger.what_if.word(s.FENCE, 0)
    debugger.what_if.shader_write(2, s.P, 0)
    debugger.what_if.streamout(4, written=8, needed=9)
    debugger.what_if.arrival(debugger.packets("zpass")[0].step, True)
    assert flipped(debugger) == [1, 3, 5, 7]
    assert {verdicts(debugger)[number - 1] for number in (1, 3, 5, 7)} == {"skipped"}
    assert len(list(debugger.what_if)) == 4


def test_a_decider_of_an_explanation_takes_a_value():
    debugger = Debugger(s.capture([s.COUNT_ON, *s.query(s.draw()), s.IF_Q, s.draw_if()], s.zeros(s.Q)))
    decider = next(each for each in debugger.explain(2).deciders if each.kind is InputKind.SAMPLES)
    debugger.what_if.decide(decider, 0)
    assert verdicts(debugger) == ["drawn", "skipped"]


@pytest.mark.parametrize(
    ("edit", "arguments"),
    [
        ("samples", (1, -1)),
        ("samples", (1, (1, 2))),
        ("samples", (99, 1)),
        ("word", (s.P + 1, 0)),
        ("word", (s.P, 1 << 32)),
        ("streamout", (1, 5, 4)),
        ("streamout", (1, 1, 1, 4)),
        ("arrival", (3, True)),
        ("chip", ("voodoo",)),
    ],
)
def test_a_bad_edit_changes_nothing(edit, arguments):
    debugger = frame()
    with pytest.raises(PreddbgError):
        getattr(debugger.what_if, edit)(*arguments)
    assert not debugger.dirty and not debugger.what_if.can_undo


def test_a_sliced_edit_changes_nothing_until_it_ends():
    debugger = Debugger(s.capture([s.IF_P, *[s.draw_if()] * 20_000]))
    before = debugger.trace
    cancelled = debugger.sliced(lambda: debugger.what_if.word(s.P, 1))
    assert 0 < next(cancelled) < 1
    assert debugger.trace is before and not debugger.what_if.can_undo
    task = debugger.sliced(lambda: debugger.what_if.word(s.P, 0))
    next(task)
    debugger.breakpoints.add_draw(2)
    fractions = list(task)
    assert fractions == sorted(fractions)
    assert (debugger.totals().skipped, len(debugger.breakpoints)) == (20_000, 1)
    with pytest.raises(PreddbgError, match="has changed"):
        list(cancelled)


def test_attached_memory_decides_and_is_no_what_if(tmp_path):
    debugger = Debugger(s.capture([s.IF_P, s.draw_if()]))
    (tmp_path / "word.bin").write_bytes(struct.pack("<I", 0))
    debugger.attach(tmp_path / "word.bin", s.P)
    assert (verdicts(debugger), flipped(debugger), debugger.dirty) == (["skipped"], [], True)
    debugger.detach(debugger.capture.attached[0])
    assert verdicts(debugger) == ["unknown"]


def test_a_script_is_lowered_again_for_another_chip():
    debugger = script()
    debugger.what_if.samples(1, (0,) * debugger.trace.chip.db_count)
    debugger.what_if.chip("xbox-one-x")
    assert debugger.trace.chip.db_count == 8
    assert debugger.capture.submits == script(f"{SCRIPT}// @chip xbox-one-x").capture.submits
    debugger.replace_text("\n" + SCRIPT)
    assert (debugger.trace.chip.db_count, flipped(debugger)) == (8, [2])
    with pytest.raises(PreddbgError, match="xbox"):
        debugger.what_if.chip("navi21")
    debugger.what_if.reset()
    assert debugger.trace.chip.db_count == 4
    debugger.what_if.undo()
    assert (debugger.trace.chip.db_count, flipped(debugger)) == (8, [2])


def test_the_first_packet_of_a_paste_takes_a_what_if():
    debugger = Debugger.from_text("c0012d00 00000003 00000002\nc0012d00 00000003 00000002\n")
    debugger.what_if.samples(1, 5)
    assert [each and each.samples for each in debugger.trace.work.inputs] == [5, None]
