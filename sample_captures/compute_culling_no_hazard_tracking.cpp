// With NO_HAZARD_TRACKING the first mesh races the shader that culls it; the second is safe after a manual sync.
// Last frame left both meshes visible:
// @buffer pVisible = 1, 1

const UINT untracked = D3D11X_SET_PREDICATION_BUFFER_NO_HAZARD_TRACKING;

pCtx->Dispatch(1, 1, 1);                        // @writes pVisible = 0, 0

PIXBeginEvent(pCtx, 0, L"Too early");
pCtx->SetPredicationBuffer(pVisible, 0, untracked);
pCtx->DrawIndexed(9000, 0, 0);
PIXEndEvent(pCtx);

PIXBeginEvent(pCtx, 0, L"After a wait and a flush");
pCtx->GpuSendPipelinedEvent(D3D11X_GPU_PIPELINED_EVENT_CS_PARTIAL_FLUSH);
pCtx->FlushGpuCaches(pVisible);
pCtx->SetPredicationBuffer(pVisible, sizeof(UINT), untracked);
pCtx->DrawIndexed(2400, 0, 0);
PIXEndEvent(pCtx);

pCtx->SetPredicationBuffer(nullptr, 0, 0);
