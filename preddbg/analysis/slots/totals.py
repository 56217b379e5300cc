"""The totals behind a slot's differences, where the draws state no count for each DB."""

from dataclasses import dataclass
from itertools import groupby, islice

from preddbg.analysis.causes import wording
from preddbg.analysis.causes.evidence import counted_draws, is_bracketed
from preddbg.analysis.naming.text import Text, say
from preddbg.analysis.run import Analysis
from preddbg.plain_text import counted
from preddbg.trace.cells import Pair
from preddbg.trace.counters import CounterDump
from preddbg.trace.decisions import QueryResult
from preddbg.trace.slots import counted_result
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import SKIPPED

_MOST_DRAWS = 200  # looked at, to name those that count


@dataclass(frozen=True, slots=True)
class TotalView:
    """What one query counted over all DBs. Where slots overlap, each run of rows has its own."""

    lanes: range  # the rows that it stands beside
    amount: str  # "216 samples"
    source: Text  # "draw 3363, over all 8 DBs"
    caveat: str  # "even shares are assumed"
    is_known: bool


def total_views(analysis: Analysis, pairs: list[Pair]) -> tuple[TotalView, ...]:
    views = []
    for _, run in groupby((pair for pair in pairs if pair.enabled), key=_steps):
        rows = list(run)
        begin, end = rows[0].begin.dump, rows[0].end.dump
        is_one_counter = rows[0].counted and rows[0].begin.lane == rows[0].end.lane
        if begin and end and is_one_counter and not _is_stated_by_db(analysis.trace, begin, end):
            result = counted_result(begin.location, 0, begin, end)
            if is_bracketed(result):
                views.append(_total(analysis, result, range(rows[0].lane, rows[-1].lane + 1)))
    return tuple(views)


def _steps(pair: Pair) -> list[int]:
    return [cell.dump.step for cell in (pair.begin, pair.end) if cell.dump]


def _is_stated_by_db(trace: Trace, begin: CounterDump, end: CounterDump) -> bool:
    """A query that counted nothing goes by the rest of the run, so that its table has the same columns."""
    before, since = begin.totals, end.totals
    if (before.shared, before.unknown) != (since.shared, since.unknown):
        return False
    return before.known != since.known or any(trace.dumps[-1].totals.per_db)


def _total(analysis: Analysis, result: QueryResult, lanes: range) -> TotalView:
    trace = analysis.trace
    looked_at = list(islice(counted_draws(trace, result), _MOST_DRAWS))
    draws = [draw for draw in looked_at if draw.decision.verdict is not SKIPPED]
    telling = [draw for draw in draws if (draw.share.known if result.exact else draw.is_open)] or draws
    if len(looked_at) == _MOST_DRAWS:
        who = say("many draws")
    elif len(telling) > 2:
        who = say(analysis.names.work(telling[0].index), f" and {len(telling) - 1} more")
    elif telling:
        who = wording.some_work(analysis.names, [draw.index for draw in telling], "and")
    else:
        who = Text()
    samples = counted(result.known, "sample")
    if not result.exact:
        source = (
            say("no count for ", who) if any(draw.is_open for draw in draws) else say("some work is unseen")
        )
        caveat = "even shares are assumed" if result.known else ""
        return TotalView(lanes, f"At least {samples}" if result.known else "Not known", source, caveat, False)
    source = say(who, f", over all {len(trace.chip.enabled_dbs)} DBs") if who else say("no draw is counted")
    caveat = "even shares are assumed" if result.known else "so each share is exact"
    return TotalView(lanes, samples, source, caveat, True)
