"""Shrinking keeps the answer and its reason, and nothing else."""

from dataclasses import replace
from zipfile import ZipFile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from preddbg import Debugger, PreddbgError, Verdict
from preddbg.capture.clues import Clue, ClueKind
from preddbg.capture.inputs import Edits, Inputs, Insertion, ShaderWrite
from preddbg.capture.memory import UNPLACED, Moment
from preddbg.capture.model import Buffer, Capture, Level, PacketAddress, Queue, Submit
from tests import streams as s
from tests.cases import CASE_NAMES, load_case
from tests.command_line import preddbg

NOISE = [s.packet(0x69, 0x10, 1), s.draw(7), s.packet(0x10, 0x5EC2E7, 0x5EC2E7), s.PFP_SYNC]
IB3, IB4 = s.IB2 + 0x1000, s.IB2 + 0x2000
SCRIPT = """// the secret frame
// @buffer pSecret = 0
pCtx->Draw(3, 0);
pCtx->SetPredicationBuffer(pSecret, 0, 0);
pCtx->CopyResource(pTarget, pOther);
pCtx->Draw(6, 0);
"""


def outcome(debugger, number):
    work = debugger.draw(number)
    return work.kind, work.verdict, work.lean, work.race


def shrunk(source, number=None):
    """The reproducer of some work, by default the last, opened from its text."""
    debugger = source if isinstance(source, Debugger) else Debugger(source)
    number = number or len(debugger.draws())
    reproducer = debugger.shrink(number)
    assert reproducer.notes == ()
    for small in (Debugger(reproducer.capture), Debugger.from_text(reproducer.text)):
        assert outcome(small, len(small.draws())) == outcome(debugger, number)
    return small


def names(debugger):
    return [each.name for each in debugger.packets()]


def noisy(*packets):
    return [each for packet in packets for each in (*NOISE, packet)]


def test_only_the_predicate_and_its_word_are_left():
    small = shrunk(s.capture(noisy(s.IF_P, s.draw_if(), s.CLEAR), s.words(s.P - 4, 9, 0, 9)), 3)
    assert names(small) == ["SET_PREDICATION", "DRAW_INDEX_AUTO"]
    assert [small.read(s.P + offset) for offset in (-4, 0, 4)] == [None, 0, None]


def test_a_query_whose_draws_passed_nothing_does_not_become_an_empty_one():
    small = shrunk(s.capture([*NOISE, *s.query(s.draw(0), s.draw(0), s.draw(0)), s.IF_Q, s.draw_if()]))
    assert names(small) == [
        "EVENT_WRITE",
        "DRAW_INDEX_AUTO",
        "EVENT_WRITE",
        "SET_PREDICATION",
        "DRAW_INDEX_AUTO",
    ]


def test_the_writer_stays_though_memory_holds_the_same_value():
    small = shrunk(s.capture(noisy(s.write(s.P, 0), s.IF_P, s.draw_if()), s.words(s.P, 0)))
    assert names(small) == ["WRITE_DATA", "SET_PREDICATION", "DRAW_INDEX_AUTO"]


def test_a_barrier_far_from_both_ends_stays():
    far = [s.packet(0x69, 0x10, 1) for _ in range(200)]
    stream = [s.write(s.P, 0, pfp=False), *far, s.PFP_SYNC, *far, s.IF_P, s.draw_if()]
    assert "PFP_SYNC_ME" in names(shrunk(s.capture(stream, s.words(s.P, 1))))


def test_a_race_stays_a_race():
    small = shrunk(s.capture([*NOISE, s.write(s.P, 0, pfp=False), s.IF_P, s.draw_if()], s.words(s.P, 1)))
    assert small.draw(1).race == "no_barrier"


def test_a_range_gets_its_new_count():
    inside = [*NOISE, s.draw(), *NOISE]
    small = shrunk(s.capture([s.cond_exec(s.P, s.size_of(inside)), *inside], s.words(s.P, 0)), 2)
    assert [each.dwords for each in small.packets()] == [s.cond_exec(s.P, 3), s.draw()]


