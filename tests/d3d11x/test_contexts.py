"""Contexts, queues, fences and the CPU's timeline."""

import pytest

from preddbg import Debugger
from preddbg.capture.model import Queue
from preddbg.formats.native.reader import read_native
from preddbg.formats.native.writer import write_pdcap
from tests.d3d11x.scripts import (
    DRAW,
    IF_INVISIBLE,
    UNTRACKED,
    WAIT,
    compiled,
    from_buffer,
    from_query,
    measured,
    refusal,
    verdicts,
)

PRESENT = "swap->Present(1, 0);\n"
COMPUTE = "ID3D11ComputeContextX* k;\n"
K_THEN_C = "c->InsertWaitOnFence(0, k->InsertFence(0));\n"
C_THEN_K = "k->InsertWaitOnFence(0, c->InsertFence(0));\n"
END = "c->End(done);\n"
CPU_WAIT = "while (c->GetData(done, nullptr, 0, 0) != S_OK) {}\n"
READ = from_buffer() + DRAW


def holding(*words):
    return f"// @buffer b = {str(list(words))[1:-1]}\n"


def dispatch(context, value):
    return f"{context}->Dispatch(1, 1, 1); // @writes b = {value}\n"


def mapped(body, access="WRITE_NO_OVERWRITE"):
    return f"D3D11_MAPPED_SUBRESOURCE m; c->Map(b, 0, D3D11_MAP_{access}, 0, &m); {body} c->Unmap(b, 0);\n"


def test_two_parameters_are_two_contexts():
    body = from_buffer(context="other") + DRAW + "other->Draw(3, 0);"
    text = holding(0) + f"void Record(ID3D11DeviceContext* c, ID3D11DeviceContext* other) {{\n{body}}}\n"
    assert verdicts(text) == "DS"
    assert verdicts(text + "Record(g, g);") == "SS"


def test_whether_two_names_are_one_context_is_a_switch():
    debugger = Debugger.from_text(holding(0) + from_buffer(context="pCtx") + DRAW)
    assert debugger.draw(1).verdict.label == "skipped"
    assert any("pCtx = immediate" in each for each in debugger.draw(1).assumes)
    debugger.what_if.switch("pCtx", "deferred")
    assert debugger.draw(1).verdict.label == "drawn"


def test_a_parameters_type_makes_its_argument_a_compute_context():
    job = "void Job(ID3D11ComputeContextX* on) {\non->Dispatch(1, 1, 1); // @writes nothing\n}\n"
    assert verdicts(job + holding(0) + READ + "Job(second);") == "SD"


def test_unknown_code_on_a_compute_context_loses_only_its_predicate():
    assert verdicts(COMPUTE + DRAW + "Prepare(k); k->Dispatch(1, 1, 1);" + DRAW) == "D?D"


@pytest.mark.parametrize("made", [COMPUTE, "dev->CreateComputeContextX(&desc, &k);\n"])
def test_each_queue_has_its_own_predicate(made):
    idle = "k->Dispatch(1, 1, 1); // @writes nothing\n"
    assert verdicts(made + holding(0) + READ + idle + DRAW) == "SDS"
    assert (
        verdicts(made + holding(0) + from_buffer(context="k") + DRAW + idle + "k->CopyResource(x, y);")
        == "DSS"
    )
    assert [each.queue for each in compiled(made + DRAW + idle).submits] == [Queue.GFX, Queue.COMPUTE]


def test_a_compute_context_cannot_draw():
    assert "A compute context has no Draw" in refusal(COMPUTE + "k->Draw(3, 0);").cause


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        (dispatch("k", 0) + READ, "Ds"),
        (dispatch("k", 7) + READ, "DD"),  # both outcomes agree
        (dispatch("k", 0) + PRESENT + READ, "Ds"),
        (dispatch("k", 0) + "k->InsertFence(0);" + READ, "Ds"),
        (dispatch("k", 0) + "c->InsertWaitUntilIdle(0);" + READ, "Ds"),
        (dispatch("k", 0) + C_THEN_K + READ, "Ds"),
        (K_THEN_C + dispatch("k", 0) + READ, "Ds"),
        (dispatch("k", 0) + K_THEN_C + READ, "DS"),
        (dispatch("k", 0) + "auto f = k->InsertFence(0); while (dev->IsFencePending(f)) {}\n" + READ, "DS"),
        (READ + dispatch("k", 0), "dD"),
        (READ + PRESENT + dispatch("k", 0), "dD"),
        (READ + C_THEN_K + dispatch("k", 0), "DD"),
        (READ + END + CPU_WAIT + dispatch("k", 0), "DD"),
        (dispatch("c", 5) + dispatch("k", 0) + K_THEN_C + READ, "DDs"),  # the two writes race
        (dispatch("c", 5) + C_THEN_K + dispatch("k", 0) + K_THEN_C + READ, "DDS"),
        (dispatch("k", 0) + "c->CopyResource(a, b);" + K_THEN_C + from_buffer(buffer="a") + DRAW, "DDs"),
    ],
)
def test_only_fences_and_waits_order_the_queues(calls, expected):
    assert verdicts(COMPUTE + holding(1) + calls) == expected


