"""The counters of a query slot, as they lie in memory at one tick."""

from msgspec import Struct
from msgspec.structs import replace

from preddbg.trace.counters import VALID, CounterDump
from preddbg.trace.decisions import Counter, Origin, Write
from preddbg.trace.engines import SLOT
from preddbg.trace.memory import Memory
from preddbg.trace.verdicts import NO_ASSUMPTIONS, Assumption, Race


class Cell(Struct, frozen=True):
    """One 64-bit counter in memory: a position (`dump`), a number (`count`), both or neither."""

    location: int
    valid: bool | None
    count: int | None  # without the valid bit
    origin: Origin
    write: Write | None
    dump: CounterDump | None = None
    lane: int = 0  # which of the dump's counters this is; another DB's, where slots overlap
    doubted: bool = False  # something that the capture does not show may have changed it
    race: Race | None = None
    assumes: frozenset[Assumption] = NO_ASSUMPTIONS


class Pair(Struct, frozen=True):
    """A begin and an end counter: one DB's, or for stream-out NEEDED or WRITTEN."""

    lane: int
    enabled: bool
    begin: Cell
    end: Cell
    difference: int | None = None  # the part that is known
    exact: bool = False  # no unknown draw adds to it
    shared: bool = False  # it is this DB's assumed share of a total
    counted: bool = False  # worked out from the draws, and not from numbers in memory


def read_cell(memory: Memory, location: int, tick: int, *, is_one_write: bool = False) -> Cell:
    """`is_one_write` says that one certain write made both dwords, and that nothing tells them apart."""
    memory.look_backs += 2
    high = memory.read(location + 4, tick, SLOT)
    if is_one_write and high.counter and not high.race:
        low = replace(high, counter=Counter(high.counter.dump, high.counter.offset_bytes - 4))
    else:
        low = memory.read(location, tick, SLOT)
    cell = Cell(
        location,
        valid=None if high.lean is None else bool(high.lean >> 31),
        count=None if low.lean is None or high.lean is None else (high.lean << 32 | low.lean) & ~VALID,
        origin=high.origin,
        write=high.write,
        doubted=bool(low.doubted or high.doubted) or low.value != low.lean or high.value != high.lean,
        race=low.race or high.race,
        assumes=low.assumes | high.assumes,
    )
    if low.counter and high.counter and low.counter.dump is high.counter.dump:
        dump = low.counter.dump
        lane, within = divmod(low.counter.offset_bytes, dump.stride_bytes)
        if within == 0 and high.counter.offset_bytes == low.counter.offset_bytes + 4:
            return replace(cell, valid=cell.valid is not False, dump=dump, lane=lane)
    if cell.valid is False and cell.origin is Origin.CAPTURED:
        # It became valid by a write that the capture does not show, which a predicate would have waited for.
        later = as_dumped_later(memory, cell, tick)
        return later if later and later.valid else cell
    return cell


def as_dumped_later(memory: Memory, cell: Cell, tick: int, *, like: Cell | None = None) -> Cell | None:
    """A cell with its number from a later dump, unless it or the cell that it is `like` is written first."""
    snapshots = memory.snapshots
    if not memory.has_snapshots or _is_diverged(memory, like or cell, tick):
        return None
    low, high = snapshots.later(cell.location, tick), snapshots.later(cell.location + 4, tick)
    if low is None or high is None or (like and not snapshots.is_final(like.location, tick, high.origin)):
        return None
    return replace(
        cell,
        valid=bool(high.value >> 31),
        count=(high.value << 32 | low.value) & ~VALID,
        origin=high.origin,
        doubted=False,
        assumes=cell.assumes | {Assumption.DUMPED_AFTER_RUN}
        if high.origin is Origin.AFTER_RUN
        else cell.assumes,
    )


def as_listed_later(memory: Memory, cell: Cell, tick: int) -> Cell | None:
    """A dumped counter with its number from a later submit's starting memory, if that is valid.

    The CPU only ever clears such a counter, so a valid one is still the dump's.
    """
    low, high = (memory.snapshots.listed_next(cell.location + half, tick) for half in (0, 4))
    if low is None or high is None or not high >> 31 or _is_diverged(memory, cell, tick):
        return None
    return replace(
        cell,
        count=(high << 32 | low) & ~VALID,
        origin=Origin.AFTER_SUBMIT,
        doubted=False,
        assumes=cell.assumes | {Assumption.CPU_ONLY_CLEARS_COUNTERS},
    )


def _is_diverged(memory: Memory, cell: Cell, tick: int) -> bool:
    return memory.divergence is not None and memory.divergence.reaches_counter(cell.location, tick)
