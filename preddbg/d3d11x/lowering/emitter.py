"""Emit the packets of one step. This is a reconstruction, not Microsoft's output."""

from msgspec import Struct
from msgspec.structs import replace

from preddbg.capture.inputs import DrawInput, ShaderWrite
from preddbg.capture.source import Access, BufferUse, Label, Symbol, WorkKind
from preddbg.d3d11x.cpp import headers
from preddbg.d3d11x.limits import MAX_BUFFER_BYTES
from preddbg.d3d11x.lowering import packets
from preddbg.d3d11x.lowering.buffers import DB_BYTES, STREAM_BYTES, Buffers, runs, slot_bytes
from preddbg.d3d11x.lowering.steps import Step
from preddbg.d3d11x.lowering.streams import Barriers, Stream, driver_memory
from preddbg.d3d11x.operations import (
    OCCLUSION,
    Bracket,
    BufferPredicate,
    Counting,
    FlushCaches,
    LostPredicate,
    Marker,
    ObjectPredicate,
    Operation,
    PipelinedEvent,
    Program,
    QueryPredicate,
    QueryType,
    Release,
    Resource,
    Shade,
    Simple,
    Transfer,
    Wait,
    Words,
    WriteQuery,
)
from preddbg.d3d11x.places import ScriptError
from preddbg.pm4.chip_table import chip_title
from preddbg.pm4.chips import Chip
from preddbg.pm4.enums import STREAMOUT_EVENTS, Engine, Event, PredicateOp
from preddbg.pm4.opcodes import Op

_DOCUMENTED_STRIDE_BYTES = 256

SCRATCH = driver_memory("predicate scratch", 0x12_0000_0000, 8)
LOST = driver_memory("unknown predicate", 0x12_0000_0200, 8)  # never known
UPLOAD = driver_memory("source data", 0x13_0000_0000, packets.MAX_DMA_BYTES)


class Notes(Struct, gc=False):
    """What emitting a step finds out, for its Call."""

    buffers: tuple[BufferUse, ...] = ()
    work_address: int | None = None
    flags: tuple[str, ...] = ()
    assumes: tuple[str, ...] = ()
    unknown_because: str = ""
    waits: int = 0
    flushes: int = 0
    reads: tuple[int, ...] = ()  # the packets that copy from a script's buffer
    # These name submit 0 until the lowering knows which submits run the step.
    draws: tuple[DrawInput, ...] = ()
    shader_writes: tuple[ShaderWrite, ...] = ()
    labels: tuple[Label, ...] = ()


