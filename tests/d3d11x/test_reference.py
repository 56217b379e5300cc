"""One test for each statement of the three reference pages, in the order of docs/d3d11x.md."""

import pytest

from preddbg.capture.source import Access
from preddbg.d3d11x.script import looks_like_script
from preddbg.trace.verdicts import Race
from tests.cases import D3D11X_PAGES, needs_d3d11x_pages
from tests.d3d11x.scripts import (
    CONSOLES,
    DRAW,
    IF_INVISIBLE,
    IF_VISIBLE,
    UNTRACKED,
    WAIT,
    address_of,
    calls,
    compiled,
    decisions,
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

CULL = "// @buffer b = 1, 1\nc->Dispatch(1, 1, 1); // @writes b = 0, 5\n"
SYNC = "C0004600 00000407 C0034300 00C00000 FFFFFFFF 00000000 0000000A C0004200 00000000"
PREDICABLE = {
    "Draw(3, 0)": "draw",
    "DrawAuto()": "draw",
    "DrawIndexed(3, 0, -1)": "draw",
    "DrawInstanced(3, 2, 0, 0)": "draw",
    "DrawIndexedInstanced(3, 2, 0, 0, 0)": "draw",
    "DrawInstancedIndirect(args, 0)": "draw",
    "DrawIndexedInstancedIndirect(args, 20)": "draw",
    "Dispatch(1, 2, 3)": "dispatch",
    "DispatchIndirect(args, offset)": "dispatch",
    "CopyResource(x, y)": "copy",
    "CopySubresourceRegion(x, 0, 0, 0, 0, y, 0, nullptr)": "copy",
    "CopySubresourceRegion1(x, 0, 0, 0, 0, y, 0, &box, 0)": "copy",
    "CopyStructureCount(x, 4, uav)": "copy",
    "CopyTiles(x, &at, &size, y, 0, 0)": "copy",
    "CopyTileMappings(x, &at, y, &from, &size, 0)": "copy",
    "UpdateSubresource(x, 0, nullptr, data, 0, 0)": "update",
    "UpdateSubresource1(x, 0, nullptr, data, 0, 0, 0)": "update",
    "UpdateTiles(x, &at, &size, data, 0)": "update",
    "UpdateTileMappings(x, 1, &at, &size, pool, 1, f, o, n, 0)": "update",
    "ClearRenderTargetView(rtv, Colors::Black)": "clear",
    "ClearDepthStencilView(dsv, D3D11_CLEAR_DEPTH | D3D11_CLEAR_STENCIL, 1.0f, 0)": "clear",
    "ClearUnorderedAccessViewUint(uav, values)": "clear",
    "ClearUnorderedAccessViewFloat(uav, values)": "clear",
    "ClearView(rtv, colour, nullptr, 0)": "clear",
    "GenerateMips(srv)": "generate",
    "ResolveSubresource(x, 0, y, 0, DXGI_FORMAT_R8G8B8A8_UNORM)": "resolve",
}


def waits(text):
    return [(c.inserted_waits, c.inserted_flushes) for c in calls(compiled(text), "SetPredicationBuffer")]


def test_any_kind_of_buffer_can_predicate():
    made = "UINT v = 0; CD3D11_BUFFER_DESC d(4, D3D11_BIND_VERTEX_BUFFER); D3D11_SUBRESOURCE_DATA s = {&v};\n"
    assert verdicts(made + "dev->CreateBuffer(&d, &s, &b);\n" + from_buffer() + DRAW) == "S"


@pytest.mark.parametrize("null", ["NULL", "nullptr", "0"])
def test_a_null_buffer_turns_predication_off(null):
    assert verdicts("// @buffer b = 0\n" + from_buffer() + DRAW + from_buffer(buffer=null) + DRAW) == "SD"


def test_the_offset_counts_bytes():
    assert verdicts("// @buffer b = 1, 0, 1, 1, 1\n" + from_buffer(4) + DRAW + from_buffer(8) + DRAW) == "SD"


def test_buffer_flags_are_zero_or_no_hazard_tracking():
    assert calls(compiled(from_buffer(flags=UNTRACKED)), "SetPredicationBuffer")[0].flags == (
        "NO_HAZARD_TRACKING",
    )
    assert "another call" in refusal(from_buffer(flags=WAIT)).cause


def test_the_first_call_after_a_gpu_write_waits_and_flushes():
    capture = compiled(CULL + from_buffer() + DRAW)
    assert dwords(capture, calls(capture, "SetPredicationBuffer")[0]).startswith(f"{SYNC} C0044000 00100501")
    assert verdicts(CULL + from_buffer() + DRAW) == "DS"


def test_later_calls_add_nothing_until_the_next_write():
    assert waits(from_buffer() + (CULL + from_buffer() + from_buffer(4)) * 2) == [
        (0, 0),
        *[(1, 1), (0, 0)] * 2,
    ]


def test_no_hazard_tracking_never_waits():
    text = CULL + from_buffer(flags=UNTRACKED) + DRAW
    assert waits(text) == [(0, 0)]
    assert decisions(traced(text))[1].race is Race.NO_BARRIER


def test_a_list_with_a_buffer_predicate_is_called_from_the_ring():
    run = "d->Draw(3, 0);\nd->FinishCommandList(FALSE, &list);\nc->ExecuteCommandList(list, FALSE);\n"
    assert levels(run) == ["ib2"]
    assert levels(from_buffer(context="d") + run) == ["ib1"]


def test_the_ring_level_call_costs_two_more_ring_calls():
    run = "d->FinishCommandList(FALSE, &list);\nc->ExecuteCommandList(list, FALSE);\n"
    plain, forced = compiled(run), compiled(from_buffer(context="d") + run)
    assert [each.submits[0].buffers[0].size_dwords // 4 for each in (plain, forced)] == [1, 3]
    reasons = [calls(each, "ExecuteCommandList")[0].ring_because for each in (plain, forced)]
    assert reasons == ["", "uses SetPredicationBuffer"]


@pytest.mark.parametrize(("word", "verdict"), [("0", "S"), ("1", "D"), ("0x80000000", "D"), ("?", "?")])
def test_a_zero_32_bit_value_skips_and_any_other_draws(word, verdict):
    assert verdicts(f"// @buffer b = 9, {word}, 9\n" + from_buffer(4) + DRAW * 2) == verdict * 2


def test_a_compute_shader_can_decide_each_draw():
    assert verdicts(CULL + from_buffer() + DRAW + from_buffer(4) + DRAW) == "DSD"


def test_no_reference_to_the_buffer_is_held():
    uses = [call.buffers for call in compiled(from_buffer() + "b->Release();\n" + DRAW).calls]
    assert [(use.name, use.access) for use in uses[1]] == [("b", Access.RELEASE)]


def test_there_is_no_get_predication_buffer():
    error = refusal(DRAW + "c->GetPredicationBuffer(&b, &offset);")
    assert (error.line, error.column) == (2, 4)
    assert "There is no GetPredicationBuffer" in error.cause


def test_set_predication_overwrites_a_buffer_predicate():
    visible = "c->Begin(p);\nc->Draw(3, 0); // @samples 1\nc->End(p);\n"
    skip = "// @buffer b = 0\n" + from_buffer() + DRAW
    text = f"{visible}{skip}c->SetPredication(p, FALSE);\n{DRAW}{skip}c->SetPredication(NULL, FALSE);\n{DRAW}"
    assert verdicts(text) == "DSDSD"


@pytest.mark.parametrize(
    ("needed", "flag", "verdict"), [(9, IF_INVISIBLE, "S"), (8, IF_INVISIBLE, "D"), (8, IF_VISIBLE, "S")]
)
@pytest.mark.parametrize("query", ["SO_OVERFLOW_PREDICATE", "SO_OVERFLOW_PREDICATE_STREAM2"])
def test_stream_out_overflow_can_predicate(query, needed, flag, verdict):
    draw = f"c->Draw(3, 0); // @streamout written=8 needed={needed} stream=2\n"
    text = (
        write_query(0, query=query)
        + draw
        + write_query(16, query=query)
        + from_query(flag, query=query)
        + DRAW
    )
    assert verdicts(text) == "D" + verdict
    assert "overflow" in calls(compiled(text), "SetPredicationFromQuery")[0].assumes[0]


def test_the_query_type_is_a_d3d11_query():
    assert "Did you mean D3D11_QUERY_OCCLUSION?" in refusal(from_query(0, query="OCLUSION")).cause
    assert "Only occlusion and stream-out" in refusal(from_query(0, query="TIMESTAMP")).cause


def test_the_offset_picks_a_slot_that_write_query_filled():
    cull = f"{IF_INVISIBLE} | {WAIT}"
    text = measured(0) + measured(4, 256) + from_query(cull) + DRAW + from_query(cull, 256) + DRAW
    assert verdicts(text) == "DDSD"


@pytest.mark.parametrize(
    ("flags", "control"),
    [
        (IF_VISIBLE, 0x11000),
        (IF_INVISIBLE, 0x11100),
        (f"{IF_VISIBLE} | {WAIT}", 0x10000),
        (f"{WAIT} | {IF_INVISIBLE}", 0x10100),
    ],
)
def test_flags_are_ored_together(flags, control):
    capture = compiled(from_query(flags))
    address = address_of(capture, "q")
    assert (
        dwords(capture, capture.calls[0])
        == f"C0012000 {address & 0xFFFFFFFF:08X} {control | address >> 32:08X}"
    )


def test_a_result_is_valid_only_with_its_top_bit():
    slot = ", ".join(["5, 0x80000000, 5, {end}"] * 4)
    text = f"// @buffer q = {slot}\n" + from_query(f"{IF_INVISIBLE} | {WAIT}") + DRAW
    assert verdicts(text.replace("{end}", "0x80000000")) == "S"
    assert verdicts(text.replace("{end}", "0")) == "X"  # it waits for ever


@pytest.mark.parametrize(("chip", "count"), [("xbox-one", 4), ("xbox-one-x", 8)])
def test_each_db_writes_one_interleaved_value(chip, count):
    trace = traced(measured(1), chip)
    base = address_of(trace.capture, "q")
    written = [[dump.location + dump.stride_bytes * db - base for db in dump.lanes] for dump in trace.dumps]
    assert written == [[0, 16, 32, 48, 64, 80, 96, 112][:count], [8, 24, 40, 56, 72, 88, 104, 120][:count]]


def test_a_stride_other_than_256_is_a_stated_assumption():
    capture = compiled(measured(1).replace("256", "64") + from_query(IF_VISIBLE))
    assert "256" in calls(capture, "SetPredicationFromQuery")[0].assumes[0]


@pytest.mark.parametrize("chip", CONSOLES)
def test_each_db_is_compared_with_itself(chip):
    uneven = "c->Draw(3, 0); // @samples 1, 20, 300, 0\n"
    cull = from_query(f"{IF_INVISIBLE} | {WAIT}") + DRAW
    assert verdicts(uneven + measured(0) + cull, chip) == "DDS"
    assert verdicts(uneven + measured("0, 0, 0, 1") + cull, chip) == "DDD"


@needs_d3d11x_pages
@pytest.mark.parametrize("chip", CONSOLES)
@pytest.mark.parametrize(
    ("note", "expected"), [("", "D?"), (" // @samples 1", "DS"), (" // @samples 0", "DD")]
)
def test_the_example_opens_as_printed(chip, note, expected):
    page = (D3D11X_PAGES / "SetPredicationFromQuery.txt").read_text(encoding="utf-8")
    example = page[page.index("// Prepare") : page.index("Requirements")].replace(
        "Draw...", f"Draw...{note}", 1
    )
    capture = compiled(example, chip)
    assert looks_like_script(example)
    assert verdicts(example, chip) == expected
    assert dwords(capture, capture.calls[0]) == "C0016900 00000001 33000300"


def test_configure_query_chooses_the_counters():
    setup = (
        "D3D11X_QUERY_CONFIG_OCCLUSION o = {};\n"
        "o.Counter[1] = { 1, 1, D3D11X_QUERY_CONFIG_OCCLUSION_COUNT_DEPTH_PASS };\n"
        "c->ConfigureQuery(D3D11_QUERY_OCCLUSION, &o, sizeof o);\n"
    )
    for index, expected in ((0, "DS"), (1, "DD")):
        query = write_query(0, index=index) + "c->Draw(3, 0); // @samples 9\n" + write_query(8, index=index)
        assert verdicts(setup + query + from_query(f"{IF_INVISIBLE} | {WAIT}") + DRAW) == expected


def test_reset_query_zeroes_counters_and_leaves_memory():
    reset = "c->ResetQuery(D3D11_QUERY_OCCLUSION, 0, 0);\n"
    capture = compiled(reset)
    assert dwords(capture, capture.calls[0]) == "C0004600 0000003A"
    assert verdicts(measured(3) + reset + from_query(f"{IF_VISIBLE} | {WAIT}") + DRAW) == "DS"


def test_a_null_query_buffer_turns_predication_off():
    off = "c->SetPredicationFromQuery(D3D11_QUERY_OCCLUSION, nullptr, 0, 0);\n"
    assert verdicts(measured(1) + from_query(f"{IF_VISIBLE} | {WAIT}") + DRAW + off + DRAW) == "DSD"


@pytest.mark.parametrize(("samples", "expected"), [(0, "DD"), (1, "DS"), (2, "DS"), (None, "D?")])
def test_skip_if_visible(samples, expected):
    assert verdicts(measured(samples) + from_query(f"{IF_VISIBLE} | {WAIT}") + DRAW) == expected


@pytest.mark.parametrize(("samples", "expected"), [(0, "DS"), (1, "DD"), (None, "D?")])
def test_skip_if_invisible(samples, expected):
    assert verdicts(measured(samples) + from_query(f"{IF_INVISIBLE} | {WAIT}") + DRAW) == expected


@pytest.mark.parametrize(("call", "kind"), PREDICABLE.items())
def test_every_predicable_call_is_skipped(call, kind):
    for samples, expected in ((0, "DS"), (1, "DD")):
        text = measured(samples) + from_query(f"{IF_INVISIBLE} | {WAIT}") + f"c->{call};\n"
        assert verdicts(text) == expected
        assert traced(text).work.kind(1) == kind


def test_without_the_wait_hint_a_pending_result_is_a_race():
    text = measured(0) + from_query(IF_INVISIBLE) + DRAW
    assert verdicts(text) == "Ds"
    assert decisions(traced(text))[1].race is Race.NO_WAIT
    assert verdicts(measured(0) + "c->InsertWaitUntilIdle(0);\n" + from_query(IF_INVISIBLE) + DRAW) == "DS"


@pytest.mark.parametrize("samples", [0, 1])
@pytest.mark.parametrize(("flag", "value"), [(IF_VISIBLE, "TRUE"), (IF_INVISIBLE, "FALSE")])
def test_the_flags_mean_what_ordinary_predication_does(samples, flag, value):
    ordinary = (
        f"c->Begin(p);\nc->Draw(3, 0); // @samples {samples}\nc->End(p);\nc->SetPredication(p, {value});\n"
    )
    assert verdicts(ordinary + DRAW) == verdicts(measured(samples) + from_query(f"{flag} | {WAIT}") + DRAW)


def test_the_first_flag_of_the_enum_is_taken_to_be_zero():
    text = measured(1) + from_query(WAIT) + DRAW
    assert verdicts(text) == "DS"
    assert "neither skip flag" in calls(compiled(text), "SetPredicationFromQuery")[0].assumes[0]
    assert "name them" in refusal(from_query(2)).cause


def test_the_header_and_library_are_not_needed():
    assert verdicts('#include <d3d11_x.h>\n#pragma comment(lib, "d3d11_x.lib")\n' + DRAW) == "D"
