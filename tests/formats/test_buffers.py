"""Raw binary, shadPS4 and PAL, and the chip that is inferred from packets."""

import pytest

from preddbg.capture.model import Queue
from preddbg.formats.load import read_files
from preddbg.pm4.chip_table import find_chip
from preddbg.pm4.chips import Generation
from tests.cases import CASE_NAMES, case_path, load_case
from tests.formats.dumps import (
    DRAW,
    FRAGMENT,
    PREDICATE,
    binary,
    buffer_words,
    call,
    open_bytes,
    open_text,
    pal_section,
    said,
    words_at,
)
from tests.streams import packet

OLD_PREDICATE = [0xC0012000, 0x1000, 0x10101]


def test_raw_binary_keeps_its_tail_and_reports_spare_bytes(tmp_path):
    capture = open_bytes(tmp_path, binary(FRAGMENT + [0xCDCDCDCD] * 5000) + b"\1\2", "ib.txt", base=0x4000)
    assert (capture.format, capture.name, capture.submits[0].fragment) == ("raw", "ib.txt", True)
    assert words_at(capture, 0x4000) == FRAGMENT + [0xCDCDCDCD] * 5000
    assert "2 bytes" in said(capture)


@pytest.mark.parametrize(
    "words",
    [[0x80000000, *DRAW], [0x00002000, 5, *DRAW], [*DRAW, 0x40000000, 7], packet(0xEE, 1) + DRAW, DRAW[:2]],
)
def test_odd_and_faulty_streams_open_whole(tmp_path, words):
    assert buffer_words(open_bytes(tmp_path, binary(words))) == [words]


def test_a_named_format_is_not_doubted(tmp_path):
    assert buffer_words(open_bytes(tmp_path, b"abcdefgh", format="raw")) == [[0x64636261, 0x68676665]]


def test_the_chip_option_replaces_the_chip_of_every_format(tmp_path):
    chip = find_chip("xbox-one-x")
    assert open_bytes(tmp_path, binary(FRAGMENT), chip=chip).chip == chip
    assert open_bytes(tmp_path, case_path(CASE_NAMES[0]).read_bytes(), "case.zip", chip=chip).chip == chip


def test_shadps4_files_are_one_frame_in_the_order_of_their_names(tmp_path):
    marker = packet(0x10, 0x68750001, 0x00636261)
    contents = {"dcb_10_0": DRAW, "dcb_2_0": marker, "dcb_1_1": DRAW, "dcb_1_0": OLD_PREDICATE}
    contents |= {"ccb_1_0": packet(0x84, 1), "acb_1_3": packet(0x15, 1, 1, 1, 1), "ccb_2_0": []}
    paths = [tmp_path / f"2026-08-01 10-11-12 {name}.bin" for name in contents]
    for path, words in zip(paths, contents.values(), strict=True):
        path.write_bytes(binary(words))
    capture = read_files(paths)
    assert [(submit.queue, submit.fragment) for submit in capture.submits] == [
        (Queue.CONSTANT, True),
        (Queue.COMPUTE, True),
        (Queue.GFX, True),
        (Queue.GFX, False),
        (Queue.GFX, True),
    ]
    assert buffer_words(capture)[2:] == [OLD_PREDICATE, DRAW, marker, DRAW]
    assert (capture.chip.name, capture.chip.db_count, capture.chip.dbs_guessed) == ("ps4", 8, True)


def test_a_renamed_shadps4_file_is_known_by_its_markers(tmp_path):
    assert open_bytes(tmp_path, binary(packet(0x10, 0x68750003, 0x61) + DRAW)).format == "shadps4"


def test_pal_chains_ib2s_and_queues():
    chain = call(0x300000, 7, chain=True)
    text = (
        pal_section(packet(0x28, 0, 0), "Universal Queue - QueueContext")
        + pal_section(call(0x200000, 3) + chain + FRAGMENT)
        + pal_section(packet(0x15, 1, 1, 1, 1), "Universal Queue - ACE")
        + pal_section([1, 2], "DMA Queue -")
        + "# IB2 - Command Length: 3 - IB2 GPU VA: 0000000000200000\n0xc0012d01\n0x00000003\n0x00000002\n"
    )
    capture = open_text(text)
    assert [(submit.queue, submit.fragment) for submit in capture.submits] == [
        (Queue.COMPUTE, True),
        (Queue.GFX, False),
    ]
    assert buffer_words(capture)[1:] == [packet(0x28, 0, 0), call(0x200000, 3) + chain]
    assert (words_at(capture, 0x200000), words_at(capture, 0x300000)) == (DRAW, FRAGMENT)
    assert "DMA" in said(capture)


def test_pal_with_a_gap():
    capture = open_text(pal_section(FRAGMENT).replace("0x00001000\n", "...\n"))
    assert buffer_words(capture) == [PREDICATE[:2], DRAW]
    assert [(each.size_stated, each.after_gap) for each in capture.submits[0].buffers] == [
        (False, False),
        (False, True),
    ]


def test_stale_dwords_after_a_chain_are_not_its_target(tmp_path):
    capture = open_bytes(tmp_path, binary(call(0x300000, 3, chain=True) + FRAGMENT))
    assert len(capture.submits[0].memory) == 1


@pytest.mark.parametrize("name", CASE_NAMES)
def test_the_generation_inferred_from_a_recorded_ib_has_its_packet_layouts(tmp_path, name):
    case = load_case(name)
    buffer = case.submits[-1].buffers[-1]
    region = next(each for each in case.submits[-1].memory if each.address == buffer.address)
    chip = open_bytes(tmp_path, region.data[: 4 * buffer.size_dwords]).chip
    if case.chip.generation in (Generation.GFX6, Generation.GFX11, Generation.GFX12):
        # One IB need not hold a packet that only these have, but it must never rule them out.
        assert chip.may_be(case.chip.generation)
    else:
        alike = [
            {Generation.GFX7, Generation.GFX8},
            {Generation.GFX9},
            {Generation.GFX10, Generation.GFX10_3},
        ]
        assert any({chip.generation, case.chip.generation} <= each for each in alike)
    assert chip.generation_guessed and chip.dbs_guessed


def zpass(*addresses):
    return [word for address in addresses for word in packet(0x46, 0x115, address, 1)]


@pytest.mark.parametrize(
    ("words", "count", "mask"),
    [
        (DRAW, 4, 0xF),
        (packet(0x46, 0x138, 0xBF << 11 | 2 << 9, 0), 8, 0xBF),
        (zpass(0x1000, 0x1008, 0x1080, 0x1088), 8, 0xFF),
        (zpass(0x1000, 0x1008, 0x1110, 0x1118), 16, 0xFFFF),
        (zpass(0x1000, 0x1008, 0x1100, 0x1108) + packet(0x47, 0x528, 0x1020, 1, 0x80000000, 0), 2, 0x3),
        (zpass(0x1000, 0x1008, 0x9000, 0x9008), 4, 0xF),
    ],
)
def test_the_db_count_is_guessed(tmp_path, words, count, mask):
    chip = open_bytes(tmp_path, binary(words)).chip
    assert (chip.db_count, chip.db_mask, chip.dbs_guessed) == (count, mask, True)
