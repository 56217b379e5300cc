"""What may have written memory without the capture saying so."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from preddbg.capture.memory import ADDRESS_MASK
from preddbg.capture.model import Capture
from preddbg.capture.source import WorkKind
from preddbg.trace.decisions import Doubt
from preddbg.trace.engines import Use, Writer
from preddbg.trace.intervals import IntervalMap, RangeHistory
from preddbg.trace.locations import address_of
from preddbg.trace.sync import Sync, any_between
from preddbg.trace.verdicts import NO_ASSUMPTIONS, Assumption

_LEAVE_SLOTS = frozenset({Assumption.DISPATCHES_LEAVE_SLOTS})
_NONE = range(0)
_LOWEST_ADDRESS = 0x1000  # anything below is a count or a flag


class Suspected(NamedTuple):
    """The steps, in order, of whatever may have changed a word."""

    dispatches: Sequence[int]
    draws: Sequence[int]
    unseen: Sequence[int]  # gaps, missing IBs and packets that the model does not know


class Mentions:
    """The addresses that packets hold in dwords whose meaning the model does not know."""

    def __init__(self) -> None:
        self._ranges = RangeHistory()
        self.last_steps: dict[int, int] = {}  # by dword, which finds an address that is given as 32 bits

    def add(self, step: int, dwords: Sequence[int], reach_bytes: int) -> None:
        """Take any two neighbouring dwords for an address, of a buffer of this size."""
        self.last_steps.update(dict.fromkeys(dwords, step))
        for low, high in pairwise(dwords):
            address = (high << 32 | low) & ADDRESS_MASK
            if min(low, high) >= 0 and address >= _LOWEST_ADDRESS and not address % 4:
                self._ranges.add(address, reach_bytes, step, everywhere=True)

    def last(self, location: int, steps: range) -> range:
        """The last of these steps to mention a location, as a range of one step or of none."""
        step = self._ranges.latest(location, steps.stop)
        return range(step, step + 1) if step >= steps.start else _NONE


class Suspects:
    """Work whose writes are not stated, and packets that the model cannot see into, each as steps in order.

    Whether one of them is a suspect depends on what a word is read for:

    - A gap or a missing IB may have written anything but an IB or the driver's scratch.
    - A dispatch may have written any word, and a query slot only if it was handed the slot's address.
    - A draw may have written a predicate word or a draw count, but only if something waits for the draw
      before the read. A correct program needs that wait.
    - A packet that the model does not know is treated as a draw, and is also a suspect wherever it holds the
      word's address.
    """

    def __init__(self, capture: Capture, sync: Sync) -> None:
        self._sync = sync
        self.dispatches = array("I")
        self.draws = array("I")
        self.gaps = array("I")
        self.unknown_packets = array("I")
        self.handed_to_dispatches = Mentions()
        self.in_unknown_packets = Mentions()
        self._beyond_dispatches = _as_map(capture.out_of_reach(WorkKind.DISPATCH))
        self._beyond_draws = _as_map(capture.out_of_reach(WorkKind.DRAW))
        self.last_step = -1  # of any kind

    def add(self, kind: "array[int]", step: int) -> None:
        """Add a step to one of the four lists."""
        kind.append(step)
        self.last_step = step

    def draws_in(self, steps: range) -> Sequence[int]:
        """For a finished run."""
        return _among(self.draws, [steps])

    def dispatches_reach(self, location: int) -> bool:
        """Whether a dispatch whose writes are not stated can write this dword."""
        return self._beyond_dispatches.get(address_of(location)) < 0

    def draws_reach(self, location: int) -> bool:
        return self._beyond_draws.get(address_of(location)) < 0

    def doubt(self, location: int, steps: range, use: Use, read_step: int) -> Doubt | None:
        """What may have changed a word during some steps, for a read at `read_step` to find."""
        if steps.start > self.last_step or use is Use.PRIVATE:
            return None
        dispatches = draws = unknown_packets = _NONE
        if use is Use.SLOT:
            dispatches = self.handed_to_dispatches.last(location, steps)
        elif self.dispatches_reach(location):
            dispatches = _if_any(self.dispatches, steps)
        if use is Use.WORD and self.draws and self.draws_reach(location):
            draws = _if_any(self.draws, self._waited_for(steps, read_step, Writer.DRAW))
        if use is Use.WORD and self.unknown_packets:
            waited_for = self._waited_for(steps, read_step, Writer.DRAW, Writer.DISPATCH)
            unknown_packets = _if_any(self.unknown_packets, waited_for)
        if self.unknown_packets:
            unknown_packets = unknown_packets or self.in_unknown_packets.last(location, steps)
        gaps = _if_any(self.gaps, steps)
        if dispatches or draws or gaps or unknown_packets:
            return Doubt(dispatches=dispatches, draws=draws, gaps=gaps, unknown_packets=unknown_packets)
        return None

    def _waited_for(self, steps: range, read_step: int, *writers: Writer) -> range:
        end = max(self._sync.finished_before(writer, read_step) for writer in writers)
        return range(steps.start, min(end, steps.stop))

    def let_off(self, location: int, steps: range, use: Use) -> frozenset[Assumption]:
        """What it takes to say that none of those in some steps changed a word."""
        found = NO_ASSUMPTIONS
        if steps.start > self.last_step or use is Use.PRIVATE:
            return found
        if use is Use.WORD and _if_any(self.draws, steps):
            found |= {Assumption.DRAWS_WRITE_NOTHING}
        if use is Use.SLOT and _if_any(self.dispatches, steps) and self.dispatches_reach(location):
            found |= _LEAVE_SLOTS
        if _if_any(self.unknown_packets, steps):
            found |= {Assumption.UNKNOWN_PACKETS_WRITE_NOTHING}
        return found

    def behind(self, doubts: Iterable[Doubt]) -> Suspected:
        """List the suspects of some doubts, for a finished run."""
        doubts = list(doubts)
        gaps = _among(self.gaps, [doubt.gaps for doubt in doubts])
        unknown_packets = _among(self.unknown_packets, [doubt.unknown_packets for doubt in doubts])
        return Suspected(
            dispatches=_among(self.dispatches, [doubt.dispatches for doubt in doubts]),
            draws=_among(self.draws, [doubt.draws for doubt in doubts]),
            unseen=sorted([*gaps, *unknown_packets]) if gaps and unknown_packets else gaps or unknown_packets,
        )


def _as_map(ranges: list[range]) -> IntervalMap:
    found = IntervalMap()
    for addresses in ranges:
        found.put(addresses.start, addresses.stop, 0)
    return found


def _if_any(suspects: Sequence[int], steps: range) -> range:
    return steps if any_between(suspects, steps.start, steps.stop) else _NONE


def _among(suspects: "array[int]", ranges: list[range]) -> Sequence[int]:
    """The suspects from the first of some ranges of steps to the last, as a view: they can be many."""
    ranges = [steps for steps in ranges if steps]
    if not ranges:
        return ()
    first = bisect_left(suspects, min(steps.start for steps in ranges))
    return memoryview(suspects)[first : bisect_left(suspects, max(steps.stop for steps in ranges))]
