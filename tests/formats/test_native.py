"""Saving and opening native captures."""

import json
import os
import re
from dataclasses import fields, replace
from pathlib import Path
from typing import get_args
from zipfile import ZipFile

import pytest

from preddbg.capture.clues import Clue, ClueKind
from preddbg.capture.figure import Anchor, Figure, Mark, On, Part, Pin, Shape, Theme
from preddbg.capture.foreign import Foreign
from preddbg.capture.inputs import (
    Arrival,
    ChipEdit,
    Disabled,
    DrawInput,
    DwordEdit,
    EditRecord,
    Edits,
    Inputs,
    Insertion,
    ShaderWrite,
    StreamOut,
    SwitchEdit,
    WordEdit,
)
from preddbg.capture.memory import UNPLACED, Moment, Region
from preddbg.capture.model import (
    Buffer,
    Capture,
    Level,
    PacketAddress,
    Queue,
    RegisterHint,
    Report,
    Ring,
    Submit,
)
from preddbg.capture.place import Place
from preddbg.capture.saved import Breakpoint, Note, Saved, Trigger
from preddbg.capture.script import History, Loop, Premise, Script, Site, Switch, SwitchKind
from preddbg.capture.source import Access, BufferUse, Call, Label, LabelKind, Source, Symbol, WorkKind
from preddbg.errors import PreddbgError
from preddbg.formats.limits import UNPACK_ALLOWANCE_BYTES
from preddbg.formats.native import read_native, write_pdcap
from preddbg.formats.samples import samples
from preddbg.pm4.chip_table import find_chip
from preddbg.pm4.chips import Chip, Generation
from tests.cases import CASE_NAMES, DATA, DISPUTED_NAMES, case_path, load_case

REGION = Region(UNPLACED, bytes(range(16)), 3, Moment.AFTER, ((0, 1), (2, 4)), bytes(16), declared=True)
DRAW = DrawInput(0, 0x1000, 1, 2, 7, (3, 4), (StreamOut(1, 5, 6),))
STORES = (ShaderWrite(0, 0x1010, 0x2000, 4096, 1 << 32000, 1), ShaderWrite(0, 0x1010, 0x4000, 8, None))
SUBMIT = Submit(
    (
        Buffer(
            UNPLACED, 4, Level.RING, 3, 8, "ring “0”", level_known=False, size_stated=False, after_gap=True
        ),
    ),
    (REGION, Region(0x800000001000, b"abcd")),
    Queue.COMPUTE,
    queue_known=False,
    fragment=True,
    mapped=((0x1000, 4096),),
)
PLACE = Place(1, 0x1000, 0x3000, 2, 3)
POINT = Breakpoint(Trigger.FILTER, PLACE, 2, "draw", 0x2000, 8, False, "skipped", 3)
PIN = Pin(Anchor(On.SPAN, PLACE, 0x2000, 1, Part.LEVELS), 0.25, 0.75, -4, 5)
MARK = Mark(Shape.CALLOUT, PIN, PIN, "here")
FIGURE = Figure(PLACE, "PRED-OP", (Part.MEMORY,), (MARK,), (PIN, PIN), Theme.DARK, 1000, ("Source",))
EVERYTHING = Capture(
    chip=Chip("mine", Generation.GFX10_3, 8, 0x7D, True, True, True, 49, 52, has_bool32=False),
    submits=(SUBMIT, Submit((), mapped=())),
    name="every-key.pdcap",
    format="script",
    about="about",
    driver="driver",
    inputs=Inputs(True, (DRAW, DrawInput(1, 4, streamout=())), STORES),
    attached=(REGION,),
    ring=Ring(UNPLACED, 2, 0, 1),
    stopped_at=PacketAddress(0, UNPLACED + 4),
    source=Source("one\r\ntwö\n", is_script=True, draft="thrée("),
    calls=(
        Call(
            *(0x1000, 4, 2, "Draw", "Draw(3, 0)", 1, WorkKind.DRAW, 0x1004),
            *((BufferUse("pQuery", Access.QUERY, 8, 64),), ("FLAG",), False, ("so",), "why", "ring", 1, 2),
        ),
    ),
    symbols=(Symbol("pQuery", 0x2000, 256, 64),),
    labels=(Label(0, 0x1000, LabelKind.PUSH, "sky"),),
    register_hints=(RegisterHint(0, 0x1000, 0x28004),),
    assumes=("assumed",),
    report=Report(("read",), ("guessed",), ("missing",)),
    saved=Saved(
        edits=Edits(
            (
                DRAW,
                *STORES,
                WordEdit(8, 9),
                Arrival(0, 4, False, 1),
                ChipEdit(find_chip("gfx9")),
            )
        ),
        breakpoints=(POINT,),
        bookmarks=(PLACE,),
        notes=(Note(PLACE, "note"),),
        muted=("PRED-OP",),
        figures=(FIGURE,),
    ),
)


