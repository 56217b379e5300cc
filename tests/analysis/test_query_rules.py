from dataclasses import replace

import pytest

from preddbg.capture.model import PacketAddress
from preddbg.pm4.chips import Generation
from tests import streams as s
from tests.findings import SIXTEEN_DBS, check, check_capture, faults, short, two_submits, words_of
from tests.streams import (
    COUNT_OFF,
    COUNT_ON,
    FENCE,
    IF_P,
    IF_Q,
    VALID,
    ZPASS,
    P,
    Q,
    counters,
    draw,
    dump,
    predicate,
    predicated,
    query,
    words,
    zeros,
)

NO_WAIT = predicate(ZPASS, Q, wait=False)
HARVESTED = replace(s.GFX9, db_mask=0b0111)
GAP = [None]


def test_alignment():
    assert faults([dump(Q + 4)]) == faults(s.streamout_query(slot=Q + 4)[:1]) == ["error QUERY-ALIGN 1"]
    assert faults([dump(Q + 4), s.release(FENCE, 1)]) == []
    assert faults([*query(), s.packet(0x46, 0x138, 0x7C04, 0)]) == []


def test_overlap():
    crowded = [*query(draw()), *query(draw(), slot=Q + 32), IF_Q]
    found = check(crowded)
    assert short(found) == ["error QUERY-OVERLAP 4"] and found[0].related == (1, 7)
    assert "blocks 2 and 3" in str(found[0].message)
    assert faults([*query(slot=Q + 32), *query(), predicate(ZPASS, Q + 32)]) == ["error QUERY-OVERLAP 3"]
    assert faults([*crowded[:-1], s.packet(0x1F, *s.split(Q), *s.split(P))]) == ["error QUERY-OVERLAP 4"]
    assert faults(crowded, chip=s.GUESSED) == []


@pytest.mark.parametrize(
    "stream",
    [
        [*query(*query(draw(), slot=Q + 64)), IF_Q],
        [*query(), s.fill(Q, 64), *query(), IF_Q],
        [*query(), IF_Q, *query(slot=Q + 32)],
        [*query(slot=Q + 32), s.fill(Q, 128), *query(), IF_Q],
        [*query(), dump(Q + 32), s.release(FENCE, 1), IF_Q],
    ],
)
def test_overlap_near_misses(stream):
    assert faults(stream) == []


@pytest.mark.parametrize(
    ("stream", "step", "cause"),
    [
        ([dump(Q), draw(), IF_Q], 3, "never ended"),
        ([dump(Q), IF_P, predicated(dump(Q + 8)), IF_Q], 4, "The end at step 3 was skipped"),
        ([dump(Q), IF_Q, dump(Q + 8)], 2, "The end comes later, at step 3"),
        ([dump(Q), dump(Q + 0x108), IF_Q], 3, "The dump at step 2 goes to 0x100001108 instead"),
        ([s.streamout_query()[0], predicate(s.PRIMCOUNT, Q)], 2, "end counters at 0x100001010"),
    ],
)
def test_no_end_says_why(stream, step, cause):
    found = check(stream, words(P, 0), zeros(Q))
    assert short(found) == [f"error QUERY-NO-END {step}"]
    assert str(found[-1].message).startswith("Hang") and cause in str(found[-1].message)
    assert faults(stream, words(P, 0)) == [f"warning QUERY-NO-END {step}"]


def test_no_end_in_a_reused_slot():
    assert faults([*query(), dump(Q), IF_Q])[-1] == "warning QUERY-NO-END 4"


def test_no_end_near_misses():
    assert faults([IF_Q]) == faults([dump(Q)], zeros(Q)) == faults([dump(Q), NO_WAIT], zeros(Q)) == []
    assert faults([dump(Q), GAP, IF_Q], zeros(Q)) == []
    assert faults([dump(Q), s.release(FENCE, 1)] * 2, zeros(Q)) == []
    assert short(check_capture(two_submits([dump(Q)], [dump(Q + 8), IF_Q], zeros(Q)))) == []
    assert faults([dump(Q), IF_Q], counters(Q, *[VALID] * 8, after=True)) == []


def test_a_hang_on_a_slot_with_no_query_is_not_clean():
    found = check([*query(), s.fill(Q, 64), IF_Q])
    assert short(found) == ["error WAIT-NEVER 4"] and "DMA_DATA at step 3" in str(found[0].message)


