// On Xbox One X a single sample on DB 6 is enough to draw the lamp, while the hidden door is skipped.
// @chip xbox-one-x
// @buffer pQueries size=256 zeroed

#define SLOT(i) ((i) * 128)
const UINT cull = D3D11X_SET_PREDICATION_FROM_QUERY_SKIP_IF_INVISIBLE |
                  D3D11X_SET_PREDICATION_FROM_QUERY_HINT_WAIT_IF_PENDING;

PIXBeginEvent(pCtx, 0, L"Proxy boxes");
pCtx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, pQueries, SLOT(0), 256);
pCtx->DrawIndexed(36, 0, 0);                    // @samples 0, 0, 0, 0, 0, 0, 1, 0
pCtx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, pQueries, SLOT(0) + 8, 256);

pCtx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, pQueries, SLOT(1), 256);
pCtx->DrawIndexed(36, 36, 0);                   // @samples 0
pCtx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, pQueries, SLOT(1) + 8, 256);
PIXEndEvent(pCtx);

PIXBeginEvent(pCtx, 0, L"Lamp");
pCtx->SetPredicationFromQuery(D3D11_QUERY_OCCLUSION, pQueries, SLOT(0), cull);
pCtx->DrawIndexed(9000, 0, 0);
PIXEndEvent(pCtx);

PIXBeginEvent(pCtx, 0, L"Door");
pCtx->SetPredicationFromQuery(D3D11_QUERY_OCCLUSION, pQueries, SLOT(1), cull);
pCtx->DrawIndexed(2400, 0, 0);
PIXEndEvent(pCtx);

pCtx->SetPredicationFromQuery(D3D11_QUERY_OCCLUSION, nullptr, 0, 0);
