"""The registers that amdgpu writes from a ring to flush HDP and the TLBs. Mesa's tables lack them.

The numbers count dwords, and are those of Linux's headers with each block's base added.
"""

from functools import cache

from preddbg.pm4.chips import Generation

_G = Generation
_VMID_COUNT = 16
_ENGINE_COUNT = 18

_UNTIL_GFX8 = {
    0x51E: "VM_INVALIDATE_REQUEST",
    0xBCC: "HDP_DEBUG0",
    0x1520: "HDP_MEM_COHERENCY_FLUSH_CNTL",
    0x1537: "GPU_HDP_FLUSH_REQ",
    0x1538: "GPU_HDP_FLUSH_DONE",
    **{0x54F + vmid: f"VM_CONTEXT{vmid}_PAGE_TABLE_BASE_ADDR" for vmid in range(8)},
    **{0x50E + vmid - 8: f"VM_CONTEXT{vmid}_PAGE_TABLE_BASE_ADDR" for vmid in range(8, _VMID_COUNT)},
}
_SINCE_GFX9 = {0xE26: "GPU_HDP_FLUSH_REQ", 0xE27: "GPU_HDP_FLUSH_DONE", 0xFF1: "HDP_READ_CACHE_INVALIDATE"}

# Where the graphics hub has INVALIDATE_ENG0_REQ. gfx11 is left out, since gfx11.5 may differ from it.
_FIRST_REQUEST = {_G.GFX9: 0x28A3, _G.GFX10: 0x28A3, _G.GFX10_3: 0x287F, _G.GFX12: 0x28A7}


def kernel_register_name(address: int, generation: Generation) -> str | None:
    """Name the register at a byte address, if it is one of these."""
    return _names(generation).get(address // 4)


@cache
def _names(generation: Generation) -> dict[int, str]:
    if generation <= _G.GFX8:
        return _UNTIL_GFX8
    names = dict(_SINCE_GFX9)
    if request := _FIRST_REQUEST.get(generation):
        hub = "VM" if generation is _G.GFX9 else "GCVM"
        for engine in range(_ENGINE_COUNT):
            names[request + engine] = f"{hub}_INVALIDATE_ENG{engine}_REQ"
            names[request + _ENGINE_COUNT + engine] = f"{hub}_INVALIDATE_ENG{engine}_ACK"
        page_tables = request + 4 * _ENGINE_COUNT
        for vmid in range(_VMID_COUNT):
            names[page_tables + 2 * vmid] = f"{hub}_CONTEXT{vmid}_PAGE_TABLE_BASE_ADDR_LO32"
            names[page_tables + 2 * vmid + 1] = f"{hub}_CONTEXT{vmid}_PAGE_TABLE_BASE_ADDR_HI32"
    return names
