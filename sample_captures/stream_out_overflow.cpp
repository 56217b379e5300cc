// The particles need 100 primitives and 80 fit, so the fallback draw runs and the streamed one is skipped.

D3D11_QUERY_DESC desc = { D3D11_QUERY_SO_OVERFLOW_PREDICATE_STREAM0, 0 };
pDevice->CreatePredicate(&desc, &pOverflowed);

PIXBeginEvent(pCtx, 0, L"Emit particles");
pCtx->SOSetTargets(1, &pParticles, nullptr);
pCtx->Begin(pOverflowed);
pCtx->Draw(300, 0);                             // @streamout written=80 needed=100
pCtx->End(pOverflowed);
pCtx->SOSetTargets(0, nullptr, nullptr);
PIXEndEvent(pCtx);

// SetPredication skips when the result equals its second argument.
PIXBeginEvent(pCtx, 0, L"Streamed particles");
pCtx->SetPredication(pOverflowed, TRUE);
pCtx->DrawAuto();
PIXEndEvent(pCtx);

PIXBeginEvent(pCtx, 0, L"Fallback");
pCtx->SetPredication(pOverflowed, FALSE);
pCtx->Draw(300, 0);
PIXEndEvent(pCtx);

pCtx->SetPredication(nullptr, FALSE);