def test_a_plain_call_is_inlined_and_a_predicated_one_stays():
    inner = [*NOISE, s.draw_if()]
    memory = s.placed(s.IB2, inner), s.words(s.P, 0)
    assert names(shrunk(s.capture([s.IF_P, s.call(s.IB2, inner)], *memory))) == [
        "SET_PREDICATION",
        "DRAW_INDEX_AUTO",
    ]
    small = shrunk(s.capture([s.IF_P, s.predicated(s.call(s.IB2, inner))], *memory), 1)
    assert [each.dwords for each in small.packets()][1:] == [
        s.predicated(s.call(s.IB2, [s.draw()])),
        s.draw(),
    ]


@pytest.mark.parametrize("value", [0, 1, None])
@pytest.mark.parametrize("number", [2, 4, 6])
def test_the_arms_of_a_conditional_ib_and_their_join(value, number):
    join = [*NOISE, s.draw_if()]
    arm = [*NOISE, s.draw(), s.call(IB4, join, chain=True)]
    stream = [s.IF_Q, s.branch(s.P, 1, (s.IB2, s.size_of(arm)), (IB3, s.size_of(arm)))]
    memory = s.placed(s.IB2, arm), s.placed(IB3, arm), s.placed(IB4, join), s.words(s.P, value, 0)
    assert len(names(shrunk(s.capture(stream, *memory), number))) <= 4


def test_a_ring_and_an_ib_that_runs_twice():
    ib = [s.draw_if(), s.IF_P]
    ring = [s.call(s.IB, ib), s.call(s.IB, ib)]
    memory = s.placed(IB3, ring), s.placed(s.IB, ib), s.words(s.P, 0)
    capture = Capture(s.GFX9, (Submit((Buffer(IB3, s.size_of(ring), Level.RING),), memory),))
    small = shrunk(capture)
    assert names(small) == ["SET_PREDICATION", "DRAW_INDEX_AUTO"]
    assert small.draw(1).packet.level is Level.IB1


def test_a_multi_draw_ends_at_the_chosen_element():
    small = shrunk(s.capture([s.IF_P, s.predicated(s.multi_draw(5))], s.words(s.P, 0)), 2)
    assert len(small.draws()) == 2


def test_another_queue_and_the_wait_for_it():
    waiting = s.submit(noisy(s.wait(s.FENCE, 1), s.IF_P, s.draw_if()), s.words(s.P, 1), s.words(s.FENCE, 0))
    writing = s.submit([s.write(s.P, 0), s.write(s.FENCE, 1)], address=s.IB2, queue=Queue.COMPUTE)
    small = shrunk(Capture(s.GFX9, (waiting, writing), inputs=Inputs(complete=True)))
    assert small.draw(1).verdict is Verdict.SKIPPED
    assert names(small).count("WRITE_DATA") == 2


def test_memory_that_was_dumped_after_a_submit_that_is_cut():
    first = s.submit([s.dispatch()], s.words(s.P, 1), replace(s.words(s.P, 0), moment=Moment.AFTER_SUBMIT))
    small = shrunk(Capture(s.GFX9, (first, s.submit([s.IF_P, s.draw_if()], address=s.IB2))))
    assert small.draw(len(small.draws())).verdict is Verdict.SKIPPED


def test_a_gap_that_hides_the_predicate():
    assert shrunk(s.capture([s.CLEAR, [None, None], *NOISE, s.draw_if()])).draw(1).verdict is Verdict.UNKNOWN


def test_work_behind_the_place_where_the_gpu_stopped():
    capture = replace(s.capture([*NOISE, *NOISE]), stopped_at=PacketAddress(0, s.IB + 12))
    assert shrunk(capture).draws()[-1].verdict is Verdict.UNREACHED


def test_later_work_that_the_verdict_needs_is_kept_and_told():
    capture = s.capture([s.IF_P, s.draw_if(), s.dispatch()], s.words(s.P, 0, after=True))
    reproducer = Debugger(capture).shrink(1)
    assert Debugger(reproducer.capture).draw(1).lean is Verdict.SKIPPED
    assert "not the last" in reproducer.notes[0]


