"""Occlusion slots that collide, laid out on one address axis."""

from dataclasses import dataclass
from enum import Enum, auto

from preddbg.analysis.naming.text import Link, Target, Text, say
from preddbg.analysis.run import Analysis
from preddbg.analysis.slots.cells import is_foreign, query_name
from preddbg.trace.cells import Pair
from preddbg.trace.counters import CounterDump, DumpKind
from preddbg.trace.locations import address_of
from preddbg.trace.slots import DB_STRIDE_BYTES

_MOST_OTHERS = 3


class Fate(Enum):
    """What became of one DB's pair of counters."""

    KEPT = auto()
    LOST = auto()  # a later query wrote over it
    INTRUDES = auto()  # another query's, and it lies in the slot that is shown
    OUTSIDE = auto()  # another query's, beyond the slot that is shown
    DISABLED = auto()


@dataclass(frozen=True, slots=True)
class OverlapRow:
    """One query's slot."""

    name: Link  # to its begin
    location: int
    fates: tuple[Fate, ...]  # by DB
    note: str  # "lost to query 418"


@dataclass(frozen=True, slots=True)
class OverlapView:
    rows: tuple[OverlapRow, ...]  # in address order
    ticks: tuple[tuple[int, str], ...]  # where slots start and end, with their offsets
    cause: Text  # "A slot needs 128 bytes for 8 DBs, and these are 64 apart"
    bracket: Text  # "line 32 reads these 128 bytes"


def overlap_view(
    analysis: Analysis, slot: int, pairs: list[Pair], step: int, *, is_read: bool
) -> OverlapView | None:
    """None unless a slot holds another occlusion query's counters. `pairs` are as of `step`."""
    queries = analysis.trace.queries
    held = {cell.location: cell.dump for pair in pairs for cell in (pair.begin, pair.end) if cell.dump}
    latest: dict[int, CounterDump] = {}  # by slot
    for dump in sorted(held.values(), key=lambda dump: dump.step):
        latest[queries.slot_at(dump.kind, dump.location)] = dump
    others = sorted(latest.keys() - {slot}, key=lambda other: abs(other - slot))[:_MOST_OTHERS]
    if not others or not any(any(is_foreign(slot, DumpKind.OCCLUSION, pair)) for pair in pairs):
        return None
    if any(dump.kind is not DumpKind.OCCLUSION for dump in latest.values()):
        return None
    size = DB_STRIDE_BYTES * len(pairs)
    own = latest.get(slot) or queries.last_dump(slot, step + 1)
    dumps = {other: latest[other] for other in others} | ({slot: own} if own else {})
    rows = tuple(_row(analysis, each, dumps[each], held, range(slot, slot + size)) for each in sorted(dumps))
    edges = sorted({edge for each in (slot, *others) for edge in (each, each + size)})
    symbol = analysis.names.symbol(slot)
    origin = symbol.address if symbol else address_of(edges[0])
    ticks = tuple((edge, f"{address_of(edge) - origin:+}") for edge in edges)
    cause = say(f"A slot needs {size} bytes, and these are {abs(others[0] - slot)} apart")
    bracket = say(f"this slot's {size} bytes")
    if is_read:
        bracket = say(Link(analysis.names.place(step), Target.STEP, step), f" reads these {size} bytes")
    return OverlapView(rows, ticks, cause, bracket)


def _row(
    analysis: Analysis, slot: int, dump: CounterDump, held: dict[int, CounterDump], shown: range
) -> OverlapRow:
    query = analysis.trace.queries.query_of(dump)
    begin_step = dump.step if query.begin_step is None else query.begin_step
    fates, winners = [], []
    for db in range(len(shown) // DB_STRIDE_BYTES):
        halves = [slot + DB_STRIDE_BYTES * db + half for half in (0, 8)]
        there = [held[half] for half in halves if half in held]
        later = [each for each in there if each.step > begin_step and each.location - slot not in (0, 8)]
        if db not in dump.lanes:
            fates.append(Fate.DISABLED)
        elif later:
            fates.append(Fate.LOST)
            winners += later
        elif slot == shown.start:
            fates.append(Fate.KEPT)
        else:
            fates.append(Fate.INTRUDES if any(half in shown for half in halves) else Fate.OUTSIDE)
    name = query_name(analysis, dump)
    if analysis.names.slot_number(slot) is not None:
        name = name.capitalize()
    note = f"lost to {query_name(analysis, winners[0])}" if winners else ""
    return OverlapRow(Link(name, Target.STEP, begin_step), slot, tuple(fates), note)
