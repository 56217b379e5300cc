"""Files that are no dump, files past the limits, and seeded damage to every format."""

import gzip
import lzma
import random
import tarfile
from concurrent.futures import CancelledError
from io import BytesIO
from itertools import pairwise
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from preddbg.capture.memory import UNPLACED, Moment
from preddbg.errors import PreddbgError
from preddbg.formats import dump, unpack
from preddbg.formats.load import FORMAT_NAMES, read_files, read_memory
from tests.formats.dumps import (
    DRAW,
    FENCE,
    FRAGMENT,
    PAD,
    PREDICATE,
    TEXT_FORMS,
    binary,
    call,
    devcoredump_ib,
    devcoredump_ring,
    mesa_lines,
    mesa_section,
    open_bytes,
    open_text,
    pal_section,
    umr_block,
)
from tests.streams import packet


def zipped(**members):
    data = BytesIO()
    with ZipFile(data, "w", ZIP_DEFLATED) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return data.getvalue()


def tarred(contents):
    data = BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        member = tarfile.TarInfo("ib")
        member.size = len(contents)
        archive.addfile(member, BytesIO(contents))
    return data.getvalue()[:1536]


def nested(data, depth):
    return nested(gzip.compress(data), depth - 1) if depth else data


REFUSED = {
    "is empty": b"",
    "file is empty": b" \r\n",
    "PNG picture": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(40),
    "no hex dwords": b"Dear all,\nthe face in the cafe faded after 12 frames.\n",
    "Xbox 360": b"".join(word.to_bytes(4, "big") for word in FRAGMENT),
    "SDMA": binary([0x00000001, 0xFF, 0, 0x1000, 0, 0x2000, 0, 0x00000005, 0x3000, 0, 1]),
    "Adreno": binary([0x70268000, 0x48088001, 7]),
    "only zeros": bytes(4096),
    "no PM4 packets": random.Random(1).randbytes(100_000),
    r"PAL \.pm4": binary([0x14, 1, 0x8F, 0x28, 0, 0xC, 0, 1, 0xC, 0x1C, 0, *FRAGMENT]),
    "only DMA": pal_section([1, 2], "DMA Queue -").encode(),
    "UTF-16": "c0012d01 00000003 00000002".encode("utf-16-le"),
    "gzip file is cut short": gzip.compress(binary(FRAGMENT))[:-9],
    "xz file is cut short": lzma.compress(binary(FRAGMENT), preset=0)[:-20],
    "zip file is cut short": zipped(ib=binary(FRAGMENT))[:-30],
    "holds no files": zipped(),
    "none of the files": zipped(a="Hello", b=b"\x89PNG\0\0"),
    "nested more than 3 deep": nested(binary(FRAGMENT), 4),
    "without printing them": umr_block([DRAW]).replace("of 3 words", "of 9999999 words").encode() * 2,
    "limit of 16,777,216 dwords": b"0000000 c0012d01 00000003\n*\n7777777777770\n",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_file_and_the_cause(tmp_path, cause):
    with pytest.raises(PreddbgError, match=f"^dump.*{cause}"):
        open_bytes(tmp_path, REFUSED[cause])


def test_a_missing_file_and_bad_options(tmp_path):
    with pytest.raises(PreddbgError, match="absent: cannot be read"):
        read_files([tmp_path / "absent"])
    with pytest.raises(PreddbgError, match=r"unknown format 'mesa2'.*mesa"):
        open_text("c0001000 0", format="mesa2")
    with pytest.raises(PreddbgError, match="multiple of 4"):
        open_text("c0001000 0", base=2)


@pytest.mark.parametrize(
    "pack", [gzip.compress, lambda data: lzma.compress(data, preset=0), lambda data: zipped(a=data)]
)
def test_an_archive_bomb_is_refused(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(unpack, "UNPACK_ALLOWANCE_BYTES", 1 << 20)
    with pytest.raises(PreddbgError, match="over 300 times its size"):
        open_bytes(tmp_path, pack(bytes(4 << 20)))


def test_a_file_past_the_size_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(unpack, "MAX_FILE_BYTES", 16)
    with pytest.raises(PreddbgError, match="larger than the limit"):
        open_bytes(tmp_path, binary(FRAGMENT))


def test_a_text_past_the_line_limit_is_refused(monkeypatch):
    monkeypatch.setattr(dump, "MAX_TEXT_LINES", 100)
    with pytest.raises(PreddbgError, match="100 lines"):
        open_text("ffff1000\r" * 101)


def test_terminal_escapes_do_not_reach_the_capture():
    capture = open_text(mesa_section("a\x1b]0;title\x07", "CmdDraw\x1b[2J\x9b:\n" + mesa_lines([DRAW])))
    shown = capture.source.text + capture.labels[0].text + capture.submits[0].buffers[0].name
    assert shown.replace("\n", "").isprintable()


def test_progress_rises_and_can_cancel(tmp_path):
    (tmp_path / "dump").write_text(mesa_lines([DRAW] * 8000))
    seen = []
    read_files([tmp_path / "dump"], progress=seen.append)
    assert len(set(seen)) > 8 and seen[-1] == 1 and all(0 <= a <= b for a, b in pairwise(seen))

    def cancel(fraction):
        if fraction > 0.5:
            raise CancelledError

    with pytest.raises(CancelledError):
        read_files([tmp_path / "dump"], progress=cancel)


def test_a_cancel_inside_an_archive_is_not_taken_for_damage(tmp_path):
    (tmp_path / "dump").write_bytes(gzip.compress(binary(DRAW * 1_000_000), 1))

    def cancel(fraction):
        if fraction > 0.01:
            raise CancelledError

    with pytest.raises(CancelledError):
        read_files([tmp_path / "dump"], progress=cancel)


PACKETS = [PREDICATE, call(0x200000, 3), DRAW, packet(0x69, 1, 2), call(0x300000, 3, chain=True), DRAW]
RING = [*call(0x200000, 7, vmid=1), *FENCE, *[PAD] * 244]
NESTED = mesa_lines(PACKETS[:2]) + "--- nested begin ---\n" + mesa_lines([DRAW]) + "--- nested end ---\n"
SEEDS = {
    **{name: form(PACKETS).encode() for name, form in TEXT_FORMS.items()},
    "mesa slices": (mesa_section("IB2: Init config", NESTED) + mesa_section("IB", NESTED) * 2).encode(),
    "umr ring": (umr_block([RING[:4], FENCE, [PAD]], 0, 0x400) + umr_block(PACKETS, 1, 0x200000)).encode(),
    "umr classic ring": b"a.gfx.rptr == 4\na.gfx.wptr == 12\n"
    + "".join(f"a.gfx.ring[{at:4}] == {RING[at]:#010x}\n" for at in range(14)).encode(),
    "devcoredump ring": (
        devcoredump_ring("gfx", RING, 0, 16)[:400] + "\n" + devcoredump_ib(FRAGMENT)
    ).encode(),
    "macros": b"#define A 1\nu32 a[] = { PKT3(PKT3_NOP, 1, 0), (A << 2) | ~3, 0x0 <repeats 9 times> };",
    "raw": binary([word for each in PACKETS for word in each]),
    "ring": binary([0, 16, 16, *RING]),
    "shadps4": binary(packet(0x10, 0x68750001, 0x61) + FRAGMENT),
    "gzip": gzip.compress(binary(FRAGMENT), mtime=0),
    "xz": lzma.compress(binary(FRAGMENT), preset=0),
    "zip": zipped(a=binary(FRAGMENT), b=mesa_lines(PACKETS)),
    "tar": tarred(binary(FRAGMENT)),
}
INSERTS = [
    b"\n",
    b"\n...\n",
    b"\n*\n",
    b"\n```\n",
    b"0",
    b"fffff",
    b"??",
    b" ",
    b"\0",
    b"\xff",
    b"{",
    b"(",
    b":",
    b"x",
]


def damaged(data, rng):
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(data) + 1)
        end = at + rng.choice([0, 1, 1, 4, 30, 200])
        other = rng.choice(list(SEEDS.values()))
        start = rng.randrange(len(other))
        new = rng.choice(
            [b"", rng.choice(INSERTS), rng.randbytes(1), data[at:end] * 2, other[start : start + 90]]
        )
        data = data[:at] + new + data[end:]
    return data


def check_well_formed(capture):
    regions = [region for submit in capture.submits for region in submit.memory]
    assert capture.submits
    for region in regions:
        assert region.address % 4 == len(region.data) % 4 == 0 and 0 <= region.address < 2 * UNPLACED
        assert len(region.lines) in (0, len(region.data))
        assert all(0 <= start < end <= region.size_dwords for start, end in region.unknown)
    for buffer in (buffer for submit in capture.submits for buffer in submit.buffers):
        end = buffer.address + 4 * buffer.size_dwords
        assert any(region.address <= buffer.address < end <= region.end for region in regions)


@pytest.mark.parametrize("seed", SEEDS)
def test_damaged_files_open_or_are_refused(tmp_path, seed):
    rng = random.Random(seed)
    for _ in range(30):
        data = damaged(SEEDS[seed], rng)
        for format_name in (None, rng.choice(FORMAT_NAMES[2:])):
            try:
                check_well_formed(open_bytes(tmp_path, data, format=format_name))
            except PreddbgError as error:
                assert error.file
        try:
            assert all(region.data for region in read_memory(tmp_path / "dump", 0x1000, Moment.AFTER))
        except PreddbgError as error:
            assert error.file