def test_what_ifs_are_baked_in():
    debugger = Debugger(s.capture([*s.query(s.draw(5)), s.IF_Q, s.draw()]))
    debugger.what_if.samples(1, 0)
    debugger.what_if.word(debugger.draw(2).packet.address, s.draw_if()[0])
    small = shrunk(debugger)
    assert small.draw(2).verdict is Verdict.SKIPPED
    assert not len(small.what_if)


def test_a_packet_that_is_inserted_in_a_range():
    edits = Edits((Insertion(0, s.IB + 20, tuple(s.dispatch())),))
    debugger = Debugger(s.capture([s.cond_exec(s.P, 3), s.draw(), s.draw()], s.words(s.P, 0), edits=edits))
    assert [shrunk(debugger, number).draws()[-1].verdict.label for number in (1, 2, 3)] == [
        "skipped",
        "skipped",
        "drawn",
    ]


@pytest.mark.parametrize("number", [2, 3])
def test_nothing_of_a_script_is_left(tmp_path, number):
    debugger = Debugger.from_text(SCRIPT, "secret.cpp")
    debugger.notes.write("a secret note", debugger.draw(number).step)
    assert shrunk(debugger, number).draw(1).verdict is Verdict.SKIPPED
    reproducer = debugger.shrink(number)
    reproducer.save(tmp_path / "small.pdcap")
    with ZipFile(tmp_path / "small.pdcap") as archive:
        everything = b"".join(map(archive.read, archive.namelist())) + reproducer.text.encode()
    assert not [word for word in (b"secret", b"pctx", b"ptarget", b"copyres") if word in everything.lower()]
    opened = Debugger.open(tmp_path / "small.pdcap")
    assert opened.work_index == 0
    assert "reconstruction" in " ".join(opened.draw(1).assumes)


@pytest.mark.parametrize(
    "stream",
    [
        [s.dump(s.Q + 4)],
        [s.cond_exec(s.P, 2), s.draw()],
        [s.cond_exec(s.P, 100)],
        [s.dump(s.Q), s.draw(), s.IF_Q, s.draw_if()],
        [s.call(s.IB2, [s.draw()], chain=True), s.draw()],
        [s.packet(0xF7, 1)],
        [s.wait(s.FENCE, 1), s.draw()],
    ],
)
def test_each_finding_of_a_faulty_stream(stream):
    memory = s.zeros(s.Q), s.zeros(s.FENCE), s.words(s.P, 1), s.placed(s.IB2, [s.draw()])
    debugger = Debugger(s.capture([*NOISE, *stream], *memory))
    assert debugger.findings()
    for finding in debugger.findings():
        reproducer = debugger.shrink(finding)
        found = {(each.id, each.severity) for each in Debugger.from_text(reproducer.text).findings()}
        assert (finding.id, finding.severity) in found
        assert reproducer.packet_count <= len(stream) + 1


def test_a_finding_about_a_script_itself_is_refused():
    debugger = Debugger.from_text(
        "// @buffer p size=4\nc->SetPredicationBuffer(p, 0, 0);\np->Release();\nc->Draw(3, 0);"
    )
    with pytest.raises(PreddbgError, match="about the script's calls"):
        debugger.shrink("BUFFER-RELEASED")


def test_progress_can_cancel():
    def cancel(fraction):
        if fraction > 0.02:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Debugger(s.capture([*s.query(s.draw(0)), s.IF_Q, s.draw_if()])).shrink(2, cancel)


PIECES = [
    *(
        [each]
        for each in (s.IF_P, s.IF_Q, s.CLEAR, s.PFP_SYNC, s.CS_FLUSH, s.COUNT_OFF, s.COUNT_ON, s.dispatch())
    ),
    *([s.write(s.P, value, pfp=pfp)] for value in (0, 1) for pfp in (True, False)),
    *(s.query(s.draw_if(samples)) for samples in (0, 4, None)),
    [s.predicated(s.write(s.P, 1))],
    [s.predicate(s.ZPASS, s.Q, wait=False, action=0)],
    [s.predicate(s.ZPASS, s.Q, more=True)],
    [s.cond_exec(s.P, 3), s.draw_if(2)],
    [s.copy(s.P, s.SCRATCH), s.predicate(s.BOOL64, s.SCRATCH)],
]


