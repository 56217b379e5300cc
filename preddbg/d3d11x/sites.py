"""Note where the CPU is at each call: its stack, the turns of its loops, and its variables."""

from dataclasses import dataclass, field

from preddbg.capture.script import History, Loop, Site
from preddbg.d3d11x.cpp.activation import Activation
from preddbg.d3d11x.cpp.evaluator import Evaluator
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import Cell, Flags, Function, Int, Pointer, Scope, Value
from preddbg.d3d11x.limits import MAX_SHOWN_VARIABLES
from preddbg.d3d11x.places import one_line

_MOST_FIELDS = 8  # of one struct


@dataclass(slots=True)
class _Track:
    """A History that is being written."""

    index: int
    name: str
    last: object = None
    orders: list[int] = field(default_factory=list)
    values: list[int | str] = field(default_factory=list)


@dataclass(slots=True)
class _Watch:
    """What is looked at each time that one call is made from one place."""

    site: int
    variables: list[tuple[_Track, str, str]]  # with the variable's name, and its field's or ""
    turns: list[_Track]


class Sites:
    """Fills the tables of a Script. A caller's variables are noted once for each call that it makes."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.call_sites: list[int] = []
        self.sites: list[Site] = []
        self._names = evaluator.names
        self._premises = evaluator.premises
        self._tracks: dict[tuple[int, object, str], _Track] = {}
        self._watches: dict[tuple[object, ...], _Watch] = {}
        self._words: dict[Node, list[str]] = {}

    def histories(self) -> tuple[History, ...]:
        return tuple(
            History(each.name, tuple(each.orders), tuple(each.values)) for each in self._tracks.values()
        )

    def note(self, node: Node) -> None:
        """Note the next call."""
        names = self._names
        self.call_sites.append(self._visit(names.running, names.scope, node, self._premises.local))

    def _visit(self, running: Activation, scope: Scope, node: Node, premises: tuple[int, ...]) -> int:
        caller = running.caller
        if running.site is None and caller and running.call and running.call is not running.body:
            running.site = self._visit(caller, running.caller_scope or scope, running.call, ())
        key = running.site, node, premises, len(running.loops)
        watch = self._watches.get(key)
        if watch is None:
            watch = self._watches[key] = self._watch(running, scope, node, premises)
        order = len(self.call_sites)
        for track, name, member in watch.variables:
            cell = scope.find(name) or self._member(running, name)
            if cell and member:
                held = cell.value if isinstance(cell.value, Cell) else cell
                cell = held.member(member)
            seen = cell if cell is None or cell.value is None else cell.value
            if seen is not track.last:
                track.last = seen
                _append(track, order, _shown(cell, track.name))
        for track, loop in zip(watch.turns, running.loops, strict=True):
            _append(track, order, loop.turn)
        return watch.site

    def _watch(self, running: Activation, scope: Scope, node: Node, premises: tuple[int, ...]) -> _Watch:
        counters = [loop.counter for loop in running.loops if loop.counter]
        variables: list[tuple[_Track, str, str]] = []
        for name in dict.fromkeys(
            (*counters, *self._names_in(node), *_locals(scope), *self._names_in(running.body))
        ):
            cell = scope.find(name) or self._member(running, name)
            if cell and len(variables) < MAX_SHOWN_VARIABLES and self._is_shown(name, cell, running):
                variables.append((self._track(running, name), name, ""))
                variables += [
                    (self._track(running, f"{name}.{each}"), name, each) for each in _number_fields(cell)
                ]
        indices = {track.name: track.index for track, _, _ in variables}
        turns = [self._track(running, "turn", loop.node) for loop in running.loops]
        loops = (
            Loop(self._premises.line(loop.node.offset), track.index, indices.get(loop.counter))
            for loop, track in zip(running.loops, turns, strict=True)
        )
        self.sites.append(
            Site(
                running.function.title if running.function else "",
                self._premises.line(node.offset),
                caller=running.site,
                variables=tuple(indices.values()),
                loops=tuple(loops),
                premises=premises,
            )
        )
        return _Watch(len(self.sites) - 1, variables, turns)

    def _member(self, running: Activation, name: str) -> Cell | None:
        return running.this.members.get(name) if running.this else None

    def _is_shown(self, name: str, cell: Cell, running: Activation) -> bool:
        """Leave out lambdas, Direct3D's constants, and the names that nothing declares or sets."""
        if isinstance(cell.value, Function) or name.startswith("D3D") or name == "S_OK":
            return False
        is_declared = name in self._names.latest or (running.this is not None and cell.parent is running.this)
        return is_declared or cell.value is not None

    def _track(self, running: Activation, name: str, owner: Node | None = None) -> _Track:
        key = running.depth, owner or running.body, name
        if key not in self._tracks:
            self._tracks[key] = _Track(len(self._tracks), name)
        return self._tracks[key]

    def _names_in(self, node: Node) -> list[str]:
        if node not in self._words:
            code = [each for each in node.children if each.type != "function_definition"]
            found = (part.text for each in code for part in each.walk() if part.type == "identifier")
            self._words[node] = list(dict.fromkeys(found))[: 8 * MAX_SHOWN_VARIABLES]
        return self._words[node]


def _locals(scope: Scope) -> list[str]:
    """The names of the inner scopes, without an object's members."""
    names: list[str] = []
    while scope.parent and len(names) < MAX_SHOWN_VARIABLES:
        names += [name for name, cell in scope.cells.items() if cell.key != name]
        scope = scope.parent
    return names


def _number_fields(cell: Cell) -> list[str]:
    held = cell.value if isinstance(cell.value, Cell) else cell
    fields = held.type.fields or {}
    return [name for name, kind in fields.items() if kind.integer] if len(fields) <= _MOST_FIELDS else []


def _append(track: _Track, order: int, value: int | str) -> None:
    if not track.values or track.values[-1] != value:
        track.orders.append(order)
        track.values.append(value)


def _shown(cell: Cell | None, name: str) -> int | str:
    value: Value | None = cell.read() if cell else None
    match value:
        case Int():
            return "nullptr" if cell and cell.type.pointer and not value.value else value.value
        case float():
            return repr(value)
        case str():
            return f'"{one_line(value, 60)}"'
        case Flags():
            return " | ".join(sorted(value.names))
        case Pointer():
            return f"&{one_line(value.cell.name, 80)}"
        case Cell() if not value.type.integer:
            is_whole = value.name == name and value.type.is_aggregate
            return "{...}" if is_whole else one_line(value.name, 80)
    return "?"
