// Two proxy boxes decide two models: the statue is skipped because its box passed no sample on any DB.
// It runs the same on both consoles. Switch to Xbox One X to see eight DBs fill each slot.
// @chip xbox-one
// @buffer pQueries size=512 zeroed

const UINT kSlotBytes = 256;
enum Model { Fountain, Statue };

void TestProxy(ID3D11DeviceContextX* pCtx, Model model)
{
    pCtx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, pQueries, model * kSlotBytes, 256);
    pCtx->DrawIndexed(36, 0, 0);
    pCtx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, pQueries, model * kSlotBytes + 8, 256);
}

void RenderCourtyard(ID3D11DeviceContextX* pCtx)
{
    const UINT cull = D3D11X_SET_PREDICATION_FROM_QUERY_SKIP_IF_INVISIBLE |
                      D3D11X_SET_PREDICATION_FROM_QUERY_HINT_WAIT_IF_PENDING;

    PIXBeginEvent(pCtx, 0, L"Walls");
    pCtx->DrawIndexed(5400, 0, 0);              // @samples 910000
    PIXEndEvent(pCtx);

    PIXBeginEvent(pCtx, 0, L"Proxy boxes");
    TestProxy(pCtx, Fountain);                  // @samples 1200, 0, 340, 0
    TestProxy(pCtx, Statue);                    // @samples 0
    PIXEndEvent(pCtx);

    PIXBeginEvent(pCtx, 0, L"Fountain");
    pCtx->SetPredicationFromQuery(D3D11_QUERY_OCCLUSION, pQueries, Fountain * kSlotBytes, cull);
    pCtx->DrawIndexed(48000, 0, 0);
    PIXEndEvent(pCtx);

    PIXBeginEvent(pCtx, 0, L"Statue");
    pCtx->SetPredicationFromQuery(D3D11_QUERY_OCCLUSION, pQueries, Statue * kSlotBytes, cull);
    pCtx->DrawIndexed(120000, 0, 0);
    PIXEndEvent(pCtx);

    pCtx->SetPredicationFromQuery(D3D11_QUERY_OCCLUSION, nullptr, 0, 0);
    pCtx->Draw(3, 0);                           // the tone map always runs
}