@settings(max_examples=20)
@given(st.lists(st.sampled_from(PIECES), max_size=10), st.sampled_from([0, 1, None]))
def test_any_stream_keeps_its_last_verdict(pieces, word):
    shrunk(s.capture([*(packet for piece in pieces for packet in piece), s.draw_if()], s.words(s.P, word)))


@pytest.mark.parametrize("name", CASE_NAMES[::2])
def test_a_skipped_draw_of_each_recorded_case(name):
    debugger = Debugger(load_case(name))
    for work in debugger.draws("skipped")[-1:]:
        assert len(names(shrunk(debugger, work.number))) <= 25


@pytest.fixture
def frame(tmp_path):
    (tmp_path / "frame.txt").write_text(SCRIPT)
    return tmp_path / "frame.txt"


@pytest.mark.parametrize("name", ["small.pdcap", "small.hex", "small.TXT"])
def test_the_command_writes_either_form_and_replaces_its_own(frame, name):
    for number in (2, 3):
        result = preddbg("shrink", frame, "--draw", number, "-o", frame.with_name(name))
        assert (result.status, result.err) == (0, "")
    (row,) = preddbg("draws", frame.with_name(name), "--json").json["work"]
    assert (row["kind"], row["verdict"]) == ("draw", "skipped")


@pytest.mark.parametrize(
    ("options", "output", "message"),
    [
        (["--draw", 3], "frame.txt", "is the input"),
        (["--draw", 3], "notes.txt", "is not a reproducer"),
        (["--draw", 3], "small.png", "ends in"),
        (["--draw", 9], "small.hex", "3"),
        (["--finding", "NO-SUCH"], "small.hex", "has no finding"),
        ([], "small.hex", "either"),
    ],
)
def test_the_command_refuses_and_changes_nothing(frame, options, output, message):
    frame.with_name("notes.txt").write_text("mine")
    result = preddbg("shrink", frame, *options, "-o", frame.with_name(output))
    assert result.status == 2
    assert message in result.err
    assert {each.name: each.read_text() for each in frame.parent.glob("*.*")} == {
        "frame.txt": SCRIPT,
        "notes.txt": "mine",
    }


def test_a_capture_is_not_shrunk_over_itself_by_another_name(frame):
    saved, link = frame.with_name("a.pdcap"), frame.with_name("b.pdcap")
    preddbg("convert", frame, "-o", saved)
    link.hardlink_to(saved)
    with pytest.raises(PreddbgError, match="is the input"):
        Debugger.open(saved).shrink(3).save(link)


def test_a_finding_on_the_gap_between_two_submits():
    submits = s.submit(NOISE), s.submit(NOISE, address=s.IB2, fragment=True)
    reproducer = Debugger(Capture(s.GFX9, submits)).shrink("CAPTURE-GAP")
    assert [each.id for each in Debugger.from_text(reproducer.text).findings()] == ["CAPTURE-GAP"]
    assert reproducer.packet_count == 2


def test_the_stop_keeps_its_evidence_in_a_dump_with_no_addresses():
    points = [s.packet(0x10, 0xCAFE_0000 + number) for number in (1, 2)]
    clues = Clue(ClueKind.TRACE_REACHED, 0, UNPLACED + 12), Clue(ClueKind.TRACE_MISSED, 0, UNPLACED + 32)
    submit = s.submit([s.draw(), points[0], s.draw(), points[1]], address=UNPLACED)
    reproducer = Debugger(Capture(s.GFX9, (submit,), clues=clues)).shrink("GPU-STOPPED")
    (finding,) = Debugger.from_text(reproducer.text).findings()
    assert "at draw 1, between trace points 1 and 2" in str(finding.message)


def test_only_the_part_of_a_stated_store_that_is_read():
    capture = s.capture([s.dispatch(), s.CS_FLUSH, s.PFP_SYNC, s.IF_P, s.draw_if()])
    store = ShaderWrite(0, s.IB, s.P - 4, 12, 0x33_0000_0022_0000_0011)
    (kept,) = shrunk(replace(capture, inputs=Inputs(shader_writes=(store,)))).capture.inputs.shader_writes
    assert (kept.address, kept.size_bytes, kept.value) == (s.P, 4, 0x22)
