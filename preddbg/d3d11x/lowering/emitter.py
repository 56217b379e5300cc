"""Emit the packets of one step. This is a reconstruction, not Microsoft's output."""

from dataclasses import dataclass, field, replace

from preddbg.capture.inputs import DrawInput, ShaderWrite
from preddbg.capture.source import Access, BufferUse, Label, Symbol, WorkKind
from preddbg.d3d11x import api
from preddbg.d3d11x.limits import MAX_BUFFER_BYTES
from preddbg.d3d11x.lowering import packets
from preddbg.d3d11x.lowering.buffers import DB_BYTES, STREAM_BYTES, Buffers, runs, slot_bytes
from preddbg.d3d11x.lowering.timeline import Stage, Step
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
    Words,
    WriteQuery,
)
from preddbg.d3d11x.places import ScriptError
from preddbg.pm4.chip_table import chip_title
from preddbg.pm4.chips import Chip
from preddbg.pm4.enums import STREAMOUT_EVENTS, Engine, Event, PredicateOp
from preddbg.pm4.opcodes import Op

_DOCUMENTED_STRIDE_BYTES = 256

# The driver's own memory.
SCRATCH = Symbol("predicate scratch", 0x12_0000_0000, 8)
FENCE = Symbol("idle fence", 0x12_0000_0100, 4)
LOST = Symbol("restored predicate", 0x12_0000_0200, 8)  # never known
UPLOAD = Symbol("source data", 0x13_0000_0000, packets.MAX_DMA_BYTES)


@dataclass(slots=True)
class Stream:
    """The packets of the immediate context or of one command list."""

    address: int
    is_list: bool
    dwords: list[int | None] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)

    @property
    def end(self) -> int:
        return self.address + 4 * len(self.dwords)

    def add(self, packet: packets.Packet, line: int) -> None:
        self.dwords += packet
        self.lines += [line] * len(packet)


@dataclass(slots=True)
class Notes:
    """What emitting a step finds out, for its Call."""

    buffers: tuple[BufferUse, ...] = ()
    work_address: int | None = None
    flags: tuple[str, ...] = ()
    assumes: tuple[str, ...] = ()
    unknown_because: str = ""
    waits: int = 0
    flushes: int = 0


