"""Fences, Present and the CPU's waits, with what they return to the script.

The reference pages cover none of these. docs/d3d11x.md lists what is assumed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from preddbg.capture.source import WorkKind
from preddbg.d3d11x import api
from preddbg.d3d11x.arguments import Argument
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import BOOL, UINT64, ZERO, Cell, Int, Pointer, Value, as_int
from preddbg.d3d11x.operations import (
    Bracket,
    BufferPredicate,
    Context,
    Execute,
    Finish,
    Predicate,
    Recorded,
    Resource,
    Shade,
    Signal,
    Simple,
    Wait,
)
from preddbg.d3d11x.polls import Poll, is_loop_condition, read_poll
from preddbg.d3d11x.recorder import Recorder

_FIRST_FENCE = 1 << 20  # well clear of the small numbers that a script may pass for "no fence"


@dataclass(slots=True)
class _Count:
    """What an occlusion query holds, as far as the calls alone can tell."""

    samples: int = 0
    is_exact: bool = True


class SyncCalls:
    """Records these calls, and follows the queries that the CPU reads back."""

    def __init__(self, recorder: Recorder, root: Node) -> None:
        self._recorder = recorder
        self._root = root
        self._fences = range(_FIRST_FENCE, _FIRST_FENCE)
        self._polls: dict[tuple[Node, ...], Poll] = {}
        self._followed = 0  # how many calls the counts allow for
        self._predicated: set[Context | None] = set()
        self._open: dict[Resource, tuple[Context | None, _Count]] = {}
        self._ended: dict[Resource, _Count] = {}

    def record(
        self, name: str, sites: Sequence[Node], receiver: Cell | None, arguments: Sequence[Argument]
    ) -> Value:
        """`sites` are the calls that lead here, outermost first, and then this one."""
        call = self._recorder.add(name, sites[-1], receiver, Simple.NO_PACKETS)
        match name, arguments:
            case "InsertFence", _:
                self._fences = range(_FIRST_FENCE, self._fences.stop + 1)
                call.operation = Signal(self._fences[-1])
                return UINT64.of(self._fences[-1])
            case "InsertWaitOnFence", [_, fence]:
                call.operation = Wait(self._fence(fence, call), by_cpu=False)
            case "IsFencePending", [fence]:
                call.context = None  # the receiver is the device
                poll = self._poll(call, sites, fence, self._fence(fence, call))
                return ZERO if poll.waits else Cell(call.text)
            case "GetData", [query, data, size, _]:
                poll = self._poll(call, sites, query, query.resource())
                if isinstance(data.value, Pointer):
                    is_ready = poll.waits or bool(poll.if_ready)
                    self._return_data(call, query.resource() if is_ready else None, data, size)
                return ZERO if poll.waits else Cell(call.text)
            case _:
                call.context = None  # the receiver is the swap chain
                call.operation = Simple.PRESENT
        return ZERO

    def _fence(self, argument: Argument, call: Recorded) -> int | None:
        number = as_int(argument.value)
        if number and number.value in self._fences:
            return number.value
        if not argument.is_null:
            self._assume(f"The fence on line {call.line} is taken to be none that the script inserts.")
        return None

    def _poll(
        self, call: Recorded, sites: Sequence[Node], asked: Argument, on: int | Resource | None
    ) -> Poll:
        key = tuple(sites)
        if key not in self._polls:
            poll = read_poll(self._root, sites[-1], call.name, asked.node)
            in_helper = len(sites) > 1 and is_loop_condition(self._root, sites[-2])
            self._polls[key] = Poll(waits=True) if in_helper else poll
        poll = self._polls[key]
        if poll.waits:
            call.operation = Wait(on, by_cpu=True)
        elif poll.if_ready:
            self._recorder.if_reached(poll.if_ready, call, Wait(on, by_cpu=True))
        return poll

    def _return_data(self, call: Recorded, query: Resource | None, data: Argument, size: Argument) -> None:
        assert isinstance(data.value, Pointer)
        place, size_bytes = data.value.cell, size.word()
        result = self._result(query, size_bytes) if query and not place.type.is_aggregate else None
        if result is None:
            place.forget()
            return
        data.evaluator.storage.assign(place, result)
        self._assume(f"What GetData returns on line {call.line} follows from @samples, and from no what-if.")

    def _result(self, query: Resource, size_bytes: int | None) -> Int | None:
        """A predicate gives a BOOL of 4 bytes, and an occlusion query a count of 8."""
        self._follow_calls()
        count = self._ended.get(query)
        if count is None or (query.query and not query.query.occlusion):
            return None
        if size_bytes == 4 and count.samples:
            return BOOL.of(True)
        is_known = count.is_exact and (size_bytes == 8 or not count.samples)
        return UINT64.of(count.samples) if is_known else None

    def _follow_calls(self) -> None:
        calls = self._recorder.program.calls
        for call in calls[self._followed :]:
            match operation := call.operation:
                case Bracket(query, begins=True):
                    self._open[query] = call.context, _Count()
                    self._ended.pop(query, None)
                case Bracket(query) if query in self._open:
                    self._ended[query] = self._open.pop(query)[1]
                case BufferPredicate(buffer=None) | Simple.PREDICATION_OFF | Finish(restore=False):
                    self._predicated.discard(call.context)
                case Shade(WorkKind.DRAW, samples=samples, streamout=None) if (
                    samples and not self._predicated
                ):
                    for context, count in self._open.values():
                        count.samples += sum(samples) if context is call.context else 0
                        count.is_exact &= context is call.context
                case Shade(WorkKind.DRAW) | Execute():
                    for _, count in self._open.values():
                        count.is_exact = False
                case Simple.RESET_COUNTERS:
                    self._open = {
                        query: (at, _Count(is_exact=False)) for query, (at, _) in self._open.items()
                    }
                case _ if isinstance(operation, Predicate):
                    self._predicated.add(call.context)
        self._followed = len(calls)

    def _assume(self, sentence: str) -> None:
        self._recorder.program.assumes[sentence] = None


def parameters_of(name: str, count: int) -> tuple[str, ...] | None:
    """The parameters of one of these calls, or None if this is not one."""
    if api.PRESENT.fullmatch(name):
        return ()
    parameters = api.SYNC_CALLS.get(name)
    return parameters if parameters and len(parameters) == count else None
