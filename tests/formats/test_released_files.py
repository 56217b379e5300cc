"""Files that release 0.1.0 saved open whole. The expected values are what was typed into that release."""

import json
from zipfile import ZipFile

import pytest

from preddbg import Debugger, Trigger
from preddbg.capture.figure import Shape
from preddbg.formats.native import read_native, write_pdcap
from tests.cases import DATA
from tests.debugger.scenes import verdicts

SCRIPT, RECORDED = DATA / "0.1.0" / "script.pdcap", DATA / "0.1.0" / "recorded.pdcap"


def test_a_script_with_every_kind_of_edit_and_a_draft():
    debugger = Debugger.open(SCRIPT)
    chip, draw, write, word, arrival = debugger.what_if.edits
    assert (chip.chip.name, debugger.trace.chip.db_count) == ("xbox-one-x", 8)
    assert (draw.samples, [(each.stream, each.written, each.needed) for each in draw.streamout]) == (
        0,
        [(2, 80, 100)],
    )
    assert (write.address - word.address, write.value, word.value, arrival.arrived) == (4, 9, 0, True)
    assert verdicts(debugger) == ["drawn", "skipped", "skipped", "skipped"]
    assert debugger.text.endswith("pCtx->Dispatch(1, 1, 1);\npCtx->Draw(")
    debugger.what_if.reset()
    assert verdicts(debugger) == ["drawn"] * 4


def test_a_recorded_frame_with_counts_by_db():
    assert [str(edit) for edit in Debugger.open(RECORDED).what_if] == [
        "Draw 2 passes 7 samples (0, 3, 0, 4 by DB)"
    ]


@pytest.mark.parametrize(("path", "draw", "unused"), [(SCRIPT, 2, set()), (RECORDED, 7, {Trigger.LINE})])
def test_the_rest_of_the_users_work(path, draw, unused):
    debugger = Debugger.open(path)
    names = "PACKET LINE DRAWS SKIPPED FILTER PREDICATE LEVEL FINDING MEMORY REGISTER"
    assert {point.trigger for point in debugger.breakpoints} == {
        Trigger[name] for name in names.split()
    } - unused
    (point,) = (each for each in debugger.breakpoints if each.trigger is Trigger.PACKET)
    assert debugger.places.cursor(point.place).step == debugger.draw(draw).step
    assert (point.enabled, point.condition, point.hit_count) == (False, "draw", 2)
    assert debugger.notes.by_step == {debugger.draw(draw).step: "Hidden by the wall — why?"}
    assert debugger.notes.bookmarks == [debugger.draw(1).step]
    assert debugger.saved.muted == ("PRED-OP",)
    (figure,) = debugger.saved.figures
    assert [mark.shape for mark in figure.marks] == list(
        map(Shape, ["callout", "arrow", "box", "highlight", "text"])
    )
    assert [(region.address, region.data) for region in debugger.capture.attached] == [(0x7000, b"\7\0\0\0")]


@pytest.mark.parametrize("path", [SCRIPT, RECORDED])
def test_the_stored_keys_are_written_as_that_release_wrote_them(path, tmp_path):
    capture = read_native(path)
    assert not capture.foreign.keys and not capture.foreign.files
    write_pdcap(capture, tmp_path / "again.pdcap")
    with ZipFile(path) as old, ZipFile(tmp_path / "again.pdcap") as new:
        before, after = (json.loads(each.read("capture.json")) for each in (old, new))
    assert (after["format"], after["edits"], after["inputs"]) == (1, before["edits"], before["inputs"])
    assert after["saved"].items() >= before["saved"].items()
