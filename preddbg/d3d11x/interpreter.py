"""Decide what each call is that the script does not define: Direct3D's, a marker, or unknown."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from msgspec.structs import replace

from preddbg.capture.source import WorkKind
from preddbg.d3d11x import api
from preddbg.d3d11x.arguments import Argument, UnsettledError
from preddbg.d3d11x.comments import Input
from preddbg.d3d11x.cpp.evaluator import Evaluator
from preddbg.d3d11x.cpp.functions import Functions
from preddbg.d3d11x.cpp.host import Outcome, OutsideCall
from preddbg.d3d11x.cpp.premises import NOT_NULL
from preddbg.d3d11x.cpp.preprocess import ELLIPSIS
from preddbg.d3d11x.cpp.storage import BLIND
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import ZERO, Cell, Int, Pointer, Value, pointee
from preddbg.d3d11x.markers import record_marker
from preddbg.d3d11x.operations import ContextKind, LostPredicate, Simple
from preddbg.d3d11x.outputs import forget_outputs
from preddbg.d3d11x.places import closest, one_line
from preddbg.d3d11x.recognition import COMMON_NAMES, Recognition
from preddbg.d3d11x.recorder import Recorder
from preddbg.d3d11x.references import References
from preddbg.d3d11x.sync_calls import SyncCalls
from preddbg.d3d11x.unknown_calls import UnknownCalls

_BELONGS = {
    "samples": "a draw",
    "streamout": "a draw",
    "writes": "a draw, a dispatch or a call that writes a resource",
}
_NEVER_NULL = re.compile(r"pAsync|p\w*Resource|p\w*View|pBufferForArgs|pDstBuffer|pCommandList")
_BINDS_FOR_DRAWS = ("SOSetTargets", "OMSetRenderTargetsAndUnorderedAccessViews")


class Interpreter:
    """The evaluator's Host. `attached` holds the `@` inputs of each statement."""

    def __init__(
        self,
        evaluator: Evaluator,
        recorder: Recorder,
        *,
        functions: Functions,
        recognition: Recognition,
        unknown_calls: UnknownCalls,
        attached: Mapping[Node, list[Input]],
    ) -> None:
        self._evaluator = evaluator
        self._recorder = recorder
        self._objects = recorder.objects
        self._inputs = recorder.inputs
        self._functions = functions
        self._recognition = recognition
        self._unknown_calls = unknown_calls
        self._attached = attached
        self._has_own_queue = cache(api.OWN_QUEUE.search)  # by the name of a type
        self._references = References(evaluator, self._objects, recorder)
        self._sync_calls = SyncCalls(
            recorder, evaluator.names.running.body, recognition=recognition, unknown_calls=unknown_calls.all
        )

    @property
    def is_counting(self) -> bool:
        return self._unknown_calls.queries.any_open

    def with_inputs(self, node: Node, run: Callable[[Node], Outcome]) -> Outcome:
        own = self._attached.get(node)
        if not own:
            return run(node)
        inputs = self._inputs
        switches = self._evaluator.switches.guesses
        inputs.pending += own
        try:
            outcome = run(node)
            # A switch may have kept the call that takes an input from being made.
            is_switched_off = (
                self._evaluator.switches.guesses != switches and node.type == "expression_statement"
            )
            for each in own:
                if each in inputs.pending and each.kind != "ignore" and not is_switched_off:
                    raise each.error(
                        f"@{each.kind} belongs on {_BELONGS[each.kind]}. Move it to that call's line."
                    )
        finally:
            inputs.pending = [each for each in inputs.pending if each not in own]
        return outcome

    def declares(self, cell: Cell, arguments: Sequence[Node], node: Node) -> bool:
        kind, names = cell.type, self._evaluator.names
        if kind.counted and names.scope is not names.globals and not node.text.startswith("static"):
            self._references.follow(cell, node)
        if kind.pointer or kind.integer:
            return False
        if self._inputs.has("ignore"):
            return bool(self._functions.named(kind.name))
        destructors = self._functions.special(kind.name, "~")
        if not api.MARKER_SCOPE.fullmatch(kind.name) or any(
            api.CONTEXT_CALL.search(each.node.text) for each in destructors
        ):
            return False
        cells = [self._evaluator.locate(each) for each in arguments]
        return record_marker(
            self._recorder, OutsideCall(kind.name, node, None, cells=cells, nodes=arguments), names.scope
        )

    def constructs(self, call: OutsideCall) -> None:
        self._unknown_calls.construct(call)

    def call(self, call: OutsideCall) -> Value:
        if call.holder:
            self._recognition.note_type(call.holder)
        if self._references.record(call):
            return ZERO
        call = self._as_direct3d_11(call)
        if self._inputs.has("ignore"):
            self._note_ignored(call)
        elif (result := self._direct3d(call)) is not None:
            return result
        elif record_marker(self._recorder, call, self._evaluator.names.scope):
            return ZERO
        elif api.STATE_CALL.fullmatch(call.name) and self._is_state_call(call):
            if "Get" in call.name:
                forget_outputs(call.cells)
            self._recorder.add(call.name, call.node, self._receiver(call), Simple.NOT_MODELLED)
            return Cell(call.node.written)
        return self._unknown_calls.record(call)

    def _is_state_call(self, call: OutsideCall) -> bool:
        """Tell the context's `Flush()` from an engine's `batch->Flush(context)`."""
        if call.name.startswith(("PIX", "Set")):
            return True
        passed = (pointee(cell.read()) for cell in call.cells[:2])
        if any(cell and self._recognition.is_context(cell) for cell in passed):
            return False
        receiver = pointee(call.holder.read()) if call.holder else None
        is_on_context = receiver is not None and self._recognition.is_context(receiver)
        return call.name != "Flush" or is_on_context or not self.is_counting

    def _note_ignored(self, call: OutsideCall) -> None:
        if self._receiver(call) in self._objects.issuing and api.accepts(call.name, len(call.cells)):
            sentence = f"`{one_line(call.node.written, 60)}` is left out, as its @ignore says."
            self._recorder.program.assumes[sentence] = None

    def _as_direct3d_11(self, call: OutsideCall) -> OutsideCall:
        """In Direct3D 10 a query has its own Begin, End and GetData."""
        if call.holder is None or (call.name, len(call.cells)) not in (
            ("Begin", 0),
            ("End", 0),
            ("GetData", 3),
        ):
            return call
        held = pointee(call.holder.read())
        is_created = (
            held is not None and self._objects.is_resource(held) and self._objects.resource(held).query
        )
        is_query = self._recognition.is_query(call.interface or call.holder.type.name, call.holder.name)
        if not is_created and not is_query:
            return call
        return replace(
            call, holder=None, cells=[call.holder, *call.cells], nodes=[call.node["function"], *call.nodes]
        )

    def _direct3d(self, call: OutsideCall) -> Value | None:
        """Record a call that is modelled, and return its result."""
        name, count = call.name, len(call.cells)
        is_elided = name in api.WORK and any(each.text == ELLIPSIS for each in call.nodes)
        if is_elided and api.WORK[name][0] in (WorkKind.DRAW, WorkKind.DISPATCH):
            context = self._receiver(call) or self._recorder.last_context
            self._recorder.context_call(name, call.node, context, [])
            return ZERO
        if name.startswith("Create") and call.holder and count and isinstance(call.cells[-1].read(), Pointer):
            return self._create(call)
        is_context_call = api.accepts(name, count)
        synchronises = None if is_context_call else api.sync_parameters(name, count)
        if synchronises is None and not is_context_call:
            return None
        if name in COMMON_NAMES and self._recognition.is_said_to_be_other(call.holder, call.node):
            return None
        if not self._recognition.is_context_call(name, call.holder, call.cells) or self._runs_unseen_list(
            call
        ):
            return None
        if name.startswith("Clear") and count and call.nodes[0].type == "null":
            return ZERO  # Direct3D clears nothing
        guard = self._evaluator.storage.guard
        if guard is BLIND:
            call.may_be_own = name not in _BINDS_FOR_DRAWS
            return None
        if guard and not self._evaluator.switches.decide(guard, True, call.node):
            return ZERO
        if synchronises is None:
            self._context_call(call)
            return ZERO
        running = self._evaluator.names.running
        sites = [running.call, call.node] if running.call and running.depth else [call.node]
        return self._sync_calls.record(name, sites, self._receiver(call), self._arguments(synchronises, call))

    def _context_call(self, call: OutsideCall) -> None:
        context = self._receiver(call)
        if context:
            self._recognition.contexts.add(context)
        arguments = self._arguments(api.CONTEXT_CALLS[call.name], call)
        calls = self._recorder.program.calls
        try:
            self._recorder.context_call(call.name, call.node, context, arguments)
        except UnsettledError as error:
            calls[-1].operation = LostPredicate(error.cause)
        self._unknown_calls.queries.see(calls[-1])

    def _create(self, call: OutsideCall) -> Value | None:
        if any(
            (cell := pointee(each.read())) and cell in self._recognition.contexts for each in call.cells[:-1]
        ):
            return None
        forget_outputs(
            [
                cell
                for cell in call.cells[:-1]
                if isinstance(value := cell.read(), Pointer) and value.cell.read() is ZERO
            ]
        )
        self._recorder.create(call.name, self._arguments((), call))
        return ZERO

    def _runs_unseen_list(self, call: OutsideCall) -> bool:
        """Whether this executes a command list that code outside the script has recorded."""
        if call.name != "ExecuteCommandList":
            return False
        commands = pointee(self._evaluator.switches.chosen(call.cells[0].read(), call.node))
        if commands in self._objects.lists:
            return False
        made = [each.name for each in self._objects.lists.values()]
        is_slip = (
            commands is not None
            and commands.name.isidentifier()
            and closest(commands.name, made, cutoff=0.85)
        )
        if not is_slip and (context := self._receiver(call)):
            self._recognition.contexts.add(context)
        call.may_be_own = not is_slip
        return not is_slip

    def _receiver(self, call: OutsideCall) -> Cell | None:
        if call.holder is None:
            return None
        value = self._not_null(call.holder, call.node)
        cell = pointee(
            self._evaluator.switches.chosen(value, call.node)
        ) or self._evaluator.names.global_variable(call.holder.name)
        if self._has_own_queue(call.holder.type.name) and (context := self._objects.context(cell)):
            context.kind = ContextKind.COMPUTE
        if not cell.is_object and not isinstance(value, Pointer):
            cell.is_object = "->" in call.node["function"].text[-len(call.name) - 3 :]
        return cell

    def _not_null(self, variable: Cell, node: Node) -> Value:
        """A variable that a call needs as an object has been set by code that the script does not show."""
        if variable.read() == ZERO and variable.name not in ("nullptr", "NULL", "0"):
            variable.clear(zeroed=False)
            self._evaluator.premises.add(NOT_NULL, variable.name, node.offset)
        return variable.read()

    def _arguments(self, names: Sequence[str], call: OutsideCall) -> list[Argument]:
        arguments = []
        evaluator, objects = self._evaluator, self._objects
        nodes = call.nodes
        for index, cell in enumerate(call.cells):
            name, node = names[index] if index < len(names) else "This argument", nodes[index]
            value = cell.value
            if type(value) is not Int or value is ZERO:
                value = self._value_of(name, cell, node, call)
            arguments.append(Argument(name, value, node, evaluator, objects))
        return arguments

    def _value_of(self, parameter: str, cell: Cell, node: Node, call: OutsideCall) -> Value:
        value, switches = cell.read(), self._evaluator.switches
        if node.type == "initializer_list" and not node.children:
            return ZERO
        if value is ZERO and call.name != "FlushGpuCaches" and _NEVER_NULL.fullmatch(parameter):
            return self._not_null(cell, node)
        return switches.chosen(value, node) if parameter.startswith("p") else switches.settled(value, node)
