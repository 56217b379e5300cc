"""Rules on packets that are wrong for their chip or engine, each with its near miss."""

from dataclasses import replace

import pytest

from preddbg.capture.model import Queue
from preddbg.pm4.chip_table import find_chip
from tests import streams as s
from tests.findings import check, check_capture, faults, short
from tests.streams import IB2, IF_P, P, call, dispatch, draw, draw_if, packet, placed, words

INDIRECT = packet(0x24, 0, 0, 0, 2)
COMPUTE = {"queue": Queue.COMPUTE}


def test_the_old_dump_event():
    assert faults([s.dump(s.Q)], chip=s.GFX11) == ["error QUERY-OLD-EVENT 1"]
    assert faults(s.stat_query(), chip=s.GFX11) == faults([s.dump(s.Q)]) == []
    assert faults([s.dump(s.Q)], chip=replace(s.GFX11, generation_guessed=True)) == []


def test_the_long_cond_exec():
    assert faults([s.cond_exec(P, 3), draw()], chip=s.GFX6) == ["error COND-LAYOUT 1"]
    assert faults([packet(0x22, *s.split(P), 3), draw()], chip=s.GFX6) == []


@pytest.mark.parametrize("dwords", [INDIRECT, s.multi_draw(1)])
def test_an_indirect_draw_in_an_ib2(dwords):
    stream, inner = [call(IB2, [dwords])], placed(IB2, [dwords])
    assert faults(stream, inner, chip=s.GFX7) == ["warning IB2-INDIRECT-DRAW 2"]
    assert s.last(stream, inner, chip=s.GFX7) == "unknown"
    assert faults(stream, inner, chip=s.GFX8) == faults(stream, inner, chip=s.XBOX) == []
    assert faults([call(IB2, [dwords], chain=True)], inner, chip=s.GFX7) == []


@pytest.mark.parametrize(
    ("version", "severity"), [("22.3.6", "note"), ("23.1.9", "note"), ("23.2.1", "warning")]
)
def test_early_radv_always_sent_single_indirect_draws_there(version, severity):
    capture = s.capture([call(IB2, [INDIRECT])], placed(IB2, [INDIRECT]), chip=s.GFX7)
    found = check_capture(replace(capture, driver=f"RADV, Mesa {version}"))
    assert short(found, "IB2-INDIRECT-DRAW") == [f"{severity} IB2-INDIRECT-DRAW 2"]


def test_an_ib2_on_a_compute_queue():
    work = [dispatch()]
    assert faults([call(IB2, work)], placed(IB2, work), **COMPUTE) == ["warning IB2-COMPUTE 1"]
    assert s.last([call(IB2, work)], placed(IB2, work), **COMPUTE) == "unknown"
    assert faults([call(IB2, work, chain=True)], placed(IB2, work), **COMPUTE) == []
    assert faults([call(IB2, work)], placed(IB2, work), chip=s.XBOX, **COMPUTE) == []


def test_a_predicate_on_a_compute_queue():
    stream = [s.predicate(s.BOOL64, P, gfx7=True), s.predicated(dispatch())]
    assert faults(stream, chip=s.GFX7, **COMPUTE) == ["error QUEUE-GFX-ONLY 1"]
    assert s.last(stream, words(P, 0, 0), chip=s.GFX7, **COMPUTE) == "unknown"
    assert faults(stream, chip=s.XBOX, **COMPUTE) == ["warning QUEUE-GFX-ONLY 1"]
    assert faults(stream, chip=s.GFX6, **COMPUTE) == []


def test_constant_engine_packets():
    write = packet(0x81, 0, 7)
    assert faults([write]) == ["warning QUEUE-CONSTANT 1"]
    assert faults([write], queue=Queue.CONSTANT) == faults([write], queue_known=False) == []
    assert faults([packet(0x86, 1), packet(0x85, 0)]) == []
    assert faults([packet(0x33, *s.split(IB2), 3)], placed(IB2, [write])) == []


def test_a_call_to_address_0():
    assert faults([call(0, [])]) == ["warning IB-NULL 1"]
    assert faults([call(0, [draw()])]) == ["error IB-NULL 1"]
    assert faults([call(0, [draw()])], placed(0, [draw()])) == []
    assert faults([IF_P, s.predicated(call(0, []))], words(P, 0)) == []


def test_lost_framing():
    stream = [IF_P, [0x0002_0001], draw(), draw_if()]
    assert faults(stream, words(P, 0), chip=replace(s.GFX9, console=True)) == ["warning PKT-TYPE0 2"]
    assert s.outcomes(s.run(stream, words(P, 0))) == ["unknown"]
    assert "step 1" in str(next(each for each in check(stream) if each.id == "PKT-TYPE0").fix)
    assert faults([draw(), [0] * 8], chip=find_chip("ps4")) == faults([[0x2000, 1]], chip=s.XBOX) == []


def test_two_writes_in_no_order():
    by_me, by_pfp = s.write(P, 1, pfp=False), s.write(P, 0)
    assert faults([by_me, by_pfp, s.PFP_SYNC, IF_P, draw_if()]) == ["warning SYNC-WRITES 2"]
    assert s.last([by_me, by_pfp, s.PFP_SYNC, IF_P, draw_if()]) == "skipped!no_barrier"
    assert faults([by_me, s.PFP_SYNC, by_pfp, IF_P, draw_if()]) == []
    assert faults([by_pfp, by_me, s.PFP_SYNC, IF_P, draw_if()]) == []


def test_a_missing_write_back_on_gfx12_is_a_note():
    stream = [dispatch({P: 1}), s.CS_FLUSH, s.PFP_SYNC, IF_P, draw_if()]
    assert short(check(stream, words(P, 0), chip=s.GFX12), "SYNC-SHADER") == ["note SYNC-SHADER 4"]
