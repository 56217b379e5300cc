"""The captured memory that a few packets read, cut down to just those words."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from preddbg.capture.inputs import WordEdit
from preddbg.capture.memory import Moment, Region
from preddbg.trace.locations import address_of
from preddbg.trace.trace import Trace

_MOST_READ_BYTES = 4096  # of a longer copy, only the words on the way to the verdict are kept

Span = tuple[int, int]  # an address, and a size in bytes


class Listed(NamedTuple):
    """Words that a submit lists. The search keeps or drops them as one."""

    submit: int  # by its number in the whole run
    moment: Moment
    address: int
    size_bytes: int
    vmid: int | None


Fact = Listed | WordEdit


class Facts:
    """Finds what one run's capture states about the memory that given steps read."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        capture = trace.capture
        regions = [(index, region) for index, each in enumerate(capture.submits) for region in each.memory]
        first_later = len(capture.submits[0].memory)
        before = [(0, region) for region in capture.attached if region.moment is Moment.BEFORE]
        after = [
            (0, replace(each, moment=Moment.AFTER))
            for each in capture.attached
            if each.moment is not Moment.BEFORE
        ]
        self._regions = [*regions[:first_later], *before, *regions[first_later:], *after]
        self._starts = np.array([region.address for _, region in self._regions], np.int64)
        self._ends = np.array([region.end for _, region in self._regions], np.int64)
        self._word_edits = capture.saved.edits.of(WordEdit)
        marks = (mark for stop in trace.stops for mark in stop.marks)
        self._fences = {mark.step: address_of(mark.location) for mark in marks if mark.location is not None}
        self._words: set[int] = set()
        self._reads: dict[int, list[Span]] = {}
        self._clipped: dict[Span, list[tuple[int, int, Region]]] = {}

    def note_word(self, location: int) -> None:
        """Name a word on the way to the verdict, before the long copy that reads it is asked about."""
        self._words.add(address_of(location))

    def read_by(self, step: int) -> list[Span]:
        if step not in self._reads:
            reads = self._trace.accesses.read_by(step)
            if step in self._fences:  # its dumped value tells where the GPU stopped
                reads.append((self._fences[step], 4))
            self._reads[step] = joined(span for read in reads for span in self._cut_down(*read))
        return self._reads[step]

    def later_listings(self, steps: Sequence[int]) -> list[int]:
        """The first packet of each submit whose starting memory may show what these steps had read."""
        trace, found = self._trace, set()
        for step in steps:
            own = trace.steps.visit(step).submit
            for span in self.read_by(step):
                found |= set([submit for _, submit, _ in self._clips(span) if submit > own][:1])
        is_plain = trace.steps.is_packet_column.copy()
        is_plain[trace.work.step_column] = False
        firsts = (np.flatnonzero(is_plain & (trace.steps.submit_column == each))[:1] for each in found)
        return [int(step) for first in firsts for step in first]

    def of(self, steps: Iterable[int], submits: Sequence[int]) -> dict[Fact, Region | None]:
        """What these steps read, each with its words. `submits` are those that are left, in order.

        The memory of a submit that is gone becomes the starting contents of the next.
        """
        spans = {span for step in steps for span in self.read_by(step)}
        found: dict[Fact, Region | None] = {}
        clips = (clip for span in sorted(spans) for clip in self._clips(span))
        for _, submit, region in sorted(
            clips, key=lambda clip: (clip[1], clip[2].moment != Moment.BEFORE, clip[0])
        ):
            position = len(submits) - 1 if region.moment is Moment.AFTER else bisect_left(submits, submit)
            if position == len(submits):
                continue
            moment = region.moment
            if moment is Moment.AFTER_SUBMIT and submits[position] != submit:
                moment = Moment.BEFORE
            key = Listed(submits[position], moment, region.address, len(region.data), region.vmid)
            found.pop(key, None)  # so that it lies over all that came before it
            found[key] = region if moment is region.moment else replace(region, moment=moment)
        return found | dict.fromkeys(edit for edit in self._word_edits if _holds(spans, edit.address))

    def _cut_down(self, address: int, size_bytes: int) -> Iterator[Span]:
        if size_bytes <= _MOST_READ_BYTES:
            yield address & ~3, (address % 4 + size_bytes + 3) & ~3
        else:
            yield from ((word, 4) for word in self._words if 0 <= word - address < size_bytes)

    def _clips(self, span: Span) -> list[tuple[int, int, Region]]:
        """Each region's part in a span, after its place among the regions and its submit."""
        if span not in self._clipped:
            rows = np.flatnonzero((self._starts < sum(span)) & (self._ends > span[0])).tolist()
            self._clipped[span] = [
                (row, self._regions[row][0], _clip(self._regions[row][1], span)) for row in rows
            ]
        return self._clipped[span]


def joined(spans: Iterable[Span]) -> list[Span]:
    """Make one of spans that touch, such as the halves of a 64-bit word."""
    merged: list[Span] = []
    for address, size_bytes in sorted(spans):
        if merged and address <= sum(merged[-1]):
            start, earlier_bytes = merged.pop()
            merged.append((start, max(earlier_bytes, address + size_bytes - start)))
        else:
            merged.append((address, size_bytes))
    return merged


def _holds(spans: Collection[Span], address: int) -> bool:
    return any(0 <= address - start < size_bytes for start, size_bytes in spans)


def _clip(region: Region, span: Span) -> Region:
    start, end = max(span[0], region.address), min(sum(span), region.end)
    first, last = (start - region.address) // 4, (end - region.address) // 4
    holes = (
        (max(a, first) - first, min(b, last) - first) for a, b in region.unknown if a < last and b > first
    )
    data = region.data[4 * first : 4 * last]
    return Region(start, bytes(data), region.vmid, region.moment, tuple(holes), declared=region.declared)
