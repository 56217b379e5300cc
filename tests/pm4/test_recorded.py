"""The decoder and encoder against the bytes, and the text, of Mesa's drivers."""

import re
import struct
from functools import cache
from zipfile import ZipFile

import pytest

from preddbg.pm4.decode import decode
from preddbg.pm4.describe import describe
from preddbg.pm4.encode import encode
from preddbg.pm4.header import size_dwords
from preddbg.pm4.layouts import LAYOUTS
from preddbg.pm4.opcodes import DISPATCH_OPS, DRAW_OPS, Op, is_known
from tests.cases import CASE_NAMES, MESA_DUMP_NAMES, case_path, expected_work, load_case, mesa_dump

# Bits that drivers set and that no field names, by dword.
UNNAMED_BITS = {
    "ACQUIRE_MEM": {0: 0x2, 1: 0x20000, 7: 0x10000},  # shader type; a second enable for the pixel wait; SEQ
    "SET_BASE": {0: 0x2},
    "RELEASE_MEM": {1: 0x4020F000},  # scalar cache, metadata and L1 actions
    "SET_CONTEXT_REG_PAIRS": {0: 0x4},  # reset_filter_cam
    "SET_SH_REG_PAIRS": {0: 0x4},
    "SET_UCONFIG_REG_PAIRS": {0: 0x4},
    "SURFACE_SYNC": {1: 0x7FC0},  # which targets' bases to wait for
}


@cache
def recorded_packets(name):
    """Map (submit, address) to the dwords of each packet in the case's IBs."""
    packets = {}
    with ZipFile(case_path(name)) as archive:
        for member in archive.namelist():
            if found := re.fullmatch(r"s(\d+)-ib-(\w+)\.bin", member):
                dwords = [dword for (dword,) in struct.iter_unpack("<I", archive.read(member))]
                index = 0
                while index < len(dwords):
                    size = size_dwords(dwords[index])
                    packets[int(found[1]), int(found[2], 16) + 4 * index] = tuple(
                        dwords[index : index + size]
                    )
                    index += size
                assert index == len(dwords)
    return packets


@pytest.mark.parametrize("name", CASE_NAMES)
def test_encoding_the_decoded_fields_gives_the_drivers_bytes(name):
    generation = load_case(name).chip.generation
    for dwords in set(recorded_packets(name).values()) - {(0x80000000,)}:  # gfx6 pads with type 2
        packet = decode(dwords, generation)
        assert is_known(packet.opcode, generation)
        assert not describe(packet, hex).startswith(("too short", "cut off"))
        ignored = dict(UNNAMED_BITS.get(packet.name, {}))
        ignored |= {
            field.dword + 1: 0xFFFF0000 for field in packet.fields if field.is_address and generation >= 90
        }
        if packet.name == "DMA_DATA" and packet.label("dst_sel") == "nowhere":
            ignored |= {4: 0xFFFFFFFF, 5: 0xFFFFFFFF}
        if packet.name in LAYOUTS:
            again = encode(
                Op(packet.opcode), generation, predicated=packet.predicated, data=packet.data, **packet.values
            )
            differences = [
                (a ^ b) & ~ignored.get(i, 0) for i, (a, b) in enumerate(zip(again, dwords, strict=True))
            ]
            assert not any(differences), packet


@pytest.mark.parametrize("name", CASE_NAMES)
def test_work_has_the_counts_that_the_application_asked_for(name):
    generation = load_case(name).chip.generation
    for work in expected_work(name):
        packet = decode(recorded_packets(name)[work["submit"], int(work["packet"], 16)], generation)
        assert packet.opcode in {"draw": DRAW_OPS, "dispatch": DISPATCH_OPS}.get(
            work["kind"], DRAW_OPS | DISPATCH_OPS
        )
        if packet.name == "DISPATCH_DIRECT" and "groups" in work:
            assert [packet.get(axis) for axis in "xyz"] == work["groups"]
        if packet.name in ("DRAW_INDEX_AUTO", "DRAW_INDEX_2") and "vertices" in work:
            assert (packet.get("vertex_count") or packet.get("index_count")) == work["vertices"]


@pytest.mark.parametrize("name", MESA_DUMP_NAMES)
def test_packets_and_registers_have_mesas_names(name):
    generation = load_case(name).chip.generation
    text = re.sub(r"\x1b\[[\d;]*m", "", mesa_dump(name))
    blocks = re.findall(r"^(c0[0-9a-f]{6}) (\w+).*:\n((?:(?!c0[0-9a-f]{6} \w+.*:\n).*\n)*)", text, re.M)
    registers_seen = 0
    for header, mesa_name, body in blocks:
        dwords = [int(word, 16) for word in [header, *re.findall(r"^([0-9a-f]{8}) ", body, re.M)]]
        packet = decode(dwords, generation)
        assert packet.name == mesa_name.replace("_CIK", "")
        if packet.name in ("SET_CONTEXT_REG", "SET_SH_REG"):
            ours = {(field.value, field.name) for field in packet.fields}
            for value, register in re.findall(r"^([0-9a-f]{8}) +([A-Z]\w+) <-", body, re.M)[
                : len(packet.data)
            ]:
                assert (int(value, 16), register) in ours
                registers_seen += 1
    assert registers_seen > 50
