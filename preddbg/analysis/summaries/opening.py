"""What a capture says as it opens: totals, the worst finding, the first skipped draw and what it lacks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from preddbg.analysis.causes.why import reason_for
from preddbg.analysis.naming.text import Link, Target, Text, joined, say
from preddbg.analysis.rules.findings import Finding, Severity, worst
from preddbg.analysis.run import Analysis
from preddbg.analysis.totals import Savings, Totals, totals
from preddbg.capture.source import WorkKind
from preddbg.plain_text import counted
from preddbg.trace.incidents import IncidentKind
from preddbg.trace.verdicts import SKIPPED, UNKNOWN, Verdict
from preddbg.trace.work import KINDS

_NOUNS = {
    frozenset({WorkKind.DRAW}): ("draw", "draws"),
    frozenset({WorkKind.DISPATCH}): ("dispatch", "dispatches"),
    frozenset({WorkKind.DRAW, WorkKind.DISPATCH}): ("draw or dispatch", "draws and dispatches"),
}
_HOLES = {
    IncidentKind.MISSING_IB: ("IB that the stream calls", "IBs that the stream calls"),
    IncidentKind.GAP: ("gap in the packets", "gaps in the packets"),
}


@dataclass(frozen=True, slots=True)
class Point:
    """One line under the totals."""

    heading: str
    text: Text
    severity: Severity | None = None


@dataclass(frozen=True, slots=True)
class Summary:
    """A whole run in a few lines, each with a link."""

    title: str  # "840 of 2,521 draws are skipped"
    counts: Text
    points: tuple[Point, ...]


def summary_of(analysis: Analysis, findings: Sequence[Finding] | None) -> Summary:
    """`findings` is None while they are still being looked for."""
    total = totals(analysis)
    missing = [Point("Missing", text) for text in _missing(analysis)]
    points = (*_worst(analysis, findings), *_first_skipped(analysis), *missing)
    return Summary(_title(analysis, total, is_whole=not missing), _counts(analysis, total), points)


def _title(analysis: Analysis, total: Totals, *, is_whole: bool) -> str:
    if not total.work:
        return "The capture shows no draw or dispatch"
    kinds = frozenset(KINDS[each] for each in np.unique(analysis.trace.work.kind_column).tolist())
    work = counted(total.work, *_NOUNS.get(kinds, ("piece of work", "pieces of work")))
    if total.skipped:
        return f"{total.skipped:,} of {work} {'is' if total.skipped == 1 else 'are'} skipped"
    return f"{work}, none skipped" if is_whole and not total.races else f"{work}, none known to be skipped"


def _having(analysis: Analysis, verdict: Verdict) -> NDArray[np.bool_]:
    """As the totals count them: work in a race has no verdict."""
    return np.asarray((analysis.trace.work_verdicts == verdict) & ~analysis.trace.work_races)


def _counts(analysis: Analysis, total: Totals) -> Text:
    """Each count leads to the first work that it counts."""
    trace = analysis.trace
    masks = {verdict.label: _having(analysis, verdict) for verdict in Verdict}
    masks["in a race"] = trace.work_races
    links = [
        Link(f"{np.count_nonzero(mask):,} {words}", Target.WORK, int(mask.argmax()))
        for words, mask in masks.items()
        if mask.any()
    ]
    size = f"{counted(trace.packet_count, 'packet')} in {counted(len(trace.capture.submits), 'submit')}"
    saved = str(Savings(total.vertices_saved, total.groups_saved, total.saved_of_unknown_size))
    return say(joined([size, joined(links, ", ")], ": "), f". Skipping saves {saved}." if saved else ".")


def _worst(analysis: Analysis, findings: Sequence[Finding] | None) -> Iterator[Point]:
    if findings is None:
        yield Point("Findings", say("Still being looked for"))
    elif not findings:
        yield Point("Findings", say("None"))
    else:
        found = worst(findings)
        link = Link(f"{found.id} at {analysis.names.step(found.step).words}", Target.STEP, found.step)
        yield Point(
            "Worst finding", say(found.severity.capitalize(), " ", link, ". ", found.message), found.severity
        )


def _first_skipped(analysis: Analysis) -> Iterator[Point]:
    skipped = _having(analysis, SKIPPED)
    if skipped.any():
        index = int(skipped.argmax())
        text = say(analysis.names.work(index), ". ", reason_for(analysis, index))
        yield Point("First skipped", text.capitalised())


def _missing(analysis: Analysis) -> Iterator[Text]:
    """Only what leaves a verdict open, or may hide a draw."""
    trace, names = analysis.trace, analysis.names
    for kind, nouns in _HOLES.items():
        holes = [
            each for each in trace.incidents if each.kind is kind and not names.is_overwritten(each.step)
        ]
        if holes:
            count = len({each.step if each.location is None else each.location for each in holes})
            yield say(
                counted(count, *nouns), ", first at " if count > 1 else ", at ", names.step(holes[0].step)
            )
    unknown = _having(analysis, UNKNOWN)
    if unknown.any():
        count, index = int(np.count_nonzero(unknown)), int(unknown.argmax())
        first = say(". First, " if count > 1 else ": ", names.work(index), ". ", reason_for(analysis, index))
        yield say(f"What decides {counted(count, 'verdict')}", first)
    if trace.is_cut_short:
        yield say("Everything after ", names.step(len(trace.steps) - 1), ", where the run met its limit")
