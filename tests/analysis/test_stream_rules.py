"""The rules of ordering, levels, queues and framing, and what could not be checked."""

from dataclasses import replace

import pytest

from preddbg.capture.model import Level, PacketAddress, Queue, Ring
from preddbg.capture.source import Label, LabelKind
from preddbg.emulator import limits
from preddbg.pm4.chips import Generation
from tests import streams as s
from tests.findings import check, check_capture, faults, short, two_submits, with_buffer, words_of
from tests.streams import (
    CS_FLUSH,
    FENCE,
    IB,
    IB2,
    IF_P,
    IF_Q,
    PFP_SYNC,
    SCRATCH,
    P,
    Q,
    call,
    cond_exec,
    dispatch,
    draw,
    dump,
    packet,
    placed,
    predicated,
    release,
    wait,
    words,
)

GAP, BAD, NOP = [None], [0x4000_1234], [0xFFFF_1000]
IB3 = IB2 + 0x1000
COMPUTE = {"queue": Queue.COMPUTE}


@pytest.mark.parametrize("write", [s.write(P, 1, pfp=False), s.copy(SCRATCH, P), s.fill(P, 4, 1)])
def test_pfp_sync(write):
    assert faults([write, IF_P]) == faults([write, cond_exec(P, 0)]) == ["warning SYNC-PFP 2"]
    assert faults([write, IF_P], queue_known=False) == ["warning SYNC-PFP 2"]
    assert faults([write, PFP_SYNC, IF_P]) == faults([write, wait(FENCE, 1), IF_P]) == []
    assert (
        faults([write, cond_exec(P, 0)], **COMPUTE)
        == faults([write, cond_exec(P, 0)], queue_known=False)
        == []
    )
    assert short(check_capture(two_submits([write], [IF_P]))) == []


def test_pfp_sync_spares_writes_by_pfp_and_queries():
    assert faults([s.write(P, 1), IF_P]) == faults([s.fill(Q, 64), *s.query(), IF_Q]) == []


def test_shader_sync_names_each_missing_step():
    def said(*barrier):
        stream = [dispatch({P: 1}), *barrier, s.predicate(s.BOOL64, P, gfx7=True)]
        return " ".join(str(each.fix) for each in check(stream, words(P, 0, 0), chip=s.GFX7))

    assert all(step in said() for step in ("CS_PARTIAL_FLUSH", "L2 write-back", "PFP_SYNC_ME"))
    assert "L2 write-back" in said(CS_FLUSH, PFP_SYNC) and "CS_PARTIAL" not in said(CS_FLUSH, PFP_SYNC)
    assert said(CS_FLUSH, s.WRITE_BACK) == ""


def test_shader_sync():
    def found(*stream):
        return short(check(stream, words(P, 0)), "SYNC-SHADER")

    assert found(dispatch({P: 1}), IF_P) == found(draw(writes={P: 1}), IF_P) == ["warning SYNC-SHADER 2"]
    copied = s.copy(P, SCRATCH), PFP_SYNC, s.predicate(s.BOOL64, SCRATCH)
    assert found(dispatch({P: 1}), *copied) == ["warning SYNC-SHADER 2"]
    assert found(dispatch(), IF_P) == found(dispatch(), *copied) == ["note SYNC-SHADER 2"]
    assert (
        found(dispatch({P: 1}), CS_FLUSH, PFP_SYNC, IF_P) == found(dispatch(), CS_FLUSH, PFP_SYNC, IF_P) == []
    )
    assert found(IF_P) == found(draw(), IF_P) == found(dispatch({SCRATCH: 1}), IF_P) == []
    assert found(dispatch(), s.write(P, 1), IF_P) == []


@pytest.mark.parametrize(
    ("stream", "step", "cause"),
    [
        ([wait(FENCE, 1)], 1, "Nothing in this capture writes it"),
        ([s.write(FENCE, 0), wait(FENCE, 1)], 2, "last written by WRITE_DATA at step 1"),
        (
            [IF_P, predicated(s.write(FENCE, 1)), wait(FENCE, 1)],
            3,
            "step 2 would have written it, and was skipped",
        ),
        ([wait(FENCE, 1), release(FENCE, 1)], 1, "step 2 writes it, but comes after this wait"),
    ],
)
def test_a_hang_says_what_is_awaited_and_why_it_never_comes(stream, step, cause):
    found = check(stream, words(FENCE, 0), words(P, 0))
    assert short(found) == [f"error WAIT-NEVER {step}"]
    assert "Hang: this waits for 0x100004000 to equal 1; it is 0." in str(found[0].message)
    assert cause in str(found[0].message)


