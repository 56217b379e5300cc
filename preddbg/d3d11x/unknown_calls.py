"""Calls whose code the script does not hold, and what each is taken to do.

One that is given no context and no predicate's buffer is harmless. Which objects those are is known only
once the script has run, so each call is noted as it is made and judged at the end, in `unknown_effects`.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from preddbg.capture.script import Effect
from preddbg.capture.source import WorkKind
from preddbg.d3d11x.cpp.evaluator import Evaluator
from preddbg.d3d11x.cpp.functions import Functions
from preddbg.d3d11x.cpp.host import OutsideCall
from preddbg.d3d11x.cpp.invocation import Invoker
from preddbg.d3d11x.cpp.mending import PASSED_OVER
from preddbg.d3d11x.cpp.preprocess import ELLIPSIS
from preddbg.d3d11x.cpp.reach import Reach, Weight
from preddbg.d3d11x.cpp.recovery import forget_numbers
from preddbg.d3d11x.cpp.storage import BLIND
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import (
    OPAQUE,
    Cell,
    Function,
    Pointer,
    Value,
    as_unknown,
    pointee,
    possible_values,
)
from preddbg.d3d11x.operations import OCCLUSION, Bracket, Context, Recorded, Shade, Simple, WriteQuery
from preddbg.d3d11x.outputs import forget_outputs, forget_property, forget_results, holds_numbers
from preddbg.d3d11x.places import one_line
from preddbg.d3d11x.recognition import (
    ACCESSOR,
    GETTER,
    SETS_PREDICATE,
    SETTER,
    Recognition,
    only_looks,
    suggests_drawing,
)
from preddbg.d3d11x.recorder import Recorder

_KEEPS_VARIABLES = "Calls taken not to change the variables that they are given"
_REGISTERS = re.compile(r"Callback|Regist|Listen|Subscri|Handler|On[A-Z]")  # it keeps a function for later
_MEMBER_NAME = re.compile(r"m[_A-Z]|\w+_$")
_GUARD_TYPE = re.compile(r"Predication|Scope\w*Predic|Predic\w*(?:Scope|Guard)")
_ACTS_AT_EXIT = re.compile(r"(?i)exit|defer|final|guard")
_MOVES_ON = re.compile(r"(?i)advance|next|swap|flip|rotate|cycle")  # to another element of a ring
_END_OFFSETS_BYTES = (8, 16)  # from the first dump of an occlusion or a stream-out query to its second


@dataclass(slots=True, eq=False)
class UnknownCall:
    """One run of an unknown call."""

    recorded: Recorded
    switch_name: str
    node: Node
    last_context: Cell | None  # the one that the script used last
    receiver: Cell | None = None
    passed: Sequence[Cell] = ()
    count: int = 0  # of its arguments
    given: Effect | None = None  # by the user
    is_doubtful: bool = False  # it may change predication, whatever it is given
    is_gap: bool = False  # it stands for code between two functions, or for `...`
    is_statement: bool = False
    is_draw: bool = False
    callback_contexts: set[Context | None] = field(
        default_factory=set
    )  # of the calls that its callback makes


@dataclass(slots=True)
class _OpenQuery:
    context: Context | None
    first_unknown: int
    draws_before: int


class Queries:
    """Follows the open queries. When one ends, the unknown calls that it counts become draws."""

    def __init__(self, recognition: Recognition, calls: list[UnknownCall]) -> None:
        self.draws = 0
        self._recognition = recognition
        self._calls = calls
        self._open: dict[object, _OpenQuery] = {}

    @property
    def any_open(self) -> bool:
        return bool(self._open)

    def see(self, call: Recorded) -> None:
        match call.operation:
            case Shade():
                self.draws += call.operation.kind is WorkKind.DRAW
            case Bracket(query, begins=True) if (query.query or OCCLUSION).can_predicate:
                self._begin(query, call)
            case Bracket(query) if query in self._open:
                self._end(self._open.pop(query))
            case WriteQuery(buffer, offset, kind):
                begin = buffer, offset - _END_OFFSETS_BYTES[not kind.occlusion]
                if begin in self._open:
                    self._end(self._open.pop(begin))
                else:
                    self._begin((buffer, offset), call)

    def _begin(self, key: object, call: Recorded) -> None:
        self._open[key] = _OpenQuery(call.context, len(self._calls), self.draws)

    def _end(self, query: _OpenQuery) -> None:
        inside = [
            each for each in self._calls[query.first_unknown :] if each.given in (None, Effect.ANYTHING)
        ]
        drawing = [each for each in inside if self.may_draw(each)]
        if not drawing and query.draws_before == self.draws:
            rest = [each for each in inside if not SETTER.fullmatch(each.recorded.name)]
            drawing = sorted(rest, key=lambda each: (each.is_statement and not each.is_gap, each.is_gap))[-1:]
        for each in drawing:
            if not each.is_draw:
                each.is_draw = True
                each.recorded.operation = Shade(WorkKind.DRAW, counts=())
                each.recorded.context = query.context

    def may_draw(self, call: UnknownCall) -> bool:
        if call.is_doubtful or call.given or suggests_drawing(call.recorded.name):
            return True
        return any(self._recognition.is_context(cell) for cell in (call.receiver, *call.passed) if cell)


class UnknownCalls:
    """Notes each unknown call. `given` holds what the user says that they do."""

    def __init__(
        self,
        evaluator: Evaluator,
        recorder: Recorder,
        *,
        recognition: Recognition,
        invoker: Invoker,
        reach: Reach,
        functions: Functions,
        given: Mapping[str, str],
    ) -> None:
        self.all: list[UnknownCall] = []
        self.queries = Queries(recognition, self.all)
        self._evaluator = evaluator
        self._recorder = recorder
        self._inputs = recorder.inputs
        self._recognition = recognition
        self._invoker = invoker
        self._reach = reach
        self._functions = functions
        self._given = given

    def record(self, call: OutsideCall) -> Value:
        name = call.name
        receiver = pointee(call.holder.read()) if call.holder else None
        is_getter = GETTER.fullmatch(name) or (ACCESSOR.fullmatch(name) and not call.is_statement)
        if is_getter and not name.startswith("GetPredication") and not call.may_be_own:
            for cell in call.cells:
                self._recognition.note_type(cell)
            if any(map(self._recognition.may_be_context, _objects_in(call.cells))) and not self._inputs.has(
                "ignore"
            ):
                self._note(call, None)
            elif call.is_statement:
                self._recorder.add(name, call.node, receiver, Simple.NOT_MODELLED)
            self._forget_results(call)
            return self._property(call, receiver)
        if self._inputs.has("ignore") or _is_bystander(call):
            self._recorder.add(name, call.node, receiver, Simple.NOT_MODELLED)
        else:
            self._note(call, receiver)
        self._forget_changes(call, receiver)
        return Cell(call.node.written, anonymous=True)

    def construct(self, call: OutsideCall) -> None:
        """Note an unknown constructor that is given objects. A scope guard's destructor may act as well."""
        call.may_be_own = bool(_GUARD_TYPE.search(call.name))
        is_notable = (
            call.may_be_own or self._is_doubtful(call) or any(map(self._may_matter, _objects_in(call.cells)))
        )
        if not is_notable or self._inputs.has("ignore") or _is_bystander(call):
            return
        self._note(call, None)
        if call.node.type == "declaration" and self._evaluator.names.scope.parent:
            self._evaluator.names.scope.at_exit.append(lambda: self._note(call, None))

    def gap(self, function: Function) -> None:
        """Note that unseen code runs after an entry function, if a query is open to count it."""
        if self.queries.any_open:
            name = f"the caller of {function.name}"
            recorded = self._recorder.add(name, function.node["declarator"], None, Simple.NOT_MODELLED)
            recorded.text = name
            switch_name = f"call:after {function.title}"
            noted = UnknownCall(
                recorded, switch_name, function.node, self._recorder.last_context, is_gap=True
            )
            noted.given = self._effect(switch_name)
            self._apply(noted)

    def _may_matter(self, cell: Cell) -> bool:
        is_named = cell.name in self._evaluator.switches.described_names
        return is_named or self._recognition.may_be_context(cell) or self._recorder.objects.is_resource(cell)

    def _note(self, call: OutsideCall, receiver: Cell | None) -> None:
        recorder = self._recorder
        for cell in call.cells:
            self._recognition.note_type(cell)
        name = {ELLIPSIS: "...", PASSED_OVER: "unreadable code"}.get(call.name, call.name)
        callee = call.node.fields.get("function")
        title = callee.written if callee and name == call.name and call.holder else name
        switch_name = "call:" + one_line(re.sub(r"\[[^][]*\]|\([^()]*\)", "", title).replace("->", "."), 100)
        noted = UnknownCall(
            recorder.add(name, call.node, None, Simple.NOT_MODELLED),
            switch_name,
            call.node,
            recorder.last_context,
            receiver=receiver,
            passed=_objects_in(call.cells),
            count=len(call.cells),
            given=self._effect(switch_name),
            is_doubtful=self._is_doubtful(call),
            is_gap=call.name == ELLIPSIS,
            is_statement=call.is_statement,
        )
        if (
            call.is_statement
            and self._inputs.has("samples", "streamout", "writes")
            and self._takes_inputs(noted)
        ):
            noted.given = Effect.DRAW if self._inputs.has("samples", "streamout") else Effect.DISPATCH
            noted.switch_name = ""  # the script says what it does
        self._apply(noted)
        for cell in call.cells:
            if isinstance(callback := cell.read(), Function):
                self._call_back(noted, callback)

    def _is_doubtful(self, call: OutsideCall) -> bool:
        """Whether a call may change predication although it is given no context."""
        is_call = call.node.type != "declaration" and not call.name.startswith(("Create", "Get", "Is"))
        if call.may_be_own or (is_call and SETS_PREDICATE.search(call.name)):
            return True
        context = self._recorder.last_context
        if context is None or _REGISTERS.search(call.name):
            return False
        names = [
            node.first.last_name if node.type == "pointer_expression" else node.last_name
            for node in call.nodes
        ]
        if (
            "this" in names
            and self._evaluator.names.running.this is None
            and _MEMBER_NAME.match(context.name)
        ):
            return True
        handed = (each for name in names for each in self._functions.named(name))
        return any(self._reach.weight(each) is Weight.STATE for each in handed)

    def _takes_inputs(self, call: UnknownCall) -> bool:
        """Whether pending inputs are this call's. A caller's are for a real draw, if there is one."""
        running = self._evaluator.names.running
        is_own = self._evaluator.budget.node in self._reach.described
        return is_own or self.queries.may_draw(call) or not self._reach.calls_in(running.body)

    def _effect(self, switch_name: str) -> Effect | None:
        text = self._given.get(switch_name)
        return next((each for each in Effect if each == text), None)

    def _apply(self, call: UnknownCall) -> None:
        """Make a call the draw or dispatch that the user says it is."""
        self.all.append(call)
        if call.given in (Effect.DRAW, Effect.DISPATCH):
            objects = (cell for cell in (call.receiver, *call.passed) if cell)
            context = next(filter(self._recognition.is_context, objects), call.last_context)
            call.recorded.context = self._recorder.objects.context(context)
            call.recorded.operation = self._recorder.shade(WorkKind(call.given))
            self.queries.see(call.recorded)

    def _call_back(self, call: UnknownCall, callback: Function) -> None:
        """Run a lambda that unknown code is given. When and how often that code runs it is not known."""
        storage, calls = self._evaluator.storage, self._recorder.program.calls
        guard, first = storage.guard, len(calls)
        arguments = [
            Cell(each.fields["declarator"].text.strip("&* "))
            for each in callback.parameters
            if "declarator" in each.fields
        ]
        if not self._reach.calls_in(callback.node) and call.given is not Effect.CALLBACK:
            storage.guard = BLIND
        elif call.given is Effect.NOTHING:
            return
        try:
            self._invoker.invoke(callback, arguments, call.node)
        finally:
            storage.guard = guard
        made = [
            each for each in calls[first:] if each.operation not in (Simple.NOT_MODELLED, Simple.NO_PACKETS)
        ]
        call.callback_contexts |= {each.context for each in made}

        def note_again() -> None:
            recorded = self._recorder.add(call.recorded.name, call.node, None, Simple.NOT_MODELLED)
            self.all.append(replace(call, recorded=recorded, passed=(), receiver=None))

        if made:
            note_again()
        if made and _ACTS_AT_EXIT.search(call.recorded.name):
            self._evaluator.names.scope.at_exit.append(note_again)

    def _property(self, call: OutsideCall, receiver: Cell | None) -> Value:
        """A getter gives the same thing each time."""
        key = f"{call.name}({', '.join(as_unknown(cell.read()).text for cell in call.cells)})"
        result = receiver.member(key) if receiver else self._evaluator.names.variable(key)
        result.anonymous = not self._recorder.objects.is_resource(result) and result.name.endswith(key)
        return result.read()

    def _forget_changes(self, call: OutsideCall, receiver: Cell | None) -> None:
        if receiver and _MOVES_ON.search(call.name):
            forget_results(receiver)
        if call.name == PASSED_OVER:
            for cell in call.cells:
                forget_numbers(cell)
        elif SETTER.fullmatch(call.name):
            if receiver and holds_numbers(receiver):
                forget_property(receiver, call.name[3:])
        elif not only_looks(call.name) or self._inputs.has("ignore"):
            self._forget_results(call)
            if receiver and receiver.type.fields and not self._inputs.has("ignore"):
                forget_property(receiver, "")
            if not self._inputs.has("ignore") and any(holds_numbers(cell) for cell, _ in _variables_in(call)):
                self._evaluator.premises.add(_KEEPS_VARIABLES, call.name, call.node.offset)

    def _forget_results(self, call: OutsideCall) -> None:
        forget_outputs(call.cells)
        for cell, name in _variables_in(call):
            if cell.type.integer and name in self._reach.blanks(self._evaluator.names.running.body):
                cell.forget()


