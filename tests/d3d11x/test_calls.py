"""The calls that the reference pages only point to: lists, ordinary predicates, copies, sync and markers."""

import struct

import pytest

from preddbg.capture.source import Access, LabelKind
from tests.d3d11x.scripts import (
    DRAW,
    IF_INVISIBLE,
    UNTRACKED,
    WAIT,
    calls,
    compiled,
    dwords,
    from_buffer,
    from_query,
    levels,
    measured,
    refusal,
    traced,
    verdicts,
    write_query,
)

HIDDEN = "c->Begin(p);\nc->Draw(3, 0); // @samples 0\nc->End(p);\n"
LIST = "d->Draw(3, 0);\nd->FinishCommandList(FALSE, &list);\n"
READ_TWO = from_buffer() + DRAW + from_buffer(4) + DRAW
CS_FLUSH = "c->GpuSendPipelinedEvent(D3D11X_GPU_PIPELINED_EVENT_CS_PARTIAL_FLUSH);\n"


def execute(restore="FALSE", name="list", context="c"):
    return f"{context}->ExecuteCommandList({name}, {restore});\n"


def waits(text):
    return [call.inserted_waits for call in calls(compiled(text), "SetPredicationBuffer")]


def test_a_list_inherits_no_predicate_and_leaves_none():
    leaves = from_buffer(context="d") + LIST
    assert verdicts("// @buffer b = 0\n" + LIST + from_buffer() + DRAW + execute() + DRAW) == "SDD"
    assert verdicts("// @buffer b = 0\n" + leaves + execute() + DRAW) == "SD"


def test_restore_sets_an_ordinary_predicate_again():
    assert verdicts(HIDDEN + LIST + "c->SetPredication(p, FALSE);\n" + execute("TRUE") + DRAW) == "DDS"
    assert verdicts(LIST + execute("TRUE") + DRAW) == "DD"


def test_restoring_an_xbox_predicate_is_unknown():
    text = "// @buffer b = 1\n" + LIST + from_buffer() + execute("TRUE") + DRAW
    assert verdicts(text) == "D?"
    assert "SetPredicationBuffer" in calls(compiled(text), "ExecuteCommandList")[0].unknown_because


@pytest.mark.parametrize(("restore", "expected"), [("TRUE", "DS"), ("FALSE", "DD")])
def test_finish_can_carry_the_predicate_into_the_next_list(restore, expected):
    first = f"d->SetPredication(p, FALSE);\nd->FinishCommandList({restore}, &first);\n"
    assert verdicts(HIDDEN + first + LIST + execute()) == expected


def test_a_list_run_twice_has_one_address_and_sees_each_state():
    write = "c->Dispatch(1, 1, 1); // @writes b = 0\n"
    text = "// @buffer b = 1\n" + from_buffer(context="d") + LIST + execute() + write + execute()
    trace = traced(text)
    assert verdicts(text) == "DDS"
    assert trace.steps.address(trace.work.steps[0]) == trace.steps.address(trace.work.steps[2])


def test_a_list_inside_a_list_passes_its_level_on():
    outer = (
        execute(context="e")
        + "e->Draw(3, 0);\ne->FinishCommandList(FALSE, &outer);\n"
        + execute(name="outer")
    )
    assert levels(LIST + outer) == ["ib2", "ib2"]
    assert levels(from_buffer(context="d") + LIST + outer) == ["ib1", "ib1"]
    assert verdicts("// @buffer b = 0\n" + from_buffer(context="d") + LIST + outer) == "SD"


def test_calls_that_never_reach_the_gpu_are_reported():
    missing = " ".join(compiled(LIST + "d->Draw(3, 0);").report.missing)
    assert "list is never executed" in missing
    assert "calls on d are in no finished" in missing


def test_clear_state_turns_predication_off():
    assert verdicts("// @buffer b = 0\n" + from_buffer() + DRAW + "c->ClearState();\n" + DRAW) == "SD"


