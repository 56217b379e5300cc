"""Dumps that real tools wrote, run through the emulator."""

from dataclasses import replace

import pytest

from preddbg.capture.memory import Moment
from preddbg.capture.source import WorkKind
from preddbg.emulator.run import emulate
from preddbg.formats.load import read_files, read_memory
from preddbg.pm4.chips import Generation
from preddbg.pm4.enums import REGISTER_BASES
from preddbg.trace.verdicts import Verdict
from tests.cases import MESA_DUMP_NAMES, WILD, expected_work, load_case, mesa_dump, needs_wild
from tests.formats.dumps import buffer_words, open_text, region_words, words_at

# File to packets (where its publisher's notes give them), draws and dispatches.
WILD_COUNTS = {
    "umr-stream-gfx9-cezanne.txt": (None, 2, 3),
    "umr-stream-gfx9-cezanne-older-syntax.txt": (None, 2, 3),
    "umr-stream-gfx11-phoenix.txt": (None, 14, 2),
    "umr-stream-gfx103-whole-ring.txt": (None, 1, 1),
    "umr-classic-polaris-excerpt.txt": (None, 0, 0),
    "mesa-dumpibs-excerpt.txt": (3, 0, 1),
    "derived-gfx9-cezanne.amdgpu_ring_gfx": (None, 0, 0),
    "derived-gfx9-cezanne-ib-800000023000.bin": (361, 1, 3),
    "derived-gfx9-cezanne-ib-800000012000.bin": (274, 1, 0),
    "derived-gfx11-phoenix.amdgpu_ring_gfx": (None, 0, 0),
    "derived-gfx11-phoenix-ib-800000b39800.bin": (379, 14, 1),
    "derived-gfx11-phoenix-ib-8000003d8000.bin": (54, 0, 1),
    "derived-gfx10-navi10.amdgpu_ring_gfx": (None, 0, 0),
    "derived-gfx10-navi10-ib-800000096000.bin": (1767, 353, 5),
    "derived-gfx10-navi10-ib-8000000a0000.bin": (2026, 514, 1),
}


def draws_and_dispatches(trace):
    kinds = [trace.work.kind(index) for index in range(len(trace.work))]
    return kinds.count(WorkKind.DRAW), kinds.count(WorkKind.DISPATCH)


def ib_files(chip):
    return {int(path.stem.rpartition("-")[2], 16): path for path in WILD.glob(f"derived-{chip}-ib-*.bin")}


@needs_wild
@pytest.mark.parametrize("name", WILD_COUNTS)
def test_counts(name):
    packets, *work = WILD_COUNTS[name]
    trace = emulate(read_files([WILD / name]))
    assert list(draws_and_dispatches(trace)) == work
    assert packets in (None, trace.packet_count)


@needs_wild
@pytest.mark.parametrize(
    ("chip", "suffix", "generation"),
    [
        ("gfx9-cezanne", "", Generation.GFX9),
        ("gfx9-cezanne", "-older-syntax", Generation.GFX9),
        ("gfx11-phoenix", "", Generation.GFX11),
    ],
)
def test_umr_text_agrees_with_the_binaries(chip, suffix, generation):
    capture = read_files([WILD / f"umr-stream-{chip}{suffix}.txt"])
    hints = {hint.packet: hint.register for hint in capture.register_hints}
    pairs = list(
        zip(
            buffer_words(capture),
            buffer_words(read_files([WILD / f"derived-{chip}.amdgpu_ring_gfx"])),
            strict=True,
        )
    )
    for address, path in ib_files(chip).items():
        words = list(memoryview(path.read_bytes()).cast("I"))
        pairs.append((words_at(capture, address), words))
        for index in range(len(words)):
            if register := hints.pop(address + 4 * index, None):
                assert register == REGISTER_BASES[words[index] >> 8 & 0xFF] + 4 * (words[index + 1] & 0xFFFF)
    for printed, real in pairs:
        assert printed.count(None) < len(real) / 3
        assert all(dword in (None, truth) for dword, truth in zip(printed, real, strict=True))
    assert capture.register_hints and not hints
    assert capture.chip.generation is generation


@needs_wild
@pytest.mark.parametrize("moment", Moment)
def test_the_navi10_ring_with_its_ibs_attached(moment):
    capture = read_files([WILD / "derived-gfx10-navi10.amdgpu_ring_gfx"])
    ibs = ib_files("gfx10-navi10").items()
    attached = tuple(region for address, path in ibs for region in read_memory(path, address, moment))
    assert draws_and_dispatches(emulate(replace(capture, attached=attached)))[0] == 867


@needs_wild
def test_the_navi10_ring_opened_together_with_its_ibs():
    assert draws_and_dispatches(emulate(read_files(sorted(WILD.glob("*navi10*")))))[0] == 867


@needs_wild
def test_a_damaged_paste_places_only_the_dwords_that_it_names():
    assert buffer_words(read_files([WILD / "mesa-dumpibs-excerpt.txt"])) == [
        [0xC0023F00, 0x00015000, 0xFFFF8001, 0x150],
        [0xC0022000, 0, None, None],
        [0xC0031503, None, None, None, 0x2045],
    ]


@pytest.mark.parametrize("name", MESA_DUMP_NAMES)
def test_no_verdict_on_mesas_text_is_contrary_to_the_recording(name):
    capture = open_text(mesa_dump(name))
    trace = emulate(capture)
    recorded = {}  # an IB of the dump, to its submit and address in the recording
    for number, submit in enumerate(load_case(name).submits):
        for region in submit.memory:
            for dumped, words in enumerate(buffer_words(capture)):
                if region.size_dwords < 5000 and region_words(region)[: len(words)] == words:
                    recorded[dumped] = number, region.address
    expected = {(row["submit"], int(row["packet"], 16), row["element"]): row for row in expected_work(name)}
    compared = 0
    for index, step in enumerate(trace.work.steps):
        visit = trace.steps.visit(step)
        submit, address = recorded[visit.submit]
        place = submit, address + trace.steps.address(step) - visit.address, trace.work.elements[index]
        if row := expected.get(place):
            compared += 1
            allowed = {row.get("verdict_if_waited", row["verdict"]), *["unknown"] * row["conditional"]}
            assert Verdict(trace.work_verdicts[index]).name.lower() in allowed
    assert compared
