// A compute shader culls four meshes, and only the first SetPredicationBuffer pays for a wait and a flush.
// @buffer pVisible = 1, 1, 1, 1

const UINT kMeshes = 4;
const UINT indexCounts[kMeshes] = { 9000, 2400, 36000, 600 };

PIXBeginEvent(pCtx, 0, L"Cull");
pCtx->CSSetShader(pCullShader, nullptr, 0);
pCtx->CSSetUnorderedAccessViews(0, 1, &pVisibleUav, nullptr);
pCtx->Dispatch(1, 1, 1);                        // @writes pVisible = 1, 0, 0, 1
PIXEndEvent(pCtx);

PIXBeginEvent(pCtx, 0, L"Meshes");
for (UINT i = 0; i < kMeshes; ++i)
{
    pCtx->SetPredicationBuffer(pVisible, i * sizeof(UINT), 0);
    pCtx->DrawIndexed(indexCounts[i], 0, 0);
}
pCtx->SetPredicationBuffer(nullptr, 0, 0);
PIXEndEvent(pCtx);
