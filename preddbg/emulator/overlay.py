"""Lays what-if edits over a buffer as it is fetched. Memory keeps the captured packets, and no address moves.

Inserted packets lengthen the buffer, so a position in it no longer gives an address. The edited buffer is cut
into pieces, each with its own shift from position to address. Take three packets of 4 dwords at 0x1000, with
a packet of 2 dwords inserted before the last:

    positions 0 to 7     captured   0x1000 to 0x101c
    positions 8 and 9    inserted   at the Insertion's own address, which is no GPU address
    positions 10 to 13   captured   0x1020 to 0x102c

The size that a call states, and the count of a COND_EXEC, are in captured dwords, so they keep their meaning.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from preddbg.capture.inputs import Disabled, DwordEdit, Edits, Insertion, PacketEdit
from preddbg.pm4.header import make_header, size_dwords
from preddbg.pm4.opcodes import Op
from preddbg.trace.steps import UNKNOWN_DWORD, Change, Edited


class Piece(NamedTuple):
    """A stretch of an edited buffer that is all captured, or all one insertion."""

    start: int
    end: int
    shift_bytes: int  # the address of a dword, less the one that its position would give
    insertion: Insertion | None = None


class PacketEdits:
    """A capture's packet edits, found by submit and address."""

    def __init__(self, edits: Edits) -> None:
        self._by_submit: defaultdict[int, list[PacketEdit]] = defaultdict(list)
        for edit in sorted(edits.on_packets, key=_packet):
            self._by_submit[edit.submit].append(edit)

    def __bool__(self) -> bool:
        return bool(self._by_submit)

    def within(self, submit: int, address: int, size_bytes: int) -> list[PacketEdit]:
        edits = self._by_submit.get(submit, [])
        first, end = (bisect_left(edits, each, key=_packet) for each in (address, address + size_bytes))
        return edits[first:end]


def _packet(edit: PacketEdit) -> int:
    return edit.packet


class Overlay:
    """One buffer with its edits. `words` are the what-if words in it, by position."""

    def __init__(
        self, address: int, captured: Sequence[int], edits: Sequence[PacketEdit], words: Mapping[int, int]
    ) -> None:
        self._address = address
        self._captured = captured
        self._disabled = {self._offset(each) for each in edits if isinstance(each, Disabled)}
        changed = self._changed(edits, words)
        self._pieces = self._cut(changed, (each for each in edits if isinstance(each, Insertion)))
        self._starts = [piece.start for piece in self._pieces]
        self.dwords = self._joined(changed)
        differs = self.dwords != self._joined(np.asarray(captured, np.int64))
        for piece in self._pieces:
            differs[piece.start : piece.end] |= piece.insertion is not None
        self._edited_positions: list[int] = np.flatnonzero(differs).tolist()
        self.added_dwords = len(self.dwords) - len(captured)

    def piece_at(self, position: int) -> Piece:
        return self._pieces[bisect_right(self._starts, position) - 1]

    def pause_after(self, position: int) -> int:
        """How far the walk may go so that it stays in one piece, and ends with any edited packet."""
        index, end = bisect_left(self._edited_positions, position), self.piece_at(position).end
        return min(end, self._edited_positions[index] + 1) if index < len(self._edited_positions) else end

    def edit_of(self, position: int, size: int) -> Edited | None:
        """What was done to the packet at a position."""
        if bisect_left(self._edited_positions, position) == bisect_left(
            self._edited_positions, position + size
        ):
            return None
        piece = self.piece_at(position)
        if piece.insertion:
            return Edited(Change.INSERTED, ())
        offset = position + piece.shift_bytes // 4
        change = Change.DISABLED if offset in self._disabled else Change.CHANGED
        return Edited(change, tuple(self._captured[offset : offset + size]))

    def range_end(self, position: int, count: int) -> int:
        """Where the range of the COND_EXEC that ends at a position ends.

        An insertion is in the same ranges as the packet that it is beside, and counts as no dwords, unless
        the COND_EXEC is part of it.
        """
        own = bisect_right(self._starts, position - 1) - 1
        if not count:
            return position
        for index in range(own, len(self._pieces)):
            piece = self._pieces[index]
            if piece.insertion and index != own:
                if not count and not piece.insertion.is_after:
                    break
                position = piece.end
            elif count < piece.end - position:
                break
            else:
                count -= piece.end - position
                position = piece.end
        return position + count

    def _offset(self, edit: PacketEdit) -> int:
        return (edit.packet - self._address) // 4

    def _changed(self, edits: Sequence[PacketEdit], words: Mapping[int, int]) -> np.ndarray:
        dwords = np.array(self._captured, np.int64)
        dwords[list(words)] = list(words.values())
        for edit in edits:
            if isinstance(edit, DwordEdit) and self._offset(edit) + edit.index < len(dwords):
                dwords[self._offset(edit) + edit.index] = edit.value
        for offset in self._disabled:
            if size_dwords(header := int(dwords[offset])) > 1 and header != UNKNOWN_DWORD:
                dwords[offset] = make_header(Op.NOP, size_dwords(header))
        return dwords

    def _cut(self, dwords: np.ndarray, insertions: Iterable[Insertion]) -> list[Piece]:
        def place(insertion: Insertion) -> tuple[int, bool]:
            offset = self._offset(insertion)
            passed = size_dwords(int(dwords[offset])) if insertion.is_after else 0
            return min(offset + passed, len(dwords)), not insertion.is_after

        pieces, taken, added = [], 0, 0
        for insertion in sorted(insertions, key=place):
            offset, _ = place(insertion)
            start = offset + added
            pieces.append(Piece(taken + added, start, shift_bytes=-4 * added))
            shift_bytes = insertion.address - self._address - 4 * start
            pieces.append(Piece(start, start + len(insertion.dwords), shift_bytes, insertion))
            taken = offset
            added += len(insertion.dwords)
        pieces.append(Piece(taken + added, len(dwords) + added, shift_bytes=-4 * added))
        return [piece for piece in pieces if piece.end > piece.start]

    def _joined(self, dwords: np.ndarray) -> np.ndarray:
        parts = [
            np.array(piece.insertion.dwords, np.int64)
            if piece.insertion
            else dwords[piece.start + piece.shift_bytes // 4 : piece.end + piece.shift_bytes // 4]
            for piece in self._pieces
        ]
        return np.concatenate(parts)


def range_end(overlay: Overlay | None, position: int, count: int) -> int:
    return overlay.range_end(position, count) if overlay else position + count
