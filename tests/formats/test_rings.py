"""The debugfs ring file, the devcoredump and both of umr's texts."""

import re

import pytest

from preddbg.capture.model import Level, Queue, RegisterHint
from preddbg.errors import PreddbgError
from preddbg.formats.load import read_files
from preddbg.pm4.chips import Generation
from tests.formats.dumps import (
    DRAW,
    FENCE,
    FRAGMENT,
    HEX_FORMS,
    PAD,
    PREDICATE,
    binary,
    buffer_words,
    call,
    devcoredump_ib,
    devcoredump_ring,
    open_bytes,
    open_text,
    region_words,
    said,
    umr_block,
    umr_classic_ib,
    words_at,
)
from tests.streams import packet

COREDUMP = """**** AMDGPU Device Coredump ****
process_name: secret PID: 77
SOC Family: 143
HWIP: GC[1][0]: v10.3.0.0.0
ME feature version: 44, fw version: 0x00000040
PFP feature version: 45, fw version: 0x00000061
Ring timed out details
IP Type: 0 Ring Name: gfx_0.0.0
Faulty page starting at address: 0x0000000000000000
"""


def job(number):
    words = call(0x200000 + number * 0x1000, 7, vmid=3) + FENCE
    return words + [PAD] * (256 - len(words))


RING = job(0) + job(1) + job(2) + job(3)


def ring_file(folder, rptr, wptr, words=RING, name="amdgpu_ring_gfx_0.0.0"):
    return open_bytes(folder, binary([rptr, wptr, wptr, *words]), name)


def test_pending_jobs_run_across_the_wrap(tmp_path):
    capture = ring_file(tmp_path, 768, 256)
    assert buffer_words(capture) == [job(3), job(0)]
    assert [submit.fragment for submit in capture.submits] == [True, False]
    assert (capture.ring.size_dwords, capture.ring.read_pointer, capture.ring.write_pointer) == (
        1024,
        768,
        256,
    )
    assert capture.stopped_at.address == capture.ring.address + 4 * 768
    assert {buffer.level for submit in capture.submits for buffer in submit.buffers} == {Level.RING}


def test_a_packet_may_straddle_the_wrap(tmp_path):
    assert buffer_words(ring_file(tmp_path, 1022, 254, RING[2:] + RING[:2])) == [job(0)]


def test_an_idle_ring_shows_its_history_in_time_order(tmp_path):
    capture = ring_file(tmp_path, 512, 512)
    assert buffer_words(capture) == [job(2), job(3), job(0), job(1)]
    assert "idle" in said(capture) and capture.stopped_at is None


def test_a_young_ring_has_no_history_before_its_first_job(tmp_path):
    for filler in (0, PAD):
        assert buffer_words(ring_file(tmp_path, 256, 256, job(0) + [filler] * 768)) == [job(0)]


def test_a_read_pointer_inside_a_job_shows_the_whole_job(tmp_path):
    capture = ring_file(tmp_path, 256 + 6, 512)
    assert buffer_words(capture) == [job(1)]
    assert capture.stopped_at.address == capture.ring.address + 4 * (256 + 4)


def test_the_name_gives_the_queue(tmp_path):
    compute = ring_file(tmp_path, 0, 256, name="amdgpu_ring_comp_1.0.0").submits[0]
    assert (compute.queue, compute.queue_known) == (Queue.COMPUTE, True)
    assert not ring_file(tmp_path, 0, 256, name="copy").submits[0].queue_known


def test_a_ring_file_as_hex():
    words = [256, 512, 512, *RING]
    assert buffer_words(open_text(HEX_FORMS["xxd -e"](words))) == [job(1)]
    log = "VRAM@0x10 = { 00ff }\nRINGDATA = { " + ", ".join(map(hex, words)) + " }\n"
    assert buffer_words(open_text(log)) == [job(1)]


def test_an_ib_opened_with_its_ring_is_placed_by_its_name(tmp_path):
    ring_file(tmp_path, 256, 512)
    (tmp_path / "ib-0x201000.bin").write_bytes(binary(FRAGMENT))
    (tmp_path / "notes.txt").write_text("It hangs.\n")
    capture = read_files([tmp_path])
    assert buffer_words(capture) == [job(1)]
    assert words_at(capture, 0x201000) == FRAGMENT
    assert (
        "1 file with no packets" in said(capture) and "notes" not in said(capture) and capture.source is None
    )


def test_a_devcoredump_opens_the_ring_that_timed_out_at_the_job_that_hung():
    rings = devcoredump_ring("comp_1.0.0", RING, 0, 256) + devcoredump_ring("gfx_0.0.0", RING, 0x4200, 0x4300)
    capture = open_text(COREDUMP + rings + devcoredump_ib(FRAGMENT, 0x201000))
    chip = capture.chip
    assert buffer_words(capture) == [job(1), job(2)]
    assert region_words(capture.submits[0].memory[-1]) == FRAGMENT
    assert (capture.ring.read_pointer, capture.ring.write_pointer) == (0x200, 0x300)
    assert (chip.generation, chip.generation_guessed, chip.me_feature) == (Generation.GFX10_3, False, 44)
    assert "secret" not in repr(capture) and "page fault" not in said(capture)


