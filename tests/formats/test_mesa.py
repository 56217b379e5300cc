import shutil

import pytest

from preddbg.capture.model import Level, Queue
from preddbg.capture.source import LabelKind
from preddbg.errors import PreddbgError
from preddbg.formats.load import read_files
from preddbg.pm4.chips import Generation
from tests.cases import MESA_DUMP_NAMES, load_case, mesa_dump
from tests.formats.dumps import (
    DRAW,
    FRAGMENT,
    PREDICATE,
    buffer_words,
    call,
    flat,
    mesa_lines,
    mesa_section,
    open_text,
    region_words,
    said,
    umr_block,
    words_at,
)
from tests.streams import packet

NESTED_BEGIN = "         ------------------ nested begin ------------------\n"
NESTED_END = "         ------------------- nested end -------------------\n"
GPU_INFO = """Device info:
    name = NAVI22
    marketing_name = AMD Radeon RX 6700 XT
    has_32bit_predication = 1
    pfp_fw_feature = 44
    max_render_backends = 8
    enabled_rb_mask = 0x3f
"""


def trace_point(number, note="This trace point was reached by the CP."):
    return f"c0001000 NOP:\n{' ' * 17}Trace point ID: {number}\n{' ' * 17}{note}\ncafe{number:04x} \n"


def ddebug_file(number, body, suffix=""):
    head = "Command: /home/ada/game --key=secret\nDevice name: AMD Radeon RX 580 (polaris10, LLVM 15.0.6)\n"
    return head + mesa_section("IB", mesa_lines(body) + trace_point(number), suffix) + "c0000000 ; shader\n"


def recorded_ibs(name):
    """Give the dwords of each IB that a case submits, without the padding at its end."""
    ibs = []
    for submit in load_case(name).submits:
        for buffer in submit.buffers:
            region = next(each for each in submit.memory if each.address == buffer.address)
            ibs.append(region_words(region)[: buffer.size_dwords])
    return ibs


def is_padding(words):
    return (
        not words
        or all(word in (0xFFFF1000, 0x80000000) for word in words)
        or words[0] == 0xC0001000 | len(words) - 2 << 16
    )


@pytest.mark.parametrize(
    ("name", "ib_count"), list(zip(MESA_DUMP_NAMES, (1, 1, 1, 2, 1, None, None, None), strict=True))
)
def test_recorded_dumps_give_the_recorded_dwords(name, ib_count):
    dumped = buffer_words(open_text(mesa_dump(name)))
    if name == "bonaire-gl-overflow":
        assert len(dumped.pop()) == 75  # ddebug also prints the start of an IB that was never submitted
    assert len(dumped) == (ib_count or len(load_case(name).submits))
    for words in dumped:
        assert any(ib[: len(words)] == words and is_padding(ib[len(words) :]) for ib in recorded_ibs(name))


def test_whole_submissions_are_no_fragments():
    capture = open_text(mesa_dump("navi21-gl-cascade"))
    assert [(submit.fragment, submit.queue_known) for submit in capture.submits] == [(False, True)] * 2
    assert capture.chip.generation >= Generation.GFX10 and capture.chip.generation_guessed
    assert all(
        buffer.size_stated and buffer.level_known for each in capture.submits for buffer in each.buffers
    )


def test_ddebug_names_the_chip_and_lists_the_buffers():
    capture = open_text(mesa_dump("bonaire-gl-overflow"))
    assert (capture.chip.name, capture.chip.generation_guessed) == ("bonaire", False)
    assert capture.submits[0].fragment
    assert (0x100400000, 0x200000) in capture.submits[0].mapped


def test_slices_are_joined_only_where_their_trace_points_follow():
    files = [ddebug_file(4, [PREDICATE]), ddebug_file(5, [DRAW]), ddebug_file(9, [DRAW])]
    capture = open_text("".join(files))
    first = flat([PREDICATE, packet(0x10, 0xCAFE0004), DRAW, packet(0x10, 0xCAFE0005)])
    assert buffer_words(capture) == [first, DRAW + packet(0x10, 0xCAFE0009)]
    assert [buffer.after_gap for buffer in capture.submits[0].buffers] == [False, True]


