"""A buffer's dwords, from live memory, so that a stream may write its own packets."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from preddbg.capture.inputs import Edits
from preddbg.capture.memory import Moment, Region
from preddbg.emulator.overlay import Overlay, PacketEdits
from preddbg.trace.decisions import Origin, Write
from preddbg.trace.engines import FETCH
from preddbg.trace.journal import Journal
from preddbg.trace.locations import address_of, after, step_of
from preddbg.trace.memory import Memory
from preddbg.trace.steps import UNKNOWN_DWORD

_READ_EFFORT = 12


class Fetched(NamedTuple):
    dwords: Sequence[int]  # empty if none of the buffer is known
    has_holes: bool
    overlay: Overlay | None = None  # if what-ifs edit it


class Fetcher:
    """Lays the writes to a buffer over each other. `effort` counts its work, for the limit on a run."""

    def __init__(self, memory: Memory, edits: Edits) -> None:
        self._memory = memory
        self._packet_edits = PacketEdits(edits)
        self._edited_words = sorted(memory.edits)
        # By location and size, with the indices of the writes that they were made from.
        self._assembled: dict[tuple[int, int], tuple[list[int], Fetched]] = {}
        self._overlaid: dict[tuple[int, int], tuple[list[int], Fetched]] = {}
        self._from_after_run: list[tuple[int, int, int]] = []
        self._submit = 0
        self.effort = 0

    def switch_to(self, submit: int) -> None:
        self._submit = submit
        self._overlaid.clear()

    def fetch(self, location: int, size_dwords: int, tick: int) -> Fetched:
        indices = self._memory.journal.within(location, size_dwords)
        self.effort += len(indices) + size_dwords // 1024
        captured = self._captured(location, size_dwords, indices, tick)
        if not (self._packet_edits or self._edited_words) or not len(captured.dwords):
            return captured
        kept = self._overlaid.get((location, size_dwords))
        if kept is None or kept[0] != indices:
            kept = self._overlaid[location, size_dwords] = indices, self._edited(captured, location, tick)
        return kept[1]

    def _edited(self, captured: Fetched, location: int, tick: int) -> Fetched:
        address, size_bytes = address_of(location), 4 * len(captured.dwords)
        edits = self._packet_edits.within(self._submit, address, size_bytes)
        first, end = (bisect_left(self._edited_words, each) for each in (address, address + size_bytes))
        words = {
            (each - address) // 4: self._memory.edits[each]
            for each in self._edited_words[first:end]
            if self._memory.read(location + each - address, tick, FETCH).origin is Origin.EDITED
        }
        if not edits and not words:
            return captured
        self.effort += len(captured.dwords) // 16
        overlay = Overlay(address, captured.dwords, edits, words)
        return Fetched(overlay.dwords.data, captured.has_holes, overlay)

    def _captured(self, location: int, size_dwords: int, indices: list[int], tick: int) -> Fetched:
        journal = self._memory.journal
        if len(indices) == 1 and isinstance(region := journal.writes[indices[0]].content, Region):
            start = address_of(location) - region.address
            if start >= 0 and start + 4 * size_dwords <= len(region.data) and not region.unknown:
                return Fetched(memoryview(region.data)[start : start + 4 * size_dwords].cast("I"), False)
        kept = self._assembled.get((location, size_dwords))
        if kept is None or kept[0] != indices:
            writes = [journal.writes[index] for index in indices]
            kept = self._assembled[location, size_dwords] = (
                indices,
                self._assemble(location, size_dwords, writes, tick),
            )
        return kept[1]

    def _assemble(self, location: int, size_dwords: int, writes: list[Write], tick: int) -> Fetched:
        after_run = self._memory.snapshots.after_run_within(location, size_dwords)
        if not writes and not after_run:
            return Fetched((), True)
        self.effort += size_dwords // 2 + 16 * len(writes)
        dwords = np.full(size_dwords, UNKNOWN_DWORD, np.int64)
        for region in after_run:
            _lay(dwords, location, region)
        if after_run:
            self._from_after_run.append((location, size_dwords, tick))
            for write in self._foreseen_writes(location, size_dwords, tick):
                dwords[_overlap(write, location, size_dwords)] = UNKNOWN_DWORD
        for write in writes:
            if isinstance(write.content, Region):
                _lay(dwords, location, write.content)
                continue
            if (
                isinstance(fill := write.content, tuple)
                and len(fill) == 1
                and write.decision.runs_for_certain
            ):
                dwords[_overlap(write, location, size_dwords)] = UNKNOWN_DWORD if fill[0] is None else fill[0]
                continue
            for index in range(size_dwords)[_overlap(write, location, size_dwords)]:
                value = self._memory.read(location + 4 * index, tick, FETCH).value
                dwords[index] = UNKNOWN_DWORD if value is None else value
                self.effort += _READ_EFFORT
        holes = dwords == UNKNOWN_DWORD
        return Fetched(() if holes.all() else dwords.data, bool(holes.any()))

    def _foreseen_writes(self, location: int, size_dwords: int, tick: int) -> list[Write]:
        """The writes to a range that an earlier pass made from this tick on."""
        future = self._memory.snapshots.foreseen
        if future is None:
            return []
        step = future.step_like(self._memory.history, step_of(tick) - 1)
        return _writes_from(future.journal, location, size_dwords, after(step or 0) + 1)

    def ran_later_contents(self) -> bool:
        """Whether packets came from an after-run dump of memory that was written after they ran."""
        return any(_writes_from(self._memory.journal, *fetch) for fetch in self._from_after_run)


def _writes_from(journal: Journal, location: int, size_dwords: int, tick: int) -> list[Write]:
    writes = (journal.writes[index] for index in journal.within(location, size_dwords))
    return [write for write in writes if write.tick >= tick]


def _overlap(write: Write, location: int, size_dwords: int) -> slice:
    first = -write.offset_of(location) // 4
    return slice(max(first, 0), min(first + write.size_dwords, size_dwords))


def _lay(dwords: NDArray[np.int64], location: int, region: Region) -> None:
    shift = (region.address - address_of(location)) // 4
    first, end = max(shift, 0), min(shift + region.size_dwords, len(dwords))
    laid = np.frombuffer(region.data, "<u4")[first - shift : end - shift].astype(np.int64)
    for hole_first, hole_end in region.unknown:
        hole = slice(max(hole_first + shift - first, 0), max(hole_end + shift - first, 0))
        laid[hole] = dwords[first:end][hole] if region.moment is Moment.AFTER else UNKNOWN_DWORD
    dwords[first:end] = laid
