from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from preddbg.analysis.filter import FilterError, complete, match
from preddbg.analysis.run import Analysis
from preddbg.analysis.totals import totals
from preddbg.capture.source import Label, LabelKind
from preddbg.emulator.run import emulate
from tests import streams as s
from tests.debugger.scenes import frame, script

TRACE = frame().trace
SCRIPT = script()


def steps(text, trace=TRACE):
    return np.flatnonzero(match(Analysis(trace), text)).tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("draw and skipped", [8, 11]),
        ("Skipped DRAW", [8, 11]),
        ("level == ib2", [7, 8, 10, 11]),
        ("level < ib1", [0]),
        ("ib2 && !predicated || step = 1", [1, 7, 10]),
        ("ib2 and not (skipped or step == 7)", [10]),
        ("not draw and step < 3", [0, 1, 2]),
        ("vertices > 2", [3, 7, 8, 10, 11]),
        ("vertices != 3", []),
        ("samples == 0", [3]),
        ("draw == 7", [14]),
        ("draw in 2..3", [7, 8]),
        ("dwords == 10", [14]),
        ("opcode == 0x37", [13]),
        ("queue == gfx and submit == 0 and step > 14", [15]),
        ("writes 0x100001000..0x100001080", [2, 4]),
        ("writes 0x100001000..0x100001008", [2]),
        ("writes 0x100001000+8", [4]),
        ("reads 0x100001030", [5]),
        ("0x100002000", [13]),
        ("address in 0x100030000..0x10003000c", [7, 10]),
        ("set_predication", [5, 12]),
        ("PKT3_WRITE_DATA", [13]),
        ("zpass", [5]),
        ("ZPASS_DONE", [2, 4]),
        ('"_multi"', [14]),
        ("DB_COUNT_CONTROL", [1, 15]),
        ("writes DB_COUNT_CONTROL", [1, 15]),
        ("DB_COUNT_CONTROL == 1", [15]),
        ("DB_COUNT_CONTROL.ZPASS_ENABLE == 1 and step < 3", [1, 2]),
        ("  ", list(range(16))),
    ],
)
def test_matches(text, expected):
    assert steps(text) == expected


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("pQuery", {3, 5, 6}),
        ("writes pQuery+8", {5}),
        ("reads pQuery", {6}),
        ("WriteQuery", {3, 5}),
        ('"draw(900"', {7}),
        ("line in 8..9", {8, 9}),
        ("vertices > 100", {7}),
    ],
)
def test_a_scripts_names(text, lines):
    assert {packet.line for packet in SCRIPT.packets(text)} == lines


@pytest.mark.parametrize(
    ("text", "column", "said"),
    [
        ("draw and skiped", 10, "Did you mean `skipped`"),
        ("draw and", 9, "a condition is missing"),
        ("(draw", 6, r"`\)` is missing"),
        ("draw)", 5, r"not `\)`"),
        ("level == ib3", 10, "ring, ib1, ib2"),
        ("vertices", 1, "needs a comparison"),
        ("verts > 3", 1, "not a quantity"),
        ("vertices > 1k", 12, "not a number"),
        ("step == " + "9" * 30, 9, "too large"),
        ("draw & skipped", 6, "write `and`"),
        ('draw "Shadow', 6, "not closed"),
        ("writes 0x20..0x10", 14, "empty"),
        ("draw 3", 6, "draw == 3"),
        ("!" * 500 + "draw", 1, "nests"),
        ("draw " * 1000, 2001, "at most"),
    ],
)
def test_errors_point_at_the_column(text, column, said):
    with pytest.raises(FilterError, match=said) as raised:
        match(Analysis(TRACE), text)
    assert raised.value.column == column


@pytest.mark.parametrize(
    ("text", "start", "first"),
    [
        ("draw and sk", 9, "skipped"),
        ("level == ", 9, "ring"),
        ("vertices ", 9, "=="),
        ("draw a", 5, "and"),
        ("writes pq", 7, "pQuery"),
        ("(db_count_c", 1, "DB_COUNT_CONTROL"),
        ("DB_COUNT_CONTROL.perf", 0, "DB_COUNT_CONTROL.PERFECT_ZPASS_COUNTS"),
    ],
)
def test_completion(text, start, first):
    found = complete(Analysis(SCRIPT.trace), text + " rest", len(text))
    assert (found.start, found.choices[0]) == (start, first)


PIECES = 'draw not and or ( ) == < in .. + writes reads 0x10 7 level address pQuery DB_COUNT_CONTROL . "a" \''


@given(st.one_of(st.text(), st.lists(st.sampled_from(PIECES.split()), max_size=7).map(" ".join)))
def test_any_text_gives_a_mask_or_a_message(text):
    assert complete(Analysis(SCRIPT.trace), text).start <= len(text)
    with suppress(FilterError):
        assert match(Analysis(SCRIPT.trace), text).shape == (len(SCRIPT.trace.steps),)


def push(text):
    data = text.encode().ljust(16, b"\0")
    return s.packet(0x10, 0x68750001, *np.frombuffer(data, "<u4").tolist())


def test_markers_name_regions_with_totals():
    pop, big = s.packet(0x10, 0x68750002), s.predicated(s.packet(0x2D, 900, 2))
    stream = [pop, s.IF_P, push("Shadows"), big, push("Cascade 1"), s.draw_if(), pop, pop, s.draw()]
    trace = s.run(stream, s.words(s.P, 0))
    assert steps("Shadows and draw", trace) == [4, 6]
    assert steps('"cascade 1"', trace) == [5, 6, 7]
    assert complete(Analysis(trace), '"casc').choices == ('"Cascade 1"',)
    outer, inner = Analysis(trace).markers.path(6)
    assert (outer.text, outer.last_step, inner.parent, Analysis(trace).markers.path(9)) == (
        "Shadows",
        8,
        outer,
        [],
    )
    assert str(totals(Analysis(trace))) == "2 of 3 skipped; saved 903 vertices"
    assert totals(Analysis(trace), inner.first_step, inner.last_step).vertices_saved == 3


def test_labels_are_markers_too():
    labels = (Label(0, s.IB + 12, LabelKind.PUSH, "Sky\x1b"),)
    trace = emulate(replace(s.capture([s.draw()] * 3), labels=labels))
    assert steps("sky", trace) == [2, 3]
    assert Analysis(trace).markers.regions[0].text == "Sky "


def test_totals_do_not_count_a_race_as_skipped():
    trace = s.run([*s.query(), s.predicate(s.ZPASS, s.Q, wait=False), s.draw_if(), s.draw()])
    assert str(totals(Analysis(trace))) == "0 of 2 skipped, 1 in a race"


def test_a_skipped_wait_reads_nothing():
    stream = [s.IF_P, s.predicated(s.wait(s.FENCE, 1)), s.wait(s.FENCE, 1)]
    assert match(Analysis(s.run(stream, s.words(s.P, 0))), f"reads {s.FENCE:#x}").nonzero()[0].tolist() == [3]
