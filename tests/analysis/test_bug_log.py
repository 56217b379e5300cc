"""Eighteen public driver and emulator bugs, each reduced to a few packets, and what has to be said of it."""

from dataclasses import replace

from preddbg.analysis.causes.why import explain_work
from preddbg.analysis.rules.findings import find
from preddbg.analysis.run import Analysis
from preddbg.capture.model import Queue
from preddbg.pm4.chips import Generation
from preddbg.trace.verdicts import DRAWN, SKIPPED, UNREACHED
from tests import streams as s
from tests.findings import SIXTEEN_DBS, short, words_of
from tests.streams import CLEAR, IB2, IF_Q, P, Q, dispatch, draw, draw_if, predicated, query, words, zeros


def dwords(text):
    return [int(each, 16) for each in text.split()]


IF_P = dwords("c0022000 00030100 00002000 00000001")
ZERO, ONE = words(P, 0, 0), words(P, 1, 0)


class Told:
    """The findings of a stream, and the explanation of its last piece of work."""

    def __init__(self, stream, *memory, **options):
        self.trace = s.run(stream, *memory, **options)
        self.findings = find(Analysis(self.trace))
        self.faults = short(self.findings)
        self.why = (
            explain_work(Analysis(self.trace), len(self.trace.work) - 1) if len(self.trace.work) else None
        )

    def finds(self, id, *phrases):
        assert_holds(words_of(self.findings, id), phrases)

    def explains(self, *phrases):
        assert_holds(
            " ".join(map(str, [self.why.sentence, *(each.text for each in self.why.chain)])), phrases
        )


def assert_holds(text, phrases):
    assert [phrase for phrase in phrases if phrase not in text] == [], text


def test_b01_a_32_bit_predicate_read_as_64_bits():
    told = Told([IF_P, draw_if()], words(P, 0, 1))
    assert told.why.verdict is DRAWN and told.faults == ["warning PRED-WIDTH 1"]
    told.finds("PRED-WIDTH", "0x100002000 is 0x0000000100000000", "low half is zero", "32-bit predicate")
    told.explains("0x0000000100000000", "would have skipped")


def test_b02_polarity_reversed():
    told = Told([dwords("c0022000 00030000 00002000 00000001"), draw_if()], ONE)
    assert told.why.verdict is SKIPPED and told.findings == ()
    told.explains("is 1", "draw if zero", "Vulkan: inverted", "Direct3D: skip if not zero")


def test_b03_predicate_read_before_the_producers_flush():
    told = Told([dispatch({P: 1}), IF_P, s.CS_FLUSH, draw_if()], ZERO)
    assert told.faults == ["warning SYNC-SHADER 2"] and told.why.race == "no_barrier"
    told.finds("SYNC-SHADER", "read at step 2", "dispatch 1", "too late, at step 3", "may be the old value")
    undeclared = Told([dispatch(), IF_P, s.CS_FLUSH, draw_if()], ZERO)
    assert short(undeclared.findings, "SYNC-SHADER") == ["note SYNC-SHADER 2"]


def test_b04_old_packet_layout_on_gfx9():
    told = Told([dwords("c0012000 00002000 00030101")])
    assert told.faults == ["error PRED-LAYOUT 1"]
    told.finds("PRED-LAYOUT", "GFX6-8 layout on a GFX9 chip", "address would be read as the control word")


def test_b05_switching_predication_off_with_a_null_address():
    told = Told([dwords("c0022000 00030100 00000000 00000000")])
    assert told.faults == ["error PRED-NULL 1"]
    told.finds("PRED-NULL", "reads address 0", "does not turn predication off", "Use operation CLEAR")


def test_b06_cache_flushes_were_predicated():
    told = Told([IF_P, dwords("c0004601 00000407"), CLEAR, draw()], ZERO)
    assert told.faults == ["warning PRED-ON-SYNC 2"]
    told.finds("PRED-ON-SYNC", "CS_PARTIAL_FLUSH was skipped by the predicate", "draw 1", "runs without it")


def test_b07_instance_count_was_predicated():
    stream = [dwords("c0002f00 00000001"), IF_P, dwords("c0002f01 00000064"), draw_if(), CLEAR, draw()]
    told = Told(stream, ZERO)
    assert told.faults == ["warning PRED-ON-STATE 3"]
    told.finds("PRED-ON-STATE", "Draw 2 uses 1 instance;", "sets 100 instances was skipped")


def test_b08_the_drivers_own_copies_obeyed_the_predicate():
    told = Told([IF_P, predicated(s.fill(Q, 4)), draw_if(), predicated(dispatch()), CLEAR], ZERO)
    assert told.why.verdict is SKIPPED and told.findings == ()
    told.explains("DMA_DATA at step 2", "draw 1")


def test_b09_clear_skipped_and_its_metadata_written():
    told = Told([IF_P, draw_if(), dwords("c0033700 40100500 00004000 00000001 3f800000"), CLEAR], ZERO)
    assert told.faults == [] and short(told.findings, "PRED-UNGATED") == ["note PRED-UNGATED 3"]
    told.finds("PRED-UNGATED", "WRITE_DATA at step 3 runs although", "is false", "predicate bit is clear")


