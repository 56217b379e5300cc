import pytest

from preddbg.capture.memory import is_placed
from preddbg.errors import PreddbgError
from tests.formats.dumps import (
    DRAW,
    FRAGMENT,
    HEX_FORMS,
    PREDICATE,
    buffer_words,
    call,
    open_text,
    said,
    words_at,
)


@pytest.mark.parametrize(
    "text",
    [
        "c0022000 00010100 00001000 00000001    SET_PREDICATION\nc0012d01 00000003 00000002  DRAW, bit 0 set",
        "c0022000 10100 1000 1\nc0012d01 3 2",
        "c0022000\n10100\n1000\n1\nc0012d01\n3\n2",
        "0xC0022000, 0x10100, 0x1000, 0x1, // predicate\n# the draw\n0xC0012D01, 0x3, 0x2,",
        "IB: c0022000 00010100 00001000 00000001 c0012d01 00000003 00000002",
        "va 0x400000000:\nc0022000 00010100 00001000 00000001\nc0012d01 00000003 00000002",
        "{ c0022000, 00010100, 00001000, 00000001, c0012d01, 00000003, 00000002 }",
        "uint32_t ib[7] = { 0xc0022000u, 0x10100, 4096, 1, 0xC001'2D01UL, 03, 0b10 };",
        "std::vector<uint32_t> ib{ 0xc0022000, 1 << 16 | 1 << 8, (uint32_t)4096, 1, 0xc0012d01, 3, 2 };",
        "#define VA 0x1000\nu32 ib[] = { PKT3(PKT3_SET_PREDICATION, 2, 0),"
        "0x10100, VA, 1, PKT3(0x2D, 1, 1), 3, 2 };",
        "(gdb) p/x ib\n$1 = {0xc0022000, 0x10100, 0x1000, 0x1, 0xc0012d01, 0x3, 0x2}",
        "0:000> dd 100020000 L7\n00000001`00020000  c0022000 00010100 00001000 00000001\n"
        "00000001`00020010  c0012d01 00000003 00000002\n0:000> g",
        "0x00, 0x20, 0x02, 0xc0, 0x00, 0x01, 0x01, 0x00, 0x00, 0x10, 0x00, 0x00, 0x01, 0x00, 0x00, 0x00,\n"
        "0x01, 0x2d, 0x01, 0xc0, 0x03, 0x00, 0x00, 0x00, 0x02, 0x00, 0x00, 0x00",
    ],
)
def test_as_people_type_it(text):
    assert buffer_words(open_text(text)) == [FRAGMENT]


def test_a_paste_is_a_fragment_of_unknown_level_and_size():
    (submit,) = open_text(HEX_FORMS["plain"](FRAGMENT)).submits
    (buffer,) = submit.buffers
    assert submit.fragment and not submit.queue_known
    assert not buffer.level_known and not buffer.size_stated and not is_placed(buffer.address)


@pytest.mark.parametrize("gap", ["...", "......", "...<snip>...", "[...]", "…", "// ...", "```\nthen\n```"])
def test_nothing_is_joined_across_a_gap(gap):
    text = f"```\nc0022000 00010100\n{gap}\n00000007 c0012d01 00000003 00000002\n```"
    capture = open_text(text)
    assert buffer_words(capture) == [PREDICATE[:2], DRAW]
    assert [buffer.after_gap for buffer in capture.submits[0].buffers] == [False, True]


@pytest.mark.parametrize(
    "text",
    [
        "c0022000 00010100 ... c0012d01 00000003 00000002",
        "c0022000 00010100 ...\nc0012d01 00000003 00000002",
        "u32 ib[] = { 0xc0022000, 0x10100, ..., 0xc0012d01, 3, 2 };",
        "u32 ib[] = { 0xc0022000, 0x10100,\n// ...\n0xc0012d01, 3, 2 };",
        "ib[0] = 0xc0022000\nib[1] = 0x10100\nib[9] = 0xc0012d01\nib[10] = 0x3\nib[11] = 0x2",
        "0x7ffe1000:\t0xc0022000\t0x00010100\n0x7ffe2000:\t0xc0012d01\t0x00000003\t0x00000002",
    ],
)
def test_other_marks_of_a_gap(text):
    assert buffer_words(open_text(text)) == [PREDICATE[:2], DRAW]


def test_a_paste_that_starts_inside_a_packet():
    capture = open_text(HEX_FORMS["plain"]([0xFFFF8001, 1, *DRAW, *FRAGMENT]))
    assert buffer_words(capture) == [DRAW + FRAGMENT]
    assert "2 dwords before the first whole packet" in said(capture)


def test_unreadable_memory_stays_unknown():
    capture = open_text("00000001`00020000  c0022000 ???????? 00001000 00000001")
    assert buffer_words(capture) == [[0xC0022000, None, 0x1000, 1]]


def test_a_debuggers_address_is_offered_and_not_assumed():
    text = HEX_FORMS["windbg dd"](FRAGMENT)
    assert not is_placed(open_text(text).submits[0].buffers[0].address)
    assert "0x100020000" in said(open_text(text))
    assert open_text(text, base=0xFFFF800000001000).submits[0].buffers[0].address == 0x800000001000


def test_rows_at_an_address_that_a_packet_calls_are_that_ib():
    caller = " ".join(f"{word:08x}" for word in call(0x100020000, 7))
    capture = open_text(f"00000001`00010000  {caller}\n" + HEX_FORMS["windbg dd"](FRAGMENT))
    assert buffer_words(capture) == [call(0x100020000, 7)]
    assert words_at(capture, 0x100020000) == FRAGMENT


def test_a_doubtful_byte_order_is_reported():
    capture = open_text("002002c0 00010100 00100000 01000000")
    assert buffer_words(capture) == [PREDICATE]
    assert "memory order" in said(capture)


def test_gdb_repeats():
    assert buffer_words(open_text("$1 = {0xc00b1000, 0x0 <repeats 12 times>}")) == [[0xC00B1000, *[0] * 12]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("u32 ib[] = {\n 0xc0022000,\n PRED_OP(1) | 4, 0, 0 };", "paste:3: cannot evaluate 'PRED_OP'"),
        ("c0022000 00010100\n00001000 0000O001 c0012d01", "paste:2: '0000O001' is not a hex number"),
        ("c0022000\n00010100\n0000l000\n00000001", "paste:3: '0000l000' is not a hex number"),
        ("c0022000 00010100\n000001000 00000001", "paste:2: '000001000' is not a dword"),
        ("0x1000:\t-1073602560\t65792\t4096\t1", "no hex dwords"),
    ],
)
def test_what_cannot_be_read_is_named(text, message):
    with pytest.raises(PreddbgError, match=message):
        open_text(text)
