"""The jobs of a kernel ring: where each lies, what it calls, its fence, and how far it has got."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from preddbg.analysis.run import Analysis, kept
from preddbg.analysis.summaries.submission import ring_index
from preddbg.capture.model import Level
from preddbg.pm4.opcodes import FENCE_OPS, Op
from preddbg.trace.steps import Visit
from preddbg.trace.trace import Trace

_CALL_OPS = (Op.INDIRECT_BUFFER, Op.INDIRECT_BUFFER_CONST)


class JobState(StrEnum):
    DONE = "done"
    RUNNING = "running"
    PENDING = "pending"
    UNKNOWN = "unknown"  # the dump has no pointers


@dataclass(frozen=True, slots=True)
class JobIb:
    """An IB that a job calls from the ring."""

    step: int  # of the call
    address: int
    size_dwords: int


@dataclass(frozen=True, slots=True)
class Job:
    """What the kernel put in the ring for one submit."""

    submit: int
    step: int  # its first
    offset_dwords: int | None  # from the start of the ring
    ibs: tuple[JobIb, ...]
    vmid: int | None
    fence: int | None  # the kernel's sequence number
    state: JobState


@kept(1)
def jobs(analysis: Analysis) -> tuple[Job, ...]:
    """In the order in which they run. There are none if the capture lists submits and no ring."""
    trace = analysis.trace
    firsts: dict[int, Visit] = {}
    for visit in trace.steps.visits:
        if visit.level is Level.RING and visit.size_dwords:
            firsts.setdefault(visit.submit, visit)
    return tuple(_job(analysis, visit) for visit in firsts.values())


def _job(analysis: Analysis, visit: Visit) -> Job:
    ibs, vmid, fence = [], None, None
    for step in _own_packets(analysis.trace, visit):
        packet = analysis.names.packet(step)
        assert packet
        if packet.opcode in FENCE_OPS:
            value = packet.get("value")
            fence = None if value is None else value & 0xFFFF_FFFF  # the application's comes first
        elif (address := packet.get("address")) is not None:
            ibs.append(JobIb(step, address, packet.get("size_dwords") or 0))
            vmid = packet.get("vmid")
    return Job(
        submit=visit.submit,
        step=visit.first_step,
        offset_dwords=ring_index(analysis.trace, visit.first_step),
        ibs=tuple(ibs),
        vmid=vmid,
        fence=fence,
        state=_state(analysis.trace, visit),
    )


def _own_packets(trace: Trace, visit: Visit) -> Iterator[int]:
    """A job's calls and fences, without those in its IBs."""
    opcodes = trace.steps.opcode_column[visit.first_step : visit.last_step + 1]
    steps = np.flatnonzero(np.isin(opcodes, (*_CALL_OPS, *FENCE_OPS))) + visit.first_step
    return (step for step in steps.tolist() if trace.steps.visit(step) is visit)


def _state(trace: Trace, visit: Visit) -> JobState:
    """By the stop if there is one, or else by the read pointer."""
    stop = next((each for each in trace.stops if each.queue == trace.turns.queues[visit.submit]), None)
    if stop and visit.last_step < stop.window.start:
        return JobState.DONE
    if stop and visit.submit in stop.behind:
        return JobState.PENDING
    if stop and (visit.submit == stop.submit or (stop.missed and visit.submit <= stop.last_submit)):
        return JobState.RUNNING
    ring, start = trace.capture.ring, ring_index(trace, visit.first_step)
    if ring is None or start is None or ring.read_pointer is None or ring.write_pointer is None:
        return JobState.UNKNOWN
    # Counted in time, the ring starts at its write pointer and ends there.
    start = (start - ring.write_pointer) % ring.size_dwords
    read = (ring.read_pointer - ring.write_pointer) % ring.size_dwords or ring.size_dwords
    if start + visit.size_dwords <= read:
        return JobState.DONE
    return JobState.RUNNING if start <= read else JobState.PENDING