def test_a_hint_predicate_does_not_wait():
    made = "D3D11_QUERY_DESC d{D3D11_QUERY_OCCLUSION_PREDICATE, D3D11_QUERY_MISC_PREDICATEHINT};\n"
    use = HIDDEN + "c->SetPredication(p, FALSE);\n" + DRAW
    assert (
        verdicts(made + "dev->CreatePredicate(&d, &p);\n" + use)
        == verdicts("// @query p hint\n" + use)
        == "Ds"
    )


@pytest.mark.parametrize(("query", "expected"), [("", "DS"), ("_STREAM3", "DS"), ("_STREAM0", "DD")])
def test_an_overflow_predicate_watches_its_streams(query, expected):
    text = f"// @query p SO_OVERFLOW_PREDICATE{query}\n" + HIDDEN.replace(
        "samples 0", "streamout written=1 needed=2 stream=3"
    )
    assert verdicts(text + "c->SetPredication(p, TRUE);\n" + DRAW) == expected


def test_any_stream_reads_only_the_streams_that_were_written():
    draw = "c->Draw(3, 0); // @streamout written=2 needed=2\n"
    text = write_query(0, query="SO_STATISTICS") + draw + write_query(16, query="SO_STATISTICS")
    assert verdicts(text + from_query(IF_INVISIBLE, query="SO_OVERFLOW_PREDICATE") + DRAW) == "DD"


def test_an_ordinary_query_counts_whatever_was_configured():
    off = "D3D11X_QUERY_CONFIG_OCCLUSION o{};\nc->ConfigureQuery(D3D11_QUERY_OCCLUSION, &o, sizeof(o));\n"
    ordinary = HIDDEN.replace("samples 0", "samples 4") + "c->SetPredication(p, FALSE);\n"
    assert verdicts(off + ordinary + measured(4) + from_query(f"{IF_INVISIBLE} | {WAIT}") + DRAW) == "DDS"


def test_get_predication_saves_and_restores():
    save = "ID3D11Predicate* old = nullptr; BOOL was;\nc->GetPredication(&old, &was);\n"
    save += "c->SetPredication(0, 0);\n"
    text = HIDDEN + "c->SetPredication(p, FALSE);\n" + save + DRAW + "c->SetPredication(old, was);\n" + DRAW
    assert verdicts(text) == "DDS"


def test_a_timestamp_query_that_nothing_waits_for_has_no_packets():
    capture = compiled("c->End(pTimestamp);")
    assert [dwords(capture, call) for call in capture.calls] == [""]


@pytest.mark.parametrize(
    ("write", "expected"),
    [
        ("c->CopyResource(b, s);", "SD"),
        ("c->CopyResource(t, s); c->CopyResource(b, t);", "SD"),
        ("c->CopyResource(b, other);", "??"),
        ("c->CopyResource(b, other); // @writes b+4 = 0", "?S"),
        ("D3D11_BOX x{0, 0, 0, 4, 1, 1}; c->CopySubresourceRegion(b, 0, 4, 0, 0, s, 0, &x);", "DS"),
        ("c->CopySubresourceRegion(b, 0, where, 0, 0, s, 0, nullptr);", "??"),
        ("dev->CreateRenderTargetView(b, 0, &v); c->ClearRenderTargetView(v, black);", "??"),
        ("c->CopyStructureCount(b, 4, uav);", "D?"),
        ("UINT v[] = {0, 7}; c->UpdateSubresource(b, 0, nullptr, v, 0, 0);", "SD"),
        ("UINT v[2] = {}; v[1] = n; c->UpdateSubresource(b, 0, nullptr, &v[0], 0, 0);", "S?"),
        ("UINT v[2] = {}; v[n] = 1; c->UpdateSubresource(b, 0, nullptr, v, 0, 0);", "??"),
        ("UINT v[2] = {}; Fill(v); /* @ignore */\nc->UpdateSubresource(b, 0, nullptr, v, 0, 0);", "??"),
        ("UINT64 v = 1ull << 32; c->UpdateSubresource(b, 0, nullptr, &v, 0, 0);", "SD"),
        ("BYTE v[8] = {0, 1}; c->UpdateSubresource(b, 0, nullptr, v, 0, 0);", "??"),
        ("UINT z = 0; CD3D11_BOX x(4, 0, 0, 8, 1, 1); c->UpdateSubresource(b, 0, &x, &z, 0, 0);", "DS"),
        ("struct S { UINT a, b; } v = {3, 0}; c->UpdateSubresource(b, 0, 0, &v, 0, 0);", "DS"),
        ("// @view u = b\nconst UINT z[4] = {0}; c->ClearUnorderedAccessViewUint(u, z);", "SS"),
        (
            "dev->CreateUnorderedAccessView(b, 0, &u); float z[4] = {}; "
            "c->ClearUnorderedAccessViewFloat(u, z);",
            "SS",
        ),
        (
            "dev->CreateUnorderedAccessView(b, &part, &u); UINT z[4] = {}; "
            "c->ClearUnorderedAccessViewUint(u, z);",
            "??",
        ),
        ("UINT z[4] = {}; c->ClearUnorderedAccessViewUint(bUAV, z);", "??"),
        ("UINT z[4] = {}; c->ClearUnorderedAccessViewUint(histogram, z);", "DD"),
    ],
)
def test_what_a_transfer_writes(write, expected):
    assert verdicts(f"// @buffer b = 1, 1\n// @buffer s = 0, 2\n{write}\n{READ_TWO}")[-2:] == expected


