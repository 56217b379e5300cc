"""What things in a trace are called: in the user's own words wherever the capture has them."""

from bisect import bisect_right
from dataclasses import replace
from functools import cached_property

from preddbg.analysis.naming.slot_numbers import number_slots
from preddbg.analysis.naming.text import Link, Target
from preddbg.capture.memory import Region, is_placed
from preddbg.capture.model import Level
from preddbg.capture.source import Call, Rival, Symbol, WorkKind
from preddbg.plain_text import counted, printable
from preddbg.pm4.decode import Packet, decode
from preddbg.pm4.describe import describe
from preddbg.pm4.header import opcode_of
from preddbg.pm4.opcodes import opcode_name
from preddbg.trace.locations import address_of, during
from preddbg.trace.steps import Entry, Filler, Visit
from preddbg.trace.trace import Trace

_PLURALS = {WorkKind.DISPATCH: "dispatches", WorkKind.COPY: "copies"}
_MOST_LOOPS = 3  # the innermost are named
_FILLER_NAMES = {
    Filler.IMPLIED_CALL: "INDIRECT_BUFFER",
    Filler.GAP: "(gap)",
    Filler.MISSING_IB: "(missing IB)",
    Filler.BAD_HEADER: "(not a packet)",
    Filler.UNUSED_TAIL: "(unused)",
}