def test_another_queue_does_not_stand_in_for_a_missing_barrier():
    busy = "k->InsertWaitUntilIdle(0); k->FlushGpuCaches(b);\n"
    assert verdicts(COMPUTE + holding(1) + dispatch("c", 0) + busy + from_buffer(0, UNTRACKED) + DRAW) == "Ds"


def test_a_slot_that_another_queue_may_overwrite_is_unknown():
    copy, read = "k->CopyResource(q, other);\n", from_query(f"{IF_INVISIBLE} | {WAIT}") + DRAW
    assert verdicts(COMPUTE + measured(0) + read + copy) == "D?D"
    assert verdicts(COMPUTE + measured(0) + read + C_THEN_K + copy) == "DSD"


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        (measured(0), "Ds"),
        (measured(0) + PRESENT, "DS"),
        (measured(0) + "c->Flush();", "Ds"),
        (measured(0) + END + CPU_WAIT, "DS"),
        (END + measured(0) + CPU_WAIT, "Ds"),
        (measured(0) + END + "c->GetData(done, nullptr, 0, 0);", "Ds"),
        (measured(0) + END + "for (int i = 0; i < 2; ++i) c->GetData(done, nullptr, 0, 0);", "Ds"),
    ],
)
def test_what_ends_the_race_of_a_no_wait_predicate(calls, expected):
    assert verdicts(calls + from_query(IF_INVISIBLE) + DRAW) == expected


def test_present_ends_a_submit_and_inputs_follow_a_list_into_each():
    recorded = "d->Draw(3, 0); // @samples 0\nd->FinishCommandList(FALSE, &list);\n"
    frame = "c->Begin(p); c->ExecuteCommandList(list, FALSE); c->End(p); c->SetPredication(p, FALSE);\n"
    frame += DRAW + "c->SetPredication(nullptr, FALSE);" + PRESENT
    assert verdicts(recorded + frame + frame) == "DSDS"
    assert len(compiled(recorded + frame + frame).submits) == 2


@pytest.mark.parametrize(
    ("kind", "samples", "test"),
    [("UINT64", (0, 0), "r == 0"), ("UINT64", (5, 7), "r == 12"), ("BOOL", (0, 9), "r == TRUE")],
)
def test_a_getdata_loop_returns_the_result(kind, samples, test):
    draws = "".join(f"c->Draw(3, 0); // @samples {count}\n" for count in samples)
    text = f"{kind} r = 99; c->Begin(p);\n{draws}c->End(p); while (c->GetData(p, &r, sizeof(r), 0)) {{}}\n"
    assert verdicts(text + f"if ({test}) c->Draw(3, 0);") == "DDD"
    assert verdicts(text + f"if (!({test})) c->Draw(3, 0);") == "DD"


@pytest.mark.parametrize(
    ("before", "inside"),
    [("", "DrawHull();"), ("", "mesh->Go(c);"), ("Prepare(c);", "c->Draw(3, 0); // @samples 5")],
)
def test_getdata_gives_no_count_that_unknown_code_may_have_changed(before, inside):
    text = f"UINT64 r = 0; {before} c->Begin(p);\n{inside}\nc->End(p); while (c->GetData(p, &r, 8, 0)) {{}}\n"
    assert [each.name for each in compiled(text + "if (r) c->Draw(3, 0);").script.switches] == ["r"]


@pytest.mark.parametrize(("ready", "draws"), [("on", 1), ("off", 2)])
def test_a_poll_gives_its_data_only_if_it_finds_it_ready(ready, draws):
    text = "UINT64 r = 1; c->Begin(p);\nc->Draw(3, 0); // @samples 0\nc->End(p); c->GetData(p, &r, 8, 0);\n"
    debugger = Debugger.from_text(text + "if (r > 0) c->Draw(3, 0);")
    debugger.what_if.switch("c.GetData(p, &r, 8, 0) == S_OK", ready)
    assert len(debugger.draws()) == draws


