"""The GPU's running totals. A dumped counter is a position in the list of counted draws."""

from collections.abc import Mapping
from enum import IntEnum, auto

from msgspec import Struct

from preddbg.trace.truth import Truth
from preddbg.trace.verdicts import NO_ASSUMPTIONS, Assumption, Race

VALID = 1 << 63


class CountControl(Struct, frozen=True, gc=False):
    """What DB_COUNT_CONTROL says, as masks with a bit for each of the four occlusion counters."""

    step: int  # of the packet that set it; -1 if none has
    passes: int  # counters that add the samples that pass
    others: int = 0  # counters that add an amount that no input states, such as depth failures
    exact: bool | None = None  # PERFECT_ZPASS_COUNTS
    known: bool = True  # False: counting is only assumed to be on
    value: int | None = None
    is_guess: bool = False  # another generation that the chip may be would count otherwise

    def counts_passes(self, counter: int) -> bool:
        return bool(self.passes >> counter & 1)

    def counts_others(self, counter: int) -> bool:
        return bool(self.others >> counter & 1)

    def may_count(self, counter: int) -> bool:
        return bool((self.passes | self.others) >> counter & 1) or self.is_guess


class Totals(Struct, frozen=True, gc=False):
    """One counter, summed from the start or from its last reset.

    It counts samples, or for stream-out the primitives that did not fit.
    """

    work: int = 0  # the pieces of work so far
    known: int = 0  # from draws that ran and whose count is stated
    firm: int = 0  # the part of `known` that no race can take away
    unknown: int = 0  # how many draws and blind spots added an unknown amount
    leaning_some: int = 0  # of those, the draws that lean to adding something
    leaning_none: int = 0  # and those that lean to being skipped
    stated: int = 0  # how many counted draws had an input
    raced_work: int = -1  # the last raced draw that could add something
    race: Race | None = None
    assumed_work: Mapping[Assumption, int] = {}  # the last draw whose share rests on each assumption
    per_db: tuple[int, ...] = ()  # the part of `known` that was stated DB by DB
    written: int = 0  # stream-out primitives
    resets: int = 0  # above 0, the counter started from zero

    @property
    def shared(self) -> int:
        """The part of `known` that was stated only as a total."""
        return self.known - sum(self.per_db) if self.per_db else self.known

    def of_db(self, db: int, enabled_dbs: tuple[int, ...]) -> int:
        """One DB's part of `known`. Totals are dealt out in turn, which is an assumption."""
        stated = self.per_db[db] if db < len(self.per_db) else 0
        if db not in enabled_dbs:
            return stated
        each, left_over = divmod(self.shared, len(enabled_dbs))
        return stated + each + (enabled_dbs.index(db) < left_over)


class Span(Struct, frozen=True, gc=False):
    """What a counter gained between two dumps: a known sum plus some unknown draws."""

    known: int
    unknown: int
    nonzero: Truth
    assumes: frozenset[Assumption]


def span_between(begin: Totals, end: Totals) -> Span:
    if (end.work, end.unknown) < (begin.work, begin.unknown):
        begin, end = end, begin  # hardware asks only whether they differ
    known, unknown = end.known - begin.known, end.unknown - begin.unknown
    value = True if known else None if unknown else False
    race = end.race if end.raced_work >= begin.work and end.firm == begin.firm else None
    assumes = NO_ASSUMPTIONS
    if end.assumed_work:
        assumes = frozenset([kind for kind, work in end.assumed_work.items() if work >= begin.work])
    lean = value
    if value is None and end.leaning_some > begin.leaning_some:
        lean = True
    elif value is None and end.leaning_none - begin.leaning_none == unknown:
        lean = False
    return Span(known, unknown, Truth(value, lean, race), assumes)


class DumpKind(IntEnum):
    OCCLUSION = auto()
    STREAMOUT = auto()


class CounterDump(Struct, frozen=True):
    """One packet's write of a counter to memory."""

    step: int
    location: int
    kind: DumpKind
    counter: int  # 0 to 3: the occlusion counter, or the stream
    totals: Totals
    lanes: tuple[int, ...]  # the DBs that write; for stream-out 0 (needed) and 1 (written)
    stride_bytes: int
