"""Tell Direct3D's calls from an engine's own, and guess from its name what an unknown call is for."""

import re
from collections.abc import Iterable, Mapping, Sequence

from preddbg.capture.source import WorkKind
from preddbg.d3d11x import api
from preddbg.d3d11x.cpp.calls import C_METHOD
from preddbg.d3d11x.cpp.functions import Functions, receiver_name
from preddbg.d3d11x.cpp.library import NO_EFFECT
from preddbg.d3d11x.cpp.reach import Weight
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import Cell, Int, pointee

GETTER = re.compile(r"(?:[Gg]et|[Ii]s|[Hh]as)(?:[A-Z_]\w*)?|at|front|back|empty|Instance")
ACCESSOR = re.compile(  # a getter that is named after its result
    r"(?i)(?:native|raw|d3d[\d_]*|imm\w*)?_?(?:native|handle|ptr|resource|buffer|query|predicate|context|device)\d?"
)
SETTER = re.compile(r"[Ss]et(?!_?[Pp]red)[A-Z_]\w*")
RELEASER = re.compile(r"(?i)safe_?release")
SETS_PREDICATE = re.compile(
    r"(?i)predicat(?:ion|ed)|conditional_?(?:render|draw)|^(?:set|begin|end|use)_?pred"
)
# These do nothing to a context that they are given, and the second kind nothing to a buffer.
_ONLY_LOOKS = re.compile(
    r"(?:[A-Z0-9]+_)*(?:ENSURE|VERIFY|UNUSED|LOG|TRACE|ZONE|DELETE|RELEASE)(?:_[A-Z0-9]+)*"
    r"|(?i:\w*(?:profile(?!d)|debug_?(?:object_?)?name|(?:gpu|perf|debug)_?(?:marker|event|zone|group))\w*)"
)
_ONLY_NAMES = re.compile(r"(?i)\w*(?:(?<!by)(?<!by_)name|label|release|addref|refcount|delete)\w*")
_DRAWING = re.compile(
    r"(?!(?i:set|get|is|has|bind|enable|disable)|\w*(?:Instance|Factory|Engine|Manager|System|Device)$)\w*?"
    r"(?:(?:Draw|Render|Paint|Submit|Emit|Blit|Flush|Execute)(?![a-z]|Target|State)"
    r"|(?<![A-Za-z])(?:draw|render|paint|submit|emit|blit|flush|execute)(?![a-z]|_target|_state)"
    r"|(?<![A-Z])(?:DRAW|RENDER)(?![A-Z]))\w*"
)
_CONTEXT_TYPE = re.compile(r"\w*(?:(?:Device|Compute|DmaEngine)Context|ID3D10Device)[\dX]?(?:Ptr|Ref)?")
_MAY_BE_CONTEXT_TYPE = re.compile(r"(?i).*(?:c(?:on)?te?xt?|device|cmd|command|d3d|gfx|gpu|dc$).*|.?")
_CONTEXT_NAME = re.compile(r"(?i)(?!.*user)(?:.*(?:ctx|context)|(?:m_|g_)?p?dc)\d*_?")
_D3D10_QUERY = re.compile(r"ID3D10(?:Query|Predicate|Asynchronous|Counter)")
_CREATES = re.compile(r"Create(?:Query|Predicate|Buffer|UnorderedAccessView|\w+Context\w?)")
# An engine's own classes have methods of these names too.
COMMON_NAMES = ("Draw", "Begin", "End", "Map", "Unmap", "Dispatch", "ClearState", "GetData", "GenerateMips")
OTHER = "other"  # the value of a receiver's switch that says that it is no context


def suggests_drawing(name: str) -> bool:
    return bool(_DRAWING.fullmatch(name))


def only_looks(name: str) -> bool:
    patterns = (_ONLY_LOOKS, NO_EFFECT, RELEASER, api.MARKER_SCOPE)
    return any(pattern.fullmatch(name) for pattern in patterns) and not suggests_drawing(name)


def only_names(name: str) -> bool:
    return bool(_ONLY_NAMES.fullmatch(name))


