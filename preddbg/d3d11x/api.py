"""The calls of D3D11 and D3D11.X, with their parameters."""

import re

from preddbg.capture.source import WorkKind

_COPY_REGION = "pDstResource DstSubresource DstX DstY DstZ pSrcResource SrcSubresource pSrcBox"
_UPDATE = "pDstResource DstSubresource pDstBox pSrcData SrcRowPitch SrcDepthPitch"

# Everything that predication can skip, with its parameters. A `*` stands for any more.
WORK: dict[str, tuple[WorkKind, str]] = {
    "Draw": (WorkKind.DRAW, "VertexCount StartVertexLocation"),
    "DrawAuto": (WorkKind.DRAW, ""),
    "DrawIndexed": (WorkKind.DRAW, "IndexCount StartIndexLocation BaseVertexLocation"),
    "DrawInstanced": (WorkKind.DRAW, "VertexCount InstanceCount StartVertexLocation StartInstanceLocation"),
    "DrawIndexedInstanced": (
        WorkKind.DRAW,
        "IndexCount InstanceCount StartIndexLocation BaseVertexLocation StartInstanceLocation",
    ),
    "DrawInstancedIndirect": (WorkKind.DRAW, "pBufferForArgs AlignedByteOffsetForArgs"),
    "DrawIndexedInstancedIndirect": (WorkKind.DRAW, "pBufferForArgs AlignedByteOffsetForArgs"),
    "Dispatch": (WorkKind.DISPATCH, "ThreadGroupCountX ThreadGroupCountY ThreadGroupCountZ"),
    "DispatchIndirect": (WorkKind.DISPATCH, "pBufferForArgs AlignedByteOffsetForArgs"),
    "CopyResource": (WorkKind.COPY, "pDstResource pSrcResource"),
    "CopySubresourceRegion": (WorkKind.COPY, _COPY_REGION),
    "CopySubresourceRegion1": (WorkKind.COPY, f"{_COPY_REGION} CopyFlags"),
    "CopyStructureCount": (WorkKind.COPY, "pDstBuffer DstAlignedByteOffset pSrcView"),
    "CopyTiles": (WorkKind.COPY, "pTiledResource *"),
    "CopyTileMappings": (WorkKind.COPY, "pDestTiledResource *"),
    "UpdateSubresource": (WorkKind.UPDATE, _UPDATE),
    "UpdateSubresource1": (WorkKind.UPDATE, f"{_UPDATE} CopyFlags"),
    "UpdateTiles": (WorkKind.UPDATE, "pDestTiledResource *"),
    "UpdateTileMappings": (WorkKind.UPDATE, "pTiledResource *"),
    "ClearRenderTargetView": (WorkKind.CLEAR, "pRenderTargetView ColorRGBA"),
    "ClearDepthStencilView": (WorkKind.CLEAR, "pDepthStencilView ClearFlags Depth Stencil"),
    "ClearUnorderedAccessViewUint": (WorkKind.CLEAR, "pUnorderedAccessView Values"),
    "ClearUnorderedAccessViewFloat": (WorkKind.CLEAR, "pUnorderedAccessView Values"),
    "ClearView": (WorkKind.CLEAR, "pView Color pRect NumRects"),
    "GenerateMips": (WorkKind.GENERATE, "pShaderResourceView"),
    "ResolveSubresource": (
        WorkKind.RESOLVE,
        "pDstResource DstSubresource pSrcResource SrcSubresource Format",
    ),
}

# Every context call that is modelled.
CONTEXT_CALLS: dict[str, tuple[str, ...]] = {
    name: tuple(parameters.split())
    for name, parameters in {
        **{name: parameters for name, (_, parameters) in WORK.items()},
        "SetPredicationBuffer": "pBuffer Offset Flags",
        "SetPredicationFromQuery": "QueryType pBuffer OffsetInBytes Flags",
        "SetPredication": "pPredicate PredicateValue",
        "GetPredication": "ppPredicate pPredicateValue",
        "ClearState": "",
        "ConfigureQuery": "QueryType pConfiguration ConfigurationSize",
        "ResetQuery": "QueryType QueryIndex Flags",
        "WriteQuery": "QueryType QueryIndex Flags pBuffer OffsetInBytes StrideInBytes",
        "Begin": "pAsync",
        "End": "pAsync",
        "FinishCommandList": "RestoreDeferredContextState ppCommandList",
        "ExecuteCommandList": "pCommandList RestoreContextState",
        "InsertWaitUntilIdle": "*",
        "GpuSendPipelinedEvent": "Event",
        "FlushGpuCaches": "pResource",
        "FlushGpuCacheRange": "Flags pBaseAddress SizeInBytes",
        "Map": "pResource Subresource MapType MapFlags pMappedResource",
        "Unmap": "pResource Subresource",
        "DiscardResource": "pResource",
        "SOSetTargets": "NumBuffers ppSOTargets pOffsets",
        "OMSetRenderTargetsAndUnorderedAccessViews": (
            "NumRTVs ppRenderTargetViews pDepthStencilView UAVStartSlot NumUAVs ppUnorderedAccessViews "
            "pUAVInitialCounts"
        ),
    }.items()
}
CONTEXT_CALL = re.compile(rf"\b(?:{'|'.join(CONTEXT_CALLS)})\s*\(")  # finds one in code

# Calls that order the queues and the CPU. Not all are made on a context.
SYNC_CALLS = {
    "InsertFence": ("Flags",),
    "InsertWaitOnFence": ("Flags", "Fence"),
    "IsFencePending": ("Fence",),
    "GetData": ("pAsync", "pData", "DataSize", "GetDataFlags"),
}
PRESENT = re.compile(r"Present1?|DXGIXPresentArray")

# Calls that cannot change a verdict. They are listed as not modelled.
STATE_CALL = re.compile(
    r"(?:IA|VS|HS|DS|GS|PS|CS|SO|RS|OM)(?:Set|Get|Enable|Disable)\w+|Flush1?|Present\w*|GetData|GetType"
    r"|GetDevice|GetContextFlags|DiscardView1?|InsertFence|InsertThreadTraceMarker|PIX\w+|SetPrivateData\w*"
    r"|SetName|SetDebugObjectName|SetFastResources\w*|RemapConstantBufferInheritance"
    r"|TiledResourceBarrier|ResizeTilePool|DecompressResource"
)

OWN_QUEUE = re.compile("ComputeContext|DmaEngineContext")  # in the name of a type or of a Create call

MARKER_PUSH = re.compile(r"PIXBeginEvent\w*|BeginEvent(?:Int)?|D3DPERF_BeginEvent|PushMarker")
MARKER_POP = re.compile(r"PIXEndEvent\w*|EndEvent|D3DPERF_EndEvent|PopMarker")
MARKER_SET = re.compile(r"PIXSetMarker\w*|SetMarker(?:Int)?|D3DPERF_SetMarker")
MARKER_SCOPE = re.compile(r"(?i)(?!.*predic)(?=.*scope).*(?:pix|event|marker|annotation|profil|zone).*")


def accepts(name: str, count: int) -> bool:
    """Whether a context call of this name takes so many arguments."""
    parameters = CONTEXT_CALLS.get(name)
    if parameters is None:
        return False
    return count >= len(parameters) - 1 if "*" in parameters else count == len(parameters)


def sync_parameters(name: str, count: int) -> tuple[str, ...] | None:
    """The parameters of Present or of one of SYNC_CALLS, or None if this is neither."""
    if PRESENT.fullmatch(name):
        return ()
    parameters = SYNC_CALLS.get(name)
    return parameters if parameters and len(parameters) == count else None