class Emitter:
    """Steps must come in the order in which they first run."""

    def __init__(self, program: Program, buffers: Buffers, chip: Chip) -> None:
        self.barriers = Barriers(program)
        self.driver_memory: dict[Symbol, None] = {}  # the parts that are used
        self.guessed: dict[str, None] = {}
        self.notes = Notes()
        self._buffers = buffers
        self._chip = chip
        operations = [call.operation for call in program.calls]
        self._query_buffers = {each.buffer for each in operations if isinstance(each, QueryPredicate)}
        self._query_objects = {each.predicate for each in operations if isinstance(each, ObjectPredicate)}
        self._begun: set[Resource] = set()
        self._slot_streams: dict[int, tuple[int, ...]] = {}  # by address: the streams last dumped there
        self._odd_strides: dict[Resource, str] = {}

    def start(self, step: Step, stream: Stream) -> None:
        """Begin a step with its marker, and with whatever hazard tracking puts before it."""
        self._step = step
        self._stream = stream
        self._marker = stream.end
        self.notes = Notes()
        stream.line = step.call.line
        stream.add(packets.marker(step.call.line))
        if step.waits:
            self.notes.waits = self.barriers.track_hazards(stream, step.waits)
            self.notes.flushes = 1

    def _add(self, *added: packets.Packet) -> None:
        self._stream.add(*added)

    def _add_work(self, packet: packets.Packet, is_predicated: bool) -> int:
        """Add a packet that the predicate may skip, and return its address."""
        if is_predicated and self._stream.scratch:  # as RADV does it on a compute queue
            self._add(packets.run_next_if(self._stream.scratch.address, len(packet)))
        elif is_predicated:
            packet = packets.with_predicate_bit(packet)
        self._add(packet)
        return self._stream.end - 4 * len(packet)

    def emit(self, operation: Operation) -> None:
        if isinstance(operation, QueryPredicate) and len(operation.query.streams) > 1:
            address = self._buffers.address(operation.buffer, operation.offset_bytes)
            streams = self._slot_streams.get(address, operation.query.streams)
            operation = replace(operation, query=QueryType(streams=streams))
        self.notes.buffers += self._buffers.uses(operation)
        if isinstance(operation, (PipelinedEvent, FlushCaches)):
            self.barriers.finish_copies(self._stream)
        match operation:
            case Shade():
                self._shade(operation)
            case WriteQuery():
                self._write_query(operation)
            case Transfer():
                self._transfer(operation)
            case BufferPredicate(Resource() as buffer):
                self._buffer_predicate(buffer, operation)
            case BufferPredicate() | Simple.PREDICATION_OFF if not self._stream.is_compute:
                self._add(packets.predication(PredicateOp.CLEAR))
            case QueryPredicate(buffer) if self._step.conflicts:
                writer = self._step.conflicts[0].writer.call
                self._lose_predicate(
                    f"no fence orders this read of {buffer.name} against {writer.name} on line {writer.line}"
                )
            case QueryPredicate():
                self._query_predicate(operation)
            case ObjectPredicate():
                self._object_predicate(operation)
            case LostPredicate(because):
                self._lose_predicate(because)
            case Bracket():
                self._bracket(operation)
            case Counting():
                self._set_counting()
            case Simple.RESET_COUNTERS:
                self._add(packets.event(Event.PIXEL_PIPE_STAT_RESET))
            case Simple.WAIT_UNTIL_IDLE:
                self.barriers.wait_until_idle(self._stream)
            case Wait() if self._step.awaited:
                self.barriers.wait_for(self._stream, self._step.awaited)
            case PipelinedEvent(headers.PFP_SYNC_ME_EVENT):
                self.barriers.sync_pfp(self._stream)
            case PipelinedEvent(value):
                self._add(packets.event(value & 0x3F))
            case FlushCaches(Resource() as resource):
                resource = resource.view.resource if resource.view else resource
                address, size_bytes = self._buffers.address(resource), self._buffers.extent(resource)
                self._add(packets.flush_caches(address, size_bytes, on_compute=self._stream.is_compute))
            case FlushCaches():
                self._add(packets.flush_caches(on_compute=self._stream.is_compute))
            case Release(resource) if resource not in self._query_objects:  # SetPredication holds a reference
                self.notes.buffers = (BufferUse(resource.name, Access.RELEASE),)
            case Marker(kind, text):
                self.notes.labels += (Label(0, self._marker, kind, text),)
        if self._step.is_fenced:
            self.barriers.signal(self._stream, self._step)

    def _driver(self, symbol: Symbol) -> int:
        self.driver_memory[symbol] = None
        return symbol.address

    def _buffer_predicate(self, buffer: Resource, predicate: BufferPredicate) -> None:
        scratch = self._driver(self._stream.scratch or SCRATCH)
        self.notes.reads += (self._stream.end,)
        self._add(packets.copy_word(self._buffers.address(buffer, predicate.offset_bytes), scratch))
        if self._stream.is_compute:
            self.notes.assumes = ("SetPredicationBuffer is taken to work on a compute context.",)
        else:
            self._add(packets.pfp_sync_me(), packets.predication(PredicateOp.BOOL64, scratch, action=True))
        if not predicate.tracked:
            self.notes.flags = (headers.NO_HAZARD_TRACKING,)

    def _lose_predicate(self, because: str) -> None:
        self.notes.unknown_because = because
        if self._stream.scratch:
            self._add(packets.copy_word(self._driver(LOST), self._driver(self._stream.scratch)))
        else:
            self._add(packets.predication(PredicateOp.BOOL64, self._driver(LOST), action=True))

    def _query_predicate(self, predicate: QueryPredicate) -> None:
        assumes = [self._odd_strides[predicate.buffer]] if predicate.buffer in self._odd_strides else []
        self.notes.flags = predicate.flags
        if predicate.skip_if_visible and headers.SKIP_IF_VISIBLE not in predicate.flags:
            self.notes.flags = (headers.SKIP_IF_VISIBLE, *predicate.flags)
            assumes.append(
                "With neither skip flag, SKIP_IF_VISIBLE is taken to apply: it is first in its enum."
            )
        if predicate.query.streams:
            assumes.append('For a stream-out query, "visible" is taken to mean that nothing overflowed.')
        self.notes.assumes = tuple(assumes)
        address = self._buffers.address(predicate.buffer, predicate.offset_bytes)
        self._read_slot(address, predicate.query, action=not predicate.skip_if_visible, wait=predicate.wait)

    def _object_predicate(self, setting: ObjectPredicate) -> None:
        predicate = setting.predicate
        query = predicate.query or OCCLUSION
        self.notes.flags = ("TRUE" if setting.value else "FALSE", *["PREDICATEHINT"] * predicate.hint)
        if predicate.query is None:
            self.notes.assumes = (
                f"{predicate.name} is taken to be an occlusion predicate; `@query` can say otherwise.",
            )
        if predicate not in self._begun:
            self.notes.unknown_because = f"the script has no Begin and End on {predicate.name} before this"
        # Work is skipped when the result equals the value. TRUE is "visible", or "overflowed".
        action = bool(setting.value) != query.occlusion
        self._read_slot(self._buffers.address(predicate), query, action=action, wait=not predicate.hint)

    def _read_slot(self, address: int, query: QueryType, *, action: bool, wait: bool) -> None:
        if query.occlusion:
            self._add(packets.predication(PredicateOp.ZPASS, address, action=action, wait=wait))
        for index in range(len(query.streams)):
            slot = address + STREAM_BYTES * index
            self._add(packets.predication(PredicateOp.PRIMCOUNT, slot, action=action, continued=index > 0))

    def _dump(self, address: int, query: QueryType, counter: int = 0) -> None:
        if query.occlusion:
            self._add(
                packets.select_counter(counter, self._chip.db_mask),
                packets.dump(Event.PIXEL_PIPE_STAT_DUMP, address),
            )
        for index, stream in enumerate(query.streams):
            self._add(packets.dump(STREAMOUT_EVENTS[stream], address + STREAM_BYTES * index))

    def _write_query(self, write: WriteQuery) -> None:
        address = self._buffers.address(write.buffer, write.offset_bytes)
        self._dump(address, write.query, write.counter)
        if write.query.streams:
            self._slot_streams[address] = write.query.streams
        elif write.stride_bytes != _DOCUMENTED_STRIDE_BYTES:
            self._odd_strides[write.buffer] = (
                f"The stride on line {self._step.call.line} is taken to act as 256, the only one documented."
            )
            self.guessed[self._odd_strides[write.buffer]] = None

    def _bracket(self, bracket: Bracket) -> None:
        query, address = bracket.query.query or OCCLUSION, self._buffers.address(bracket.query)
        if bracket.begins:
            self._begun.add(bracket.query)
            self._add(packets.write(address, [0] * (slot_bytes(query, self._chip.db_count) // 4), Engine.PFP))
            self._set_counting()
            self._dump(address, query)
        else:
            self._dump(address + (DB_BYTES if query.occlusion else STREAM_BYTES) // 2, query)
            self._set_counting()

    def _set_counting(self) -> None:
        if self._step.counting:
            self._add(packets.count_control(self._step.counting))

    def _shade(self, work: Shade) -> None:
        counts = work.counts
        if work.arguments:
            op = Op.DRAW_INDEX_INDIRECT if work.indexed else Op.DRAW_INDIRECT
            self._add(packets.arguments_base(self._buffers.address(work.arguments)))
            packet = packets.indirect(op if work.kind is WorkKind.DRAW else Op.DISPATCH_INDIRECT, counts[0])
        elif work.kind is WorkKind.DISPATCH:
            packet = packets.dispatch(counts or (None, None, None))
        elif self._step.call.name == "DrawAuto":
            packet = packets.draw_auto()
        else:
            if len(counts) > 1:
                self._add(packets.instances(counts[1]))
            packet = packets.draw(counts[0] if counts else None, work.indexed)
        address = self.notes.work_address = self._add_work(packet, self._step.predicated)
        if len(counts) > 1 and work.kind is WorkKind.DRAW:
            self._add(packets.instances(1))
        self._state_inputs(work, address)

    def _state_inputs(self, work: Shade, packet: int) -> None:
        per_db = self._per_db(work) if len(work.samples) > 1 else None
        if work.samples or work.streamout:
            total = sum(work.samples) if work.samples else None
            self.notes.draws += (
                DrawInput(0, packet, samples=total, samples_per_db=per_db, streamout=work.streamout),
            )
        if work.stores == ():
            self.notes.shader_writes += (ShaderWrite(0, packet, 0, 0, None),)
        for store in work.stores or ():
            self._state_words(packet, self._buffers.address(store.resource, store.offset_bytes), store.words)

    def _state_words(self, packet: int, address: int, words: Words) -> None:
        self.notes.shader_writes += tuple(
            ShaderWrite(0, packet, address + 4 * index, 4, word) for index, word in enumerate(words)
        )

    def _per_db(self, work: Shade) -> tuple[int, ...]:
        """Fit counts that were given for one console to the other, keeping their total."""
        count = self._chip.db_count
        if len(work.samples) not in (4, 8, count):
            raise ScriptError(
                f"@samples has {len(work.samples)} counts, but this is {chip_title(self._chip)}. "
                "Give one total with no commas, or one count for each DB.",
                work.samples_offset,
            )
        if len(work.samples) != count:
            sentence = f"Counts for {len(work.samples)} DBs are laid over {count}, keeping each total."
            self.guessed[sentence] = None
        return tuple(sum(work.samples[db::count]) for db in range(count))

    def _transfer(self, transfer: Transfer) -> None:
        size = self._buffers.written_bytes(transfer)
        if size > MAX_BUFFER_BYTES:
            raise ScriptError(
                f"This writes more than {MAX_BUFFER_BYTES >> 20} MB. Check the offsets used with its buffer.",
                self._step.call.offset,
            )
        address = self._buffers.address(transfer.target, transfer.offset_bytes)
        engine = self._stream.front_engine if transfer.by_cpu else Engine.ME
        predicated = self._step.predicated and transfer.kind is not None
        lingers = self.barriers.copies_linger and transfer.kind is not None
        added = []
        for start in range(0, max(size, 1), packets.MAX_DMA_BYTES):
            if transfer.source:
                source = self._buffers.address(transfer.source, transfer.source_offset_bytes + start)
            else:
                source = self._driver(UPLOAD) if transfer.fill is None else transfer.fill
            part, fill = min(size - start, packets.MAX_DMA_BYTES), transfer.fill is not None
            packet = packets.dma(address + start, part, source, fill=fill, engine=engine, sync=not lingers)
            added.append(self._add_work(packet, predicated))
        self.notes.work_address = added[0] if transfer.kind else None
        self.notes.reads = tuple(added)
        # Known data travels in the stream, where no dispatch can have changed it.
        stores = [
            (address + 4 * start, tuple(run))
            for start, run in runs(transfer.words[: size // 4])
            if run[0] is not None
        ]
        stores += [
            (self._buffers.address(each.resource, each.offset_bytes), each.words)
            for each in transfer.stores or ()
        ]
        for start, words in stores:
            if lingers:
                self._state_words(added[0], start, words)
            else:
                self._write(start, words, engine, predicated)
        targets = [transfer.target, *(store.resource for store in transfer.stores or ())]
        if not transfer.by_cpu and self._query_buffers.intersection(targets):
            self.barriers.finish_copies(self._stream)
            self.barriers.sync_pfp(self._stream)

    def _write(self, address: int, words: Words, engine: Engine, predicated: bool) -> None:
        for start in range(0, len(words), packets.MAX_WRITE_DWORDS):
            piece = words[start : start + packets.MAX_WRITE_DWORDS]
            self._add_work(packets.write(address + 4 * start, piece, engine), predicated)