LATE = Region(0x2000, b"late", moment=Moment.AFTER_SUBMIT)
UNFINISHED = replace(SUBMIT, unfinished=True)
NEWER_CHIP = replace(
    EVERYTHING.chip, mask_guessed=True, is_newer=True, ruled_out=frozenset({Generation.GFX9})
)
SCRIPT = Script(
    switches=(Switch("m_cull", SwitchKind.FLAG, 3, "on", given="off"),),
    entry=Switch("entry", SwitchKind.ENTRY, 1, "Render", ("Render", "Cull")),
    premises=(Premise("Taken not to be null", "m_context", 2, 0),),
    call_sites=(0, 1),
    sites=(Site("Render", 9), Site("Cull", 4, 0, (1,), (Loop(3, 0, 1),), (0,))),
    histories=(History("turn", (0, 1), (0, 1)), History("i", (0, 1), ((1 << 64) - 1, "?"))),
)
EVERYTHING_2 = replace(
    EVERYTHING,
    clues=(Clue(ClueKind.OVERDUE, 0), Clue(ClueKind.TRACE_MISSED, 0, UNPLACED + 8)),
    page_fault=0x7000,
    overwritten=(PacketAddress(0, 0x5000),),
    chip=NEWER_CHIP,
    script=SCRIPT,
    saved=replace(
        EVERYTHING.saved,
        cursor=PLACE,
        edits=EVERYTHING.saved.edits.with_added(
            (
                SwitchEdit("a == b", "on"),
                DwordEdit(0, 4, 1, 7),
                Disabled(0, 8),
                Insertion(0, 8, (0xC0004200, 0), True),
            )
        ),
    ),
    omissions=(PacketAddress(0, 0x1004),),
    attached=(replace(REGION, note="Read as binary."),),
    submits=(UNFINISHED, Submit((), (LATE, Region(0x3000, b"")))),
)


HAVE_NO_KEY = ("foreign", "is_distrusted")  # see test_native_foreign.py


def manifest_of(path):
    with ZipFile(path) as archive:
        return json.loads(archive.read("capture.json"))


def through_a_file(capture, folder):
    write_pdcap(capture, folder / capture.name)
    return read_native(folder / capture.name)


@pytest.mark.parametrize(
    ("capture", "version"),
    [
        (EVERYTHING, 1),
        (EVERYTHING_2, 2),
        (replace(EVERYTHING, submits=(SUBMIT, UNFINISHED)), 2),
        (replace(EVERYTHING, submits=(replace(SUBMIT, drains=False), SUBMIT)), 2),
        (replace(EVERYTHING, attached=(LATE,)), 2),
    ],
)
def test_every_field_is_saved_in_the_oldest_version_that_holds_it(tmp_path, capture, version):
    assert through_a_file(capture, tmp_path) == capture
    manifest = manifest_of(tmp_path / capture.name)
    assert manifest["format"] == version
    assert ("file_offset" in manifest["attached"][0]) == (version == 2)


def test_a_recordings_regions_share_one_file_and_equal_ones_their_bytes(tmp_path):
    def submit(number):
        word = Region(0x2000, number.to_bytes(4, "little"), moment=Moment.AFTER_SUBMIT)
        return Submit((Buffer(0x1000, 2),), (Region(0x1000, b"one same"), word))

    capture = Capture(find_chip("ps4"), tuple(map(submit, range(100))), "long.pdcap")
    assert through_a_file(capture, tmp_path) == capture
    with ZipFile(tmp_path / "long.pdcap") as archive:
        assert archive.namelist() == ["capture.json", "memory.bin"]
        assert len(archive.read("memory.bin")) == 8 + 100 * 4


