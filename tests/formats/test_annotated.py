"""Annotated hex, as people type, paste and damage it."""

import pytest

from preddbg import Debugger, PreddbgError, Verdict
from preddbg.capture.inputs import Edits, Insertion
from preddbg.capture.model import Queue
from preddbg.debugger.as_text import steps_as_text
from tests import streams as s

TEXT = """#@ preddbg 1
#@ chip chip=bonaire
#@ submit queue=gfx
#@ memory va=0x300000 words=00000000,00000000
# the query
c0024600 00000115 00200000 00000000
#@ draw samples=0
c0012d00 00000003 00000002
c0024600 00000115 00200008 00000000  # its end
c0012000 00200000 00010100
c0012d01 00000003 00000002
c0012000 00300000 00030000
c0012d01 00000003 00000002
#@ end
"""


def verdicts(debugger):
    return [each.verdict.label for each in debugger.draws()]


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "  \n\n"),
        "".join(f"> {line}\n" for line in TEXT.splitlines()),
        "".join(f"    {line}\n" for line in TEXT.splitlines()),
        f"At deadbeef:\n```\n{TEXT}```\nafter `pCtx->Draw(3, 0);`\nc0012d00 00000003 00000002\n",
    ],
)
def test_the_chip_memory_and_counts_are_read(text):
    debugger = Debugger.from_text(text)
    assert verdicts(debugger) == ["drawn", "skipped", "drawn"]
    assert debugger.trace.chip.name == "bonaire"
    assert debugger.capture.submits[0].queue is Queue.GFX
    assert "deadbeef" not in debugger.capture.source.text


def test_a_packet_has_its_line():
    assert Debugger.from_text(TEXT).draw(1).packet.line == 8


def test_without_the_first_line_the_others_are_comments():
    assert verdicts(Debugger.from_text(TEXT.replace("#@ preddbg 1\n", ""))) == ["drawn", "unknown", "unknown"]


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("#@ end\n", "", 1, "cut short"),
        ("preddbg 1", "preddbg 2", 1, "newer"),
        ("#@ end\n", f"#@ end\n{TEXT}", 15, "second capture"),
        ("samples=0", "sample=0", 7, "sample"),
        ("samples=0", "samples=-1", 7, "samples"),
        ("#@ draw", "#@ drew", 7, "not a known kind"),
        (" words=", "\nwords=", 4, "no dword"),
        ("00200008", "0020008", 9, "no dword"),
        ("#@ chip chip=bonaire\n", "", 1, "chip is not named"),
        ("va=0x300000", "va=0x300000 lines=[1]", 4, "lines"),
    ],
)
def test_damage_is_refused_with_its_line(old, new, line, message):
    with pytest.raises(PreddbgError, match=message) as raised:
        Debugger.from_text(TEXT.replace(old, new))
    assert raised.value.line == line


def test_it_is_opened_alone(tmp_path):
    (tmp_path / "a.hex").write_text(TEXT)
    (tmp_path / "b.hex").write_text("c0012d00 00000003 00000002\n")
    with pytest.raises(PreddbgError, match="alone"):
        Debugger.open(tmp_path / "a.hex", tmp_path / "b.hex")


def copied(capture, steps=None):
    debugger = Debugger(capture)
    return Debugger.from_text(steps_as_text(debugger.analysis, steps or range(len(debugger.trace.steps))))


def test_a_copy_keeps_its_levels_addresses_and_dwords():
    inner = [s.draw(), s.PFP_SYNC]
    capture = s.capture([s.CLEAR, s.call(s.IB2, inner), s.draw_if()], s.placed(s.IB2, inner))
    rows = [
        [(p.level, p.address, p.dwords) for p in each.packets()]
        for each in (Debugger(capture), copied(capture))
    ]
    assert rows[0] == rows[1]


def test_what_a_filter_left_out_of_a_copy_is_unknown():
    capture = s.capture([*s.query(s.draw(5)), s.IF_Q, s.draw_if()])
    assert copied(capture, [1, 3, 4, 5]).draw(1).verdict is Verdict.UNKNOWN


def test_a_copied_range_takes_in_what_was_inserted():
    edits = Edits((Insertion(0, s.IB + 40, tuple(s.dispatch())),))
    capture = s.capture([s.write(s.P, 0), s.cond_exec(s.P, 3), s.draw(), s.draw()], edits=edits)
    assert verdicts(copied(capture)) == ["skipped", "skipped", "drawn"]


def test_a_copy_from_inside_a_range_or_a_call_does_not_say_that_it_runs():
    inner = [s.cond_exec(s.P, 5), s.PFP_SYNC, s.draw(), s.draw()]
    capture = s.capture([s.IF_Q, s.predicated(s.call(s.IB2, inner))], s.placed(s.IB2, inner), s.words(s.P, 0))
    assert [verdicts(copied(capture, [step])) for step in (5, 6)] == [["unknown"], ["unknown"]]
