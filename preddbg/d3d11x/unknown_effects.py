"""Judge the unknown calls once the script has run, and make unknown what each could have changed.

A call that is given a context may leave any predicate set on it, and may dispatch into any buffer that a
shader can write. A call that is given a predicate or its buffer may write it, or set it. Query results
that a call is not given are taken to stay.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from msgspec.structs import replace

from preddbg.capture.script import GIVEN_SWITCH, Effect, Premise, Switch, SwitchKind
from preddbg.d3d11x import api
from preddbg.d3d11x.cpp.values import Cell, pointee
from preddbg.d3d11x.objects import Objects
from preddbg.d3d11x.operations import (
    BufferPredicate,
    Context,
    ContextKind,
    Execute,
    LostPredicate,
    ObjectPredicate,
    Operation,
    Program,
    QueryPredicate,
    Recorded,
    Resource,
    Simple,
    Transfer,
)
from preddbg.d3d11x.places import ScriptError, closest
from preddbg.d3d11x.recognition import SETTER, Recognition, only_names
from preddbg.d3d11x.unknown_calls import UnknownCall
from preddbg.plain_text import counted

_HARMLESS = "Unknown calls taken to leave predication alone"
_DRAWS = "Unknown calls in a query, taken to be draws"
_SPARES_QUERIES = "Unknown calls taken not to change the query results that they are not given"
_MOST_MEMBERS = 64  # of an argument, that are searched for a context or a buffer
_CHOICES = tuple(each.value for each in Effect if each is not Effect.CALLBACK)


@dataclass(slots=True)
class Judgement:
    """What judging gives, besides its changes to the program."""

    switches: dict[str, Switch] = field(default_factory=dict)
    premises: dict[tuple[str, str], Premise] = field(default_factory=dict)
    errors: list[ScriptError] = field(default_factory=list)


class UnknownEffects:
    """Rewrites one program's list of calls."""

    def __init__(self, program: Program, objects: Objects, recognition: Recognition) -> None:
        self._program = program
        self._objects = objects
        self._recognition = recognition
        self._judgement = Judgement()
        self._read = read_by_predicates(program)
        self._before: dict[Recorded, list[Recorded]] = defaultdict(list)
        self._after: dict[Recorded, dict[Resource, Context | None]] = defaultdict(dict)
        self._may_dispatch: dict[Recorded, list[Context | None]] = {}
        self._checked: set[tuple[int, Cell | None]] = set()

    def judge(self, calls: Iterable[UnknownCall]) -> Judgement:
        for call in calls:
            self._check_spelling(call)
            if call.switch_name:
                self._judge(call)
        self._spoil_buffers()
        if self._before or self._after:
            self._program.calls = [each for call in self._program.calls for each in self._expanded(call)]
        return self._judgement

    def _judge(self, call: UnknownCall) -> None:
        name = call.recorded.name
        passed = [] if only_names(name) and not call.is_doubtful else call.passed
        within = [each for cell in call.passed for each in _members(cell)]
        on = [call.receiver] if call.receiver and not SETTER.fullmatch(name) else []
        cells = [cell for cell in (*on, *call.passed, *within) if self._is_context(cell, call)]
        contexts = [self._objects.context(cell) for cell in cells]
        contexts += [
            each for each in call.callback_contexts if not each or each.kind is not ContextKind.DEFERRED
        ]
        handed = self._buffers([*passed, *([] if only_names(name) else on)])
        owned = self._buffers(
            [*within, *(each for cell in on for each in _members(cell))] if passed or on else []
        )
        if not contexts and (handed or call.is_doubtful or call.given is Effect.ANYTHING):
            is_wild = call.is_doubtful or call.given is Effect.ANYTHING
            last = self._objects.context(call.last_context)
            self._act(call, [last], handed + owned, dispatches=is_wild)
        elif contexts:
            self._act(call, list(dict.fromkeys(contexts)), handed + owned, dispatches=True)
        elif owned and not only_names(name):
            self._act(call, [], owned, dispatches=False)
        else:
            self._offer(call, Effect.DRAW if call.is_draw else Effect.NOTHING)

    def _is_context(self, cell: Cell, call: UnknownCall) -> bool:
        if cell is call.receiver:  # in Direct3D 10 the device is the context, and makes objects too
            is_known = cell in self._recognition.contexts
            return is_known and not call.recorded.name.startswith(("Create", "Check", "Open"))
        return self._recognition.is_context(cell)

    def _buffers(self, cells: Sequence[Cell]) -> list[Resource]:
        resources = (self._objects.resource(cell) for cell in cells if self._objects.is_resource(cell))
        viewed = (each.view.resource if each.view else each for each in resources)
        return [each for each in viewed if each in self._read]

    def _act(
        self, call: UnknownCall, contexts: list[Context | None], buffers: list[Resource], *, dispatches: bool
    ) -> None:
        """Let a call do anything to these, unless the user has said what it does."""
        self._offer(call, Effect.ANYTHING)
        if call.given not in (None, Effect.ANYTHING):
            return
        recorded = call.recorded
        lost = LostPredicate(
            f"the script does not show what {recorded.name} does, so it may have set any predicate"
        )
        for context in contexts:
            if recorded.operation is Simple.NOT_MODELLED:
                recorded.context, recorded.operation = context, lost
            else:
                self._before[recorded].append(replace(recorded, context=context, operation=lost))
        self._after[recorded] |= dict.fromkeys(buffers, contexts[0] if contexts else None)
        if dispatches:
            self._may_dispatch[recorded] = contexts
            self._premise(_SPARES_QUERIES, recorded.name, recorded)

    def _offer(self, call: UnknownCall, default: Effect) -> None:
        """Make the call's switch, and note what its verdicts rest on."""
        name, recorded = call.switch_name, call.recorded
        earlier = self._judgement.switches.get(name)
        if earlier is None or earlier.default == Effect.NOTHING != default:
            choices = (*_CHOICES, Effect.CALLBACK.value) if call.callback_contexts else _CHOICES
            given = call.given.value if call.given else None
            self._judgement.switches[name] = Switch(
                name, SwitchKind.CHOICE, recorded.line, default.value, choices=choices, given=given
            )
        if call.given:
            self._premise(GIVEN_SWITCH, f"{name} = {call.given}", recorded)
        elif default is not Effect.ANYTHING:
            self._premise(_DRAWS if default is Effect.DRAW else _HARMLESS, recorded.name, recorded)

    def _premise(self, topic: str, subject: str, call: Recorded) -> None:
        self._judgement.premises.setdefault((topic, subject), Premise(topic, subject, call.line, call.order))

    def _spoil_buffers(self) -> None:
        """Before each read of a buffer, let the last call that may have dispatched write it."""
        latest: dict[Context | None, Recorded] = {}
        in_lists: dict[Resource, None] = {}
        for call in self._program.calls if self._may_dispatch else ():
            latest |= dict.fromkeys(self._may_dispatch.get(call, ()), call)
            read = [buffer] if (buffer := _word_buffer(call.operation)) and buffer in self._read else []
            if call.context and call.context.kind is ContextKind.DEFERRED:
                in_lists |= dict.fromkeys(read)
            for buffer in in_lists if isinstance(call.operation, Execute) else read:
                for context, writer in latest.items() if buffer.dispatches_write else ():
                    self._after[writer].setdefault(buffer, context)

    def _expanded(self, call: Recorded) -> Iterator[Recorded]:
        yield from self._before.get(call, ())
        yield call
        for buffer, context in self._after.get(call, {}).items():
            yield replace(call, context=context, operation=Transfer(None, buffer, is_guess=True))

    def _check_spelling(self, call: UnknownCall) -> None:
        """Refuse a context's method that is misspelt or has the wrong arguments."""
        if (call.node.offset, call.receiver) in self._checked or (call.given and call.switch_name):
            return
        self._checked.add((call.node.offset, call.receiver))
        name, callee = call.recorded.name, call.node.fields.get("function")
        if callee is None or call.receiver is None or any(map(self._recognition.is_context, call.passed)):
            return
        is_only_receiver = (
            not self._recognition.contexts and not call.receiver.type.name and not call.receiver.parent
        )
        is_loose = is_only_receiver and len(call.receiver.name) < 3
        if (
            is_loose
            or self._recognition.is_context(call.receiver)
            or name.startswith(("SetPredicationB", "SetPredicationF"))
        ) and (cause := _misuse(name, call.count)):
            self._judgement.errors.append(callee.fields.get("field", callee).error(cause))


