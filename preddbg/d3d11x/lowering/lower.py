"""Lay a script's calls out as submits: ring calls, each queue's IB1s and the command lists."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

import msgspec

from preddbg.capture.inputs import DrawInput, Inputs, ShaderWrite
from preddbg.capture.memory import UNPLACED, Region
from preddbg.capture.model import Buffer, Capture, Level, Queue, Report, Submit
from preddbg.capture.source import Call, Rival, Symbol
from preddbg.d3d11x.limits import MAX_COMPUTE_CONTEXTS, MAX_DWORDS, MAX_STREAM_DWORDS
from preddbg.d3d11x.lowering import packets
from preddbg.d3d11x.lowering.buffers import Buffers, resolve_views
from preddbg.d3d11x.lowering.emitter import LOST, UPLOAD, Emitter, Notes
from preddbg.d3d11x.lowering.ordering import find_conflicts
from preddbg.d3d11x.lowering.steps import Batch, Step
from preddbg.d3d11x.lowering.streams import Stream, driver_memory
from preddbg.d3d11x.lowering.timeline import schedule
from preddbg.d3d11x.operations import (
    BufferPredicate,
    CommandList,
    Context,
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
_QUEUE_BYTES = 4 << 20  # holds MAX_STREAM_DWORDS
_LISTS_ADDRESS = 0x11_0000_0000
_LIST_ALIGN_BYTES = 0x1000
_COMPUTE_SCRATCH_ADDRESS = 0x12_0000_1000
_CALLS_PER_REPORT = 64
_Stated = TypeVar("_Stated", DrawInput, ShaderWrite)


def lower(program: Program, chip: Chip, progress: Progress) -> Capture:
    resolve_views(program, part(progress, 0, 0.05))
    return _Lowering(program, chip, progress).run()


class _Lowering:
    """Emits each step once, into its context's stream or its list's, and calls those from the ring."""

    def __init__(self, program: Program, chip: Chip, progress: Progress) -> None:
        self._program = program
        self._chip = chip
        self._progress = progress
        self._timeline = schedule(program, part(progress, 0.05, 0.12))
        find_conflicts(self._timeline, chip.db_count, part(progress, 0.12, 0.16))
        self._buffers = Buffers(program, chip.db_count, part(progress, 0.16, 0.2))
        self._emitter = Emitter(program, self._buffers, chip)
        self._ring = Stream("ring", UNPLACED)
        self._queues: dict[Context | None, Stream] = {None: Stream("immediate context", _IMMEDIATE_ADDRESS)}
        self._piece_address = _IMMEDIATE_ADDRESS  # where the IB1 that is being filled starts
        self._lists: dict[CommandList, Stream] = {}
        self._next_list_address = _LISTS_ADDRESS
        self._submits: list[Submit] = []
        self._calls: dict[Step, Call] = {}
        self._notes: dict[Step, Notes] = {}
        self._dwords = 0

    def run(self) -> Capture:
        self._queues[None].add(packets.count_control(Counting()))
        for batch in self._timeline.batches:
            self._submit(batch)
        emitter = self._emitter
        streams = (*self._queues.values(), *self._lists.values())
        fences = emitter.barriers.memory()
        zeroed = [*fences, *(each for each in emitter.driver_memory if each not in (LOST, UPLOAD))]
        memory = (
            *(stream.region() for stream in (self._ring, *streams) if stream.dwords),
            *(Region(each.address, bytes(each.extent_bytes)) for each in zeroed),
            *self._buffers.regions(part(self._progress, 0.95, 1)),
        )
        runs = dict.fromkeys((submit, step) for submit, _, step in self._timeline.executed())
        notes = [(submit, self._notes[step]) for submit, step in runs]
        return Capture(
            self._chip,
            (replace(self._submits[0], memory=memory), *self._submits[1:]),
            inputs=Inputs(
                draws=tuple(_in(submit, draw) for submit, each in notes for draw in each.draws),
                shader_writes=tuple(_in(submit, it) for submit, each in notes for it in each.shader_writes),
            ),
            calls=tuple(sorted(map(self._with_rivals, self._calls), key=lambda call: call.address)),
            symbols=(*_symbols(streams), *emitter.driver_memory, *fences, *self._buffers.symbols()),
            labels=tuple(replace(label, submit=submit) for submit, each in notes for label in each.labels),
            assumes=(RECONSTRUCTION, *self._program.assumes),
            report=self._report(),
        )

    def _report(self) -> Report:
        program = self._program
        lists = f" and {counted(len(self._lists), 'command list')}" if self._lists else ""
        read = [f"{counted(len(program.calls), 'call')}{lists}."]
        if skipped := dict.fromkeys(call.name for call in self._calls.values() if not call.modelled):
            read.append(f"Taken not to affect predication, and not modelled: {', '.join(skipped)}.")
        return Report(tuple(read), (*program.assumes, *self._emitter.guessed), tuple(program.left_out))

    def _submit(self, batch: Batch) -> None:
        stream, ring_address = self._stream_of(batch.queue), self._ring.end
        self._piece_address = stream.end if self._submits else stream.address
        for step in batch.steps:
            if isinstance(step.operation, Execute):
                self._execute(step, step.operation.commands, stream)
            else:
                self._lower(step, stream)
        self._end_piece(stream)
        calls = Buffer(ring_address, (self._ring.end - ring_address) // 4, Level.RING)
        queue = Queue.COMPUTE if batch.queue else Queue.GFX
        is_last = batch is self._timeline.batches[-1]
        self._submits.append(Submit((calls,), queue=queue, drains=batch.drains or is_last))

    def _stream_of(self, queue: Context | None) -> Stream:
        if queue and queue not in self._queues:
            index = len(self._queues)
            if index > MAX_COMPUTE_CONTEXTS:
                raise ScriptError(f"The script has more than {MAX_COMPUTE_CONTEXTS} compute contexts.", 0)
            scratch = driver_memory(f"{queue.name} predicate", _COMPUTE_SCRATCH_ADDRESS + 8 * index, 4)
            address = _IMMEDIATE_ADDRESS + index * _QUEUE_BYTES
            self._queues[queue] = Stream(f"{queue.name} context", address, scratch=scratch)
        return self._queues[queue]

    def _lower(self, step: Step, stream: Stream) -> None:
        start = stream.end
        self._emitter.start(step, stream)
        self._emitter.emit(step.operation)
        self._finish(step, stream, start)

    def _execute(self, step: Step, commands: CommandList, immediate: Stream) -> None:
        """Call a list from IB1, or from the ring if it used SetPredicationBuffer."""
        steps = self._timeline.lists[commands]
        if commands not in self._lists:
            stream = self._lists[commands] = Stream(commands.name, self._next_list_address, is_list=True)
            for inner in steps:
                self._lower(inner, stream)
            self._next_list_address = stream.end + -stream.end % _LIST_ALIGN_BYTES
        call = packets.call(self._lists[commands].address, len(self._lists[commands].dwords))
        at_ring = any(isinstance(inner.operation, BufferPredicate) for inner in steps)
        start = immediate.end
        self._emitter.start(step, immediate)
        self._emitter.emit(Simple.PREDICATION_OFF)
        if at_ring:
            self._end_piece(immediate)
            self._ring.line = step.call.line
            self._ring.add(call)
        else:
            immediate.add(call)
        self._emitter.emit(Simple.PREDICATION_OFF)
        if step.restored:
            self._emitter.emit(step.restored)
        self._finish(step, immediate, start, "uses SetPredicationBuffer" if at_ring else "")

    def _end_piece(self, stream: Stream) -> None:
        self._ring.line = 0
        self._ring.add(packets.call(self._piece_address, (stream.end - self._piece_address) // 4))
        self._piece_address = stream.end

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
        self._notes[step] = notes
        self._calls[step] = Call(
            start,
            size_dwords,
            line=call.line,
            name=call.name,
            text=call.text,
            order=call.order,
            submit=len(self._submits),
            kind=step.operation.kind if isinstance(step.operation, (Shade, Transfer)) else None,
            work_address=notes.work_address,
            buffers=notes.buffers,
            flags=notes.flags,
            modelled=step.operation is not Simple.NOT_MODELLED,
            assumes=notes.assumes,
            unknown_because=notes.unknown_because,
            ring_because=ring_because,
            inserted_waits=notes.waits,
            inserted_flushes=notes.flushes,
            after_gpu=step.after_gpu,
        )

    def _with_rivals(self, step: Step) -> Call:
        """Finish a step's Call, now that the writes that come after it have addresses too."""
        call = self._calls[step]
        rivals = tuple(
            Rival(
                submit=each.submit,
                packet=packet,
                address=self._buffers.address(each.resource, each.offset_bytes),
                size_bytes=min(each.size_bytes, self._buffers.extent(each.resource) - each.offset_bytes),
                writer=self._calls[each.writer].address,
                value=each.value,
                is_stated=each.is_stated,
                writer_submit=each.writer_submit,
            )
            for each in step.conflicts
            for packet in self._notes[step].reads or [call.address]
        )
        return msgspec.structs.replace(call, rivals=rivals) if rivals else call


def _in(submit: int, stated: _Stated) -> _Stated:
    return msgspec.structs.replace(stated, submit=submit) if submit else stated


def _symbols(streams: Iterable[Stream]) -> Iterator[Symbol]:
    seen: Counter[str] = Counter()
    for stream in streams:
        seen[stream.name] += 1
        name = stream.name if seen[stream.name] == 1 else f"{stream.name}#{seen[stream.name]}"
        yield Symbol(name, stream.address, 4 * len(stream.dwords))
