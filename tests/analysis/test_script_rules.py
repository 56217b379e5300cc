import pytest

from preddbg.analysis.rules.findings import find
from preddbg.analysis.run import Analysis
from preddbg.d3d11x.script import compile_script
from preddbg.emulator.run import emulate
from tests.streams import outcomes

SET, UNSET = "pCtx->SetPredicationBuffer(pVisible, 0, 0);", "pCtx->SetPredicationBuffer(nullptr, 0, 0);"
DRAW, RELEASE = "pCtx->Draw(3, 0);", "pVisible->Release();"
RECORD = [
    SET.replace("pCtx", "pDeferred"),
    "pDeferred->Draw(3, 0);",
    "pDeferred->FinishCommandList(FALSE, &pList);",
]
EXECUTE = "pCtx->ExecuteCommandList(pList, FALSE);"
UNTRACKED = "pCtx->SetPredicationBuffer(pVisible, 0, D3D11X_SET_PREDICATION_BUFFER_NO_HAZARD_TRACKING);"
CULL = "pCtx->Dispatch(1, 1, 1); // @writes pVisible = 1"


def found(*lines):
    """As in ["warning BUFFER-RANGE 3"], by line."""
    trace = emulate(compile_script("\n".join(lines), "test.cpp"))
    return [
        f"{each.severity} {each.id} {Analysis(trace).names.line(each.step)}" for each in find(Analysis(trace))
    ]


def write_query(offset):
    return f"pCtx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, pQuery, {offset}, 256);"


def test_list_at_ring():
    assert found(*RECORD, EXECUTE) == ["note LIST-AT-RING 4"]
    assert found(*RECORD[1:], EXECUTE) == found(SET, DRAW) == []


def test_released_while_queued_work_reads_it():
    assert found(SET, RELEASE, DRAW) == ["warning BUFFER-RELEASED 2"]
    assert found(SET, DRAW, RELEASE) == ["warning BUFFER-RELEASED 3"]
    assert found(*RECORD, RELEASE, EXECUTE) == ["warning BUFFER-RELEASED 4", "note LIST-AT-RING 5"]
    assert found(SET, DRAW, UNSET, RELEASE) == ["note BUFFER-RELEASED 4"]


def test_release_near_misses():
    assert found(SET, "pVisible->AddRef();", RELEASE, DRAW) == found(SET, "pOther->Release();", DRAW) == []
    held = "pCtx->Begin(p);", "pCtx->End(p);", "pCtx->SetPredication(p, FALSE);", "p->Release();", DRAW
    assert found(*held) == []


END = "pCtx->End(done);"
POLL = "pCtx->GetData(done, nullptr, 0, 0)"
WAIT = f"while ({POLL} != S_OK) {{}}"
PRESENT = "pSwap->Present(1, 0);"


@pytest.mark.parametrize(
    "attempt",
    [
        PRESENT,
        "pCtx->Flush();",
        "pCtx->InsertWaitUntilIdle(0);",
        "pCtx->InsertWaitOnFence(0, pCtx->InsertFence(0));",
        f"{END} {POLL};",
        f"{END} if ({POLL} == S_OK) Log();",
        f"{END} if ({POLL} == S_OK) pOld->Release();",
        f"{END} while (FAILED({POLL})) {{}}",
        WAIT,  # for a query that the script never ends
        "pDevice->IsFencePending(pCtx->InsertFence(0));",
    ],
)
def test_what_does_not_excuse_a_release(attempt):
    assert found(SET, DRAW, UNSET, attempt, RELEASE) == ["warning BUFFER-RELEASED 5"]