def test_a_folder_of_ddebug_files(tmp_path):
    for number in (9, 10):
        (tmp_path / f"game_77_{number}").write_text(ddebug_file(number, [PREDICATE if number == 9 else DRAW]))
    capture = read_files([tmp_path])
    assert [words[0] for words in buffer_words(capture)] == [PREDICATE[0]]
    draw_line = memoryview(capture.submits[0].memory[0].lines).cast("I")[6]
    assert capture.source.text.split("\n")[draw_line - 1].startswith("c0012d01")


def test_a_path_in_a_banner_is_not_kept():
    capture = open_text(mesa_section("/home/ada/secret.bin", "secret.c:\n" + mesa_lines([DRAW])))
    assert "secret" not in repr(capture) and buffer_words(capture) == [DRAW]


@pytest.mark.parametrize("head", ["", "Command: game\n"])
@pytest.mark.parametrize(("second", "buffers"), [(4, [FRAGMENT]), (9, [PREDICATE, DRAW])])
def test_slices_headed_by_their_engine(head, second, buffers):
    first = mesa_section("GFX", mesa_lines([PREDICATE]), " (dw = 0)").replace("end (dw = 0)", "end (dw = 4)")
    text = head + first + mesa_section("GFX", mesa_lines([DRAW]), f" (dw = {second})")
    assert buffer_words(open_text(text)) == buffers


def test_a_gang_submission_is_one_submit_for_each_engine():
    order = (
        "Preamble GFX",
        "Preamble COMPUTE",
        "Main COMPUTE",
        "Main GFX",
        "Postamble COMPUTE",
        "Postamble GFX",
    )
    gang = "".join(
        mesa_section(f"{part} IB", mesa_lines([DRAW]), f" - {engine}")
        for part, engine in map(str.split, order)
    )
    submits = [(each.queue, len(each.buffers), each.fragment) for each in open_text(gang * 2).submits]
    assert submits == [(Queue.GFX, 3, False), (Queue.COMPUTE, 3, False)] * 2


def test_a_hang_report_in_one_file():
    parts = {
        "RADV GPU hang report": "",
        "trace": "Trace ID: 1\n" + mesa_section("Main IB", mesa_lines([PREDICATE, DRAW]), " - GFX"),
        "umr_ring": umr_block([DRAW]),
        "bo_ranges": "  VA=ffff800100000000-ffff800100002000, handle=3\n",
        "dmesg": "secret\n",
        "gpu_info": GPU_INFO,
    }
    text = "".join(f"========== {name} ==========\n{body}\n" for name, body in parts.items())
    capture = open_text(text)
    assert buffer_words(capture) == [FRAGMENT] and "secret" not in repr(capture)
    assert (capture.chip.db_mask, capture.submits[0].mapped) == (0x3F, ((0x800100000000, 0x2000),))
    assert capture.source.text.split("\n")[5] == text.split("\n")[5] == "c0022000 SOME_PACKET:"


def test_nested_and_chained_ibs_lie_where_their_packets_point():
    ib2, chunk = call(0xFFFF800100200000, 3), call(0x300000, 7, chain=True)
    body = mesa_lines([ib2]) + NESTED_BEGIN + mesa_lines([DRAW], "    ") + NESTED_END
    capture = open_text(mesa_section("main IB", body + mesa_lines([chunk, PREDICATE, DRAW])))
    assert buffer_words(capture) == [ib2 + chunk]
    assert words_at(capture, 0x800100200000) == DRAW
    assert words_at(capture, 0x300000) == FRAGMENT


def test_a_radeonsi_chunk_whose_size_is_not_filled_in_yet():
    body = mesa_lines([call(0x300000, 0)]) + "\n---------- GFX next chunk ----------\n" + mesa_lines([DRAW])
    assert buffer_words(open_text(mesa_section("GFX", body))) == [[*call(0x300000, 0)[:3], None], DRAW]


