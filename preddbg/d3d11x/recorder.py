"""Turn each D3D11 call, with its evaluated arguments, into an operation."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from preddbg.capture.source import WorkKind
from preddbg.d3d11x import api
from preddbg.d3d11x.arguments import Argument
from preddbg.d3d11x.cpp import headers
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import Cell, Pointer, Type, as_unknown, pointee
from preddbg.d3d11x.inputs import InputReader
from preddbg.d3d11x.limits import MAX_CALLS
from preddbg.d3d11x.maps import Maps
from preddbg.d3d11x.objects import Objects
from preddbg.d3d11x.operations import (
    BindForDraws,
    Bracket,
    BufferPredicate,
    CommandList,
    Context,
    ContextKind,
    Counting,
    Execute,
    Finish,
    FlushCaches,
    GetPredicate,
    ObjectPredicate,
    Operation,
    PipelinedEvent,
    Program,
    QueryPredicate,
    Recorded,
    Release,
    Resource,
    Shade,
    Simple,
    Transfer,
    View,
    WriteQuery,
)
from preddbg.d3d11x.places import LimitError, Lines, suggestion
from preddbg.d3d11x.transfers import transfer

_STATISTICS_BYTES = {2: 8, 4: 88}  # what a timestamp and the pipeline statistics take
_MOST_BOUND = 8  # slots for unordered-access views


class Recorder:
    def __init__(
        self, objects: Objects, inputs: InputReader, lines: Lines, *, on_call: Callable[[Node], None]
    ) -> None:
        self.program = Program()
        self.last_context: Cell | None = None  # where a bare `Draw...` goes
        self.predication_buffers: set[Cell] = set()
        self.objects = objects
        self.inputs = inputs
        self._lines = lines
        self._on_call = on_call
        self._described: dict[Node, tuple[str, int, int]] = {}
        self._maps = Maps(inputs)
        self._conditional: tuple[range, Recorded, Operation] | None = None  # see `if_reached`
        self._saved_values: set[Cell] = set()  # what GetPredication wrote through its second argument

    def add(self, name: str, node: Node, context: Cell | None, operation: Operation) -> Recorded:
        calls = self.program.calls
        if len(calls) >= MAX_CALLS:
            raise LimitError(
                f"The script makes more than {MAX_CALLS:,} calls. Shorten its loops.", node.offset
            )
        self._on_call(node)
        if node not in self._described:
            self._described[node] = node.written.rstrip(";"), node.offset, self._lines.line(node.offset)
        calls.append(
            Recorded(name, *self._described[node], len(calls), self.objects.context(context), operation)
        )
        return calls[-1]

    def if_reached(self, places: range, call: Recorded, operation: Operation) -> None:
        """Change a call's operation if the script goes on to a modelled call at one of these places."""
        self._conditional = places, call, operation

    def _reach(self, node: Node) -> None:
        if self._conditional and node.offset in self._conditional[0]:
            _, earlier, settled = self._conditional
            earlier.operation = settled
            self._conditional = None

    def context_call(
        self, name: str, node: Node, context: Cell | None, arguments: Sequence[Argument]
    ) -> None:
        if context:
            self.objects.issuing.add(context)
        call = self.add(name, node, context, Simple.NO_PACKETS)
        call.operation = self._operation(call, node, arguments)
        self._reach(node)
        self.last_context = None if name == "FinishCommandList" else context

    def shade(self, kind: WorkKind, name: str = "", arguments: Sequence[Argument] = ()) -> Shade:
        """Describe a draw or dispatch. Arguments may be missing, as in `Draw...`."""
        indirect = name.endswith("Indirect") and bool(arguments)
        counts = tuple([each.word() for each in arguments if "Count" in each.name or "Offset" in each.name])
        buffer, stores = arguments[0].resource() if indirect else None, self.inputs.stores()
        if kind is WorkKind.DISPATCH:
            return Shade(kind, counts, indexed="Indexed" in name, arguments=buffer, stores=stores)
        samples, place = self.inputs.samples()
        if not samples and not indirect and 0 in counts:
            samples = (0,)  # no vertices, or no instances
        return Shade(
            kind,
            counts,
            indexed="Indexed" in name,
            arguments=buffer,
            samples=samples,
            samples_offset=place,
            streamout=self.inputs.streamout(),
            stores=stores,
        )

    def create(self, name: str, arguments: Sequence[Argument]) -> None:
        """Follow a device's Create call. Its last argument receives the object."""
        first, made = arguments[0], arguments[-1]
        viewed = first.optional_resource() if name.endswith("View") and len(arguments) == 3 else None
        cell = made.output()
        if name.startswith("CreateDeferredContext"):
            _settle(self.objects.context(cell), ContextKind.DEFERRED)
        elif api.OWN_QUEUE.search(name):
            _settle(self.objects.context(cell), ContextKind.COMPUTE)
        elif name in ("CreateQuery", "CreatePredicate") and len(arguments) == 2:
            query = self.objects.resource(cell)
            query.query = first.field("Query").query_type()
            query.hint = bool(first.field("MiscFlags").number() & headers.PREDICATE_HINT)
        elif name == "CreateBuffer" and len(arguments) == 3:
            buffer = self.objects.resource(cell)
            buffer.size_bytes = first.field("ByteWidth").word() or None
            buffer.words = arguments[1].field("pSysMem").words(buffer.size_bytes)
            buffer.dispatches_write = _lets_shaders_write(first)
        elif viewed:
            viewed.references += 1
            viewed.dispatches_write |= "UnorderedAccess" in name
            self.objects.resource(cell).view = _view_of(viewed, arguments[1])

    def _operation(self, call: Recorded, node: Node, arguments: Sequence[Argument]) -> Operation:
        if call.name in api.WORK:
            kind = api.WORK[call.name][0]
            if kind in (WorkKind.DRAW, WorkKind.DISPATCH):
                return self.shade(kind, call.name, arguments)
            return replace(transfer(call.name, kind, arguments), stores=self.inputs.stores())
        match call.name, arguments:
            case "SetPredicationBuffer", [buffer, offset, flags]:
                tracked = not flags.flags(headers.FROM_BUFFER)
                if buffer.is_null:
                    return BufferPredicate(None)
                if offset.number() % 4:
                    raise offset.node.error(
                        f"Offset counts bytes, so {offset.number()} is not the start of a "
                        "32-bit value. Multiply the index by sizeof(UINT)."
                    )
                self.predication_buffers.add(buffer.object())
                return BufferPredicate(buffer.resource(), offset.number(), tracked)
            case "SetPredicationFromQuery", [query, buffer, offset, flags]:
                return _from_query(query, buffer, offset, flags)
            case "SetPredication", [predicate, value]:
                if predicate.is_null:
                    return Simple.PREDICATION_OFF
                saved = isinstance(value.value, Cell) and value.value in self._saved_values
                return ObjectPredicate(predicate.resource(), None if saved else value.polarity())
            case "GetPredication", [predicate, value]:
                if not value.is_null:
                    self._saved_values.add(value.output())
                    value.evaluator.switches.created -= self._saved_values
                return (
                    Simple.NO_PACKETS
                    if predicate.is_null
                    else GetPredicate(self.objects.resource(predicate.output()))
                )
            case "ClearState", _:
                return Simple.PREDICATION_OFF
            case "ConfigureQuery", [query, configuration, _]:
                if not query.query_type().occlusion:
                    return Simple.NOT_MODELLED
                counting = _counting(configuration)
                if counting.depth_pass & (counting.even ^ counting.odd):
                    sentence = "Each @samples counts only the slices that ConfigureQuery enables."
                    self.program.assumes[sentence] = None
                return counting
            case "ResetQuery", [query, _, flags]:
                _no_flags(flags)
                if query.query_type().streams:
                    self.program.assumes["ResetQuery is taken to leave the stream-out counters alone."] = None
                return Simple.RESET_COUNTERS if query.query_type().occlusion else Simple.NOT_MODELLED
            case "WriteQuery", [query, index, flags, buffer, offset, stride]:
                _no_flags(flags)
                return _write_query(query, index, buffer, offset, stride)
            case (("Begin" | "End"), [query]):
                return Bracket(query.resource(), begins=call.name == "Begin")
            case "FinishCommandList", [restore, result]:
                if call.context is None:
                    raise node.error("Call FinishCommandList on a deferred context, as in `pDeferred->`.")
                _settle(call.context, ContextKind.DEFERRED)
                cell = Cell("the discarded list") if result.is_null else result.output()
                self.objects.lists[cell] = CommandList(cell.name)
                return Finish(self.objects.lists[cell], restore.boolean(default=False))
            case "ExecuteCommandList", [commands, restore]:
                return Execute(self._list(commands), restore.boolean(default=False))
            case "InsertWaitUntilIdle", _:
                return Simple.WAIT_UNTIL_IDLE
            case "GpuSendPipelinedEvent", [event]:
                return _event(event)
            case "FlushGpuCaches", [resource]:
                return FlushCaches(resource.optional_resource())
            case "FlushGpuCacheRange", _:
                self.program.assumes["FlushGpuCacheRange is taken to write back L2 for every buffer."] = None
                return FlushCaches(None)
            case "Map", _:
                return self._maps.map(call, arguments)
            case "Unmap", [resource, _]:
                return self._maps.unmap(resource.resource())
            case "SOSetTargets", [count, targets, _]:
                return BindForDraws(_listed(targets, count), are_views=False)
            case "OMSetRenderTargetsAndUnorderedAccessViews", [*_, count, views, _]:
                return BindForDraws(_listed(views, count), are_views=True)
        return Transfer(None, arguments[0].resource(), by_cpu=True)  # DiscardResource

    def release(self, name: str, node: Node, resource: Resource | None) -> None:
        """Count a reference gained or dropped. A view holds one on its resource."""
        if resource:
            self._reach(node)
            resource.references += 1 if name == "AddRef" else -1
            if resource.view and resource.references == 0:
                resource = resource.view.resource
                resource.references -= 1
        self.add(
            name, node, None, Release(resource) if resource and not resource.references else Simple.NO_PACKETS
        )

    def _list(self, argument: Argument) -> CommandList:
        cell = argument.object()
        if cell not in self.objects.lists:
            advice = "Paste the calls that record it, with their FinishCommandList, above this."
            hint = suggestion(cell.name, (each.name for each in self.objects.lists.values()), advice)
            raise argument.node.error(f"No FinishCommandList has made `{cell.name}` yet. {hint}")
        return self.objects.lists[cell]


