"""Memory that was dumped after the run, or after one submit, and the reads that it can speak for."""

from bisect import bisect_left, bisect_right
from functools import cached_property
from typing import NamedTuple

from preddbg.capture.memory import Moment, Region
from preddbg.capture.model import Capture
from preddbg.trace.decisions import Origin
from preddbg.trace.history import History
from preddbg.trace.intervals import RangeHistory
from preddbg.trace.locations import address_of, after, last_step_by, location_of, step_of, vmid_of


class Earlier(NamedTuple):
    """A dword as it was dumped at the end of an earlier submit."""

    value: int
    step: int  # the first that follows the dump


class Later(NamedTuple):
    """A dword as it was dumped after a read, with no write in between that the capture shows."""

    value: int
    origin: Origin
    future: History  # the pass that tells what lies in between
    steps: range  # of that pass, from the read to the dump
    ends_own_submit: bool  # no later submit ran before the dump


def dword_in(region: Region, offset_bytes: int) -> int | None:
    if region.unknown:
        index = offset_bytes >> 2
        hole = bisect_right(region.unknown, index, key=lambda span: span[0]) - 1
        if hole >= 0 and index < region.unknown[hole][1]:
            return None
    return int.from_bytes(region.data[offset_bytes : offset_bytes + 4], "little")


class _Stack:
    """Regions in the order in which they were dumped."""

    def __init__(self, regions: list[Region]) -> None:
        self.regions = regions
        self._ranges = RangeHistory()
        for index, region in enumerate(regions):
            location = location_of(region.vmid or 0, region.address)
            self._ranges.add(location, len(region.data), index, everywhere=region.vmid is None)

    def top(self, location: int, count: int) -> tuple[int, int | None]:
        """The index of the last of the first `count` regions that holds a dword, and its value there."""
        index = self._ranges.latest(location, count)
        if index < 0:
            return index, None
        region = self.regions[index]
        return index, dword_in(region, address_of(location) - region.address)


class Snapshots:
    """Finds the dumps on either side of a read.

    A later dump holds a word's last write, and only a finished pass tells whether a read comes before that.
    So the first pass sets `wants_foresight` and does without, and a second is given the first as `foreseen`.
    """

    def __init__(self, capture: Capture, own: History, foreseen: History | None) -> None:
        self._own = own
        self.foreseen = foreseen
        self.wants_foresight = False
        self._submit_count = len(capture.submits)
        listed = self._listed = [
            (index, region) for index, submit in enumerate(capture.submits) for region in submit.memory
        ]
        after_run = [region for _, region in listed if region.moment is Moment.AFTER]
        after_run += [region for region in capture.attached if region.moment is not Moment.BEFORE]
        self._after_run = _Stack(after_run)
        after_submits = [(index, region) for index, region in listed if region.moment is Moment.AFTER_SUBMIT]
        self._after_submits = _Stack([region for _, region in after_submits])
        self._submits = [index for index, _ in after_submits]

    def __bool__(self) -> bool:
        return bool(self._after_run.regions or self._submits)

    @property
    def has_after_run(self) -> bool:
        return bool(self._after_run.regions)

    def finish(self) -> None:
        """Note that the pass has ended, so that it is its own foresight from now on."""
        self.foreseen = self.foreseen or self._own

    def earlier(self, location: int, tick: int) -> Earlier | None:
        if not self._submits:
            return None
        count = bisect_left(self._submits, self._own.turns.submit_at(last_step_by(tick)))
        index, value = self._after_submits.top(location, count)
        end = None if value is None else self._own.turns.submit_ends.get(self._submits[index])
        return None if value is None or end is None or after(end - 1) > tick else Earlier(value, end)

    def next_dump(self, location: int, tick: int) -> tuple[int | None, Origin]:
        """A dword as dumped after this tick's submit, or else after the run, whatever wrote it first."""
        if self._submits:
            submit = self._own.turns.submit_at(last_step_by(tick))
            index, value = self._after_submits.top(location, bisect_right(self._submits, submit))
            if value is not None and self._submits[index] == submit:
                return value, Origin.AFTER_SUBMIT
        return self.after_run(location), Origin.AFTER_RUN

    def after_run(self, location: int) -> int | None:
        return self._after_run.top(location, len(self._after_run.regions))[1]

    def later(self, location: int, tick: int) -> Later | None:
        value, origin = self.next_dump(location, tick)
        if value is None or (steps := self._untouched_until(location, tick, origin)) is None:
            return None
        assert self.foreseen is not None
        is_last_submit = self._own.turns.submit_at(last_step_by(tick)) == self._submit_count - 1
        return Later(value, origin, self.foreseen, steps, origin is Origin.AFTER_SUBMIT or is_last_submit)

    def is_final(self, location: int, tick: int, origin: Origin = Origin.AFTER_RUN) -> bool:
        """Whether no packet and no later submit writes a dword from this tick until a dump of this kind."""
        return self._untouched_until(location, tick, origin) is not None

    def _untouched_until(self, location: int, tick: int, origin: Origin) -> range | None:
        """The foreseen steps from a tick to a dump, or None if the dword is written in between."""
        if (future_tick := self.foreseen_tick(tick)) is None or (future := self.foreseen) is None:
            return None
        end = len(future.steps)
        if origin is Origin.AFTER_SUBMIT:
            end = future.end_of(future.turns.submit_at(last_step_by(future_tick)))
        last = future.journal.last_before(location, after(end - 1))
        return range(step_of(future_tick), end) if last is None or last.tick < future_tick else None

    def foreseen_tick(self, tick: int) -> int | None:
        """The same moment in the foreseen pass, if there is one and it got that far."""
        if self.foreseen is None:
            self.wants_foresight = True
            return None
        return self.foreseen.tick_like(self._own, tick)

    def is_listed_later(self, location: int, tick: int) -> bool:
        """Whether any submit after this tick's has starting contents for a dword."""
        stack, submits = self._starting_contents
        index = stack.top(location, len(submits))[0] if submits else -1
        return index >= 0 and submits[index] > self._own.turns.submit_at(last_step_by(tick))

    def listed_next(self, location: int, tick: int) -> int | None:
        """A dword in a later submit's starting contents, if nothing writes it between this tick and those."""
        future_tick = self.foreseen_tick(tick) if self.is_listed_later(location, tick) else None
        if future_tick is None or self.foreseen is None:
            return None
        write = self.foreseen.journal.first_from(location, future_tick)
        if write is None or not isinstance(write.content, Region):
            return None
        return dword_in(write.content, write.offset_of(location))

    @cached_property
    def _starting_contents(self) -> tuple[_Stack, list[int]]:
        listed = [
            (index, region) for index, region in self._listed if index and region.moment is Moment.BEFORE
        ]
        return _Stack([region for _, region in listed]), [index for index, _ in listed]

    def after_run_within(self, location: int, size_dwords: int) -> list[Region]:
        start = address_of(location)
        return [
            region
            for region in self._after_run.regions
            if region.vmid in (None, vmid_of(location))
            and region.address < start + 4 * size_dwords
            and start < region.end
        ]
