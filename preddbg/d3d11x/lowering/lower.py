"""Lay a script's calls out as a ring, the immediate context's IB1s and the command lists."""

from collections import Counter

from preddbg.capture.inputs import Inputs
from preddbg.capture.memory import UNPLACED, Region
from preddbg.capture.model import Buffer, Capture, Level, Report, Submit
from preddbg.capture.source import Call, Symbol
from preddbg.d3d11x.limits import MAX_DWORDS, MAX_STREAM_DWORDS
from preddbg.d3d11x.lowering import packets
from preddbg.d3d11x.lowering.buffers import Buffers, packed, resolve_views
from preddbg.d3d11x.lowering.emitter import FENCE, SCRATCH, Emitter, Stream
from preddbg.d3d11x.lowering.timeline import Step, schedule
from preddbg.d3d11x.operations import (
    BufferPredicate,
    CommandList,
    Counting,
    Execute,
    Program,
    Shade,
    Simple,
    Transfer,
)
from preddbg.d3d11x.places import ScriptError
from preddbg.plain_text import counted
from preddbg.pm4.chips import Chip
from preddbg.progress import Progress, part

RECONSTRUCTION = "The packets are a reconstruction of what D3D11.X emits, not Microsoft's output."
_IMMEDIATE_ADDRESS = 0x10_0000_0000
_LISTS_ADDRESS = 0x11_0000_0000
_LIST_ALIGN_BYTES = 0x1000
_CALLS_PER_REPORT = 64


def lower(program: Program, chip: Chip, progress: Progress) -> Capture:
    resolve_views(program, part(progress, 0, 0.05))
    return _Lowering(program, chip, progress).run()


class _Lowering:
    def __init__(self, program: Program, chip: Chip, progress: Progress) -> None:
        self._program = program
        self._chip = chip
        self._timeline = schedule(program, part(progress, 0.05, 0.15))
        self._progress = progress
        self._buffers = Buffers(program, chip.db_count, part(progress, 0.15, 0.2))
        self._emitter = Emitter(program, self._buffers, chip)
        self._ring = Stream(UNPLACED, is_list=False)
        self._immediate = Stream(_IMMEDIATE_ADDRESS, is_list=False)
        self._piece_address = _IMMEDIATE_ADDRESS  # where the IB1 that is being filled starts
        self._lists: dict[CommandList, Stream] = {}
        self._next_list_address = _LISTS_ADDRESS
        self._calls: list[Call] = []
        self._dwords = 0

    def run(self) -> Capture:
        self._immediate.add(packets.count_control(Counting()), 0)
        for step in self._timeline.immediate:
            if isinstance(step.operation, Execute):
                self._execute(step, step.operation.commands)
            else:
                self._lower(step, self._immediate)
        self._end_piece()
        emitter, program = self._emitter, self._program
        streams = (self._ring, self._immediate, *self._lists.values())
        zeroed = [each for each in (SCRATCH, FENCE) if each in emitter.driver_memory]
        memory = (
            *map(_region, streams),
            *(Region(each.address, bytes(each.extent_bytes)) for each in zeroed),
            *self._buffers.regions(part(self._progress, 0.95, 1)),
        )
        return Capture(
            self._chip,
            (Submit((Buffer(UNPLACED, len(self._ring.dwords), Level.RING),), memory),),
            inputs=Inputs(draws=tuple(emitter.draws), shader_writes=tuple(emitter.shader_writes)),
            calls=tuple(sorted(self._calls, key=lambda call: call.address)),
            symbols=(*self._stream_symbols(), *emitter.driver_memory, *self._buffers.symbols()),
            labels=tuple(emitter.labels),
            assumes=(RECONSTRUCTION, *program.assumes),
            report=self._report(),
        )

    def _report(self) -> Report:
        program = self._program
        lists = f" and {counted(len(self._lists), 'command list')}" if self._lists else ""
        read = [f"{counted(len(program.calls), 'call')}{lists}."]
        if skipped := dict.fromkeys(call.name for call in self._calls if not call.modelled):
            read.append(f"Taken not to affect predication, and not modelled: {', '.join(skipped)}.")
        return Report(tuple(read), (*program.assumes, *self._emitter.guessed), tuple(program.left_out))

    def _lower(self, step: Step, stream: Stream) -> None:
        start = stream.end
        self._emitter.start(step, stream)
        self._emitter.emit(step.operation)
        self._finish(step, stream, start)

    def _execute(self, step: Step, commands: CommandList) -> None:
        """Call a list from IB1, or from the ring if it used SetPredicationBuffer."""
        steps = self._timeline.lists[commands]
        if commands not in self._lists:
            stream = self._lists[commands] = Stream(self._next_list_address, is_list=True)
            for inner in steps:
                self._lower(inner, stream)
            self._next_list_address = stream.end + -stream.end % _LIST_ALIGN_BYTES
        call = packets.call(self._lists[commands].address, len(self._lists[commands].dwords))
        at_ring = any(isinstance(inner.operation, BufferPredicate) for inner in steps)
        start = self._immediate.end
        self._emitter.start(step, self._immediate)
        self._emitter.emit(Simple.PREDICATION_OFF)
        if at_ring:
            self._end_piece()
            self._ring.add(call, step.call.line)
        else:
            self._emitter.add(call)
        self._emitter.emit(Simple.PREDICATION_OFF)
        if step.restored:
            self._emitter.emit(step.restored)
        self._finish(step, self._immediate, start, "uses SetPredicationBuffer" if at_ring else "")

    def _end_piece(self) -> None:
        self._ring.add(packets.call(self._piece_address, (self._immediate.end - self._piece_address) // 4), 0)
        self._piece_address = self._immediate.end

    def _finish(self, step: Step, stream: Stream, start: int, ring_because: str = "") -> None:
        call, notes, size_dwords = step.call, self._emitter.notes, (stream.end - start) // 4
        self._dwords += size_dwords
        if len(self._calls) % _CALLS_PER_REPORT == 0:
            self._progress(0.2 + 0.75 * min(len(self._calls) / len(self._program.calls), 1))
        if len(stream.dwords) > MAX_STREAM_DWORDS or self._dwords > MAX_DWORDS:
            raise ScriptError(
                f"The packets pass {MAX_STREAM_DWORDS:,} dwords in one context or {MAX_DWORDS:,} in all. "
                "Make fewer calls.",
                call.offset,
            )
        self._calls.append(
            Call(
                start,
                size_dwords,
                call.line,
                call.name,
                call.text,
                call.order,
                kind=step.operation.kind if isinstance(step.operation, Shade | Transfer) else None,
                work_address=notes.work_address,
                buffers=notes.buffers,
                flags=notes.flags,
                modelled=step.operation is not Simple.NOT_MODELLED,
                assumes=notes.assumes,
                unknown_because=notes.unknown_because,
                ring_because=ring_because,
                inserted_waits=notes.waits,
                inserted_flushes=notes.flushes,
            )
        )

    def _stream_symbols(self) -> list[Symbol]:
        symbols = [Symbol("immediate context", _IMMEDIATE_ADDRESS, 4 * len(self._immediate.dwords))]
        seen: Counter[str] = Counter()
        for commands, stream in self._lists.items():
            seen[commands.name] += 1
            name = commands.name if seen[commands.name] == 1 else f"{commands.name}#{seen[commands.name]}"
            symbols.append(Symbol(name, stream.address, 4 * len(stream.dwords)))
        return symbols


def _region(stream: Stream) -> Region:
    data, unknown = packed(stream.dwords)
    return Region(stream.address, data, unknown=unknown, lines=packed(stream.lines)[0])
