"""Run small scripts, and read the results in a few letters."""

import struct

import pytest

from preddbg.d3d11x.script import compile_script
from preddbg.emulator.run import emulate
from preddbg.errors import PreddbgError
from preddbg.pm4.chip_table import find_chip

CONSOLES = ("xbox-one", "xbox-one-x")
IF_VISIBLE = "D3D11X_SET_PREDICATION_FROM_QUERY_SKIP_IF_VISIBLE"
IF_INVISIBLE = "D3D11X_SET_PREDICATION_FROM_QUERY_SKIP_IF_INVISIBLE"
WAIT = "D3D11X_SET_PREDICATION_FROM_QUERY_HINT_WAIT_IF_PENDING"
UNTRACKED = "D3D11X_SET_PREDICATION_BUFFER_NO_HAZARD_TRACKING"
DRAW = "c->Draw(3, 0);\n"


def compiled(text, chip=None, switches=None):
    return compile_script(text, "test.cpp", find_chip(chip) if chip else None, switches=switches)


def traced(text, chip=None, switches=None):
    return emulate(compiled(text, chip, switches))


def decisions(trace):
    return [trace.work_decision(index) for index in range(len(trace.work))]


def verdicts(text, chip=None, switches=None):
    """D is drawn, S skipped, ? unknown and X unreached. A race is in lower case."""
    letters = [("DS?X"[each.verdict], each.race) for each in decisions(traced(text, chip, switches))]
    return "".join(letter.lower() if race else letter for letter, race in letters)


def levels(text):
    trace = traced(text)
    return [trace.steps.visit(step).level.label for step in trace.work.steps]


def refusal(text):
    with pytest.raises(PreddbgError) as caught:
        compiled(text)
    return caught.value


def calls(capture, name):
    return [call for call in capture.calls if call.name == name]


def address_of(capture, name):
    return next(symbol.address for symbol in capture.symbols if symbol.name == name)


def dwords(capture, call):
    """A call's packets after its marker, in hex."""
    region = next(each for each in capture.submits[0].memory if each.address <= call.address < each.end)
    words = struct.unpack_from(f"<{call.size_dwords}I", region.data, call.address - region.address)
    return " ".join(f"{word:08X}" for word in words[2:])


def predicate_offsets(text, switches=None):
    """The byte offsets that a script's SetPredicationBuffer calls read, in the order of the calls."""
    found = sorted(
        calls(compiled(text, switches=switches), "SetPredicationBuffer"), key=lambda call: call.order
    )
    return [use.offset_bytes for call in found for use in call.buffers]


def write_query(offset, buffer="q", query="OCCLUSION", index=0):
    return f"c->WriteQuery(D3D11_QUERY_{query}, {index}, 0, {buffer}, {offset}, 256);\n"


def measured(samples, offset=0):
    """A query over one draw."""
    note = "" if samples is None else f" // @samples {samples}"
    return f"{write_query(offset)}c->Draw(3, 0);{note}\n{write_query(offset + 8)}"


def from_query(flags, offset=0, query="OCCLUSION"):
    return f"c->SetPredicationFromQuery(D3D11_QUERY_{query}, q, {offset}, {flags});\n"


def from_buffer(offset=0, flags=0, buffer="b", context="c"):
    return f"{context}->SetPredicationBuffer({buffer}, {offset}, {flags});\n"
