"""Put the calls in the order in which the GPU meets them, and settle what depends on that order."""

from collections import Counter
from dataclasses import dataclass, field

from msgspec.structs import replace

from preddbg.capture.source import WorkKind
from preddbg.d3d11x.limits import MAX_CALLS
from preddbg.d3d11x.lowering.steps import Batch, Stage, Step, Timeline
from preddbg.d3d11x.operations import (
    OCCLUSION,
    Bracket,
    BufferPredicate,
    CommandList,
    Context,
    ContextKind,
    Counting,
    Execute,
    Finish,
    GetPredicate,
    LostPredicate,
    ObjectPredicate,
    Operation,
    Predicate,
    Program,
    QueryPredicate,
    Recorded,
    Resource,
    Shade,
    Signal,
    Simple,
    Transfer,
    Wait,
    WriteQuery,
    needs_graphics,
)
from preddbg.d3d11x.places import ScriptError
from preddbg.progress import Progress, part, tracked

_FENCE_ASSUMPTION = "A fence is taken to be met once all earlier work on its queue has reached memory."


@dataclass(slots=True)
class _ContextState:
    steps: list[Step] = field(default_factory=list)
    predicate: Predicate | None = None
    open_queries: set[Resource] = field(default_factory=set)


def schedule(program: Program, progress: Progress) -> Timeline:
    steps, lists = _Scheduler(program).run(part(progress, 0, 0.5))
    kinds = {type(call.operation) for call in program.calls}
    if not kinds.isdisjoint((Signal, Wait, Bracket)):
        _plan_fences(program, Timeline([Batch(None, steps)], lists))
    timeline = Timeline(_batches(steps), lists)
    _plan_waits(timeline, part(progress, 0.5, 0.8))
    if not kinds.isdisjoint((Counting, Bracket)):
        _plan_counting(timeline, part(progress, 0.8, 1))
    return timeline


