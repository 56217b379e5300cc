"""Name what a file is when we cannot read it."""

import re

from preddbg.errors import PreddbgError
from preddbg.formats.dump import Dump
from preddbg.formats.walk import byte_swapped, dwords_of, walks
from preddbg.plain_text import with_line_feeds

UNMARKED_UTF16 = "this looks like UTF-16 text with no byte-order mark. Save it as UTF-8"

_UNPACK_FIRST = "archive, which cannot be opened here. Unpack it first"
_MAGIC = {
    b"\x89PNG": "a PNG picture, not a command stream",
    b"\xff\xd8\xff": "a JPEG picture, not a command stream",
    b"GIF8": "a GIF picture, not a command stream",
    b"BM": "a BMP picture, not a command stream",
    b"RIFF": "a picture or media file, not a command stream",
    b"%PDF": "a PDF document, not a command stream",
    b"\x7fELF": "a program or a core file, not a command stream",
    b"MZ": "a Windows program, not a command stream",
    b"RDOC": "a RenderDoc capture, which holds API calls and no PM4",
    b"7z\xbc\xaf": f"a 7z {_UNPACK_FIRST}",
    b"Rar!": f"a RAR {_UNPACK_FIRST}",
    b"BZh": f"a bzip2 {_UNPACK_FIRST}",
    b"\x28\xb5\x2f\xfd": f"a zstd {_UNPACK_FIRST}",
    b"\x14\0\0\0\x01\0\0\0": "a PAL .pm4 file, which cannot be read yet. Set CmdBufDumpFormat to 0 for text",
}
_RADEON_RING = re.compile(r"r\[ *\d{1,7}\]=0x[0-9a-f]{8}")
_DIFF_MARK = re.compile(r"\n@@ -\d|\n\+[^\n]{0,60}?[0-9a-fA-F]{8}\b|\n---\n> ")
_REMOVED_DWORDS = re.compile(
    r"^(?:-(?!-)|< )[ \t]*+(?:\S{1,40}[ \t]++)??\S{0,30}?[0-9a-fA-F]{7}\b", re.MULTILINE
)
_WIDE_TEXT = re.compile(rb"\0?(?:[\t\n\r -~]\0){12}")
_TEXT_WITH_NUL = re.compile(rb"([\t\n\r -~]*+)\0++(?:[\t\n\r -~]{8}|[\t\n\r -~]*+\Z)")

# SDMA opcodes, which lie in the low byte of a header (Linux's sdma_pkt_open.h).
_SDMA_OPS = frozenset({1, 2, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 17})


def known_other(dump: Dump) -> str | None:
    """Name a kind of file that would otherwise be tried as bare dwords."""
    if not dump.data and not dump.text.strip():
        return "the file is empty"
    if _RADEON_RING.search(dump.text, 0, 1 << 16):
        return "this is the old radeon driver's ring listing, which cannot be read yet"
    if "<svg" in dump.text[:500]:
        return "this is an SVG picture, not a command stream"
    if is_unmarked_utf16(dump.data):
        return UNMARKED_UTF16
    if (text := _TEXT_WITH_NUL.match(dump.data)) and len(text[0].replace(b"\0", b"")) > 8:
        line = text[1].count(b"\n") + 1
        return f"this is text with a NUL byte on line {line}. Remove that"
    start = dump.data[:8] or dump.text[:8].encode()
    for magic, kind in _MAGIC.items():
        if start.startswith(magic) and (dump.data or len(magic) > 3):
            return f"this is {kind}"
    return None


def refuse_diff(dump: Dump) -> None:
    """Refuse a diff that takes dwords out, since it holds two streams. One that only adds is read."""
    text = with_line_feeds(dump.original)
    removed = _DIFF_MARK.search(text) and _REMOVED_DWORDS.search(text)
    if removed:
        line = text.count("\n", 0, removed.start()) + 1
        cause = "this is a diff, and this line is on its old side. Open either dump, or compare the two"
        raise PreddbgError(cause, file=dump.name, line=line)


def is_unmarked_utf16(data: bytes) -> bool:
    return bool(_WIDE_TEXT.match(data))


def why_not_pm4(data: bytes) -> str:
    """Say what bytes that do not walk as packets may be."""
    words = dwords_of(data[: 1 << 20])
    first = next((word for word in words if word), None)
    if not words:
        return "holds less than one dword"
    if first is None:
        return "holds only zeros where its packets should start"
    if walks(dwords_of(byte_swapped(data[: 1 << 20])), 0, len(words)):
        return (
            "the dwords are packets only with their bytes swapped. This may be an Xbox 360 stream, "
            "whose opcodes differ from GCN's"
        )
    if first >> 28 in (4, 7) and (first >> 16 & 0xFF if first >> 28 == 7 else first & 0xFF).bit_count() % 2:
        guess = "It may be an Adreno stream, which is not supported"
    elif first & 0xFF in _SDMA_OPS:
        guess = "It may be an SDMA stream, which is not PM4, or memory, which is attached to a stream"
    else:
        guess = "Memory is not opened alone, but attached to a stream"
    return (
        f"holds no PM4 packets: the first dword, {words[0]:08x}, starts none, nor do those after it. {guess}"
    )
