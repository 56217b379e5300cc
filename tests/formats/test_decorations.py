"""Whatever is added to a dump, it gives the same dwords or a refusal that names the line and the cause."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from preddbg.capture.memory import Moment
from preddbg.errors import PreddbgError
from preddbg.formats.load import read_memory
from tests.formats.dumps import (
    DRAW,
    FRAGMENT,
    HEX_FORMS,
    PREDICATE,
    STREAMS,
    TEXT_FORMS,
    buffer_words,
    flat,
    open_bytes,
    open_text,
    region_words,
    said,
)

NAMED = re.compile("heading|line number|index|column|label|diff")


def before_lines(prefix, first=1):
    return lambda text: "".join(
        prefix.format(n) + line for n, line in enumerate(text.splitlines(True), first)
    )


def under(heading):
    return lambda text: f"{heading}\n{text}"


DECORATIONS = {
    "cat -n": before_lines("{:6}\t"),
    "an editor's numbers": before_lines("{:3} ", 98),
    "numbers and a tab": before_lines("{}\t", 9),
    "numbers and a bar": before_lines("{:4} | "),
    "numbers and a colon": before_lines("{}: ", 7),
    "padded numbers": before_lines("{:06} "),
    "grep -Hn": before_lines("logs/ib.txt:{}:", 40),
    "diff": lambda text: "--- /dev/null\n+++ b/ib.txt\n@@ -0,0 +1,9 @@\n" + before_lines("+")(text),
    "ISO times": before_lines("2025-01-02T03:04:05.{:07}Z "),
    "times with a zone": before_lines("2025-01-02 03:04:05,{:03}+01:00 "),
    "times of day": before_lines("03:04:05.{:03} "),
    "a logger": before_lines("[game] [info] "),
    "a logger with a count": before_lines("I/mydrv({:4}): "),
    "a container": before_lines("game_1  | "),
    "a name": before_lines("mydrv: "),
    "tabs for spaces": lambda text: text.replace(" ", "\t"),
    "tabs for runs of spaces": lambda text: re.sub("  +", "\t", text),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "upper case": lambda text: re.sub(r"\b0x[0-9a-f]+|\b[0-9a-f]{8}\b", lambda each: each[0].upper(), text),
    "a title": under("Frame 12, submit 3"),
    "a count": under("16"),
    "a time": under("12:30"),
    "an address and a size": under("0x100001000 (16 dwords)"),
    "a numbered title": under("IB 2: 0x1000"),
    "a ruler": under("          00 01 02 03 04 05 06 07 08 09 0A 0B 0C 0D 0E 0F"),
    "a ruler of dwords": under("Offset:  0  4  8  C"),
}
MEMORY = st.lists(st.sampled_from([0, 1, 2, 0x10, 0x80000000]), min_size=8, max_size=24).map(
    lambda words: [*words[:1], 0x1234, 0, 0x80000000, *words[1:]]
)
# The bytes of these have no order that memory could show.
MEMORY_FORMS = [name for name in HEX_FORMS if name != "xxd -g4"]


def same_or_refused(read, expected):
    try:
        assert read() == expected
    except PreddbgError as error:
        assert error.line and NAMED.search(error.cause), error


def attached(folder, text):
    (folder / "memory.txt").write_text(text, encoding="utf-8")
    regions = read_memory(folder / "memory.txt", 0x1000, Moment.AFTER)
    return [(region.address, region_words(region)) for region in regions]


@pytest.mark.parametrize("decoration", DECORATIONS)
@settings(max_examples=max(settings().max_examples // 25, 2))
@given(packets=STREAMS)
def test_decorated_streams(decoration, packets):
    packets = [PREDICATE, DRAW, *packets]
    for form in TEXT_FORMS.values():
        text = DECORATIONS[decoration](form(packets))
        same_or_refused(lambda text=text: buffer_words(open_text(text)), [flat(packets)])


@pytest.mark.parametrize("decoration", DECORATIONS)
@settings(max_examples=max(settings().max_examples // 25, 2))
@given(words=MEMORY)
def test_decorated_memory(tmp_path, decoration, words):
    for name in MEMORY_FORMS:
        text = DECORATIONS[decoration](HEX_FORMS[name](words))
        same_or_refused(lambda text=text: attached(tmp_path, text), [(0x1000, words)])


def table(row, per_row=1):
    def write(words):
        starts = range(0, len(words), per_row)
        cells = (" ".join(f"{word:08x}" for word in words[at : at + per_row]) for at in starts)
        return "".join(
            row.format(index=at, offset=4 * at, line=at // per_row + 1, words=text) + "\n"
            for at, text in zip(starts, cells, strict=True)
        )

    return write


TABLES = {
    "csv": lambda words: "index,value\n" + table("{index},0x{words}")(words),
    "semicolons": table("{index};{words}"),
    "a numbered list": table("{line}) {words}"),
    "an address above": lambda words: "Address: 0x1000\n" + table("{words}", 2)(words),
    "quoted": table('"{index}","0x{words}"'),
    "markdown": lambda words: "| at | dword |\n|---|---|\n" + table("| {offset:#x} | {words} |")(words),
    "index and offset": table("{index}\t{offset:#06x}\t{words}"),
    "decimal offsets": table("{offset} {words}", 4),
    "hex offsets": table("+{offset:x} {words}", 3),
    "line numbers": table("{line} {words}", 4),
    "a process number": table("4242 {words}", 4),
    "a log": lambda words: (
        "mydrv: submit 7\n" + table("mydrv: IB +{index} {words}", 3)(words) + "mydrv: ok\n"
    ),
    "a log with a short last line": table("IB: {words}", 13),
    "a log in hex": table("[gfx] dw {index:x} = {words}"),
    "remarks": table("{words} this is what it means"),
}


@pytest.mark.parametrize("name", TABLES)
def test_tables_and_logs_are_read(tmp_path, name):
    assert buffer_words(open_text(TABLES[name](FRAGMENT * 2))) == [FRAGMENT * 2]
    assert attached(tmp_path, TABLES[name]([0, 1] * 7)) == [(0x1000, [0, 1] * 7)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 5\n1 7\n2 0\n", ":1: the first column"),
        ("00000000 00000005\n00000001 00000007\n00000002 00000000\n", ":1: the first column"),
        ("index,value\n0,10\n1,0\n", ":2: the first column"),
        ("lo=00000001 hi=80000000\nlo=00000002 hi=80000000\n", ":1: the label"),
        ("20250102\n00000000 00000001 00000000 00000001\n", ":1: .* heading"),
        ("index,value\n", "no hex dump"),
        ("index,value\n0,\n1,\n", ":2: the heading"),
        ("0,N/A\n1,0x00000001\n2,0x00000000\n", ":1: this row"),
        ("0,0x00000000,a note\n1,0x00000001,b note\n", ":1: .* column"),
        ("7 00000000 00000001\n", ":1: the first column"),
        ("0x0000000a 10\n0x00000000 0\n", ":1: the last column"),
        ("4\n00000000 00000001 00000000 00000001\n", ":1: .* heading"),
        ("00 01 02 03 04 05 06 07\n00 00 00 00 01 00 00 00\n", ":1: .* heading"),
        ("00000000 00000001\nnext 00000002\n00000000 00000001\n", ":2: .* may or may not be data"),
        ("@@ -1,2 +1,2 @@\n 00000000\n-00000001\n+00000000\n", ":3: this is a diff"),
        ("u32 a[] = {0, 1};\n00000000 00000001\n", ":2: .* may or may not be data"),
    ],
)
def test_what_could_be_data_or_not_is_refused(tmp_path, text, message):
    with pytest.raises(PreddbgError, match=message):
        attached(tmp_path, text)


@pytest.mark.parametrize(
    "column",
    [
        "{index:08x}",
        "{offset:08d}",
        "{line:08d}",
        "0x{offset:08x}",
        "c0001{offset:03x}",
        "10412{index:03}",
        "{line}",
    ],
)
@pytest.mark.parametrize("gap", [" ", "  ", "\t", ", "])
@pytest.mark.parametrize("per_row", [1, 2, 3, 4, 7])
def test_a_column_on_either_side_is_never_data_even_in_its_shape(tmp_path, column, gap, per_row):
    words = [5, 0x80000000, 9, 0x80000000, 0, 0, 1] * 12
    for row in (column + gap + "{words}", "{words}" + gap + column):
        memory, stream = table(row, per_row)(words), table(row, per_row)(FRAGMENT * 12)
        same_or_refused(lambda text=memory: attached(tmp_path, text), [(0x1000, words)])
        same_or_refused(lambda text=stream: buffer_words(open_text(text)), [FRAGMENT * 12])


@pytest.mark.parametrize("per_row", [2, 4])
@given(words=st.lists(st.sampled_from([0, 1]), min_size=4, max_size=32))
def test_predicates_of_0_and_1_are_no_column(tmp_path, per_row, words):
    assert attached(tmp_path, table("{words}", per_row)(words)) == [(0x1000, words)]


def test_a_packet_on_each_row_has_no_column_however_its_last_dwords_count():
    words = [word for count in (1, 2, 3) for word in (0xC0002F00, count)]
    assert buffer_words(open_text(table("{words}", 2)(words))) == [words]


@pytest.mark.parametrize("begin", [0, 4, 5])
@pytest.mark.parametrize("samples", [0, 1, 4, 8])
def test_a_query_with_a_counter_on_each_row_has_no_address_column(tmp_path, begin, samples):
    words = [begin, 0x80000000, begin + samples, 0x80000000]
    assert attached(tmp_path, table("{words}", 2)(words)) == [(0x1000, words)]


@pytest.mark.parametrize("text", ["c0012d01 00000003\0 00000002\n", "c0012d01 00000003 00000002\0"])
def test_a_nul_in_text_is_named(tmp_path, text):
    with pytest.raises(PreddbgError, match="NUL byte on line 1"):
        open_bytes(tmp_path, text.encode())


@pytest.mark.parametrize("row", ["{line} {words}", "drv: IB +{index} {words}"])
def test_a_jump_in_a_column_is_a_gap(row):
    lines = table(row, 3)(DRAW * 6).splitlines(True)
    assert buffer_words(open_text("".join(lines[:2] + lines[3:]))) == [DRAW * 2, DRAW * 3]


@pytest.mark.parametrize(
    "text",
    [
        "constexpr std::array kA{0xc0002f00u, 10u};\nauto b = std::to_array({0xc0012d01, 3, 2});",
        "uint32_t a[2]{0xc0002f00, 10};\nib.insert(ib.end(), {0xc0012d01, 3, 2});",
        "uint32_t ibs[][3] = {\n{0xc0002f00, 10},\n{3221302529, 3, 2}};",
    ],
)
def test_every_array_is_read(text):
    assert buffer_words(open_text(text)) == [[0xC0002F00, 10], DRAW]


@pytest.mark.parametrize("form", ["mesa", "umr", "umr classic", "pal", "devcoredump", "xxd -e"])
def test_a_line_that_other_output_ran_into_is_never_passed_over_in_silence(form):
    text = TEXT_FORMS[form]([PREDICATE, DRAW, PREDICATE, DRAW])
    damaged = re.sub(r"(?m)^(?=.*c0012d01)", "loading 50% ", text, count=1)
    capture = open_text(damaged)
    assert re.search("Left out|gap", said(capture))
    assert not any(words[:5] == [*PREDICATE, 3] for words in buffer_words(capture))


def test_a_second_format_in_one_text_is_named():
    assert "also holds pal text" in said(open_text(TEXT_FORMS["mesa"]([DRAW]) + TEXT_FORMS["pal"]([DRAW])))
