"""Turn the spans of each submit into the memory that its Submit lists."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from preddbg.capture.memory import Moment, Region
from preddbg.record.journal import MAX_TAKEN_BYTES, Entry, JournalSubmit, Span, SpanKind

_PAIR_BYTES = 16  # one DB's begin and end counters, or one sample of a stream


class AddressSpace:
    """Lists the memory of one device's submits, which it must be given in order.

    Starting contents count as the CPU's writes. Listing a query's counters that way would cut the query off
    from its draws in an earlier submit, so counters that are still as their dump left them are not listed.
    Everything else is, since a shader may have changed it unseen.
    """

    def __init__(self, vmid: int) -> None:
        self.vmid = vmid
        self._dumped: dict[int, bytes] = {}  # pairs by address, as they were after the submit of their dump

    def forget(self) -> None:
        self._dumped.clear()

    def regions(self, submit: JournalSubmit) -> tuple[Region, ...]:
        regions = (*self._before(submit), *self._after(submit))
        self._note_dumps(submit)
        return regions

    def _before(self, submit: JournalSubmit) -> Iterator[Region]:
        """Later regions lie over earlier ones, and an unknown one hides what an earlier submit listed."""
        for span in of_kind(submit.before, SpanKind.UNREADABLE, SpanKind.UNSETTLED):
            yield self._unknown(span)
        for span in of_kind(submit.before, SpanKind.MEMORY):
            if Entry.LATE in submit.entries:
                yield self._unknown(span)
            else:
                yield from self._changed_parts(span)
        for span in of_kind(submit.before, SpanKind.PACKETS):
            yield Region(span.address, span.data, self.vmid)
        for span in of_kind(submit.after, SpanKind.GENERATED):
            yield self._unknown(span)

    def _after(self, submit: JournalSubmit) -> Iterator[Region]:
        for span in of_kind(submit.after, SpanKind.MEMORY):
            yield Region(span.address, span.data, self.vmid, Moment.AFTER_SUBMIT)

    def _unknown(self, span: Span) -> Region:
        self._forget_span(span)
        size_bytes = min(span.size_bytes, MAX_TAKEN_BYTES)
        holes = ((0, size_bytes // 4),) if size_bytes else ()
        return Region(span.address, bytes(size_bytes), self.vmid, unknown=holes)

    def _changed_parts(self, span: Span) -> Iterator[Region]:
        def part(address: int, size_bytes: int) -> bytes:
            return span.data[max(address - span.address, 0) : address - span.address + size_bytes]

        def has_changed(pair: int) -> bool:
            dumped = self._dumped.get(pair)
            if dumped and dumped.startswith(part(pair, _PAIR_BYTES), max(span.address - pair, 0)):
                return False
            self._dumped.pop(pair, None)
            return True

        if self._dumped.keys().isdisjoint(_pairs_touching(span)):  # as for every predicate word
            yield Region(span.address, span.data, self.vmid)
            return
        for is_changed, group in groupby(_pairs_touching(span), has_changed):
            pairs = list(group)
            if is_changed:
                yield Region(max(pairs[0], span.address), part(pairs[0], len(pairs) * _PAIR_BYTES), self.vmid)

    def _note_dumps(self, submit: JournalSubmit) -> None:
        for span in of_kind(submit.before, SpanKind.WRITTEN):
            self._forget_span(span)
        # Both lists are sorted, and each run of counters lies inside one span of memory.
        taken = of_kind(submit.after, SpanKind.MEMORY)
        memory = next(taken, None)
        for counters in of_kind(submit.before, SpanKind.COUNTERS):
            while memory and memory.address + memory.size_bytes <= counters.address:
                memory = next(taken, None)
            if memory is None or memory.address > counters.address:
                continue
            end = min(counters.address + counters.size_bytes, memory.address + memory.size_bytes)
            first = counters.address + -counters.address % _PAIR_BYTES
            for pair in range(first, end - _PAIR_BYTES + 1, _PAIR_BYTES):
                offset = pair - memory.address
                self._dumped[pair] = memory.data[offset : offset + _PAIR_BYTES]

    def _forget_span(self, span: Span) -> None:
        pairs = _pairs_touching(span)
        is_short = len(pairs) < len(self._dumped)  # a fill can be of megabytes
        for pair in pairs if is_short else [each for each in self._dumped if each in pairs]:
            self._dumped.pop(pair, None)


def of_kind(spans: Iterable[Span], *kinds: SpanKind) -> Iterator[Span]:
    return (span for span in spans if span.kind in kinds)


def _pairs_touching(span: Span) -> range:
    return range(span.address - span.address % _PAIR_BYTES, span.address + span.size_bytes, _PAIR_BYTES)