class Recognition:
    """Knows one script's contexts: by name from its text, and by value as it runs."""

    def __init__(self, nodes: Iterable[Node], functions: Functions, given: Mapping[str, str]) -> None:
        self.contexts: set[Cell] = set()
        self.others: dict[str, int] = {}  # receivers that the user says are none, with their first offsets
        self._given = given
        self.is_direct3d_10 = any(
            name.startswith("ID3D10") for kinds in functions.variable_types.values() for name in kinds
        )
        self._types = functions.variable_types
        self._context_names = {
            name for name, kinds in self._types.items() if any(map(_CONTEXT_TYPE.fullmatch, kinds))
        }
        calls = [_parts(node) for node in nodes if node.type == "call_expression"]
        # A sprite batch or a timer has a Begin and an End too, but they take no query.
        self._own_names = {
            receiver_name(receiver)
            for name, receiver, arguments in calls
            if receiver
            and name in ("Begin", "End")
            and all(each.type == "string_literal" for each in arguments)
        } - self._context_names
        for name, receiver, arguments in calls:
            if receiver and api.accepts(name, len(arguments)) and not self._is_other_class(receiver, name):
                self._context_names.add(receiver_name(receiver))

    def weigh(self, call: Node) -> Weight:
        """Judge from its text alone whether a call matters to the GPU."""
        name, receiver, arguments = _parts(call)
        count = len(arguments)
        if name in api.WORK and api.WORK[name][0] is WorkKind.DRAW:
            is_own = receiver is not None and self._is_other_class(receiver, name)
            if not is_own and not self._gets_context(arguments):
                return Weight.DRAW
        is_query_method = self.is_direct3d_10 and name in ("Begin", "End", "GetData")
        is_modelled = api.accepts(name, count) or api.sync_parameters(name, count) is not None
        if is_modelled or is_query_method or _CREATES.fullmatch(name):
            return Weight.STATE
        if only_looks(name) or any(
            each.fullmatch(name) for each in (api.MARKER_PUSH, api.MARKER_POP, api.MARKER_SET)
        ):
            return Weight.NONE
        if api.STATE_CALL.fullmatch(name) and (
            name.startswith(("PIX", "Set")) or not self._gets_context(arguments)
        ):
            return Weight.NONE
        is_on_context = receiver is not None and receiver_name(receiver) in self._context_names
        is_odd_method = (
            is_on_context
            and not SETTER.fullmatch(name)
            and not GETTER.fullmatch(name)
            and not name.startswith(("Create", "Check"))
        )
        is_odd_method &= name not in ("Release", "AddRef", "Reset", "reset", "As", "QueryInterface")
        return (
            Weight.STATE
            if is_odd_method or self._gets_context(arguments) or SETS_PREDICATE.search(name)
            else Weight.NONE
        )

    def is_context(self, cell: Cell) -> bool:
        if cell in self.contexts:
            return True
        is_named = (
            _CONTEXT_NAME.fullmatch(_last_name(cell))
            and cell.type.name != "void"
            and cell.type.fields is None
        )
        return bool(_CONTEXT_TYPE.fullmatch(cell.type.name) or is_named)

    def may_be_context(self, cell: Cell) -> bool:
        """Whether an object is a context, or has the name of one that makes calls later."""
        return cell.name in self._context_names or self.is_context(cell)

    def note_type(self, variable: Cell) -> None:
        """Remember that an object is a context, if the variable that holds it is declared as one."""
        held = pointee(variable.read())
        if held and held not in self.contexts and _CONTEXT_TYPE.fullmatch(variable.type.name):
            self.contexts.add(held)

    def is_context_call(self, name: str, holder: Cell | None, arguments: Sequence[Cell]) -> bool:
        """Whether a call with the name and the arity of a context's method is one."""
        for cell in arguments:
            value = cell.read()
            if type(value) is Int:
                continue
            if isinstance(value, str) or (isinstance(value, Cell) and value in self.contexts):
                return False
        receiver = pointee(holder.read()) if holder and name in COMMON_NAMES else None
        if holder is None or receiver is None or self.is_context(receiver):
            return True
        if _last_name(holder) in self._own_names:
            return False
        kinds = [cell.type for cell in (holder, receiver)]
        return all(
            _MAY_BE_CONTEXT_TYPE.fullmatch(kind.name) or _inherits_context(kind.lineage) for kind in kinds
        )

    def is_said_to_be_other(self, holder: Cell | None, node: Node) -> bool:
        """Whether a switch says that a call's receiver is no context."""
        receiver = pointee(holder.read()) if holder and self._given else None
        if receiver is None or self._given.get(receiver.name) != OTHER:
            return False
        self.others.setdefault(receiver.name, node.offset)
        return True

    def is_query(self, type_name: str, name: str) -> bool:
        """Whether a variable is one of Direct3D 10's queries."""
        is_named = self.is_direct3d_10 and not type_name and re.search(r"(?i)query|pred", name)
        return bool(_D3D10_QUERY.fullmatch(type_name) or is_named)

    def _is_other_class(self, receiver: Node, name: str) -> bool:
        variable = receiver_name(receiver)
        if name not in COMMON_NAMES or _CONTEXT_NAME.fullmatch(variable):
            return False
        kinds = self._types.get(variable, set())
        return variable in self._own_names or (
            bool(kinds) and not any(map(_MAY_BE_CONTEXT_TYPE.fullmatch, kinds))
        )

    def _gets_context(self, arguments: Sequence[Node]) -> bool:
        names = (
            receiver_name(each)
            for each in arguments
            if each.type not in ("lambda_expression", "initializer_list")
        )
        return any(
            name in self._context_names or _CONTEXT_NAME.fullmatch(name)
            for name in names
            if name.isidentifier()
        )


def _last_name(cell: Cell) -> str:
    return re.split(r"[.:>]", re.sub(r"\[.*?\]|\(.*?\)", "", cell.name))[-1]


def _inherits_context(lineage: Sequence[str]) -> bool:
    return any(map(_CONTEXT_TYPE.fullmatch, lineage))


def _parts(call: Node) -> tuple[str, Node | None, list[Node]]:
    """A call's method, receiver and arguments, in the C interface too."""
    callee, arguments = call["function"], call["arguments"].children
    name = callee.last_name
    receiver = callee.first if callee.type == "field_expression" else None
    if arguments and receiver and receiver.last_name == "lpVtbl":
        return name, arguments[0], arguments[1:]
    if arguments and not receiver and (match := C_METHOD.fullmatch(name)):
        return match[2], arguments[0], arguments[1:]
    return name, receiver, arguments
