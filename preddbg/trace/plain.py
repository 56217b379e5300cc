"""A short cut for the emulator's reads: the value of a word about which nothing is in doubt.

`Memory.read` builds a Word with all its evidence, which is most of the time and memory of a frame with a
predicate for each object. Yet nearly every such word was either captured, or copied by the packet just
before. Those two cases are answered here with an integer, and their evidence is built only if someone asks.
Anything else is left to `Memory.read`, and a property test holds the two to the same answers.
"""

from collections.abc import Sequence

from preddbg.capture.memory import Region
from preddbg.trace.decisions import ALWAYS, DeferredCopy, Write
from preddbg.trace.engines import Reader, Writer
from preddbg.trace.locations import address_of
from preddbg.trace.memory import Memory
from preddbg.trace.snapshots import dword_in

_BLOCK_SHIFT = 8  # captured memory is looked up in blocks of 256 bytes
_BLOCK_BYTES = 1 << _BLOCK_SHIFT
_ME = Writer.ME


class PlainReads:
    """Reads at the step that is running. None means that the word is not plain."""

    def __init__(self, memory: Memory) -> None:
        self._journal = memory.journal
        self._sync = memory.sync
        self._suspects = memory.suspects
        self._is_off = not memory.allows_short_cuts
        self._blocks: dict[int, tuple[Sequence[int], int]] = {}  # dwords, and the tick of their capture
        self._blocks_as_of = -1  # the journal's last range when those were looked up

    def captured(self, location: int) -> int | None:
        """A word that is as the capture has it."""
        journal = self._journal
        if self._blocks_as_of != journal.last_ranged:
            self._blocks_as_of = journal.last_ranged
            self._blocks.clear()
        block = self._blocks.get(location >> _BLOCK_SHIFT) or self._look_up_block(location)
        if block is None or location in journal.by_dword:
            return self._captured_alone(location)
        dwords, tick = block
        return dwords[location >> 2 & 63] if tick > 2 * self._suspects.last_step else None

    def copied(self, location: int, reader: Reader) -> int | None:
        """A word that ME has copied from captured memory, and that has surely landed."""
        journal = self._journal
        indices = journal.by_dword.get(location)
        if indices is None or indices[-1] < journal.last_ranged:
            return None
        write = journal.writes[indices[-1]]
        content, step = write.content, write.tick >> 1
        if type(content) is not DeferredCopy or write.writer is not _ME or write.in_l2:
            return None
        if write.decision is not ALWAYS or self._suspects.last_step >= step:
            return None
        pfp_syncs = self._sync.pfp_syncs
        if reader.on_pfp and not (pfp_syncs and pfp_syncs[-1] > step):
            return None
        # No earlier write that is still in flight may land over it.
        earlier = journal.last_packet_ranged
        if len(indices) > 1 and indices[-2] > earlier:
            earlier = indices[-2]
        if earlier >= 0 and not self._sync.is_settled(journal.writes[earlier].tick >> 1, step):
            return None
        return content.plain_value

    def _look_up_block(self, location: int) -> tuple[Sequence[int], int] | None:
        """Keep a block that lies wholly in one region, with nothing unknown."""
        start = location - location % _BLOCK_BYTES
        indices = self._journal.ranges.on_top(start, _BLOCK_BYTES)
        if self._is_off or len(indices) != 1:
            return None
        write = self._journal.writes[indices.pop()]
        region = write.content
        if not isinstance(region, Region) or region.unknown:
            return None
        offset = address_of(start) - region.address
        if offset < 0 or offset + _BLOCK_BYTES > len(region.data):
            return None
        block = memoryview(region.data)[offset : offset + _BLOCK_BYTES].cast("I"), write.tick
        self._blocks[location >> _BLOCK_SHIFT] = block
        return block

    def _captured_alone(self, location: int) -> int | None:
        index = -1 if self._is_off else self._journal.latest(location, len(self._journal.writes))
        write: Write | None = self._journal.writes[index] if index >= 0 else None
        if (
            write is None
            or not isinstance(write.content, Region)
            or write.tick <= 2 * self._suspects.last_step
        ):
            return None
        return dword_in(write.content, write.offset_of(location))