def _settle(context: Context | None, kind: ContextKind) -> None:
    if context:
        context.kind = kind


def _no_flags(flags: Argument) -> None:
    if not flags.is_null:
        raise flags.node.error("Only Flags = 0 is documented for this call. Pass 0.")


def _lets_shaders_write(description: Argument) -> bool:
    """Read a buffer's description. What it leaves unknown may allow it."""
    usage = description.field("Usage").word()
    bindings = description.field("BindFlags").word()
    is_bindable = bindings is None or bool(bindings & headers.BIND_UNORDERED_ACCESS)
    return is_bindable and usage in (None, headers.USAGE_DEFAULT)


def _listed(array: Argument, count: Argument) -> tuple[Resource, ...]:
    """The objects in an array that is bound to the pipeline."""
    if array.is_null or not isinstance(array.value, Pointer | Cell):
        return ()
    first = array.value.cell if isinstance(array.value, Pointer) else array.value.member(0)
    cells = (first.neighbour(index) for index in range(min(count.word() or _MOST_BOUND, _MOST_BOUND)))
    objects = (pointee(cell.read()) for cell in cells if cell)
    return tuple(array.objects.resource(each) for each in objects if each)


def _view_of(resource: Resource, description: Argument) -> View:
    if description.is_null:
        return View(resource)
    first, count = (description.field("Buffer", name).word() for name in ("FirstElement", "NumElements"))
    one_word = as_unknown(description.field("Format").value).culprit.startswith("DXGI_FORMAT_R32_")
    if first is None or not count or not one_word:
        return View(resource, exact=False)
    return View(resource, 4 * first, 4 * count)