@pytest.mark.parametrize(
    "wait",
    [
        END + WAIT,
        END + "BOOL is_done = FALSE; while (!is_done) { pCtx->GetData(done, &is_done, 4, 0); }",
        f"{END} HRESULT hr; do {{ hr = {POLL}; }} while (hr == S_FALSE);",
        f"{END} for (int n = 0; n < 9; ++n) {{ if ({POLL} == S_OK) break; }}",
        "UINT64 fence = pCtx->InsertFence(0); while (pDevice->IsFencePending(fence)) {}",
        "pCtx->CopyResource(staging, other); pCtx->Map(staging, 0, D3D11_MAP_READ, 0, &mapped);",
    ],
)
def test_a_wait_excuses_a_release_only_if_it_is_for_something_later(wait):
    assert found(SET, DRAW, UNSET, wait, RELEASE) == []
    assert found(wait, SET, DRAW, RELEASE) == ["warning BUFFER-RELEASED 4"]


def test_unseen_code_that_sounds_like_a_wait_makes_a_release_a_note():
    assert found(SET, DRAW, PRESENT, "WaitForGpu();", RELEASE) == ["note BUFFER-RELEASED 5"]
    assert found("WaitForGpu();", SET, DRAW, "Log();", RELEASE) == ["warning BUFFER-RELEASED 5"]


def test_a_poll_excuses_a_release_that_depends_on_its_answer():
    assert found(SET, DRAW, END, f"if ({POLL} == S_OK) {RELEASE}") == []
    assert found("void Frame() {", SET, DRAW, END, f"if ({POLL} != S_OK) return;", RELEASE, "}") == []


def test_a_wait_for_an_earlier_event_excuses_nothing():
    assert found(END, SET, DRAW, UNSET, WAIT, RELEASE) == ["warning BUFFER-RELEASED 6"]


def test_a_predicate_that_outlives_present():
    assert found(SET, DRAW, PRESENT, DRAW, DRAW) == ["warning PRED-LEFT-ON 4"]
    assert found(SET, PRESENT, PRESENT, "pCtx->CopyResource(a, b);") == ["warning PRED-LEFT-ON 4"]


@pytest.mark.parametrize(
    "lines",
    [
        (SET, DRAW, PRESENT),
        (SET, DRAW, UNSET, PRESENT, DRAW),
        (SET, DRAW, PRESENT, UNSET, DRAW),
        (SET, DRAW, PRESENT, SET, DRAW),
        (SET, DRAW, PRESENT, "pCtx->ClearState();", DRAW),
        (SET, DRAW, PRESENT, *RECORD[1:], EXECUTE),
        (SET, DRAW, "pCtx->Flush();", DRAW),
        (SET, DRAW, "pAsync->Dispatch(1, 1, 1); // @writes nothing", DRAW),
    ],
)
def test_left_on_near_misses(lines):
    assert found(*lines) == []


def test_a_write_on_another_queue_needs_a_fence():
    start, cull = "// @buffer pVisible = 0", CULL.replace("pCtx", "pAsync")
    fence = "pCtx->InsertWaitOnFence(0, pAsync->InsertFence(0));"
    assert found(start, cull, SET, DRAW) == found(start, DRAW, SET, DRAW, cull) == ["warning SYNC-FENCE 3"]
    assert found(start, "pAsync->Dispatch(1, 1, 1);", SET, DRAW) == ["note SYNC-FENCE 3"]
    assert found(start, DRAW, "Tick(pCtx);", cull, fence, SET, DRAW) == ["note SYNC-FENCE 6"]
    assert found(start, cull, fence, SET, DRAW) == found(start, cull, fence, UNTRACKED, DRAW) == []


def test_a_slot_that_is_reused_after_present_is_still_stale():
    use = write_query(0), DRAW, write_query(8)
    read = "pCtx->SetPredicationFromQuery(D3D11_QUERY_OCCLUSION, pQuery, 0, 0);"
    assert found(*use, PRESENT, *use, read) == ["warning QUERY-STALE 8"]


