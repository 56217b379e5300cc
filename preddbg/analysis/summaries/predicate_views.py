"""One row of the table of predicates, as the window, the command line and the API show it."""

from dataclasses import dataclass, field

from preddbg.analysis.causes.evidence import original
from preddbg.analysis.causes.wording import value_of
from preddbg.analysis.run import Analysis
from preddbg.analysis.summaries.predicates import link_of, owners, predicate_table
from preddbg.analysis.totals import Savings
from preddbg.plain_text import counted
from preddbg.pm4.enums import PredicateOp
from preddbg.trace.columns import Column
from preddbg.trace.decisions import Predicate
from preddbg.trace.verdicts import DRAWN, UNKNOWN, Race, Verdict


@dataclass(frozen=True, slots=True)
class PredicateView:
    """A predicate or a continued chain of them. With no `verdict`, it is a query that no predicate reads."""

    row: int = field(repr=False)  # in the run's table
    step: int  # of its first SET_PREDICATION, or of the query's begin
    marker: str  # the innermost around it
    location: int  # of the first slot or word. Behind a driver's copy, that of the application's own word
    reads: str  # the name of that place
    slot_uses: int  # how many queries of the run use its slot
    operation: str | None = None  # as in "ZPASS"
    links: int = 0
    value: int | None = None  # the samples, the primitives that did not fit, or the word; None if unknown
    is_exact: bool = True  # False if `value` is only the least that it can be
    verdict: Verdict | None = None  # of the work that it governs
    lean: Verdict | None = None
    race: Race | None = None
    governed: int = 0
    skipped: int = 0  # in order, so with those in `raced`
    raced: int = 0  # skipped work that a race can let run
    saved: Savings = field(default_factory=Savings)
    waits: bool = False  # for the query's result
    syncs: int = 0  # waits and cache flushes between the work before it and its first packet

    @property
    def result(self) -> str:
        """As in "skip", or with a race "skip or draw"."""
        if self.verdict is None:
            return "not read"
        if self.verdict is UNKNOWN:
            return "unknown" if self.lean is None else f"leans {'draw' if self.lean is DRAWN else 'skip'}"
        word, other = ("draw", "skip") if self.verdict is DRAWN else ("skip", "draw")
        return f"{word} or {other}" if self.race else word

    @property
    def value_words(self) -> str:
        if self.value is None:
            return "" if self.verdict is None else "?"
        is_bits = self.value >= 0x10000 and (self.operation or "").startswith("BOOL")
        return ("" if self.is_exact else "≥") + (f"{self.value:#x}" if is_bits else f"{self.value:,}")

    @property
    def skipped_words(self) -> str:
        """A count, or both counts of a race."""
        if self.verdict is UNKNOWN and self.governed:
            return "?"
        if self.raced:
            return f"{self.skipped:,} or {self.skipped - self.raced:,}"
        return (
            f"{self.skipped:,} or {self.governed:,}" if self.race and self.governed else f"{self.skipped:,}"
        )

    @property
    def cost_words(self) -> str:
        """As in "wait, 2 syncs"."""
        costs = ["wait" if self.waits else "", counted(self.syncs, "sync") if self.syncs else ""]
        return ", ".join(filter(None, costs))


def predicate_view(analysis: Analysis, row: int) -> PredicateView:
    table, names = predicate_table(analysis), analysis.names
    step, location, uses = table.steps.item(row), table.locations.item(row), table.slot_uses.item(row)
    marker = "".join(region.text for region in analysis.markers.path(step)[-1:])
    if row >= table.predicate_count:
        return PredicateView(row, step, marker, location, reads=names.address(location), slot_uses=uses)
    chain = owners(analysis).chains[row]
    first, last = link_of(chain[0]), chain[-1]
    if words := first.words:
        location = original(words[0]).location
    value, is_exact = _value([link_of(decision) for decision in chain])
    return PredicateView(
        row,
        step,
        marker,
        location,
        reads=names.address(location),
        slot_uses=uses,
        operation=PredicateOp(first.op).name if first.op <= PredicateOp.BOOL32 else f"operation {first.op}",
        links=len(chain),
        value=value,
        is_exact=is_exact,
        verdict=last.verdict,
        lean=last.lean,
        race=last.race,
        governed=table.governed.item(row),
        skipped=table.skipped.item(row),
        raced=table.raced.item(row),
        saved=_savings(analysis, slice(row, row + 1)),
        waits=table.waits.item(row),
        syncs=table.syncs.item(row),
    )


def _value(links: list[Predicate]) -> tuple[int | None, bool]:
    results = [link.query for link in links if link.query]
    if not results:
        return (value_of(links[-1].words) if links[-1].words else None), True
    known = sum(abs(result.known) for result in results)
    if links[-1].condition.value is None or (links[-1].condition.value and not known):
        return None, True
    return known, not known or all(result.exact for result in results)


def _savings(analysis: Analysis, rows: Column | slice) -> Savings:
    table = predicate_table(analysis)
    columns = table.vertices_saved, table.groups_saved, table.saved_of_unknown_size
    return Savings(*(int(column[rows].sum()) for column in columns))


def predicate_totals(analysis: Analysis, rows: Column) -> str:
    """As in "60 predicates govern 1,572 draws and skip 836, which saves 900 vertices"."""
    table = predicate_table(analysis)
    own = rows[rows < table.predicate_count]
    unread = len(rows) - len(own)
    parts = (
        [counted(unread, "query that no predicate reads", "queries that no predicate reads")]
        if unread
        else []
    )
    if len(own):
        raced, ending = int(table.raced[own].sum()), "s" if len(own) == 1 else ""
        nouns = ("draw",) if table.governs_only_draws else ("piece of work", "pieces of work")
        text = f"{counted(len(own), 'predicate')} govern{ending} "
        text += counted(int(table.governed[own].sum()), *nouns)
        text += f" and skip{ending} {int(table.skipped[own].sum()) - raced:,}"
        text += f" ({raced:,} more in a race)" if raced else ""
        saved = str(_savings(analysis, own))
        parts.insert(0, f"{text}, which saves {saved}" if saved else text)
    return "; ".join(parts)
