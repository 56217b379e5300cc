"""Where and when, each packed into one integer so that it can be a key or a column."""

_VMID_SHIFT = 52
ADDRESS_BITS = (1 << _VMID_SHIFT) - 1


def location_of(vmid: int, address: int) -> int:
    """An address within its address space. Byte offsets can be added to it."""
    return vmid << _VMID_SHIFT | address


def address_of(location: int) -> int:
    return location & ADDRESS_BITS


def vmid_of(location: int) -> int:
    return location >> _VMID_SHIFT


# Each step has two ticks. A submit's memory is loaded on the even tick of its first step, and a packet
# reads and writes on its odd one. A read sees the writes of earlier ticks.


def during(step: int) -> int:
    """The tick at which the packet at this step reads and writes."""
    return 2 * step + 1


def step_of(tick: int) -> int:
    return tick >> 1


def after(step: int) -> int:
    """The tick at which a panel looks, with the cursor on this step."""
    return 2 * step + 2


def last_step_by(tick: int) -> int:
    """The step that a tick is during, or just after."""
    return tick - 1 >> 1
