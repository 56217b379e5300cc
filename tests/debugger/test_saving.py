import gzip
import os

import pytest

from preddbg import Debugger, PreddbgError, Trigger
from preddbg.analysis.run import Analysis
from preddbg.analysis.summaries.rows import packet_row, work_row
from preddbg.formats.load import FORMAT_NAMES, ReadOptions
from preddbg.formats.samples import samples
from tests import streams as s
from tests.cases import DATA, WILD, case_path, mesa_dump, needs_wild
from tests.debugger.scenes import SCRIPT, frame, script
from tests.formats import dumps

PACKETS = [dumps.PREDICATE, dumps.DRAW, s.predicate(6, s.P), dumps.DRAW]
WORDS = dumps.flat(PACKETS)
RING = (dumps.call(0x200000, len(WORDS)) + WORDS + [dumps.PAD] * 256)[:256]
FILES = {
    "capture": ("a.pdcap", case_path("bonaire-gl-occlusion").read_bytes()),
    "script": ("a.cpp", SCRIPT.encode()),
    "devcoredump": (
        "data",
        (dumps.devcoredump_ring("gfx", RING, 0, 24) + dumps.devcoredump_ib(WORDS)).encode(),
    ),
    "umr": ("a.txt", dumps.umr_block(PACKETS).encode()),
    "umr-classic": ("a.txt", dumps.umr_classic_ib(WORDS).encode()),
    "mesa": ("a.txt", mesa_dump("bonaire-vk-values").encode()),
    "pal": ("a.txt", dumps.pal_section(WORDS).encode()),
    "ring": ("amdgpu_ring_gfx", dumps.binary([0, 24, 24, *RING])),
    "shadps4": ("dcb_1_0_0.bin", dumps.binary(WORDS)),
    "raw": ("a.bin", dumps.binary(WORDS)),
    "hex": ("a.txt", dumps.HEX_FORMS["plain"](WORDS).encode()),
}


def seen(debugger):
    trace = debugger.trace
    packets = [packet_row(Analysis(trace), step) for step in range(len(trace.steps))]
    work = [work_row(Analysis(trace), index) for index in range(len(trace.work))]
    return packets, work, debugger.findings(), debugger.saved, debugger.notes.by_step


def assert_survives(debugger, folder):
    debugger.notes.write("look here")
    debugger.save(folder / "saved.pdcap")
    assert seen(Debugger.open(folder / "saved.pdcap")) == seen(debugger)


@pytest.mark.parametrize("name", FORMAT_NAMES)
def test_every_format_survives_saving(name, tmp_path):
    path = tmp_path / FILES[name][0]
    path.write_bytes(FILES[name][1])
    debugger = Debugger.open(path, options=ReadOptions(format=name))
    assert len(debugger.draws()) >= 2
    assert_survives(debugger, tmp_path)


@pytest.mark.parametrize("sample", samples(), ids=lambda sample: sample.path.name)
def test_every_sample_survives_saving(sample, tmp_path):
    assert_survives(Debugger.open(sample.path), tmp_path)


def test_a_saved_script_that_does_not_compile_opens_and_can_be_mended():
    debugger = Debugger.open(DATA / "every-key.pdcap")
    debugger.what_if.reset()
    debugger.replace_text(SCRIPT)
    assert len(debugger.draws()) == 3


@needs_wild
@pytest.mark.parametrize(
    "name", ["umr-stream-gfx11-phoenix.txt", "umr-classic-polaris-excerpt.txt", "mesa-dumpibs-excerpt.txt"]
)
def test_real_dumps_survive_saving(name, tmp_path):
    assert_survives(Debugger.open(WILD / name), tmp_path)


def test_all_the_users_work_is_saved(tmp_path):
    debugger = script()
    debugger.what_if.samples(1, 0)
    debugger.what_if.chip("xbox-one-x")
    debugger.attach_regions([s.words(s.P, 1, after=True)])
    debugger.breakpoints.change(debugger.breakpoints.add_draw(2), condition="skipped", hit_count=1)
    debugger.breakpoints.watch_memory("pQuery+8")
    debugger.breakpoints.toggle(Trigger.LEVEL)
    debugger.notes.toggle_bookmark()
    debugger.mute("PRED-OP")
    assert debugger.dirty
    assert_survives(debugger, tmp_path)
    again = Debugger.open(tmp_path / "saved.pdcap")
    assert not debugger.dirty and not again.dirty
    assert again.capture.attached == debugger.capture.attached
    assert [change.after for change in again.what_if.flipped] == [1]


@pytest.mark.parametrize("name", ["dump.txt", "dump.pdcap", "dump.cpp"])
def test_a_file_of_another_kind_is_never_overwritten(name, tmp_path):
    (tmp_path / name).write_text("c0012d00 00000003 00000002")
    for save in (frame().save, script().save_text):
        with pytest.raises(PreddbgError, match=name):
            save(tmp_path / name)
    assert (tmp_path / name).read_text() == "c0012d00 00000003 00000002"


def test_the_archive_that_a_script_came_in_is_not_overwritten_with_its_text(tmp_path):
    path = tmp_path / "calls.cpp.gz"
    path.write_bytes(gzip.compress(SCRIPT.encode()))
    with pytest.raises(PreddbgError, match="not a script"):
        Debugger.open(path).save_text(path)


def test_a_failed_write_leaves_the_old_file_whole(tmp_path, monkeypatch):
    debugger, path = frame(), tmp_path / "a.pdcap"
    debugger.save(path)
    old = path.read_bytes()
    debugger.notes.write("new")

    def full(_descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(PreddbgError, match="No space"):
        debugger.save()
    assert (path.read_bytes(), list(tmp_path.iterdir()), debugger.dirty) == (old, [path], True)


def test_a_script_is_saved_as_text(tmp_path):
    debugger = script()
    debugger.replace_text(SCRIPT + "// é\n")
    assert debugger.text_dirty
    debugger.save_text(tmp_path / "mine.cpp")
    debugger.reload()
    assert (debugger.capture.source.text, debugger.dirty) == (SCRIPT + "// é\n", False)