@pytest.mark.parametrize(
    ("access", "body", "expected"),
    [
        ("READ", "", "DD"),
        ("WRITE_DISCARD", "", "??"),
        ("WRITE_DISCARD", "UINT v[] = {0, 1}; memcpy(m.pData, v, sizeof(v));", "SD"),
        ("WRITE", "auto* p = static_cast<UINT*>(m.pData); p[0] = 1; *(p + 1) = 0;", "DS"),
        ("WRITE", "memset(m.pData, 0, 8);", "SS"),
        ("WRITE", "*(UINT*)m.pData = 0; ((BYTE*)m.pData)[1] = 1;", "??"),
    ],
)
def test_map_writes_whatever_the_predicate(access, body, expected):
    mapped = f"D3D11_MAPPED_SUBRESOURCE m; c->Map(b, 0, D3D11_MAP_{access}, 0, &m); {body} c->Unmap(b, 0);\n"
    assert (
        verdicts("// @buffer b = 1, 1\n// @buffer z = 0\n" + from_buffer(buffer="z") + mapped + READ_TWO)
        == expected
    )


def test_a_skipped_copy_writes_nothing():
    text = "// @buffer b = 1\n// @buffer z = 0\n" + from_buffer(buffer="z") + "c->CopyResource(b, z);\n"
    assert verdicts(text + from_buffer() + DRAW) == "SD"


def test_a_copy_waits_for_the_shader_that_wrote_its_source():
    text = "// @buffer s = 1\nc->Dispatch(1, 1, 1); // @writes s = 0\nc->CopyResource(b, s);\n"
    assert verdicts(text + from_buffer() + DRAW) == "DDS"


def test_hazard_tracking_goes_by_what_may_have_been_written():
    assert waits("c->Dispatch(1, 1, 1);\n" + from_buffer() + from_buffer(buffer="e") + from_buffer()) == [
        1,
        1,
        0,
    ]
    assert waits("c->Dispatch(1, 1, 1); // @writes other = 1\n" + from_buffer()) == [0]
    assert waits("c->Dispatch(1, 1, 1); // @writes nothing\n" + from_buffer()) == [0]
    assert waits("c->CopyResource(b, s);\n" + from_buffer(flags=UNTRACKED) + from_buffer()) == [0, 1]
    assert verdicts("// @buffer b = 1\nc->Draw(3, 0); // @writes b = 0\n" + from_buffer() + DRAW) == "DS"


@pytest.mark.parametrize(
    ("sync", "expected"),
    [
        (CS_FLUSH + "c->FlushGpuCaches(b);\n", "DS"),
        (
            "c->InsertWaitUntilIdle(0);\n"
            "c->FlushGpuCacheRange(D3D11_FLUSH_TEXTURE_L2_INVALIDATE, base, 64);\n",
            "DS",
        ),
        (CS_FLUSH, "Ds"),
        ("c->FlushGpuCaches(b);\n" + CS_FLUSH, "Ds"),
        (CS_FLUSH + "c->FlushGpuCaches(other);\n", "Ds"),
    ],
)
def test_manual_synchronisation(sync, expected):
    write = "// @buffer b = 1\nc->Dispatch(1, 1, 1); // @writes b = 0\n"
    assert verdicts(write + sync + from_buffer(flags=UNTRACKED) + DRAW) == expected


