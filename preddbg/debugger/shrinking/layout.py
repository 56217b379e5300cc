"""Lays some of a run's steps out as buffers again, with each call's size and each range's count mended.

A packet goes into the buffer of the nearest call or chain that is kept, so to drop a call is to inline it.
A buffer that ran twice becomes two. Each stays at its own address where that is free.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from preddbg.capture.memory import UNPLACED
from preddbg.capture.model import Level
from preddbg.debugger.as_text import whole_form
from preddbg.pm4.forms import Form
from preddbg.pm4.header import opcode_of, size_dwords
from preddbg.pm4.opcodes import Op
from preddbg.progress import Progress, tracked
from preddbg.trace.incidents import IncidentKind
from preddbg.trace.steps import UNKNOWN_DWORD, Entry, Filler, Visit
from preddbg.trace.trace import Trace

_EMPTY = (0xC000_1000, 0)  # a NOP, since an IB may not be empty
_ALIGNMENT_BYTES = 256
_FLOW_OPS = (Op.INDIRECT_BUFFER, Op.COND_EXEC, Op.PRED_EXEC)
_TARGET_FIELDS = (
    ("address", "size_dwords"),
    ("pass_address", "pass_dwords"),
    ("fail_address", "fail_dwords"),
)


class LayoutError(Exception):
    """These steps cannot be laid out."""


@dataclass(slots=True, eq=False)
class Block:
    """One buffer of the smaller capture."""

    visit: Visit  # that it stands for
    is_submitted: bool
    address: int = 0
    dwords: list[int] = field(default_factory=list)
    steps: list[int] = field(default_factory=list)
    offsets_dwords: list[int] = field(default_factory=list)  # of each step


class Layout:
    """The blocks that hold some steps. Raises LayoutError if a size or count no longer fits its field."""

    def __init__(
        self,
        packets: "Packets",
        steps: Sequence[int],
        *,
        avoided: Iterable[tuple[int, int]],
        progress: Progress,
    ) -> None:
        """`avoided` are the address and size in bytes of memory that the packets read or write."""
        self._packets = packets
        self._steps = packets.trace.steps
        self.blocks: list[Block] = []
        self._entered: dict[int, Block] = {}  # by the visit's index
        self._last_submitted: dict[int, Block] = {}  # by submit
        self._owners: dict[int, tuple[Visit, bool]] = {}
        for step in tracked(steps, progress):
            self._add(step)
        for block in self.blocks:
            block.dwords = block.dwords or list(_EMPTY)
        self._place(avoided)
        self.addresses = {
            step: block.address + 4 * offset
            for block in self.blocks
            for step, offset in zip(block.steps, block.offsets_dwords, strict=True)
        }
        self._by_location = {(each.visit.submit, each.visit.address): each for each in self.blocks}
        for block in self.blocks:
            for position in tracked(range(len(block.steps)), progress):
                try:
                    self._mend(block, position)
                except ValueError as error:
                    raise LayoutError from error

    def _add(self, step: int) -> None:
        visit = self._steps.visit(step)
        if visit.entry is Entry.IMPLIED:  # the gap before a fragment
            return
        block = self._block_for(visit)
        block.steps.append(step)
        block.offsets_dwords.append(len(block.dwords))
        block.dwords += self._packets.dwords(step)
        for entered in self._packets.entered_by(step):
            self._entered[entered.index] = Block(entered, is_submitted=False)
            self.blocks.append(self._entered[entered.index])

    def _block_for(self, visit: Visit) -> Block:
        owner, is_submitted = self._owner(visit)
        if not is_submitted:
            return self._entered[owner.index]
        last = self._last_submitted.get(visit.submit)
        if last is None or last.visit is not owner:
            last = self._last_submitted[visit.submit] = Block(owner, is_submitted=True)
            self.blocks.append(last)
        return last

    def _owner(self, visit: Visit) -> tuple[Visit, bool]:
        """The visit whose block takes this one's packets, and whether a submit has to list that block."""
        passed = []
        while visit.index not in self._owners:
            origin = None if visit.entry_step is None else self._steps.visit(visit.entry_step)
            if visit.index in self._entered:
                self._owners[visit.index] = visit, False
            elif origin is None or origin.level is Level.RING:
                self._owners[visit.index] = visit, True
            else:
                passed.append(visit.index)
                visit = origin
        self._owners.update(dict.fromkeys(passed, self._owners[visit.index]))
        return self._owners[visit.index]

    def _place(self, avoided: Iterable[tuple[int, int]]) -> None:
        implied_calls = UNPLACED, 4
        taken = sorted((address, address + size_bytes) for address, size_bytes in (*avoided, implied_calls))
        for block in self.blocks:
            address, size_bytes = block.visit.address, 4 * len(block.dwords)
            for start, end in taken:
                if start >= address + size_bytes:
                    break
                if end > address:
                    address = -(-end // _ALIGNMENT_BYTES) * _ALIGNMENT_BYTES
            block.address = address
            taken.insert(bisect_right(taken, (address, 0)), (address, address + size_bytes))

    def _mend(self, block: Block, position: int) -> None:
        step, start = block.steps[position], block.offsets_dwords[position]
        form = self._packets.flow_form(step)
        if form is None:
            return
        packet = block.dwords[start : start + self._steps.size_dwords(step)]
        if form.has("exec_count"):
            packet = form.exec_count.changed(
                packet, self._count(block, position, form.exec_count.read(packet))
            )
        else:
            for address, size in ((a, b) for a, b in _TARGET_FIELDS if form.has(a)):
                if target := self._target(step, form.fields[address].read(packet)):
                    packet = form.fields[address].changed(packet, target.address)
                    packet = form.fields[size].changed(packet, len(target.dwords))
        block.dwords[start : start + len(packet)] = packet

    def _target(self, step: int, address: int) -> Block | None:
        """A chain to a join or round a loop enters no visit of its own."""
        own = (each for each in self._packets.entered_by(step) if each.address == address)
        if visit := next(own, None):
            return self._entered[visit.index]
        return self._by_location.get((self._steps.visit(step).submit, address))

    def _count(self, block: Block, position: int, count: int) -> int:
        """The dwords that are left of a range. One that ended inside a packet or past its IB still does."""
        steps, own = self._steps, block.steps[position]
        visit = steps.visit(own)
        end = steps.offsets_dwords[own] + steps.size_dwords(own) + steps.widened_counts.get(own, count)
        left = max(end - len(steps.segment(own).dwords), 0)
        bounds = [*block.offsets_dwords, len(block.dwords)]
        for at in range(position + 1, len(block.steps)):
            anchor = self._anchor(block.steps[at], visit)
            if anchor is None or not steps.offsets_dwords[own] < steps.offsets_dwords[anchor] < end:
                break
            size = bounds[at + 1] - bounds[at]
            left += min(size, end - steps.offsets_dwords[anchor]) if anchor == block.steps[at] else size
        return left

    def _anchor(self, step: int, visit: Visit) -> int | None:
        """The packet in a visit's buffer that is this step, or that leads to it."""
        anchor: int | None = step
        while anchor is not None and self._steps.visit(anchor).location != visit.location:
            anchor = self._steps.visit(anchor).entry_step
        return anchor


class Packets:
    """Each step of one run as it goes into a smaller capture. Every layout asks, so the answers are kept."""

    def __init__(self, trace: Trace, *, last_element: tuple[int, int] | None, named: Iterable[int]) -> None:
        """`last_element` is the step and element at which a multi-draw is to end.

        `named` are the steps of a finding, which keep a trace point's number and the packet behind a chain.
        """
        self.trace = trace
        self._last_element = last_element
        self._named = set(named)
        self._dwords: dict[int, list[int]] = {}
        self._entered: dict[int, list[Visit]] = {}
        steps = trace.steps
        for visit in steps.visits:
            # The rest of a buffer after a conditional chain is a visit too, but no new buffer.
            is_resumed = visit.entry is Entry.CHAIN and steps.offsets_dwords[visit.first_step] > 0
            if visit.entry_step is not None and not is_resumed:
                self._entered.setdefault(visit.entry_step, []).append(visit)
        self._unreached = {
            each.step: each.size_dwords for each in trace.incidents if each.kind is IncidentKind.AFTER_CHAIN
        }

    def entered_by(self, step: int) -> list[Visit]:
        return self._entered.get(step, [])

    def work_at(self, step: int) -> range:
        """The indices of the work that the packet still does."""
        work = self.trace.work.at(step)
        return (
            work[: self._last_element[1] + 1]
            if self._last_element and self._last_element[0] == step
            else work
        )

    def flow_form(self, step: int) -> Form | None:
        """The form of a whole and known packet that calls, chains or opens a range."""
        is_flow = self.entered_by(step) or opcode_of(self.trace.steps.headers[step]) in _FLOW_OPS
        return whole_form(self.trace, step) if is_flow else None

    def dwords(self, step: int) -> list[int]:
        if step not in self._dwords:
            self._dwords[step] = self._made(step)
        return self._dwords[step]

    def _made(self, step: int) -> list[int]:
        steps = self.trace.steps
        if steps.filler(step) in (Filler.GAP, Filler.MISSING_IB):
            return [UNKNOWN_DWORD]
        dwords = [UNKNOWN_DWORD if each is None else each for each in steps.dwords(step)]
        if steps.filler(step) is not None:
            return dwords[:1]
        if opcode_of(dwords[0]) == Op.NOP and (step not in self._named or len(dwords) > len(_EMPTY)):
            return [dwords[0], *(0 for _ in dwords[1:])]  # it may hold a marker's text
        if step in self._unreached and step in self._named:
            rest = steps.segment(step).dwords[-self._unreached[step] :]
            return [*dwords, *rest[: size_dwords(rest[0])]]
        if len(self.work_at(step)) < len(self.trace.work.at(step)):
            form = whole_form(self.trace, step)
            return form.count.changed(dwords, len(self.work_at(step))) if form else dwords
        return dwords