def test_dumpibs_groups_buffers_into_submits_and_leaves_sdma_out():
    submit = "".join(
        mesa_section(f"{name} IB", mesa_lines([DRAW]), " - GFX") for name in ("Preamble", "Main")
    )
    sdma = mesa_section("Main IB", "00000001 COPY:\n00000003 \n", " - SDMA")
    compute = mesa_section("Main IB", mesa_lines([DRAW]), " - COMPUTE")
    capture = open_text(submit + sdma + submit + compute)
    assert [(len(each.buffers), each.queue, each.fragment) for each in capture.submits] == [
        (2, Queue.GFX, False),
        (2, Queue.GFX, False),
        (1, Queue.COMPUTE, True),
    ]
    assert "SDMA" in said(capture)


def test_a_missing_end_banner_is_normal():
    section = f"{'-' * 18} GFX begin (dw = 0) {'-' * 18}\n" + mesa_lines([DRAW])
    capture = open_text(section * 2)
    assert buffer_words(capture) == [DRAW, DRAW]
    assert not any(submit.fragment for submit in capture.submits)


def test_a_submit_after_a_gap_is_a_fragment():
    section = mesa_section("GFX", mesa_lines([DRAW]), " (dw = 0)")
    capture = open_text(f"```\n{section}{section}...\n{section}```\n")
    assert [submit.fragment for submit in capture.submits] == [False, False, True]


def test_notes_become_labels_and_the_stop():
    last = trace_point(2, "!!!!! This is the last trace point that was reached by the CP !!!!!")
    body = (
        trace_point(1)
        + "vkCmdDraw:\n"
        + mesa_lines([DRAW])
        + "         ADDR <- 0x10 used after free\n"
        + last
    )
    capture = open_text(
        mesa_section("main IB", body + "radv: other output\n" + trace_point(3, "NOT reached"))
    )
    start = capture.submits[0].buffers[0].address
    assert capture.stopped_at.address == start + 4 * 5
    assert [(label.address - start, label.kind, label.text) for label in capture.labels] == [
        (8, LabelKind.SET, "vkCmdDraw"),
        (8, LabelKind.BAD_ADDRESS, "used after free"),
    ]


def test_a_packet_past_the_end_of_its_ib_stays_a_fault():
    text = (
        f"{'-' * 18} GFX begin {'-' * 18}\nc0012d01 DRAW_INDEX_AUTO:\n00000003 \n???????? \nPacket ends after"
    )
    capture = open_text(text)
    assert buffer_words(capture) == [DRAW[:2]]
    assert capture.submits[0].buffers[0].size_stated


def test_a_line_dropped_inside_a_packet_leaves_its_body_unknown():
    capture = open_text("c0022000 SET_PREDICATION:\n00001000 \n00000001 \n" + mesa_lines([DRAW]))
    assert buffer_words(capture) == [[0xC0022000, None, None, None], DRAW]
    assert capture.submits[0].buffers[1].after_gap


def test_stray_output_that_starts_like_a_dword():
    text = mesa_lines([DRAW]).replace("\n", "\ndeadbeef was evicted\n", 1)
    assert buffer_words(open_text(mesa_section("main IB", text))) == [DRAW]


def test_a_gap_may_hide_the_end_of_an_ib2():
    body = mesa_lines([call(0x200000, 9)]) + NESTED_BEGIN + mesa_lines([DRAW]) + "...\n" + mesa_lines([DRAW])
    capture = open_text(mesa_section("main IB", body))
    assert [buffer.level_known for buffer in capture.submits[0].buffers] == [True, False]
    assert words_at(capture, 0x200000) == [*DRAW, *[None] * 6]


def test_a_dropped_header_is_a_gap():
    capture = open_text(mesa_lines([PREDICATE]) + "00000003 \n00000002 \n" + mesa_lines([DRAW]))
    assert buffer_words(capture) == [PREDICATE, DRAW]
    assert capture.submits[0].buffers[1].after_gap


def test_dwords_that_mesa_reads_past_a_packet_are_kept():
    text = (
        "c0012000 SET_PREDICATION:\n00001000 \n00010101 \nc0012d01         START_ADDR_HI <- 1\n"
        "         !!!!! count in header too low !!!!!\n"
        "00000003 Unknown packet type 0\n00000002 Unknown packet type 0\n"
    )
    assert buffer_words(open_text(text)) == [[0xC0012000, 0x1000, 0x10101, *DRAW]]


