"""Fences, Present and the CPU's waits, with what they return to the script.

The reference pages cover none of these. docs/d3d11x.md lists what is assumed.
"""

from collections.abc import Sequence

from preddbg.d3d11x.arguments import Argument
from preddbg.d3d11x.cpp import headers
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import BOOL, UINT64, ZERO, Cell, Int, Pointer, Unknown, Value, as_int
from preddbg.d3d11x.operations import (
    Recorded,
    Resource,
    Signal,
    Simple,
    Wait,
)
from preddbg.d3d11x.polls import Poll, is_loop_condition, read_poll
from preddbg.d3d11x.query_counts import QueryCounts
from preddbg.d3d11x.recognition import Recognition
from preddbg.d3d11x.recorder import Recorder
from preddbg.d3d11x.unknown_calls import UnknownCall

_S_OK, _S_FALSE = headers.CONSTANTS["S_OK"], headers.CONSTANTS["S_FALSE"]
_FIRST_FENCE = 1 << 20  # well clear of the small numbers that a script may pass for "no fence"


class SyncCalls:
    """Records these calls. `unknown_calls` grows as the script runs."""

    def __init__(
        self,
        recorder: Recorder,
        root: Node,
        *,
        recognition: Recognition,
        unknown_calls: Sequence[UnknownCall],
    ) -> None:
        self._recorder = recorder
        self._root = root
        self._fences = range(_FIRST_FENCE, _FIRST_FENCE)
        self._polls: dict[tuple[Node, ...], Poll] = {}
        self._counts = QueryCounts(recorder.program, recognition, unknown_calls)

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
            case "GetData", [query, *_]:
                poll = self._poll(call, sites, query, query.resource())
                return self._get_data(call, arguments, waits=poll.waits)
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

    def _get_data(self, call: Recorded, arguments: Sequence[Argument], *, waits: bool) -> Value:
        """Write the query's result where it can be told, and return the HRESULT."""
        query, data, size, _ = arguments
        place = data.value.cell if isinstance(data.value, Pointer) else None
        result = (
            self._result(query.resource(), size.word()) if place and not place.type.is_aggregate else None
        )
        is_count = result is not None and self._counts.is_measured(query.resource())
        if place is None or result is None or not (waits or is_count):
            if place:
                place.forget()
            return _S_OK if waits else Cell(call.text)
        found_ready = f"{call.text} == S_OK"  # as a test of the HRESULT would name its switch
        if not waits and not data.evaluator.switches.decide(
            Unknown(found_ready, found_ready), True, data.node
        ):
            return _S_FALSE
        data.evaluator.storage.assign(place, result)
        if is_count:
            self._assume(
                f"What GetData returns on line {call.line} follows from @samples, and from no what-if."
            )
        return _S_OK

    def _result(self, query: Resource, size_bytes: int | None) -> Int | None:
        """A predicate gives a BOOL of 4 bytes, and an occlusion query a count of 8."""
        count = self._counts.of(query)
        if count is None or (query.query and query.query.streams):
            return None
        if size_bytes == 4 and count.samples:
            return BOOL.of(True)
        is_known = count.is_exact and (size_bytes == 8 or not count.samples)
        return UINT64.of(count.samples) if is_known else None

    def _assume(self, sentence: str) -> None:
        self._recorder.program.assumes[sentence] = None
