"""Every text form gives back the dwords that were written, however the file was saved or passed on."""

import gzip
import html
import lzma
import shutil
import subprocess
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from hypothesis import given, settings

from tests.formats.dumps import (
    DRAW,
    FRAGMENT,
    PAD,
    PREDICATE,
    QWORD_FORMS,
    STREAMS,
    TEXT_FORMS,
    binary,
    buffer_words,
    flat,
    open_bytes,
    open_text,
)
from tests.streams import packet

PACKETS = [PREDICATE, DRAW, packet(0x10, *[0x61626364] * 14), packet(0x69, 1, 0x11000102), DRAW]


@pytest.mark.parametrize("form", TEXT_FORMS)
@settings(max_examples=settings().max_examples * 25 // 50)
@given(packets=STREAMS)
def test_random_streams_read_back(form, packets):
    assert buffer_words(open_text(TEXT_FORMS[form](packets))) == [flat(packets)]


@pytest.mark.parametrize("form", QWORD_FORMS)
@settings(max_examples=settings().max_examples * 25 // 50)
@given(packets=STREAMS)
def test_random_streams_read_back_from_qwords(form, packets):
    words = flat(packets) + [PAD] * (len(flat(packets)) % 2)
    assert buffer_words(open_text(QWORD_FORMS[form](words))) == [words]


def prefixed(prefix):
    return lambda text: "".join(
        prefix.format(n) + line for n, line in enumerate(text.splitlines(True), 8)
    ).encode()


def coloured(escape):
    return lambda text: "".join(f"{escape}[1;33m{line}{escape}[0m\n" for line in text.splitlines()).encode()


def zipped(text):
    data = BytesIO()
    with ZipFile(data, "w", ZIP_DEFLATED) as archive:
        archive.writestr("report/dump.txt", text)
        archive.writestr("__MACOSX/report/._dump.txt", b"\0\5\x16\7")
    return data.getvalue()


COPIES = {
    "utf-8 with BOM": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "windows-1252": lambda text: ("Voilà\n" + text).encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr cr lf": lambda text: text.replace("\n", "\r\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no last line end": lambda text: text.rstrip().encode(),
    "trailing blanks": lambda text: text.replace("\n", "  \n").encode(),
    "blank lines": lambda text: text.replace("\n", "\n\n").encode(),
    "no-break spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "tabs as spaces": lambda text: text.expandtabs().encode(),
    "tabs in syslog": lambda text: text.replace("\t", "#011").encode(),
    "typographic dashes": lambda text: text.replace(" - ", " \u2013 ").replace("--", "\u2014").encode(),
    "html": lambda text: html.escape(text, quote=False).encode(),
    "colour": coloured("\x1b"),
    "colour as ^[": coloured("^["),
    "colour as #033": coloured("#033"),
    "colour as U+FFFD": coloured("\ufffd"),
    "colour with no escape": coloured(""),
    "indented": prefixed("    "),
    "mail": prefixed("> > "),
    "dmesg": prefixed("<6>[  123.456789][  T725] amdgpu 0000:03:00.0: amdgpu: "),
    "dmesg -T": prefixed("[Tue Mar  4 10:11:12 2025] [drm] "),
    "journal": prefixed("Mar 04 10:11:12 host kernel: "),
    "bug report": lambda text: (
        f"Hi, 2 of 10 frames are bad.\nc0022000 is where a face fades:\n```text\n{text}\n```\nThanks,\nAda\n"
    ).encode(),
    "prose": lambda text: f"It hangs after 3 draws.\nAddress: 0x1000\n\n{text}\n\nAny idea?\n".encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode(), preset=0),
    "zip": zipped,
}


@pytest.mark.parametrize("copy", COPIES)
def test_copies_read_the_same(tmp_path, copy):
    for name, form in TEXT_FORMS.items():
        assert buffer_words(open_bytes(tmp_path, COPIES[copy](form(PACKETS)))) == [flat(PACKETS)], name


@pytest.mark.parametrize("form", ["mesa", "umr", "pal", "plain", "xxd", "gdb"])
def test_grep_numbers_are_dropped(tmp_path, form):
    data = prefixed("{}:")(TEXT_FORMS[form](PACKETS))
    assert buffer_words(open_bytes(tmp_path, data)) == [flat(PACKETS)]


@pytest.mark.parametrize("form", ["mesa", "umr", "umr classic", "pal", "one a line", "c array", "indexed"])
def test_each_dword_links_to_its_line(form):
    capture = open_text("A first line.\r\n" + TEXT_FORMS[form]([PREDICATE, DRAW]))
    lines = capture.source.text.split("\n")
    numbers = memoryview(capture.submits[0].memory[0].lines).cast("I")
    assert "c0022000" in lines[numbers[0] - 1]
    assert "c0012d01" in lines[numbers[4] - 1]


@pytest.mark.parametrize(
    "command",
    [
        *("xxd", "xxd -e", "xxd -g4", "xxd -g1", "xxd -p", "xxd -i", "xxd -u", "xxd -a", "xxd -e -c 32"),
        *(
            "hexdump",
            "hexdump -C",
            "hexdump -x",
            "od -t x4",
            "od -Ax -t x4z",
            "od -An -v -t x4",
            "od -Ad -t x1",
        ),
    ],
)
def test_the_real_tools(tmp_path, command):
    if not shutil.which(command.split()[0]):
        pytest.skip(f"{command.split()[0]} is not installed")
    words = [*FRAGMENT, *packet(0x10, *[0] * 40), *[PAD] * 41, *packet(0x10, 0x34333231, 0x64636261)]
    (tmp_path / "ib.bin").write_bytes(binary(words))
    text = subprocess.run([*command.split(), "ib.bin"], cwd=tmp_path, capture_output=True, check=True).stdout
    assert buffer_words(open_bytes(tmp_path, text)) == [words]