def read_by_predicates(program: Program) -> set[Resource]:
    """The predicates, their buffers, and whatever is copied into those."""
    read: set[Resource] = set()
    sources: dict[Resource, set[Resource]] = defaultdict(set)
    for call in program.calls:
        operation = call.operation
        if isinstance(operation, (BufferPredicate, QueryPredicate)) and operation.buffer:
            read.add(operation.buffer)
        elif isinstance(operation, ObjectPredicate):
            read.add(operation.predicate)
        elif isinstance(operation, Transfer) and operation.source:
            sources[operation.target].add(operation.source)
    pending = list(read)
    while pending:
        new = sources.pop(pending.pop(), set()) - read
        read |= new
        pending += new
    return read


def _word_buffer(operation: Operation) -> Resource | None:
    if isinstance(operation, Transfer):
        return operation.source
    return operation.buffer if isinstance(operation, BufferPredicate) else None


def _members(cell: Cell) -> list[Cell]:
    """The objects that an object is known to hold."""
    members = [*islice(cell.members.values(), _MOST_MEMBERS)]
    return [held for member in members if (held := pointee(member.read()))]


def _misuse(name: str, count: int) -> str | None:
    if name in ("GetPredicationBuffer", "GetPredicationFromQuery"):
        return (
            f"There is no {name}, because the context keeps no reference to the buffer. "
            "Keep the buffer and offset in variables of your own."
        )
    if name in api.CONTEXT_CALLS:
        signature = ", ".join(api.CONTEXT_CALLS[name]).replace("*", "...")
        cause = f"{name} is given {counted(count, 'argument')}, but it is {name}({signature})."
        return (
            None
            if api.accepts(name, count)
            else f"{cause} If it is a function of your own, add `// @ignore`."
        )
    match = closest(name, api.CONTEXT_CALLS, cutoff=0.8)
    is_variant = match is not None and name.startswith(match) and not name[len(match) :].islower()
    return f"There is no call named {name}. Did you mean {match}?" if match and not is_variant else None
