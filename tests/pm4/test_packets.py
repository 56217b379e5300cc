"""Single packets, with dwords worked out by hand from AMD's layouts."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from preddbg.pm4.chips import Generation
from preddbg.pm4.decode import decode
from preddbg.pm4.describe import describe
from preddbg.pm4.encode import encode
from preddbg.pm4.enums import Event, PredicateOp
from preddbg.pm4.header import size_dwords
from preddbg.pm4.layouts import LAYOUTS
from preddbg.pm4.markers import Marker, MarkerKind, read_marker
from preddbg.pm4.opcodes import Op

GFX6, GFX7, GFX8, GFX9, GFX10, GFX10_3, GFX11, GFX12 = Generation
DB_COUNT_CONTROL = 0x28004


def words(text):
    return tuple(None if word == "?" else int(word, 16) for word in text.split())


ZPASS = {"op": PredicateOp.ZPASS, "address": 0x123456700}
CONTROL = {"event": Event.PIXEL_PIPE_STAT_CONTROL, "stride": 2}
VECTORS = [
    (Op.SET_PREDICATION, GFX7, ZPASS, "C0012000 23456700 00010001", "skip if 0x123456700 is visible; wait"),
    (Op.SET_PREDICATION, GFX9, ZPASS, "C0022000 10000 23456700 1", "skip if 0x123456700 is visible; wait"),
    (Op.SET_PREDICATION, GFX7, {}, "C0012000 0 0", "off"),
    (Op.SET_PREDICATION, GFX8, {"op": 1, "address": 16, "action": 1, "hint": 1, "continued": 1},
     "C0012000 10 80011100", "continued: and 0x10 is not visible; no wait"),
    (Op.SET_PREDICATION, GFX8, {"op": 2, "address": 32, "action": 1},
     "C0012000 20 20100", "skip if 0x20 overflowed"),
    (Op.SET_PREDICATION, GFX8, {"op": 2, "address": 32, "action": 1, "continued": 1},
     "C0012000 20 80020100", "continued: or 0x20 overflowed"),
    (Op.SET_PREDICATION, GFX10, {"op": 4, "address": 4, "action": 1},
     "C0022000 40100 4 0", "skip if 0x4 is zero (32-bit)"),
    (Op.SET_CONTEXT_REG, GFX7, {"register": DB_COUNT_CONTROL, "data": (0x33000300,)},
     "C0016900 1 33000300", "DB_COUNT_CONTROL: counting on"),
    (Op.SET_CONTEXT_REG, GFX7, {"register": DB_COUNT_CONTROL, "data": (0,)},
     "C0016900 1 0", "DB_COUNT_CONTROL: counting off"),
    (Op.SET_CONTEXT_REG, GFX6, {"register": DB_COUNT_CONTROL, "data": (0,)},
     "C0016900 1 0", "DB_COUNT_CONTROL: counting on"),
    (Op.EVENT_WRITE, GFX7, {"event": Event.PIXEL_PIPE_STAT_RESET}, "C0004600 3A", "reset the counters"),
    (Op.EVENT_WRITE, GFX7, {"event": Event.CS_PARTIAL_FLUSH}, "C0004600 407", "wait for compute shaders"),
    (Op.EVENT_WRITE, GFX7, CONTROL | {"db_mask": 0xFF},
     "C0024600 138 7FC00 0", "select counter 0 of DBs 0xff, 16 bytes apart"),
    (Op.EVENT_WRITE, GFX11, CONTROL | {"db_mask": 0xFFFFFF, "counter_id": 1},
     "C0024600 138 FFFFFC08 7", "select counter 1 of DBs 0xffffff, 16 bytes apart"),
    (Op.EVENT_WRITE, GFX7, {"event": Event.PIXEL_PIPE_STAT_DUMP, "address": 0x1008},
     "C0024600 139 1008 0", "end counts → 0x1008"),
    (Op.EVENT_WRITE, GFX7, {"event": Event.SAMPLE_STREAMOUTSTATS2, "address": 64},
     "C0024600 302 40 0", "stream 2 statistics → 0x40"),
    (Op.EVENT_WRITE, GFX11, {"event": 0x15}, "C0004600 115", "WAIT_SYNC"),
    (Op.EVENT_WRITE_ZPASS, GFX11, {"address": 16}, "C001B100 10 0", "begin counts → 0x10"),
    (Op.EVENT_WRITE_EOS, GFX7, {"event": Event.CS_DONE, "address": 8, "command": 2, "value": 5},
     "C0034800 62F 8 40000000 5", "after CS_DONE: 5 → 0x8"),
    (Op.SURFACE_SYNC, GFX7, {"tc": 1, "tcl1": 1, "coher_size": 0xFFFFFFFF, "poll_interval": 10},
     "C0034300 C00000 FFFFFFFF 0 A", "sync caches on PFP: L2, L1"),
    (Op.ACQUIRE_MEM, GFX11, {"pws_ena": 1, "stage": 5, "gl2_wb": 1},
     "C0065800 2800 0 0 0 0 80000000 8000", "sync caches on ME: L2"),
    (Op.PFP_SYNC_ME, GFX7, {}, "C0004200 0", "PFP waits for ME"),
    (Op.COPY_DATA, GFX7, {"src_sel": 1, "dst_sel": 5, "wr_confirm": 1, "source": 4, "destination": 8},
     "C0044000 100501 4 0 8 0", "0x4 → 0x8"),
    (Op.COND_EXEC, GFX6, {"address": 4, "exec_count": 3}, "C0022200 4 0 3", "skip 3 dwords if 0x4 is zero"),
    (Op.COND_EXEC, GFX7, {"address": 4, "exec_count": 3}, "C0032200 4 0 0 3", "skip 3 dwords if 0x4 is zero"),
    (Op.PRED_EXEC, GFX7, {"exec_count": 3, "device_select": 2},
     "C0002300 2000003", "run 3 dwords only on GPUs 0x2"),
    (Op.COND_WRITE, GFX7,
     {"function": 3, "poll_space": 1, "write_space": 1, "poll_address": 4, "reference": 1, "mask": 3,
      "address": 8, "value": 9},
     "C0074500 113 4 0 1 3 8 0 9", "if (0x4 & 0x3) == 1: 9 → 0x8"),
    (Op.INDIRECT_BUFFER_GFX6, GFX6, {"address": 256, "size_dwords": 8, "vmid": 0x13},
     "C0023200 100 0 13000008", "call 0x100 (8 dwords)"),
    (Op.INDIRECT_BUFFER, GFX7,
     {"mode": 2, "function": 4, "compare_address": 8, "mask": 2**64 - 1, "pass_address": 256,
      "pass_dwords": 2, "fail_address": 512, "fail_dwords": 3},
     "C00C3F00 402 8 0 FFFFFFFF FFFFFFFF 0 0 100 0 2 200 0 3", "if 0x8 != 0 go to 0x100, else to 0x200"),
    (Op.WAIT_REG_MEM64, GFX9,
     {"function": 5, "space": 1, "engine": 1, "address": 8, "reference": 2**32, "mask": 2**64 - 1},
     "C0079300 115 8 0 0 1 FFFFFFFF FFFFFFFF 0", "PFP waits until 0x8 >= 0x100000000"),
    (Op.CP_DMA, GFX6, {"src_sel": 2, "fill_value": 7, "cp_sync": 1, "destination": 16, "size_bytes": 8},
     "C0044100 7 C0000000 10 0 8", "fill 8 bytes at 0x10 with 7"),
    (Op.ATOMIC_MEM, GFX7, {"op": 0x2F, "address": 8, "value": 1},
     "C0071E00 2F 8 0 1 0 0 0 0", "atomic at 0x8: add 64-bit"),
    (Op.OCCLUSION_QUERY, GFX7, {"address": 16, "destination": 4},
     "C0031F00 10 0 4 0", "add the samples of 0x10 to 0x4"),
    (Op.DRAW_INDEX_AUTO, GFX7, {"vertex_count": 1200}, "C0012D00 4B0 2", "1,200 vertices"),
    (Op.DISPATCH_DIRECT, GFX7, {"x": 1, "y": 2, "z": 3}, "C0031502 1 2 3 1", "1×2×3 groups"),
    (Op.DISPATCH_INDIRECT, GFX7, {"address": 64}, "C0021602 40 0 1", "arguments at 0x40"),
]  # fmt: skip


@pytest.mark.parametrize(("op", "generation", "fields", "text", "summary"), VECTORS)
def test_vector(op, generation, fields, text, summary):
    assert encode(op, generation, **fields) == words(text)
    packet = decode(words(text), generation)
    assert {name: packet.data if name == "data" else packet.get(name) for name in fields} == fields
    assert describe(packet, hex) == summary


@pytest.mark.parametrize("generation", Generation)
@pytest.mark.parametrize("text", ["C0012000 23456700 00010001", "C0022000 10000 23456700 FFFF0001"])
def test_predication_layout_is_told_by_length(text, generation):
    packet = decode(words(text), generation)
    assert (packet.get("op"), packet.get("address")) == (PredicateOp.ZPASS, 0x123456700)


@pytest.mark.parametrize(
    ("text", "name", "summary"),
    [
        ("C0009E00 5", "UNKNOWN_9E", "not a gfx7 opcode; 2 dwords stepped over"),
        ("C0042700 1 2", "DRAW_INDEX_2", "cut off after 3 of 6 dwords"),
        ("C0002000 10", "SET_PREDICATION", "too short: 2 dwords, not 3"),
        ("C0012000 ? 10000", "SET_PREDICATION", "1 of 3 dwords not captured"),
        ("C0012000 10 70000", "SET_PREDICATION", "undefined operation 7"),
        ("C0016900 ? 1", "SET_CONTEXT_REG", "unknown registers"),
        ("0000A001 1", "TYPE0", "DB_COUNT_CONTROL: counting off"),
        ("40000000", "TYPE1", "not a valid packet header"),
        ("80000000", "TYPE2", "padding"),
        ("FFFF1000 C0001000", "NOP", "padding"),
        ("?", "UNKNOWN", "not captured"),
        ("", "UNKNOWN", "not captured"),
    ],
)
def test_odd_packets_are_shown(text, name, summary):
    packet = decode(words(text), GFX7)
    assert (packet.name, describe(packet, hex)) == (name, summary)


def test_a_register_is_listed_with_its_fields_and_enums():
    fields = decode(words("C0016901 200 30"), GFX7).fields
    shown = {field.name: (field.dword, field.text, field.nested) for field in fields}
    assert shown["predicate"] == (0, "1 (obeys)", False)
    assert shown["DB_DEPTH_CONTROL"] == (2, "0x00000030", False)
    assert shown["ZFUNC"] == (2, "FRAG_LEQUAL", True)


@pytest.mark.parametrize(
    ("text", "writes"),
    [
        ("C003B800 1 A 5 B", [(0x28004, 0xA), (0x28014, 0xB)]),
        ("C003BB00 2 50001 A B", [(0xB004, 0xA), (0xB014, 0xB)]),
        ("C0025100 1 FF A", [(0x28004, 0xA)]),
        ("C0043700 0 A001 0 A B", [(0x28004, 0xA), (0x28008, 0xB)]),
        ("C0043700 10000 A001 0 A B", [(0x28004, 0xA), (0x28004, 0xB)]),
        ("C0043700 500 A000 0 A B", []),
        ("C0026900 ? A ?", [(0x28010, 0xA), (0x28014, None)]),
    ],
)
def test_register_writes(text, writes):
    packet = decode(words(text), GFX11, first_register=0x28010)
    assert [(write.address, write.value) for write in packet.register_writes] == writes


def test_numpy_dwords_join_without_overflow():
    assert decode(np.array(words("C0012600 10 FFFF8001"), np.uint32), GFX9).get("address") == 0x800100000010


@pytest.mark.parametrize(
    ("op", "fields"),
    [
        (Op.SET_PREDICATION, {"address": 1 << 40}),
        (Op.SET_PREDICATION, {"adress": 16}),
        (Op.WRITE_DATA, {"dst_sel": 0, "address": 16}),
        (Op.SET_SH_REG, {"register": DB_COUNT_CONTROL + 1}),
        (Op.NOP, {"data": (-1,)}),
    ],
)
def test_the_encoder_refuses_what_does_not_fit(op, fields):
    with pytest.raises(ValueError, match=r"cannot hold|no form|32-bit"):
        encode(op, GFX7, **fields)


@pytest.mark.parametrize(
    ("payload", "marker"),
    [
        ("CAFE0012", Marker(MarkerKind.TRACE_POINT, trace_id=18)),
        ("1337F77D 5 7 00796B73", Marker(MarkerKind.COMMENT, "sky")),
        ("1337F77D 5 8 00796B73", Marker(MarkerKind.BINARY)),
        ("68750001 00796B73", Marker(MarkerKind.PUSH, "sky")),
        ("6875000E 00796B73 0 41414141", Marker(MarkerKind.PUSH, "sky")),
        ("68750003 620A1B61 ? 41414141", Marker(MarkerKind.SET, "a  b")),
        ("68750002 0", Marker(MarkerKind.POP)),
        ("68750777 0", Marker(MarkerKind.FLIP)),
        ("0 0", None),
        ("?", None),
    ],
)
def test_markers(payload, marker):
    assert read_marker(words(payload)) == marker


DWORDS = st.none() | st.integers(0, 0xFFFFFFFF) | st.integers(0, 0x7FF)


@pytest.mark.parametrize("name", [*(name for name in LAYOUTS if name != "TYPE0"), "MARKER"])
@settings(max_examples=15)
@given(generation=st.sampled_from(Generation), extra=st.sampled_from([0, 0, 0, -1, 1, 4]), data=st.data())
def test_any_body_decodes_and_every_dword_is_shown(name, generation, extra, data):
    size = max(
        2, extra + data.draw(st.sampled_from([form.size_dwords for form in LAYOUTS.get(name, ())] or [3]))
    )
    body = data.draw(st.lists(DWORDS, min_size=size - 2, max_size=size - 1))
    packet = decode([0xC0000000 | size - 2 << 16 | Op[name] << 8, *body], generation)
    assert describe(packet, hex).isprintable()
    starts = {field.dword for field in packet.fields}
    assert all(index in starts or index - 1 in starts for index in range(1 + len(body)))


@given(st.lists(DWORDS, min_size=1, max_size=8), st.sampled_from(Generation))
def test_any_dwords_decode(dwords, generation):
    packet = decode(dwords, generation)
    assert packet.dwords == tuple(dwords[: 1 if dwords[0] is None else size_dwords(dwords[0])])
    assert packet.fields
    assert describe(packet, hex).isprintable()