def test_a_loop_round_a_function_that_polls_is_a_wait():
    helper = "bool IsDone() { return c->GetData(done, nullptr, 0, 0) == S_OK; }\n"
    read = from_query(IF_INVISIBLE) + DRAW
    assert verdicts(helper + measured(0) + END + "while (!IsDone()) {}\n" + read) == "DS"
    assert verdicts(helper + measured(0) + END + "IsDone();\n" + read) == "Ds"


def test_getdata_does_not_count_a_draw_that_may_be_skipped():
    query = "UINT64 r = 0; c->Begin(p);\nc->Draw(3, 0); // @samples 5\nc->End(p);"
    passed_on = (
        "while (c->GetData(p, &r, 8, 0)) {} c->ClearState(); c->UpdateSubresource(a, 0, 0, &r, 0, 0);\n"
    )
    read = from_buffer(buffer="a") + DRAW
    assert verdicts(holding(0) + query + passed_on + read) == "DDD"
    assert verdicts(holding(0) + from_buffer() + query + passed_on + read) == "SD?"


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        (READ + mapped("((UINT*)m.pData)[0] = 0;"), "d"),
        (READ + PRESENT + mapped("((UINT*)m.pData)[0] = 0;"), "d"),
        (READ + mapped("UINT z = 0; memcpy(m.pData, &z, 4);"), "d"),
        (READ + mapped(""), "d"),  # the script does not show what it writes
        (READ + mapped("((UINT*)m.pData)[0] = 2;"), "D"),
        (READ + mapped("((UINT*)m.pData)[1] = 0;") + READ, "DD"),
        (READ + mapped("UINT z = 0; memcpy((UINT*)m.pData + 1, &z, 4);") + READ, "DD"),
        (READ + mapped("((UINT*)m.pData)[1] = 0; Fill(m.pData);"), "d"),
        (READ + mapped("((UINT*)m.pData)[1] = 0; ((UINT*)m.pData)[which] = 0;"), "d"),
        (READ + mapped("((UINT*)m.pData)[0] = 0;", "WRITE_DISCARD") + READ, "DS"),
        (READ + END + CPU_WAIT + mapped("((UINT*)m.pData)[0] = 0;") + READ, "DS"),
        (mapped("((UINT*)m.pData)[0] = 0;") + READ, "S"),
    ],
)
def test_a_no_overwrite_map_races_with_reads_that_may_be_unfinished(calls, expected):
    assert verdicts(holding(1, 1) + calls) == expected


def test_races_between_queues_are_saved(tmp_path):
    capture = compiled(COMPUTE + holding(1) + READ + dispatch("k", 0) + READ)
    write_pdcap(capture, tmp_path / "saved.pdcap")
    saved = read_native(tmp_path / "saved.pdcap")
    assert (saved.calls, saved.submits) == (capture.calls, capture.submits)


def test_a_race_names_the_write_that_no_fence_orders():
    why = Debugger.from_text(COMPUTE + holding(1) + READ + dispatch("k", 0)).draws()[0].why
    assert "skipped instead if dispatch 2 on another queue" in why


def test_a_what_if_on_a_later_write_can_make_a_race():
    debugger = Debugger.from_text(COMPUTE + holding(1) + READ + dispatch("k", 1))
    assert debugger.draw(1).race is None
    debugger.what_if.shader_write(2, "b", 0)
    assert debugger.draw(1).race == "no_barrier"


def test_a_what_if_follows_its_draw_into_another_submit():
    text = measured(0) + from_query(f"{IF_INVISIBLE} | {WAIT}") + DRAW
    debugger = Debugger.from_text("\n" + text)
    debugger.what_if.samples(1, 5)
    debugger.text = PRESENT + text
    assert [each.verdict.label for each in debugger.draws()] == ["drawn", "drawn"]


@pytest.mark.parametrize(
    "array",
    [
        "UINT seen[3] = {1, 0, 4};",
        "bool seen[3] = {true, false, true};",
        "std::vector<UINT> seen = {1, 0, 4};",
        "UINT seen[3][1] = {{1}, {0}, {4}};",
        "struct Flag { UINT on; }; Flag seen[3] = {{1}, {0}, {4}};",
    ],
)
def test_inputs_take_arrays(array):
    reads = "".join(from_buffer(offset) + DRAW for offset in (0, 4, 8, 12))
    assert verdicts(f"{array}\n// @buffer b = seen, 0\n{reads}") == "DSDS"
    assert verdicts(f"{array}\n{dispatch('c', '0, seen')}{reads}") == "DSDSD"