@pytest.mark.parametrize("version", [{"format": 2}, {"format": 1}, {}])
def test_the_keys_of_version_2_are_read_whatever_version_is_stated(tmp_path, version):
    (tmp_path / "all.bin").write_bytes(b"--soonlate")
    memory = [
        {"va": "0x2000", "file": "all.bin", "file_offset": 2, "bytes": 4},
        {"va": "0x2000", "file": "all.bin", "file_offset": 6, "bytes": 4, "moment": "after_submit"},
    ]
    submits = [{"ibs": [], "memory": memory}, {"ibs": [], "unfinished": True}]
    (tmp_path / "capture.json").write_text(json.dumps(version | {"chip": "ps4", "submits": submits}))
    expected = (Submit((), (Region(0x2000, b"soon"), LATE)), Submit((), unfinished=True))
    assert read_native(tmp_path).submits == expected


@pytest.mark.parametrize(
    "damage",
    [
        {"call_sites": (2,)},
        {"sites": (Site("Render", 9, caller=1), Site("Cull", 4, caller=0))},
        {"premises": ()},
        {"histories": SCRIPT.histories[:1]},
        {"histories": SCRIPT.histories[::-1]},
        {"histories": (History("turn", (), ()),) * 2},
    ],
)
def test_a_script_run_whose_tables_do_not_fit_is_refused(tmp_path, damage):
    with pytest.raises(PreddbgError, match="`script_run` do not fit"):
        through_a_file(replace(EVERYTHING, script=replace(SCRIPT, **damage)), tmp_path)


def test_a_cancelled_save_leaves_the_old_file_whole(tmp_path):
    def cancel_late(fraction):
        if fraction > 0.7:
            raise KeyboardInterrupt

    (tmp_path / "old.pdcap").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt):
        write_pdcap(EVERYTHING, tmp_path / "old.pdcap", cancel_late)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("record", [Saved, Place, Breakpoint, Note, Figure, Mark, Pin, Anchor])
def test_each_key_of_the_users_work_is_documented(record):
    page = (Path(__file__).parents[2] / "docs" / "capture-format.md").read_text("utf-8")
    assert not [each.name for each in fields(record) if not re.search(rf"`{each.name}(\[\])?`", page)]


def test_every_kind_of_edit_is_among_those_that_are_saved():
    assert {type(record) for record in EVERYTHING_2.saved.edits} == set(get_args(EditRecord))


def test_a_version_1_file_with_every_key_still_opens():
    assert read_native(DATA / "every-key.pdcap") == EVERYTHING


@pytest.mark.parametrize(
    "record",
    [
        *(
            EVERYTHING_2,
            NEWER_CHIP,
            EVERYTHING.inputs,
            EVERYTHING.source,
            replace(UNFINISHED, drains=False, ring=2),
            *EVERYTHING_2.attached,
        ),
        *(EVERYTHING_2.saved, EVERYTHING.saved.edits, PLACE, POINT, FIGURE, MARK, PIN, PIN.anchor),
    ],
)
def test_records_that_are_saved_key_by_key_have_no_field_left_out(record):
    """A field that is added to one of these needs a key in the manifest, and a value in EVERYTHING."""
    for field in fields(record):
        default = field.default_factory() if callable(field.default_factory) else field.default
        assert field.name in HAVE_NO_KEY or getattr(record, field.name) != default, field.name


@pytest.mark.parametrize("name", CASE_NAMES + DISPUTED_NAMES)
def test_recorded_cases_survive_saving(name, tmp_path):
    assert through_a_file(load_case(name), tmp_path) == load_case(name)


@pytest.mark.parametrize("extra", [{}, {"mine": [{"submit": 0}, {"submit": 1}] * 9}], ids=["plain", "nested"])
def test_many_draws_are_read_with_progress(tmp_path, extra):
    draws = [{"submit": 0, "packet": hex(4 * n), "samples": n} | extra for n in range(20_000)]
    manifest = {"chip": "xbox-one", "submits": [{"ibs": []}], "inputs": {"draws": draws}}
    (tmp_path / "capture.json").write_text(json.dumps(manifest))
    fractions = []
    expected = tuple(DrawInput(0, 4 * n, samples=n) for n in range(20_000))
    assert read_native(tmp_path, fractions.append).inputs.draws == expected
    assert len(set(fractions)) > 3
    draws[19_000]["packet"] = "here"
    (tmp_path / "capture.json").write_text(json.dumps(manifest))
    with pytest.raises(PreddbgError, match=r"hex string.*\$\.inputs\.draws\[19000\]\.packet"):
        read_native(tmp_path)