def test_a_short_ib_ends_in_unknown_dwords():
    short = devcoredump_ib(FRAGMENT).removesuffix("0x00000002\n")
    capture = open_text(COREDUMP + devcoredump_ring("gfx_0.0.0", RING, 0, 256) + short)
    assert words_at(capture, 0x200000) == [*FRAGMENT[:-1], None]


def test_umr_gives_each_job_the_contents_that_its_ib_had():
    jobs = [call(0x200000, 3, vmid=3), FENCE, [PAD]] * 2
    other = packet(0x2D, 6, 2)
    blocks = [umr_block([each], 3, 0x200000, "0x0@0x400") for each in (DRAW, other)]
    capture = open_text(umr_block(jobs, 0, 0x400) + "".join(blocks))
    ibs = [submit.memory[-1] for submit in capture.submits]
    assert [(ib.vmid, region_words(ib)) for ib in ibs] == [(3, DRAW), (3, other)]


def test_a_chain_inherits_the_vmid():
    chain = call(0x300000, 3, chain=True)
    text = umr_block([chain], 3, 0x200000) + umr_block([DRAW], 3, 0x300000, "0x3@0x200000")
    capture = open_text(text)
    assert buffer_words(capture) == [chain] and capture.submits[0].buffers[0].vmid == 3
    assert words_at(capture, 0x300000) == DRAW


COUNTING = umr_block([packet(0x69, 1, 0x11000102), PREDICATE, DRAW])
COUNTING = re.sub(r".*0x0004\].*\n", "", COUNTING).replace(
    "VALUE=285212930", "gfx900.mmDB_COUNT_CONTROL=0x11000102"
)


@pytest.mark.parametrize(
    "text", [COUNTING, COUNTING.partition("\n")[2], re.sub(r"(?m)^\[.*?\]\t|^D.*", "", COUNTING)]
)
def test_a_hole_stays_unknown_and_its_register_is_named(text):
    capture = open_text(text)
    assert buffer_words(capture) == [[0xC0016900, None, 0x11000102, *FRAGMENT]]
    assert capture.register_hints == (RegisterHint(0, capture.submits[0].buffers[0].address, 0x28004),)
    assert (capture.chip.generation, capture.chip.generation_guessed) == (Generation.GFX9, False)


def test_a_paste_with_neither_column_keeps_headers_and_register_values():
    capture = open_text(re.sub(r"(?m)^\[.*\]\t|^D.*", "", COUNTING))
    assert buffer_words(capture) == [
        [0xC0016900, None, 0x11000102, PREDICATE[0], *[None] * 3, DRAW[0], None, None]
    ]


def test_a_64_bit_value_and_lines_that_are_not_packets():
    lines = umr_block([PREDICATE]).split("\n")
    lines[3:5] = ["[0x2@0x100020000 + 0x0008]\t[0x0000000100001000]\t|---> ADDR=0x100001000"]
    shader = "Shader from 0x2@[0x100020000 + 0x0]\n    pgm[2@0x400 + 0x0   ] = 0xbf810000\t\ts_endpgm\n"
    sdma = umr_block([DRAW], 2, 0x500000).replace("type 4", "type 3")
    assert buffer_words(open_text("\n".join(lines) + shader + sdma)) == [PREDICATE]


def test_umr_classic_ring_with_its_ib():
    text = "tonga.gfx.rptr == 256\ntonga.gfx.wptr == 512\n" + "".join(
        f"tonga.gfx.ring[{at:4}] == {RING[at]:#010x}    ... \n" for at in range(256, 512)
    )
    capture = open_text(text + umr_classic_ib(FRAGMENT, 3, 0x201000))
    assert buffer_words(capture) == [job(1)]
    assert words_at(capture, 0x201000) == FRAGMENT
    assert (capture.chip.name, capture.ring.read_pointer, capture.ring.write_pointer) == ("tonga", 256, 512)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (COREDUMP, "holds no commands"),
        (
            COREDUMP.replace("gfx_0.0.0", "sdma0") + devcoredump_ring("sdma0", RING, 0, 4),
            "sdma0, does not run PM4",
        ),
        (umr_block([DRAW]).replace("type 4", "type 3"), "SDMA"),
        ("tonga.sdma0.ring[   0] == 0x00000008    r.. ", "sdma0 does not run PM4"),
        ("rptr: 0x00000040 [   64]\nr[   64]=0xc0023200 *\nr[   65]=0x00020000\n", "old radeon driver"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(PreddbgError, match=message):
        open_text(text)
