"""How saved work names a packet."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

# The bounds are checked when a file is read.
Address = Annotated[int, Meta(ge=0, lt=1 << 52)]
Count = Annotated[int, Meta(ge=0, lt=1 << 31)]


@dataclass(frozen=True, slots=True)
class Place:
    """One run of a packet, named by how it is reached, since an edit can renumber the steps."""

    submit: Count
    address: Address
    caller: Address | None = None  # in an IB2, the packet that called it
    run: Count = 0  # among the runs with the same submit, address and caller
    element: Count = 0  # of a multi-draw