class _Scheduler:
    """Follows each context's predicate as the CPU makes the calls, and gathers the command lists."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._states: dict[Context | None, _ContextState] = {None: _ContextState()}
        self._finished: dict[CommandList, list[Step]] = {}
        self._executed: set[CommandList] = set()
        self._saved: dict[Resource, Predicate | None] = {}
        self._predicates = {
            c.operation.predicate for c in program.calls if isinstance(c.operation, ObjectPredicate)
        }
        self._steps = 0

    def run(self, progress: Progress) -> tuple[list[Step], dict[CommandList, list[Step]]]:
        """Return the steps of all queues in the CPU's order, and the lists that they execute."""
        steps = self._states[None].steps
        for call in tracked(self._program.calls, progress):
            kind = _kind_of(call)
            context = None if kind is ContextKind.IMMEDIATE else call.context
            if context not in self._states:
                self._states[context] = _ContextState([] if kind is ContextKind.DEFERRED else steps)
            if kind is ContextKind.COMPUTE and needs_graphics(call.operation):
                raise ScriptError(
                    f"A compute context has no {call.name}. Make this call on the graphics context.",
                    call.offset,
                )
            self._add(call, self._states[context], deferred=kind is ContextKind.DEFERRED)
        for commands in self._finished:
            if commands not in self._executed:
                self._program.left_out.append(
                    f"{commands.name} is never executed, so its calls are left out."
                )
        for context, state in self._states.items():
            unfinished = () if state.steps is steps else state.steps
            if context and any(isinstance(step.operation, Shade | Transfer) for step in unfinished):
                self._program.left_out.append(
                    f"The last calls on {context.name} are in no finished command list."
                )
        called = [step.operation.commands for step in steps if isinstance(step.operation, Execute)]
        return steps, {commands: self._finished[commands] for commands in called}

    def _add(self, call: Recorded, state: _ContextState, deferred: bool) -> None:
        step = Step(call, call.operation, predicated=state.predicate is not None)
        state.steps.append(step)
        self._steps += 1
        match operation := call.operation:
            case Shade() | WriteQuery():  # nearly all are, so they come first
                pass
            case BufferPredicate(buffer=None) | Simple.PREDICATION_OFF:
                state.predicate = None
            case ObjectPredicate(predicate) if predicate in self._saved:
                state.predicate = self._saved[predicate]
                step.operation = state.predicate or Simple.PREDICATION_OFF
            case ObjectPredicate(predicate) if predicate.query and not predicate.query.can_predicate:
                raise ScriptError(f"{predicate.name} is not a predicate. Create it as one.", call.offset)
            case BufferPredicate() | QueryPredicate() | ObjectPredicate() | LostPredicate():
                state.predicate = operation
            case GetPredicate(result):
                self._saved[result] = _restored(state.predicate, call)
            case Bracket():
                step.operation = self._bracket(call, operation, state)
            case Finish(commands, restore):
                if any(query in self._predicates for query in state.open_queries):
                    raise ScriptError("A query is still open. Call End on it in this list.", call.offset)
                self._finished[commands] = state.steps
                state.predicate = _restored(state.predicate, call) if restore else None
                state.steps = [Step(call, state.predicate)] if state.predicate else []
            case Execute(commands, restore):
                self._executed.add(commands)
                self._steps += len(self._finished[commands])
                step.restored = state.predicate = _restored(state.predicate, call) if restore else None
                if deferred and self._steps <= MAX_CALLS:  # there is no level below IB2, so it is copied in
                    step.operation = Simple.PREDICATION_OFF
                    state.steps += [replace(inner, conflicts=[]) for inner in self._finished[commands]]
                    state.steps.append(Step(call, state.predicate or Simple.PREDICATION_OFF))
        if self._steps > MAX_CALLS:
            raise ScriptError(
                f"With its command lists the script makes more than {MAX_CALLS:,} calls. Execute fewer.",
                call.offset,
            )

    def _bracket(self, call: Recorded, bracket: Bracket, state: _ContextState) -> Operation:
        query = bracket.query
        if isinstance(state.predicate, ObjectPredicate) and state.predicate.predicate is query:
            cause = f"Direct3D refuses {call.name} on the predicate that is set."
            return self._misplaced(call, cause, "Call SetPredication(nullptr, FALSE) first.")
        if not (query.query or OCCLUSION).can_predicate:
            return Simple.NOT_MODELLED if bracket.begins else Signal(query)
        if bracket.begins:
            state.open_queries.add(query)
        elif query in state.open_queries:
            state.open_queries.remove(query)
        elif query in self._predicates:
            return self._misplaced(call, f"This context has no open Begin({query.name}).", "Add one above.")
        else:
            return Signal(query)  # an event or a timestamp
        return bracket

    def _misplaced(self, call: Recorded, cause: str, advice: str) -> Operation:
        """Refuse a call that is out of order, or leave it out if the order may be of our own making."""
        if not self._program.has_entries:
            raise ScriptError(f"{cause} {advice}", call.offset)
        sentence = f"{call.name} on line {call.line} is left out. {cause}"
        if sentence not in self._program.left_out:
            self._program.left_out.append(sentence)
        return Simple.NO_PACKETS


def _kind_of(call: Recorded) -> ContextKind:
    return call.context.kind if call.context else ContextKind.IMMEDIATE


def _restored(predicate: Predicate | None, call: Recorded) -> Predicate | None:
    if not isinstance(predicate, BufferPredicate | QueryPredicate):
        return predicate
    setter = "SetPredicationBuffer" if isinstance(predicate, BufferPredicate) else "SetPredicationFromQuery"
    return LostPredicate(f"it is not documented whether {call.name} keeps a predicate that {setter} set")


def _plan_fences(program: Program, timeline: Timeline) -> None:
    """Find the step that each wait ends on. A wait for what the script never issues orders nothing."""
    latest: dict[int | Resource | None, Step] = {}
    for _, _, step in timeline.executed():
        match operation := step.operation:
            case Signal(fence):
                latest[fence] = step
                step.is_fenced |= isinstance(fence, int)
            case Bracket(on, begins=False) | Transfer(target=on, by_cpu=False) | WriteQuery(on):
                latest[on] = step
            case Wait(awaited) if awaited in latest and step.awaited is None:
                step.awaited = latest[awaited]
                step.awaited.is_fenced = True
                if not operation.by_cpu:
                    program.assumes[_FENCE_ASSUMPTION] = None


