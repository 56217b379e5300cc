"""Where packets, buffers and lines went when a script was edited or a file was read again."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from typing import TypeVar

import msgspec

from preddbg.analysis.comparison.matching import match_lines, match_work
from preddbg.analysis.naming.packet_edits import captured_dwords
from preddbg.capture.figure import Anchor
from preddbg.capture.inputs import EditRecord, Edits, InMemory, NamesPacket
from preddbg.capture.model import Capture
from preddbg.capture.place import Place
from preddbg.capture.saved import Breakpoint, Note, Saved, Trigger
from preddbg.capture.source import Call
from preddbg.debugger.places import Cursor, Places
from preddbg.pm4.header import opcode_of, size_dwords
from preddbg.progress import Progress
from preddbg.trace.snapshots import dword_in
from preddbg.trace.steps import Visit
from preddbg.trace.trace import Trace

Item = TypeVar("Item")
_CallsByLine = dict[tuple[int, str], list[Call]]  # by line and kind, in the order in which they are made
_ORDER = attrgetter("order")


class Remap:
    """Nothing moved. Each method gives the new value of an old one, or None if it is gone."""

    def packet(self, submit: int, address: int) -> int | None:
        return address

    def near(self, submit: int, address: int) -> int:
        """The packet itself, or one close to where it was."""
        moved = self.packet(submit, address)
        return address if moved is None else moved

    def submit(self, submit: int, address: int) -> int:
        """The submit that holds the packet now, or the one near it."""
        return submit

    def memory(self, address: int) -> int | None:
        return address

    def line(self, line: int) -> int | None:
        return line

    def place(self, place: Place) -> Place:
        caller = None if place.caller is None else self.near(place.submit, place.caller)
        submit = self.submit(place.submit, place.address)
        return replace(place, submit=submit, address=self.near(place.submit, place.address), caller=caller)

    def cursor(self, cursor: Cursor, old: Places, new: Places) -> Cursor:
        place = self.place(old.place(cursor))
        return new.cursor(place) or new.cursor(replace(place, run=0, element=0)) or cursor

    def edits(self, edits: Edits) -> Edits:
        return Edits(tuple(filter(None, map(self._edit, edits))))

    def saved(self, saved: Saved, edits: Edits) -> Saved:
        """A breakpoint goes with what it was on. Bookmarks, notes and figures stay nearby."""
        return replace(
            saved,
            edits=edits,
            breakpoints=tuple(dict.fromkeys(filter(None, map(self._breakpoint, saved.breakpoints)))),
            bookmarks=tuple(dict.fromkeys(map(self.place, saved.bookmarks))),
            notes=tuple(Note(self.place(note.place), note.text) for note in saved.notes),
            figures=tuple(figure.moved(self.place, self._anchor) for figure in saved.figures),
        )

    def _anchor(self, anchor: Anchor) -> Anchor:
        if anchor.place:
            return replace(anchor, place=self.place(anchor.place))
        address = self.memory(anchor.address) if anchor.address else None
        return anchor if address is None else replace(anchor, address=address)

    def _breakpoint(self, point: Breakpoint) -> Breakpoint | None:
        if point.place:
            gone = self.packet(point.place.submit, point.place.address) is None
            return None if gone else replace(point, place=self.place(point.place))
        if point.trigger is Trigger.LINE:
            line = self.line(point.line)
            return None if line is None else replace(point, line=line)
        if point.trigger is Trigger.MEMORY:
            address = self.memory(point.address)
            return None if address is None else replace(point, address=address)
        return point

    def _edit(self, record: EditRecord) -> EditRecord | None:
        moved = {}
        if isinstance(record, NamesPacket):
            moved["packet"] = self.packet(record.submit, record.packet)
            moved["submit"] = self.submit(record.submit, record.packet)
        if isinstance(record, InMemory):
            moved["address"] = self.memory(record.address)
        return None if None in moved.values() else msgspec.structs.replace(record, **moved)


class _TextRemap(Remap):
    def __init__(self, old: Capture, new: Capture, lines: dict[int, int] | None = None) -> None:
        """`lines` says where each line went, if that is known. Otherwise the texts are compared."""
        self._old, self._new = old, new
        self._known_lines = lines

    def line(self, line: int) -> int | None:
        return self._lines.get(line)

    @cached_property
    def _lines(self) -> dict[int, int]:
        old, new = (capture.source.text if capture.source else "" for capture in (self._old, self._new))
        return self._known_lines or match_lines(old, new)


class ScriptRemap(_TextRemap):
    """Follows calls by their lines, and buffers by their names."""

    def packet(self, submit: int, address: int) -> int | None:
        old = _call_at(self._old, address)
        if old is None:
            return address
        new = self._new_call(old)
        if new is None:
            return None
        if address == old.work_address:
            return new.work_address
        keys = {at: key for key, at in _packets(self._old, old).items()}
        return _packets(self._new, new).get(keys.get(address))

    def near(self, submit: int, address: int) -> int:
        moved, old = self.packet(submit, address), _call_at(self._old, address)
        if moved is not None or old is None:
            return super().near(submit, address)
        nearest_first = sorted(self._old.calls, key=lambda call: abs(call.order - old.order))
        if closest := next(filter(None, map(self._new_call, nearest_first)), None):
            return closest.address
        return self._new.calls[0].address if self._new.calls else self._new.submits[0].buffers[0].address

    def submit(self, submit: int, address: int) -> int:
        old, new = _call_at(self._old, address), _call_at(self._new, self.near(submit, address))
        moved = new.submit if new else submit
        if old and self._new_call(old):
            moved += submit - old.submit  # a command list can run in later submits too
        return min(moved, len(self._new.submits) - 1)

    def memory(self, address: int) -> int | None:
        for old in self._old.symbols:
            if 0 <= address - old.address < old.extent_bytes:
                named = (new.address for new in self._new.symbols if new.name == old.name)
                return next((start + address - old.address for start in named), None)
        return address

    def _new_call(self, old: Call) -> Call | None:
        """The call that is made as often before, of the same kind and from the same line."""
        before, after = self._calls_by_line
        kind = old.kind or old.name
        place = bisect_left(before[old.line, kind], old.order, key=_ORDER)
        alike = after.get((self.line(old.line) or 0, kind), ())
        return alike[place] if place < len(alike) else None

    @cached_property
    def _calls_by_line(self) -> tuple[_CallsByLine, _CallsByLine]:
        return _by_line(self._old), _by_line(self._new)


class DumpRemap(_TextRemap):
    """Follows work as a diff does, and any other packet by its offset in its buffer."""

    def __init__(self, old: Trace, new: Trace, progress: Progress) -> None:
        super().__init__(old.capture, new.capture)
        self._old_trace = old
        self._new_trace = new
        before, after = match_work(old, new, progress)
        progress(1)
        self._work = dict(zip(before.tolist(), after.tolist(), strict=True))

    def packet(self, submit: int, address: int) -> int | None:
        old, new = self._old_trace, self._new_trace
        runs = old.steps.find(submit, address)
        if not len(runs) or old.steps.is_inserted(int(runs[0])):
            return address if submit < len(new.capture.submits) else None
        step = int(runs[0])
        if work := old.work.at(step):
            index = self._work.get(work[0])
            found = None if index is None else new.work.steps[index]
        else:
            found = self._at_same_offset(step)
        return (
            new.steps.address(found)
            if found is not None and new.steps.visit(found).submit == submit
            else None
        )

    def _at_same_offset(self, step: int) -> int | None:
        old, new = self._old_trace.steps, self._new_trace.steps
        visit = old.visit(step)
        header = captured_dwords(self._old_trace, step)[0] if step in old.edited else old.headers[step]
        before, after = (
            [each for each in steps.visits if (each.submit, each.level) == (visit.submit, visit.level)]
            for steps in (old, new)
        )
        same: list[Visit] = [each for each in after if each.location == visit.location]
        for each in (same or after[before.index(visit) :])[:1]:
            runs = new.find(visit.submit, each.address + old.address(step) - visit.address)
            if len(runs) and opcode_of(new.headers[runs[0]]) == opcode_of(header or 0):
                return int(runs[0])
        return None


def _numbered(pairs: Iterable[tuple[Hashable, Item]]) -> dict[Hashable, Item]:
    """Key each item by its own key and by how many came before it with that key."""
    seen: Counter[Hashable] = Counter()
    numbered: dict[Hashable, Item] = {}
    for key, item in pairs:
        numbered[key, seen[key]] = item
        seen[key] += 1
    return numbered


def _by_line(capture: Capture) -> _CallsByLine:
    found = defaultdict(list)
    for call in sorted(capture.calls, key=_ORDER):
        found[call.line, call.kind or call.name].append(call)
    return found


def _call_at(capture: Capture, address: int) -> Call | None:
    index = bisect_right(capture.calls, address, key=lambda call: call.address) - 1
    call = capture.calls[index] if index >= 0 else None
    return call if call and address < call.address + 4 * call.size_dwords else None


def _packets(capture: Capture, call: Call) -> dict[Hashable, int]:
    """The addresses of a call's packets by opcode, since its marker's length follows its text."""
    found, address = [], call.address
    for region in (region for submit in capture.submits for region in submit.memory):
        while region.address <= address < min(region.end, call.address + 4 * call.size_dwords):
            header = dword_in(region, address - region.address) or 0
            found.append((opcode_of(header), address))
            address += 4 * size_dwords(header)
    return _numbered(found)
