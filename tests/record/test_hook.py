"""The hook, on the fake GPU. Each scene prints the verdicts that it was written to have."""

import zipfile

import pytest

from preddbg import Debugger
from preddbg.capture.memory import Moment
from preddbg.capture.model import Queue
from preddbg.record.compiling import hook_library
from preddbg.record.journal import Option

DATA = 0x40000000  # where the scenes keep their memory


def listed(submit, moment=Moment.BEFORE):
    """The known regions in the scenes' memory, as offsets and sizes."""
    regions = (each for each in submit.memory if each.moment is moment and not each.unknown)
    return [(each.address - DATA, len(each.data)) for each in regions if 0 <= each.address - DATA < 1 << 20]


def test_it_compiles_without_a_warning(gpu):
    assert hook_library(["-Wall", "-Wextra", "-Werror"]).stat().st_size


@pytest.mark.parametrize(
    ("chip", "scene", "count"),
    [
        ("polaris10", "raw_memory", 13),
        ("vega10", "raw_files", 6),
        ("polaris10_rb6", "frames", 6),
        ("navi21_rb12", "frames", 6),
        ("navi48", "frames", 6),
        ("polaris10", "raw_threads", 50),
        ("bonaire", "copies", 2),
        ("navi31", "calls", 2),
        ("polaris10", "restored", 1),
        ("polaris10", "reopening", 71),
        ("vega10", "refusals", 1),
    ],
)
def test_every_verdict_is_known_and_right(record, chip, scene, count):
    recorded = record(scene, {"CHIP": chip})
    assert recorded.status == 0
    assert len(recorded.expected) == count
    assert recorded.verdicts == recorded.expected
    assert not any(submit.unfinished or submit.fragment for submit in recorded.capture.submits)


def test_the_chip_is_the_kernels(record):
    chip = record("many 1", {"CHIP": "navi21_rb12"}).capture.chip
    assert (chip.name, chip.generation.label, chip.db_count, chip.db_mask) == (
        "navi21",
        "gfx10.3",
        16,
        0xFF0F,
    )
    assert (chip.pfp_feature, chip.me_feature, chip.dbs_guessed) == (40, 40, False)


def test_only_named_bytes_are_taken(record, tmp_path):
    recorded = record("copies")
    words = [(4096 * page + offset, 8) for page in range(3) for offset in (40, 80)]
    assert listed(recorded.capture.submits[0]) == words
    assert listed(recorded.capture.submits[0], Moment.AFTER_SUBMIT) == words
    with zipfile.ZipFile(recorded.path) as archive:
        held = b"".join(map(archive.read, archive.namelist()))
    assert [text for text in (b"MINE", bytes(tmp_path), b"scenes", b"copies") if text in held] == []


def test_a_multi_draw_has_its_count_and_arguments(record):
    recorded = record("calls")
    assert listed(recorded.capture.submits[0]) == [(0, 12), (256, 16), (288, 16), (320, 16)]
    elements = [draw.verdict.label for draw in Debugger.open(recorded.path).draws()][2:]
    assert elements == ["drawn", "drawn"]


def test_counters_are_listed_again_only_once_the_cpu_has_changed_them(record):
    submits = record("frames").capture.submits
    slots = [(0, 128), (512, 128)]
    assert [listed(submit) for submit in submits] == [slots, []] * 3


def test_a_query_is_followed_to_its_draw_in_an_earlier_submit(record):
    counted, _, skipped, *_ = Debugger.open(record("frames").path).draws()
    assert skipped.verdict.label == "skipped"
    assert counted.step in skipped.explain().steps


def test_an_ib_that_the_gpu_rewrote_is_unknown(record):
    recorded = record("generated")
    assert not list(Debugger.open(recorded.path).draws())
    assert "IBs of 1 submit that the GPU wrote as it ran." in recorded.capture.report.missing


def test_memory_that_would_fault_is_unknown(record):
    capture = record("refusals").capture
    (submit,) = capture.submits
    assert [(each.address, each.unknown) for each in submit.memory if each.unknown] == [(2 * DATA, ((0, 1),))]
    assert "out of the CPU's reach" in capture.report.missing[0]


def test_a_submit_that_waits_for_the_program_is_not_waited_for(record):
    recorded = record("raw_wait")
    assert recorded.verdicts == {**recorded.expected, 0: "unknown"}  # the CPU writes that one meanwhile
    assert [submit.queue for submit in recorded.capture.submits].count(Queue.COMPUTE) == 1
    assert not any(submit.unfinished for submit in recorded.capture.submits)


def test_threads_that_need_each_other_do_not_deadlock(record):
    recorded = record("timeline")
    assert (recorded.status, recorded.verdicts) == (0, {0: "unknown"})  # its word was 0 when it was sent


def test_a_slow_submit_is_not_trusted_and_not_called_unfinished(record):
    recorded = record("many 1", {"DELAY": 600})
    assert recorded.verdicts == {0: "unknown"}
    assert not recorded.capture.submits[0].unfinished


@pytest.mark.parametrize(("kill_ms", "seen"), [(0, "in flight"), (700, "still running 500 ms")])
def test_a_crash_or_a_hang_keeps_its_submit_and_memory(record, kill_ms, seen):
    recorded = record("many 5", {"HANG": 2, "KILL": kill_ms})
    assert recorded.status == -9
    assert [submit.unfinished for submit in recorded.capture.submits] == [False, False, True]
    assert recorded.verdicts == {0: "drawn", 1: "skipped", 2: "skipped"}
    assert seen in recorded.capture.report.read[0]
    debugger = Debugger(recorded.capture)
    assert (debugger.stopped is not None, debugger.packet().submit) == ((True, 2) if kill_ms else (False, 0))


def test_a_hung_submit_outlasts_those_behind_it(record):
    capture = record("heedless", last=2).capture
    assert [submit.fragment for submit in capture.submits] == [False, True, False]
    assert capture.report.read[1].startswith(f"Submit 0 waits for the word at {DATA:#x}")


def test_only_the_last_submits_are_kept(record):
    recorded = record("many 30", last=4)
    assert recorded.verdicts == {26: "skipped", 27: "drawn", 28: "skipped", 29: "skipped"}
    assert recorded.capture.report.missing == ("26 earlier submits.",)


def test_without_waiting_there_are_packets_and_no_memory(record):
    recorded = record("many 3", options=Option.NO_WAIT | Option.SYNC)
    assert list(recorded.verdicts.values()) == ["unknown"] * 3
    assert not any(submit.unfinished for submit in recorded.capture.submits)


def test_hidden_vram_can_be_left_alone(record):
    capture = record("raw_memory", options=Option.LEAVE_VRAM).capture
    assert [each.address for each in capture.submits[-1].memory if each.unknown] == [3 * DATA, 3 * DATA + 512]


def test_a_failed_write_stops_the_recording_and_not_the_program(record):
    recorded = record("limited 1")
    assert (recorded.status, len(recorded.expected), recorded.verdicts) == (0, 3, {0: "drawn"})
    assert recorded.capture.report.missing[0] == "Any later submits. Recording stopped: File too large."


def test_random_packets_do_not_harm_the_program(record, tmp_path):
    (tmp_path / "raw").mkdir()
    recorded = record("noise 1", {"RAW": tmp_path / "raw"})
    assert (recorded.status, len(recorded.capture.submits)) == (0, 20)
