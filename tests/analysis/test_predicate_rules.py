from dataclasses import replace

import pytest

from preddbg.capture.model import Queue
from preddbg.pm4.chips import Generation
from tests import streams as s
from tests.findings import check, check_capture, faults, short, two_submits, words_of
from tests.streams import (
    BOOL32,
    BOOL64,
    CLEAR,
    CS_FLUSH,
    IF_P,
    IF_Q,
    PRIMCOUNT,
    SCRATCH,
    ZPASS,
    P,
    Q,
    draw,
    draw_if,
    packet,
    predicate,
    predicated,
    words,
)

FALSE, TRUE = words(P, 0), words(P, 1)
IF_P64 = predicate(BOOL64, P)
MORE_Q = predicate(ZPASS, Q + 256, more=True)
GAP = [None]


def instances(count):
    return packet(0x2F, count)


@pytest.mark.parametrize(
    ("dwords", "chip", "wrong"),
    [
        (predicate(BOOL64, P, gfx7=True), s.GFX9, True),
        (IF_P64, s.GFX7, True),
        (packet(0x20, 0), s.GUESSED, True),
        (packet(0x20, 0, 0, 0, 0), s.GUESSED, True),
        (predicate(BOOL64, P, gfx7=True), s.GUESSED, False),
        (IF_P64, replace(s.GFX7, console=True), False),
    ],
)
def test_layout(dwords, chip, wrong):
    assert faults([dwords], chip=chip) == ["error PRED-LAYOUT 1"] * wrong


@pytest.mark.parametrize(
    ("dwords", "chip", "wrong"),
    [
        (predicate(6, P), s.GFX9, True),
        (predicate(BOOL32, P, gfx7=True), s.GFX7, True),
        (IF_P, replace(s.GFX9, me_feature=51), True),
        (IF_P, replace(s.GFX9, me_feature=52), False),
        (IF_P, s.GFX9, False),
        (predicate(BOOL32, P, gfx7=True), replace(s.GFX7, console=True), False),
    ],
)
def test_operation(dwords, chip, wrong):
    assert faults([dwords], chip=chip) == ["error PRED-OP 1"] * wrong


def test_null_address():
    assert faults([predicate(ZPASS, 0)]) == ["error PRED-NULL 1"]
    assert faults([predicate(0, 0, action=1), predicate(BOOL64, 1 << 32)]) == []


def test_alignment():
    found = check([predicate(ZPASS, Q + 8), predicate(BOOL32, P + 2), predicate(PRIMCOUNT, Q + 4)])
    assert short(found) == [f"error PRED-ALIGN {step}" for step in (1, 2, 3)]
    assert "end half of a slot. Point at 0x100001000." in words_of(found, "PRED-ALIGN")
    assert faults([predicate(BOOL64, P + 4), predicate(BOOL32, P + 12), predicate(ZPASS, 1 << 47)]) == []


@pytest.mark.parametrize(
    "stream",
    [[MORE_Q], [IF_Q, CLEAR, MORE_Q], [IF_P, MORE_Q], [IF_P, predicate(BOOL32, P, more=True)]],
)
def test_continue_with_nothing_to_continue(stream):
    assert faults(stream) == [f"warning PRED-CONTINUE {len(stream)}"]


def test_continue_is_spared_where_a_chain_may_have_begun():
    assert faults([IF_Q, MORE_Q, predicate(0, 0, more=True)]) == []
    assert faults([MORE_Q], fragment=True) == faults([GAP, MORE_Q]) == []
    assert short(check_capture(two_submits([IF_Q], [MORE_Q]))) == []
    assert short(check_capture(replace(s.capture([MORE_Q]), driver="PAL"))) == []


def test_chain_reset():
    other = predicate(ZPASS, Q + 256)
    assert short(check([IF_Q, other]), "PRED-CHAIN-RESET") == ["note PRED-CHAIN-RESET 2"]
    for stream in ([IF_Q, IF_Q], [IF_Q, draw_if(), other], [IF_Q, MORE_Q], [IF_Q, CLEAR, other]):
        assert short(check(stream), "PRED-CHAIN-RESET") == []