class Emitter:
    """Steps must come in the order in which they first run."""

    def __init__(self, program: Program, buffers: Buffers, chip: Chip) -> None:
        self.draws: list[DrawInput] = []
        self.shader_writes: list[ShaderWrite] = []
        self.labels: list[Label] = []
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
        # A copy is still in flight after its call. Only a read that nothing tracks can tell.
        has_copy = any(isinstance(each, Transfer) and not each.by_cpu for each in operations)
        is_untracked = any(isinstance(each, BufferPredicate) and not each.tracked for each in operations)
        self._copies_linger = has_copy and is_untracked
        self._fences = 0

    def start(self, step: Step, stream: Stream) -> None:
        """Begin a step with its marker, and with whatever hazard tracking puts before it."""
        self._step, self._stream, self._marker, self.notes = step, stream, stream.end, Notes()
        self.add(packets.marker(step.call.line))
        if step.waits:
            self._synchronise(step.waits)

    def add(self, *added: packets.Packet) -> None:
        for packet in added:
            self._stream.add(packet, self._step.call.line)

    def emit(self, operation: Operation) -> None:
        if isinstance(operation, QueryPredicate) and len(operation.query.streams) > 1:
            address = self._buffers.address(operation.buffer, operation.offset_bytes)
            streams = self._slot_streams.get(address, operation.query.streams)
            operation = replace(operation, query=QueryType(streams=streams))
        self.notes.buffers += self._buffers.uses(operation)
        if isinstance(operation, PipelinedEvent | FlushCaches):
            self._finish_copies()
        match operation:
            case Shade():
                self._shade(operation)
            case Transfer():
                self._transfer(operation)
            case BufferPredicate(Resource() as buffer):
                self._buffer_predicate(buffer, operation)
            case BufferPredicate() | Simple.PREDICATION_OFF:
                self.add(packets.predication(PredicateOp.CLEAR))
            case QueryPredicate():
                self._query_predicate(operation)
            case ObjectPredicate():
                self._object_predicate(operation)
            case LostPredicate(because):
                self.notes.unknown_because = because
                self.add(packets.predication(PredicateOp.BOOL64, self._driver(LOST), action=True))
            case WriteQuery():
                self._write_query(operation)
            case Bracket():
                self._bracket(operation)
            case Counting():
                self._set_counting()
            case Simple.RESET_COUNTERS:
                self.add(packets.event(Event.PIXEL_PIPE_STAT_RESET))
            case Simple.WAIT_UNTIL_IDLE:
                self._wait_until_idle()
            case PipelinedEvent(value):
                self.add(
                    packets.pfp_sync_me() if value == api.PFP_SYNC_ME_EVENT else packets.event(value & 0x3F)
                )
            case FlushCaches(Resource() as resource):
                resource = resource.view.resource if resource.view else resource
                self.add(
                    packets.flush_caches(self._buffers.address(resource), self._buffers.extent(resource))
                )
            case FlushCaches():
                self.add(packets.flush_caches())
            case Release(resource) if resource not in self._query_objects:  # SetPredication holds a reference
                self.notes.buffers = (BufferUse(resource.name, Access.RELEASE),)
            case Marker(kind, text):
                self.labels.append(Label(0, self._marker, kind, text))

    def _driver(self, symbol: Symbol) -> int:
        self.driver_memory[symbol] = None
        return symbol.address

    def _finish_copies(self) -> None:
        if self._copies_linger:
            self.add(packets.dma(0, 0, 0, fill=True, engine=Engine.ME, predicated=False))

    def _synchronise(self, stages: frozenset[Stage]) -> None:
        self._finish_copies()
        if Stage.COUNTERS in stages:
            self._wait_until_idle()
            self.notes.waits = 1
        else:
            events = [Event.PS_PARTIAL_FLUSH] * (Stage.PIXEL in stages)
            events += [Event.CS_PARTIAL_FLUSH] * (stages != {Stage.PIXEL})
            self.add(*map(packets.event, events))
            self.notes.waits = len(events)
        self.add(packets.flush_caches(), packets.pfp_sync_me())
        self.notes.flushes = 1

    def _wait_until_idle(self) -> None:
        fence = self._driver(FENCE)
        self._fences += 1
        if self._stream.is_list:  # or a second run would find the first one's value
            self.add(packets.write(fence, [0], Engine.PFP))
        self.add(packets.fence(fence, self._fences), packets.wait_for(fence, self._fences))

    def _buffer_predicate(self, buffer: Resource, predicate: BufferPredicate) -> None:
        scratch = self._driver(SCRATCH)
        self.add(
            packets.copy_word(self._buffers.address(buffer, predicate.offset_bytes), scratch),
            packets.pfp_sync_me(),
            packets.predication(PredicateOp.BOOL64, scratch, action=True),
        )
        if not predicate.tracked:
            self.notes.flags = (api.NO_HAZARD_TRACKING,)

    def _query_predicate(self, predicate: QueryPredicate) -> None:
        assumes = [self._odd_strides[predicate.buffer]] if predicate.buffer in self._odd_strides else []
        self.notes.flags = predicate.flags
        if predicate.skip_if_visible and api.SKIP_IF_VISIBLE not in predicate.flags:
            self.notes.flags = (api.SKIP_IF_VISIBLE, *predicate.flags)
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
            self.add(packets.predication(PredicateOp.ZPASS, address, action=action, wait=wait))
        for index in range(len(query.streams)):
            slot = address + STREAM_BYTES * index
            self.add(packets.predication(PredicateOp.PRIMCOUNT, slot, action=action, continued=index > 0))

    def _dump(self, address: int, query: QueryType, counter: int = 0) -> None:
        if query.occlusion:
            self.add(
                packets.select_counter(counter, self._chip.db_mask),
                packets.dump(Event.PIXEL_PIPE_STAT_DUMP, address),
            )
        for index, stream in enumerate(query.streams):
            self.add(packets.dump(STREAMOUT_EVENTS[stream], address + STREAM_BYTES * index))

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
            self.add(packets.write(address, [0] * (slot_bytes(query, self._chip.db_count) // 4), Engine.PFP))
            self._set_counting()
            self._dump(address, query)
        else:
            self._dump(address + (DB_BYTES if query.occlusion else STREAM_BYTES) // 2, query)
            self._set_counting()

    def _set_counting(self) -> None:
        if self._step.counting:
            self.add(packets.count_control(self._step.counting))

    def _shade(self, work: Shade) -> None:
        predicated, counts = self._step.predicated, work.counts
        if work.arguments:
            op = Op.DRAW_INDEX_INDIRECT if work.indexed else Op.DRAW_INDIRECT
            self.add(packets.arguments_base(self._buffers.address(work.arguments)))
            packet = packets.indirect(
                op if work.kind is WorkKind.DRAW else Op.DISPATCH_INDIRECT, counts[0], predicated
            )
        elif work.kind is WorkKind.DISPATCH:
            packet = packets.dispatch(counts or (None,) * 3, predicated)
        elif self._step.call.name == "DrawAuto":
            packet = packets.draw_auto(predicated)
        else:
            if len(counts) > 1:
                self.add(packets.instances(counts[1]))
            packet = packets.draw(counts[0] if counts else None, work.indexed, predicated)
        address = self.notes.work_address = self._stream.end
        self.add(packet)
        if len(counts) > 1 and work.kind is WorkKind.DRAW:
            self.add(packets.instances(1))
        self._state_inputs(work, address)

    def _state_inputs(self, work: Shade, packet: int) -> None:
        per_db = self._per_db(work) if len(work.samples) > 1 else None
        if work.samples or work.streamout:
            total = sum(work.samples) if work.samples else None
            self.draws.append(
                DrawInput(0, packet, samples=total, samples_per_db=per_db, streamout=work.streamout)
            )
        if work.stores == ():
            self.shader_writes.append(ShaderWrite(0, packet, 0, 0, None))
        for store in work.stores or ():
            self._state_words(packet, self._buffers.address(store.resource, store.offset_bytes), store.words)

    def _state_words(self, packet: int, address: int, words: Words) -> None:
        self.shader_writes += (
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
        engine = Engine.PFP if transfer.by_cpu else Engine.ME
        predicated = self._step.predicated and transfer.kind is not None
        self.notes.work_address = self._stream.end if transfer.kind else None
        lingers, first_packet = self._copies_linger and transfer.kind is not None, self._stream.end
        for start in range(0, max(size, 1), packets.MAX_DMA_BYTES):
            if transfer.source:
                source = self._buffers.address(transfer.source, transfer.source_offset_bytes + start)
            else:
                source = self._driver(UPLOAD) if transfer.fill is None else transfer.fill
            part, fill = min(size - start, packets.MAX_DMA_BYTES), transfer.fill is not None
            self.add(
                packets.dma(
                    address + start,
                    part,
                    source,
                    fill=fill,
                    engine=engine,
                    predicated=predicated,
                    sync=not lingers,
                )
            )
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
                self._state_words(first_packet, start, words)
            else:
                self._write(start, words, engine, predicated)
        targets = [transfer.target, *(store.resource for store in transfer.stores or ())]
        if not transfer.by_cpu and self._query_buffers.intersection(targets):
            self._finish_copies()
            self.add(packets.pfp_sync_me())

    def _write(self, address: int, words: Words, engine: Engine, predicated: bool) -> None:
        for start in range(0, len(words), packets.MAX_WRITE_DWORDS):
            self.add(
                packets.write(
                    address + 4 * start, words[start : start + packets.MAX_WRITE_DWORDS], engine, predicated
                )
            )
