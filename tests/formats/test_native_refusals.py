"""Damaged and hostile native captures end with a message that names the cause."""

import json
import struct
from contextlib import suppress
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile, ZipInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from preddbg.errors import PreddbgError
from preddbg.formats.limits import MAX_MANIFEST_RECORDS, MAX_MANIFEST_VALUES, MIB
from preddbg.formats.native import read_native, reader
from tests.cases import DATA

WORK = {"submit": 0, "packet": "0x1000"}


def manifest(ib=(), region=(), repeats=1, **keys):
    submit = {
        "ibs": [{"va": "0x1000", "dwords": 2, **dict(ib)}],
        "memory": [{"va": "0x1000", "file": "ib.bin", **dict(region)}] * repeats,
    }
    return json.dumps({"format": 1, "chip": "bonaire", "submits": [submit], **keys})


def as_folder(root, text, data=bytes(8)):
    folder = root / "capture"
    folder.mkdir()
    (folder / "capture.json").write_text(text)
    (folder / "ib.bin").write_bytes(data)
    return folder


def as_zip(root, text, data=bytes(8), member="ib.bin", method=ZIP_DEFLATED):
    with ZipFile(root / "capture.pdcap", "w", method) as archive:
        archive.writestr("capture.json", text)
        archive.writestr(member, data)
    return root / "capture.pdcap"


def refusal(path):
    with pytest.raises(PreddbgError) as caught:
        read_native(path)
    assert caught.value.file == str(path)
    assert str(caught.value).isprintable()
    return caught.value.cause


BAD_MANIFESTS = {
    "format version 3": manifest(format=3, submits="changed"),
    "format version 4": manifest(format=4),
    "needs `bytes` too": manifest(region={"file_offset": 0}),
    "ends at byte 12 of it": manifest(region={"file_offset": 4, "bytes": 8}),
    "gives 6 bytes at 0x1000": manifest(region={"file_offset": 0, "bytes": 6}),
    "Expected `object`": "[]",
    "(line 3)": '{\n"format": 1,\n}',
    "nested too deeply": '{"x": ' + "[" * 100_000,
    "$.submits": manifest(submits=5),
    "$.submits[0].ibs[0].dwords": manifest(ib={"dwords": -1}),
    "<= 268435456": manifest(ib={"dwords": 1 << 40}),
    "$.submits[0].ibs[0].va": manifest(ib={"va": "-0x4"}),
    "got True": manifest(ib={"va": True}),
    "48-bit address": manifest(ib={"va": "0x1234" + "0" * 12}),
    "not a multiple of 4": manifest(region={"va": 2}),
    "past the end of the address space": manifest(region={"va": "0xfffffffffffc"}),
    "has 8 bytes, but the manifest says 12": manifest(region={"bytes": 12}),
    "`unknown` ranges": manifest(region={"unknown": [[1, 3]]}),
    "one line number": manifest(region={"lines": "capture.json"}),
    "'gone.bin' is missing": manifest(region={"file": "gone.bin"}),
    "unknown chip 'x\\x1b[2J'": manifest(chip="x\x1b[2J"),
    "needs `gfx_level`": manifest(chip=None),
    "must be one of gfx6": manifest(gfx_level="gfx5"),
    "$.rb_count": manifest(rb_count=10**9),
    "`rb_mask` 0x1f": manifest(rb_mask="0x1f"),
    "its pointers": manifest(ring={"va": 0, "dwords": 0}),
    "names submit 1": manifest(inputs={"draws": [WORK | {"submit": 1}]}),
    "$.inputs.draws[0].samples": manifest(inputs={"draws": [WORK | {"samples": 1 << 70}]}),
    "not the sum": manifest(inputs={"draws": [WORK | {"samples": 1, "samples_per_db": [1, 1]}]}),
    "does not fit in its 1 bytes": manifest(
        inputs={"shader_writes": [WORK | {"va": 0, "bytes": 1, "value": 256}]}
    ),
    "got '10'": manifest(inputs={"shader_writes": [WORK | {"va": 0, "bytes": 4, "value": "10"}]}),
    "more than 64 MB": manifest(inputs={"shader_writes": [WORK | {"va": 0, "bytes": 1 << 40, "value": 0}]}),
    "32 bits": manifest(edits={"words": [{"va": 0, "value": 1 << 32}]}),
}


@pytest.mark.parametrize("pack", [as_folder, as_zip])
@pytest.mark.parametrize("cause", BAD_MANIFESTS)
def test_bad_manifest(tmp_path, pack, cause):
    assert cause in refusal(pack(tmp_path, BAD_MANIFESTS[cause]))


@pytest.mark.parametrize("pack", [as_folder, as_zip])
@pytest.mark.parametrize(
    "name", ["../outside.bin", "..\\outside.bin", "{outside}", "C:outside.bin", "", "a\0"]
)
def test_files_outside_the_capture(tmp_path, pack, name):
    outside = tmp_path / "outside.bin"
    outside.write_bytes(bytes(8))
    assert "not a file inside" in refusal(
        pack(tmp_path, manifest(region={"file": name.format(outside=outside)}))
    )


