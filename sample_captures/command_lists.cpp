// Watch the levels: pShadows runs as an IB2, but pProps uses SetPredicationBuffer and is called from the ring.
// @buffer pVisible = 1, 0, 1
// @buffer pHidden = 0

PIXBeginEvent(pWorker, 0, L"Shadows");
pWorker->DrawIndexed(5400, 0, 0);
pWorker->DrawIndexed(1800, 0, 0);
PIXEndEvent(pWorker);
pWorker->FinishCommandList(FALSE, &pShadows);

PIXBeginEvent(pWorker, 0, L"Props");
for (UINT i = 0; i < 3; ++i)
{
    pWorker->SetPredicationBuffer(pVisible, i * sizeof(UINT), 0);
    pWorker->DrawIndexed(900, 0, 0);
}
PIXEndEvent(pWorker);
pWorker->FinishCommandList(FALSE, &pProps);

// This predicate skips the next draw, but a command list does not inherit it.
pCtx->SetPredicationBuffer(pHidden, 0, 0);
pCtx->Draw(6, 0);
pCtx->ExecuteCommandList(pShadows, FALSE);
pCtx->ExecuteCommandList(pProps, FALSE);
pCtx->Draw(3, 0);
