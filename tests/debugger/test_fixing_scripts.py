"""A script's fix is a change to its text, written as its author would write it."""

import codecs

import pytest

from preddbg import Debugger
from preddbg.cli import run as run_command
from preddbg.errors import PreddbgError

UNTRACKED = "D3D11X_SET_PREDICATION_BUFFER_NO_HAZARD_TRACKING"
INVISIBLE = "D3D11X_SET_PREDICATION_FROM_QUERY_SKIP_IF_INVISIBLE"
HINT = "D3D11X_SET_PREDICATION_FROM_QUERY_HINT_WAIT_IF_PENDING"
CULL = "// @buffer pFlags = 1, 1\ngfx->Dispatch(1, 1, 1);  // @writes pFlags = 0, 0\n"
SET = f"gfx->SetPredicationBuffer(pFlags, 0, {UNTRACKED});"
WAIT = "gfx->GpuSendPipelinedEvent(D3D11X_GPU_PIPELINED_EVENT_CS_PARTIAL_FLUSH);"
FLUSH = "gfx->FlushGpuCaches(pFlags);"
DRAW = "gfx->Draw(3, 0);\n"
SLOTS = "// @buffer pQuery size=1024 zeroed\n"
OFF = "gfx->SetPredicationFromQuery(D3D11_QUERY_OCCLUSION, nullptr, 0, 0);"


def dump(offset):
    return f"gfx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, pQuery, {offset}, 256);"


def draw_if(offset, flags=f"{INVISIBLE} | {HINT}"):
    return f"gfx->SetPredicationFromQuery(D3D11_QUERY_OCCLUSION, pQuery, {offset}, {flags});\n{DRAW}{OFF}\n"


def proved(text, finding_id):
    debugger = Debugger.from_text(text, "frame.cpp")
    return debugger, debugger.fixes.prove(next(each for each in debugger.findings() if each.id == finding_id))


def fixed(text, finding_id):
    debugger, fix = proved(text, finding_id)
    assert debugger.text == text
    debugger.fixes.apply(fix)
    assert not len(debugger.what_if) and finding_id not in [each.id for each in debugger.findings()]
    return debugger


def verdicts(debugger):
    return [each.verdict.label for each in debugger.draws() if each.kind == "draw"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"\t{SET}  // cull\n", f"\t{WAIT}\n\t{FLUSH}\n\t{SET}  // cull\n"),
        (f"if (true)\n  {SET} // on\n", f"if (true)\n{{\n  {WAIT}\n  {FLUSH}\n  {SET} // on\n}}\n"),
        (f"if (true) {SET} else {DRAW}", f"if (true) {{ {WAIT} {FLUSH} {SET} }} else {DRAW}"),
        (
            f"if (false) {{\n}} else\n  {SET}\n",
            f"if (false) {{\n}} else {{\n  {WAIT}\n  {FLUSH}\n  {SET}\n}}\n",
        ),
        (
            f"for (int i = 0; i < 1; ++i)\n  {SET}\n",
            f"for (int i = 0; i < 1; ++i)\n{{\n  {WAIT}\n  {FLUSH}\n  {SET}\n}}\n",
        ),
        (f"switch (1) {{ case 1: {SET} }}\n", f"switch (1) {{ case 1: {WAIT} {FLUSH} {SET} }}\n"),
        (f"/* é😀 {SET} */\n{SET}\n", f"/* é😀 {SET} */\n{WAIT}\n{FLUSH}\n{SET}\n"),
    ],
)
def test_the_missing_calls_go_where_the_read_is(before, after):
    debugger = fixed(CULL + before + DRAW, "SYNC-SHADER")
    assert debugger.text == CULL + after + DRAW
    assert debugger.draws()[-1].verdict.label == "skipped" and debugger.draws()[-1].race is None


def test_a_function_that_runs_many_times_gets_hazard_tracking_back():
    text = (
        "void Mesh(ID3D11DeviceContextX* c, UINT i) {\n"
        f"  c->SetPredicationBuffer(pFlags, 4 * i, {UNTRACKED});\n  c->Draw(3, 0);\n}}\n"
        f"{CULL}Mesh(gfx, 0);\nMesh(gfx, 1);\n"
    )
    debugger = fixed(text, "SYNC-SHADER")
    assert debugger.text == text.replace(UNTRACKED, "0") and verdicts(debugger) == ["skipped", "skipped"]


@pytest.mark.parametrize(
    "call",
    [
        f"#define CULL() {SET[:-1]}\nCULL();\n",
        f"ID3D11DeviceContextX* all[] = {{gfx}}; int n = 0;\n{SET.replace('gfx', 'all[n++]')}\n",
        f"true ? {SET[:-1]} : gfx->ClearState();\n",
    ],
)
def test_no_fix_is_offered_where_the_text_is_not_plain(call):
    assert proved(CULL + call + DRAW, "SYNC-SHADER")[1] is None


QUERY = f"{SLOTS}{dump(0)}\ngfx->Draw(3, 0);  // @samples 0\n{dump(8)}\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (INVISIBLE, f"{INVISIBLE} | {HINT}"),
        ("0", HINT),
        (f"true ? {INVISIBLE} : 0", f"(true ? {INVISIBLE} : 0) | {HINT}"),
    ],
)
def test_the_wait_hint_joins_the_flags(before, after):
    assert fixed(QUERY + draw_if(0, before), "QUERY-PENDING").text == QUERY + draw_if(0, after)