class Names:
    """Words for the addresses, steps, work and buffers of one run."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        capture = trace.capture
        self._symbols = sorted(capture.symbols, key=lambda symbol: symbol.address)
        self._calls = sorted(capture.calls, key=lambda call: call.address)
        self._overwritten = {each.address for each in capture.overwritten}
        self._hints = {(hint.submit, hint.packet): hint.register for hint in capture.register_hints}

    def symbol(self, location: int) -> Symbol | None:
        address = address_of(location)
        index = bisect_right(self._symbols, address, key=lambda symbol: symbol.address) - 1
        symbol = self._symbols[index] if index >= 0 else None
        return symbol if symbol and address < symbol.address + symbol.extent_bytes else None

    def address(self, location: int) -> str:
        """As in "pQuery+8" or "0x100001008"."""
        address = address_of(location)
        if symbol := self.symbol(location):
            offset = address - symbol.address
            return printable(symbol.name) + (f"+{offset}" if offset else "")
        return f"{address:#x}" if is_placed(address) else "an unknown address"

    def memory(self, location: int) -> Link:
        return Link(self.address(location), Target.MEMORY, location)

    def slot_number(self, location: int) -> int | None:
        """None for anything but a query slot, and for a named buffer's only one."""
        return self._slot_numbers.get(location)

    def slot_name(self, location: int) -> str:
        """As in "slot 27", or else the address."""
        number = self.slot_number(location)
        return self.address(location) if number is None else f"slot {number}"

    def slot(self, location: int, step: int) -> Link:
        """A link that pins DB memory to a slot or word, as the packet at this step reads or dumps it."""
        return Link(self.slot_name(location), Target.SLOT, step)

    @cached_property
    def _slot_numbers(self) -> dict[int, int]:
        return number_slots(self._trace.queries, self.symbol)

    def work(self, index: int, *, plural: bool = False) -> Link:
        """As in "draw 3", or "draws 3" at the head of a list."""
        kind = self._trace.work.kind(index)
        noun = _PLURALS.get(kind, f"{kind}s") if plural else kind
        return Link(f"{noun} {index + 1}", Target.WORK, index)

    def work_run(self, run: range) -> Link:
        """As in "draws 390–429", for consecutive work of one kind."""
        return Link(f"{self.work(run[0], plural=True).words}–{run.stop}", Target.WORK, run[0], len(run))

    def step(self, step: int) -> Link:
        """As in "step 11", or for a script's call "line 14 (i = 3)"."""
        return Link(self.place(step) + self.in_turn(step), Target.STEP, step)

    def place(self, step: int) -> str:
        """As in "step 11" or "line 14", which every turn of a loop shares."""
        call = self.call(step)
        return f"line {call.line}" if call else f"step {step}"

    def actor(self, step: int) -> Link:
        """As in "dispatch 2", "COPY_DATA at step 7" or "WriteQuery on line 3"."""
        if work := self._trace.work.at(step):
            named = self.work(work[0])
            return replace(named, words=named.words + self.in_turn(step))
        call = self.call(step)
        words = f"{call.name} on line {call.line}" if call else f"{self.packet_name(step)} at step {step}"
        return Link(printable(words) + self.in_turn(step), Target.STEP, step)

    def iteration(self, step: int) -> str:
        """The turns of the loops that a script's call was made in, as in "f = 2, i = 417"."""
        call = self.call(step)
        turns = self._trace.capture.script.iterations(call.order) if call else []
        return printable(", ".join(map(str, turns[-_MOST_LOOPS:])))

    def in_turn(self, step: int) -> str:
        """The same in brackets, to follow a name. It is empty outside any loop."""
        iteration = self.iteration(step)
        return f" ({iteration})" if iteration else ""

    def call(self, step: int) -> Call | None:
        """The script's call that made this packet."""
        return self.call_at(self._trace.steps.address(step)) if self._calls else None

    def rival(self, rival: Rival) -> Link:
        """As in "dispatch 2 on another queue" or "the CPU's NO_OVERWRITE write on line 7"."""
        call = self.call_at(rival.writer)
        runs = self._trace.steps.find(call.submit, call.work_address or call.address).tolist() if call else []
        if call is None or not runs:
            return Link("another queue's write", Target.MEMORY, rival.address)
        actor = self.actor(runs[0])
        if call.kind is None and call.name.lower().endswith("map"):
            return replace(actor, words=f"the CPU's NO_OVERWRITE write on line {call.line}")
        return replace(actor, words=f"{actor.words} on another queue")

    def call_at(self, address: int) -> Call | None:
        index = bisect_right(self._calls, address, key=lambda call: call.address) - 1
        call = self._calls[index] if index >= 0 else None
        return call if call and address < call.address + 4 * call.size_dwords else None

    def line(self, step: int) -> int | None:
        """The packet's line in the source text."""
        if call := self.call(step):
            return call.line
        trace = self._trace
        if trace.capture.source is None or trace.steps.visit(step).entry is Entry.IMPLIED:
            return None
        journal, location = trace.memory.journal, trace.steps.location(step)
        index = journal.latest(location, journal.count_before(during(step)))
        if index < 0 or not isinstance(region := journal.writes[index].content, Region):
            return None
        offset = address_of(location) - region.address
        return int.from_bytes(region.lines[offset : offset + 4], "little") or None

    def visit(self, visit: Visit) -> str:
        """A buffer's name, or else its address."""
        if visit.name:
            return printable(visit.name)
        if visit.level is Level.RING:
            return "implied ring" if visit.entry is Entry.IMPLIED else "ring"
        return self.address(visit.location) if is_placed(visit.address) else "buffer with no address"

    def packet(self, step: int) -> Packet | None:
        """The decoded packet, or None for a step that is not one."""
        steps = self._trace.steps
        if steps.filler(step) is not None:
            return None
        hint = self._hints.get((steps.visit(step).submit, steps.address(step))) if self._hints else None
        return decode(steps.dwords(step), self._trace.chip.generation, hint)

    def packet_name(self, step: int) -> str:
        steps = self._trace.steps
        if (filler := steps.filler(step)) is not None:
            return _FILLER_NAMES[filler]
        opcode = opcode_of(steps.headers[step])
        if opcode is not None and (name := opcode_name(opcode, self._trace.chip.generation)):
            return name
        return decode([steps.headers[step]], self._trace.chip.generation).name

    def summary(self, step: int) -> str:
        """What the packet does, in a few plain words."""
        packet = self.packet(step)
        if packet is None:
            return self._filler_summary(step)
        call = self.call(step)
        if call and call.address == self._trace.steps.address(step):
            return printable(call.text) + ("" if call.modelled else "  (not modelled)")
        query = self._trace.queries.dumped_at(step)
        if query and query.is_dummy:
            return "dummy counter dump that gfx9 needs before a timestamp; not a query"
        words = describe(packet, self.address, is_end=step == query.end_step if query else None)
        work = self._trace.work.at(step)
        if not work:
            return words
        title = self.work(work[0]).words.capitalize()
        if len(work) > 1:
            title = self.work_run(work).words.capitalize()
        if call and (call.kind not in (WorkKind.DRAW, WorkKind.DISPATCH) or None in packet.dwords):
            words = call.name
        return f"{title} · {words}" if words else title

    def is_overwritten(self, step: int) -> bool:
        """Whether this step stands for dwords of an IB that were cleared or reused before the dump."""
        steps = self._trace.steps
        return steps.filler(step) is not None and steps.address(step) in self._overwritten

    def _filler_summary(self, step: int) -> str:
        steps = self._trace.steps
        filler, size = steps.filler(step), counted(steps.size_dwords(step), "dword")
        if filler is Filler.IMPLIED_CALL:
            called = steps.visit(min(step + 1, len(steps) - 1))
            return "implied call" + (f" of {self.visit(called)}" if called.entry_step == step else "")
        if self.is_overwritten(step):
            return f"{size} were cleared or reused before the dump"
        if filler is Filler.MISSING_IB:
            return f"{size} at {self.address(steps.location(step))} were not captured"
        if filler is Filler.BAD_HEADER:
            return f"type-1 header; {size} passed over"
        if filler is Filler.UNUSED_TAIL:
            return f"{size} of unused space"
        return f"{size} not captured" if steps.size_dwords(step) else "packets are missing here"