def test_width():
    assert faults([IF_P64], words(P, 0, 1)) == ["warning PRED-WIDTH 1"]
    workaround = [s.copy(P, SCRATCH), s.PFP_SYNC, predicate(BOOL64, SCRATCH)]
    assert faults(workaround, words(P, 0, 1), words(SCRATCH, 0, 7)) == ["warning PRED-WIDTH 3"]
    assert faults(workaround, words(P, 0, 1)) == []
    assert faults([IF_P64], words(P, 1, 1)) == faults([s.write(P, 0, 1), IF_P64]) == []
    assert short(check_capture(replace(s.capture([IF_P64], words(P, 0, 1)), driver="Direct3D 12"))) == []


def test_late_write():
    def late(*stream):
        return short(check(stream, TRUE), "PRED-LATE-WRITE")

    assert late(IF_P, draw_if(), s.write(P, 0), draw(), draw_if(), draw_if()) == ["note PRED-LATE-WRITE 5"]
    copied = s.copy(P, SCRATCH), s.PFP_SYNC, predicate(BOOL64, SCRATCH)
    assert late(*copied, s.write(P, 0), draw_if()) == ["note PRED-LATE-WRITE 5"]
    assert late(IF_P, s.write(P, 0), IF_P, draw_if()) == late(IF_P, draw_if(), s.write(P, 0)) == []
    assert late(IF_P, s.write(P + 4, 0), draw_if()) == []


def test_late_write_to_an_earlier_link_of_a_chain():
    first, second = predicate(ZPASS, Q), predicate(ZPASS, Q + 256, more=True)
    late = s.write(Q, 0), draw_if()
    assert short(check([first, second, *late]), "PRED-LATE-WRITE") == ["note PRED-LATE-WRITE 4"]
    assert short(check([first, predicate(ZPASS, Q + 256), *late]), "PRED-LATE-WRITE") == []


def test_firmware_primcount():
    def found(links, action=0, op=PRIMCOUNT, **chip):
        stream = [predicate(op, Q + 32 * link, action=action, more=link > 0) for link in range(links)]
        return short(check(stream, chip=replace(s.GFX9, **chip)), "FW-PRIMCOUNT")

    assert found(4, pfp_feature=37) == ["warning FW-PRIMCOUNT 2"]
    assert found(2) == ["note FW-PRIMCOUNT 2"]
    assert found(2, pfp_feature=38) == found(1, pfp_feature=37) == found(2, action=1, pfp_feature=37) == []
    assert found(2, op=ZPASS, pfp_feature=37) == found(2, generation=Generation.GFX10) == []


def test_unset():
    assert faults([draw(), draw_if(), draw_if()]) == ["warning PRED-UNSET 2"]
    assert short(check_capture(two_submits([IF_P], [draw_if()], FALSE))) == ["warning PRED-UNSET 3"]


def test_unset_near_misses():
    assert faults([draw_if()], fragment=True) == faults([GAP, draw_if()]) == faults([CLEAR, draw_if()]) == []
    assert faults([predicated(s.dispatch())], queue=Queue.COMPUTE) == []
    assert faults([IF_P, s.call(s.IB2, [draw_if()])], s.placed(s.IB2, [draw_if()])) == []


def test_ungated():
    stream = [IF_P, draw_if(), draw(), s.write(SCRATCH, 1), instances(2), CLEAR, draw()]
    assert short(check(stream, FALSE), "PRED-UNGATED") == ["note PRED-UNGATED 3", "note PRED-UNGATED 4"]
    assert check(stream, TRUE) == check(stream) == ()


@pytest.mark.parametrize(
    ("stream", "steps"),
    [
        ([IF_P, draw_if(), draw(), s.write(SCRATCH, 1)], []),  # how radeonsi ends conditional rendering
        ([IF_P, draw_if(), draw(), IF_P, draw_if()], []),
        ([IF_P, s.dispatch(), draw_if()], []),  # its own upload
        (
            [IF_P, s.write(SCRATCH, 1), packet(0x10, 0xCAFE0001), s.write(SCRATCH + 8, 1), draw_if(), CLEAR],
            [],
        ),
        ([IF_P, draw_if(), draw(), draw_if()], [3]),
        ([IF_P, draw()], [2]),
        ([IF_P, draw_if(), s.fill(SCRATCH, 64), CLEAR], [3]),
    ],
)
def test_ungated_speaks_only_while_conditional_rendering_is_on(stream, steps):
    assert [each.step for each in check(stream, FALSE) if each.id == "PRED-UNGATED"] == steps


