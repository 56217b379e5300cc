"""What differs between chips, and packets that only some have. Layouts are from AMD's PAL and Mesa."""

from dataclasses import replace

import pytest

from preddbg.capture.model import Capture, Queue
from preddbg.emulator.run import emulate
from preddbg.pm4.chip_table import find_chip, named_over
from preddbg.trace.verdicts import Assumption
from tests import streams as s
from tests.streams import (
    BOOL64,
    GFX6,
    GFX8,
    GFX11,
    GFX12,
    IF_P,
    IF_Q,
    PFP_SYNC,
    PRIMCOUNT,
    VALID,
    P,
    Q,
    dispatch,
    draw,
    draw_if,
    last,
    packet,
    split,
    words,
)

IF_OVERFLOW = s.predicate(PRIMCOUNT, Q, action=0)
IF_P_OLD = s.predicate(BOOL64, P, gfx7=True)
PRESET = s.counters(Q, *[VALID] * 4)


@pytest.mark.parametrize(("offset", "expected"), [(0x18, "skipped"), (1, "drawn")])
def test_gfx12_has_moved_the_count_control(offset, expected):
    on, off = packet(0xB8, 0x18, 0x102), packet(0xB8, offset, 0)
    assert last([on, off, *s.stat_query(draw(9)), IF_Q, draw_if()], chip=GFX12) == expected


def test_a_fragment_that_may_be_gfx12_does_not_show_counting_to_be_off():
    stream = [s.count_control(0), *s.stat_query(draw(9)), IF_Q, draw_if()]
    assert last(stream, chip=replace(GFX11, generation_guessed=True)) == "unknown?skipped"
    assert last(stream, chip=GFX11) == "skipped"


@pytest.mark.parametrize("dwords", [packet(0xA7, 1, 1, 1, 1), packet(0xA8, 0, 1)])
def test_an_interleaved_dispatch_is_work(dwords):
    assert s.outcomes(s.run([dwords, IF_P, draw_if()], words(P, 0), chip=GFX12)) == [
        "drawn",
        "unknown?skipped",
    ]


def test_a_newer_chip_borrows_no_answer():
    newer = replace(GFX12, is_newer=True)
    stream = [draw(), IF_P, draw_if(), s.cond_exec(P, 3), draw(), s.wait(P, 1), draw()]
    assert s.outcomes(s.run(stream, words(P, 0), chip=newer)) == ["drawn", *["unknown?skipped"] * 2, "drawn"]


@pytest.mark.parametrize(
    ("chip", "sample"),
    [
        (GFX11, lambda address, stream: packet(0x46, 0x80F + (stream << 8), *split(address))),
        (GFX12, lambda address, stream: packet(0xC3, 0, 0, stream, *split(address))),
    ],
)
@pytest.mark.parametrize(("stream", "expected"), [(0, "drawn"), (3, "skipped")])
def test_stream_out_samples_of_pal(chip, sample, stream, expected):
    packets = [sample(Q, stream), draw(streamout=(4, 5)), sample(Q + 16, stream), IF_OVERFLOW, draw_if()]
    assert last(packets, chip=chip) == expected


def test_a_stream_out_sample_is_no_wait_for_draws():
    sample = packet(0x46, 0x80F, *split(Q))
    assert (
        last([draw(writes={P: 1}), sample, PFP_SYNC, IF_P, draw_if()], words(P, 0), chip=GFX11)
        == "drawn!no_barrier"
    )


