"""The heat map of a run's queries, and the query that one is compared with."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from preddbg.analysis.frames import frame_starts
from preddbg.analysis.naming.text import Link, Target, Text, say
from preddbg.analysis.rules.report import Finding, Severity
from preddbg.analysis.run import Analysis, kept
from preddbg.analysis.slots.uses import Counts, Uses, uses_of
from preddbg.plain_text import counted
from preddbg.trace.columns import Column
from preddbg.trace.counters import DumpKind

_OVERLAP = "overlap"
_MARGIN_COLUMNS = 2  # the map scrolls when the current query comes this near an edge


@dataclass(frozen=True, slots=True)
class HeatColumn:
    """One use of a slot."""

    index: int  # in Uses
    slot: Link
    number: str  # of the slot, if it has one
    counts: Counts | None  # None until they have been read
    trouble: str  # "no end"; empty if nothing is wrong

    @property
    def is_all_flagged(self) -> bool:
        """An overlap spoils only some of the DBs."""
        return self.trouble not in ("", _OVERLAP)


@dataclass(frozen=True, slots=True)
class HeatGroup:
    """The neighbouring columns of one frame or submit."""

    name: str
    indices: range


@dataclass(frozen=True, slots=True)
class HeatView:
    """The part of the heat map that is in view."""

    columns: tuple[HeatColumn, ...]
    groups: tuple[HeatGroup, ...]
    total: int  # of the uses in the run
    current: int | None
    compared: int | None
    flagged: Text  # the nearest use with something wrong, which may be out of view
    unknown: Text  # and the nearest in view that is not known


@dataclass(frozen=True, slots=True)
class Compared:
    """Another query, whose differences stand beside those of the one that is shown."""

    index: int
    heading: Text  # "Same query, frame 0"
    counts: Counts
    summary: Text  # "slot 7 saw 7,415"
    is_chosen: bool  # by the user


class Troubles:
    """What is wrong with the uses of a run, as far as can be told without reading each one's counters."""

    def __init__(self, uses: Uses, findings: Iterable[Finding]) -> None:
        self.words = dict.fromkeys(np.flatnonzero(uses.lacks_end).tolist(), "no end")
        for finding in findings:
            if finding.id.startswith("QUERY-") and finding.severity is not Severity.NOTE:
                words = finding.id.removeprefix("QUERY-").replace("-", " ").lower()
                steps = np.append([finding.step, *finding.related], np.asarray(finding.more_steps, np.int64))
                for index in uses.indices_of_packets(steps):
                    self.words.setdefault(index, words)
        self.indices: Column = np.sort(np.fromiter(self.words, np.int64))

    def near(self, index: int) -> list[int]:
        row = int(self.indices.searchsorted(index))
        return [int(each) for each in self.indices[max(row - 1, 0) : row + 1]]


def in_view(total: int, capacity: int, *, first: int = 0, current: int | None = None) -> range:
    """The columns to show: those from `first` on, unless the current one would be at an edge or beyond."""
    if current is not None and not first + _MARGIN_COLUMNS <= current < first + capacity - _MARGIN_COLUMNS:
        first = current - capacity // 2
    first = max(min(first, total - capacity), 0)
    return range(first, min(first + capacity, total))


