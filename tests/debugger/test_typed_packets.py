"""Packets and fields as people type them. The expected dwords are from AMD's packet layouts."""

import json

import pytest

from preddbg import Debugger
from preddbg.cli import run as run_command
from preddbg.debugger import typed_packets
from preddbg.errors import PreddbgError
from preddbg.pm4.chip_table import find_chip
from preddbg.pm4.decode import decode
from tests import streams as s

CS_FLUSH = (0xC0004600, 0x407)


def debugger_of(*stream, **options):
    return Debugger(s.capture(list(stream) or [s.draw()], **options))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("c0004600 407", CS_FLUSH),
        ("\ufeff{ 0xC0004600u, 0x00000407U };  // wait\r\n", CS_FLUSH),
        ("C0004600\n\n00000407 # wait", CS_FLUSH),
        ("event_write event = cs_partial_flush", CS_FLUSH),
        ("PKT3_EVENT_WRITE event=7 predicate=1", (0xC0004601, 0x407)),
        ("SET_CONTEXT_REG register=DB_COUNT_CONTROL data=1, 0x20", (0xC0026900, 1, 1, 0x20)),
        ("PFP_SYNC_ME\nc0004600 407", (0xC0004200, 0, *CS_FLUSH)),
    ],
)
def test_packets_are_read_from_hex_or_by_name(text, expected):
    assert typed_packets.typed_dwords(debugger_of().trace, text) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\nDRAW_FAST", "line 2: 'DRAW_FAST' is neither"),
        ("1c0004600", "does not fit"),
        ("EVENT_WRITE evnt=7", "has event"),
        ("EVENT_WRITE event=64", "cannot hold"),
        ("NOP predicate=2", "cannot hold"),
        ("0 " * 400_000, "at most"),
    ],
    ids=lambda text: text[:20],
)
def test_a_slip_is_named(text, cause):
    with pytest.raises(PreddbgError, match=cause):
        typed_packets.typed_dwords(debugger_of().trace, text)


@pytest.mark.parametrize("chip", ["tahiti", "bonaire", "vega10", "navi21", "navi48"])
def test_every_template_reads_back_as_its_packet(chip):
    trace = debugger_of(chip=find_chip(chip)).trace
    generation = trace.chip.generation
    for name in typed_packets.opcodes_by_name(generation):
        dwords = typed_packets.typed_dwords(trace, typed_packets.template(name, generation))
        packet = decode(dwords, generation)
        assert (packet.name, packet.size_dwords) == (name, len(dwords))


def test_a_field_of_a_register_changes_only_its_own_bits():
    debugger = debugger_of(s.packet(0x69, 1, 0x11000100), s.draw())
    field = next(
        each for each in debugger.analysis.names.packet(1).fields if each.name == "PERFECT_ZPASS_COUNTS"
    )
    debugger.what_if.set(typed_packets.with_typed_field(debugger.trace, 1, field, "1"))
    assert debugger.packet(1).dwords[2] == 0x11000102
    with pytest.raises(PreddbgError, match="cannot hold"):
        typed_packets.with_typed_field(debugger.trace, 1, field, "2")


def test_list_marks_the_edits(tmp_path, capsys):
    debugger, path = debugger_of(s.IF_P, s.draw_if(), s.CLEAR), tmp_path / "edited.pdcap"
    debugger.what_if.disable(1)
    debugger.what_if.toggle_predicate(2)
    debugger.what_if.insert(2, CS_FLUSH, after=True)
    debugger.save(path)
    run_command(["list", str(path), "--json"])
    rows = json.loads(capsys.readouterr().out)["packets"]
    assert [row["edit"] for row in rows] == ["disabled", "edited", "inserted", None]
    assert rows[2]["address"] is None
    run_command(["list", str(path)])
    disabled = capsys.readouterr().out.splitlines()[2]
    assert "SET_PREDICATION" in disabled and "[disabled]" in disabled


def test_edits_beside_an_insertion_outlive_a_reload(tmp_path):
    path = tmp_path / "frame.txt"
    path.write_text("c0004200 00000000\nc0004600 00000407\nc0004600 00000410\nc0012d00 00000003 00000002\n")
    debugger = Debugger.open(path)
    first = debugger.packets()[0].step
    debugger.what_if.insert(first, CS_FLUSH)
    debugger.what_if.disable(first + 2)
    edits = debugger.what_if.edits
    debugger.reload()
    assert debugger.what_if.edits == edits