def test_dead_block():
    def poll(db):
        return s.wait(Q + 16 * db + 12, 1 << 31, function=5)

    assert faults([*query(), poll(3)], zeros(Q), chip=HARVESTED) == ["error QUERY-DEAD-BLOCK 3"]
    assert faults([*query(), IF_Q], zeros(Q), chip=HARVESTED) == ["warning QUERY-DEAD-BLOCK 3"]
    preset = counters(Q + 48, VALID, VALID)
    assert faults([*query(), poll(3), IF_Q], zeros(Q), preset, chip=HARVESTED) == []
    assert faults([*query(), poll(3), IF_Q], chip=HARVESTED) == []
    assert faults([*query(), poll(2), NO_WAIT], zeros(Q), chip=HARVESTED) == []
    fenced = [*query(), s.release(Q + 64, 1 << 31), s.wait(Q + 64, 1 << 31)]
    assert faults(fenced, zeros(Q), chip=HARVESTED) == []


def test_an_end_before_a_timestamp_is_no_dummy_where_block_0_is_disabled():
    trace = s.run([*query(), s.release(FENCE, 1)], chip=replace(s.GFX9, db_mask=0b1110))
    assert not trace.queries.is_dummy(2)


def test_stale():
    first, second = [*query(draw(1)), IF_Q], [*query(draw(0)), IF_Q]
    assert faults([*first, *second], zeros(Q)) == ["warning QUERY-STALE 8"]
    for between in (s.fill(Q, 64), s.write(Q, *[0] * 16), s.dispatch()):
        assert faults([*first, between, *second], zeros(Q)) == []
    waited = [*first, *query(), s.release(FENCE, 1), s.wait(FENCE, 1), IF_Q]
    assert faults(waited, zeros(Q), words(FENCE, 0)) == []
    assert short(check_capture(two_submits(first, second, zeros(Q)))) == []


def test_pending():
    found = check([*query(draw(0)), NO_WAIT], zeros(Q))
    assert short(found, "QUERY-PENDING") == ["note QUERY-PENDING 4"]
    assert "Skipped if the result is in by then; otherwise the work is drawn" in str(found[0].message)
    assert check([*query(draw(0)), IF_Q, predicate(s.BOOL32, P, wait=False)], zeros(Q)) == ()


def snapshot(*last_db):
    return counters(Q, *[VALID | 5, VALID | 9] * 3, *last_db, after=True)


def test_snapshot():
    found = check(query(draw()), snapshot(VALID, 0))
    assert short(found) == ["warning QUERY-SNAPSHOT 3"]
    assert "block 3 has no valid end counter" in str(found[0].message)
    assert "below the begin in block 3" in words_of(
        check(query(), snapshot(VALID | 2, VALID)), "QUERY-SNAPSHOT"
    )
    assert faults(query(), counters(Q, *[0] * 8, after=True), chip=s.GUESSED) == ["warning QUERY-SNAPSHOT 2"]


def test_snapshot_near_misses():
    blank = counters(Q, *[0] * 8, after=True)
    assert faults(query(), snapshot(VALID, VALID)) == faults(query(), zeros(Q)) == []
    assert (
        faults(query(), snapshot(0, 0), chip=HARVESTED)
        == faults(query(), snapshot(0, 0), chip=s.GUESSED)
        == []
    )
    for reset in (s.fill(Q, 64), s.dispatch(), GAP):
        assert faults([*query(), reset], blank) == []
    stopped = replace(s.capture([draw(), *query()], blank), stopped_at=PacketAddress(0, s.IB))
    assert short(check_capture(stopped)) == ["error GPU-STOPPED 1"]


def test_counting_off():
    found = check([COUNT_OFF, *query(draw(), draw()), IF_Q])
    assert short(found) == ["warning QUERY-COUNT-OFF 6"] and found[0].related[0] == 1


@pytest.mark.parametrize(
    "stream",
    [
        [COUNT_OFF, *query(COUNT_ON, draw()), IF_Q],
        [COUNT_OFF, *query(draw(), COUNT_ON, draw()), IF_Q],
        [COUNT_OFF, *query(s.dispatch()), IF_Q],
        [COUNT_OFF, *query(draw())],
        [COUNT_OFF, *query(draw(), GAP), IF_Q],
        [*query(draw()), IF_Q, COUNT_OFF],
        [COUNT_OFF, *query(draw()), COUNT_ON, *query(draw(), slot=P), IF_Q, predicate(ZPASS, P, more=True)],
    ],
)
def test_counting_off_near_misses(stream):
    assert faults(stream) == []


def test_counting_bits_go_by_the_generation():
    gfx6, gfx11 = (replace(SIXTEEN_DBS, generation=each) for each in (Generation.GFX6, Generation.GFX11))
    assert faults([s.count_control(2), *query(draw()), predicate(ZPASS, Q, gfx7=True)], chip=gfx6) == []
    assert faults([s.count_control(0x103), *s.stat_query(draw()), IF_Q], chip=gfx11) == []


def test_inexact():
    inexact = s.count_control(0x1100_0100)
    assert short(check([inexact, *query(draw()), IF_Q]), "QUERY-INEXACT") == ["note QUERY-INEXACT 5"]
    assert check([COUNT_ON, *query(draw()), IF_Q]) == check([inexact, *query(draw())]) == ()
