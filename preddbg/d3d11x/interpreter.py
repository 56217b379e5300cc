"""Run a parsed script, and decide what each call in it is."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from preddbg.capture.source import LabelKind, WorkKind
from preddbg.d3d11x import api
from preddbg.d3d11x.arguments import Argument
from preddbg.d3d11x.comments import Input
from preddbg.d3d11x.cpp import library
from preddbg.d3d11x.cpp.declarations import initial_values
from preddbg.d3d11x.cpp.lifetimes import Lifetimes
from preddbg.d3d11x.cpp.preprocess import ELLIPSIS
from preddbg.d3d11x.cpp.statements import Outcome
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import ZERO, Cell, Function, Pointer, Scope, Value, as_unknown, pointee
from preddbg.d3d11x.inputs import InputReader
from preddbg.d3d11x.objects import Objects
from preddbg.d3d11x.operations import Marker, Resource, Simple
from preddbg.d3d11x.places import Lines, ScriptError, one_line
from preddbg.d3d11x.recorder import Recorder
from preddbg.d3d11x.sync_calls import SyncCalls, parameters_of
from preddbg.d3d11x.unknown_calls import (
    forget_outputs,
    forget_property,
    holds_numbers,
    misspelt_call,
    refusal,
)

_CASTS = ("static_cast", "reinterpret_cast", "const_cast", "dynamic_cast")
_GETTER = re.compile(r"(?:[Gg]et|[Ii]s|[Hh]as)(?:[A-Z_]\w*)?|at|front|back|empty|Instance")
_SETTER = re.compile(r"[Ss]et[A-Z_]\w*")
_RELEASER = re.compile(r"(?i)safe_?release")
_SOUNDS_LIKE_WORK = re.compile(r"(?i)^(?:draw|render|dispatch|execute|submit|setpred)|predic")
_MARKERS = (
    (api.MARKER_PUSH, LabelKind.PUSH),
    (api.MARKER_POP, LabelKind.POP),
    (api.MARKER_SET, LabelKind.SET),
)
_BELONGS = {
    "samples": "a draw",
    "streamout": "a draw",
    "writes": "a draw, a dispatch or a call that writes a resource",
    "ignore": "a call",
}


class Interpreter(Lifetimes):
    def __init__(
        self, root: Node, attached: dict[Node, list[Input]], lines: Lines, expand: Callable[[str, int], str]
    ) -> None:
        super().__init__(root)
        self.objects = Objects(root.text)
        self.inputs = InputReader(self, self.objects, expand)
        self.recorder = Recorder(self.objects, self.inputs, lines)
        self._sync_calls = SyncCalls(self.recorder, root)
        self._attached = attached
        self._statement: Node | None = None  # the expression whose value is thrown away
        # Unknown calls that were let through, with the objects that they could reach.
        self.trusted: dict[tuple[Node, Cell], str] = {}
        self.doubted: list[tuple[Resource, ScriptError]] = []  # mapped under an unknown condition
        self._rules["call_expression"] = self._call
        self._rules["offsetof_expression"] = lambda node: library.offset_of(self, node)

    def with_inputs(self, node: Node, run: Callable[[Node], Outcome]) -> Outcome:
        own = self._attached.get(node)
        if not own:
            return run(node)
        self.inputs.pending += own
        outcome = run(node)
        for each in own:
            if each in self.inputs.pending and each.kind != "ignore":
                raise each.error(
                    f"@{each.kind} belongs on {_BELONGS[each.kind]}. Move it to that call's line."
                )
        self.inputs.pending = [each for each in self.inputs.pending if each not in own]
        return outcome

    def simple_statement(self, node: Node) -> None:
        first = self._statement = node.first if node.children else None
        if first and first.type == "unary_expression" and first.text[0] in "+-":
            raise first.error(
                f"This line starts with `{first.text[0]}`, as in a diff. Paste the code itself."
            )
        if not first or first.type != "identifier" or self.scope.find(first.text):
            super().simple_statement(node)
        elif not api.MARKER_SCOPE.fullmatch(first.text):
            self._unknown(first.text, first, None, [])  # a macro that was not pasted

    def constructed_object(self, cell: Cell, initializer: Node | None, node: Node) -> bool:
        kind = cell.type
        listed = initial_values(initializer) if initializer and initializer.type.endswith("_list") else []
        if kind.counted and self.scope is not self.globals and not node.text.startswith("static"):
            self.scope.at_exit.append(lambda: self._leave(cell, node))
        if kind.pointer:
            return False
        if self.inputs.has("ignore"):
            return self.defines(kind.name)
        if api.MARKER_SCOPE.fullmatch(kind.name) and not self.functions.has_busy_destructor(kind.name):
            self._open_scoped_marker(kind.name, node, [self.locate(each) for each in listed])
            return True
        if "Scope" in kind.name and "Predic" in kind.name and not self.defines(f"~{kind.name}"):
            raise node.error(
                f"Paste the constructor and destructor of {kind.name}, or write out their calls."
            )
        if super().constructed_object(cell, initializer, node):
            return True
        names = (each.text.removesuffix(".Get()") for each in listed if not kind.is_aggregate)
        self.reaches_unknown_code(
            kind.name, node, [self.variable(name) for name in names if name.isidentifier()]
        )
        return False

    def reaches_unknown_code(self, name: str, node: Node, arguments: Sequence[Cell]) -> None:
        self.trusted |= {(node, passed): name for cell in arguments if (passed := pointee(cell.read()))}

    def assign(self, cell: Cell, value: Value) -> None:
        if cell.type.counted and cell.read() is not value and self.latest_node:
            self._drop(cell, self.latest_node)
        super().assign(cell, value)

    def _leave(self, pointer: Cell, node: Node) -> None:
        if pointer.read() is not self.result:
            self._drop(pointer, node)
            pointer.value = ZERO

    def _drop(self, pointer: Cell, node: Node) -> None:
        """Follow a smart pointer that lets go of a predication buffer with no call to show for it."""
        held = pointer.read()
        if (
            isinstance(held, Cell)
            and held in self.recorder.predication_buffers
            and not self.doubt
            and self._is_last_holder(pointer)
        ):
            self.recorder.release("Release", node, self.objects.resource(held))

    def _is_last_holder(self, pointer: Cell) -> bool:
        held = pointee(pointer.read()) or pointer
        holders = self.holders.get(held, {})
        self.spend(len(holders))
        declared_outside = held is not pointer and held not in self.created
        return not declared_outside and not any(
            each is not pointer and each.value is held for each in holders
        )

    def _call(self, node: Node) -> Value:
        callee, listed = node["function"], node["arguments"]
        is_statement = node is self._statement
        while callee.type == "parenthesized_expression":
            callee = callee.first
        name = callee.last_name
        if name in _CASTS and callee.type == "template_function":
            return self.convert(self.evaluate(listed.first), self.types.described(callee["arguments"].first))
        if callee.type != "field_expression" and (kind := self.types.known(name)):
            return self.construct(kind, listed, name)
        on_object = callee.type == "field_expression" and callee["argument"].type != "this"
        holder = self.locate(callee["argument"]) if on_object else None
        cells = [self.locate(argument) for argument in listed.children]
        if function := self._own_function(callee, holder, len(cells)):
            this = pointee(holder.read()) if holder else self.this
            return self.invoke(self._instance(function, callee), cells, this, node)
        if holder and (result := library.method(self, name, holder, cells, node)) is not None:
            return result
        if not holder and (result := library.function(self, name, cells, node)) is not None:
            return result
        if holder and name in ("Release", "AddRef", "Reset", "reset") and not cells:
            return self._release(name, node, holder)
        if len(cells) == 1 and _RELEASER.fullmatch(name):
            value = cells[0].read()
            return self._release(name, node, value.cell if isinstance(value, Pointer) else cells[0])
        receiver = self._object(holder, callee) if holder else None
        if self.inputs.has("ignore") and receiver in self.objects.issuing and api.accepts(name, len(cells)):
            self.assumes[f"`{one_line(node.written, 60)}` is left out, as its @ignore says."] = None
        parameters = parameters_of(name, len(cells))
        if parameters is not None and not self.inputs.has("ignore") and not self.doubt:
            arguments = self._arguments(parameters, listed.children, cells)
            return self._sync_calls.record(name, [node], receiver, arguments)
        if not self.inputs.has("ignore") and self._api_call(name, node, receiver, cells):
            return Cell(node.written) if api.STATE_CALL.fullmatch(name) else ZERO
        self._statement = node if is_statement else None
        return self._unknown(name, node, receiver, cells)

    def _object(self, holder: Cell, callee: Node) -> Cell:
        cell = pointee(holder.read())
        if holder.read() == ZERO:
            raise callee.error(f"`{holder.name}` is null here. Remove its `= nullptr`, or create it first.")
        if cell is None:
            raise self.no_value(holder.read(), callee, "the receiver")
        cell.is_object |= callee["operator"].type == "->"
        return cell

    def _own_function(self, callee: Node, holder: Cell | None, count: int) -> Function | None:
        if callee.type in ("identifier", "lambda_expression"):
            variable = self.scope.find(callee.text)
            value = variable.read() if variable else self.evaluate(callee) if callee.children else None
            if isinstance(value, Function):
                return value
        if "scope" in callee.fields:
            return self.functions.find(callee, count, callee["scope"].text, on_object=False)
        # The object's own class comes first, as a virtual call has it.
        this = pointee(holder.read()) if holder else self.this
        kinds = [cell.type for cell in (this, holder) if cell]
        for kind in kinds:
            kinds += kind.bases
        names = (*(kind.name for kind in kinds), *(() if holder else reversed(self.qualifiers)))
        owner = next((name for name in names if self.functions.has_method(name, callee.last_name)), "")
        return self.functions.find(callee, count, owner, on_object=holder is not None)

    def _instance(self, function: Function, callee: Node) -> Function:
        """Give a template's numeric parameters the values that a call names."""
        while not (listed := callee.fields.get("arguments")):
            if not (inner := callee.fields.get("name") or callee.fields.get("field")):
                return function
            callee = inner
        scope = Scope(self.globals)
        for parameter, argument in zip(function.template, listed.children, strict=False):
            if name := parameter.fields.get("declarator"):
                value = self.evaluate(
                    argument.fields["type"] if argument.type == "type_descriptor" else argument
                )
                scope.cells[name.text] = Cell(name.text, value=value)
        return replace(function, captured=scope)

    def _api_call(self, name: str, node: Node, receiver: Cell | None, cells: Sequence[Cell]) -> bool:
        """Record the call if it is one of Direct3D's or PIX's."""
        nodes = node["arguments"].children
        elided = name in api.WORK and any(each.text == ELLIPSIS for each in nodes)
        if elided and api.WORK[name][0] in (WorkKind.DRAW, WorkKind.DISPATCH):
            self._require_certainty()
            self.recorder.context_call(name, node, receiver or self.recorder.last_context, [])
        elif api.accepts(name, len(cells)):
            if name not in ("Map", "Unmap"):
                self._require_certainty()
            self.recorder.context_call(
                name, node, receiver, self._arguments(api.CONTEXT_CALLS[name], nodes, cells)
            )
            if self.doubt:
                self.doubted.append((self.objects.resource(pointee(cells[0].read()) or cells[0]), self.doubt))
        elif name.startswith("Create") and cells and receiver and isinstance(cells[-1].read(), Pointer):
            self.recorder.create(name, self._arguments((), nodes, cells))
        elif receiver is None and api.MARKER_SCOPE.fullmatch(name):
            self._open_scoped_marker(name, node, cells)
        elif kind := next((kind for pattern, kind in _MARKERS if pattern.fullmatch(name)), None):
            self._marker(name, node, kind, receiver, cells)
        elif api.STATE_CALL.fullmatch(name) or name == ELLIPSIS:
            if "Get" in name:
                forget_outputs(cells)
            if name == ELLIPSIS:
                sentence = "The code that `...` stands for is taken to do nothing that affects a verdict."
                self.assumes[sentence] = None
            self.recorder.add(name.replace(ELLIPSIS, "..."), node, receiver, Simple.NOT_MODELLED)
        else:
            return False
        return True

    def _require_certainty(self) -> None:
        if self.doubt:
            raise self.doubt

    def _arguments(
        self, names: Sequence[str], nodes: Sequence[Node], cells: Sequence[Cell]
    ) -> list[Argument]:
        return [
            Argument(
                names[i] if i < len(names) else "This argument",
                ZERO if nodes[i].text == "{}" else cell.read(),
                nodes[i],
                self,
                self.objects,
            )
            for i, cell in enumerate(cells)
        ]

    def _marker(
        self, name: str, node: Node, kind: LabelKind, receiver: Cell | None, cells: Sequence[Cell]
    ) -> Cell | None:
        values = [cell.read() for cell in cells]
        context = next((v for v in values[:1] if isinstance(v, Cell) and not v.name.isupper()), receiver)
        start = next((index for index, value in enumerate(values) if isinstance(value, str)), None)
        if start is None:
            text = node["arguments"].children[-1].written if values and "arguments" in node.fields else ""
        else:
            rest = iter(values[start + 1 :])

            def fill(match: re.Match[str]) -> str:
                value = next(rest, match[0])
                return value if isinstance(value, str) else as_unknown(value).text

            text = re.sub(r"%[-\d.lhz]*[duisSxX]", fill, str(values[start]))
        self.recorder.add(
            name, node, context, Marker(kind, "" if kind is LabelKind.POP else one_line(text, 120))
        )
        return context

    def _open_scoped_marker(self, name: str, node: Node, cells: Sequence[Cell]) -> None:
        context = self._marker(name, node, LabelKind.PUSH, None, cells)
        self.scope.at_exit.append(lambda: self.recorder.add("EndEvent", node, context, Marker(LabelKind.POP)))

    def _release(self, name: str, node: Node, holder: Cell) -> Value:
        cell = pointee(holder.read())
        if cell:
            counted = not self.doubt and cell not in self.objects.issuing and cell not in self.objects.lists
            if name.lower() == "reset":
                counted = counted and self._is_last_holder(holder)
            self.recorder.release(name, node, self.objects.resource(cell) if counted else None)
        if name not in ("Release", "AddRef"):
            super().assign(holder, ZERO)
        return ZERO

    def _unknown(self, name: str, node: Node, receiver: Cell | None, cells: Sequence[Cell]) -> Value:
        """Let a call through only if the user vouches for it, or it looks unable to change a verdict."""
        is_statement = node is self._statement
        ignored = self.inputs.has("ignore")
        getter = _GETTER.fullmatch(name) and not name.startswith("GetPredication")
        setter = _SETTER.fullmatch(name)
        if getter and not is_statement:
            forget_outputs(cells)
            key = f"{name}({', '.join(as_unknown(cell.read()).text for cell in cells)})"
            result = receiver.member(key) if receiver else self.variable(key)
            result.anonymous = not self.objects.is_resource(result) and result.name.endswith(key)
            return result.read()
        if not ignored:
            typo = None if getter else misspelt_call(name)
            stated = self.inputs.has("samples", "streamout", "writes") and is_statement
            if stated and not (receiver and typo) and not self._misused(name, receiver, cells):
                self._stated_work(name, node, receiver, cells)
                return ZERO
            harmless = getter or setter or not is_statement
            has_callback = any(isinstance(cell.read(), Function) for cell in cells)
            doubtful = not getter and (_SOUNDS_LIKE_WORK.search(name) or name in api.CONTEXT_CALLS)
            if typo or doubtful or has_callback or not harmless:
                raise refusal(name, node, typo, len(cells))
            reached = [*(pointee(cell.read()) for cell in cells), None if setter else receiver]
            self.trusted |= {(node, cell): name for cell in reached if cell and not getter}
        if not setter:
            forget_outputs(cells)
            if not ignored and any(map(holds_numbers, cells)):
                self.assumes[f"{name} is taken not to change the variables that it is given."] = None
        elif receiver and holds_numbers(receiver):
            forget_property(receiver, name[3:])
        self.recorder.add(name, node, receiver, Simple.NOT_MODELLED)
        return Cell(node.written, anonymous=True)

    def _stated_work(self, name: str, node: Node, receiver: Cell | None, cells: Sequence[Cell]) -> None:
        """Record an unknown call as the draw or dispatch that its inputs say it is."""
        self._require_certainty()
        kind = WorkKind.DRAW if self.inputs.has("samples", "streamout") else WorkKind.DISPATCH
        passed = (receiver, *(pointee(cell.read()) for cell in cells))
        context = next((cell for cell in passed if cell in self.objects.issuing), self.recorder.last_context)
        self.recorder.add(name, node, context, self.recorder.shade(kind))

    def _misused(self, name: str, receiver: Cell | None, cells: Sequence[Cell]) -> bool:
        """Whether this is a context call with the wrong arguments, and not an engine's own `Draw`."""
        given_context = any(pointee(cell.read()) in self.objects.issuing for cell in cells)
        numbers = any(pointee(cell.read()) is None for cell in cells)
        return name in api.CONTEXT_CALLS and (
            receiver in self.objects.issuing or (numbers and not given_context)
        )
