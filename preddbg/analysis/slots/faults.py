"""The one cell of a slot that is most to blame, for a figure to point at."""

from dataclasses import dataclass

from preddbg.analysis.naming.text import listing
from preddbg.analysis.run import Analysis
from preddbg.analysis.slots.cells import Holds, PairView, query_name
from preddbg.trace.cells import Pair
from preddbg.trace.decisions import Comparison, Predicate


@dataclass(frozen=True, slots=True)
class Fault:
    """A counter, and a sentence on what is wrong with it."""

    location: int
    text: str


def dbs(lanes: list[int]) -> str:
    """As in "DB4–7" or "DB1 and DB3"."""
    if len(lanes) > 2 and lanes[-1] - lanes[0] == len(lanes) - 1:
        return f"DB{lanes[0]}–{lanes[-1]}"
    return str(listing([f"DB{lane}" for lane in lanes]))


def fault_in(
    analysis: Analysis, pairs: list[Pair], rows: tuple[PairView, ...], read: Predicate | Comparison | None
) -> Fault | None:
    """Another query's counter, or else a clear valid bit that a predicate meets."""
    for pair, row in zip(pairs, rows, strict=True):
        for cell, shown in ((pair.begin, row.begin), (pair.end, row.end)):
            if shown.holds is Holds.FOREIGN and cell.dump:
                other = query_name(analysis, cell.dump)
                return Fault(cell.location, f"This counter belongs to {other}, whose slot overlaps this one.")
    if not isinstance(read, Predicate):
        return None
    clear = [
        (row, half, cell)
        for row in rows
        for half, cell in (("begin", row.begin), ("end", row.end))
        if cell.valid is False
    ]
    for row, half, shown in clear:
        if row.enabled:
            return Fault(shown.location, f"The {half} counter ({row.name}) is not valid when it is read.")
    chip = analysis.trace.chip
    for row, _, shown in clear:
        if read.waits and not chip.dbs_guessed and row.lane not in chip.enabled_dbs:
            return Fault(
                shown.location, f"{row.name} is disabled, so it never writes, and its valid bits are clear."
            )
    return None
