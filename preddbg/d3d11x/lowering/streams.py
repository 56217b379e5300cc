"""Where packets go, and the barriers that can be put among them on each kind of queue."""

from dataclasses import dataclass, field

from preddbg.capture.memory import Region
from preddbg.capture.source import Symbol
from preddbg.d3d11x.lowering import packets
from preddbg.d3d11x.lowering.buffers import packed
from preddbg.d3d11x.lowering.steps import Stage, Step
from preddbg.d3d11x.operations import BufferPredicate, Program, Transfer
from preddbg.pm4.enums import Engine, Event


def driver_memory(name: str, address: int, size_bytes: int) -> Symbol:
    return Symbol(name, address, size_bytes, dispatches_write=False, draws_write=False)


_IDLE_FENCE = driver_memory("idle fence", 0x12_0000_0100, 4)
_FENCES_ADDRESS = 0x12_0001_0000


@dataclass(slots=True)
class Stream:
    """The packets of the ring, of a context that has a queue, or of one command list."""

    name: str
    address: int
    is_list: bool = False
    scratch: Symbol | None = None  # a compute queue's copy of its predicate word
    line: int = 0  # of the call that is being added
    dwords: list[int | None] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)

    @property
    def end(self) -> int:
        return self.address + 4 * len(self.dwords)

    @property
    def is_compute(self) -> bool:
        return self.scratch is not None

    @property
    def front_engine(self) -> Engine:
        """The first engine to see a packet. A compute queue has no PFP."""
        return Engine.ME if self.is_compute else Engine.PFP

    def add(self, *added: packets.Packet) -> None:
        for packet in added:
            self.dwords += packet
            self.lines += [self.line] * len(packet)

    def region(self) -> Region:
        data, unknown = packed(self.dwords)
        return Region(self.address, data, unknown=unknown, lines=packed(self.lines)[0])


class Barriers:
    """Adds waits, flushes and fences to a stream."""

    def __init__(self, program: Program) -> None:
        operations = [call.operation for call in program.calls]
        has_copy = any(isinstance(each, Transfer) and not each.by_cpu for each in operations)
        is_untracked = any(isinstance(each, BufferPredicate) and not each.tracked for each in operations)
        # A copy is still in flight after its call. Only a read that nothing tracks can tell.
        self.copies_linger = has_copy and is_untracked
        self._idle_waits = 0
        self._fences: dict[Step, int] = {}  # each has a word of its own, by address

    def memory(self) -> list[Symbol]:
        """The driver's memory that the barriers use, which starts as zero."""
        used = [_IDLE_FENCE] if self._idle_waits else []
        if self._fences:
            used.append(driver_memory("fences", _FENCES_ADDRESS, 4 * len(self._fences)))
        return used

    def finish_copies(self, stream: Stream) -> None:
        if self.copies_linger:
            stream.add(packets.dma(0, 0, 0, fill=True, engine=Engine.ME))

    def sync_pfp(self, stream: Stream) -> None:
        if not stream.is_compute:
            stream.add(packets.pfp_sync_me())

    def track_hazards(self, stream: Stream, stages: frozenset[Stage]) -> int:
        """Make the writes of these stages visible to the CP. Return how many waits that takes."""
        self.finish_copies(stream)
        events = []
        if Stage.COUNTERS in stages:
            self.wait_until_idle(stream)
        else:
            if Stage.PIXEL in stages:
                events.append(Event.PS_PARTIAL_FLUSH)
            if stages != {Stage.PIXEL}:
                events.append(Event.CS_PARTIAL_FLUSH)
        stream.add(*map(packets.event, events), packets.flush_caches(on_compute=stream.is_compute))
        self.sync_pfp(stream)
        return max(len(events), 1)

    def wait_until_idle(self, stream: Stream) -> None:
        address = _IDLE_FENCE.address
        self._idle_waits += 1
        if stream.is_list:  # or a second run would find the first one's value
            stream.add(packets.write(address, [0], Engine.PFP))
        stream.add(
            packets.fence(address, self._idle_waits, on_compute=stream.is_compute),
            packets.wait_for(address, self._idle_waits, stream.front_engine),
        )

    def signal(self, stream: Stream, step: Step) -> None:
        """Add a fence that is met once all before it on this queue has finished and reached memory."""
        address = self._fence_address(step)
        if stream.is_list:
            stream.add(packets.write(address, [0], Engine.PFP))
        stream.add(packets.fence(address, 1, on_compute=stream.is_compute, writes_back=True))

    def wait_for(self, stream: Stream, step: Step) -> None:
        stream.add(packets.wait_for(self._fence_address(step), 1, stream.front_engine))

    def _fence_address(self, step: Step) -> int:
        return self._fences.setdefault(step, _FENCES_ADDRESS + 4 * len(self._fences))
