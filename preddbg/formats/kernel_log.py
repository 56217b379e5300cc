"""The line that amdgpu writes to the kernel's log when a ring times out."""

import re

_TIMEOUT = re.compile(r"timeout,\s+signaled\s+seq=(\d{1,10}),\s+emitted\s+seq=(\d{1,10})")
FENCE_MASK = 0xFFFF_FFFF


def overdue_fences(text: str) -> list[int]:
    """For each timeout in a text, the number of the first fence that was emitted and not signalled."""
    return [int(done) + 1 & FENCE_MASK for done, emitted in _TIMEOUT.findall(text) if done != emitted]