def test_b10_a_dispatch_used_the_previous_predicate():
    assert Told([predicated(dispatch())]).faults == ["warning PRED-UNSET 1"]
    told = Told([IF_Q, draw_if(), predicated(dispatch())])
    assert told.faults == [] and 1 in told.why.steps
    told.explains("SET_PREDICATION at step 1")


def test_b11_more_depth_blocks_than_the_slot_has_room_for():
    told = Told([*query(draw()), *query(draw(), slot=Q + 0x80), IF_Q], chip=SIXTEEN_DBS)
    assert told.faults == ["error QUERY-OVERLAP 4"]
    told.finds("QUERY-OVERLAP", "0x100001080 overwrites blocks 8-15", "spans 256 bytes", "are 128 apart")


def test_b12_waiting_for_a_block_that_is_fused_off():
    wait = dwords("c0053c00 00000015 000010fc 00000001 80000000 ffffffff 00000004")
    told = Told([*query(draw()), wait, draw()], zeros(Q), chip=replace(SIXTEEN_DBS, db_mask=0x0FFF))
    assert told.faults == ["error QUERY-DEAD-BLOCK 4"] and told.why.verdict is UNREACHED
    told.finds("QUERY-DEAD-BLOCK", "Hang", "block 15, which is disabled", "block is 11, at 0x1000010bc")


def test_b13_a_counter_dump_that_gfx9_needs_and_compute_cannot_take():
    assert Told([draw(), s.release(s.FENCE, 1)]).faults == ["warning GFX9-EOP 2"]
    assert Told([s.dump(Q)], queue=Queue.COMPUTE).faults == ["error QUEUE-GFX-ONLY 1"]
    told = Told([draw(), s.dump(Q), s.release(s.FENCE, 1)] * 2, zeros(Q))
    assert told.findings == ()
    assert all("not a query" in Analysis(told.trace).names.summary(step) for step in (2, 5))


def test_b14_occlusion_query_inside_a_nested_ib():
    inner = [*query(draw()), dwords("c0031f00 00001000 00000001 00005000 00000001")]
    told = Told([s.call(IB2, inner)], s.placed(IB2, inner))
    assert told.faults == ["warning IB2-OCCLUSION-QUERY 5"]
    told.finds("IB2-OCCLUSION-QUERY", "IB2 0x100030000, called at step 1 from IB1 0x100020000")


def test_b15_firmware_got_chained_stream_out_predicates_wrong():
    chain = [dwords("c0012000 00003000 00020001"), dwords("c0012000 00003020 80020001"), draw_if()]
    first = s.streamout_query(draw(streamout=(5, 5)), slot=0x1_0000_3000)
    second = s.streamout_query(draw(streamout=(80, 100)), slot=0x1_0000_3020)
    told = Told([*first, *second, *chain], chip=replace(s.GFX7, generation=Generation.GFX8, pfp_feature=46))
    assert told.faults == ["warning FW-PRIMCOUNT 8"]
    assert [source.step for source in told.why.sources] == [7, 8]
    told.explains("2 links", "5 needed and 5 written: no overflow", "100 needed and 80 written: overflow")


def test_b16_an_emulator_never_marked_queries_valid():
    begin, end = dwords("c0024600 00000139 00001000 00000001"), dwords("c0024600 00000139 00001008 00000001")
    stream = [begin, draw(), end, dwords("c0012000 00001000 00010101"), draw_if()]
    told = Told(stream, s.counters(Q, *[0] * 8, after=True), chip=s.GFX7)
    assert told.faults == ["warning QUERY-SNAPSHOT 3"]
    told.finds("QUERY-SNAPSHOT", "dumps counters to 0x100001000", "no block has a valid bit", "would wait")


def test_b17_an_emulator_read_the_predicate_too_early():
    call = dwords("c0023f01 00030000 00000001 00000003")
    told = Told([dispatch({P: 0}), s.CS_FLUSH, s.PFP_SYNC, IF_P, call, CLEAR], ONE, s.placed(IB2, [draw()]))
    assert told.why.verdict is SKIPPED and told.faults == [] and {1, 4, 5} <= set(told.why.steps)
    told.explains(
        "The call at step 5", "was skipped", "is 0", "SET_PREDICATION at step 4", "Dispatch 1 wrote 0"
    )


def test_b18_predicate_offset_lost_and_value_not_latched():
    told = Told([s.write(P + 0x10000, 1), IF_P, draw_if()], ZERO)
    assert told.why.verdict is SKIPPED and told.findings == ()
    told.explains("Nothing in this capture wrote 0x100002000")
    told = Told([IF_P, s.write(P, 0), draw_if()], ONE)
    assert told.why.verdict is DRAWN and told.faults == []
    told.explains("was 1 when it was read")
    told.finds("PRED-LATE-WRITE", "old value", "after it was read at step 1", "later write does not count")