def test_wait_near_misses():
    zero = words(FENCE, 0)
    assert (
        faults([wait(FENCE, 1)]) == faults([wait(FENCE, 0), packet(0x3C, 3, 0x1234, 0, 1, 1, 4)], zero) == []
    )
    assert short(check_capture(with_buffer(s.capture([wait(FENCE, 1)], zero), level=Level.RING))) == []
    assert faults([IF_P, predicated(wait(FENCE, 1))], zero) == ["warning WAIT-NEVER 2"]
    assert faults([packet(0xEE, 0), wait(FENCE, 1)], zero) == ["warning WAIT-NEVER 2"]


def test_a_barrier_that_may_run_is_no_fault():
    found = check([s.write(P, 1, pfp=False), cond_exec(SCRATCH, 2), PFP_SYNC, IF_P])
    assert short(found, "SYNC-PFP") == ["note SYNC-PFP 4"]


def test_gfx9_timestamp():
    stream = [draw(), release(FENCE, 1)]
    assert faults(stream) == ["warning GFX9-EOP 2"]
    assert faults([dump(Q), *stream]) == ["warning GFX9-EOP 3"]
    assert short(check(stream, chip=s.GUESSED), "GFX9-EOP") == ["note GFX9-EOP 2"]
    assert faults([dump(Q), stream[1]]) == faults([*s.query(draw()), NOP, stream[1]]) == []
    assert faults(stream[1:], **COMPUTE) == faults(stream[1:], fragment=True) == []
    assert faults([draw(), packet(0x49, 0x62F, 0, 0, 0, 0, 0, 0)]) == []
    assert faults(stream, chip=replace(s.GFX9, generation=Generation.GFX10)) == []
    for ring in ({"level": Level.RING}, {"level_known": False}):
        assert short(check_capture(with_buffer(s.capture([PFP_SYNC, stream[1]]), **ring))) == []


@pytest.mark.parametrize(
    ("dwords", "severity"), [(dump(Q), "error"), (draw(), "error"), (PFP_SYNC, "error"), (IF_P, "error")]
)
def test_compute_queue(dwords, severity):
    assert faults([dispatch({}), dwords], **COMPUTE) == [f"{severity} QUEUE-GFX-ONLY 2"]
    assert faults([dwords], queue_known=False, **COMPUTE) == faults([[dwords[0] | 2, *dwords[1:]]]) == []


def nested(inner, *memory):
    return s.capture([call(IB2, inner)], placed(IB2, inner), placed(IB3, [draw()]), *memory)


def test_depth():
    too_deep = nested([call(IB3, [draw()])])
    assert short(check_capture(too_deep)) == ["error IB-DEPTH 2"]
    assert short(check_capture(with_buffer(too_deep, level_known=False))) == []
    assert short(check_capture(with_buffer(too_deep, level=Level.RING))) == []
    assert short(check_capture(nested([call(IB3, [draw()], chain=True)]))) == []


def test_occlusion_query_level():
    inner = [*s.query(), packet(0x1F, *s.split(Q), *s.split(P))]
    assert short(check_capture(nested(inner))) == ["warning IB2-OCCLUSION-QUERY 4"]
    assert faults(inner) == faults([call(IB2, inner, chain=True)], placed(IB2, inner)) == []
    assert short(check_capture(nested(s.query()))) == []


def test_after_chain():
    chain, target = call(IB2, [draw()], chain=True), placed(IB2, [draw()])
    assert faults([chain, draw()], target) == ["warning IB-AFTER-CHAIN 1"]
    assert faults([chain, NOP, [0x8000_0000]], target) == []
    assert (
        faults([IF_P, predicated(chain), draw()], target)
        == faults([cond_exec(P, 4), chain, draw()], target)
        == []
    )


def test_loop():
    assert faults([draw(), packet(0x3F, *s.split(IB), 7 | 1 << 20)]) == ["warning IB-LOOP 2"]
    assert faults([call(IB2, [draw()])] * 3, placed(IB2, [draw()])) == []


def test_missing_ib_is_noted_at_its_call():
    (found,) = check([call(IB2, [draw()])])
    assert (found.id, found.severity, found.step) == ("IB-MISSING", "note", 1)
    assert "3 dwords at 0x100030000 was not captured; predication state is unknown" in str(found.message)
    assert check([call(IB2, [draw()])], placed(IB2, [draw()])) == ()


