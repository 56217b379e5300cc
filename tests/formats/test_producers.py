"""What PAL, umr and shadPS4 really write, and the verdicts that follow from it."""

from dataclasses import replace

import pytest

from preddbg.capture.memory import Region
from preddbg.capture.model import Queue
from preddbg.debugger.debugger import Debugger
from preddbg.emulator.run import emulate
from preddbg.errors import PreddbgError
from preddbg.formats.load import read_files
from tests.command_line import preddbg
from tests.formats.dumps import (
    DRAW,
    PREDICATE,
    binary,
    buffer_words,
    call,
    flat,
    open_text,
    pal_section,
    umr_block,
    umr_classic_ib,
)
from tests.streams import outcomes, packet

WORD, START = 0x2000, 0x10000
PLAIN_DRAW = packet(0x2D, 3, 2)
SKIP = [packet(0x37, 0x40100500, WORD, 0, 0), packet(0x20, 0x40100, WORD, 0)]  # a BOOL32 of 0
INDEX_TYPE = packet(0x2A, 0)  # which umr has no name for


def branch(value, first, second):
    """Store a value, and take the first arm if it is 1. An arm is its address and size."""
    test = packet(0x3F, 0x302, WORD, 0, 0xFFFFFFFF, 0, 1, 0, first[0], 0, first[1], second[0], 0, second[1])
    return packet(0x37, 0x40100500, WORD, 0, value, 0) + test


def verdicts(text):
    return outcomes(emulate(open_text(text)))


@pytest.mark.parametrize(("value", "expected"), [(1, ["drawn", "drawn"]), (0, ["skipped", "drawn"])])
def test_pal_if(value, expected):
    arm, after = START + 4 * 20, START + 4 * 27
    words = branch(value, (arm, 7), (after, 3)) + PLAIN_DRAW + call(after, 3, chain=True) + PLAIN_DRAW
    assert verdicts(pal_section(words)) == expected
    assert open_text(pal_section(words)).submits[0].buffers[0].address == START


@pytest.mark.parametrize("join", [START + 4 * 34, 0x90000])
def test_pal_if_and_else(join):
    arm = PLAIN_DRAW + call(join, 3, chain=True)
    words = branch(0, (START + 4 * 20, 7), (START + 4 * 27, 7)) + arm + arm + PLAIN_DRAW
    assert verdicts(pal_section(words)) == ["skipped", "drawn", "drawn"]


@pytest.mark.parametrize(("value", "expected"), [(1, "unknown"), (0, "drawn")])
def test_a_missing_arm_may_lead_to_the_other(value, expected):
    capture = open_text(pal_section(branch(value, (0x50000, 7), (0x60000, 3))))
    debugger = Debugger(replace(capture, attached=(Region(0x60000, binary(PLAIN_DRAW)),)))
    assert outcomes(debugger.trace) == [expected]
    assert ("not in the capture" in debugger.draw(1).why) == (expected == "unknown")
    assert debugger.explain(1) and debugger.findings() is not None


@pytest.mark.parametrize(
    ("words", "queue"), [(packet(0xAA, 1, 1, 1, 1, 1), Queue.COMPUTE), (packet(0x84, 1), Queue.CONSTANT)]
)
def test_pal_heads_any_second_stream_ce(words, queue):
    assert open_text(pal_section(words, "Universal Queue - CE")).submits[0].queue is queue


@pytest.mark.parametrize(("mark", "expected"), [("", "skipped"), ("...\n", "unknown")])
def test_a_packet_that_umr_omits_sets_no_predicate(tmp_path, mark, expected):
    lines = umr_block([*SKIP, INDEX_TYPE, DRAW]).splitlines(True)
    debugger = Debugger.from_text("".join([*lines[:10], mark, *lines[12:]]))
    debugger.save(tmp_path / "a.pdcap")
    assert outcomes(debugger.trace) == outcomes(Debugger.open(tmp_path / "a.pdcap").trace) == [expected]


def test_an_ib_that_umr_abandons_may_set_one():
    ib2 = umr_block([INDEX_TYPE, PREDICATE], address=0x5000, caller="0x2@0x100020024").splitlines(True)
    text = umr_block([*SKIP, call(0x5000, 6), DRAW]) + "".join(ib2[:3] + ib2[-1:])
    assert verdicts(text) == ["unknown"]


@pytest.mark.parametrize("form", [umr_block, lambda packets: umr_classic_ib(flat(packets))])
def test_umr_excerpts_in_any_order_and_two_dumps_of_one_address(form):
    lines = form([PREDICATE, DRAW]).splitlines(True)
    assert buffer_words(open_text("".join([*lines[5:8], "...\n", *lines[1:5]]))) == [PREDICATE + DRAW]
    again = form([DRAW]).splitlines(True)
    submits = open_text("".join(lines[1:5] + again[1:4])).submits
    assert [each.memory[0].data for each in submits] == [binary(PREDICATE), binary(DRAW)]


def test_classic_ring_excerpts_in_any_order():
    def listed(start, name="gfx"):
        return "".join(
            f"a.{name}.ring[{at:4}] == {word:#010x}\n" for at, word in enumerate(PLAIN_DRAW * 3, start)
        )

    assert verdicts(listed(109) + listed(100) + listed(118)) == ["drawn"] * 9
    with pytest.raises(PreddbgError, match=":10: a second listing"):
        open_text(listed(100) + listed(200, "comp_1.0.0"))


@pytest.mark.parametrize("names", [("0_0", "1_0", "0_1"), ("1_0", "0_0", "1_0")])
def test_shadps4_numbers_that_start_again_give_way_to_the_times(tmp_path, names):
    for second, name in enumerate(names):
        (tmp_path / f"2026-01-01 10-00-0{second} dcb_{name}.bin").write_bytes(binary(packet(0x2D, second, 2)))
    capture = read_files([tmp_path])
    assert [words[1] for words in buffer_words(capture)] == [0, 1, 2]
    assert all(submit.fragment for submit in capture.submits)


def test_the_command_says_how_memory_was_read(tmp_path):
    (tmp_path / "ib.bin").write_bytes(binary(DRAW))
    (tmp_path / "m.txt").write_text("0,0x00000007\n1,0x00000009\n")
    files = (tmp_path / "ib.bin", "--memory", f"0x1000={tmp_path / 'm.txt'}")
    note = "m.txt was read as plain hex behind a column of numbers: 2 dwords at 0x1000, 00000007 00000009"
    assert note in preddbg("draws", *files).err and note in preddbg("info", *files, "--json").json["read"]
