"""A number or an address means the same wherever it is typed."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from preddbg import Debugger, PreddbgError
from preddbg.formats.native import read_native
from preddbg.numerals import parse_counts, parse_hex, parse_number
from tests.command_line import preddbg
from tests.debugger.scenes import SCRIPT, script


@given(st.integers(0, (1 << 64) - 1))
def test_every_spelling(number):
    counts = (f" {number} ", f"{number:,}", f"{number:_}", f"{number:025}", f"{number:#X}", f"{number:#_x}")
    assert set(map(parse_number, counts)) == {number}
    windbg = f"{number >> 32:08x}`{number & 0xFFFFFFFF:08x}"
    assert set(map(parse_hex, (f"{number:x}", f"{number:#018X}", f"\u00a0{number:#_x}\n", windbg))) == {
        number
    }


@pytest.mark.parametrize(
    "text", ["", "_", "-4", "+4", "1.5", "1,2", "1 2", "0x", "ff", "1e3", "٣", "9" * 5000]
)
def test_what_is_no_number(text):
    with pytest.raises(PreddbgError, match=r"^.{,42} is not a whole number"):
        parse_number(text)


@pytest.mark.parametrize("text", ["", "-4", "0x", "0x0x1", "g", "1,000", "0x1" + "0" * 16])
def test_what_is_no_address(text):
    with pytest.raises(PreddbgError, match="not a hex number"):
        parse_hex(text)


@pytest.mark.parametrize(
    ("text", "db_count", "counts"),
    [("7", 1, 7), ("1,200", 4, 1200), ("1,200", 2, [1, 200]), ("1, 0x10 3/4", 4, [1, 16, 3, 4])],
)
def test_a_total_or_counts_by_db(text, db_count, counts):
    assert parse_counts(text, db_count) == counts


@pytest.fixture
def source(tmp_path):
    (tmp_path / "frame.cpp").write_text(SCRIPT)
    return tmp_path / "frame.cpp"


def edits_from(source, *options):
    assert preddbg("convert", source, "-o", source.with_suffix(".pdcap"), *options).status == 0
    return read_native(source.with_suffix(".pdcap")).saved.edits


@pytest.mark.parametrize("place", ["pFlag", "pFlag + 0x10", "pFlag+08", "1000+4", "ffff8000`00001000"])
def test_the_options_make_the_edits_that_the_api_does(source, place):
    debugger = Debugger.open(source)
    debugger.what_if.word(place, 1200)
    debugger.what_if.samples(1, np.array([1, 2, 3, 4]))
    options = (
        "--word",
        f"{place}=5",
        "--word",
        f"{place}=1,200",
        "--samples",
        "1=9",
        "--samples",
        "1=1,2,3,4",
    )
    assert edits_from(source, *options) == debugger.what_if.edits


@pytest.mark.parametrize(
    ("option", "method", "arguments"),
    [
        ("--samples=1=1,2", "samples", (1, [1, 2])),
        ("--samples=1=0x1000000000000", "samples", (1, 1 << 48)),
        ("--samples=9=1", "samples", (9, 1)),
        ("--word=pFlag+2=1", "word", ("pFlag+2", 1)),
        ("--word=pFlga=1", "word", ("pFlga", 1)),
        ("--word=pFlag=0x100000000", "word", ("pFlag", 1 << 32)),
    ],
)
def test_the_options_refuse_what_the_api_does_in_its_words(source, option, method, arguments):
    with pytest.raises(PreddbgError) as caught:
        getattr(script().what_if, method)(*arguments)
    result = preddbg("draws", source, option)
    assert result.status == 2 and caught.value.cause in result.err


@pytest.mark.parametrize("count", [1.5, "12", None])
def test_the_api_takes_only_whole_numbers(count):
    with pytest.raises(PreddbgError, match="whole number"):
        script().what_if.samples(1, count)


def test_a_capture_file_spells_an_address_as_the_options_do(tmp_path):
    ibs = [{"va": "ffff8000`00001000", "dwords": 0}]
    (tmp_path / "capture.json").write_text(json.dumps({"chip": "ps4", "submits": [{"ibs": ibs}]}))
    assert read_native(tmp_path).submits[0].buffers[0].address == 0x8000_0000_1000