def test_cond_split():
    found = check([cond_exec(P, 5), packet(0x2F, 1), dispatch(), draw()])
    assert short(found) == ["error COND-SPLIT 1"]
    assert "skips 5 dwords, which ends inside the DISPATCH_DIRECT at step 3; 7 would" in str(found[0].message)
    assert faults([cond_exec(P, 6), dispatch()]) == ["warning COND-SPLIT 1"]
    assert faults([cond_exec(P, 13), cond_exec(P, 5), dispatch(), draw()]) == []
    assert faults([cond_exec(P, 2), GAP, dispatch(), draw()]) == []
    ring = with_buffer(s.capture([cond_exec(P, 2048), cond_exec(P, 1), PFP_SYNC]), level=Level.RING)
    assert [(each.id, each.severity) for each in check_capture(ring)] == [("RING-COND-EXEC", "note")]


def test_truncated():
    cut = s.capture([NOP, dispatch()[:2]])
    found = check_capture(cut)
    assert short(found) == ["error PKT-TRUNCATED 2"] and "needs 5 dwords" in words_of(found, "PKT-TRUNCATED")
    assert short(check_capture(with_buffer(cut, size_stated=False)), "PKT-TRUNCATED") == [
        "note PKT-TRUNCATED 2"
    ]
    assert check([draw(), NOP]) == ()


def test_bad_header_is_reported_once():
    found = check([draw(), BAD, BAD, draw(), draw(), BAD, draw()])
    assert short(found) == ["error PKT-BAD-HEADER 2"] and found[0].related == (1,)


def test_bad_header_near_misses():
    assert faults([[0x0000_2000, 1], [0x8000_0000], packet(0xEE, 0), draw()], chip=s.XBOX) == []
    assert short(check_capture(with_buffer(s.capture([BAD, draw()]), size_stated=False))) == []
    reused = [draw(), BAD, draw()]
    assert faults([call(IB2, reused)], replace(placed(IB2, reused), moment=s.Moment.AFTER)) == []
    ring = replace(with_buffer(s.capture(reused), level=Level.RING), ring=Ring(IB, 8, 4, 7))
    assert short(check_capture(replace(ring, stopped_at=PacketAddress(0, IB + 16)))) == []
    assert short(check_capture(replace(ring, stopped_at=PacketAddress(0, IB)))) == ["error PKT-BAD-HEADER 1"]


def test_unmapped():
    stream = [dump(Q), IF_P, s.CLEAR]
    assert faults(stream, mapped=((Q, 0x1000),)) == ["error MEM-UNMAPPED 2"]
    assert faults(stream, mapped=((P, 4),)) == ["error MEM-UNMAPPED 1"]
    assert faults(stream) == faults(stream, mapped=((Q, 0x2000), (Q + 16, 4))) == []
    assert faults([s.predicate(s.BOOL32, 0xFFFF_8000_0000_1000)], mapped=((0x8000_0000_1000, 4),)) == []
    marks = tuple(Label(0, IB + offset, LabelKind.BAD_ADDRESS, "used after free") for offset in (16, 32))
    assert short(check_capture(replace(s.capture(stream), labels=marks))) == ["error MEM-UNMAPPED 2"]


@pytest.mark.parametrize(
    ("dwords", "id"),
    [
        (packet(0xEE, 0), "PKT-UNKNOWN"),
        (packet(0x40, 0), "PKT-UNREADABLE"),
        (packet(0x20, None, 0, 0), "PKT-UNREADABLE"),
        (GAP, "CAPTURE-GAP"),
        (s.multi_draw(100_000, P), "DRAW-LIMIT"),
    ],
)
def test_what_cannot_be_checked_is_noted(dwords, id):
    assert [(each.id, each.severity, each.step) for each in check([dwords, draw()])] == [(id, "note", 1)]
    assert check([s.multi_draw(4, P), draw()]) == ()


def test_a_run_that_is_cut_short_is_not_clean():
    def ranges(count):
        return [*(cond_exec(P, 5 * left) for left in range(count, 0, -1)), dispatch()]

    assert faults(ranges(limits.MAX_OPEN_RANGES)) == []
    assert faults(ranges(limits.MAX_OPEN_RANGES + 1)) == [
        f"warning RUN-CUT-SHORT {limits.MAX_OPEN_RANGES + 1}"
    ]