class TestSlotsThatShadersWrite:
    FENCE = s.release(Q + 128, 0xFFFF_FFFF)
    REBIND = packet(0x76, 0x8C, 0)  # SPI_SHADER_USER_DATA_GS_0

    def outcome(self, *stream, memory=(PRESET,), chip=GFX11):
        return last([*stream, IF_OVERFLOW, draw_if()], *memory, chip=chip)

    def test_starting_contents_decide_only_on_older_chips_or_with_no_draw(self):
        assert self.outcome(draw(), self.FENCE) == "unknown"
        assert self.outcome(draw(), self.FENCE, chip=s.GFX9) == self.outcome(self.FENCE) == "skipped"

    def test_stated_counts_decide(self):
        fits, overflows = draw(streamout=(5, 5)), draw(streamout=(4, 5))
        assert self.outcome(fits, self.FENCE, overflows) == "skipped"
        assert self.outcome(overflows, fits, self.FENCE) == "drawn"
        assert self.outcome(overflows, self.FENCE, memory=()) == "drawn"

    def test_a_draw_that_may_lie_before_the_begin_gives_only_a_lean(self):
        fits, overflows = draw(streamout=(5, 5)), draw(streamout=(4, 5))
        assert self.outcome(overflows, self.REBIND, fits, self.FENCE) == "unknown?drawn"
        assert self.outcome(overflows) == "unknown?drawn"
        assert self.outcome(overflows, s.release(Q - 128, 0xFFFF_FFFF), fits, self.FENCE) == "skipped"

    def test_only_all_ones_is_a_fence(self):
        assert self.outcome(draw(streamout=(4, 5)), s.release(Q + 128, 1)) == "unknown?drawn"

    def test_a_query_that_ends_with_the_same_fence_may_have_been_open_over_the_draws_since(self):
        fits, overflows = draw(streamout=(5, 5)), draw(streamout=(4, 5))
        assert self.outcome(fits, self.FENCE, overflows, self.FENCE) == "unknown?skipped"
        assert self.outcome(fits, self.FENCE, fits, self.FENCE, overflows) == "skipped"
        assert self.outcome(overflows, self.FENCE, fits, self.FENCE) == "drawn"

    @pytest.mark.parametrize(
        ("earlier", "fenced_since", "expected"),
        [
            ([FENCE], [], "unknown?drawn"),
            ([], [], "drawn"),
            ([FENCE], [s.release(Q - 128, 0xFFFF_FFFF)], "drawn"),  # the buffer is being used again
        ],
    )
    def test_a_record_that_an_earlier_submit_fenced_may_be_closed(self, earlier, fenced_since, expected):
        later = [*fenced_since, draw(streamout=(4, 5)), self.FENCE, IF_OVERFLOW, draw_if()]
        preset = s.counters(Q, *[VALID] * 16, 0)
        submits = s.submit([draw(), *earlier]), s.submit(later, preset, address=s.IB2)
        capture = Capture(GFX11, submits, "test", inputs=s.inputs_of(later, s.IB2, submit=1))
        assert s.outcomes(emulate(capture))[-1] == expected

    @pytest.mark.parametrize(("needed", "expected"), [(5, "drawn"), (4, "skipped")])
    def test_memory_from_after_decides(self, needed, expected):
        dump = s.counters(Q, VALID, VALID, VALID + needed, VALID + 4, after=True)
        assert self.outcome(draw(), self.FENCE, memory=(PRESET, dump)) == expected

    def test_an_overflow_from_before_the_capture_outlasts_draws_that_fit(self):
        before, after = (
            s.counters(Q, VALID, VALID, VALID + 9, VALID + 1, after=each) for each in (False, True)
        )
        assert self.outcome(draw(streamout=(0, 0)), memory=(before, after)) == "drawn"

    def test_a_preset_that_a_later_submit_lists_may_be_older_than_the_draws_before_it(self):
        first, second = (
            s.submit([draw(), self.FENCE]),
            s.submit([IF_OVERFLOW, draw_if()], PRESET, address=s.IB2),
        )
        assert s.outcomes(emulate(Capture(GFX11, (first, second), "test")))[-1] == "unknown"

    def test_a_slot_that_was_closed_or_had_overflowed_when_captured_is_decided(self):
        closed = s.counters(Q, *[VALID] * 16, 0xFFFF_FFFF)
        assert self.outcome(draw(), memory=(closed,)) == "skipped"
        assert self.outcome(draw(), memory=(s.counters(Q, VALID, VALID, VALID + 2, VALID + 1),)) == "drawn"


def test_the_old_dump_event_dumps_nothing_on_gfx11():
    assert last([*s.query(draw(0)), IF_Q, draw_if()], chip=GFX11) == "unknown"


@pytest.mark.parametrize(("chip", "size_bytes"), [(s.GFX9, 88), (GFX11, 112)])
def test_pipeline_statistics_fill_eleven_counters_or_on_gfx11_fourteen(chip, size_bytes):
    def outcome(offset):
        stream = [packet(0x46, 0x21E, *split(Q)), s.predicate(s.BOOL32, Q + offset), draw_if()]
        return last(stream, s.zeros(Q), chip=chip)

    assert (outcome(size_bytes - 4).partition("!")[0], outcome(size_bytes)) == ("unknown", "skipped")


class TestMultiDraws:
    def test_a_mesh_multi_draw_has_its_own_layout(self):
        def mesh(count, address=0):
            return packet(0x4C, 0, 0, bool(address) << 30, count, *split(address), 12, 2)

        assert [len(s.run([mesh(count)], chip=GFX11).work) for count in (0, 3)] == [0, 3]
        assert len(s.run([mesh(5, P)], words(P, 2), chip=GFX11).work) == 2

    def test_the_forms_of_the_ps4(self):
        short, counted = packet(0x38, 0, 0, 0, 3, 20, 0), packet(0x9D, 0, 0, 0, 1 << 30, 5, *split(P), 20, 0)
        assert len(s.run([short, counted], words(P, 2), chip=find_chip("ps4")).work) == 5

    def test_generated_work_is_a_row_and_leaves_the_predicate_alone(self):
        generated = packet(0xB4, *[0] * 15)
        stream = [IF_P, generated, s.predicated(generated), draw_if(), IF_P, draw_if()]
        expected = ["unknown", "skipped", "skipped", "unknown?skipped"]
        assert s.outcomes(s.run(stream, words(P, 0), chip=GFX11)) == expected