def test_a_recorded_case_reads_as_its_manifest_says():
    capture = load_case("bonaire-vk-shader")
    assert capture.submits[1].buffers == (Buffer(0x100418000, 256), Buffer(0x10042D000, 512))
    assert (capture.submits[1].memory[3].address, capture.submits[1].memory[3].size_dwords) == (0x245020, 8)
    assert capture.inputs.complete
    assert capture.inputs.draws[0] == DrawInput(1, 0x10042D510, samples=20)
    assert capture.inputs.shader_writes[0] == ShaderWrite(1, 0x10042D074, 0x100180000, 4, 9)
    assert len(CASE_NAMES) == 50


def test_a_folder_its_manifest_and_a_zip_of_the_folder_are_the_same(tmp_path):
    folder = tmp_path / "frame"
    with ZipFile(case_path("bonaire-vk-shader")) as archive:
        archive.extractall(folder)
    with ZipFile(tmp_path / "frame.zip", "w") as archive:
        archive.writestr("__MACOSX/frame/._capture.json", b"junk")
        for path in folder.iterdir():
            archive.write(path, f"frame/{path.name}")
    expected = replace(load_case("bonaire-vk-shader"), name="frame", foreign=Foreign())
    assert read_native(folder) == read_native(folder / "capture.json") == expected
    assert read_native(tmp_path / "frame.zip") == replace(load_case("bonaire-vk-shader"), name="frame.zip")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_hand_written_manifest(tmp_path, encoding):
    (tmp_path / "mem").mkdir()
    (tmp_path / "mem" / "ib.bin").write_bytes(b"abcd")
    submit = {
        "ibs": [{"va": "0xFFFF800000001000", "dwords": 1}],
        "memory": [{"va": 4096, "file": ".\\mem\\ib.bin"}],
    }
    manifest = {"chip": "xbox-one-x", "about": None, "my_key": [1], "submits": [submit]}
    (tmp_path / "capture.json").write_text(json.dumps(manifest), encoding)
    capture = read_native(tmp_path)
    assert capture.chip == find_chip("xbox-one-x")
    assert capture.submits == (Submit((Buffer(0x800000001000, 1),), (Region(4096, b"abcd"),)),)


@pytest.mark.parametrize(
    ("keys", "chip"),
    [
        ({"chip": "ps4", "rb_count": 4, "rb_mask": 7}, Chip("ps4", Generation.GFX7, 4, 7, console=True)),
        ({"chip": "mine", "gfx_level": "gfx8"}, Chip("mine", Generation.GFX8, 8, 0xFF, dbs_guessed=True)),
        ({"gfx_level": "GFX10_3", "rb_count": 2}, Chip("gfx10.3", Generation.GFX10_3, 2, 3)),
    ],
)
def test_chip_keys_override_the_table(tmp_path, keys, chip):
    (tmp_path / "capture.json").write_text(json.dumps(keys | {"submits": []}))
    assert read_native(tmp_path).chip == chip


def test_saving_twice_gives_the_same_bytes(tmp_path):
    write_pdcap(EVERYTHING, tmp_path / "a.pdcap")
    write_pdcap(read_native(tmp_path / "a.pdcap"), tmp_path / "b.pdcap")
    assert (tmp_path / "a.pdcap").read_bytes() == (tmp_path / "b.pdcap").read_bytes()


def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    path = tmp_path / "old.pdcap"
    path.write_bytes(b"old")
    with pytest.raises(PreddbgError, match=r"old\.pdcap: cannot be saved: .*submit 9"):
        write_pdcap(replace(EVERYTHING, stopped_at=PacketAddress(9, 0)), path)

    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(PreddbgError, match="No space left"):
        write_pdcap(EVERYTHING, path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_our_own_file_of_zeros_is_not_taken_for_a_bomb(tmp_path):
    capture = replace(EVERYTHING, attached=(Region(0, bytes(UNPACK_ALLOWANCE_BYTES + 4)),))
    write_pdcap(capture, tmp_path / "zeros.pdcap")
    assert read_native(tmp_path / "zeros.pdcap").attached[0].end == UNPACK_ALLOWANCE_BYTES + 4


def test_samples_have_a_title_and_say_what_to_look_at():
    titles = [sample.title for sample in samples()]
    assert titles[0] == "Occlusion query"
    assert {"Disabled DBs", "Buffer predicate in IB2", "Stream-out overflow"} <= set(titles)
    assert all(sample.path.is_file() and len(sample.about) > 20 for sample in samples())
