// The same hidden box governs two draws: without the wait hint the first is a race, and with it the second is skipped.
// @buffer pQuery size=128 zeroed

pCtx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, pQuery, 0, 256);
pCtx->DrawIndexed(36, 0, 0);                    // @samples 0
pCtx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, pQuery, 8, 256);

PIXBeginEvent(pCtx, 0, L"No wait");
pCtx->SetPredicationFromQuery(D3D11_QUERY_OCCLUSION, pQuery, 0,
                              D3D11X_SET_PREDICATION_FROM_QUERY_SKIP_IF_INVISIBLE);
pCtx->DrawIndexed(48000, 0, 0);
PIXEndEvent(pCtx);

PIXBeginEvent(pCtx, 0, L"Wait");
pCtx->SetPredicationFromQuery(D3D11_QUERY_OCCLUSION, pQuery, 0,
                              D3D11X_SET_PREDICATION_FROM_QUERY_SKIP_IF_INVISIBLE |
                              D3D11X_SET_PREDICATION_FROM_QUERY_HINT_WAIT_IF_PENDING);
pCtx->DrawIndexed(48000, 0, 0);
PIXEndEvent(pCtx);

pCtx->SetPredicationFromQuery(D3D11_QUERY_OCCLUSION, nullptr, 0, 0);