@pytest.mark.parametrize(
    ("text", "released"),
    [
        ("SAFE_RELEASE(b);", 1),
        ("#define DROP(p) { if (p) { (p)->Release(); (p) = nullptr; } }\nDROP(b); DROP(b);", 1),
        ("b.Reset();", 1),
        ("if (b) b->Release();", 1),
        ("b->AddRef(); b->Release();", 0),
        ("dev->CreateUnorderedAccessView(b, 0, &u); b->Release();", 0),
        ("dev->CreateUnorderedAccessView(b, 0, &u); b->Release(); u->Release();", 1),
        ("c->SetPredication(p, FALSE); p->Release();", 0),
    ],
)
def test_only_the_last_reference_releases(text, released):
    uses = [use for call in compiled(from_buffer() + text).calls for use in call.buffers]
    assert [use.name for use in uses if use.access is Access.RELEASE] == ["b"] * released


def test_a_slot_is_as_long_as_the_console_makes_it():
    text = "// @buffer q size=64\n" + measured(1) + from_query(IF_INVISIBLE)
    for chip, end in (("xbox-one", 64), ("xbox-one-x", 128)):
        capture = compiled(text, chip)
        assert [u.offset_bytes + u.size_bytes for c in capture.calls for u in c.buffers] == [
            end - 8,
            end,
            end,
        ]
        assert next(symbol.size_bytes for symbol in capture.symbols if symbol.name == "q") == 64


def test_markers_name_regions():
    text = """
        PIXBeginEvent(c, PIX_COLOR_DEFAULT, L"Pass %d", 1 + 1);
        { PIXScopedEvent(c, 0, "Inner"); annotation->SetMarker(L"Here\x1b[2J"); }
        { ScopedPixEvent scope(c, 0, L"Last"); }
        PIXEndEvent(c);
    """
    push, pop, mark = LabelKind.PUSH, LabelKind.POP, LabelKind.SET
    assert [(label.kind, label.text) for label in compiled(text).labels] == [
        *[(push, "Pass 2"), (push, "Inner"), (mark, "Here [2J"), (pop, "")],
        *[(push, "Last"), (pop, ""), (pop, "")],
    ]


def test_state_calls_are_steps_that_are_not_modelled():
    capture = compiled("c->IASetPrimitiveTopology(D3D11_PRIMITIVE_TOPOLOGY_TRIANGLELIST);\n" + DRAW)
    assert [(call.modelled, call.size_dwords > 0) for call in capture.calls] == [(False, True), (True, True)]


@pytest.mark.parametrize(("chip", "control"), [("xbox-one", "00007C00"), ("xbox-one-x", "0007FC00")])
def test_write_query_packets(chip, control):
    capture = compiled(write_query(8), chip)
    assert dwords(capture, capture.calls[0]).startswith(
        f"C0024600 00000138 {control} 00000000 C0024600 00000139"
    )


def test_every_packet_knows_its_line():
    capture = compiled("\n\nc->Draw(\n3,\n0);\n" + LIST + execute())
    for call in capture.calls:
        region = next(each for each in capture.submits[0].memory if each.address <= call.address < each.end)
        lines = struct.unpack_from(f"<{call.size_dwords}I", region.lines, call.address - region.address)
        assert set(lines) == {call.line}
    assert [call.line for call in sorted(capture.calls, key=lambda call: call.order)] == [3, 6, 7, 8]


def test_misuse_that_direct3d_refuses_is_an_error():
    assert "FinishCommandList has made `lst`" in refusal(LIST + execute(name="lst")).cause
    assert "predicate that is set" in refusal(HIDDEN + "c->SetPredication(p, FALSE);\n" + HIDDEN).cause
    assert "no open Begin" in refusal("c->End(p);\nc->SetPredication(p, FALSE);").cause
    assert "sizeof(UINT)" in refusal(from_buffer(1)).cause