def _from_query(query: Argument, buffer: Argument, offset: Argument, flags: Argument) -> Operation:
    kind, names = query.query_type(), flags.flags(headers.FROM_QUERY)
    if headers.SKIP_IF_VISIBLE in names and headers.SKIP_IF_INVISIBLE in names:
        raise flags.node.error("SKIP_IF_VISIBLE and SKIP_IF_INVISIBLE contradict each other. Keep one.")
    if buffer.is_null:
        return Simple.PREDICATION_OFF
    if not kind.can_predicate:
        raise query.node.error(
            "Only occlusion and stream-out queries can predicate. "
            "Use D3D11_QUERY_OCCLUSION or D3D11_QUERY_SO_OVERFLOW_PREDICATE."
        )
    skip_if_visible, wait = headers.SKIP_IF_INVISIBLE not in names, headers.WAIT_IF_PENDING in names
    return QueryPredicate(buffer.resource(), offset.number(), kind, skip_if_visible, wait, names)


def _write_query(
    query: Argument, index: Argument, buffer: Argument, offset: Argument, stride: Argument
) -> Operation:
    kind = query.query_type()
    if not kind.can_predicate:
        return Transfer(
            None, buffer.resource(), offset.number() & ~3, _STATISTICS_BYTES.get(query.number(), 16)
        )
    if index.number() >= (headers.COUNTERS if kind.occlusion else 1):
        advice = (
            "Pick a counter from 0 to 3." if kind.occlusion else "Pass 0, and name the stream in QueryType."
        )
        raise index.node.error(f"QueryIndex cannot be {index.number()}. {advice}")
    return WriteQuery(buffer.resource(), offset.number(), kind, index.number(), stride.word())


