"""Keys and files that another program put in a capture: kept on saving, and named if they look like slips."""

import json
from dataclasses import replace
from zipfile import ZIP_BZIP2, ZipFile

import pytest

from preddbg import Debugger, PreddbgError
from preddbg.capture.foreign import Foreign
from preddbg.formats.native import files, read_native, write_pdcap
from tests import streams as s
from tests.cases import DATA
from tests.command_line import preddbg
from tests.debugger.scenes import SCRIPT, script
from tests.findings import short


def members(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def keys_of(path):
    return json.loads(members(path)["capture.json"])


def rewrite(source, path, change=lambda keys: None, more=(), folder=""):
    contents, keys = members(source), keys_of(source)
    change(keys)
    contents["capture.json"] = json.dumps(keys)
    with ZipFile(path, "w") as archive:
        for name, data in contents.items():
            archive.writestr(folder + name, data)
        for member in more:
            archive.writestr(*member)
    return path


def objects(node, path=""):
    if isinstance(node, dict):
        yield path, node
    if isinstance(node, dict | list):
        for key, child in list(node.items() if isinstance(node, dict) else enumerate(node)):
            yield from objects(child, f"{path}/{key}")


def tag_all(keys):
    for path, node in objects(keys):
        node["zz"] = path


def test_a_key_on_any_object_comes_back_on_that_object(tmp_path):
    tagged = read_native(rewrite(DATA / "every-key.pdcap", tmp_path / "every-key.pdcap", tag_all))
    assert replace(tagged, foreign=Foreign()) == read_native(DATA / "every-key.pdcap")
    write_pdcap(tagged, tmp_path / "saved.pdcap")
    saved = {path: node.get("zz") for path, node in objects(keys_of(tmp_path / "saved.pdcap"))}
    assert len(saved) > 40
    assert saved == {path: path for path, _ in objects(keys_of(DATA / "every-key.pdcap"))}


def test_one_key_is_found_wherever_it_is(tmp_path):
    with ZipFile(DATA / "every-key.pdcap") as archive:
        archive.extractall(tmp_path)
    keys = keys_of(DATA / "every-key.pdcap")
    for path, node in list(objects(keys)):
        node["zz"] = 1
        (tmp_path / "capture.json").write_text(json.dumps(keys))
        assert [key.name for key in read_native(tmp_path).foreign.keys] == ["zz"], path
        del node["zz"]


def test_a_value_is_written_as_it_was(tmp_path):
    value = '[1.10, 1e999, 123456789012345678901234567890, {"é": null}]'
    (tmp_path / "capture.json").write_text(f'{{"chip": "ps4", "submits": [], "mine": {value}}}', "utf-16")
    write_pdcap(read_native(tmp_path), tmp_path / "saved.pdcap")
    assert value in members(tmp_path / "saved.pdcap")["capture.json"].decode()


def test_a_key_stays_on_its_note_when_another_is_deleted(tmp_path):
    debugger = script()
    debugger.notes.write("first", 1)
    debugger.notes.write("second", 2)
    debugger.save(tmp_path / "a.pdcap")
    debugger = Debugger.open(rewrite(tmp_path / "a.pdcap", tmp_path / "b.pdcap", tag_all))
    debugger.notes.write("", 1)
    debugger.notes.write("reworded", 2)
    debugger.save()
    (note,) = keys_of(tmp_path / "b.pdcap")["saved"]["notes"]
    assert (note["text"], note["zz"]) == ("reworded", "/saved/notes/1")


CHANGES = {
    "what-if": lambda debugger: debugger.what_if.samples(1, 0),
    "chip": lambda debugger: debugger.what_if.chip("xbox-one-x"),
    "text": lambda debugger: debugger.replace_text("pCtx->Draw(3, 0);\n" + SCRIPT),
    "memory": lambda debugger: debugger.attach_regions([s.words(0x7000, 1)]),
    "reload": lambda debugger: debugger.reload(),
}


@pytest.fixture
def annotated(tmp_path):
    script().save(tmp_path / "plain.pdcap")
    more = [("notes/README.txt", "steps")]
    return rewrite(tmp_path / "plain.pdcap", tmp_path / "a.pdcap", lambda keys: keys.update(build=12), more)


def is_annotated(path):
    return (keys_of(path).get("build"), members(path).get("notes/README.txt")) == (12, b"steps")


@pytest.mark.parametrize("change", CHANGES)
def test_keys_and_files_outlast_each_change(annotated, change):
    debugger = Debugger.open(annotated)
    CHANGES[change](debugger)
    debugger.notes.write("look", 1)
    debugger.save()
    assert is_annotated(annotated)


@pytest.mark.parametrize("options", [(), ("--chip", "xbox-one-x"), ("--samples", "1=0")])
def test_convert_keeps_them(annotated, tmp_path, options):
    assert preddbg("convert", annotated, "-o", tmp_path / "out.pdcap", *options).status == 0
    assert is_annotated(tmp_path / "out.pdcap")


def test_files_keep_their_names_even_those_that_ours_would_take(tmp_path):
    more = [("frame/source.txt", "mine"), ("beside.txt", "outside"), ("__MACOSX/frame/._x", "junk")]
    source = DATA / "0.1.0" / "recorded.pdcap"
    capture = read_native(rewrite(source, tmp_path / "a.zip", more=more, folder="frame/"))
    assert capture.foreign.files == (("source.txt", b"mine"), ("beside.txt", b"outside"))
    write_pdcap(replace(script().capture, foreign=capture.foreign), tmp_path / "b.pdcap")
    again = read_native(tmp_path / "b.pdcap")
    assert (again.foreign, again.source.text) == (capture.foreign, SCRIPT)


def test_the_other_files_of_a_folder_are_not_taken(tmp_path):
    (tmp_path / "capture.json").write_text('{"chip": "ps4", "submits": []}')
    (tmp_path / "diary.txt").write_text("private")
    assert read_native(tmp_path).foreign == Foreign()


@pytest.mark.parametrize("member", [("odd.txt", "x", ZIP_BZIP2), ("../odd.txt", "x"), ("odd.txt", "x" * 101)])
def test_a_file_that_cannot_be_carried_is_never_saved_over(tmp_path, monkeypatch, member):
    monkeypatch.setattr(files, "MAX_FOREIGN_BYTES", 100)
    path = rewrite(DATA / "every-key.pdcap", tmp_path / "a.pdcap", more=[member])
    before, capture = path.read_bytes(), read_native(path)
    with pytest.raises(PreddbgError, match=r"would lose .*odd\.txt.*another name"):
        write_pdcap(capture, path)
    assert path.read_bytes() == before
    for _ in range(2):
        write_pdcap(capture, tmp_path / "b.pdcap")
    assert read_native(tmp_path / "b.pdcap").saved == capture.saved


def stated(tmp_path, change):
    """A query around a draw of 50 samples, with complete inputs and then a change to the manifest."""
    capture = s.capture([s.COUNT_ON, *s.query(s.draw(50)), s.IF_Q, s.draw_if()], s.zeros(s.Q))
    write_pdcap(replace(capture, inputs=replace(capture.inputs, complete=True)), tmp_path / "good.pdcap")
    return Debugger.open(rewrite(tmp_path / "good.pdcap", tmp_path / "a.pdcap", change))


@pytest.mark.parametrize("slip", ["sample", "Samples", "sampels", "num_samples", "samplesPerDb"])
def test_a_near_miss_is_a_warning_and_ends_the_trust_in_complete_even_after_saving(tmp_path, slip):
    def misspell(keys):
        (draw,) = keys["inputs"]["draws"]
        draw[slip] = draw.pop("samples")

    debugger = stated(tmp_path, misspell)
    debugger.save(tmp_path / "saved.pdcap")
    assert keys_of(tmp_path / "saved.pdcap")["inputs"]["complete"]
    for each in (debugger, Debugger.open(tmp_path / "saved.pdcap")):
        assert each.draw(2).verdict.label == "unknown"
        (finding,) = each.findings()
        assert (finding.id, finding.severity) == ("CAPTURE-KEY", "warning")
        assert f"`inputs.draws[0].{slip}`" in str(finding.message)


@pytest.mark.parametrize(
    ("key", "value", "meant"),
    [("rbMask", 3, "rb_mask"), ("input", {}, "inputs"), ("shader_writes", [], "inputs.shader_writes")],
)
def test_the_key_that_was_meant_is_named(tmp_path, key, value, meant):
    (finding,) = stated(tmp_path, lambda keys: keys.update({key: value})).findings()
    assert f"`{meant}`" in str(finding.fix)


def test_keys_of_ones_own_are_no_slips(tmp_path):
    def annotate(keys):
        own = dict.fromkeys(("comment", "frame", "time", "engine_build", "chip_id", "id", "version"), 1)
        for _, node in objects(keys):
            node.update(own)
        keys["submits"][0]["draws"] = 2

    debugger = stated(tmp_path, annotate)
    assert (short(debugger.findings()), debugger.trace.capture.inputs.complete) == ([], True)


def test_mending_the_file_and_reloading_ends_the_warning(tmp_path):
    debugger = stated(tmp_path, lambda keys: keys.update(input={}))
    (tmp_path / "good.pdcap").replace(tmp_path / "a.pdcap")
    debugger.reload()
    assert not debugger.findings()