def _batches(steps: list[Step]) -> list[Batch]:
    """Cut the steps into submits at each Present, and wherever another queue's turn comes."""
    queues = [step.call.context if _kind_of(step.call) is ContextKind.COMPUTE else None for step in steps]
    has_compute = any(queues)
    batches = [Batch(None)]
    is_ended = False
    for step, queue in zip(steps, queues, strict=True):
        if is_ended or queue is not batches[-1].queue:
            batches.append(Batch(queue))
        batches[-1].steps.append(step)
        batches[-1].drains = step.operation is Simple.PRESENT
        # With a cut at each fence, another queue is ordered after all of a submit or after none of it.
        is_ended = batches[-1].drains or (has_compute and step.is_fenced)
    return batches


class _Hazards:
    """The writes that one kind of reader has not yet waited for."""

    def __init__(self) -> None:
        self.unstated: Counter[Stage] = Counter()  # work that may have written any buffer in its reach
        self._stages: dict[Resource, set[Stage]] = {}
        self._seen: dict[tuple[Resource, Stage], int] = {}  # `unstated` at the buffer's last wait

    def add(self, buffer: Resource, stage: Stage) -> None:
        self._stages.setdefault(buffer, set()).add(stage)

    def take(self, buffer: Resource) -> set[Stage]:
        stages = self._stages.pop(buffer, set())
        for stage, reaches in ((Stage.COMPUTE, buffer.dispatches_write), (Stage.PIXEL, buffer.draws_write)):
            if reaches and self._seen.get((buffer, stage), 0) < self.unstated[stage]:
                stages.add(stage)
                self._seen[buffer, stage] = self.unstated[stage]
        return stages


def _plan_waits(timeline: Timeline, progress: Progress) -> None:
    """Track hazards as the runtime does, which cannot tell that a write was skipped or waited for."""
    by_queue = {batch.queue: (_Hazards(), _Hazards()) for batch in timeline.batches}
    for _, queue, step in tracked(list(timeline.executed()), progress):
        predicates, copies = by_queue[queue]
        written: list[tuple[Resource, Stage]] = []
        match operation := step.operation:
            case Shade():
                stage = Stage.COMPUTE if operation.kind is WorkKind.DISPATCH else Stage.PIXEL
                if operation.stores is None:
                    predicates.unstated[stage] += 1
                    copies.unstated[stage] += 1
                else:
                    written = [(store.resource, stage) for store in operation.stores]
            case WriteQuery():
                written = [(operation.buffer, Stage.COUNTERS)]
            case BufferPredicate(buffer=Resource() as buffer, tracked=True):
                step.waits |= predicates.take(buffer)
            case Transfer(by_cpu=False):
                if operation.source:
                    step.waits |= copies.take(operation.source) - {Stage.COPY}
                targets = [operation.target, *(store.resource for store in operation.stores or ())]
                written = [(target, Stage.COPY) for target in targets]
        for buffer, stage in written:
            predicates.add(buffer, stage)
            copies.add(buffer, stage)


def _plan_counting(timeline: Timeline, progress: Progress) -> None:
    """Ordinary queries use counter 0, which is on while any is open, whatever ConfigureQuery says."""
    configured = current = Counting()
    open_queries: set[Resource] = set()
    planned: dict[Step, Counting] = {}
    for _, _, step in tracked(list(timeline.executed()), progress):
        operation = step.operation
        if isinstance(operation, Counting):
            configured = operation
        elif isinstance(operation, Bracket) and (operation.query.query or OCCLUSION).occlusion:
            (open_queries.add if operation.begins else open_queries.discard)(operation.query)
        else:
            continue
        wanted = configured.with_first_counter() if open_queries else configured
        if planned.setdefault(step, wanted) != wanted:
            raise ScriptError(
                "This command list is executed under two different ConfigureQuery settings. "
                "Record it once for each.",
                step.call.offset,
            )
        if wanted != current or not isinstance(operation, Bracket) or operation.begins:
            step.counting = wanted
        current = wanted