def test_a_reset_inside_an_open_query():
    reset = "pCtx->ResetQuery(D3D11_QUERY_OCCLUSION, 0, 0);"
    begin, end = write_query(0), write_query(8)
    assert found(begin, DRAW, reset, end) == ["warning QUERY-RESET 3"]
    assert found("pCtx->Begin(p);", begin, reset, end, "pCtx->End(p);") == ["warning QUERY-RESET 3"]
    assert found("pCtx->Begin(p);", reset, DRAW, "pCtx->End(p);") == ["warning QUERY-RESET 2"]
    assert found(reset, begin, DRAW, end, reset, write_query(64), DRAW, write_query(72), reset) == []
    assert found(begin, reset, begin, DRAW, end) == []
    assert found(begin, reset.replace("OCCLUSION", "SO_STATISTICS"), end) == []
    streamed = [write_query(offset).replace("OCCLUSION", "SO_STATISTICS") for offset in (0, 16)]
    assert found(streamed[0], reset, streamed[1]) == []


def test_range():
    query = "// @buffer pQuery size=64 zeroed", write_query(0), write_query(8)
    assert found("// @chip xbox-one-x", *query) == ["warning BUFFER-RANGE 3", "warning BUFFER-RANGE 4"]
    assert found(*query) == found("// @chip xbox-one-x", *query[1:]) == []
    assert found("// @buffer pVisible size=8", SET.replace(", 0,", ", 8,")) == ["warning BUFFER-RANGE 2"]
    assert found("// @buffer pVisible size=8", SET.replace(", 0,", ", 4,")) == []


@pytest.mark.parametrize("write", [CULL, write_query(0).replace("pQuery", "pVisible")])
def test_no_hazard_tracking_needs_the_users_own_synchronisation(write):
    assert found(write, UNTRACKED, DRAW) == ["warning SYNC-SHADER 2"]
    assert found(write, SET, DRAW) == []
    assert found(write, "pCtx->InsertWaitUntilIdle(0);", "pCtx->FlushGpuCaches(pVisible);", UNTRACKED) == []


def test_no_hazard_tracking_without_a_declared_write():
    assert found("pCtx->Dispatch(1, 1, 1);", UNTRACKED, DRAW) == ["note SYNC-SHADER 2"]
    assert found("// @buffer pVisible = 1", UNTRACKED, DRAW) == []


@pytest.mark.parametrize(
    "write",
    [
        "pCtx->CopyResource(pVisible, pOther); // @writes pVisible = 0",
        "UINT zero[4] = {0, 0, 0, 0}; pCtx->ClearUnorderedAccessViewUint(pVisible, zero);",
    ],
)
@pytest.mark.parametrize("own", ["", "pCtx->InsertWaitUntilIdle(0);", "pCtx->FlushGpuCaches(pVisible);"])
def test_no_hazard_tracking_after_a_copy_or_clear(write, own):
    text = "\n".join(["// @buffer pVisible = 1", write, own, UNTRACKED, "pCtx->Draw(3, 0);"])
    trace = emulate(compile_script(text, "test.cpp"))
    assert outcomes(trace)[-1] == ("skipped" if own else "skipped!no_barrier")
    assert ("SYNC-SHADER" in {finding.id for finding in find(Analysis(trace))}) == (not own)


CREATE = "ComPtr<ID3D11Buffer> pVisible; pDevice->CreateBuffer(&desc, nullptr, &pVisible);"


@pytest.mark.parametrize(
    "drop",
    [
        "pVisible = nullptr;",
        "pVisible.Reset();",
        "pDevice->CreateBuffer(&desc, nullptr, pVisible.ReleaseAndGetAddressOf());",
        "ID3D11Buffer* raw = pVisible.Get(); pVisible.Reset();",
    ],
)
def test_a_smart_pointer_releases_only_if_it_is_the_last(drop):
    assert found(CREATE, SET, DRAW, drop) == ["warning BUFFER-RELEASED 4"]
    assert found(CREATE, "m_kept = pVisible;", SET, DRAW, drop) == []


def test_a_smart_pointer_releases_at_the_end_of_its_scope():
    assert found("{", CREATE, SET, "}", DRAW) == ["warning BUFFER-RELEASED 2"]
    assert found("{", CREATE, SET, "m_kept = pVisible; }", DRAW) == found(CREATE, SET, DRAW) == []
    assert found(SET, "{ ComPtr<ID3D11Buffer> copy = pVisible; copy.Reset(); }", DRAW) == []
