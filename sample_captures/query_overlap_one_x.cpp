// Slots 64 bytes apart suit Xbox One, but on One X they overlap and the hidden crate is drawn.
// Switch to Xbox One to see it skipped, or set kSlotBytes to 128 to mend it on both.
// @chip xbox-one-x
// @buffer pQueries size=2*kSlotBytes zeroed

const UINT kSlotBytes = 64;
const UINT kCrate = 0 * kSlotBytes;
const UINT kBarrel = 1 * kSlotBytes;
const UINT cull = D3D11X_SET_PREDICATION_FROM_QUERY_SKIP_IF_INVISIBLE |
                  D3D11X_SET_PREDICATION_FROM_QUERY_HINT_WAIT_IF_PENDING;

PIXBeginEvent(pCtx, 0, L"Proxy boxes");
pCtx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, pQueries, kCrate, 256);
pCtx->DrawIndexed(36, 0, 0);                    // @samples 0
pCtx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, pQueries, kCrate + 8, 256);

pCtx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, pQueries, kBarrel, 256);
pCtx->DrawIndexed(36, 36, 0);                   // @samples 50, 80, 0, 20, 60, 0, 0, 10
pCtx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, pQueries, kBarrel + 8, 256);
PIXEndEvent(pCtx);

PIXBeginEvent(pCtx, 0, L"Crate");
pCtx->SetPredicationFromQuery(D3D11_QUERY_OCCLUSION, pQueries, kCrate, cull);
pCtx->DrawIndexed(2400, 0, 0);
PIXEndEvent(pCtx);

PIXBeginEvent(pCtx, 0, L"Barrel");
pCtx->SetPredicationFromQuery(D3D11_QUERY_OCCLUSION, pQueries, kBarrel, cull);
pCtx->DrawIndexed(3600, 0, 0);
PIXEndEvent(pCtx);

pCtx->SetPredicationFromQuery(D3D11_QUERY_OCCLUSION, nullptr, 0, 0);
