import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from preddbg.capture.memory import Moment
from preddbg.errors import PreddbgError
from preddbg.formats.load import read_memory
from tests.formats.dumps import FRAGMENT, HEX_FORMS, QWORD_FORMS, binary, flat, region_words

FORMS = HEX_FORMS | QWORD_FORMS
VALID = 0x80000000
ADDRESS = 0x300001000


def attach(folder, data, address=ADDRESS, name="memory"):
    (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return [
        (region.address, region_words(region)) for region in read_memory(folder / name, address, Moment.AFTER)
    ]


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=settings().max_examples * 15 // 50)
@given(counts=st.lists(st.one_of(st.none(), st.integers(0, 1 << 24)), min_size=2, max_size=16))
def test_query_counters_in_every_form(tmp_path_factory, form, counts):
    words = flat([0, 0] if count is None else [count, VALID] for count in counts)
    assert attach(tmp_path_factory.getbasetemp(), FORMS[form](words)) == [(ADDRESS, words)]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("words", [[1, 0], [0, 0], [0] * 8, [0] * 16, [0] * 64, [1, 0, 7, 0], [*FRAGMENT, 0]])
def test_predicate_words_and_ibs_in_every_form(tmp_path, form, words):
    assert attach(tmp_path, FORMS[form](words)) == [(ADDRESS, words)]


@pytest.mark.parametrize(
    "data",
    [
        bytes(64),
        b"\1\0\0\0",
        b"AAAA",
        b"1234",
        b"abcdabcd",
        b"    ",
        b"good day",
        b"\xff" * 16,
        b"\xff\xfe\0\0",
    ],
)
def test_binary_that_looks_like_something_else(tmp_path, data):
    assert attach(tmp_path, data) == [(ADDRESS, list(memoryview(data).cast("I")))]


def test_only_the_name_says_that_memory_is_packed(tmp_path):
    assert attach(tmp_path, binary([0x00088B1F, VALID])) == [(ADDRESS, [0x00088B1F, VALID])]
    assert attach(tmp_path, gzip.compress(binary([5, 6])), name="m.bin.gz") == [(ADDRESS, [5, 6])]


@pytest.mark.parametrize(("text", "words"), [("1\n", [1]), ("0", [0]), ("00000001", [1]), ("0x10", [0x10])])
def test_one_typed_word(tmp_path, text, words):
    assert attach(tmp_path, text) == [(ADDRESS, words)]


def test_a_debuggers_rows_keep_their_distance(tmp_path):
    text = "00000001`00020000  00000001 ????????\n00000001`00020100  00000002 00000003\n"
    own = [(0x100020000, [1, None]), (0x100020100, [2, 3])]
    assert attach(tmp_path, text) == [(ADDRESS, [1, None]), (ADDRESS + 0x100, [2, 3])]
    assert attach(tmp_path, text, None) == own
    assert attach(tmp_path, text, 0x100020104) == own


def test_the_moment_is_kept_and_the_address_cut_to_48_bits(tmp_path):
    (tmp_path / "m").write_text("00000001 00000000\n")
    (region,) = read_memory(tmp_path / "m", 0xFFFF800000001000, Moment.BEFORE)
    assert (region.address, region.moment, region.lines) == (0x800000001000, Moment.BEFORE, b"")


@pytest.mark.parametrize(
    ("data", "address", "message"),
    [
        (bytes(8), None, "no addresses"),
        (HEX_FORMS["xxd"]([1, 2]), None, "no addresses"),
        (bytes(8), 0x1002, "multiple of 4"),
        (b"", ADDRESS, "empty"),
        (b"\0\1", ADDRESS, "less than one dword"),
        (bytes(8), (1 << 48) - 4, "48-bit"),
        ("00000001\n...\n00000002\n", ADDRESS, "gap has no address"),
        ("the begin counter is 0x80000010\n", ADDRESS, "no hex dump"),
        ("0x7ffe1000:\t10\t0\t25\t0\n", ADDRESS, "decimal"),
        ("00000001 00000002\n".encode("utf-16-le"), ADDRESS, "UTF-16"),
    ],
)
def test_refusals(tmp_path, data, address, message):
    with pytest.raises(PreddbgError, match=f"^memory.*{message}"):
        attach(tmp_path, data, address)