def _event(event: Argument) -> PipelinedEvent:
    value = event.word()
    if value is None or value not in headers.PIPELINED_EVENTS.values():
        name = as_unknown(event.value).culprit or event.node.written
        hint = suggestion(
            name, headers.PIPELINED_EVENTS, f"Use one of {', '.join(headers.PIPELINED_EVENTS)}."
        )
        raise event.node.error(f"`{name}` is not an event that preddbg knows. {hint}")
    return PipelinedEvent(value)


def _counting(configuration: Argument) -> Counting:
    struct = configuration.object()
    if not (struct.zeroed or struct.members.get("Counter")):
        raise configuration.node.error(
            f"The script never fills in `{struct.name}`. Paste the lines that set its Counter[0]."
        )
    _check_fields(struct, headers.OCCLUSION_CONFIG, configuration.node)
    masks = [0, 0, 0]
    for index in range(headers.COUNTERS):
        counter = configuration.field("Counter", index)
        cell = pointee(counter.value)
        if cell is None or not cell.members:
            continue
        _check_fields(cell, headers.COUNTER, configuration.node)
        masks[0] |= bool(counter.field("Flags").flags(headers.COUNT)) << index
        masks[1] |= counter.field("EnableEvenTargets").boolean(default=True) << index
        masks[2] |= counter.field("EnableOddTargets").boolean(default=True) << index
    exact = bool(configuration.field("DisableOptimizationsForCountAccuracy").word())
    return Counting(masks[0], masks[1], masks[2], exact, min(configuration.field("Samples").word() or 0, 7))


def _check_fields(cell: Cell, kind: Type, node: Node) -> None:
    fields = kind.fields or {}
    for name in cell.members:
        if name not in fields:
            hint = suggestion(str(name), fields, f"Its fields are {', '.join(fields)}.")
            raise node.error(f"`{cell.name}` has no field {name}. {hint}")