def heat_view(
    analysis: Analysis,
    uses: Uses,
    troubles: Troubles,
    *,
    indices: range,
    current: int | None,
    compared: int | None,
) -> HeatView:
    """Show only the counts that `uses` has read so far, so that this is always quick."""
    unread = set(uses.unread(indices))
    columns = tuple(
        _column(
            analysis, uses, index, None if index in unread else uses.counts(index), troubles.words.get(index)
        )
        for index in indices
    )
    middle = current if current is not None and current in indices else indices[len(indices) // 2]
    wrong = {index: troubles.words[index] for index in troubles.near(middle)}
    wrong |= {each.index: each.trouble for each in columns if each.trouble}
    flagged = unknown = Text()
    if wrong:
        index = min(wrong, key=lambda index: abs(index - middle))
        flagged = say(_link(analysis, uses, index), f": {wrong[index]}")
    if unsure := [each for each in columns if each.counts and each.counts.unknown and not each.trouble]:
        unknown = say(min(unsure, key=lambda each: abs(each.index - middle)).slot, " ?")
    groups = tuple(_groups(analysis, uses, indices))
    return HeatView(columns, groups, len(uses), current, compared, flagged=flagged, unknown=unknown)


def cell_words(column: HeatColumn, kind: DumpKind, lane: int) -> list[str]:
    """The lines of a heat cell's tooltip."""
    is_occlusion = kind is DumpKind.OCCLUSION
    lines = [f"{column.slot.words}, " + (f"DB{lane}" if is_occlusion else ("needed", "written")[lane])]
    counts = column.counts
    if counts and lane < len(counts.amounts):
        amount = counted(counts.amounts[lane], "sample" if is_occlusion else "primitive")
        if lane in counts.unknown:
            amount = f"at least {amount}" if counts.amounts[lane] else "not known"
        lines[0] += f": {amount}" + (" (an assumed share)" if lane in counts.assumed else "")
    return [*lines, f"▲ {column.trouble}"] if column.trouble else lines


def compare(analysis: Analysis, kind: DumpKind, current: int, chosen: int | None = None) -> Compared | None:
    """The chosen use, or else the same query when its marker last came round."""
    uses = uses_of(analysis, kind)
    index = _same_query(analysis, kind, current) if chosen is None else chosen
    if index is None or index == current:
        return None
    slot, counts = _link(analysis, uses, index), uses.counts(index)
    then, now = _periods(analysis, uses.first_steps[[index, current]])
    when = "earlier" if then == now else then.lower()
    heading = say(f"Same query, {when}") if chosen is None else say(slot).capitalised()
    summary = Text()
    if kind is DumpKind.OCCLUSION and not (counts.unknown or counts.foreign):
        summary = say(slot, f" saw {sum(counts.amounts):,}")
    return Compared(index, heading, counts, summary, is_chosen=chosen is not None)


def _link(analysis: Analysis, uses: Uses, index: int) -> Link:
    return Link(
        analysis.names.slot_name(uses.locations.item(index)), Target.SLOT, uses.shown_steps.item(index)
    )


def _column(
    analysis: Analysis, uses: Uses, index: int, counts: Counts | None, trouble: str | None
) -> HeatColumn:
    if not trouble and counts and counts.foreign:
        trouble = _OVERLAP
    elif not trouble and counts and not counts.is_valid:
        trouble = "not valid"
    number = analysis.names.slot_number(uses.locations.item(index))
    link = _link(analysis, uses, index)
    return HeatColumn(index, link, "" if number is None else str(number), counts, trouble or "")


def _periods(analysis: Analysis, steps: Column) -> list[str]:
    """The frame of each step, or in a run with no frames its submit."""
    starts = frame_starts(analysis)
    if len(starts) > 1:
        return [f"Frame {number}" for number in (starts.searchsorted(steps, "right") - 1).tolist()]
    return [f"Submit {number}" for number in analysis.trace.steps.submit_column[steps].tolist()]


def _groups(analysis: Analysis, uses: Uses, indices: range) -> Iterator[HeatGroup]:
    for name, run in groupby(_periods(analysis, uses.first_steps[indices.start : indices.stop])):
        size = len(list(run))
        yield HeatGroup(name, indices[:size])
        indices = indices[size:]


@kept(2)
def _markers(analysis: Analysis, kind: DumpKind) -> tuple[Column, Column]:
    """For each use, its innermost marker region and a number for that region's text. Both are -1 for none."""
    regions = analysis.markers.innermost(uses_of(analysis, kind).first_steps)
    numbers: dict[str, int] = {}
    texts = [numbers.setdefault(region.text, len(numbers)) for region in analysis.markers.regions]
    return regions, np.array([*texts, -1], np.int64)[regions]


@kept(16)
def _same_query(analysis: Analysis, kind: DumpKind, index: int) -> int | None:
    """The third query under a marker is the same as the third under the last marker with that text."""
    regions, texts = _markers(analysis, kind)
    if regions[index] < 0:
        return None
    alike = np.flatnonzero(texts[:index] == texts[index])
    earlier = alike[regions[alike] != regions[index]]
    if not len(earlier):
        return None
    last_round = earlier[regions[earlier] == regions[earlier[-1]]]
    place = len(alike) - len(earlier)
    return int(last_round[place]) if place < len(last_round) else None
