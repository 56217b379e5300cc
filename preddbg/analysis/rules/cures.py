"""The packet edits from which rules build their cures. `debugger/fixing.py` proves them."""

from collections.abc import Iterator, Sequence

from preddbg.capture.inputs import Disabled, DwordEdit, Insertion, PacketEdit
from preddbg.capture.model import Queue
from preddbg.capture.rewrites import Rewrite
from preddbg.pm4.chips import Generation
from preddbg.pm4.decode import Packet, decode
from preddbg.pm4.encode import encode, with_field
from preddbg.pm4.enums import Compare, Destination, Event
from preddbg.pm4.opcodes import Op
from preddbg.trace.counters import VALID
from preddbg.trace.decisions import Write
from preddbg.trace.engines import Need
from preddbg.trace.locations import address_of
from preddbg.trace.trace import Trace

Cure = tuple[PacketEdit | Rewrite, ...]  # empty if there is none
Dwords = tuple[int, ...]

_DWORD = 0xFFFF_FFFF
_POLL_INTERVAL = 10
_PARTIAL_FLUSHES = {Need.DISPATCH_WAIT: Event.CS_PARTIAL_FLUSH, Need.DRAW_WAIT: Event.PS_PARTIAL_FLUSH}
_WRITER_FIELDS = {Need.DMA_WAIT: "cp_sync", Need.WRITE_CONFIRM: "wr_confirm"}


class Cures:
    """Each method gives no edits where it cannot be done: on an inserted packet, or one that is not known.

    Nor does it for a script, whose author cannot change the packets. See `source_cures.py`.
    """

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._generation = trace.chip.generation

    def packet(self, op: Op, /, *, data: Sequence[int] = (), **fields: int) -> Dwords:
        return encode(op, self._generation, predicated=False, data=data, **fields)

    def insert(self, step: int, *packets: Dwords, after: bool = False) -> Cure:
        dwords = tuple(dword for packet in packets for dword in packet)
        key = self._key(step)
        return (Insertion(*key, dwords, after),) if key and packets and all(packets) else ()

    def disable(self, step: int) -> Cure:
        return (Disabled(*key),) if (key := self._key(step)) else ()

    def set_fields(self, step: int, **values: int) -> Cure:
        key, old = self._key(step), self._trace.steps.dwords(step)
        new = self.copy_of(step, **values)
        if key is None:
            return ()
        return tuple(DwordEdit(*key, index, value) for index, value in enumerate(new) if value != old[index])

    def copy_of(self, step: int, **values: int) -> Dwords:
        """The packet at a step, with some fields changed."""
        dwords = self._trace.steps.dwords(step)
        try:
            for name, value in values.items():
                dwords = with_field(decode(dwords, self._generation), name, value)
        except ValueError:
            return ()
        return () if None in dwords else tuple(dword or 0 for dword in dwords)

    def in_this_chips_layout(self, step: int) -> Cure:
        """Say the same with the form of the packet that this generation reads."""
        old = decode(self._trace.steps.dwords(step), self._generation)
        if old.opcode is None or None in old.dwords or old.size_dwords != old.layout.size_dwords:
            return ()
        try:
            new = encode(Op(old.opcode), self._generation, predicated=old.predicated, data=(), **_values(old))
        except ValueError:
            return ()
        return self.disable(step) + self.insert(step, new, after=True)

    def write(self, step: int, location: int, *values: int) -> Dwords:
        """Packets that store 64-bit values, which the packet at a step is then sure to find."""
        halves = [half for value in values for half in (value & _DWORD, value >> 32)]
        fields = {"dst_sel": Destination.MEMORY, "wr_confirm": 1, "address": address_of(location)}
        return self.packet(Op.WRITE_DATA, data=halves, **fields) + self.pfp_sync(step)

    def cleared_slot(self, step: int, location: int) -> Dwords:
        """Reset an occlusion slot as drivers do: zeros, but valid bits for the DBs that never write."""
        chip = self._trace.chip
        marks = [
            0 if db in chip.enabled_dbs else VALID for db in range(chip.db_count) for _ in ("begin", "end")
        ]
        return () if chip.dbs_guessed else self.write(step, location, *marks)

    def pfp_sync(self, step: int) -> Dwords:
        return () if self._is_on_mec(step) else self.packet(Op.PFP_SYNC_ME)

    def order(self, write_step: int, step: int, missing: Sequence[Need], write: Write | None = None) -> Cure:
        """Supply what is missing between a write and a later step. A wait for its value needs `write`."""
        on_writer = {_WRITER_FIELDS[need]: 1 for need in missing if need in _WRITER_FIELDS}
        packets = list(self._barriers(step, missing, write))
        if not all(packets):
            return ()
        return self.set_fields(write_step, **on_writer) + self.insert(step, *packets)

    def _barriers(self, step: int, missing: Sequence[Need], write: Write | None) -> Iterator[Dwords]:
        for need in missing:
            if need in _PARTIAL_FLUSHES:
                yield self.packet(Op.EVENT_WRITE, event=_PARTIAL_FLUSHES[need])
            elif need in (Need.WRITE_BACK, Need.GL2_WRITE_BACK):
                yield self._write_back(step)
            elif need is Need.PFP_SYNC:
                yield self.pfp_sync(step)
            elif need not in _WRITER_FIELDS:
                yield self._wait_for(write) if write and need is Need.FENCE_WAIT else ()

    def _write_back(self, step: int) -> Dwords:
        """Of all of L2, on ME, so that it comes after the wait before it."""
        whole = {"coher_size": _DWORD, "poll_interval": _POLL_INTERVAL, "engine": 1}
        if self._generation >= Generation.GFX10:
            return self.packet(Op.ACQUIRE_MEM, data=(), gl2_wb=1, **whole)
        op = Op.ACQUIRE_MEM if self._is_on_mec(step) else Op.SURFACE_SYNC
        if self._generation >= Generation.GFX8:
            return self.packet(op, data=(), tc=1, tc_wb=1, **whole)
        return self.packet(op, data=(), tc=1, **whole)

    def _wait_for(self, write: Write) -> Dwords:
        value = write.constant_at(write.location)
        if value is None:
            return ()
        return self.packet(
            Op.WAIT_REG_MEM,
            function=Compare.EQUAL,
            space=1,
            address=address_of(write.location),
            reference=value,
            mask=_DWORD,
            poll_interval=_POLL_INTERVAL,
        )

    def _is_on_mec(self, step: int) -> bool:
        submit = self._trace.capture.submits[self._trace.steps.visit(step).submit]
        return submit.queue is Queue.COMPUTE and self._generation > Generation.GFX6

    def _key(self, step: int) -> tuple[int, int] | None:
        steps = self._trace.steps
        if steps.filler(step) or steps.is_inserted(step) or self._trace.capture.is_script:
            return None
        return steps.visit(step).submit, steps.address(step)


def _values(packet: Packet) -> dict[str, int]:
    return {name: value or 0 for name, value in packet.values.items()}