def test_a_missing_end_goes_after_the_draws_in_the_function_of_its_begin():
    def script(end):
        return (
            f"{SLOTS}void Box(UINT i) {{ gfx->Draw(3, 0); // @samples i\n}}\n"
            f"void Test(UINT i) {{\n  {dump('i << 8')}\n  if (true) {{\n    Box(i);\n  }}\n{end}}}\n"
            f"for (UINT n = 0; n < 2; ++n) Test(n);\n{draw_if(0)}{draw_if(256)}"
        )

    debugger = fixed(script(""), "QUERY-NO-END")
    assert debugger.text == script(f"  {dump('(i << 8) + 8')}\n")
    assert verdicts(debugger) == ["drawn", "drawn", "skipped", "drawn"]


def test_no_end_is_added_to_a_line_whose_other_runs_have_one():
    loop = (
        f"for (UINT i = 0; i < 2; ++i) {{\n{dump('256 * i')}\n{DRAW}if (i == 0) {dump('256 * i + 8')}\n}}\n"
    )
    assert proved(SLOTS + loop + draw_if(256), "QUERY-NO-END")[1] is None


def test_a_stale_slot_is_zeroed_before_each_begin():
    frame = f"{dump('base')}\ngfx->Draw(3, 0);  // @samples 5 * i\n{dump('base + 8')}\n{draw_if('base')}"
    text = f"{SLOTS}int base = 256;\nfor (int i = 1; i >= 0; --i) {{\n{frame}}}\n"
    debugger, fix = proved(text, "QUERY-STALE")
    assert "{UINT(base), 0, 0, UINT(base + 64), 1, 1}" in fix.diff
    assert all(each.before is not None for each in fix.flipped)
    debugger.fixes.apply(fix)
    assert verdicts(debugger) == ["drawn", "drawn", "drawn", "skipped"] and not debugger.findings()


def test_a_predicate_is_turned_off_before_the_present():
    head = f"// @buffer pFlags = 0\ngfx->SetPredicationBuffer(pFlags, 0, 0);\n{DRAW}"
    tail = f"HRESULT hr = swap->Present(1, 0);\n{DRAW}"
    debugger = fixed(head + tail, "PRED-LEFT-ON")
    assert debugger.text == f"{head}gfx->SetPredicationBuffer(nullptr, 0, 0);\n{tail}"
    assert verdicts(debugger) == ["skipped", "drawn"]


def test_a_context_is_not_named_where_it_is_out_of_scope():
    text = (
        "// @buffer pFlags = 0\n{\n  ID3D11DeviceContextX* c = gfx;\n"
        "  c->SetPredicationBuffer(pFlags, 0, 0);\n}\n"
        f"swap->Present(1, 0);\n{DRAW}"
    )
    assert proved(text, "PRED-LEFT-ON")[1] is None


def test_a_reset_moves_ahead_of_the_begin_with_its_comment():
    reset, rest = "gfx->ResetQuery(D3D11_QUERY_OCCLUSION, 0, 0);  // start over\n", f"{DRAW}{dump(8)}\n"
    debugger = fixed(f"{SLOTS}{dump(0)}\n{reset}{rest}", "QUERY-RESET")
    assert debugger.text == f"{SLOTS}{reset}{dump(0)}\n{rest}"


def test_what_ifs_follow_their_calls_and_typed_text_is_never_replaced():
    debugger = Debugger.from_text(CULL + SET + "\n" + DRAW)
    debugger.what_if.shader_write(1, "pFlags", 7)
    fix = debugger.fixes.prove_all()
    debugger.text += "// typed"
    with pytest.raises(PreddbgError, match="edited since"):
        debugger.fixes.apply(fix)
    debugger.text = fix.before.text
    debugger.fixes.apply(fix)
    assert verdicts(debugger) == ["drawn"] and WAIT in debugger.text


def test_the_command_keeps_the_files_form_and_leaves_its_input(tmp_path, capsys):
    def saved(text):
        return codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()

    source = tmp_path / "in.cpp"
    source.write_bytes(saved(f"{CULL}{SET}\n{DRAW}"))
    assert run_command(["check", str(source)]) == 1
    assert "`preddbg fix` can try" in capsys.readouterr().out
    assert run_command(["fix", str(source), "-o", str(source)]) == 2
    for name in ("out.cpp", "out.pdcap"):
        assert run_command(["fix", str(source), "-o", str(tmp_path / name)]) == 0
        assert f"\n+{WAIT}\n+{FLUSH}\n {SET}\n" in capsys.readouterr().out
        assert run_command(["check", str(tmp_path / name)]) == 0
    expected = f"{CULL}{WAIT}\n{FLUSH}\n{SET}\n{DRAW}"
    assert (tmp_path / "out.cpp").read_bytes() == saved(expected)
    assert Debugger.open(tmp_path / "out.pdcap").text == expected.replace("\n", "\r\n")
    assert source.read_bytes() == saved(f"{CULL}{SET}\n{DRAW}")


def test_a_predicate_is_set_again_after_a_late_write():
    setter = "gfx->SetPredicationBuffer(pFlags, 0, 0);\n"
    head = f"// @buffer pFlags = 1\n{setter}gfx->Dispatch(1, 1, 1);  // @writes pFlags = 0\n"
    debugger = fixed(head + DRAW, "PRED-LATE-WRITE")
    assert debugger.text == head + setter + DRAW and verdicts(debugger) == ["skipped"]


def test_no_end_is_added_that_would_leave_the_query_empty():
    text = f"{SLOTS}void Open() {{\n{dump(0)}\n}}\nOpen();\ngfx->Draw(3, 0);  // @samples 9\n{draw_if(0)}"
    assert proved(text, "QUERY-NO-END")[1] is None


def test_no_slot_is_zeroed_under_a_predicate():
    query = f"{dump(0)}\ngfx->Draw(3, 0);  // @samples 9\n{dump(8)}\n"
    still_on = draw_if(0).replace(OFF, "")
    assert proved(SLOTS + query + still_on + query + draw_if(0), "QUERY-STALE")[1] is None