class TestPixelWaits:
    @staticmethod
    def event(number, address=0, *, is_awaitable=True):
        return packet(0x49, is_awaitable << 31 | number, bool(address) << 29, *split(address), 1, 0, 0)

    @staticmethod
    def wait(counter=0, back=0, stage=4):
        return packet(0x58, back << 18 | counter << 14 | stage << 11, 0xFFFF_FFFF, 0, 0, 0, 1 << 31, 0)

    def outcome(self, *stream):
        return last([*stream, IF_P, draw_if()], words(P, 0), chip=GFX11)

    def test_it_counts_back_from_the_last_event(self):
        writes, other = self.event(0x528, P), self.event(0x528)
        assert (
            self.outcome(other, writes, self.wait())
            == self.outcome(writes, other, self.wait(back=1))
            == "drawn"
        )
        assert self.outcome(other, writes, self.wait(back=1)) == "drawn!no_barrier"

    def test_it_goes_by_its_own_counter(self):
        stream = [dispatch({P: 1}), self.event(0x62F), self.event(0x630)]
        assert self.outcome(*stream, self.wait(counter=2)) == "drawn"
        assert self.outcome(*stream, self.wait(counter=1)) == "drawn!no_barrier"

    def test_it_needs_an_event_that_was_enabled_and_has_to_hold_pfp(self):
        assert self.outcome(self.event(0x528, P, is_awaitable=False), self.wait()) == "drawn!no_barrier"
        assert self.outcome(self.event(0x528, P), self.wait(stage=5)) == "drawn!no_barrier"
        assert self.outcome(self.event(0x528, P), self.wait(stage=5), PFP_SYNC) == "drawn"
        assert self.outcome(self.event(0x528, P), self.wait(stage=0), PFP_SYNC) == "drawn!no_barrier"


class TestL2:
    FILL = packet(0x50, 1 << 31 | 2 << 29 | 3 << 20, 1, 0, *split(P), 4)
    WRITE = packet(0x37, 1 << 20 | 2 << 8, *split(P), 1)

    COPY = packet(0x40, 1 << 20 | 2 << 8 | 5, 1, 0, *split(P))

    @pytest.mark.parametrize("write", [FILL, WRITE, COPY])
    def test_a_packet_that_writes_through_it_needs_a_write_back_before_gfx9(self, write):
        assert last([write, PFP_SYNC, IF_P_OLD, draw_if()], words(P, 0, 0), chip=GFX8) == "drawn!no_barrier"
        assert last([write, s.WRITE_BACK, IF_P_OLD, draw_if()], words(P, 0, 0), chip=GFX8) == "drawn"
        assert last([write, PFP_SYNC, IF_P, draw_if()], words(P, 0)) == "drawn"

    @pytest.mark.parametrize(("to_l2", "expected"), [(0, "drawn"), (1, "drawn!no_barrier")])
    def test_so_does_a_fence_that_goes_to_it(self, to_l2, expected):
        release = packet(0x49, 0x528, 1 << 29 | to_l2 << 16, *split(P), 1, 0)
        stream = [release, s.fence(s.FENCE, 1), s.wait(s.FENCE, 1), IF_P_OLD, draw_if()]
        assert last(stream, words(P, 0, 0), chip=GFX8) == expected

    @pytest.mark.parametrize(("control", "expected"), [(1 << 18, "drawn"), (1 << 22, "drawn!no_barrier")])
    def test_gfx8_can_write_back_without_invalidating(self, control, expected):
        stream = [
            dispatch({P: 1}),
            s.CS_FLUSH,
            packet(0x43, control, 0xFFFF_FFFF, 0, 10),
            IF_P_OLD,
            draw_if(),
        ]
        assert last(stream, words(P, 0, 0), chip=GFX8) == expected

    @pytest.mark.parametrize(("gcr", "expected"), [(1 << 15, set()), (0, {Assumption.L2_IS_WRITTEN_BACK})])
    def test_a_missing_write_back_on_gfx12_is_only_an_assumption(self, gcr, expected):
        sync = packet(0x58, 0, 0xFFFF_FFFF, 0xFF, 0, 0, 10, gcr)
        trace = s.run([dispatch({P: 1}), s.CS_FLUSH, sync, IF_P, draw_if()], words(P, 0), chip=GFX12)
        assert (s.outcomes(trace)[-1], s.assumptions(trace)) == ("drawn", expected)


