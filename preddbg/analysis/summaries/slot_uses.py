"""How a run uses its query slots: the queries that no predicate reads, and the slots that are used again."""

from dataclasses import dataclass

import numpy as np

from preddbg.analysis.run import Analysis, kept
from preddbg.trace.columns import NEVER, Column
from preddbg.trace.counters import DumpKind
from preddbg.trace.queries import END_OFFSETS_BYTES, SlotPackets
from preddbg.trace.trace import Trace

_STEP_BITS = 32


@dataclass(frozen=True, slots=True)
class SlotUses:
    """A query is a begin that ran or may have. The CPU or a shader may still read one that is unread here."""

    begin_locations: Column  # sorted, with one entry for each query
    unread_steps: Column  # of the begins
    unread_end_steps: Column  # the begin's own, if the query has no end
    unread_locations: Column

    def counts(self, locations: Column) -> Column:
        """How many queries use each of these slots."""
        begins = self.begin_locations
        return np.asarray(begins.searchsorted(locations, "right") - begins.searchsorted(locations))


@kept(1)
def slot_uses(analysis: Analysis) -> SlotUses:
    trace = analysis.trace
    parts = []
    for kind in DumpKind:
        begins = _begins(trace, kind)
        next_begins = _next_at(begins, begins.steps, begins.locations)
        is_unread = _next_at(trace.queries.read_packets(kind), *begins) >= next_begins
        ends = _next_at(
            trace.queries.dump_packets(kind), begins.steps, begins.locations + END_OFFSETS_BYTES[kind]
        )
        ends = np.where(ends < next_begins, ends, begins.steps)
        parts.append(
            (begins.locations, begins.steps[is_unread], ends[is_unread], begins.locations[is_unread])
        )
    begin_locations, *unread = map(np.concatenate, zip(*parts, strict=True))
    return SlotUses(np.sort(begin_locations), *unread)


def _begins(trace: Trace, kind: DumpKind) -> SlotPackets:
    queries = trace.queries
    steps, locations = queries.dump_packets(kind)
    slots = [
        location for location in np.unique(locations).tolist() if queries.slot_at(kind, location) == location
    ]
    is_begin = np.isin(locations, slots) & trace.columns.may_run[steps]
    is_begin &= ~np.isin(steps, list(queries.dummy_steps))
    return SlotPackets(steps[is_begin], locations[is_begin])


def _next_at(packets: SlotPackets, steps: Column, locations: Column) -> Column:
    """For each step, the first later one of `packets` that names its location, or NEVER."""
    _, ranks = np.unique(np.append(packets.locations, locations), return_inverse=True)
    theirs, ours = np.split(ranks.astype(np.int64) << _STEP_BITS, [len(packets.steps)])
    keys = np.append(np.sort(theirs + packets.steps), np.iinfo(np.int64).max)
    found = keys[keys.searchsorted(ours + steps, "right")] - ours
    return np.where(found >> _STEP_BITS == 0, found, NEVER)
