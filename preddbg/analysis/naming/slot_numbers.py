"""The numbers by which query slots are called."""

from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from preddbg.capture.source import Symbol
from preddbg.trace.counters import DumpKind
from preddbg.trace.locations import address_of
from preddbg.trace.queries import Queries


def number_slots(queries: Queries, symbol_at: Callable[[int], Symbol | None]) -> dict[int, int]:
    """Number a run's slots from 0 in address order, by location.

    Each named buffer counts its own. One that holds a single slot needs no number: its name will do.
    """
    buffers: defaultdict[Symbol | None, list[int]] = defaultdict(list)
    for location in sorted(_slots(queries)):
        buffers[symbol_at(location)].append(location)
    numbers = {location: number for number, location in enumerate(buffers.pop(None, []))}
    for symbol, slots in buffers.items():
        if symbol and len(slots) > 1:
            offsets = [address_of(location) - symbol.address for location in slots]
            numbers.update(zip(slots, _indices(offsets), strict=True))
    return numbers


def _slots(queries: Queries) -> set[int]:
    slots: set[int] = set()
    for kind in DumpKind:
        steps, locations = queries.dump_packets(kind)
        places, firsts = np.unique(locations, return_index=True)
        for location, step in zip(places.tolist(), steps[firsts].tolist(), strict=True):
            if not queries.is_dummy(step):
                slots.add(queries.slot_at(kind, location))
        slots.update(np.unique(queries.read_packets(kind).locations).tolist())
    return slots


def _indices(offsets: list[int]) -> list[int]:
    """Slots on a regular grid keep their places in it, so that slot 417 is that of `i = 417`."""
    stride = min(later - earlier for earlier, later in pairwise(offsets))
    if stride <= 0 or any(offset % stride for offset in offsets):
        return list(range(len(offsets)))
    return [offset // stride for offset in offsets]