@pytest.mark.parametrize(("name", "target"), [("link", "outside.bin"), ("link/outside.bin", "")])
def test_links_in_a_folder(tmp_path, name, target):
    (tmp_path / "outside.bin").write_bytes(bytes(8))
    folder = as_folder(tmp_path, manifest(region={"file": name}))
    try:
        (folder / "link").symlink_to(tmp_path / target)
    except OSError:
        pytest.skip("this account may not make links")
    assert "is a link" in refusal(folder)


def test_a_link_in_a_zip(tmp_path):
    link = ZipInfo("ib.bin")
    link.external_attr = 0o120777 << 16
    assert "is a link" in refusal(as_zip(tmp_path, manifest(), b"../x.bin", link))


def test_part_of_a_dword(tmp_path):
    assert "whole number of dwords" in refusal(as_folder(tmp_path, manifest(), bytes(7)))


def test_absent_files(tmp_path):
    assert "cannot be read" in refusal(tmp_path / "gone.pdcap")
    assert "'capture.json' is missing" in refusal(tmp_path)


def test_one_file_listed_over_and_over(tmp_path, monkeypatch):
    for region in ({}, {"file_offset": 0, "bytes": MIB}):
        listing = manifest(region=region, repeats=2000)
        assert "come to 2,000 MB" in refusal(as_zip(tmp_path, listing, bytes(MIB)))
    monkeypatch.setattr(reader, "MAX_CAPTURE_REGIONS", 10)
    assert "11 memory regions" in refusal(as_zip(tmp_path, manifest(repeats=11)))


def test_a_manifest_of_countless_entries(tmp_path):
    assert "entries" in refusal(as_zip(tmp_path, "[" + "{}," * MAX_MANIFEST_RECORDS + "{}]"))
    assert "values" in refusal(as_zip(tmp_path, "[" + "0," * MAX_MANIFEST_VALUES + "0,0]"))


@pytest.mark.parametrize(
    ("stated_bytes", "cause"), [(900 * MIB, "unpacks to 900 MB"), (8, "damaged"), (2 * MIB, "damaged")]
)
def test_a_member_that_states_another_size(tmp_path, stated_bytes, cause):
    path = as_zip(tmp_path, manifest(), bytes(MIB))
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.rindex(b"PK\1\2") + 24, stated_bytes)
    path.write_bytes(data)
    assert cause in refusal(path)


def test_a_method_whose_output_cannot_be_bounded(tmp_path):
    assert "deflate" in refusal(as_zip(tmp_path, manifest(), method=ZIP_BZIP2))


EVERY_KEY = (DATA / "every-key.pdcap").read_bytes()


@given(st.integers(0, len(EVERY_KEY) - 1))
def test_a_zip_cut_anywhere_is_refused(tmp_path, length):
    (tmp_path / "cut.pdcap").write_bytes(EVERY_KEY[:length])
    assert "cut short" in refusal(tmp_path / "cut.pdcap")


@settings(max_examples=200)
@given(st.dictionaries(st.integers(-len(EVERY_KEY), -1), st.integers(0, 255), max_size=3))
def test_a_damaged_zip_raises_only_our_error(tmp_path, damage):
    data = bytearray(EVERY_KEY)
    for index, byte in damage.items():
        data[index] = byte
    (tmp_path / "damaged.pdcap").write_bytes(data)
    with suppress(PreddbgError):
        assert len(read_native(tmp_path / "damaged.pdcap").submits) == 2


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


ODD_VALUES = st.sampled_from(
    [None, True, -1, 0, 3, 1.5, 1 << 64, 10**400, "", "0x", "\ud800", "x" * 5000, [], {}, [[]]]
)


@settings(max_examples=200)
@given(st.data())
def test_any_value_at_any_key_raises_only_our_error(tmp_path, data):
    with ZipFile(DATA / "every-key.pdcap") as archive:
        archive.extractall(tmp_path)
    keys = json.loads((tmp_path / "capture.json").read_bytes())
    choices = list(places(keys))
    node, key = choices[data.draw(st.integers(0, len(choices) - 1))]
    node[key] = data.draw(ODD_VALUES)
    (tmp_path / "capture.json").write_text(json.dumps(keys))
    with suppress(PreddbgError):
        assert read_native(tmp_path).chip.enabled_dbs


def with_many_draws(tmp_path, last):
    """The last entry is decoded apart from the first 2,048."""
    draws = [{**WORK, "element": index, "samples": index} for index in range(2500)]
    return read_native(as_folder(tmp_path, manifest(inputs={"draws": [*draws, {**WORK, **last}]})))


@pytest.mark.parametrize("packet", ["0x800000001ab0", "0xffff800000001AB0", "800000001ab0", 0x8000_0000_1AB0])
def test_a_long_list_of_draws_takes_any_spelling_of_an_address(tmp_path, packet):
    draws = with_many_draws(tmp_path, {"packet": packet, "samples_per_db": [1, 2]}).inputs.draws
    assert [each.samples for each in draws] == [*range(2500), 3]
    assert (draws[0].packet, draws[-1].packet) == (0x1000, 0x8000_0000_1AB0)


@pytest.mark.parametrize("last", [{"packet": "0x1,0x2"}, {"packet": "-0x10"}, {"samples": -1}])
def test_a_fault_late_in_a_long_list_of_draws_is_named_by_its_place(tmp_path, last):
    with pytest.raises(PreddbgError, match=r"inputs\.draws\[2500\]"):
        with_many_draws(tmp_path, last)