class TestGfx6:
    @staticmethod
    def fill(on_pfp):
        return packet(0x41, 1, 2 << 29 | on_pfp << 27, *split(P), 4)

    def test_cp_dma_has_an_engine_bit(self):
        assert last([self.fill(True), IF_P_OLD, draw_if()], words(P, 0, 0), chip=GFX6) == "drawn"
        assert last([self.fill(False), IF_P_OLD, draw_if()], words(P, 0, 0), chip=GFX6) == "drawn!no_barrier"

    def test_a_dma_need_not_be_waited_for(self):
        trace = s.run([self.fill(False), PFP_SYNC, IF_P_OLD, draw_if()], words(P, 0, 0), chip=GFX6)
        assert (s.outcomes(trace), s.assumptions(trace)) == (["drawn"], {Assumption.DMA_IS_IN_ORDER})

    def test_its_compute_queue_has_a_pfp(self):
        stream = [s.write(P, 0, 0, pfp=False), PFP_SYNC, IF_P_OLD, s.predicated(dispatch({}))]
        assert last(stream, chip=GFX6, queue=Queue.COMPUTE) == "skipped"
        assert last([stream[0], *stream[2:]], chip=GFX6, queue=Queue.COMPUTE) == "skipped!no_barrier"
        assert last(stream, chip=s.GFX7, queue=Queue.COMPUTE) == "unreached"

    def test_cond_exec_has_to_have_the_length_of_its_chip(self):
        short, long = packet(0x22, *split(P), 3), s.cond_exec(P, 3)
        for chip, right, wrong in ((GFX6, short, long), (s.GFX7, long, short)):
            assert last([right, draw()], words(P, 0), chip=chip) == "skipped"
            assert last([wrong, draw()], words(P, 0), chip=chip) == "unknown"
        assert last([short, draw()], words(P, 0), chip=s.XBOX) == "skipped"


@pytest.mark.parametrize(
    ("commands", "chip", "expected"),
    [
        ((0,), s.GFX9, "skipped"),
        ((1,), s.GFX9, "drawn"),
        ((3,), s.GFX9, "skipped"),
        ((3, 2), s.GFX9, "drawn"),
        ((0,), replace(s.GFX9, console=True), "drawn"),
    ],
)
def test_clear_state_turns_counting_off_and_a_pop_brings_it_back(commands, chip, expected):
    stream = [
        s.COUNT_ON,
        *(packet(0x12, command) for command in commands),
        *s.query(draw(2)),
        IF_Q,
        draw_if(),
    ]
    assert last(stream, chip=chip) == expected


@pytest.mark.parametrize(
    ("dwords", "written", "spared"),
    [
        (packet(0xB2, 1, *split(P), *split(P + 8)), 4, 8),
        (packet(0xB2, 2, *split(P), *split(P + 8)), 12, 4),
        (packet(0x9A, 1 << 31, 16, 2, *split(P), 4), 16, 20),
    ],
)
def test_timestamps_and_repeated_fills_write_memory(dwords, written, spared):
    def outcome(offset):
        return last([dwords, s.predicate(s.BOOL32, P + offset), draw_if()], s.zeros(P), chip=GFX11)

    assert (outcome(written).partition("!")[0], outcome(spared)) == ("unknown", "skipped")


class TestMasks:
    HARVESTED = s.counters(Q, VALID, VALID + 5, 0, 0, *[VALID] * 4, after=True)

    def test_a_db_that_wrote_nothing_may_be_disabled_if_the_chip_is_only_named(self):
        for stream in ([IF_Q, draw_if()], [*s.query(draw()), IF_Q, draw_if()]):
            trace = s.run(stream, self.HARVESTED, chip=replace(s.GFX9, mask_guessed=True))
            assert s.outcomes(trace)[-1] == "drawn"
            assert Assumption.SILENT_DBS_ARE_DISABLED in s.assumptions(trace)
        assert last([IF_Q, draw_if()], self.HARVESTED) == "unreached"
        assert last([IF_Q, draw_if()], s.zeros(Q), chip=replace(s.GFX9, mask_guessed=True)) == "unreached"

    def test_a_name_keeps_a_stated_mask(self):
        stated = replace(find_chip("navi21"), db_mask=0xFF0F, mask_guessed=False, me_feature=31)
        assert named_over(find_chip("navi21"), stated) == stated
        assert named_over(find_chip("gfx10.3"), stated) == replace(stated, name="gfx10.3")
        assert named_over(find_chip("navi22"), stated) == find_chip("navi22")
        assert named_over(find_chip("ps4-pro"), stated) == find_chip("ps4-pro")

    @pytest.mark.parametrize(
        ("name", "db_count"),
        [("phoenix2", 1), ("raphael_mendocino", 1), ("strix1", 4), ("strix_halo", 8), ("gfx1201", 16)],
    )
    def test_newer_names(self, name, db_count):
        assert (find_chip(name).db_count, find_chip(name).dbs_guessed) == (db_count, False)