def test_ungated_leaves_a_later_submit_alone():
    assert check_capture(two_submits([IF_P, draw_if()], [draw(), CLEAR], FALSE)) == ()


@pytest.mark.parametrize(
    "sync", [CS_FLUSH, s.WRITE_BACK, packet(0x49, 0x62F, 1 << 29, *s.split(s.FENCE), 1, 0, 0)]
)
def test_predicated_sync(sync):
    start = [IF_P, predicated(sync)]
    assert faults([*start, draw()], FALSE) == faults([*start, CLEAR, draw_if()]) == ["warning PRED-ON-SYNC 2"]
    assert faults([*start, s.PS_FLUSH, draw()], FALSE) == ["warning PRED-ON-SYNC 2"]
    assert faults([*start, draw()], TRUE) == faults([*start, draw_if()], FALSE) == []
    assert faults([*start, sync, draw()], FALSE) == faults([*start, GAP, draw()], FALSE) == []
    assert faults([predicated(sync), draw()], fragment=True) == []


@pytest.mark.parametrize(
    "dwords", [s.PFP_SYNC, packet(0x46, 0x35), s.fill(SCRATCH, 4), s.copy(P, SCRATCH), s.write(SCRATCH, 1)]
)
def test_packets_that_drivers_predicate(dwords):
    assert faults([IF_P, predicated(dwords), CLEAR, draw()], FALSE) == []


@pytest.mark.parametrize(
    ("state", "user", "bystander"),
    [
        (instances(100), draw(), s.dispatch()),
        (packet(0x2A, 1), packet(0x35, 3, 0, 3, 0), draw()),
        (packet(0x69, 0x200, 1, 2), draw(), s.dispatch()),
        (packet(0x76, 0x240, 1), s.dispatch(), draw()),
    ],
)
def test_predicated_state(state, user, bystander):
    start, gated = [IF_P, predicated(state)], predicated(list(user))
    assert faults([*start, gated, CLEAR, user], FALSE) == ["warning PRED-ON-STATE 2"]
    assert faults([*start, predicate(BOOL32, SCRATCH), gated], FALSE) == ["warning PRED-ON-STATE 2"]
    assert faults([*start, user], TRUE) == faults([*start, bystander], FALSE) == []
    assert faults([*start, gated, IF_P, gated]) == faults([*start, state, user], FALSE) == []
    assert faults([*start, GAP, user], FALSE) == []


def test_state_that_is_set_again_only_in_part_names_both_values():
    old, new, part = packet(0x69, 0x200, 1, 2), packet(0x69, 0x200, 3, 4), packet(0x69, 0x200, 5)
    said = words_of(check([old, IF_P, predicated(new), part, draw()]), "PRED-ON-STATE")
    assert "Draw 1 uses DB_EQAA = 0x2 if" in said and "DB_EQAA = 0x4 if not" in said


def test_a_predicated_register_load_is_spared():
    assert faults([IF_P, predicated(packet(0x9F, 0x3000, 1, 0x323, 2)), draw()], FALSE) == []


def after_a_false_predicate(*packets):
    """P is 0 and Q is 0. The packets run under P, and then a draw under Q."""
    stream = [IF_P, *packets, CLEAR, s.packet(0x42, 0), predicate(BOOL32, Q), draw_if()]
    return check(stream, s.words(P, 0, 0), s.words(Q, 0, 0), s.words(SCRATCH, 9))


@pytest.mark.parametrize("write", [s.write(Q, 1), s.fill(Q - 64, 256, 1), s.copy(SCRATCH, Q)])
def test_a_skipped_write_whose_word_a_predicate_reads_is_a_note(write):
    assert short(after_a_false_predicate(predicated(write)), "PRED-ON-WRITE") == ["note PRED-ON-WRITE 2"]


@pytest.mark.parametrize(
    "packets",
    [
        [s.write(Q, 1)],
        [predicated(s.write(Q + 4, 1))],
        [predicated(s.write(Q, 0))],
        [predicated(s.write(Q, 1)), s.write(Q, 0)],
        [s.cond_exec(P, 5), s.write(Q, 1)],
        [predicated(s.dispatch({Q: 1}))],
    ],
    ids=["runs", "another word", "same value", "written again", "cond_exec", "shader"],
)
def test_other_skipped_writes_are_not(packets):
    assert short(after_a_false_predicate(*packets), "PRED-ON-WRITE") == []
