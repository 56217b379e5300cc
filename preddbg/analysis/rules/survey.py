"""What several rules ask of a trace, worked out once and by the column."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from preddbg.analysis.columns import opcode_table
from preddbg.capture.memory import ADDRESS_MASK
from preddbg.capture.model import Level, Queue, Submit
from preddbg.capture.source import WorkKind
from preddbg.pm4.chips import Generation
from preddbg.pm4.enums import STREAMOUT_EVENTS, Event
from preddbg.pm4.opcodes import Op
from preddbg.trace.counters import CounterDump
from preddbg.trace.decisions import Cause, Decision, Predicate
from preddbg.trace.incidents import Incident, IncidentKind
from preddbg.trace.locations import address_of
from preddbg.trace.steps import UNKNOWN_DWORD, Visit
from preddbg.trace.trace import Trace
from preddbg.trace.work import KINDS

Column = NDArray[np.int64]
Mask = NDArray[np.bool_]

NEVER = 1 << 40  # a step after every other
OCCLUSION_EVENTS = (Event.ZPASS_DONE, Event.PIXEL_PIPE_STAT_DUMP)


class DumpPackets(NamedTuple):
    """The packets that ask for a counter dump, whether or not they run."""

    steps: Column
    addresses: Column
    is_occlusion: Mask


def first_after(sorted_steps: Column, steps: Column) -> Column:
    """For each step, the first of `sorted_steps` that comes after it, or NEVER."""
    return np.append(sorted_steps, NEVER)[np.searchsorted(sorted_steps, steps, "right")]


class Survey:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace

    @cached_property
    def predicates(self) -> list[tuple[Decision, Predicate]]:
        """Each SET_PREDICATION that may have run, but for CLEAR."""
        return [
            (decision, decision.evidence)
            for decision in self._trace.decisions
            if isinstance(decision.evidence, Predicate) and decision.cause is Cause.PREDICATE
        ]

    @cached_property
    def predicate_steps(self) -> Column:
        """The step of each of `predicates`."""
        return np.array([decision.step for decision, _ in self.predicates], np.int64)

    def incidents(self, *kinds: IncidentKind) -> list[Incident]:
        return [incident for kind in kinds for incident in self._incidents[kind]]

    @cached_property
    def _incidents(self) -> defaultdict[IncidentKind, list[Incident]]:
        found: defaultdict[IncidentKind, list[Incident]] = defaultdict(list)
        for incident in self._trace.incidents:
            found[incident.kind].append(incident)
        return found

    @cached_property
    def first_unknown_opcode(self) -> int | None:
        steps = (incident.step for incident in self.incidents(IncidentKind.UNKNOWN_OPCODE))
        return next((step for step in steps if self.may_run[step]), None)

    @cached_property
    def may_run(self) -> Mask:
        """For each step."""
        trace = self._trace
        by_decision = np.array([decision.may_run for decision in trace.decisions], np.bool_)
        return by_decision[self.decision_column]

    @cached_property
    def decision_column(self) -> NDArray[np.uint32]:
        return np.frombuffer(self._trace.steps.decision_indices, np.uint32)

    @cached_property
    def has_bit(self) -> Mask:
        """For each step, whether it is a packet with the predicate bit."""
        return np.asarray(self._trace.steps.header_column & 0xC000_0001 == 0xC000_0001)

    @cached_property
    def predicated_steps(self) -> Column:
        return np.flatnonzero(self.has_bit)

    @cached_property
    def work_steps(self) -> Column:
        return self._trace.work.step_column.astype(np.int64)

    @cached_property
    def is_draw(self) -> Mask:
        """For each piece of work."""
        return np.asarray(self._trace.work.kind_column == KINDS.index(WorkKind.DRAW))

    def has_opcode(self, steps: Column, opcodes: Iterable[int]) -> Mask:
        return opcode_table(opcodes)[self._trace.steps.opcode_column[steps]]

    def packets(self, *opcodes: int) -> Column:
        """The steps that have one of these opcodes."""
        return np.flatnonzero(opcode_table(opcodes)[self._trace.steps.opcode_column])

    def running(self, steps: Column) -> Column:
        return steps[self.may_run[steps]]

    def sizes_dwords(self, steps: Column) -> Column:
        return (self._trace.steps.header_column[steps].astype(np.int64) >> 16 & 0x3FFF) + 2

    def dwords(self, steps: Column, index: int | Column) -> Column:
        """One dword of each packet, or UNKNOWN_DWORD where it is unknown or cut off."""
        buffers, offsets = self._buffers, np.frombuffer(self._trace.steps.offsets_dwords, np.uint32)
        segments = np.searchsorted(self._trace.steps.segment_starts, steps, "right") - 1
        places = zip(segments.tolist(), (offsets[steps] + index).tolist(), strict=True)
        found = [buffers[each][at] if at < len(buffers[each]) else UNKNOWN_DWORD for each, at in places]
        return np.array(found, np.int64)

    @cached_property
    def _buffers(self) -> list[Sequence[int]]:
        return [segment.dwords for segment in self._trace.steps.segments]

    def states(self, steps: Column) -> Column:
        """The index of the predication state's Decision at each step."""
        trace = self._trace
        places = np.searchsorted(np.frombuffer(trace.predicate_steps, np.uint32), steps, "right") - 1
        return np.frombuffer(trace.predicate_indices, np.uint32)[places].astype(np.int64)

    @cached_property
    def dump_packets(self) -> DumpPackets:
        events = self.packets(Op.EVENT_WRITE)
        events = events[self.sizes_dwords(events) >= 4]
        control = self.dwords(events, 1)
        is_occlusion = np.isin(control & 0x3F, OCCLUSION_EVENTS)
        is_dump = is_occlusion | np.isin(control & 0x3F, STREAMOUT_EVENTS)
        events, short = events[is_dump], self.packets(Op.EVENT_WRITE_ZPASS)
        short = short[self.sizes_dwords(short) >= 3]
        if self._trace.chip.generation < Generation.GFX11 and not self._trace.chip.generation_guessed:
            short = short[:0]
        low, high = (np.append(self.dwords(events, at + 1), self.dwords(short, at)) for at in (1, 2))
        steps, is_occlusion = np.append(events, short), np.append(is_occlusion[is_dump], short >= 0)
        order = np.argsort(steps, kind="stable")
        order = order[(low[order] != UNKNOWN_DWORD) & (high[order] != UNKNOWN_DWORD)]
        return DumpPackets(steps[order], ((high << 32 | low) & ADDRESS_MASK)[order], is_occlusion[order])

    @cached_property
    def dumps_by_location(self) -> dict[int, list[CounterDump]]:
        found: dict[int, list[CounterDump]] = {}
        for dump in self._trace.dumps:
            found.setdefault(dump.location, []).append(dump)
        return found

    def last_dump(self, location: int, before_step: int) -> CounterDump | None:
        dumps = self.dumps_by_location.get(location, [])
        index = bisect_left(dumps, before_step, key=lambda dump: dump.step)
        return dumps[index - 1] if index else None

    def location(self, step: int, address: int) -> int:
        """An address in the address space of the packet at this step."""
        location = self._trace.steps.location(step)
        return location - address_of(location) + address

    def submit(self, step: int) -> Submit:
        return self._trace.capture.submits[self._trace.steps.visit(step).submit]

    def is_complete(self, step: int) -> bool:
        """Whether this step's submit is shown from its start and has no gap."""
        return not self.submit(step).fragment and self._trace.steps.visit(step).submit not in self._gapped

    @cached_property
    def _gapped(self) -> set[int]:
        gaps = self.incidents(IncidentKind.GAP, IncidentKind.MISSING_IB)
        return {self._trace.steps.visit(gap.step).submit for gap in gaps}

    def is_graphics(self, step: int) -> bool:
        """Whether this step's queue is known to be the graphics one, or shows it by drawing."""
        submit, starts = self.submit(step), self._trace.submit_starts
        if submit.queue is not Queue.GFX or submit.queue_known:
            return submit.queue is Queue.GFX
        index = bisect_right(starts, step)
        return self._draws_within(starts[index - 1], starts[index] if index < len(starts) else NEVER)

    def is_ib(self, visit: Visit) -> bool:
        """Whether a buffer is known not to be a ring. A lone one shows that by holding work."""
        if visit.level is Level.RING or visit.level_known or visit.level is Level.IB2:
            return visit.level is not Level.RING
        steps = self._trace.work.steps
        index = bisect_left(steps, visit.first_step)
        return index < len(steps) and self._trace.steps.visit(steps[index]) is visit

    def _draws_within(self, first: int, end: int) -> bool:
        steps = self._draw_steps
        index = steps.searchsorted(first)
        return bool(index < len(steps) and steps[index] < end)

    @cached_property
    def _draw_steps(self) -> Column:
        return self.work_steps[self.is_draw]

    @cached_property
    def stop_step(self) -> int | None:
        """The last step that the GPU is known to have reached, if the capture says."""
        stop = self._trace.capture.stopped_at
        if stop is None:
            return None
        found = self._trace.steps.find(stop.submit, stop.address)
        starts = self._trace.submit_starts
        return int(found[0]) if len(found) else starts[min(stop.submit, len(starts) - 1)]