@pytest.mark.parametrize("gap", ["...", "    [...]", "...<snip>...", "```\nlater\n```"])
def test_nothing_is_joined_across_a_gap(gap):
    text = f"c0022000 SET_PREDICATION:\n00010100 \n{gap}\n00000002 \n00000002 \n" + mesa_lines([DRAW])
    capture = open_text(mesa_section("main IB", text))
    assert buffer_words(capture) == [[*PREDICATE[:2], None, None], DRAW]
    assert [buffer.after_gap for buffer in capture.submits[0].buffers] == [False, True]


def test_a_jump_in_greps_numbers_is_a_gap():
    lines = ["c0004200 PFP_SYNC_ME:", "00000000 "] * 2
    capture = open_text("".join(f"{n}:{line}\n" for n, line in zip((4, 5, 70, 71), lines, strict=True)))
    assert [buffer.after_gap for buffer in capture.submits[0].buffers] == [False, True]


def test_a_paste_that_starts_inside_an_ib2():
    capture = open_text(mesa_lines([DRAW], "    ") + NESTED_END + mesa_lines([PREDICATE]))
    assert [buffer.level for buffer in capture.submits[0].buffers] == [Level.IB2, Level.IB1]


@pytest.fixture
def hang_folder(tmp_path):
    folder = tmp_path / "radv_dumps_7_2025.03.04_10.11.12"
    folder.mkdir()
    (folder / "trace.log").write_text(
        "Trace ID: 1\n" + mesa_section("main IB", mesa_lines([PREDICATE, DRAW]))
    )
    (folder / "gpu_info.log").write_text(GPU_INFO)
    (folder / "bo_ranges.log").write_text("  VA=ffff800100000000-ffff800100002000, handle=3\n")
    (folder / "dmesg.log").write_text("secret\nc0012d01 00000003 00000002\n")
    (folder / "vm_fault.log").write_text("")
    return folder


@pytest.mark.parametrize("packing", ["folder", "trace.log", "zip", "gztar"])
def test_a_hang_report(hang_folder, packing):
    path = {"folder": hang_folder, "trace.log": hang_folder / "trace.log"}.get(packing)
    made = path or shutil.make_archive(hang_folder, packing, hang_folder.parent, hang_folder.name)
    capture = read_files([hang_folder.parent / made])
    chip = capture.chip
    assert buffer_words(capture) == [FRAGMENT]
    assert (chip.name, chip.generation, chip.db_count, chip.db_mask) == (
        "navi22",
        Generation.GFX10_3,
        8,
        0x3F,
    )
    assert (chip.generation_guessed, chip.dbs_guessed, chip.has_bool32, chip.pfp_feature) == (
        False,
        False,
        True,
        44,
    )
    assert capture.submits[0].mapped == ((0x800100000000, 0x2000),)
    assert "secret" not in repr(capture)


@pytest.mark.parametrize(("name", "is_newer"), [("GFX1201", False), ("NAVI48", False), ("GFX1310", True)])
def test_gfx12_and_what_comes_after_it(hang_folder, name, is_newer):
    (hang_folder / "gpu_info.log").write_text(GPU_INFO.replace("NAVI22", name))
    capture = read_files([hang_folder])
    assert (capture.chip.generation, capture.chip.is_newer) == (Generation.GFX12, is_newer)
    assert ("newer than gfx12" in said(capture)) is is_newer


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SET_PREDICATION:\n        0x00001000\n        0x00010101\n", "without the column of raw dwords"),
        (mesa_section("IB", "NOP:\n        VGT_NUM_INDICES <- 3\n"), "without the column of raw dwords"),
        (mesa_section("Main IB", "00000001 COPY:\n", " - SDMA"), "only SDMA buffers"),
        (mesa_section("GFX", ""), "no packets"),
        (GPU_INFO, "side file"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(PreddbgError, match=message):
        open_text(text)