def _variables_in(call: OutsideCall) -> list[tuple[Cell, str]]:
    """The arguments that are plain variables, and their names."""
    arguments = zip(call.cells, call.nodes, strict=False)
    return [(cell, node.text) for cell, node in arguments if node.type == "identifier"]


def _is_bystander(call: OutsideCall) -> bool:
    """Whether a call only looks at what it is given, as a log, an assert or a profiler does."""
    is_message = any(isinstance(text := cell.read(), str) and "%p" in text for cell in call.cells)
    return (
        (is_message or only_looks(call.name)) and not SETS_PREDICATE.search(call.name) and not call.may_be_own
    )


def _objects_in(cells: Sequence[Cell]) -> list[Cell]:
    """The objects that arguments name. The address of a pointer is where a result goes, so names none."""
    values = [each for cell in cells for each in possible_values(cell.read())]
    structs = [
        each.cell
        for each in values
        if isinstance(each, Pointer) and each.cell.value is None and each.cell.members
    ]
    objects = [each for each in values if isinstance(each, Cell)]
    arrays = (each for each in objects if each.type.is_array and (each.type.element or OPAQUE).pointer)
    elements = [
        each.value for array in arrays for each in array.members.values() if isinstance(each.value, Cell)
    ]
    return objects + structs + elements
